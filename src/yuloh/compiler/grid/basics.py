"""Rules for constants, reductions, joins and random numbers."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from yuloh.compiler.grid import formulas, terms
from yuloh.compiler.grid.lowering import Lowering, always, preferred_order, rule
from yuloh.compiler.grid.terms import Term, index, load, where
from yuloh.compiler.layout import View, strided_slice
from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.strides import Ints, dense_strides
from yuloh.graph.ir import Node


def computes(node: Node) -> bool:
    """Whether kernels have arithmetic for all the node's types."""
    return all(var.spec.dtype.label in formulas.COMPUTED for var in (*node.inputs, *node.outputs) if var)


def position(shape: Ints, dtype: DType = dtypes.int64) -> Term:
    """The element's place in row-major order."""
    return index(shape, dict(enumerate(dense_strides(shape))), dtype=dtype)


@rule("full")
def _full(low: Lowering, node: Node, *, shape: Ints, value: Any, dtype: DType) -> Term:
    return low.number(value, dtype, shape)


@rule("iota")
def _iota(low: Lowering, node: Node, *, size: int, dtype: DType) -> Term | None:
    return position((size,)).to(dtype) if computes(node) else None


@rule("sum", "prod", "max", "min", "any", "all")
def _reduce(low: Lowering, node: Node, *, axis: Ints, keepdim: bool) -> Term | View | None:
    (x,), (shape, dtype), name = node.inputs, node.outputs[0].spec, node.op.name
    if not computes(node):
        return None
    if not x.spec.size:
        return low.number(name in ("prod", "all"), dtype, shape)
    return low.reduced(name, low.term(x).to(dtype), x.spec.shape, axis)


@rule("argmax", "argmin", addressed=slice(1))
def _position_of_extreme(low: Lowering, node: Node, *, axis: int, keepdims: bool, dtype: DType) -> Term | View | None:
    domain = node.inputs[0].spec.shape
    if not computes(node) or not domain:
        return low.number(0, dtype, ()) if not domain else None
    x = load(low.memory(node.inputs[0]))
    peak = load(low.reduced(node.op.name[3:], x, domain, (axis,)).broadcast(domain))
    place = where(x.eq(peak) | x.ne(x), index(domain, {axis: 1}, dtype=dtype), domain[axis])
    return low.reduced("min", place, domain, (axis,)).reshaped(node.outputs[0].spec.shape)


@rule("floor_divide", "remainder", checks=lambda node: node.outputs[0].spec.dtype.is_integer)
def _division(low: Lowering, node: Node) -> Term | None:
    term = low.elementwise(node)
    if term is None or term.dtype.is_floating_point:
        return term
    x, y = term.operands
    message = f"{term.name}: integer division by zero; y holds a {{}}"
    return x.apply(term.name, low.checked(y.ne(0), y, ValueError, message))


@rule("require", checks=always)
def _require(low: Lowering, node: Node, *, message: str) -> Term:
    x, condition = node.inputs
    low.require(low.term(condition).to(dtypes.bool_), condition.spec.shape, message)
    return low.term(x)


@rule("concat")
def _concat(low: Lowering, node: Node, *, axis: int) -> View:
    parts = {start: var for start, var in zip(_starts(node, axis), node.inputs) if var.spec.size}
    values = {start: low.term(var) for start, var in parts.items()}
    largest = max(parts, key=lambda start: parts[start].spec.size)
    out = low.temporary(*node.outputs[0].spec, preferred_order(parts[largest].spec.shape, [values[largest]]))
    for start, var in parts.items():
        low.put(out.sliced(axis, start, start + var.spec.shape[axis]), values[start])
    return out


def _starts(node: Node, axis: int) -> list[int]:
    return list(itertools.accumulate([var.spec.shape[axis] for var in node.inputs], initial=0))


@rule("pad", addressed=slice(1))
def _pad(low: Lowering, node: Node, *, paddings: Any, pad_value: float) -> Term:
    x, (shape, dtype) = low.memory(node.inputs[0]), node.outputs[0].spec
    fill, inside = low.number(pad_value, dtype, shape), terms.TRUE
    if not x.size:
        return fill
    for axis, (before, after) in enumerate(paddings):
        if before or after:
            inside &= index(shape, {axis: 1}, -before, dtypes.int64).within(x.shape[axis])
    shift = -sum(before * stride for (before, _), stride in zip(paddings, x.strides))
    return where(inside, load(x.restrided(shape, x.strides, shift), guard=inside), fill)


def _diagonal(x: View, *, offset: int, axis1: int, axis2: int) -> View:
    x = x.sliced(axis1, max(-offset, 0), None).sliced(axis2, max(offset, 0), None)
    others = [axis for axis in range(len(x.shape)) if axis not in (axis1, axis2)]
    shape = [*[x.shape[axis] for axis in others], min(x.shape[axis1], x.shape[axis2])]
    return x.restrided(shape, [*[x.strides[axis] for axis in others], x.strides[axis1] + x.strides[axis2]])


@rule("unslice", "set_slice", "set_diagonal")
def _overwrite(low: Lowering, node: Node, **where: Any) -> View:
    shape, dtype = node.outputs[0].spec
    background = low.number(0, dtype, shape) if where.pop("shape", None) is not None else low.term(node.inputs[0])
    out = low.stored(background, shape)
    window = _diagonal(out, **where) if node.op.name == "set_diagonal" else strided_slice(out, **where)
    if window.size:
        low.put(window, low.term(node.inputs[-1], window.shape))
    return out


@rule("diagonal", addressed=slice(1))
def _read_diagonal(low: Lowering, node: Node, **where: int) -> View:
    return _diagonal(low.memory(node.inputs[0]), **where)


@rule("tensor_unfold", addressed=slice(1))
def _unfold(low: Lowering, node: Node, *, axis: int, size: int, step: int) -> View:
    x = low.memory(node.inputs[0])
    strides = [stride * step if each == axis else stride for each, stride in enumerate(x.strides)]
    return x.restrided(node.outputs[0].spec.shape, [*strides, x.strides[axis]])


@rule("as_strided", addressed=slice(1))
def _as_strided(low: Lowering, node: Node, *, shape: Ints, stride: Ints, offset: int) -> View:
    x = low.memory(node.inputs[0], (0,))
    return x.restrided(shape, stride, offset)


@rule("view_dtype", addressed=slice(1))
def _view_dtype(low: Lowering, node: Node, *, dtype: DType) -> View:
    """A copy, since a kernel takes all that it finds in one buffer to be of one type."""
    (x,), shape = node.inputs, node.outputs[0].spec.shape
    source = low.stored(low.term(x), x.spec.shape, tuple(range(x.spec.ndim)))
    return low.stored(load(View(source.buffer, dtype, shape, dense_strides(shape))), shape)


@rule("repeat_pixels")
def _repeat_pixels(low: Lowering, node: Node, *, factors: Ints) -> View:
    sizes, x = node.inputs[0].spec.shape, low.term(node.inputs[0])
    out = low.temporary(*node.outputs[0].spec, preferred_order(sizes, [x]))
    shape = (*sizes[:2], *itertools.chain(*zip(sizes[2:], factors)))

    def spread(view: View) -> View:
        return view.restrided(shape, (*view.strides[:2], *itertools.chain(*[(step, 0) for step in view.strides[2:]])))

    low.put(out.reshaped(shape), *terms.moved([x], spread))  # type: ignore[arg-type, misc]
    return out


@rule("random_key")
def _random_key(low: Lowering, node: Node) -> View:
    """The plan draws all its keys before it runs."""
    low.keys.nbytes += 16
    return View(low.keys, dtypes.int64, (2,), (1,), low.keys.nbytes // 8 - 2)


def _drawn(key: View, shape: Ints, count: int, stream: int = 0, salt: int = 0) -> Term:
    """For each element, an integer of `count` random bits, which depends only on `key ^ salt` and its place."""
    halves = [load(key.restrided(shape, (0,) * len(shape), key.strides[0] * i)) for i in range(2)]
    seed, drawn = [half.apply("bitwise_xor", salt) for half in halves] if salt else halves
    start = seed.apply("draw", stream).apply("draw", drawn)
    return start.apply("draw", position(shape)).apply("top_bits", count)


def _bits(low: Lowering, node: Node, count: int, stream: int = 0) -> Term:
    return _drawn(low.memory(node.inputs[0]), node.outputs[0].spec.shape, count, stream)


def kept_by(key: View, shape: Ints, p: float, salt: int = 0) -> Term:
    return _drawn(key, shape, 32, salt=salt) >= int(p * (1 << 32))


def _fraction(low: Lowering, node: Node, dtype: DType, stream: int = 0) -> Term:
    """Uniform on [0, 1)."""
    if dtype is dtypes.float64:
        return _bits(low, node, 53, stream).to(dtype) * 2.0**-53
    return _bits(low, node, 24, stream).to(dtypes.int32).to(dtypes.float32) * 2.0**-24


@rule("keep_mask", addressed=slice(1))
def _keep_mask(low: Lowering, node: Node, *, shape: Ints, p: float) -> Term:
    return kept_by(low.memory(node.inputs[0]), shape, p)


@rule("uniform", addressed=slice(1))
def _uniform(low: Lowering, node: Node, *, shape: Ints, min: float, max: float, dtype: DType) -> Term | None:
    if not computes(node):
        return None
    drawn = _fraction(low, node, dtype) * (max - min) + min
    below = float(np.nextafter(np.array(max, dtype.numpy), np.array(min, dtype.numpy)))
    return (drawn.apply("minimum", below) if min < max else drawn).to(dtype)


@rule("gaussian", addressed=slice(1))
def _gaussian(low: Lowering, node: Node, *, shape: Ints, mean: float, std: float, dtype: DType) -> Term | None:
    """The transform of Box and Muller."""
    if not computes(node):
        return None
    radius = ((_fraction(low, node, dtype) * -1).apply("log1p") * -2).apply("sqrt")
    return (radius * (_fraction(low, node, dtype, 1) * math.tau).apply("cos") * std + mean).to(dtype)


@rule("randint", addressed=slice(1))
def _randint(lowering: Lowering, node: Node, *, shape: Ints, low: int, high: int, dtype: DType) -> Term | None:
    if not computes(node) or high - low > 1 << 40:  # a remainder would favour the small numbers
        return None
    return (_bits(lowering, node, 63).apply("remainder", high - low) + low).to(dtype)
