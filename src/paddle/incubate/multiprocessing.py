"""The standard `multiprocessing`. Tensors pass between processes as copies, and share no memory."""

import multiprocessing
from typing import Any


def __getattr__(name: str) -> Any:
    if name not in multiprocessing.__all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(multiprocessing, name)
