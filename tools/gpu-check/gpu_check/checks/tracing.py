"""Ordinary CUDA programs, recorded with the default options."""

from __future__ import annotations

from ..check import Command, Context, Failed, Findings
from ..claims import check_trace
from ..machine import native_env
from ..trace import Trace


def record_native(context: Context, *command: str, flags: Command = ()) -> tuple[Trace, str]:
    """Records one of gpu-check's own programs, which must succeed. Also returns its output."""
    program = context.program(command[0])
    ended = context.record([program, *command[1:]], flags, native_env(context)).expect(0)
    return context.trace(), ended.output


def first_kernel(context: Context) -> Findings:
    """The smallest CUDA program, alone and then recorded."""
    alone = context.run([context.program("scenarios"), "plain"])
    if alone.status:
        raise Failed(f"CUDA fails even without nvtxlite: {alone.last_error}")
    trace, output = record_native(context, "scenarios", "plain")
    yield from check_trace(trace, output)
    for note in trace.info["notes"]:
        if note["severity"] == "note":
            yield None, note["text"]


def streams(context: Context) -> Findings:
    """Overlapping copies and kernels, a graph and a burst, against CUDA events."""
    yield from check_trace(*record_native(context, "cuda_streams"))


def events(context: Context) -> Findings:
    """An event's record on one stream is joined to the wait for it on another."""
    trace, output = record_native(context, "scenarios", "events")
    yield from check_trace(trace, output)


def flood(context: Context) -> Findings:
    """A full command buffer is shown, and CUPTI's overhead is neither a loss nor a stall."""
    trace, output = record_native(context, "scenarios", "flood")
    yield from check_trace(trace, output)
