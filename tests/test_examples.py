"""The examples give the tables that their code implies."""

import re

import pytest
from harness import BUILD
from sanitizers import without_tsan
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
    assert [(item["name"], item["code"]) for item in info["process_list"]] == [("pipeline", 0)]


def nanoseconds(row, column):
    return int(row[f"{column} (ns)"])


def test_pipeline_summary(nv):
    result = nv("run", "-o", "t", BUILD / "examples/pipeline")
    assert result.stdout.startswith("mean median of 100 signals") and "smooth" not in result.stdout
    assert re.search(r"(?m)^ *\W*smooth +300 ", result.stderr)
    assert "1 process, 3 threads; 0 events lost, 0 open ranges" in result.stderr

    rows = {row["Name"]: row for row in nv.report("summary", "t.nvtl")}
    assert {name: (row["Depth"], row["Count"]) for name, row in rows.items()} == {
        "main": ("0", "1"),
        "start workers": ("1", "1"),
        "wait for workers": ("1", "1"),
        "signal": ("0", "100"),
        "generate": ("1", "100"),
        "filter": ("1", "100"),
        "smooth": ("2", "300"),
        "sort": ("1", "100"),
        "long signal": ("0", "4"),
    }
    for parent, children in {
        "main": ["start workers", "wait for workers"],
        "signal": ["generate", "filter", "sort"],
        "filter": ["smooth"],
        "smooth": [],
    }.items():
        inside = sum(nanoseconds(rows[child], "Total") for child in children)
        assert nanoseconds(rows[parent], "Self") == nanoseconds(rows[parent], "Total") - inside


def test_domains_summary_and_sync(nv):
    trace = nv.record(BUILD / "examples/domains")
    rows = nv.report("summary", trace)
    assert sorted((row["Domain"], row["Name"], row["Count"]) for row in rows) == [
        ("network", "parse", "3"),
        ("network", "request", "3"),
        ("storage", "cache busy", "1"),
        ("storage", "fetch", "3"),
    ]
    (lock,) = nv.report("sync_sum", trace)
    counts = [lock[column] for column in ("Domain", "Name", "Acquisitions", "Failures")]
    assert counts == ["storage", "cache lock", "1", "1"]
    assert 0 < nanoseconds(lock, "Longest Wait") < nanoseconds(lock, "Waited")
    (fetch,) = (row for row in rows if row["Name"] == "fetch")
    assert nanoseconds(lock, "Held") > nanoseconds(fetch, "Total")  # it is held round them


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
@without_tsan("libunwind's thread destructor runs after the sanitizer's own")
def test_pipeline_stacks_in_a_timeline(nv, form):
    if not (nv.lib / "nvtxlite/stacks.so").exists():
        pytest.skip("built without libunwind")
    trace = nv.record(BUILD / "examples/pipeline", flags=["--stacks"])
    nv("export", "-f", form, "-o", "out", trace)
    sorts = READERS[form]("out").named("sort")
    assert {item.track.name for item in sorts} == {"worker 0", "worker 1"}
    (stack,) = {item.args["stack"] for item in sorts}
    assert re.match(r"median at .*pipeline\.c:\d+\nwork at .*pipeline\.c:\d+\n", stack)
