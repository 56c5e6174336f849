"""What every workload shares. Importing it makes a crash or a hang print its Python stack."""

import faulthandler
import signal
import sys
from typing import NoReturn

from ..check import SKIPPED_STATUS

LAUNCHES = 50

faulthandler.enable()
faulthandler.register(signal.SIGTERM, chain=True)


def skip(reason: str) -> NoReturn:
    print(reason, file=sys.stderr)
    sys.exit(SKIPPED_STATUS)


def claim(name: str, **facts: object) -> None:
    print(f"range={name}", *(f"{key}={value}" for key, value in facts.items()), flush=True)
