"""All that one command starts is kept, where it started, and apart from every other run."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import execute
from launching import TRACE, every_way, whole
from terminal import Terminal

without_run = pytest.mark.parametrize("way", ["injected", "linked"])
SUBPROCESS = "import subprocess as s; s.run(['./a', 'a']); s.run(['./b', 'b'])"


@pytest.fixture
def env(launch, way):
    """Puts the programs ./a and ./b in place, and gives the variables that record them."""
    (program,), variables = launch.prepare(way, "named")
    for name in "ab":
        shutil.copy(program, name)
    return variables


def traces(nv):
    return {str(path): nv.counts(path) for path in Path().rglob("*.nvtl*")}


@without_run
@pytest.mark.parametrize(
    ("command", "a", "b"),
    [
        (["bash", "-c", "./a a; ./b b"], 1, 1),
        (["bash", "-c", "./a a; ./a a; exec ./b b"], 2, 1),
        (["sh", "-c", "(./a a); timeout 60 ./a a | cat; sh -c './b b'; true"], 2, 1),
        (["sh", "-c", "seq 40 | xargs -P 8 -I N ./a a; ./b b"], 40, 1),
        (["make", "-sj4"], 6, 1),
        ([sys.executable, "-c", SUBPROCESS], 1, 1),
    ],
)
def test_one_command_makes_one_trace_which_a_rerun_replaces(nv, env, command, a, b):
    Path("Makefile").write_text("all: 1 2 3 4 5 6\n\t./b b\n1 2 3 4 5 6:\n\t./a a\n")
    for _ in range(2):
        assert not execute(command, env=env).stderr
        assert traces(nv) == {TRACE: {":a": a, ":b": b}} and whole(nv.info(TRACE))


KEPT = {f"{TRACE}.1": {":1": 1}, f"{TRACE}.2": {":2": 1}, TRACE: {":3": 1}}


@without_run
@pytest.mark.parametrize(
    "runs",
    [
        "./a 1; ./b 2; ./a 3",
        "./a 1; (./a 2; true); exec ./a 3",
        "seq 3 | while read n; do ./a $n; done",
    ],
)
def test_a_script_that_exports_the_name_keeps_every_run(nv, env, runs):
    name = env.pop("NVTXLITE_OUTPUT")
    assert not execute(["bash", "-c", f"export NVTXLITE_OUTPUT={name}; {runs}"], env=env).stderr
    assert traces(nv) == KEPT and nv.counts(".") == {":3": 1}
    assert any(f"kept as {TRACE}.2" in note["text"] for note in nv.info(TRACE)["notes"])


@without_run
def test_an_interactive_shell_that_inherited_the_name_keeps_runs_apart(nv, env):
    with Terminal(["bash", "--norc"], env, on=("stdin", "stdout", "stderr")) as terminal:
        os.write(terminal.fd, b"unset HISTFILE; ./a 1\n./a 2\n./a 3\nexit\n")
        terminal.read()
    assert traces(nv) == KEPT


@without_run
def test_the_steps_of_a_batch_job_and_other_programs_are_no_reruns(nv, env):
    for program, name in (("./a", 1), ("./a", 2)):
        execute([program, name], env={**env, "SLURM_JOB_ID": "7"})
    execute(["./b", 3], env=env)
    assert traces(nv) == KEPT


@without_run
def test_a_command_that_is_still_running_loses_nothing(nv, env):
    script = ["sh", "-c", "./a 1; echo; read line; ./a 3"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(script, env={**os.environ, **env}, **pipes) as first:
        first.stdout.readline()
        execute(["./a", 2], env=env)
    found = traces(nv)
    assert found.pop(TRACE) == {":1": 1, ":3": 1} and list(found.values()) == [{":2": 1}]


@without_run
def test_two_jobs_of_one_script_keep_apart(nv, env):
    rank = "RANK=0 WORLD_SIZE=2"
    execute(["bash", "-c", f"{rank} sh -c './a 1; ./b 1'; {rank} ./a 2; true"], env=env)
    assert traces(nv) == {"t.0.nvtl.1": {":1": 2}, "t.0.nvtl": {":2": 1}}


def test_a_killed_run_is_kept_whole(nv, launch):
    launch.run("injected", "tree", "end", "kill", status=-9)
    launch.run("injected", "named", "next")
    assert not launch.arenas()
    assert traces(nv) == {f"{TRACE}.1": {":done": 1000}, TRACE: {":next": 1}}
    assert whole(nv.info(f"{TRACE}.1"))


def test_run_replaces_with_its_flag_and_keeps_with_the_variable(nv, launch):
    run = f"{nv.command} -r none {launch.program('named')}"
    script = (
        f"export NVTXLITE_OUTPUT=t; {run} 1; {run} 2; {run} 0; {run.replace(' ', ' -o t ', 1)} 3"
    )
    execute(["bash", "-c", script])
    assert traces(nv) == KEPT


@every_way
@pytest.mark.parametrize("name", ["t", ""])
@pytest.mark.parametrize(
    "how",
    [
        "{}",
        "{} fork",
        "env -u PWD {}",
        "env PWD=/usr {}",
        "bash -c 'cd sub; {}'",
        "sh -c 'cd sub; {}; true'",
        "sh -c 'cd sub; exec {}'",
        "bash -c 'cd sub; timeout 60 {} fork'",
    ],
)
def test_a_relative_name_is_where_the_program_started(launch, way, name, how):
    os.mkdir("sub")
    command, env = launch.prepare(way, "wander", env={"NVTXLITE_OUTPUT": name})
    execute(shlex.split(how.format(shlex.join(command))), env=env)
    (trace,) = Path().rglob("*.nvtl")
    assert trace.parent == Path("sub" if "sub" in how else "")


@without_run
@pytest.mark.parametrize("program", ["named", "wander"])
def test_a_launcher_may_choose_the_folder(launch, way, program):
    os.mkdir("sub")
    (path,), env = launch.prepare(way, program)
    shutil.copy(path, "sub/app")
    execute([path if program == "named" else "./app", "x"], env=env, cwd="sub")
    assert list(Path().rglob("*.nvtl")) == [Path("sub", TRACE)]


@every_way
def test_other_paths_are_relative_to_the_start_too(nv, launch, way):
    os.mkdir("arenas")
    os.utime("arenas", (0, 0))
    assert not launch.run(way, "wander", env={"NVTXLITE_ARENA_DIR": "arenas"}).stderr
    assert os.stat("arenas").st_mtime and nv.counts(TRACE) == {":work": 1}


def test_run_gives_its_children_absolute_paths(nv):
    shown = nv("--cupti-dump", "raw", "sh", "-c", "cd /; echo $NVTXLITE_CUPTI_DUMP").stdout
    assert shown == f"{Path.cwd()}/raw\n"
