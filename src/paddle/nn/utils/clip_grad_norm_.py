"""Limiting the joint norm of gradients."""

from __future__ import annotations

import math
from typing import Any

from paddle.nn.functional.norm import vector_norm
from yuloh.core import mutation
from yuloh.core.backward import grad_of
from yuloh.core.dtypes import float32
from yuloh.core.sparse_gradient import values_of
from yuloh.core.state import STATE, using
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import constant
from yuloh.ops.movement import stack

_HEADROOM = 2.0**-40


class EagerOnlyError(RuntimeError, AttributeError):
    """Paddle raises the first class, or the second as soon as a value of a Program is asked for its `grad`."""


def gradients_of(name: str, parameters: Any) -> list[Tensor]:
    if STATE.recorder is not None:
        raise EagerOnlyError(f"{name}: works only in eager mode; in a Program, give the optimizer a grad_clip")
    params = [parameters] if isinstance(parameters, Tensor) else parameters
    return [values_of(grad) for param in params if (grad := grad_of(param)) is not None]


def _joint_norm(grads: list[Tensor], order: float) -> Tensor:
    norms = [vector_norm(ew.widened(grad).flatten(), order, 0, False) for grad in grads]
    return vector_norm(stack(*norms, axis=0), order, 0, False)


def clip_grad_norm_(
    parameters: Any, max_norm: float, norm_type: float = 2.0, error_if_nonfinite: bool = False
) -> Tensor:
    """Shrink the gradients in place to a joint norm of at most `max_norm`, and return the norm that they had."""
    grads, order = gradients_of("clip_grad_norm_", parameters), float(norm_type)
    if order not in (0, 1, 2, math.inf):
        raise ValueError(f"clip_grad_norm_: norm_type must be 0, 1, 2 or inf, not {norm_type}")
    if not grads:
        return constant(0.0, float32)
    with using(grad_enabled=False):
        norm = _joint_norm(grads, order)
        if error_if_nonfinite and not ew.isfinite(norm):
            raise RuntimeError(f"clip_grad_norm_: the gradients' norm is {float(norm)}, so they cannot be scaled")
        factor = ew.minimum(float(max_norm) / (norm + 1e-6), 1.0)
        if ew.isinf(norm):  # finite gradients may have a norm beyond their type
            factor = float(max_norm) / _joint_norm([ew.widened(grad) * _HEADROOM for grad in grads], order) * _HEADROOM
        for grad in grads:
            mutation.store(grad, ew.to(grad * factor, grad.dtype))
    return norm
