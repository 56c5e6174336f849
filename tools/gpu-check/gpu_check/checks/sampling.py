"""The options that sample a GPU or follow its memory, on examples/cuda_memory.cu."""

from __future__ import annotations

import math
from statistics import median

from ..check import Context, Failed, Findings, Skipped
from ..claims import Claim, check_trace, claims
from ..machine import doctor_line, facts, native_env
from ..trace import Event, Trace, is_migration
from .tracing import record_native

RATE_SHARE = 0.3
LOW, HIGH = 1 - RATE_SHARE, 1 + RATE_SHARE
METRICS_INTERVAL_MS = 1


def sampled_range(trace: Trace, output: str) -> tuple[Claim, Event]:
    (claim,) = claims(output, "sampled")
    spans = trace.ranges(claim["sampled"])
    if not spans:
        raise Failed(f"the trace has no range '{claim['sampled']}'")
    return claim, spans[0]


def check_tracks(trace: Trace, span: Event, bounds: dict[str, tuple[float, float]]) -> Findings:
    for track, (least, most) in bounds.items():
        value = median(trace.values(track, span) or [math.nan])
        yield least <= value <= most, f"{track} is {value:g}; expected {least:g} to {most:g}"


def nvml(context: Context) -> Findings:
    """`--nvml` and `--cuda-memory-usage`; power against the energy counter."""
    line = doctor_line(facts(context).get("doctor", ""), "nvml")
    if line.startswith("no"):
        raise Skipped(f"doctor says: {line}")
    trace, output = record_native(context, "cuda_memory", flags=["--nvml", "--cuda-memory-usage"])
    yield from check_trace(trace, output)
    claim, span = sampled_range(trace, output)
    in_use = trace.values("memory in use") or [0]
    freed, allocated = max(in_use) - in_use[-1], int(claim["allocated"])
    yield freed == allocated, f"memory in use fell by {freed}, of {allocated}"
    rows = [row for row in trace.report("energy_sum") if row["Range"] == claim["sampled"]]
    watts = sum(float(row["Power (W)"]) for row in rows if int(row["Measured (ns)"]))
    bounds = {
        "utilisation": (80, 100),
        "memory used": (allocated, math.inf),
        "SM clock": (100, 5000),
        "memory clock": (100, 30000),
        "power": (LOW * watts, HIGH * watts),
    }
    yield from check_tracks(trace, span, bounds)


def unified_memory(context: Context) -> Findings:
    """Migrations and page faults of managed memory."""
    flags = ["--unified-memory", "migrations,cpu-faults,gpu-faults"]
    trace, output = record_native(context, "cuda_memory", flags=flags)
    yield from check_trace(trace, output)
    claim, span = sampled_range(trace, output)
    # Records that are stamped by another clock fall outside the program's run.
    first = min(event["start_ns"] for event in [span, *trace.calls])
    timely = [e for e in trace.events if first - 1e9 <= e["start_ns"] <= span["end_ns"] + 1e9]
    managed = int(claim["managed"])
    for way in "Host-to-Device", "Device-to-Host":
        moved = sum(e["args"]["bytes"] for e in timely if is_migration(e) and way in e["name"])
        yield managed <= moved <= 2 * managed, f"{moved} bytes migrated {way}, of {managed}"
    for fault in "CPU page fault", "GPU page fault":
        count = sum(e["name"] == fault for e in timely)
        yield count > 0, f"{count} {fault}s"


def gpu_metrics(context: Context) -> Findings:
    """`--gpu-metrics` against the program's own DRAM traffic. It locks the GPU's clocks."""
    doctor = context.run([context.nvtxlite, "doctor"], native_env(context))
    _, refused, reason = doctor_line(doctor.output, "cupti").partition("no --gpu-metrics: ")
    if refused:
        raise Skipped(reason)
    trace, output = record_native(context, "cuda_memory", flags=["--gpu-metrics"])
    yield from check_trace(trace, output)
    claim, span = sampled_range(trace, output)
    read, written = float(claim["read"]), float(claim["written"])
    bounds = {
        "DRAM read": (LOW * read, HIGH * read),
        "DRAM write": (LOW * written, HIGH * written),
        "L1 hit rate": (0.0, 100.0),
    }
    if trace.samples("L2 traffic"):  # which Turing and the A100 cannot sample
        bounds["L2 hit rate"] = (0, 75)  # at best a write hits what its read fetched
    yield from check_tracks(trace, span, bounds)
    times = [sample["start_ns"] for sample in trace.samples("DRAM read", span)]
    ms = median([b - a for a, b in zip(times, times[1:])] or [math.nan]) / 1e6
    # Turing and the A100 count the interval in cycles, of which there are up to two a nanosecond.
    yield 0.45 <= ms / METRICS_INTERVAL_MS <= HIGH, f"samples are {ms:.3f} ms apart"
    rates = [
        float(value)
        for row in trace.report("kernels")
        for column, value in row.items()
        if column.startswith("DRAM Read") and value[:1].isdigit()
    ]
    share = max(rates, default=0) / read
    yield LOW <= share <= HIGH, f"`kernels` finds {share:.0%} of the DRAM reads"
