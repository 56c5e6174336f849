"""Event sets."""

import dataclasses
import weakref
from collections.abc import Iterable
from typing import NoReturn, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from . import _papi, catalog
from .defined import Counter
from .errors import ConflictError, Error, StateError, Status, UnknownEventError
from .parts import Part
from .records import Event

Countable: TypeAlias = str | Event | Counter
_Self = TypeVar("_Self", bound="EventSet")


def _name(event: Countable) -> str:
    if isinstance(event, Counter):
        return event.event.name
    return event.name if isinstance(event, Event) else event


def _resolved(event: Countable) -> Event:
    """By name, since a code means nothing in another process."""
    found = catalog.event(_name(event))
    if isinstance(event, Event):
        return dataclasses.replace(found, dtype=event.dtype, absolute=event.absolute)
    return found


def _release(parts: dict[str, Part]) -> None:
    while parts:
        parts.popitem()[1].release()


@_papi.own_read
class EventSet(_papi.Reader):
    """Events of any components, counted together for the thread that starts the set.

    `with` starts it, and at the end stops and closes it. The counts are a NumPy array in the order
    of `names`: int64, or float64 if any event is a float. With `multiplex`, CPU events that do not
    fit in the counters take turns, and their counts are estimates.
    """

    def __init__(self, *events: Countable | Iterable[Countable], multiplex: bool = False) -> None:
        self._multiplex = multiplex
        self._events: tuple[Event, ...] = ()
        self._parts: dict[str, Part] = {}
        self._positions: list[int] = []
        self._opened_by = 0
        self._multiplexed = False
        weakref.finalize(self, _release, self._parts).atexit = False  # type: ignore[misc]
        self.add(*events)

    @property
    def events(self) -> tuple[Event, ...]:
        return self._events

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(event.name for event in self._events)

    @property
    def dtype(self) -> np.dtype[np.int64 | np.float64]:
        real = any(event.dtype is float for event in self._events)
        return np.dtype(np.float64) if real else np.dtype(np.int64)

    @property
    def running(self) -> bool:
        return bool(self._owner)

    @property
    def multiplexed(self) -> bool:
        """Whether the counts of CPU events are estimates."""
        return self._multiplexed

    def __len__(self) -> int:
        return len(self._events)

    def __contains__(self, event: Countable) -> bool:
        return _name(event) in self.names

    def __repr__(self) -> str:
        return f"<EventSet {list(self.names)}, {'running' if self.running else 'stopped'}>"

    def __reduce__(self) -> tuple[object, ...]:
        """A copy, or what another process unpickles, is a stopped set of the same events."""
        return _restored, (self._events, self._multiplex)

    def add(self, *events: Countable | Iterable[Countable]) -> None:
        """Adds all of them or, if one cannot be counted, none. The counts become 0."""
        self._need_stopped("add to")
        wanted = list(self._events)
        for item in events:
            single = isinstance(item, str | bytes) or not isinstance(item, Iterable)
            for event in [item] if single else item:  # type: ignore[union-attr]
                if len(wanted) == _papi.MAX_EVENTS:
                    message = f"a set holds at most {_papi.MAX_EVENTS} events; make several"
                    raise ConflictError(message, Status.ECOUNT)
                found = _resolved(event)  # type: ignore[arg-type]
                if any(found.name == other.name for other in wanted):
                    raise ConflictError(f"the set has {found.name} already", Status.ECOMBO)
                wanted.append(found)
        self._open(wanted)

    def remove(self, *events: Countable) -> None:
        """Removes the events, and keeps the order of the rest. The counts become 0."""
        self._need_stopped("remove from")
        names = [_name(event) for event in events]
        for name in names:
            if name not in self.names:
                message = f"the set has no {name!r}; it has {list(self.names)}"
                raise UnknownEventError(message, Status.ENOEVNT)
        # After PAPI_remove_event() the last event's place counts the one that was removed.
        self._open([event for event in self._events if event.name not in names])

    def clear(self) -> None:
        self.remove(*self._events)

    def start(self) -> None:
        """Counts the calling thread, from 0."""
        self._need_stopped("start")
        if not self._events:
            raise StateError("cannot start a set with no events; add() some", Status.EINVAL)
        if self._opened_by != _papi.thread_serial():
            self._open([_resolved(event) for event in self._events])
        status, part = self._start()
        if status:
            name = list(self._parts.values())[part].events[0].name
            self.close()
            raise catalog.explained(name, status)

    def write(self, values: ArrayLike) -> None:
        """Sets the events of a running set, where they can be set: a power limit, say."""
        if not self.running:
            self._refuse_stopped("write")
        given = np.asarray(values)
        if given.shape != (len(self),):
            raise ValueError(f"give {len(self)} values, one for each event, not {given.shape}")
        ordered = np.zeros(len(self), np.int64)
        for event, position, value in zip(self._events, self._positions, given, strict=True):
            if event.dtype is int and int(value) != value:
                raise ValueError(f"{event.name} takes whole numbers, not {value}")
            ordered.view(event.dtype)[position] = value
        self._write(ordered.tobytes())

    def close(self) -> None:
        """Stops, and gives the counters back. The last counts stay, and it can start again."""
        try:
            if self._owner == _papi.thread_serial():
                self.stop()
        finally:
            self._abandon()
            self._opened_by = 0
            _release(self._parts)

    def __enter__(self: _Self) -> _Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open(self, events: list[Event]) -> None:
        """Leaves the set as it was if that fails, apart from its counters being closed."""
        self._opened_by = 0
        _release(self._parts)
        try:
            of_papi = [event for event in events if not event.software_defined]
            for name in dict.fromkeys(event.component for event in of_papi):
                part = self._parts[name] = Part()
                part.assign(name, self._multiplex)
                part.fill([event for event in of_papi if event.component == name])
        except BaseException:
            _release(self._parts)
            raise
        parts = list(self._parts.values())
        order = [event.name for part in parts for event in part.events]
        order += [event.name for event in events if event.software_defined]
        self._positions = [order.index(event.name) for event in events]
        self._arrange(
            [(part.handle, len(part.events), part.scaler) for part in parts],
            [
                (position, event.dtype is float, not event.absolute, event.code)
                if event.software_defined
                else (position, event.dtype is float, False, None)
                for event, position in zip(events, self._positions, strict=True)
            ],
        )
        self._events = tuple(events)
        self._multiplexed = any(part.multiplexed for part in parts)
        self._opened_by = _papi.thread_serial()

    def _need_stopped(self, action: str) -> None:
        if self.running:
            remedy = "stop()" if self._owner == _papi.thread_serial() else "close()"
            raise StateError(f"cannot {action} a running set; {remedy} it first", Status.EISRUN)

    # The reader calls these four.

    def _refuse_stopped(self, action: str) -> NoReturn:
        raise StateError(f"cannot {action} a set that is stopped; start() it", Status.ENOTRUN)

    def _refuse_stranger(self, action: str) -> NoReturn:
        raise StateError(
            f"cannot {action} a set that counts another thread, or the parent of this fork; make "
            "one for this thread, or close() it and start it here",
            Status.EISRUN,
        )

    def _refuse_gone(self, index: int) -> NoReturn:
        name = self._events[index].name
        message = f"{name} has been unregistered by its library; close the set, and remove it"
        raise StateError(message, Status.ENOEVNT)

    def _refuse_array(self, out: object) -> NoReturn:
        wanted = f"a writable NumPy array of shape ({len(self)},) and dtype {self.dtype}"
        if not isinstance(out, np.ndarray):
            raise TypeError(f"out must be {wanted}, not {type(out).__name__}")
        raise ValueError(f"out must be {wanted}; this has {out.shape} and {out.dtype}")


def _restored(events: tuple[Event, ...], multiplex: bool) -> EventSet:
    return EventSet(events, multiplex=multiplex)


def can_count(*events: Countable) -> bool:
    """Whether the events start together, here and now. EventSet(...) says why not."""
    try:
        with EventSet(*events):
            return True
    except Error:
        return False
