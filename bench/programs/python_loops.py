"""Prints the CPU nanoseconds that the thread takes for each range, by case and package."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import nvtx  # type: ignore[import-untyped]
import nvtxlite

COUNT = int(sys.argv[1])
SLICES = 10  # the packages take turns, so that a busy spell falls on both


def plain(annotate: Any, count: int) -> None:
    for _ in range(count):
        with annotate("plain"):
            pass


def styled(annotate: Any, count: int) -> None:
    for i in range(count):
        with annotate("styled", domain="bench", color="red", category="kind", payload=i):
            pass


def in_function(annotate: Any, count: int) -> None:
    def step() -> None:
        with annotate("in_function"):
            pass

    for _ in range(count):
        step()


def decorator(annotate: Any, count: int) -> None:
    step = annotate("decorator")(lambda argument: None)
    for i in range(count):
        step(i)


def measure(case: Callable[[Any, int], None]) -> dict[str, float]:
    times = {"ours": 0.0, "theirs": 0.0}
    for _ in range(SLICES):
        for label, annotate in ("ours", nvtxlite.range), ("theirs", nvtx.annotate):
            start = time.thread_time_ns()
            case(annotate, COUNT // SLICES)
            times[label] += (time.thread_time_ns() - start) / COUNT
    return times


json.dump(
    {case.__name__: measure(case) for case in (plain, styled, in_function, decorator)}, sys.stdout
)
