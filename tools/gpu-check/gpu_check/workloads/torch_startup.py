"""torch_startup worker|after-cuda: PyTorch, imported at an awkward moment."""

import ctypes
import multiprocessing
import sys

from .common import skip


def work() -> None:
    from .torch_common import add_ones

    add_ones("work")


def main(mode: str) -> None:
    if mode == "worker":
        worker = multiprocessing.get_context("fork").Process(target=work)
        worker.start()
        worker.join()
        sys.exit(worker.exitcode)
    if ctypes.CDLL("libcuda.so.1").cuInit(0):
        skip("cuInit fails")
    work()


if __name__ == "__main__":
    main(sys.argv[1])
