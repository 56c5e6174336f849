"""A program with a profiler of its own gets its GPU events, and our trace says what it lacks."""

import pytest
from cuda_double import UNKNOWN, Script, complaints, events

KINETOS = ["kineto", "old-kineto"]
LAST_KIND = "cuptiActivityEnable 17"  # overhead records, which only we ask for


def kernels(trace):
    return [kernel.name for kernel in events(trace).kernel]


def session(script, name):
    return script.profiler("start").launch(name).profiler("stop")


def record(gpu, script, profiler, way="run", **options):
    return gpu.record(script, way, env={"CUDA_DOUBLE_PROFILER": profiler}, **options)


@pytest.mark.parametrize("profiler", KINETOS)
@pytest.mark.parametrize("way", ["run", "linked"])
@pytest.mark.parametrize("imported_first", [False, True])
def test_torch_profiler_gets_its_sessions_and_we_get_the_rest(gpu, profiler, way, imported_first):
    script = Script().load("libtorch_cpu.so") if imported_first else Script()
    session(script.init().launch("before"), "first")
    session(script.await_log(LAST_KIND, times=2).flush().launch("between"), "second")
    script.await_log(LAST_KIND, times=3).flush().launch("after")
    trace = record(gpu, script, profiler, way)
    got = events(trace)
    assert gpu.stdout.splitlines() == ["first", "second"]
    assert kernels(trace) == ["before", "between", "after"]
    assert 0 < got.kernel[2].start - got.kernel[0].start < 60e9
    assert {call.tid for call in got.api} == {int(gpu.calls()[0][0])}
    assert [loss.count for loss in got.loss] == [UNKNOWN, UNKNOWN]
    (message,) = set(complaints(trace))
    assert "the program's own profiler was using CUPTI" in message


def test_jax_gets_its_sessions_and_cupti_is_left_alone_once_it_is_finalised(gpu):
    script = session(Script().init().launch("before"), "first").sleep(ms=200).launch("nobody's")
    trace = record(gpu, session(script, "second"), "xla", flags=["--strict"], status=2)
    assert gpu.stdout.splitlines() == ["first", "second"]
    assert kernels(trace) == ["before"]
    assert any("shut CUPTI down" in message for message in complaints(trace))
    functions = [function for _, function, _ in gpu.calls()]
    assert functions[functions.index("cuptiFinalize") + 1] == "cuptiSubscribe"
    assert functions[-1] == "cuptiFinalize"


@pytest.mark.parametrize("profiler", [*KINETOS, "xla"])
def test_a_profiler_that_runs_before_we_attach_is_left_alone(gpu, profiler):
    script = Script().init().profiler("start").launch("a").push("step").launch("b").pop()
    trace = record(gpu, script.profiler("stop"), profiler, "NVTX_INJECTION64_PATH")
    assert gpu.stdout.splitlines() == ["a", "b"]
    assert "another tool" in complaints(trace)[0]


def test_records_that_the_profiler_has_not_collected_still_go_to_it(gpu):
    script = Script().init().profiler("start").launch("theirs").profiler("disable")
    script.await_log(LAST_KIND, times=2).flush().launch("ours").profiler("stop").launch("ours too")
    trace = record(gpu, script, "kineto")
    assert gpu.stdout.splitlines() == ["theirs"]
    assert kernels(trace) == ["ours", "ours too"]


def test_a_session_outside_the_capture_range_is_no_loss(gpu):
    script = session(Script().init(), "theirs").await_log(LAST_KIND, times=2).flush()
    script.push("step").launch("ours").pop()
    trace = record(gpu, script, "kineto", flags=["--strict", "--capture-range", "step"])
    assert gpu.stdout.splitlines() == ["theirs"]
    assert kernels(trace) == ["ours"]
    assert not events(trace).loss


def test_our_capture_range_does_not_switch_the_profilers_kinds(gpu):
    script = Script().init().profiler("start").push("step").launch("a").pop().sleep(ms=50)
    trace = record(
        gpu, script.launch("b").profiler("stop"), "kineto", flags=["--capture-range", "step"]
    )
    assert gpu.stdout.splitlines() == ["a", "b"]
    assert [loss.count for loss in events(trace).loss] == [UNKNOWN]
