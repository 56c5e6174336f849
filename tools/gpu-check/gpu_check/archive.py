"""The archive: a .tar.gz that is rewritten after every check, and stays under a limit.

Concatenated gzip streams are one valid stream, so each file is compressed once, as a tar member
of its own, and writing the archive only chooses among those.
"""

from __future__ import annotations

import gzip
import json
import tarfile
import time
from pathlib import Path
from typing import Any

NAME = "gpu-check"
LIMIT = 15 << 20  # for the checks' files, which leaves the results room under 16 MiB
LARGEST_FILE = 128 << 20  # anything larger would take long to compress, and would not fit
LARGEST_LOG = 128 << 10
LOGS = (".log", ".out", ".err")


def member(name: str, data: bytes) -> bytes:
    header = tarfile.TarInfo(f"{NAME}/{name}")
    header.size, header.mtime = len(data), int(time.time())
    padding = bytes(-len(data) % tarfile.BLOCKSIZE)
    return gzip.compress(header.tobuf() + data + padding, compresslevel=4)


def read_log(path: Path) -> bytes:
    """Of a long log, only the beginning and the end."""
    if path.stat().st_size <= LARGEST_LOG:
        return path.read_bytes()
    with path.open("rb") as file:
        head = file.read(LARGEST_LOG // 2)
        file.seek(-LARGEST_LOG // 2, 2)
        return head + b"\n[the middle is left out]\n" + file.read(LARGEST_LOG // 2)


class Archive:
    def __init__(self, folder: Path) -> None:
        self.path = folder / f"{NAME}.tar.gz"
        self.members: dict[str, bytes] = {}
        self.left_out: list[str] = []

    def add(self, folder: Path) -> None:
        """Adds a check's files. When they do not all fit, the largest of the archive go."""
        for path in sorted(folder.iterdir()):
            name = f"{folder.name}/{path.name}"
            if not path.is_file() or not path.stat().st_size:
                continue
            if path.suffix in LOGS:
                self.members[name] = member(name, read_log(path))
            elif path.stat().st_size <= LARGEST_FILE:
                self.members[name] = member(name, path.read_bytes())
            else:
                self.left_out.append(name)
            while sum(map(len, self.members.values())) > LIMIT:
                largest = max(self.members, key=lambda name: len(self.members[name]))
                del self.members[largest]
                self.left_out.append(largest)

    def write(self, results: list[dict[str, Any]]) -> None:
        """Replaces the archive in one step, so a kill leaves the previous one whole."""
        text = json.dumps({"checks": results, "left_out": self.left_out}, indent=1)
        end = gzip.compress(bytes(2 * tarfile.BLOCKSIZE))
        partial = self.path.with_suffix(".partial")
        partial.write_bytes(
            b"".join([member("results.json", text.encode()), *self.members.values(), end])
        )
        partial.replace(self.path)
