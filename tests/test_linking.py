"""The flags of pkg-config and CMake suit each compiler and linker, and reach every library."""

import shutil
from pathlib import Path

import clients
import pytest
from clients import nvcc
from harness import ROOT, TESTS, cmake_value, execute
from sanitizers import unsanitized
from test_ways_in import pkg_config

pytestmark = unsanitized("these use other compilers than the build's")

CUDA_PROJECT = TESTS / "programs/nvtx/cuda_consumer"
MAIN = {
    "c": "void annotated(void);\nint main(void) { annotated(); }\n",
    "f90": "interface\nsubroutine annotated() bind(c)\nend\nend interface\ncall annotated()\nend\n",
}
LOADER = """#include <dlfcn.h>
int main(int argc, char **argv) {
    ((void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "annotated"))();
}
"""
PACKAGES = pytest.mark.parametrize("package", ["nvtxlite", "nvtxlite-static"])
LINKERS = pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])


def annotated(nv, *flags):
    built = nv.build("nvtx/annotated.c", "-shared", "-fPIC", *flags)
    return shutil.copy(built, Path("libannotated.so").absolute())


def check(nv, *command, **variables):
    Path("t.nvtl").unlink(missing_ok=True)
    execute(command, {"NVTXLITE_OUTPUT": "t", "LD_LIBRARY_PATH": nv.lib, **variables})
    assert nv.counts("t.nvtl") == {":in the library": 1}


def link(nv, compiler, source, package, linker, *libraries):
    clients.program(f"ld.{linker}")
    flags = [f"-fuse-ld={linker}", "-Wl,--as-needed,--gc-sections", *libraries]
    execute([clients.program(compiler), source, *flags, *pkg_config(nv, package)])


@PACKAGES
@LINKERS
@pytest.mark.parametrize(
    ("compiler", "suffix"), [("gcc", "c"), ("clang", "c"), ("gfortran", "f90")]
)
def test_host_compilers(nv, compiler, suffix, package, linker):
    Path(f"main.{suffix}").write_text(MAIN[suffix])
    link(nv, compiler, f"main.{suffix}", package, linker, annotated(nv))
    check(nv, "./a.out")


@PACKAGES
def test_nvcc(nv, package):
    execute([nvcc(), "-dc", CUDA_PROJECT / "main.cu"])
    for linker in ("bfd", "gold", "lld"):
        clients.program(f"ld.{linker}")
        flags = [f"-Xcompiler=-fuse-ld={linker}", "-Xlinker=--as-needed", annotated(nv)]
        execute([nvcc(), "main.o", *flags, *pkg_config(nv, package)])
        check(nv, "./a.out")


def test_a_cuda_project(nv):
    settings = [f"-DCMAKE_PREFIX_PATH={nv.prefix}", f"-DANNOTATED={annotated(nv)}"]
    settings += [f"-DCMAKE_CUDA_COMPILER={nvcc()}", "-DCMAKE_CUDA_ARCHITECTURES=75"]
    execute(["cmake", "-GNinja", "-S", CUDA_PROJECT, "-B", "b", *settings])
    execute(["cmake", "--build", "b", "-j2"], timeout=600)
    programs = list(Path("b").glob("program_*"))
    assert len(programs) == 4
    for program in programs:
        check(nv, program)


def nvidias_library(name):
    if name == "nvToolsExt":
        return clients.cuda12() / "lib/libnvToolsExt.so.1"
    folders = [ROOT / ".deps/cuda/lib", Path(cmake_value("NVTX_INCLUDE_DIR"), "../lib")]
    found = [path for folder in folders for path in folder.glob("libnvtx3interop.so.1")]
    return clients.require(found, "libnvtx3interop")[0]


@PACKAGES
@LINKERS
@pytest.mark.parametrize("name", ["nvToolsExt", "nvtx3interop"])
def test_calls_through_nvidias_libraries(nv, name, package, linker):
    theirs = nvidias_library(name)
    library = annotated(nv, "-DNVTX_NO_IMPL", theirs, f"-Wl,-rpath,{theirs.parent}")
    Path("main.c").write_text(MAIN["c"])
    link(nv, "gcc", "main.c", package, linker, library)
    check(nv, "./a.out")
    Path("loader.c").write_text(LOADER)
    link(nv, "gcc", "loader.c", package, linker)
    check(nv, "./a.out", library)


@PACKAGES
def test_an_embedded_python(nv, package):
    python = Path(clients.python_with_nvtx())
    clients.require(shutil.which(python.with_name("python3-config")), "python3-config")
    asked = [python.with_name("python3-config"), "--includes", "--ldflags", "--embed"]
    Path("main.c").write_text(
        "#include <Python.h>\nint main(int n, char **words) { return Py_BytesMain(n, words); }\n"
    )
    flags = [*execute(asked).stdout.split(), f"-Wl,-rpath,{python.parents[1]}/lib"]
    link(nv, "gcc", "main.c", package, "bfd", *flags)
    code = "import nvtx; nvtx.push_range('in the library'); nvtx.pop_range()"
    check(nv, "./a.out", "-c", code, PYTHONHOME=python.parents[1])
