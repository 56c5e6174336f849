"""A report, as Arrow tables or as the command's text."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing
from typing import Any, Literal

from . import _arrow as pa
from . import _batches, _reading
from ._reading import Job, Query, Reader

Option = str | int | bool | Iterable[str | int] | None
Source = Callable[[Job], AbstractContextManager[Reader]]

_FORMATS = ("table", "csv", "json", "markdown")  # by enum nvl_format
_TIMES = ("min-duration", "max-duration", "from", "to")


def reports() -> dict[str, str]:
    """The name and description of each report."""
    return _reading.reports()


def make_query(name: str, options: Mapping[str, Option]) -> Query:
    """Spells the options as a user of the command would."""
    if "," in name or name == "none":
        raise ValueError(f"{name!r} is not one report; nvtxlite.reports() names them")
    typed = {}
    for keyword, value in options.items():
        option = keyword.rstrip("_").replace("_", "-")
        if isinstance(value, bool):
            typed[option] = str(int(value))
        elif isinstance(value, Iterable) and not isinstance(value, str):
            typed[option] = ",".join(map(str, value))
        elif value is not None:
            unit = "ns" if option in _TIMES and not isinstance(value, str) else ""
            typed[option] = f"{value}{unit}"
    return Query(name, typed)


def _without_estimates(table: pa.Table) -> pa.Table:
    last = table.num_columns - 1
    return table.remove_column(last) if table.column(last).null_count == len(table) else table


class Report:
    """What `Trace.report` and `nvtxlite.dask.report` return. It is computed when it is used."""

    def __init__(self, name: str, query: Query, source: Source) -> None:
        self.name = name
        self._query = query
        self._source = source

    def _produce(self, job: Job) -> None:
        with self._source(job) as reader:
            reader.tables(job, self._query)

    @functools.cached_property
    def _result(self) -> tuple[list[tuple[str, bool, pa.Table]], list[str]]:
        sections: list[tuple[str, bool, list[pa.RecordBatch]]] = []

        def receive(batch: _reading._Batch) -> None:
            title, continues, number, *_ = batch
            if not number:
                sections.append((title, continues, []))
            sections[-1][2].append(_batches.record_batch(batch))

        job = Job(receive, _batches.ROWS)
        self._produce(job)
        return [(title, more, _batches.table(rows)) for title, more, rows in sections], job.remarks

    @property
    def tables(self) -> dict[str, pa.Table]:
        """Each section, by its title."""
        return {title: _without_estimates(table) for title, _, table in self._result[0]}

    @functools.cached_property
    def table(self) -> pa.Table:
        """The first table of the report's CSV: the first section, and those with its columns."""
        sections = self._result[0]
        leading = sections[:1] + list(itertools.takewhile(lambda each: each[1], sections[1:]))
        if not leading:
            return pa.table({})
        whole = pa.concat_tables([each[2] for each in leading], promote_options="permissive")
        return _without_estimates(whole.unify_dictionaries())

    @property
    def notes(self) -> list[str]:
        """What the command prints under the tables: the report's notes, then the trace's."""
        return list(self._result[1])

    @property
    def completeness(self) -> str:
        """The line that stands under every table."""
        job = Job()
        with self._source(job) as reader:
            return reader.completeness(job)[1]

    def batches(self, rows: int = _batches.ROWS) -> pa.RecordBatchReader:
        """The rows of `table`, a batch at a time, and always with the column `estimated`."""
        stream = _batches.stream(self._produce, _batches.check_rows(rows))
        opening = next(stream, None)
        first = _batches.record_batch(opening) if opening else pa.record_batch({})

        def each() -> Iterator[pa.RecordBatch]:
            with closing(stream):
                yield first
                for batch in itertools.takewhile(lambda batch: batch[1] or batch[2], stream):
                    yield _batches.record_batch(batch).cast(first.schema)

        return pa.RecordBatchReader.from_batches(first.schema, each())

    def text(self, format: Literal["table", "csv", "json", "markdown"] = "table") -> str:
        """What `nvtxlite report -f FORMAT` prints."""
        if format not in _FORMATS:
            raise ValueError(f"no format is called {format!r}; there are {', '.join(_FORMATS)}")
        job = Job()
        with self._source(job) as reader:
            return reader.text(job, self._query, _FORMATS.index(format))

    def to_pandas(self) -> Any:
        """`table`, with integers that stay integers beside a null."""
        return _batches.to_pandas(self.table)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table.__arrow_c_stream__(requested_schema)

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"<nvtxlite.Report {self.name}>"

    def _repr_markdown_(self) -> str:
        return self.text("markdown")
