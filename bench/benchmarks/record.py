"""What recording costs, beside the peers and a bare ring, against reading the clock twice."""

import sys

from bench import chart
from bench.comparison import OVER_BARE_RING, Comparison
from bench.loads import Tool, counter_is_trusted
from bench.measures import MEASURES, Trial
from bench.session import Failure, Session, Skipped, machine
from bench.table import Table
from bench.tools import ONLY_WHEN_NAMED, makers


def find_tools(session: Session) -> tuple[list[Tool], list[str]]:
    """The tools to run, and a note for each that is skipped."""
    known = makers()
    names = set(session.tools or known.keys() - ONLY_WHEN_NAMED) | {"bare"}
    tools, notes = [], []
    for name, make in known.items():
        try:
            if name in names:
                tools.append(make(session))
        except Skipped as reason:
            if session.tools:
                raise Failure(f"--tools names {name}, which is missing: {reason}") from None
            notes.append(f"Skipped {name}: {reason}")
    return tools, notes


def run(session: Session) -> Table:
    tools, skipped = find_tools(session)
    clock = "the CPU's counter" if counter_is_trusted(session.nvtxlite) else "clock_gettime"
    table = Comparison(
        f"Recording: median (lowest-highest) of {session.rounds} rounds, with the peers in every "
        f"other one. Less is better. The floor is two reads of {clock}.",
        tools,
    )
    # Each measure visits every tool in turn, so that a slow spell of the machine falls on them all.
    for number in range(session.rounds):
        print(f"record: round {number + 1} of {session.rounds}", file=sys.stderr)
        present = [tool for tool in tools if not tool.peer or number % 2 == 0]
        trials = [Trial(session, tool, first=number == 0) for tool in present]
        for name in session.measures or MEASURES:
            for trial in trials:
                for metric, sample in MEASURES[name](trial):
                    table.add(trial.tool.label, metric, sample)

    sizes = "; ".join(f"{tool.label} {tool.count(session.pairs):,}" for tool in tools)
    table.notes.append(f"Pairs in the literal loop, and flat out for memory: {sizes}.")
    table.notes.append(
        f"The targets on the thread and for file size are {OVER_BARE_RING} times the bare ring's, "
        "whose size is zstd over its clock deltas."
    )
    table.notes += ["Every file held exactly the program's ranges.", *skipped]
    if session.chart:
        session.chart.write_text(chart.svg(table, machine()), encoding="utf-8")
    return table
