"""pool.py METHOD annotated|silent: 40 tasks on four workers; the parent may never call NVTX."""

import multiprocessing
import os
import sys

import nvtx

shared = {}


def remember(barrier):
    shared["barrier"] = barrier


def task(_):
    with nvtx.annotate("task"):
        shared["barrier"].wait(60)  # so that every worker gets its share
        for _ in range(10):
            with nvtx.annotate("step", domain="work"):
                pass
    return os.getpid()


if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    annotated = sys.argv[2] == "annotated"
    if annotated:
        nvtx.push_range("parent")
    # Leaving the block kills the workers with SIGTERM, as it does in most programs.
    with context.Pool(4, remember, [context.Barrier(4)]) as pool:
        print(len(set(pool.map(task, range(40), chunksize=1))))
    if annotated:
        nvtx.pop_range()
