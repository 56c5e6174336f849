"""The CUPTI collector, against the double: how it attaches, and what it says when it cannot."""

import shutil
from pathlib import Path

import pytest
from cuda_double import FOLDER, INFO, Script, complaints, events
from harness import cmake_value, execute

NVTX_ONLY = "NVTX_INJECTION64_PATH"
NO_DRIVER = {"CUDA_DOUBLE_DRIVER": 0}  # it then answers as NVIDIA's stub does


def step():
    return Script().push("step").init().launch().pop()


@pytest.mark.parametrize("way", ["run", "linked", NVTX_ONLY, "LD_PRELOAD"])
def test_every_way_in_records_the_same_work(gpu, nv, way):
    trace = gpu.record(step(), way)
    got = events(trace)
    assert nv.counts(trace) == {":step": 1}
    assert (len(got.kernel), len(got.api), len(got.device)) == (1, 1, 1)
    assert not complaints(trace)
    order = [function for _, function, _ in gpu.calls()]
    assert order[0] == "cuptiSubscribe"
    assert order.count("cuptiSubscribe") == 1
    for setting in ("cuptiSetThreadIdType", "cuptiActivityRegisterTimestampCallback"):
        assert order.index(setting) < order.index("cuptiActivityEnable")


@pytest.mark.parametrize("way", ["run", "CUDA_INJECTION64_PATH"])
def test_a_program_with_no_nvtx_is_recorded(gpu, nv, way):
    assert nv.info(gpu.record(Script().init().launch(), way))["kernels"] == 1


@pytest.mark.parametrize("threads", [False, True])
def test_a_late_attach_says_so_and_still_learns_the_devices(gpu, threads):
    script = Script().idle_thread() if threads else Script()
    script.init().launch("missed").push("step").launch("seen").pop()
    trace = gpu.record(script, NVTX_ONLY)
    got = events(trace)
    assert [kernel.name for kernel in got.kernel] == ["seen"]
    assert len(got.device) == 1
    assert gpu.stderr.count("attached late") == 1
    assert "attached late" in complaints(trace)[0]


def test_cuda_that_starts_during_the_first_nvtx_call_is_not_called_late(gpu, nv):
    script = Script().load("libcuda.so.1").push("step").init().launch().pop()
    trace = gpu.record(script, env={"CUDA_DOUBLE_RACE": 1})
    assert nv.info(trace)["kernels"] == 1
    assert not complaints(trace)


def test_cuda_that_comes_after_the_last_chance_to_attach_is_noted(gpu, nv):
    def script():
        return Script().idle_thread().push("step").init().launch().pop()

    assert "was not recorded" in complaints(gpu.record(script(), NVTX_ONLY))[0]
    trace = gpu.record(script(), NVTX_ONLY, env={"NVTXLITE_TRACE": "nvtx,cuda"})
    assert nv.info(trace)["kernels"] == 1
    assert not complaints(trace)


@pytest.mark.parametrize("way", ["run", "linked"])
def test_cupti_is_untouched_without_cuda_or_with_t_nvtx(gpu, nv, way):
    assert nv.counts(gpu.record(step(), way, env={"NVTXLITE_TRACE": "nvtx"})) == {":step": 1}
    assert nv.counts(gpu.record(Script().push("cpu").pop(), way)) == {":cpu": 1}
    assert not gpu.calls()


@pytest.mark.parametrize("way", ["run", "linked"])
def test_a_cuda_program_without_a_driver_gets_one_line(gpu, nv, way):
    script = Script().load("libcuda.so.1").push("step").fork("child").init().pop()
    trace = gpu.record(script, way, env=NO_DRIVER)
    assert nv.counts(trace) == {":step": 1, ":child": 1}
    assert gpu.stderr.count("no NVIDIA driver") == 1
    assert not gpu.calls()


@pytest.mark.parametrize("way", ["run", "linked", NVTX_ONLY, "LD_PRELOAD"])
def test_a_cpu_program_hears_of_no_driver_only_if_it_asked(gpu, way):
    if Path("/dev/nvidiactl").exists() or Path("/dev/dxg").exists():
        pytest.skip("this machine has a GPU")
    trace = gpu.record(Script().push("cpu").pop(), way, env=NO_DRIVER)
    assert not [note for note in events(trace).note if "driver" in note.name]
    assert "driver" not in gpu.stderr
    gpu.record(Script().push("cpu").pop(), way, env=NO_DRIVER | {"NVTXLITE_TRACE": "cuda"})
    assert gpu.stderr.count("no NVIDIA driver") == 1


def test_a_program_that_loads_cuda_later_hears_of_no_driver(gpu):
    if Path("/dev/nvidiactl").exists() or Path("/dev/dxg").exists():
        pytest.skip("this machine has a GPU")
    trace = gpu.record(Script().push("cpu").pop().load("libcuda.so.1"), env=NO_DRIVER)
    assert [n.severity for n in events(trace).note if "no NVIDIA driver" in n.name] == [INFO]


def test_nvidias_stub_is_no_driver(gpu):
    stub = Path(cmake_value("CUPTI_LIBRARY")).parent / "stubs/libcuda.so"
    if not stub.exists():
        pytest.skip("this toolkit has no stub driver")
    Path("libcuda.so.1").symlink_to(stub)
    script = Script().load("libcuda.so.1").push("step").pop()
    gpu.record(script, "linked", env={"LD_LIBRARY_PATH": Path.cwd()})
    assert gpu.stderr.count("no NVIDIA driver") == 1


def test_another_subscriber_is_left_alone(gpu, nv):
    trace = gpu.record(step(), env={"CUDA_DOUBLE_FAIL": "cuptiSubscribe=39"})
    assert nv.counts(trace) == {":step": 1}
    assert gpu.stderr.count("another tool") == 1
    assert [function for _, function, _ in gpu.calls()] == ["cuptiSubscribe"]


def test_another_injected_tool_is_left_alone(gpu):
    script = Script().init().push("step").pop()
    trace = gpu.record(script, "linked", env={"CUDA_INJECTION64_PATH": "/opt/libother.so"})
    assert "libother.so" in complaints(trace)[0]
    assert not gpu.calls()


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"CUDA_DOUBLE_DRIVER": 10020}, "found no libcupti"),
        ({"NVTXLITE_CUPTI_LIBRARY": "/absent/libcupti.so"}, "cannot load libcupti"),
        ({"NVTXLITE_CUPTI_LIBRARY": "libm.so.6"}, "is no libcupti"),
        ({"CUDA_DOUBLE_VERSION": 140000}, "API version 140000"),
        ({"CUDA_DOUBLE_VERSION": 130001, "CUDA_DOUBLE_DRIVER": 12040}, "this CUDA 12.4 driver"),
        ({"CUDA_DOUBLE_FAIL": "cuptiSubscribe=15"}, "update the driver"),
        ({"CUDA_DOUBLE_FAIL": "cuptiActivityEnable=35"}, "privilege"),
        ({"CUDA_DOUBLE_FAIL": "cuptiActivityEnable=42"}, "CMP_DEVICE_NOT_SUPPORTED"),
        ({}, "launched but CUPTI reported none"),
    ],
)
def test_each_failure_has_its_own_stored_message_and_fails_a_strict_run(gpu, nv, env, message):
    script = Script().push("step").init().api("cudaLaunchKernel_v7000").pop()
    if "CUDA_DOUBLE_VERSION" in env:
        env = env | {"NVTXLITE_CUPTI_LIBRARY": gpu.cupti}
    trace = gpu.record(script, env=env, flags=["--strict"], status=2)
    (stored,) = set(complaints(trace))
    assert message in stored
    assert message in gpu.stderr
    assert nv.counts(trace) == {":step": 1}
    functions = [function for _, function, _ in gpu.calls()]
    assert ("cuptiUnsubscribe" in functions) == ("Enable" in env.get("CUDA_DOUBLE_FAIL", ""))


def test_strict_changes_only_the_status_of_a_program_that_succeeded(gpu, nv):
    strict, refused = ["--strict"], {"CUDA_DOUBLE_FAIL": "cuptiSubscribe=39"}
    assert nv.info(gpu.record(step(), flags=strict))["kernels"] == 1
    gpu.record(step(), env=refused, status=0)
    gpu.record(step(), env=refused, flags=strict, status=2)
    gpu.record(step().kill(), env=refused, flags=strict, status=-9)


def test_strict_needs_a_driver_only_when_cuda_is_asked_for(gpu):
    if Path("/dev/nvidiactl").exists() or Path("/dev/dxg").exists():
        pytest.skip("this machine has a GPU")
    script = Script().push("cpu").pop()
    gpu.record(script, env=NO_DRIVER, flags=["--strict"])
    gpu.record(script, env=NO_DRIVER, flags=["--strict", "-t", "nvtx,cuda"], status=2)
    assert "no NVIDIA driver" in gpu.stderr


@pytest.mark.parametrize(
    ("runtime", "cupti"),
    [
        ("env/lib", "env/lib"),
        ("nvidia/cuda_runtime/lib", "nvidia/cuda_cupti/lib"),
        ("cuda/targets/x86_64-linux/lib", "cuda/extras/CUPTI/lib64"),
        (None, "already/loaded"),
    ],
)
def test_the_libcupti_of_the_programs_runtime_is_chosen(gpu, runtime, cupti):
    """The driver is newer than the runtime, and the library path has another libcupti."""
    for folder in (runtime or ".", cupti):
        Path(folder).mkdir(parents=True, exist_ok=True)
    first = shutil.copy(gpu.cupti, Path(cupti, "libcupti.so.12").resolve())
    if runtime:
        first = Path(runtime, "libcudart.so.12").resolve()
        execute(["cc", "-shared", "-xc", "/dev/null", "-o", first])
    script = Script().load(first).init().api("cudaLaunchKernel_v7000")
    (message,) = complaints(gpu.record(script, env={"CUDA_DOUBLE_DRIVER": 13000}))
    named = Path(message.split("check that ")[1].split(" is as new")[0])
    assert named.resolve() == Path(cupti, "libcupti.so.12").resolve()
    assert FOLDER not in named.parents
