"""Ranges passed on to VTune's interface and to PAPI, and taken from Caliper."""

import os
import re
from collections import Counter
from pathlib import Path

import pytest
from counting import papi_flags
from harness import cmake_value

REFERENCE = os.environ.get("NVTXLITE_TEST_ITT_COLLECTOR")
CALIPER = os.environ.get("NVTXLITE_TEST_CALIPER")

needs_itt = pytest.mark.skipif(not cmake_value("ITT_LIBRARY"), reason="built without an ITT SDK")
needs_sde = pytest.mark.skipif(not cmake_value("PAPI_SDE_LIBRARY"), reason="built without libsde")


@needs_itt
@pytest.mark.skipif(not REFERENCE, reason="set NVTXLITE_TEST_ITT_COLLECTOR")
class TestIntelsReferenceCollector:
    def run(self, nv, *arguments, flags=(), library=REFERENCE):
        env = {"INTEL_LIBITTNOTIFY64": library, "INTEL_LIBITTNOTIFY_LOG_DIR": "."}
        program = nv.build("relayed.c")
        self.result = nv("run", "-t", "itt", "-o", "t", *flags, program, *arguments, env=env)
        [log] = Path().glob("*.log")
        text = log.read_text()
        assert "[WARN]" not in text
        return re.findall(r"task_(?:begin|end).*domain=(\S+)(?: name=(.*) taskid)?", text)

    def test_ranges_become_tasks(self, nv):
        tasks = self.run(nv)
        begins = [("NVTX", "outer"), ("solver", "step"), ("NVTX", "inner")]
        assert tasks[:6] == [*begins, ("NVTX", ""), ("NVTX", ""), ("solver", "")]
        assert Counter(tasks[6:]) == {("NVTX", "work"): 1000, ("NVTX", ""): 1000}
        assert nv.counts("t.nvtl")[":work"] == 1000

    def test_marks_and_start_end_ranges(self, nv):
        flags = ["-shared", "-fPIC", f"-I{cmake_value('ITT_INCLUDE_DIR')}", "-Wl,--no-as-needed"]
        self.run(nv, library=nv.build("itt_extras.c", *flags, REFERENCE))
        calls = r"begin NVTX request (\d+)\nmarker NVTX here\nend NVTX \1\n"
        assert re.fullmatch(calls, self.result.stdout)

    def test_only_what_is_recorded_is_passed_on(self, nv):
        """`outer` begins before the capture and ends inside it."""
        tasks = self.run(nv, flags=["--capture-range", "step@solver"])
        assert tasks == [("solver", "step"), ("NVTX", "inner"), ("NVTX", ""), ("solver", "")]

    def test_a_task_ends_although_the_capture_has(self, nv):
        tasks = self.run(nv, flags=["--capture-range", "outer"])
        assert Counter(tasks)["solver", "step"] == Counter(tasks)["solver", ""] == 1

    def test_names_are_limited(self, nv):
        names = Counter(name for _, name in self.run(nv, "names"))
        assert (names["name 0"], names["name 4095"], names["(other names)"]) == (2, 1, 104)
        assert self.result.stderr.count("more than 4096 names") == 1


@needs_itt
def test_itt_with_nobody_listening(nv, monkeypatch):
    monkeypatch.delenv("INTEL_LIBITTNOTIFY64", raising=False)
    for env in ({}, {"INTEL_LIBITTNOTIFY64": "./missing.so"}):
        result = nv("run", "-t", "nvtx,itt", "-o", "t", nv.build("relayed.c"), env=env)
        assert "run under `vtune -collect`" in result.stderr
        assert nv.counts("t.nvtl")[":work"] == 1000


@needs_sde
def test_a_program_reads_its_ranges_through_papi(nv):
    program = nv.build("relayed.c", "-DWITH_PAPI", *papi_flags("PAPI_LIBRARY"))
    names = ["work.count", "request.count", "solver/step.count", "a/b.count", "solver/step.time"]
    events = [f"sde:::nvtxlite::{name}" for name in names]
    result = nv("run", "--sde", "-o", "t", program, *events, status=None)
    if result.returncode == 77:
        pytest.skip("this PAPI has no sde component")
    assert result.returncode == 0, result.stderr
    *counts, time = map(int, result.stdout.split())
    assert counts == [1000, 1, 1, 2]
    [step] = [row for row in nv.report("nvtx_sum", "t.nvtl") if row["Range"] == "solver:step"]
    [request] = [row for row in nv.report("nvtx_sum", "t.nvtl") if row["Range"] == ":request"]
    assert 20e6 <= int(step["Total Time (ns)"]) <= time + 1e5
    assert time <= int(request["Total Time (ns)"])


@needs_sde
def test_published_counts_can_be_recorded_in_turn(nv):
    flags = ["--sde", "-e", "sde:::nvtxlite::(other names).count"]
    trace = nv.record(nv.build("relayed.c"), "names", flags=flags)
    [row] = [row for row in nv.report("counter_sum", trace) if row["Range"] == "name 4100"]
    assert row["Inclusive"] == "0"  # a range is added up only after its own counters are read


@pytest.mark.skipif(not CALIPER, reason="set NVTXLITE_TEST_CALIPER")
def test_caliper_regions_are_recorded(nv):
    env = {"CALI_CONFIG": "nvtx"}
    flags = [f"-I{CALIPER}/include", f"-L{CALIPER}/lib", f"-Wl,-rpath,{CALIPER}/lib", "-lcaliper"]
    trace = nv.record(nv.build("clients/caliper.c", *flags), flags=["-e", "os"], env=env)
    rows = nv.report("summary", trace)
    assert [(row["Depth"], row["Name"], row["Count"]) for row in rows] == [
        ("0", "steps", "1"),
        ("1", "solve", "3"),
        ("2", "smooth", "3"),
    ]
    assert all(row["os::CPU-TIME"].isdigit() for row in rows)

    env = {
        "CALI_SERVICES_ENABLE": "nvtx",
        "CALI_NVTX_BINDING_TRIGGER_ATTRIBUTES": "region,loop,stage,iteration#steps",
    }
    counts = nv.counts(nv.record(nv.build("clients/caliper.c", *flags), env=env))
    assert counts == {":steps": 1, ":solve": 3, ":smooth": 3, "stage:warm": 1} | {
        f"iteration#steps:{i}": 1 for i in range(3)
    }
