"""What trainers wrap an optimizer's step in."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def _patch_grads_for_step(amp_master_grad: bool = False) -> Callable[[Any], Any]:
    """Paddle gives unused parameters gradients so that its ranks step alike. Here every rank records the same ops."""
    return lambda step: step
