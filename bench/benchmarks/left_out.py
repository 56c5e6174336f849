"""What a pair costs when it is not recorded, against a tool whose callbacks are empty."""

from bench import processes
from bench.loads import loop_ns
from bench.session import Failure, Session
from bench.table import Metric, Table

EMPTY = Metric("Empty tool, ns", 1)
STOPPED = Metric("Stopped, x empty", 2, target=2)
DOMAIN = Metric("Domain excluded, x empty", 2, target=3)
NAME = Metric("Name excluded, x empty", 2)
OPTIONS = {
    STOPPED: {"NVTXLITE_PAUSED": "1"},
    DOMAIN: {"NVTXLITE_EXCLUDE_DOMAIN": "default"},
    NAME: {"NVTXLITE_EXCLUDE": "work"},
}


def run(session: Session) -> Table:
    table = Table(
        f"Pairs that are left out: median (lowest-highest) of {session.rounds}.", [EMPTY, *OPTIONS]
    )
    trace = session.folder / "left_out.nvtl"
    empty = {"NVTX_INJECTION64_PATH": str(session.compile("empty_tool", "-shared", "-fPIC"))}
    ours = {
        "NVTX_INJECTION64_PATH": str(session.prefix / "lib/libnvtxlite.so"),
        "NVTXLITE_OUTPUT": str(trace),
    }
    for _ in range(session.rounds):
        for loop in ("literal", "registered"):
            command = [str(session.compile("pairs")), loop, str(session.pairs)]
            for metric, option in OPTIONS.items():
                floor = max(loop_ns(processes.run(command, empty).stdout), 1)
                table.add(loop, EMPTY, floor / session.pairs)
                table.add(
                    loop, metric, loop_ns(processes.run(command, ours | option).stdout) / floor
                )
                if "work" in session.report("nvtx_sum", "csv", trace):
                    raise Failure(f"ranges were recorded in spite of {option}")
    return table
