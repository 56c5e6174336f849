"""nvtxlite.range against the nvtx package's annotate, with both recording."""

import importlib.util
import json
import sys

from bench import processes
from bench.session import PROGRAMS, Command, Failure, Session, Skipped
from bench.table import Metric, Table

OURS = Metric("range, ns", 0)
THEIRS = Metric("annotate, ns", 0)
RATIO = Metric("range / annotate", 2, target=1)
LABELS = {
    "plain": "with, a name",
    "styled": "with, every keyword",
    "in_function": "with, in a function called each time",
    "decorator": "decorator",
}


def run(session: Session) -> Table:
    count = max(session.pairs // 1000, 1) * 10
    table = Table(f"{count:,} empty ranges from Python, recorded.", [OURS, THEIRS, RATIO])
    if not all(map(importlib.util.find_spec, ["nvtxlite", "nvtx"])):
        raise Skipped("it needs the nvtx package, and build/python in PYTHONPATH")
    trace = session.folder / "python.nvtl"
    program: Command = [sys.executable, PROGRAMS / "python_loops.py", str(count)]
    command: Command = [session.nvtxlite, "-r", "none", "-o", trace, *program]
    for _ in range(session.rounds):
        times = json.loads(processes.run(command, {}).stdout)
        ranges = session.info(trace)["ranges"]
        if ranges != 2 * count * len(LABELS):
            raise Failure(f"the file has {ranges:,} ranges, not {2 * count * len(LABELS):,}")
        for case, label in LABELS.items():
            if session.only in label:
                table.add(label, OURS, times[case]["ours"])
                table.add(label, THEIRS, times[case]["theirs"])
                table.add(label, RATIO, times[case]["ours"] / times[case]["theirs"])
    return table
