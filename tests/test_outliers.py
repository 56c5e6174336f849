"""report -r outliers."""

import random

import pytest
from gpu_script import MS, US, Rig, pick, tables


def outliers(nv, *arguments):
    return tables(nv, "outliers", *arguments)[0]


@pytest.mark.parametrize("seed", range(8))
def test_a_planted_child_is_named(nv, script, seed):
    rng, process = random.Random(seed), script.process()
    planted = rng.randrange(1, 4), rng.randrange(200), rng.choice(["parse", "read", "reply"])
    starts = {}
    for tid in (1, 2, 3):
        thread, now = process.thread(tid).push(0, "serve"), 0
        for number in range(200):
            thread.push(now, "request")
            starts[tid, number] = now
            for name in ("parse", "read", "reply"):
                slow = (tid, number, name) == planted
                time = rng.randrange(90 * US, 110 * US) + slow * MS
                thread.push(now, "stage", domain="io").range(now, now + time, name)
                thread.pop(now := now + time, domain="io")
            thread.pop(now)
    request, child = outliers(nv, script.write())
    assert pick([request], "Name", "TID", "Start (ns)") == [
        ("serve > request", planted[0], starts[planted[:2]])
    ]
    assert (child["Kind"], child["Name"]) == ("child", f"io:stage > {planted[2]}")
    assert child["Excess (ns)"] == pytest.approx(MS, abs=20 * US)


def test_kernels_calls_and_waits_that_differ(nv, script):
    rig = Rig(script)
    rig.main.sync(0, "create", 7, "queue")
    for number in range(10):
        start, slow = (number + 1) * 100 * MS, number == 6
        rig.main.push(start, "step").sync(start, "acquire", 7)
        rig.main.sync(start + (9 if slow else 1) * MS, "acquired", 7)
        rig.kernel(start + MS, start + MS, start + 2 * MS, "usual")
        rig.kernel(
            start + MS,
            start + 2 * MS,
            start + (32 if slow else 6) * MS,
            "rare" if slow else "plain",
        )
        rig.call(start + 10 * MS, start + (32 if slow else 11) * MS, "cudaDeviceSynchronize")
        rig.main.pop(start + (40 if slow else 12) * MS)
    rows = outliers(nv, script.write())
    assert pick(rows, "Kind", "Name", "Time (ns)", "Typical (ns)") == [
        ("instance", "step", 40 * MS, 12 * MS),
        ("GPU work", "rare", 30 * MS, 0),
        ("self", "(outside its children)", 40 * MS, 12 * MS),
        ("CUDA call", "cudaDeviceSynchronize", 22 * MS, MS),
        ("sync object", "queue", 9 * MS, MS),
        ("GPU work", "plain", 0, 4 * MS),
    ]


def test_a_name_asks_for_the_slowest_and_filters_leave_the_typical_alone(nv, script):
    thread = script.process().thread(1)
    for number in range(1001):
        thread.start(number * MS, number + 1, f"job {number}")
        thread.end(number * MS + 10000 + number * 10 % 1001, number + 1)
    trace = script.write()
    assert not outliers(nv, "--fold", trace)
    rows = outliers(nv, "--fold", "--name", "job*", "--top", 3, "--min-duration", "10.9us", trace)
    found = pick([row for row in rows if row["Kind"] == "instance"], "Time (ns)", "Typical (ns)")
    assert found == [(11000, 10500), (10999, 10500), (10998, 10500)]


def test_a_stuck_range(nv, script):
    thread = script.process().thread(1)
    for start in range(0, 1000, 100):
        thread.push(start, "step").range(start, start + 50, "load").pop(start + 60)
    thread.push(1000, "step").push(1000, "load").mark(9000, "still here")
    assert pick(outliers(nv, script.write()), "Kind", "Name", "Excess (ns)") == [
        ("still open", "step", 7940),
        ("child", "load", 7950),
    ]
