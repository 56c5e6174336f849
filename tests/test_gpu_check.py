"""scripts/gpu-check, with the double standing in for the GPU, and the CUDA examples."""

import shutil
import sys
from pathlib import Path

import pytest
from cuda_double import Script, events
from harness import ROOT, execute
from sanitizers import without_tsan
from test_gpu_tracks import needs_nvml, needs_sampling

pytestmark = without_tsan("the script and the CUDA examples have no sanitizer")

CLAIM = "range=work kernels=1 copies=1 memsets=0 bytes=64 ms=10000"


def honest(**kernel):
    script = Script().init().launch().push("work").launch(**{"ns": 10**10, **kernel})
    return script.api("cudaMemcpy_v3020").memcpy(bytes=64).pop()


def gpu_check(gpu, script, status):
    program = Path("program")
    program.write_text(f"#!/bin/sh\nexec '{gpu.player()}' '{script.save()}'\n")
    program.chmod(0o755)
    command = [sys.executable, ROOT / "scripts/gpu-check", "--nvtxlite", gpu.nv.command]
    return execute([*command, "--save", "saved", program], env=gpu.env, status=status).stdout


def test_a_true_trace_passes_and_its_buffers_replay(gpu):
    output = gpu_check(gpu, honest().print(CLAIM).print("launch_ns=2500"), 0)
    assert "2500 ns alone and 2500 ns recorded" in output
    assert len(events(gpu.record(Script().init().replay("saved/program.cupti"))).kernel) == 2


@pytest.mark.parametrize(
    ("script", "failure"),
    [
        (honest().kernel("extra"), "2 kernels, of 1"),
        (honest(correlation=1), "0 kernels, of 1"),
        (honest().memset(bytes=1), "65 bytes, of 64"),
        (honest(ns=5 * 10**9), "CUDA events say 10000"),
        (honest().kernel("orphan", correlation=99), "1 of 4 operations have no launch"),
        (honest().launch(shift=-(10**9)), "before its launch"),
        (honest().api("cuMemcpy", correlation=3), "4 calls have 3 correlation ids"),
        (honest().drop(count=17), "17 events were lost"),
        (honest().unfinished(), "unknown events were lost"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_disagreement_fails(gpu, script, failure):
    lines = gpu_check(gpu, script.print(CLAIM), 1).splitlines()
    assert any(line.startswith("FAILED") and failure in line for line in lines)


@needs_nvml
@needs_sampling
@pytest.mark.parametrize(
    ("claim", "failures"),
    [
        ("managed=4096 allocated=64 read=8e11 written=2e11", 0),
        ("managed=8192 allocated=65 read=4e11 written=4e11", 6),
    ],
)
def test_memory_and_samples_are_checked(gpu, claim, failures):
    script = honest().context().allocate(address=1, bytes=64).push("busy")
    for counter in (1, 2, 3, 4):
        script.unified(counter=counter, value=4096, source=0, target=0)
    script.sleep(ms=1200).pop().free(address=1, bytes=64).print(CLAIM)
    output = gpu_check(gpu, script.print(f"sampled=busy {claim}"), None)
    assert output.count("FAILED") == failures and "power is 100" in output, output


def test_without_a_gpu_it_skips():
    env = {"CUDA_VISIBLE_DEVICES": ""}
    assert "no GPU" in execute([sys.executable, ROOT / "scripts/gpu-check"], env, 77).stdout


def test_the_example_compiles_and_is_known_to_hold_cuda(nv):
    if not shutil.which("nvcc"):
        pytest.skip("nvcc is not on the PATH")
    execute(["nvcc", "-Xcompiler=-Wall,-Werror", ROOT / "examples/cuda_streams.cu", "-o", "app"])
    if Path("/dev/nvidiactl").exists() or Path("/dev/dxg").exists():
        return  # scripts/gpu-check runs it
    result = execute(["./app"], env={"NVTX_INJECTION64_PATH": nv.library}, status=1)
    assert result.stderr.count("no NVIDIA driver") == 1
