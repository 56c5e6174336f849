"""Clocks with a planted offset and drift, against the true times."""

import csv
import io
import random
import re
import shutil

import pytest
from foreign import json_file, slice_
from jobs import MS, US, Clock, notes, steps, write
from timelines import read_perfetto

ALIGN = ["--align", "allreduce"]


def wrong_clocks(count, seed):
    chance = random.Random(seed)
    draw = chance.randrange
    return [Clock(draw(10**15), draw(-20 * MS, 20 * MS), draw(-200, 200)) for _ in range(count)]


def stated(text):
    value, unit = re.search(r"remains is within ([\d.]+) (\S+?)\b", text).groups()
    return float(value) * {"ns": 1, "us": US, "µs": US, "ms": MS}[unit]


def worst_error(nv, times, reference, *arguments):
    """How far a step begins from where the reference clock would have put it."""
    nv("export", "-f", "perfetto", "-o", "out", *arguments)
    found = [[] for _ in times]
    for item in read_perfetto("out").named("step"):
        found[int(re.search(r"rank (\d+)", item.track.process)[1])].append(item.start)
    origin = reference(times[0][0][0]) - found[0][0]
    return max(
        abs(start + origin - reference(step[0]))
        for starts, own in zip(found, times, strict=True)
        for start, step in zip(starts, own, strict=True)
    )


def test_wall_time_lines_up_every_command(nv):
    times = steps(3, 10)
    job = write(nv, times)
    assert worst_error(nv, times, Clock(), job) == 0
    assert nv.info(job)["duration_ns"] == max(own[-1][2] for own in times) - MS
    assert nv.report("nvtx_sum", "--to", "500us", "--name", "step", job)[0]["Instances"] == "3"
    nv("cut", "-o", "cut", "--to", "500us", job)
    assert nv.counts("cut.nvtl") == {":step": 3, ":solve": 3}


def test_one_host_keeps_its_exact_distances_until_it_reboots(nv, script):
    for pid, (start, offset) in enumerate([(100, 0), (300, 70), (100, 10**12)], 1):
        script.process(pid, wall_offset=10**18 + offset).thread(pid).range(start, 400, str(pid))
    nv("export", "-f", "perfetto", "-o", "out", script.write())
    assert [read_perfetto("out").one(name).start for name in "123"] == [0, 200, 10**12]


@pytest.mark.parametrize("seed", range(6))
def test_offset_and_drift_are_corrected_within_the_stated_error(nv, seed):
    times, clocks = steps(4, 200, seed), wrong_clocks(4, seed)
    chance = random.Random(seed)
    for own in times if seed % 2 else []:  # a tenth of the ends come late
        for at in chance.sample(range(199), 20):
            late = own[at][2] + chance.randrange(100 * US, 900 * US)
            own[at], own[at + 1] = (*own[at][:2], late), (late, *own[at + 1][1:])
    job = write(nv, times, clocks)
    told = notes(nv, *ALIGN, job)
    assert "warning" not in told and ("outliers" in told) == bool(seed % 2)
    assert worst_error(nv, times, clocks[0], *ALIGN, job) <= stated(told) < 12 * US
    assert worst_error(nv, times, clocks[0], job) > MS


@pytest.mark.parametrize(
    "name", ["ncclDevKernel_AllReduce", "nccl*", "ncclDevKernel_AllReduce(int, float)"]
)
def test_a_collectives_kernel(nv, name):
    times, clocks = steps(3, 50), wrong_clocks(3, 1)
    job = write(nv, times, clocks, wait="_Z23ncclDevKernel_AllReduceif", kernels=True)
    error = worst_error(nv, times, clocks[0], "--align", name, job)
    assert error <= stated(notes(nv, "--align", name, job)) < 12 * US


def test_a_kernel_goes_before_the_range_that_queues_it(nv, profiles):
    paths = [profiles / f"kineto/rank{rank}_sampled.json.gz" for rank in range(2)]
    assert notes(nv, "--align", "nccl*", *paths).replace("nccl*", "ncclKernel*") == notes(
        nv, "--align", "ncclKernel*", *paths
    )


def test_merge_and_cut_keep_it(nv):
    times, clocks = steps(3, 100), wrong_clocks(3, 2)
    job = write(nv, times, clocks)
    error, told = worst_error(nv, times, clocks[0], *ALIGN, job), notes(nv, *ALIGN, job)
    assert "remains is within" in nv("merge", "-o", "all", *ALIGN, job).stderr
    nv("merge", "-o", "again", "all.nvtl")
    nv("cut", "-o", "cut", "--from", "0", *ALIGN, job)
    shutil.copy("all.nvtl", "copy.nvtl")
    for inputs in ["again.nvtl"], ["cut.nvtl"], ["job/2.nvtl", "all.nvtl", "copy.nvtl"]:
        assert worst_error(nv, times, clocks[0], *inputs) == error
        assert told in notes(nv, *inputs) and "warning" not in notes(nv, *inputs)
    events = nv("export", "-f", "csv", "-o", "-", "all.nvtl").stdout
    assert events == nv("export", "-f", "csv", "-o", "-", *ALIGN, job).stdout
    assert len(list(csv.DictReader(io.StringIO(events)))) >= 900

    nv("merge", "-o", "other", "--align", "step", "job/1.nvtl", "job/2.nvtl")
    assert "were aligned apart" in notes(nv, "all.nvtl", "other.nvtl")
    assert "warning" not in notes(nv, *ALIGN, "all.nvtl", "other.nvtl")


def test_ranks_that_lack_some_instances(nv):
    times, clocks = steps(5, 120), wrong_clocks(5, 3)
    del times[1][70:], times[2][:45], times[3][30:33], times[4][:20], times[4][-20:]
    job = write(nv, times, clocks)
    told = notes(nv, *ALIGN, job)
    assert "from 70 to 120 instances" in told and "warning" not in told
    assert worst_error(nv, times, clocks[0], *ALIGN, job) <= stated(told) < 12 * US


def test_equal_windows_of_different_steps(nv):
    times, clocks = steps(2, 100), wrong_clocks(2, 4)
    del times[0][-7:], times[1][:7]
    job = write(nv, times, clocks)
    assert worst_error(nv, times, clocks[0], *ALIGN, job) <= stated(notes(nv, *ALIGN, job))


def test_doubts_are_told(nv):
    times, clocks = steps(3, 40, noise=0, skew=0), wrong_clocks(3, 5)
    del times[1][-5:]
    assert "wrong by whole instances" in notes(nv, *ALIGN, write(nv, times, clocks))

    write(nv, times, clocks, wait="other")
    write(nv, times[:2], clocks)
    assert "warning: 'allreduce' is missing from rank 2" in notes(nv, *ALIGN, "--mix-jobs", "job")
    assert "is unknown" in notes(nv, *ALIGN, write(nv, steps(3, 1), clocks))

    apart = [steps(1, 60, seed, noise=1 + seed)[0] for seed in range(3)]
    assert "do not seem to end" in notes(nv, *ALIGN, write(nv, apart, clocks))
    assert "no kernel called 'barier'" in nv("info", "--align", "barier", "job", status=2).stderr


def test_ranks_of_one_host_move_together(nv):
    a, b = wrong_clocks(2, 6)
    times = steps(4, 100)
    job = write(nv, times, [a, a, b, b])
    assert "1 clock was fitted" in notes(nv, *ALIGN, job)
    assert worst_error(nv, times, a, *ALIGN, job) <= stated(notes(nv, *ALIGN, job))
    assert "nothing was moved" in notes(nv, *ALIGN, write(nv, times, [a] * 4))
    assert worst_error(nv, times, a, *ALIGN, job) == 0


def test_imported_ranks_have_a_clock_each(nv):
    times, clocks = steps(2, 50), [Clock(), Clock(10**12, ppm=150)]
    for rank, clock in enumerate(clocks):
        events = [
            slice_(name, clock(begin) / 1000, (clock(step[2]) - clock(begin)) / 1000)
            for step in times[rank]
            for name, begin in (("step", step[0]), ("allreduce", step[1]))
        ]
        about = {"distributedInfo": {"rank": rank, "world_size": 3}}
        json_file(about | {"traceEvents": events}, f"{rank}.json")
    nv("merge", "-o", "all", *ALIGN, "0.json", "1.json")
    for inputs in ["all.nvtl"], ["1.json", "all.nvtl"]:
        assert worst_error(nv, times, clocks[0], *inputs) <= stated(notes(nv, *inputs)) < 12 * US
    assert "Missing: rank 2, of a job of 3" in nv("report", "-r", "ranks", "all.nvtl").stdout
