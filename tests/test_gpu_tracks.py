"""Unified memory, allocations, NVML and --gpu-metrics, against the doubles."""

import random
import re
from collections import Counter
from pathlib import Path

import pytest
from cuda_double import FOLDER, UNKNOWN, Script, complaints, events
from harness import cmake_value, execute
from timelines import READERS

HTOD, DTOH, CPU_FAULT, GPU_FAULT, DTOD = 1, 2, 3, 4, 8
PINNED, MANAGED = 2, 5

needs_nvml = pytest.mark.skipif(
    not FOLDER.joinpath("lib/libnvidia-ml.so.1").exists(), reason="this build found no nvml.h"
)
SAMPLING = Path(cmake_value("CUPTI_INCLUDE_DIR"), "cupti_pmsampling.h").exists()
needs_sampling = pytest.mark.skipif(not SAMPLING, reason="this CUPTI has no PM sampling")


def means(nv, trace):
    return {(r["GPU"], r["Track"]): float(r["Mean"]) for r in nv.report("track_sum", trace)}


def track(trace, name, gpu=0):
    found = [s for s in events(trace).sample if (s.name, s.gpu) == (name, gpu + 1)]
    return sorted(found, key=lambda sample: sample.start)


def doctor(gpu, subject, **env):
    output = gpu.nv("doctor", env={**gpu.env, "COLUMNS": 5000, **env}).stdout
    return re.search(rf"(?m)^{subject} +(.*)", output)[1]


def workers(gpu, flags, *jobs):
    """Runs at once a process for each pair of CUDA_VISIBLE_DEVICES and a script."""
    lines = [
        f"CUDA_VISIBLE_DEVICES={visible} '{gpu.player()}' '{script.save(f'{i}.txt')}' &"
        for i, (visible, script) in enumerate(jobs)
    ]
    return gpu.nv.record("sh", "-c", " ".join([*lines, "wait"]), flags=flags, env=gpu.env)


def unified():
    script = Script().init().unified(counter=HTOD, value=4096, target=1)
    script.unified(counter=DTOH, value=8192, source=2)
    script.unified(counter=DTOD, value=65536, source=3, target=1)
    script.unified(counter=CPU_FAULT, address=111, end=5)
    return script.unified(counter=GPU_FAULT, address=222, source=1, ns=700)


def test_by_default_there_are_migrations_and_nothing_costly(gpu, nv):
    trace = gpu.record(unified().allocate(address=1, bytes=1).context())
    found = events(trace)
    copies = [(c.copy, c.device, c.bytes) for c in found.memcpy]
    assert copies == [(11, 1, 4096), (12, 2, 8192), (13, 3, 65536)]
    assert not found.memory and not found.sample and not complaints(trace)
    assert "Unified Host-to-Device" in nv("report", "-r", "cuda_gpu_sum", trace).stdout


def test_faults(gpu):
    found = events(gpu.record(unified(), flags=["--unified-memory", "cpu-faults,gpu-faults"]))
    faults = [(f.name, f.device, f.value, f.end - f.start) for f in found.memory]
    assert faults == [("CPU page fault", UNKNOWN, 111, 0), ("GPU page fault", 1, 222, 700)]
    assert not found.memcpy and all(fault.start for fault in found.memory)


def test_gpu_memory_sum(gpu, nv):
    script = unified().allocate(address=1, bytes=64).allocate(address=2, bytes=6, device=0)
    flags = ["--unified-memory", "cpu-faults,gpu-faults", "--cuda-memory-usage"]
    trace = gpu.record(script.free(address=1, bytes=64), flags=flags)
    assert [list(row.values()) for row in nv.report("gpu_memory_sum", trace)] == [
        ["0", "device", "allocate", "2", "70", ""],
        ["0", "device", "free", "1", "64", ""],
        ["1", "managed", "GPU page fault", "1", "", "700"],
        ["", "managed", "CPU page fault", "1", "", ""],
    ]
    assert len(nv.report("gpu_memory_sum", "--device", "1", trace)) == 1


@pytest.mark.parametrize("form", READERS)
def test_memory_events_are_exported(gpu, nv, form):
    flags = ["--unified-memory", "migrations,gpu-faults", "--cuda-memory-usage"]
    trace = gpu.record(unified().allocate(address=1, bytes=64), flags=flags)
    nv("export", "-f", form, "-o", "out", trace)
    assert [s[0][1] for s in READERS[form]("out").samples.values()] == [64]
    for text in (b"GPU page fault", b"allocate", b"GPU memory", b"no stream"):
        assert text in Path("out").read_bytes()


@pytest.mark.parametrize(("items", "warnings"), [("migrations", 0), ("gpu-faults", 1)])
def test_a_system_that_cannot_trace_unified_memory(gpu, items, warnings):
    env = {"CUDA_DOUBLE_FAIL": "cuptiActivityConfigureUnifiedMemoryCounter=28"}
    trace = gpu.record(unified().launch(), env=env, flags=["--unified-memory", items])
    found = events(trace)
    assert any("unified memory is not recorded" in note.name for note in found.note)
    assert len(found.kernel) == 1 and len(complaints(trace)) == warnings


def test_memory_in_use_agrees_with_a_model_whatever_the_order_of_records(gpu):
    rng, live, steps, model = random.Random(7), {}, [], {}
    for time in range(1000, 400_000, 1000):
        address = rng.randrange(1, 30)
        verb = "free" if address in live else "allocate"
        place = rng.choice([{"device": 0}, {"device": 1}, {"memory": PINNED}, {"memory": MANAGED}])
        place, size = live.pop(address, None) or live.setdefault(
            address, (place, rng.randrange(1, 2**36))
        )
        steps.append((verb, {"address": address, "bytes": size, "start": time, **place}))
        total = sum(size for where, size in live.values() if where == place)
        model.setdefault(tuple(*place.items()), []).append((time, total))
    script = Script().init()
    for verb, numbers in rng.sample(steps, len(steps)):
        getattr(script, verb)(**numbers)
    trace = gpu.record(script, flags=["--cuda-memory-usage"])
    for place, name, device in [
        (("device", 0), "memory in use", 0),
        (("device", 1), "memory in use", 1),
        (("memory", PINNED), "pinned memory in use", -1),
        (("memory", MANAGED), "managed memory in use", -1),
    ]:
        assert [(s.start, s.value) for s in track(trace, name, device)] == model[place]
    assert Counter(e.name for e in events(trace).memory) == Counter(verb for verb, _ in steps)


def test_a_window_leaves_events_out_and_keeps_the_total(gpu):
    script = Script().init().allocate(address=1, bytes=100).unified(value=1).push("window")
    script.allocate(address=2, bytes=20).free(address=9, bytes=5).unified(value=2).pop()
    script.free(address=1, bytes=100).unified(value=3)
    trace = gpu.record(script, flags=["--cuda-memory-usage", "--capture-range", "window"])
    assert [s.value for s in track(trace, "memory in use")] == [100, 120, 120]
    assert [e.bytes for e in events(trace).memory] == [20, 5]
    assert [c.bytes for c in events(trace).memcpy] == [2]


def test_migrations_that_cupti_reports_late_go_by_their_own_time(gpu):
    script = Script().init().unified(value=1, held=1)
    script.push("window").unified(value=2, held=1).pop().unified(value=3, held=1)
    trace = gpu.record(script, flags=["--capture-range", "window"])
    assert [c.bytes for c in events(trace).memcpy] == [2]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--nvml-interval", "1us"], "from 10ms to 1m"),
        (["--gpu-metrics-interval", "1s"], "from 50us to 10ms"),
        (["--gpu-metrics", "-t", "nvtx"], "add cuda to -t"),
        (["--unified-memory", "gpu-fault"], "did you mean 'gpu-faults'"),
    ],
)
def test_bad_options(nv, flags, message):
    assert message in nv("run", *flags, "true", status=2).stderr


NVML = ["--nvml", "--nvml-interval", "20ms"]


def step(ms=300, device=0):
    return (
        Script()
        .init()
        .sleep(ms=100)
        .push("step")
        .launch(device=device)
        .sleep(ms=ms)
        .pop()
        .sleep(ms=30)
    )


@needs_nvml
@pytest.mark.parametrize(
    ("way", "traced"), [("run", "nvtx,cuda"), ("run", "nvtx"), ("linked", "nvtx")]
)
def test_nvml_follows_cuda_visible_devices(gpu, nv, way, traced):
    env = {"CUDA_VISIBLE_DEVICES": "3,1", "NVTXLITE_NVML": 1, "NVTXLITE_TRACE": traced}
    trace = gpu.record(step().fork("child"), way, env=env | {"NVTXLITE_NVML_INTERVAL": "20ms"})
    found = means(nv, trace)
    for device, n in [("0", 4), ("1", 2)]:
        assert found.pop((device, "energy"))
        for name, value in {
            "power": 100 * n,
            "utilisation": 90 + n,
            "memory utilisation": 40 + n,
            "memory used": n * 5 * 2**30,
            "SM clock": 1400 + n,
            "memory clock": 2600 + n,
        }.items():
            assert found.pop((device, name)) == value
    assert not found and not complaints(trace)
    watts = {r["GPU"]: float(r["Power (W)"]) for r in nv.report("energy_sum", trace)}
    # Only CUPTI can tell that the second GPU was not used.
    wanted = {"GPU-f3010203": 400} | ({} if "cuda" in traced else {"GPU-f1010203": 200})
    assert watts == pytest.approx(wanted, rel=0.2)


@needs_nvml
def test_each_gpu_has_one_sampler_and_a_survivor_takes_over(gpu, nv):
    late = Script().await_log("cuptiSubscribe").sleep(ms=100).init()
    late.await_log("cuptiActivityFlushAll 1", times=2).sleep(ms=200)
    trace = workers(gpu, NVML, ("2", step()), ("1,2", step(device=1)), ("0,1,2", late))
    # Each process has its own id for GPU 2, so the id tells who took a sample.
    samples = sorted(events(trace).sample, key=lambda sample: sample.start)
    takers = [s.gpu - 1 for s in samples if (s.name, s.value) == ("SM clock", 1403)]
    assert takers == sorted(takers, key=takers.index) and takers[0] != takers[-1] == 2
    (row,) = nv.report("energy_sum", trace)
    assert (row["GPU"], row["Instances"]) == ("GPU-f2010203", "2")
    assert float(row["Power (W)"]) == pytest.approx(300, rel=0.2)


@needs_nvml
def test_nvml_rests_while_recording_is_off(gpu):
    assert not events(gpu.record(step(50), flags=[*NVML, "--paused"])).sample
    script = Script().init().sleep(ms=300).push("step").launch().sleep(ms=200).pop()
    trace = gpu.record(script, flags=[*NVML, "--capture-range", "step"])
    assert track(trace, "power")[0].start > events(trace).kernel[0].start - 150e6


@needs_nvml
def test_a_driver_with_no_present_power_gives_its_mean(gpu, nv):
    trace = gpu.record(step(50), env={"NVML_DOUBLE_FAIL": "POWER_INSTANT=3"}, flags=NVML)
    assert means(nv, trace)["0", "power"] == 70 and not complaints(trace)


@needs_nvml
def test_what_nvml_cannot_give_is_unknown(gpu, nv):
    failing = "nvmlDeviceGetTotalEnergyConsumption=3,nvmlDeviceGetPowerUsage=15"
    env = {"NVML_DOUBLE_FAIL": f"{failing},nvmlDeviceGetFieldValues=15"}
    trace = gpu.record(step(50), env=env, flags=NVML)
    assert {name for _, name in means(nv, trace)} & {"energy", "power", "SM clock"} == {"SM clock"}
    assert len(complaints(trace)) == 1 and "the power" in complaints(trace)[0]
    table = nv("report", "-r", "energy_sum", trace).stdout
    assert "unknown" in table and "Volta" in table
    assert "energy" not in doctor(gpu, "nvml", **env) and "energy" in doctor(gpu, "nvml")


@needs_nvml
@pytest.mark.parametrize("failure", ["nvmlInit_v2=9", "nvmlDeviceGetHandleByUUID=6"])
def test_without_nvml_the_rest_is_recorded(gpu, failure):
    trace = gpu.record(step(1), env={"NVML_DOUBLE_FAIL": failure}, flags=NVML)
    assert len(events(trace).kernel) == 1 and "nvidia-smi" in complaints(trace)[0]


def test_energy_agrees_with_a_model(nv, script):
    rng, period, uuid = random.Random(3), 100, "12345678-0000"
    sampler, worker = (script.process(pid).thread(pid) for pid in (1, 2))
    for thread, device in [(sampler, 5), (worker, 0)]:
        thread.event(11, {"at": 0}, 1, 1, uuid, at=(10, device))
    rate, total = {}, 1e6  # joules in each nanosecond that was measured
    times = [t for t in range(1000, 20_000, period) if not 8000 < t < 11_000]
    for time in times:
        sampler.sample(time, "energy", total, "J", 5, "NVML")
        sampler.sample(time + 30, "energy", total, "J", 5, "NVML")
        joules = rng.randrange(1, 50)
        total += joules
        if time + period in times:
            rate |= dict.fromkeys(range(time, time + period), joules / period)
    spans = [
        (rng.randrange(2, 22_000), rng.randrange(1, 900), rng.choice("abc")) for _ in range(60)
    ]
    spans += [(9000, 500, "gap"), (10, 50, "early")]
    open_at = {}
    for tid, (start, length, name) in enumerate(spans, 10):
        script.process(2 + tid).thread(tid).event(11, {"at": 0}, 1, 1, uuid, at=(10, 0)).range(
            start, start + length, name
        )
        open_at.setdefault(name, set()).update(range(start, start + length))
    for row in nv.report("energy_sum", script.write()):
        moments = open_at.pop(row["Range"])
        known = [rate[moment] for moment in moments if moment in rate]
        found = [int(row[f"{column} (ns)"]) for column in ("Time", "Measured", "Resolution")]
        assert found == [len(moments), len(known), period]
        if known:
            assert float(row["Energy (J)"]) == pytest.approx(sum(known))
        else:
            assert not re.search(r"\d", row["Energy (J)"] + row["Power (W)"])
    assert not open_at
    assert [row["Range"] for row in nv.report("energy_sum", "--name", "b", "script.nvtl")] == ["b"]


METRICS = ["--gpu-metrics", "--gpu-metrics-interval", "2ms"]
RATES = {"DRAM read": 800e9, "DRAM write": 200e9, "L1 traffic": 1280e9, "L1 hit rate": 75}
L2_RATES = {"L2 traffic": 1600e9, "L2 hit rate": 60}


def busy(device=0):
    """Keeps the process alive until the double's log shows that sampling has begun."""
    script = Script().init().context(device=device).await_log("cuptiPmSamplingStart")
    return script.launch(device=device, ns=40_000_000).sleep(ms=50)


@needs_sampling
@pytest.mark.parametrize("chip", ["TU104", "GA100", "GA102", "AD102", "GH100", "GB100", "GB202"])
def test_the_real_library_configures_each_chip_in_one_pass(gpu, nv, chip):
    env = {"CUDA_DOUBLE_CHIP": chip, "CUDA_VISIBLE_DEVICES": "0,1"}
    trace = gpu.record(busy(1), env=env, flags=METRICS)
    old = chip in ("TU104", "GA100")
    wanted = RATES | ({} if old else L2_RATES)
    assert means(nv, trace) == pytest.approx({("1", name): v for name, v in wanted.items()})
    assert ["L2 hit rate" in text for text in complaints(trace)] == [True] * old
    assert [call[1] for call in gpu.calls()].count("cuptiPmSamplingDisable") == 1


@needs_sampling
@pytest.mark.parametrize(
    "env", [{}, {"CUDA_DOUBLE_PM_CLOCK": "wall"}, {"CUDA_DOUBLE_PM_OVERFLOW": 1}]
)
def test_samples_are_on_the_clock_of_the_trace(gpu, env):
    script = busy()
    if overflow := "CUDA_DOUBLE_PM_OVERFLOW" in env:
        script.await_log("cuptiPmSamplingStart", times=2).sleep(ms=20)
    trace = gpu.record(script, env=env, flags=METRICS)
    found, samples = events(trace), track(trace, "DRAM read")
    assert samples and all(abs(s.start - found.kernel[0].start) < 30e9 for s in samples)
    assert [loss.count for loss in found.loss] == [UNKNOWN] * overflow


@needs_sampling
@pytest.mark.parametrize(
    ("env", "remedy"),
    [
        ({"CUDA_DOUBLE_FAIL": "cuptiPmSamplingEnable=35"}, "NVreg_RestrictProfilingToAdminUsers=0"),
        ({"CUDA_DOUBLE_FAIL": "cuptiPmSamplingGetCounterAvailability=35"}, "CAP_SYS_ADMIN"),
        ({"CUDA_DOUBLE_FAIL": "cuptiPmSamplingEnable=7"}, "dcgmi profile --pause"),
        ({"CUDA_DOUBLE_CHIP": "GV100"}, "Turing or newer"),
        ({"CUDA_DOUBLE_CHIP": "GZ100"}, "a libcupti as new as the GPU"),
        ({"CUDA_DOUBLE_VERSION": 22}, "CUDA 12.6 or newer"),
    ],
)
def test_each_refusal_has_its_remedy_and_kernels_are_still_recorded(gpu, env, remedy):
    assert re.search(f"no --gpu-metrics: .*{remedy}", doctor(gpu, "cupti", **env))
    trace = gpu.record(Script().init().context().launch().sleep(ms=150), env=env, flags=METRICS)
    assert len(events(trace).kernel) == 1 and not events(trace).sample
    assert [remedy in text for text in complaints(trace)] == [True]


@needs_sampling
@pytest.mark.parametrize("ms", range(0, 150, 6))
def test_a_program_may_exit_while_the_sampler_opens(gpu, ms):
    script = Script().init().context().launch()
    script.await_log("cuptiPmSamplingGetCounterAvailability").sleep(ms=ms)
    trace = gpu.record(script, flags=METRICS)
    assert len(events(trace).kernel) == 1 and not complaints(trace)


@needs_sampling
def test_the_kernels_report_has_the_figures_of_kernels_that_hold_a_sample(gpu, nv):
    script = busy().launch("short", ns=1000).unified(value=4096, target=0).sleep(ms=20)
    trace = gpu.record(script, flags=METRICS)
    long, short = (
        [value for column, value in row.items() if re.match("DRAM|L[12] Hits", column)]
        for row in nv.report("kernels", trace)
    )
    assert [float(value) for value in long] == pytest.approx([800e9, 200e9, 75, 60])
    assert not re.search(r"\d", "".join(short))


@needs_sampling
def test_samples_on_an_unknown_clock_are_refused(gpu):
    trace = gpu.record(busy(), env={"CUDA_DOUBLE_PM_CLOCK": "other"}, flags=METRICS)
    assert not events(trace).sample and "unknown clock" in complaints(trace)[0]
    assert sum(loss.count for loss in events(trace).loss) >= 20


SPOILED = "zero zeros stale-start stale backward overflow-end overflow negative future"


@needs_sampling
@pytest.mark.parametrize("clock", [{}, {"CUDA_DOUBLE_PM_CLOCK": "wall"}], ids=["ours", "wall"])
@pytest.mark.parametrize("sort", SPOILED.split())
def test_a_sample_with_impossible_times_is_skipped(gpu, nv, sort, clock):
    env = {"CUDA_DOUBLE_PM_STAMP": sort, **clock}
    trace = gpu.record(busy(), env=env, flags=["--gpu-metrics", "--strict"])
    found, samples = events(trace), track(trace, "DRAM read")
    assert len(samples) >= 40 and all(abs(s.start - found.kernel[0].start) < 30e9 for s in samples)
    assert len({s.value for s in samples}) == 1
    assert means(nv, trace)["0", "DRAM read"] == pytest.approx(RATES["DRAM read"])
    assert sum("impossible times" in note.name for note in found.note) == 1 and not found.loss


@needs_sampling
def test_metrics_come_each_millisecond_with_a_note_on_the_gpus_clocks(gpu):
    first, second, *_ = track(gpu.record(busy(), flags=["--gpu-metrics"]), "DRAM read")
    assert second.start - first.start == 10**6
    assert any("locks the GPU's clocks" in note.name for note in events("t.nvtl").note)


@needs_sampling
def test_one_process_samples_a_shared_gpu_and_only_while_recording(gpu):
    script = Script().init().context().await_log("cuptiActivityFlushAll 1")  # the other's exit
    follower = Script().await_log("cuptiPmSamplingEnable").init().context().sleep(ms=150)
    trace = workers(gpu, [*METRICS, "--paused"], ("1", script), ("1", follower))
    functions = [call[1] for call in gpu.calls()]
    assert functions.count("cuptiPmSamplingEnable") == 1 and "cuptiPmSamplingStart" not in functions
    assert not complaints(trace)


def test_doctor_on_gpu_metrics(gpu):
    assert ("can be sampled" if SAMPLING else "build it with 12.6") in doctor(gpu, "cupti")


def test_the_example_compiles(nv):
    nvcc = cmake_value("nvcc_on_path")
    if not nvcc:
        pytest.skip("nvcc is not on the PATH")
    source = Path(__file__).parent.parent / "examples/cuda_memory.cu"
    execute([nvcc, "-Xcompiler=-Wall,-Werror", "-c", source])
