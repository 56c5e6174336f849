"""The memory that importing a large Chrome JSON takes."""

from pathlib import Path

from bench import processes
from bench.session import Failure, Session
from bench.table import Metric, Table

SIZE = Metric("JSON, MB", 0, spread=False)
SPEED = Metric("MB a CPU second", 0, spread=False)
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


def run(session: Session) -> Table:
    table = Table("Importing Chrome JSON", [SIZE, SPEED, MEMORY])
    profile, trace = session.folder / "profile.json", session.folder / "profile.nvtl"
    for label, names in CASES.items():
        if session.only not in label:
            continue
        steps = generate(profile, BYTES_A_PAIR * session.pairs, names)
        usage = processes.run([session.nvtxlite, "import", "--force", "-o", trace, profile], {})
        info = session.info(trace)
        counts = [info["ranges"], info["cuda_calls"], info["kernels"]]
        if counts != [steps] * 3:
            raise Failure(f"{label}: the trace has {counts} of {steps} ranges, calls and kernels")
        megabytes = profile.stat().st_size / 1e6
        table.add(label, SIZE, megabytes)
        table.add(label, SPEED, megabytes / (usage.cpu_ns / 1e9))
        table.add(label, MEMORY, usage.peak_bytes / 2**20)
    return table
