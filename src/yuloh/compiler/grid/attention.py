"""Rules for attention and its gradient, which only a library computes whole."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from yuloh.compiler.grid import mend
from yuloh.compiler.grid.lowering import AttentionViews, ThreadLowering
from yuloh.compiler.grid.rewrites import HALVES
from yuloh.compiler.layout import View
from yuloh.compiler.lowering import Rules
from yuloh.compiler.rules.basics import kept_by
from yuloh.compiler.terms import Term, index, load, number, where
from yuloh.core import dtypes
from yuloh.core.plugins import DeclinedError
from yuloh.graph.ir import Node, Var
from yuloh.ops import reduce
from yuloh.ops.attention import attend_back, attention, spans

RULES = Rules()

_HEADS_INSIDE = (0, 2, 1, 3)  # as a model splits them from a linear layer's result, and joins them again
_ROW_MAJOR = (0, 1, 2, 3)
_FEW_QUERIES = 4  # as in decoding, where the length is new each time and a library's plan would never repay itself
_MOST_MASKED = 1 << 29  # scores; beyond it, a mask of them all takes more memory than attention in blocks


class _Forward(NamedTuple):
    views: AttentionViews
    peaks: View | None  # of the mask's rows

    @property
    def sees(self) -> Term | None:
        """For each query, whether the mask leaves it a key."""
        return self.peaks and load(self.peaks.broadcast(self.views.out.shape)).ne(-math.inf)


def _heads(low: ThreadLowering, var: Var) -> View:
    view = low.memory(var)
    fits = view.strides[3] == 1 and all(n % 8 == 0 for n in (view.offset, *view.strides[:3])) and min(view.strides) > 0
    return view if fits else low.stored(low.term(var), view.shape, _HEADS_INSIDE)


def _bias(low: ThreadLowering, mask: Var, scores: tuple[int, ...], causal: bool) -> tuple[View, View]:
    """What is added to the scores, and its peak in each row, which it no longer holds.

    The gradient's probabilities come from each row's total, in which a large offset would leave no precision.
    """
    own = (1,) * (4 - mask.spec.ndim) + mask.spec.shape
    shape = (*own[:2], *scores[2:])
    bias = low.term(mask, shape)
    bias = where(bias, number(0, dtypes.float32), -math.inf) if bias.dtype is dtypes.bool_ else bias.to(dtypes.float32)
    if causal:
        bias = where(index(shape, {2: 1, 3: -1}) >= 0, bias, -math.inf)
    peak = low.reduced(reduce.max, bias, shape, (3,), _ROW_MAJOR)
    shift = load(peak.broadcast(shape))
    return low.stored(where(shift.eq(-math.inf), shift.alike(0), bias - shift), shape, _ROW_MAJOR), peak


def _kept(low: ThreadLowering, key: Var, scores: tuple[int, ...], dtype: Any, causal: bool, dropout: float) -> View:
    """The mask that the op's parts would draw, so that either way of computing the gradient agrees with it."""
    keep = low.temporary(scores, dtype)
    for start, queries, keys in spans(scores[2], scores[3], causal):
        rows = keep.sliced(2, start, start + queries)
        seen = rows.sliced(3, 0, keys)
        low.put(seen, kept_by(low.memory(key), seen.shape, dropout, start << 32).to(dtype))
        low.put(rows.sliced(3, keys, None), number(0, dtype))
    return keep


def _forward(low: ThreadLowering, node: Node, scale: float, causal: bool, dropout: float) -> _Forward:
    """A plan that holds both the op and its gradient runs it once."""
    operands = q, k, v, mask, key = node.inputs[:5]
    identity = (*operands, scale, causal, dropout)
    if identity in low.memo:
        return low.memo[identity]  # type: ignore[no-any-return]
    dtype, scores = q.spec.dtype, (*q.spec.shape[:3], k.spec.shape[2])
    if dtype not in HALVES or any(
        x.spec.dtype is not dtype or not x.spec.size or x.spec.shape[3] % mend.RUN for x in (q, k, v)
    ):
        raise DeclinedError
    if scores[2] <= _FEW_QUERIES or dropout >= 1 or (dropout and math.prod(scores) > _MOST_MASKED):
        raise DeclinedError
    bias, peak = (None, None) if mask is None else _bias(low, mask, scores, causal)
    keep = _kept(low, key, scores, dtype, causal, dropout) if dropout else None
    factors = [low.stored(number(x, dtypes.float32), (1,) * 4) for x in (1 / (1 - dropout), 1 - dropout) if dropout]
    is_differentiated = any(x.op is attend_back and x.inputs[:5] == operands for x in low.graph.nodes)
    out = low.temporary((*scores[:3], v.spec.shape[3]), dtype, _HEADS_INSIDE)
    totals = low.temporary((*scores[:3], 1), dtypes.float32) if is_differentiated else None
    given = _heads(low, q), _heads(low, k), _heads(low, v)
    views = AttentionViews(*given, bias, (keep, *factors) if keep else (), out, totals)
    low.memo[identity] = found = _Forward(views, peak)
    _call(low, views, peak, scale, causal, dropout)
    return found


def _call(
    low: ThreadLowering, views: AttentionViews, peaks: View | None, scale: float, causal: bool, dropout: float
) -> None:
    call = low.libraries.attention(views, scale, causal and views.bias is None, low.workspace)
    if call is None:
        raise DeclinedError
    low.steps.append(call)
    if causal or views.bias is not None:
        mend.attention(low, views, peaks, scale, causal, dropout)


@RULES.on(attention, addressed=slice(3))
def _attention(low: ThreadLowering, node: Node, **attrs: Any) -> Term:
    found = _forward(low, node, **attrs)
    out, sees = load(found.views.out), found.sees
    return out if sees is None else where(sees, out, 0)


@RULES.on(attend_back, addressed=slice(3))
def _attend_back(low: ThreadLowering, node: Node, *, spares_blind: bool, **settings: Any) -> list[View]:
    seed, found = node.inputs[-1], _forward(low, node, **settings)
    if (sees := found.sees) is None:
        grad = low.memory(seed, _HEADS_INSIDE)
    else:
        grad = low.stored(where(sees, low.term(seed), 0), seed.spec.shape, _HEADS_INSIDE)
    grads = [low.temporary(var.spec.shape, var.spec.dtype, _HEADS_INSIDE) for var in node.inputs[:3]]
    _call(low, found.views._replace(grads=(grad, *grads)), found.peaks, **settings)
    return grads
