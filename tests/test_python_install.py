"""The package as users get it: built from an sdist or a git URL, and used outside the checkout."""

import importlib.util
import shutil
import zipfile
from pathlib import Path

import pytest
from harness import ROOT, TESTS, cmake_value, execute

pytestmark = pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ["scikit_build_core", "build", "pip"]))
    or not (ROOT / ".git").exists(),
    reason="needs scikit-build-core, build, pip and a git checkout",
)

# With no optimisation and no network. A build type that CMake does not know has no flags.
BUILDING = {
    "SKBUILD_CMAKE_BUILD_TYPE": "None",
    "CMAKE_ARGS": f"-DNVTX_INCLUDE_DIR={cmake_value('NVTX_INCLUDE_DIR')}",
    "CMAKE_BUILD_PARALLEL_LEVEL": 2,
    "npm_config_offline": "true",
    "npm_config_cache": "npm-cache",
}
PIP = ["-m", "pip", "install", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
SCRIPT = """
import ctypes, sys, nvtxlite
with nvtxlite.capture("block") as trace, nvtxlite.range("scripted"):
    ctypes.CDLL("./native.so").work()
mapped = {line.split()[-1] for line in open("/proc/self/maps") if "libnvtxlite" in line}
assert mapped == {f"{sys.prefix}/lib/libnvtxlite.so"}, mapped
print(trace.report("summary"))
"""


@pytest.fixture
def source(python, tmp_path):
    """A repository of the working tree's files, committed or not."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in execute(listing, cwd=ROOT).stdout.split("\0"):
        if (ROOT / name).is_file():
            (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / "source" / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for words in ["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "All"]:
        execute(["git", *words], cwd=tmp_path / "source")
    return tmp_path / "source"


def install(python, requirement):
    execute([python.executable, "-m", "venv", "--system-site-packages", "--without-pip", "env"])
    env = Path("env").resolve()
    execute([env / "bin/python", *PIP, requirement], BUILDING, timeout=1200)
    return env


def check_profiles(env):
    """With a library that is linked to the installed recorder, so a second copy would show."""
    flags = [f"-I{env}/include", f"-L{env}/lib", f"-Wl,-rpath,{env}/lib", "-lnvtxlite"]
    native = TESTS / "programs/native_library.c"
    execute(["cc", "-shared", "-fPIC", native, "-o", "native.so", *flags])
    Path("script.py").write_text(SCRIPT)
    command, interpreter = env / "bin/nvtxlite", env / "bin/python"
    assert command.read_bytes().startswith(b"\x7fELF")
    tables = [
        execute([command, interpreter, "script.py"]).stderr,
        execute([interpreter, "-m", "nvtxlite", "-e", "os", "script.py"]).stderr,
    ]
    assert "native:work" in execute([interpreter, "script.py"]).stdout
    tables.append(execute([command, "report", "block.nvtl"]).stdout)
    for table in tables:
        assert "\nscripted " in table and "\n  native:work " in table
    assert "collector" not in tables[1]


def test_a_wheel_from_the_sdist(python, source):
    has_viewer = cmake_value("NODE") and (ROOT / "node_modules/esbuild").exists()
    env = dict(BUILDING)
    if has_viewer:
        (source / "node_modules").symlink_to(ROOT / "node_modules")
        env["CMAKE_ARGS"] += f" -DNODE={cmake_value('NODE')}"
    # This makes the sdist, and then the wheel from that.
    build = [python.executable, "-m", "build", "--no-isolation", "-o", "dist", source]
    execute(build, env, timeout=1200)
    shutil.rmtree(source)
    (wheel,) = Path("dist").glob("*.whl")
    assert wheel.name.startswith(f"nvtxlite-{cmake_value('CMAKE_PROJECT_VERSION')}-")
    assert "nvtxlite/py.typed" in zipfile.ZipFile(wheel).namelist()

    env = install(python, wheel)
    check_profiles(env)
    if has_viewer:
        execute([env / "bin/nvtxlite", "export", "-o", "page.html", "block.nvtl"])
        assert "<script" in Path("page.html").read_text()
        assert "d3-scale" in (env / "share/doc/nvtxlite/copyright").read_text()


def test_pip_installs_from_git(python, source):
    env = install(python, f"git+file://{source}")
    shutil.rmtree(source)
    check_profiles(env)
