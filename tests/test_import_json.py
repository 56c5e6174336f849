"""Importing Chrome, Kineto and RightNow JSON, and our own export."""

import gzip
import json
import random
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import foreign
import pytest
from foreign import (
    CALL,
    DEVICE,
    EPOCH,
    KERNEL,
    MARK,
    MEMCPY,
    MEMSET,
    PUSH,
    START,
    imported,
    json_file,
    slice_,
)
from harness import list_events

TIMED = PUSH, START, MARK, CALL, KERNEL, MEMCPY, MEMSET
UNKNOWN = 2**64 - 1


def spans(events):
    return [(event["name"], event["start"], event["end"]) for event in events]


def from_text(nv, data):
    Path("p.json").write_bytes(data)
    return imported(nv, "p.json", *TIMED)


def test_kineto(nv):
    device, copy, step, call, kernel = imported(nv, json_file(foreign.kineto()), DEVICE, *TIMED)[:5]
    device, copy = sorted([device, copy], key=lambda event: event["kind"])
    assert (device["name"], device["slots"][3]) == ("Model", 108)
    assert copy["slots"][17:21] == [UNKNOWN, 1, 2, 3]
    assert spans([step, kernel]) == [("step", 100, 200), ("axpy", 130, 180)]
    assert kernel["slots"][:13] == [1, 0, 0, 13, 0, 0, 4, 2, 1, 256, 1, 1, 32]
    assert kernel["process"] == call["process"]
    assert kernel["process"][1:6:2] == [7, 3, EPOCH]
    assert nv.counts("p.json") == {":step": 1}


def test_gpu_work_is_not_guessed_onto_one_of_two_processes(nv):
    events = foreign.kineto(7)["traceEvents"] + foreign.kineto(8)["traceEvents"]
    assert "which of its processes" in nv("import", "-o", "t", json_file(events)).stderr
    assert {event["process"][1] for event in imported(nv, "p.json", KERNEL)} == {0}


def test_rightnow(nv):
    kernel, device, copy = imported(nv, json_file(foreign.RIGHTNOW), KERNEL, DEVICE, MEMCPY)
    assert spans([kernel, copy]) == [("axpy", EPOCH, EPOCH + 999), ("", EPOCH + 1000, EPOCH + 1001)]
    assert kernel["slots"][6:14] == [4, 2, 1, 256, 1, 1, 32, 1024]
    assert (kernel["slots"][3], kernel["slots"][24], kernel["slots"][29]) == (2, 16, 750_000)
    assert (copy["slots"][17:19], device["name"], device["slots"][1:3]) == (
        [64, 2],
        "Model",
        [8, 9],
    )


def test_phases_and_ids(nv):
    def event(phase, time, name="", tid="worker", **more):
        return {"ph": phase, "ts": time, "name": name, "pid": "app", "tid": tid, **more}

    events = [event("B", 1, "outer"), event("B", 2, "inner"), event("E", 3), event("E", 4)]
    events += [event("b", 2, "job", id="0x1"), event("e", 9, "job", tid=0, id="0x1")]
    events += [event("i", "5", "mark"), event("B", 6, "unended"), event("E", 7, tid=3)]
    events += [event("O", 1), event("X", None, "untimed", dur=1), event("X", 8, "backward", dur=-1)]
    events += [event("X", 10, "no gpu", tid=0, dur=1, cat="kernel")]
    found = imported(nv, json_file(events), *TIMED)
    assert [(e["name"], e["kind"], "end_thread" in e) for e in found] == [
        ("outer", PUSH, True),
        ("job", START, True),
        ("inner", PUSH, True),
        ("mark", MARK, False),
        ("unended", PUSH, False),
        ("no gpu", PUSH, True),
    ]
    assert [event["end"] for event in found[:3]] == [4000, 9000, 3000]
    info = nv.info("p.json")
    assert (info["threads"], info["dropped"], info["process_list"][0]["name"]) == (2, 3, "app")


@pytest.mark.parametrize("seed", range(4))
def test_ranges_survive_any_order_and_overlap(nv, seed):
    rng = random.Random(seed)
    events = [
        slice_(f"r{i}", rng.randrange(200), rng.choice([0, 1, 2, 30]), tid=rng.randrange(1, 3))
        | {"cat": rng.choice("ab")}
        for i in range(600)
    ]
    found = imported(nv, json_file(events), PUSH, START)
    assert Counter((*spans([e])[0], e["thread"], e["domain"]) for e in found) == Counter(
        (e["name"], e["ts"] * 1000, (e["ts"] + e["dur"]) * 1000, e["tid"], e["cat"]) for e in events
    )
    assert {event["kind"] for event in found} == {PUSH, START}


@pytest.mark.parametrize(
    ("text", "nanoseconds"),
    [
        ("1767225600123456.789", EPOCH),
        ("1.767225600123456789E+15", EPOCH),
        ('"2.5"', 2500),
        ("15e-4", 2),
        ("0.09999999999999987", 100),
        ("-3", -3000),
        ("1e-400", 0),
    ],
)
def test_times_are_exact(nv, text, nanoseconds):
    (mark,) = from_text(nv, b'[{"ph":"i","pid":1,"tid":1,"ts":%s}]' % text.encode())
    assert mark["start"] == nanoseconds


def test_our_export_reads_back_exactly(nv, script):
    for host in "ab":
        process = script.process(pid=5, host=host)
        main, other, t = process.thread(5, "main"), process.thread(6), EPOCH
        main.push(t, "outer", payload=2**64 - 1, payload_type=1, category=3)
        for length in [1, 999] * 20:
            main.range(t, t + length, "short", domain="kernel")
            t += length
        main.start(t, 1, "moved").start(t + 1, 2, "stays").mark(t + 2, "mark").end(t + 3, 2)
        main.launch(t, 8).pop(t + 4).push(t + 5, "unended")
        other.end(t + 7, 1)
        gpu = process.thread(0)
        gpu.kernel(t + 1, t + 4, "k", correlation=8, stream=7, grid=(4, 2, 1))
        gpu.memcpy(t + 2, t + 3, bytes=64, copy_kind=2, source_kind=3).memset(t, t + 1, bytes=8)
    main.loss(t + 9, "full", count=3)
    nv("export", "-o", "p.json", script.write())

    def essence(event):
        """Start/end ranges get new ids."""
        slots = event["slots"][:1] if event["kind"] == START else event["slots"]
        keys = "kind", "start", "end", "name", "domain", "thread", "end_thread", "category"
        return *map(event.get, keys), *slots, *[event["process"][i] for i in (1, 6, 7)]

    before = [event for event in list_events("script.nvtl") if event["kind"] in TIMED]
    after = imported(nv, "p.json", *TIMED)
    for event in before + after:
        if event["name"] == "unended":
            event["end"] = None
    assert Counter(map(essence, after)) == Counter(map(essence, before))
    assert nv.info("p.json")["dropped"] == 3


def test_it_reads_the_same_however_it_was_saved(nv):
    document = foreign.kineto()
    plain, spaced = json.dumps(document).encode(), json.dumps(document, indent="\t").encode()
    forms = [
        b"\xef\xbb\xbf" + spaced.replace(b"\n", b"\r\n"),
        b" \n" * 999 + spaced.replace(b"\n", b"\r") + b"\n\n",
        json.dumps(document, sort_keys=True, separators=(" , ", " : ")).encode(),
        gzip.compress(b"\xef\xbb\xbf" + plain[:99]) + gzip.compress(plain[99:]),
        plain.replace(b"}]", b"},\n]").replace(b"axpy", b"\\u0061xpy"),
    ]
    expected = spans(from_text(nv, plain)), nv("report", "p.json").stdout
    for form in forms:
        assert (spans(from_text(nv, form)), nv("report", "p.json").stdout) == expected


@pytest.mark.parametrize("head", [b"[", b'{"traceEvents":['])
def test_a_cut_file_keeps_every_whole_event(nv, head):
    event = json.dumps(slice_('a "b" \u00e9', 1, 2.5, args={"x": [1, {}]})).encode() + b",\n"
    for size in range(len(event) - 2):
        Path("p").write_bytes(head + event * 3 + event[:size])
        info = nv.info("p")
        assert (info["ranges"], info["dropped_unknown"]) == (3, head != b"[" or size > 0)
    events = [slice_(f"{i * i}", i, 1) for i in range(5000)]
    Path("p").write_bytes(gzip.compress(head + json.dumps(events).encode()[1:])[:20000])
    assert 0 < nv.info("p")["ranges"] < 5000
    assert "cut off" in nv("info", "p").stdout


def test_json_written_with_printf_is_read_with_a_warning(nv):
    names = [b"a%cz" % byte for byte in range(1, 256)]
    names += [b'say "hi" twice', b"C:\\users\\x", b"cut \xe2\x82", b"</script>"]
    line = b'{"ph":"X","pid":1,"tid":1,"ts":%d,"dur":1,"name":"%s","args":{"payload":NaN}}'
    found = from_text(nv, b"[%s]" % b",".join(line % pair for pair in enumerate(names)))
    assert [event["name"].encode("latin-1") for event in found] == names
    assert found[0]["slots"][0] >> 51 & 0xFFF == 0xFFF  # a NaN
    assert "not strict JSON" in nv("import", "-o", "t", "p.json").stderr
    for form in ("chrome", "json"):
        nv("export", "-f", form, "-o", form, "p.json")
        assert json.loads(Path(form).read_bytes(), parse_constant=pytest.fail)


def test_what_pytorch_has_written_for_values(nv):
    args = b'{"Process Group Description": , "bandwidth": inf, "x": N/A, "y": [-nan,],}'
    from_text(nv, b'[{"ph":"i","pid":1,"tid":1,"ts":1,"args":%s}]' % args)
    assert fields(nv, "p.json") == [{"bandwidth": "inf", "x": "N/A", "y": "[-nan]"}]


def fields(nv, path):
    """Those of each range and mark, as the SQLite export gives them."""
    nv("export", "--force", "-o", "out.sqlite", path)
    with closing(sqlite3.connect("out.sqlite")) as database:
        rows = database.execute("SELECT jsonText FROM NVTX_EVENTS ORDER BY start").fetchall()
    return [json.loads(text or "{}") for (text,) in rows]


def test_events_keep_their_arguments(nv):
    plain = {"Input type": 'a\n"é😀', "Sequence number": 2**64 - 1, "d": -(2**63), "r": 0.25}
    args = plain | {"Input Dims": [[2, 3], []], "in": {"ner": 0}, "on": True, "none": None}
    events = [slice_("a", 1, 1, args=args), slice_("b", 3, 1, args={"payload": 7, "n": 1})]
    events += [slice_("c", 5, 1, args={"long": "é" * 9000, "after": "it", "n": 1})]
    Path("p.json").write_text(json.dumps(events, indent=1))
    a, b, c = fields(nv, "p.json")
    assert a == plain | {"Input Dims": "[[2, 3], []]", "in.ner": 0, "on": "true"}
    assert b == {"payload": 7, "n": 1}
    assert (set(c.pop("long")), c) == (set("é…"), {"after": "it", "n": 1})
    Path("out.sqlite").rename("nsys.sqlite")  # which has them as nsys does, in jsonText
    assert fields(nv, "nsys.sqlite")[:2] == [a, b]
    assert "[[2, 3], []]" in nv("report", "-r", "nvtx_sum", "--by", "Input Dims", "p.json").stdout


def test_gpu_work_and_calls_keep_their_arguments(nv):
    document = foreign.kineto()
    for event in document["traceEvents"]:
        if event.get("cat") in ("kernel", "cuda_runtime"):
            event["args"] |= {"External id": 987654, "Collective name": event["cat"] + "!"}
    nv("export", "-o", "out.json", json_file(document))
    args = [
        event.get("args", {}) for event in json.loads(Path("out.json").read_text())["traceEvents"]
    ]
    kept = {each["Collective name"]: each["External id"] for each in args if "External id" in each}
    assert kept == {"kernel!": 987654, "cuda_runtime!": 987654}


def test_no_command_line_or_environment_is_imported(nv):
    keys = "env", "Environment", "argv", "cmd", "command", "commandLine", "cmd_line", "job_env"
    private = dict.fromkeys(keys, "SECRET")
    args = private | {"in": private | {"kept": 1}, "list": [private | {"kept": 2}]}
    found = fields(nv, json_file([slice_("a", 1, 1, args=args)]))
    assert found == [{"in.kept": 1, "list": '[{"kept": 2}]'}]


@pytest.mark.parametrize("seed", range(3))
def test_a_file_of_many_blocks_reads_as_python_reads_it(nv, seed):
    """Its text and its inner arrays look like the places between two events."""
    rng = random.Random(seed)
    pieces = ["}, {", '"', "\\", "]", "é", "x" * 50, '"},{"']
    events = [
        slice_("".join(rng.choices(pieces, k=4)), i, 1, args={"l": [{"i": i}] * rng.randrange(4)})
        for i in range(9000)
    ]
    frames = {str(i): {"name": "f" * 40} for i in range(20_000)}
    document = {"stackFrames": frames, "traceEvents": events, "text": "t" * 10**6}
    document["distributedInfo"] = {"rank": 3, "world_size": 4}
    Path("p.json").write_text(json.dumps(document, indent=[None, 1, 0][seed], ensure_ascii=seed))
    found = imported(nv, "p.json", PUSH)
    assert [e["name"].encode("latin-1").decode() for e in found] == [e["name"] for e in events]
    assert found[0]["process"][3] == 3
    assert [json.loads(each["l"]) for each in fields(nv, "p.json")] == [
        event["args"]["l"] for event in events
    ]
    lines = json.dumps(document, indent=1).split("\n")
    line = lines.index('   "ts": 8000,')
    lines[line] = '"ts": oops,'
    Path("p.json").write_text("\n".join(lines))
    assert f"line {line + 1};" in nv("info", "p.json", status=2).stderr


def test_more_names_than_memory_holds(nv):
    names = [f"{i} " + "x" * 500_000 for i in range(40)]
    nv(
        "export",
        "-f",
        "json",
        "-o",
        "out",
        json_file([slice_(n, i, 1) for i, n in enumerate(names)]),
    )
    assert [event["name"] for event in json.loads(Path("out").read_text())["events"]] == names


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{"name": "a package"}', "no trace events"),
        (b'[{"a": 1}]', "no trace events"),
        (b'{"traceEvents": [{"ph"', "cut off before any event"),
        (b'[\n{"ph": "i", "ts": 1},\n{"ph": oops}]', "line 3"),
        (b'[{"ph": "i", "ts": 1}][{}]', "not valid JSON"),
        (b"[" * 100_000, "limit of 256"),
        (b'[{"ph": "i", "ts": 1, "name": "' + b"x" * 2**21 + b'"}]', "limit of 1 MiB"),
        (gzip.compress(b'[{"ph": "i", "ts": 1}]')[:-8] + bytes(8), "copy it again"),
        ('[{"ph": "i"}]'.encode("utf-16"), "save it as UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(nv, data, message):
    Path("p.json").write_bytes(data)
    (line,) = nv("report", "p.json", status=2).stderr.splitlines()
    assert message in line
