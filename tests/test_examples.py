"""The examples give the tables that their code implies."""

import re

import pytest
from harness import BUILD
from timelines import READERS


def test_pipeline(nv):
    trace = nv.record(BUILD / "examples/pipeline")
    assert nv.counts(trace) == {
        ":main": 1,
        ":start workers": 1,
        ":wait for workers": 1,
        ":signal": 100,
        ":generate": 100,
        ":filter": 100,
        ":smooth": 300,
        ":sort": 100,
    }
    info = nv.info(trace)
    assert [info[key] for key in ("threads", "marks", "open_ranges", "dropped")] == [3, 4, 0, 0]


def test_domains(nv):
    trace = nv.record(BUILD / "examples/domains")
    rows = nv.report("nvtx_sum", trace)
    assert sorted((row["Range"], row["Style"], row["Instances"]) for row in rows) == [
        ("network:parse", "PushPop", "3"),
        ("network:request", "StartEnd", "3"),
        ("storage:fetch", "PushPop", "3"),
    ]


@pytest.mark.parametrize("form", READERS)
def test_domains_timeline(nv, form):
    nv("export", "-f", form, "-o", "out", nv.record(BUILD / "examples/domains"))
    timeline = READERS[form]("out")

    requests = timeline.named("request")
    assert [item.args for item in requests] == [
        {"color": "#76b900", "payload": payload} for payload in (100, 101, 102)
    ]
    assert requests[2].start < requests[0].end < requests[1].end < requests[2].end
    assert len({item.track for item in requests}) == 3
    assert [(item.category, item.args) for item in timeline.named("fetch")] == 3 * [
        ("storage", {"category": "disk", "color": "#ff7f0e"})
    ]

    steps = ("fail to acquire", "wait for", "hold")
    failure, wait, hold = (timeline.one(f"{step} cache lock") for step in steps)
    assert failure.end <= timeline.one("cache busy").start <= wait.start
    assert wait.end == hold.start < requests[2].end <= hold.end


@pytest.mark.parametrize("form", READERS)
def test_pipeline_stacks_in_a_timeline(nv, form):
    if not (nv.lib / "nvtxlite/stacks.so").exists():
        pytest.skip("built without libunwind")
    trace = nv.record(BUILD / "examples/pipeline", flags=["--stacks"])
    nv("export", "-f", form, "-o", "out", trace)
    sorts = READERS[form]("out").named("sort")
    assert {item.track.name for item in sorts} == {"worker 0", "worker 1"}
    (stack,) = {item.args["stack"] for item in sorts}
    assert re.match(r"median at .*pipeline\.c:\d+\nwork at .*pipeline\.c:\d+\n", stack)
