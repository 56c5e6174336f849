"""Scripts of NVTX calls for programs/nvtx/player.c, and a model of what they must record.

script = Script(); script.main.push("a"); script.main.pop(); script.play(nv)
"""

import struct
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from harness import TESTS, list_events

OWN_PART = [TESTS / "programs/nvtx/part.c", "-DPERFORM=own_part"]  # flags for player.c

PUSH, MARK, START, SYNC_CREATE, NAME, UNNAME, STRAY_POP = 0, 2, 3, 5, 11, 12, 13
SYNC_STEPS = {
    "AcquireStart": 6,
    "AcquireFailed": 7,
    "AcquireSuccess": 8,
    "Releasing": 9,
    "Destroy": 10,
}
RESOURCE, THREAD, CATEGORY, DOMAIN, DEVICE, CONTEXT, STREAM, EVENT = range(8)
UNKNOWN = 2**64 - 1
# The functions that name an object: the object's type in a trace, and NVTX's resource type.
NAMERS = {
    "CuDevice": (DEVICE, 0x40001),
    "CuContext": (CONTEXT, 0x40002),
    "CuStream": (STREAM, 0x40003),
    "CuEvent": (EVENT, 0x40004),
    "CudaDevice": (DEVICE, 0x50000),
    "CudaStream": (STREAM, 0x50001),
    "CudaEvent": (EVENT, 0x50002),
    **{
        f"Cl{name}": (RESOURCE, 0x60001 + i)
        for i, name in enumerate(
            ["Device", "Context", "CommandQueue", "MemObject", "Sampler", "Program", "Event"]
        )
    },
}


@dataclass
class Result:
    """What a call returned, for use in later ones. A handle also knows its name and domain."""

    index: int
    name: bytes = b""
    domain: bytes = b""


@dataclass
class Wide:
    """A wchar_t string: text, a list of units, or None for NULL."""

    text: object

    def units(self):
        return [ord(c) for c in self.text] if isinstance(self.text, str) else self.text


@dataclass
class Attributes:
    message: object = None  # text, Wide, or the Result of registering
    category: int = 0
    color: int | None = None
    payload: tuple = (0, 0)  # type and bits
    size: int = 48

    def pack(self):
        color = (0, 0xBAD) if self.color is None else (1, self.color)
        fields = [self.category, *color, self.payload[0], 0]
        whole = struct.pack(
            "=HHIiIiiQi12x", 3, self.size, *fields, self.payload[1], message_type(self.message)
        )
        return whole.ljust(self.size, b"\xff")[: self.size]

    def seen(self):
        """What lies within its size."""
        colored = self.color is not None and self.size >= 16
        kind, bits = self.payload if self.size >= 32 and self.payload[0] in range(1, 7) else (0, 0)
        return {
            "name": name_of(self.message) if self.size >= 48 else b"",
            "category": self.category,
            "flags": int(colored),
            "color": self.color if colored else 0,
            "payload_type": kind,
            "slots": {0: bits if kind < 4 else bits % 2**32},
        }


def message_type(message):
    return 3 if isinstance(message, Result) else 2 if isinstance(message, Wide) else 1


def form(text):
    return "W" if isinstance(text, Wide) else "A"


def name_of(message):
    if isinstance(message, Wide):
        units = message.units() or []
        good = [u if u < 0xD800 or 0xDFFF < u <= 0x10FFFF else 0xFFFD for u in units]
        message = "".join(map(chr, good))
    if isinstance(message, Result):
        return message.name
    return message.encode() if isinstance(message, str) else message or b""


def text_of(message):
    if isinstance(message, Wide):
        units = message.units()
        return b"" if units is None else struct.pack(f"={len(units) + 1}I", *units, 0)
    return name_of(message) + b"\0" if isinstance(message, str | bytes) else b""


def argument(value):
    return (1, value.index) if isinstance(value, Result) else (0, value or 0)


def padded(data):
    return data + bytes(-len(data) % 8)


@dataclass
class Expected:
    """An event of the trace, with the places in the script of the calls that begin and end it."""

    fields: dict
    lane: "Lane"
    begin: Result
    ender: "Lane | None" = None
    end: Result | None = None


@dataclass(eq=False)
class Lane:
    """A thread, or a forked child. A `domain` is a handle, 0 for NULL, or None for the function
    that takes none."""

    script: "Script"
    number: int
    part: int = 0  # which binary makes the next calls
    at_page_end: bool = False
    stacks: dict = field(default_factory=lambda: defaultdict(list))
    ordered: list = field(default_factory=list)  # instants, and pushed ranges as they are popped

    def __post_init__(self):
        self.tid = self.call("gettid")

    def call(self, function, first=0, second=0, message=None, structure=b"", offset=40):
        text = text_of(message)
        handle = argument(message if isinstance(message, Result) else 0)
        numbers = [self.number, self.part, *argument(first), *argument(second), *handle]
        numbers += [offset, len(structure), len(text), self.at_page_end]
        header = struct.pack("=32s12Q", function.encode(), *numbers)
        self.script.calls.append(header + padded(structure) + padded(text))
        self.script.functions.add(function)
        return Result(len(self.script.calls) - 1, name_of(message), domain_name(first))

    def expect(self, kind, call, **fields):
        plain = {"category": 0, "flags": 0, "color": 0, "payload_type": 0, "slots": {}}
        fields = {"kind": kind, "name": call.name, "domain": call.domain, **plain, **fields}
        return Expected(fields, self, call)

    def instant(self, kind, call, **fields):
        self.ordered.append(self.expect(kind, call, **fields))

    def begin(self, kind, function, what, domain):
        if domain is None and not isinstance(what, Attributes | Result):
            return self.expect(kind, self.call(function + form(what), message=what))
        what = what if isinstance(what, Attributes) else Attributes(what)
        function = f"{function}Ex" if domain is None else f"Domain{function}Ex"
        call = self.call(function, domain, message=what.message, structure=what.pack())
        return self.expect(kind, call, **what.seen())

    def mark(self, what, domain=None):
        self.ordered.append(self.begin(MARK, "Mark", what, domain))

    def push(self, what, domain=None):
        stack, pushed = (
            self.stacks[domain_name(domain)],
            self.begin(PUSH, "RangePush", what, domain),
        )
        self.script.levels[pushed.begin.index] = len(stack)
        stack.append(pushed)

    def pop(self, domain=None):
        stack = self.stacks[domain_name(domain)]
        call = self.call("RangePop" if domain is None else "DomainRangePop", domain)
        self.script.levels[call.index] = len(stack) - 1
        if not stack:
            self.instant(STRAY_POP, call)
        elif pushed := stack.pop():
            pushed.ender, pushed.end = self, call
            self.ordered.append(pushed)

    def start(self, what, domain=None):
        started = self.begin(START, "RangeStart", what, domain)
        self.script.started[started.begin.index] = started
        return started.begin

    def end(self, range_id, domain=None):
        call = self.call("RangeEnd" if domain is None else "DomainRangeEnd", domain, range_id)
        started = isinstance(range_id, Result) and self.script.started[range_id.index]
        if started and not started.end:
            started.ender, started.end = self, call

    def domain(self, name):
        handle = self.call("DomainCreate" + form(name), message=name)
        handle.domain = handle.name
        if handle.name:
            self.instant(NAME, handle, slots={0: DOMAIN})
        self.script.handles.append(handle)
        return handle

    def destroy_domain(self, domain):
        call = self.call("DomainDestroy", domain)
        if call.domain:
            self.instant(UNNAME, call, name=call.domain, slots={0: DOMAIN})

    def register(self, text, domain=0):
        self.script.handles.append(self.call("DomainRegisterString" + form(text), domain, 0, text))
        return self.script.handles[-1]

    def name_category(self, category, name, domain=None):
        function = "NameCategory" if domain is None else "DomainNameCategory"
        call = self.call(function + form(name), domain, category, name)
        self.instant(NAME, call, slots={0: CATEGORY, 1: category})

    def name_thread(self, lane, name, by=None):
        call = self.call("NameOsThread" + form(name), by or lane.tid, message=name)
        self.instant(NAME, call, slots={0: THREAD, 1: lane.tid})

    def name_object(self, namer, handle, name):
        """With no GPU, only a device's id is known."""
        kind, resource_type = NAMERS[namer]
        known = handle if kind in (DEVICE, RESOURCE) else UNKNOWN
        call = self.call(f"Name{namer}{form(name)}", handle, message=name)
        self.instant(NAME, call, slots=dict(enumerate([kind, known, handle, resource_type, 0])))

    def resource(self, pointer, name, domain=0):
        structure = struct.pack("=HHiQi12x", 3, 32, 0x10001, pointer, message_type(name))
        handle = self.call("DomainResourceCreate", domain, 0, name, structure, offset=24)
        slots = [RESOURCE, pointer, pointer, 0x10001, Serial(handle.index)]
        self.instant(NAME, handle, slots=dict(enumerate(slots)))
        self.script.handles.append(handle)
        return handle

    def destroy_resource(self, handle):
        call = self.call("DomainResourceDestroy", handle)
        self.instant(UNNAME, call, name=b"", slots={4: Serial(handle.index)})

    def sync(self, name, domain=0):
        structure = struct.pack("=HHi8x", 3, 16, message_type(name))
        handle = self.call("DomainSyncUserCreate", domain, 0, name, structure, offset=8)
        self.instant(SYNC_CREATE, handle, slots={1: Serial(handle.index)})
        self.script.handles.append(handle)
        return handle

    def sync_step(self, step, handle):
        call = self.call("DomainSyncUser" + step, handle)
        self.instant(SYNC_STEPS[step], call, name=handle.name, slots={1: Serial(handle.index)})

    def spawn(self):
        return self.branch("spawn")

    def join(self, lane):
        self.call("join", lane.number)

    def fork(self):
        """The parent waits for the child. Ranges that it has open keep their places there."""
        child = self.branch("fork")
        for domain, stack in self.stacks.items():
            child.stacks[domain] = [None] * len(stack)
        return child

    def branch(self, how):
        self.call(how, len(self.script.lanes))
        self.script.lanes.append(Lane(self.script, len(self.script.lanes)))
        return self.script.lanes[-1]


@dataclass
class Serial:
    """Any number, so long as it is the same for one object and differs between two."""

    creator: int


def domain_name(handle):
    return handle.domain if isinstance(handle, Result) else b""


class Script:
    def __init__(self):
        self.calls, self.functions, self.handles = [], set(), []
        self.levels, self.started = {}, {}  # by the place of the call
        self.main = Lane(self, 0)
        self.lanes = [self.main]

    def write(self):
        Path("script").write_bytes(b"".join(self.calls))
        return Path("script").absolute()

    def read_results(self, output):
        self.parts, *self.results = map(int, output.split())
        assert len(self.results) == len(self.calls)

    def record(self, nv, *flags):
        """Plays the script under `nvtxlite run`, and returns the trace's path."""
        player = nv.build("nvtx/player.c", *OWN_PART)
        run = nv("run", "-r", "none", "-o", "t.nvtl", *flags, "--", player, self.write())
        self.read_results(run.stdout)
        return "t.nvtl"

    def play(self, nv, *flags):
        """Records and checks."""
        trace = self.record(nv, *flags)
        self.check(trace)
        return trace

    def check(self, trace):
        """Compares the results that were read, and the trace, with the model."""
        assert {index: self.results[index] for index in self.levels} == self.levels
        assert all(self.results[handle.index] for handle in self.handles)
        self.serials, self.times = {}, defaultdict(list)

        ordered, unclosed, by_id = defaultdict(list), defaultdict(list), {}
        for event in list_events(trace):
            if event["kind"] == START:
                assert by_id.setdefault(event["slots"][1], event) is event
            elif event["kind"] == PUSH and "end_thread" not in event:
                unclosed[event["thread"]].insert(0, event)
            elif event["kind"] <= STRAY_POP:
                ordered[event["thread"]].append(event)

        for lane in self.lanes:
            left = [pushed for stack in lane.stacks.values() for pushed in stack if pushed]
            left.sort(key=lambda pushed: pushed.begin.index)
            self.compare(lane.ordered, ordered.pop(self.value(lane.tid), []))
            self.compare(left, unclosed.pop(self.value(lane.tid), []))
        ids = [self.results[index] for index in self.started]
        assert all(ids) and sorted(ids) == sorted(by_id) and not ordered and not unclosed
        self.compare(list(self.started.values()), [by_id[number] for number in ids])

        assert len(set(self.serials.values())) == len(self.serials)
        for times in self.times.values():
            assert all(a[1] <= b[1] for a, b in pairwise(sorted(times)))

    def value(self, wanted):
        return self.results[wanted.index] if isinstance(wanted, Result) else wanted

    def compare(self, expected, events):
        for model, event in zip(expected, events, strict=False):
            slots = {}
            for slot, wanted in model.fields["slots"].items():
                slots[slot] = self.value(wanted)
                if isinstance(wanted, Serial):
                    key = (event["process"][0], wanted.creator)
                    slots[slot] = self.serials.setdefault(
                        key, (key[0], slot, event["slots"][slot])
                    )[2]
            wanted = model.fields | {"slots": slots, "thread": self.value(model.lane.tid)}
            wanted["end_thread"] = model.ender and self.value(model.ender.tid)
            found = {key: event.get(key) for key in wanted}
            found |= {key: event[key].encode("latin-1") for key in ("name", "domain")}
            found["slots"] = {slot: event["slots"][slot] for slot in slots}
            assert found == wanted, f"call {model.begin.index}: {found} != {wanted}"
            self.times[model.lane].append((model.begin.index, event["start"]))
            if model.end:
                self.times[model.ender].append((model.end.index, event["end"]))
        assert len(events) == len(expected)
