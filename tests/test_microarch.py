"""Groups of counters: `os` from the kernel, and the others on a simulated CPU under real PAPI."""

import json
import random
import shutil
from pathlib import Path

import pytest
from counting import need_software_events, with_double
from harness import execute
from sanitizers import without_tsan

# Each event: its step on the scripted PMU, and the control word that its maker's tables give it.
STALLS = {
    "CYCLE_ACTIVITY:STALLS_MEM_ANY": (250, 0x140014A3),
    "EXE_ACTIVITY:BOUND_ON_STORES": (50, 0x40A6),
    "CYCLE_ACTIVITY:STALLS_TOTAL": (290, 0x040004A3),
    "EXE_ACTIVITY:1_PORTS_UTIL": (40, 0x02A6),
    "EXE_ACTIVITY:2_PORTS_UTIL": (100, 0x04A6),
}
SKYLAKE = {
    "CPU_CLK_THREAD_UNHALTED:THREAD_P": (1000, 0x003C),
    "UOPS_RETIRED:RETIRE_SLOTS": (800, 0x02C2),
    "IDQ_UOPS_NOT_DELIVERED:CORE": (400, 0x019C),
    "UOPS_ISSUED:ANY": (920, 0x010E),
    "INT_MISC:RECOVERY_CYCLES": (30, 0x010D),
    **STALLS,
}
SLOTS = {
    "TOPDOWN:SLOTS_P": (4000, 0x01A4),
    "UOPS_RETIRED:SLOTS": (800, 0x02C2),
    "IDQ_UOPS_NOT_DELIVERED:CORE": (440, 0x019C),
    "perf_raw::r02a4": (2560, 0x02A4),
}
ICE_LAKE = {
    **SLOTS,
    **STALLS,
    "perf_raw::r02a4": (2460, 0x02A4),
    "INT_MISC:UOP_DROPPING": (40, 0x100D),
    "INT_MISC:CLEARS_COUNT": (20, 0x0104010D),
    "EXE_ACTIVITY:BOUND_ON_STORES": (50, 0x020040A6),
}
SAPPHIRE = {**SLOTS, "INT_MISC:UOP_DROPPING": (40, 0x10AD), "perf_raw::r10a4": (1920, 0x10A4)}
ZEN = {
    "CYCLES_NOT_IN_HALT": (1000, 0x0076),
    "RETIRED_OPS": (1200, 0x00C1),
    "DISPATCH_STALLS_1:FE_NO_OPS": (600, 0x1000001A0),
    "DISPATCH_STALLS_1:BE_STALLS": (3600, 0x100001EA0),
    "perf_raw::r07aa": (1440, 0x07AA),
    "perf_raw::ra2d6": (300, 0xA2D6),
    "CYCLES_NO_RETIRE:NOT_COMPLETE_LOAD_AND_ALU": (400, 0x02D6),
}
INTEL_FLOPS = {
    "perf_raw::r03c7": (600, 0x03C7),
    "FP_ARITH_INST_RETIRED:128B_PACKED_DOUBLE": (100, 0x04C7),
    "perf_raw::r18c7": (50, 0x18C7),
    "perf_raw::r60c7": (75, 0x60C7),
    "FP_ARITH_INST_RETIRED:512B_PACKED_SINGLE": (25, 0x80C7),
}
ZEN_FLOPS = {"RETIRED_SSE_AVX_FLOPS:ANY": (2000, 0x0F03)}
GENERIC = {
    "perf::CYCLES": 4000,
    "perf::INSTRUCTIONS": 5000,
    "perf::CACHE-MISSES": 20,
    "perf::CACHE-REFERENCES": 80,
    "perf::L1-DCACHE-LOAD-MISSES": 100,
    "perf::L1-DCACHE-LOADS": 2000,
    "perf::BRANCH-MISSES": 30,
    "perf::BRANCHES": 1000,
}

SHARES = ["Retiring", "Bad Speculation", "Front End", "Back End", "Memory", "Core", "SMT"]
INTEL_SHARES = [20, 6, 10, 64, 48, 16]
TOPDOWN = {
    **dict.fromkeys(["skl", "skx", "clx"], (SKYLAKE, INTEL_SHARES)),
    **dict.fromkeys(["icl", "icx"], (ICE_LAKE, INTEL_SHARES)),
    **dict.fromkeys(["spr", "emr", "gnr"], (SAPPHIRE, INTEL_SHARES)),
    "amd64_fam19h_zen4": (ZEN, [20, 4, 10, 60, 45, 15, 6]),
    "amd64_fam1ah_zen5": (ZEN, [15, 3, 7.5, 45, 33.75, 11.25, 29.5]),
}
FLOPS = {
    pmu: ZEN_FLOPS if pmu.startswith("amd") else INTEL_FLOPS
    for pmu in [*TOPDOWN, "amd64_fam17h_zen2", "amd64_fam19h_zen3"]
} | {"amd64_fam19h_zen4": {"RETIRED_SSE_AVX_FLOPS:ANY": (2000, 0x1F03)}}


def full_name(pmu, event):
    return event if "::" in event else f"{pmu}::{event}"


def steps_of(events, factor=1):
    return {code: step * factor for step, code in events.values()}


def figures(nv, trace, name="inner"):
    """By group, with no units in the headings."""
    report = json.loads(nv("report", "-r", "microarch", "-f", "json", trace).stdout)
    return {
        row["Group"]: {heading.split(" (")[0]: value for heading, value in row.items()}
        for table in report["reports"][0]["tables"]
        for row in table["rows"]
        if row["Range"] == name
    }


def text_of(nv, *arguments):
    return " ".join(nv("report", *arguments, env={"COLUMNS": 200}).stdout.split())


@pytest.fixture(scope="module")
def pmu_run(nv):
    def run(events, steps, *flags, **settings):
        double = with_double(nv, steps, **settings)
        need_software_events(nv, *double)
        program = [*double, nv.build("counted.c"), "threads"]
        return nv.record(*program, flags=["-e", events, *flags])

    return run


@pytest.mark.parametrize("pmu", TOPDOWN)
def test_top_down_on_each_family(nv, pmu_run, pmu):
    events, shares = TOPDOWN[pmu]
    trace = pmu_run("topdown", steps_of(events, 2520), "--strict", "--multiplex", pmu=pmu)
    row = figures(nv, trace)["topdown"]
    assert [row[share] for share in SHARES if share in row] == pytest.approx(shares, abs=0.051)
    assert len(row["estimated"]) == len(shares)


@pytest.mark.parametrize(
    ("pmu", "counters", "split"),
    [("skx", 5, False), ("spr", 8, True), ("amd64_fam19h_zen4", 5, False)],
)
def test_the_first_level_needs_no_multiplexing(nv, pmu_run, pmu, counters, split):
    events, shares = TOPDOWN[pmu]
    trace = pmu_run("topdown", steps_of(events), "--strict", pmu=pmu, counters=counters)
    row = figures(nv, trace)["topdown"]
    assert [row[share] for share in SHARES[:4]] == pytest.approx(shares[:4])
    assert "estimated" not in row
    assert (row["Memory"] == shares[4]) == split
    summary = text_of(nv, trace)
    assert ("--multiplex estimates" in summary) != split
    assert "Top-down" in summary
    assert "RETIRED" not in summary
    assert "RETIRED" in text_of(nv, "-f", "csv", trace)


@pytest.mark.parametrize("pmu", FLOPS)
def test_flops(nv, pmu_run, pmu):
    trace = pmu_run("flops", steps_of(FLOPS[pmu]), "--strict", pmu=pmu, counters=8)
    row = figures(nv, trace)["flops"]
    assert row["FLOPs"] == 2000
    assert row["GFLOP/s"] == pytest.approx(2000 / row["Total"], rel=0.01)
    assert row.get("Vectorised") == (None if pmu.startswith("amd") else 70)


def test_eight_events_on_four_counters(nv, pmu_run):
    rows = figures(nv, pmu_run("ipc,branch", GENERIC, "--strict"))
    assert (rows["ipc"]["IPC"], rows["ipc"]["Instructions"]) == (1.25, 5000)
    assert (rows["branch"]["Mispredicted"], rows["branch"]["Branch MPKI"]) == (3, 6)
    assert "~" not in text_of(nv, "t.nvtl")

    trace = pmu_run("ipc,branch,cache,os", GENERIC, "--strict")
    rows = figures(nv, trace)
    assert [rows["cache"][name] for name in ("L1 Misses", "Cache Misses", "Cache MPKI")] == [
        5,
        25,
        4,
    ]
    assert "IPC" in rows["ipc"]["estimated"]
    assert "estimated" not in rows["os"]
    assert "~1.25" in text_of(nv, trace)
    assert "~perf::CYCLES 1 ~4,000 ~4,000" in text_of(nv, "-r", "counter_sum", trace)
    nv("export", "-f", "chrome", "-o", "t.json", trace)
    assert '"~perf::CYCLES":4000' in Path("t.json").read_text()
    nv("export", "-f", "perfetto", "-o", "t.pftrace", trace)
    assert b"~perf::CYCLES" in Path("t.pftrace").read_bytes()


def test_a_scaled_total_that_falls_is_invalid(nv, script):
    names, thread = "~perf::CYCLES\n~perf::INSTRUCTIONS", script.process().thread(1)
    thread.push(0, "inner", counter_names=names, counters=(7, 0))
    thread.pop(9, counter_names=names, counters=(0, 5000))
    trace = script.write()
    assert "~5,000 invalid" in text_of(nv, "-r", "microarch", trace)
    assert "~perf::CYCLES 1 invalid invalid" in text_of(nv, "-r", "counter_sum", trace)


def test_a_group_that_cannot_be_counted_leaves_the_rest(nv, pmu_run):
    trace = pmu_run("topdown, os,perf::PAGE-FAULTS", {}, pmu="wsm")
    assert text_of(nv, trace).count("cannot count topdown") == 1
    assert list(figures(nv, trace)) == ["os"]
    faults = {r["Counter"]: r for r in nv.report("counter_sum", trace) if r["Range"] == "inner"}
    for name in ("os::MINOR-FAULTS", "perf::PAGE-FAULTS"):
        assert 2000 <= int(faults[name]["Inclusive"]) < 2500


def test_ipc_here_is_counted_or_explained(nv):
    need_software_events(nv)
    trace = nv.record(nv.build("counted.c"), "threads", flags=["-e", "ipc"])
    ipc = figures(nv, trace)["ipc"]["IPC"]
    assert text_of(nv, trace).count("cannot count ipc") == (ipc is None)
    assert ipc is None or 0 < ipc < 10


@pytest.mark.parametrize("step", [0, 1])
def test_doctor_lists_only_what_advances(nv, step):
    need_software_events(nv, *with_double(nv, pmu="spr"))
    steps = {name: step for name in GENERIC if "CACHE" not in name}
    steps |= steps_of(SAPPHIRE)
    command = [*with_double(nv, steps, pmu="spr", counters=8), nv.command, "doctor"]
    text = " ".join(execute(command).stdout.split())
    assert ("Groups: topdown ipc " in text) == bool(step)
    assert ("hardware events do not" in text) != bool(step)
    assert "Software: perf::TASK-CLOCK perf::PAGE-FAULTS" in text


@without_tsan("its own page faults would be counted")
def test_os_needs_no_papi(nv):
    Path("alone").mkdir()
    shutil.copy(nv.lib / "nvtxlite/os.so", "alone")
    options = {
        "flags": ["--strict", "-t", "nvtx", "-e", "os"],
        "env": {"NVTXLITE_COLLECTOR_DIR": "alone"},
    }
    trace = nv.record(nv.build("counted.c"), "threads", **options)
    for name, pages in {"inner": 2000, "main": 3000, "worker": 4000}.items():
        row = figures(nv, trace, name)["os"]
        assert pages <= row["Minor Faults"] < pages + 500
        assert row["CPU Time"] > 0
    assert figures(nv, trace, "handed over")["os"]["CPU Time"] is None

    trace = nv.record(nv.build("counted.c"), "sleep", **options)
    asleep, busy = (figures(nv, trace, name)["os"] for name in ("asleep", "busy"))
    assert asleep["Waits"] >= 5
    assert asleep["On CPU"] < 50
    assert 20e6 <= busy["CPU Time"] < 40e6

    trace = nv.record(nv.build("counted.c"), "fork", **options)
    assert 3000 <= figures(nv, trace, "child")["os"]["Minor Faults"] < 3500


def counted_range(thread, start, end, name, pmu, counts):
    names = "\n".join(full_name(pmu, event) for event in counts)
    thread.push(start, name, counter_names=names, counters=(0,) * len(counts))
    thread.pop(end, counter_names=names, counters=tuple(counts.values()))


def test_any_counts_give_shares_within_bounds(nv, script):
    """Also a trace merged from machines of every family."""
    chance = random.Random(5)
    for pid, (pmu, (events, _)) in enumerate(TOPDOWN.items()):
        thread = script.process(pid + 1).thread(1)
        for i in range(30):
            counts = {event: chance.choice([0, 1, chance.getrandbits(62)]) for event in events}
            counted_range(thread, 10 * i, 10 * i + 5, f"{pmu} {i}", pmu, counts)
    rows = nv.report("microarch", script.write())
    assert len(rows) == 30 * len(TOPDOWN)
    known = 0
    for row in rows:
        shares = [row[f"{share} (%)"] for share in SHARES]
        values = [float(share) for share in shares if share[:1].isdigit()]
        assert not any(share.startswith(("-", "nan", "inf")) for share in shares)
        assert all(0 <= value <= 100 for value in values)
        if len(values) >= 6:
            known += 1
            assert values[3] == pytest.approx(values[4] + values[5], abs=0.11)
    assert known > 100


def test_a_memory_bound_range_is_a_hint(nv, script):
    thread, ms = script.process().thread(1), 1_000_000
    bound = {event: step for event, (step, _) in SAPPHIRE.items()}
    names = "\n".join(full_name("spr", event) for event in bound)
    thread.push(0, "all", counter_names=names, counters=(0,) * len(bound))
    for i in range(2):
        counted_range(thread, 50 * i * ms, 50 * (i + 1) * ms, "chase", "spr", bound)
    counted_range(thread, 100 * ms, 150 * ms, "divide", "spr", bound | {"perf_raw::r10a4": 700})
    thread.pop(150 * ms, counter_names=names, counters=tuple(bound.values()))
    [hint] = nv.report("hints", script.write())
    assert (hint["Rule"], hint["Subject"], hint["Count"]) == ("memory_bound", "chase", "2")
    assert int(hint["Could Save (ns)"]) == pytest.approx(48 * ms)
    assert "48% of the core's slots" in hint["Evidence"]


def test_uneven_threads_are_a_hint(nv, script):
    process, ms = script.process(), 1_000_000
    for number in range(4):
        thread = process.thread(10 + number)
        for start in (0, 100 * ms):
            end = start + (50 if number == 2 else 10) * ms
            thread.push(start + number, f"part {number}").range(start + 9, end - 9, "inner").pop(
                end
            )
            thread.range(start + 60 * ms, start + (70 + number) * ms, "nearly even")
        # One thread's pieces are large and the others' tiny, but all are as busy.
        piece = 5_000 if number else 10 * ms
        for start in range(200 * ms, 210 * ms, piece):
            thread.range(start, start + piece, "pieces")
        # These overlap, but did not begin together.
        thread.range(
            (300 + 20 * number) * ms, (400 if number == 0 else 305 + 20 * number) * ms, "request"
        )
    [hint] = nv.report("hints", script.write())
    assert (hint["Rule"], hint["Count"]) == ("thread_imbalance", "2")
    assert hint["Subject"].startswith("part")
    assert int(hint["Could Save (ns)"]) == pytest.approx(60 * ms, rel=1e-3)
    assert "thread 12 took 50.0 ms, where the mean of 4 threads was 20.0 ms" in hint["Evidence"]
