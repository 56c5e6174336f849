"""Reading many traces on a Dask cluster, whose workers all see the files under the same names."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from dask.delayed import delayed

from . import _batches, _reading
from ._events import Fields, Names, Selection
from ._reading import Job, Partial, Query, Reader
from .reading import Paths, Trace, absolute
from .reporting import Option, Report, make_query

_FAN_IN = 8  # partial results that one task merges


def _files(paths: Paths, mix_jobs: bool) -> list[str]:
    """Those that the command would count. Only the client sees them all, so it chooses."""
    named = absolute(paths)
    files = _reading.list_files(named)
    for path in files:
        if not os.path.isfile(path):
            os.stat(path)
            raise ValueError(
                f"{path} is not a regular file, so no worker can read it; save it as one"
            )
    if len(files) == 1:
        return files
    files, partly, notes = Reader.open(Job(), named, None, mix_jobs).counted()
    if partly:  # a task reads a whole file, and of two equal parts the first counts
        files, partly, _ = Reader.open(
            Job(), list(dict.fromkeys(partly + files)), None, True
        ).counted()
    if partly:
        raise ValueError(
            f"{partly[0]} shares a recording with another file, whose events would count twice; "
            "leave one out, or join them with `nvtxlite merge`"
        )
    for severity, text in notes:
        if severity:
            warnings.warn(text, stacklevel=3)
    return files


def _frame(table: pa.Table, path: str) -> Any:
    # Categories would differ from one partition to the next, which Dask handles badly.
    shown = os.fsencode(path).decode(errors="replace")
    table = table.append_column("file", pa.repeat(shown, len(table)))
    return _batches.to_pandas(table, names_as_text=True)


def _read(
    path: str, kinds: Names, fields: Fields, names: list[str], columns: list[str] | None = None
) -> Any:
    """Dask passes `columns` when a computation needs only some."""
    columns = names if columns is None else columns
    own = [name for name in columns if name != "file"] or ["kind"]
    table = Trace(path).events(kinds, columns=own, fields=fields, wall_clock=True)
    return _frame(table, path)[columns]


def events(
    paths: Paths, kinds: Names = None, *, fields: Fields = None, mix_jobs: bool = False
) -> Any:
    """A Dask DataFrame of `Trace.events` and the column `file`, with a partition for each file.

    Times count from the Unix epoch, so that those of different files can be compared.
    """
    import dask.dataframe as dd

    if fields and "file" in fields:
        raise ValueError("a column is already called 'file'; read that field from `args`")
    kinds = kinds if kinds is None or isinstance(kinds, str) else list(kinds)
    meta = _frame(Selection(kinds, None, fields, True).schema.empty_table(), "")
    return dd.from_map(
        _read,
        _files(paths, mix_jobs),
        args=[kinds, fields, list(meta.columns)],
        meta=meta,
        label="nvtxlite-events",
    )


def _gather(path: str, query: Query) -> bytes:
    job = Job()
    return bytes(Reader.open(job, [path], None).gather(job, query))


def _merge(*parts: bytes) -> bytes:
    return bytes(Partial(parts))


def report(
    paths: Paths, name: str = "summary", /, *, mix_jobs: bool = False, **options: Option
) -> Report:
    """Computes a report with Dask's current scheduler, and takes the options of `Trace.report`.

    Each file gives a partial result, and these are merged in a tree.
    """
    query = make_query(name, options)
    query.check_sharing()
    parts = [delayed(_gather)(path, query) for path in _files(paths, mix_jobs)]
    while len(parts) > 1:
        starts = range(0, len(parts), _FAN_IN)
        parts = [delayed(_merge)(*parts[start : start + _FAN_IN]) for start in starts]
    whole = Partial([parts[0].compute()])

    @contextmanager
    def source(job: Job) -> Iterator[Reader]:
        yield Reader.restore(job, whole)

    Reader.restore(Job(), whole)  # refuses files that overlap
    return Report(name, query, source)
