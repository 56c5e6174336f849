"""Which libcupti is loaded when CUDA starts in Python before any framework is imported."""

import shutil
import sys
import venv
from pathlib import Path

import pytest
from cuda_double import FOLDER, Script, complaints
from harness import execute
from sanitizers import SANITIZED

SITE = f"lib/python3.{sys.version_info.minor}/site-packages"
CU12 = "nvidia/cuda_cupti/lib/libcupti.so.12"
CU13 = "nvidia/cu13/lib/libcupti.so.13"
PROGRAM = """
import ctypes
ctypes.CDLL("libcuda.so.1").cuInit(0)
print(*{line.split()[-1] for line in open("/proc/self/maps") if "libcupti" in line}, sep="\\n")
"""


def place(gpu, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(gpu.cupti, path)).resolve()


def loaded(gpu, nv, env=None, shared=False):
    """The copies of the double that get loaded; the library path always has one."""
    if SANITIZED:
        pytest.skip("the interpreter has no sanitizer")
    venv.create("env", system_site_packages=shared, symlinks=True)
    env = gpu.env | {"CUDA_DOUBLE_DRIVER": 13000, "HOME": Path("home").resolve()} | (env or {})
    env = {"PYTHONNOUSERSITE": "", "PYTHONUSERBASE": ""} | env
    paths = execute([nv.command, "env/bin/python", "-c", PROGRAM], env=env).stdout.splitlines()
    return {path for path in map(Path, paths) if {Path.cwd(), FOLDER.resolve()} & {*path.parents}}


@pytest.mark.parametrize("wheel", [CU12, CU13, "torch/lib/libcupti.so.12"])
def test_a_virtual_environments_wheel_comes_before_the_toolkit(gpu, nv, wheel):
    place(gpu, f"home/.local/{SITE}/{wheel}")
    wanted = place(gpu, f"env/{SITE}/{wheel}")
    assert loaded(gpu, nv, shared=True) == {wanted}


def test_pythonpath_comes_first(gpu, nv):
    place(gpu, f"env/{SITE}/{CU12}")
    wanted = place(gpu, f"target/{CU12}")
    assert loaded(gpu, nv, {"PYTHONPATH": "/absent::target"}) == {wanted}


@pytest.mark.parametrize(
    ("shared", "env", "used"),
    [(True, {}, True), (False, {}, False), (True, {"PYTHONNOUSERSITE": 1}, False)],
)
def test_the_user_site_counts_only_where_python_uses_it(gpu, nv, shared, env, used):
    users = place(gpu, f"home/.local/{SITE}/{CU12}")
    assert loaded(gpu, nv, env, shared) == {users if used else gpu.cupti.resolve()}


def test_a_conda_environment_need_not_be_activated(gpu, nv):
    Path("env/conda-meta").mkdir(parents=True)
    wanted = place(gpu, "env/lib/libcupti.so.12")
    assert loaded(gpu, nv) == {wanted}


def test_cupti_12_1_is_not_taken_for_cuda_11(gpu):
    """Both report API version 18."""
    path = Path("libcupti.so").resolve()
    soname = gpu.cupti.name.encode()
    path.write_bytes(gpu.cupti.read_bytes().replace(soname, b"libcupti.so.12"))
    env = {"CUDA_DOUBLE_VERSION": 18, "CUDA_DOUBLE_DRIVER": 11080, "NVTXLITE_CUPTI_LIBRARY": path}
    (message,) = complaints(gpu.record(Script().init(), env=env))
    assert "(CUDA 12, API version 18) does not work with this CUDA 11.8 driver" in message
