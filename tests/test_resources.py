"""The program keeps nearly all of its /dev/shm, address space and lockable memory."""

import json
import os
import shlex
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from harness import execute
from launching import TRACE, as_root, every_way, finish, meet, release, wait_for, whole
from sanitizers import unsanitized

THREADS = 8
RANGES = 300_000
MIB = 1 << 20
LIMIT = 150_000 << 10
measures_memory = unsanitized("a sanitizer needs terabytes of address space, and ignores mlockall")


def in_container(script, *, before=""):
    """Runs it with Docker's /dev/shm and with IPC of its own, where it must leave nothing."""
    namespace = ["unshare", *["--map-root-user"] * bool(os.geteuid()), "--mount", "--ipc"]
    mount = "mount -t tmpfs -o size=64m none /dev/shm"
    if execute([*namespace, "sh", "-c", mount], status=None).returncode:
        pytest.skip("needs a mount namespace")
    leftovers = "ls /dev/shm >&2; tail -n +2 /proc/sysvipc/shm >&2"
    result = execute([*namespace, "sh", "-ec", f"{mount}\n{before}\n{script}\n{leftovers}"])
    assert result.stderr == ""
    return result.stdout


def on_host(script):
    return execute(["sh", "-c", script]).stdout


def recorded(launch, way, *command, **variables):
    command, env = launch.prepare(way, *command, env={"NVTXLITE_ARENA_DIR": "", **variables})
    return shlex.join(["env", *(f"{name}={value}" for name, value in env.items()), *command])


def under_run(nv, *command):
    return shlex.join(map(str, [nv.command, "-r", "none", "-o", TRACE, *command]))


def assert_whole(nv, ranges, trace=TRACE):
    info = nv.info(trace)
    assert whole(info) and info["ranges"] == ranges


@every_way
def test_the_program_can_fill_a_small_dev_shm(nv, launch, way):
    in_container(recorded(launch, way, "hungry", "shm", RANGES, 64))
    assert_whole(nv, 3 * THREADS * RANGES)


def test_several_ranks_can_fill_it(nv, launch):
    ranks = [
        recorded(launch, way, "hungry", "shm", RANGES, 16, NVTXLITE_OUTPUT=f"rank{rank}")
        for rank, way in enumerate(["run", "run", "injected", "linked"])
    ]
    in_container(
        "".join(f'{rank} & p="$p $!"\n' for rank in ranks) + "for i in $p; do wait $i; done"
    )
    for rank in range(4):
        assert_whole(nv, 3 * THREADS * RANGES, f"rank{rank}.nvtl")


@as_root
@every_way
def test_a_small_share_is_taken_where_segments_are_refused(nv, launch, way):
    script = recorded(launch, way, "hungry", "shm", RANGES, 62)
    in_container(script, before="echo 0 >/proc/sys/kernel/shmmni")
    assert_whole(nv, 3 * THREADS * RANGES)


@every_way
def test_a_killed_program_is_recovered_from_its_segment(nv, launch, way):
    """With no helper process to complete the trace, the reader must."""
    killed = recorded(launch, way, "tree", "end", "kill", **launch.faults(FAULT="no-helper"))
    text = in_container(f"({killed} || :) 2>/dev/null; {nv.command} info -f json {TRACE}")
    assert whole(json.loads(text)) and json.loads(text)["ranges"] == 1000


@as_root
@pytest.mark.parametrize("option", ["--ipc", "--pid --fork"])
def test_a_descendant_in_another_namespace_finds_the_segment(nv, launch, option):
    in_container(under_run(nv, "unshare", *option.split(), launch.program("tree"), "plain", "a", 9))
    assert_whole(nv, 9)


def test_a_descendant_that_cannot_reach_the_segment_says_so_and_loses_nothing(nv, launch):
    sandboxed = ["unshare", "--map-root-user", "--ipc", launch.program("tree"), "plain", "a", 9]
    assert "another IPC namespace" in in_container(under_run(nv, *sandboxed) + " 2>&1")
    (own,) = Path().glob("t.*.nvtl")
    assert_whole(nv, 9, own)


@unsanitized("a sanitizer's runtime must be loaded first")
def test_a_segment_whose_folder_has_gone_is_reclaimed_once_old(launch):
    killed = recorded(launch, "injected", "tree", "end", "kill", **launch.faults(FAULT="no-helper"))
    later = recorded(launch, "run", "tree", "plain", "a", 1, NVTXLITE_OUTPUT="later")
    aged = launch.program("tomorrow", "-shared", "-fPIC", "-fno-sanitize=all")
    script = f"""({killed} || :) 2>/dev/null; rm -rf /dev/shm/*
        {later}; tail -n +2 /proc/sysvipc/shm | wc -l
        until awk 'NR > 1 && $7 {{ exit 1 }}' /proc/sysvipc/shm; do sleep 0.01; done
        LD_PRELOAD={aged} {later}"""
    assert in_container(script) == "1\n"


@as_root
def test_a_descendant_that_is_another_user_is_lent_the_segment(nv, launch):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        prefix = shutil.copytree(nv.prefix, Path(folder) / "prefix", symlinks=True)
        command = [launch.program("tree"), "changed-child", "user", 1, "silent"]
        run = [prefix / "bin/nvtxlite", "-r", "none", "-o", TRACE, *command]
        in_container(shlex.join(map(str, run)))
    assert_whole(nv, 300_000)


def test_idle_memory_is_given_back_and_taken_again(nv, launch):
    ranges = 100_000  # 12 MiB in all, which the buffer holds
    process = launch.start("run", "hungry", "bursts", ranges)
    for _ in range(2):
        meet(process)
        (folder,) = launch.arenas()
        process.send_signal(signal.SIGSTOP)
        release(process)
        meet(process)
        assert (folder / "arena").stat().st_blocks * 512 > 12 * MIB
        process.send_signal(signal.SIGCONT)
        wait_for(lambda f=folder: (f / "arena").stat().st_blocks * 512 < MIB, "the memory")
        release(process)
    assert finish(process) == ""
    assert_whole(nv, 1 + 2 * THREADS * ranges)


@measures_memory
@every_way
@pytest.mark.parametrize("limit", ["as", "data"])
def test_the_program_keeps_most_of_a_memory_limit(nv, launch, way, limit):
    before = ["prlimit", f"--{limit}={LIMIT}"]
    assert launch.run(way, "hungry", "heap", RANGES, 132, before=before).stderr == ""
    assert_whole(nv, 1 + 2 * THREADS * RANGES)


@measures_memory
@pytest.mark.parametrize("limit", ["as", "data"])
def test_it_does_so_without_a_helper_process_too(nv, launch, limit):
    options = {"env": launch.faults(FAULT="no-helper"), "before": ["prlimit", f"--{limit}={LIMIT}"]}
    assert launch.run("linked", "hungry", "lone-heap", RANGES, 120, **options).stderr == ""
    assert_whole(nv, 2 * RANGES)


@measures_memory
@every_way
def test_many_threads_under_a_memory_limit(nv, launch, way):
    launch.run(way, "hungry", "crowd", 250, before=["prlimit", f"--as={LIMIT}"])
    assert_whole(nv, 250)


@measures_memory
@pytest.mark.parametrize("run", [in_container, on_host])
def test_a_process_with_a_lower_limit_joins_a_larger_capture(nv, launch, run):
    limited = ["prlimit", f"--as={LIMIT}", launch.program("hungry"), "heap", RANGES, 125]
    run(under_run(nv, *limited))
    assert_whole(nv, 1 + 2 * THREADS * RANGES)


@as_root
@measures_memory
@every_way
@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("small_shm", [False, True])
def test_mlockall_pins_nothing_unused(nv, launch, way, when, small_shm):
    alone = execute([launch.program("hungry"), "lock", when, 1], status=None)
    if alone.returncode:
        pytest.skip("may not lock memory")
    script = recorded(launch, way, "hungry", "lock", when, RANGES)
    resident = (in_container if small_shm else on_host)(script)
    assert int(resident) - int(alone.stdout) < 4 << 10
    assert_whole(nv, 1 + RANGES)


@measures_memory
@every_way
@pytest.mark.parametrize("small_shm", [False, True])
def test_mlockall_under_the_usual_limit(nv, launch, way, small_shm):
    ordinary = f"prlimit --memlock={8 * MIB} "
    ordinary += "setpriv --bounding-set=-ipc_lock " * (small_shm or not os.geteuid())
    alone = f"{ordinary} {launch.program('hungry')} lock before 1"
    if execute(["sh", "-c", alone], status=None).returncode:
        pytest.skip("may not lock 8 MiB")
    script = ordinary + recorded(launch, way, "hungry", "lock", "before", RANGES)
    (in_container if small_shm else on_host)(script)
    assert_whole(nv, 1 + RANGES)
