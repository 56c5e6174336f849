"""A Triton kernel, launched a known number of times."""

import torch
import triton
import triton.language as tl

from .common import LAUNCHES, claim
from .torch_common import DEVICE

BLOCKS, BLOCK = 4, 256


# Triton reads the annotations as types of its own, so the pointer has none.
@triton.jit
def add_one(pointer, size: tl.constexpr):  # type: ignore[no-untyped-def]
    places = pointer + tl.program_id(0) * size + tl.arange(0, size)
    tl.store(places, tl.load(places) + 1)


def main() -> None:
    values = torch.zeros(BLOCKS * BLOCK, device=DEVICE)
    add_one[(BLOCKS,)](values, size=BLOCK)
    torch.cuda.synchronize()
    with torch.cuda.nvtx.range("work"):
        for _ in range(LAUNCHES):
            add_one[(BLOCKS,)](values, size=BLOCK)
        torch.cuda.synchronize()
    assert values[-1].item() == 1 + LAUNCHES
    claim("work", kernels=LAUNCHES, named="add_one")


if __name__ == "__main__":
    main()
