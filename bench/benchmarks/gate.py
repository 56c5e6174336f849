"""How often `diff --fail-over 10` is wrong about real reruns on a busy machine."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.session import Failure, Session
from bench.table import Metric, Table

PASSED, FAILED, CANNOT_TELL = 0, 1, 3
RUNS = 5
TRIALS_A_ROUND = 8
FAULTS = {
    "abort": "Aborts part way",
    "kill": "Killed part way",
    "empty": "Records nothing",
    "checkpoint": "A checkpoint in every fourth step",
    "often": "A range runs five times as often",
    "setup": "Setup, run once, 15 times slower",
    "parent": "Ten times slower, under a new parent",
}


def percent(samples: list[float]) -> float:
    return 100 * sum(samples) / len(samples)


TRIALS = Metric("Trials", 0, summary=sum, spread=False)
STATUSES = {
    status: Metric(f"Exit {status} (%)", 1, summary=percent, spread=False)
    for status in (PASSED, FAILED, CANNOT_TELL)
}
# The statuses that are wrong for a row, and the percentage of its trials that may have them.
Target = tuple[set[int], float]


class Outcomes(Table):
    def __init__(self, session: Session) -> None:
        super().__init__("The gate on reruns of programs/loop.c.", [TRIALS, *STATUSES.values()])
        self.session = session
        self.limits: dict[str, Target] = {}

    def judge(self, label: str, before: list[Path], after: list[Path], target: Target) -> None:
        command: list[str | Path] = [self.session.nvtxlite, "diff", "--fail-over", "10"]
        result = subprocess.run([*command, *before, "vs", *after], capture_output=True, check=False)
        if result.returncode not in STATUSES:
            raise Failure(result.stderr.decode())
        row = f"{label}, {len(before)} a side"
        self.limits[row] = target
        if result.returncode in target[0]:
            self.notes.append(f"{row}: {result.stdout.decode().splitlines()[-2]}")
        self.add(row, TRIALS, 1)
        for status, metric in STATUSES.items():
            self.add(row, metric, result.returncode == status)

    @property
    def misses(self) -> list[str]:
        found = []
        for row, (wrong, limit) in self.limits.items():
            share = sum(percent(self.rows[row][STATUSES[status]]) for status in wrong)
            if share > limit:
                statuses = " or ".join(map(str, sorted(wrong)))
                found.append(f"Missed: {row}: {share:.1f}% exit {statuses}, over {limit:g}%")
        return found


@contextmanager
def load() -> Iterator[None]:
    """Keeps every core busy."""
    command = [sys.executable, "-c", "while True: pass"]
    spinners = [subprocess.Popen(command) for _ in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def record(session: Session, changes: list[str]) -> dict[str, list[Path]]:
    """Runs the versions in turn, as a CI job should."""
    traces = {name: [session.folder / f"{name}{i}.nvtl" for i in range(RUNS)] for name in changes}
    for i in range(RUNS):
        for change, paths in traces.items():
            flags: list[str | Path] = ["-r", "none", "-t", "nvtx", "-o", paths[i]]
            command = [session.nvtxlite, *flags, session.compile("loop"), change]
            result = subprocess.run(command, capture_output=True, check=False, cwd=session.folder)
            if bool(result.returncode) != (change in ("abort", "kill")):
                raise Failure(f"loop {change} gave {result.returncode}: {result.stderr.decode()}")
    return traces


def trial(table: Outcomes, traces: dict[str, list[Path]]) -> None:
    before = traces.pop("before")
    for change, after in traces.items():
        label = {"again": "Unchanged", "slower": "One range 20% slower", **FAULTS}[change]
        if change == "again":
            one, five = ({FAILED}, 1.0), ({FAILED, CANNOT_TELL}, 5.0)
        else:
            one, five = ({PASSED}, 5.0 if change == "slower" else 0.0), ({PASSED, CANNOT_TELL}, 5.0)
        for i in range(RUNS):
            table.judge(label, before[i : i + 1], after[i : i + 1], one)
        table.judge(label, before, after, five)


def run(session: Session) -> Table:
    table = Outcomes(session)
    with load():
        for number in range(TRIALS_A_ROUND * session.rounds):
            faults = [] if number % TRIALS_A_ROUND else list(FAULTS)
            trial(table, record(session, ["before", "again", "slower", *faults]))
    return table
