"""Finding the outside programs and libraries that tests use."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from harness import ROOT, cmake_value, execute

TOOLS = ROOT / ".deps/tools"


def require(found, what):
    """Skips the test without something that scripts/deps installs; in CI, fails it."""
    if not found:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"{what} is missing; run `scripts/deps test` with micromamba on the PATH")
    return found


def program(name):
    return require(shutil.which(name) or shutil.which(name, path=TOOLS / "bin"), name)


@cache
def _python_with_nvtx():
    for python in (TOOLS / "bin/python", sys.executable):
        probe = [python, "-c", "import nvtx"]
        if shutil.which(python) and not subprocess.call(probe, stderr=subprocess.DEVNULL):
            return python
    return None


def python_with_nvtx():
    return require(_python_with_nvtx(), "Python's nvtx package")


def cccl():
    folder = TOOLS / "include/cccl"
    require((folder / "thrust").is_dir(), "CCCL")
    return folder


def node_with(package):
    require((ROOT / "node_modules" / package).is_dir(), f"npm's {package}")
    return program("node")


# Read now, because each test runs without the caller's NVTXLITE_ variables.
_NSYS = os.environ.get("NVTXLITE_TEST_NSYS") or shutil.which("nsys")
_NCCL = os.environ.get("NVTXLITE_TEST_NCCL")


def nccl():
    if not _NCCL:
        pytest.skip("set NVTXLITE_TEST_NCCL to a prefix with conda-forge's nccl")
    return Path(_NCCL)


def nvtx_extensions():
    """Test programs use NVIDIA's own headers, which older toolkits lack."""
    if not Path(cmake_value("NVTX_INCLUDE_DIR"), "nvtx3/nvToolsExtSemanticsTime.h").exists():
        pytest.skip("the NVTX headers are older than those of CUDA 13")


def cuda12():
    """A prefix with the NVTX headers and the libnvToolsExt.so.1 of CUDA 12.4."""
    prefix = ROOT / ".deps/nvtx12"
    require((prefix / "lib/libnvToolsExt.so.1").exists(), "CUDA 12.4's NVTX")
    return prefix


def nvcc():
    """A toolkit's, or the one that `scripts/deps package` installs."""
    found = shutil.which("nvcc") or shutil.which("nvcc", path=ROOT / ".deps/package/bin")
    if not found:
        pytest.skip("put nvcc on the PATH")
    return found


def nsys():
    """It is too large for scripts/deps to install, so its tests may skip even in CI."""
    if not _NSYS:
        pytest.skip("put nsys on the PATH, or name it in NVTXLITE_TEST_NSYS")
    return _NSYS


def nsys_tables(path, reports):
    """The text of each report that nsys can make from the file."""
    stem = Path(path).stem
    execute([nsys(), "stats", "-q", "-f", "csv", "-o", stem, "-r", ",".join(reports), path])
    texts = {name: Path(f"{stem}_{name.replace(':', '_')}.csv").read_text() for name in reports}
    return {name: text for name, text in texts.items() if text}
