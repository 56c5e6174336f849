"""What `record` measures. Each measure runs one tool, and yields samples for its metrics."""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from bench import processes
from bench.loads import (
    Run,
    Tool,
    build_pairs,
    command_for,
    figures_in,
    floor_in,
    instructions_of_a_pair,
    record,
    verified,
)
from bench.session import Session
from bench.table import Metric

Samples = Iterator[tuple[Metric, float]]

# Those in SET_BY_BARE_RING, below, get their targets in comparison.py.
FLOOR = Metric("Floor, ns", 1)
LITERAL = Metric("Literal name, x floor", 2)
ELAPSED = Metric("Literal name, with waits, x floor", 2)
REGISTERED = Metric("Registered name, x floor", 2)
RUN_TIME = Metric("Name built at run time, x floor", 2)
THREADS = Metric("Two threads, x floor", 2)
INSTRUCTIONS = {
    "literal": Metric("Literal name, instructions", 0, spread=False),
    "registered": Metric("Registered name, instructions", 0, spread=False),
    "run-time": Metric("Name built at run time, instructions", 0, spread=False),
}
ALL_CPU = Metric("All CPU to the closed file, x floor", 2, target=2)
BYTES = Metric("File size, bytes a pair", 2)
READING = Metric("Statistics from the file, x floor", 2, target=0.7)
ONE_PAIR = Metric("Program of one pair, x no tool", 1, target=3)
ONE_PAIR_MS = Metric("Program of one pair, ms", 1)
QUIET = Metric("Added memory, quiet, MiB", 1, target=8, summary=max, spread=False)
FLAT_OUT = Metric("Added memory, flat out, MiB", 1, target=40, summary=max, spread=False)
REAL_THREADS = Metric("Realistic load, on the threads, ns a pair", 0)
REAL_CPU = Metric("Realistic load, all CPU, ns a pair", 0)
REAL_BYTES = Metric("Realistic load, bytes a pair", 2)
P999 = Metric("Push, p99.9, ns", 0)
FLOOR_P999 = Metric("Clock alone, p99.9, ns", 0)
WORST = Metric("Worst push, us", 0)
FLOOR_WORST = Metric("Worst of the clock alone, us", 0)

# In the order of the table.
METRICS = [FLOOR, LITERAL, ELAPSED, REGISTERED, RUN_TIME, THREADS, *INSTRUCTIONS.values()]
METRICS += [ALL_CPU, BYTES, READING]
METRICS += [ONE_PAIR, ONE_PAIR_MS, QUIET, FLAT_OUT, REAL_THREADS, REAL_CPU, REAL_BYTES]
METRICS += [P999, FLOOR_P999, WORST, FLOOR_WORST]
# Nobody leads in these. Most peers' memory grows with the pairs, of which they record fewer.
CONTEXT = [FLOOR, ONE_PAIR_MS, FLAT_OUT, FLOOR_P999, FLOOR_WORST, *INSTRUCTIONS.values()]
SET_BY_BARE_RING = [LITERAL, ELAPSED, REGISTERED, RUN_TIME, THREADS, BYTES]

QUIET_PAIRS = 100
STARTS = 15
COUNTED_PAIRS = 20_000


def untimed_cpu(usage: processes.Usage) -> float:
    """Of the whole tree, beyond what the program timed itself."""
    figures = figures_in(usage.stdout)
    return usage.cpu_ns - sum(figures.get(f"{part}_ns", 0) for part in ("cpu", "baseline", "setup"))


@dataclass
class Trial:
    """One tool in one round."""

    session: Session
    tool: Tool
    first: bool
    startup: Run | None = None

    def run(self, load: str, slowdown: int = 1) -> Run:
        return record(self.tool, load, self.tool.count(self.session.pairs, slowdown))

    def peer_startup(self) -> Run:
        self.startup = self.startup or record(self.tool, "plain", 1)
        return self.startup

    def cpu_elsewhere(self, run: Run, alone: float = 0) -> float:
        """What the tool used off the timed threads, where the program `alone` uses so much.

        A peer records fewer pairs, so its start-up would weigh more than ours. It goes free.
        """
        startup = self.peer_startup().usage.cpu_ns if self.tool.peer else 0
        return max(untimed_cpu(run.usage) - alone - startup, 0)


def literal(trial: Trial) -> Samples:
    run, tool = trial.run("literal"), trial.tool
    yield FLOOR, floor_in(run.figures)
    yield LITERAL, run.floors(run.figures["cpu_ns"])
    yield ELAPSED, run.floors(run.figures["loop_ns"])
    if tool.reader:
        yield ALL_CPU, run.floors(run.figures["cpu_ns"] + trial.cpu_elsewhere(run))
        opening = trial.peer_startup().reading_ns if tool.peer else 0
        yield READING, run.floors(run.reading_ns - opening)
    else:
        saving = replace(tool, env=tool.env | {"BARE_RING_DELTAS": str(tool.output)})
        run = record(saving, "literal", run.pairs)
    yield BYTES, run.file_bytes / run.pairs


def on_the_thread(load: str, metric: Metric) -> Callable[[Trial], Samples]:
    def measure(trial: Trial) -> Samples:
        run = trial.run(load, slowdown=2)
        yield metric, run.floors(run.figures["cpu_ns"])

    return measure


def instructions(trial: Trial) -> Samples:
    """The same on every x86-64 CPU, so once is enough."""
    if trial.first and not trial.tool.launcher and not trial.tool.peer:
        for load, metric in INSTRUCTIONS.items():
            yield metric, instructions_of_a_pair(trial.tool, load, COUNTED_PAIRS)


def start(trial: Trial) -> Samples:
    if not trial.tool.reader:
        return
    program, alone, recorded = build_pairs(trial.session), list[int](), list[int]()
    while len(alone) < STARTS:
        alone.append(processes.run([program, "plain", "1"], {}).elapsed_ns)
        if sum(recorded) < 0.2e9:
            trial.startup = run = record(trial.tool, "plain", 1)
            recorded.append(run.figures.get("recording_ns", run.usage.elapsed_ns))
    yield ONE_PAIR, statistics.median(recorded) / statistics.median(alone)
    yield ONE_PAIR_MS, statistics.median(recorded) / 1e6


def memory(trial: Trial) -> Samples:
    tool, shared = trial.tool, trial.session.shared_folder
    if not tool.reader or (tool.peer and not trial.first):
        return
    alone = processes.run_sampled([build_pairs(trial.session), "quiet", "20"], {}, shared)
    many = tool.count(trial.session.pairs)
    for metric, load, count in (QUIET, "quiet", QUIET_PAIRS), (FLAT_OUT, "plain", many):
        usage = processes.run_sampled(command_for(tool, load, count), tool.env, shared)
        verified(tool, load, usage)
        yield metric, (usage.peak_bytes - alone.peak_bytes) / 2**20


def realistic(trial: Trial) -> Samples:
    if not trial.tool.reader:
        return
    run = trial.run("realistic", slowdown=40)
    added = run.figures["cpu_ns"] - run.figures["baseline_ns"]
    yield REAL_THREADS, added / run.pairs
    alone = untimed_cpu(processes.run([build_pairs(trial.session), "realistic", "1"], {}))
    yield REAL_CPU, (added + trial.cpu_elsewhere(run, alone)) / run.pairs
    yield REAL_BYTES, run.file_bytes / run.pairs


def tail(trial: Trial) -> Samples:
    figures = trial.run("tail", slowdown=4).figures
    yield P999, figures["push_p999_ns"]
    yield FLOOR_P999, figures["floor_p999_ns"]
    yield WORST, figures["push_worst_ns"] / 1e3
    yield FLOOR_WORST, figures["floor_worst_ns"] / 1e3


MEASURES: dict[str, Callable[[Trial], Samples]] = {
    "start": start,
    "literal": literal,
    "registered": on_the_thread("registered", REGISTERED),
    "run-time": on_the_thread("run-time", RUN_TIME),
    "threads": on_the_thread("threads", THREADS),
    "instructions": instructions,
    "memory": memory,
    "realistic": realistic,
    "tail": tail,
}
