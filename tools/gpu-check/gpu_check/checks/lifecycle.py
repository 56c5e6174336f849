"""Recordings that begin late, cover only a window, fork, or end abruptly."""

from __future__ import annotations

import os
import signal

from ..check import Context, Findings
from ..claims import check_claims, check_trace, claims
from ..machine import native_env
from .tracing import record_native

KILLED = 128 + signal.SIGKILL
STRICT_FAILURE = 2


def check_window(context: Context, scenario: str, capture_range: str) -> Findings:
    flags = ["--capture-range", capture_range]
    trace, output = record_native(context, "scenarios", scenario, flags=flags)
    yield from check_trace(trace, output)
    inside = sum(int(claim["kernels"]) for claim in claims(output, "range"))
    yield trace.info["kernels"] == inside, f"{trace.info['kernels']} kernels in all, of {inside}"


def capture_range(context: Context) -> Findings:
    """`--capture-range NAME` keeps exactly the kernels of that range."""
    return check_window(context, "capture-range", "window")


def profiler_api(context: Context) -> Findings:
    """`--capture-range cudaProfilerApi` keeps exactly those between the two calls."""
    return check_window(context, "profiler-api", "cudaProfilerApi")


def late_attach(context: Context) -> Findings:
    """With only NVTX_INJECTION64_PATH, recording starts after CUDA, and says so."""
    env = {
        "NVTX_INJECTION64_PATH": str(next(context.prefix.glob("lib*/libnvtxlite.so"))),
        "NVTXLITE_OUTPUT": "trace.nvtl",
        "NVTXLITE_CUPTI_DUMP": os.path.abspath("trace.cupti"),
        **native_env(context),
    }
    ended = context.run([context.program("scenarios"), "late-attach"], env).expect(0)
    trace = context.trace()
    expected = len(trace.warnings) == 1 and "attached late" in trace.warnings[0]
    yield expected, f"warnings, of which one should be the late attach: {trace.warnings}"
    yield from check_claims(trace, ended.output)


def reset(context: Context) -> Findings:
    """Work before and after cudaDeviceReset()."""
    return check_trace(*record_native(context, "scenarios", "reset"))


def fork(context: Context) -> Findings:
    """A child forked before CUDA starts, and one forked after."""
    return check_trace(*record_native(context, "scenarios", "fork"))


def exit_at_once(context: Context) -> Findings:
    """_exit() straight after a kernel loses nothing."""
    return check_trace(*record_native(context, "scenarios", "_exit"))


def abort(context: Context) -> Findings:
    """Nor does abort()."""
    command = context.program("scenarios"), "abort"
    ended = context.record(command, env=native_env(context)).expect(128 + signal.SIGABRT)
    trace = context.trace()
    yield not trace.lost, f"{trace.lost or 0} events were lost"
    yield from check_claims(trace, ended.output)


def check_ending(context: Context, scenario: str, status: int) -> Findings:
    """Older work must be in the trace. The last may be missing, if that is reported."""
    # The shell succeeds if the program ends as it should, which leaves the verdict to --strict.
    command = "sh", "-c", f'"$0" "$1"; test $? = {status}', context.program("scenarios"), scenario
    ended = context.record(command, ["--strict"], native_env(context)).expect(0, STRICT_FAILURE)
    trace = context.trace()
    yield from check_claims(trace, ended.output)
    wanted = STRICT_FAILURE if trace.lost or trace.warnings else 0
    yield ended.status == wanted, f"--strict exits {ended.status}, and should exit {wanted}"
    launched = sum(int(claim["kernels"]) for claim in claims(ended.output, "range"))
    yield None, f"{len(trace.work)} of {launched} kernels kept; lost: {trace.lost or 'none'}"


def unfinished(context: Context) -> Findings:
    """exit() while a kernel is running: it has times, or is a loss."""
    return check_ending(context, "unfinished", 0)


def sigkill(context: Context) -> Findings:
    """SIGKILL straight after a kernel: nothing is lost silently."""
    return check_ending(context, "sigkill", KILLED)


def sigkill_busy(context: Context) -> Findings:
    """SIGKILL on a GPU that never idles: work that is three seconds old is kept."""
    return check_ending(context, "sigkill-busy", KILLED)
