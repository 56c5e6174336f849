"""A fully static program with the stock headers loads the recorder, and with it a second libc."""

import shutil
from pathlib import Path

import pytest
from harness import TESTS, cmake_value, execute
from launching import TRACE, meet, wait_for, whole
from sanitizers import unsanitized

pytestmark = unsanitized("a sanitizer cannot be linked statically")
COUNTS = {":main": 50_001, ":thread": 100_000, ":wide": 2, ":child": 50_000}
SOURCE = TESTS / "programs/reliability/static.c"


@pytest.fixture(scope="module", params=["cc -static", "cc -static-pie", "c++ -static -xc++"])
def program(request, tmp_path_factory):
    output = tmp_path_factory.mktemp("static") / "static"
    flags = ["-O1", "-pthread", "-D_GNU_SOURCE", f"-I{cmake_value('NVTX_INCLUDE_DIR')}"]
    execute([*request.param.split(), *flags, SOURCE, "-o", output, "-ldl"])
    return output


@pytest.fixture(autouse=True)
def small_buffer(launch, monkeypatch):
    """So that the program cannot finish unless somebody drains."""
    monkeypatch.setenv("NVTXLITE_BUFFER", "256K")
    monkeypatch.setenv("NVTXLITE_OUTPUT", TRACE)
    monkeypatch.setenv("NVTXLITE_ARENA_DIR", str(launch.arena_folder))


def check(nv, **more):
    assert nv.counts(TRACE) == COUNTS | more and whole(nv.info(TRACE))


@pytest.mark.parametrize("helper", [True, False])
def test_injected(nv, program, helper):
    library = nv.library if helper else Path(shutil.copy(nv.library, ".")).resolve()
    assert execute([program], env={"NVTX_INJECTION64_PATH": library}).stdout == "done\n"
    check(nv)


@pytest.mark.parametrize("flags", ["", "--stacks", "-e os", "-s cpu", "-t nvtx,memory,osrt"])
def test_under_run(nv, program, flags):
    result = nv("run", "-r", "none", *flags.split(), program)
    assert result.stdout == "done\n"
    if flags in ("--stacks", "-e os"):
        assert result.stderr.count("link it without -static") == 1
    check(nv)


def test_as_the_child_of_a_linked_program(nv, program):
    Path("parent.c").write_text(
        "#include <nvtx3/nvToolsExt.h>\n"
        'int main(int c, char **v) { nvtxRangePushA("parent"); c = system(v[1]); nvtxRangePop();\n'
        "return c != 0; }\n"
    )
    parent = nv.build(Path("parent.c").resolve(), "-lnvtxlite")
    assert execute([parent, program]).stdout == "done\n"
    check(nv, **{":parent": 1})


def test_when_run_is_killed(nv, launch, program):
    process = launch.spawn([nv.command, program, "meet"])
    meet(process)
    process.kill()
    assert process.communicate(timeout=120)[0] == "done\n"
    wait_for(lambda: not launch.arenas(), "the helper to close the trace")
    check(nv)
