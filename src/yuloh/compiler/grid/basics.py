"""Rules that suit threads alone: extremes' positions, integer division, padding and random numbers."""

from __future__ import annotations

import math

import numpy as np

from yuloh.compiler import terms
from yuloh.compiler.grid.lowering import ThreadLowering
from yuloh.compiler.layout import View
from yuloh.compiler.lowering import Lowering, Rules, always
from yuloh.compiler.rules.basics import seed_of
from yuloh.compiler.terms import DRAW, TOP_BITS, Term, index, load, position, where
from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.strides import Ints
from yuloh.graph.ir import Node
from yuloh.ops import elementwise as ew
from yuloh.ops import random
from yuloh.ops.creation import random_key
from yuloh.ops.movement import Pads, pad

RULES = Rules()


@RULES.on(ew.floor_divide, ew.remainder, when=lambda node: node.specs[0].dtype.is_integer, checks=always)
def _integer_division(low: Lowering, node: Node) -> Term | None:
    if not low.computes(node):
        return None
    shape = node.specs[0].shape
    x, y = (low.term(var, shape) for var in node.inputs)
    message = f"{node.op}: integer division by zero; y holds a {{}}"
    return x.apply(node.op, low.checked(y.ne(0), y, shape, ValueError, message))


@RULES.on(pad, addressed=slice(1))
def _pad(low: Lowering, node: Node, *, paddings: Pads, pad_value: float) -> Term:
    x, (shape, dtype) = low.memory(node.inputs[0]), node.outputs[0].spec
    fill, inside = low.number(pad_value, dtype, shape), terms.TRUE
    if not x.size:
        return fill
    for axis, (before, after) in enumerate(paddings):
        if before or after:
            inside &= index(shape, {axis: 1}, -before, dtypes.int64).within(x.shape[axis])
    shift = -sum(before * stride for (before, _), stride in zip(paddings, x.strides))
    return where(inside, load(x.restrided(shape, x.strides, shift), guard=inside), fill)


@RULES.on(random_key)
def _random_key(low: ThreadLowering, node: Node, *, use: str, count: int) -> View:
    """The plan draws all its keys before it runs."""
    low.keys.nbytes += 16
    return View(low.keys, dtypes.int64, (2,), (1,), low.keys.nbytes // 8 - 2)


def _bits(low: Lowering, node: Node, count: int, stream: int = 0) -> Term:
    """For each element, an integer of `count` random bits, which depends only on the key and its place."""
    shape = node.specs[0].shape
    return seed_of(low.memory(node.inputs[0]), shape, stream).apply(DRAW, position(shape)).apply(TOP_BITS, count)


def _fraction(low: Lowering, node: Node, dtype: DType, stream: int = 0) -> Term:
    """Uniform on [0, 1)."""
    if dtype is dtypes.float64:
        return _bits(low, node, 53, stream).to(dtype) * 2.0**-53
    return _bits(low, node, 24, stream).to(dtypes.int32).to(dtypes.float32) * 2.0**-24


@RULES.on(random.uniform, addressed=slice(1))
def _uniform(low: Lowering, node: Node, *, shape: Ints, min: float, max: float, dtype: DType) -> Term | None:
    if not low.computes(node):
        return None
    drawn = _fraction(low, node, dtype) * (max - min) + min
    below = float(np.nextafter(np.array(max, dtype.numpy), np.array(min, dtype.numpy)))
    return (drawn.apply(ew.minimum, below) if min < max else drawn).to(dtype)


@RULES.on(random.gaussian, addressed=slice(1))
def _gaussian(low: Lowering, node: Node, *, shape: Ints, mean: float, std: float, dtype: DType) -> Term | None:
    """The transform of Box and Muller."""
    if not low.computes(node):
        return None
    radius = ((_fraction(low, node, dtype) * -1).apply(ew.log1p) * -2).apply(ew.sqrt)
    return (radius * (_fraction(low, node, dtype, 1) * math.tau).apply(ew.cos) * std + mean).to(dtype)


@RULES.on(random.randint, addressed=slice(1))
def _randint(lowering: Lowering, node: Node, *, shape: Ints, low: int, high: int, dtype: DType) -> Term | None:
    if not lowering.computes(node) or high - low > 1 << 40:  # a remainder would favour the small numbers
        return None
    return (_bits(lowering, node, 63).apply(ew.remainder, high - low) + low).to(dtype)
