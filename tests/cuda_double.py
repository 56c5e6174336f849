"""Scripting the CUDA double (tests/cupti_double), and reading back what was recorded.

    def test_something(gpu):
        script = Script().init().push("step").launch("_Z4stepv", ns=500).pop()
        trace = gpu.record(script)

Any method of Script adds a line: a verb, a name and numbers. programs/cuda_player.c performs
those of the host, and cupti_double/cupti.c and records.c those of CUDA.
"""

from pathlib import Path
from types import SimpleNamespace

import pytest
from harness import BUILD, execute, list_events
from sanitizers import SANITIZED

FOLDER = BUILD / "tests/cupti_double"
UNKNOWN = 2**64 - 1
INFO, WARNING, FAILURE = range(3)

GPU_SLOTS = """correlation device context stream graph node grid grid_y grid_z block block_y block_z
    registers static_shared dynamic_shared local spelling bytes copy source target source_device
    target_device value"""
KINDS = {
    11: ("name", "type id handle"),
    16: ("note", "severity"),
    17: ("loss", "count"),
    18: ("device", "id major minor sms memory bandwidth l2 clock" + " _" * 8 + " uuid"),
    32: ("stall", ""),
    33: ("api", "correlation tid result driver"),
    34: ("kernel", GPU_SLOTS),
    35: ("memcpy", GPU_SLOTS),
    36: ("memset", GPU_SLOTS),
    37: ("sync", GPU_SLOTS),
    39: ("sample", "value unit gpu"),
    44: ("memory", GPU_SLOTS),
}


class Script:
    def __init__(self):
        self.lines = []

    def __getattr__(self, verb):
        def add(name="", **numbers):
            pairs = [f"{key}={value}" for key, value in numbers.items()]
            self.lines.append("\t".join([verb, str(name), *pairs]) + "\n")
            return self

        return add

    def launch(self, name="_Z4workv", **numbers):
        return self.api("cudaLaunchKernel_v7000").kernel(name, **numbers)

    def save(self, path="script.txt"):
        Path(path).write_text("".join(self.lines))
        return Path(path).resolve()


class Double:
    def __init__(self, nv):
        if not FOLDER.joinpath("lib/libcuda.so.1").exists():
            pytest.skip("this build found no CUPTI")
        self.nv = nv
        self.cupti = next(FOLDER.glob("lib/libcupti.so.*"))
        self.major = int(self.cupti.suffix[1:])
        self.env = {"LD_LIBRARY_PATH": FOLDER / "lib", "CUDA_DOUBLE_LOG": "cupti.log"}
        self.stdout = self.stderr = ""

    def player(self, *flags):
        return self.nv.build("cuda_player.c", *flags)

    def record(self, script, way="run", env=None, status=0, flags=()):
        """Plays a script by one of the ways in, and returns the trace. Keeps its output."""
        if SANITIZED and any(line.startswith("fork") for line in script.lines):
            pytest.skip("a sanitizer's allocator may be left locked by a fork beside the flusher")
        env = {**self.env, "NVTXLITE_OUTPUT": "t.nvtl", **(env or {})}
        command = [self.player("-lnvtxlite") if way == "linked" else self.player(), script.save()]
        if way == "run":
            command = [self.nv.command, "run", *flags, "--", *command]
        elif way != "linked":
            env[way] = self.nv.library  # the name of a variable
        result = execute(command, env=env, status=status)
        self.stdout, self.stderr = result.stdout, result.stderr
        return Path("t.nvtl")

    def calls(self):
        """The pid, function and argument of each call that the double replaced."""
        log = Path("cupti.log")
        return [line.split() for line in log.read_text().splitlines()] if log.exists() else []


def events(trace):
    """Lists of a trace's events, by the names in KINDS."""
    found = {kind: [] for kind, _ in KINDS.values()}
    for event in list_events(trace):
        if event["kind"] in KINDS:
            kind, names = KINDS[event["kind"]]
            fields = dict(zip(names.split(), event["slots"], strict=False))
            found[kind].append(SimpleNamespace(**(event | fields)))
    return SimpleNamespace(**found)


def complaints(trace):
    return [note.name for note in events(trace).note if note.severity != INFO]
