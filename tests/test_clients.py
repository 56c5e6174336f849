"""Programs that reach NVTX through other people's code give exact counts, the same as nsys's."""

import csv
import io
from collections import Counter
from pathlib import Path

import clients
import pytest
from harness import TESTS, execute
from sanitizers import SANITIZED, THREAD

PROGRAMS = TESTS / "programs/clients"


def python(*arguments):
    # A sanitized library cannot be loaded into an interpreter that is not.
    if SANITIZED:
        pytest.skip("Python is not built with the sanitizer")
    return [clients.python_with_nvtx(), "-B", *arguments]


def annotated(nv):
    return python(PROGRAMS / "annotated.py")


def automatic(nv):
    return python("-m", "nvtx", PROGRAMS / "plain.py")


def thrust(nv):
    if THREAD:
        pytest.skip("ThreadSanitizer cannot see OpenMP's synchronisation")
    # Beside a toolkit's headers, CCCL has unused functions that would need libcudart.
    flags = ["-std=c++17", "-O0", "-ffunction-sections", "-Wl,--gc-sections", "-fopenmp"]
    flags += ["-DTHRUST_DEVICE_SYSTEM=THRUST_DEVICE_SYSTEM_OMP", f"-I{clients.cccl()}"]
    return [nv.build("clients/thrust.cpp", *flags)]


def wrapper(nv):
    clients.require((nv.prefix / "include/nvtx3/nvtx3.hpp").exists(), "nvtx3.hpp")
    return [nv.build("clients/wrapper.cpp", "-std=c++17")]


@pytest.fixture(autouse=True)
def same_work_everywhere(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    monkeypatch.setenv("PYTHONHASHSEED", "0")


@pytest.fixture(params=["run", "injected"])
def record(request, nv):
    def injected(*command):
        execute(command, env={"NVTX_INJECTION64_PATH": nv.library, "NVTXLITE_OUTPUT": "t.nvtl"})
        return Path("t.nvtl")

    return nv.record if request.param == "run" else injected


def check_whole(nv, trace, **expected):
    info = nv.info(trace)
    expected = {"processes": 1, "open_ranges": 0, "dropped": 0, **expected}
    assert {key: info[key] for key in expected} == expected


def test_python_annotations(nv, record):
    trace = record(*annotated(nv))
    assert nv.counts(trace) == {
        ":epoch": 1,
        "data:load": 100,
        "data:decode": 100,
        ":train": 30,
        ":forward": 30,
    }
    check_whole(nv, trace, threads=5, marks=100)


def test_python_annotating_every_call(nv, record):
    counts = nv.counts(record(*automatic(nv)))
    ours = {name: count for name, count in counts.items() if "plain.py" in name}
    assert ours == {
        "nvtx.py:plain.py:0(<module>)": 1,
        "nvtx.py:plain.py:8(main)": 1,
        "nvtx.py:plain.py:4(fibonacci)": 1973,  # 2 F(16) - 1
    }


@pytest.mark.parametrize("parent", ["annotated", "silent"])
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing_pool(nv, record, method, parent):
    trace = record(*python(PROGRAMS / "pool.py", method, parent))
    own = {":parent": 1} if parent == "annotated" else {}
    assert nv.counts(trace) == {":task": 40, "work:step": 400, **own}
    check_whole(nv, trace, processes=4 + len(own))
    assert list(Path().glob("*.nvtl")) == [trace]


def test_thrust_openmp(nv, record):
    trace = record(*thrust(nv))
    # As nsys counts them. Each algorithm calls itself, or others, on its way to the back end.
    assert nv.counts(trace) == {
        "CCCL:thrust::sequence": 10,
        "CCCL:thrust::tabulate": 5,
        "CCCL:thrust::transform": 35,
        "CCCL:thrust::sort": 10,
        "CCCL:thrust::stable_sort": 25,
        "CCCL:thrust::merge": 155,
        "CCCL:thrust::reduce": 30,
    }
    check_whole(nv, trace)


def test_cpp_wrapper(nv, record):
    trace = record(*wrapper(nv))
    assert nv.counts(trace) == {
        "solver:handed over": 1,
        ":solve": 2,
        "solver:iterate": 100,
        ":wide 世": 100,
    }
    check_whole(nv, trace, threads=2, marks=100)


@pytest.mark.parametrize("client", [annotated, automatic, thrust, wrapper])
def test_names_and_counts_match_nsys(nv, client):
    def table(rows):
        return Counter((row["Range"], row["Style"], row["Instances"]) for row in rows)

    nsys, command = clients.nsys(), client(nv)
    execute([nsys, "profile", "-t", "nvtx", "-s", "none", "--cpuctxsw=none", "-o", "n", *command])
    text = execute([nsys, "stats", "-q", "-f", "csv", "-r", "nvtx_sum", "n.nsys-rep"]).stdout
    theirs = table(csv.DictReader(io.StringIO(text)))
    assert theirs
    assert table(nv.report("nvtx_sum", nv.record(*command))) == theirs
