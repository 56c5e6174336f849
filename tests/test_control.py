"""Starting, stopping, flushing and snapshots, from inside the program and from outside."""

import errno
import os
from pathlib import Path

import pytest
from cuda_double import Script, events
from harness import execute
from launching import warnings, whole
from steered import TRACE, marks, play, program, steer

both = pytest.mark.parametrize("way", ["run", "linked"])


@both
def test_fifty_stops_while_a_pool_records(nv, way):
    with steer(nv, way) as steered:
        steered("pool; pool; pool")
        for _ in range(50):
            assert not steered("stop; mark off; rounds")
            assert steered("start; mark on; rounds")
        rounds = steered.answers[-1]
    assert marks() == {"on": 50}
    assert 50 * 90 < nv.counts(TRACE)[":pool outer"] < rounds
    info = nv.info(TRACE)
    assert whole(info) and not info["open_ranges"] and not warnings(info)


@both
def test_each_flush_adds_to_the_file(nv, way):
    with steer(nv, way) as steered:
        for flushes in range(1, 21):
            steered("push a; pop;" * 100 + "flush")
            assert steered.answers[-1] == 0 and nv.counts(TRACE) == {":a": 100 * flushes}
    assert nv.counts(TRACE) == {":a": 2000}


def test_snapshots_are_finished_traces(nv):
    script = f"push a; mark 1; snapshot; mark 2; snapshot; snapshot mine.nvtl; snapshot {TRACE};"
    answers = play(nv, script + "snapshot no/folder; mark 3; pop").stdout.split()
    assert list(map(int, answers[1:-1])) == [0, 0, 0, -errno.EBUSY, -errno.ENOENT]
    found = {name: sorted(marks(name)) for name in os.listdir()}
    assert found == {
        "t.snapshot-1.nvtl": ["1"],
        "t.snapshot-2.nvtl": ["1", "2"],
        "mine.nvtl": ["1", "2"],
        TRACE: ["1", "2", "3"],
    }
    info = nv.info("mine.nvtl")
    assert whole(info) and info["open_ranges"] == 1


def test_a_snapshot_replaces_only_a_regular_file(nv):
    os.mkfifo("pipe")
    answers = play(nv, "snapshot pipe; block b; block-snapshot pipe; block-end").stdout.split()
    assert list(map(int, answers)) == [-errno.EEXIST, 0, -errno.EEXIST, 0]
    assert Path("pipe").is_fifo() and sorted(os.listdir()) == ["b.nvtl", "pipe", TRACE]


def test_the_snapshot_of_a_block_with_no_trace_takes_the_default_name(nv):
    play(nv, "mark before; block; mark inside; block-snapshot; block-end")
    (snapshot,) = Path().glob("nvtxlite-*.snapshot-1.nvtl")
    assert marks(str(snapshot)) == {"inside": 1}


def test_the_api_when_nothing_is_recorded(nv):
    result = execute([program(nv)], env={"NVTXLITE_DISABLE": 1}, input="start\nflush\nrecording\n")
    assert list(map(int, result.stdout.split())) == [-errno.ENODEV, -errno.ENODEV, 0]


@both
def test_ctl(nv, way):
    with steer(nv, way, NVTXLITE_PAUSED="1") as steered:
        assert "stopped" in nv("ctl", steered.pid, "status").stdout
        steered("mark before")
        nv("ctl", steered.pid, "start")
        assert steered("mark during; child forked")
        status = nv("ctl", steered.pid, "status").stdout
        assert "recording" in status and str(Path(TRACE).resolve()) in status
        assert marks(nv("ctl", steered.pid, "snapshot").stdout.strip()) == {
            "during": 1,
            "forked": 1,
        }
        nv("ctl", steered.pid, "stop")
        assert not steered("mark after; child forked")
        assert nv("ctl", steered.pid, "snapshot", "-o", "named").stdout == "named.nvtl\n"
    assert marks() == marks("named.nvtl") == {"during": 1, "forked": 1}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([os.getpid(), "stop"], "is not being recorded"),
        ([2**31 - 1, "stop"], "no process"),
        (["app", "stop"], "no process id"),
        ([1, "snapshto"], "did you mean 'snapshot'"),
        ([1], "usage"),
    ],
)
def test_ctl_errors(nv, arguments, message):
    assert message in nv("ctl", *arguments, status=2).stderr


def switched(gpu, verb):
    """Apart from unified memory, which stays on."""
    kinds = (kind for _, name, kind in gpu.calls() if name == f"cuptiActivity{verb}")
    return sorted(kind for kind in kinds if kind != "25")


def test_cupti_is_on_only_inside_the_capture_range(gpu):
    script = Script().init()
    for _ in range(3):
        script.launch("_Z3outv").push("step").launch("_Z2inv").pop()
    trace = gpu.record(script.launch("_Z3outv"), flags=["--capture-range", "step"])
    assert [kernel.name for kernel in events(trace).kernel] == ["_Z2inv"] * 3
    assert switched(gpu, "Enable") == switched(gpu, "Disable") != []


def test_cuda_profiler_start_and_stop(gpu, nv):
    script = Script().init().launch("_Z3outv").push("out").pop().profiler_start()
    script.push("in").launch("_Z2inv").pop().profiler_stop().launch("_Z3outv")
    trace = gpu.record(script, flags=["--capture-range", "cudaProfilerApi"])
    assert [kernel.name for kernel in events(trace).kernel] == ["_Z2inv"]
    assert nv.counts(trace) == {":in": 1}
    assert len(events(gpu.record(script)).kernel) == 3


def test_cupti_follows_a_stop_from_outside_even_if_it_cannot_flush(gpu, nv):
    script = Script().init().push("kept").launch().pop().sleep(ms=1000)
    env = {"CUDA_DOUBLE_FAIL": "cuptiActivityFlushAll=-1"}
    trace = gpu.record(script, flags=["--duration", "300ms"], env=env)
    assert switched(gpu, "Enable") == switched(gpu, "Disable") != []
    assert nv.counts(trace) == {":kept": 1}
