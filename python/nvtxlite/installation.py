"""Where the library, the collectors and the command of this package are."""

import functools
from pathlib import Path

LIBRARY = "lib/libnvtxlite.so"
COMMAND = "bin/nvtxlite"


@functools.cache
def prefix() -> Path:
    """The folder that holds bin/nvtxlite, lib/ and include/: the environment, or the build tree."""
    here = Path(__file__).absolute()
    for folder in here.parents:
        if (folder / LIBRARY).exists():
            return folder
    raise ImportError(f"no {LIBRARY} in any folder above {here.parent}: reinstall nvtxlite")


def library() -> Path:
    return prefix() / LIBRARY


def command() -> Path:
    return prefix() / COMMAND
