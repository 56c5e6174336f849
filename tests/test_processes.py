"""However a process ends and whatever children it makes, the trace has all that they recorded."""

import os
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from harness import execute, list_events
from launching import TRACE, as_root, both_drainers, every_way, finish, meet, wait_for, whole
from sanitizers import unsanitized, without_tsan


@every_way
@pytest.mark.parametrize(
    ("how", "status"),
    [("exit", 3), ("_exit", 3), ("abort", -6), ("segv", -11), ("kill", -9), ("exec", 0)],
)
def test_endings(nv, launch, way, how, status):
    launch.run(way, "tree", "end", how, status=status)
    assert nv.counts(TRACE) == {":done": 1000, **({":next": 10} if how == "exec" else {})}
    info = nv.info(TRACE)
    assert whole(info) and info["open_ranges"] == 1
    first = info["process_list"][0]
    if how == "exec":
        assert first["ending"] == "exec"
    elif way == "run" or how == "exit" or first["ending"] != "vanished":  # a helper may see it
        assert (first["ending"], first["code"]) == ("signal" if status < 0 else "exit", abs(status))
    assert not launch.arenas()


@every_way
@pytest.mark.parametrize(
    "how",
    ["fork", pytest.param("clone", marks=without_tsan("it knows only fork()")), "vfork", "spawn"],
)
def test_workers(nv, launch, way, how):
    launch.run(way, "tree", "workers", how)
    assert nv.counts(TRACE) == {":parent": 10, ":child": 400}
    info = nv.info(TRACE)
    assert whole(info) and (info["processes"], info["open_ranges"]) == (5, 1)
    children = [event for event in list_events(TRACE) if event["name"] == "child"]
    assert len({event["process"][1] for event in children}) == 4
    assert all(event["thread"] == event["process"][1] for event in children)


@both_drainers
@unsanitized("a sanitizer's locks are not safe in a fork among threads")
def test_forks_among_busy_threads(nv, launch, way):
    fresh = int(launch.run(way, "tree", "fork-storm", 500).stdout)
    info = nv.info(TRACE)
    assert whole(info) and (info["ranges"], info["processes"]) == (1 + fresh + 500, 501)


def test_workers_of_a_silent_parent_share_a_trace_that_a_rerun_replaces(nv, launch):
    for name in ("first", "second"):
        launch.run("injected", "tree", "silent-parent", name)
        assert nv.counts(TRACE) == {f":{name}": 800}
        assert os.listdir() == [TRACE]
    assert whole(nv.info(TRACE))


def test_a_rerun_replaces_a_killed_run_that_nobody_opened(nv, launch):
    launch.run("injected", "tree", "end", "kill", status=-9)
    launch.run("injected", "tree", "plain", "again", 5)
    assert not launch.arenas()
    assert nv.counts(TRACE) == {":again": 5}


def test_a_shell_with_pipes_and_background_jobs(nv, launch):
    tree = shlex.quote(str(launch.program("tree")))
    script = f"{tree} plain a 1 | {tree} plain b 2; cd /; {tree} plain c 3 & {tree} end kill; wait"
    nv.record("sh", "-c", script)
    assert nv.counts(TRACE) == {":a": 1, ":b": 2, ":c": 3, ":done": 1000}
    assert whole(nv.info(TRACE))


@every_way
@pytest.mark.parametrize("parent_records", [0, 1])
def test_a_daemon_outlives_its_parent(nv, launch, way, parent_records):
    # More than the buffer holds, so someone must take over the draining.
    env = {"NVTXLITE_BUFFER": "256K", "NVTXLITE_OUTPUT": Path(TRACE).resolve()}
    process = launch.start(way, "tree", "daemon", parent_records, 200_000, env=env)
    meet(process)
    process.stdin, gate = None, process.stdin
    assert process.wait() == 0
    gate.close()
    finish(process)
    assert not launch.arenas()
    expected = {":serving": 1, ":daemon": 200_000, **({":parent": 10} if parent_records else {})}
    assert nv.counts(TRACE) == expected and whole(nv.info(TRACE))


@every_way
@pytest.mark.parametrize("forks", [0, 1])
@pytest.mark.parametrize(
    "change", ["folder", "descriptors", "environment", pytest.param("user", marks=as_root)]
)
def test_a_process_changes_its_surroundings(nv, launch, way, change, forks):
    launch.run(way, "tree", "changed-child", change, forks, env={"NVTXLITE_BUFFER": "256K"})
    assert nv.counts(TRACE) == {":parent": 10, ":changed": 300_000}
    assert whole(nv.info(TRACE))


@both_drainers
def test_a_reused_pid_is_another_process(nv, launch, way):
    namespace = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if execute([*namespace, "test", "-w", "/proc/sys/kernel/ns_last_pid"], status=None).returncode:
        pytest.skip("needs a pid namespace")
    launch.run(way, "tree", "reuse-pid", before=namespace)
    info = nv.info(TRACE)
    assert whole(info) and (info["ranges"], info["open_ranges"]) == (31, 3)
    assert [process["pid"] for process in info["process_list"]].count(500) == 3


@both_drainers
def test_reading_a_live_trace_leaves_it_alone(nv, launch, way):
    process = launch.start(way, "tree", "hold", 1000, 2000)
    meet(process)
    wait_for(lambda: nv.info(TRACE)["ranges"] == 1000, "the drainer's periodic write")
    info = nv.info(TRACE)
    assert info["live"] and info["open_ranges"] == 1 and not info["dropped_unknown"]
    assert (finish(process), process.returncode) == ("", 0)
    assert nv.counts(TRACE) == {":outer": 1, ":before": 1000, ":after": 2000}


@pytest.mark.parametrize("group", [False, True])
def test_run_delivers_a_signal_once(launch, group):
    process = launch.start("run", "tree", "count-signals")
    for _ in range(3):
        meet(process)
        (os.killpg if group else os.kill)(process.pid, signal.SIGINT)
    meet(process)
    process.terminate()
    finish(process)
    assert process.returncode == 3


def test_run_passes_on_input_output_and_signal_settings(nv):
    script = "cat; grep -E 'Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd"
    command = ["sh", "-c", script]
    options = {
        "input": "hello\n",
        "preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN),
    }
    assert nv("run", *command, **options).stdout == execute(command, **options).stdout


def test_run_keeps_the_status_when_nobody_reads_the_tables(nv):
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.call([nv.command, "sh", "-c", "exit 5"], stderr=writer) == 5
    os.close(writer)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["reprot", "x"], 127, "did you mean 'report'"),
        (["profile", "./my-job"], 127, "did you mean `nvtxlite run PROGRAM`"),
        (["t.nvtl"], 127, "did you mean `nvtxlite report FILE`"),
        (["no-such-program"], 127, "not on the PATH"),
        (["my-job"], 127, "did you mean './my-job'"),
        (["./my-job"], 127, "interpreter"),
        (["./data"], 126, "chmod +x"),
        (["--stakcs", "touch", "ran"], 2, "did you mean '--stacks'"),
        (["-r", "nvtx_sun", "touch", "ran"], 2, "nvtx_sum"),
        (["-t", "nvtx,cdua", "touch", "ran"], 2, "did you mean 'cuda'"),
        (["--buffer", "lots", "touch", "ran"], 2, "give a size"),
        (["-o", "missing/t", "touch", "ran"], 2, "make its folder first"),
        (["-o", "t%z", "touch", "ran"], 2, "unknown placeholder"),
        (["run"], 2, "name a program"),
    ],
)
def test_run_refuses_before_it_starts(nv, arguments, status, message):
    Path("data").touch()
    Path("my-job").write_text("#!/no/such/shell\n")
    Path("my-job").chmod(0o755)
    assert message in nv(*arguments, status=status).stderr
    assert sorted(os.listdir()) == ["data", "my-job"]


def test_a_switch_takes_only_1_or_0(nv):
    assert "give 1 or 0" in nv("true", env={"NVTXLITE_PAUSED": "false"}, status=2).stderr
    nv("true", env={"NVTXLITE_PAUSED": "0"})
