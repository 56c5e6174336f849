"""Tasks and generators on several threads use ranges in every way, in a seeded order."""

import asyncio
import contextlib
import itertools
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import nvtxlite

SHARED = nvtxlite.range("shared")
USES = itertools.count(1)


@contextlib.contextmanager
def by_generator(span):
    with span:
        yield


class ByClass:
    def __init__(self, span):
        self.span = span

    def __enter__(self):
        self.span.__enter__()

    def __exit__(self, *details):
        self.span.__exit__(*details)


def begin(dice, suspends):
    """Returns the function that makes this use's marks, and a range."""
    use = next(USES)
    span = dice.choice([SHARED, nvtxlite.range("own"), nvtxlite.range("own", domain="other")])
    nvtxlite.mark("before", payload=use, category=int(suspends))
    return lambda name: nvtxlite.mark(name, payload=use), span


def dress(dice, span):
    return dice.choice([span, by_generator(span), ByClass(span)])


def plain(dice, depth):
    mark, span = begin(dice, False)
    with dress(dice, span):
        mark("entered")
        if depth:
            plain(dice, depth - 1)
        mark("leaving")
    mark("after")


def generator(dice):
    mark, span = begin(dice, True)
    with contextlib.ExitStack() as stack:
        stack.enter_context(dress(dice, span))
        mark("entered")
        yield
        mark("leaving")
    mark("after")


async def task(dice, depth):
    async def body():
        mark("entered")
        next(steps := generator(dice))
        for _ in range(dice.randrange(3)):
            await asyncio.sleep(0)
            plain(dice, dice.randrange(2))
        if depth:
            await task(dice, depth - 1)
        mark("leaving")
        return steps

    mark, span = begin(dice, True)
    way = dice.randrange(3)
    if way == 0:
        async with span:
            steps = await body()
    elif way == 1:
        with dress(dice, span):
            steps = await body()
    else:
        steps = await span(body)()
    mark("after")
    list(steps)


async def tasks(seed):
    dice = random.Random(seed)
    await asyncio.gather(*(task(dice, dice.randrange(3)) for _ in range(20)))


sys.setswitchinterval(1e-5)
with ThreadPoolExecutor(3) as pool:
    list(pool.map(asyncio.run, [tasks(f"{sys.argv[1]} {i}") for i in range(3)]))
