"""One pairing of sync objects' events lies behind every report and export."""

import random

import pytest
from gpu_script import pick, tables
from scripted import Script
from timelines import read_chrome


def random_semaphore(nv, seed):
    """Three threads use one object, in ways both legal and not."""
    rng, script = random.Random(seed), Script(nv)
    process = script.process()
    threads = [process.thread(tid) for tid in (1, 2, 3)]
    threads[0].sync(1, "create", 5, "s")
    steps = rng.choices(["acquire", "acquired", "failed", "release"], [4, 3, 1, 4], k=200)
    for number, step in enumerate(steps):
        rng.choice(threads).sync(10 + 7 * number, step, 5)
    return script.write(), steps


def outermost(slices):
    return [
        a
        for a in slices
        if not any(b.track.name == a.track.name and encloses(b, a) for b in slices)
    ]


def encloses(outer, inner):
    return outer.start < inner.start and inner.end <= outer.end


@pytest.mark.parametrize("seed", range(6))
def test_the_timeline_sync_sum_and_postmortem_agree(nv, seed):
    trace, steps = random_semaphore(nv, seed)
    nv("export", "-o", "t.json", trace)
    timeline = read_chrome("t.json")
    waits = timeline.named("wait for s") + timeline.named("fail to acquire s")
    holds = outermost(timeline.named("hold s"))
    waited = [w.end - w.start for w in waits if not {"open", "end_lost"} & set(w.args)]
    held = [h.end - h.start for h in holds if "open" not in h.args]
    (rows,) = tables(nv, "sync_sum", trace)
    assert pick(rows, "Acquisitions", "Failures", "Waited (ns)", "Held (ns)") == [
        (steps.count("acquired"), steps.count("failed"), sum(waited), sum(held))
    ]
    kinds = [row["Kind"] for row in tables(nv, "postmortem", trace)[0]]
    assert kinds.count("Holding") == len(holds) - len(held)
    assert kinds.count("Waiting") == sum("open" in w.args for w in waits)


def test_a_thread_that_holds_nothing_releases_for_the_longest_holder(nv):
    script = Script(nv)
    process = script.process()
    process.thread(1).sync(100, "create", 5, "s").sync(110, "acquired", 5)
    process.thread(2).sync(120, "acquired", 5)
    process.thread(3).sync(150, "release", 5).mark(200, "last")
    nv("export", "-o", "t.json", script.write())
    assert [(hold.span, hold.args) for hold in read_chrome("t.json").named("hold s")] == [
        ((10, 50), {"end_tid": 3}),
        ((20, 100), {"open": True}),
    ]
