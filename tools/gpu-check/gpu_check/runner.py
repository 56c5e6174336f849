"""Runs one check in a process group of its own, so that no hang or crash can end the others."""

from __future__ import annotations

import json
import os
import resource
import signal
import sys
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, NoReturn

from .check import Check, Context, Failed, Finding, Skipped
from .trace import Unreadable

PASSED, FAILED, SKIPPED, NOT_RUN = "ok", "FAILED", "skipped", "NOT RUN"
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
GRACE_S = 2  # after SIGTERM, in which the recorder can finish its trace
LONGEST_TEXT = 1000
# The check's process appends a line to this as it goes: a finding, or how it ended.
PROGRESS = "progress.jsonl"


@dataclass
class Result:
    name: str
    status: str = NOT_RUN
    reason: str = "gpu-check was interrupted"
    seconds: float = 0
    findings: list[Finding] = field(default_factory=list)


def perform(check: Check, context: Context) -> None:
    def report(key: str, value: object) -> None:
        with open(PROGRESS, "a") as file:
            print(json.dumps({key: value}), file=file)

    try:
        for passed, text in check.run(context):
            report("finding", [passed, text[:LONGEST_TEXT]])
        report("end", [PASSED, ""])
    except Skipped as reason:
        report("end", [SKIPPED, str(reason)[:LONGEST_TEXT]])
    except (Failed, Unreadable) as reason:
        report("end", [FAILED, str(reason)[:LONGEST_TEXT]])
    except Exception as error:
        traceback.print_exc()
        report("end", [FAILED, f"the check itself broke: {error!r}"[:LONGEST_TEXT]])


def be_the_check(check: Check, context: Context, folder: Path, limit_s: float) -> NoReturn:
    try:
        os.setsid()
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        # The limit holds even if gpu-check itself is killed.
        signal.signal(signal.SIGALRM, lambda *_: os.killpg(0, signal.SIGKILL))
        signal.alarm(int(limit_s) + 5 * GRACE_S)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.chdir(folder)
        with open("check.log", "w", 1, "utf-8") as log, open(os.devnull) as nothing:
            for source, target in (nothing, 0), (log, 1), (log, 2):
                os.dup2(source.fileno(), target)
            sys.stdout = sys.stderr = log
            perform(check, context)
    finally:
        os._exit(0)


def living_members(group: int) -> list[Path]:
    members = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):
            state, _, its_group = (process / "stat").read_text().rpartition(")")[2].split()[:3]
            if int(its_group) == group and state != "Z":
                members.append(process)
    return members


def describe_threads(group: int) -> str:
    """Where each thread is waiting, for a machine that has no debugger."""
    lines = []
    for process in living_members(group):
        with suppress(OSError):
            for thread in sorted((process / "task").iterdir()):
                lines.append(str(thread))
                for name in "comm", "wchan", "syscall":
                    with suppress(OSError):
                        text = (thread / name).read_text(errors="replace")
                        lines.append(f"  {name}: {text.strip()}")
    return "\n".join(lines) + "\n"


def wait_until(done: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not done():
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.02)
    return True


def end_group(leader: int) -> None:
    """Never waits for long: a process that is stuck in the GPU's driver cannot be killed."""
    for number in signal.SIGTERM, signal.SIGKILL:
        with suppress(ProcessLookupError):
            os.killpg(leader, number)
        wait_until(lambda: not living_members(leader), GRACE_S)
    os.kill(leader, signal.SIGKILL)  # in case it had not yet made its group
    os.waitpid(leader, os.WNOHANG)


def run_check(
    check: Check, context: Context, folder: Path, limit_s: float, interrupted: Callable[[], bool]
) -> Result:
    folder.mkdir()
    (folder / PROGRESS).touch()
    began = time.monotonic()
    leader = os.fork()
    if leader == 0:
        be_the_check(check, context, folder, limit_s)

    # It is not reaped until its group has been ended, so its pid cannot be reused meanwhile.
    def ended() -> bool:
        return bool(os.waitid(os.P_PID, leader, os.WEXITED | os.WNOHANG | os.WNOWAIT))

    result = Result(check.name, FAILED, "the check's own process died")
    if not wait_until(lambda: ended() or interrupted(), limit_s):
        result.reason = f"no end after {limit_s:.0f} s; threads.log says where it waited"
    elif interrupted():
        result = Result(check.name)
    if not ended():
        (folder / "threads.log").write_text(describe_threads(leader), encoding="utf-8")
    # Read now: what the check makes of its programs being killed is of no interest.
    *lines, _ = (folder / PROGRESS).read_text().split("\n")
    end_group(leader)
    (folder / PROGRESS).unlink()

    for entry in map(json.loads, lines):
        if "end" in entry:
            result.status, result.reason = entry["end"]
        else:
            result.findings.append(tuple(entry["finding"]))
    if any(passed is False for passed, _ in result.findings):
        result.status = FAILED
    result.seconds = round(time.monotonic() - began, 1)
    return result
