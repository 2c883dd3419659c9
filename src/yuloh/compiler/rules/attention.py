"""Rules for attention and its gradient on the CPU."""

from __future__ import annotations

import functools
from typing import Any

from yuloh.compiler.kernels.attention import Operands, Tiling
from yuloh.compiler.layout import View
from yuloh.compiler.lowering import Rules
from yuloh.compiler.terms import load
from yuloh.compiler.vector_lowering import VectorLowering
from yuloh.core import dtypes
from yuloh.core.strides import Ints
from yuloh.graph.ir import Node, Var
from yuloh.ops import reduce
from yuloh.ops.attention import attend, attend_back

RULES = Rules()
_ROW_MAJOR = (0, 1, 2, 3)
_HEADS_INSIDE = (0, 2, 1, 3)  # as a model splits them from a linear layer's result, and joins them again


def _rows(low: VectorLowering, var: Var) -> View:
    view = low.memory(var)
    return view if view.strides[3] == 1 else low.memory(var, _ROW_MAJOR)


def _mask(low: VectorLowering, var: Var, scores: Ints) -> View:
    own = ((1,) * 4 + var.spec.shape)[-4:-1] + scores[3:]
    if var.spec.dtype.is_floating_point or var.spec.dtype is dtypes.bool_:
        view = low.memory(var).broadcast(own)
        if view.strides[3] == 1:
            return view.broadcast(scores)
    term = low.term(var, own)
    return low.stored(term if term.dtype.is_floating_point else term.to(dtypes.bool_), own, _ROW_MAJOR).broadcast(
        scores
    )


def _operands(low: VectorLowering, node: Node) -> Operands:
    q, k, v = [_rows(low, var) for var in node.inputs[:3]]
    mask, key = node.inputs[3:5]
    drops = key is not None and node.attrs["dropout"]
    return Operands(q, k, v, mask and _mask(low, mask, (*q.shape[:3], k.shape[2])), low.memory(key) if drops else None)


def _order(low: VectorLowering, var: Var) -> Ints:
    return _ROW_MAJOR if var in low.graph.outputs else _HEADS_INSIDE


@RULES.on(attend, addressed=slice(None))
def _attend(low: VectorLowering, node: Node, **attrs: Any) -> View:
    x, out = _operands(low, node), low.temporary(*node.specs[0], _order(low, node.outputs[0]))
    low.call("attention", x, [out], functools.partial(Tiling(low.schedule, x, True, **attrs).forward, out))
    return out


@RULES.on(attend_back, addressed=slice(None))
def _attend_back(low: VectorLowering, node: Node, **attrs: Any) -> list[View]:
    x, grad = _operands(low, node), _rows(low, node.inputs[5])
    tiling, (batch, heads, *_) = Tiling(low.schedule, x, False, **attrs), x.q.shape
    by_q, wide = low.temporary(*node.specs[0], _order(low, node.outputs[0])), dtypes.accumulation_dtype(x.q.dtype)
    sums = [low.temporary((batch, heads, tiling.parts, tiling.padded_keys, tiling.form.pitch), wide) for _ in range(2)]
    low.call("attention backward", [*x, grad], [by_q, *sums], functools.partial(tiling.backward, grad, by_q, *sums))

    def total(parts: View, var: Var) -> View:
        (_, own, keys, size), dtype = var.spec
        shared, (outer, head, *inner) = heads // own, parts.strides
        domain = (batch, own, shared * tiling.parts, keys, size)
        summed = low.reduced(reduce.sum, load(parts.restrided(domain, (outer, head * shared, *inner))), domain, (2,))
        view = summed.restrided(var.spec.shape, (*summed.strides[:2], *summed.strides[3:]))
        return view if dtype is wide else low.stored(load(view).to(dtype), view.shape)

    return [by_q, *map(total, sums, node.outputs[1:])]
