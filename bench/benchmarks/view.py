"""The viewer on a large trace against a small one, and its first picture against `summary`."""

import json
import math
import shutil
import sys
import time
from pathlib import Path

from bench import processes
from bench.benchmarks.read import USUAL_PAIRS, Shape
from bench.session import Failure, Session, output_of
from bench.table import Metric, Table

EVENTS = Metric("Events", 0, spread=False)
PICTURE = Metric("First picture, s", 2)
AGAINST_SUMMARY = Metric("x summary", 2, target=1)
INDEXED = Metric("Indexed, s", 1)
QUERY = Metric("Query, ms", 2)
GROWTH = Metric("x small", 2, target=2)
SERVER = Metric("Server MiB", 0, target=512, summary=max, spread=False)
PAGE = Metric("Page MiB", 0, target=512, summary=max, spread=False)
EXPORT = Metric("HTML export MiB", 0, target=512, summary=max, spread=False)
FILE = Metric("HTML file MiB", 1, spread=False)


def program(name: str) -> str:
    path = shutil.which(name)
    if not path:
        raise Failure(f"{name} is missing; run `scripts/deps test`")
    return path


def browse(session: Session, shape: Shape, table: Table) -> float:
    """Returns the cost of a query."""
    trace = shape.record(session)
    started = time.monotonic()
    output_of(session.nvtxlite, "report", trace)
    summary = time.monotonic() - started
    driver = Path(__file__).parent.parent / "programs/view.js"
    cost: dict[str, float] = json.loads(
        output_of(program("node"), driver, program("chromium"), session.nvtxlite, trace)
    )
    if cost["events"] < shape.pairs:
        raise Failure(f"{shape.label}: the viewer has {cost['events']:,} of {shape.pairs:,} ranges")
    for metric, sample in [
        (EVENTS, 2 * shape.pairs),
        (PICTURE, cost["pictureMs"] / 1000),
        (AGAINST_SUMMARY, cost["pictureMs"] / 1000 / summary),
        (INDEXED, cost["indexedMs"] / 1000),
        (QUERY, cost["queryMs"]),
        (SERVER, cost["serverBytes"] / 2**20),
        (PAGE, cost["pageBytes"] / 2**20),
    ]:
        table.add(shape.label, metric, sample)
    return cost["queryMs"]


def export(session: Session, shape: Shape, table: Table) -> None:
    page = session.folder / "trace.html"
    usage = processes.run([session.nvtxlite, "export", "-o", page, shape.record(session)], {})
    table.add(shape.label, EXPORT, usage.peak_bytes / 2**20)
    table.add(shape.label, FILE, page.stat().st_size / 2**20)


def run(session: Session) -> Table:
    table = Table(
        f"The viewer: median (lowest-highest) of {session.rounds}.",
        [EVENTS, PICTURE, AGAINST_SUMMARY, INDEXED, QUERY, GROWTH, SERVER, PAGE, EXPORT, FILE],
    )
    small, large = (
        Shape(label, "repeated", math.ceil(pairs * session.pairs / USUAL_PAIRS))
        for label, pairs in [("small", 500_000), ("large", 50_000_000)]
    )
    table.exempt.add((small.label, AGAINST_SUMMARY))
    table.notes.append("The target against `summary` is for the large trace.")
    for number in range(session.rounds):
        print(f"view: round {number + 1} of {session.rounds}", file=sys.stderr)
        queries = {shape: browse(session, shape, table) for shape in (small, large)}
        for shape, query in queries.items():
            table.add(shape.label, GROWTH, query / max(queries[small], 1e-3))
    for shape in (small, large):
        export(session, shape, table)
    return table
