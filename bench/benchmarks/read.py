"""What reading costs, in time against the clock floor and in memory, on traces of hard shapes."""

import math
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from bench import processes
from bench.loads import floor_ns
from bench.session import Command, Failure, Session, output_of
from bench.table import Metric, Table

PAIRS = Metric("Pairs", 0, spread=False)
CPU = Metric("CPU, x floor", 2, target=0.7)
SECONDS = Metric("CPU, s", 2, spread=False)
GROWTH = Metric("Growth", 2, target=2, spread=False)
MEMORY = Metric("Peak MiB", 0, target=256, summary=max, spread=False)

READERS = ["info", "summary", "nvtx_sum", "postmortem"]
USUAL_PAIRS = 20_000_000  # other sizes shrink and grow with --pairs


@dataclass(frozen=True)
class Shape:
    label: str
    loop: str  # of programs/shapes.c
    pairs: int

    def record(self, session: Session) -> Path:
        trace = session.folder / f"{self.loop}-{self.pairs}.nvtl"
        if not trace.exists():
            launcher: Command = [session.nvtxlite, "run", "-t", "nvtx", "-r", "none", "-o", trace]
            output_of(*launcher, session.compile("shapes", "-pthread"), self.loop, str(self.pairs))
            ranges = session.info(trace)["ranges"]
            if ranges != self.pairs:
                raise Failure(f"{self.label}: the file has {ranges:,} of {self.pairs:,} ranges")
        return trace

    def read(self, session: Session, reader: str) -> processes.Usage:
        words = ["info"] if reader == "info" else ["report", "-r", reader]
        return processes.run([session.nvtxlite, *words, self.record(session)], {})


def measure(session: Session, shape: Shape, reader: str, floor: float, table: Table) -> None:
    quarter = replace(shape, pairs=math.ceil(shape.pairs / 4))
    small, usage = quarter.read(session, reader), shape.read(session, reader)
    row, each = f"{shape.label}, {reader}", usage.cpu_ns / shape.pairs
    table.add(row, PAIRS, shape.pairs)
    table.add(row, SECONDS, usage.cpu_ns / 1e9)
    table.add(row, CPU, each / floor)
    table.add(row, GROWTH, each * quarter.pairs / max(small.cpu_ns, 1))
    table.add(row, MEMORY, usage.peak_bytes / 2**20)
    if shape.loop != "repeated":
        table.exempt.add((row, CPU))
    if (shape.loop, reader) == ("names", "nvtx_sum"):
        table.exempt.add((row, MEMORY))


def run(session: Session) -> Table:
    table = Table(
        f"Reading a trace: median (lowest-highest) of {session.rounds}.",
        [PAIRS, SECONDS, CPU, GROWTH, MEMORY],
    )
    table.notes.append(
        "The CPU target is for one repeated range; nvtx_sum of many names has none for memory."
    )
    shapes = [
        Shape(label, loop, math.ceil(pairs * session.pairs / USUAL_PAIRS))
        for label, loop, pairs in [
            ("repeated", "repeated", USUAL_PAIRS),
            ("large", "repeated", 10 * USUAL_PAIRS),
            ("names", "names", 3_000_000),
            ("threads", "threads", 50_000),
            ("deep", "deep", 10_000_000),
            ("crossed", "crossed", 200_000),
        ]
    ]
    cases = [
        (shape, reader)
        for shape in shapes
        for reader in READERS
        if session.only in f"{shape.label}, {reader}"
    ]
    if not cases:
        raise Failure(f"no case has '{session.only}' in its label; try 'repeated, nvtx_sum'")
    for number in range(session.rounds):
        print(f"read: round {number + 1} of {session.rounds}", file=sys.stderr)
        floor = floor_ns(session)
        for shape, reader in cases:
            measure(session, shape, reader, floor, table)
    return table
