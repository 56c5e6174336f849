"""What the tests of counters share."""

from pathlib import Path

import pytest
from harness import cmake_value


def papi_flags(library):
    path = Path(cmake_value(library))
    return [f"-I{cmake_value('PAPI_INCLUDE_DIR')}", path, f"-Wl,-rpath,{path.parent}"]


def need_software_events(nv):
    if not cmake_value("PAPI_LIBRARY"):
        pytest.skip("built without PAPI")
    if "neither hardware nor software" in " ".join(nv("doctor").stdout.split()):
        pytest.skip("PAPI cannot count software events here; see nvtxlite doctor")


def with_double(nv, steps=None, **settings):
    """The start of a command that runs on a scripted PMU; see programs/papi_double.c."""
    double = nv.build(
        "papi_double.c",
        *("-shared", "-fPIC", "-fno-sanitize=all", f"-I{cmake_value('PAPI_INCLUDE_DIR')}"),
        f'-DPAPI_PATH="{cmake_value("PAPI_LIBRARY")}"',
    )
    settings["events"] = " ".join(f"{name}={step}" for name, step in (steps or {}).items())
    return ["env", f"LD_PRELOAD={double}"] + [
        f"DOUBLE_{name.upper()}={value}" for name, value in settings.items()
    ]
