"""The recording options, from the library's table, as keywords."""

import difflib
import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from . import _recorder

Value = str | int | float | bool | os.PathLike[str] | Iterable[str | int] | None


class Option(NamedTuple):
    name: str
    letter: str
    variable: str
    takes_value: bool
    default: str

    @property
    def value(self) -> str:
        return _recorder.variable(self.variable) or self.default


OPTIONS = {row[0].replace("-", "_"): Option(*row) for row in _recorder.options()}


def _spell(value: Value) -> str:
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, float):
        return f"{value:.9f}".rstrip("0").rstrip(".")
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    return ",".join(map(str, value)) if isinstance(value, Iterable) else str(value)


def spell(keywords: Mapping[str, Value]) -> dict[str, str]:
    """The text that each keyword's variable gets. Those that are None are left out."""
    for keyword in keywords.keys() - OPTIONS.keys():
        nearest = difflib.get_close_matches(keyword, OPTIONS, n=1, cutoff=0)[0]
        raise TypeError(f"there is no recording option '{keyword}'; did you mean '{nearest}'?")
    return {keyword: _spell(value) for keyword, value in keywords.items() if value is not None}
