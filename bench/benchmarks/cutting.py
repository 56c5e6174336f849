"""The memory that cut, diff and outliers take on a large trace."""

from bench import processes
from bench.session import Failure, Session, output_of
from bench.table import Metric, Table

TIME = Metric("CPU ns a pair", 1, spread=False)
MEMORY = Metric("Peak MiB", 1, target=256, summary=max, spread=False)


def run(session: Session) -> Table:
    pairs = session.pairs * 5 // 4
    table = Table(f"A trace of {2 * pairs:,} events.", [TIME, MEMORY])
    trace, cut = str(session.folder / "large.nvtl"), str(session.folder / "cut.nvtl")
    flags = ["-r", "none", "-o", trace]
    output_of(session.nvtxlite, *flags, session.compile("shapes"), "repeated", str(pairs))
    cases = {
        "cut, all of it": (["cut", "--force", "-o", cut, "--from", "0"], pairs),
        "cut, one instance": (
            ["cut", "--force", "-o", cut, "--range", "work", "--instance", "slowest"],
            1,
        ),
        "diff with itself": (["diff", trace], 0),
        "outliers": (["report", "-r", "outliers"], 0),
    }
    for label, (arguments, kept) in cases.items():
        if session.only not in label:
            continue
        usage = processes.run([session.nvtxlite, *arguments, trace], {})
        info = session.info(cut) if kept else {}
        # A neighbour that lasted no time may touch the window.
        if kept and not kept <= info["ranges"] <= kept + 2:
            raise Failure(f"{label}: the cut has {info['ranges']:,} ranges, not {kept:,}")
        table.add(label, TIME, usage.cpu_ns / pairs)
        table.add(label, MEMORY, usage.peak_bytes / 2**20)
    return table
