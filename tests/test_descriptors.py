"""With any option, a program and its children get the descriptors that they get alone."""

import pytest
from harness import execute

OPTIONS = ["", "--stacks", "-t nvtx,memory", "-t nvtx,osrt", "-s cpu", "-e os", "--nvml"]
OPTIONS += ["-e perf::TASK-CLOCK,perf::PAGE-FAULTS", "--cupti-dump dump"]
VARIABLES = ["TRACE=nvtx", "STACKS=1", "SAMPLE=cpu", "COUNTERS=perf::TASK-CLOCK"]


@pytest.mark.parametrize("options", OPTIONS)
def test_run(nv, options):
    program = nv.build("descriptors.c")
    recorded = nv("run", "-r", "none", "-o", "t", *options.split(), "--", program)
    assert recorded.stdout == execute([program]).stdout
    assert nv.counts("t.nvtl")[":work"]


@pytest.mark.parametrize("variable", VARIABLES)
def test_linked(nv, variable):
    name, value = variable.split("=")
    env = {"NVTXLITE_OUTPUT": "t", f"NVTXLITE_{name}": value}
    recorded = execute([nv.build("descriptors.c", "-lnvtxlite")], env)
    assert recorded.stdout == execute([nv.build("descriptors.c")]).stdout
    assert nv.counts("t.nvtl")[":work"]
