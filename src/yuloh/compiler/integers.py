"""Finds the products of a quantized model, whose operands are levels times a step, and multiplies the levels.

Models spell their rounding in several ways, so this goes by what the values must be, and not by the spelling.
"""

from __future__ import annotations

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from yuloh.compiler.layout import VIEWS
from yuloh.core import dtypes
from yuloh.core.op import Op
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor, array_of, from_array
from yuloh.graph.ir import Graph, Node, Var
from yuloh.ops import elementwise as ew
from yuloh.ops.conv import conv
from yuloh.ops.matmul import gemm

_SLACK = 1e-4  # of a step, which is what a few roundings of float32 leave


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
        return (np.abs(levels - np.rint(levels).clip(-128, 127)) < _SLACK).all(1)

    with np.errstate(all="ignore"):
        for top in range(128, 0, -1):  # the level of a line's peak
            steps[left] = peaks[left] / -top
            likely = left[fits(lines[left, :32], steps[left])]
            left = np.setdiff1d(left, likely[fits(lines[likely], steps[likely])])
            if not left.size:
                spread = steps.reshape([-1 if each == axis else 1 for each in range(weight.ndim)])
                return np.rint(weight / spread).astype(np.int8), steps.ravel()
    return None


def with_integer_products(graph: Graph, constants: dict[Var, Tensor]) -> tuple[Graph, dict[Var, Tensor]] | None:
    """product(x * a, w * b) -> product(x, w) * (a * b), with x and w as int8. None if the graph has no such product.

    It changes rounding, and a NaN becomes some level. The result takes over the variables of `graph`.
    """
    rewriter = _Rewriter(constants)
    for node in graph.nodes:
        rewriter.visit(node)
    if not rewriter.count:
        return None
    for node in rewriter.nodes:
        rewriter.avoid_division(node)
    result = dataclasses.replace(graph, nodes=rewriter.nodes, captured=graph.captured | rewriter.constants).pruned()
    return result, {var: tensor for var, tensor in result.captured.items() if var in rewriter.constants}


class _Rewriter:
    """The last node of each replacement takes over the product's result, so its readers stay as they are."""

    def __init__(self, constants: dict[Var, Tensor]) -> None:
        self.constants = dict(constants)
        self.nodes: list[Node] = []
        self.ranges: dict[Var, _Range] = {}
        self.count = 0

    def number(self, var: Var) -> float | None:
        is_one = var in self.constants and var.spec.size == 1 and not var.spec.dtype.is_complex
        return float(array_of(self.constants[var]).item()) if is_one else None

    def range_of(self, var: Var) -> _Range:
        number = self.number(var)
        if number is not None:
            return _Range(number, number, number.is_integer())
        return _Range(-128, 127, True) if var.spec.dtype is dtypes.int8 else self.ranges.get(var, _Range())

    def bound(self, node: Node) -> _Range:
        """What a float32 result of an elementwise op must be."""
        x, y = self.range_of(node.inputs[0]), self.range_of(node.inputs[-1])
        both_whole = x.is_whole and y.is_whole
        match node.op:
            case ew.cast:
                return x
            case ew.rint | ew.floor:
                rounding = np.rint if node.op is ew.rint else np.floor
                return _Range(float(rounding(x.low)), float(rounding(x.high)), True)
            case ew.sign:
                return _Range(-1, 1, True)
            case ew.abs:
                return _Range(0, max(-x.low, x.high), x.is_whole)
            case ew.minimum | ew.maximum:
                pick = min if node.op is ew.minimum else max
                return _Range(pick(x.low, y.low), pick(x.high, y.high), both_whole)
            case ew.add:
                return _Range(x.low + y.low, x.high + y.high, both_whole)
            case ew.subtract:
                return _Range(x.low - y.high, x.high - y.low, both_whole)
            case ew.multiply if all(map(math.isfinite, (*x, *y))):
                corners = [a * b for a in x[:2] for b in y[:2]]
                return _Range(min(corners), max(corners), both_whole)
        return _Range()

    def visit(self, node: Node) -> None:
        is_float = len(node.outputs) == 1 and node.outputs[0].spec.dtype is dtypes.float32
        if is_float and node.op.elementwise:
            self.ranges[node.outputs[0]] = self.bound(node)
        # A depthwise convolution has nothing to add up along its channels.
        is_product = node.op is gemm or (node.op is conv and node.inputs[1].spec.shape[1] != 1)
        if not (is_float and is_product and self.replaced(node)):
            self.nodes.append(node)

    def add(self, op: Op, *inputs: Var, **attrs: object) -> Var:
        self.nodes.append(Node(op, inputs, attrs, [op.infer(*[var.spec for var in inputs], **attrs)]))
        return self.nodes[-1].outputs[0]

    def constant(self, array: np.ndarray) -> Var:
        var = Var(Spec(array.shape, dtypes.as_dtype(array.dtype)))
        self.constants[var] = from_array(array)
        return var

    def levels(self, var: Var) -> tuple[Var, float] | None:
        """`var` as int8 levels and a step. Nodes that this adds in vain are pruned."""
        low, high, is_whole = self.range_of(var)
        if is_whole and low >= -128 and high <= 127:
            return self.add(ew.cast, var, dtype=dtypes.int8), 1.0
        match var.node:
            case Node(ew.multiply | ew.divide as op, [x, y]) if (number := self.number(y)) and x.spec == var.spec:
                found = self.levels(x)
                return found and (found[0], found[1] * number if op is ew.multiply else found[1] / number)
            case Node(ew.add, [x, Var(node=Node(ew.subtract, [rounded, again]))]) if x is again:
                return self.levels(rounded) if rounded.spec == var.spec else None  # as training lets gradients pass
            case Node(op, [x], attrs) if op.name in VIEWS:
                found = self.levels(x)
                return found and (self.add(op, found[0], **attrs), found[1])
        return None

    def avoid_division(self, node: Node) -> None:
        """x / step -> x * (1 / step). Beside an integer product, dividing would take most of the time."""
        step = self.number(node.inputs[1]) if node.op is ew.divide and node.outputs[0] in self.ranges else None
        if step is not None and 1e-20 < abs(step) < 1e20:
            node.op = ew.multiply
            node.inputs = node.inputs[0], self.constant(np.full(node.inputs[1].spec.shape, 1 / step, np.float32))

    def replaced(self, node: Node) -> bool:
        (x, y), (result,) = node.inputs, node.outputs
        left = self.levels(x)
        if left is None:
            return False
        if y in self.constants and y.spec.size:
            found = as_levels(array_of(self.constants[y]), 0 if node.op is conv else y.spec.ndim - 1)
            if found is None:
                return False
            weight, steps = self.constant(found[0]), found[1]
        elif right := self.levels(y):
            weight, steps = right[0], np.array([right[1]])
        else:
            return False
        operands = [self.add(ew.cast, var, dtype=dtypes.float32) for var in (left[0], weight)]
        factors = (
            (steps * left[1]).astype(np.float32).reshape(-1, *[1] * (result.spec.ndim - 2 if node.op is conv else 0))
        )
        self.add(ew.multiply, self.add(node.op, *operands, **node.attrs), self.constant(factors))
        self.nodes[-1].outputs, result.node = (result,), self.nodes[-1]
        self.count += 1
        return True
