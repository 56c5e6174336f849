"""The aarch64 build under qemu-user, against the native one. scripts/cross-check runs it."""

import json
import signal
import tempfile
from pathlib import Path

import pytest
from harness import ROOT, TESTS, cmake_value, execute
from launching import TRACE, warnings, whole
from test_golden import TRACES, brief, expected, in_order

BUILD = ROOT / "build-aarch64"
SYSROOT = ROOT / ".deps/arm64"
# So that the ring of the program that records much is reused many times.
ENV = {"NVTXLITE_OUTPUT": TRACE, "NVTXLITE_TRACE": "nvtx", "NVTXLITE_BUFFER": "128K"}
CLOCKS = {"auto": "cntvct", "system": "clock_gettime"}


@pytest.fixture(scope="module")
def qemu(tmp_path_factory):
    """qemu looks for a file in this root first. It says that the kernel's clock is Arm's counter,
    without which the fast path stays shut."""
    root = tmp_path_factory.mktemp("root")
    for folder in ("lib", "usr"):
        (root / folder).symlink_to(SYSROOT / folder)
    source = root / "sys/devices/system/clocksource/clocksource0/current_clocksource"
    source.parent.mkdir(parents=True)
    source.write_text("arch_sys_counter\n")
    return [ROOT / ".deps/qemu/bin/qemu-execve-aarch64", "-L", root]


@pytest.fixture
def env():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield ENV | {"NVTXLITE_ARENA_DIR": folder}
        assert not list(Path(folder).iterdir())


def launch(qemu, way, source, env):
    """Compiles a program, and gives the command and the variables that record it."""
    compiler = ["aarch64-linux-gnu-gcc", f"--sysroot={SYSROOT}", "-O2", "-D_GNU_SOURCE", "-pthread"]
    link = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lnvtxlite"] * (way == "linked")
    link += [TESTS / "cross/in_thread.c", "-Wl,--wrap=main"]
    execute([*compiler, f"-I{cmake_value('NVTX_INCLUDE_DIR')}", source, "-o", "app", *link])
    if way == "run":
        return [*qemu, BUILD / "bin/nvtxlite", "-r", "none", *qemu, "app"], env
    injection = {"NVTX_INJECTION64_PATH": BUILD / "lib/libnvtxlite.so"} if way == "injected" else {}
    return [*qemu, "app"], env | injection


def both_read(nv, qemu, trace):
    """Every report is the same from both commands. The emulated one is first to open the file."""
    names = ",".join(line.split()[0] for line in nv("report", "-r", "list").stdout.splitlines())
    for arguments in (["report", "-r", names, "-f", "json"], ["info", "-f", "json"]):
        emulated = execute([*qemu, BUILD / "bin/nvtxlite", *arguments, trace])
        assert emulated.stdout == nv(*arguments, trace).stdout
    return nv.info(trace)


@pytest.mark.parametrize("trace", TRACES, ids=lambda path: path.stem)
def test_golden_traces(qemu, trace):
    lines = execute([*qemu, BUILD / "tests/list_events", trace]).stdout.splitlines()
    assert in_order(brief(map(json.loads, lines))) == expected(trace)[1]


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("way", ["linked", "injected", "run"])
@pytest.mark.parametrize("killed", [False, True], ids=["exit", "killed"])
def test_threads_a_fork_and_an_ending(nv, qemu, env, way, clock, killed):
    command, env = launch(qemu, way, TESTS / "programs/assorted.c", env | {"NVTXLITE_CLOCK": clock})
    status = -signal.SIGKILL * killed
    execute(command + ["killed"] * killed, env=env, status=status)
    info = both_read(nv, qemu, TRACE)
    assert whole(info)
    assert [text for text in warnings(info) if "had no push" not in text] == []
    assert (info["processes"], info["ranges"], info["open_ranges"]) == (2, 5, 2)
    assert info["marks"] == (2006 if killed else 8)
    assert {process["clock"] for process in info["process_list"]} == {CLOCKS[clock]}


def test_the_native_command_recovers_an_emulated_program(nv, qemu, env):
    env = env | {"NVTXLITE_CLOCK": "system"}  # the two have different counters
    command, env = launch(qemu, "linked", TESTS / "programs/assorted.c", env)
    execute([*command, "killed"], env=env, status=-signal.SIGKILL)
    info = nv.info(TRACE)
    assert whole(info) and (info["ranges"], info["marks"]) == (5, 2006)


@pytest.mark.parametrize("way", ["linked", "injected", "run"])
def test_busy_threads_keep_count_and_time(nv, qemu, env, way):
    command, env = launch(qemu, way, TESTS / "cross/busy.c", env)
    least, most = map(int, execute(command, env=env).stdout.split())
    assert whole(both_read(nv, qemu, TRACE))
    assert nv.counts(TRACE) == {":outer": 100_000, ":inner": 100_000, ":sleep": 1}
    [sleep] = [row for row in nv.report("nvtx_sum", TRACE) if row["Range"] == ":sleep"]
    assert 0.99 * least < int(sleep["Total Time (ns)"]) < 1.01 * most
