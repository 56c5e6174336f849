"""An output takes a name and never an old file's contents, and takes a profile's only by force."""

import gzip
import os
from pathlib import Path

import pytest
from launching import TRACE, every_way, finish, meet

CHROME = b'{"traceEvents": [{"ph": "X", "name": "%s", "pid": 1, "tid": 1, "ts": 1, "dur": 2}]}'
FOREIGN = {
    "chrome": CHROME % b"old",
    "list": b' [\n {"ph": "X", "name": "old", "pid": 1, "tid": 1, "ts": 1, "dur": 2}]',
    "gzip": gzip.compress(CHROME % b"old"),
    "sqlite": b"SQLite format 3\0 and the rest",
    "nsys": b"NVIDIA Tegra Profiler Report 1",
    "script": b"#!/bin/sh\n",
}
WRITERS = {
    "merge": ["merge"],
    "cut": ["cut", "--from", "0s"],
    "import": ["import"],
    **{name: ["export", "-f", name] for name in ("chrome", "sqlite", "json", "csv", "perfetto")},
}


class Old:
    """A private file behind a symbolic link, with a hard link."""

    def __init__(self, name):
        os.rename(name, "target")
        os.symlink("target", name)
        os.link("target", "hard")
        os.chmod("target", 0o600)
        self.name, self.content = Path(name), Path("target").read_bytes()

    def check(self):
        assert Path("hard").read_bytes() == self.content != self.name.read_bytes()
        assert self.name.is_symlink() and self.name.stat().st_mode & 0o777 == 0o600
        assert not [name for name in os.listdir() if name.endswith(".part") or name[0] == "."]


@every_way
def test_recording_again_replaces_the_name(nv, launch, way):
    launch.run(way, "named", "old")
    old = Old(TRACE)
    launch.run(way, "named", "new")
    old.check()
    assert (nv.counts(TRACE), nv.counts("hard")) == ({":new": 1}, {":old": 1})


@every_way
def test_an_open_reader_keeps_the_old_trace(launch, way):
    launch.run(way, "named", "old")
    before = Path(TRACE).read_bytes()
    with open(TRACE, "rb") as reader:
        launch.run(way, "named", "new")
        assert reader.read() == before != Path(TRACE).read_bytes()


@every_way
def test_runs_that_race_for_a_taken_name_keep_apart(nv, launch, way):
    launch.run(way, "tree", "plain", "old", 1)
    copies = [launch.start(way, "tree", "hold", count, 0) for count in range(1, 9)]
    for copy in copies:
        meet(copy)
    assert [finish(copy) for copy in copies] == [""] * 8
    assert sorted(nv.counts(name)[":before"] for name in os.listdir()) == list(range(1, 9))


@pytest.mark.parametrize("kind", FOREIGN)
def test_recording_spares_profiles_and_programs(nv, launch, kind):
    Path(TRACE).write_bytes(FOREIGN[kind])
    assert "name another file" in nv("-o", TRACE, "touch", "ran", status=2).stderr
    launch.run("injected", "named", "new")
    (other,) = set(os.listdir()) - {TRACE}
    assert Path(TRACE).read_bytes() == FOREIGN[kind] and nv.counts(other) == {":new": 1}


@pytest.mark.parametrize("writer", ["merge", "cut", "import", "chrome", "csv"])
@pytest.mark.parametrize("kind", [*FOREIGN, "trace"])
def test_a_profile_is_replaced_only_by_force(nv, launch, writer, kind):
    Path("in.json").write_bytes(CHROME % b"new")
    if kind == "trace":
        launch.run("injected", "named", "old")
    else:
        Path(TRACE).write_bytes(FOREIGN[kind])
    old = Old(TRACE)
    assert "--force" in nv(*WRITERS[writer], "-o", TRACE, "in.json", status=2).stderr
    assert Path(TRACE).read_bytes() == old.content
    nv(*WRITERS[writer], "--force", "-o", TRACE, "in.json")
    old.check()


@pytest.mark.parametrize("writer", WRITERS)
def test_the_same_command_twice_is_fine_and_an_input_is_never_replaced(nv, launch, writer):
    launch.run("injected", "named", "one")
    if writer == "import":
        Path(TRACE).write_bytes(CHROME % b"one")
    for _ in range(2):
        nv(*WRITERS[writer], "-o", "out.nvtl", TRACE)
    assert "also an input" in nv(*WRITERS[writer], "--force", "-o", TRACE, TRACE, status=2).stderr


@pytest.mark.parametrize("writer", ["json", "csv", "perfetto"])
def test_what_cannot_be_read_back_needs_no_force(nv, launch, writer):
    for name in ("old", "new"):
        launch.run("injected", "named", name)
        nv(*WRITERS[writer], "-o", "out", TRACE)
    assert b"new" in Path("out").read_bytes()


def test_a_forgotten_output_name_costs_nothing(nv, launch):
    for number in (1, 2):
        launch.run("injected", "named", number)
        nv("export", "-o", f"r{number}.sqlite", TRACE)
    nv("export", "-o", "r1.sqlite", "r2.sqlite", status=2)
    assert nv.counts("r1.sqlite") == {":1": 1}


def test_a_snapshot_replaces_the_name(nv, launch):
    launch.run("injected", "named", "old", env={"NVTXLITE_OUTPUT": "s"})
    nv("merge", "-o", "snap", "s.nvtl")
    old = Old("snap.nvtl")
    process = launch.start("run", "tree", "hold", 5, 0)
    meet(process)
    assert "--force" in nv("ctl", "-o", "snap", process.pid, "snapshot", status=2).stderr
    nv("ctl", "--force", "-o", "snap", process.pid, "snapshot")
    old.check()


def test_python_takes_the_same_care(nv, launch, package):
    launch.run("injected", "named", "new")
    Path("out.json").write_bytes(FOREIGN["chrome"])
    old, trace = Old("out.json"), package.open(TRACE)
    for write in (trace.export, trace.to_parquet):
        with pytest.raises(FileExistsError, match="force=True"):
            write("out.json")
    assert Path("out.json").read_bytes() == old.content
    trace.export("out.json", force=True)
    trace.export("out.json")
    old.check()


def test_a_block_replaces_the_name(python):
    block = "import nvtxlite\nwith nvtxlite.capture('b'): pass"
    python.run(block)
    old = Old("b.nvtl")
    python.run(block)
    old.check()
