"""Files that are newer than the reader, or at and past the limits in docs/format.md."""

import struct
from pathlib import Path

import format_reader as spec
import pytest
from test_format import chunk, sealed, varints

COMMANDS = [["info"], ["report"], ["export", "-o", "out.json"]]
MARKS = {
    spec.CLOCK: varints(3, 0, 0, 2**32),
    spec.STRINGS: b"tick\0",
    spec.PROCESSES: varints(1, 77),
    spec.THREADS: varints(3, 0, 1, 2),
    spec.SITES: varints(2, spec.MARK, 1),
    spec.RUNS: varints(0, 2),
    spec.SYMBOLS: bytes(2),
    spec.TIMES: b"\1\1",
}


def trace(*chunks, version=1):
    body = b"".join(chunks)
    header = struct.pack("<8sIIIIQQ216x", spec.FILE_MAGIC, version, 0, 1, 0, 0, 256 + len(body))
    Path("t.nvtl").write_bytes(sealed(header) + body)
    return "t.nvtl"


def claiming(**sizes):
    """A chunk whose header gives other sizes than its body has."""
    data = chunk(1, MARKS)
    magic, kind, packed, checksum, raw, *rest = spec.CHUNK_HEADER.unpack_from(data)
    sizes = {"packed": packed, "raw": raw} | sizes
    header = spec.CHUNK_HEADER.pack(magic, kind, sizes["packed"], checksum, sizes["raw"], *rest)
    return sealed(header) + data[len(header) :]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_a_newer_version_is_named(nv, command):
    result = nv(*command, trace(chunk(1, MARKS), version=7), status=2)
    assert "format version 7, and this nvtxlite reads up to 1" in result.stderr
    assert not result.stdout and not Path("out.json").exists()


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
@pytest.mark.parametrize("sizes", [{"packed": 2**26 + 1}, {"raw": 2**26 + 1}, {"raw": 2**64 - 1}])
def test_a_chunk_over_the_limit_is_refused_unread(nv, command, sizes):
    result = nv(*command, trace(chunk(1, MARKS), claiming(**sizes)), status=2)
    assert "over the limit of 64 MiB" in result.stderr


def test_a_body_cannot_grow_past_its_stated_size(nv):
    bomb = chunk(1, MARKS | {99: bytes(2**27)})
    fields = list(spec.CHUNK_HEADER.unpack_from(bomb))
    fields[4] = 1000
    bomb = sealed(spec.CHUNK_HEADER.pack(*fields)) + bomb[spec.CHUNK_HEADER.size :]
    info = nv.info(trace(bomb, chunk(1, MARKS)))
    assert (info["marks"], info["dropped_unknown"]) == (2, True)


def pushes(count):
    """Then a mark, which shows whether the reader got that far."""
    return MARKS | {
        spec.SITES: MARKS[spec.SITES] + varints(2, spec.PUSH, 1),
        spec.RUNS: varints(0, count + 2),
        spec.SYMBOLS: b"\1" * count + bytes(2),
        spec.TIMES: b"\1" * (count + 2),
    }


def records(section):
    return lambda count: MARKS | {section: MARKS[section] + bytes(count - 1)}


LIMITS = {
    "strings": (records(spec.STRINGS), 2**20),
    "processes": (records(spec.PROCESSES), 2**20),
    "threads": (records(spec.THREADS), 2**20),
    "sites": (records(spec.SITES), 2**20),
    "open pushes": (pushes, 2**18),
}


@pytest.mark.parametrize("limit", LIMITS)
@pytest.mark.parametrize("past", [False, True])
def test_a_chunk_is_read_up_to_a_limit_and_no_further(nv, limit, past):
    sections, most = LIMITS[limit]
    path = trace(chunk(1, sections(most + past)))
    if past:
        for command in [("info",), ("report",), ("diff", path), ("cut", "-o", "c", "--to", "1s")]:
            assert f"over {most:,}" in nv(*command, path, status=2).stderr
    else:
        info = nv.info(path)
        assert (info["marks"], info["dropped_unknown"]) == (2, False)
