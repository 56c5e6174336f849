"""Caliper, writing a trace of every begin and end with its time."""

import json
from collections import Counter

from bench.loads import Reader, Tool, build_pairs
from bench.session import Failure, Session, Skipped, installed_file

# The default domain, and those of programs/pairs.c.
ENDS = [f"event.end#{name}" for name in ("region", "solver", "network", "storage", "model")]
QUERY = f"select {','.join(ENDS)},count(),sum(time.duration.ns) group by {','.join(ENDS)}"


def counts(text: str) -> Counter[str]:
    regions = Counter[str]()
    for row in json.loads(text):
        regions.update({row[end]: row["count"] for end in ENDS if end in row})
    return regions


def tool(session: Session) -> Tool:
    folder, trace = session.caliper, session.folder / "pairs.cali"
    if not folder:
        raise Skipped("give its install folder with --caliper")
    if not any(folder.rglob("caliper-targets-rel*.cmake")):
        raise Failure(f"{folder} has no optimised Caliper; build with -DCMAKE_BUILD_TYPE=Release")
    library, query = installed_file(folder, "libcaliper.so"), installed_file(folder, "cali-query")
    flags = ["-DNDEBUG", f"-I{folder}/include", str(library), f"-Wl,-rpath,{library.parent}"]
    return Tool(
        "Caliper",
        build_pairs(session, *flags, api="caliper.hpp", compiler="c++"),
        trace,
        Reader([query, "-q", f"{QUERY} format json", trace], counts),
        env={
            "CALI_SERVICES_ENABLE": "event,timer,trace,recorder",
            "CALI_RECORDER_FILENAME": str(trace),
        },
        slowdown=200,
        peer=True,
    )
