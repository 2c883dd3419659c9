"""Ops that do more than their parts in Paddle's format: they keep a hidden NaN hidden, or drop weights in training.

A PIR program holds such an op's parts, and then an `assign` of their result, whose key `whole` names the op, its
operands and its settings. Paddle passes over that key, and yuloh runs the op in place of the parts. The names here
are part of the format.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from yuloh.core.tensor import Tensor
from yuloh.ops.attention import attention, dropout_key
from yuloh.ops.weighting import mixed, scored


def _attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Any, *, training: bool, scale: float, causal: bool, dropout: float
) -> Tensor:
    rate = float(dropout) if training else 0.0
    key = dropout_key(q, k) if rate else None
    return attention(q, k, v, mask, key, scale=float(scale), causal=bool(causal), dropout=rate)


WHOLES: dict[str, Callable[..., Tensor]] = {
    "attention": _attention,
    "scored": lambda q, k, training: scored(q, k),
    "mixed": lambda weights, v, training: mixed(weights, v),
}
