"""NVIDIA Nsight Systems, tracing NVTX and nothing else."""

import csv
import os
import shutil
from collections import Counter

from bench.loads import Reader, Tool, build_pairs
from bench.session import Command, Failure, Session, Skipped


def find_nsys() -> str:
    named = os.environ.get("NVTXLITE_TEST_NSYS")
    nsys = shutil.which(named or "nsys")
    if named and not nsys:
        raise Failure(f"NVTXLITE_TEST_NSYS is {named}, which is no program; correct or unset it")
    if not nsys:
        raise Skipped("put it on the PATH, or name it in NVTXLITE_TEST_NSYS")
    return nsys


def counts(text: str) -> Counter[str]:
    rows = csv.DictReader(line for line in text.splitlines() if "," in line)
    return Counter({row["Range"].partition(":")[2]: int(row["Instances"]) for row in rows})


def tool(session: Session) -> Tool:
    nsys, report = find_nsys(), session.folder / "pairs.nsys-rep"
    flags = ["--trace=nvtx", "--sample=none", "--cpuctxsw=none", f"--output={report}"]
    stats: Command = [nsys, "stats", "-q", "--force-export=true", "-r", "nvtx_sum", "-f", "csv"]
    return Tool(
        "nsys",
        build_pairs(session),
        report,
        Reader([*stats, report], counts),
        launcher=[nsys, "profile", *flags],
        slowdown=200,
        peer=True,
    )
