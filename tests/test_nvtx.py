"""What NVTX calls mean. Script.play() checks each result and each event against a model."""

import random

import pytest
from harness import cmake_value, execute, list_events
from nvtx_random import random_script
from nvtx_script import MARK, NAMERS, PUSH, Attributes, Script, Wide
from sanitizers import without_tsan
from timelines import READERS


@pytest.fixture
def calls():
    return Script()


def warnings(nv, trace):
    return [note["text"] for note in nv.info(trace)["notes"] if note["severity"] != "note"]


def names(trace, kind):
    events = list_events(trace)
    return [event["name"].encode("latin-1").decode() for event in events if event["kind"] == kind]


@pytest.mark.parametrize(
    ("seed", "flags"),
    [(1, []), (2, []), (3, []), (4, ["--clock", "system"]), (5, ["--buffer", "32K"])],
)
def test_random_calls(nv, seed, flags):
    trace = random_script(seed, 6000, threads=seed + 1).play(nv, *flags)
    assert nv.info(trace)["dropped"] == 0


def test_one_domain_with_two_creators(nv, calls):
    main = calls.main
    first, second = main.domain("io"), main.domain(Wide("io"))
    main.push("outer", first)
    main.destroy_domain(first)
    main.push("inner", second)
    main.pop(second)
    main.pop(second)
    assert nv.counts(calls.play(nv)) == {"io:outer": 1, "io:inner": 1}


def test_stacks_and_categories_are_per_domain(nv, calls):
    main = calls.main
    domains = {name: main.domain(name) for name in ("a", "b")}
    for name, domain in domains.items():
        main.name_category(1, f"one of {name}", domain)
    for name, domain in domains.items():
        main.push(Attributes(name, category=1), domain)
    for domain in domains.values():
        main.pop(domain)
    nv("export", "-f", "chrome", "-o", "out", calls.play(nv))
    timeline = READERS["chrome"]("out")
    for name in domains:
        assert {item.args["category"] for item in timeline.named(name)} == {f"one of {name}"}


def test_three_forms_share_the_default_stack(nv, calls):
    main = calls.main
    main.push("plain")
    main.push(Attributes("ex"))
    main.push("null domain", 0)
    for domain in (None, 0, 0):
        main.pop(domain)
    assert nv.counts(calls.play(nv)) == {":plain": 1, ":ex": 1, ":null domain": 1}
    assert list(calls.levels.values()) == [0, 1, 2, 2, 1, 0]


def test_misuse_spoils_nothing_else(nv, calls):
    worker = calls.main.spawn()
    worker.name_thread(worker, "sloppy")
    worker.pop()
    for _ in range(100):
        worker.push("good")
        worker.pop()
    worker.push("good")
    twice = worker.start("twice")
    for range_id in (twice, twice, 123456789):
        worker.end(range_id)
    calls.main.join(worker)
    trace = calls.play(nv)

    assert nv.counts(trace) == {":good": 100, ":twice": 1}
    assert nv.info(trace)["open_ranges"] == 1
    pops, ends = warnings(nv, trace)
    assert pops.startswith(f"1 pop had no push, on thread {calls.value(worker.tid)} (sloppy)")
    assert ends.startswith("2 range ends had an id that was not started")


def test_a_new_thread_inherits_no_depth(nv, calls):
    for _ in range(3):
        worker = calls.main.spawn()
        worker.push("left open")
        calls.main.join(worker)
    assert nv.info(calls.play(nv))["open_ranges"] == 3


def test_ranges_ended_by_another_thread(nv, calls):
    starter = calls.main.spawn()
    ids = [starter.start("job") for _ in range(100_000)]
    calls.main.mark("its ring is the first")
    calls.main.join(starter)
    random.Random(1).shuffle(ids)
    for range_id in ids:
        calls.main.end(range_id)
    assert nv.counts(calls.play(nv)) == {":job": 100_000}


def test_deep_nesting(nv, calls):
    for _ in range(10_000):
        calls.main.push("deeper")
    for _ in range(10_000):
        calls.main.pop()
    assert nv.counts(calls.play(nv)) == {":deeper": 10_000}


def test_ranges_past_the_depth_limit_keep_their_levels(nv, calls):
    for _ in range(65_536 + 10):
        calls.main.push("deeper")
    for _ in range(65_536 + 10):
        calls.main.pop()
    info = nv.info(calls.record(nv))
    assert calls.results[1:] == list(calls.levels.values())
    assert [info[key] for key in ("ranges", "dropped", "open_ranges")] == [65_536, 10, 0]


def test_names_from_one_buffer(nv, calls):
    for i in range(5000):
        calls.main.mark(f"name {i}")
        calls.main.mark(Attributes(f"a name that is too long to be its own key, {i}"))
    assert len(set(names(calls.play(nv), MARK))) == 10_000


def test_names_keep_their_bytes(nv, calls):
    for name in (b"\xff\xfe not UTF-8", bytes(range(1, 256)), b"x" * 65_535, None):
        calls.main.mark(name)
        calls.main.mark(calls.main.register(name))
    calls.play(nv)


@pytest.mark.parametrize(
    ("text", "utf8"),
    [
        ("日本語", "日本語"),
        ("🚀\x7f\x80\u07ff\u0800\uffff\U0010ffff", "🚀\x7f\x80\u07ff\u0800\uffff\U0010ffff"),
        ([0x61, 0xD800, 0x110000, 0xFFFFFFFF, 0x62], "a\ufffd\ufffd\ufffdb"),
        ("é" * 32_767, "é" * 32_767),
        ("", ""),
        (None, ""),
    ],
    ids=["cjk", "edges", "invalid", "long", "empty", "null"],
)
def test_wide_names(nv, calls, monkeypatch, text, utf8):
    monkeypatch.setenv("LC_ALL", "C")
    main, wide = calls.main, Wide(text)
    domain = main.domain(wide)
    for what in (wide, Attributes(wide), main.register(wide)):
        main.mark(what)
        main.push(what)
        main.pop()
        main.end(main.start(what))
    main.name_category(1, wide)
    main.name_category(1, wide, domain)
    main.name_thread(main, wide)
    main.resource(8, wide)
    main.sync(wide)
    for namer in NAMERS:
        main.name_object(namer, 1, wide)
    assert names(calls.play(nv), MARK) == [utf8] * 3


def test_a_thread_named_by_its_pthread_id(nv, calls):
    worker = calls.main.spawn()
    worker.name_thread(worker, "worker", by=worker.call("self"))
    calls.main.join(worker)
    calls.play(nv)


def test_null_and_unknown_arguments(nv, calls):
    main = calls.main
    for function in ("MarkEx", "DomainMarkEx", "DomainResourceDestroy", "DomainDestroy"):
        main.call(function)
    for function in ("DomainSyncUserAcquireStart", "DomainResourceCreate", "DomainSyncUserCreate"):
        main.call(function)
    main.push("foreign domain", 0x7F0012345678)
    main.pop()
    main.call("MarkEx", structure=Attributes(main.tid).pack(), message=main.call("self"))
    trace = calls.record(nv)
    assert (names(trace, MARK), nv.counts(trace)) == ([""] * 3, {":foreign domain": 1})


def test_too_many_domains(nv, calls):
    domains = [calls.main.domain(f"domain {i}") for i in range(4097)]
    for domain in domains[-3:]:
        calls.main.push("work", domain)
        calls.main.pop(domain)
    trace = calls.record(nv)
    assert nv.counts(trace) == {"domain 4094:work": 1, ":work": 2}
    (warning,) = warnings(nv, trace)
    assert "at most 4095" in warning


def test_a_huge_name_is_cut_and_marked(nv, calls):
    huge = "語" * (2**20 // 3)
    for what in (huge, Wide(huge), calls.main.register(huge), calls.main.register(Wide(huge))):
        calls.main.push(what)
        calls.main.pop()
    assert names(calls.record(nv), PUSH) == ["語" * (4096 // 3) + "…"] * 4


@pytest.mark.parametrize("kind", ["plain", "registered"])
@without_tsan("it takes minutes there")
def test_three_million_names(nv, kind):
    steps = nv.build("nvtx/steps.c")
    run = nv("run", "-r", "none", "--buffer", "4M", "-o", "t.nvtl", "--", steps, kind, 3_000_000)
    counted = execute([nv.build("nvtx/count_steps.c", "-lnvtxlite-trace"), "t.nvtl"])
    assert int(counted.stdout) == 3_000_000
    # Keeping the last nine tenths of the names would take 33 MiB.
    early, late = map(int, run.stdout.split())
    assert late - early < 16 * 1024 or "-fsanitize" in cmake_value("CMAKE_C_FLAGS")


def test_tables_are_filled_within_their_sizes(nv):
    assert names(nv.record(nv.build("nvtx/short_tables.c"), nv.library), MARK) == ["old"]
