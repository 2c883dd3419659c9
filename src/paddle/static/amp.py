"""What is left of mixed precision for Programs: build them under `paddle.amp.auto_cast`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def fp16_guard() -> Iterator[None]:
    """Marks a block for Paddle's pass that narrows a whole Program. There is no such pass here."""
    yield
