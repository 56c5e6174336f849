"""What the workloads that use PyTorch share. Importing it skips them if PyTorch has no GPU."""

import torch

from .common import LAUNCHES, claim, skip

if not torch.cuda.is_available():
    skip(f"PyTorch {torch.__version__} finds no GPU")

DEVICE = "cuda"


def add_ones(name: str) -> None:
    """A range with a known number of kernels."""
    values = torch.zeros(1024, device=DEVICE)
    torch.cuda.synchronize()
    with torch.cuda.nvtx.range(name):
        for _ in range(LAUNCHES):
            values.add_(1)
        torch.cuda.synchronize()
    assert values[0].item() == LAUNCHES
    claim(name, kernels=LAUNCHES)
