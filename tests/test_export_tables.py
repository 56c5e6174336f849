"""The exports that are tables: nsys's SQLite, CSV and JSON."""

import csv
import io
import json
import shutil
import struct
from pathlib import Path

import clients
import foreign
import pytest
from cuda_double import Script
from harness import BUILD, execute

REPORTS = [
    "nvtx_sum",
    "nvtx_pushpop_trace",
    "nvtx_kern_sum",
    "nvtx_gpu_proj_sum",
    "cuda_api_sum",
    "cuda_gpu_sum",
    "cuda_gpu_kern_sum",
    "cuda_gpu_kern_sum:base",
    "cuda_gpu_kern_sum:mangled",
    "cuda_gpu_kern_gb_sum",
    "cuda_gpu_mem_time_sum",
    "cuda_gpu_mem_size_sum",
    "cuda_gpu_trace",
    "cuda_kern_exec_sum",
]


@pytest.mark.parametrize("name", ["cloverleaf", "saxpy_mpi", "trixi_report1", "mfu_2gpu_after"])
def test_nsys_prints_the_same_from_our_export(nv, profiles, name):
    clients.nsys()
    shutil.copyfile(profiles / f"nsys/{name}.sqlite", "theirs.sqlite")
    nv("export", "-o", "ours.sqlite", "theirs.sqlite")
    theirs, ours = (
        clients.nsys_tables("theirs.sqlite", REPORTS),
        clients.nsys_tables("ours.sqlite", REPORTS),
    )
    assert len(theirs) >= 5
    assert [report for report, text in theirs.items() if ours.get(report) != text] == []


def test_nsys_agrees_with_us_on_what_we_recorded(nv, gpu):
    script = Script().init().push("request").launch().launch().pop()
    Path(gpu.record(script, "run")).rename("gpu.nvtl")
    nv.record(BUILD / "examples/domains", output="cpu.nvtl")
    nv("export", "--force", "-o", "t.sqlite", "gpu.nvtl", "cpu.nvtl")
    reports = ["nvtx_sum", "cuda_api_sum", "cuda_gpu_sum"]
    tables = clients.nsys_tables("t.sqlite", [*reports, "nvtx_kern_sum"])
    for report in reports:
        ours = nv("report", "-f", "csv", "-r", report, "gpu.nvtl", "cpu.nvtl").stdout
        assert sorted(tables[report].splitlines()) == sorted(ours.splitlines())
    (row,) = csv.DictReader(io.StringIO(tables["nvtx_kern_sum"]))
    assert (row["NVTX Range"], row["Kern Inst"]) == (":request", "2")


def test_sqlite_reads_back_the_same(nv):
    kinds = range(64)
    before = foreign.imported(nv, foreign.database("a", foreign.nsys_rows()), *kinds)
    execute(["sh", "-c", '"$0" export -f sqlite -o - a | cat >b', nv.command])
    after = foreign.imported(nv, "b", *kinds)
    for event in before + after:
        event["process"][0] = 0
    assert len(before) == 10
    assert sorted(after, key=repr) == sorted(before, key=repr)
    assert foreign.query("b", "PRAGMA integrity_check") == [("ok",)]


def test_names_stay_text(nv, script):
    names = [b"=1+1", b"@x", b"-2", b"'); DROP TABLE t; --", b'a,"b"\nc', b"cut \xe2\x82"]
    thread = script.process(name="=app").thread(1, "+main")
    (nan,) = struct.unpack("Q", struct.pack("d", float("nan")))
    for time, name in enumerate(names):
        thread.push(time, name, domain="=d", payload=nan, payload_type=3).pop(time + 1, domain="=d")
    for form in ("csv", "json", "sqlite"):
        nv("export", "-f", form, "-o", form, script.write())
    texts = [name.decode(errors="ignore") for name in names[:-1]] + ["cut \ufffd\ufffd"]
    with open("csv", newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file, strict=True))
    assert [row["name"] for row in rows] == [f"'{text}" for text in texts[:3]] + texts[3:]
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row.values())
    events = json.loads(Path("json").read_bytes(), parse_constant=pytest.fail)["events"]
    assert [event["name"] for event in events] == texts
    stored = foreign.query("sqlite", "SELECT text FROM NVTX_EVENTS WHERE eventType = 59")
    assert [text for (text,) in stored] == texts


def test_csv_and_json_list_the_same_events(nv):
    path = foreign.database("p", foreign.nsys_rows())
    rows = list(csv.DictReader(io.StringIO(nv("export", "-f", "csv", "-o", "-", path).stdout)))
    document = json.loads(nv("export", "-f", "json", "-o", "-", path).stdout)
    keys = "kind", "domain", "name", "pid", "tid", "start_ns", "duration_ns"
    listed = [tuple(event[key] for key in keys) for event in document["events"]]
    assert [tuple(row[key] for key in keys) for row in rows] == [tuple(map(str, e)) for e in listed]
    origin = int(document["origin_ns"])
    assert {
        ("push/pop", "lib", "step", 7, 7, 100 - origin, 100),
        ("start/end", "", "job", 7, 7, 150 - origin, 250),
        ("mark", "", "here", 7, 7, 160 - origin, 0),
        ("cuda_runtime", "", "cudaLaunchKernel", 7, 7, 110 - origin, 10),
        ("kernel", "", "axpy(float)", 7, 0, 130 - origin, 50),
    } < set(listed)
    by_name = {row["name"]: row for row in rows}
    assert (by_name["axpy(float)"]["grid_x"], by_name["step"]["payload"]) == ("4", "-5")
    assert json.loads(by_name["unended"]["args"]) == {"open": True}
    assert document["open_ranges"] == 1
