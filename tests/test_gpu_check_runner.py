"""gpu-check goes on, and leaves its archive, whatever its programs or its user do."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from cuda_double import Script
from gpu_checking import TOOL, Checker, failures
from harness import ROOT, execute
from sanitizers import without_tsan

pytestmark = without_tsan("Python, which loads the driver's double, has no sanitizer")

GOOD = Script().init().push("work").launch().pop().print("range=work kernels=1")


@pytest.fixture
def checker(gpu):
    checker = Checker(gpu)
    checker.install("scenarios", GOOD)
    return checker


def hang(checker):
    """The program ignores SIGTERM, and so does a child. Returns the file with the child's pid."""
    pid = Path("pid").resolve()
    write = f"echo $! >{pid}.new; mv {pid}.new {pid}"
    checker.install("cuda_streams", f"trap '' TERM; echo so far; sleep 600 & {write}; wait")
    return pid


def wait_for(condition):
    deadline = time.monotonic() + 100
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(pid):
    try:
        return Path(f"/proc/{pid.read_text().strip()}/stat").read_text().split()[2] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_a_hang_is_ended_and_described_and_the_next_check_runs(checker):
    pid = hang(checker)
    table = checker.programs / "gpu_check/checks/__init__.py"
    table.write_text(table.read_text() + "CHECKS[4] = CHECKS[4]._replace(limit_s=4)\n")
    results = checker.run("streams", "reset", status=1)
    assert "no end after 4 s" in results["streams"]["reason"]
    assert results["reset"]["status"] == "ok"
    assert b"comm: sleep" in checker.files()["streams/threads.log"]
    assert checker.files()["streams/01.out"] == b"so far\n"
    wait_for(lambda: is_gone(pid))


def test_checks_beyond_the_budget_are_not_run_and_fail_the_run(checker):
    hang(checker)
    results = checker.run("--budget", "11", "streams", "reset", status=1)
    assert results["reset"]["status"] == "NOT RUN" and "budget" in results["reset"]["reason"]


@pytest.mark.parametrize(
    ("program", "reason"),
    [
        ("echo oh no >&2; kill -SEGV $$", "exited 139"),
        ("kill -KILL 0", "own process died"),
        ("echo range=work kernels=many", "the check itself broke"),
    ],
)
def test_a_crash_fails_only_its_check(checker, program, reason):
    checker.install("cuda_streams", program)
    results = checker.run("streams", "reset", status=1)
    assert results["streams"]["status"] == "FAILED" and reason in results["streams"]["reason"]
    assert results["reset"]["status"] == "ok"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_has_printed_and_saved_what_ended(checker, number):
    pid = hang(checker)
    command = [*checker.command, "first-kernel", "streams", "reset"]
    env = {**os.environ, **checker.env, "TMPDIR": Path.cwd()}
    with subprocess.Popen(
        command,
        env=env,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    ) as process:
        wait_for(pid.exists)
        process.send_signal(number)
        assert "ok      first-kernel" in process.communicate()[0]
    if number == signal.SIGKILL:  # the check's own alarm would end it, but only after its limit
        os.killpg(os.getpgid(int(pid.read_text())), signal.SIGKILL)
    else:
        assert process.returncode == 1 and "streams/01.out" in checker.files()
    wait_for(lambda: is_gone(pid))
    statuses = [result["status"] for result in checker.results().values()]
    assert statuses == ["ok", "ok", "NOT RUN", "NOT RUN"]
    assert "first-kernel/trace.cupti" in checker.files()
    assert os.listdir("saved") == ["gpu-check.tar.gz"]


def test_the_archive_stays_small_and_names_what_it_leaves_out(checker):
    litter = "head -c 9M /dev/urandom >a.nvtl; head -c 8M /dev/urandom >b.nvtl; truncate -s 1G c"
    checker.install("cuda_streams", f"{litter}; seq 300000 >&2; {checker.play(GOOD)}")
    checker.run("streams", "reset", status=0)
    files = checker.files()
    assert 8 << 20 < checker.archive.stat().st_size < 16 << 20
    assert sorted(json.loads(files["results.json"])["left_out"]) == ["streams/a.nvtl", "streams/c"]
    assert {"streams/b.nvtl", "streams/trace.nvtl", "reset/trace.cupti"} <= set(files)
    log = files["streams/01.err"]
    assert log.startswith(b"1\n2\n") and b"\n300000\n" in log and len(log) < 200_000
    assert "streams/a.nvtl" in checker.output
    assert "machine/facts.json" in execute(["tar", "tzf", checker.archive]).stdout


def test_what_is_missing_is_skipped_with_its_reason(checker):
    python = checker.install("python", f'exec {sys.executable} -I -S "$@"')
    results = checker.run("--python", python, "streams", "torch-eager", "jax", "cupy", status=77)
    assert "was not built" in results["streams"]["reason"]
    for name, module in ("torch-eager", "torch"), ("jax", "jax"), ("cupy", "cupy"):
        assert results[name]["status"] == "skipped" and f"no {module}" in failures(results[name])[0]


def test_without_a_gpu_it_exits_77():
    result = execute([ROOT / "scripts/gpu-check", "--save", "s"], {"CUDA_VISIBLE_DEVICES": ""}, 77)
    assert "no GPU" in result.stdout and not Path("s").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["strems"], "--list names them"),
        (["--budget", "nan"], "a number of seconds"),
        (["--python", "absent"], "cannot run 'absent'"),
        (["--prefix", "absent"], "give --prefix"),
        (["--save", "/dev/null/x"], "folders that can be written"),
    ],
)
def test_bad_arguments_are_explained(checker, arguments, message):
    result = execute([*checker.command, *arguments], checker.env, None)
    assert result.returncode in (1, 2) and message in result.stderr


def test_the_manual_names_every_check():
    manual = (ROOT / "docs/gpu-check.md").read_text()
    listed = execute([sys.executable, TOOL / "gpu-check", "--list"]).stdout.splitlines()
    assert listed and not [line for line in listed if f"`{line.split()[0]}`" not in manual]
