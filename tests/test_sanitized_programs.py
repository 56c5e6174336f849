"""Sanitizers and valgrind say the same about a program when it is recorded as when it is not."""

import re

import clients
import pytest
from harness import TESTS, execute
from sanitizers import unsanitized
from test_ways_in import pkg_config

pytestmark = unsanitized("these test the ordinary build")

RANGES = 4 * 4 * 40 * 5  # waves, threads, names and kinds of name in sanitized.c
QUICK = {"TSAN_OPTIONS": "atexit_sleep_ms=0"}
OPTIONS = ["", "--stacks", "-t nvtx,memory", "-t nvtx,osrt", "-e os", "-s cpu"]
VARIABLES = [{}, {"NVTXLITE_STACKS": 1, "NVTXLITE_COUNTERS": "os", "NVTXLITE_SAMPLE": "cpu"}]


@pytest.fixture(scope="module")
def build(nv, tmp_path_factory):
    built = {}

    def build(compiler, *flags):
        clients.nvtx_extensions()
        if (compiler, flags) not in built:
            output = built[compiler, flags] = tmp_path_factory.mktemp("sanitized") / "program"
            command = [clients.program(compiler), TESTS / "programs/sanitized.c", "-o", output]
            command += ["-O1", "-gdwarf-4", "-pthread", "-D_GNU_SOURCE", f"-I{nv.prefix}/include"]
            execute([*command, *nv.link_flags, *flags])
        return built[compiler, flags]

    return build


@pytest.fixture(params=["gcc thread", "clang thread", "gcc address", "clang address"])
def sanitizer(request):
    compiler, kind = request.param.split()
    return compiler, f"-fsanitize={kind}"


def check(nv, command, racy, env=None):
    env = {**QUICK, "NVTXLITE_OUTPUT": "t", **(env or {})}
    errors = execute(command, env).stderr
    # LeakSanitizer says this in the child of any process with threads, such as the sampler's.
    errors = re.sub(r".*was not suspended.*", "", errors)
    assert not re.search(r"Sanitizer:|^(==|--)\d+(==|--)", errors, re.MULTILINE), errors
    assert sum(nv.counts("t.nvtl").values()) == RANGES
    assert nv.info("t.nvtl")["dropped"] == 0
    if racy:
        errors = execute([*command, "race"], env, status=66).stderr
        assert errors.count("WARNING: ThreadSanitizer") == 1 and "global 'contested'" in errors


@pytest.mark.parametrize("options", OPTIONS)
def test_run(nv, build, sanitizer, options):
    command = [nv.command, "run", "-r", "none", *options.split(), "--", build(*sanitizer)]
    check(nv, command, "thread" in sanitizer[1])


@pytest.mark.parametrize("way", ["injected", "preloaded", "linked", "exported", "static"])
def test_without_run(nv, build, sanitizer, way):
    flags = {
        "linked": ["-lnvtxlite"],
        "exported": ["-DNVTX_NO_IMPL", "-lnvtxlite"],
        "static": pkg_config(nv, "nvtxlite-static"),
    }
    env = {
        "injected": {"NVTX_INJECTION64_PATH": nv.library},
        "preloaded": {"LD_PRELOAD": nv.library, "ASAN_OPTIONS": "verify_asan_link_order=0"},
        "static": {"NVTXLITE_COLLECTOR_DIR": nv.lib / "nvtxlite"},
    }
    program = build(*sanitizer, *flags.get(way, []))
    for variables in VARIABLES:
        check(nv, [program], "thread" in sanitizer[1], {**env.get(way, {}), **variables})


MEMCHECK = ["valgrind", "-q", "--error-exitcode=9", "--leak-check=full"]
MEMCHECK += ["--errors-for-leak-kinds=definite", "--show-leak-kinds=definite"]


@pytest.mark.parametrize("options", ["", "--stacks -t nvtx,memory,osrt -e os -s cpu"])
def test_memcheck_under_run(nv, build, options):
    clients.program("valgrind")
    front = [nv.command, "run", "-r", "none", *options.split(), "--"]
    check(nv, [*front, *MEMCHECK, build("gcc")], racy=False)


@pytest.mark.parametrize("variables", VARIABLES, ids=["plain", "collectors"])
def test_memcheck_linked(nv, build, variables):
    clients.program("valgrind")
    check(nv, [*MEMCHECK, build("gcc", "-lnvtxlite")], racy=False, env=variables)
