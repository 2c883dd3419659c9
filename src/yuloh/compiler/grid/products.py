"""Rules for matrix products and convolutions: a library's call on operands that suit it, or else a reduction."""

from __future__ import annotations

import math
from typing import Any

from yuloh.compiler.grid import mend, windows
from yuloh.compiler.grid.lowering import ThreadLowering
from yuloh.compiler.layout import View, channels_last
from yuloh.compiler.lowering import Rules
from yuloh.compiler.terms import Term, index, load, where
from yuloh.core import dtypes
from yuloh.core.op import Op
from yuloh.core.strides import Ints
from yuloh.graph.ir import Node, Var
from yuloh.ops import reduce
from yuloh.ops.conv import conv, conv_by_input, conv_by_weight
from yuloh.ops.matmul import gemm
from yuloh.ops.weighting import mended

RULES = Rules()

_FEW = 4  # channels, as in a picture


def _as_batch(view: View, batch: Ints) -> View | None:
    """[count, rows, columns], if each matrix has adjacent elements along one axis and does not overlap itself."""
    found = view.broadcast((*batch, *view.shape[-2:])).reshaped((math.prod(batch), *view.shape[-2:]))
    if found is None or found.strides[0] < 0:
        return None
    (count, rows, columns), (apart, down, across) = found.shape, found.strides
    if (across == 1 or columns == 1) and (down >= columns or rows == 1):
        return found.restrided(found.shape, (apart * (count > 1), down if rows > 1 else columns, 1))
    if (down == 1 or rows == 1) and (across >= rows or columns == 1):
        return found.restrided(found.shape, (apart * (count > 1), 1, across if columns > 1 else rows))
    return None


def _matrices(low: ThreadLowering, var: Var, batch: Ints) -> View:
    view = low.memory(var)
    found = _as_batch(view, batch)
    if found is None:
        *others, rows, columns = range(len(view.shape))
        order = (*others, columns, rows) if view.strides[rows] == 1 else (*others, rows, columns)
        found = _as_batch(low.memory(var, order), batch)
    if found is None:  # it is broadcast over some of the batch's axes
        shape = (*batch, *view.shape[-2:])
        found = _as_batch(low.stored(load(view.broadcast(shape)), shape, tuple(range(len(shape)))), batch)
    assert found is not None
    return found


def _by_library(low: ThreadLowering, x: View, y: View, bias: View | None, out: View) -> bool:
    if not y.strides[0] and (tall := x.reshaped((1, x.shape[0] * x.shape[1], x.shape[2]))):
        if tall := _as_batch(tall, (1,)):
            x, y = tall, y.sliced(0, 0, 1)  # one right operand, so the batch is only more rows
    result = _as_batch(out.reshaped((*x.shape[:2], y.shape[2])), x.shape[:1])  # type: ignore[arg-type]
    call = result and low.libraries.gemm(x, y, bias, result, low.workspace)
    if call is not None:
        low.steps.append(call)
    return call is not None


@RULES.on(gemm, addressed=slice(2))
def _gemm(low: ThreadLowering, node: Node) -> Term | None:
    (x, y, *extra), (shape, dtype) = node.inputs, node.outputs[0].spec
    wide = dtypes.accumulation_dtype(dtype)
    total = low.number(0, wide, shape) if not x.spec.size else None
    if total is None and low.libraries.multiplies(x.spec.dtype):
        left, right = _matrices(low, x, shape[:-2]), _matrices(low, y, shape[:-2])
        out = low.temporary(shape, dtype)
        if extra and dtype is x.spec.dtype and _by_library(low, left, right, low.memory(extra[0], (0,)), out):
            return load(out)
        out = low.temporary(shape, wide) if extra else out
        total = load(out) if _by_library(low, left, right, None, out) else None
    if total is None and low.computes(node):
        domain = (*shape, x.spec.shape[-1])
        a, b = (view.broadcast((*shape[:-2], *view.shape[-2:])) for view in (low.memory(x), low.memory(y)))
        left = a.restrided(domain, (*a.strides[:-1], 0, a.strides[-1]))
        right = b.restrided(domain, (*b.strides[:-2], 0, b.strides[-1], b.strides[-2]))
        product = load(left).to(wide) * load(right).to(wide)
        sums = low.reduced(reduce.sum, product, domain, (len(shape),), tuple(range(len(domain))))
        total = load(sums.restrided(shape, sums.strides[:-1]))
    if total is None:
        return None
    return (total + low.term(extra[0], shape).to(wide) if extra else total).to(dtype)


@RULES.on(mended, when=ThreadLowering.computes, addressed=slice(None))
def _mended(low: ThreadLowering, node: Node) -> View:
    return mend.sums(low, *map(low.memory, node.inputs))


def _pointwise(low: ThreadLowering, op: Op, a: View, b: View, out: View) -> bool:
    """With channels last, a window of one pixel makes a matrix product."""

    def rows(view: View) -> View:
        channels = view.shape[1]
        return view.restrided((1, view.size // channels, channels), (0, channels, 1))

    x, y = rows(a), rows(b)
    x, y = {conv: (x, y.permuted(0, 2, 1)), conv_by_input: (x, y)}.get(op, (y.permuted(0, 2, 1), x))
    left, right = _as_batch(x, (1,)), _as_batch(y, (1,))
    return left is not None and right is not None and _by_library(low, left, right, None, rows(out))


def _squares(low: ThreadLowering, x: View, sizes: Ints, pads: Ints) -> View:
    """An image of `sizes`, each of whose pixels has as its channels those of a square of two by two in `x`."""
    domain, steps = (x.shape[0], *sizes, 2, 2, _FEW), x.strides
    inside = index(domain, {5: 1}) < x.shape[1]
    for axis in (1, 2):
        inside &= index(domain, {axis: 2, axis + 2: 1}, -pads[axis - 1]).within(x.shape[axis + 1])
    strides = (steps[0], 2 * steps[2], 2 * steps[3], *steps[2:], steps[1])
    source = x.restrided(domain, strides, -pads[0] * steps[2] - pads[1] * steps[3])
    out = low.stored(where(inside, load(source, guard=inside), 0), domain, tuple(range(6)))
    return out.reshaped((x.shape[0], *sizes, 4 * _FEW)).permuted(0, 3, 1, 2)  # type: ignore[union-attr]


def _by_squares(low: ThreadLowering, node: Node, window: Ints, pads: Any) -> View | None:
    """Tensor cores want many channels, so a picture's convolution by strides of two becomes one over squares."""
    (x, other), (shape, dtype), op = map(low.memory, node.inputs), node.outputs[0].spec, node.op
    taps, pixels = tuple(-(-size // 2) for size in window), (shape if op is conv else other.shape)[2:]
    image = _squares(low, x, tuple(a + b - 1 for a, b in zip(pixels, taps)), (pads[0][0], pads[1][0]))
    order, geometry = channels_last(4), {"strides": (1, 1), "pads": ((0, 0), (0, 0)), "dilations": (1, 1)}
    other = _squares(low, other, taps, (0, 0)) if op is conv else low.memory(node.inputs[1], order)
    out = low.temporary(shape if op is conv else (shape[0], 4 * _FEW, *taps), dtype, order)
    call = low.libraries.conv(op, image, other, out, geometry, low.workspace)
    if call is None:
        return None
    low.steps.append(call)
    if op is conv:
        return out
    parted = out.permuted(0, 2, 3, 1).reshaped((shape[0], *taps, 2, 2, _FEW)).permuted(0, 5, 1, 3, 2, 4)  # type: ignore[union-attr]
    whole = low.stored(load(parted), parted.shape, tuple(range(6)))
    weights = whole.reshaped((shape[0], _FEW, 2 * taps[0], 2 * taps[1]))
    return weights and weights.restrided(shape, weights.strides)


@RULES.on(conv, conv_by_input, conv_by_weight, addressed=slice(2), order=channels_last)
def _convolution(
    low: ThreadLowering, node: Node, *, strides: Ints, pads: Any, dilations: Ints, groups: int, **sizes: Ints
) -> Term | View | None:
    op, (shape, dtype) = node.op, node.outputs[0].spec
    if any(var.spec.size == 0 for var in node.inputs):
        return low.number(0, dtype, shape)
    geometry: dict[str, Any] = {"strides": strides, "pads": pads, "dilations": dilations}
    window = (shape if op is conv_by_weight else node.inputs[1].spec.shape)[2:]
    is_pointwise = {*window, *strides, groups} == {1} and not any(map(any, pads))
    image = node.inputs[0].spec.shape
    if (
        op is not conv_by_input
        and dtype.is_narrow
        and image[1] <= _FEW
        and (*strides, *dilations, groups) == (2, 2, 1, 1, 1)
    ):
        if low.libraries.convolves(dtype) and (found := _by_squares(low, node, window, pads)):
            return found
    if low.libraries.multiplies(dtype) if is_pointwise else low.libraries.convolves(dtype):
        order = channels_last(len(shape))
        (a, b), out = [low.memory(var, order) for var in node.inputs], low.temporary(shape, dtype, order)
        if is_pointwise and _pointwise(low, op, a, b, out):
            return out
        call = None if is_pointwise else low.libraries.conv(op, a, b, out, geometry, low.workspace)
        if call is not None:
            low.steps.append(call)
            return out
    a, b = map(low.memory, node.inputs)
    return windows.convolution(low, op, a, b, shape, groups, **geometry) if low.computes(node) else None
