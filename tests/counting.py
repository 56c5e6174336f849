"""What the tests of counters share."""

import functools
import platform
import sys
from pathlib import Path

import pytest
from harness import BUILD, cmake_value, execute

# The keys of perf's generic events in programs/pmu_double.c.
GENERIC_KEYS = {
    "perf::CYCLES": 1 << 48,
    "perf::INSTRUCTIONS": 1 << 48 | 1,
    "perf::CACHE-REFERENCES": 1 << 48 | 2,
    "perf::CACHE-MISSES": 1 << 48 | 3,
    "perf::BRANCHES": 1 << 48 | 4,
    "perf::BRANCH-MISSES": 1 << 48 | 5,
    "perf::L1-DCACHE-LOADS": 4 << 48,
    "perf::L1-DCACHE-LOAD-MISSES": 4 << 48 | 1 << 16,
}


def private_papi():
    """The prefix of the PAPI of which the build has a private copy, or None."""
    built = (BUILD / "lib/nvtxlite/papi-private.so").exists()
    return Path(cmake_value("NVTXLITE_PRIVATE_PAPI")) if built else None


def papi_flags(library):
    path = Path(cmake_value(library))
    return [f"-I{cmake_value('PAPI_INCLUDE_DIR')}", path, f"-Wl,-rpath,{path.parent}"]


def papi_release(which):
    """The headers and library of the "system" PAPI or the "current" one, if that knows this CPU."""
    if which == "system":
        headers, library = cmake_value("PAPI_INCLUDE_DIR"), Path(cmake_value("PAPI_LIBRARY"))
    elif prefix := private_papi():
        headers, library = prefix / "include", prefix / "lib/libpapi.so"
    else:
        pytest.skip("built with one PAPI")
    if not knows_cpu(library):
        pytest.skip(f"the {which} PAPI does not know this CPU")
    return headers, library


@functools.cache
def knows_cpu(library):
    source = """import ctypes, sys
papi = ctypes.CDLL(sys.argv[1])
papi.PAPI_library_init(papi.PAPI_get_opt(21, None) & ~0xFFFF)  # PAPI_LIB_VERSION
print(papi.PAPI_event_name_to_code(b"perf::TASK-CLOCK", ctypes.byref(ctypes.c_int())))"""
    return execute([sys.executable, "-c", source, library]).stdout == "0\n"


def need_software_events(nv, *prefix):
    if not cmake_value("PAPI_LIBRARY"):
        pytest.skip("built without PAPI")
    text = " ".join(execute([*prefix, nv.command, "doctor"]).stdout.split())
    if "neither hardware nor software" in text:
        current = private_papi()
        assert prefix or not (current and knows_cpu(current / "lib/libpapi.so")), text
        pytest.skip("PAPI cannot count software events here; see nvtxlite doctor")


def double_env(nv, steps=None, pmu="skx", **settings):
    """The variables that put a program on a simulated CPU; see programs/pmu_double.c.

    `steps` has control words or the names of generic events for keys.
    """
    if platform.machine() != "x86_64":
        pytest.skip("libpfm has the tables of this architecture's CPUs only")
    double = nv.build("pmu_double.c", "-shared", "-fPIC", "-fno-sanitize=all", "-U_FORTIFY_SOURCE")
    settings["pmu"] = pmu
    settings["events"] = " ".join(
        f"{GENERIC_KEYS.get(key, key)}={step}" for key, step in (steps or {}).items()
    )
    return {"LD_PRELOAD": double, "LIBPFM_ENCODE_INACTIVE": 1} | {
        f"DOUBLE_{name.upper()}": value for name, value in settings.items()
    }


def restartable_cpu(nv):
    """PAPI 7.2.0 can crash in a second PAPI_library_init() while it loads Intel's presets."""
    return double_env(nv, pmu="amd64_fam19h_zen3")


def with_double(nv, steps=None, **settings):
    """The same, as the start of a command."""
    return [
        "env",
        *(f"{name}={value}" for name, value in double_env(nv, steps, **settings).items()),
    ]
