"""Samples of tracks, in track_sum and in the timelines, and NVTX's counters and heaps."""

import math
import random
from statistics import fmean

import clients
import pytest
from timelines import READERS


def test_track_sum_agrees_with_a_model(nv, script):
    rng, model = random.Random(4), {}
    threads = {pid: script.process(pid).thread(pid) for pid in (1000, 2000)}
    for time in rng.sample(range(1, 10**6), 2000):
        key = rng.choice([1000, 2000]), rng.choice([None, 0, 1]), rng.choice(["", "lib"])
        key += rng.choice(["a", "b"]), rng.choice(["", "W"])
        pid, gpu, domain, name, unit = key
        value = rng.uniform(-1, 1) / 1000 if name == "a" else rng.randrange(-(2**62), 2**62)
        threads[pid].sample(time, name, value, unit, gpu, domain)
        model.setdefault(key, []).append((time, value))
    for row in nv.report("track_sum", script.write()):
        gpu = int(row["GPU"]) if row["GPU"] else None
        samples = model.pop((int(row["PID"]), gpu, row["Domain"], row["Track"], row["Unit"]))
        values = [value for _, value in sorted(samples)]
        wanted = [min(values), max(values), values[-1]]
        found = [type(values[0])(row[column]) for column in ("Min", "Max", "Last")]
        assert found == (pytest.approx(wanted) if row["Track"] == "a" else wanted)
        assert float(row["Mean"]) == pytest.approx(fmean(values))
        assert int(row["Samples"]) == len(values)
    assert not model


def test_a_value_that_is_no_number_is_counted_apart(nv, script):
    script.process().thread(1).sample(1, "loss", 0.00125).sample(2, "loss", math.nan)
    table = nv("report", "-r", "track_sum", script.write()).stdout
    assert table.count("0.00125") == 4 and "1 sample with no finite value" in table


@pytest.mark.parametrize("form", READERS)
def test_timelines_have_counter_tracks(nv, script, form):
    thread = script.process(7).thread(7).range(100, 900, "work")
    thread.sample(500, "power", 71.5, "W", gpu=0).sample(200, "power", 60.25, "W", gpu=0)
    thread.sample(300, "power", math.inf, "W", gpu=0).sample(400, "power", 2**63, "W", gpu=1)
    thread.sample(600, 'a "queue"', -3, domain="app")
    nv("export", "-f", form, "-o", "out", script.write())
    assert READERS[form]("out").samples == {
        (7, "GPU 0 power (W)"): [(100, 60.25), (400, 71.5)],
        (7, "GPU 1 power (W)"): [(300, 2**63)],
        (7, 'app: a "queue"'): [(500, -3)],
    }


@pytest.fixture
def recorded(nv):
    clients.nvtx_extensions()
    return nv.record(nv.build("extensions/counters.c"), flags=["-t", "nvtx"])


def drawn(nv, trace):
    nv("export", "-f", "perfetto", "-o", "out", trace)
    timeline = READERS["perfetto"]("out")
    return timeline, {name: samples for (_, name), samples in timeline.samples.items()}


def test_counters_become_tracks(nv, recorded):
    timeline, tracks = drawn(nv, recorded)
    now = timeline.one("now")
    expected = {
        "app: depth": [-4, 0, 10],
        f"app: loss, thread {now.track.number}": [0.25],
        "GPU 1 app: GPU[CUDAID:1]/board.power (W)": [71.5],
        "GPU 1 app: GPU[CUDAID:1]/board.fan[0]": [1],
        "GPU 1 app: GPU[CUDAID:1]/board.fan[1]": [2],
    }
    assert {name: [value for _, value in tracks[name]] for name in expected} == expected
    for name in ("app: each", "app: wall", "app: host/scoped", "app: inside.value"):
        first = tracks[name][0][0]
        assert tracks[name] == [(first, 1), (first + 1000, 2), (first + 2000, 3)]
        assert abs(first - now.start) < 10**9


def test_samples_on_an_unknown_clock_are_counted_and_not_drawn(nv, recorded):
    assert "app: foreign" not in drawn(nv, recorded)[1]
    (row,) = (row for row in nv.report("track_sum", recorded) if row["Track"] == "foreign")
    assert (row["Samples"], row["Last"]) == ("3", "3")
    assert "stamp them with nvtxTimestampGet" in nv("report", recorded).stdout


def test_each_heap_has_a_track_of_bytes_in_use(nv, recorded):
    used = {name: [value for _, value in all] for name, all in drawn(nv, recorded)[1].items()}
    assert used["app: heap 1 (pool) (bytes)"] == [0, 1024, 1124, 1324, 0, 64]
    assert used["app: heap 2 (inner) (bytes)"] == [0, 16, 48, 32, 0]
    shared = used["process-wide heap (bytes)"]
    assert len(shared) == 4000 and set(shared) <= {0, 8, 16} and shared[-1] == 0


def test_regions_keep_their_names_and_sizes(nv, recorded):
    assert [list(row.values())[1:] for row in nv.report("region_sum", recorded)] == [
        ["process-wide", "", "churn", "2000", "16000", "8", "0"],
        ["pool", "4096", "slab", "1", "1024", "1024", "0"],
        ["pool", "4096", "buffer", "1", "300", "300", "0"],
        ["pool", "4096", "leak", "1", "64", "64", "1"],
        ["inner", "1024", "node", "2", "48", "32", "0"],
    ]


def test_an_early_draft_of_the_counters_is_refused_and_heaps_go_on(nv):
    clients.nvtx_extensions()
    program = nv.build("extensions/counters.c", "-DNVTX_EXT_COUNTERS_COMPATID=0x0101", "-O0")
    trace = nv.record(program, flags=["-t", "nvtx"])
    tracks = [row["Track"] for row in nv.report("track_sum", trace)]
    assert tracks and all("heap" in track for track in tracks)
    assert "an early draft" in " ".join(nv("report", trace).stdout.split())


def test_an_excluded_domain_has_no_tracks(nv):
    clients.nvtx_extensions()
    trace = nv.record(nv.build("extensions/counters.c"), flags=["--exclude-domain", "app"])
    assert [row["Track"] for row in nv.report("track_sum", trace)] == ["process-wide heap"]
