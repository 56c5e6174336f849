"""Reports with nsys's names, against what nsys prints."""

import csv
import gzip
import io
import random
import shutil

import clients
import pytest
from gpu_script import DTOH, HTOD, PAGEABLE, PINNED, QUEUE, Rig, pick

OTHERS = ["nvtx_kern_sum", "nvtx_pushpop_trace", "cuda_gpu_trace", "cuda_kern_exec_sum"]


def ours(nv, report, path):
    return nv("report", "-r", report, "-f", "csv", path).stdout


def comparable(report, text):
    """Range ids are arbitrary, so each becomes its row's number. Ours guards a leading dash."""
    rows = list(csv.DictReader(io.StringIO(text)))
    if report == "nvtx_pushpop_trace":
        rows.sort(key=lambda row: (int(row["Start (ns)"]), row["TID"], int(row["Lvl"])))
        numbers = {row["RangeId"]: str(i) for i, row in enumerate(rows)} | {"": ""}
        for row in rows:
            for column in "RangeId", "ParentId", "RangeStack":
                row[column] = [numbers[part] for part in row[column].split(":")]
            row["NameTree"] = row["NameTree"].removeprefix("'")
    return rows


def test_every_expected_file_is_matched(nv, profiles):
    files = sorted((profiles / "expected").iterdir())
    assert len(files) >= 26
    for path in files:
        name, report = path.name.split(".")[:2]
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        got = ours(nv, report, profiles / f"nsys/{name}.sqlite")
        assert got.splitlines() == data.decode().splitlines(), path.name


def test_an_old_profile_gets_the_copy_reports_that_nsys_refuses(nv, profiles):
    rows = nv.report("cuda_gpu_mem_size_sum", profiles / "nsys/saxpy_mpi.sqlite")
    assert pick(rows, "Count", "Avg (MB)") == [("10", "262.144"), ("5", "262.144")]


def test_a_launch_stored_twice_counts_its_kernel_once(nv, profiles):
    path = profiles / "nsys/saxpy_mpi.sqlite"
    (row,), (kernel,) = nv.report("nvtx_kern_sum", path), nv.report("cuda_gpu_kern_sum", path)
    assert (row["Kern Inst"], row["Total Time (ns)"]) == ("5", kernel["Total Time (ns)"])


@pytest.mark.parametrize("name", ["cloverleaf", "mfu_2gpu_after"])
def test_real_nsys_agrees_on_real_profiles(nv, profiles, name):
    shutil.copyfile(profiles / f"nsys/{name}.sqlite", "p.sqlite")
    theirs = clients.nsys_tables("p.sqlite", OTHERS)
    assert len(theirs) >= 2
    for report, text in theirs.items():
        mine = comparable(report, ours(nv, report, "p.sqlite"))
        for row, expected in zip(mine, comparable(report, text), strict=True):
            assert row == expected, report


def test_real_nsys_agrees_on_a_random_trace(nv, script):
    """It has what the real profiles lack: domains, start/end ranges, threads and memsets."""
    rng, rig = random.Random(1), Rig(script)
    clock = iter(sorted(rng.sample(range(10, 10**8), 3000)))

    def launch(thread):
        time = next(clock)
        start = time + rng.randrange(2, 10**5)
        end, choice = start + rng.randrange(1, 10**5), rng.random()
        if choice < 0.7 or thread is not rig.main:
            rig.kernel(time, start, end, rng.choice("abc"), thread)
        elif choice < 0.9:
            memory, kind = rng.choice([PAGEABLE, PINNED]), rng.choice([HTOD, DTOH])
            rig.copy(time, start, end, rng.randrange(10**8), memory, kind)
        else:
            number = rig.call(time, time + 1, "cudaMemsetAsync")
            rig.gpu.memset(start, end, correlation=number, bytes=4096, target_kind=3, **QUEUE)

    def nest(thread, depth):
        domain = rng.choice(["", "", "lib"])
        thread.push(next(clock), f"level {depth}", domain=domain)
        for _ in range(rng.randrange(4)):
            nest(thread, depth + 1) if depth < 3 and rng.random() < 0.5 else launch(thread)
        thread.pop(next(clock), domain=domain)

    threads = [rig.main, rig.process.thread(101)]
    for number in range(1, 40):
        thread = rng.choice(threads)
        nest(thread, 0)
        launch(thread)
        thread.start(next(clock), number, "job")
        launch(thread)
        rng.choice(threads).end(next(clock), number)
    path = script.write()
    nv("export", "-o", "p.sqlite", path)
    reports = [*OTHERS, "nvtx_gpu_proj_sum", "cuda_gpu_mem_time_sum", "cuda_gpu_mem_size_sum"]
    theirs = clients.nsys_tables("p.sqlite", reports)
    for report in reports:
        mine, text = ours(nv, report, path), theirs[report]
        assert comparable(report, mine) == comparable(report, text), report


def test_launch_queue_and_run_times(nv, script):
    rig = Rig(script)
    rig.kernel(10, 31, 50)
    rig.gpu.kernel(105, 115, "work", correlation=rig.call(100, 130, "cudaLaunchKernel"))
    rig.gpu.kernel(200, 300, "work", correlation=99)
    path = script.write()
    columns = "Count", "QCount", "TMin (ns)", "TMax (ns)", "AMax (ns)", "QAvg (ns)", "KAvg (ns)"
    assert pick(nv.report("cuda_kern_exec_sum", path), *columns) == [
        ("2", "1", "30", "40", "30", "20.0", "14.5")
    ]
    assert "1 kernel whose launch" in nv("report", "-r", "cuda_kern_exec_sum", path).stdout


def test_pushed_ranges_are_listed_with_their_stack(nv, script):
    main = script.process().thread(1)
    main.push(10, "outer").range(12, 15, "inner").range(16, 20, "inner", "lib").pop(30)
    main.push(40, "open")
    columns = "Start (ns)", "DurChild (ns)", "NumChild", "RangeStack", "NameTree"
    assert pick(nv.report("nvtx_pushpop_trace", script.write()), *columns) == [
        ("10", "7", "2", ":1", ":outer"),
        ("12", "0", "0", ":1:2", "'--:inner"),
        ("16", "0", "0", ":1:3", "'--lib:inner"),
    ]
