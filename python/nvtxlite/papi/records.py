"""What describes a component or an event."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from . import _papi

SDE_PREFIX = "sde:::"


@dataclass(frozen=True)
class Component:
    """A source of events. `details` has the fields of PAPI_component_info_t, by their C names."""

    name: str
    description: str
    index: int
    disabled: str | None  # the reason
    counters: int
    pmus: tuple[str, ...]
    details: Mapping[str, object] = field(repr=False, compare=False)


@dataclass(frozen=True)
class Event:
    """`details` has the fields of PAPI_event_info_t, by their C names."""

    name: str
    description: str = field(compare=False)
    component: str
    code: int = field(repr=False, compare=False)  # PAPI may give it another later
    dtype: type[int] | type[float] = field(default=int, repr=False)
    absolute: bool = field(default=False, repr=False)  # a level, and not a running total
    units: str = field(default="", repr=False)
    terms: tuple[str, ...] = field(default=(), repr=False)  # the native events of a preset
    details: Mapping[str, object] = field(default_factory=dict, repr=False, compare=False)

    @property
    def software_defined(self) -> bool:
        return self.name.startswith(SDE_PREFIX)

    @property
    def qualifiers(self) -> dict[str, str]:
        """What may follow a native event's name after a colon, with what each means."""
        if self.software_defined or self.code & _papi.PRESETS:
            return {}
        status, code = _papi.find(self.name.encode())
        if status:  # it is no event without a qualifier
            code = self.code
        listed = _papi.qualifiers(code, int(str(self.details["component_index"])))
        return {name.rpartition(":")[2]: text.rpartition("masks:")[2] for name, text in listed}


def encoded(name: str) -> bytes:
    """The name as C takes it."""
    if not isinstance(name, str):
        raise TypeError(f"an event is named by a str, not by {type(name).__name__}")
    text = name.encode()
    if not text or b"\0" in text or len(text) >= _papi.NAME_SIZE:
        raise ValueError(
            f"{name[:40]!r} is no event's name, which has 1 to {_papi.NAME_SIZE - 1} bytes, "
            "and no NUL"
        )
    return text
