"""nvtxlite.papi, on the real PAPI and on events that need no PMU."""

import shutil
import textwrap
from pathlib import Path

import pytest
from counting import (
    double_env,
    need_software_events,
    papi_flags,
    papi_release,
    private_papi,
    restartable_cpu,
)
from harness import ROOT, cmake_value, execute

PRELUDE = """
import mmap, os, pickle
from concurrent.futures import ThreadPoolExecutor
import numpy as np
FAULTS, CLOCK, MAJOR = "perf::PAGE-FAULTS", "perf::TASK-CLOCK", "perf::MAJOR-FAULTS"

def touch(pages):
    with mmap.mmap(-1, pages * mmap.PAGESIZE, mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        for i in range(pages):
            memory[i * mmap.PAGESIZE] = 1

def near(count, pages):
    assert pages <= count < pages + 900, (count, pages)

def refused(kind, words, function, *arguments, **options):
    try:
        function(*arguments, **options)
    except kind as error:
        assert words in str(error), error
        return error
    raise AssertionError(f"not refused: {words}")

def elsewhere(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()

def in_child(function):
    if not (child := os.fork()):
        function()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0

def descriptors():
    return len(os.listdir("/proc/self/fd"))
"""


@pytest.fixture(scope="module")
def built(python, nv):
    if not list(python.folder.glob("nvtxlite/papi/_papi.*.so")):
        pytest.skip("built without PAPI 7's headers")
    need_software_events(nv)
    return python


@pytest.fixture(params=["system", "current"])
def check(request, built):
    """Runs assertions with each of the build's two releases of PAPI."""
    env = {"OPENBLAS_NUM_THREADS": 1, "PAPI_PATH": papi_release(request.param)[1].parent}

    def run(source, first="", more_env=None, **options):
        script = f"{PRELUDE}{first}\nfrom nvtxlite import papi\n{textwrap.dedent(source)}"
        return built.run(script, env=env | (more_env or {}), **options)

    return run


def test_the_catalog_and_the_timers(check):
    check("""
        import time
        assert papi.version[0] == 7
        cpu = papi.component("perf_event")
        assert cpu == papi.components()[0] and cpu.disabled is None and "perf" in cpu.pmus
        assert cpu.details["kernel_multiplex"] and cpu.details["num_mpx_cntrs"] == 384
        refused(LookupError, "it has perf_event", papi.component, "perf")

        every = {event.name: event for event in papi.presets(every=True)}
        assert every["PAPI_TOT_INS"].description == "Instructions completed"
        assert len(every) > 100 and not every["PAPI_L3_ICW"].terms
        assert len(papi.presets()) == cpu.details["num_preset_events"]

        natives = {event.name: event for event in papi.native_events()}
        assert natives[CLOCK].component == "perf_event" and natives[CLOCK].description
        assert "user level" in natives[CLOCK].qualifiers["u=0"]
        assert "READ" in natives["perf::PERF_COUNT_HW_CACHE_BPU"].qualifiers
        assert papi.can_count(natives[CLOCK], FAULTS + ":u=1")
        assert not papi.can_count("PAPI_L3_ICW")

        for ours, python, unit in [
            (papi.real_ns, time.time_ns, 1), (papi.real_us, time.time_ns, 1000),
            (papi.virtual_ns, time.thread_time_ns, 1), (papi.virtual_us, time.thread_time_ns, 1000),
        ]:
            assert python() // unit <= ours() <= python() // unit, ours
        before = papi.real_cycles(), papi.virtual_cycles()
        touch(1000)
        assert papi.real_cycles() > before[0] and papi.virtual_cycles() >= before[1]
    """)


def test_a_disabled_component_says_why(check):
    check(
        """
        assert "PAPI_disable_component" in papi.component("perf_event_uncore").disabled
        refused(papi.UnavailableError, "is disabled", papi.native_events, "perf_event_uncore")
        refused(papi.UnavailableError, "PAPI_disable", papi.event, "perf_event_uncore:::x")
        """,
        first="import ctypes, pathlib\n"
        "path = next(pathlib.Path(os.environ['PAPI_PATH']).rglob('libpapi.so'))\n"
        "ctypes.CDLL(str(path)).PAPI_disable_component_by_name(b'perf_event_uncore')",
    )


def test_counting(check):
    check("""
        before = descriptors()
        with papi.EventSet(FAULTS, CLOCK) as counters:
            touch(1000)
            first = counters.read()
            assert first.dtype == np.int64 and first[1] > 0
            near(first[0], 1000)

            table = np.zeros((2, 3), np.int64)
            column = table[:, 1]
            touch(1000)
            assert counters.read(column) is column and not table[:, ::2].any()
            near(column[0], 2000)

            total = np.array([5000, 0])
            counters.accumulate(total)
            touch(1000)
            near(counters.accumulate(total)[0], 8000)
            touch(1000)
            counters.reset()
            low = papi.real_cycles()
            counts, cycles = counters.read_timed()
            near(counts[0], 0)
            assert low <= cycles <= papi.real_cycles()

            with papi.EventSet(FAULTS) as inner:
                touch(2000)
            touch(1000)
        touch(1000)
        near(inner.read()[0], 2000)
        near(counters.read()[0], 3000)
        assert descriptors() == before and not counters.running

        # PAPI_remove_event() would leave the clock counting in the place of the faults.
        counters = papi.EventSet(CLOCK, [MAJOR, FAULTS])
        counters.remove(CLOCK)
        assert counters.names == (MAJOR, FAULTS) and FAULTS in counters and len(counters) == 2
        for each in counters, counters, pickle.loads(pickle.dumps(counters)):
            each.start()
            touch(1000)
            near(each.stop()[1], 1000)
        del counters, each
        assert descriptors() == before
    """)


def test_an_array_is_reused_only_when_nothing_can_tell(check):
    check("""
        import weakref
        items = papi.Counter("T", "items")
        with papi.EventSet(items) as counters:
            kept, weak = [], []
            for i in range(40):
                weak.append(weakref.ref(counters.read()))
                kept.append([np.asarray, np.ravel, memoryview][i % 3](counters.read()))
                counters.read().flags.writeable = False
                counters.read().resize((1, 1), refcheck=False)
                items.add()
                assert counters.read().tolist() == [i + 1]
                assert weak[i]() is None or weak[i]()[0] == i
        assert [each[0] for each in kept] == list(range(40))
    """)


def test_misuse_is_refused_and_costs_no_count(check):
    check("""
        counters = papi.EventSet(FAULTS)
        for _ in range(2):  # PAPI refuses a bad qualifier only once
            error = refused(papi.UnknownEventError, f"mean '{CLOCK}'", counters.add, CLOCK + ":u=7")
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy)) == (type(error), str(error))
        assert copy.status is papi.Status.ENOEVNT
        refused(papi.UnknownEventError, "no qualifier", counters.add, "PAPI_TOT_CYC:u=1:k=1")
        refused(papi.UnknownEventError, "mean 'PAPI_TOT_CYC'", papi.event, "PAPI_TOT_CYS")
        refused(papi.UnavailableError, "count PAPI_L3_ICW", counters.add, CLOCK, "PAPI_L3_ICW")
        refused(papi.UnavailableError, "no component 'nosuch'", counters.add, "nosuch:::event")
        refused(papi.ConflictError, "already", counters.add, FAULTS)
        refused(papi.UnknownEventError, "the set has no", counters.remove, CLOCK)
        for name in "", "x" * 10000, FAULTS + chr(0):
            refused(ValueError, "no event's name", counters.add, name)
        for name in 5, b"x", None:
            refused(TypeError, "named by a str", counters.add, name)
        refused(papi.StateError, "stopped", counters.stop)
        refused(papi.StateError, "no events", papi.EventSet().start)
        assert counters.names == (FAULTS,)

        counters.start()
        touch(1000)
        for change in counters.start, counters.clear, lambda: counters.add(CLOCK):
            refused(papi.StateError, "stop() it first", change)
        frozen = np.zeros(1, np.int64)
        frozen.flags.writeable = False
        shapes = [np.zeros(shape, np.int64) for shape in (0, 2, (), (1, 1))]
        for out in frozen, np.zeros(1), np.zeros(1, ">i8"), np.zeros(1, np.int32), *shapes:
            for method in counters.read, counters.accumulate, counters.stop:
                refused(ValueError, "shape (1,) and dtype int64", method, out)
        refused(TypeError, "not list", counters.read, [0])
        refused(papi.UnavailableError, "component cannot", counters.write, [0])
        near(counters.stop()[0], 1000)

        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors() + 1,) * 2)
        many = CLOCK, MAJOR, FAULTS, "perf::CPU-CLOCK"
        refused(papi.UnavailableError, "ulimit -n", papi.EventSet, many)
    """)


def test_threads_and_forks_have_their_own_counts(check):
    check("""
        def count(pages):
            with papi.EventSet(FAULTS) as own:
                touch(pages)
            return own.read()[0]

        made_elsewhere = elsewhere(lambda: papi.EventSet(FAULTS))
        with made_elsewhere as counters:
            with ThreadPoolExecutor(4) as pool:
                for pages, counted in zip([1000, 2000] * 4, pool.map(count, [1000, 2000] * 4)):
                    near(counted, pages)
            for method in counters.read, counters.reset, counters.stop:
                elsewhere(lambda: refused(papi.StateError, "another thread", method))
            touch(1000)
            near(counters.read()[0], 1000)

            def child():
                refused(papi.StateError, "parent of this fork", counters.read)
                counters.close()
                count(1)  # the first writes to each page fault too
                with counters:
                    touch(5000)
                near(counters.read()[0], 5000)

            in_child(child)
            counters.reset()
            touch(2000)
        near(counters.read()[0], 2000)

        before = descriptors()
        left_running = papi.EventSet(FAULTS)
        elsewhere(left_running.start)
        elsewhere(lambda: refused(papi.StateError, "another thread", left_running.read))
        left_running.close()
        assert descriptors() == before
    """)


def test_a_shutdown_by_another_library_is_survived(check, nv):
    check(
        """
        import ctypes
        counters = papi.EventSet(FAULTS)
        papi.can_count(CLOCK)
        counters.start()
        ctypes.CDLL(papi.library).PAPI_shutdown()
        refused(papi.StateError, "shut PAPI down", counters.read)
        refused(papi.StateError, "shut PAPI down", counters.close)
        with counters:
            touch(1000)
        near(counters.read()[0], 1000)
    """,
        more_env=restartable_cpu(nv),
    )


def test_software_defined_events_follow_a_model(check):
    check("""
        import random
        items, level = papi.Counter("T", "items", "Things done"), papi.Gauge("T", "level")
        assert papi.Counter("T", "items") is items
        refused(papi.ConflictError, "defined already", papi.Gauge, "T", "items")
        refused(TypeError, "float", items.add, 0.5)
        refused(papi.UnknownEventError, "mean 'sde:::T::items'", papi.EventSet, "sde:::T::item")
        assert papi.native_events("sde") == [items.event, level.event]
        assert papi.event("sde:::T::items").description == "Things done"

        sets = [papi.EventSet(items, level), papi.EventSet("sde:::T::items", CLOCK, level)]
        counts, levels, choose = [0, 0], [0, 0], random.Random(8)
        for _ in range(3000):
            i, action = choose.randrange(2), choose.randrange(5)
            if action == 0:
                amount = choose.choice([-1, choose.randrange(2**40)])
                items.add(amount)
                level.value = amount
                counts = [count + amount * each.running for count, each in zip(counts, sets)]
            elif action == 1 and sets[i].running:
                assert sets[i].stop()[0] == counts[i]
            elif action < 3:
                (sets[i].reset if action == 2 else sets[i].start)()
                counts[i] = levels[i] = 0
            elif action == 3:
                assert sets[i].accumulate(np.full(len(sets[i]), 7))[0] == counts[i] + 7
                counts[i] = levels[i] = 0
            levels = [level.value if each.running else old for old, each in zip(levels, sets)]
            assert [tuple(each.read()[[0, -1]]) for each in sets] == list(zip(counts, levels))

        loss = papi.Counter("T", "loss", dtype=float)
        loss.add(1)
        with papi.EventSet(loss, items) as mixed:
            loss.add(0.25)
            with ThreadPoolExecutor(2) as pool:
                pool.map(lambda count: [items.add() for _ in range(count)], [9999, 9999])
            assert mixed.dtype == np.float64 and list(mixed.read()) == [0.25, 19998]
            mixed.write([2.5, 4])
            assert (loss.value, items.value, list(mixed.read())) == (2.5, 4, [2.5, 4])
    """)


def test_a_native_library_s_events_are_read(check, nv):
    library = nv.build("sde_library.c", "-O0", "-shared", "-fPIC", *papi_flags("PAPI_SDE_LIBRARY"))
    check(
        """
        import dataclasses
        listed = {event.name: event for event in papi.native_events("sde")}
        assert listed["sde:::C::steps"].description == "Steps taken"
        refused(papi.UnavailableError, "add :CNT", papi.event, "sde:::C::sizes")
        residual = dataclasses.replace(listed["sde:::C::residual"], dtype=float, absolute=True)
        library.step()
        with papi.EventSet("sde:::C::steps", residual, "sde:::C::sizes:CNT") as counters:
            library.step()
            library.step()
        assert list(counters.read()) == [2, 0.125, 2]
        counters.start()
        library.finish()
        refused(papi.StateError, "sde:::C::steps has been unregistered", counters.read)
        """,
        first=f"import ctypes; library = ctypes.CDLL('{library}'); library.begin()",
    )


@pytest.mark.parametrize("first", ["recorder", "module"])
def test_it_counts_beside_the_recorder(check, nv, first):
    check(
        """
        items = papi.Counter("T", "items")

        def both(name, pages):
            counters = papi.EventSet(FAULTS, items)
            counters.start()  # in a child or a new thread, before the recorder has come to it
            with nvtx.annotate(name):
                touch(pages)
                items.add(5)
                assert counters.read()[0] >= pages
                counters.reset()
                with papi.EventSet(FAULTS, items) as inner:
                    touch(1000)
                    items.add(2)
            near(inner.read()[0], 1000)
            assert counters.stop()[1] == 2
            return counters

        import nvtx
        both("warm", 1)
        both("main", 2000)
        outlived = elsewhere(lambda: both("thread", 3000))
        in_child(lambda: both("child", 4000))
        with outlived:
            touch(1000)
        near(outlived.read()[0], 1000)
        """,
        first="import nvtx; nvtx.push_range('first'); nvtx.pop_range()" * (first == "recorder"),
        under=[
            nv.command,
            "run",
            "-r",
            "none",
            "-o",
            "t",
            "-e",
            "perf::PAGE-FAULTS,sde:::T::items",
        ],
    )
    rows = {(r["Range"], r["Counter"]): r["Inclusive"] for r in nv.report("counter_sum", "t.nvtl")}
    for name, pages in ("main", 3000), ("thread", 4000), ("child", 5000):
        assert pages <= int(rows[name, "perf::PAGE-FAULTS"]) < pages + 900
        assert rows[name, "sde:::T::items"] == "7"


def test_it_counts_across_a_capture(check, nv):
    check("""
        import nvtxlite
        with papi.EventSet(FAULTS) as counters:
            with nvtxlite.capture(output="t.nvtl", counters=FAULTS):
                counters.reset()
                with nvtxlite.range("inside"):
                    touch(2000)
                near(counters.read()[0], 2000)
            counters.reset()
            touch(1000)
        near(counters.read()[0], 1000)
    """)
    [row] = nv.report("counter_sum", "t.nvtl")
    assert 2000 <= int(row["Inclusive"]) < 2900


def fake_papi(nv, source, *flags):
    """A prefix whose libpapi.so has the functions of `source`, and the real PAPI's for the rest."""
    Path("fake/lib").mkdir(parents=True)
    library = nv.build(
        source, "-O0", "-shared", "-fPIC", "-Wl,--no-as-needed", *papi_flags("PAPI_LIBRARY"), *flags
    )
    shutil.copy(library, "fake/lib/libpapi.so")
    return Path("fake").resolve()


def test_multiplexing_on_a_scripted_pmu(built, nv):
    steps = {"perf::CYCLES": 3000, "perf::INSTRUCTIONS": 6000, "perf::BRANCHES": 900}
    source = """
        from nvtxlite import papi
        events = "perf::CYCLES", "perf::INSTRUCTIONS", "perf::BRANCHES"
        refused(papi.ConflictError, "multiplex=True", papi.EventSet, events)
        with papi.EventSet(events, FAULTS, multiplex=True) as counters:
            touch(1000)
        assert counters.multiplexed
        near(counters.read()[3], 1000)

        import ctypes
        work = ctypes.CDLL(None).pmu_double_work
        work.argtypes = ctypes.c_uint64, ctypes.c_double
        second, rates = 10**9, np.array([3000, 6000, 900]) * 10**6
        counters = papi.EventSet(events, multiplex=True)
        for begin in counters.start, counters.reset, lambda: (counters.stop(), counters.start()):
            work(100 * second, 50)
            begin()
            work(second, 1)
            assert np.allclose(counters.read(), rates, rtol=1e-6), counters.read()
        counters.reset()
        work(1000, 1)
        assert list(counters.read()).count(-1) == 1  # two counters, and no turn for the third

        counters.reset()
        total = np.zeros(3, np.int64)
        for _ in range(1000):
            work(second // 1000, 1)
            counters.accumulate(total)
        assert np.allclose(total, rates, rtol=0.005), total
        counters.reset()
        work(second, 2)
        assert np.allclose(counters.stop(), 2 * rates, rtol=1e-6)
    """
    env = double_env(nv, steps, counters=2, scripted=1)
    built.run(PRELUDE + textwrap.dedent(source), env=env)


@pytest.mark.parametrize("pmu", ["amd64_fam1ah_zen5", "spr", "skx"])
def test_a_recent_cpu_counts_whatever_the_system_s_papi_knows(built, nv, pmu):
    if not private_papi():
        pytest.skip("built with one PAPI")
    source = """
        import nvtx
        from nvtxlite import papi
        items = papi.Counter("T", "items")
        with nvtx.annotate("both"), papi.EventSet(FAULTS, "PAPI_TOT_INS", items) as counters:
            touch(1000)
            items.add(3)
        near(counters.read()[0], 1000)
        assert counters.read()[1] > 0 and counters.read()[2] == 3
    """
    env = double_env(nv, {0xC0: 70}, pmu=pmu) | {"PAPI_PATH": ""}
    under = [nv.command, "run", "-o", "t", "-e", "perf::PAGE-FAULTS"]
    built.run(PRELUDE + textwrap.dedent(source), env=env, under=under)
    assert int(nv.report("counter_sum", "t.nvtl")[0]["Inclusive"]) >= 1000


def test_papi_is_looked_for_in_order(built, nv):
    def found(status=0, **env):
        source = "import nvtxlite; print('imported'); print(nvtxlite.papi.library)"
        # Every PAPI knows the simulated CPU, so the private copy is not needed.
        result = built("-c", source, env={"PAPI_PATH": "", **double_env(nv), **env}, status=status)
        assert result.stdout.startswith("imported")
        return result.stderr if status else result.stdout.split()[1]

    for name in "by-path", "by-config":
        Path(name, "lib").mkdir(parents=True)
        Path(name, "lib/libpapi.so.7").symlink_to(cmake_value("PAPI_LIBRARY"))
    libdir = Path("by-config/lib").resolve()
    Path("papi.pc").write_text(f"libdir={libdir}\nName: PAPI\nDescription: x\nVersion: 7\n")
    assert "by-path" in found(PAPI_PATH="by-path", PKG_CONFIG_PATH=".")
    assert "by-config" in found(PKG_CONFIG_PATH=".")
    assert found(PATH="", LD_LIBRARY_PATH=Path(cmake_value("PAPI_LIBRARY")).parent) == "libpapi.so"
    assert "ImportError: PAPI_PATH is nowhere" in found(1, PAPI_PATH="nowhere")

    Path("six.c").write_text("int PAPI_get_opt(int option, void *to) { return 6 << 24; }\n")
    assert "is PAPI 6.0" in found(1, PAPI_PATH=fake_papi(nv, Path("six.c").resolve()))


def test_a_build_without_papi_says_so(python):
    shutil.copytree(python.folder / "nvtxlite", "nvtxlite", ignore=shutil.ignore_patterns("*.so"))
    result = execute([python.executable, "-c", "import nvtxlite.papi"], status=1)
    assert "built without nvtxlite.papi" in result.stderr


def test_the_benchmark_runs(built, nv):
    options = ["--prefix", nv.prefix, "--pairs", 1, "--rounds", 1, "--only", "CLOCK"]
    env = {"PYTHONPATH": built.folder}
    result = built("-B", "-m", "bench", "python_counters", *options, env=env, status=None, cwd=ROOT)
    assert "| perf::TASK-CLOCK, read(out)" in result.stdout, result.stderr
