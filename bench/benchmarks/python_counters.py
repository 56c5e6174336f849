"""A counter read from Python, against PAPI_read from C in the same process."""

import importlib.util
import json
import statistics
import sys
from pathlib import Path

from bench import processes
from bench.benchmarks.counted import EVENTS
from bench.session import PROGRAMS, Command, Session, Skipped
from bench.table import Metric, Table

FROM_C = Metric("From C, ns", 0)
ADDED = Metric("Added by Python, ns", 0, target=200)


def run(session: Session) -> Table:
    title = f"A counter read, CPU time: median (lowest-highest) of {session.rounds}."
    table = Table(title, [FROM_C, ADDED])
    package = importlib.util.find_spec("nvtxlite")
    if not package or not list(Path(package.origin or "").parent.glob("papi/_papi.*.so")):
        raise Skipped("it needs build/python in PYTHONPATH, built with nvtxlite.papi")
    reads = session.compile("reads", "-shared", "-fPIC")
    program: Command = [sys.executable, PROGRAMS / "python_reads.py", reads]
    turns = str(max(session.pairs // 400_000, 1))
    for event in (event for event in EVENTS if session.only in event):
        for _ in range(session.rounds):
            output = processes.run([*program, turns, event], {}).stdout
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
