"""PAPI's statuses as exceptions."""

import enum

Status = enum.IntEnum(
    "Status",
    {
        "EINVAL": -1, "ENOMEM": -2, "ESYS": -3, "ECMP": -4, "ECLOST": -5, "EBUG": -6,
        "ENOEVNT": -7, "ECNFLCT": -8, "ENOTRUN": -9, "EISRUN": -10, "ENOEVST": -11,
        "ENOTPRESET": -12, "ENOCNTR": -13, "EMISC": -14, "EPERM": -15, "ENOINIT": -16,
        "ENOCMP": -17, "ENOSUPP": -18, "ENOIMPL": -19, "EBUF": -20, "EINVAL_DOM": -21,
        "EATTR": -22, "ECOUNT": -23, "ECOMBO": -24, "ECMP_DISABLED": -25, "EDELAY_INIT": -26,
        "EMULPASS": -27, "PARTIAL": -28,
    },
)  # fmt: skip


class Error(Exception):
    """The message gives the cause and the remedy, and `status` is PAPI's code."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message, status)
        self.status = Status(status) if status in list(Status) else Status.EMISC

    def __str__(self) -> str:
        return str(self.args[0])


class UnknownEventError(Error, LookupError):
    """No event or component has that name."""


class UnavailableError(Error):
    """The machine, its permissions or this PAPI cannot do it."""


class ConflictError(Error):
    """The event counts alone, but not beside the others."""


class StateError(Error):
    """The set is running, or is not, or belongs to another thread."""


_LOST = StateError, "something in this process shut PAPI down; close the set, and start it again"
_LACKING = UnavailableError, "the event's component cannot do that; papi.components() describes it"
_CAUSES: dict[int, tuple[type[Error], str]] = {
    Status.ECLOST: _LOST,
    Status.ENOEVST: _LOST,
    Status.ENOINIT: _LOST,
    Status.ECMP: _LACKING,
    Status.ENOSUPP: _LACKING,
    Status.ENOIMPL: _LACKING,
    Status.EINVAL: (UnavailableError, "it does not accept that; PAPI_VERBOSE=1 says more"),
    Status.ENOMEM: (Error, "no memory or thread could be had; close other sets, or raise `ulimit`"),
    Status.EPERM: (UnavailableError, "no permission; `nvtxlite doctor` says what is needed"),
    Status.ESYS: (
        Error,
        "a system call failed, as it does once the counters' descriptors are closed or another "
        "program takes the counters; close the set, and start it again",
    ),
}


def failure(status: int, action: str) -> Error:
    """For a status that is about no one event."""
    kind, cause = _CAUSES.get(status, (Error, f"PAPI's error {status}; PAPI_VERBOSE=1 says more"))
    return kind(f"cannot {action}: {cause}", status)
