"""Where programs were when they crashed, hung or called exec, and which processes are listed."""

import json
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest


@pytest.fixture
def doomed(nv):
    return nv.build("doomed.c")


def pick(rows, kind, *columns):
    return [tuple(row[column] for column in columns) for row in rows if row["Kind"] == kind]


def endings(nv, trace):
    """As `info` and the report both give them."""
    listed = sorted(
        (item["name"], item["ending"], str(item.get("code", "")))
        for item in nv.info(trace)["process_list"]
    )
    rows = nv.report("postmortem", trace)
    assert sorted(pick(rows, "Process", "Process", "State", "Code")) == listed
    return listed


@pytest.mark.parametrize("how, death", [("segfault", signal.SIGSEGV), ("abort", signal.SIGABRT)])
def test_run_tells_where_a_program_died(nv, doomed, how, death):
    text = nv("run", "-o", "t", doomed, how, status=-death).stderr
    order = ["Ranges", f"killed by {death.name}", "in main", "in solve", "mark checkpoint"]
    places = [text.index(words) for words in order]
    assert places == sorted(places)
    assert endings(nv, "t.nvtl") == [("doomed", "signal", str(death.value))]
    rows = nv.report("postmortem", "t.nvtl")
    assert pick(rows, "PushPop", "Depth", "Name") == [("0", "main"), ("1", "solve")]
    assert pick(rows, "StartEnd", "Name") == [("request",)]
    assert pick(rows, "Event", "State", "Name") == [
        ("start", "request"),
        ("push", "load"),
        ("pop", "load"),
        ("push", "solve"),
        ("mark", "checkpoint"),
    ]


@pytest.mark.parametrize(
    "flags, how, times",
    [(["-r", "none"], "abort", 0), (["-r", "postmortem"], "abort", 1), ([], "exit", 0)],
)
def test_run_adds_it_only_for_a_signal(nv, doomed, flags, how, times):
    result = nv("run", *flags, doomed, how, 3, status=3 if how == "exit" else -6)
    assert result.stderr.count("Ending") == times


def test_a_hung_program_is_read_while_it_is_recorded(nv, doomed):
    command = [nv.command, "run", "-r", "none", "-o", "t", doomed, "deadlock"]
    with subprocess.Popen(command) as run:
        try:
            deadline, rows = time.monotonic() + 60, []
            while len(pick(rows, "Waiting")) < 2:
                assert time.monotonic() < deadline
                time.sleep(0.1)
                if Path("t.nvtl").exists() and Path("t.nvtl").stat().st_size:
                    rows = nv.report("postmortem", "t.nvtl")
            time.sleep(0.2)
            later = nv.report("postmortem", "t.nvtl")
            text = nv("report", "-r", "postmortem", "t.nvtl").stdout
            assert endings(nv, "t.nvtl") == [("doomed", "running", "")]
        finally:
            run.terminate()
    (main,), (rival,) = pick(rows, "Thread", "TID")
    assert pick(rows, "Holding", "TID", "Name") == [(main, "queue"), (rival, "log")]
    assert pick(rows, "Waiting", "Name", "Holder") == [("log", rival), ("queue", main)]
    ages = [int(pick(table, "Waiting", "Age (ns)")[0][0]) for table in (rows, later)]
    assert ages[1] - ages[0] >= 2e8
    assert "still running" in text and f"waits for log, held by thread {rival}" in text
    assert endings(nv, "t.nvtl") == [("doomed", "signal", "15")]


def test_exec(nv, doomed):
    trace = nv.record(doomed, "exec", doomed, "abort", status=-6)
    assert endings(nv, trace) == [("doomed", "exec", ""), ("doomed", "signal", "6")]
    assert len(pick(nv.report("postmortem", trace), "PushPop")) == 4


@pytest.mark.parametrize(
    "line, status, expected",
    [
        ('exec "$0" exit 3', 3, [("doomed", "exit", "3")]),
        ('"$0" exit 0; true', 0, [("doomed", "exit", "0")]),
        ('"$0" exit 0; kill -KILL $$', -9, [("doomed", "exit", "0"), ("sh", "signal", "9")]),
    ],
)
def test_a_wrapper_is_listed_only_if_it_has_something_to_say(nv, doomed, line, status, expected):
    assert endings(nv, nv.record("sh", "-c", line, doomed, status=status)) == expected


def test_an_injected_program_is_listed_once(nv, doomed):
    env = {
        "NVTX_INJECTION64_PATH": nv.library,
        "NVTXLITE_OUTPUT": "t",
        "NVTXLITE_TRACE": "cuda,nvtx",
    }
    subprocess.run([doomed, "exit", "0"], env=env, check=True)
    assert endings(nv, "t.nvtl") == [("doomed", "exit", "0")]


def test_an_export_has_no_process_for_the_launch(nv, script):
    script.process(pid=7).thread(0).loss(1, "too deep", count=2).process_end(30, "exit")
    script.process(pid=7).thread(7).range(10, 20, "work").process_end(30, "exit")
    nv("export", "-f", "chrome", "-o", "t.json", script.write())
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    names = {e["args"]["name"]: e["pid"] for e in events if e["name"] == "process_name"}
    assert names.keys() == {"app", "nvtxlite"} and names["app"] == 7
    assert [e["pid"] for e in events if e["name"] == "events lost"] == [names["nvtxlite"]]


def test_a_thousand_threads_fit_a_screen(nv, doomed):
    trace = nv.record(doomed, "threads", 1000, status=-6)
    text = nv("report", "-r", "postmortem", trace).stdout
    assert text.index("in odd one") < text.index("998 more like it") < text.index("in idle")
    assert text.count("\n") < 40
    assert len(pick(nv.report("postmortem", trace), "PushPop")) == 1002


def test_the_one_child_that_died_comes_first(nv, doomed):
    trace = nv.record(doomed, "children", 200)
    text = nv("report", "-r", "postmortem", trace).stdout
    first, second = text.splitlines()[3:5]
    assert re.search("killed by SIGSEGV|vanished", first) and "and 199 more" in second
    assert "in shard" in text and text.count("\n") < 20
    assert len(endings(nv, trace)) == 201


def test_ages(nv, script):
    process = script.process(pid=1)
    main, gone = process.thread(1), process.thread(2)
    gone.push(10, "left").start(20, 1, "job").sync(25, "acquired", 1, "lock").thread_end(30)
    main.push(40, "outer").push(50, "inner", domain="io").sync(60, "acquire", 1)
    main.sync(61, "acquired", 2, "baton")
    process.thread(3).sync(70, "release", 2)
    process.thread(0).process_end(100, "signal", 40)
    rows = nv.report("postmortem", script.write())
    assert [
        (row["Kind"], row["Name"], row["Age (ns)"], row["Holder"])
        for row in rows
        if row["Kind"] not in ("Thread", "Event")
    ] == [
        ("Process", "signal 40", "100", ""),
        ("PushPop", "left", "20", ""),
        ("StartEnd", "job", "80", ""),
        ("Holding", "lock", "75", ""),
        ("PushPop", "outer", "60", ""),
        ("PushPop", "inner", "50", ""),
        ("Waiting", "lock", "40", "2"),
    ]


def test_random_threads_match_a_model(nv, script):
    rng, process = random.Random(3), script.process()
    threads = [process.thread(tid) for tid in range(1, 41)]
    stacks, events = ({thread.tid: [] for thread in threads} for _ in range(2))
    started = {}
    for now in range(1, 3000):
        thread, name = rng.choice(threads), f"n{now}"
        verb = rng.choice(["push", "pop", "mark", "start", "end"])
        if verb == "pop" and stacks[thread.tid]:
            name = stacks[thread.tid].pop()
            thread.pop(now)
        elif verb == "end" and started:
            number = rng.choice(list(started))
            name = started.pop(number)
            thread.end(now, number)
        elif verb == "start":
            started[now] = name
            thread.start(now, now, name)
        elif verb == "push":
            stacks[thread.tid].append(name)
            thread.push(now, name)
        else:
            verb = "mark"
            thread.mark(now, name)
        events[thread.tid].append((verb, name))
    rows = nv.report("postmortem", script.write())
    assert sorted(pick(rows, "StartEnd", "Name")) == sorted((name,) for name in started.values())
    for tid, stack in stacks.items():
        own = [row for row in rows if row["TID"] == str(tid)]
        assert pick(own, "PushPop", "Name") == [(name,) for name in stack]
        assert pick(own, "Event", "State", "Name") == events[tid][-5:]


def test_the_table_stays_short_and_plain(nv, script):
    for pid in range(1, 101):
        thread = script.process(pid=pid, name=f"\x1b[2J{pid}").thread(pid, "\n")
        for level in range(10_000 if pid == 1 else 1):
            thread.push(level, f"\x07level {level}")
        thread.process_end(10_000, "signal", 11 if pid == 1 else 15)
    text = nv("report", "-r", "postmortem", script.write()).stdout
    assert text.replace("\n", "").isprintable() and text.count("\n") < 70
    for words in "level 0", "9,991 more", "level 9999", "Not shown: 88 processes", "94 threads":
        assert words in text
