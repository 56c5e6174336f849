"""Reports on traces that are mostly one sort of event."""

import math
import sys

from bench import processes
from bench.session import Failure, Session, output_of
from bench.table import Metric, Table

ELAPSED = Metric("Elapsed, s", 2, spread=False)
MEMORY = Metric("Peak MiB", 0, target=256, summary=max, spread=False)

EVENTS_PER_PAIR = 5  # the usual --pairs gives 100 million events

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


def run(session: Session) -> Table:
    table = Table("Reports on traces of one sort of event, once each.", [ELAPSED, MEMORY])
    cases = [(report, sort) for sort, (_, reports) in REPORTS.items() for report in reports]
    cases = [case for case in cases if session.only in ", ".join(case)]
    if not cases:
        raise Failure(f"no case has '{session.only}' in its name; try 'memory'")
    writer = session.compile("bulk", "-lnvtxlite-trace")
    for report, sort in cases:
        label, trace = f"{report}, {sort}", session.folder / f"{sort}.nvtl"
        print(f"bulk: {label}", file=sys.stderr)
        if not trace.exists():
            steps = math.ceil(session.pairs * EVENTS_PER_PAIR / REPORTS[sort][0])
            output_of(writer, sort, str(steps), trace)
        usage = processes.run([session.nvtxlite, "report", "-r", report, trace], {})
        table.add(label, ELAPSED, usage.elapsed_ns / 1e9)
        table.add(label, MEMORY, usage.peak_bytes / 2**20)
    return table
