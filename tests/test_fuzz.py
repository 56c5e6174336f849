"""The fuzz targets, without libFuzzer: their seeds reach what they should, and nothing that they
once found comes back. scripts/fuzz takes its seeds from the folders of the tests named for them."""

import json
import signal
from pathlib import Path

import foreign
import format_reader as spec
import pytest
from harness import BUILD, TESTS, execute

FINDINGS = sorted((TESTS / "fuzz/findings").glob("*/*"))
MARK = b"\xfe|#"  # see fuzz/input.h


def replay(target, path):
    return execute([BUILD / f"tests/fuzz/fuzz_{target}", path], env={"FUZZ_SHOW": 1}, timeout=20)


def unpacked(data):
    parts = []
    for _, _, body in spec.chunks(data):
        parts += [bytes([tag]) + section for tag, section in spec.sections(body).items()]
        parts.append(b"\xff")
    return b"".join(MARK + part for part in parts)


@pytest.mark.parametrize("form", [bytes, unpacked])
@pytest.mark.parametrize(("name", "shown"), [("recorded", "handed over"), ("written", "axpy")])
def test_a_trace_seed_reaches_the_reports(name, shown, form):
    seed = Path(f"{name}-{form.__name__}.trace-seed")
    seed.write_bytes(form((TESTS / f"golden/v1/{name}.nvtl").read_bytes()))
    report = replay("trace", seed).stdout
    assert shown in report
    assert "damaged" not in report


@pytest.mark.parametrize("clock", ["auto", "system"])
def test_an_arena_seed_is_recovered_like_the_real_one(nv, launch, clock):
    env = {"NVTXLITE_OUTPUT": "t.nvtl", "NVTXLITE_TRACE": "nvtx", "NVTXLITE_CLOCK": clock}
    env |= launch.faults(FAULT="no-helper")  # which would complete the trace and remove the arena
    execute([nv.build("assorted.c", "-lnvtxlite"), "killed"], env=env, status=-signal.SIGKILL)
    seed = Path(f"{clock}.arena-seed")
    snapshot = BUILD / "tests/fuzz/snapshot"
    execute(["sh", "-c", '"$0" t.nvtl >"$1"', snapshot, seed])
    info = nv.info("t.nvtl")
    assert (info["ranges"], info["open_ranges"], info["marks"]) == (5, 2, 2006)
    assert replay("arena", seed).stdout == "5 ranges, 2 open, 2006 marks, no loss\n"


def test_json_seeds_are_imported(nv):
    Path("kineto.json-seed").write_text(json.dumps(foreign.kineto()))
    Path("rightnow.json-seed").write_text(json.dumps(foreign.RIGHTNOW))
    pairs = [{"ph": phase, "ts": time, "id": 1, "tid": "t"} for time, phase in enumerate("BbieE")]
    Path("pairs.json-seed").write_text(json.dumps(pairs))
    nv("export", "-f", "chrome", "-o", "ours.json-seed", foreign.database("p", foreign.nsys_rows()))
    shown = {path.stem: replay("json", path).stdout for path in Path().glob("*.json-seed")}
    assert shown == {
        "kineto": "1 ranges, 1 kernels\n",
        "rightnow": "0 ranges, 1 kernels\n",
        "pairs": "2 ranges, 0 kernels\n",
        "ours": "2 ranges, 1 kernels\n",
    }


@pytest.mark.parametrize(
    ("rows", "shown"),
    [(foreign.nsys_rows, "2 ranges, 1 kernels\n"), (foreign.nvprof_rows, "1 ranges, 2 kernels\n")],
)
def test_a_database_seed_is_imported(rows, shown):
    def word(column, value):
        if value is None:
            return column
        return f"{column}={value.hex() if isinstance(value, bytes) else value}"

    seed = Path(f"{rows.__name__}.database-seed")
    lines = [" ".join([table, *(word(*cell) for cell in row.items())]) for table, row in rows()]
    seed.write_text("\n".join(lines))
    assert replay("database", seed).stdout == shown


@pytest.mark.parametrize("finding", FINDINGS, ids=lambda path: path.name)
def test_a_finding_stays_fixed(finding):
    assert replay(finding.parent.name, finding).stdout
