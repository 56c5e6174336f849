"""The clock, and what recording costs. Each cost is a ratio to a baseline of the same run."""

from __future__ import annotations

import re
import time
from pathlib import Path
from statistics import median

from ..check import Context, Ended, Failed, Findings, Skipped
from ..claims import check_complete, claims
from ..machine import libcupti

CLOCK_SHARE = 0.001
# Over two reads of the CPU's counter. It catches a slow path, such as a system call for the time;
# the benchmarks have the tight target.
PAIR_LIMIT = 3.0
LAUNCH_TARGET = 1.05  # over the bare client
BURSTS, MOST_ROUNDS, ROUNDS_S = 400, 7, 30


def figures(ended: Ended) -> dict[str, int]:
    lines = re.findall(r"^(\w+) (\d+)$", ended.expect(0).output, re.MULTILINE)
    return {name: int(value) for name, value in lines}


def clock(context: Context) -> Findings:
    """A range lasts as long as the system's clock says."""
    ended = context.record([context.program("ranges"), "clock"], ["-t", "nvtx"]).expect(0)
    trace = context.trace()
    yield from check_complete(trace)
    (claim,) = claims(ended.output, "clock")
    ms = sum(span["duration_ns"] for span in trace.ranges(claim["clock"])) / 1e6
    least, most = int(claim["least_ns"]) / 1e6, int(claim["most_ns"]) / 1e6
    close = least * (1 - CLOCK_SHARE) <= ms <= most * (1 + CLOCK_SHARE)
    yield close, f"the range lasts {ms:.3f} ms; the program says {least:.3f} to {most:.3f}"


def pair(context: Context) -> Findings:
    """A push and its pop, beside two reads of the CPU's counter."""
    ended = context.record([context.program("ranges"), "pairs"], ["-t", "nvtx"]).expect(0)
    trace = context.trace()
    trace.path.unlink()  # large, and says no more than its info
    yield from check_complete(trace)
    slices = claims(ended.output, "pairs")
    made = sum(int(one["pairs"]) for one in slices)
    yield trace.info["ranges"] == made, f"{trace.info['ranges']} ranges, of {made}"
    cost, floor = (
        median(int(one[key]) / int(one["pairs"]) for one in slices) for key in ("ns", "floor_ns")
    )
    source = trace.info["process_list"][0]["clock"]
    yield None, f"a pair takes {cost:.1f} ns and two reads {floor:.1f} ns; the clock is {source}"
    yield cost <= PAIR_LIMIT * floor, f"a pair costs {cost / floor:.2f}x, of at most {PAIR_LIMIT}x"


def launch(context: Context) -> Findings:
    """A kernel launch: untraced, under a bare CUPTI client, and recorded."""
    command = [str(context.program("launches")), str(BURSTS)]
    library = libcupti(context)
    if not library:
        raise Skipped("doctor named no libcupti for the bare client")
    client = {"CUDA_INJECTION64_PATH": str(context.program("bare_cupti.so")), "LD_PRELOAD": library}
    recorder = [str(context.nvtxlite), "run", "-r", "none", "-o", "trace.nvtl"]
    recorder += ["--cupti-library", library, "--"]  # and no dump, which would cost time

    rounds: list[list[float]] = []
    deadline = time.monotonic() + ROUNDS_S
    while len(rounds) < MOST_ROUNDS and time.monotonic() < deadline:
        Path("trace.nvtl").unlink(missing_ok=True)
        runs = [
            figures(context.run(command)),
            figures(context.run(command, client)),
            figures(context.run(recorder + command)),
        ]
        if not all(run["devices"] for run in runs):
            raise Failed("the program finds no GPU")
        launched, seen = runs[0]["launched"], runs[1].get("kernels", 0)
        kept = context.trace().info["kernels"]
        if not launched == seen == kept:
            raise Failed(f"of {launched} kernels, the bare client saw {seen} and the trace {kept}")
        rounds.append([run["loop_ns"] / run["timed"] for run in runs])
    Path("trace.nvtl").unlink()

    untraced, bare, ours = (median(costs) for costs in zip(*rounds))
    yield None, f"{untraced:.0f} ns untraced, {bare:.0f} under the bare client, {ours:.0f} recorded"
    ratios = sorted(ours / bare for _, bare, ours in rounds)
    ratio, spread = median(ratios), f"{ratios[0]:.2f} to {ratios[-1]:.2f} in {len(ratios)} rounds"
    yield None, f"{ratio:.3f}x the bare client ({spread})"
    yield ratio <= LAUNCH_TARGET, f"a launch costs {ratio:.3f}x, of at most {LAUNCH_TARGET}x"
