"""Limiting each element of gradients."""

from __future__ import annotations

from typing import Any

from paddle.nn.utils.clip_grad_norm_ import gradients_of
from yuloh.core import mutation
from yuloh.core.state import using
from yuloh.ops.elementwise import clamp


def clip_grad_value_(parameters: Any, clip_value: float) -> None:
    """Keep each element of the gradients within `clip_value` of zero, in place."""
    if clip_value < 0:
        raise ValueError(f"clip_grad_value_: clip_value ({clip_value}) must not be negative")
    with using(grad_enabled=False):
        for grad in gradients_of("clip_grad_value_", parameters):
            mutation.store(grad, clamp(grad, -float(clip_value), float(clip_value)))
