"""A range, its GPU work and its CPU counters, in one timeline."""

from __future__ import annotations

from ..check import Context, Findings, Skipped
from ..claims import check_trace, claims
from ..machine import doctor_line, facts
from .tracing import record_native

# Sandboxes count CPU time in ticks of 10 ms, and a task's clock includes time stolen by a host.
CPU_TIME_SHARE = 0.2
CPU_TIMES = ("os::CPU-TIME", "perf::TASK-CLOCK")


def check_counters(context: Context, asked: str, expected: list[str]) -> Findings:
    trace, output = record_native(context, "scenarios", "counted", flags=["-e", asked])
    yield from check_trace(trace, output)
    (claim,) = claims(output, "counted")
    spans = trace.ranges(claim["counted"])
    for name in expected:
        value = spans[0]["args"].get(name) if spans else None
        if not isinstance(value, int):
            yield False, f"the range's {name} is {value or 'missing'}"
        elif name in CPU_TIMES:
            close = abs(value / 1e6 / float(claim["cpu_ms"]) - 1) <= CPU_TIME_SHARE
            yield close, f"{name} is {value / 1e6:.1f} ms; the program says {claim['cpu_ms']}"
        else:
            yield value > 0, f"{name} is {value}"


def operating_system(context: Context) -> Findings:
    """NVTX, CUPTI and `-e os` in one timeline."""
    return check_counters(context, "os", ["os::CPU-TIME"])


def papi(context: Context) -> Findings:
    """NVTX, CUPTI and PAPI in one timeline."""
    line = doctor_line(facts(context).get("doctor", ""), "papi")
    events: list[str] = [
        name for name in ("perf::TASK-CLOCK", "PAPI_TOT_INS") if name in line.split()
    ]
    if not line.startswith("ok") or not events:
        raise Skipped(f"PAPI counts nothing here; doctor says: {line or 'nothing'}")
    return check_counters(context, ",".join(events), events)
