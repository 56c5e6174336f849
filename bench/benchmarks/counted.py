"""What a counted range costs its thread, against two bare PAPI_read calls."""

from bench import processes
from bench.loads import floor_ns, loop_ns
from bench.session import Command, Failure, Session, output_of
from bench.table import Metric, Table

SLOWDOWN = 200  # a system call or two at each end
EVENTS = ["perf::TASK-CLOCK", "perf::INSTRUCTIONS"]

RANGE = Metric("Range, ns", 0)
READS = Metric("Two reads, ns", 0)
RATIO = Metric("Range, x (1.1 reads + 2 floors)", 2, target=1)


def range_ns(session: Session, event: str, pairs: int) -> float:
    trace = session.folder / "counted.nvtl"
    run: Command = [session.nvtxlite, "run", "--strict", "-t", "nvtx", "-r", "none", "-o", trace]
    command: Command = [*run, "-e", event, session.compile("counted", "-lpapi"), str(pairs)]
    cost = loop_ns(processes.run(command, {}).stdout) / pairs
    report = session.report("counter_sum", "csv", trace)
    rows = [line.split(",") for line in report.splitlines() if ",work," in line]
    if not rows or any(row[6] != str(pairs) for row in rows):
        raise Failure(f"not every range has a count of {event}:\n{report}")
    return cost


def run(session: Session) -> Table:
    table = Table(
        f"Counted ranges, CPU time: median (lowest-highest) of {session.rounds}.",
        [RANGE, READS, RATIO],
    )
    pairs = max(session.pairs // SLOWDOWN, 1)

    def bare(event: str) -> float:
        return loop_ns(output_of(session.compile("counted", "-lpapi"), str(pairs), event)) / pairs

    events = [event for event in EVENTS if session.only in event and bare(event)]
    table.notes += [
        f"{event} does not count here."
        for event in EVENTS
        if session.only in event and event not in events
    ]
    for _ in range(session.rounds):
        floor = floor_ns(session)
        for event in events:
            reads, cost = bare(event), range_ns(session, event, pairs)
            table.add(event, RANGE, cost)
            table.add(event, READS, reads)
            table.add(event, RATIO, cost / (1.1 * reads + 2 * floor))
        if session.only in "os":
            table.add("os", RANGE, range_ns(session, "os", pairs))
    return table
