"""python_reads.py READS.so TURNS EVENT - the ns of a read in each turn, from C and Python."""

import ctypes
import json
import sys
import time
from collections.abc import Callable
from itertools import repeat

from nvtxlite import papi

CALLS = 2000


def turns(helper: ctypes.CDLL, count: int, event: str) -> dict[str, list[float]]:
    bare, handle, value = ctypes.CDLL(papi.library), ctypes.c_int(-1), ctypes.c_longlong()
    failed = (
        bare.PAPI_create_eventset(ctypes.byref(handle))
        or bare.PAPI_add_named_event(handle, event.encode())
        or bare.PAPI_start(handle)
    )
    counters = papi.EventSet(event)
    counters.start()
    out = counters.read() * 0
    kept: list[object] = []

    def from_c() -> None:
        if helper.read_often(bare.PAPI_read, handle, ctypes.c_long(CALLS), ctypes.byref(value)):
            sys.exit("PAPI_read failed")

    def new_array() -> None:
        for _ in repeat(None, CALLS):
            counters.read()

    def kept_array() -> None:
        kept.clear()
        for _ in repeat(None, CALLS):
            kept.append(counters.read())

    def given_array() -> None:
        for _ in repeat(None, CALLS):
            counters.read(out)

    loops: dict[str, Callable[[], None]] = {
        "C": from_c,
        "read()": new_array,
        "read(out)": given_array,
        "read(), all kept": kept_array,
    }
    times: dict[str, list[float]] = {name: [] for name in loops}
    for _ in range(count):
        for name, loop in loops.items():
            start = time.thread_time_ns()
            loop()
            times[name].append((time.thread_time_ns() - start) / CALLS)
    if failed or not value.value or not out[0]:
        sys.exit(f"{event} did not advance")
    return times


library, count, event = sys.argv[1:]
print(json.dumps(turns(ctypes.CDLL(library), int(count), event) if papi.can_count(event) else {}))
