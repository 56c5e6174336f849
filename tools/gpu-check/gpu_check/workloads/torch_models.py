"""torch_models eager|compiled|graphs [--profile], or dataloader, or profiler."""

from __future__ import annotations

import json
import sys
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, Callable, Iterator

import torch

from .common import LAUNCHES, claim
from .torch_common import DEVICE, add_ones

STEPS, WARM_STEPS = 10, 3
BATCH, WIDTH = 32, 256


@contextmanager
def profiled(name: str, more: str = "") -> Iterator[None]:
    """Prints how many kernels torch.profiler finds, and keeps its trace."""
    activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=activities) as profile:
        time.sleep(0.1)  # it drops kernels that its clock puts just outside the profile
        yield
        time.sleep(0.1)
    profile.export_chrome_trace("torch-profiler.json")
    events = json.loads(Path("torch-profiler.json").read_bytes())["traceEvents"]
    kernels = sum(event.get("cat") == "kernel" for event in events)
    print(f"profiled={name} kernels={kernels} {more}")


def new_model() -> Any:
    torch.manual_seed(0)
    layers = torch.nn.Linear(WIDTH, WIDTH), torch.nn.GELU(), torch.nn.Linear(WIDTH, WIDTH)
    return torch.nn.Sequential(*layers).to(DEVICE)


def training_step(model: Any) -> Callable[[], None]:
    batch = torch.randn(BATCH, WIDTH, device=DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

    def step() -> None:
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    return step


def graph_replay() -> Any:
    model, batch = new_model(), torch.randn(BATCH, WIDTH, device=DEVICE)
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.no_grad():
        with torch.cuda.stream(side):  # cuBLAS must have started before a capture
            for _ in range(WARM_STEPS):
                model(batch)
        torch.cuda.current_stream().wait_stream(side)
        with torch.cuda.graph(graph):
            output = model(batch)

    def step() -> Any:
        graph.replay()
        return model, batch, output  # the graph uses their memory, so they must outlive it

    return step


def run_steps(step: Callable[[], object], profile: bool) -> None:
    for _ in range(WARM_STEPS):
        step()
    torch.cuda.synchronize()
    with profiled("steps") if profile else nullcontext(), torch.cuda.nvtx.range("steps"):
        for _ in range(STEPS):
            step()
        torch.cuda.synchronize()
    claim("steps", least_kernels=STEPS)


class Samples:
    def __len__(self) -> int:
        return STEPS * BATCH

    def __getitem__(self, index: int) -> Any:
        with torch.cuda.nvtx.range("load"):
            return torch.full((WIDTH,), float(index))


def load_in_workers() -> None:
    total = torch.zeros(BATCH, WIDTH, device=DEVICE)  # starts CUDA before the workers are forked
    loader = torch.utils.data.DataLoader(
        Samples(), BATCH, num_workers=2, pin_memory=True, multiprocessing_context="fork"
    )
    for batch in loader:
        with torch.cuda.nvtx.range("consume"):
            total.add_(batch.to(DEVICE, non_blocking=True))
    torch.cuda.synchronize()
    claim("load", instances=STEPS * BATCH)
    claim("consume", kernels=STEPS, copies=STEPS, bytes=STEPS * BATCH * WIDTH * 4)


def profile_in_the_middle() -> None:
    add_ones("before")
    values = torch.zeros(1024, device=DEVICE)
    torch.cuda.synchronize()
    with profiled("during", f"launched={LAUNCHES}"), torch.cuda.nvtx.range("during"):
        for _ in range(LAUNCHES):
            values.add_(1)
        torch.cuda.synchronize()
    claim("during", kernels=LAUNCHES, may_be_lost=1)
    time.sleep(1)  # recording resumes a moment after the session
    add_ones("after")


def main(mode: str, profile: bool) -> None:
    if mode == "dataloader":
        load_in_workers()
    elif mode == "profiler":
        profile_in_the_middle()
    elif mode == "graphs":
        run_steps(graph_replay(), profile)
    else:
        model = new_model()
        run_steps(training_step(torch.compile(model) if mode == "compiled" else model), profile)


if __name__ == "__main__":
    main(sys.argv[1], "--profile" in sys.argv)
