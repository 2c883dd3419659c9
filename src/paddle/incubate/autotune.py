"""Paddle's switches for tuning by trial. yuloh chooses kernels and layouts from shapes alone."""

from __future__ import annotations

from typing import Any

__all__ = ["set_config"]


def set_config(config: Any = None) -> None:
    """A hint, which changes nothing."""
