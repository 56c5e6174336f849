"""Recording under gVisor, whose kernel lacks much that Linux has."""

import json
import os
import shlex
import shutil
from functools import cache
from pathlib import Path

import pytest
from harness import BUILD, execute
from launching import TRACE, every_way, whole
from sanitizers import unsanitized

pytestmark = unsanitized("a sanitizer's runtime does not start there")
RUNSC = ["runsc", "--network=none", "--ignore-cgroups", *["--rootless"] * bool(os.geteuid()), "do"]


@cache
def gvisor_runs():
    probe = [*RUNSC, "true"]
    return shutil.which("runsc") and not execute(probe, status=None).returncode


@pytest.fixture
def sandbox(launch):
    """Runs a recorded program and then `after` in one sandbox, whose files end with it."""
    if not gvisor_runs():
        pytest.skip("needs gVisor's runsc, and the right to run it")

    def run(way, *command, after, env=None):
        command, env = launch.prepare(way, *command, env=env)
        del env["NVTXLITE_ARENA_DIR"]
        recorded = shlex.join(
            ["env", *(f"{name}={value}" for name, value in env.items()), *command]
        )
        return execute([*RUNSC, "sh", "-c", f"{recorded}; {after}"]).stdout

    return run


def info_command(nv):
    return f"{nv.command} info -f json {TRACE}"


@every_way
@pytest.mark.parametrize("how", ["fork", "spawn"])
def test_a_process_tree_is_recorded_whole_on_the_counter(nv, sandbox, way, how):
    info = json.loads(sandbox(way, "tree", "workers", how, after=info_command(nv)))
    assert whole(info) and (info["ranges"], info["processes"]) == (410, 5)
    assert {process["clock"] for process in info["process_list"]} <= {"tsc", "cntvct"}


@every_way
def test_only_one_process_drains(nv, sandbox, way):
    """Both record more than the buffer holds, and without the lock both would write the file."""
    arguments = ["tree", "changed-child", "descriptors", 1]
    text = sandbox(way, *arguments, after=info_command(nv), env={"NVTXLITE_BUFFER": "256K"})
    info = json.loads(text)
    assert whole(info) and info["ranges"] == 300_010


@every_way
def test_a_killed_program_loses_nothing(nv, sandbox, way):
    info = json.loads(sandbox(way, "tree", "end", "kill", after=info_command(nv)))
    assert whole(info) and (info["ranges"], info["open_ranges"]) == (1000, 1)


def test_what_the_kernel_does_not_count_is_unknown(nv, sandbox):
    report = f"{nv.command} report -r microarch {TRACE}"
    text = sandbox("run", "tree", "plain", "a", 5, after=report, env={"NVTXLITE_COUNTERS": "os"})
    assert "unknown" in text and "0.0%" not in text and "gVisor counts no" in text


def test_times_agree_with_the_kernel(sandbox):
    """The margin is for the sandbox's own clock, which it corrects every second."""
    lines = sandbox("injected", "host", "clocks", after=f"{BUILD}/tests/list_events {TRACE}")
    brackets = [line.split() for line in lines.splitlines() if line[0] != "{"]
    events = [json.loads(line) for line in lines.splitlines() if line[0] == "{"]
    marks = [event["start"] for event in events if event["name"] == "now"]
    assert len(marks) == 8
    for (before, after), time in zip(brackets, marks, strict=True):
        assert int(before) - 1_000_000 <= time <= int(after) + 1_000_000


def test_the_counter_is_used_without_sys(nv, launch):
    """As in a bare root. It takes a kernel whose clock is known to rely on the counter."""
    source = Path("/sys/devices/system/clocksource/clocksource0/current_clocksource")
    if not source.exists() or source.read_text().strip() not in ("tsc", "arch_sys_counter"):
        pytest.skip("this kernel's clock source is not the CPU's counter")
    if execute(["unshare", "-m", "true"], status=None).returncode:
        pytest.skip("needs a mount namespace")
    hide = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys && exec "$@"', "-"]
    launch.run("injected", "tree", "plain", "a", 1, before=hide)
    assert nv.info(TRACE)["process_list"][0]["clock"] != "clock_gettime"
    slow = launch.faults(FAULT="clock-call")
    launch.run("injected", "tree", "plain", "a", 1, before=hide, env=slow)
    assert nv.info(TRACE)["process_list"][0]["clock"] == "clock_gettime"
