"""Paddle's module for loops, branches and arrays, whose names are all in `layers`."""

from typing import Any

from paddle.fluid import layers


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(layers, name)
