"""Rewrites that hold at every size, and so are made once for a graph of primitives."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from yuloh.core.kernels import run_reference
from yuloh.core.op import Op
from yuloh.core.sizes import is_known
from yuloh.core.spec import Spec
from yuloh.core.tensor import array_of
from yuloh.graph.ir import Node, Var
from yuloh.graph.rewrite import Pass, Rewriter
from yuloh.ops import elementwise as ew
from yuloh.ops.conv import conv, conv_by_input
from yuloh.ops.matmul import gemm

_LARGEST_SCALED = 1 << 16  # elements of a weight
_GROWTH = 4096  # elements that folding may add; a large broadcast is cheaper left as addressing


simplify = Pass("simplify")
eliminate_common_subexpressions = Pass("eliminate common subexpressions")


def is_foldable(op: Op, attrs: dict[str, Any]) -> bool:
    """Whether constant operands make the results constant. A branch or a loop may hide an op that is not pure."""
    return op.pure and "regions" not in attrs


def widens_weight(op: Op, inputs: Sequence[Var], results: Sequence[Spec]) -> bool:
    """Whether this is a cast that a product would skip, to read its operand narrow."""
    return op is ew.cast and results[0].ndim > 1 and inputs[0].spec.dtype.itemsize < results[0].dtype.itemsize == 4


@simplify.rule()
def fold_constants(rewriter: Rewriter, node: Node) -> Sequence[Var] | None:
    results = node.specs
    constant = all(var is None or var in rewriter.constants for var in node.inputs)
    if not constant or not results or not is_foldable(node.op, node.attrs):
        return None
    if any(node.symbols_read()) or not all(is_known(*spec.shape) for spec in results):
        return None
    if sum(spec.size for spec in results) > sum(var.spec.size for var in node.inputs if var) + _GROWTH:
        return None
    if widens_weight(node.op, node.inputs, results) and node.inputs[0].spec.dtype.is_narrow:
        return None  # integers do fold, to be scaled once
    arrays = run_reference(node.op, [var and rewriter.value(var) for var in node.inputs], node.attrs, results)
    return [rewriter.constant(array) for array in arrays]


@simplify.rule(ew.assign, ew.detach)
def drop_copies(rewriter: Rewriter, node: Node) -> Sequence[Var] | None:
    """Nothing in a graph is written twice, so a copy may be its source."""
    return node.inputs


def _weight_axis(rewriter: Rewriter, var: Var) -> tuple[int, int] | None:
    """If only one node reads `var`, a product with a stored weight: its axis of features, and the weight's."""
    node = rewriter.sole_producer(var, conv, conv_by_input, gemm)
    if node is None or not var.spec.dtype.is_floating_point:
        return None
    widening = rewriter.producer(node.inputs[1], ew.cast)
    if node.inputs[1] not in rewriter.constants and not (widening and widening.inputs[0] in rewriter.graph.captured):
        return None
    if node.op is conv_by_input:
        return (1, 1) if node.attrs["groups"] == 1 else None
    return (1, 0) if node.op is conv else (var.spec.ndim - 1, node.inputs[1].spec.ndim - 1)


def _without_constant(rewriter: Rewriter, var: Var, op: Op) -> tuple[Var, np.ndarray | None]:
    """`x` and `c`, if `var` is `op(x, c)` for a constant `c` and has one reader. Otherwise `var` itself, and None."""
    node = rewriter.sole_producer(var, op)
    if node is None or node.inputs[1] not in rewriter.constants:
        return var, None
    return node.inputs[0], rewriter.value(node.inputs[1])


@simplify.rule(ew.add, ew.subtract, ew.multiply)
def fold_affine(rewriter: Rewriter, node: Node) -> Var | None:
    """Any constant scales and shifts of product(x, w) -> product(x, w) * s + b, or product(x, w * s) + b.

    It takes in batch norm, and constants that are scalar or per feature. It changes rounding. Only a small weight is
    scaled: that makes a second copy, and beside a large one the multiplication costs nothing.
    """
    x, other = node.inputs[::-1] if node.op is not ew.subtract and node.inputs[0] in rewriter.constants else node.inputs
    x, bias = _without_constant(rewriter, x, ew.add)
    x, scale = _without_constant(rewriter, x, ew.multiply)
    axes, spec = _weight_axis(rewriter, x), node.outputs[0].spec
    value = None if axes is None else rewriter.value(other)
    if value is None or axes is None or x.spec != spec or not np.isfinite(value).all():
        return None
    for each in (value, scale):
        if each is not None and each.size not in (1, ((1,) * (spec.ndim - each.ndim) + each.shape)[axes[0]]):
            return None
    if node.op is ew.multiply:
        scale, bias = value if scale is None else scale * value, None if bias is None else bias * value
    else:
        term = -value if node.op is ew.subtract else value
        bias = term if bias is None else bias + term
    assert x.node is not None
    source, weight = x.node.inputs
    if scale is not None and weight in rewriter.constants and weight.spec.size <= _LARGEST_SCALED:
        factors = scale.reshape([-1 if axis == axes[1] else 1 for axis in range(weight.spec.ndim)])
        scaled = rewriter.constant(array_of(rewriter.constants[weight]) * factors)
        (x,) = rewriter.visit(Node(x.node.op, [source, scaled], x.node.attrs, [spec]))
    elif scale is not None:
        features = (weight.spec.shape[axes[1]], *[1] * (spec.ndim - 1 - axes[0]))
        factors = np.broadcast_to(scale.ravel(), features[:1]).reshape(features).copy()
        x = rewriter.emit(ew.multiply, x, rewriter.constant(factors), result=spec)
    return x if bias is None else rewriter.emit(ew.add, x, rewriter.constant(bias), result=spec)


@simplify.rule(ew.multiply)
def merge_scales(rewriter: Rewriter, node: Node) -> Sequence[Var] | None:
    """(x * a) * b -> x * (a * b), for two constant numbers. It changes rounding."""
    if not node.outputs[0].spec.dtype.is_floating_point:
        return None
    inner, outer = node.inputs[::-1] if node.inputs[0] in rewriter.constants else node.inputs
    if not rewriter.sole_producer(inner, ew.multiply):
        return None
    x, first = inner.node.inputs
    a, b = rewriter.value(first), rewriter.value(outer)
    if a is None or b is None or a.size * b.size != 1 or not 1e-3 < abs((a * b).item()) < 1e3:
        return None
    return rewriter.visit(Node(ew.multiply, [x, rewriter.constant(a * b)], {}, node.specs))


@eliminate_common_subexpressions.rule()
def reuse_equal_call(rewriter: Rewriter, node: Node) -> Sequence[Var] | None:
    """Equal calls become one. So do equal constant numbers."""

    def first_equal(var: Var) -> Var:
        value = rewriter.value(var) if var is not None and var.spec.size == 1 else None
        return var if value is None else rewriter.memo.setdefault((var.spec, value.tobytes()), var)

    if not is_foldable(node.op, node.attrs):
        return None
    inputs = tuple(map(first_equal, node.inputs))
    key = (node.op, *inputs, repr(node.attrs))
    if key in rewriter.memo:
        return rewriter.memo[key]  # type: ignore[no-any-return]
    if inputs == node.inputs:
        rewriter.memo[key] = node.outputs
        return None
    return rewriter.visit(Node(node.op, inputs, node.attrs, node.specs))
