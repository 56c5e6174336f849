"""Running the installed command, and building test programs against the installed library."""

import csv
import io
import json
import os
import re
import subprocess
from pathlib import Path

TESTS = Path(__file__).resolve().parent
ROOT = TESTS.parent
BUILD = Path(os.environ.get("NVTXLITE_BUILD", ROOT / "build")).resolve()


def cmake_value(name):
    """A variable from the build's CMake cache; "" when it is unset or was not found."""
    found = re.search(rf"^{name}:\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)
    return "" if not found or found[1].endswith("NOTFOUND") else found[1]


def execute(command, env=None, status=0, timeout=120, **options):
    """Runs a command with `env` added, and checks its exit status unless `status` is None."""
    result = subprocess.run(
        [str(word) for word in command],
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        timeout=timeout,
        check=False,
        **options,
    )
    assert status in (None, result.returncode), f"exit {result.returncode}: {result.stderr[-4000:]}"
    return result


def list_events(trace):
    """What the C reader finds in a trace; see programs/list_events.c."""
    return [
        json.loads(line)
        for line in execute([BUILD / "tests/list_events", trace]).stdout.splitlines()
    ]


class Installation:
    def __init__(self, prefix, programs):
        self.prefix = prefix
        self.command = prefix / "bin/nvtxlite"
        self.lib = prefix / "lib"
        self.library = self.lib / "libnvtxlite.so"
        self.link_flags = [f"-L{self.lib}", f"-Wl,-rpath,{self.lib}"]
        self._programs = programs
        self._built = {}

    def __call__(self, *arguments, **options):
        return execute([self.command, *arguments], **options)

    def build(self, source, *flags):
        """Compiles a file, named from tests/programs or absolutely, once for each set of flags."""
        key = (str(source), *map(str, flags))
        if key not in self._built:
            source = TESTS / "programs" / source
            output = self._programs / str(len(self._built)) / source.stem
            output.parent.mkdir(exist_ok=True)
            compiler = "c++" if source.suffix == ".cpp" else cmake_value("CMAKE_C_COMPILER")
            execute(
                [compiler, "-O1", "-g", "-pthread", "-D_GNU_SOURCE"]
                + cmake_value("CMAKE_C_FLAGS").split()  # carries the sanitizer, if any
                + [source, "-o", output, *self.link_flags, *flags, "-ldl"]
                # Last, since a toolkit has a Thrust of its own.
                + [f"-I{self.prefix}/include", f"-I{cmake_value('NVTX_INCLUDE_DIR')}"]
            )
            self._built[key] = output
        return self._built[key]

    def record(self, *command, flags=(), output="t.nvtl", **options):
        """Runs a program under `nvtxlite run`, printing no table, and returns its trace."""
        self("run", "-r", "none", "-o", output, *flags, "--", *command, **options)
        return Path(output)

    def info(self, *traces):
        return json.loads(self("info", "-f", "json", *traces).stdout)

    def report(self, name, *arguments):
        """The rows of a report, as dictionaries of CSV text."""
        text = self("report", "-r", name, "-f", "csv", *arguments).stdout
        return list(csv.DictReader(io.StringIO(text)))

    def counts(self, *traces):
        """Instances of each range, by nsys's label: domain, colon, name."""
        counts = {}
        for row in self.report("nvtx_sum", *traces):
            counts[row["Range"]] = counts.get(row["Range"], 0) + int(row["Instances"])
        return counts
