"""The helper process drains a linked or injected program, which cannot tell that it is there."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from harness import execute
from launching import TRACE, as_root, finish, meet, wait_for, whole
from sanitizers import unsanitized, without_tsan

without_run = pytest.mark.parametrize("way", ["injected", "linked"])
MANY = 200_000
SMALL = {"NVTXLITE_BUFFER": "256K"}  # which MANY ranges overflow
PID_SPACE = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
NOBODY = 65534
HEADER_BYTES = 256


def need_namespaces():
    if execute([*PID_SPACE, "true"], status=None).returncode:
        pytest.skip("needs user and pid namespaces")


def check_closed(nv, launch, counts):
    """The arena is removed last, and a reader would complete the trace, so look there first."""
    assert not launch.arenas()
    assert nv.counts(TRACE) == counts and whole(nv.info(TRACE))


def holding(launch, env=None):
    """A program that has recorded and now waits, and its helper."""
    process = launch.start("injected", "tree", "hold", 1000, MANY, env={**SMALL, **(env or {})})
    meet(process)
    wait_for(lambda: Path(TRACE).stat().st_size > HEADER_BYTES, "the helper's first chunk")
    (helper,) = launch.helpers()
    return process, helper


@without_run
@without_tsan("ThreadSanitizer has a thread of its own")
@pytest.mark.parametrize("count", [1, MANY])
def test_namespaces_can_be_entered(nv, launch, way, count):
    need_namespaces()
    launch.run(way, "alone", "namespaces", count, env={**SMALL, "LSAN_OPTIONS": "detect_leaks=0"})
    assert nv.counts(TRACE) == {":before": 3 * count, ":after": 2 * count}


@unsanitized("the leak checker needs a new thread")
def test_a_new_pid_namespace_is_left_to_the_program(nv, launch):
    need_namespaces()
    launch.run("injected", "alone", "new-pids", MANY, env=SMALL)
    assert nv.counts(TRACE) == {":parent": MANY}


@without_run
@pytest.mark.parametrize("role", ["plain", "subreaper", "pid 1"])
def test_the_program_has_no_child(nv, launch, way, role):
    before = PID_SPACE if role == "pid 1" else []
    if before:
        need_namespaces()
    launch.run(way, "alone", "childless", int(role == "subreaper"), MANY, env=SMALL, before=before)
    check_closed(nv, launch, {":a": MANY})


@unsanitized("Python cannot load a sanitizer's runtime")
def test_python_has_one_thread_when_it_forks(nv, launch):
    """From 3.12, Python warns at a fork if the kernel counts more."""
    script = f"""if 1:
        import ctypes, os
        nvtx = ctypes.CDLL({str(nv.library)!r})
        for generation in range(3):
            for _ in range(30_000):
                nvtx.nvtxRangePushA(b"a"), nvtx.nvtxRangePop()
            assert len(os.listdir("/proc/self/task")) == 1
            if child := os.fork():
                raise SystemExit(os.waitpid(child, 0)[1] != 0)"""
    env = {**SMALL, "NVTXLITE_OUTPUT": TRACE, "NVTXLITE_ARENA_DIR": launch.arena_folder}
    assert execute([sys.executable, "-W", "always", "-c", script], env=env).stderr == ""
    check_closed(nv, launch, {":a": 90_000})


@pytest.mark.parametrize("fault", ["none", "old-kernel"])
def test_the_helper_holds_nothing_of_the_programs(nv, launch, fault):
    env = launch.faults(FAULT=fault) if fault != "none" else {"LD_PRELOAD": "libm.so.6"}
    process, helper = holding(launch, env={**env, "ASAN_OPTIONS": "verify_asan_link_order=0"})
    proc = Path(f"/proc/{helper}")
    files = {str(path.readlink()) for path in (proc / "fd").iterdir()} - {"anon_inode:[pidfd]"}
    assert files == {str(Path(TRACE).resolve()), str(launch.arenas()[0] / "arena")}
    assert (proc / "cwd").readlink() == Path("/")
    assert os.getsid(helper) != os.getsid(process.pid)
    assert str(launch.program("tree")) not in (proc / "maps").read_text()
    assert fault != "none" or b"LD_PRELOAD" not in (proc / "environ").read_bytes()
    assert finish(process) == ""
    check_closed(nv, launch, {":outer": 1, ":before": 1000, ":after": MANY})
    wait_for(lambda: not launch.helpers(), "the helper to end")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_helper_closes_the_trace_of_a_killed_group(nv, launch, number):
    process, _ = holding(launch)
    os.killpg(process.pid, number)
    finish(process)
    wait_for(lambda: not launch.helpers(), "the helper to end")
    check_closed(nv, launch, {":before": 1000})


def test_the_capture_lasts_through_an_exec(nv, launch):
    """The shell in between records nothing, for longer than the helper takes to notice."""
    Path("again.c").write_text("""
        #include <nvtxlite/control.h>
        #include <unistd.h>
        int main(int argc, char **argv)
        {
            if (nvtxlite_snapshot(""))
                return 1;
            return argc > 1 ? 0 : execlp("sh", "sh", "-c", "sleep 1; exec $0 last", *argv, NULL);
        }""")
    execute([nv.build(Path("again.c").resolve(), "-lnvtxlite")], env={"NVTXLITE_OUTPUT": TRACE})
    assert len(list(Path().glob("*snapshot-[12].nvtl"))) == 2


def test_a_rerun_straight_after_a_kill_gets_the_same_name(nv, launch):
    process, _ = holding(launch)
    process.kill()
    finish(process)
    launch.run("injected", "tree", "plain", "again", 5)
    assert os.listdir() == [TRACE] and nv.counts(TRACE) == {":again": 5}


def test_signals_to_a_whole_job_leave_the_helper_running(nv, launch):
    process, helper = holding(launch)
    for number in (signal.SIGTERM, signal.SIGUSR1, signal.SIGHUP):
        os.kill(helper, number)
    nv("ctl", process.pid, "snapshot")
    assert launch.helpers() == [helper] and finish(process) == ""


def test_a_killed_helper_is_replaced(nv, launch):
    process, _ = holding(launch)
    launch.kill_helpers()
    assert finish(process) == ""
    check_closed(nv, launch, {":outer": 1, ":before": 1000, ":after": MANY})


@pytest.mark.parametrize("fault", ["no-helper", "bad-helper", "shared-table"])
def test_without_a_helper(nv, launch, fault):
    env = launch.faults(FAULT=fault, **SMALL)
    assert launch.run("injected", "alone", "childless", 0, MANY, env=env).stderr == ""
    check_closed(nv, launch, {":a": MANY})


@unsanitized("a host with the leak checker gets no thread")
def test_without_a_helper_an_idle_programs_events_are_written(nv, launch):
    process = launch.start(
        "injected", "tree", "hold", 1000, 1, env=launch.faults(FAULT="no-helper")
    )
    meet(process)
    wait_for(lambda: nv.info(shutil.copy(TRACE, "copy.nvtl"))["ranges"] == 1000, "a chunk")
    assert not launch.helpers() and finish(process) == ""


@unsanitized("the leak checker needs a new thread")
@pytest.mark.parametrize("refused", ["exec", "clone"])
def test_under_seccomp(nv, launch, refused):
    assert launch.run("injected", "alone", "sandboxed", refused, MANY, env=SMALL).stderr == ""
    check_closed(nv, launch, {":a": MANY})


@as_root
@unsanitized("the leak checker needs a new thread")
def test_at_the_limit_on_processes(nv, launch):
    """The limit does not bind root."""
    folder = launch.arena_folder
    os.chown(folder, NOBODY, NOBODY)
    env = {**SMALL, "NVTXLITE_OUTPUT": TRACE, "NVTXLITE_ARENA_DIR": folder}
    env["NVTX_INJECTION64_PATH"] = shutil.copy(nv.library, folder)
    env["NVTXLITE_COLLECTOR_DIR"] = folder
    shutil.copy(nv.lib / "nvtxlite/nvtxlite-drain", folder)
    program = shutil.copy(launch.program("alone"), folder)
    command = ["prlimit", "--nproc=0", program, "childless", 0, MANY]
    assert execute(command, env=env, user=NOBODY, cwd=folder).stderr == ""
    assert nv.counts(folder / TRACE) == {":a": MANY} and whole(nv.info(folder / TRACE))
