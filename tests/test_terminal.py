"""Progress bars and colour: a terminal gets them, and nothing else does."""

import json
import os
import re
import shutil
import time
from pathlib import Path

import clients
import pytest
from scripted import Script
from terminal import Terminal, left_on_screen, shown

AT_ONCE = {"NVTXLITE_PROGRESS_DELAY": "0"}
NEVER = {"NVTXLITE_PROGRESS_DELAY": "100h"}
BAR = r"\r *(\d+)% \[([#.]{30})\] ([^\x1b]*)\x1b\[K"
RED, GREEN, YELLOW = "\x1b[31m", "\x1b[32m", "\x1b[33m"


def write(nv, path, **durations):
    script = Script(nv)
    thread, now = script.process().thread(1), 0
    for name, duration in [*durations.items()] * 30:
        thread.range(now, now + duration, name)
        now += duration
    thread.note(now, "look here", severity=1)
    return script.write(path)


@pytest.fixture(scope="module")
def long_trace(nv, tmp_path_factory):
    """Each flush ends a chunk."""
    path = tmp_path_factory.mktemp("long") / "long.nvtl"
    turns = ["sh", "-c", 'for i in 1 2 3 4; do "$0" plain 8000; "$1" ctl $PPID flush; done']
    return nv.record(*turns, nv.build("nvtx/steps.c"), nv.command, output=path)


@pytest.fixture
def profile():
    events = [{"ph": "X", "name": "a", "pid": 1, "tid": 1, "ts": i, "dur": 1} for i in range(20000)]
    Path("p.json").write_text(json.dumps(events))
    return "p.json"


@pytest.mark.parametrize(
    "arguments",
    ["report", "report -r nvtx_sum -f csv", "info", "export -o o.pftrace", "cut --from 1us -o o"],
)
def test_a_bar_rises_and_leaves_nothing_behind(nv, long_trace, arguments):
    command = [nv.command, *arguments.split(), long_trace]
    text, plain = shown(command, AT_ONCE), shown(command, NEVER)
    first = [(int(n), cells) for n, cells, label in re.findall(BAR, text) if label == "reading"]
    assert len(first) > 1 and first == sorted(set(first))
    assert all(abs(cells.count("#") - 0.3 * percent) <= 1 for percent, cells in first)
    assert left_on_screen(text) == plain and "\r" not in plain


@pytest.mark.parametrize("arguments", ["export -o o.pftrace", "merge -o o"])
def test_later_passes_are_numbered(nv, long_trace, arguments):
    text = shown([nv.command, *arguments.split(), long_trace], AT_ONCE)
    assert "reading, pass 2" in text and "% [" not in left_on_screen(text)


@pytest.mark.parametrize("arguments", ["import -o o", "report"])
def test_an_import(nv, profile, arguments):
    command = [nv.command, *arguments.split(), profile]
    text = shown(command, AT_ONCE)
    assert "] importing" in text and left_on_screen(text) == shown(command, NEVER)


def test_an_error_replaces_the_bar(nv, profile):
    Path(profile).write_text(Path(profile).read_text()[:-1] + ", ?]")
    text = shown([nv.command, "import", "-o", "o", profile], AT_ONCE | {"NO_COLOR": "1"}, status=2)
    assert "] importing" in text and left_on_screen(text).startswith("nvtxlite: ")


def test_the_viewers_index(nv, long_trace):
    clients.node_with("esbuild")
    with Terminal([nv.command, "view", "--no-browser", long_trace], AT_ONCE) as terminal:
        terminal.read(until=r"(?s)(?=.*\] reading).*Ctrl-C stops")
        terminal.process.terminate()
        lines = left_on_screen(terminal.read()).split("\n")
    assert [line[:4] for line in lines] == ["http", "From", "Ctrl", ""]


def test_the_default_delay_passes(nv, long_trace):
    """The export waits for its reader, who takes longer than the delay."""
    os.mkfifo("o.csv")
    with Terminal([nv.command, "export", "-o", "o.csv", long_trace]) as terminal:
        with open("o.csv", "rb") as output, open(os.devnull, "wb") as nowhere:
            time.sleep(0.6)
            shutil.copyfileobj(output, nowhere)
        assert re.search(BAR, terminal.read())


def test_a_narrow_terminal(nv, long_trace):
    text = shown([nv.command, "info", long_trace], AT_ONCE, on=["stderr"], columns=20)
    assert max(map(len, text.replace("\x1b[K", "").split("\r"))) == 19


def test_no_bar_where_it_would_be_in_the_way(nv, long_trace):
    assert "\r" not in nv("report", long_trace, env=AT_ONCE).stderr
    info = [nv.command, "info", long_trace]
    assert "\r" not in shown(info, AT_ONCE, on=["stdout"])
    assert "\r" not in shown(info, AT_ONCE | {"TERM": "dumb"})
    export = ["sh", "-c", '"$0" export -f csv -o - "$1" | tail -n 1', nv.command, long_trace]
    assert "\r" not in shown(export, AT_ONCE)
    for end, drawn in [("", True), ("& wait", False)]:
        job = ["bash", "-mc", f'"$@" {end}', "bash", *info]
        assert ("] reading" in shown(job, AT_ONCE, on=["stdin", "stderr"])) == drawn


def test_colour_only_repeats_the_words(nv):
    before = write(nv, "a.nvtl", up=200_000, down=400_000, even=200_000)
    after = write(nv, "b.nvtl", up=400_000, down=200_000, even=200_000)
    for arguments, status, coloured in [
        (["diff", before, after], 0, [RED + "slower", GREEN + "faster"]),
        (["report", before], 0, [YELLOW + "warning: look here"]),
        (["report", "-f", "csv", before], 0, [YELLOW + "warning: look here"]),
        (["report", "missing"], 2, [RED + "nvtxlite:"]),
        (["diff", "-f", "markdown", before, after], 0, []),
    ]:
        command = [nv.command, *arguments]
        text = shown(command, NEVER, status)
        assert set(re.findall(r"(\x1b\[3\dm[^\x1b]*)\x1b\[m", text)) == set(coloured)
        for refusal in ({"NO_COLOR": "1"}, {"TERM": "dumb"}):
            assert shown(command, NEVER | refusal, status) == re.sub(r"\x1b\[\d*m", "", text)
        piped = nv(*arguments, status=status)
        assert "\x1b" not in piped.stdout + piped.stderr
