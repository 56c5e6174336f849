"""Samples of tracks, in track_sum and in the timelines."""

import math
import random
from statistics import fmean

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
