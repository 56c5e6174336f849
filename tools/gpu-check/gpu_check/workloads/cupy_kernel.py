"""A CuPy kernel, launched a known number of times, and a copy of its result."""

import cupy
from cupyx.profiler import time_range

from .common import LAUNCHES, claim, skip

BLOCK = 256
SOURCE = 'extern "C" __global__ void add_one(float *values) { values[threadIdx.x] += 1; }'


def main() -> None:
    if not cupy.cuda.is_available():
        skip(f"CuPy {cupy.__version__} finds no GPU")
    add_one = cupy.RawKernel(SOURCE, "add_one")
    values = cupy.zeros(BLOCK, dtype=cupy.float32)
    add_one((1,), (BLOCK,), (values,))
    cupy.cuda.runtime.deviceSynchronize()
    with time_range("work"):
        for _ in range(LAUNCHES):
            add_one((1,), (BLOCK,), (values,))
        result = values.get()
    assert result[-1] == 1 + LAUNCHES
    claim("work", kernels=LAUNCHES, named="add_one", copies=1, bytes=result.nbytes)


if __name__ == "__main__":
    main()
