"""Reports and exports on traces that are mostly one sort of event."""

import math
import sys
from pathlib import Path

from bench import processes
from bench.session import Failure, Session, output_of
from bench.table import Metric, Table

ELAPSED = Metric("Elapsed, s", 2, spread=False)
MEMORY = Metric("Peak MiB", 0, target=256, summary=max, spread=False)
TIME_GROWTH = Metric("Time, x quarter", 1, target=8, spread=False)
FILE_GROWTH = Metric("File, x quarter", 1, target=8, spread=False)

EVENTS_PER_PAIR = 5  # the usual --pairs gives 100 million events
PAIRS_PER_UNPOPPED_STEP = 500  # and 40,000 steps

# By the sort of trace in programs/bulk.c: the events of one step, and the reports that read them.
REPORTS = {
    "locks": (5, ["sync_sum", "postmortem"]),
    "switches": (10, ["wait_sum"]),
    "allocations": (2, ["memory"]),
    "leaks": (1, ["memory"]),
    "regions": (2, ["region_sum"]),
    "leaked_regions": (1, ["region_sum"]),
    "os_calls": (1, ["osrt_sum"]),
    "counters": (2, ["counter_sum", "microarch", "stack_sum", "ranks"]),
}


def write(session: Session, sort: str, steps: int) -> Path:
    trace = session.folder / f"{sort}-{steps}.nvtl"
    if not trace.exists():
        output_of(session.compile("bulk", "-lnvtxlite-trace"), sort, str(steps), trace)
    return trace


def measure(session: Session, table: Table, label: str, *arguments: str | Path) -> int:
    print(f"bulk: {label}", file=sys.stderr)
    usage = processes.run([session.nvtxlite, *arguments], {})
    table.add(label, ELAPSED, usage.elapsed_ns / 1e9)
    table.add(label, MEMORY, usage.peak_bytes / 2**20)
    return usage.elapsed_ns


def export_unpopped(session: Session, table: Table, label: str, format: str) -> None:
    steps = math.ceil(session.pairs / PAIRS_PER_UNPOPPED_STEP / 4)
    small, large = (session.folder / f"{size}.{format}" for size in ("quarter", "whole"))
    export = ["export", "-f", format, "-o"]
    quarter = processes.run(
        [session.nvtxlite, *export, small, write(session, "unpopped", steps)], {}
    )
    whole = measure(session, table, label, *export, large, write(session, "unpopped", 4 * steps))
    table.add(label, TIME_GROWTH, whole / quarter.elapsed_ns)
    table.add(label, FILE_GROWTH, large.stat().st_size / small.stat().st_size)


def run(session: Session) -> Table:
    table = Table(
        "Traces of one sort of event, once each.", [ELAPSED, MEMORY, TIME_GROWTH, FILE_GROWTH]
    )
    cases = 0
    for sort, (events, reports) in REPORTS.items():
        steps = math.ceil(session.pairs * EVENTS_PER_PAIR / events)
        for report in reports:
            if session.only in (label := f"{report}: {sort}"):
                measure(session, table, label, "report", "-r", report, write(session, sort, steps))
                cases += 1
    for format in "html", "perfetto", "chrome":
        if session.only in (label := f"{format}: unpopped"):
            export_unpopped(session, table, label, format)
            cases += 1
    if not cases:
        raise Failure(f"no case has '{session.only}' in its name; try 'memory' or 'unpopped'")
    return table
