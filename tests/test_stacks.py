"""Call stacks from the real libunwind, resolved against real binaries."""

import re
import shutil
import socket
from pathlib import Path

import pytest
from harness import TESTS, cmake_value, execute
from sanitizers import unsanitized, without_tsan

pytestmark = pytest.mark.skipif(
    not cmake_value("NVL_UNWIND_FOUND"), reason="built without libunwind"
)

SOURCE = (TESTS / "programs/stacked.cpp").read_text().splitlines()


def at(mark):
    (number,) = (i for i, line in enumerate(SOURCE, 1) if line.endswith(f"// at {mark}"))
    return f"at stacked.cpp:{number}"


def record(nv, *command):
    return nv.record(*command, flags=["--stacks"])


def stacks(nv, trace, name):
    """(instances, frames) for each stack of a range, with the folders taken off file names."""
    return sorted(
        (int(row["Instances"]), re.sub(r" at \S*/", " at ", row["Stack"]).split("\n"))
        for row in nv.report("stack_sum", trace)
        if row["Range"] == name
    )


def check_simple_program(nv, trace):
    callers = [(1, f"main {at('once')}"), (3, f"main {at('thrice')}")]
    for name, inner in {
        "work": [
            f"solver::annotate() {at('push')} (inlined)",
            f"solver::step(int) {at('annotate')}",
        ],
        "tick": [f"solver::step(int) {at('mark')}"],
        "request": [f"solver::step(int) {at('start')}"],
    }.items():
        found = [(count, frames[: len(inner) + 1]) for count, frames in stacks(nv, trace, name)]
        assert found == [(count, [*inner, caller]) for count, caller in callers]


@pytest.fixture
def plugins(nv):
    flags = ["-shared", "-fPIC", "-fomit-frame-pointer", "-fno-stack-clash-protection"]
    return [
        nv.build("stack_plugin.c", *flags, f"-DNAME={name}", f"-DFRAME={frame}")
        for name, frame in (("alpha", 400), ("omega", 1200))
    ]


@pytest.fixture
def copy(nv):
    """A copy of the program that a test may change."""
    return Path(shutil.copy(nv.build("stacked.cpp", "-Wl,--build-id"), "app")).resolve()


@pytest.mark.parametrize("flags", ["-O0", "-O2 -fno-ipa-sra -fno-ipa-cp -no-pie -gdwarf-4"])
def test_the_first_frame_is_the_callers_line(nv, flags):
    check_simple_program(nv, record(nv, nv.build("stacked.cpp", *flags.split())))


def test_the_table_lists_frames_under_each_range(nv, copy):
    text = " ".join(nv("report", "-r", "stack_sum", record(nv, copy)).stdout.split())
    assert f"tick solver::step(int) {at('mark')[3:]} main {at('thrice')[3:]}" in text
    assert "_start" not in text
    assert "--stacks" in nv("report", "-r", "stack_sum", nv.record(copy)).stdout


def test_a_deep_stack_is_marked_as_cut(nv, copy):
    ((_, frames),) = stacks(nv, record(nv, copy, "deep"), "deep")
    assert frames[-1] == "..."
    assert 250 <= len(frames) - 1 <= 256
    assert all(frame.startswith("recurse(int)") for frame in frames[:-1])


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_rebuilt_or_missing_binary_is_not_misread(nv, build_id, monkeypatch):
    app = Path(shutil.copy(nv.build("stacked.cpp", f"-Wl,--build-id={build_id}"), "app")).resolve()
    trace = record(nv, app)
    check_simple_program(nv, trace)
    Path("kept").mkdir()
    app.rename("kept/app")
    for note in ("is missing", "has changed"):
        assert re.fullmatch(r"app\+0x[0-9a-f]+", stacks(nv, trace, "tick")[0][1][0])
        assert f"{app} {note}" in nv("report", "-r", "stack_sum", trace).stdout
        shutil.copy(nv.build("stacked.cpp", "-O0"), app)
    monkeypatch.setenv("NVTXLITE_DEBUG_DIR", "kept")
    check_simple_program(nv, trace)


def test_separate_debug_files_are_found_without_the_network(nv, copy, monkeypatch):
    execute(["objcopy", "--only-keep-debug", copy, "app.debug"])
    execute(["objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", copy])
    trace = record(nv, copy)
    check_simple_program(nv, trace)

    build_id = re.search(r"Build ID: (\w+)", execute(["readelf", "-n", copy]).stdout)[1]
    stored = Path(f"debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
    stored.parent.mkdir(parents=True)
    Path("app.debug").rename(stored)
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.getsockname()[1]}")
        assert stacks(nv, trace, "tick")[0][1][0].startswith("app+0x")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    monkeypatch.setenv("NVTXLITE_DEBUG_DIR", "debug")
    check_simple_program(nv, trace)


@unsanitized("a sanitizer gives each plugin an address of its own")
def test_plugins_that_take_turns_at_one_address(nv, copy, plugins):
    shutil.copy(plugins[1], "relative.so")
    command = [copy, "plugins", plugins[0], "./relative.so"]
    result = nv("run", "--stacks", "-r", "none", "-o", "t", *command)
    assert int(result.stdout) > 0, "the plugins never shared an address"
    for name in ("alpha", "omega"):
        ((count, frames),) = stacks(nv, "t.nvtl", name)
        assert count == 50
        assert [frame.split()[0] for frame in frames[:2]] == [name, "entry"]
        assert at("plugin") in frames[2]
    Path("relative.so").unlink()
    assert f"{Path.cwd()}/relative.so" in nv("report", "-r", "stack_sum", "t.nvtl").stdout


@without_tsan("libunwind's thread destructor runs after the sanitizer's own")
def test_reused_descriptors_are_left_alone(nv, copy):
    ((_, frames),) = stacks(nv, record(nv, copy, "descriptors"), "deep")
    assert sum(frame.startswith("recurse(int)") for frame in frames) == 201


@unsanitized("a sanitizer's own runtime is not safe here")
@pytest.mark.parametrize("hazard", ["signals", "forks"])
def test_no_deadlock_with_the_loader_malloc_or_throws(nv, copy, plugins, hazard):
    result = nv("run", "--stacks", "-r", "none", "-o", "t", copy, hazard, *plugins, timeout=60)
    info = nv.info("t.nvtl")
    assert info["marks"] + info["dropped"] == int(result.stdout)
    assert any("churn" in "".join(frames) for _, frames in stacks(nv, "t.nvtl", "caught"))


@unsanitized("a sanitizer's own runtime is not safe here")
def test_a_child_that_cannot_unwind_still_records(nv, copy):
    trace = record(nv, copy, "locked")
    ((count, frames),) = stacks(nv, trace, "child")
    assert count == 1 and "stacked.cpp" not in "".join(frames)
    assert "inside the dynamic loader" in nv("report", "-r", "stack_sum", trace).stdout
