"""Checks nvtxlite against this machine's GPU, and leaves an archive of what it saw.

Exits 0 if every check passed or was skipped, 1 if one failed or was not reached, and 77 if nothing
could be checked on a GPU.
"""

from __future__ import annotations

import argparse
import dataclasses
import os
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from .archive import Archive
from .check import SKIPPED_STATUS, Check, Context
from .checks import CHECKS
from .machine import why_no_gpu
from .runner import FAILED, NOT_RUN, PASSED, STOP_SIGNALS, Result, run_check

RESERVE_S = 8  # of the budget, for ending a check that hangs and writing the archive
MOST_LINES, LONGEST_LINE = 5, 240  # printed for one check; the archive has the rest


def parse(prefix: Path) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="gpu-check", description=__doc__)
    add = parser.add_argument
    add("checks", nargs="*", metavar="CHECK", help="run only these")
    add("--skip", action="append", default=[], metavar="CHECK", help="leave this one out")
    add("--save", type=Path, default=Path(), metavar="DIR", help="where gpu-check.tar.gz goes (.)")
    add("--budget", type=float, default=540, metavar="SECONDS", help="for the whole run (540)")
    add("--python", default=sys.executable, metavar="COMMAND", help="the one with the frameworks")
    add("--prefix", type=Path, default=prefix, metavar="DIR", help="the installation to check")
    add("--list", action="store_true", help="list the checks, in order")
    add("--probe", action="store_true", help="only ask whether there is a GPU")
    options = parser.parse_args()
    for name in options.checks + options.skip:
        if name not in (check.name for check in CHECKS):
            parser.error(f"there is no check '{name}'; --list names them")
    if not RESERVE_S < options.budget < 1e6:
        parser.error(f"--budget takes a number of seconds above {RESERVE_S}")
    python = shutil.which(options.python)
    if not python:
        parser.error(f"--python: cannot run '{options.python}'")
    options.python = os.path.abspath(python)  # following a link would leave a virtual environment
    return options


def say(text: str) -> None:
    """The checks go on, and the archive is written, even if nobody reads stdout any more."""
    with suppress(OSError):
        os.write(1, f"{text}\n".encode(errors="replace"))


def show(result: Result) -> None:
    held = sum(passed is True for passed, _ in result.findings)
    summary = result.reason or f"{held} of {sum(p is not None for p, _ in result.findings)} hold"
    say(f"{result.status:8}{result.name:18}{result.seconds:5.1f} s  {summary[:LONGEST_LINE]}")
    failures = [f"FAILED {text}" for passed, text in result.findings if passed is False]
    measured = [text for passed, text in result.findings if passed is None]
    for text in failures[:MOST_LINES] + measured:
        say(f"        {text[:LONGEST_LINE]}")


def run_all(
    checks: list[Check], context: Context, archive: Archive, deadline: float
) -> list[Result]:
    signals: list[int] = []
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda number, _: signals.append(number))
    results = [Result(check.name) for check in checks]
    archive.write([dataclasses.asdict(result) for result in results])
    for index, check in enumerate(checks):
        if signals:
            break
        left_s = deadline - time.monotonic() - RESERVE_S
        if left_s < 1:
            results[index].reason = "the budget is spent"
        else:
            folder = context.scratch / check.name
            limit_s = min(check.limit_s, left_s)
            results[index] = run_check(check, context, folder, limit_s, lambda: bool(signals))
            archive.add(folder)
            shutil.rmtree(folder, ignore_errors=True)
        archive.write([dataclasses.asdict(result) for result in results])
        show(results[index])
    return results


def main(prefix: Path) -> int:
    began = time.monotonic()
    options = parse(prefix)
    if options.list:
        for check in CHECKS:
            say(f"{check.name:18}{check.limit_s:4.0f} s  {check.run.__doc__}")
        return 0
    for name in "NVTX_INJECTION64_PATH", "CUDA_INJECTION64_PATH":
        os.environ.pop(name, None)
    reason = why_no_gpu()
    if reason:
        say(f"no GPU: {reason}, so nothing was checked")
        return SKIPPED_STATUS
    if options.probe:
        return 0

    # The other checks use what the first finds out about the machine.
    checks = CHECKS[:1] + [
        check
        for check in CHECKS[1:]
        if check.name not in options.skip and (check.name in options.checks or not options.checks)
    ]
    archive = Archive(options.save.resolve())
    scratch = Path(tempfile.mkdtemp(prefix="gpu-check-")).resolve()
    context = Context(options.prefix.resolve(), options.python, scratch)
    try:
        if not context.nvtxlite.exists():
            sys.exit(f"gpu-check: there is no {context.nvtxlite}; give --prefix")
        options.save.mkdir(parents=True, exist_ok=True)
        results = run_all(checks, context, archive, began + options.budget)
    except OSError as error:
        sys.exit(f"gpu-check: {error}; give --save and TMPDIR folders that can be written")
    finally:
        shutil.rmtree(scratch, ignore_errors=True)

    counts = Counter(result.status for result in results)
    say(", ".join(f"{count} {status}" for status, count in counts.items()) + f": {archive.path}")
    if archive.left_out:
        say(f"too large for the archive: {' '.join(archive.left_out)}")
    if counts[FAILED] or counts[NOT_RUN]:
        return 1
    checked = any(c.uses_gpu and r.status == PASSED for c, r in zip(checks, results))
    return 0 if checked else SKIPPED_STATUS
