"""What sampling at 1 kHz costs, beside `perf record` copying as much of the stack."""

import csv
import io
import shutil
from dataclasses import dataclass
from pathlib import Path

from bench import processes
from bench.session import Command, Failure, Session
from bench.table import Metric, Table

THREAD = Metric("Thread, %", 2, target=3)
ALL = Metric("All CPU, %", 2, target=3)
VERSUS = Metric("All CPU, x perf record", 2, target=1)
BYTES = Metric("Bytes a sample", 0)
OURS, PERF = "-s cpu", "perf record"
PERIOD_NS = 1_000_000
NS_A_PAIR = 250  # how --pairs scales the run: 5 s by default


@dataclass(frozen=True)
class Cost:
    """CPU time beyond the loop's own, in percent of that."""

    thread: float
    tree: float


def measure(launcher: Command, program: Path, length: int) -> Cost:
    usage = processes.run([*launcher, program, str(length)], {})
    own, thread = map(int, usage.stdout.split())
    return Cost(100 * (thread / own - 1), 100 * (usage.cpu_ns / own - 1))


def check(session: Session, trace: Path, length: int) -> None:
    text = session.report("hotspots", "csv", trace)
    rows = [row for row in csv.DictReader(io.StringIO(text)) if row["Scope"] == "Function"]
    unwound = sum(int(row["Total Time (ns)"]) for row in rows if row["Name"] == "main")
    lost = session.info(trace)["dropped"]
    if lost or unwound < 0.9 * length:
        raise Failure(f"{unwound} of {length} ns were sampled down to main, and {lost} events lost")


def run(session: Session) -> Table:
    table = Table(
        f"Sampling at 1 kHz: median (lowest-highest) of {session.rounds}.",
        [THREAD, ALL, VERSUS, BYTES],
    )
    program, length = session.compile("spin"), NS_A_PAIR * session.pairs
    outputs = {OURS: session.folder / "spin.nvtl", PERF: session.folder / "perf.data"}
    launchers: dict[str, Command] = {
        OURS: [session.nvtxlite, "run", "-s", "cpu", "-r", "none", "-o", outputs[OURS]]
    }
    if shutil.which("perf"):
        event = ["-e", "task-clock", "-c", str(PERIOD_NS), "--call-graph", "dwarf,16384"]
        lean = ["--no-buildid", "--no-buildid-cache", "--no-bpf-event"]
        launchers[PERF] = ["perf", "record", *event, *lean, "-o", outputs[PERF], "--"]
        table.peers.add(PERF)
    else:
        table.notes.append("perf is not installed, so nothing is compared with it.")
    for _ in range(session.rounds):
        floor, tree = measure([], program, length), {}
        for label, launcher in launchers.items():
            cost = measure(launcher, program, length)
            tree[label] = cost.tree - floor.tree
            table.add(label, THREAD, cost.thread - floor.thread)
            table.add(label, ALL, tree[label])
            table.add(label, BYTES, outputs[label].stat().st_size * PERIOD_NS / length)
        check(session, outputs[OURS], length)
        if PERF in tree:
            for label in tree:
                table.add(label, VERSUS, tree[label] / tree[PERF])
    return table
