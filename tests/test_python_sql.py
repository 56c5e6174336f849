"""SQL from Python, and the ids that frames share with it."""

import os
import signal
import threading

import pyarrow as pa
import pytest
from random_traces import random_trace
from test_sql import COUNT_TO, catalog, rows


def test_every_table_is_the_commands(nv, package):
    path = random_trace(nv, 0)
    trace = package.open(path)
    for name, columns in catalog(nv).items():
        table = trace.sql(f"SELECT * FROM {name}")
        table.validate(full=True)
        assert table.column_names == list(columns)
        typed = {
            column: about["Type"] for column, about in columns.items() if about["Type"] != "ANY"
        }
        for column, kind in typed.items():
            is_kind = pa.types.is_int64 if kind == "INTEGER" else pa.types.is_dictionary
            assert is_kind(table[column].type)
        found = [tuple(row.values()) for row in table.select(list(typed)).to_pylist()]
        assert found == rows(nv, f"SELECT {', '.join(typed)} FROM {name}", path)


def test_a_column_keeps_one_type_to_its_last_row(package, script):
    query = "SELECT i, iif(i < 70000, i, 0.5) AS x, iif(i < 70000, i, 'end') AS t FROM n"
    table = package.open(script.write()).sql(COUNT_TO.format("LIMIT 70000") + query)
    assert table.slice(69998).to_pylist() == [
        {"i": 69999, "x": 69999.0, "t": "69999"},
        {"i": 70000, "x": 0.5, "t": "end"},
    ]


def test_the_trace_outlasts_a_wrong_query_and_an_interrupt(package, script):
    trace = package.open(script.write())
    with pytest.raises(ValueError, match="no such column: nmae"):
        trace.sql("SELECT nmae FROM ranges")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            trace.sql(COUNT_TO.format("") + "SELECT count(*) FROM n")
    finally:
        signal.signal(signal.SIGINT, before)
    assert trace.sql("SELECT count(*) AS n FROM ranges").to_pylist() == [{"n": 0}]
