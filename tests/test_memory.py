"""-t memory and the memory report, on real processes."""

import json
import time
from pathlib import Path

import pytest
from harness import TESTS, cmake_value, execute, list_events
from sanitizers import unsanitized
from timelines import read_chrome, read_perfetto

pytestmark = [
    unsanitized("the recorder is preloaded, ahead of the sanitizer's runtime"),
    pytest.mark.skipif(not cmake_value("NVL_UNWIND_FOUND"), reason="built without libunwind"),
]

FIGURES = ["Allocations", "Allocated (bytes)", "Peak (bytes)", "Live (bytes)"]
SOURCE = "interposed/allocating.c"


@pytest.fixture
def allocating(nv):
    return nv.build(SOURCE, "-fno-builtin")


def tables(nv, *arguments):
    (report,) = json.loads(nv("report", "-r", "memory", "-f", "json", *arguments).stdout)["reports"]
    return {table["title"]: table["rows"] for table in report["tables"]}


def track(nv, *command, flags=(), **options):
    return tables(nv, nv.record(*command, flags=["-t", "nvtx,memory", *flags], **options))


def by_range(found):
    return {row["Range"]: [row[key] for key in FIGURES] for row in found["Allocations by range"]}


def line_of(text):
    lines = (TESTS / "programs" / SOURCE).read_text().splitlines()
    return f"allocating.c:{1 + next(i for i, line in enumerate(lines) if text in line)}"


@pytest.mark.parametrize("scene, status", [("ranges", 0), ("killed", -9)])
def test_by_range_and_by_site(nv, allocating, scene, status):
    found = track(nv, allocating, scene, status=status)
    assert by_range(found)["load"] == [2, 1_000_777, 1_000_777, 777]
    assert by_range(found)["parse"] == [500, 50_000, 100, 0]
    sites = {row["Source"]: row for row in found["Allocations by site"]}
    assert sites[line_of("malloc(1000000)")]["Peak (bytes)"] == 1_000_000
    assert sites[line_of("malloc(100))")]["Allocations"] == 500
    leak = sites[line_of("kept = malloc(size)")]
    assert leak["Site"].startswith("leak < ranges < ") and leak["Live Blocks"] == 1
    assert line_of("leak(777)") in leak["Stack"].splitlines()[1]


def test_ranges_get_stacks_only_when_asked(nv, allocating):
    track(nv, allocating, "ranges")
    assert not nv.report("stack_sum", "t.nvtl")
    assert by_range(track(nv, allocating, "ranges", flags=["--stacks"]))["parse"][0] == 500
    assert len(nv.report("stack_sum", "t.nvtl")) == 2


@pytest.mark.parametrize("shim", [False, True])
def test_each_function_and_its_failures(nv, allocating, shim):
    """The user's own calloc is still called, and the malloc that it makes is not counted again."""
    library = nv.build("interposed/shim.c", "-shared", "-fPIC", "-fno-builtin") if shim else ""
    result = nv("-t", "nvtx,memory", "-o", "t", allocating, "family", env={"LD_PRELOAD": library})
    assert ("1 callocs" in result.stdout) == shim
    found = by_range(tables(nv, "t.nvtl"))
    assert found["family"] == [7, 1_111_111, 1_000_000, 0]
    assert found["resize"] == [3, 213, 203, 200]


def test_blocks_that_pass_between_threads(nv, allocating):
    count, allocated, peak, live = by_range(track(nv, allocating, "threads"))["swap"]
    assert (count, allocated, live) == (160_000, 400_000_000, 0)
    assert 16 * 3000 <= peak <= 20 * 3000


def test_threads_that_free_after_their_end_leave_nothing_behind(nv, allocating):
    pages = nv("-t", "nvtx,memory", "-o", "t", allocating, "many_threads").stdout.split()
    assert int(pages[-1]) - int(pages[0]) < 1000
    count, _, _, live = by_range(tables(nv, "t.nvtl"))["text"]
    assert count >= 600 and live < 1000
    info = nv.info("t.nvtl")
    assert (info["threads"], info["dropped"]) == (601, 0)


def test_each_process_has_its_own_heap(nv, allocating):
    found = track(nv, allocating, "forks")
    assert by_range(found)["each"] == [4, 400, 100, 400]
    assert by_range(found)["parent"] == [1, 5000, 5000, 5000]
    (site,) = (row for row in found["Allocations by site"] if row["Allocated (bytes)"] == 400)
    assert site["Site"].startswith("leak < forks")
    assert nv.info("t.nvtl")["processes"] == 4


def test_it_follows_the_capture_and_sees_later_frees(nv, allocating):
    found = track(nv, allocating, "windows", flags=["--capture-range", "wanted"])
    assert by_range(found) == {"wanted": [3, 3000, 1000, 0]}
    assert sum(event["kind"] == 20 for event in list_events("t.nvtl")) == 3
    assert not track(nv, allocating, "windows", flags=["--paused"])["Heap"]


def test_more_sites_than_the_table_of_names_holds(nv, allocating):
    sites = track(nv, allocating, "many_sites")["Allocations by site"]
    assert sum(row["Site"].startswith("leak < branch") for row in sites) == 2**14


def test_cxx_with_no_nvtx(nv):
    found = track(nv, nv.build("interposed/containers.cpp"))
    largest = found["Allocations by site"][0]
    assert (largest["Site"], largest["Live (bytes)"]) == ("build_grid() < main", 8 * 123456)
    assert by_range(found).keys() == {"(no range)"}


def test_nothing_of_ours_is_counted(nv):
    """Without `run`, the drainer is a thread of the program, and allocates."""
    env = {"NVTXLITE_TRACE": "memory", "NVTXLITE_OUTPUT": "t"}
    env["LD_PRELOAD"] = f"{nv.library}:{nv.lib}/nvtxlite/memory.so"
    execute([nv.build("interposed/blocking.c"), "waits"], env=env)
    assert not tables(nv, "t.nvtl")["Heap"]
    execute([nv.build("interposed/containers.cpp")], env=env)
    assert tables(nv, "t.nvtl")["Heap"]


def test_an_allocator_that_hides_blocks_is_named(nv):
    flags = ["-fno-builtin", "-DWHOLE_ALLOCATOR"]
    shim = nv.build("interposed/shim.c", "-shared", "-fPIC", *flags)
    result = nv("-t", "memory", "true", env={"LD_PRELOAD": shim})
    assert "shim has its own operator new" in result.stderr
    program = nv.build(SOURCE, TESTS / "programs/interposed/shim.c", *flags)
    assert "do not reach the collector" in nv("-t", "memory", program, "ranges").stderr


def test_the_preloaded_files_bring_no_library_with_them(nv):
    for name in ("memory", "osrt"):
        lines = execute(["readelf", "-d", nv.lib / f"nvtxlite/{name}.so"]).stdout.splitlines()
        needed = {line.split("[")[1].split(".")[0] for line in lines if "(NEEDED)" in line}
        assert {"libc"} <= needed <= {"libc", "libdl", "libpthread"}


@pytest.mark.parametrize("form, read", [("chrome", read_chrome), ("perfetto", read_perfetto)])
def test_timelines_have_the_heap(nv, allocating, form, read):
    (total,) = track(nv, allocating, "ranges")["Heap"]
    nv("export", "-f", form, "-o", "out", "t.nvtl")
    (samples,) = (s for (_, name), s in read("out").samples.items() if name == "heap (bytes)")
    values = [value for _, value in samples]
    assert (max(values), values[-1]) == (total["Peak (bytes)"], total["Live (bytes)"])


def test_a_pointer_chase_is_blamed_on_its_array(nv, allocating):
    """The arrays are allocated before recording begins."""
    found = track(nv, allocating, "chase", flags=["--capture-range", "chase"])
    if "Page faults by object" not in found and "Sampled accesses by object" not in found:
        assert any(note["source"] == "sampler" for note in nv.info("t.nvtl")["notes"])
        pytest.skip("perf events are forbidden here")
    first = list(found.values())[-1][0]
    assert first["Object"].startswith("make_links < chase")
    assert (first["Size (bytes)"], first["Source"]) == (64 << 20, line_of("links = malloc("))
    assert first.get("Page Faults") is None or first["Share (%)"] > 90


def allocated_by(function, rows):
    return sum(int(row["Allocations"]) for row in rows if row["Stack"].startswith(function))


def test_a_child_that_outlives_run_is_recorded_to_its_end(nv):
    trace = nv.record(nv.build("outliver.c"), flags=["-t", "memory,osrt"])
    Path("go").touch()
    deadline = time.monotonic() + 60
    while not Path("done").exists():
        assert time.monotonic() < deadline
        time.sleep(0.1)
    while allocated_by("allocate ", nv.report("memory", trace)) != 100_000:
        assert time.monotonic() < deadline
        time.sleep(0.1)
