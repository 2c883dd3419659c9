"""Finds the products of a quantized model, whose operands are levels times a step, and multiplies the levels.

Models spell their rounding in several ways, so this goes by what the values must be, and not by the spelling.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from yuloh.compiler.layout import VIEWS
from yuloh.core import dtypes
from yuloh.core.kernels import run_reference
from yuloh.core.op import Op
from yuloh.core.tensor import Tensor
from yuloh.graph.ir import Graph, Node, Var
from yuloh.graph.rewrite import Pass, Rewriter
from yuloh.graph.simplify import simplify
from yuloh.ops import elementwise as ew
from yuloh.ops.conv import conv
from yuloh.ops.matmul import gemm

_SLACK = 1e-4  # of a step, which is what a few roundings of float32 leave
_LONGEST_CHAIN = 12  # of ops from stored levels to a weight


class _Range(NamedTuple):
    low: float = -math.inf
    high: float = math.inf
    is_whole: bool = False


def as_levels(weight: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray] | None:
    """int8 levels, and a step for each position along `axis`, whose product is `weight`."""
    lines = np.moveaxis(weight, axis, 0).reshape(weight.shape[axis], -1)
    peaks = np.take_along_axis(lines, np.abs(lines).argmax(1)[:, None], 1)
    steps, left = np.ones_like(peaks), np.flatnonzero(peaks)

    def fits(values: np.ndarray, step: np.ndarray) -> np.ndarray:
        levels = values / step
        return (np.abs(levels - np.rint(levels).clip(-128, 127)) < _SLACK).all(1)  # type: ignore[no-any-return]

    with np.errstate(all="ignore"):
        for top in range(128, 0, -1):  # the level of a line's peak
            steps[left] = peaks[left] / -top
            likely = left[fits(lines[left, :32], steps[left])]
            left = np.setdiff1d(left, likely[fits(lines[likely], steps[likely])])
            if not left.size:
                spread = steps.reshape([-1 if each == axis else 1 for each in range(weight.ndim)])
                return np.rint(weight / spread).astype(np.int8), steps.ravel()
    return None


integer_products = Pass("integer products")
merge_steps = Pass("merge steps")


def with_integer_products(graph: Graph, constants: dict[Var, Tensor]) -> tuple[Graph, dict[Var, Tensor]] | None:
    """The graph, simplified and with int8 products, and its constants; or None if it has no product of levels."""
    if {ew.rint, ew.floor}.isdisjoint([node.op for node in graph.nodes]):
        return None
    # Stored levels are widened one weight at a time, since all of them as floats would take four times the memory.
    graph, constants, fired = integer_products(*_simplify_around(graph, constants, _int8_weights(constants)))
    if not fired:
        return None
    products = [node.inputs[1].node for node in graph.nodes if node.op in (gemm, conv)]
    multiplied = {node.inputs[0] for node in products if node is not None and node.op is ew.cast}
    return merge_steps(*_simplify_around(graph, constants, _int8_weights(constants) & multiplied))[:2]


def _int8_weights(constants: dict[Var, Tensor]) -> set[Var]:
    return {var for var in constants if var.spec.dtype is dtypes.int8 and var.spec.ndim > 1}


def _simplify_around(graph: Graph, constants: dict[Var, Tensor], kept: set[Var]) -> tuple[Graph, dict[Var, Tensor]]:
    """Nothing is folded from the constants that are `kept`."""
    graph, found, _ = simplify(graph, {var: x for var, x in constants.items() if var not in kept})
    return graph, found | {var: x for var, x in graph.captured.items() if var in kept}


def _weight_of(rewriter: Rewriter, var: Var, depth: int = _LONGEST_CHAIN) -> tuple[np.ndarray, Var] | None:
    """The value of a variable that a few ops compute from constants, and the constant that it starts from."""
    if (value := rewriter.value(var)) is not None:
        return value, var
    node = rewriter.producer(var)
    if node is None or not depth or not (node.op.elementwise or node.op in VIEWS) or any(node.symbols_read()):
        return None
    found = [_weight_of(rewriter, x, depth - 1) for x in node.inputs]
    if not all(found):
        return None
    values, sources = zip(*filter(None, found))
    return run_reference(node.op, values, node.attrs, node.specs)[0], max(sources, key=lambda x: x.spec.size)


def _weight_levels(rewriter: Rewriter, values: np.ndarray, source: Var, axis: int) -> tuple[Var, np.ndarray] | None:
    """A constant of levels, which is `source` if that serves, and their steps."""
    stored = rewriter.value(source)
    if stored is not None and stored.dtype == np.int8 and stored.shape == values.shape:
        others = tuple(each for each in range(values.ndim) if each != axis)
        peaks = np.maximum(stored.max(others, keepdims=True), -stored.min(others, keepdims=True).astype(np.float32))
        steps = np.abs(values).max(others, keepdims=True) / np.maximum(peaks, 1)
        if (np.abs(values - stored * steps) <= _SLACK * steps).all():
            return source, steps.ravel()
    found = as_levels(values, axis)
    return found and (rewriter.constant(found[0]), found[1])


def _number(rewriter: Rewriter, var: Var) -> float | None:
    value = rewriter.value(var)
    return None if value is None or value.size != 1 or var.spec.dtype.is_complex else float(value.item())


def _range_of(rewriter: Rewriter, var: Var) -> _Range:
    number = _number(rewriter, var)
    if number is not None:
        return _Range(number, number, number.is_integer())
    return _Range(-128, 127, True) if var.spec.dtype is dtypes.int8 else rewriter.memo.get(var, _Range())


def _range_after(op: Op, x: _Range, y: _Range) -> _Range:
    both_whole = x.is_whole and y.is_whole
    match op:
        case ew.cast:
            return x
        case ew.rint | ew.floor:
            rounding = np.rint if op is ew.rint else np.floor
            return _Range(float(rounding(x.low)), float(rounding(x.high)), True)
        case ew.sign:
            return _Range(-1, 1, True)
        case ew.abs:
            return _Range(0, max(-x.low, x.high), x.is_whole)
        case ew.minimum | ew.maximum:
            pick = min if op is ew.minimum else max
            return _Range(pick(x.low, y.low), pick(x.high, y.high), both_whole)
        case ew.add:
            return _Range(x.low + y.low, x.high + y.high, both_whole)
        case ew.subtract:
            return _Range(x.low - y.high, x.high - y.low, both_whole)
        case ew.multiply if all(map(math.isfinite, (*x, *y))):
            corners = [a * b for a in x[:2] for b in y[:2]]
            return _Range(min(corners), max(corners), both_whole)
    return _Range()


@integer_products.rule()
def note_range(rewriter: Rewriter, node: Node) -> None:
    """It replaces nothing, but notes what a float32 result of an elementwise op must be."""
    if node.op.elementwise and node.specs[0].dtype is dtypes.float32:
        first, last = _range_of(rewriter, node.inputs[0]), _range_of(rewriter, node.inputs[-1])
        rewriter.memo[node.outputs[0]] = _range_after(node.op, first, last)


def _levels(rewriter: Rewriter, var: Var) -> tuple[Var, float] | None:
    """`var` as int8 levels and a step."""
    low, high, is_whole = _range_of(rewriter, var)
    if is_whole and low >= -128 and high <= 127:
        if (key := (var, dtypes.int8)) not in rewriter.memo:
            rewriter.memo[key] = rewriter.emit(ew.cast, var, dtype=dtypes.int8)
        return rewriter.memo[key], 1.0
    match var.node:
        case Node(ew.multiply | ew.divide as op, [x, y]) if (number := _number(rewriter, y)) and x.spec == var.spec:
            found = _levels(rewriter, x)
            return found and (found[0], found[1] * number if op is ew.multiply else found[1] / number)
        case Node(ew.add, [x, Var(node=Node(ew.subtract, [rounded, again]))]) if x is again:
            return _levels(rewriter, rounded) if rounded.spec == var.spec else None  # as training lets gradients pass
        case Node(op, [x], attrs) if op in VIEWS:
            found = _levels(rewriter, x)
            return found and (rewriter.emit(op, found[0], **attrs), found[1])
    return None


@integer_products.rule(gemm, conv)
def multiply_levels(rewriter: Rewriter, node: Node) -> Var | None:
    """product(x * a, w * b) -> product(x, w) * (a * b), with x and w as int8.

    It changes rounding, and a NaN becomes some level.
    """
    (x, y), result = node.inputs, node.specs[0]
    # A depthwise convolution has nothing to add up along its channels.
    if result.dtype is not dtypes.float32 or (node.op is conv and y.spec.shape[1] == 1):
        return None
    left = _levels(rewriter, x)
    if left is None:
        return None
    if (stored := _weight_of(rewriter, y)) and stored[0].size:
        found = _weight_levels(rewriter, *stored, 0 if node.op is conv else y.spec.ndim - 1)
        if found is None:
            return None
        weight, steps = found
    elif right := _levels(rewriter, y):
        weight, steps = right[0], np.array([right[1]])
    else:
        return None
    operands = [rewriter.emit(ew.cast, var, dtype=dtypes.float32) for var in (left[0], weight)]
    factors = (steps * left[1]).astype(np.float32).reshape(-1, *[1] * (result.ndim - 2 if node.op is conv else 0))
    product = rewriter.emit(node.op, *operands, result=result, **node.attrs)
    return rewriter.emit(ew.multiply, product, rewriter.constant(factors), result=result)


@merge_steps.rule(ew.divide)
def multiply_by_reciprocal(rewriter: Rewriter, node: Node) -> Var | None:
    """x / step -> x * (1 / step). Beside an integer product, dividing would take most of the time."""
    (x, y), result = node.inputs, node.specs[0]
    step = _number(rewriter, y) if result.dtype is dtypes.float32 else None
    if step is None or not 1e-20 < abs(step) < 1e20:
        return None
    factor = rewriter.constant(np.full(y.spec.shape, 1 / step, np.float32))
    return rewriter.visit(Node(ew.multiply, [x, factor], {}, [result]))[0]


@merge_steps.rule(ew.multiply)
def merge_factors(rewriter: Rewriter, node: Node) -> Var | None:
    """(x * a) * b -> x * (a * b), for constants by channel. It changes rounding."""
    inner = rewriter.sole_producer(node.inputs[0], ew.multiply)
    if inner is None or node.specs[0].dtype is not dtypes.float32 or inner.specs != node.specs:
        return None
    a, b = rewriter.value(inner.inputs[1]), rewriter.value(node.inputs[1])
    if a is None or b is None or (merged := a * b).size > max(a.size, b.size):
        return None
    is_moderate = ((merged == 0) | (np.abs(merged) > 1e-20)).all() and (np.abs(merged) < 1e20).all()
    return rewriter.emit(ew.multiply, inner.inputs[0], rewriter.constant(merged)) if is_moderate else None
