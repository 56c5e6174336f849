"""What every benchmark and peer is given: the installation, a scratch folder and the options."""

import importlib
import os
import pkgutil
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

Command = Sequence[str | Path]


class Failure(Exception):
    """A run failed or gave a wrong result, so its figures would mean nothing."""


class Skipped(Exception):
    """A peer is not installed. The text says how to provide it."""


def modules(package: ModuleType) -> dict[str, ModuleType]:
    names = [module.name for module in pkgutil.iter_modules(package.__path__)]
    return {name: importlib.import_module(f"{package.__name__}.{name}") for name in names}


def check_status(command: Command, status: int, errors: str) -> None:
    if status:
        raise Failure(f"`{' '.join(map(str, command))}` ended with {status}:\n{errors[-2000:]}")


def output_of(*command: str | Path) -> str:
    """For the steps that are not measured."""
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    check_status(command, result.returncode, result.stderr)
    return result.stdout


@dataclass(frozen=True)
class Session:
    prefix: Path
    folder: Path
    rounds: int
    pairs: int
    only: str

    @property
    def nvtxlite(self) -> Path:
        return self.prefix / "bin/nvtxlite"

    def compile(self, name: str, *libraries: str) -> Path:
        """Builds programs/NAME.c against the installation, as a user would."""
        source = Path(__file__).parent / f"programs/{name}.c"
        program, lib = self.folder / "".join([name, *libraries]), self.prefix / "lib"
        if not program.exists():
            flags = ["-O2", f"-I{self.prefix}/include", f"-L{lib}", f"-Wl,-rpath,{lib}"]
            compiler = os.environ.get("CC", "cc")
            output_of(compiler, *flags, source, "-o", program, *libraries, "-ldl")
        return program


@dataclass(frozen=True)
class Recorder:
    """One way to record an NVTX program into `output`."""

    label: str
    output: Path
    # Reads `output`, and gives the number of ranges with each name. Raises Failure on any loss.
    counts: Callable[[], dict[str, int]]
    launcher: Command = ()
    libraries: Sequence[str] = ()
    env: dict[str, str] = field(default_factory=dict)
    slowdown: int = 1  # a slow peer records this many times fewer pairs
