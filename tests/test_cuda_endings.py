"""GPU work that CUPTI still has when a process ends is saved, or else reported as lost."""

import sys
from pathlib import Path

import pytest
from cuda_double import UNKNOWN, Script, complaints, events
from harness import execute
from sanitizers import SANITIZED

WAYS = ["run", "linked", "CUDA_INJECTION64_PATH"]
KERNELS_OFF, KERNELS_ON = "cuptiActivityDisable 10", "cuptiActivityEnable 10"


def losses(trace):
    return [loss.count for loss in events(trace).loss]


def unflushed():
    """Ends with a kernel that no periodic flush can deliver."""
    return Script().init().launch("saved").flush().busy().launch("withheld")


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    "how", ["_exit", "_Exit", "quick_exit", "handler", "true", "abort", "assert"]
)
def test_an_abrupt_ending_saves_the_work(gpu, nv, way, how):
    status = -6 if how in ("abort", "assert") else 0
    trace = gpu.record(Script().init().launch().launch().end(how), way, status=status)
    assert nv.info(trace)["kernels"] == 2
    assert not losses(trace)
    assert not complaints(trace)


def test_recording_goes_on_after_a_failed_exec(gpu, nv):
    trace = gpu.record(Script().init().launch().end("/absent").launch(), flags=["--strict"])
    assert nv.info(trace)["kernels"] == 2


@pytest.mark.parametrize("way", ["run", "linked"])
def test_a_kill_is_an_unknown_loss(gpu, nv, way):
    trace = gpu.record(unflushed().kill(), way, status=-9)
    report = nv("report", trace)
    assert "an unknown number of events lost" in report.stdout + report.stderr
    assert [kernel.name for kernel in events(trace).kernel] == ["saved"]
    assert losses(trace) == [UNKNOWN]


@pytest.mark.parametrize("how", ["syscall", "execl"])
def test_an_ending_that_cannot_be_seen_fails_a_strict_run(gpu, how):
    trace = gpu.record(unflushed().end(how), flags=["--strict"], status=2)
    assert losses(trace) == [UNKNOWN]
    assert "ended before CUPTI had delivered" in gpu.stderr


@pytest.mark.parametrize("launched_since", [False, True])
def test_a_kill_after_a_flush_loses_only_later_launches(gpu, launched_since):
    """The flush's record about itself leaves CUPTI with a buffer, so a launch asks for none."""
    script = Script().init().measure_flushes().launch().flush()
    if launched_since:
        script.busy().launch()
    trace = gpu.record(script.kill(), status=-9)
    assert losses(trace) == [UNKNOWN] * launched_since


WORKERS = """
import ctypes, multiprocessing, sys

def work():
    cuda = ctypes.CDLL("libcuda.so.1")
    cuda.cuInit(0)
    for _ in range(5):
        cuda.double_perform(b"kernel\\twork")

if __name__ == "__main__":
    workers = [multiprocessing.get_context(sys.argv[1]).Process(target=work) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
"""


@pytest.mark.skipif(SANITIZED, reason="the interpreter has no sanitizer")
@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
@pytest.mark.parametrize("way", ["run", "CUDA_INJECTION64_PATH", "LD_PRELOAD"])
def test_multiprocessing_workers_keep_their_work(gpu, nv, way, method):
    Path("workers.py").write_text(WORKERS)
    command = [sys.executable, "-I", "-S", "workers.py", method]
    env = gpu.env | {"NVTXLITE_OUTPUT": "t.nvtl"}
    if way == "run":
        execute([nv.command, "run", "--strict", *command], env=env)
    else:
        execute(command, env=env | {way: nv.library})
    assert nv.info("t.nvtl")["kernels"] == 15
    assert not losses("t.nvtl")


def test_a_child_forked_between_attaching_and_cudas_start_reports_its_loss(gpu):
    script = Script().idle_thread().push("step").fork("child", launches=1).pop()
    trace = gpu.record(script, "NVTX_INJECTION64_PATH", env={"NVTXLITE_TRACE": "nvtx,cuda"})
    assert losses(trace) == [UNKNOWN]
    assert "forked after CUPTI attached" in complaints(trace)[0]


def test_a_gpu_that_never_idles_withholds_little_and_loses_no_times(gpu):
    script = Script().init().busy()
    for _ in range(60):
        script.launch(ns=5)
    got = events(gpu.record(script.flush().kill(), status=-9))
    assert len(got.kernel) >= 30
    assert {kernel.end - kernel.start for kernel in got.kernel} == {5}


def test_a_backlog_pauses_tracing_and_no_buffer_is_refused(gpu):
    """The double aborts if it is given no buffer."""
    script = Script().init().launch("before").backlog(buffers=1100).await_log(KERNELS_OFF).flush()
    script.launch("missed").idle().await_log(KERNELS_ON, times=2).flush().launch("after")
    trace = gpu.record(script, flags=["--strict"], status=2)
    assert [kernel.name for kernel in events(trace).kernel] == ["before", "after"]
    assert losses(trace) == [UNKNOWN]
