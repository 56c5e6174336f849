"""Running a load of programs/pairs.c under a tool, and checking that the tool kept all of it."""

import platform
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from bench import processes
from bench.session import Command, Failure, Session, output_of


@cache
def counter_is_trusted(nvtxlite: Path) -> bool:
    """Whether the recorder reads the CPU's counter here."""
    report = subprocess.run([nvtxlite, "doctor"], capture_output=True, text=True, check=False)
    return bool(re.search(r"^clock +ok", report.stdout, re.MULTILINE))


def clock_flags(session: Session) -> list[str]:
    gvisor = platform.version() == "#1 SMP Sun Jan 10 15:06:54 PST 2016"
    trusted = counter_is_trusted(session.nvtxlite)
    return ["-DCOUNTER_IS_TRUSTED"] * trusted + ["-DUNDER_GVISOR"] * gvisor


def build_pairs(session: Session, *flags: str, api: str = "nvtx.h", compiler: str = "") -> Path:
    return session.compile(
        "pairs", f'-DAPI="apis/{api}"', *clock_flags(session), *flags, compiler=compiler
    )


def figures_in(stdout: str) -> dict[str, int]:
    """A launcher may print more than the program's lines."""
    return {name: int(value) for name, value in re.findall(r"^(\w+) (\d+)$", stdout, re.MULTILINE)}


def loop_ns(stdout: str) -> int:
    return figures_in(stdout)["loop_ns"]


def floor_in(figures: dict[str, int]) -> float:
    return figures["baseline_ns"] / figures["floors"]


def floor_ns(session: Session) -> float:
    """The CPU time of two reads of the clock."""
    return floor_in(figures_in(output_of(build_pairs(session), "literal", "20000000")))


@dataclass(frozen=True)
class Reader:
    """A tool's own command that gives statistics for each name in its file."""

    command: Command
    # From what that printed, the number of ranges with each name. Raises Failure on any loss.
    counts: Callable[[str], Counter[str]]


@dataclass(frozen=True)
class Tool:
    label: str
    program: Path  # pairs.c, built for it
    output: Path  # a file or a folder
    reader: Reader | None = None  # None for a bare ring
    launcher: Sequence[str | Path] = ()
    env: dict[str, str] = field(default_factory=dict)
    slowdown: int = 1  # a slow tool records this many times fewer pairs
    peer: bool = False

    def count(self, pairs: int, slowdown: int = 1) -> int:
        """How many of `pairs` it records, in a load that has its own slowdown."""
        return max(pairs // max(slowdown, self.slowdown), 1)


@dataclass(frozen=True)
class Run:
    usage: processes.Usage
    figures: dict[str, int]  # what the program and its launcher printed
    pairs: int
    file_bytes: int
    reading_ns: float  # CPU time

    def floors(self, nanoseconds: float) -> float:
        """A time as a multiple of the floor, for each pair."""
        return nanoseconds / self.pairs / floor_in(self.figures)


def command_for(tool: Tool, load: str, count: int) -> Command:
    """Removes the last run's output, whose counts must not be taken for this one's."""
    shutil.rmtree(tool.output, ignore_errors=True)
    tool.output.unlink(missing_ok=True)
    return [*tool.launcher, tool.program, load, str(count)]


def verified(tool: Tool, load: str, usage: processes.Usage) -> Run:
    lines = re.findall(r"^made (\d+) (.+)$", usage.stdout, re.MULTILINE)
    made, figures = Counter({name: int(count) for count, name in lines}), figures_in(usage.stdout)
    if not made:
        raise Failure(f"{tool.label}, {load}: the program did not finish:\n{usage.stdout}")
    reading_ns = 0.0
    if tool.reader:
        reading = processes.run(tool.reader.command, {})
        kept, reading_ns = tool.reader.counts(reading.stdout), reading.cpu_ns
        if kept != made:
            raise Failure(
                f"{tool.label}, {load}: the file has {kept.total():,} ranges with {len(kept):,} "
                f"names, unlike the program's {made.total():,} with {len(made):,}"
            )
    elif figures.get("ring_records") != 2 * made.total():
        raise Failure(f"{tool.label}, {load}: the ring did not get every push and pop")
    files = [path for path in [tool.output, *tool.output.rglob("*")] if path.is_file()]
    size = sum(path.stat().st_size for path in files)
    return Run(usage, figures, made.total(), size, reading_ns)


def record(tool: Tool, load: str, count: int) -> Run:
    return verified(tool, load, processes.run(command_for(tool, load, count), tool.env))


def instructions_of_a_pair(tool: Tool, load: str, count: int) -> float:
    """On the thread, with the caller's loop. Two sizes are counted, to take off the first use."""
    profile = tool.output.with_name("callgrind.out")
    loop = f"--toggle-collect={load.replace('-', '_')}_slice"
    callgrind = ["valgrind", "-q", "--tool=callgrind", loop, f"--callgrind-out-file={profile}"]
    totals = []
    for pairs in (count, 2 * count):
        record(replace(tool, launcher=callgrind), load, pairs)
        totals.append(int(profile.read_text().rpartition("totals:")[2]))
    return (totals[1] - totals[0]) / count
