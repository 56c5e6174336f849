"""Listing and looking up components and events."""

import errno
from collections.abc import Iterator
from typing import Any

from . import _papi, defined
from .errors import ConflictError, Error, Status, UnavailableError, UnknownEventError
from .records import SDE_PREFIX, Component, Event, encoded

_DOUBLE, _ABSOLUTE = 2, 1  # PAPI_DATATYPE_FP64 and PAPI_VALUETYPE_ABSOLUTE


def _decoded(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value.decode(errors="replace") if isinstance(value, bytes) else value
        for name, value in fields.items()
    }


def components() -> list[Component]:
    """Those that this PAPI was built with, disabled or not."""
    return [
        Component(
            name=info["name"],
            description=info["description"],
            index=index,
            # Some start only when an event of theirs is looked up, and are marked until then.
            disabled=None
            if info["disabled"] in (0, Status.EDELAY_INIT)
            else info["disabled_reason"] or "PAPI gives no reason",
            counters=info["num_cntrs"],
            pmus=tuple(info["pmu_names"]),
            details=info,
        )
        for index, info in enumerate(map(_decoded, _papi.components()))
    ]


def component(name: str) -> Component:
    known = {each.name: each for each in components()}
    if name not in known:
        message = f"this PAPI has no component {name!r}; it has {', '.join(known)}"
        raise UnknownEventError(message, Status.ENOCMP)
    return known[name]


def _described(code: int, known: list[Component], name: str = "") -> Event | None:
    if not (fields := _papi.event_info(code)):
        return None
    info = _decoded(fields)
    return Event(
        name=name or info["symbol"],
        description=info["long_descr"],
        component=known[info["component_index"]].name,
        code=code,
        dtype=float if info["data_type"] == _DOUBLE else int,
        absolute=info["value_type"] == _ABSOLUTE,
        units=info["units"],
        terms=tuple(info["name"]) if code & _papi.PRESETS else (),
        details=info,
    )


def _walk(kind: int, index: int, known: list[Component]) -> Iterator[Event]:
    code = _papi.following(kind, _papi.FIRST, index)
    while code is not None:
        if found := _described(code, known):
            yield found
        code = _papi.following(code, _papi.NEXT, index)


def presets(*, every: bool = False) -> list[Event]:
    """PAPI's portable events that it defines for this machine or, with `every`, for any."""
    known = components()
    return [
        found
        for each in known
        if not each.index or each.details["num_preset_events"]
        for found in _walk(_papi.PRESETS, each.index, known)
        if every or found.terms
    ]


def native_events(name: str | None = None) -> list[Event]:
    """The events of the component with that name, or of all. "sde" needs no component."""
    if name == "sde":
        return defined.events()
    known = components()
    if name is None:
        others = [each.index for each in known if each.name != "sde"]
        return [
            found for i in others for found in _walk(_papi.NATIVES, i, known)
        ] + defined.events()
    listed = list(_walk(_papi.NATIVES, component(name).index, known))
    if reason := component(name).disabled:  # which may be known only now
        raise UnavailableError(f"{name} is disabled: {reason}", Status.ECMP_DISABLED)
    return listed


def explained(name: str, status: int) -> Error:
    """The exception for what PAPI said of one event, in the words that `-e` has for it."""
    kind, message = _papi.explain(encoded(name), status)
    if kind == errno.EINVAL:
        return UnknownEventError(message, Status.ENOEVNT)
    beside_others = status in (Status.ECNFLCT, Status.ECOMBO, Status.EISRUN)
    return (ConflictError if beside_others else UnavailableError)(message, status)


def event(name: str) -> Event:
    """Looks up a preset, a native event with any qualifiers, or a software-defined event."""
    text = encoded(name)
    if name.startswith(SDE_PREFIX):
        return defined.find(name)
    status, code = _papi.find(text)
    found = None if status else _described(code, components(), name)
    if not found:
        raise explained(name, status or Status.ENOEVNT)
    return found
