"""How long a user with an nsys file waits for each report, against `nsys stats` on that file."""

import filecmp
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

OURS = Metric("Elapsed, s", 2)
THEIRS = Metric("nsys, s", 2)
SHARE = Metric("Ours / nsys", 2, target=0.5)
CPU_SHARE = Metric("In CPU time", 2, spread=False)
MEMORY = Metric("Peak MiB", 0, summary=max, spread=False)
TRACE_SHARE = Metric("From .nvtl, in CPU time", 3, target=0.1, spread=False)

PROFILE = "nsys/mfu_2gpu_after.sqlite"
FORMATS = {"table": "column", "csv": "csv"}  # ours, and what nsys calls it
SAME_ROWS = ["nvtx_sum", "cuda_gpu_sum", "nvtx_gpu_proj_sum"]  # are compared with nsys's
CUDA_TABLES = ["RUNTIME", "KERNEL", "MEMCPY", "MEMSET"]
TABLES = ["NVTX_EVENTS", *(f"CUPTI_ACTIVITY_KIND_{name}" for name in CUDA_TABLES)]
PAIRS_PER_EVENT = 2.5  # the usual --pairs gives 8 million events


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


def name_gpus(path: Path) -> None:
    """The profile lacks the table of GPUs, without which nsys skips cuda_gpu_trace."""
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(
            "CREATE TABLE TARGET_INFO_GPU AS SELECT DISTINCT deviceId AS id, 'GPU' AS name"
            " FROM CUPTI_ACTIVITY_KIND_KERNEL"
        )


def run_into(output: Path, *command: str | Path) -> processes.Usage:
    """Reading a long listing into this process would raise the peak memory of its children."""
    return processes.run(["sh", "-c", 'exec "$@" > "$0"', output, *command], {})


def sorted_rows(path: Path) -> list[str]:
    return sorted(path.read_text().strip().splitlines())


def measure(table: Table, session: Session, nsys: str, report: str, database: Path) -> None:
    printed, other = session.folder / "printed", session.folder / "other"
    for our_format, their_format in FORMATS.items():
        row = f"{report}, {our_format}"
        command: list[str | Path] = [session.nvtxlite, "report", "-r", report, "-f", our_format]
        ours = run_into(printed, *command, database)
        trace = run_into(other, *command, database.with_suffix(".nvtl"))
        if not filecmp.cmp(printed, other, shallow=False):
            raise Failure(f"{row}: the imported trace gave another table")
        theirs = run_into(other, nsys, "stats", "-q", "-r", report, "-f", their_format, database)
        if our_format != "csv" or report not in SAME_ROWS:
            table.exempt.add((row, TRACE_SHARE))
        elif sorted_rows(printed) != sorted_rows(other):
            raise Failure(f"{report}: nsys printed another table")
        table.add(row, OURS, ours.elapsed_ns / 1e9)
        table.add(row, THEIRS, theirs.elapsed_ns / 1e9)
        table.add(row, SHARE, ours.elapsed_ns / theirs.elapsed_ns)
        table.add(row, CPU_SHARE, ours.cpu_ns / theirs.cpu_ns)
        table.add(row, MEMORY, ours.peak_bytes / 2**20)
        table.add(row, TRACE_SHARE, trace.cpu_ns / theirs.cpu_ns)


def run(session: Session) -> Table:
    table = Table(
        f"An nsys file, against nsys stats: median (lowest-highest) of {session.rounds}.",
        [OURS, THEIRS, SHARE, CPU_SHARE, MEMORY, TRACE_SHARE],
    )
    try:
        nsys = find_nsys()
        if "NVTXLITE_TEST_DATA" not in os.environ:
            raise Skipped("name the folder of real profiles in NVTXLITE_TEST_DATA")
    except Skipped as remedy:
        table.notes.append(f"Not run: it needs nsys and a real profile; {remedy}.")
        return table
    listing = output_of(session.nvtxlite, "report", "-r", "list").splitlines()
    reports = [line.split()[0] for line in listing if "as in nsys" in line]
    reports = [report for report in reports if session.only in report]
    if not reports:
        raise Failure(f"no case has '{session.only}' in its label; try 'nvtx_sum'")
    database = session.folder / "long.sqlite"
    shutil.copyfile(Path(os.environ["NVTXLITE_TEST_DATA"]) / PROFILE, database)
    events = lengthen(database, math.ceil(session.pairs / PAIRS_PER_EVENT))
    name_gpus(database)
    output_of(session.nvtxlite, "import", "--force", "-o", database.with_suffix(".nvtl"), database)
    table.notes.append(f"{events:,} events.")
    for number in range(session.rounds):
        for report in reports:
            print(f"stats: {report}, round {number + 1} of {session.rounds}", file=sys.stderr)
            measure(table, session, nsys, report, database)
    return table
