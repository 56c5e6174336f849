"""The CPU time and the memory of a whole process tree, with any daemon that it leaves behind."""

import ctypes
import errno
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from bench.session import Command, Failure, check_status

PR_SET_CHILD_SUBREAPER = 36
SAMPLE_SECONDS = 0.002


@dataclass(frozen=True)
class Usage:
    stdout: str
    cpu_ns: float  # user and system
    elapsed_ns: int
    peak_bytes: int  # resident, of the largest process


def run(command: Command, env: dict[str, str], watch: Callable[[], None] | None = None) -> Usage:
    """Runs a command until the last process of its tree has ended, calling `watch` meanwhile."""
    # Orphans then become our children, so their time is counted too. Older releases of gVisor
    # cannot do that, which matters only to peers that start a daemon.
    libc = ctypes.CDLL(None, use_errno=True)
    failed = libc.prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    if failed and ctypes.get_errno() != errno.EINVAL:
        raise OSError(ctypes.get_errno(), "cannot adopt orphaned processes")
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        streams = [
            (os.POSIX_SPAWN_DUP2, out.fileno(), 1),
            (os.POSIX_SPAWN_DUP2, errors.fileno(), 2),
        ]
        words, env = list(map(str, command)), os.environ | env
        seconds, peak, code = 0.0, 0, 0
        start = end = time.perf_counter_ns()
        root = os.posix_spawnp(words[0], words, env, file_actions=streams)
        with suppress(ChildProcessError):
            while True:
                pid, status, usage = os.wait4(-1, os.WNOHANG if watch else 0)
                if pid:
                    end = time.perf_counter_ns()
                    seconds += usage.ru_utime + usage.ru_stime
                    peak = max(peak, 1024 * usage.ru_maxrss)
                elif watch:
                    watch()
                    time.sleep(SAMPLE_SECONDS)
                if pid == root:
                    code = os.waitstatus_to_exitcode(status)
        out.seek(0)
        errors.seek(0)
        check_status(command, code, errors.read())
        return Usage(out.read(), seconds * 1e9, end - start, peak)


def descendants(pid: int) -> Iterator[int]:
    with suppress(FileNotFoundError, ProcessLookupError):
        for task in os.listdir(f"/proc/{pid}/task"):
            for child in map(int, Path(f"/proc/{pid}/task/{task}/children").read_text().split()):
                yield child
                yield from descendants(child)


def resident(pid: int) -> tuple[int, int]:
    """Bytes in shared memory, and all others. Both are 0 once the process has ended."""
    sizes = defaultdict[str, int](int)
    with suppress(FileNotFoundError, ProcessLookupError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith("Rss"):
                sizes[line.split(":")[0]] = 1024 * int(line.split()[1])
    return sizes["RssShmem"], sizes["RssAnon"] + sizes["RssFile"]


def allocated(folder: Path) -> int:
    total = 0
    with suppress(FileNotFoundError):
        for path in folder.rglob("*"):
            total += 512 * path.stat().st_blocks
    return total


def run_sampled(command: Command, env: dict[str, str], shared_folder: Path) -> Usage:
    """As `run`, but the peak is of the whole tree at one time, with shared memory counted once.

    Files in `shared_folder` count in full, mapped or not. Sampling disturbs the run, so take no
    times from it.
    """
    peak = 0

    def sample() -> None:
        nonlocal peak
        shared, own = allocated(shared_folder), 0
        for pid in descendants(os.getpid()):
            mapped, rest = resident(pid)
            shared, own = max(shared, mapped), own + rest
        if own:
            peak = max(peak, shared + own)

    usage = run(command, env, sample)
    if not peak:
        raise Failure("/proc showed no process of the run, so its memory is unknown")
    return replace(usage, peak_bytes=peak)
