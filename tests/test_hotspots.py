"""hotspots, wait_sum and folded stacks on scripted traces, whose right answers are known."""

import random
from collections import Counter

import pytest
from nvtx_script import STRAY_POP
from scripted import RANGE


def folded(nv, trace):
    lines = nv("export", "-f", "folded", "-o", "-", trace).stdout.splitlines()
    return {line.rpartition(" ")[0]: int(line.rpartition(" ")[2]) for line in lines}


def random_ranges(rng, thread, end):
    """Pushes in two domains, and starts. Returns each as (start, end, name), in order."""
    ranges, stacks, started = [], {"": [], "lib": []}, []
    for time in range(10, end, 10):
        domain, name, choice = rng.choice(["", "lib"]), rng.choice("abc"), rng.random()
        if choice < 0.35:
            thread.push(time, name, domain=domain)
            ranges.append([time, None, f"{domain}:{name}".lstrip(":")])
            stacks[domain].append(ranges[-1])
        elif choice < 0.8 and stacks[domain]:
            thread.pop(time, domain=domain)
            stacks[domain].pop()[1] = time
        elif 0.8 < choice < 0.88:
            thread.start(time, thread.tid * end + time, name)
            ranges.append([time, None, name])
            started.append(ranges[-1])
        elif started:
            chosen = started.pop(rng.randrange(len(started)))
            thread.end(time, thread.tid * end + chosen[0])
            chosen[1] = time
    return ranges


@pytest.mark.parametrize("seed", range(5))
def test_a_sample_belongs_to_the_ranges_open_on_its_thread(nv, script, seed):
    rng, stacks, totals = random.Random(seed), Counter(), Counter()
    for process in script.process(1, host="a"), script.process(1, host="b"):
        sampler = process.thread(0)
        for tid in 1, 2, 3:
            ranges = random_ranges(rng, process.thread(tid), 600) if tid < 3 else []
            for time in rng.sample(range(1, 700), 80):
                weight = rng.randint(1, 9)
                sampler.cpu_sample(time, tid, 1000 * weight, "?:10")
                names = [name for start, end, name in ranges if start <= time < (end or 1000)]
                stacks[";".join([*names, "[generated code]"])] += weight
                totals.update(dict.fromkeys(names or ["(no range)"], 1000 * weight))
    trace = script.write()
    assert folded(nv, trace) == stacks
    rows = [row for row in nv.report("hotspots", trace) if row["Scope"] == "Range"]
    assert {
        f"{row['Place']}:{row['Name']}".lstrip(":"): int(row["Total Time (ns)"]) for row in rows
    } == totals
    assert sum(int(row["Self Time (ns)"]) for row in rows) == 1000 * sum(stacks.values())


@pytest.mark.parametrize("seed", range(5))
def test_time_on_and_off_the_cpu_adds_up(nv, script, seed):
    rng, expected = random.Random(seed), {}
    process = script.process()
    sampler = process.thread(0).watched(1000)
    for tid in 1, 2:
        waits = [
            (time + 1, time + rng.randint(2, 9), rng.random() < 0.5)
            for time in rng.sample(range(0, 600, 10), 30)
        ]
        for start, end, preempted in waits:
            sampler.off_cpu(start, end, tid, preempted)
        for start, end, name in random_ranges(rng, process.thread(tid), 600):
            if end:
                inside = [(b - a, preempted) for a, b, preempted in waits if start < a < end]
                off = [
                    sum(time for time, why in inside if why == wanted) for wanted in (False, True)
                ]
                expected.setdefault(name, []).append((end - start - sum(off), *off, len(inside)))
    columns = "On CPU (ns)", "Blocked (ns)", "Preempted (ns)", "Switches"
    assert {
        f"{row['Domain']}:{row['Range']}".lstrip(":"): [int(row[column]) for column in columns]
        for row in nv.report("wait_sum", script.write())
    } == {
        name: [sum(column) for column in zip(*rows, strict=True)] for name, rows in expected.items()
    }


def test_time_that_was_not_watched_is_unknown(nv, script):
    process = script.process()
    process.thread(1).range(10, 20, "seen").start(21, 1, "handed on").range(30, 60, "late")
    process.thread(2).end(25, 1).watched(50)
    script.process(2).thread(1).range(10, 20, "other process")
    trace = script.write()
    known = {row["Range"]: row["On CPU (ns)"].isdigit() for row in nv.report("wait_sum", trace)}
    assert known == {"seen": True, "handed on": False, "late": False, "other process": False}
    assert "Not measured: 3 ranges" in nv("report", "-r", "wait_sum", trace).stdout


def test_a_range_from_before_what_a_flight_recorder_kept_is_unknown(nv, script):
    thread = script.process().thread(1).event(48, {}, 0, 0, "gone")
    thread.push(10, "long").off_cpu(50, 60, 1).range(70, 80, "recent").pop(90).watched(100)
    known = {row["Range"]: row["On CPU (ns)"] for row in nv.report("wait_sum", script.write())}
    assert known["recent"] == "10"
    assert not known["long"].isdigit()


def test_odd_names_and_stacks_stay_on_one_line(nv, script):
    thread = script.process().thread(1).range(10, 20, "a;b\n\x1b[2J 7")
    thread.cpu_sample(15, 1, 1000, "no stack").cpu_sample(16, 1, 2000, kernel=1)
    thread.cpu_sample(30, 1, 3000, "0:10 ...\nabcd /gone/lib;x.so")
    assert folded(nv, script.write()) == {
        "a,b  [2J 7;[unknown]": 1,
        "a,b  [2J 7;[unknown];[kernel]": 2,
        "[unknown];[lib,x.so]": 3,
    }


def test_a_list_of_events_tells_samples_from_notes(nv, script):
    thread = script.process().thread(1).range(10, 20, "work").cpu_sample(15, 1, 1000, "?:10")
    thread.event(STRAY_POP, RANGE, 30, 30)
    lines = nv("export", "-f", "csv", "-o", "-", script.write()).stdout.splitlines()
    assert {line.split(",")[0] for line in lines[1:]} == {"cpu_sample", "note", "push/pop"}


def test_a_window_chooses_samples(nv, script):
    thread = script.process().thread(1).range(0, 1000, "all")
    for time in range(50, 1000, 100):
        thread.cpu_sample(time, 1, 7)
    row = nv.report("hotspots", "--from", "200ns", "--to", "500ns", script.write())[0]
    assert (row["Name"], row["Samples"], row["Self Time (ns)"]) == ("all", "3", "21")


def test_a_trace_without_samples_says_how_to_get_them(nv, script):
    script.process().thread(1).range(10, 20, "work")
    trace = script.write()
    assert "record with -s cpu" in nv("report", "-r", "hotspots", trace).stdout
    assert "record with -c process-tree" in nv("report", "-r", "wait_sum", trace).stdout
    assert "record with -s cpu" in nv("export", "-o", "x.folded", trace, status=2).stderr
