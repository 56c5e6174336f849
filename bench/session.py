"""What every benchmark and peer is given: the installation, a scratch folder and the options."""

import importlib
import json
import os
import pkgutil
import platform
import subprocess
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

Command = Sequence[str | Path]
PROGRAMS = Path(__file__).parent / "programs"


class Failure(Exception):
    """A run failed or gave a wrong result, so its figures would mean nothing."""


class Skipped(Exception):
    """A peer or a device is missing. The text says how to provide it."""


def modules(package: ModuleType) -> dict[str, ModuleType]:
    names = [module.name for module in pkgutil.iter_modules(package.__path__)]
    return {name: importlib.import_module(f"{package.__name__}.{name}") for name in names}


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    cores = len(os.sched_getaffinity(0))
    return f"{models[0] if models else platform.machine()}, {cores} cores"


def check_status(command: Command, status: int, errors: str) -> None:
    if status:
        raise Failure(f"`{' '.join(map(str, command))}` ended with {status}:\n{errors[-2000:]}")


def output_of(*command: str | Path) -> str:
    """For the steps that are not measured."""
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    check_status(command, result.returncode, result.stderr)
    return result.stdout


def installed_file(folder: Path, name: str) -> Path:
    for path in folder.rglob(name):
        return path
    raise Failure(f"there is no {name} under {folder}; see docs/benchmarks.md for what to install")


@dataclass(frozen=True)
class Session:
    prefix: Path
    folder: Path
    shared_folder: Path  # in shared memory
    rounds: int
    pairs: int
    only: str
    measures: list[str]
    tools: list[str]
    chart: Path | None
    caliper: Path | None
    tracy: Path | None

    @property
    def nvtxlite(self) -> Path:
        return self.prefix / "bin/nvtxlite"

    def info(self, trace: str | Path) -> Any:
        return json.loads(output_of(self.nvtxlite, "info", "-f", "json", trace))

    def report(self, name: str, format: str, trace: Path) -> str:
        return output_of(self.nvtxlite, "report", "-r", name, "-f", format, trace)

    def compile(self, name: str, *options: str, compiler: str = "") -> Path:
        """Builds programs/NAME.c against the installation, as a user would."""
        program = self.folder / f"{name}-{zlib.crc32(repr(options).encode()):08x}"
        if not program.exists():
            lib = self.prefix / "lib"
            flags = ["-O2", "-pthread", f"-I{self.prefix}/include", f"-L{lib}", f"-Wl,-rpath,{lib}"]
            compiler = compiler or os.environ.get("CC", "cc")
            output_of(compiler, *flags, PROGRAMS / f"{name}.c", "-o", program, *options, "-ldl")
        return program
