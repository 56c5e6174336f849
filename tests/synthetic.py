"""Traces with exact times, written through the public writer.

trace = Trace(nv); main = trace.thread(); main.range("work", 10, 30); path = trace.save()
"""

import os
from pathlib import Path

from harness import execute

KINDS = {
    "push": 0, "pop": 1, "mark": 2, "start": 3, "end": 4, "create": 5, "acquire": 6, "failed": 7,
    "acquired": 8, "release": 9, "destroy": 10, "note": 16, "loss": 17, "stall": 32, "api": 33,
    "kernel": 34, "memcpy": 35, "memset": 36,
}  # fmt: skip
SLOTS = {
    "payload": 0, "id": 1, "counter_names": 3, "severity": 0, "count": 0, "correlation": 0,
    "tid": 1, "device": 1, "stream": 3, "spelling": 16, "bytes": 17, "copy_kind": 18,
}  # fmt: skip
FIRST_COUNTER = 8
UNKNOWN = 2**64 - 1


def word(value):
    return str(value) if isinstance(value, int) else "x" + os.fsencode(value).hex()


class Thread:
    def __init__(self, lines, index, tid):
        self.lines, self.index, self.tid = lines, index, tid

    def add(self, kind, start, name="", end=None, domain="", counters=None, **fields):
        slots = {SLOTS[field]: value for field, value in fields.items()}
        if counters:
            slots[SLOTS["counter_names"]] = "\n".join(counters)
            slots.update(enumerate(counters.values(), FIRST_COUNTER))
        values = [self.index, KINDS[kind], start, start if end is None else end, name, domain]
        values += [item for pair in slots.items() for item in pair]
        self.lines.append(" ".join(["E", *map(word, values)]))

    def range(self, name, start, end, domain=""):
        self.add("push", start, name, domain=domain)
        self.add("pop", end, domain=domain)

    def launch(self, time, correlation):
        self.add("api", time, "cudaLaunchKernel", time + 1, correlation=correlation, tid=self.tid)


class Trace:
    def __init__(self, nv):
        self.nv, self.lines, self.processes, self.threads = nv, [], 0, 0

    def process(self, pid=100, name="program"):
        self.lines.append(f"P {pid} {word(name)}")
        self.processes += 1

    def thread(self, tid=None):
        """A new thread of the last process."""
        if not self.processes:
            self.process()
        tid = 100 + self.threads if tid is None else tid
        self.lines.append(f"T {self.processes - 1} {tid}")
        self.threads += 1
        return Thread(self.lines, self.threads - 1, tid)

    def save(self, path="t.nvtl"):
        program = self.nv.build("make_trace.c", "-lnvtxlite-trace")
        execute([program, path], input="".join(line + "\n" for line in self.lines))
        return Path(path)
