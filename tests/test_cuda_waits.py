"""Why CUDA waited: overhead records, and the CUDA events that order streams.

Each is followed from the collector and the importers through the reader, the reports and exports.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from cuda_double import UNKNOWN, Script, complaints, events
from harness import list_events

KERNEL, WAIT, OVERHEAD, RECORD = 34, 37, 45, 46
CORRELATION, TID, DEVICE, STREAM, GRAPH, NODE, EVENT, SYNC_ID = 0, 1, 1, 3, 4, 5, 23, 30
MS = 10**6
FULL = "Command Buffer Full"
OVERHEADS = {
    0: "Unknown",
    1: "Driver Compiler",
    1 << 16: "Buffer Flush",
    2 << 16: "Instrumentation",
    3 << 16: "Resource",
    4 << 16: "Runtime Triggered Module Loading",
    5 << 16: "Lazy Function Loading",
    6 << 16: FULL,
    7 << 16: "Activity Buffer Request",
    8 << 16: "UVM Activity Init",
    99 << 16: "Unknown",
}


def of_kind(trace, kind):
    return [event for event in list_events(trace) if event["kind"] == kind]


def slots(trace, kind, *numbers):
    return sorted(tuple(event["slots"][n] for n in numbers) for event in of_kind(trace, kind))


def imported(nv, path):
    nv("import", "--force", "-o", "imported.nvtl", path)
    return Path("imported.nvtl")


def exported(nv, trace, form):
    nv("export", "-f", form, "-o", f"out.{form}", trace)
    return Path(f"out.{form}")


def listed(nv, trace, kind):
    rows = json.loads(exported(nv, trace, "json").read_text())["events"]
    return [row for row in rows if row["kind"] == kind]


def query(path, sql):
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as database:
        return database.execute(sql).fetchall()


def need_sync_ids(gpu):
    if gpu.major < 13:
        pytest.skip("the double's records may lack sync ids before CUDA 13")


def two_streams():
    """Event 4 is recorded twice. Stream 9 waits for the first record, and the CPU for the next."""
    script = Script().init().push("first").launch(device=1, graph=3, node=2**33 + 1)
    script.api("cudaEventRecord_v3020").event(event=4, stream=7, device=1, sync_id=2**40)
    script.api("cudaStreamWaitEvent_v3020").sync(type=2, event=4, stream=9, sync_id=2**40)
    script.pop().sleep(ms=2)
    script.api("cudaEventRecord_v3020").event(event=4, stream=8, device=1, sync_id=2**40 + 1)
    script.api("cudaEventSynchronize_v3020").sync(type=1, event=4, sync_id=2**40 + 1)
    return script.api("cudaStreamSynchronize_v3020").sync(type=3, stream=9)


@pytest.mark.parametrize("form", [None, "chrome", "sqlite"])
def test_a_wait_can_be_joined_to_its_record(gpu, nv, form):
    need_sync_ids(gpu)
    trace = gpu.record(two_streams(), flags=["--strict"])
    if form:
        trace = imported(nv, exported(nv, trace, form))
    assert slots(trace, RECORD, CORRELATION, DEVICE, STREAM, EVENT, SYNC_ID) == [
        (2, 1, 7, 4, 2**40),
        (4, 1, 8, 4, 2**40 + 1),
    ]
    assert slots(trace, WAIT, CORRELATION, STREAM, EVENT, SYNC_ID) == [
        (3, 9, 4, 2**40),
        (5, UNKNOWN, 4, 2**40 + 1),
        (6, 9, UNKNOWN, 0),
    ]
    assert slots(trace, KERNEL, GRAPH, NODE) == [(3, 2**33 + 1)]
    assert nv.info(trace)["dropped"] == 0


def test_the_gpu_is_not_asked_to_time_events(gpu):
    need_sync_ids(gpu)
    gpu.record(two_streams())
    function = "cuptiActivityEnableCudaEventDeviceTimestamps"
    assert {argument for _, name, argument in gpu.calls() if name == function} == {"0"}


def test_python_lists_records_waits_and_overhead(gpu, package):
    need_sync_ids(gpu)
    trace = package.open(gpu.record(two_streams().overhead(type=6 << 16)))
    fields = {"event_id": int, "sync_id": int, "graph_node": int}

    def rows(kind, *columns):
        found = trace.events(kind, fields=fields).to_pylist()
        return [tuple(row[column] for column in columns) for row in found]

    assert rows("cuda_event", "stream", "event_id", "sync_id") == [(7, 4, 2**40), (8, 4, 2**40 + 1)]
    assert rows("cuda_sync", "sync_id") == [(2**40,), (2**40 + 1,), (None,)]
    assert rows("cuda_overhead", "name", "correlation") == [(FULL, 6)]
    assert rows("kernel", "graph_node") == [(2**33 + 1,)]


def test_a_record_is_drawn_at_its_call_and_cut_with_it(gpu, nv):
    need_sync_ids(gpu)
    trace = gpu.record(two_streams().event(correlation=99))
    calls = {row["args"]["correlation"]: row for row in listed(nv, trace, "cuda_runtime")}
    first, second = listed(nv, trace, "cuda_event")
    assert [first["start_ns"], second["start_ns"]] == [calls[2]["start_ns"], calls[4]["start_ns"]]
    assert first["args"].items() >= {"stream": 7, "event_id": 4, "sync_id": 2**40}.items()
    assert "events left out for lack of a time: 1" in [r["name"] for r in listed(nv, trace, "note")]
    nv("cut", "-o", "part.nvtl", "--range", "first", trace)
    assert slots("part.nvtl", RECORD, CORRELATION) == [(2,)]


@pytest.mark.parametrize(("version", "correlation"), [(18, 0), (24, 7)])
def test_an_older_cupti_is_not_read_past_the_end_of_its_records(gpu, version, correlation):
    script = two_streams().api("cuLaunchKernel").overhead()
    trace = gpu.record(script, env={"CUDA_DOUBLE_VERSION": version})
    assert slots(trace, RECORD, DEVICE, EVENT, SYNC_ID) == [(1, 4, 0)] * 2
    assert slots(trace, WAIT, SYNC_ID) == [(0,)] * 3
    assert slots(trace, OVERHEAD, CORRELATION) == [(correlation,)]


@pytest.mark.parametrize(
    ("version", "queues", "records", "waits"),
    [(24, 1, 2, 3), (26, 1, 0, 0), (28, 1, 0, 3), (28, 8, 2, 3), (130001, 1, 2, 3)],
)
def test_events_are_not_traced_where_that_could_order_streams(gpu, version, queues, records, waits):
    env = {"CUDA_DOUBLE_VERSION": version, "CUDA_DEVICE_MAX_CONNECTIONS": queues}
    trace = gpu.record(two_streams(), env=env, flags=["--strict"])
    assert (len(of_kind(trace, RECORD)), len(of_kind(trace, WAIT))) == (records, waits)
    assert any("MAX_CONNECTIONS=1" in note.name for note in events(trace).note) == (not records)


@pytest.mark.parametrize("form", [None, "chrome", "sqlite"])
def test_overhead_keeps_its_name_and_thread_and_spoils_no_verdict(gpu, nv, form):
    script = Script().init().push("step").launch()
    for i, kind in enumerate(OVERHEADS):
        script.overhead(type=kind, ns=i + 1)
    context = 4
    trace = gpu.record(script.overhead(object=context, ns=99).pop(), flags=["--strict"])
    assert not complaints(trace) and not [s for s in events(trace).stall if s.name != "ring grew"]
    tid = events(trace).api[0].tid
    if form:
        trace = imported(nv, exported(nv, trace, form))
    found = [(e["end"] - e["start"], e["name"], *e["slots"][:2]) for e in of_kind(trace, OVERHEAD)]
    wanted = [(i + 1, name, 1, tid) for i, name in enumerate(OVERHEADS.values())]
    assert sorted(found) == [*wanted, (99, "Buffer Flush", 1, 0)]
    assert nv("report", "-r", "cuda_api_sum", "-f", "csv", trace).stderr.count("lost") == 0
    rows = {
        (row["tid"], row["track"].split(": ")[-1]) for row in listed(nv, trace, "cuda_overhead")
    }
    assert rows == {(tid, "CUDA overhead"), (0, "CUDA overhead")}


def kineto(*rows):
    Path("kineto.json").write_text(json.dumps({"traceEvents": rows}))
    return Path("kineto.json")


def row(category, name, ts, dur, pid=50, tid=50, **args):
    return {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid} | {
        "ts": ts,
        "dur": dur,
        "args": args,
    }


def slow_launches(gpu):
    script = Script().init().launch().overhead(type=5 << 16, ns=MS)
    script.overhead(type=6 << 16, ns=900 * MS).overhead(type=6 << 16, ns=12 * MS, shift=2000 * MS)
    return gpu.record(script)


def slow_launches_of_pytorch(_):
    return kineto(
        row("cuda_runtime", "cudaLaunchKernel", 1000, 900_010, correlation=1),
        row("overhead", "Lazy Function Loading", 1001, 1, pid=-1, tid=0),
        row("overhead", FULL, 1005, 900_000, pid=-1, tid=0),
        row("overhead", FULL, 2_001_000, 12_000, pid=-1, tid=0),
    )


@pytest.mark.parametrize("make", [slow_launches, slow_launches_of_pytorch])
@pytest.mark.parametrize("report", ["hints", "cuda_api_sum"])
def test_a_full_command_buffer_explains_slow_launches(gpu, nv, make, report):
    trace = make(gpu)

    def text(*flags):
        return " ".join(nv("report", "-r", report, *flags, trace).stdout.split())

    assert f"{FULL}: CUDA calls were blocked 2 times, for 912 ms in all" in text()
    assert "blocked 1 time, for 12.0 ms in all" in text("--from", "1.9s")
    assert FULL not in text("--from", "1.8s", "--to", "1.9s")
    assert nv.info(trace)["processes"] == 1 and nv.info(trace)["ranges"] == 0


def test_outliers_names_the_overhead_in_a_slow_range(nv, script):
    process = script.process(pid=50)
    main, delivery = process.thread(50), process.thread(51)
    for i in range(6):
        main.range(10 * MS * i + 1, 10 * MS * i + (9 if i == 5 else 1) * MS, "step")
    delivery.event(OVERHEAD, {"tid": TID}, 51 * MS, 58 * MS, "Lazy Function Loading", tid=50)
    lines = nv("report", "-r", "outliers", script.write()).stdout.splitlines()
    (line,) = (line for line in lines if "CUDA overhead" in line)
    assert "Lazy Function Loading" in line and "7.00 ms" in line


def test_another_tracers_overhead_stays_a_range(nv):
    assert nv.info(kineto(row("overhead", "gc", 5, 1)))["ranges"] == 1


def test_pytorchs_waits_give_each_record_once(nv):
    place = {"pid": 0, "device": 0, "context": 1}
    wait = place | {"wait_on_stream": 7, "wait_on_cuda_event_id": 4}
    profile = kineto(
        row("cuda_sync", "Stream Wait Event", 12, 1, stream=8, correlation=6, **wait,
            wait_on_cuda_event_record_corr_id=5),
        row("cuda_runtime", "cudaEventRecord", 10, 1, correlation=5),
        row("cuda_event", "cudaEvent", 30, 1, stream=7, correlation=5, event_id=4, **place),
        row("cuda_event", "cudaEvent", 31, 1, stream=7, correlation=9, event_id=4, **place),
        row("cuda_sync", "Event Sync", 14, 1, stream=-1, correlation=7, **wait,
            wait_on_cuda_event_record_corr_id=5),
        row("cuda_sync", "Event Sync", 16, 1, stream=-1, correlation=8, **wait,
            wait_on_cuda_event_record_corr_id=-1),
    )  # fmt: skip
    trace = imported(nv, profile)
    assert slots(trace, RECORD, CORRELATION, STREAM, EVENT, SYNC_ID) == [(5, 7, 4, 5), (9, 7, 4, 9)]
    assert slots(trace, WAIT, CORRELATION, EVENT, SYNC_ID) == [(6, 4, 5), (7, 4, 5), (8, 4, 0)]
    assert nv.info(trace)["duration_ns"] == 7000


def test_imported_work_without_times_is_a_loss(nv):
    profile = kineto(
        row("kernel", "untimed", 0, 0, pid=0, stream=7, correlation=1),
        row("cuda_runtime", "cudaLaunchKernel", 1000, 5, correlation=1),
    )
    info = nv.info(profile)
    assert (info["kernels"], info["dropped"], info["duration_ns"]) == (1, 1, 5000)


def test_a_real_pytorch_profile_has_a_record_for_each_stream_wait(nv, profiles):
    trace = imported(nv, profiles / "kineto/alexnet.json.gz")
    records = {e["slots"][SYNC_ID]: e["slots"] for e in of_kind(trace, RECORD)}
    waits = [e["slots"] for e in of_kind(trace, WAIT) if e["name"] == "Stream wait event"]
    calls = {call.correlation: call.name for call in events(trace).api}
    assert len(waits) == 20
    for wait in waits:
        record = records[wait[SYNC_ID]]
        assert record[EVENT] == wait[EVENT] and calls[record[CORRELATION]] == "cudaEventRecord"
    (wait,) = (wait for wait in waits if wait[CORRELATION] == 5170)
    assert (wait[STREAM], records[wait[SYNC_ID]][STREAM]) == (20, 7)


def test_a_real_nsys_profile_keeps_its_sync_ids(nv, profiles):
    path = profiles / "nsys/mfu_2gpu_after.sqlite"
    table = "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION"
    wanted = query(path, f"SELECT eventId, eventSyncId FROM {table} WHERE syncType < 3")
    found = [ids for ids in slots(imported(nv, path), WAIT, EVENT, SYNC_ID) if ids[0] != UNKNOWN]
    assert len(found) > 200 and found == sorted(wanted)


def test_a_device_sync_that_nsys_calls_an_event_sync(nv, profiles):
    waits = of_kind(imported(nv, profiles / "nsys/cloverleaf.sqlite"), WAIT)
    assert [wait["name"] for wait in waits] == ["Context sync"] * 1312


def test_a_real_nvprof_profile_keeps_its_events_and_overhead(nv, profiles):
    path = profiles / "nvprof/profiling_lm_net.sql"
    trace = imported(nv, path)
    columns = "correlationId, streamId, eventId"
    wanted = query(path, f"SELECT {columns} FROM CUPTI_ACTIVITY_KIND_CUDA_EVENT")
    assert len(wanted) == 5 and slots(trace, RECORD, CORRELATION, STREAM, EVENT) == sorted(wanted)
    assert len(of_kind(trace, OVERHEAD)) == 657 and nv.info(trace)["stalled_ns"] == 0
