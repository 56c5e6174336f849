"""How the time of reports and exports grows where ranges nest or overlap without limit."""

import math
from pathlib import Path

from bench import processes
from bench.session import Failure, Session, output_of
from bench.table import Metric, Table

CPU = Metric("CPU on the largest, ms", 0)
GROWTH = {size: Metric(f"Growth to {size}x", 2, target=2) for size in (3, 30)}

PAIRS_PER_STEP = 20_000_000 / 3000  # the usual --pairs gives 3,000 steps in the smallest trace
CASES = [
    ("summary", "unpopped"),
    ("outliers", "unpopped"),
    ("diff", "unpopped"),
    ("html", "unpopped"),
    ("perfetto", "unpopped"),
    ("nvtx_kern_sum", "overlapping"),
    ("nvtx_gpu_proj_sum", "overlapping"),
    ("summary", "overlapping"),
    ("nvtx_kern_sum", "requests"),
    ("nvtx_gpu_proj_sum", "requests"),
    ("summary", "requests"),
]


def command(report: str, trace: Path) -> list[str]:
    if report in ("html", "perfetto"):
        return ["export", "-f", report, "-o", str(trace.with_suffix(f".{report}"))]
    return ["diff", str(trace)] if report == "diff" else ["report", "-r", report]


def run(session: Session) -> Table:
    table = Table("CPU time for each step, over that on a smaller trace.", [*GROWTH.values(), CPU])
    cases = [case for case in CASES if session.only in ", ".join(case)]
    if not cases:
        raise Failure(f"no case has '{session.only}' in its name; try 'unpopped'")
    writer = session.compile("bulk", "-lnvtxlite-trace")
    least = math.ceil(session.pairs / PAIRS_PER_STEP)
    for report, shape in cases:
        traces = {size: session.folder / f"{shape}-{size}.nvtl" for size in (1, *GROWTH)}
        for size, trace in traces.items():
            output_of(writer, shape, str(size * least), trace)
            if session.info(trace)["kernels"] != size * least:
                raise Failure(f"{trace.name} does not have {size * least:,} kernels")
        for _ in range(session.rounds):
            smaller = math.nan
            for size, trace in traces.items():
                words = command(report, trace)
                cpu_ns = processes.run([session.nvtxlite, *words, trace], {}).cpu_ns
                if size in GROWTH:
                    table.add(f"{report}, {shape}", GROWTH[size], cpu_ns / size / smaller)
                smaller = cpu_ns / size
            table.add(f"{report}, {shape}", CPU, cpu_ns / 1e6)
    return table
