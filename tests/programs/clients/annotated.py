"""Every way to annotate with the nvtx package."""

import threading

import nvtx


@nvtx.annotate("load", color="green", domain="data", category="io")
def load():
    with nvtx.annotate("decode", domain="data", payload=7):
        nvtx.mark("decoded", domain="data")


@nvtx.annotate()
def train():
    nvtx.push_range("forward")
    nvtx.pop_range()


def worker():
    for _ in range(25):
        load()


epoch = nvtx.start_range("epoch")
threads = [threading.Thread(target=worker) for _ in range(4)]
for thread in threads:
    thread.start()
for _ in range(30):
    train()
for thread in threads:
    thread.join()
nvtx.end_range(epoch)
