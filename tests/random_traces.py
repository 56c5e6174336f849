"""Seeded traces with every kind of event, awkward names, and the ways in which one can be short."""

import random
import struct

from scripted import UNKNOWN, Script

NAMES = ["step 1", "step 2", "load", "", 'a,"b"\n', "=sum", "naïve", b"bad\xff", b"bad\xfe"]
PAYLOADS = [
    {},
    {},
    {"payload_type": 1, "payload": 7},
    {"payload_type": 1, "payload": 2**64 - 2},
    {"payload_type": 2, "payload": -(2**53) - 1},
    {"payload_type": 3, "payload": struct.unpack("=Q", struct.pack("=d", 0.1))[0]},
]


def fill_thread(rng, thread, steps, counters):
    time, count, stack = rng.randrange(1, 1000), 0, []
    for number in range(1000 * thread.tid + 1, 1000 * thread.tid + steps):
        time += rng.choice([1, 5, rng.randrange(1, 3000), rng.randrange(1, 10**7)])
        count += rng.randrange(100)
        name, domain = rng.choice(NAMES), rng.choice(["", "", "io"])
        read = {"counter_names": counters, "counters": count} if counters else {}
        span = time + 3, time + 3 + rng.randrange(1, 5000)
        work = {"correlation": number, "device": rng.randrange(2), "stream": 7}
        action = rng.randrange(12)
        if action < 3 and len(stack) < 3:
            thread.push(time, name, domain=domain, **rng.choice(PAYLOADS), **read)
            stack.append(domain)
        elif action < 7 and stack:
            thread.pop(time, domain=stack.pop(), **read)
        elif action == 7:
            thread.start(time, number, name, domain=domain)
            time += rng.randrange(5000)
            if rng.random() < 0.9:
                thread.end(time, number, domain=domain)
        elif action == 8:
            thread.launch(time, number)
            thread.kernel(*span, rng.choice(["_Z1kv", "gemm"]), grid=(4, 2, 1), **work)
        elif action == 9:
            size = rng.choice([UNKNOWN, 4096, rng.randrange(10**9)])
            thread.api(time, time + 2, "cudaMemcpy", correlation=number, tid=thread.tid)
            rng.choice([thread.memcpy, thread.memset])(*span, bytes=size, copy_kind=1, **work)
        elif action == 10:
            thread.sample(time, "depth", rng.choice([3, -4, 0.5])).os_call(*span, "read")
        else:
            thread.mark(time, name, domain=domain, **rng.choice(PAYLOADS))


def random_trace(nv, seed, path="random.nvtl", steps=300, host="host"):
    rng = random.Random(seed)
    script = Script(nv)
    for pid in range(1, rng.randint(2, 3)):
        process = script.process(pid, host=host, wall_offset=10**18)
        for tid in range(1, rng.randint(2, 4)):
            fill_thread(rng, process.thread(tid), steps, rng.choice([None, "cycles", "misses"]))
    return script.write(path)
