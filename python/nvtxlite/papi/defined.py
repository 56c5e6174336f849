"""Software-defined events: defining them, and finding those of the process's libraries.

They are read through libsde, as `-e` reads them. An event set of PAPI's would take a counter back
to 0 for the whole process each time that it started.
"""

import difflib
import threading
from typing import ClassVar, TypeVar

from . import _papi, loading
from .errors import ConflictError, Status, UnavailableError, UnknownEventError
from .records import SDE_PREFIX, Event, encoded

_Self = TypeVar("_Self", bound="Counter")

_ours: dict[str, "Counter"] = {}
_codes: dict[str, int] = {}
_codes_seen = 0
_lock = threading.RLock()


def _need_libsde() -> None:
    if not loading.has_sde:
        raise UnavailableError(
            f"software-defined events need libsde, and there is none beside {loading.library}; "
            "install libsde1, or set PAPI_PATH to a PAPI that has it",
            Status.ENOCMP,
        )


def _catch_up() -> None:
    global _codes_seen  # noqa: PLW0603
    first = _codes_seen
    names = _papi.defined_names(first)
    _codes.update({SDE_PREFIX + name: code for code, name in enumerate(names, first) if name})
    _codes_seen = first + len(names)


def _registered(name: str) -> tuple[Event, str] | None:
    """The event, and what keeps it from being counted. A tool's mere asking also lists a name."""
    if name in _ours:
        return _ours[name].event, ""
    state = _papi.defined_state(_codes[name], name.encode()) if name in _codes else None
    return (Event(name, state[2], "sde", _codes[name]), state[1]) if state and state[0] else None


def events() -> list[Event]:
    if loading.has_sde:
        _catch_up()
    return [found[0] for found in map(_registered, list(_codes)) if found and not found[1]]


def find(name: str) -> Event:
    _need_libsde()
    _catch_up()
    found = _registered(name)
    if not found:
        near = difflib.get_close_matches(name, [each.name for each in events()], 1)
        remedy = f"did you mean {near[0]!r}?" if near else "its library may not have started yet"
        raise UnknownEventError(
            f"no library has registered {name!r}; {remedy} (papi.native_events('sde') lists them)",
            Status.ENOEVNT,
        )
    if found[1]:
        raise UnavailableError(f"cannot count {name}: {found[1]}", Status.ENOSUPP)
    return found[0]


class Counter(_papi.Cell):
    """A running total, published as sde:::LIBRARY::NAME until the process ends.

    Defining it again gives the same object.
    """

    _absolute: ClassVar[bool] = False
    event: Event

    def __new__(
        cls: type[_Self],
        library: str,
        name: str,
        description: str = "",
        *,
        dtype: type[int] | type[float] = int,
    ) -> _Self:
        full = f"{SDE_PREFIX}{library}::{name}"
        parts = encoded(library), encoded(name), encoded(full)
        if ":" in library:
            raise ValueError(f"the library's name {library!r} may not have a colon")
        if dtype not in (int, float):
            raise TypeError(f"dtype is int or float, not {dtype!r}")
        _need_libsde()
        with _lock:
            known = _ours.get(full)
            if type(known) is cls and known.event.dtype is dtype:
                return known
            _catch_up()
            if _registered(full):  # libsde would ignore us, and say that all went well
                message = f"{full} is defined already, as something else; choose another name"
                raise ConflictError(message, Status.ECNFLCT)
            made = super().__new__(cls)
            made._register(*parts[:2], description.encode(), dtype is float, cls._absolute)
            _catch_up()
            made.event = Event(full, description, "sde", _codes[full], dtype, cls._absolute)
            _ours[full] = made
            return made

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.event.name} = {self.value}>"


class Gauge(Counter):
    """A level: event sets give its value, and not how far it has moved since they started."""

    _absolute = True
