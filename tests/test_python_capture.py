"""nvtxlite.capture(), the controls, and `python -m nvtxlite`, in real interpreters."""

import json
import os
import signal
from pathlib import Path

import clients
import pytest
from counting import need_software_events
from cuda_double import Script
from harness import execute, list_events


@pytest.fixture(autouse=True)
def spools(tmp_path, monkeypatch):
    folder = tmp_path / "tmp"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


@pytest.fixture
def native(nv):
    return nv.build("native_library.c", "-shared", "-fPIC", "-s")


def files():
    return sorted(str(path) for path in Path().rglob("*") if not path.is_dir())


@pytest.mark.parametrize("earlier", [False, True])
def test_blocks_overlap_in_c(nv, earlier):
    """A program that was recording goes on doing so, and one that was not leaves nothing else."""
    execute([nv.build("blocks.c", "-lnvtxlite"), *["x"] * earlier], {"NVTXLITE_OUTPUT": "all"})
    assert nv.counts("first.nvtl") == {":first": 1, ":both": 1}
    assert nv.counts("second.nvtl") == {":both": 1, ":second": 1}
    assert files() == ["all.nvtl"] * earlier + ["first.nvtl", "second.nvtl"]
    assert not earlier or len(nv.counts("all.nvtl")) == 5


def test_nothing_happens_without_a_capture(python):
    python.run("""
        import os, sys, nvtxlite
        before = dict(os.environ)
        with nvtxlite.range("unseen", domain="d", category="c"):
            nvtxlite.mark("unseen")
        calls = nvtxlite.start, nvtxlite.stop, nvtxlite.flush, nvtxlite.snapshot, nvtxlite.recording
        assert [call() for call in calls] == [False] * 5 and nvtxlite.query("unseen") is None
        assert nvtxlite.capture and os.environ == before
        assert "libnvtxlite" not in open("/proc/self/maps").read()
        assert not {"numpy", "pyarrow"} & sys.modules.keys()
    """)
    assert files() == ["script.py"]


def test_captures_in_turn_hold_only_their_own(nv, python, native):
    """With a thread alive from the start, and names that were given in the first capture."""
    pytest.importorskip("nvtx")
    result = python.run(
        """
        import ctypes, sys, nvtx, nvtxlite
        from concurrent.futures import ThreadPoolExecutor
        pool = ThreadPoolExecutor(1)
        pool.submit(int).result()
        work = ctypes.CDLL(sys.argv[1]).work
        @nvtxlite.range
        def ours():
            with nvtx.annotate("theirs"):
                pool.submit(work).result()
        with nvtxlite.range("too early"):
            pass
        for count in 3, 1, 0, 2:
            with nvtxlite.capture(f"t{count}") as trace:
                for _ in range(count):
                    ours()
                assert nvtxlite.query("ours").instances == count
            assert isinstance(trace, nvtxlite.Trace)
            ours()
            assert not nvtxlite.recording() and not nvtxlite.start()
        """,
        native,
    )
    assert not result.stderr
    assert files() == ["script.py", *(f"t{count}.nvtl" for count in range(4))]
    for count in 1, 2, 3:
        trace = f"t{count}.nvtl"
        assert nv.counts(trace) == dict.fromkeys([":ours", ":theirs", "native:work"], count)
        assert "seventh" in [event["name"] for event in list_events(trace)]
        assert "0 events lost, 0 open ranges.\n" in nv("report", trace).stdout
    assert nv.info("t0.nvtl")["ranges"] == 0
    first_ended = max(event["end"] for event in list_events("t3.nvtl"))
    assert min(event["start"] for event in list_events("t2.nvtl")) > first_ended


def test_ranges_that_cross_an_edge(nv, python):
    python.run("""
        import nvtxlite
        def crossing():
            with nvtxlite.range("crossing"):
                yield
        with nvtxlite.range("outside"), nvtxlite.capture("first"):
            (steps := crossing()).send(None)
        with nvtxlite.range("outside"), nvtxlite.capture("second"):
            steps.close()
    """)
    assert [nv.info("first.nvtl")[key] for key in ("ranges", "open_ranges")] == [0, 1]
    assert nv.counts("second.nvtl") == {":crossing": 1}
    assert "warning" not in nv("report", "second.nvtl").stdout


def test_default_names_and_an_exception(nv, python):
    result = python.run(
        """
        import os, nvtxlite
        with nvtxlite.capture(), nvtxlite.range("first"):
            pass
        with nvtxlite.capture(), nvtxlite.range("second"):
            os.chdir("/")
            raise KeyError("mine")
        """,
        status=1,
    )
    assert result.stderr.endswith("KeyError: 'mine'\n")
    traces = sorted(Path().glob("nvtxlite-python*.nvtl"))
    assert [nv.counts(trace) for trace in traces] == [{":first": 1}, {":second": 1}]


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers(nv, python, method, spools):
    """One pool lives through both captures, and another through only the first."""
    python.run(
        """
        import multiprocessing, sys, threading, nvtxlite
        @nvtxlite.range(domain="pool", category="jobs")
        def job(_):
            with nvtxlite.range("unwanted"):
                pass
        if __name__ == "__main__":
            threading.Thread(target=threading.Event().wait, daemon=True).start()
            context = multiprocessing.get_context(sys.argv[1])
            with nvtxlite.capture("first", exclude="unwanted"):
                with context.Pool(1) as brief:
                    brief.map(job, range(2))
                lasting = context.Pool(1)
                lasting.map(job, range(3))
            lasting.map(job, range(4))
            with nvtxlite.capture("second"):
                lasting.map(job, range(7))
            lasting.close()
            lasting.join()
        """,
        method,
    )
    assert nv.counts("first.nvtl") == {"pool:job": 5}
    assert nv.counts("second.nvtl") == {"pool:job": 7}
    assert nv.info("second.nvtl")["processes"] == 1
    assert "jobs" in [event["name"] for event in list_events("second.nvtl")]
    assert not list(spools.glob("*.nvtl"))


def test_a_child_captures_after_its_parent_has(nv, python):
    python.run("""
        import os, subprocess, sys, nvtxlite
        with nvtxlite.capture("parent"):
            if not os.fork():
                sys.exit()
            os.wait()
            with nvtxlite.range("parent"):
                pass
        child = "import nvtxlite\\nwith nvtxlite.capture('child'), nvtxlite.range('child'): pass"
        subprocess.run([sys.executable, "-c", child], check=True)
    """)
    assert nv.counts("parent.nvtl") == {":parent": 1}
    assert nv.counts("child.nvtl") == {":child": 1}
    assert files() == ["child.nvtl", "parent.nvtl", "script.py"]


def test_a_child_that_starts_after_the_end_leaves_nothing(python):
    source = "import json, os, nvtxlite; nvtxlite.prepare(); print(json.dumps(dict(os.environ)))"
    inherited = json.loads(python("-c", source).stdout)
    source = "import nvtxlite; nvtxlite.mark('late'); print(nvtxlite.recording())"
    assert python("-c", source, env=inherited).stdout == "False\n"
    assert not files()


def test_a_notebook_captures_across_cells(nv, python):
    pytest.importorskip("nbclient")
    pytest.importorskip("ipykernel")
    python.run(
        """
        import nbclient
        from nbformat import v4
        cells = [
            "import asyncio, numpy, nvtx, nvtxlite",
            "with nvtxlite.capture('first'), nvtx.annotate('product'): numpy.eye(99).dot(2)",
            "with nvtxlite.capture('second'), nvtxlite.range('nap'): await asyncio.sleep(0)",
        ]
        notebook = v4.new_notebook(cells=[v4.new_code_cell(cell) for cell in cells])
        nbclient.execute(notebook, startup_timeout=110)
        assert not any(cell.outputs for cell in notebook.cells), notebook
        """,
        env={"IPYTHONDIR": "ipython", "JUPYTER_DATA_DIR": "jupyter"},
    )
    assert nv.counts("first.nvtl") == {":product": 1}
    assert nv.counts("second.nvtl") == {":nap": 1}


@pytest.mark.parametrize("way", ["run", "injected"])
def test_a_process_that_is_recorded_already(nv, python, way):
    """The recorder is another installation's, and must be the only one."""
    injected = {"NVTX_INJECTION64_PATH": nv.library, "NVTXLITE_OUTPUT": "all"}
    result = python.run(
        """
        import nvtxlite
        with nvtxlite.range("before"):
            pass
        with nvtxlite.capture("part", every=2):
            for _ in range(4):
                with nvtxlite.range("inside"):
                    pass
        with nvtxlite.range("after"):
            pass
        mapped = {line.split()[-1] for line in open("/proc/self/maps") if "libnvtxlite" in line}
        assert len(mapped) == 1
        """,
        under=() if way == "injected" else [nv.command, "-r", "none", "-o", "all"],
        env=injected if way == "injected" else {},
    )
    assert "script.py:5: RuntimeWarning" in result.stderr and "every='2' has no" in result.stderr
    assert nv.counts("part.nvtl") == {":inside": 4}
    assert nv.counts("all.nvtl") == {":before": 1, ":inside": 4, ":after": 1}


def test_a_flight_recorder_rotates_before_and_during_a_capture(nv, python):
    result = python.run(
        """
        import os, random, nvtxlite
        def until_rotated(name):
            file, count = os.stat("all.nvtl").st_ino, 0
            while os.stat("all.nvtl").st_ino == file:
                for _ in range(200):
                    with nvtxlite.range(name, payload=random.getrandbits(63)):
                        count += 1
                nvtxlite.flush()
            return count
        until_rotated("before")
        with nvtxlite.capture("part"):
            print(until_rotated("inside"))
        """,
        under=[nv.command, "-r", "none", "-o", "all", "--keep", "400KB"],
    )
    assert nv.counts("part.nvtl") == {":inside": int(result.stdout)}


@pytest.mark.parametrize("prepared", [False, True])
def test_libraries_that_began_too_early_are_named(nv, python, native, prepared):
    pytest.importorskip("nvtx")
    result = python.run(
        f"""
        import ctypes, sys, nvtx, nvtxlite
        if {prepared}:
            nvtxlite.prepare()
        work = nvtx.annotate("theirs")(ctypes.CDLL(sys.argv[1]).work)
        work()
        with nvtxlite.capture("t"), nvtxlite.range("ours"):
            work()
        """,
        native,
    )
    if prepared:
        assert nv.counts("t.nvtl") == {":ours": 1, ":theirs": 1, "native:work": 1}
        assert not result.stderr
        return
    assert nv.counts("t.nvtl") == {":ours": 1}
    assert result.stderr.count("script.py:7: MissedLibraryWarning") == 2
    for text in "nvtx._lib.lib (", f"{native} made its first", "nvtxlite.prepare()":
        assert text in result.stderr
    assert "native_library first called NVTX before" in nv("report", "t.nvtl").stdout


@pytest.mark.parametrize("early", [False, True])
def test_nvidias_old_library_is_named_if_it_began_too_early(nv, python, early):
    result = python.run(
        f"""
        import ctypes, sys, nvtxlite
        old = ctypes.CDLL(sys.argv[1])
        if {early}:
            old.nvtxMarkA(b"too early")
        with nvtxlite.capture("t"):
            old.nvtxRangePushA(b"old")
            old.nvtxRangePop()
        """,
        clients.cuda12() / "lib/libnvToolsExt.so.1",
    )
    assert nv.counts("t.nvtl") == ({} if early else {":old": 1})
    assert ("libnvToolsExt.so.1 made its first" in result.stderr) == early


def test_bad_input_is_refused_and_the_next_capture_works(nv, python):
    Path("folder.nvtl").mkdir()
    result = python.run("""
        import os, nvtxlite
        def refused(*output, **options):
            try:
                with nvtxlite.capture(*output, **options):
                    print("accepted")
            except Exception as error:
                print(type(error).__name__, error)
        os.environ["NVTX_INJECTION64_PATH"] = "/opt/libToolsInjection64.so"
        refused()
        del os.environ["NVTX_INJECTION64_PATH"]
        before = dict(os.environ)
        refused(min_durration="1ms")
        refused(min_duration="soon")
        refused(trace=["nvtx", "osrt"])
        refused(keep="5m")
        assert os.environ == before
        refused("no/such", exclude=["a", "b"])
        refused("folder")
        refused("%z")
        with nvtxlite.capture("t", exclude="a,b"), nvtxlite.range("a"), nvtxlite.range("c"):
            pass
        refused("t", exclude="c")
    """)
    expected = [
        ("RuntimeError", "another tool"),
        ("TypeError", "did you mean 'min_duration'"),
        ("ValueError", "give a time such as"),
        ("ValueError", "python -m nvtxlite --trace nvtx,osrt"),
        ("ValueError", "python -m nvtxlite --keep 5m"),
        ("FileNotFoundError", "make its folder first"),
        ("FileExistsError", "not a regular file"),
        ("ValueError", "unknown placeholder"),
        ("ValueError", "has exclude='a,b'; restart it"),
    ]
    for line, (kind, text) in zip(result.stdout.splitlines(), expected, strict=True):
        assert line.startswith(kind) and text in line
    assert nv.counts("t.nvtl") == {":c": 1}


def test_controls_inside_a_capture(nv, python):
    python.run("""
        import nvtxlite
        def work(name):
            with nvtxlite.range(name, domain="d"):
                pass
        with nvtxlite.capture("first", paused=True):
            work("paused")
            assert nvtxlite.start() and nvtxlite.recording()
            work("first")
        with nvtxlite.capture("second"):
            work("kept")
            assert nvtxlite.flush() and nvtxlite.snapshot() and nvtxlite.stop()
            work("stopped")
            assert nvtxlite.start()
            with nvtxlite.capture("second"):
                work("kept")
            assert nvtxlite.query("kept", domain="d").instances == 2
            assert nvtxlite.query("kept", domain="") == nvtxlite.query("first") == (0, 0, 0)
    """)
    assert nv.counts("first.nvtl") == {"d:first": 1}
    assert nv.counts("second.snapshot-1.nvtl") == {"d:kept": 1}
    assert nv.counts("second.nvtl") == {"d:kept": 2}
    assert nv.counts(*Path().glob("second.[0-9]*.nvtl")) == {"d:kept": 1}


def test_the_version_is_the_command_s(nv, package):
    assert package.__version__ in nv("--version").stdout.split()


def test_recording_needs_no_pyarrow(python):
    python.run("""
        import sys, nvtxlite
        with nvtxlite.capture("t") as trace, nvtxlite.range("work"):
            pass
        assert trace.complete and ":work" in str(trace.report("nvtx_sum"))
        assert not {"numpy", "pyarrow"} & sys.modules.keys()
    """)


def test_a_capture_is_read_only_after_its_block(python):
    python.run("""
        from nvtxlite import *
        assert range(0) == range(0) and open.__module__ != "nvtxlite.reading"
        with capture("first") as first:
            mark("first")
        with capture("second") as second:
            mark("second")
            try:
                raise SystemExit(second.info())
            except RuntimeError as error:
                assert "after the block" in str(error)
        assert second.info()["marks"] == 1 and Trace([first, second]).info()["marks"] == 2
    """)


def test_captures_are_read_together(nv, python):
    python.run("""
        import nvtxlite
        for name in "ab":
            with nvtxlite.capture(name), nvtxlite.range(name):
                pass
        with nvtxlite.capture("outer"), nvtxlite.capture("inner"), nvtxlite.range("c"):
            pass
        for names in ["a", "b", "inner"], ["inner", "b", "a"]:
            trace = nvtxlite.open(f"{name}.nvtl" for name in names)
            assert len(trace.report("nvtx_pushpop_trace").text("csv").splitlines()) > 3
            assert trace.complete and not [n for n in trace.notes if n["source"] == "file"]
    """)
    assert "would count twice" in nv("report", "outer.nvtl", "inner.nvtl", status=2).stderr
    assert nv.counts("a.nvtl", "b.nvtl", "a.nvtl") == {":a": 1, ":b": 1}


@pytest.mark.parametrize("way", [[], ["-m", "nvtxlite"]])
def test_only_a_capture_that_was_stopped_says_so(python, way):
    Path("script.py").write_text("""if True:
        import nvtxlite
        def stopped(trace):
            return "recording was stopped" in trace.completeness
        for stops in True, False, True, True, False:
            with nvtxlite.capture("t") as trace:
                if stops:
                    nvtxlite.stop()
                with nvtxlite.capture("inner") as inner:
                    nvtxlite.start()
                    nvtxlite.mark("m")
            assert stopped(trace) == stopped(inner) == stops
    """)
    python(*way, "script.py")


def test_what_one_capture_could_not_write_is_no_loss_of_the_next(python):
    python.run("""
        import contextlib, glob, nvtxlite, os, resource
        def leads(link):
            with contextlib.suppress(OSError):
                return os.readlink(link)
        with nvtxlite.capture("first") as first:
            nvtxlite.mark("kept")
            spool = os.path.realpath("first.nvtl")
            links = glob.glob("/proc/[0-9]*/fd/[0-9]")
            (helper,) = {int(p.split("/")[2]) for p in links if leads(p) == spool}
            limits = resource.getrlimit(resource.RLIMIT_FSIZE)
            resource.prlimit(helper, resource.RLIMIT_FSIZE, (os.path.getsize(spool), limits[1]))
            nvtxlite.mark("lost")
            nvtxlite.flush()
            resource.prlimit(helper, resource.RLIMIT_FSIZE, limits)
        with nvtxlite.capture("second") as second:
            nvtxlite.mark("kept")
        assert not first.complete and "too large" in str(first.notes)
        assert second.complete and "too large" not in str(second.notes), second.notes
    """)


def test_a_killed_capture_is_kept(nv, python):
    source = """
        import os, sys, nvtxlite
        with nvtxlite.capture("t"):
            with nvtxlite.range(sys.argv[1]):
                pass
            if sys.argv[1] == "killed":
                os.kill(os.getpid(), 9)
    """
    python.run(source, "killed", status=-signal.SIGKILL)
    assert nv.counts("t.nvtl") == nv.counts("t.nvtl") == {":killed": 1}
    python.run(source, "again")
    assert nv.counts("t.nvtl") == {":again": 1} and not os.path.islink("t.nvtl")


def test_counters(nv, python):
    need_software_events(nv)
    python.run("""
        import nvtxlite
        try:
            nvtxlite.prepare(counters="NO_SUCH_EVENT")
        except ValueError as error:
            assert "NO_SUCH_EVENT" in str(error)
        for name in "ab":
            with nvtxlite.capture(name, counters=["perf::TASK-CLOCK"]), nvtxlite.range("work"):
                sum(range(100_000))
    """)
    (work,) = [event for event in list_events("b.nvtl") if event["name"] == "work"]
    assert work["slots"][3] == "perf::TASK-CLOCK" and work["end_slots"][8] > work["slots"][8]


def test_gpu_work_goes_to_its_capture(nv, python, gpu):
    scripts = [
        Script().init().push("one").launch("_Z3onev", ns=500).pop().save("one.txt"),
        Script().launch("_Z7betweenv", ns=500).save("between.txt"),
        Script().push("two").launch("_Z3twov", ns=500).pop().save("two.txt"),
    ]
    python.run(
        """
        import ctypes, sys, nvtxlite
        def play(script):
            ctypes.CDLL(sys.argv[1]).main(2, (ctypes.c_char_p * 2)(b"", script.encode()))
        with nvtxlite.capture("one"):
            play(sys.argv[2])
        play(sys.argv[3])
        with nvtxlite.capture("two"):
            play(sys.argv[4])
        """,
        gpu.player("-shared", "-fPIC"),
        *scripts,
        env=gpu.env,
    )
    for name in "one", "two":
        rows = nv.report("nvtx_kern_sum", f"{name}.nvtl")
        assert [(row["NVTX Range"], row["Kernel Name"]) for row in rows] == [
            (f":{name}", f"{name}()")
        ]
        assert nv.info(f"{name}.nvtl")["kernels"] == 1


PROGRAM = """
import json, sys, nvtxlite
with nvtxlite.range("scripted"):
    print(json.dumps([__name__, sys.argv[1:], sys.flags.optimize]))
sys.exit(3)
"""


@pytest.mark.parametrize(
    "words",
    [
        ["-O", "-m", "nvtxlite", "-o", "t", "-c", "none", "--sample", "none", "program.py"],
        ["-Om", "nvtxlite", "--strict", "--out=t", "-rsummary", "-m", "program"],
        ["-O", "-mnvtxlite", "--out", "t", "--", "program.py"],
    ],
)
def test_running_a_script(nv, python, words):
    Path("program.py").write_text(PROGRAM)
    result = python(*words, "-o", "--help", status=3)
    assert json.loads(result.stdout) == ["__main__", ["-o", "--help"], 1]
    assert "\nscripted " in result.stderr
    assert nv.counts("t.nvtl") == {":scripted": 1}


def test_running_nothing(python):
    assert "no script 'report'" in python("-m", "nvtxlite", "report", "t.nvtl", status=127).stderr
    assert "Usage" in python("-m", "nvtxlite", "-o", "t", status=2).stderr
    assert "--trace" in python("-m", "nvtxlite", "--trase=nvtx", "-m", "this", status=2).stderr
    assert not files()
