"""A trace is safe to share: nothing of the environment reaches it, or what is made from it."""

import re
from pathlib import Path

import format_reader
import pytest
from cuda_double import Script
from harness import BUILD, execute

SECRET = {"MADE_UP_4f9c_NAME": "made-up-4f9c-value"}


def leaks(data):
    return [text for text in (*SECRET, *SECRET.values()) if text.encode() in data]


def check_everything_made_from(nv, trace, name):
    """`name` is a range's. Finding it proves that each form is searched as readable text."""
    raw = trace.read_bytes()
    made = {"trace": raw + b"".join(body for _, _, body in format_reader.chunks(raw))}
    refusal = nv("export", "-o", "no-suffix", trace, status=2).stderr
    for form in set(re.search(r"one of (\S+)", refusal)[1].split(",")) - {"folded"}:  # no samples
        nv("export", "-f", form, "-o", form, trace, env=SECRET)
        made[form] = Path(form).read_bytes()
    reports = ",".join(line.split()[0] for line in nv("report", "-r", "list").stdout.splitlines())
    commands = [["info", "-f", "json"], ["report", "-f", "json", "-r", reports]]
    made["text"] = "".join(nv(*words, trace, env=SECRET).stdout for words in commands).encode()
    for form, data in made.items():
        assert name.encode() in data, form
        assert not leaks(data), form


@pytest.mark.parametrize("way", ["run", "injected"])
def test_with_stacks_and_counters(nv, way):
    env = SECRET | {"NVTXLITE_STACKS": 1, "NVTXLITE_COUNTERS": "perf::TASK-CLOCK"}
    if way == "run":
        nv.record(BUILD / "examples/domains", env=env)
    else:
        env |= {"NVTX_INJECTION64_PATH": nv.library, "NVTXLITE_OUTPUT": "t"}
        execute([BUILD / "examples/domains"], env=env)
    check_everything_made_from(nv, Path("t.nvtl"), "request")


@pytest.mark.parametrize("way", ["run", "linked"])
def test_with_gpu_work_and_a_child(gpu, nv, way):
    script = Script().init().push("request").launch().fork("child").pop()
    check_everything_made_from(nv, gpu.record(script, way, env=SECRET), "request")
