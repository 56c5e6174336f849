"""Many files as one trace: folders, repeats, and `merge`."""

import gzip
import json
import os
import random
import resource
import shutil
import struct
from pathlib import Path

import pytest
from foreign import database, json_file, nsys_rows, slice_
from harness import TESTS, list_events
from jobs import EPOCH, notes, steps, write
from scripted import Script
from steered import TRACE, steer
from test_flight_recorder import rotate
from test_format import chunk, sealed, varints
from timelines import read_perfetto


def with_header(data, **changes):
    data = bytearray(data)
    for name, value in changes.items():
        layout, offset = {"flags": ("<I", 16), "error": ("<I", 20), "unwritten": ("<Q", 24)}[name]
        struct.pack_into(layout, data, offset, value)
    return sealed(bytes(data[:256])) + data[256:]


def remark(kind, numbers):
    return chunk(kind, {0: varints(*(n << 1 ^ n >> 63 for n in numbers)), 1: b"node0\0"})


def everything(nv, *inputs):
    """All that the reports say, with the merged file's name taken out of the notes."""
    names = [line.split()[0] for line in nv("report", "-r", "list").stdout.splitlines()]
    text = nv("report", "-r", ",".join(names), "-f", "json", *inputs).stdout
    return json.loads(text.replace(f" in {inputs[0]}", ""))


def test_a_folder_gives_its_traces_or_else_its_profiles(nv):
    job = write(nv, steps(3, 2))
    Path("job/slurm.out").write_text("done")
    nv("export", "-f", "chrome", "-o", "job/all.json", job)
    assert nv.counts(job)[":step"] == nv.counts("job/")[":step"] == 6
    assert "also an input" in nv("cut", "--to", "1s", "-o", "job/1", job, status=2).stderr
    assert json.loads(nv("diff", "-f", "json", job, job).stdout)["regressions"] == 0
    for rank in range(3):
        os.remove(f"job/{rank}.nvtl")
    assert nv.counts(job)[":step"] == 6
    os.remove("job/all.json")
    assert "holds no .nvtl trace" in nv("info", job, status=2).stderr


def test_more_files_than_descriptors(nv, script):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    os.mkdir("many")
    profiles = [json_file({"traceEvents": [slice_("p", i, 1)]}, f"{i}.json") for i in range(80)]
    for rank in range(1100):
        script = Script(nv)
        script.process(rank=rank).thread(1).range(0, 10, "work")
        script.write(f"many/{rank}.nvtl")
    nv("merge", "-o", "all", "many", *profiles, preexec_fn=limit)
    os.rename("all.nvtl", "many/1099.nvtl")
    assert nv.counts("many/1099.nvtl") == {":work": 1100, ":p": 80}
    info = json.loads(nv("info", "-f", "json", *profiles, "many", preexec_fn=limit).stdout)
    assert info["ranges"] == 1180 and "1175 more repeat" in info["notes"][4]["text"]


def test_repeats_count_once(nv):
    job = write(nv, steps(3, 2))
    shutil.copy("job/1.nvtl", "copy.nvtl")
    Path("torn.nvtl").write_bytes(Path("copy.nvtl").read_bytes()[:-9])
    nv("merge", "-o", "ab", "job/0.nvtl", "job/1.nvtl")
    nv("merge", "-o", "bc", "job/1.nvtl", "job/2.nvtl")
    for inputs in [job, job], [job, "copy.nvtl"], ["torn.nvtl", job], ["ab.nvtl", "bc.nvtl", job]:
        assert nv.counts(*inputs)[":step"] == 6
        assert "counted" in notes(nv, *inputs) and "warning" not in notes(nv, *inputs)
    nv("cut", "-o", "cut", "--from", "0", "copy.nvtl")
    assert "would count twice" in nv("report", "cut.nvtl", "copy.nvtl", status=2).stderr


def test_a_profile_counts_once_in_any_form(nv):
    profile = json_file({"traceEvents": [slice_("a", 1, 2)]})
    Path("p.json.gz").write_bytes(gzip.compress(Path(profile).read_bytes()))
    other = json_file({"traceEvents": [slice_("a", 1, 3)]}, "other.json")
    nv("import", "-o", "p", profile)
    assert nv.counts(profile, "p.nvtl", profile, "p.json.gz", other) == {":a": 2}
    nv("import", "-o", "n", database("n.sqlite", nsys_rows()))
    assert nv.info("n.nvtl", "n.sqlite", "n.sqlite")["kernels"] == 1


@pytest.mark.parametrize("keep", ["", "10KB"])
def test_a_snapshot_gives_way_to_its_trace(nv, keep):
    with steer(nv, "run", **({"NVTXLITE_KEEP": keep} if keep else {})) as steered:
        steered("requests - - 500; flush")
        nv("ctl", steered.pid, "snapshot")
        (snapshot,) = Path().glob("*snapshot*")
        profile = json_file({"traceEvents": [slice_("a", 1, 2)]})
        for command, *rest in [
            ("merge", snapshot),
            ("cut", "--from", "0", snapshot),
            ("export", "-f", "csv", snapshot),
            ("import", profile),
        ]:
            assert "still being written" in nv(command, "-o", TRACE, *rest, status=2).stderr
        steered("requests - - 500")
        count = 1000 + (rotate(steered) + rotate(steered) if keep else 0)
    for inputs in [snapshot, TRACE], [TRACE, snapshot]:
        assert nv.counts(*inputs)[":request"] == count
        assert "is an earlier state of t.nvtl" in notes(nv, *inputs)


def test_a_merge_loses_nothing(nv):
    for name in "ab":
        with steer(nv, "run", NVTXLITE_KEEP="10KB", NVTXLITE_STACKS="1") as steered:
            steered(f"push {name}; mark first")
            rotate(steered)
        os.rename(TRACE, f"{name}.nvtl")
    for path in (TESTS / "golden/v1").glob("*.nvtl"):
        shutil.copy(path, ".")
    harms = {
        "short": lambda data: data[:-5],
        "open": lambda data: with_header(data, flags=0),
        "full": lambda data: with_header(data, error=28, unwritten=77),
        "flipped": lambda data: data[:-5] + b"xxxxx",
        "headless": lambda data: bytes(256) + data[256:],
    }
    for number, (name, harm) in enumerate(harms.items()):
        script = Script(nv)
        thread = script.process(number).thread(1).range(1, 5, name).loss(6, "a cause", count=3)
        thread.process_end(7, "signal", 9)
        Path(f"{name}.nvtl").write_bytes(harm(Path(script.write(f"{name}.nvtl")).read_bytes()))
    inputs = sorted(os.listdir())
    before = everything(nv, *inputs)
    assert before["dropped"] > 77 and before["dropped_unknown"]
    assert "short.nvtl is cut short" in nv("merge", "-o", "all", *inputs).stderr
    assert everything(nv, "all.nvtl") == before
    nv("merge", "-o", "again", "all.nvtl", "a.nvtl")
    os.rename("again.nvtl", "all.nvtl")
    assert everything(nv, "all.nvtl") == before


def test_a_damaged_merge_costs_only_the_damage(nv):
    nv("merge", "-o", "all", "--align", "allreduce", write(nv, steps(2, 5)))
    data = Path("all.nvtl").read_bytes()
    assert len(list_events("all.nvtl")) == 30
    for at in range(256, len(data), 23):
        Path("bad.nvtl").write_bytes(data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :])
        info = nv.info("bad.nvtl")
        assert info["ranges"] == 30 or (info["ranges"] == 15 and info["dropped_unknown"])


def test_any_numbers_in_a_merged_file_are_safe(nv):
    """Chunks whose checksums are right, and whose parts and clocks are nonsense."""
    chance, job = random.Random(1), Path(write(nv, steps(2, 5)))
    extremes = [0, 1, 2, -1, 2**40, 2**61 - 1, 2**62 - 1, 1 - 2**62, 2**63 - 1, -(2**63)]
    first, second = ((job / f"{rank}.nvtl").read_bytes() for rank in range(2))
    for _ in range(40):
        draws = chance.choices(extremes, k=20)
        clock = [EPOCH, 0, 0, *draws[:3], 1]
        axis = remark(4, [draws[3], chance.choice([1, 1, draws[4]]), draws[5] % 3, *clock, 1])
        data = first[:256] + axis + remark(3, draws[6:]) + first[256:] + second[256:]
        Path("odd.nvtl").write_bytes(data)
        assert nv.info("odd.nvtl")["ranges"] == 30
        nv("report", "-r", "ranks,summary", "odd.nvtl")
        nv("merge", "--align", "allreduce", "--force", "-o", "again", "odd.nvtl")


def test_equal_ids_on_two_hosts_stay_apart(nv):
    for host, length in ("a", 10), ("b", 30):
        script = Script(nv)
        main = script.process(7, "app", host, EPOCH).thread(7)
        main.start(100, 1, f"range {host}").end(200 + length, 1)
        main.api(110, 120, f"launch {host}", correlation=1, tid=7)
        main.kernel(130, 130 + length, f"kernel {host}", correlation=1, stream=7)
        script.write(f"{host}.nvtl")
    nv("merge", "-o", "both", "a.nvtl", "b.nvtl")
    os.rename("both.nvtl", "a.nvtl")
    rows = {row["Name"]: row for row in nv.report("summary", "a.nvtl")}
    assert [rows[f"range {host}"]["GPU (ns)"] for host in "ab"] == ["10", "30"]
    nv("export", "-o", "out.pftrace", "a.nvtl")
    arrows = read_perfetto("out.pftrace").arrows
    assert sorted((x.name, y.name) for x, y in arrows) == [
        (f"launch {host}", f"kernel {host}") for host in "ab"
    ]
    assert all(x.track.pid == y.track.pid for x, y in arrows)
