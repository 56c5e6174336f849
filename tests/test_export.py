"""`nvtxlite export`: both formats hold the trace exactly, and outside parsers accept them."""

import json
import math
import os
import random
import resource
import struct
from collections import Counter
from pathlib import Path

import clients
import pytest
from harness import TESTS, execute
from timelines import READERS

EPOCH = 1_790_000_000_123_456_789  # nanoseconds since 1970, far past a double's precision


@pytest.fixture(params=READERS)
def export(request, nv):
    def run(*traces):
        nv("export", "-f", request.param, "-o", "out", *traces)
        return READERS[request.param]("out")

    run.format = request.param
    return run


def spans(items):
    return sorted(item.span for item in items)


def most_at_once(intervals):
    depth = deepest = 0
    for _, step in sorted([(a, 1) for a, _ in intervals] + [(b, -1) for _, b in intervals]):
        depth += step
        deepest = max(deepest, depth)
    return deepest


def test_nanoseconds_survive(script, export):
    main = script.process(pid=100, name="app").thread(100)
    main.push(EPOCH, "outer")
    main.push(EPOCH, "short").pop(EPOCH + 1)
    main.push(EPOCH + 1, "long").pop(EPOCH + 1000)
    main.push(EPOCH + 1000, "empty").pop(EPOCH + 1000)
    main.mark(EPOCH + 1001, "mark")
    main.pop(EPOCH + 86_400_000_000_001)
    timeline = export(script.write())
    assert {item.name: item.span for item in timeline.slices + timeline.instants} == {
        "outer": (0, 86_400_000_000_001),
        "short": (0, 1),
        "long": (1, 1000),
        "empty": (1000, 1000),
        "mark": (1001, None),
    }
    (track,) = {item.track for item in timeline.slices + timeline.instants}
    assert (track.pid, track.number, track.process) == (100, 100, "app")
    if export.format == "chrome":
        assert json.loads(Path("out").read_text())["otherData"]["origin_ns"] == str(EPOCH)


def test_overlaps_get_lanes(script, export):
    main = script.process().thread(1)
    main.start(100, 1, "first").push(100, "a", domain="A")
    main.start(103, 2, "second").push(103, "b", domain="B")
    main.end(105, 1).pop(105, domain="A")
    main.end(107, 2).pop(107, domain="B")
    main.kernel(103, 107, "k2", stream=7).kernel(100, 105, "k1", stream=7)
    main.kernel(105, 106, "k3", stream=7)
    timeline = export(script.write())
    for one, other in ("first", "second"), ("a", "b"), ("k1", "k2"):
        assert (timeline.one(one).span, timeline.one(other).span) == ((0, 5), (3, 7))
        assert timeline.one(one).track != timeline.one(other).track
    assert timeline.one("k3").track == timeline.one("k1").track
    assert [timeline.one(name).category for name in ("a", "b", "first")] == ["A", "B", "NVTX"]


@pytest.mark.parametrize("seed", range(3))
def test_random_traces_keep_every_slice(script, export, seed):
    """Times are few, so that many slices touch, coincide or are empty."""
    choose = random.Random(seed)
    process = script.process()
    threads = [process.thread(tid) for tid in (1, 2, 3)]
    expected, stacks, started, now = Counter(), {}, {}, 1
    threads[0].mark(now, "origin")
    for number in range(1, 3000):
        now += choose.randrange(2)
        thread, domain, step = choose.choice(threads), choose.choice(["", "A"]), choose.random()
        stack = stacks.setdefault((id(thread), domain), [])
        if step < 0.3:
            thread.push(now, f"push {number}", domain=domain)
            stack.append((f"push {number}", now - 1))
        elif step < 0.7 and stack:
            thread.pop(now, domain=domain)
            expected[(*stack.pop(), now - 1)] += 1
        elif step < 0.8 or not started:
            thread.start(now, number, f"start {number}", domain=domain)
            started[number] = now - 1
        else:
            ended = choose.choice(list(started))
            thread.end(now, ended)
            expected[f"start {ended}", started.pop(ended), now - 1] += 1
    kernels = [(at, at + choose.randrange(1, 9)) for at in choose.choices(range(2000), k=1000)]
    for start, end in kernels:
        choose.choice(threads).kernel(start + 1, end + 1, "kernel", stream=7)
        expected["kernel", start, end] += 1

    timeline = export(script.write())
    closed = [item for item in timeline.slices if "open" not in item.args]
    assert Counter((item.name, *item.span) for item in closed) == expected
    assert len(timeline.slices) - len(closed) == len(started) + sum(map(len, stacks.values()))
    assert len({item.track for item in timeline.named("kernel")}) == most_at_once(kernels)


def test_names_of_any_bytes(script, export):
    names = [b"<" + bytes([byte]) + b">" for byte in range(1, 256)]
    names += [b'"\\\n</script>', "世界 🎉".encode(), b"cut \xe4", b"x" * 20000]
    main = script.process(name=b'"\xff').thread(1, name=b"\\\xfe")
    for time, name in enumerate(names):
        main.push(time + 1, name, domain=name).pop(time + 2, domain=name)
    timeline = export(script.write())
    texts = [name.decode(errors="replace") for name in names]
    assert sorted((s.start, s.name, s.category) for s in timeline.slices) == [
        (time, text, text) for time, text in enumerate(texts)
    ]
    assert {item.track.process for item in timeline.slices} == {'"\ufffd'}


def test_payloads(script, export):
    def double(value):
        return struct.unpack("<Q", struct.pack("<d", value))[0]

    cases = [  # type, bits, in Perfetto, in JSON
        (1, 2**64 - 1, 2**64 - 1, str(2**64 - 1)),
        (1, 0, 0, 0),
        (2, 2**64 - 5, -5, -5),
        (2, 2**63, -(2**63), str(-(2**63))),
        (3, double(0.1), 0.1, 0.1),
        (3, double(math.nan), math.nan, "NaN"),
        (3, double(-math.inf), -math.inf, "-Infinity"),
        (4, 2**32 - 1, 2**32 - 1, 2**32 - 1),
        (5, 2**32 - 1, -1, -1),
        (6, 0x3FC00000, 1.5, 1.5),
    ]
    main = script.process().thread(1)
    for time, (kind, bits, _, _) in enumerate(cases):
        main.mark(time + 1, "mark", payload_type=kind, payload=bits)
    found = [repr(item.args["payload"]) for item in export(script.write()).named("mark")]
    assert found == [repr(case[3 if export.format == "chrome" else 2]) for case in cases]


def test_names_given_late_and_attributes(script, export):
    main = script.process().thread(1, name="kernel's")
    main.mark(1, "plain")
    main.mark(2, "named", domain="io", category=1, color=0xFF76B900)
    main.mark(3, "numbered", category=1)
    main.name(4, "category", 1, "disk", domain="io").name(5, "thread", 1, "loader")
    timeline = export(script.write())
    assert {item.name: (item.track.name, item.args) for item in timeline.instants} == {
        "plain": ("loader", {}),
        "named": ("loader: io", {"category": "disk", "color": "#76b900"}),
        "numbered": ("loader", {"category": 1}),
    }


def test_counters_and_endings(script, export):
    process = script.process()
    main, other = process.thread(1), process.thread(2)

    def reading(*counters):
        return {"counter_names": "cycles\nfaults", "counters": counters}

    main.push(1, "pushed", **reading(100, 9)).pop(2, **reading(350, 8))
    main.start(3, 1, "kept", **reading(400, 9)).end(4, 1, **reading(407, 9))
    main.start(5, 2, "handed over", **reading(500, 9))
    other.end(6, 2, **reading(900, 9))
    main.push(7, "left open").start(8, 3, "never ended").mark(20, "last")
    timeline = export(script.write())
    assert {item.name: (item.span, item.args) for item in timeline.slices} == {
        "pushed": ((0, 1), {"cycles": 250, "faults": "invalid"}),
        "kept": ((2, 3), {"cycles": 7, "faults": 0}),
        "handed over": ((4, 5), {"end_tid": 2, "cycles": "unknown", "faults": "unknown"}),
        "left open": ((6, 19), {"open": True}),
        "never ended": ((7, 19), {"open": True}),
    }


def test_sync_waits_and_holds(script, export):
    process = script.process()
    one, two = process.thread(1, name="one"), process.thread(2, name="two")
    two.sync(100, "create", 5, "lock")
    one.sync(101, "acquire", 5).sync(102, "acquired", 5).sync(110, "release", 5)
    two.sync(103, "acquire", 5).sync(104, "failed", 5)
    two.sync(105, "acquire", 5).sync(111, "acquired", 5).mark(120, "last")
    timeline = export(script.write())
    assert sorted((s.span, s.name, s.track.name, s.args) for s in timeline.slices) == [
        ((1, 2), "wait for lock", "one: sync", {}),
        ((2, 10), "hold lock", "one: sync", {}),
        ((3, 4), "fail to acquire lock", "two: sync", {}),
        ((5, 11), "wait for lock", "two: sync", {}),
        ((11, 20), "hold lock", "two: sync", {"open": True}),
    ]


def gpu_trace(script):
    process = script.process(pid=1)
    main, delivery = process.thread(1, name="main"), process.thread(9)
    main.push(1000, "step").push(1000, "launch").pop(3000).mark(4000, "done").pop(9000)
    main.start(9000, 1, "request").start(10000, 2, "request").end(11000, 1).end(12000, 2)
    main.name(12000, "stream", 8, "upload")
    delivery.device(1000, "H100", id=0)
    delivery.kernel(1500, 1900, "_Z5saxpyPf", correlation=1, stream=7, grid=(4, 1, 1))
    delivery.api(1100, 1200, "cudaLaunchKernel", correlation=1, tid=1)
    delivery.api(1120, 1180, "cuLaunchKernel", correlation=1, tid=1, driver=1)
    delivery.api(1300, 1400, "cudaMemcpyAsync", correlation=2, tid=77)
    delivery.memcpy(1290, 1600, correlation=2, stream=8, bytes=64, copy_kind=1, source_kind=2)
    delivery.api(2000, 2100, "cudaGraphLaunch", correlation=3, tid=1)
    for node in range(3):
        delivery.kernel(2200 + node * 100, 2300 + node * 100, "node", correlation=3, stream=7)
    delivery.kernel(5000, 5100, "orphan", correlation=4, device=1, stream=7)
    delivery.kernel(0, 0, "untimed", correlation=1, stream=7)
    return script.write()


GPU_ARROWS = [
    *[("cudaGraphLaunch", "node")] * 3,
    ("cudaLaunchKernel", "saxpy(float*)"),
    ("cudaMemcpyAsync", "[CUDA memcpy Host-to-Device]"),
]


def plain(name):
    """The two demanglers differ in their spaces."""
    return name.replace(" *", "*")


def test_gpu_work_and_arrows(script, export):
    timeline = export(gpu_trace(script))
    cuda = [item for item in timeline.slices if item.category != "NVTX"]
    assert {plain(item.name): item.track.name for item in cuda} == {
        "cudaLaunchKernel": "main: CUDA API",
        "cudaGraphLaunch": "main: CUDA API",
        "cuLaunchKernel": "main: CUDA driver API",
        "cudaMemcpyAsync": "thread 77: CUDA API",
        "saxpy(float*)": "GPU 0 (H100) stream 7",
        "node": "GPU 0 (H100) stream 7",
        "[CUDA memcpy Host-to-Device]": "GPU 0 (H100) stream 8 (upload)",
        "orphan": "GPU 1 stream 7",
    }
    # The copy starts before its launch, as a skewed GPU clock makes it.
    arrows = [sorted(ends, key=lambda end: "API" not in end.track.name) for ends in timeline.arrows]
    assert sorted((a.name, plain(b.name)) for a, b in arrows) == GPU_ARROWS
    copy = timeline.one("[CUDA memcpy Host-to-Device]")
    assert (copy.args["bytes"], copy.args["from"], copy.args["to"]) == (64, "pinned", "unknown")
    assert timeline.one("events left out for lack of a time: 1")


def test_processes_with_one_pid_stay_apart(script, export):
    for host, clock, wall in ("a", 1000, 0), ("b", 900_000, 50):
        process = script.process(pid=7, name="app", host=host, wall_offset=EPOCH + wall - clock)
        main = process.thread(7)
        main.start(clock, 1, f"range {host}").end(clock + 100, 1)
        main.api(clock + 10, clock + 20, f"launch {host}", correlation=1, tid=7)
        main.kernel(clock + 30, clock + 40, f"kernel {host}", correlation=1, stream=7)
    timeline = export(script.write())
    a, b = timeline.one("range a"), timeline.one("range b")
    assert (a.span, b.span) == ((0, 100), (50, 150))
    assert a.track.pid != b.track.pid
    assert (a.track.process, b.track.process) == ("app on a", "app on b (pid 7)")
    assert sorted((x.name, x.track.pid, y.name, y.track.pid) for x, y in timeline.arrows) == [
        ("launch a", a.track.pid, "kernel a", a.track.pid),
        ("launch b", b.track.pid, "kernel b", b.track.pid),
    ]


def test_reused_thread_id(script, export):
    process = script.process()
    for name, time in ("early", 100), ("late", 200):
        thread = process.thread(5, name=name)
        thread.push(time, name).pop(time + 10).thread_end(time + 20)
        thread.api(time + 2, time + 4, f"{name} call", tid=5)
    timeline = export(script.write())
    assert {item.name: item.track.name for item in timeline.slices} == {
        "early": "early",
        "late": "late (tid 5)",
        "early call": "early: CUDA API",
        "late call": "late: CUDA API",
    }


def test_loss_stalls_and_notes_show(nv, script, export):
    main = script.process().thread(1, name="main")
    main.mark(100, "origin").loss(110, "ring full", count=17).stall(120, 150, "ring grew")
    main.note(160, "no driver", domain="cuda", severity=2)
    trace = script.write()
    timeline = export(trace)
    lost = timeline.one("events lost")
    assert (lost.start, lost.args) == (10, {"cause": "ring full", "count": 17})
    assert timeline.one("events lost: 17").track.name == "notes on this trace"
    assert any("no driver" in item.name for item in timeline.instants)
    stall = timeline.one("ring grew")
    assert (stall.span, stall.track.name) == ((20, 50), "main: recorder stalls")
    stderr = nv("export", "-o", "out.json", trace).stderr
    assert "17" in stderr and "no driver" in stderr


def test_empty_trace(script, export):
    timeline = export(script.write())
    assert timeline.slices == timeline.instants == []


def test_devtools_reads_the_json(nv, script):
    node = clients.node_with("@paulirish/trace_engine")
    nv("export", "-o", "out.json", gpu_trace(script))
    seen = json.loads(execute([node, TESTS / "devtools.js", "out.json"]).stdout)
    main = [(e["name"], e["depth"], e.get("dur")) for e in seen if e["thread"] == "main"]
    assert main == [("step", 0, 8), ("launch", 1, 2), ("done", 1, None)]
    timeline = READERS["chrome"]("out.json")
    assert Counter((event["thread"], event["name"]) for event in seen) == Counter(
        (item.track.name, item.name) for item in timeline.slices + timeline.instants
    )


def test_devtools_keeps_slices_that_touch(nv, script):
    """It adds starts and durations as doubles, where 1.3 + 0.1 is more than 1.4."""
    node = clients.node_with("@paulirish/trace_engine")
    choose, main, now = random.Random(1), script.process().thread(1), 1
    for _ in range(500):
        middle = now + choose.randrange(1, 5000)
        end = middle + choose.randrange(1, 5000)
        main.push(now, "outer").push(middle, "inner").pop(end).pop(end)
        main.kernel(now, end, "kernel", stream=7)
        now = end
    nv("export", "-o", "out.json", script.write())
    seen = json.loads(execute([node, TESTS / "devtools.js", "out.json"]).stdout)
    assert Counter((event["name"], event["depth"]) for event in seen) == {
        ("outer", 0): 500,
        ("inner", 1): 500,
        ("kernel", 0): 500,
    }


def test_protoc_reads_the_perfetto_file(nv, script):
    nv("export", "-o", "out.pftrace", gpu_trace(script))
    with open("out.pftrace", "rb") as file:
        lines = execute([clients.program("protoc"), "--decode_raw"], stdin=file).stdout.splitlines()
    # TrackEvent.type, in a TracePacket in a Trace: 14 slices begin and end.
    assert (lines.count("    9: 1"), lines.count("    9: 2")) == (14, 14)


def test_stdout_and_links(nv, script):
    trace = gpu_trace(script)
    Path("real.json").write_text("earlier")
    Path("link.json").symlink_to("real.json")
    nv("export", "-o", "link.json", trace)
    assert Path("link.json").is_symlink()
    assert nv("export", "-f", "chrome", "-o", "-", trace).stdout == Path("real.json").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-f", "chrome"], "-o OUT"),
        (["-o", "out.txt"], "perfetto,chrome"),
        (["-f", "perfeto", "-o", "out"], "perfetto"),
        (["-o", "missing/out.json"], "create its folder"),
        (["-f", "chrome", "-o", "."], "Is a directory"),
        (["-f", "chrome", "-o", "alias"], "also an input"),
        (["-o", "out.json", "absent.nvtl"], "absent.nvtl"),
    ],
)
def test_refusals(nv, script, arguments, message):
    trace = Path(gpu_trace(script))
    os.link(trace, "alias")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    (line,) = nv("export", *arguments, trace, status=2).stderr.splitlines()
    assert message in line
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("name", ["out.json", "out.pftrace"])
def test_failure_keeps_the_earlier_file(nv, script, name):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    trace = gpu_trace(script)
    Path(name).write_text("earlier")
    before = set(Path().iterdir())
    assert "File too large" in nv("export", "-o", name, trace, status=2, preexec_fn=limit).stderr
    assert Path(name).read_text() == "earlier"
    assert set(Path().iterdir()) == before


def test_a_sampled_thread_has_the_name_that_it_took_last(export, script):
    sampler = script.process().thread(0)
    sampler.cpu_sample(10, 7, 1, name="app").cpu_sample(20, 7, 1, name="loader")
    names = {item.track.name for item in export(script.write()).instants}
    assert names == {"loader: CPU samples"}
