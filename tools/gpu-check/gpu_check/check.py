"""What a check is, and how it runs programs and records them."""

from __future__ import annotations

import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterable, Mapping, NamedTuple, Optional, Sequence, Tuple, Union

from .trace import Trace

SKIPPED_STATUS = 77

Command = Sequence[Union[str, Path]]
# Whether it holds, and what was seen. None marks a measurement, which is always printed.
Finding = Tuple[Optional[bool], str]
Findings = Iterable[Finding]


class Skipped(Exception):
    """The machine lacks something. The text says what."""


class Failed(Exception):
    """A program failed, so the check cannot go on."""


class Ended(NamedTuple):
    status: int  # as a shell gives it: 128 + N after signal N
    output: str
    last_error: str

    def expect(self, *statuses: int) -> Ended:
        if self.status not in statuses:
            raise Failed(f"the program exited {self.status}: {self.last_error or 'no message'}")
        return self


@dataclass
class Context:
    """A check runs in a folder of its own, whose files go into the archive."""

    prefix: Path
    python: str
    scratch: Path  # shared by all checks, and not archived
    runs: int = 0

    @property
    def nvtxlite(self) -> Path:
        return self.prefix / "bin/nvtxlite"

    def program(self, name: str) -> Path:
        path = self.prefix / "libexec/nvtxlite/gpu-check" / name
        if not path.exists():
            raise Skipped(f"{path} was not built; build with nvcc and -DNVTXLITE_GPU_CHECK=ON")
        return path

    def run(
        self, command: Command, env: Mapping[str, str] | None = None, timeout: float | None = None
    ) -> Ended:
        """Output goes to files, which survive a hang, and which no stray child can hold open."""
        self.runs += 1
        words = [str(word) for word in command]
        output, errors = Path(f"{self.runs:02}.out"), Path(f"{self.runs:02}.err")
        settings = [f"{name}={value}" for name, value in (env or {}).items()]
        print(f"{self.runs:02}: {shlex.join(settings + words)}", flush=True)
        with output.open("wb") as out, errors.open("wb") as err:
            status = subprocess.call(
                words, env={**os.environ, **(env or {})}, stdout=out, stderr=err, timeout=timeout
            )
        print(f"{self.runs:02}: exit status {status}", flush=True)
        return Ended(
            status if status >= 0 else 128 - status,
            output.read_text(errors="replace"),
            " | ".join(errors.read_text(errors="replace").strip().splitlines()[-2:]),
        )

    def record(
        self, command: Command, flags: Command = (), env: Mapping[str, str] | None = None
    ) -> Ended:
        """Records a command into trace.nvtl, and CUPTI's buffers into trace.cupti."""
        files = ["-o", "trace.nvtl", "--cupti-dump", os.path.abspath("trace.cupti")]
        return self.run([self.nvtxlite, "run", "-r", "none", *files, *flags, "--", *command], env)

    def trace(self, path: Path = Path("trace.nvtl")) -> Trace:
        return Trace(self.nvtxlite, path)


class Check(NamedTuple):
    name: str
    limit_s: float
    run: Callable[[Context], Findings]
    uses_gpu: bool = True
