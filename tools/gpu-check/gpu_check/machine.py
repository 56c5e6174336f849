"""What the machine has: a GPU, a libcupti, frameworks, and what `nvtxlite doctor` says."""

from __future__ import annotations

import json
import os
import platform
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from .check import Context, Findings, Skipped

FACTS = "facts.json"
PROBE_LIMIT_S = 30

# Both run in another process: CUDA must not start in the one that the checks are forked from, and
# the frameworks may belong to another Python.
ASK_DRIVER = """
import ctypes, sys
try:
    driver = ctypes.CDLL("libcuda.so.1")
except OSError:
    sys.exit("the NVIDIA driver (libcuda.so.1) is absent")
count = ctypes.c_int()
error = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
if error or not count.value:
    sys.exit("the NVIDIA driver finds no device (CUDA result %d)" % error)
"""
ASK_PYTHON = """
import glob, importlib.metadata, importlib.util, json, sys
names = ("torch", "jax", "triton", "cupy", "nvidia-cuda-cupti", "nvidia-cuda-runtime")
packages = {d.metadata["Name"]: d.version for d in importlib.metadata.distributions()}
patterns = [glob.escape(folder) + "/nvidia/*/lib/libcupti.so.*" for folder in sys.path if folder]
print(json.dumps({
    "python": sys.version,
    "modules": [name for name in names[:4] if importlib.util.find_spec(name)],
    "packages": {n: v for n, v in packages.items() if n and n.lower().startswith(names)},
    "wheel_cuptis": [path for pattern in patterns for path in glob.glob(pattern)],
}))
"""


def why_no_gpu() -> str:
    """Empty if there is one. A driver that is slow to answer is left to the checks' limits."""
    probe = subprocess.Popen([sys.executable, "-c", ASK_DRIVER], stderr=subprocess.PIPE, text=True)
    try:
        errors = probe.communicate(timeout=PROBE_LIMIT_S)[1]
    except subprocess.TimeoutExpired:
        probe.kill()
        return ""
    return errors.strip() if probe.returncode == 1 else ""


def facts(context: Context) -> dict[str, Any]:
    path = context.scratch / FACTS
    return dict(json.loads(path.read_text())) if path.exists() else {}


def doctor_line(output: str, subject: str) -> str:
    """What follows the subject in doctor's output: "ok" or "no", and the explanation, unwrapped."""
    found = re.search(rf"^{subject} +(.*(?:\n +.*)*)", output, re.MULTILINE)
    return " ".join(found[1].split()) if found else ""


def libcupti(context: Context) -> str:
    """The one that nvtxlite finds by itself, or else the newest of a Python wheel."""
    known = facts(context)
    line = doctor_line(known.get("doctor", ""), "cupti")
    found = re.search(r"^ok .*? and (/.*?libcupti\.so[.\d]*)", line)
    if found:
        return found[1]
    if known.get("wheel_cuptis"):
        return str(max(known["wheel_cuptis"], key=os.path.basename))
    if not line:
        return ""  # doctor failed, so leave the search to the recorder
    raise Skipped(f"no libcupti; set NVTXLITE_CUPTI_LIBRARY to one. doctor says: {line}")


def native_env(context: Context) -> dict[str, str]:
    """For recording a program that, unlike a framework, brings no libcupti."""
    path = libcupti(context)
    by_itself = path in facts(context).get("doctor", "")
    return {} if by_itself else {"NVTXLITE_CUPTI_LIBRARY": path}


def first_match(path: str, pattern: str) -> str:
    with suppress(OSError):
        found = re.search(pattern, Path(path).read_text(), re.MULTILINE)
        return found[1] if found else ""
    return ""


def check_machine(context: Context) -> Findings:
    """Describes the machine, its Python packages and what `doctor` says."""
    clocksource = "/sys/devices/system/clocksource/clocksource0/current_clocksource"
    known: dict[str, Any] = {}

    def learn(**news: Any) -> None:
        known.update(news)
        for folder in context.scratch, Path():
            (folder / FACTS).write_text(json.dumps(known, indent=1))

    def output_of(*command: str | Path, **env: str) -> str:
        try:
            return context.run(command, env, timeout=15).output
        except (OSError, subprocess.TimeoutExpired) as error:
            print(error)
            return ""

    learn(
        kernel=f"{platform.release()} {platform.version()} {platform.machine()}",
        system=first_match("/etc/os-release", r'^PRETTY_NAME="?([^"\n]*)'),
        libc=" ".join(platform.libc_ver()),
        cpu=first_match("/proc/cpuinfo", r"^model name\s*: (.*)"),
        cpu_flags=first_match("/proc/cpuinfo", r"^(?:flags|Features)\s*: (.*)"),
        cores=len(os.sched_getaffinity(0)),
        clocksource=first_match(clocksource, r"(\S+)"),
        perf_event_paranoid=first_match("/proc/sys/kernel/perf_event_paranoid", r"(\S+)"),
        root=os.geteuid() == 0,
        tools={name: shutil.which(name) for name in ("gcc", "clang", "nvcc")},
        nvtxlite=output_of(context.nvtxlite, "--version").strip(),
    )
    yield bool(known["nvtxlite"]), f"nvtxlite gives its version as '{known['nvtxlite']}'"
    learn(**json.loads(output_of(context.python, "-c", ASK_PYTHON) or "{}"))
    yield "modules" in known, f"{context.python} lists its packages"
    # With the GPUs hidden, doctor leaves their counters alone: trying those is the last check.
    learn(doctor=output_of(context.nvtxlite, "doctor", CUDA_VISIBLE_DEVICES=""))
    yield bool(doctor_line(known["doctor"], "cupti")), "doctor reports on CUPTI"
    query = "--query-gpu=name,driver_version,memory.total,compute_mode,mig.mode.current"
    learn(gpus=output_of("nvidia-smi", query, "--format=csv,noheader").splitlines())
    yield None, f"{'; '.join(known['gpus']) or 'nvidia-smi names no GPU'}"
    yield None, f"{known['cpu']}, {known['cores']} cores; {known['system']}; {known['kernel']}"
    packages = ", ".join(" ".join(package) for package in known.get("packages", {}).items())
    yield None, f"Python packages: {packages or 'no framework'}"
