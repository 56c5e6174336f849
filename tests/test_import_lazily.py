"""A report imports only the rows that it needs from a database, and reads them from its pages."""

import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import foreign
import pytest
from foreign import CUPTI, database
from harness import list_events

FILTERS = [
    ["--from", "2us"],
    ["--to", "1s"],
    ["--domain", "lib"],
    ["--category", "io"],
    ["--device", "1"],
    ["--min-duration", "20ns"],
    ["--fold"],
]


@pytest.fixture(scope="module")
def reports(nv):
    lines = nv("report", "-r", "list").stdout.splitlines()
    names = [line.split()[0] for line in lines if "as in nsys" in line]
    assert len(names) >= 14
    return names


def check_reports(nv, path, reports, dice):
    nv("import", "--force", "-o", "whole.nvtl", path)
    for report in [*reports, "none", ",".join(dice.sample(reports, 2))]:
        for words in [[], ["-f", dice.choice(["table", "csv", "json"]), *dice.choice(FILTERS)]]:
            lazy, whole = (nv("report", "-r", report, *words, p) for p in (path, "whole.nvtl"))
            assert (lazy.stdout, lazy.stderr) == (whole.stdout, whole.stderr), (path, report, words)


def test_reports_on_real_profiles_equal_those_of_a_whole_import(nv, profiles, reports):
    paths = sorted([*profiles.glob("nsys/*"), *profiles.glob("nvprof/*")])
    assert paths
    for path in paths:
        check_reports(nv, path, reports, random.Random(path.name))


def random_rows(dice, count=400):
    """Ranges that nest, or not; threads and processes of only one table; times that are odd."""
    odd, crossing = dice.choice([0, 0.02]), dice.choice([0, 0, 0.01])
    rows = foreign.nsys_rows()
    rows = [row for row in rows if row[0] != "NVTX_EVENTS" or row[1]["eventType"] == 75]
    time = 1000
    for _ in range(count):
        process = (1 << 24 | dice.choices([7, 8, dice.randrange(9, 99)], [60, 20, 1])[0]) << 24
        thread = process | dice.choices([7, 8, dice.randrange(9, 99)], [20, 20, 1])[0]
        time += 100
        span = {"start": time, "end": time + dice.randrange(10, 90)}
        if dice.random() < odd:
            span = dice.choice(
                [
                    span | {"end": None},
                    span | {"end": 5},
                    span | {"start": "soon"},
                    span | {"start": time + 0.5},
                    span | {"end": 2**62},
                    {"start": 0, "end": 0},
                ]
            )
        if dice.random() < 0.5:
            text = dice.choice(["a", "b 1", "b 2", "io", "é" * dice.choice([5, 100, 3000])])
            row = {"globalTid": thread, "text": text, "domainId": dice.randrange(2)}
            row |= {"eventType": dice.choices([59, 60, 34, 33, 39, 1], [40, 4, 4, 1, 1, 1])[0]}
            row |= {"category": dice.randrange(2), "doubleValue": dice.choice([None, 0.5, 2])}
            row |= {"endGlobalTid": dice.choices([None, thread, process | 100], [40, 9, 1])[0]}
            rows.append(("NVTX_EVENTS", row | span))
            if dice.random() < 0.3:
                end = time + (500 if dice.random() < 10 * crossing else 9)
                rows.append(("NVTX_EVENTS", row | {"start": time + 1, "end": end}))
            continue
        if dice.random() < 0.01:  # the first event of all is in the middle of some table
            span = {"start": -dice.randrange(1, 2**40), "end": 0}
        row = span | {"correlationId": dice.randrange(50)}
        table = dice.choice(
            ["OSRT_API", "RUNTIME", "KERNEL", "MEMCPY", "MEMSET", "SYNCHRONIZATION", "CUDA_EVENT"]
        )
        if table in ("OSRT_API", "RUNTIME"):
            row |= {"globalTid": thread, "nameId": 1, "eventClass": dice.choice([27, 27, 0])}
        else:
            row |= {"globalPid": process, "deviceId": dice.randrange(2), "demangledName": 2}
            row |= {"bytes": dice.getrandbits(dice.randrange(1, 50)), "copyKind": 1}
        rows.append((table if table == "OSRT_API" else CUPTI + table, row))
    return rows


@pytest.mark.parametrize("seed", range(8))
def test_reports_on_random_profiles_equal_those_of_a_whole_import(nv, reports, seed):
    dice = random.Random(seed)
    check_reports(nv, database("p.sqlite", random_rows(dice)), reports, dice)


def test_a_table_that_several_threads_skim(nv):
    """Its 30 MB also hold more start/end ranges than a skim keeps."""
    path = database("p.sqlite", foreign.nsys_rows())
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200000)"
            " INSERT INTO NVTX_EVENTS (start, end, eventType, globalTid, text)"
            " SELECT iif(i = 170000, 1, 1000 + i), iif(i % 50000, 1001 + i, NULL), 60,"
            " (1 << 48) + (7 << 24) + i / 30000, printf('%0120d', 0) FROM n"
        )
    check_reports(nv, path, ["cuda_gpu_trace", "nvtx_startend_sum"], random.Random(0))


def events(nv, path):
    nv("import", "--force", "-o", "t.nvtl", path)
    return [event | {"process": event["process"][1:]} for event in list_events("t.nvtl")]


def copy_database(source, folder, pragma):
    Path(folder).mkdir()
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(f"{folder}/p")) as new:
        new.executescript(f"PRAGMA {pragma}; " + "\n".join(old.iterdump()))
    return f"{folder}/p"


@pytest.mark.parametrize("seed", range(3))
def test_pages_give_what_sqlite_gives(nv, seed):
    """Only SQLite reads a file in UTF-16, and a table with a generated column or without rowids."""
    path = database("p", random_rows(random.Random(seed), 3000))
    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            "ALTER TABLE StringIds RENAME TO old;"
            "CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value);"
            "INSERT INTO StringIds SELECT id, value FROM old;"
            "DELETE FROM NVTX_EVENTS WHERE rowid % 7 = 3;"
            f"ALTER TABLE {CUPTI}KERNEL ADD COLUMN gridY DEFAULT 5;"
            f"ALTER TABLE {CUPTI}MEMSET ADD COLUMN value AS (deviceId + 3);"
            "ALTER TABLE ThreadNames RENAME TO older;"
            "CREATE TABLE ThreadNames (nameId, globalTid PRIMARY KEY) WITHOUT ROWID;"
            "INSERT INTO ThreadNames SELECT nameId, globalTid FROM older;"
        )
    expected = events(nv, copy_database(path, "utf16", "encoding = 'UTF-16le'"))
    assert len(expected) > 2000
    assert events(nv, path) == expected
    for size in (512, 65536):
        assert events(nv, copy_database(path, str(size), f"page_size = {size}")) == expected


def test_damaged_pages_are_refused_or_read_without_a_crash(nv):
    dice = random.Random(0)
    path = copy_database(database("p", random_rows(dice)), "small", "page_size = 512")
    whole, refused = Path(path).read_bytes(), 0
    for _ in range(150):
        data = bytearray(whole)
        for _ in range(4):
            page = 512 * dice.randrange(1, len(data) // 512)
            data[page + dice.randrange(dice.choice([16, 512]))] = dice.choice([0, 2, 5, 13, 255])
        Path("bad").write_bytes(data)
        report = dice.choice(["nvtx_sum", "nvtx_startend_sum", "cuda_gpu_sum"])
        result = nv("report", "-r", report, "bad", status=None)
        assert result.returncode == 0 or "bad" in result.stderr, result
        assert result.returncode >= 0
        refused += "copy or export it again" in result.stderr
    assert refused > 30


def test_a_copy_still_counts_once_and_nothing_is_left_beside_it(nv):
    Path("in").mkdir()
    path = database("in/p.sqlite", random_rows(random.Random(1)))
    alone = nv.report("cuda_gpu_kern_sum", path)
    assert [file.name for file in Path("in").iterdir()] == ["p.sqlite"]
    nv("import", "-o", "p.nvtl", path)
    for twin in ("p.nvtl", shutil.copy(path, "q.sqlite")):
        assert nv.report("cuda_gpu_kern_sum", path, twin) == alone
