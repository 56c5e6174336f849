"""What a kernel launch costs: untraced, under a bare CUPTI client, and recorded."""

import csv
import shutil
from pathlib import Path

from bench import processes
from bench.loads import figures_in
from bench.session import PROGRAMS, Command, Failure, Session, Skipped, output_of
from bench.table import Metric, Table

UNTRACED = Metric("Untraced, ns", 0)
BARE = Metric("Bare client, ns", 0)
OURS = Metric("Recorded, ns", 0)
OVER_UNTRACED = Metric("x untraced", 2)
OVER_BARE = Metric("x bare client", 2, target=1.05)

PAIRS_A_BURST = 25_000  # so the default --pairs gives 204,800 launches


def build(session: Session) -> tuple[Path, Path]:
    """The program, and the bare client."""
    nvcc = shutil.which("nvcc")
    if not nvcc:
        raise Skipped("nvcc is not on the PATH")
    toolkit = Path(nvcc).resolve().parent.parent
    flags = ["-shared", "-Xcompiler=-fPIC", "-cudart=none", f"-I{toolkit}/extras/CUPTI/include"]
    for folder in "extras/CUPTI/lib64", "lib64", "lib":
        flags += [f"-L{toolkit / folder}", f"-Xlinker=-rpath={toolkit / folder}"]
    program, client = session.folder / "launches", session.folder / "bare_cupti.so"
    output_of(nvcc, "-O2", PROGRAMS / "launches.cu", "-o", program)
    output_of(nvcc, "-O2", *flags, PROGRAMS / "bare_cupti.c", "-o", client, "-lcupti")
    return program, client


def run(session: Session) -> Table:
    program, client = build(session)
    if not figures_in(output_of(program, "1"))["devices"]:
        raise Skipped("its programs compile, but CUDA finds no GPU")
    table = Table(
        f"A launch of an empty kernel, on its thread: median (lowest-highest) of {session.rounds}.",
        [UNTRACED, BARE, OURS, OVER_UNTRACED, OVER_BARE],
    )
    trace = session.folder / "launches.nvtl"
    command: Command = [program, str(max(session.pairs // PAIRS_A_BURST, 1))]
    ways: list[tuple[Command, dict[str, str]]] = [
        (command, {}),
        (command, {"CUDA_INJECTION64_PATH": str(client)}),
        ([session.nvtxlite, "run", "--strict", "-r", "none", "-o", trace, "--", *command], {}),
    ]
    for _ in range(session.rounds):
        trace.unlink(missing_ok=True)
        runs = [figures_in(processes.run(*way).stdout) for way in ways]
        report = session.report("cuda_gpu_kern_sum", "csv", trace)
        kept = sum(int(row["Instances"]) for row in csv.DictReader(report.splitlines()))
        launched, seen = runs[0]["launched"], runs[1].get("kernels", 0)
        if not launched == seen == kept:
            raise Failure(f"of {launched:,} kernels, the bare client saw {seen:,} and we {kept:,}")
        untraced, bare, ours = (figures["loop_ns"] / figures["timed"] for figures in runs)
        samples = [untraced, bare, ours, ours / untraced, ours / bare]
        for metric, sample in zip(table.metrics, samples, strict=True):
            table.add("launch", metric, sample)
    return table
