"""The .deb, the tarball and FetchContent, each used from outside the checkout."""

import re
from pathlib import Path

import clients
import pytest
from harness import BUILD, ROOT, TESTS, Installation, cmake_value, execute
from sanitizers import SANITIZED

pytestmark = pytest.mark.skipif(SANITIZED, reason="a package has no sanitizer")
APP = '#include <nvtx3/nvToolsExt.h>\nint main(void) { nvtxRangePushA("work"); nvtxRangePop(); }'


def pack(generator, pattern):
    execute(["cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", Path.cwd()])
    (package,) = Path().glob(pattern)
    return package


def check_installation(prefix, *compile_flags):
    nv = Installation(prefix.resolve(), None)
    Path("app.c").write_text(APP)
    execute(["cc", "app.c", *compile_flags, "-o", "app", "-ldl"])
    assert re.search(r"^work +1 ", nv("-o", "t", "./app").stderr, re.MULTILINE)
    verdicts = nv("doctor", env={"COLUMNS": 5000}).stdout
    assert re.search(rf"^library +ok +{re.escape(str(nv.library))}$", verdicts, re.MULTILINE)

    libraries = {path.name for path in nv.lib.iterdir()}
    assert "libnvtxlite.so.1" in libraries and "libnvToolsExt.so.1" not in libraries
    assert (nv.lib / "nvtxlite/legacy/libnvToolsExt.so.1").exists()
    dynamic = execute(["readelf", "-d", nv.command, *nv.lib.glob("**/*.so")]).stdout
    assert not any(str(ROOT) in path for path in re.findall(r"PATH\) .*", dynamic))
    assert "Apache License" in (prefix / "share/doc/nvtxlite/copyright").read_text()

    clients.node_with("esbuild")
    nv("export", "-o", "t.html", "t.nvtl")
    assert '<script type="module">' in Path("t.html").read_text()


def test_the_tarball():
    package = pack("TGZ", "nvtxlite-*.tar.gz")
    execute(["tar", "xf", package])
    prefix = Path(package.name.removesuffix(".tar.gz")).rename("any where")
    check_installation(prefix, f"-I{prefix}/include")


def test_the_deb():
    clients.program("dpkg-shlibdeps")
    package = pack("DEB", "nvtxlite_*.deb")
    execute(["dpkg-deb", "--raw-extract", package, "root"])
    triplet = execute(["cc", "-print-multiarch"]).stdout.strip()
    check_installation(Path("root/usr"), f"-Iroot/usr/include/{triplet}")
    assert not Path("root/usr/include/nvtx3").exists(), "nvidia-cuda-dev has that folder"

    def field(name):
        text = execute(["dpkg-deb", "--field", package, name]).stdout
        return [item.split()[0] for item in text.split(",") if item.strip()]

    assert {"libc6", "libzstd1", "libsqlite3-0", "libyajl2"} < set(field("Depends"))
    assert not re.search("papi|unwind|cuda|nvidia", " ".join(field("Depends")))
    assert ("libunwind8" in field("Recommends")) == bool(cmake_value("NVL_UNWIND_FOUND"))
    assert "ldconfig" in Path("root/DEBIAN/triggers").read_text()
    assert "nvToolsExt" not in Path("root/DEBIAN/shlibs").read_text()
    assert Path("root/usr/share/zsh/vendor-completions/_nvtxlite").exists()
    execute(["apt-get", "install", "--simulate", f"./{package}"])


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
