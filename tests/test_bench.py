"""The benchmark's own verdicts. Its runs here are too short to say anything about speed."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from counting import need_software_events
from harness import ROOT, cmake_value, execute

pytestmark = pytest.mark.skipif(
    "-fsanitize" in cmake_value("CMAKE_C_FLAGS"), reason="its programs have no sanitizer"
)


def bench(prefix, only, status, name="record", pairs=100):
    options = ["--prefix", prefix, "--pairs", pairs, "--rounds", 1, "--only", only]
    return execute([sys.executable, "-B", "-m", "bench", name, *options], status=status, cwd=ROOT)


@pytest.mark.parametrize("case", ["run, run-time", "linked, literal", "injected, registered"])
def test_a_miss_is_named(nv, case):
    """A file's header alone is more than two bytes for each of 100 pairs."""
    assert f"Missed: {case}: Bytes a pair" in bench(nv.prefix, case, 1).stdout


def test_a_file_that_lacks_ranges_gives_no_figures(nv):
    """This command runs the program with one pair too few."""
    prefix = Path(shutil.copytree(nv.prefix, "prefix")).resolve()
    (prefix / "bin/nvtxlite").write_text(
        f'#!/bin/sh\n[ "$1" != run ] || set -- "$1" "$2" "$3" "$4" "$5" "$6" 99\n'
        f'exec "{nv.command}" "$@"\n'
    )
    result = bench(prefix, "run, literal", 2)
    assert "the file has 99 ranges" in result.stderr
    assert "|" not in result.stdout


def test_reading_is_measured(nv):
    """Starting the command costs far more than so few pairs do, so the target is missed."""
    result = bench(nv.prefix, "repeated, nvtx_sum", 1, name="read")
    assert "Missed: repeated, nvtx_sum: CPU, x floor" in result.stdout


@pytest.mark.skipif(not cmake_value("NVL_UNWIND_REMOTE_FOUND"), reason="built without libunwind")
def test_sampling_is_measured(nv):
    if not re.search(r"^sampler +ok", nv("doctor").stdout, re.MULTILINE):
        pytest.skip("perf_event_open is forbidden here")
    result = bench(nv.prefix, "", None, name="sampling", pairs=400_000)
    assert re.search(r"\| -s cpu +\| -?\d", result.stdout), result.stderr


@pytest.mark.skipif(not shutil.which("heaptrack"), reason="needs heaptrack")
def test_allocations_are_counted_as_heaptrack_counts_them(nv):
    assert "| shallow" in bench(nv.prefix, "shallow", None, name="allocations").stdout


def test_importing_is_measured(nv):
    assert "Every target is met" in bench(nv.prefix, "repeated", 0, name="importing").stdout


def test_a_counted_range_is_measured(nv):
    need_software_events(nv)
    assert re.search(
        r"TASK-CLOCK( +\| [\d,.]+){3}", bench(nv.prefix, "TASK", None, "counted").stdout
    )
