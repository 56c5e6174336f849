"""Small profiles in other tools' formats, made up for the tests."""

import json
import sqlite3
import struct
from contextlib import closing
from pathlib import Path

from harness import list_events

PUSH, MARK, START, NAME, DEVICE, CALL, KERNEL, MEMCPY, MEMSET = 0, 2, 3, 11, 18, 33, 34, 35, 36
EPOCH = 1_767_225_600_123_456_789
CUPTI = "CUPTI_ACTIVITY_KIND_"


def database(path, rows):
    """`rows` are pairs of a table and a dictionary. A table has the columns that its rows have."""
    with closing(sqlite3.connect(path)) as db, db:
        for table in {table for table, _ in rows}:
            columns = {column: 0 for name, row in rows if name == table for column in row}
            db.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
        for table, row in rows:
            marks = ", ".join("?" * len(row))
            db.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", [*row.values()])
    return path


def query(path, sql):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(sql).fetchall()


def json_file(document, path="p.json"):
    Path(path).write_text(json.dumps(document))
    return path


def imported(nv, path, *kinds):
    """The events of those kinds, in order of start."""
    nv("import", "--force", "-o", "imported", path)
    events = [event for event in list_events("imported.nvtl") if event["kind"] in kinds]
    return sorted(events, key=lambda event: (event["start"], -event["end"]))


def slice_(name, start, duration, pid=1, tid=1, **more):
    return {"ph": "X", "name": name, "pid": pid, "tid": tid, "ts": start, "dur": duration, **more}


def nsys_rows(pid=7, kernel_time=50, epoch=EPOCH):
    """A range in a domain that launches one kernel, a copy, and a range that changes threads."""
    process = (1 << 24 | pid) << 24
    main, other = process | pid, process | 99
    gpu = {"globalPid": process, "deviceId": 0, "contextId": 1, "streamId": 13}
    nvtx = {"globalTid": main, "domainId": 0, "end": None, "endGlobalTid": None, "textId": None}
    nvtx |= {"text": None, "color": None, "category": None, "int32Value": None}
    owner = {"hwId": 0, "vmId": 1, "processId": pid}
    strings = ["cudaLaunchKernel_v7000", "axpy(float)", "_Z4axpyf", "step", "solver"]
    names = {"demangledName": 2, "mangledName": 3, "gridX": 4, "blockX": 256}
    step = {"start": 100, "end": 200, "eventType": 59, "textId": 4, "domainId": 1}
    looks = {"color": 0xFF00FF00, "category": 3, "int32Value": -5}
    handed = {"start": 150, "end": 400, "eventType": 60, "text": "job", "endGlobalTid": other}
    return [
        *[("StringIds", {"id": i + 1, "value": text}) for i, text in enumerate(strings)],
        ("TARGET_INFO_SESSION_START_TIME", {"utcEpochNs": epoch}),
        ("TARGET_INFO_SYSTEM_ENV", {"name": "DeviceEnvironment", "value": "MADE_UP_SECRET=1"}),
        ("TARGET_INFO_GPU", {"id": 0, "name": "Model", "smCount": 108, "computeMajor": 8}),
        ("TARGET_INFO_NVTX_CUDA_STREAM", {"name": "upload", "streamId": 13, **owner}),
        ("ThreadNames", {"nameId": 5, "globalTid": main}),
        ("NVTX_EVENTS", nvtx | {"start": 10, "eventType": 75, "text": "lib", "domainId": 1}),
        ("NVTX_EVENTS", nvtx | step | looks),
        ("NVTX_EVENTS", nvtx | handed),
        ("NVTX_EVENTS", nvtx | {"start": 160, "eventType": 34, "text": "here"}),
        ("NVTX_EVENTS", nvtx | {"start": 300, "eventType": 59, "text": "unended"}),
        (
            CUPTI + "RUNTIME",
            {"start": 110, "end": 120, "globalTid": main, "nameId": 1, "correlationId": 1},
        ),
        (
            CUPTI + "KERNEL",
            gpu | names | {"start": 130, "end": 130 + kernel_time, "correlationId": 1},
        ),
        (
            CUPTI + "MEMCPY",
            gpu | {"start": 20, "end": 30, "bytes": 64, "copyKind": 1, "srcKind": 0, "dstKind": 2},
        ),
    ]


def nvprof_rows():
    """A run with --metrics: two kernels, of which the first was measured, and one range."""
    thread = {"objectKind": 2, "objectId": struct.pack("<III", 77, 0xEADC3740, 0), "id": 5}
    kernel = {"name": 1, "deviceId": 0, "streamId": 7}
    metrics = [
        (19922978, struct.pack("<Q", 250 * 10**9), 0),  # dram_read_throughput
        (19922979, struct.pack("<Q", 1), 2),  # dram_write_throughput, flagged invalid
        (19922975, struct.pack("<d", 0.0), 0),  # tex_cache_hit_rate
        (19923120, struct.pack("<d", 62.5), 0),  # l2_tex_hit_rate
        (19922976, struct.pack("<d", 10.0), 0),  # l2_tex_read_hit_rate, which is second best
        (19923062, struct.pack("<d", 0.75), 0),  # achieved_occupancy
        (19922945, struct.pack("<d", 3.0), 0),  # inst_per_warp
    ]
    call = {"cbid": 211, "processId": 77, "threadId": -354666688, "correlationId": 9}
    data = {"id": 5, "flags": 2, "color": -16711936, "category": 4, "payloadKind": 1}
    return [
        *[("StringTable", {"_id_": i, "value": v}) for i, v in enumerate(["-", "_Z1kv", "step"])],
        (CUPTI + "MARKER", thread | {"flags": 4, "timestamp": EPOCH + 90, "name": 0}),
        (CUPTI + "MARKER", thread | {"flags": 2, "timestamp": EPOCH, "name": 2}),
        (CUPTI + "MARKER_DATA", data | {"payload": struct.pack("<Q", 12)}),
        (CUPTI + "RUNTIME", call | {"start": EPOCH + 1, "end": EPOCH + 2}),
        (CUPTI + "KERNEL", kernel | {"start": EPOCH + 5, "end": EPOCH + 8, "correlationId": 9}),
        (CUPTI + "KERNEL", kernel | {"start": EPOCH + 9, "end": EPOCH + 99, "correlationId": 10}),
        *[
            (CUPTI + "METRIC", {"id": number, "value": value, "flags": flags, "correlationId": 9})
            for number, value, flags in metrics
        ],
    ]


def kineto(pid=7, kernel_time=0.05):
    shape = {"grid": [4, 2, 1], "block": [256, 1, 1], "registers per thread": 32}
    gpu = {"device": 0, "stream": 13, "correlation": 1}
    copy = "Memcpy HtoD (Pinned -> Device)"
    return {
        "deviceProperties": [{"id": 0, "name": "Model", "numSms": 108}],
        "distributedInfo": {"rank": 3},
        "traceEvents": [
            slice_("axpy", 0.13, kernel_time, 0, 13, cat="kernel", args=gpu | shape),
            slice_(copy, 0.02, 0.01, 0, 13, cat="gpu_memcpy", args=gpu | {"correlation": 2}),
            slice_("step", 0.1, 0.1, pid, pid, cat="user_annotation"),
            slice_("step", 0.13, 0.05, 0, 13, cat="gpu_user_annotation"),
            slice_("cudaLaunch", 0.11, 0.01, pid, pid, cat="cuda_runtime", args={"correlation": 1}),
            {"ph": "M", "name": "thread_name", "pid": pid, "tid": pid, "args": {"name": "solver"}},
        ],
        "baseTimeNanoseconds": EPOCH,
    }


RIGHTNOW = {
    "otherData": {"version": "1"},
    "kernels": [
        {"name": "axpy", "startTime": EPOCH, "duration": 999, "streamId": 2, "occupancy": 0.75}
        | {"gridDim": {"x": 4, "y": 2, "z": 1}, "blockDim": {"x": 256, "y": 1, "z": 1}}
        | {"sharedMemory": 1024, "registers": 32}
    ],
    "transfers": [{"type": "D2H", "startTime": EPOCH + 1000, "duration": 1, "size": 64}],
    "device": {"name": "Model", "computeCapability": "8.9"},
}
