"""Extended payloads: from real programs to fields, exports and reports."""

import json
import random
import sqlite3
import struct
from contextlib import closing
from pathlib import Path

import clients
import format_reader as spec
import pytest
from harness import TESTS, execute
from sanitizers import unsanitized
from test_ways_in import SANITIZED, pkg_config, preloaded
from timelines import READERS

# What programs/extensions/payloads.c must give.
EXPECTED = {
    "numbers": {
        **{"small": -5, "large": 2**64 - 1, "least": -(2**63), "single": 1.5, "real": 0.1},
        **{"wide": 2.25, "half": -2.5, "brain": 3.140625, "address": "0xbeef"},
        **{"huge": f"0x{1 << 64:032x}", "bytes": "00ab01"},
    },
    "size left to the schema": {"payload": -5},
    "predefined": {"payload": 0.1},
    "predefined array": {"payload": "[1, -2, 3]"},
    "predefined string": {"payload": "text"},
    "raw": {"payload": "00ff"},
    "strings": {
        **{"fixed": "abc", "full": "full", "deep": 'far "away"\n', "handle": "registered"},
        **{"narrow": "é😀", "wide": "ü", "scope": "node/card[1]"},
    },
    "enums": {"ops": "[Sum, None, 7]", "mode": "R|W|0x8"},
    "nested": {
        **{"tag": 1, "origin.x": 2, "origin.y": 3},
        **{"path[0].x": 4, "path[0].y": 5, "path[1].x": 6, "path[1].y": 7},
    },
    "union": {"which": 1, "value.real": 0.5},
    "dynamic": {"count": 3, "values": "[1, 2.5, 3]", "word": "hello", "ends": "[8, 9]", "last": -1},
    "several": {"cells": "[20, 30, 40, 50]", "tail": 77, "shape": "[2, 2]"},
    "by message": {"category": 3, "color": "#102030", "size": 1, "size (2)": -9},
    "outer": {"size": -9},
    "started": {"payload": 0, "size": -9},
    "marked": {},
}


@pytest.fixture
def build(nv):
    clients.nvtx_extensions()
    return lambda name, *flags: nv.build(f"extensions/{name}.c", *flags)


def record(nv, *command):
    return nv.record(*command, flags=["-t", "nvtx"])


def exported(nv, trace, form="perfetto"):
    """Each slice and instant, in time order, as a name and arguments."""
    nv("export", "-f", form, "-o", "out", trace)
    timeline = READERS[form]("out")
    items = sorted(timeline.slices + timeline.instants, key=lambda item: item.start)
    return [(item.name, item.args) for item in items if item.category != "nvtxlite"]


def listed(nv, trace):
    """The fields of marks, through the installed reader."""
    program = nv.build("extensions/list_fields.c", "-lnvtxlite-trace")
    return [line.split("\t") for line in execute([program, trace]).stdout.split("\n")[:-1]]


def warnings(nv, trace):
    return nv("report", "-f", "csv", trace).stderr


@pytest.mark.parametrize("way", ["run", "injected", "preloaded", "linked", "exported", "archive"])
def test_every_way_in_gives_every_field(nv, build, way):
    variables = {"NVTXLITE_OUTPUT": "t", "NVTXLITE_TRACE": "nvtx"}
    flags = {
        "linked": ["-lnvtxlite"],
        "exported": ["-DNVTX_NO_IMPL", "-lnvtxlite"],
        "archive": pkg_config(nv, "nvtxlite-static"),
    }
    program = build("payloads", *flags.get(way, []))
    if way == "injected":
        variables["NVTX_INJECTION64_PATH"] = nv.library
    if way == "preloaded":
        variables |= preloaded(nv)
    execute([nv.command, "run", program] if way == "run" else [program], env=variables)
    assert dict(exported(nv, "t.nvtl")) == EXPECTED
    assert warnings(nv, "t.nvtl") == ""


@pytest.mark.skipif(SANITIZED, reason="a sanitizer cannot be linked statically")
@pytest.mark.parametrize("mode", ["-static", "-static-pie"])
def test_a_fully_static_program_keeps_to_its_own_recorder(nv, build, monkeypatch, mode):
    monkeypatch.setattr(nv, "link_flags", [])  # with a run path, any static PIE crashes in glibc
    trace = record(nv, build("payloads", mode, *pkg_config(nv, "nvtxlite-static")))
    assert dict(exported(nv, trace)) == EXPECTED


@pytest.mark.parametrize("flags", [[], ["-DNVTX_NO_IMPL"]], ids=["stock", "exported"])
def test_with_recording_off_nothing_is_registered(build, flags):
    execute([build("payloads", *flags, "-lnvtxlite")], env={"NVTXLITE_DISABLE": 1}, status=1)
    assert not list(Path().glob("*.nvtl"))


def test_chrome_has_the_same_fields(nv, build):
    beyond_javascript = {"large": str(2**64 - 1), "least": str(-(2**63))}
    expected = EXPECTED | {"numbers": EXPECTED["numbers"] | beyond_javascript}
    assert dict(exported(nv, record(nv, build("payloads")), "chrome")) == expected


def test_an_excluded_domain_is_not_enabled(nv, build):
    trace = nv.record(build("payloads"), flags=["--exclude-domain", "app"], status=3)
    assert exported(nv, trace) == []


@pytest.mark.parametrize("name", ["by message", "started"])
def test_a_name_in_a_payload_opens_a_capture_range(nv, build, name):
    trace = nv.record(build("payloads"), flags=["--capture-range", f"{name}@app"])
    assert exported(nv, trace) == [(name, EXPECTED[name])]


def test_a_trace_holds_no_hidden_entry(nv, build):
    (event,) = (e for e in spec.read(record(nv, build("payloads"))) if e["name"] == "numbers")
    assert "small" in event["slots"][4] and "secret" not in event["slots"][4]


SCALARS = {
    "int8_t": "INT8",
    "unsigned short": "USHORT",
    "int": "INT",
    "long": "LONG",
    "float": "FLOAT",
    "double": "DOUBLE",
}


def random_value(rng, types, kind, name, fields):
    """Returns an initialiser, and adds what it must give to `fields`."""
    if kind in SCALARS:
        fields[name] = rng.randrange(0 if "unsigned" in kind else -128, 128)
        return str(fields[name])
    parts = []
    for index, (member, count) in enumerate(types[kind]):
        path = f"{name}.m{index}".lstrip(".")
        paths = [f"{path}[{i}]" for i in range(count)] or [path]
        values = ", ".join(random_value(rng, types, member, each, fields) for each in paths)
        if count and member in SCALARS:
            fields[path] = str([fields.pop(each) for each in paths])
        parts.append(f"{{{values}}}" if count else values)
    return f"{{{', '.join(parts)}}}"


def test_entries_with_no_offsets_lie_where_the_compiler_puts_them(nv, build):
    rng, types, expected = random.Random(1), {}, {}
    lines = [f'#include "{TESTS}/programs/extensions/common.h"', "int main(void) {"]
    for number in range(60):
        name, packing = f"s{number}", rng.choice([0, 0, 1, 2, 4])
        choices = [*SCALARS, *list(types)[:6]]
        members = [
            (rng.choice(choices), rng.choice([0, 0, 1, 2])) for _ in range(rng.randint(2, 4))
        ]
        types[name], expected[name] = members, {}
        body = " ".join(f"{k} m{i}{f'[{n}]' * bool(n)};" for i, (k, n) in enumerate(members))
        ids = [f"T({SCALARS[kind]})" if kind in SCALARS else f"id_{kind}" for kind, _ in members]
        entries = (
            f'{{{16 * bool(n)}, {ids[i]}, "m{i}", 0, {n}}}' for i, (_, n) in enumerate(members)
        )
        lines += [
            f"#pragma pack({packing or ''})",
            f"typedef struct {{ {body} }} {name};",
            f"{name} v{number} = {random_value(rng, types, name, '', expected[name])};",
            f"uint64_t id_{name} = add_schema({rng.randint(1, 2)}, 0, {packing}, 0,",
            f"    ENTRIES({', '.join(entries)}), {len(members)});",
            f'mark("{name}", id_{name}, &v{number}, sizeof v{number});',
        ]
    Path("structures.c").write_text("\n".join([*lines, "}"]))
    found = {name: {} for name in expected}
    for name, field, kind, value in listed(nv, record(nv, nv.build(Path.cwd() / "structures.c"))):
        found[name][field] = value if kind == "3" else float(value)
    assert found == expected


@pytest.mark.parametrize(
    ("lie", "warning"),
    [
        ("short", "smaller than its schema"),
        ("length", "smaller than its schema"),
        ("unterminated", "smaller than its schema"),
        ("pointer", "'b' is left out, since it points outside"),
        ("type", "'b' is left out, since its type (999)"),
        ("schema", "payloads of schema 12345 are left out"),
    ],
)
def test_a_lie_costs_only_the_fields_that_depend_on_it(nv, build, lie, warning):
    trace = record(nv, build("liar"), lie)
    assert exported(nv, trace) == [(lie, {"a": 1000})]
    assert warning in warnings(nv, trace)


def test_random_schemas_never_lead_past_a_payload(nv, build):
    trace = record(nv, build("liar"), "random")
    assert nv.info(trace)["marks"] == 20000
    assert len(listed(nv, trace)) > 5000


def test_limits(nv, build):
    trace = record(nv, build("liar"), "long")
    ((_, fields),) = exported(nv, trace)
    assert fields["payload"].endswith("0, …]") and fields["payload"].count("0") > 7900
    assert "limit of 8000 bytes" in warnings(nv, trace)

    trace = record(nv, build("liar"), "deep")
    deepest = {"in." * 7 + "a": 1000, "in." * 7 + "b": 2}
    assert exported(nv, trace)[-1] == ("deep", deepest)
    assert "nested more than 8 deep" in warnings(nv, trace)


def test_deferred_events_are_counted_as_lost(nv, build):
    assert nv.info(record(nv, build("liar"), "deferred"))["dropped"] == 10
    paused = nv.record(build("liar"), "deferred", flags=["-t", "nvtx", "--paused"])
    assert nv.info(paused)["dropped"] == 0


def packed(layout, data):
    head = struct.unpack("<3Q", data[:24].ljust(24, b"\0"))
    return {"lines": layout, "payload": head[0], "packed": head[1:], "packed_rest": data[24:] or 0}


def test_the_example_in_the_specification(nv, script):
    layout = "usize\nuop\n=0 Sum\n[ioffsets\n"
    script.process().thread(1).mark(1, "m", **packed(layout, bytes.fromhex("82 08 02 04 03 08")))
    assert exported(nv, script.write()) == [
        ("m", {"size": 1024, "op": "Sum", "offsets": "[-1, 3]"})
    ]


def test_the_reader_survives_any_layout_and_bytes(nv, script):
    rng, thread = random.Random(2), script.process().thread(1)
    words = ["u", "i", "f", "x", "s", "{", "}", "[", "[{", "=1 ", "|3 ", "\n", "\n", "\n", "name"]
    for time in range(3000):
        layout = "".join(rng.choices(words, k=rng.choice([3, 30, 300])))
        data = bytes(rng.choices([1, 2, 3, 4, 5, 200, 255], k=rng.choice([1, 20, 200])))
        thread.mark(time, "random", **packed(layout, data))
    endless = b"\xff" * 9 + b"\x01\x02"
    thread.mark(3000, "nested", **packed("[{a\n" * 1900, endless * 1000))
    thread.mark(3001, "wide", **packed("uv\n" * 300, b"\x03" * 300))
    events = exported(nv, script.write(), "chrome")
    assert len(events) == 3002 and sum(len(fields) for _, fields in events) > 1000
    assert len(events[-1][1]) == 257 and events[-1][1]["fields_left_out"] == 44


def test_an_open_range_keeps_its_fields_without_the_chunk_where_it_began(nv, script):
    thread = script.process().thread(1).push(1, "long", **packed("sword\n", b"\x2a" + b"w" * 40))
    for time in range(2, 8):
        thread.mark(time, f"{time}" + "x" * 900_000)
    thread.pop(9)
    data = Path(script.write()).read_bytes()
    second = 256 + 48 + struct.unpack_from("<I", data, 256 + 8)[0]
    Path("rest.nvtl").write_bytes(data[:256] + data[second:])
    events = exported(nv, "rest.nvtl")
    assert events[0] == ("long", {"word": "w" * 40}) and len(events) < 7


@pytest.fixture
def sized(script):
    thread = script.process().thread(1).push(0, "step")
    for index, size in enumerate([0, 7, 7, 0, 7]):
        thread.push(10 + 10 * index, "send", payload=size, payload_type=1).pop(12 + 10 * index)
    thread.start(70, 1, "wait", **packed("sPeer name\n", b"\x04ab"))
    return thread.end(75, 1, **packed("uresult\n", b"\x03")).pop(100).script.write()


def test_by_groups_ranges_by_a_field(nv, sized):
    assert nv.counts("--by", "payload", sized) == {
        ":step": 1,
        ":send [payload=0]": 2,
        ":send [payload=7]": 3,
        ":wait": 1,
    }
    assert nv.counts("--by", "Peer name", sized) == {
        ":step": 1,
        ":send": 5,
        ":wait [Peer name=ab]": 1,
    }
    assert "\n  send [payload=7] " in nv("report", "--by", "payload", sized).stdout


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("paylaod", "did you mean 'payload'?"),
        ("peer", "did you mean 'Peer name'?"),
        ("result", "only with the ends of ranges"),
    ],
)
def test_by_explains_a_field_that_it_cannot_use(nv, sized, typed, advice):
    result = nv("report", "--by", typed, sized, status=2)
    assert advice in result.stderr and not result.stdout


def python_client():
    python = clients.python_with_nvtx()
    clients.require(not execute([python, "-c", "import numpy"], status=None).returncode, "NumPy")
    return [python, TESTS / "programs/clients/payloads.py"]


def nccl_client(nv):
    lib = clients.nccl() / "lib"
    return [
        nv.build(
            "clients/nccl.c", f"-L{lib}", f"-Wl,-rpath,{lib},--allow-shlib-undefined", "-lnccl"
        )
    ]


@unsanitized("Python is not built with the sanitizer")
def test_python(nv):
    records = {"data[0].a": 1, "data[0].b": 2.5, "data[0].c": "é"}
    records |= {"data[1].a": 3, "data[1].b": 4.5, "data[1].c": "b"}
    expected = {
        "int": {"payload": -3},
        "float": {"payload": 0.5},
        "list": {"size": 3, "data": "[1, 2, 3]"},
        "floats": {"size": 2, "data": "[1.5, 2.5]"},
        "matrix": {"size": 4, "data": "[0, 1, 2, 3]"},
        "records": {"size": 2, **records},
    }
    found = dict(exported(nv, record(nv, *python_client())))
    assert found == {name: fields | {"color": "#0000ff"} for name, fields in expected.items()}


def test_nccl(nv):
    assert nv.counts("--by", "Message size [bytes]", record(nv, *nccl_client(nv))) == {
        "NCCL:ncclAllReduce [Message size [bytes]=1024]": 3,
        "NCCL:ncclAllReduce [Message size [bytes]=4194304]": 2,
        "NCCL:ncclSend [Message size [bytes]=40]": 1,
    }


def numbers_in(value):
    """Every number in nested values, in order."""
    if isinstance(value, str) and value.startswith("["):
        value = json.loads(value)
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return [number for part in parts for number in numbers_in(part)]
    return [] if isinstance(value, str) else [value]


def decoded_by_nsys(command, status=0):
    nsys = clients.nsys()
    flags = ["-t", "nvtx", "-s", "none", "--cpuctxsw=none", "-o", "n"]
    execute([nsys, "profile", *flags, *command], status=status)
    execute([nsys, "export", "-t", "sqlite", "--include-json", "true", "n.nsys-rep"])
    query = """SELECT coalesce(text, value), jsonText FROM NVTX_EVENTS
        LEFT JOIN StringIds ON id = textId WHERE jsonText IS NOT NULL ORDER BY start"""
    with closing(sqlite3.connect("n.sqlite")) as database:
        return database.execute(query).fetchall()


def test_nsys_finds_the_same_in_nccl(nv):
    theirs = [(name, json.loads(text)) for name, text in decoded_by_nsys(nccl_client(nv))]
    assert len(theirs) == 6 and exported(nv, record(nv, *nccl_client(nv))) == theirs


def test_nsys_finds_the_same_numbers_in_python(nv):
    theirs = dict(decoded_by_nsys(python_client()))
    ours = dict(exported(nv, record(nv, *python_client())))
    for name in ("list", "matrix", "records"):
        assert numbers_in(ours[name]) == numbers_in(json.loads(theirs[name])) != []


def test_nsys_finds_the_same_where_it_knows_the_type(build):
    theirs = dict(decoded_by_nsys([build("payloads")], None))  # it may ignore the Payload calls
    agreed = {
        "numbers": ["small", "large", "least", "single", "real", "address"],
        "strings": ["full"],
        "union": ["which"],
        "dynamic": ["count"],
        "outer": ["size"],
    }
    for name, keys in agreed.items():
        assert [json.loads(theirs[name])[key] for key in keys] == [EXPECTED[name][k] for k in keys]
    assert numbers_in(json.loads(theirs["nested"])) == numbers_in(EXPECTED["nested"])[1:]
    assert json.loads(theirs["dynamic"])["values"] == json.loads(EXPECTED["dynamic"]["values"])


def test_sqlite_has_the_fields_as_json(nv, build):
    nv("export", "-f", "sqlite", "-o", "out.sqlite", record(nv, build("payloads")))
    with closing(sqlite3.connect("out.sqlite")) as database:
        rows = dict(database.execute("SELECT text, jsonText FROM NVTX_EVENTS"))
    for name in ("numbers", "strings", "nested"):
        assert json.loads(rows[name]) == EXPECTED[name]
