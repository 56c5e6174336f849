"""Traces that an earlier nvtxlite wrote still read the same. Those in golden/ never change."""

import json
from pathlib import Path

import format_reader as spec
import pytest
from harness import TESTS, list_events

GOLDEN = TESTS / "golden"
TRACES = sorted(GOLDEN.glob("*/*.nvtl"))
KEYS = "kind start end name domain thread flags color category payload_type slots end_slots"
each_trace = pytest.mark.parametrize("trace", TRACES, ids=lambda path: path.stem)


def brief(events):
    """Leaves out what is zero or empty, and the ends of open ranges, which no file states."""
    for event in events:
        short = {key: event[key] for key in KEYS.split() if event.get(key) or key == "kind"}
        if event["kind"] in (spec.PUSH, spec.START) and "end_slots" not in event:
            del short["end"]
        for key in {"slots", "end_slots"} & set(short):
            short[key] = {str(slot): value for slot, value in enumerate(short[key]) if value}
        yield short | {"process": event["process"][:9]}


def in_order(events):
    return sorted(events, key=lambda e: (e.get("start", 0), json.dumps(e, sort_keys=True)))


def expected(trace):
    """The first line has the totals, and each other an event."""
    totals, *events = map(json.loads, trace.with_suffix(".jsonl").read_text().splitlines())
    return totals, events


@each_trace
def test_the_reader_finds_what_it_did(nv, trace):
    totals, events = expected(trace)
    assert in_order(brief(list_events(trace))) == events
    info = nv.info(trace)
    assert {key: info[key] for key in totals} == totals


@each_trace
def test_the_specification_still_describes_it(trace):
    assert in_order(brief(spec.read(trace))) == expected(trace)[1]


def format_version(script):
    return int.from_bytes(Path(script.write()).read_bytes()[8:12], "little")


def test_todays_version_has_a_set_with_every_kind(script):
    traces = (GOLDEN / f"v{format_version(script)}").glob("*.nvtl")
    kinds = {event["kind"] for trace in traces for event in expected(trace)[1]}
    assert kinds == spec.KNOWN_KINDS - {spec.POP, spec.END}


def test_a_flight_recorders_statistics_still_count(nv):
    (row,) = nv.report("nvtx_sum", GOLDEN / "v1/sampled.nvtl")
    assert [row[key] for key in ("Instances", "Total Time (ns)", "Max (ns)")] == ["2", "30", "20"]
