"""Random scripts that use every function of core NVTX, from several threads and binaries."""

import random

from harness import cmake_value
from nvtx_script import NAMERS, SYNC_STEPS, Attributes, Script, Wide

# Lengths lie on both sides of a word, a key of the name cache, and a wide string's stack room.
LENGTHS = [1, 7, 8, 15, 16, 22, 23, 24, 25, 100, 503, 504, 505, 3000]


class Generator(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.script = Script()
        self.texts = ["", "a", "größe", "日本語 🚀", 'x,"y"\n\t\x1b[0m']
        self.texts += ["n" * (size - 1) + last for size in LENGTHS for last in "01"]
        self.domains, self.strings, self.ranges = [None, None, 0], [], []
        self.syncs, self.resources = [], []

    def text(self):
        text = self.choice(self.texts) if self.random() < 0.8 else f"new {self.randrange(10**6)}"
        return Wide(text) if self.random() < 0.3 else text

    def message(self):
        return self.choice(self.strings) if self.strings and self.random() < 0.4 else self.text()

    def what(self):
        if self.random() < 0.5:
            return self.message()
        return Attributes(
            self.message(),
            category=self.choice([0, 0, 1, 2**32 - 1]),
            color=self.choice([None, None, 0, self.getrandbits(32)]),
            payload=(self.randrange(8), self.choice([0, 1 << 32, self.getrandbits(64)])),
            size=self.choice([48] * 20 + [8, 16, 24, 32, 40, 56]),
        )

    def take(self, items):
        return items.pop(self.randrange(len(items)))

    def step(self, lane):
        lane.part, lane.at_page_end = self.randrange(60), self.random() < 0.2
        domain, action = self.choice(self.domains), self.randrange(100)
        if action < 20:
            lane.push(self.what(), domain)
        elif action < 40:
            lane.pop(domain)
        elif action < 50:
            lane.mark(self.what(), domain)
        elif action < 60:
            self.ranges.append((lane.start(self.what(), domain), domain))
        elif action < 70 and self.ranges:
            lane.end(*self.take(self.ranges))
        elif action < 85:
            lane.name_object(self.choice(list(NAMERS)), self.randrange(4), self.text())
        else:
            self.manage(lane, domain)

    def manage(self, lane, domain):
        action = self.randrange(14)
        if action == 0:
            name = self.choice(["io", "net", "计算", ""])
            self.domains.append(lane.domain(self.choice([name, Wide(name)])))
            self.domains.append(None)
        elif action == 1:
            lane.destroy_domain(domain or 0)
        elif action == 2:
            self.strings.append(lane.register(self.text(), domain or 0))
        elif action in (3, 4):
            lane.name_category(self.randrange(3), self.text(), domain)
        elif action == 5:
            lane.name_thread(self.choice(self.script.lanes), self.text())
        elif action == 6:
            self.resources.append(lane.resource(self.getrandbits(47), self.message(), domain or 0))
        elif action == 7 and self.resources:
            lane.destroy_resource(self.take(self.resources))
        elif action == 8:
            self.syncs.append(lane.sync(self.message(), domain or 0))
        elif action == 9:
            lane.call("Initialize")
        elif self.syncs:
            step, sync = self.choice(list(SYNC_STEPS)), self.take(self.syncs)
            lane.sync_step(step, sync)
            self.syncs += [] if step == "Destroy" else [sync]


def random_script(seed, calls, threads=4):
    """The threads make their first calls at once, each from another binary."""
    generator = Generator(seed)
    main = generator.script.main
    # The stock headers read their tables with plain loads, so that is a race to the sanitizer.
    if "-fsanitize=thread" in cmake_value("CMAKE_C_FLAGS"):
        for main.part in range(4):
            main.mark("before the threads")
    lanes = [main] + [main.spawn() for _ in range(threads - 1)]
    for part, lane in enumerate(lanes):
        for other in lanes:
            lane.call("await", other.tid)
        lane.part = part
        lane.mark("first")
    for _ in range(calls):
        generator.step(generator.choice(lanes))
    for lane in lanes[1:]:
        main.join(lane)
    return generator.script
