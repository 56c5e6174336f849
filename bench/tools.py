"""The tools that `record` compares: our ways in, the bare rings, and the peers."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from bench import peers
from bench.loads import Reader, Tool, build_pairs, clock_flags
from bench.session import Failure, Session, modules

OURS, BARE = "nvtxlite", "Bare ring"
ONLY_WHEN_NAMED = ["run", "linked"]


def own_counts(text: str) -> Counter[str]:
    report = json.loads(text)
    if report["dropped"] != 0 or report["dropped_unknown"] or report["open_ranges"]:
        raise Failure(
            f"our trace is not complete: {report['dropped']} events were dropped, "
            f"and {report['open_ranges']} ranges left open"
        )
    rows = report["reports"][0]["tables"][0]["rows"]
    return Counter({row["Range"].partition(":")[2]: row["Instances"] for row in rows})


def own(session: Session, label: str, *flags: str) -> Tool:
    trace = session.folder / "pairs.nvtl"
    reader = Reader([session.nvtxlite, "report", "-r", "nvtx_sum", "-f", "json", trace], own_counts)
    env = {"NVTXLITE_OUTPUT": str(trace), "NVTXLITE_ARENA_DIR": str(session.shared_folder)}
    return Tool(label, build_pairs(session, *flags), trace, reader, env=env)


def injected(session: Session) -> Tool:
    tool, library = own(session, OURS), session.prefix / "lib/libnvtxlite.so"
    return replace(tool, env=tool.env | {"NVTX_INJECTION64_PATH": str(library)})


def launched(session: Session) -> Tool:
    launcher = [str(session.nvtxlite), "run", "-r", "none", "--"]
    return replace(own(session, f"{OURS} run"), launcher=launcher)


def linked(session: Session) -> Tool:
    return own(session, f"{OURS} linked", "-lnvtxlite")


def bare(session: Session) -> Tool:
    library = session.compile("bare_tool", "-shared", "-fPIC", *clock_flags(session), "-lzstd")
    env = {"NVTX_INJECTION64_PATH": str(library)}
    return Tool(BARE, build_pairs(session), session.folder / "deltas.zst", env=env, slowdown=2)


def inlined(session: Session) -> Tool:
    program = build_pairs(session, "-lzstd", api="inlined.h")
    return Tool("Inlined ring", program, session.folder / "deltas.zst", slowdown=4)


def makers() -> dict[str, Callable[[Session], Tool]]:
    """By the name that --tools takes. A maker raises Skipped when its tool is not installed."""
    ours = {OURS: injected, "run": launched, "linked": linked, "bare": bare, "inlined": inlined}
    return ours | {name: peer.tool for name, peer in modules(peers).items()}


def tool_names() -> list[str]:
    return list(makers())
