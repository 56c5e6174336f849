"""What recording a push/pop pair costs, against reading the clock twice."""

import json
import platform
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench import peers, processes
from bench.session import Command, Failure, Recorder, Session, Skipped, modules, output_of
from bench.table import Metric, Table

PAIRS = Metric("Pairs", 0, spread=False)
FLOOR = Metric("Floor, ns", 1)
THREAD = Metric("Thread, x floor", 2, target=1.4)
CPU = Metric("All CPU, x floor", 2, target=4)
BYTES = Metric("Bytes a pair", 2, target=2, spread=False)
MEMORY = Metric("Peak MiB", 1, target=64, summary=max, spread=False)

MEMORY_ROUNDS = 3
# The names that each loop of programs/pairs.c uses in turn.
NAMES = {
    "literal": ["work"],
    "registered": ["work"],
    "run-time": [f"step {number}" for number in range(64)],
}


@dataclass(frozen=True)
class Case:
    recorder: Recorder
    loop: str
    pairs: int

    @property
    def label(self) -> str:
        return f"{self.recorder.label}, {self.loop}"

    def prepare(self, session: Session) -> Command:
        """Removes the last run's file, whose counts must not be taken for this one's."""
        self.recorder.output.unlink(missing_ok=True)
        program = session.compile("pairs", *self.recorder.libraries)
        return [*self.recorder.launcher, program, self.loop, str(self.pairs)]

    def verify(self) -> None:
        names, counts = NAMES[self.loop], self.recorder.counts()
        expected = {
            name: len(range(i, self.pairs, len(names)))
            for i, name in enumerate(names[: self.pairs])
        }
        if counts != expected:
            raise Failure(
                f"{self.label}: the file has {sum(counts.values()):,} ranges with {len(counts)} "
                f"names, unlike the program's {self.pairs:,} with {len(expected)}"
            )


def own_recorders(session: Session, arena: Path) -> list[Recorder]:
    trace = session.folder / "pairs.nvtl"

    def counts() -> dict[str, int]:
        report = json.loads(
            output_of(session.nvtxlite, "report", "-r", "nvtx_sum", "-f", "json", trace)
        )
        if report["dropped"] != 0 or report["dropped_unknown"] or report["open_ranges"]:
            raise Failure(
                f"the trace is not complete:\n{output_of(session.nvtxlite, 'info', trace)}"
            )
        rows = report["reports"][0]["tables"][0]["rows"]
        return {row["Range"].removeprefix(":"): row["Instances"] for row in rows}

    env = {"NVTXLITE_OUTPUT": str(trace), "NVTXLITE_ARENA_DIR": str(arena)}
    injection = {"NVTX_INJECTION64_PATH": str(session.prefix / "lib/libnvtxlite.so")}
    return [
        Recorder(
            "run", trace, counts, launcher=[session.nvtxlite, "run", "-r", "none", "--"], env=env
        ),
        Recorder("linked", trace, counts, libraries=["-lnvtxlite"], env=env),
        Recorder("injected", trace, counts, env=env | injection),
    ]


def floor_loop() -> str:
    """The cheapest clock that is safe here: the CPU's counter, if the kernel trusts it."""
    source = Path("/sys/devices/system/clocksource/clocksource0/current_clocksource")
    counter = {"x86_64": "tsc", "aarch64": "arch_sys_counter"}.get(platform.machine())
    trusted = source.exists() and source.read_text().strip() == counter
    return "counter" if trusted else "clock_gettime"


def loop_ns(stdout: str) -> int:
    """A launcher may print more than the program's one line."""
    return next(int(line.split()[1]) for line in stdout.splitlines() if line.startswith("loop_ns"))


def measure_time(session: Session, case: Case, table: Table) -> None:
    command = case.prepare(session)
    bare = output_of(session.compile("pairs"), floor_loop(), str(case.pairs))
    floor = max(loop_ns(bare), 1)
    usage = processes.run(command, case.recorder.env)
    case.verify()
    table.add(case.label, PAIRS, case.pairs)
    table.add(case.label, FLOOR, floor / case.pairs)
    table.add(case.label, THREAD, loop_ns(usage.stdout) / floor)
    table.add(case.label, CPU, usage.cpu_ns / floor)
    table.add(case.label, BYTES, case.recorder.output.stat().st_size / case.pairs)


def measure_memory(session: Session, case: Case, table: Table, arena: Path) -> None:
    peak = processes.peak_memory(case.prepare(session), case.recorder.env, arena)
    case.verify()
    table.add(case.label, MEMORY, peak / 2**20)


def run(session: Session) -> Table:
    clock = "the CPU's counter" if floor_loop() == "counter" else "clock_gettime"
    table = Table(
        f"Empty push/pop pairs on one thread: median (lowest-highest) of {session.rounds}. "
        f"The floor is two reads of {clock}.",
        [PAIRS, FLOOR, THREAD, CPU, BYTES, MEMORY],
    )
    others: list[Recorder] = []
    for name, peer in modules(peers).items():
        try:
            others += peer.recorders(session)
        except Skipped as reason:
            table.notes.append(f"Skipped {name}: {reason}")

    with tempfile.TemporaryDirectory(prefix="nvtxlite-bench-", dir="/dev/shm") as arena:
        cases = [
            Case(recorder, loop, max(session.pairs // recorder.slowdown, 1))
            for recorder in own_recorders(session, Path(arena)) + others
            for loop in NAMES
        ]
        cases = [case for case in cases if session.only in case.label]
        if not cases:
            raise Failure(f"no case has '{session.only}' in its label; try 'linked, literal'")
        table.peers = {case.label for case in cases if case.recorder in others}
        # Every round visits every case, so that a slow spell of the machine falls on them all.
        for number in range(session.rounds):
            print(f"record: round {number + 1} of {session.rounds}", file=sys.stderr)
            for case in cases:
                if number < (1 if case.label in table.peers else MEMORY_ROUNDS):
                    measure_memory(session, case, table, Path(arena))
                measure_time(session, case, table)
    table.notes.append("Every file held exactly the program's ranges.")
    return table
