"""`paddle.base.core.eager`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paddle._lazy import lazy_attributes
from yuloh.core.state import STATE, using
from yuloh.core.tensor import Tensor

__getattr__ = lazy_attributes(__name__, {"paddle.sparse.legacy": "sparse_coo_tensor"})


def register_saved_tensors_hooks(pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Any]) -> None:
    """Enter `paddle.autograd.saved_tensors_hooks`."""
    STATE.saving = pack_hook, unpack_hook


def scale(x: Tensor, scale: float, bias: float, bias_after_scale: bool, trace_backward: bool) -> Tensor:
    """`paddle.scale`, which has a gradient only with `trace_backward`."""
    with using(grad_enabled=STATE.grad_enabled and trace_backward):
        return x * scale + bias if bias_after_scale else (x + bias) * scale


def reset_saved_tensors_hooks() -> None:
    STATE.saving = None
