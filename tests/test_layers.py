"""The one-way flow of docs/architecture.md, as the includes show it."""

import re

import pytest
from harness import ROOT

RECORDING = {"base", "record"}
FILE = {"base", "stream", "trace"}
# Readers of a live capture need the recorder's names and the drainer's list of chunks.
ANALYSIS = RECORDING | FILE | {"drain", "symbols", "analysis"}
MAY_INCLUDE = {
    "lib/base": {"base"},
    "lib/record": RECORDING,
    "lib/nvtx": RECORDING | {"nvtx"},
    "collectors": RECORDING | {"stream"},
    "lib/stream": {"base", "stream"},
    "lib/drain": RECORDING | FILE | {"drain"},
    "lib/trace": FILE | {"drain"},
    "lib/control": RECORDING | {"nvtx", "drain", "control"},
    "lib/symbols": {"base", "symbols"},
    "lib/analysis": ANALYSIS,
    "lib/convert": ANALYSIS | {"convert"},
    "lib/frame": ANALYSIS | {"convert", "frame"},
    "lib/view": ANALYSIS | {"convert", "view"},
}


@pytest.mark.parametrize("folder", MAY_INCLUDE)
def test_no_stage_includes_a_later_one(folder):
    included = {
        name: str(path)
        for path in (ROOT / folder).rglob("*.[ch]")
        for name in re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE)
    }
    assert "base" in included
    assert not {name: path for name, path in included.items() if name not in MAY_INCLUDE[folder]}
