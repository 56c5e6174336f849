"""Where a trace goes, and that no run overwrites another that is still being written."""

import os
import socket
from pathlib import Path

import pytest
from launching import TRACE, both_drainers, finish, meet

LAUNCHERS = {
    "Open MPI": {"OMPI_COMM_WORLD_RANK": "{}", "OMPI_COMM_WORLD_SIZE": "8"},
    "PMI": {"PMI_RANK": "{}", "PMI_SIZE": "8"},
    "Slurm": {"SLURM_PROCID": "{}", "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "8"},
    "torchrun in MPI": {"RANK": "{}", "WORLD_SIZE": "8", "OMPI_COMM_WORLD_RANK": "0"},
    "Slurm batch script": {"SLURM_PROCID": "0"},
    "none": {},
}


@both_drainers
@pytest.mark.parametrize("pattern", ["job", "job.%r"])
@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_copies_that_run_at_once_keep_apart(nv, launch, way, pattern, launcher):
    copies = []
    for rank in range(8):
        env = {name: value.format(rank) for name, value in LAUNCHERS[launcher].items()}
        env["NVTXLITE_OUTPUT"] = pattern
        copies.append(launch.start(way, "tree", "hold", rank + 1, 0, env=env))
    for copy in copies:
        meet(copy)
    assert [finish(copy) for copy in copies] == [""] * 8
    found = {name: nv.counts(name)[":before"] for name in os.listdir()}
    assert sorted(found.values()) == list(range(1, 9))
    if "{}" in LAUNCHERS[launcher].values():
        assert found == {f"job.{rank}.nvtl": rank + 1 for rank in range(8)}


@both_drainers
@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("", "nvtxlite-tree-{pid}.nvtl"),
        ("out/", "out/nvtxlite-tree-{pid}.nvtl"),
        ("a b.v1", "a b.v1.nvtl"),
        ("%h-%p-%q{JOB}-100%%.nvtl", "{host}-{pid}-night-100%.nvtl"),
        ("%q{NOT_SET}", "{host}-{pid}.nvtl"),
    ],
)
def test_names(nv, launch, way, pattern, name):
    os.mkdir("out")
    launch.run(way, "tree", "plain", "a", 1, env={"NVTXLITE_OUTPUT": pattern, "JOB": "night"})
    (trace,) = Path().rglob("*.nvtl")
    pid = nv.info(trace)["process_list"][0]["pid"]
    assert str(trace) == name.format(pid=pid, host=socket.gethostname())


@both_drainers
def test_a_longer_file_is_replaced_through_the_users_own_link(nv, launch, way):
    Path("target").write_bytes(b"x" * 100_000)
    Path(TRACE).symlink_to("target")
    launch.run(way, "tree", "plain", "a", 3)
    assert nv.counts("target") == {":a": 3} and Path("target").stat().st_size < 2000
