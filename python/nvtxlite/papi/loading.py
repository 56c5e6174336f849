"""Finding PAPI 7: through PAPI_PATH, then pkg-config, then the system.

Where there is none, or it is older than the CPU, the copy that came with nvtxlite is used.
"""

import contextlib
import ctypes
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from .. import installation

try:
    from . import _papi
except ImportError as error:
    if list(Path(__file__).parent.glob("_papi.*.so")):
        raise
    raise ImportError(
        "this nvtxlite was built without nvtxlite.papi, which needs NumPy and PAPI 7's headers "
        "(libpapi-dev, or conda-forge's papi): install them or set PAPI_PATH, and build it again"
    ) from error

# Without its development package, PAPI has only the names with a version.
_PAPI_NAMES = ["libpapi.so", *(f"libpapi.so.7.{minor}" for minor in (3, 2, 1, 0))]
_SDE_NAMES = ["libsde.so.1", "libsde.so", "libsde.so.nvtxlite"]


def _in_folders(*folders: Path) -> list[str]:
    return [str(path) for folder in folders for path in sorted(folder.glob("libpapi.so*"))[:1]]


def _bundled_papi() -> list[str]:
    """A wheel from scripts/package has one, whose symbols no other PAPI shares."""
    return _in_folders(installation.prefix() / "lib/nvtxlite/bundled")


def _candidates() -> Iterator[str]:
    if prefix := os.environ.get("PAPI_PATH"):
        root = Path(prefix).absolute()
        found = _in_folders(root / "lib", root / "lib64", *root.glob("lib/*-linux-*"), root)
        if not found:
            raise ImportError(
                f"PAPI_PATH is {prefix}, which has no lib/libpapi.so: set it to the folder in "
                "which PAPI 7 is installed, or unset it"
            )
        yield from found
        return
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        ask = ["pkg-config", "--variable=libdir", "papi"]
        folder = subprocess.check_output(ask, stderr=subprocess.DEVNULL)
        yield from _in_folders(Path(os.fsdecode(folder.rstrip(b"\n"))))
    yield from _PAPI_NAMES
    yield from _bundled_papi()


def _load_papi() -> str:
    failures = []
    for path in _candidates():
        failure = _papi.load_papi(os.fsencode(path))
        if not failure:
            return path
        failures.append(failure)
    raise ImportError(
        f"nvtxlite.papi needs PAPI 7 ({failures[0]}): install libpapi-dev or conda-forge's papi, "
        "or set PAPI_PATH to the folder in which it is installed"
    )


def _load_sde(folder: str) -> bool:
    """A copy that is in the process already is the one that has its libraries' events."""
    attempts = [(name, True) for name in _SDE_NAMES]
    attempts += [(os.path.join(folder, name), False) for name in _SDE_NAMES]
    return any(not _papi.load_sde(os.fsencode(path), loaded) for path, loaded in attempts)


def _is_older_than_cpu() -> bool:
    """It counts no CPU event, or it has no presets and no other component to make up for that."""
    cpu, *others = _papi.components()
    usual = b"perf_event_uncore", b"sde", b"sysdetect"
    extra = any(each["name"] not in usual and not each["disabled"] for each in others)
    return bool(cpu["disabled"]) or not (cpu["num_preset_events"] or extra)


def _private_papi() -> Path | None:
    if os.environ.get("PAPI_PATH"):
        return None
    if bundled := _bundled_papi():
        return Path(bundled[0])
    # A PAPI among the program's global symbols would take over the copy's calls to itself.
    if hasattr(ctypes.CDLL(None), "PAPI_library_init"):
        return None
    path = installation.prefix() / "lib/nvtxlite/papi/libnvtxlite-papi.so"
    return path if path.exists() else None


library = _load_papi()
has_sde = _load_sde(os.path.dirname(library))  # first, or PAPI turns its sde component off
_version = _papi.start()
if _is_older_than_cpu() and (_private := _private_papi()):
    if not _papi.load_papi(os.fsencode(_private)):
        _papi.start()
    if _papi.components()[0]["disabled"]:
        _papi.load_papi(os.fsencode(library))
    else:
        library = str(_private)
    _version = _papi.start()
version = (_version >> 24, _version >> 16 & 255, _version >> 8 & 255)
