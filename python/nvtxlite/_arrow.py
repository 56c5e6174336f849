"""pyarrow, imported at its first use, since it is slow to load and only tables need it."""

import importlib
from typing import Any


def __getattr__(name: str) -> Any:
    if name.startswith("_"):  # asked of every module, by pickle and inspect
        raise AttributeError(name)
    return getattr(importlib.import_module("pyarrow"), name)
