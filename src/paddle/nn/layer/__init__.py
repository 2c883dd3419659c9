"""The layers, by subject. Each is also an attribute here, as it is of `paddle.nn`."""

import importlib
from typing import Any


def __getattr__(name: str) -> Any:
    if not name[0].isupper():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("paddle.nn"), name)
