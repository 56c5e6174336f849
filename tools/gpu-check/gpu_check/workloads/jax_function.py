"""A function compiled by XLA, called a known number of times."""

import ctypes
import os
from typing import Any

import jax
import jax.numpy as jnp

from .common import LAUNCHES, claim, skip


@jax.jit
def step(matrix: Any) -> Any:
    return jnp.tanh(matrix @ matrix)


def main() -> None:
    if jax.default_backend() == "cpu":
        skip(f"JAX {jax.__version__} finds no GPU")
    # JAX has no NVTX API of its own, but the recorder exports the functions.
    recorder = os.getenv("NVTX_INJECTION64_PATH")
    nvtx = ctypes.CDLL(recorder) if recorder else None
    matrix = step(jnp.ones((256, 256))).block_until_ready()
    if nvtx:
        nvtx.nvtxRangePushA(b"work")
    for _ in range(LAUNCHES):
        matrix = step(matrix)
    matrix.block_until_ready()
    if nvtx:
        nvtx.nvtxRangePop()
    claim("work", least_kernels=LAUNCHES)


if __name__ == "__main__":
    main()
