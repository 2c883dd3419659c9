"""Rewrites of a graph of fixed sizes that matter where memory traffic is the cost."""

from __future__ import annotations

from collections.abc import Sequence

from yuloh.compiler.narrowing import before_widening, repeat_views, skip_views
from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.spec import Spec
from yuloh.graph.ir import Graph, Node, Var
from yuloh.graph.rewrite import Pass, Rewriter
from yuloh.graph.simplify import eliminate_common_subexpressions
from yuloh.ops import creation, movement, reduce
from yuloh.ops import elementwise as ew
from yuloh.ops.conv import conv, conv_by_input, conv_by_weight
from yuloh.ops.matmul import gemm

HALVES = (dtypes.float16, dtypes.bfloat16)
_PRODUCTS = (gemm, conv, conv_by_input, conv_by_weight)

# Ops compute narrow floats by widening them. Tensor cores do the same inside a product, so its casts can go.
use_tensor_cores = Pass("use tensor cores")


def rewritten(graph: Graph) -> Graph:
    return use_tensor_cores(eliminate_common_subexpressions(graph).graph).graph


def with_narrow_products(graph: Graph, dtype: DType) -> Graph:
    """The graph with its float32 products in `dtype`. Constant operands are converted now."""
    narrow_products = Pass(f"products in {dtype.label}")

    def converted(rewriter: Rewriter, var: Var) -> Var:
        if var not in rewriter.constants:
            return rewriter.emit(ew.cast, var, dtype=dtype)
        twin = Var(Spec(var.spec.shape, dtype))
        rewriter.constants[twin] = creation.converted(rewriter.constants[var], dtype)
        return twin

    @narrow_products.rule(*_PRODUCTS)
    def narrow_product(rewriter: Rewriter, node: Node) -> Var | None:
        shape, wide = node.specs[0]
        if wide is not dtypes.float32:
            return None
        operands = [converted(rewriter, var) for var in node.inputs]
        return rewriter.emit(
            ew.cast, rewriter.emit(node.op, *operands, result=Spec(shape, dtype), **node.attrs), dtype=wide
        )

    return narrow_products(graph).graph


def _narrow(rewriter: Rewriter, variables: Sequence[Var], dtype: DType | None = None) -> list[Var] | None:
    """The narrow floats, all of one type, that these are or are widened copies of."""
    found = [before_widening(rewriter, var, HALVES if dtype is None else (dtype,)) for var in variables]
    dtype = dtype or found[0].spec.dtype
    return found if dtype in HALVES and all(var.spec.dtype is dtype for var in found) else None


@use_tensor_cores.rule(gemm)
def multiply_narrow(rewriter: Rewriter, node: Node) -> Var | None:
    """gemm(widen(x), widen(y)) -> gemm(x, y). The result keeps its type."""
    operands = _narrow(rewriter, node.inputs)
    return rewriter.emit(gemm, *operands, result=node.specs[0]) if operands else None


@use_tensor_cores.rule(ew.add)
def take_bias_in(rewriter: Rewriter, node: Node) -> Var | None:
    """gemm(x, y) + bias -> gemm(x, y, bias)"""
    (x, bias), spec = node.inputs, node.specs[0]
    product = rewriter.sole_producer(x, gemm)
    if product is None or len(product.inputs) > 2 or x.spec != spec or bias.spec.shape != spec.shape[-1:]:
        return None
    return rewriter.emit(gemm, *product.inputs, bias, result=spec) if spec.dtype is dtypes.float32 else None


@use_tensor_cores.rule(ew.cast)
def convert_in_product(rewriter: Rewriter, node: Node) -> Var | None:
    """cast(view(product(x, y))) -> view(product(x, y)), in the new type.

    A matrix product that is narrowed only to be widened and returned, as a weight's gradient is, skips that rounding.
    """
    source, views = skip_views(rewriter, node.inputs[0], unshared=True)
    product, dtype = rewriter.sole_producer(source, *_PRODUCTS), node.specs[0].dtype
    operands: Sequence[Var] | None = None
    if product is not None and dtype in HALVES and source.spec.dtype is dtypes.float32:
        operands = _narrow(rewriter, product.inputs, dtype)
    elif product is not None and dtype is dtypes.float32 and source.spec.dtype in HALVES:
        operands = product.inputs if product.op is gemm and len(product.inputs) == 2 and rewriter.is_returned else None
    if product is None or operands is None:
        return None
    converted = rewriter.emit(product.op, *operands, result=Spec(source.spec.shape, dtype), **product.attrs)
    return repeat_views(rewriter, converted, views)


@use_tensor_cores.rule(ew.cast)
def cancel_casts(rewriter: Rewriter, node: Node) -> Var | None:
    """narrow(widen(x)) -> x"""
    is_wide = node.inputs[0].spec.dtype is dtypes.float32
    found = _narrow(rewriter, node.inputs, node.specs[0].dtype) if is_wide and node.specs[0].dtype in HALVES else None
    if found is None:
        return None
    return rewriter.emit(ew.assign, found[0]) if rewriter.is_returned else found[0]


@use_tensor_cores.rule(reduce.sum)
def variance_in_one_pass(rewriter: Rewriter, node: Node) -> Var | None:
    """sum((x - mean) ** 2) -> sum((x - guess) ** 2) - count * (mean - guess) ** 2, for batches of narrow floats.

    Both sums then take one pass. The guess is the median of three elements, so little of float32 is cancelled.
    """
    attrs, axes, emit = node.attrs, node.attrs["axis"], rewriter.emit
    match node.inputs[0].node:
        case Node(ew.multiply, [Var(node=Node(ew.subtract, [x, mean])) as gap, again]) if gap is again and 0 in axes:
            pass
        case _:
            return None
    match mean.node, x.node:
        case Node(ew.divide, [Var(node=Node(reduce.sum, [summed], how)), count]), Node(ew.cast, [source]):
            is_mean = summed is x and how == attrs and count.spec.size == 1
            if not is_mean or rewriter.value(count) != x.spec.size // node.specs[0].size:
                return None
        case _:
            return None
    if source.spec.dtype not in HALVES:
        return None
    places = [tuple(x.spec.shape[axis] * quarters // 4 for axis in axes) for quarters in (1, 2, 3)]
    a, b, c = (
        emit(movement.strided_slice, x, axes=axes, starts=at, ends=tuple(i + 1 for i in at), strides=(1,) * len(axes))
        for at in places
    )
    low, high = emit(ew.minimum, a, b), emit(ew.maximum, a, b)
    guess = emit(ew.maximum, low, emit(ew.minimum, high, c))
    near, miss = emit(ew.subtract, x, guess), emit(ew.subtract, mean, guess)
    total = emit(reduce.sum, emit(ew.multiply, near, near), **attrs)
    excess = emit(ew.multiply, emit(ew.multiply, miss, miss), count)
    return emit(ew.subtract, total, emit(ew.minimum, excess, total))
