"""Every report's memory and time on a trace of which a third is kernels."""

import math
import sys

from bench import processes
from bench.session import Failure, Session, output_of
from bench.table import Metric, Table

ELAPSED = Metric("Elapsed, s", 1, spread=False)
OVER_INFO = Metric("x info", 1, spread=False)
MEMORY = Metric("Peak MiB", 0, target=256, summary=max, spread=False)

EVENTS_PER_PAIR = 5  # the usual --pairs gives 100 million events
KERNELS_PER_STEP = 100


def run(session: Session) -> Table:
    table = Table("Reports on a large trace of GPU work, once each.", [ELAPSED, OVER_INFO, MEMORY])
    listed = output_of(session.nvtxlite, "report", "-r", "list").splitlines()
    reports = [line.split()[0] for line in listed if session.only in line.split()[0]]
    if not reports:
        raise Failure(f"no report has '{session.only}' in its name; try 'hints'")
    steps = math.ceil(session.pairs * EVENTS_PER_PAIR / 3 / KERNELS_PER_STEP)
    trace = session.folder / "large.nvtl"
    output_of(session.compile("gpu_job", "-lnvtxlite-trace"), trace, str(steps))
    kernels = session.info(trace)["kernels"]
    if kernels != steps * KERNELS_PER_STEP:
        raise Failure(f"the trace has {kernels:,} of {steps * KERNELS_PER_STEP:,} kernels")
    table.notes.append(f"{kernels:,} kernels, each with a call and a range.")
    one_scan = processes.run([session.nvtxlite, "info", trace], {}).elapsed_ns
    for report in reports:
        print(f"large_gpu: {report}", file=sys.stderr)
        usage = processes.run([session.nvtxlite, "report", "-r", report, trace], {})
        table.add(report, ELAPSED, usage.elapsed_ns / 1e9)
        table.add(report, OVER_INFO, usage.elapsed_ns / one_scan)
        table.add(report, MEMORY, usage.peak_bytes / 2**20)
    return table
