"""Nothing counts that does not belong: other jobs, repeats of a run, and clipped ranges."""

import csv
import gzip
import io
import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import clients
import pytest
import sanitizers
from foreign import database, json_file, kineto, nsys_rows, slice_
from harness import execute
from jobs import EPOCH, notes, steps, write
from scripted import Script
from steered import TRACE, play, program, steer

READERS = [
    ["report"],
    ["report", "-r", "ranks"],
    ["info"],
    ["export", "-f", "csv", "-o", "x.csv"],
    ["merge", "-o", "x"],
    ["cut", "--from", "0", "-o", "x"],
    ["view"],
]


def one_step(nv):
    return ["sh", "-c", r'printf "push step\npop\n" | "$0"', program(nv)]


def rank_file(nv, path, rank, size, second=0, pid=None, host="node"):
    script = Script(nv)
    process = script.process(pid or 10 + rank, "app", host, EPOCH + second * 10**9, rank, size)
    process.thread(1).range(10, 20, "step")
    return script.write(path)


def torch_rank(path, rank, pid=None, start=1):
    events = [slice_("step", start, 2, pid=pid or 10 + rank)]
    info = {"rank": rank, "world_size": 2}
    return json_file({"distributedInfo": info, "traceEvents": events}, path)


@pytest.mark.skipif(sanitizers.SANITIZED, reason="Open MPI leaks, and loads no sanitizer")
@pytest.mark.parametrize("second_size", [2, 4])
def test_what_an_earlier_mpirun_left_is_refused(nv, second_size):
    def run(size):
        mpirun = [clients.program("mpirun"), "--allow-run-as-root", "--oversubscribe", "-n", size]
        if " 4." in execute([mpirun[0], "--version"]).stdout:  # version 5 takes neither
            mpirun += ["--mca", "plm", "isolated", "--mca", "oob_tcp_if_include", "lo"]
        execute([*mpirun, nv.command, "-o", "out/job", *one_step(nv)])

    os.mkdir("out")
    run(4)
    assert nv.counts("out") == {":step": 4}
    stale = Path("out/job.3.nvtl").read_bytes()
    run(second_size)
    Path("out/job.3.nvtl").write_bytes(stale)
    for command in READERS:
        said = nv(*command, "out", status=2).stderr
        assert "2 different jobs" in said and "out/job.3.nvtl (a job of 4" in said
    assert "--mix-jobs" in nv("report", *Path("out").iterdir(), status=2).stderr
    assert nv.counts("out/job.0.nvtl", "out/job.1.nvtl") == {":step": 2}
    assert nv.counts("--mix-jobs", "out") == {":step": 4}


@pytest.mark.parametrize(
    "environment",
    [
        "SLURM_PROCID={rank} SLURM_STEP_NUM_TASKS=2 SLURM_JOB_ID=7 SLURM_STEP_ID={run}",
        "PMIX_RANK={rank} PMIX_NAMESPACE=secret{run}",
        "RANK={rank} WORLD_SIZE=2 LOCAL_WORLD_SIZE=2 TORCHELASTIC_RUN_ID=none "
        "TORCHELASTIC_ERROR_FILE=/tmp/torchelastic_{run}/none_x/attempt_0/{rank}/error.json",
    ],
)
def test_a_launchers_name_for_the_job_outweighs_times(nv, environment):
    def run(rank, number, wait):
        env = dict(pair.split("=") for pair in environment.format(rank=rank, run=number).split())
        execute(["sleep", wait])
        nv("-o", "job", *one_step(nv), env=env)

    run(0, 1, 0)
    run(1, 1, 0.3)
    assert nv.counts(".") == {":step": 2}
    run(0, 2, 0)
    assert "different jobs" in nv("info", ".", status=2).stderr


@pytest.mark.parametrize(
    ("other", "mixed"),
    [
        ({"rank": 1, "size": 2}, False),
        ({"rank": 1, "size": 4}, True),
        ({"rank": 0, "size": 2, "pid": 99}, True),
        ({"rank": 0, "size": 2, "second": 500}, False),  # the same process again
        ({"rank": 1, "size": 2, "second": 5}, True),
        ({"rank": 1, "size": 2, "second": 5, "host": "far"}, False),
        ({"rank": 1, "size": 2, "second": 500, "host": "far"}, True),
        ({"rank": -1, "size": 0, "second": 500}, False),
    ],
)
def test_jobs_with_no_identity(nv, other, mixed):
    rank_file(nv, "r0.nvtl", 0, 2)
    rank_file(nv, "r1.nvtl", **other)
    assert ("different jobs" in nv("info", ".", status=2 * mixed).stderr) == mixed


def test_jobs_that_are_named_apart_are_added_up(nv, package):
    for name, second in ("a", 0), ("b", 100):
        os.mkdir(name)
        for rank in range(2):
            rank_file(nv, f"{name}/{rank}.nvtl", rank, 2, second, pid=second + rank + 1)
    nv("merge", "-o", "both", "a", "b")
    for inputs in ["a", "b"], ["both.nvtl"]:
        assert nv.counts(*inputs) == {":step": 4}
        assert "warning: ranks of 2 different jobs are added up" in notes(nv, *inputs)
    shutil.copy("b/1.nvtl", "a/1.nvtl")
    for read in package.open, package.dask.report, package.dask.events:
        with pytest.raises(Exception, match="different jobs"):
            read("a")
    assert len(package.open("a", mix_jobs=True).events("ranges")) == 2
    with pytest.warns(UserWarning, match="different jobs"):
        assert package.dask.events("a", mix_jobs=True).npartitions == 2


def test_importing_into_a_folder_loses_no_rank(nv):
    for rank in range(2):
        torch_rank(f"rank{rank}.json", rank)
    nv("import", "-o", "rank0", "rank0.json")
    json_file({"learning_rate": 1}, "config.json")
    assert nv.info(".")["ranges"] == 2
    assert "rank0.json repeats ./rank0.nvtl" in notes(nv, ".")
    assert "config.json is passed over" in notes(nv, ".")
    torch_rank("later.json", 1, pid=99, start=9)
    assert "different jobs" in nv("info", ".", status=2).stderr


def test_a_profile_beside_recorded_traces_is_named(nv):
    job = write(nv, steps(2, 1))
    torch_rank("job/torch.json", 0)
    assert nv.counts(job, job)[":step"] == 2
    assert "warning: job/torch.json is passed over" in notes(nv, job)


def forget_sources(path):
    """Makes an export as version 0.1.0 did."""
    if path.endswith(".json"):
        Path(path).write_text(Path(path).read_text().split(',"sources"')[0] + "}}\n")
        return
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("DELETE FROM META_DATA_EXPORT WHERE name = 'NVTXLITE_SOURCES'")


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize(("form", "path"), [("chrome", "x.json"), ("sqlite", "x.sqlite")])
def test_an_export_counts_once_beside_its_source(nv, form, path, old):
    play(nv, "push a; mark m; pop; push open")
    job = write(nv, steps(2, 3))
    for source in TRACE, json_file(kineto()), database("n.sqlite", nsys_rows()), job:
        Path(path).unlink(missing_ok=True)
        nv("export", "-f", form, "-o", path, source)
        if old:
            forget_sources(path)
        alone, both = nv.info(source), nv.info(path, source)
        assert (both["ranges"], both["kernels"]) == (alone["ranges"], alone["kernels"])
        assert f"{path} repeats" in notes(nv, path, source)
    assert "would count twice" in nv("info", path, "job/0.nvtl", status=2).stderr
    os.rename(write(nv, steps(2, 3, seed=1)), "next")
    assert nv.counts(path, "next")[":step"] == 12


def test_one_run_in_two_files_counts_once_and_two_runs_twice(nv):
    events = [slice_("work", 10, 5)]
    for name, more in ("host.trace", {"metadata": {"highres-ticks": True}}), ("perfetto_trace", {}):
        text = json.dumps({**more, "traceEvents": events})
        Path(f"{name}.json.gz").write_bytes(gzip.compress(text.encode()))
    assert nv.counts(".") == {":work": 1}
    assert "perfetto_trace.json.gz repeats ./host.trace.json.gz" in notes(nv, ".")
    json_file({"traceEvents": [slice_("work", 11, 5)]}, "later.json")
    json_file({"traceEvents": [slice_("work", 10, 5, pid=2)]}, "beside.json")
    json_file({"traceEvents": events, "host_name": "a", "baseTimeNanoseconds": EPOCH}, "a.txt")
    json_file({"traceEvents": events, "host_name": "b", "baseTimeNanoseconds": EPOCH}, "b.txt")
    assert nv.counts(".") == {":work": 3}
    assert nv.counts("a.txt", "b.txt") == {":work": 2}


@pytest.mark.parametrize(
    ("begin", "end"), [("push step", "pop"), ("begin step - 1", "end - - 1")], ids=["push", "start"]
)
def test_a_clipped_range_is_no_finished_one(nv, begin, end):
    with steer(nv, "run") as steered:
        steered(f"{begin}; sleep 50; {end}; {begin}")
        nv("ctl", steered.pid, "stop")
        steered(end)
    nv("cut", "--from", "0", "-o", "cut", TRACE)
    nv("export", "-f", "chrome", "-o", "x.json", TRACE)
    for path in TRACE, "cut.nvtl", "x.json":
        (row,) = nv.report("nvtx_sum", path)
        assert int(row["Instances"]) == 1 and float(row["Min (ns)"]) >= 50e6
        info = nv.info(path)
        assert (info["ranges"], info["clipped_ranges"], info["open_ranges"]) == (1, 1, 0)
        assert "1 clipped range" in nv("report", path).stdout


def test_the_capture_range_itself_is_not_clipped(nv):
    play(nv, "push w; pop; begin w - 1; end - - 1", "--capture-range", "w")
    assert (nv.info(TRACE)["ranges"], nv.info(TRACE)["clipped_ranges"]) == (2, 0)


def test_no_csv_has_a_live_formula(nv, script):
    leads = ["", " ", "\n", "\t", "\r\n ", "\x01", "\x7f", "\xa0", "\u200b", "\u3000", "\ufeff"]
    formulas = [f"{lead}{sign}1" for lead in leads for sign in "=+-@\uff1d"]
    plain = ["a=1", " a", "1-2", " "]
    thread = script.process().thread(1)
    for i, name in enumerate(formulas + plain):
        thread.range(10 * i, 10 * i + 5, name)
    path = script.write()
    nv("export", "-f", "csv", "-o", "x.csv", path)
    rows = csv.DictReader(io.StringIO(Path("x.csv").read_bytes().decode(), newline=""))
    assert {row["name"] for row in rows} == {f"'{name}" for name in formulas} | set(plain)
    assert nv("report", "-f", "csv", path).stdout.count("'") == len(formulas)
