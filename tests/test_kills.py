"""Kills at random times and at named points, checked against what the program acknowledged.

Each case follows from its seed, apart from timing. scripts/kill-test runs many more of them.
"""

import mmap
import os
import random
import signal
import time
from pathlib import Path

import pytest
from launching import TRACE, alive, finish, wait_for, warnings, whole

KILLS = int(os.environ.get("NVTXLITE_TEST_KILLS", "42"))
WRITING = ["before-chunk", "inside-chunk", "after-chunk", "after-commit"]
CLOSING = ["before-header", "after-header", "removing-arena"]
ROTATING = ["before-rotation", "after-rotation"]
PLANS = ["group", "one process", "drainer", "growing-ring", *WRITING, *ROTATING, *CLOSING, "reader"]


class Victim:
    def __init__(self, launch, way, rng, env):
        self.launch, self.way = launch, way
        self.workers = range(2 * rng.choice([1, 1, 3]))
        Path("board").write_bytes(bytes(4096))
        with open("board", "r+b") as file:
            self.board = memoryview(mmap.mmap(file.fileno(), 0)).cast("Q")
        env = {"NVTXLITE_BUFFER": rng.choice(["128K", "1M", "32M"]), **env}
        if rng.random() < 0.3 or env["KILL_POINT"] in ROTATING:
            env["NVTXLITE_KEEP"] = "20KB"
        pause = rng.choice([100, 1000, 5000])
        self.process = launch.start(way, "victim", "board", len(self.workers) // 2, pause, env=env)

    def pids(self):
        return [self.board[2 + 2 * worker] for worker in self.workers]

    def acknowledged(self, worker):
        return self.board[1 + 2 * worker]

    def end(self):
        self.board[0] = 1
        assert "dropped" not in finish(self.process)
        wait_for(lambda: not any(map(alive, self.pids())), "the workers to end")


def strike(victim, plan, rng):
    """Returns once something has been killed."""
    if plan in WRITING + ROTATING or plan == "growing-ring":
        wait_for(Path("killed").exists, plan)
        return
    wait_for(lambda: all(victim.pids()), "the workers to start")
    time.sleep(rng.random() ** 3 / 10)
    if plan in ("group", "reader"):
        number = rng.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
        if plan == "reader":  # leave the closing to it
            os.killpg(victim.process.pid, signal.SIGSTOP)
            victim.launch.kill_helpers()
        os.killpg(victim.process.pid, signal.SIGKILL if plan == "reader" else number)
    elif plan == "one process":
        os.kill(rng.choice(victim.pids()), signal.SIGKILL)
    elif plan == "drainer" and victim.way == "run":
        victim.process.kill()
    elif plan == "drainer":
        victim.launch.kill_helpers()
    else:
        victim.end()
        assert Path("killed").exists()


@pytest.mark.parametrize("seed", range(KILLS))
def test_every_acknowledged_range_is_there_once(nv, launch, seed):
    rng = random.Random(seed)
    plan = PLANS[seed % len(PLANS)]
    way = ["run", "injected", "linked"][seed // len(PLANS) % 3]
    count = 1 if plan in CLOSING else rng.randint(1, 4)
    env = launch.faults(KILL_POINT=plan, KILL_COUNT=count)
    victim = Victim(launch, way, rng, env)
    strike(victim, plan, rng)
    if plan not in CLOSING:
        time.sleep(rng.random() / 30)  # survivors go on
        victim.end()
    if plan == "reader":
        point = rng.choice(WRITING + CLOSING)
        nv("info", TRACE, env=launch.faults(KILL_POINT=point, KILL_COUNT=1), status=-signal.SIGKILL)

    info, counts = nv.info(TRACE), nv.counts(TRACE)
    assert whole(info), info
    for worker in victim.workers:
        outer, inner = (counts.get(f":{worker} {name}", 0) for name in ("outer", "inner"))
        assert victim.acknowledged(worker) <= outer <= inner <= victim.acknowledged(worker) + 1
    assert info["open_ranges"] <= 3 * len(victim.workers)
    assert counts.get(":life", 0) + info["open_ranges"] >= sum(map(bool, victim.pids()))
    assert not warnings(info)
