"""Reading both export formats into one model, as strictly as their viewers do."""

import json
import struct
from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path


@dataclass(frozen=True)
class Track:
    pid: int
    process: str
    name: str
    number: int  # tells apart lanes, which share a name


@dataclass
class Item:
    track: Track
    name: str
    category: str
    start: int
    end: int | None  # None for an instant
    args: dict = field(default_factory=dict)

    @property
    def span(self):
        return self.start, self.end


@dataclass
class Timeline:
    slices: list = field(default_factory=list)
    instants: list = field(default_factory=list)
    arrows: list = field(default_factory=list)  # (from, to)
    samples: dict = field(default_factory=lambda: defaultdict(list))  # by (pid, track's name)

    def named(self, name):
        return sorted((i for i in self.slices + self.instants if i.name == name), key=by_time)

    def one(self, name):
        (item,) = self.named(name)
        return item

    def check_nesting(self):
        stacks = defaultdict(list)
        for item in sorted(self.slices, key=by_time):
            stack = stacks[item.track]
            while stack and stack[-1].end <= item.start:
                stack.pop()
            assert 0 <= item.start <= item.end
            assert not stack or item.end <= stack[-1].end, f"{item} overlaps {stack[-1]}"
            stack.append(item)
        return self


def by_time(item):
    return item.start, -(item.end or 0)


def nanoseconds(microseconds):
    whole = round(microseconds * 1000)
    assert abs(microseconds * 1000 - whole) < 0.001
    return whole


def read_chrome(path):
    def refuse(word):
        raise ValueError(f"{word} is not JSON")

    text = Path(path).read_bytes().decode("utf-8")
    events = json.loads(text, parse_float=Decimal, parse_constant=refuse)["traceEvents"]
    timeline, processes, tracks, last, ends = Timeline(), {}, {}, {}, defaultdict(dict)
    for event in events:
        phase, pid, tid = event["ph"], event["pid"], event["tid"]
        if phase == "M" and event["name"] == "process_name":
            assert pid not in processes
            processes[pid] = event["args"]["name"]
        elif phase == "M" and event["name"] == "thread_name":
            assert tid not in tracks
            tracks[tid] = Track(pid, processes[pid], event["args"]["name"], tid)
        elif phase in "XI":
            assert tracks[tid].pid == pid
            start = nanoseconds(event["ts"])
            end = start + nanoseconds(event["dur"]) if phase == "X" else None
            args = {k: float(v) if isinstance(v, Decimal) else v for k, v in event["args"].items()}
            last[tid] = Item(tracks[tid], event["name"], event["cat"], start, end, args)
            (timeline.slices if phase == "X" else timeline.instants).append(last[tid])
        elif phase == "C":
            (value,) = event["args"].values()
            assert pid in processes and not isinstance(value, str)
            timeline.samples[pid, event["name"]].append((nanoseconds(event["ts"]), float(value)))
        elif phase != "M":
            assert last[tid].start == nanoseconds(event["ts"])
            assert phase not in ends[event["id"]]
            ends[event["id"]][phase] = last[tid]
    timeline.arrows = [(pair["s"], pair["f"]) for pair in ends.values()]
    return timeline.check_nesting()


def decode(data):
    """A protobuf message, as lists of values by field number. Nested messages stay bytes."""
    fields, at = defaultdict(list), 0

    def varint():
        nonlocal at
        value = shift = 0
        while True:
            value |= (data[at] & 0x7F) << shift
            at, shift = at + 1, shift + 7
            if data[at - 1] < 0x80:
                return value

    while at < len(data):
        number, wire = divmod(varint(), 8)
        if wire == 0:
            fields[number].append(varint())
        else:
            size = {1: lambda: 8, 2: varint}[wire]()
            assert at + size <= len(data)
            fields[number].append(data[at : at + size])
            at += size
    return fields


def signed(bits):
    return bits - (bits >> 63 << 64)


def real(data):
    return struct.unpack("<d", data)[0]


def perfetto_args(event, interned):
    values = {
        2: bool,
        3: int,
        4: signed,
        5: real,
        6: bytes.decode,
        17: lambda iid: interned[29, iid],
    }
    args = {}
    for arg in map(decode, event[4]):
        name = interned[3, arg.pop(1)[0]]
        ((number, (value,)),) = arg.items()
        args[name] = values[number](value)
    return args


def perfetto_track(descriptor, tracks):
    (uuid,) = descriptor[1]
    assert uuid not in tracks
    if not uuid:  # the root, which only has settings
        return
    if descriptor[3]:
        process = decode(descriptor[3][0])
        assert all(track.pid != process[1][0] for track in tracks.values())
        tracks[uuid] = Track(process[1][0], process[6][0].decode(), "", uuid)
        return
    parent = tracks[descriptor[5][0]]
    if descriptor[4]:
        thread = decode(descriptor[4][0])
        assert thread[1] == [parent.pid]
        tracks[uuid] = Track(parent.pid, parent.process, thread[5][0].decode(), thread[2][0])
    else:
        tracks[uuid] = Track(parent.pid, parent.process, descriptor[2][0].decode(), -uuid)


def read_perfetto(path):
    """Follows the trace processor: a stable sort by time, then a stack for each track."""
    packets = [decode(packet) for packet in decode(Path(path).read_bytes())[1]]
    assert packets[0][13] == [1], "the sequence must begin by clearing its state"
    timeline, tracks, interned, events, counters = Timeline(), {}, {}, [], set()
    for packet in packets:
        assert packet[10] == [1]
        for descriptor in packet[60]:
            perfetto_track(decode(descriptor), tracks)
            counters.update(decode(descriptor)[1] if decode(descriptor)[8] else [])
        for table, entries in decode(b"".join(packet[12])).items():
            interned.update({(table, e[1][0]): e[2][0].decode() for e in map(decode, entries)})
        for event in map(decode, packet[11]):
            assert (event[9] == [4]) == (event[11][0] in counters)
            if event[9] == [4]:
                track = tracks[event[11][0]]
                (value,) = [*map(signed, event[30]), *map(real, event[44])]
                timeline.samples[track.pid, track.name].append((packet[8][0], value))
                continue
            assert packet[13] == [2]
            labels = [interned[2, i] for i in event[10]] + [interned[1, i] for i in event[3]]
            args = perfetto_args(event, interned)
            events.append((packet[8][0], event, tracks[event[11][0]], labels, args))

    stacks, flows = defaultdict(list), {}
    for time, event, track, labels, args in sorted(events, key=lambda entry: entry[0]):
        if event[9] == [2]:
            item = stacks[track].pop()
            item.end = time
            item.args.update(args)
            timeline.slices.append(item)
            continue
        item = Item(track, *labels, time, None, args)
        {1: stacks[track], 3: timeline.instants}[event[9][0]].append(item)
        for flow in event[47] + event[48]:
            if flow in flows:
                timeline.arrows.append((flows.pop(flow), item))
            else:
                assert flow in event[47], "a flow ends before it has begun"
                flows[flow] = item
    assert not flows and not any(stacks.values())
    return timeline.check_nesting()


READERS = {"chrome": read_chrome, "perfetto": read_perfetto}
