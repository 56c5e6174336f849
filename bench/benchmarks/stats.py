"""Reports from our trace against `nsys stats` from its SQLite, on a real profile made longer."""

import math
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from bench import processes
from bench.peers.nsys import find_nsys
from bench.session import Failure, Session, Skipped, output_of
from bench.table import Metric, Table

OURS = Metric("CPU, s", 2)
THEIRS = Metric("nsys CPU, s", 1)
SHARE = Metric("Ours / nsys", 3, target=0.1)
MEMORY = Metric("Peak MiB", 0, summary=max, spread=False)

PROFILE = "nsys/mfu_2gpu_after.sqlite"
REPORTS = ["nvtx_sum", "cuda_gpu_sum", "nvtx_gpu_proj_sum"]
CUDA_TABLES = ["RUNTIME", "KERNEL", "MEMCPY", "MEMSET"]
TABLES = ["NVTX_EVENTS", *(f"CUPTI_ACTIVITY_KIND_{name}" for name in CUDA_TABLES)]
PAIRS_PER_EVENT = 4  # the usual --pairs gives 5 million events


def lengthen(path: Path, wanted: int) -> int:
    """Repeats the events, each time later and with new correlation ids. Returns their number."""
    with closing(sqlite3.connect(path)) as database, database:

        def over(tables: list[str], value: str) -> list[int]:
            return [database.execute(f"SELECT {value} FROM {t}").fetchone()[0] for t in tables]

        counts = over(TABLES, "count(*)")
        steps = dict.fromkeys(
            ["start", "end"], max(over(TABLES, "max(end)")) - min(over(TABLES, "min(start)")) + 1
        )
        steps["correlationId"] = max(over(TABLES[1:], "max(correlationId)")) + 1
        copies = math.ceil(wanted / sum(counts))
        for table, count in zip(TABLES, counts, strict=True):
            columns = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
            values = ", ".join(f"{c} + :copy * {steps[c]}" if c in steps else c for c in columns)
            database.executemany(
                f"INSERT INTO {table} SELECT {values} FROM {table} WHERE rowid <= {count}",
                ({"copy": copy} for copy in range(1, copies)),
            )
        return sum(over(TABLES, "count(*)"))


def run(session: Session) -> Table:
    table = Table(
        f"Reports against nsys stats: median (lowest-highest) of {session.rounds}.",
        [OURS, THEIRS, SHARE, MEMORY],
    )
    try:
        nsys = find_nsys()
        if "NVTXLITE_TEST_DATA" not in os.environ:
            raise Skipped("name the folder of real profiles in NVTXLITE_TEST_DATA")
    except Skipped as remedy:
        table.notes.append(f"Not run: it needs nsys and a real profile; {remedy}.")
        return table
    reports = [report for report in REPORTS if session.only in report]
    if not reports:
        raise Failure(f"no case has '{session.only}' in its label; try 'nvtx_sum'")
    database, trace = session.folder / "long.sqlite", session.folder / "long.nvtl"
    shutil.copyfile(Path(os.environ["NVTXLITE_TEST_DATA"]) / PROFILE, database)
    events = lengthen(database, math.ceil(session.pairs / PAIRS_PER_EVENT))
    output_of(session.nvtxlite, "import", "--force", "-o", trace, database)
    table.notes.append(f"{events:,} events. Both printed the same rows.")
    for number in range(session.rounds):
        for report in reports:
            print(f"stats: {report}, round {number + 1} of {session.rounds}", file=sys.stderr)
            words = ["-f", "csv", "-r", report]
            ours = processes.run([session.nvtxlite, "report", *words, trace], {})
            theirs = processes.run([nsys, "stats", "-q", *words, database], {})
            if sorted(ours.stdout.strip().splitlines()) != sorted(
                theirs.stdout.strip().splitlines()
            ):
                raise Failure(f"{report}: nsys printed another table")
            table.add(report, OURS, ours.cpu_ns / 1e9)
            table.add(report, THEIRS, theirs.cpu_ns / 1e9)
            table.add(report, SHARE, ours.cpu_ns / theirs.cpu_ns)
            table.add(report, MEMORY, ours.peak_bytes / 2**20)
    return table
