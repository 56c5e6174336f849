"""Tracking allocations, and reporting on them, against heaptrack."""

import csv
import re
import shutil

from bench import processes
from bench.session import Failure, Session
from bench.table import Metric, Table

BARE = Metric("Untracked, ns", 0)
OURS = Metric("CPU, ns", 0)
THEIRS = Metric("heaptrack CPU, ns", 0)
SHARE = Metric("Ours / heaptrack", 2, target=1)
WHOLE = Metric("With the report", 2)
SIZE = Metric("Bytes", 1, spread=False)

CASES = ["shallow", "deep", "sites", "threads"]
PAIRS_PER_ALLOCATION = 10
INCIDENTAL = 50  # allocations of libc's, and for the program's own tables


def check(tool: str, found: int, wanted: int) -> None:
    if not wanted <= found <= wanted + INCIDENTAL:
        raise Failure(f"{tool} counted {found} allocations, of {wanted}")


def run(session: Session) -> Table:
    count = max(session.pairs // PAIRS_PER_ALLOCATION // 4, 1) * 4
    heaptrack = shutil.which("heaptrack")
    table = Table(
        f"Each of {count:,} allocations, with its free: median (lowest-highest) of "
        f"{session.rounds}.",
        [BARE, OURS, THEIRS, SHARE, WHOLE, SIZE] if heaptrack else [BARE, OURS, SIZE],
    )
    trace, program = session.folder / "ours.nvtl", session.compile("allocations", "-pthread")
    for _ in range(session.rounds):
        for case in (case for case in CASES if session.only in case):
            command = [str(program), case, str(count)]
            table.add(case, BARE, processes.run(command, {}).cpu_ns / count)
            flags = ["-t", "memory", "-r", "none", "-o", str(trace)]
            ours = processes.run([session.nvtxlite, *flags, *command], {})
            flags = ["-r", "memory", "--top", "20", "-f", "csv", str(trace)]
            report = processes.run([session.nvtxlite, "report", *flags], {})
            total = next(csv.DictReader(report.stdout.splitlines()))
            check("nvtxlite", int(total["Allocations"]), count)
            table.add(case, OURS, ours.cpu_ns / count)
            table.add(case, SIZE, trace.stat().st_size / count)
            if not heaptrack:
                continue
            theirs = processes.run([heaptrack, "-o", session.folder / "theirs", *command], {})
            (data,) = session.folder.glob("theirs.*")
            printed = processes.run([f"{heaptrack}_print", data], {})
            calls = re.search(r"calls to allocation functions: (\d+)", printed.stdout)
            check("heaptrack", int(calls[1]) if calls else 0, count)
            table.add(case, THEIRS, theirs.cpu_ns / count)
            table.add(case, SHARE, ours.cpu_ns / theirs.cpu_ns)
            table.add(case, WHOLE, (ours.cpu_ns + report.cpu_ns) / (theirs.cpu_ns + printed.cpu_ns))
    if not heaptrack:
        table.peers.update(table.rows)
        table.notes.append("Skipped heaptrack: install Debian's package of that name.")
    return table
