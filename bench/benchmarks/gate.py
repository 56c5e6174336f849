"""How often `diff --fail-over 10` is wrong about real reruns on this machine."""

import subprocess
from pathlib import Path

from bench.session import Failure, Session, output_of
from bench.table import Metric, Table

TRIALS = Metric("Trials", 0, summary=sum, spread=False)
FALSE_ALARMS = Metric("Unchanged, but failed", 0, summary=sum, spread=False)
MISSES = Metric("20% slower, but passed", 0, summary=sum, spread=False)
RUNS = 5
TRIALS_A_ROUND = 4
WORK = {"before": 100, "again": 100, "slower": 120}


def fails(session: Session, before: list[Path], after: list[Path]) -> bool:
    command: list[str | Path] = [session.nvtxlite, "diff", "--fail-over", "10"]
    result = subprocess.run([*command, *before, "vs", *after], capture_output=True, check=False)
    if result.returncode not in (0, 1):
        raise Failure(result.stderr.decode())
    return bool(result.returncode)


def run(session: Session) -> Table:
    table = Table("The gate on reruns of programs/loop.c.", [TRIALS, FALSE_ALARMS, MISSES])
    traces = {side: [session.folder / f"{side}{i}.nvtl" for i in range(RUNS)] for side in WORK}
    for _ in range(TRIALS_A_ROUND * session.rounds):
        for i in range(RUNS):
            for side, percent in WORK.items():
                flags = ["-r", "none", "-t", "nvtx", "-o", str(traces[side][i])]
                output_of(session.nvtxlite, *flags, session.compile("loop"), str(percent))
        choices = [slice(i, i + 1) for i in range(RUNS)] + [slice(0, 3), slice(0, RUNS)]
        for chosen in choices:
            before, again, slower = (paths[chosen] for paths in traces.values())
            row = f"{len(before)} on each side"
            table.add(row, TRIALS, 1)
            table.add(row, FALSE_ALARMS, fails(session, before, again))
            table.add(row, MISSES, not fails(session, before, slower))
    return table
