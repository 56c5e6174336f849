"""PAPI's counters, timers and software-defined events.

    with papi.EventSet("PAPI_TOT_INS", "perf::PAGE-FAULTS") as counters:
        work()
    instructions, faults = counters.read()

Importing this loads and initialises PAPI, or raises an ImportError that says why it cannot.
"""

from .loading import library, version

# isort: split
from ._papi import real_cycles, real_ns, real_us, virtual_cycles, virtual_ns, virtual_us
from .catalog import component, components, event, native_events, presets
from .defined import Counter, Gauge
from .errors import (
    ConflictError,
    Error,
    StateError,
    Status,
    UnavailableError,
    UnknownEventError,
)
from .records import Component, Event
from .sets import EventSet, can_count

__all__ = [
    "Component",
    "ConflictError",
    "Counter",
    "Error",
    "Event",
    "EventSet",
    "Gauge",
    "StateError",
    "Status",
    "UnavailableError",
    "UnknownEventError",
    "can_count",
    "component",
    "components",
    "event",
    "library",
    "native_events",
    "presets",
    "real_cycles",
    "real_ns",
    "real_us",
    "version",
    "virtual_cycles",
    "virtual_ns",
    "virtual_us",
]
