"""The C library's batches as Arrow's, collected or streamed."""

from __future__ import annotations

import functools
import queue
import threading
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from . import _arrow as pa
from ._reading import Job

if TYPE_CHECKING:
    from ._reading import _Batch, _Column

ROWS = 1 << 16
MAX_ROWS = 1 << 24

# By enum nvl_vector_type.
INTEGER, REAL, NAME, TEXT = range(4)


@functools.cache
def _type(kind: int) -> pa.DataType:
    return (pa.int64(), pa.float64(), pa.dictionary(pa.int32(), pa.string()), pa.string())[kind]


@functools.lru_cache(maxsize=8)
def _nulls(rows: int, kind: int) -> pa.Array:
    """Shared, since most traces leave most columns empty."""
    return pa.nulls(rows, _type(kind))


def _array(column: _Column, rows: int) -> pa.Array:
    _, kind, buffers = column
    if buffers is None:
        return _nulls(rows, kind)
    valid, values, offsets, text = (
        None if data is None else pa.py_buffer(data) for data in buffers
    )
    if kind == TEXT:
        return pa.Array.from_buffers(pa.string(), rows, [valid, offsets, text])
    if kind == NAME:
        names = pa.Array.from_buffers(pa.string(), len(buffers[2]) // 4 - 1, [None, offsets, text])
        return pa.DictionaryArray.from_buffers(_type(NAME), rows, [valid, values], names)
    return pa.Array.from_buffers(_type(kind), rows, [valid, values])


def record_batch(batch: _Batch, names: Sequence[str] | None = None) -> pa.RecordBatch:
    """All its columns, or those named."""
    *_, rows, columns = batch
    if names is not None:
        by_name = {column[0]: column for column in columns}
        if unknown := [name for name in names if name not in by_name]:
            raise ValueError(f"no column is called {unknown[0]!r}; there are {', '.join(by_name)}")
        columns = [by_name[name] for name in names]
    arrays = [_array(column, rows) for column in columns]
    return pa.RecordBatch.from_arrays(arrays, [column[0] for column in columns])


def table(batches: Iterable[pa.RecordBatch]) -> pa.Table:
    """With one dictionary for each column, which Arrow's own grouping needs."""
    return pa.Table.from_batches(batches).unify_dictionaries()


def check_rows(rows: int) -> int:
    if not 0 < rows <= MAX_ROWS:
        raise ValueError(f"a batch cannot have {rows} rows; give 1 to {MAX_ROWS}")
    return rows


def stream(produce: Callable[[Job], None], rows: int) -> Generator[_Batch, None, None]:
    """The library calls back and Arrow pulls, so the library gets a thread. It starts at the first
    pull, keeps one batch ahead, and ends when the generator is closed or dropped."""
    results: queue.SimpleQueue[_Batch | BaseException | None] = queue.SimpleQueue()
    taken: queue.SimpleQueue[None] = queue.SimpleQueue()

    def hand_over(batch: _Batch) -> None:
        results.put(batch)
        taken.get()

    job = Job(hand_over, rows)

    def work() -> None:
        try:
            produce(job)
            results.put(None)
        except BaseException as error:
            results.put(error)

    try:
        threading.Thread(target=work, name="nvtxlite reader", daemon=True).start()
        while (result := results.get()) is not None:
            if isinstance(result, BaseException):
                raise result
            taken.put(None)
            yield result
    finally:
        job.cancelled = True
        taken.put(None)


def to_pandas(data: pa.Table, names_as_text: bool = False) -> Any:
    """pandas would turn an integer column with a null into floats, which round nanoseconds."""
    import pandas as pd

    types = {pa.int64(): pd.Int64Dtype(), pa.string(): pd.StringDtype("pyarrow")}
    if names_as_text:
        plain = [f.with_type(pa.string()) if f.type == _type(NAME) else f for f in data.schema]
        data = data.cast(pa.schema(plain))
    return data.to_pandas(types_mapper=types.get)
