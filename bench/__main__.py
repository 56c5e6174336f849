"""Runs benchmarks. Exits 1 when a target is missed, and 2 when a run fails or is wrong."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from bench import benchmarks
from bench.measures import MEASURES
from bench.session import Failure, Session, Skipped, machine, modules
from bench.table import Table
from bench.tools import tool_names


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def words(text: str) -> list[str]:
    return text.split(",")


def absolute(text: str) -> Path:
    return Path(text).resolve()


def main() -> int:
    known = modules(benchmarks)
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="BENCHMARK", help=f"of {', '.join(known)}; default: all")
    add("--prefix", type=absolute, required=True, help="measure this installation, not a fresh one")
    add("--rounds", type=positive, default=5, help="runs of each case; default: 5")
    add("--pairs", type=positive, default=20_000_000, help="push/pop pairs; default: 20 million")
    add("--only", default="", metavar="TEXT", help="only the cases whose label has this text")
    add = parser.add_argument_group("for record").add_argument
    add("--measures", type=words, default=[], metavar="A,B", help=f"of {', '.join(MEASURES)}")
    add("--tools", type=words, default=[], metavar="A,B", help=f"of {', '.join(tool_names())}")
    add("--caliper", type=absolute, metavar="DIR", help="where Caliper is installed")
    add("--tracy", type=absolute, metavar="DIR", help="where Tracy is installed")
    add("--chart", type=absolute, metavar="FILE", help="draw the results in this SVG file")
    options = parser.parse_args()
    for kind, chosen, choices in [
        ("benchmark", options.names, list(known)),
        ("measure", options.measures, list(MEASURES)),
        ("tool", options.tools, tool_names()),
    ]:
        for name in set(chosen) - set(choices):
            parser.error(f"no {kind} is called '{name}'; there are: {', '.join(choices)}")
    if options.chart and not options.chart.parent.is_dir():
        parser.error(f"the chart's folder {options.chart.parent} does not exist")
    settings = {name: value for name, value in vars(options).items() if name != "names"}

    # The figures are those of the default options.
    for name in list(os.environ):
        ours = name.startswith("NVTXLITE_") and not name.startswith("NVTXLITE_TEST_")
        if ours or name.endswith("_INJECTION64_PATH"):
            del os.environ[name]
    print(f"{machine()}, load {os.getloadavg()[0]:.1f}", flush=True)
    missed = False
    for name in options.names or known:
        with (
            tempfile.TemporaryDirectory(prefix="nvtxlite-bench-") as folder,
            tempfile.TemporaryDirectory(prefix="nvtxlite-bench-", dir="/dev/shm") as shared,
        ):
            session = Session(folder=Path(folder), shared_folder=Path(shared), **settings)
            try:
                table: Table = known[name].run(session)
            except Skipped as reason:
                print(f"\nSkipped {name}: {reason}", flush=True)
                continue
            except (Failure, OSError) as failure:
                print(f"{name}: {failure}", file=sys.stderr)
                return 2
        print(f"\n{table}", flush=True)
        missed |= bool(table.misses)
    return int(missed)


sys.exit(main())
