"""nvtxlite.range against the nvtx package's annotate, with both recording."""

import importlib.util
import json
import sys
from pathlib import Path

from bench import processes
from bench.session import Command, Failure, Session, output_of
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
        table.notes.append("Skipped: it needs the nvtx package, and build/python in PYTHONPATH.")
        return table
    trace = session.folder / "python.nvtl"
    loops = Path(__file__).parents[1] / "programs/python_loops.py"
    for _ in range(session.rounds):
        command: Command = [
            session.nvtxlite,
            "-r",
            "none",
            "-o",
            trace,
            sys.executable,
            loops,
            str(count),
        ]
        times = json.loads(processes.run(command, {}).stdout)
        ranges = json.loads(output_of(session.nvtxlite, "info", "-f", "json", trace))["ranges"]
        if ranges != 2 * count * len(LABELS):
            raise Failure(f"the file has {ranges:,} ranges, not {2 * count * len(LABELS):,}")
        for case, label in LABELS.items():
            if session.only in label:
                table.add(label, OURS, times[case]["ours"])
                table.add(label, THEIRS, times[case]["theirs"])
                table.add(label, RATIO, times[case]["ours"] / times[case]["theirs"])
    return table
