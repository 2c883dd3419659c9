"""Another name of `paddle.base.core`."""

from typing import Any

from paddle.base import core


def __getattr__(name: str) -> Any:
    return getattr(core, name)
