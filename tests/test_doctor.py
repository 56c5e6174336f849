"""nvtxlite doctor."""

import re
import shutil
from pathlib import Path

from harness import cmake_value, execute


def verdicts(result):
    return {
        subject: (state, text)
        for subject, state, text in re.findall(r"(?m)^(\S.*?) +(ok|no) +(.*)$", result.stdout)
    }


def test_it_describes_this_installation(nv):
    found = verdicts(nv("doctor", env={"COLUMNS": 5000}))
    assert found["library"] == ("ok", str(nv.library))
    assert found["shared memory"][1].startswith("/dev/shm has")
    nvidia = bool(cmake_value("CUFILT_LIBRARY") and cmake_value("CUFILT_INCLUDE_DIR"))
    assert found["demangler"][1].startswith("NVIDIA" if nvidia else "built in")
    assert (found["stacks"][0] == "ok") == bool(cmake_value("NVL_UNWIND_FOUND"))
    assert found["papi"][1].startswith("PAPI ") == bool(cmake_value("PAPI_LIBRARY"))
    assert "cupti" in found


def test_each_fault_has_a_remedy_and_the_status_is_still_0(nv, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "lib").mkdir()
    alone = shutil.copy(nv.command, tmp_path / "bin")
    env = {
        "COLUMNS": 5000,
        "NVTXLITE_ARENA_DIR": "missing",
        "NVTXLITE_COLLECTOR_DIR": "lib",
        "NVTXLITE_TRACE": "nvtxx",
        "NVTXLITE_CLOCK": "system",
    }
    found = verdicts(execute([alone, "doctor"], env=env))
    for subject, remedy in {
        "options": "did you mean 'nvtx'",
        "shared memory": "set NVTXLITE_ARENA_DIR",
        "papi": "install libpapi-dev",
        "stacks": "install libunwind-dev",
    }.items():
        assert found[subject][0] == "no"
        assert remedy in found[subject][1]
    assert "unset NVTXLITE_CLOCK" in found["clock"][1]
    # A command on its own falls back to the configured prefix.
    if not Path(cmake_value("CMAKE_INSTALL_PREFIX"), "lib/libnvtxlite.so").exists():
        assert "install again" in found["library"][1]


def test_too_little_shared_memory(nv):
    env = {"COLUMNS": 5000, "NVTXLITE_BUFFER": "4000000G", "NVTXLITE_ARENA_DIR": "/dev/shm"}
    found = verdicts(nv("doctor", env=env))
    assert found["shared memory"][0] == "no"
    assert "unset NVTXLITE_ARENA_DIR" in found["shared memory"][1]


def test_it_fits_the_terminal(nv):
    lines = nv("doctor", env={"COLUMNS": 60}).stdout.splitlines()
    assert len(lines) > 8
    assert all(len(line) <= 60 for line in lines if "/" not in line)
