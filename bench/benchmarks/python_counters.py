"""A counter read from Python, against PAPI_read from C in the same process."""

import json
import os
import statistics
import sys
from pathlib import Path

from bench import processes
from bench.benchmarks.counted import EVENTS
from bench.session import Command, Session
from bench.table import Metric, Table

FROM_C = Metric("From C, ns", 0)
ADDED = Metric("Added by Python, ns", 0, target=200)


def run(session: Session) -> Table:
    title = f"A counter read, CPU time: median (lowest-highest) of {session.rounds}."
    table = Table(title, [FROM_C, ADDED])
    bench = Path(__file__).parent.parent
    package = Path(os.environ.get("BENCH_PYTHONPATH", bench.parent / "build/python"))
    if not list(package.glob("nvtxlite/papi/_papi.*.so")):
        table.notes.append("Skipped: the build has no nvtxlite.papi.")
        return table
    program: Command = [sys.executable, bench / "programs/python_reads.py"]
    program = [*program, session.compile("reads", "-shared", "-fPIC")]
    turns = str(max(session.pairs // 400_000, 1))
    for event in (event for event in EVENTS if session.only in event):
        for _ in range(session.rounds):
            output = processes.run([*program, turns, event], {"PYTHONPATH": str(package)}).stdout
            times = json.loads(output)
            if not times:
                table.notes.append(f"{event} does not count here.")
                break
            table.exempt.add((f"{event}, read(), all kept", ADDED))
            from_c = times.pop("C")
            for call, ours in times.items():
                added = [python - c for python, c in zip(ours, from_c, strict=True)]
                table.add(f"{event}, {call}", FROM_C, statistics.median(from_c))
                table.add(f"{event}, {call}", ADDED, statistics.median(added))
    return table
