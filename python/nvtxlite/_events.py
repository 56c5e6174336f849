"""Which events and columns are asked for."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from . import _arrow as pa
from . import _batches, _reading

KINDS = (
    *("push/pop", "start/end", "mark", "sync", "sample", "note", "cuda_driver"),
    *_reading.categories(),
)
GROUPS = {
    "ranges": "push/pop,start/end",
    "marks": "mark",
    "kernels": "kernel",
    "copies": "gpu_memcpy",
    "calls": "cuda_runtime,cuda_driver,osrt",
    "counters": "sample",
}
_LINKS = {"id", "parent_id", "call_id", "range_id"}
_TYPES = {int: _batches.INTEGER, float: _batches.REAL, str: _batches.NAME}

Names = str | Iterable[str] | None
Fields = Mapping[str, type[int] | type[float] | type[str]] | None


def _listed(names: Names) -> list[str] | None:
    return None if names is None else [names] if isinstance(names, str) else list(names)


class Selection:
    """Checked when it is made, before any file is read."""

    def __init__(self, kinds: Names, columns: Names, fields: Fields, wall_clock: bool) -> None:
        wanted = _listed(kinds)
        for kind in wanted or ():
            if kind not in (*GROUPS, *KINDS):
                known = ", ".join([*GROUPS, *KINDS])
                raise ValueError(f"no kind of event is called {kind!r}; there are {known}")
        if fields is not None and not (
            isinstance(fields, Mapping) and all(kind in _TYPES for kind in fields.values())
        ):
            raise TypeError("give each field's type, int, float or str, as in {'size': int}")
        self.kinds = None if wanted is None else ",".join(GROUPS.get(k, k) for k in wanted)
        self.columns = _listed(columns)
        self.fields = {name: _TYPES[kind] for name, kind in (fields or {}).items()}
        self.wall_clock = wall_clock
        empty: list[_reading._Batch] = []
        _reading.no_events(_reading.Job(empty.append), self.fields)
        self.schema: pa.Schema = _batches.record_batch(empty[0], self.columns).schema

    def read(self, reader: _reading.Reader, job: _reading.Job) -> None:
        links = not _LINKS.isdisjoint(self.schema.names)
        reader.events(job, self.kinds, self.fields, self.wall_clock, links)
