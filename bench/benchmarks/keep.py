"""Whether memory and disk stay flat under --keep, when the run is fifty times as long."""

import contextlib
import json
import threading
from pathlib import Path

from bench import processes
from bench.session import Failure, Session
from bench.table import Metric, Table

PAIRS = Metric("Pairs", 0)
MEMORY = Metric("Peak MiB", 1, target=64)
DISK = Metric("Peak disk, x window", 2, target=4)
WINDOW = 2 << 20


def watch_disk(trace: Path, sizes: list[int], done: threading.Event) -> None:
    while not done.wait(0.005):
        with contextlib.suppress(FileNotFoundError):
            sizes.append(sum(path.stat().st_size for path in trace.parent.glob(f"{trace.name}*")))


def run(session: Session) -> Table:
    table = Table("One thread flat out under --keep 2MB.", [PAIRS, MEMORY, DISK])
    trace = session.folder / "kept.nvtl"
    for label, pairs in (("short", session.pairs), ("long", 50 * session.pairs)):
        sizes, done = [0], threading.Event()
        watcher = threading.Thread(target=watch_disk, args=(trace, sizes, done))
        watcher.start()
        arena = session.shared_folder
        flags = ["-r", "none", "-o", str(trace), "--keep", "2MB", "--arena-dir", str(arena)]
        command = [str(session.nvtxlite), *flags, str(session.compile("pairs")), "plain"]
        try:
            peak = processes.run_sampled([*command, str(pairs)], {}, arena).peak_bytes
        finally:
            done.set()
        watcher.join()
        report = json.loads(session.report("nvtx_sum", "json", trace))
        if report["reports"][0]["tables"][0]["rows"][0]["Instances"] != pairs:
            raise Failure(f"the statistics do not count all {pairs:,} pairs")
        table.add(label, PAIRS, pairs)
        table.add(label, MEMORY, peak / 2**20)
        table.add(label, DISK, max(sizes) / WINDOW)
    return table
