"""The time and the memory that importing a large Chrome JSON takes."""

import gzip
import os
import re
from pathlib import Path

from bench import processes
from bench.session import Failure, Session
from bench.table import Metric, Table

SIZE = Metric("JSON, MB", 0, spread=False)
SPEED = Metric("MB a CPU second", 0, spread=False)
RATIO = Metric("Elapsed, against md5sum", 1, target=3)
MEMORY = Metric("Peak MiB", 1, target=256, summary=max, spread=False)

BYTES_A_PAIR = 50  # so the default --pairs gives 1 GB
STEP = (
    '{{"ph":"X","cat":"kernel","name":"axpy","pid":0,"tid":7,"ts":{t}3.125,"dur":2.5,"args":'
    '{{"device":0,"stream":7,"correlation":{i},"grid":[64,1,1],"block":[256,1,1]}}}},\n'
    '{{"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":9,"tid":9,"ts":{t}1.5,'
    '"dur":1.25,"args":{{"correlation":{i}}}}},\n'
    '{{"ph":"X","cat":"user_annotation","name":"step {name}","pid":9,"tid":9,"ts":{t}0,"dur":9}},\n'
)
CASES = {"repeated names": 64, "a million names": 10**6}
REAL = "a PyTorch profile"
PROFILE = "kineto/rank0_sampled.json.gz"  # in NVTXLITE_TEST_DATA
ROUNDS = 3


def generate(path: Path, size: int, names: int) -> int:
    """Writes steps of a range, a launch and a kernel, latest first, and returns how many."""
    steps = 0
    with path.open("w") as file:
        size -= file.write('{"traceEvents":[\n')
        while size > 0:
            steps += 1
            size -= file.write(STEP.format(t=10**14 - steps, i=steps, name=steps % names))
        file.write('{"ph":"M","name":"process_name","pid":9,"args":{"name":"app"}}]}\n')
    return steps


def lengthen(source: Path, path: Path, size: int) -> int:
    """Repeats a profile's events, with later times and new ids, and returns how many times."""
    text = gzip.decompress(source.read_bytes()).decode()
    first = text.index("[", text.index('"traceEvents"')) + 1
    last = text.rindex("}", 0, text.rindex("]")) + 1
    parts = re.split(r'("(?:ts|correlation|External id|Ev Idx)": ?)(\d+)', text[first:last])
    numbers = [int(number) for number in parts[2::3]]
    copies = max(size // len(text), 1)
    with path.open("w") as file:
        file.write(text[:first])
        for copy in range(copies):
            parts[2::3] = [str(number + copy * 10**7) for number in numbers]
            file.write("," * bool(copy) + "".join(parts))
        file.write(text[last:])
    return copies


def measure(session: Session, table: Table, label: str, profile: Path, trace: Path) -> None:
    hashing = processes.run(["md5sum", profile], {})
    usage = processes.run([session.nvtxlite, "import", "--force", "-o", trace, profile], {})
    megabytes = profile.stat().st_size / 1e6
    table.add(label, SIZE, megabytes)
    table.add(label, SPEED, megabytes / (usage.cpu_ns / 1e9))
    table.add(label, RATIO, usage.elapsed_ns / hashing.elapsed_ns)
    table.add(label, MEMORY, usage.peak_bytes / 2**20)


def run(session: Session) -> Table:
    table = Table("Importing Chrome JSON", [SIZE, SPEED, RATIO, MEMORY])
    profile, trace = session.folder / "profile.json", session.folder / "profile.nvtl"
    size = BYTES_A_PAIR * session.pairs
    for label, names in CASES.items():
        if session.only not in label:
            continue
        steps = generate(profile, size, names)
        measure(session, table, label, profile, trace)
        table.exempt.add((label, RATIO))  # their events are far smaller than PyTorch's
        info = session.info(trace)
        counts = [info["ranges"], info["cuda_calls"], info["kernels"]]
        if counts != [steps] * 3:
            raise Failure(f"{label}: the trace has {counts} of {steps} ranges, calls and kernels")

    if "NVTXLITE_TEST_DATA" not in os.environ:
        table.notes.append(f"Set NVTXLITE_TEST_DATA to measure {REAL}.")
    elif session.only in REAL:
        source = Path(os.environ["NVTXLITE_TEST_DATA"]) / PROFILE
        kernels = lengthen(source, profile, size) * session.info(source)["kernels"]
        for _ in range(ROUNDS):
            measure(session, table, REAL, profile, trace)
        if (found := session.info(trace)["kernels"]) != kernels:
            raise Failure(f"{REAL}: the trace has {found} of {kernels} kernels")
        usage = processes.run([session.nvtxlite, "report", "-r", "summary,hints", trace], {})
        table.add("reports on its trace", MEMORY, usage.peak_bytes / 2**20)
    return table
