"""Many parameters, or their gradients, as one vector."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

from paddle.nn.functional.norm import vector_norm
from yuloh.core import mutation
from yuloh.core.backward import grad_of
from yuloh.core.dtypes import float32
from yuloh.core.state import STATE, using
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.activation import clamp
from yuloh.ops.creation import constant
from yuloh.ops.movement import concat, reshape, split, stack


def _gradients(name: str, parameters: Any) -> list[Tensor]:
    if STATE.recorder is not None:
        raise RuntimeError(f"{name}: works only in eager mode; in a Program, give the optimizer a grad_clip")
    params = [parameters] if isinstance(parameters, Tensor) else parameters
    return [grad for param in params if (grad := grad_of(param)) is not None]


def _flat(x: Tensor) -> Tensor:
    return reshape(x, shape=(x._spec.size,))


def clip_grad_norm_(
    parameters: Any, max_norm: float, norm_type: float = 2.0, error_if_nonfinite: bool = False
) -> Tensor:
    """Shrink the gradients in place to a joint norm of at most `max_norm`, and return the norm that they had."""
    grads, order = _gradients("clip_grad_norm_", parameters), float(norm_type)
    if order not in (0, 1, 2, math.inf):
        raise ValueError(f"clip_grad_norm_: norm_type must be 0, 1, 2 or inf, not {norm_type}")
    if not grads:
        return constant(0.0, float32)
    with using(grad_enabled=False):
        norm = vector_norm(
            stack(*[vector_norm(_flat(ew.widened(x)), order, 0, False) for x in grads], axis=0), order, 0, False
        )
        if error_if_nonfinite and not ew.isfinite(norm):
            raise RuntimeError(f"clip_grad_norm_: the gradients' norm is {float(norm)}, so they cannot be scaled")
        factor = ew.minimum(float(max_norm) / (norm + 1e-6), 1.0)
        for grad in grads:
            mutation.store(grad, ew.to(grad * factor, grad.dtype))
    return norm


def clip_grad_value_(parameters: Any, clip_value: float) -> None:
    """Keep each element of the gradients within `clip_value` of zero, in place."""
    with using(grad_enabled=False):
        for grad in _gradients("clip_grad_value_", parameters):
            mutation.store(grad, clamp(grad, -float(clip_value), float(clip_value)))


def parameters_to_vector(parameters: Iterable[Tensor], name: str | None = None) -> Tensor:
    """A copy of the parameters' elements, end to end."""
    with using(grad_enabled=False):
        vector = concat(*map(_flat, parameters), axis=0)
    vector.stop_gradient = False
    return vector


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor], name: str | None = None) -> None:
    """Fill the parameters from what `parameters_to_vector` gave."""
    params = list(parameters)
    with using(grad_enabled=False):
        for param, part in zip(params, split(vec, sections=tuple(x._spec.size for x in params), axis=0)):
            mutation.store(param, reshape(ew.to(part, param.dtype), shape=param.dims))
