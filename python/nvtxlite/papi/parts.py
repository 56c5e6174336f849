"""One of PAPI's event sets, which holds the events of one component.

Each is created by a stand-in thread (see collectors/papi/stand_in.h). So it takes no thread's one
place in PAPI, and any number can run beside those of `-e` and of native libraries.
"""

import os

from . import _papi, catalog
from .errors import Status, UnavailableError, failure
from .records import Event

_ATTEMPTS = 8

# PAPI never forgets a stand-in, so empty sets are kept for the next part.
_spare: list[tuple[int, int]] = []


def _empty_set() -> tuple[int, int]:
    while True:
        try:
            handle, stand_in = _spare.pop()
        except IndexError:
            return _papi.create_set()
        if _papi.size_of_set(handle) == 0:  # unless somebody has shut PAPI down
            return handle, stand_in


class Part:
    """Counts the thread that makes it."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.multiplexed = False
        self.scaler: _papi.Scaler | None = None
        self.process = os.getpid()
        self.handle, self.stand_in = _empty_set()

    def assign(self, name: str, multiplex: bool) -> None:
        component = catalog.component(name)
        if status := _papi.assign(self.handle, component.index):
            raise failure(status, f"count with {name}")
        # PAPI's own multiplexing would take the program's timer and a signal.
        if not multiplex or not component.details["kernel_multiplex"]:
            return
        status = _papi.multiplex(self.handle)
        self.multiplexed = not status
        # With no PMU it is refused, and nothing needs it.
        if status and _papi.has_hardware_counters():
            message = f"{name} refused to multiplex (PAPI's error {status}); count fewer events"
            raise UnavailableError(message, status)

    def fill(self, events: list[Event]) -> None:
        # The scaler misses a descriptor if another thread frees a lower number meanwhile.
        for _ in range(_ATTEMPTS):
            self.scaler = _papi.Scaler() if self.multiplexed else None
            for event in events:
                self._add(event)
            status = self.scaler.attach(self.handle) if self.scaler else 0
            if status != Status.ECLOST:
                break
            self.release()
            self.events = []
            self.handle, self.stand_in = _empty_set()
            self.assign(events[0].component, multiplex=True)
        if status:
            raise failure(status, "multiplex these events")

    def _add(self, event: Event) -> None:
        # Listing events gives some of them new codes, and voids the old ones.
        status, code = _papi.find(event.name.encode())
        if status := status or _papi.add(self.handle, code):
            raise catalog.explained(event.name, status)
        self.events.append(event)

    def release(self) -> None:
        # A child shares the kernel's counters with its parent, and would stop them.
        if self.process != os.getpid() or _papi.size_of_set(self.handle) != len(self.events):
            return
        if _papi.empty_set(self.handle):
            return
        if self.multiplexed:  # which emptying does not undo
            _papi.destroy_set(self.handle, self.stand_in)
        else:
            _spare.append((self.handle, self.stand_in))
