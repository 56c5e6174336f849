"""The table of dependencies: what each wait of a stream or the host was for."""

import gzip
import json
import re

import pytest
from harness import ROOT
from scripted import UNKNOWN
from test_sql import rows

SYNC = {"correlation": 0, "device": 1, "stream": 3, "event": 23, "sync_id": 30}
JOINED = """
SELECT c.correlation, d.kind, d.stream, r.correlation, d.awaited_stream,
  a.correlation, b.correlation
FROM dependencies d JOIN calls c ON c.id = d.call_id LEFT JOIN calls r ON r.id = d.record_call_id
LEFT JOIN gpu_ops a ON a.id = d.awaited_op_id LEFT JOIN gpu_ops b ON b.id = d.blocked_op_id
ORDER BY 1"""


def test_each_kind_of_wait_finds_its_work(nv, script):
    main = script.process(pid=1).thread(1)

    def call(number):
        return main.api(10 * number, 10 * number + 5, "call", correlation=number, tid=1)

    def kernel(number, stream, end, device=0):
        call(number).kernel(end - 5, end, "k", correlation=number, stream=stream, device=device)

    def record(number, **fields):
        call(number).event(46, SYNC, 0, 0, correlation=number, **fields)

    def wait(number, name, **fields):
        call(number).event(
            37, SYNC, 10 * number, 10 * number + 4, name, correlation=number, **fields
        )

    kernel(1, 7, 500)
    record(2, stream=7, event=1, sync_id=100)
    kernel(3, 7, 900)
    record(4, stream=7, event=1, sync_id=101)
    kernel(5, 8, 300)
    wait(6, "Stream wait event", stream=8, event=1, sync_id=100)
    kernel(7, 8, 600)
    wait(8, "Event sync", event=1)
    wait(9, "Event sync", event=1, sync_id=99)
    wait(10, "Event sync", event=2)
    record(11, stream=8, event=2)
    kernel(12, 9, 990, device=1)
    wait(13, "Stream sync", stream=8, event=UNKNOWN)
    wait(14, "Context sync", stream=UNKNOWN, event=UNKNOWN)
    other = script.process(pid=2).thread(2)
    other.kernel(1, 999, "k", correlation=1, stream=7).api(150, 155, "call", correlation=15, tid=2)
    other.event(37, SYNC, 150, 154, "Event sync", correlation=15, event=1)
    assert rows(nv, JOINED, script.write()) == [
        (6, "stream_wait_event", 8, 2, 7, 1, 7),
        (8, "event_sync", None, 4, 7, 3, None),
        (9, "event_sync", None, None, None, None, None),
        (10, "event_sync", None, None, None, None, None),
        (13, "stream_sync", None, None, 8, 7, None),
        (14, "context_sync", None, None, None, 3, None),
        (15, "event_sync", None, None, None, None, None),
    ]


def test_a_real_program_with_three_streams(nv, profiles):
    path = profiles / "kineto/event_sync_multi_stream.json.gz"
    assert rows(nv, JOINED, path) == [
        (24, "event_sync", None, None, None, None, None),
        (54, "event_sync", None, 32, 20, 27, None),
        (1389, "stream_wait_event", 24, 1385, 20, 27, 1411),
        (1410, "event_sync", None, 62, 28, 57, None),
        (1424, "context_sync", None, None, None, 1413, None),
    ]
    (query,) = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/cuda-events.md").read_text(), re.S)
    assert rows(nv, query, path) == [("[CUDA memset]", "ampere_sgemm_128x64_nn", 19_211_000)]


@pytest.mark.parametrize("name", ["kineto/alexnet.json.gz", "nsys/mfu_2gpu_after.sqlite"])
def test_awaited_work_ends_first(nv, profiles, name):
    query = """
    SELECT a.end <= iif(d.kind = 'stream_wait_event', b.start, c.end)
    FROM dependencies d JOIN gpu_ops a ON a.id = d.awaited_op_id JOIN calls c ON c.id = d.call_id
    LEFT JOIN gpu_ops b ON b.id = d.blocked_op_id WHERE c.name NOT LIKE '%Query'"""
    assert set(rows(nv, query, profiles / name)) - {(None,)} == {(1,)}


def test_records_are_those_that_pytorch_names(nv, profiles):
    path = profiles / "kineto/alexnet.json.gz"
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    syncs = [event["args"] for event in events if event.get("cat") == "cuda_sync"]
    named = {
        args["correlation"]: (args["wait_on_cuda_event_record_corr_id"], args["wait_on_stream"])
        for args in syncs
        if args.get("wait_on_cuda_event_record_corr_id", -1) > 0
    }
    found = rows(nv, JOINED, path)
    assert named and len(found) == len(syncs)
    assert {row[0]: row[3:5] for row in found if row[3]} == named
