"""Rules for attention and its gradient, which only a library computes whole."""

from __future__ import annotations

from typing import Any

from yuloh.compiler.grid.lowering import Lowering, rule
from yuloh.compiler.grid.rewrites import HALVES
from yuloh.compiler.layout import View
from yuloh.core import dtypes
from yuloh.core.plugins import DeclinedError
from yuloh.graph.ir import Node, Var

_HEADS_INSIDE = (0, 2, 1, 3)  # as a model splits them from a linear layer's result, and joins them again


def _heads(low: Lowering, var: Var) -> View:
    view = low.memory(var)
    fits = view.strides[3] == 1 and all(n % 8 == 0 for n in (view.offset, *view.strides[:3])) and min(view.strides) > 0
    return view if fits else low.stored(low.term(var), view.shape, _HEADS_INSIDE)


def _forward(low: Lowering, node: Node, keeps: bool, scale: float, causal: bool, dropout: float) -> list[View | None]:
    """The query, key and value, the result, and with `keeps` the logarithm of each row's total."""
    q, k, v, mask = node.inputs[:4]
    dtype, shape = q.spec.dtype, q.spec.shape
    # A library's dropout draws masks of its own, which the other way of computing the gradient could not draw again.
    if dropout or mask is not None or dtype not in HALVES:
        raise DeclinedError
    if any(x.spec.dtype is not dtype or not x.spec.size for x in (q, k, v)):
        raise DeclinedError
    views: list[View | None] = [_heads(low, var) for var in (q, k, v)]
    views.append(low.temporary((*shape[:3], v.spec.shape[3]), dtype, _HEADS_INSIDE))
    views.append(low.temporary((*shape[:3], 1), dtypes.float32) if keeps else None)
    _call(low, views, scale, causal)
    return views


def _call(low: Lowering, views: list[View | None], scale: float, causal: bool) -> None:
    call = low.libraries.attention(views, scale, causal, low.workspace)
    if call is None:
        raise DeclinedError
    low.steps.append(call)


@rule("attention", addressed=slice(3))
def _attention(low: Lowering, node: Node, **attrs: Any) -> View | None:
    return _forward(low, node, False, **attrs)[3]


@rule("attention_grad", addressed=slice(3))
def _attention_grad(low: Lowering, node: Node, *, needs: tuple[bool, ...], attrs: Any, **specs: Any) -> list[View]:
    settings = dict(attrs)
    views = _forward(low, node, True, **settings)
    grads = [low.temporary(var.spec.shape, var.spec.dtype, _HEADS_INSIDE) for var in node.inputs[:3]]
    _call(low, [*views, low.memory(node.inputs[-1], _HEADS_INSIDE), *grads], settings["scale"], settings["causal"])
    return [grad for grad, need in zip(grads, needs) if need]
