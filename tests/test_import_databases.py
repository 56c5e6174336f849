"""Importing nsys and nvprof, and the real profiles of every format."""

import gzip
import json
import os
import re
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import clients
import foreign
import pytest
import timelines
from foreign import CALL, DEVICE, EPOCH, KERNEL, MARK, MEMCPY, PUSH, START, database, imported
from harness import BUILD, cmake_value, execute


def listed(profiles):
    """The table in the folder's README: each file's kernels, copies and NVTX rows."""
    for line in (profiles / "README.md").read_text().splitlines():
        if re.match(r"\| \w+/", line):
            files, *counts = [cell.strip() for cell in line.split("|")[1:5]]
            for i, name in enumerate(files.split(", ")):
                path = profiles / files.split("/")[0] / Path(name).name
                yield path, [int(cell.split("; ")[i].replace(",", "")) for cell in counts]


def test_every_real_profile_gives_its_counts(nv, profiles):
    expected = dict(listed(profiles))
    assert set(expected) == {p for p in profiles.glob("*/*") if p.parent.name != "expected"}
    for path, (kernels, copies, rows) in expected.items():
        shutil.copy(path, "no suffix")
        info = nv.info("no suffix")
        os.unlink("no suffix")
        assert (info["kernels"], info["memcpys"]) == (kernels, copies), path
        assert (info["dropped"], info["dropped_unknown"], info["open_ranges"]) == (0, False, 0)
        if path.parent.name == "kineto":
            found = sum(count for name, count in nv.counts(path).items() if name.startswith(":"))
        elif path.parent.name == "nvprof":
            found = 2 * info["ranges"]
        else:  # naming a domain or a thread takes a row too
            nv("export", "--force", "-o", "t.sqlite", path)
            ((found,),) = foreign.query("t.sqlite", "SELECT count(*) FROM NVTX_EVENTS")
        assert found == rows, path


def test_real_nvprof_files(nv, profiles):
    for name, total in [("profiling_lm_net.sql", 7_296_770), ("tf_tutorial.nvvp", 1_230_629)]:
        rows = nv.report("cuda_gpu_kern_sum", profiles / "nvprof" / name)
        assert sum(int(row["Total Time (ns)"]) for row in rows) == total
        assert not any(row["Name"].startswith("_Z") for row in rows)
    path = profiles / "nvprof/profiling_lm_net.sql"
    (device,) = imported(nv, path, DEVICE)
    assert device["name"] == "Tesla V100-SXM2-16GB"
    assert device["slots"][1:8] == [7, 0, 80, 16914055168, 898048000000, 6291456, 1530000000]
    assert device["process"][6] == "python"  # not the command line


def test_real_kineto_files_keep_every_duration_and_launch(nv, profiles):
    def launch(event):
        return event["process"], event["args"].get("correlation")

    for path in profiles.glob("kineto/*"):
        events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
        kernels = [event for event in events if event.get("cat", "").lower() == "kernel"]
        ours = json.loads(nv("export", "-f", "json", "-o", "-", path).stdout)["events"]
        launches = {
            launch(event) for event in ours if event["kind"] in ("cuda_runtime", "cuda_driver")
        }
        ours = [event for event in ours if event["kind"] == "kernel"]
        assert all(launch(event) in launches for event in ours), path
        assert Counter((e["name"], e["duration_ns"], e["args"].get("grid_x")) for e in ours) == (
            Counter(
                (e["name"], round(e["dur"] * 1000), e["args"].get("grid", [None])[0])
                for e in kernels
            )
        )


def test_what_an_nsys_file_holds(nv):
    path = database("p.sqlite", foreign.nsys_rows())
    step, job, mark, unended = imported(nv, path, PUSH, START, MARK)
    assert (step["domain"], step["name"], step["start"], step["end"]) == ("lib", "step", 100, 200)
    assert (step["color"], step["category"], step["payload_type"]) == (0xFF00FF00, 3, 5)
    assert (step["slots"][0], step["process"][5]) == (2**32 - 5, EPOCH)
    assert (job["kind"], job["thread"], job["end_thread"], job["end"]) == (START, 7, 99, 400)
    assert (mark["name"], "end_thread" in unended) == ("here", False)
    device, copy, call, kernel = imported(nv, path, DEVICE, MEMCPY, CALL, KERNEL)
    assert (device["name"], device["slots"][:4]) == ("Model", [0, 8, 0, 108])
    assert copy["slots"][17:21] == [64, 1, 1, 3]
    assert (call["name"], call["slots"][:2]) == ("cudaLaunchKernel", [1, 7])
    assert (kernel["name"], kernel["slots"][16]) == ("_Z4axpyf", "axpy(float)")
    nv("export", "-o", "t.json", path)
    text = Path("t.json").read_text()
    assert "GPU 0 (Model) stream 13 (upload)" in text
    assert "solver" in text
    assert "MADE_UP_SECRET" not in text


def test_an_nsys_schema_with_fewer_columns(nv):
    """Older releases have no mangled names, domains or registered strings."""
    late = {"mangledName", "domainId", "textId", "endGlobalTid"}
    rows = [(t, {k: v for k, v in row.items() if k not in late}) for t, row in foreign.nsys_rows()]
    path = database("p.sqlite", [row for row in rows if row[1].get("eventType") != 75])
    assert nv.counts(path) == {":": 1, ":job": 1}
    assert [row["Name"] for row in nv.report("cuda_gpu_kern_sum", path)] == ["axpy(float)"]


def test_rows_with_impossible_times_count_as_lost(nv):
    rows = [(foreign.CUPTI + "KERNEL", {"start": a, "end": b}) for a, b in [(9, 5), (None, 5)]]
    info = nv.info(database("p", [*foreign.nsys_rows(), *rows, ("MPI_EVENTS", {"start": 1})]))
    assert (info["kernels"], info["dropped"]) == (1, 2)
    assert any("not imported: MPI_EVENTS (1)" in note["text"] for note in info["notes"])


def test_nvprof_metrics_and_markers(nv):
    path = database("p.nvvp", foreign.nvprof_rows())
    step, call, measured, plain = imported(nv, path, PUSH, CALL, KERNEL)
    assert measured["slots"][24:30] == [0b11101, 250 * 10**9, 0, 0, 625_000, 750_000]
    assert plain["slots"][24:30] == [0] * 6
    assert (step["name"], step["start"], step["end"]) == ("step", EPOCH, EPOCH + 90)
    assert (step["color"], step["category"], step["slots"][0]) == (0xFF00FF00, 4, 12)
    assert call["slots"][1] == step["thread"]
    named = bool(cmake_value("CUPTI_INCLUDE_DIR"))
    assert call["name"] == ("cudaLaunchKernel" if named else "[CUDA runtime call 211]")
    assert "metrics that are not imported: 1" in nv("info", path).stdout


@pytest.mark.parametrize("form", ["nsys", "kineto"])
def test_two_files_with_the_same_ids_stay_apart(nv, form):
    def make(path, time, epoch):
        if form == "nsys":
            return database(path, foreign.nsys_rows(kernel_time=time, epoch=epoch))
        document = foreign.kineto(kernel_time=time / 1000) | {"baseTimeNanoseconds": epoch}
        return foreign.json_file(document, path)

    files = make("a", 50, EPOCH), make("b", 7000, EPOCH + 10**6)
    assert nv.info(*files)["processes"] == 2
    nv("export", "-o", "t.json", *files)
    arrows = sorted(timelines.read_chrome("t.json").arrows, key=lambda arrow: arrow[0].start)
    assert [(a.track.pid == b.track.pid, b.end - b.start) for a, b in arrows] == [
        (True, 50),
        (True, 7000),
    ]
    assert arrows[1][0].start - arrows[0][0].start == 10**6
    nv("export", "-o", "t.sqlite", *files)
    joined = foreign.query(
        "t.sqlite",
        "SELECT k.end - k.start FROM CUPTI_ACTIVITY_KIND_KERNEL k"
        " JOIN CUPTI_ACTIVITY_KIND_RUNTIME r"
        " ON k.correlationId = r.correlationId AND k.globalPid >> 24 = r.globalTid >> 24",
    )
    assert sorted(joined) == [(50,), (7000,)]


def test_a_database_is_only_read(nv):
    folder = Path("odd ?#%41 folder")
    folder.mkdir()
    path = database(folder / "file:p.sqlite", foreign.nsys_rows())
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA journal_mode = WAL")
    before = path.read_bytes(), folder.stat().st_mtime_ns
    folder.chmod(0o555)
    try:
        assert nv.info(path.resolve())["kernels"] == nv.info(path)["kernels"] == 1
    finally:
        folder.chmod(0o755)
    assert (path.read_bytes(), folder.stat().st_mtime_ns) == before
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("DELETE FROM NVTX_EVENTS")
        assert nv.info(path)["dropped_unknown"]


def test_a_file_that_cannot_be_read_gets_one_line(nv):
    whole = Path(database("whole", foreign.nsys_rows())).read_bytes()
    cases = [
        (b'<?xml version="1.0"?>\n<project/>', "nvprof -o"),
        (Path(database("other", [("notes", {"a": 1})])).read_bytes(), "tables of nsys or nvprof"),
        (whole[: len(whole) // 2], "copy or export it again"),
        (gzip.compress(whole)[:-200], "cut off"),
        (b"NVIDIA Tegra Profiler Report\n", "nsys export --type sqlite 'p.nvvp'"),
        (b"a,b\n1,2\n", "not an nvtxlite trace"),
    ]
    Path("kept.nvtl").write_text("earlier")
    Path("scratch").mkdir()
    for data, remedy in cases:
        Path("p.nvvp").write_bytes(data)
        for command in (["report"], ["info"], ["import", "-o", "kept.nvtl"]):
            result = nv(*command, "p.nvvp", status=2, env={"PATH": "/none", "TMPDIR": "scratch"})
            (line,) = result.stderr.splitlines()
            assert remedy in line
            assert not result.stdout
    assert Path("kept.nvtl").read_text() == "earlier"
    assert not [*Path("scratch").iterdir(), *Path().glob(".*")]


def test_a_report_of_real_nsys(nv):
    nsys, program = clients.nsys(), BUILD / "examples/domains"
    execute([nsys, "profile", "-t", "nvtx", "-s", "none", "--cpuctxsw=none", "-o", "n", program])
    os.rename("n.nsys-rep", "-report")
    env = {"PATH": f"{Path(nsys).parent}:{os.environ['PATH']}"}
    nv("import", "-o", "n", "./-report", env=env)
    assert nv.counts("n.nvtl") == nv.counts(nv.record(program))
    os.truncate("-report", 100)
    assert "nsys could not export" in nv("info", "./-report", env=env, status=2).stderr
    assert sorted(os.listdir()) == ["-report", "n.nvtl", "t.nvtl"]
