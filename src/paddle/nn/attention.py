"""The choice among attention kernels."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

__all__ = ["SDPBackend", "sdpa_kernel"]


class SDPBackend(enum.IntEnum):
    ERROR = -1
    MATH = 0
    FLASH_ATTENTION = 1
    EFFICIENT_ATTENTION = 2


@contextmanager
def sdpa_kernel(backends: Any, set_priority: bool = False) -> Iterator[None]:
    """A hint on which kernel computes attention. All give one result, and there is one here."""
    listed = list(backends) if isinstance(backends, (list, tuple)) else [backends]
    if not listed or not all(isinstance(backend, SDPBackend) for backend in listed):
        raise ValueError(f"sdpa_kernel: needs an SDPBackend or a list of them, not {backends!r}")
    yield
