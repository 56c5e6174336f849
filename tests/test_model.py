"""spin searches every state of model/ring.pml. NVTXLITE_TEST_THOROUGH=1 adds larger cases."""

import os
import re

import clients
import pytest
from harness import TESTS, execute
from sanitizers import unsanitized

pytestmark = unsanitized("runs none of the build")

MODEL = TESTS / "model/ring.pml"
PARAMETERS = ["PRODUCERS", "RINGS", "BLOCKS", "RECORDS", "DEATHS"]
BLOCK_REUSE = (1, 1, 2, 3, 2)
RING_REUSE = (2, 1, 2, 1, 1)
TWO_RINGS = (2, 2, 2, 1, 0)
LARGER = [(2, 1, 2, 2, 1), (2, 2, 2, 1, 1)]
CASES = [BLOCK_REUSE, RING_REUSE, TWO_RINGS] + LARGER * ("NVTXLITE_TEST_THOROUGH" in os.environ)

FLAWS = sorted(set(re.findall(r"FLAW_(\w+)", MODEL.read_text())))


def search(case, *flaws):
    macros = [f"-D{name}={value}" for name, value in zip(PARAMETERS, case, strict=True)]
    execute([clients.program("spin"), "-a", *macros, *(f"-DFLAW_{name}" for name in flaws), MODEL])
    optimise = "-O1" if case in LARGER else "-O0"
    # Partial order reduction is not valid for a rendezvous in an `unless`.
    execute(["cc", optimise, "-w", "-DSAFETY", "-DNOREDUCE", "-o", "pan", "pan.c"])
    return execute(["./pan", "-w24" if case in LARGER else "-w19"], timeout=600).stdout


@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_protocol_holds(case):
    result = search(case)
    assert re.search(r"errors: 0$", result, re.MULTILINE), result
    assert "not completed" not in result and "too small" not in result
    if case == BLOCK_REUSE:  # every step is taken, so no check passes by never being reached
        assert len(re.findall(r"unreached in proctype \w+\s+\(0 of", result)) == 2, result


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_flaw_is_found(flaw):
    result = search(RING_REUSE if flaw == "LIVE_BEFORE_SET_UP" else BLOCK_REUSE, flaw)
    assert "pan:1: assertion violated" in result
    assert "invalid array index" not in result
