"""Choosing what is recorded: filters, capture ranges, and time limits."""

import random
from collections import Counter
from fnmatch import fnmatchcase

import pytest
from harness import list_events
from launching import wait_for, warnings, whole
from steered import TRACE, marks, play, steer

NAMES = ["load", "loss", "step", "sync"]
DOMAINS = ["-", "io", "net"]
FILTERS = [
    {},
    {"include": "lo*,step"},
    {"exclude": "s??p"},
    {"include-domain": "default,io"},
    {"exclude-domain": "default"},
    {"include-category": "1,2"},
    {"exclude-category": "0", "exclude-domain": "n*"},
    {"every": "3"},
]


def passes(options, key, text):
    def listed(option):
        return any(fnmatchcase(text, pattern) for pattern in options.get(option, "").split(","))

    return (f"include{key}" not in options or listed(f"include{key}")) and not listed(
        f"exclude{key}"
    )


@pytest.mark.parametrize("seed", range(24))
def test_random_calls_under_filters_and_stops(nv, seed):
    rng, options = random.Random(seed), FILTERS[seed % len(FILTERS)]
    script, answers, expected, instances = [], [], Counter(), Counter()
    stacks, loose, on = {domain: [] for domain in DOMAINS}, [], True

    def begin(name, domain, category):
        wanted = passes(options, "", name) and passes(options, "-category", str(category))
        if on and wanted and passes(options, "-domain", domain.replace("-", "default")):
            instances[name] += 1
            expected[name, domain] += (instances[name] - 1) % int(options.get("every", 1)) == 0

    def pop(domain):
        stacks[domain].pop()
        script.append(f"pop - {domain}")
        answers.append(len(stacks[domain]))

    for number in range(3000):
        name, domain, roll = rng.choice(NAMES), rng.choice(DOMAINS), rng.random()
        category = rng.choice([0, 0, 1, 3])
        if roll < 0.02 and seed >= len(FILTERS):
            on = not on
            script.append("start" if on else "stop")
            answers.append(0)
        elif roll < 0.4:
            script.append(f"{rng.choice(['push', 'register'])} {name} {domain} {category}")
            answers.append(len(stacks[domain]))
            stacks[domain].append(name)
            begin(name, domain, category)
        elif roll < 0.8 and stacks[domain]:
            pop(domain)
        elif roll < 0.9:
            script.append(f"mark {name} {domain} {category}")
            begin(name, domain, category)
        elif roll < 0.95:
            script.append(f"begin {name} {domain} {number}")
            loose.append(f"end - {domain} {number}")
            begin(name, domain, number)
        elif loose:
            script.append(loose.pop(rng.randrange(len(loose))))
    for domain, stack in stacks.items():
        while stack:
            pop(domain)

    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    result = play(nv, ";".join(script + loose), *flags)
    assert list(map(int, result.stdout.split())) == answers and result.stderr == ""
    found = Counter((e["name"], e["domain"] or "-") for e in list_events(TRACE) if e["kind"] <= 3)
    assert found == +expected
    info = nv.info(TRACE)
    assert whole(info) and not info["open_ranges"]


@pytest.mark.parametrize(
    "flags", [["--exclude", "odd"], ["--exclude-domain", "default"], ["--paused"]]
)
def test_push_returns_the_true_depth_far_down(nv, flags):
    result = play(nv, "push even; push odd;" * 5000 + "start;" + "pop;" * 10_000, *flags)
    assert list(map(int, result.stdout.split())) == [*range(10_000), 0, *range(9999, -1, -1)]
    assert nv.counts(TRACE) == ({":even": 5000} if "odd" in flags else {})


def test_what_was_left_out_stands_under_each_table(nv):
    flags = ["--exclude", "x*", "--min-duration", "1ns"]
    text = play(nv, "push a; sleep 1; pop", *flags, report="summary,nvtx_sum").stderr
    assert text.count("left out: names 'x*'; ranges shorter than 1ns") == 2
    assert "left out" in nv("report", "-r", "nvtx_sum", "-f", "csv", TRACE).stderr


def test_categories_by_name(nv):
    script = "category disk io 4; mark a io 4; mark b io 5; mark c net 4"
    play(nv, script, "--exclude-category", "disk")
    assert marks() == {"b": 1, "c": 1}


def test_every_nth_instance_with_what_is_inside(nv):
    play(
        nv,
        "push step; push part io; mark m; pop - io; pop; mark between;" * 10,
        "--every",
        "step=4",
    )
    assert nv.counts(TRACE) == {":step": 3, "io:part": 3}
    assert marks() == {"m": 3, "between": 10}


@pytest.mark.parametrize("buffer", ["32M", "64K"])
def test_minimum_duration(nv, buffer):
    short = "push short; push tiny io 1; mark kept; pop - io; pop; begin brief - 1; end - - 1;"
    script = (
        f"push long; begin loose - 0; {short * 3000} sleep 450; end - - 0; pop; {short} push open"
    )
    play(nv, script, "--min-duration", "400ms", "--buffer", buffer)
    assert nv.counts(TRACE) == {":long": 1, ":loose": 1} and marks() == {"kept": 3001}
    info = nv.info(TRACE)
    assert whole(info) and info["open_ranges"] == 1 and not warnings(info)


def steps(verb="push", domain="-"):
    return "push main;" + "".join(
        f"mark out; {verb} step {domain}; push in{i}; child forked; pop; pop - {domain};"
        for i in range(5)
    )


@pytest.mark.parametrize("verb", ["push", "register", "wide"])
def test_capture_range(nv, verb):
    result = play(
        nv,
        steps(verb) + "pop",
        "--capture-range",
        "step",
        "--capture-skip",
        1,
        "--capture-count",
        2,
    )
    assert result.stdout.split() == ["0"] + ["1", "2", "2", "1"] * 5 + ["0"]
    assert nv.counts(TRACE) == {":step": 2, ":in1": 1, ":in2": 1} and marks() == {"forked": 2}
    info = nv.info(TRACE)
    assert whole(info) and not info["open_ranges"] and not warnings(info)


@pytest.mark.parametrize(
    ("option", "count"), [("step", 10), ("step@io", 5), ("step@default", 5), ("st*@net", 0)]
)
def test_capture_range_in_a_domain(nv, option, count):
    play(nv, steps() + steps(domain="io"), "--capture-range", option)
    assert sum(n for name, n in nv.counts(TRACE).items() if name.endswith(":step")) == count


def test_a_capture_range_that_another_thread_ends_clips_what_crosses_its_edge(nv):
    script = (
        "push early; begin window - 1; pop; push late; end-elsewhere - - 1; sleep 20; pop; mark x"
    )
    assert play(nv, script, "--capture-range", "window").stderr == ""
    ends = {event["name"]: event["end"] for event in list_events(TRACE) if event["kind"] <= 3}
    assert ends.keys() == {"window", "late"} and abs(ends["late"] - ends["window"]) < 20_000_000


def test_a_capture_range_that_never_comes(nv):
    stderr = play(nv, steps(), "--capture-range", "stpe").stderr
    assert "did you mean 'step'? The names seen were 'main', 'out', 'step', 'in0'" in stderr
    stderr = play(nv, steps(), "--capture-range", "step", "--capture-skip", 9).stderr
    assert "'step' ran 5 times" in stderr


@pytest.mark.parametrize("way", ["run", "linked"])
def test_delay_and_duration(nv, way):
    with steer(nv, way, NVTXLITE_DELAY="1s", NVTXLITE_DURATION="500ms") as program:
        assert not program("mark before")
        wait_for(lambda: program(""), "the delay to pass")
        program("mark during; push clipped")
        wait_for(lambda: not program(""), "the duration to pass")
        program("mark after; sleep 600; pop")
    assert marks() == {"during": 1}
    (clipped,) = (event for event in list_events(TRACE) if event["name"] == "clipped")
    last = max(event["end"] for event in list_events(TRACE))
    assert last - clipped["end"] > 500_000_000


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--delay", "soon"], "give a time"), (["--every", "step=x"], "give a whole number")],
)
def test_bad_values(nv, flags, message):
    assert message in nv("run", *flags, "true", status=2).stderr
