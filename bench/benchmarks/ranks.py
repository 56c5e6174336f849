"""The `ranks` report on a job of 1,024 traces, against smaller jobs."""

import json
from pathlib import Path

from bench import processes
from bench.session import Failure, Session, output_of
from bench.table import Metric, Table

RANKS, RANGES_A_STEP, STRAGGLER = 1024, 100, 5
TIME = Metric("CPU ns a range", 1)
GROWTH = Metric("x the smaller job's", 2, target=1.5)
MEMORY = Metric("Peak MiB", 1, target=512, summary=max, spread=False)


def write_job(session: Session, ranks: int, steps: int) -> Path:
    folder = session.folder / f"{ranks}x{steps}"
    folder.mkdir(exist_ok=True)
    output_of(session.compile("job", "-lnvtxlite-trace"), folder, str(ranks), str(steps))
    return folder


def measure(session: Session, job: Path, ranges: int, flags: list[str]) -> tuple[float, int]:
    limited = ["sh", "-c", 'ulimit -n 256 && exec "$@"', "sh"]
    report = ["report", "-r", "ranks", "-f", "json", *flags]
    usage = processes.run([*limited, session.nvtxlite, *report, job], {})
    rows, *rest = (table["rows"] for table in json.loads(usage.stdout)["reports"][0]["tables"])
    counted = sum(row["Instances"] for row in rows)
    named = [row["Rank"] for table in rest for row in table]
    if (counted, named) != (ranges, [STRAGGLER]):
        raise Failure(f"{job.name}: the report has {counted:,} ranges, and stragglers {named}")
    return usage.cpu_ns / ranges, usage.peak_bytes


def run(session: Session) -> Table:
    steps = max(session.pairs // RANKS // RANGES_A_STEP, 8)
    table = Table(
        f"Each rank has {steps * RANGES_A_STEP:,} ranges with {RANGES_A_STEP} names.",
        [TIME, GROWTH, MEMORY],
    )
    whole, fewer, shorter = (RANKS, steps), (RANKS // 8, steps), (RANKS, steps // 4)
    cases = {
        "1,024 ranks, against 128": (fewer, []),
        "1,024 ranks, against a quarter of their steps": (shorter, []),
        "1,024 ranks with --align, against 128": (fewer, ["--align", "allreduce"]),
    }
    cases = {label: case for label, case in cases.items() if session.only in label}
    shapes = {shape for smaller, _ in cases.values() for shape in (whole, smaller)}
    jobs = {shape: write_job(session, *shape) for shape in shapes}
    for _ in range(session.rounds):
        for label, (smaller, flags) in cases.items():
            (time, peak), (base, _) = (
                measure(session, jobs[shape], shape[0] * shape[1] * RANGES_A_STEP, flags)
                for shape in (whole, smaller)
            )
            table.add(label, TIME, time)
            table.add(label, GROWTH, time / base)
            table.add(label, MEMORY, peak / 2**20)
    return table
