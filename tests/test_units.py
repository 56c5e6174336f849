"""The viewer spells times, sizes and rates as the command does."""

import random
import subprocess

from clients import node_with
from harness import BUILD, ROOT

VIEWER = """
import { readFileSync } from "node:fs";
import { showValue } from "./units";
for (const line of readFileSync(0, "utf8").split("\\n"))
  console.log(["(ns)", "(bytes)", "(bytes/s)"].map((unit) => showValue(unit, +line)).join("|"));
"""


def output(command, text, **options):
    return subprocess.check_output(command, input=text, text=True, **options)


def numbers():
    """Around each change of unit or precision, exact halves, and others of every size."""
    rng = random.Random(1)
    for unit in [step**power for step in (1000, 1024) for power in range(5)]:
        for edge in (1, 9.995, 99.95, 999.5, 1023.5):
            yield from (edge * unit + offset for offset in (-1, 0, 1))
        yield from (rng.randrange(8 * 200) * unit / 8 for _ in range(200))
    for _ in range(3000):
        yield rng.choice([1, 1, -1]) * rng.choice([float, round])(10 ** rng.uniform(0, 18))


def test_the_viewer_and_the_command_agree():
    node = node_with("esbuild")
    bundle = [ROOT / "node_modules/.bin/esbuild", "--bundle", "--platform=node"]
    script = output(bundle, VIEWER, cwd=ROOT / "tools/viewer")
    text = "\n".join(map(repr, [1536, *numbers()]))
    expected = output([BUILD / "tests/format_units"], text).splitlines()
    assert expected[0] == "1.54 us|1.50 KiB|1.54 kB/s"
    assert output([node, "-e", script], text).splitlines() == expected
