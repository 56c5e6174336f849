"""The conda recipe and FetchContent. check_packages.py has what scripts/package builds."""

import re
from pathlib import Path

import pytest
from harness import ROOT, TESTS, cmake_value, execute
from sanitizers import SANITIZED

pytestmark = pytest.mark.skipif(SANITIZED, reason="a package has no sanitizer")


def test_the_conda_recipe_has_this_version(nv):
    version = nv("--version").stdout.split()[1]
    assert f"\n  version: {version}\n" in (ROOT / "packaging/conda/recipe.yaml").read_text()


def test_fetch_content(nv):
    configure = ["cmake", "-S", TESTS / "programs/nvtx/fetcher", "-B", "b", f"-DSOURCE={ROOT}"]
    execute([*configure, "-GNinja", f"-DNVTX_INCLUDE_DIR={cmake_value('NVTX_INCLUDE_DIR')}"])
    cache = dict(re.findall(r"^(\w+):\w+=(.*)$", Path("b/CMakeCache.txt").read_text(), re.M))
    assert cache["CMAKE_BUILD_TYPE"] == cache["CMAKE_C_FLAGS"] == ""
    leak = re.compile("CPACK|CMAKE_INSTALL_LIBDIR|ZSTD|UNWIND|CONVERT|DW_|NODE|PYTEST|Python")
    assert not list(filter(leak.match, cache))
    assert not Path("b/compile_commands.json").exists()
    assert "Total Tests: 0" in execute(["ctest", "--test-dir", "b", "-N"]).stdout

    commands = execute(["ninja", "-C", "b", "-t", "commands"]).stdout.splitlines()
    flags = {line.split()[-1]: line.split() for line in commands if " -c " in line}
    theirs = flags[str(ROOT / "examples/pipeline.c")]
    assert not [flag for flag in theirs if re.match("-[DOWfg]|-std|-I.*/lib$", flag)]
    assert "-O2" in flags[str(ROOT / "lib/nvtx/ranges.c")]
    assert not [file for file in flags if re.search("/(tools|analysis|convert|legacy)/", file)]

    execute([*configure, "-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_C_FLAGS_DEBUG=-O0"])
    execute(["ninja", "-C", "b", "-j2"], timeout=600)
    for program in ("b/with_nvtxlite", "b/with_static"):
        execute([program], {"NVTXLITE_OUTPUT": "t", "NVTXLITE_COUNTERS": "os"})
        assert nv.counts("t.nvtl")[":signal"] == 100
        assert nv.report("counter_sum", "t.nvtl"), "the collectors were built and found"
    execute(["cmake", "--install", "b", "--prefix", "p"])
    assert [str(path) for path in Path("p").glob("*/*")] == ["p/bin/with_static"]
