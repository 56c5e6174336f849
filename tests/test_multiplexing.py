"""Events that take turns, on a simulated PMU whose clock the program advances."""

import random

import pytest
from counting import GENERIC_KEYS, need_software_events, with_double
from test_microarch import INTEL_FLOPS, SKYLAKE, figures, steps_of, text_of

SECOND = 1_000_000
RATES = {name: 100 * (i + 1) for i, name in enumerate(GENERIC_KEYS)}  # in a microsecond


def record(nv, events, rates, script, *flags, rounds=1, **settings):
    """`script` has the arguments of programs/multiplexed.c."""
    double = with_double(nv, rates, **settings)
    need_software_events(nv, *double)
    command = [*double, "DOUBLE_SCRIPTED=1", nv.build("multiplexed.c"), rounds, *script]
    return nv.record(*command, flags=["--strict", "-e", ",".join(events), *flags])


def counts(nv, trace, column="Inclusive"):
    return {
        (row["Range"], row["Counter"]): int(row[column]) if row[column].isdigit() else row[column]
        for row in nv.report("counter_sum", trace)
    }


@pytest.mark.parametrize(("before", "during"), [(1, 1), (50, 1), (0.01, 1), (1, 0)])
def test_a_second_after_a_hundred(nv, before, during):
    events = list(RATES)[:6]  # 6 on 4 counters: a scale of 1.5, where PAPI's is 1.49 or 1.50
    script = ["-", 100 * SECOND + 7000, before, "late", SECOND, during]
    found = counts(nv, record(nv, events, RATES, script, "--multiplex"))
    assert found == {
        ("late", f"~{event}"): pytest.approx(RATES[event] * SECOND * during, rel=1e-6)
        for event in events
    }


@pytest.mark.parametrize("seed", range(3))
def test_any_ranges_of_a_few_turns_are_exact(nv, seed):
    chance = random.Random(seed)
    events = chance.sample(list(RATES), chance.randint(3, 8))
    ranges = [(f"r{i}", chance.randint(40_000, SECOND), chance.randint(0, 99)) for i in range(20)]
    script = [word for each in ranges for word in each]
    found = counts(nv, record(nv, events, RATES, script, "--multiplex", counters=seed + 1))
    assert found == {
        (name, f"~{event}"): pytest.approx(RATES[event] * time * intensity, rel=1e-4, abs=10)
        for name, time, intensity in ranges
        for event in events
    }


def test_ranges_shorter_than_a_turn_are_pooled(nv):
    script = ["all{", 100, 2, "busy", 170, 9, "idle", 230, 0, "}", 0, 0]
    trace = record(nv, list(RATES), RATES, script, "--multiplex", rounds=640)
    inclusive, own = counts(nv, trace), counts(nv, trace, "Self")
    for event, rate in RATES.items():
        assert inclusive["busy", f"~{event}"] == pytest.approx(rate * 170 * 9 * 640, rel=1e-3)
        assert inclusive["idle", f"~{event}"] == 0
        assert inclusive["all{", f"~{event}"] == pytest.approx(rate * 1730 * 640, rel=1e-3)
        assert own["all{", f"~{event}"] == pytest.approx(rate * 200 * 640, rel=1e-3)
    assert figures(nv, trace, "busy")["ipc"]["IPC"] == 2
    [row] = [row for row in nv.report("summary", trace) if row["Name"] == "busy"]
    assert int(row["~perf::CYCLES"]) == inclusive["busy", "~perf::CYCLES"]


def test_an_event_that_had_no_turn_is_unknown(nv):
    trace = record(nv, list(RATES), RATES, ["brief", 1000, 1], "--multiplex")
    assert list(counts(nv, trace).values()) == [100_000, 200_000, 300_000, 400_000] + 4 * [
        "unknown"
    ]
    assert "had no turn" in text_of(nv, "-r", "counter_sum", trace)
    assert "had no turn" in text_of(nv, "-r", "microarch", trace)


def test_a_full_list_and_derived_presets(nv):
    """There is no room for these events' times in the trace."""
    rates = (
        {0x100 * i + 0x11: i for i in range(1, 23)} | {0x1C4: 900, 0x1C5: 40} | {0x4C7: 5, 0x1C7: 3}
    )
    rates |= {0x10C7: 7, 0x40C7: 11}
    raw = {f"perf_raw::r{code:x}": rates[code] for code in list(rates)[:22]}
    expected = {"PAPI_BR_PRC": 900 - 40, **raw, "PAPI_DP_OPS": 3 + 2 * 5 + 4 * 7 + 8 * 11}
    script = ["-", 100 * SECOND, 50, "late", SECOND, 1]
    for events in expected, ["PAPI_DP_OPS", "PAPI_BR_PRC"]:
        assert counts(nv, record(nv, events, rates, script, "--multiplex")) == {
            ("late", f"~{event}"): pytest.approx(expected[event] * SECOND, rel=1e-4)
            for event in events
        }


@pytest.mark.parametrize("counters", [4, 8])
def test_flops_on_skylake_needs_no_flag(nv, counters):
    script = ["-", 100 * SECOND, 50, "solve", SECOND, 1]
    trace = record(nv, ["flops"], steps_of(INTEL_FLOPS), script, counters=counters)
    row = figures(nv, trace, "solve")["flops"]
    assert (row["FLOPs"], row["Vectorised"]) == (pytest.approx(2000 * SECOND, rel=1e-6), 70)
    assert ("estimated" in row) == (counters == 4)


@pytest.mark.parametrize(("alone", "retiring"), [(40, 20), (10, 32), (0, 40)])
def test_skylake_s_slots_are_shared_with_the_other_thread(nv, alone, retiring):
    rates = steps_of(SKYLAKE) | {0x023C: alone, 0x013C: 40}
    trace = record(nv, ["topdown"], rates, ["solve", SECOND, 1], smt=1)
    row = figures(nv, trace, "solve")["topdown"]
    assert (row["Retiring"], row["Front End"]) == (retiring, retiring / 2)
    assert "--multiplex estimates the split" in text_of(nv, trace)
