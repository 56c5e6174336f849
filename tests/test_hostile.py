"""With no room, no rights or no drainer, the program finishes and every event is accounted for."""

import os
import resource
import shutil
import signal
import stat
import tempfile
import time
from pathlib import Path

import pytest
from harness import cmake_value, execute, list_events
from launching import (
    TRACE,
    as_root,
    both_drainers,
    finish,
    meet,
    release,
    wait_for,
    warnings,
    whole,
)
from sanitizers import unsanitized, without_tsan

ROUNDS = 60_000
EMITTED = 3 * ROUNDS * 6
NOBODY = 65534
STALL = 32


def accounted(info):
    return info["ranges"] + info["marks"] + info["dropped"] + info["open_ranges"]


def after_mounting(script):
    """A prefix for a command, which then runs in a mount namespace that `script` has set up."""
    namespace = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    if execute([*namespace, "mount -t tmpfs none /dev/shm"], status=None).returncode:
        pytest.skip("needs a mount namespace")
    return [*namespace, f'{script}\nexec "$@"', "sh"]


def the_warning(stderr):
    (line,) = stderr.splitlines()
    return line


@pytest.fixture
def shared_folder():
    """One that every user may write to, like /tmp."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o1777)
        yield Path(folder)


@both_drainers
@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("mount -t tmpfs -o size=64m none /dev/shm", None),
        ("mount -t tmpfs -o size=2m none /dev/shm", None),
        ("mount -t tmpfs -o size=1m none /dev/shm; fallocate -l 1m /dev/shm/x", "No space left"),
        ("mount -t tmpfs -o ro none /dev/shm", "Read-only"),
        ("mount -t tmpfs none /dev", "No such file"),
    ],
)
def test_little_or_no_shared_memory(nv, launch, way, script, cause):
    options = {"env": {"NVTXLITE_ARENA_DIR": ""}, "before": after_mounting(script), "status": 7}
    stderr = launch.run(way, "host", "mixed", ROUNDS, **options).stderr
    if cause:
        assert cause in the_warning(stderr) and "NVTXLITE_ARENA_DIR" in stderr
    else:
        assert stderr == ""
    info = nv.info(TRACE)
    assert whole(info) and accounted(info) == EMITTED


@both_drainers
def test_shared_memory_fills_up_during_the_run(nv, launch, way):
    command, env = launch.prepare(way, "host", "mixed", ROUNDS, "meet")
    script = """mount -t tmpfs -o size=8m none /dev/shm; mkfifo in out
        "$@" <in >out & exec 3>in 4<out; read line <&4
        cat /dev/zero >/dev/shm/x 2>&- || exec 3>&-; wait $!; exit"""
    execute(after_mounting(script) + command, env={**env, "NVTXLITE_ARENA_DIR": ""}, status=7)
    info = nv.info(TRACE)
    assert whole(info) and accounted(info) == EMITTED


def check_unwritten(nv, stderr, cause, remedy):
    assert cause in the_warning(stderr) and remedy in stderr
    info = nv.info(TRACE)
    assert info["dropped"] and info["ranges"] and not info["dropped_unknown"]
    assert accounted(info) == EMITTED
    assert [cause in text for text in warnings(info)] == [True]


@both_drainers
def test_full_disk(nv, launch, way):
    script = """mkdir disk; mount -t tmpfs -o size=256k none disk
        "$@" || status=$?; cp disk/t.nvtl .; exit $status"""
    env = {"NVTXLITE_OUTPUT": "disk/t"}
    before = after_mounting(script)
    result = launch.run(way, "host", "mixed", ROUNDS, env=env, before=before, status=7)
    check_unwritten(nv, result.stderr, "No space left", "free some space")


@both_drainers
def test_file_size_limit(nv, launch, way):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (250_000, 250_000))

    result = launch.run(way, "host", "mixed", ROUNDS, preexec_fn=limit, status=7)
    check_unwritten(nv, result.stderr, "File too large", "ulimit -f")
    assert not launch.arenas()


@pytest.mark.parametrize("way", ["injected", "linked"])
def test_no_proc(nv, launch, way):
    if cmake_value("CMAKE_C_FLAGS").count("-fsanitize"):
        pytest.skip("a sanitizer needs /proc")
    before = after_mounting("mount -t tmpfs none /proc")
    assert launch.run(way, "tree", "workers", "fork", before=before).stderr == ""
    assert nv.counts(TRACE) == {":parent": 10, ":child": 400} and whole(nv.info(TRACE))


def test_read_only_folder(launch):
    before = after_mounting("mkdir -p ro; mount -t tmpfs -o ro none ro; cd ro")
    for way, status in (("injected", 3), ("run", 2)):
        line = the_warning(
            launch.run(way, "tree", "end", "exit", before=before, status=status).stderr
        )
        assert "Read-only file system" in line and "NVTXLITE_OUTPUT" in line
    assert not launch.arenas()


def test_stalled_drainer(nv, launch):
    process = launch.start("run", "host", "mixed", ROUNDS, "meet", env={"NVTXLITE_BUFFER": "1M"})
    meet(process)
    process.send_signal(signal.SIGSTOP)
    release(process)
    meet(process)
    process.send_signal(signal.SIGCONT)
    time.sleep(0.1)  # so that recording usually resumes, and the gap is mended
    assert "--buffer" in the_warning(finish(process)) and process.returncode == 7
    info = nv.info(TRACE)
    assert info["dropped"] and not info["open_ranges"] and not info["dropped_unknown"]
    assert accounted(info) == EMITTED


def test_growing_and_waiting_are_events_of_their_own(nv, launch):
    process = launch.start("run", "tree", "hold", 1, 10_000, env={"NVTXLITE_BUFFER": "64K"})
    meet(process)
    process.send_signal(signal.SIGSTOP)
    release(process)
    time.sleep(0.3)
    process.send_signal(signal.SIGCONT)
    finish(process)
    stalls = [event for event in list_events(TRACE) if event["kind"] == STALL]
    assert {event["name"] for event in stalls} == {"ring grew", "waited for the drainer"}
    info = nv.info(TRACE)
    assert whole(info) and info["stalled_ns"] == sum(e["end"] - e["start"] for e in stalls)
    assert "recording stalled" in nv("report", TRACE).stdout


@both_drainers
def test_far_more_events_than_the_memory_limit_holds(nv, launch, way):
    if cmake_value("CMAKE_C_FLAGS").count("-fsanitize"):
        pytest.skip("a sanitizer needs terabytes of address space")
    before = ["prlimit", f"--as={200 << 20}"]
    launch.run(way, "tree", "plain", "a", 30_000_000, before=before)
    info = nv.info(TRACE)
    assert whole(info) and info["ranges"] == 30_000_000


@both_drainers
@pytest.mark.parametrize("seed", range(4))
@without_tsan("the race is the point")
def test_a_host_that_scribbles_on_its_ring(nv, launch, way, seed):
    process = launch.start(way, "scribbler", seed, env={"NVTXLITE_BUFFER": "256K"})
    meet(process)
    wait_for(lambda: nv.info(TRACE)["ranges"], "the first chunk")
    finish(process)
    assert process.returncode == 7
    info = nv.info(TRACE)
    assert info["dropped_unknown"] and any("overwrote" in text for text in warnings(info))
    assert not any("damaged" in text for text in warnings(info))
    assert nv.counts(TRACE)[":before"] >= 100


def no_helper(launch):
    """The drainer is then a thread, and dies with the program, as when a whole job is killed."""
    return launch.faults(FAULT="no-helper")


def killed_while_holding(nv, launch):
    """Leaves 100 ranges in the file and 50 only in the arena."""
    process = launch.start("injected", "tree", "hold-and-die", 100, 50, env=no_helper(launch))
    meet(process)
    wait_for(lambda: nv.info(TRACE)["ranges"] == 100, "the first chunk")
    finish(process)


def test_a_copy_says_what_it_may_lack_and_spares_the_original(nv, launch):
    killed_while_holding(nv, launch)
    shutil.copy(TRACE, "copy.nvtl")
    info = nv.info("copy.nvtl")
    assert info["ranges"] >= 100 and info["dropped_unknown"]
    assert "last second may be missing" in warnings(info)[0]
    os.rename(TRACE, "moved.nvtl")
    info = nv.info("moved.nvtl")
    assert whole(info) and info["ranges"] == 150 and not launch.arenas()


def test_a_trace_whose_arena_is_gone(nv, launch):
    killed_while_holding(nv, launch)
    shutil.rmtree(launch.arenas()[0])
    info = nv.info(TRACE)
    assert info["ranges"] >= 100 and "last second may be missing" in warnings(info)[0]


@both_drainers
def test_old_arenas_are_reclaimed_into_their_traces(nv, launch, way):
    for name in ("kept", "deleted", "recent"):
        env = {**no_helper(launch), "NVTXLITE_OUTPUT": name}
        launch.run("injected", "tree", "end", "kill", env=env, status=-9)
    os.remove("deleted.nvtl")
    live = launch.start("injected", "tree", "hold", 1, 1, env={"NVTXLITE_OUTPUT": "live"})
    meet(live)

    def arena(name):
        return Path(Path(f"{name}.nvtl").read_bytes()[56:256].rstrip(b"\0").decode())

    spared = {arena("recent"), arena("live")}
    for folder in set(launch.arenas()) - {arena("recent")}:
        for path in (folder, folder / "arena"):
            os.utime(path, (time.time() - 3700,) * 2)
    launch.run(way, "tree", "plain", "a", 1)
    wait_for(lambda: set(launch.arenas()) == spared, "the old arenas to go")
    info = nv.info("kept.nvtl")
    assert whole(info) and info["ranges"] == 1000
    assert finish(live) == "" and whole(nv.info("live.nvtl"))


@both_drainers
def test_an_arena_is_private_whatever_the_umask(launch, way):
    previous = os.umask(0)
    try:
        meet(launch.start(way, "tree", "hold", 1, 1))
    finally:
        os.umask(previous)
    (folder,) = launch.arenas()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())] == [
        0o700,
        0o600,
    ]


@as_root
@both_drainers
@pytest.mark.parametrize("planted", ["link", "file"])
def test_what_another_user_planted_is_not_written(launch, shared_folder, way, planted):
    output = shared_folder / TRACE
    if planted == "link":
        output.symlink_to(Path("precious").resolve())
    output.write_text("precious")
    os.lchown(output, NOBODY, NOBODY)
    status = 2 if way == "run" else 0
    result = launch.run(
        way, "tree", "plain", "a", 1, env={"NVTXLITE_OUTPUT": output}, status=status
    )
    assert "another user's" in result.stderr or "Permission denied" in result.stderr
    os.lchown(output, 0, 0)
    assert output.read_text() == "precious"


@as_root
def test_a_child_that_becomes_another_user_before_its_first_call(nv, launch, shared_folder):
    prefix = shutil.copytree(nv.prefix, shared_folder / "prefix", symlinks=True)
    command = [launch.program("tree"), "changed-child", "user", 1, "silent"]
    execute([prefix / "bin/nvtxlite", "-o", TRACE, *command])
    assert nv.counts(TRACE) == {":changed": 300_000} and whole(nv.info(TRACE))


@as_root
def test_a_stranger_is_not_given_the_arena(nv, launch, shared_folder):
    process = launch.start("run", "tree", "hold", 1, 1)
    meet(process)
    (child,) = {p["pid"] for p in wait_for(lambda: nv.info(TRACE)["process_list"], "a chunk")}
    variables = Path(f"/proc/{child}/environ").read_text().split("\0")
    env = dict(text.split("=", 1) for text in variables if text.startswith("NVTXLITE_"))
    env["NVTX_INJECTION64_PATH"] = shutil.copy(nv.library, shared_folder)
    program = shutil.copy(launch.program("tree"), shared_folder)
    stranger = execute([program, "plain", "stranger", 1], env=env, user=NOBODY, cwd=shared_folder)
    assert "not recording" in stranger.stderr
    finish(process)
    assert ":stranger" not in nv.counts(TRACE)


@as_root
def test_another_users_folder_holds_no_arena(nv, launch):
    os.chown(launch.arena_folder, NOBODY, NOBODY)
    process = launch.start("injected", "tree", "hold", 1, 1)
    meet(process)
    assert not launch.arenas()
    assert "another user controls it" in the_warning(finish(process))
    assert whole(nv.info(TRACE))


@as_root
@unsanitized("the leak checker cannot trace a set-uid program")
def test_a_set_uid_program_ignores_our_variables(nv, launch, shared_folder):
    if os.statvfs(shared_folder).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted nosuid")
    static = ["-DNVTX_NO_IMPL", nv.lib / "libnvtxlite.a", "-lzstd", "-lm"]
    program = shutil.copy(launch.program("tree", *static), shared_folder)
    os.chown(program, NOBODY, NOBODY)
    env = {"NVTXLITE_OUTPUT": shared_folder / "chosen"}
    for mode, written in ((0o4755, False), (0o755, True)):
        os.chmod(program, mode)
        execute([program, "plain", "a", 1], env=env, cwd=shared_folder)
        assert [path.name for path in shared_folder.glob("*.nvtl")] == ["chosen.nvtl"] * written
