"""Tracy, with tracy-capture on the loopback interface."""

import csv
import re
import socket
from collections import Counter
from pathlib import Path

from bench.loads import Reader, Tool, build_pairs
from bench.session import Failure, Session, Skipped, installed_file

# With these the client offers itself to no network, and records zones alone.
NEEDED = ["TRACY_ENABLE", "TRACY_ONLY_LOCALHOST", "TRACY_NO_BROADCAST", "TRACY_NO_SYSTEM_TRACING"]


def counts(text: str) -> Counter[str]:
    zones = Counter[str]()
    for row in csv.DictReader(text.splitlines()):
        zones[row["name"]] += int(row["counts"])
    return zones


def definitions(folder: Path) -> list[str]:
    """A program must be compiled with the same as the client was."""
    exported = installed_file(folder, "TracyTargets.cmake").read_text()
    found = re.search(r'INTERFACE_COMPILE_DEFINITIONS "(.*)"', exported)
    names = found[1].split(";") if found else []
    if missing := [f"-D{name}=ON" for name in NEEDED if name not in names]:
        raise Failure(f"build the Tracy client in {folder} again, with {' '.join(missing)}")
    return [f"-D{name}" for name in names]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def tool(session: Session) -> Tool:
    folder, trace = session.tracy, session.folder / "pairs.tracy"
    if not folder:
        raise Skipped("give its install folder with --tracy")
    client, capture, export = (
        installed_file(folder, name)
        for name in ("libTracyClient.a", "tracy-capture", "tracy-csvexport")
    )
    flags = [*definitions(folder), "-DNDEBUG", f"-I{folder}/include/tracy", str(client)]
    return Tool(
        "Tracy",
        build_pairs(session, *flags, api="tracy.hpp", compiler="c++"),
        trace,
        Reader([export, trace], counts),
        launcher=["sh", Path(__file__).with_name("tracy.sh"), capture, trace],
        env={"TRACY_PORT": str(free_port()), "TRACY_NO_EXIT": "1"},
        slowdown=8,
        peer=True,
    )
