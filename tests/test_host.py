"""The recorded program behaves as it does alone."""

from pathlib import Path

import pytest
from format_reader import MARK, PUSH
from harness import execute, list_events
from launching import TRACE, both_drainers, every_way, whole
from sanitizers import SANITIZED, without_tsan


@every_way
def test_constructors_destructors_and_exit_handlers(nv, launch, way):
    launch.run(way, "host", "everywhere")
    expected = {":constructor": 1, ":destructor": 1, ":atexit": 1, ":thread": 5, ":tls": 20}
    assert nv.counts(TRACE) == expected and whole(nv.info(TRACE))


@every_way
@pytest.mark.parametrize("fault", ["none", "no-helper"])
@without_tsan("ThreadSanitizer has a thread of its own, which never ends")
def test_the_program_ends_with_its_last_thread(nv, launch, way, fault, monkeypatch):
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")  # it cannot scan a main thread that ended
    env = launch.faults(FAULT=fault)
    assert launch.run(way, "host", "main-exits-first", env=env).stdout == "buffered until exit\n"
    assert not launch.arenas()
    assert nv.counts(TRACE) == {":main": 1, ":last thread": 10, ":atexit": 1}


kernels = pytest.mark.parametrize("fault", ["none", "old-kernel", "no-helper", "shared-table"])


@both_drainers
@kernels
def test_a_closed_pipe_is_closed(nv, launch, way, fault):
    launch.run(way, "host", "pipe-end", env=launch.faults(FAULT=fault))
    assert nv.counts(TRACE) == {":parent": 1, ":child": 1}


@both_drainers
@pytest.mark.parametrize("fault", ["none", "old-kernel", "no-helper"])
def test_a_servers_log_holds_none_of_our_bytes(nv, launch, way, fault):
    launch.run(way, "host", "server", "log", env=launch.faults(FAULT=fault))
    assert Path("log").read_bytes() == b"mine\n"
    assert nv.counts(TRACE) == {":starting": 1, ":serving": 1_000_000}


@without_tsan("closing a descriptor that another thread uses is the race being tested")
def test_descriptors_that_the_program_closes_are_opened_again(nv, launch):
    launch.run("injected", "host", "server", "log", "any", env=launch.faults(FAULT="shared-table"))
    assert Path("log").read_bytes() == b"mine\n"
    assert nv.counts(TRACE) == {":starting": 1, ":serving": 1_000_000}


@every_way
def test_errno_signals_descriptors_and_output_stay_as_they_were(nv, launch, way):
    result = launch.run(way, "host", "untouched", env={"NVTXLITE_BUFFER": "128K"})
    assert result.stdout == "mine\n"
    assert nv.info(TRACE)["ranges"] == 200_000


@both_drainers
def test_calls_from_signal_handlers_are_kept_or_counted(nv, launch, way):
    emitted = int(launch.run(way, "host", "in-handlers").stdout)
    info = nv.info(TRACE)
    assert info["ranges"] + info["marks"] + info["dropped"] == emitted
    assert 0 < info["dropped"] <= 2000 and not info["open_ranges"] and not info["dropped_unknown"]


@both_drainers
def test_plugins_come_and_go(nv, launch, way):
    plugins = [launch.program("plugin", "-shared", "-fPIC", f'-DNAME="{n}"') for n in ("aa", "bb")]
    launch.run(way, "host", "plugins", *plugins)
    assert nv.counts(TRACE) == {":aa": 50, ":bb": 50}


def test_the_only_user_of_the_library_is_unloaded(nv, launch):
    plugin = launch.program("plugin", "-shared", "-fPIC", "-DNVTX_NO_IMPL", "-lnvtxlite")
    launch.run("unrecorded", "host", "plugins", plugin, plugin)
    assert nv.counts(TRACE) == {":one": 100}


def test_a_library_that_comes_too_late_to_be_found_says_so(launch):
    plugin = launch.program("plugin", "-shared", "-fPIC", "-lnvtxlite")
    stderr = launch.run("unrecorded", "host", "late-plugin", plugin).stderr
    assert "are not recorded; use `nvtxlite run`" in stderr


def test_a_loader_with_no_static_tls_to_spare(nv, launch):
    env = {"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=0"}
    launch.run("injected", "host", "everywhere", env=env)
    assert nv.counts(TRACE)[":thread"] == 5 and nv.info(TRACE)["threads"] >= 6


@both_drainers
def test_many_threads(nv, launch, way):
    short = 50_000 if way == "injected" and not SANITIZED else 2000  # a sanitizer's are slow
    launch.run(way, "host", "threads", short)
    assert nv.counts(TRACE) == {":together": 1000, ":a": short, ":b": 2 * short}
    info = nv.info(TRACE)
    assert whole(info) and (info["threads"], info["open_ranges"]) == (short + 1000, 1000)


def test_no_thread_local_variable_has_an_initial_value(nv):
    """glibc leaves them zero in a thread that is being created while the library is loaded."""
    for library in [nv.library, *Path(nv.library).parent.glob("nvtxlite/*.so")]:
        sections = execute(["readelf", "--sections", "--wide", library]).stdout
        assert ".text" in sections and ".tdata" not in sections, library


@pytest.mark.parametrize("change", ["b", ""], ids=["a letter", "cut short"])
def test_a_name_that_changes_where_it_lies(launch, change):
    names = launch.run("injected", "host", "changing-names", change).stdout.splitlines()
    events = sorted(list_events(TRACE), key=lambda event: event["start"])
    for kind in (MARK, PUSH):
        assert [event["name"] or "" for event in events if event["kind"] == kind] == names


@pytest.mark.parametrize("clock", ["auto", "system"])
def test_times_are_on_the_raw_monotonic_clock(nv, launch, clock):
    lines = launch.run("injected", "host", "clocks", env={"NVTXLITE_CLOCK": clock}).stdout
    events = list_events(TRACE)
    marks = [event["start"] for event in events if event["name"] == "now"]
    for line, time in zip(lines.splitlines(), marks, strict=True):
        before, after = map(int, line.split())
        assert before - 2000 <= time <= after + 2000
    assert sum(event["end"] > event["start"] for event in events if event["name"] == "hop") == 200
    assert clock == "auto" or nv.info(TRACE)["process_list"][0]["clock"] == "clock_gettime"


def test_a_clock_that_steps_back_gives_no_negative_duration(launch):
    env = launch.faults(FAULT="clock-step", NVTXLITE_CLOCK="system")
    launch.run("injected", "tree", "plain", "a", 1000, env=env)
    times = [(e["start"], e["end"]) for e in list_events(TRACE) if e["name"] == "a"]
    flat = [time for pair in times for time in pair]
    assert len(times) == 1000 and flat == sorted(flat)


@without_tsan("the two sanitizers exclude each other")
def test_a_child_with_address_sanitizer_neither_hangs_nor_leaks(nv, launch):
    program = launch.program("host", "-fsanitize=address", "-lnvtxlite")
    execute([program, "pipe-end"], env={"NVTXLITE_OUTPUT": TRACE}, timeout=20)
    assert nv.counts(TRACE) == {":parent": 1, ":child": 1}
