"""Rules for constants, joins, views and dropout's mask, which every target shares."""

from __future__ import annotations

import itertools
from typing import Any

from yuloh.compiler import terms
from yuloh.compiler.layout import View, strided_slice
from yuloh.compiler.lowering import Lowering, Rules, always
from yuloh.compiler.terms import DRAW, SCRAMBLE, TOP_BITS, Term, load, position, preferred_order
from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.strides import Ints, dense_strides
from yuloh.graph.ir import Node
from yuloh.ops import creation, diagonals, dropout, indexing, loss, movement, pool
from yuloh.ops import elementwise as ew
from yuloh.ops.math import view_dtype

RULES = Rules()


@RULES.on(creation.full)
def _full(low: Lowering, node: Node, *, shape: Ints, value: Any, dtype: DType) -> Term:
    return low.number(value, dtype, shape)


@RULES.on(creation.iota)
def _iota(low: Lowering, node: Node, *, size: int, dtype: DType) -> Term | None:
    return position((size,)).to(dtype) if low.computes(node) else None


@RULES.on(loss.require, checks=always)
def _require(low: Lowering, node: Node, *, message: str) -> Term:
    x, condition = node.inputs
    low.require(low.term(condition).to(dtypes.bool_), condition.spec.shape, message)
    return low.term(x)


@RULES.on(movement.concat)
def _concat(low: Lowering, node: Node, *, axis: int) -> View:
    """Whatever computes an operand writes it where it belongs."""
    pieces = [(var.spec, low.term(var)) for var in node.inputs if var.spec.size]
    largest, value = max(pieces, key=lambda piece: piece[0].size)
    out, start = low.temporary(*node.specs[0], preferred_order(largest.shape, [value])), 0
    for spec, value in pieces:
        low.put(out.sliced(axis, start, start + spec.shape[axis]), value, is_piece=True)
        start += spec.shape[axis]
    return out


def _diagonal(x: View, *, offset: int, axis1: int, axis2: int) -> View:
    x = x.sliced(axis1, max(-offset, 0), None).sliced(axis2, max(offset, 0), None)
    others = [axis for axis in range(len(x.shape)) if axis not in (axis1, axis2)]
    shape = [*[x.shape[axis] for axis in others], min(x.shape[axis1], x.shape[axis2])]
    return x.restrided(shape, [*[x.strides[axis] for axis in others], x.strides[axis1] + x.strides[axis2]])


@RULES.on(movement.unslice, indexing.set_slice, diagonals.set_diagonal)
def _overwrite(low: Lowering, node: Node, **where: Any) -> View:
    shape, dtype = node.outputs[0].spec
    if where.pop("shape", None) is None:
        out = low.stored(low.term(node.inputs[0]), shape)
    else:
        order = preferred_order(shape, [low.term(node.inputs[0])])
        out = low.stored(low.number(0, dtype, shape), shape, order)
    window = _diagonal(out, **where) if node.op is diagonals.set_diagonal else strided_slice(out, **where)
    if window.size:
        low.put(window, low.term(node.inputs[-1], window.shape))
    return out


@RULES.on(diagonals.diagonal, addressed=slice(1))
def _read_diagonal(low: Lowering, node: Node, **where: int) -> View:
    return _diagonal(low.memory(node.inputs[0]), **where)


@RULES.on(diagonals.unfold, addressed=slice(1))
def _unfold(low: Lowering, node: Node, *, axis: int, size: int, step: int) -> View:
    x = low.memory(node.inputs[0])
    strides = [stride * step if each == axis else stride for each, stride in enumerate(x.strides)]
    return x.restrided(node.outputs[0].spec.shape, [*strides, x.strides[axis]])


@RULES.on(diagonals.as_strided, addressed=slice(1))
def _as_strided(low: Lowering, node: Node, *, shape: Ints, stride: Ints, offset: int) -> View:
    x = low.memory(node.inputs[0], (0,))
    return x.restrided(shape, stride, offset)


@RULES.on(view_dtype, addressed=slice(1))
def _view_dtype(low: Lowering, node: Node, *, dtype: DType) -> View:
    """A copy, since a kernel takes all that it finds in one buffer to be of one type."""
    (x,), shape = node.inputs, node.outputs[0].spec.shape
    source = low.stored(low.term(x), x.spec.shape, tuple(range(x.spec.ndim)))
    return low.stored(load(View(source.buffer, dtype, shape, dense_strides(shape))), shape)


@RULES.on(pool.repeat_pixels)
def _repeat_pixels(low: Lowering, node: Node, *, factors: Ints) -> View:
    sizes, x = node.inputs[0].spec.shape, low.term(node.inputs[0])
    x = x if low.is_trivial(x) else load(low.memory(node.inputs[0]))
    out = low.temporary(*node.specs[0], preferred_order(sizes, [x]))
    shape = (*sizes[:2], *itertools.chain(*zip(sizes[2:], factors)))

    def spread(view: View) -> View:
        return view.restrided(shape, (*view.strides[:2], *itertools.chain(*[(step, 0) for step in view.strides[2:]])))

    split = out.reshaped(shape)
    assert split is not None
    low.put(split, x.moved(spread))
    return out


def seed_of(key: View, shape: Ints, stream: int = 0, salt: int = 0) -> Term:
    """64 random bits, the same for every element, which depend only on `key ^ salt` and `stream`."""
    halves = [load(key.restrided(shape, (0,) * len(shape), key.strides[0] * i)) for i in range(2)]
    seed, drawn = [half.apply(ew.bitwise_xor, salt) for half in halves] if salt else halves
    return seed.apply(DRAW, stream).apply(DRAW, drawn)


def kept_by(key: View, shape: Ints, p: float, salt: int = 0) -> Term:
    """The mask that NumPy's kernel of `keep_mask` gives."""
    if p >= 1:
        return terms.number(False, dtypes.bool_)
    seed = seed_of(key, shape, salt=salt)
    low, high = seed.to(dtypes.int32), seed.apply(TOP_BITS, 32).to(dtypes.int32)
    return (position(shape, dtypes.int32) + low).apply(SCRAMBLE, high) >= dropout.least_kept(p)


@RULES.on(dropout.keep_mask, addressed=slice(1))
def _keep_mask(low: Lowering, node: Node, *, shape: Ints, p: float) -> Term:
    return kept_by(low.memory(node.inputs[0]), shape, p)
