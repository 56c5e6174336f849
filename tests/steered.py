"""Running programs/controlled.c, from a script or one line at a time."""

import contextlib
import os
import subprocess
from collections import Counter

from harness import list_events

TRACE = "t.nvtl"
MARK = 2


def program(nv):
    return nv.build("controlled.c", "-lnvtxlite")


def play(nv, script, *flags, report="none", status=0):
    """Records a script whose lines end in ";". Returns the finished command."""
    lines = "".join(f"{line.strip()}\n" for line in script.split(";") if line.strip())
    return nv("run", "-r", report, "-o", TRACE, *flags, program(nv), input=lines, status=status)


def marks(trace=TRACE):
    return Counter(event["name"] for event in list_events(trace) if event["kind"] == MARK)


class Steered:
    def __init__(self, process):
        self.process, self.pid = process, process.pid

    def __call__(self, script):
        """Performs the lines, and then says whether recording is on."""
        lines = [line.strip() for line in f"{script};recording".split(";") if line.strip()]
        self.process.stdin.write("".join(f"{line}\n" for line in lines))
        self.process.stdin.flush()
        silent = {"mark", "begin", "end", "sleep", "pool", "child", "category", "end-elsewhere"}
        silent |= {"requests", "slow-request"}
        count = sum(line.split()[0] not in silent for line in lines)
        self.answers = [int(self.process.stdout.readline()) for _ in range(count)]
        return self.answers.pop()


@contextlib.contextmanager
def steer(nv, way, **variables):
    command = [nv.command, "-r", "none"] * (way == "run") + [program(nv)]
    env = {**os.environ, "NVTXLITE_OUTPUT": TRACE, **variables}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=env, **pipes) as process:
        steered = Steered(process)
        steered("")
        yield steered
    assert process.returncode == 0


def rotate(steered):
    """Records until the file has been replaced, and returns how many requests that took."""
    before, count = os.stat(TRACE).st_ino, 0
    while os.stat(TRACE).st_ino == before:
        steered("requests - - 500; sleep 5; flush")
        count += 500
    return count
