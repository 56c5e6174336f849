"""NVIDIA Nsight Systems, tracing NVTX and nothing else."""

import csv
import os
import shutil

from bench.session import Failure, Recorder, Session, Skipped, output_of


def find_nsys() -> str:
    named = os.environ.get("NVTXLITE_TEST_NSYS")
    nsys = shutil.which(named or "nsys")
    if named and not nsys:
        raise Failure(f"NVTXLITE_TEST_NSYS is {named}, which is no program; correct or unset it")
    if not nsys:
        raise Skipped("put it on the PATH, or name it in NVTXLITE_TEST_NSYS")
    return nsys


def recorders(session: Session) -> list[Recorder]:
    nsys = find_nsys()
    report = session.folder / "pairs.nsys-rep"

    def counts() -> dict[str, int]:
        text = output_of(
            nsys, "stats", "-q", "--force-export=true", "-r", "nvtx_sum", "-f", "csv", report
        )
        rows = csv.DictReader(line for line in text.splitlines() if "," in line)
        return {row["Range"].removeprefix(":"): int(row["Instances"]) for row in rows}

    flags = ["--trace=nvtx", "--sample=none", "--cpuctxsw=none", f"--output={report}"]
    return [Recorder("nsys", report, counts, launcher=[nsys, "profile", *flags], slowdown=40)]
