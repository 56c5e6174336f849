"""Reports on traces whose every time is known."""

import gzip
import json
import math
import random
import re
import sqlite3
import statistics
from pathlib import Path

import pytest
from harness import execute
from synthetic import UNKNOWN, Trace


@pytest.fixture
def trace(nv):
    return Trace(nv)


def pick(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


def test_statistics_match_pythons(nv, trace):
    rng, main, now, expected = random.Random(1), trace.thread(), 1, {}
    for name in range(60):
        times = [rng.getrandbits(1 + name % 36) for _ in range(rng.choice([1, 2, 3, 10, 501]))]
        expected[str(name)] = sorted(times)
        for time in times:
            main.range(str(name), now, now + time)
            now += time
    path = trace.save()
    sums = {row["Range"][1:]: row for row in nv.report("nvtx_sum", path)}
    tree = {row["Name"]: row for row in nv.report("summary", path)}
    for name, times in expected.items():
        row = sums[name]
        assert int(row["Total Time (ns)"]) == sum(times)
        assert (int(row["Min (ns)"]), int(row["Max (ns)"])) == (times[0], times[-1])
        assert float(row["Med (ns)"]) == statistics.median(times)
        deviation = statistics.stdev(times) if len(times) > 1 else 0
        assert float(row["StdDev (ns)"]) == pytest.approx(deviation, abs=0.051)
        for percent in 50, 99:
            rank = math.ceil(len(times) * percent / 100)
            assert int(tree[name][f"p{percent} (ns)"]) == times[rank - 1]


def test_tree_merges_threads_and_leaves_out_open_ranges(nv, trace):
    for _ in range(2):
        thread = trace.thread()
        thread.add("push", 10, "outer")
        thread.range("short", 20, 25)
        thread.range("long", 30, 60, domain="io")
        thread.add("mark", 70, "tick")
        thread.add("pop", 110)
    thread.add("push", 200, "outer")
    path = trace.save()
    columns = "Depth", "Name", "Count", "Unfinished", "Total (ns)", "Self (ns)"
    assert pick(nv.report("summary", path), *columns) == [
        ("0", "outer", "2", "1", "200", "130"),
        ("1", "long", "2", "", "60", "60"),
        ("1", "short", "2", "", "10", "10"),
        ("0", "tick", "2", "", "", ""),
    ]
    assert nv.counts(path) == {":outer": 2, "io:long": 2, ":short": 2}
    assert nv.report("nvtx_startend_sum", path) == []
    info = nv.info(path)
    assert [info[key] for key in ("threads", "ranges", "open_ranges", "marks")] == [2, 6, 1, 2]
    table = nv("report", path).stdout
    assert "\n  io:long " in table and "1 open range" in table and "GPU" not in table


def test_gpu_time_follows_the_launch_and_counts_once(nv, trace):
    main, other = trace.thread(100), trace.thread(101)
    main.add("start", 5, "request", id=1)
    main.add("push", 10, "step")
    main.range("step", 20, 30)
    main.add("pop", 40)
    other.add("end", 50, id=1)
    for correlation, time in (1, 21), (2, 22), (3, 45):
        main.launch(time, correlation)
    other.launch(23, 4)
    spans = {
        1: (1000, 1100),
        2: (1000, 1100),
        3: (1, 8),
        4: (2000, 2030),
        9: (3000, 3004),
        5: (0, 0),
    }
    for correlation, (start, end) in spans.items():
        other.add("kernel", start, "_Z4workv", end, correlation=correlation, stream=correlation)
    trace.process()  # another host's, with the same pid, thread id and correlation id
    trace.thread(100).add("memcpy", 1000, "", 1500, correlation=1, copy_kind=1)
    path = trace.save()
    assert pick(nv.report("summary", path), "Name", "Total (ns)", "GPU (ns)") == [
        ("step", "30", "100"),
        ("step", "10", "100"),
        ("(unattributed)", "", "534"),
        ("request", "45", "107"),
        ("[CUDA memcpy Host-to-Device]", "500", ""),
        ("work()", "241", ""),
    ]
    table = nv("report", path).stdout
    assert "busy for 641 ns; its operations sum to 741 ns" in table
    assert "1 CUDA record whose time could not be measured" in table


def test_counters_are_never_invented(nv, trace):
    main, other = trace.thread(), trace.thread()
    main.add("push", 10, "work", counters={"good": 5, "falls": 9, "missing": UNKNOWN})
    main.add("pop", 20, counters={"good": 12, "falls": 8, "missing": 3})
    main.add("start", 30, "handed over", id=1, counters={"good": 20})
    other.add("end", 40, id=1, counters={"good": 90})
    assert pick(nv.report("summary", trace.save()), "good", "falls", "missing") == [
        ("7", "invalid", "unknown"),
        ("unknown", "unknown", "unknown"),
    ]


def test_sync_objects(nv, trace):
    a, b = trace.thread(), trace.thread()
    a.add("create", 1, "lock", id=1)
    steps = [
        (a, "acquire", 10), (a, "acquired", 12), (a, "acquire", 14), (a, "acquired", 15),
        (b, "acquire", 16), (b, "failed", 20), (a, "release", 30), (a, "release", 42),
        (b, "acquire", 50), (b, "acquired", 60), (a, "release", 160),
    ]  # fmt: skip
    for thread, kind, time in steps:
        thread.add(kind, time, id=1)
    rows = nv.report("sync_sum", trace.save())
    columns = "Name", "Acquisitions", "Failures", "Waited (ns)", "Held (ns)"
    assert pick(rows, *columns) == [("lock", "3", "1", "17", "130")]


def test_any_name_stays_text(nv, trace):
    main = trace.thread()
    names = [b"a" + bytes([byte]) + b"z" for byte in range(1, 256)] + ["=1+1", "漢字".encode()]
    for i, name in enumerate(reversed(names)):
        main.range(name, 1000 * i, 1000 * i + 999 - i)
    path = trace.save()
    report = json.loads(nv("report", "-f", "json", path).stdout.encode())["reports"][0]
    expected = ["漢字", "=1+1"] + [name.decode(errors="replace") for name in names[-3::-1]]
    assert [row["Name"] for row in report["tables"][0]["rows"]] == expected
    expected = [name.replace("\r", "\n").replace("=1", "'=1") for name in expected]
    assert [row["Name"] for row in nv.report("summary", path)] == expected
    for form in "table", "markdown":
        text = nv("report", "-f", form, path).stdout
        assert text.replace("\n", "").isprintable() and "漢字" in text and "57 more rows" in text


def test_deep_nesting_fits_the_terminal(nv, trace):
    main = trace.thread()
    for level in range(10_000):
        main.add("push", level, "a long name " * 20)
    for level in range(10_000):
        main.add("pop", 10_000 + level)
    path = trace.save()
    assert nv.report("summary", path)[-1]["Depth"] == "9999"
    lines = nv("report", path, env={"COLUMNS": 70}).stdout.splitlines()
    assert len(lines) < 210 and max(map(len, lines)) == 70


def test_loss_is_told_in_every_format(nv, trace):
    main = trace.thread()
    main.add("loss", 5, "ring full", count=17)
    main.add("note", 6, "no driver", domain="cuda", severity=2)
    path = trace.save()
    table = nv("report", path).stdout
    assert "has no ranges" in table and "17 events lost" in table and "failed: cuda" in table
    result = nv("report", "-f", "csv", path)
    assert "17 events lost" in result.stderr and result.stdout.count("\n") == 1
    report = json.loads(nv("report", "-f", "json", "-r", "summary,nvtx_sum", path).stdout)
    assert report["dropped"] == 17
    assert {"severity": "failure", "source": "cuda", "text": "no driver"} in report["notes"]


@pytest.mark.parametrize(
    "arguments, hint",
    [
        (["-r", "nvtx_sun"], "'nvtx_sum'"),
        (["--fromat=csv"], "'--format'"),
        (["-f", "jsno"], "'json'"),
        (["-r"], "needs a value"),
        ([], "name a trace"),
        (["junk"], "junk"),
    ],
)
def test_mistakes_get_one_line(nv, arguments, hint):
    Path("junk").write_text("no trace at all " * 10)
    result = nv("report", *arguments, status=2)
    assert hint in result.stderr and result.stderr.count("\n") == 1 and not result.stdout


def test_a_full_disk_is_an_error(nv):
    result = execute(["sh", "-c", '"$0" report -r list >/dev/full', nv.command], status=2)
    assert "No space" in result.stderr


@pytest.mark.parametrize("profile", ["cloverleaf", "mfu_2gpu_after", "mfu_2gpu_before"])
def test_cuda_reports_equal_nsys(nv, trace, profiles, profile):
    db = sqlite3.connect(f"file:{profiles}/nsys/{profile}.sqlite?mode=ro", uri=True)
    strings, main = dict(db.execute("select id, value from StringIds")), trace.thread()

    def rows(table, column):
        return db.execute(f"select start, end, {column} from CUPTI_ACTIVITY_KIND_{table}")

    for start, end, name in rows("KERNEL", "demangledName"):
        main.add("kernel", start, "k", end, spelling=strings[name])
    for start, end, kind in rows("MEMCPY", "copyKind"):
        main.add("memcpy", start, "", end, copy_kind=kind)
    for start, end, _ in rows("MEMSET", "0") if profile != "cloverleaf" else []:
        main.add("memset", start, "", end)
    for start, end, name in rows("RUNTIME", "nameId"):
        main.add("api", start, re.sub(r"_v\d{4}$", "", strings[name]), end)
    path = trace.save()
    for report in "cuda_gpu_sum", "cuda_gpu_kern_sum", "cuda_api_sum":
        expected = (profiles / f"expected/{profile}.{report}.csv").read_text()
        assert (
            nv("report", "-r", report, "-f", "csv", path).stdout.splitlines()
            == expected.splitlines()
        )


def test_nvtx_sum_equals_nsys(nv, trace, profiles):
    db = sqlite3.connect(f"file:{profiles}/nsys/mfu_2gpu_after.sqlite?mode=ro", uri=True)
    main, now = trace.thread(), 0
    query = """select e.end - e.start, coalesce(s.value, e.text), coalesce(d.text, ''), e.eventType
        from NVTX_EVENTS e left join StringIds s on s.id = e.textId
        left join (select domainId, text from NVTX_EVENTS where eventType = 75 group by 1) d
        on d.domainId = e.domainId where e.eventType in (59, 60) and e.end is not null"""
    for time, name, domain, event_type in db.execute(query):
        begin, end = ("push", "pop") if event_type == 59 else ("start", "end")
        main.add(begin, now, name, domain=domain, id=1)
        now += time
        main.add(end, now, domain=domain, id=1)
    expected = gzip.decompress((profiles / "expected/mfu_2gpu_after.nvtx_sum.csv.gz").read_bytes())
    result = nv("report", "-r", "nvtx_sum", "-f", "csv", trace.save())
    assert result.stdout.splitlines() == expected.decode().splitlines()


def test_equal_totals_are_ordered_as_in_nsys(nv, trace):
    main = trace.thread()
    main.range("b", 0, 10)
    main.add("start", 10, "a", id=1)
    main.add("end", 20, id=1)
    main.range("a", 20, 30)
    rows = pick(nv.report("nvtx_sum", trace.save()), "Range", "Style")
    assert rows == [(":a", "PushPop"), (":a", "StartEnd"), (":b", "PushPop")]
