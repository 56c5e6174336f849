"""Ordinary CUDA programs, recorded with the default options."""

from __future__ import annotations

from typing import Any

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

    def found(name: str, kind: str) -> list[dict[str, Any]]:
        events = [event for event in trace.events if event["kind"] == kind]
        return [event["args"] for event in trace.launched_in(name, events)]

    records, waits = found("produce", "cuda_event"), found("consume", "cuda_sync")
    counted = len(records) == len(waits) == 1
    yield counted, f"{len(records)} event records and {len(waits)} stream waits, of 1 each"
    if not counted:
        return
    ids = [(args.get("event_id"), args.get("sync_id")) for args in records + waits]
    same = ids[0] == ids[1] and ids[0][0] is not None
    yield same, f"the record has the event and sync ids {ids[0]}, and the wait {ids[1]}"
    for name, args in ("produce", records[0]), ("consume", waits[0]):
        streams = [kernel["stream"] for kernel in found(name, "kernel")]
        stream = args.get("stream")
        yield (
            streams == [stream],
            f"{name}: stream {stream} has the event, and {streams} the kernel",
        )


def flood(context: Context) -> Findings:
    """A full command buffer is shown, and CUPTI's overhead is neither a loss nor a stall."""
    trace, output = record_native(context, "scenarios", "flood")
    yield from check_trace(trace, output)
    overheads = [event for event in trace.events if event["kind"] == "cuda_overhead"]
    full = sum(event["name"] == "Command Buffer Full" for event in overheads)
    yield full > 0, f"{full} of {len(overheads)} overhead records are of a full command buffer"
    stalls = [event for event in trace.events if event["track"].endswith("recorder stalls")]
    spans = {(event["start_ns"], event["end_ns"]) for event in overheads}
    both = sum((event["start_ns"], event["end_ns"]) in spans for event in stalls)
    yield not both, f"{both} overhead records also count as stalls"
