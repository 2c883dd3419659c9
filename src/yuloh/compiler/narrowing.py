"""Ops compute a product of narrow numbers by widening them. Kernels do that as they read, so the casts can go."""

from __future__ import annotations

from collections.abc import Sequence

from yuloh.compiler.layout import VIEWS
from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.kinds import Product
from yuloh.core.spec import Spec
from yuloh.graph.ir import Graph, Node, Var
from yuloh.graph.rewrite import Pass, Rewriter
from yuloh.ops import elementwise as ew
from yuloh.ops.rounding import roundable
from yuloh.ops.weighting import mended

NARROW = (dtypes.bfloat16, dtypes.float16, dtypes.int8)


def skip_views(rewriter: Rewriter, var: Var, unshared: bool = False) -> tuple[Var, list[Node]]:
    """What `var` is a view of, and the views in the order that they are taken. `unshared` stops at a shared one."""
    views: list[Node] = []
    while node := (rewriter.sole_producer if unshared else rewriter.producer)(var, *VIEWS):
        views.insert(0, node)
        var = node.inputs[0]
    return var, views


def repeat_views(rewriter: Rewriter, var: Var, views: Sequence[Node]) -> Var:
    """The same views of a variable that may have another type."""
    for node in views:
        rewriter.uses[var] += 1
        var = rewriter.emit(node.op, var, result=Spec(node.outputs[0].spec.shape, var.spec.dtype), **node.attrs)
    return var


def before_widening(rewriter: Rewriter, var: Var, narrow: Sequence[DType]) -> Var:
    """view(cast(x, float32)) -> view(x), if `x` has one of the `narrow` types. Anything else stays."""
    source, views = skip_views(rewriter, var)
    cast = rewriter.producer(source, ew.cast)
    if cast is None or var.spec.dtype is not dtypes.float32 or cast.inputs[0].spec.dtype not in narrow:
        return var
    return repeat_views(rewriter, cast.inputs[0], views)


def is_roundable(var: Var) -> bool:
    while var.node is not None and var.node.op in VIEWS and var.node.op is not roundable:
        var = var.node.inputs[0]
    return var.node is not None and var.node.op is roundable


narrow_operands = Pass("narrow operands")


@narrow_operands.rule()
def read_narrow(rewriter: Rewriter, node: Node) -> Var | None:
    """product(view(cast(x, float32)), ...) -> product(view(x), ...). The result keeps its type."""
    if not isinstance(node.op.kind, Product) or any(0 in var.spec.shape for var in (*node.inputs, *node.outputs)):
        return None
    if any(var.spec.dtype not in (dtypes.float32, *NARROW) for var in node.inputs):
        return None
    operands = tuple([before_widening(rewriter, var, NARROW) for var in node.inputs])
    return None if operands == node.inputs else rewriter.emit(node.op, *operands, result=node.specs[0], **node.attrs)


@narrow_operands.rule(mended)
def mend_narrow(rewriter: Rewriter, node: Node) -> Var | None:
    """It reads the rows where its product does."""
    rows = before_widening(rewriter, node.inputs[2], NARROW)
    return None if rows is node.inputs[2] else rewriter.emit(mended, *node.inputs[:2], rows, result=node.specs[0])


def with_narrow_operands(graph: Graph) -> Graph:
    widens = any(node.op is ew.cast and node.inputs[0].spec.dtype in NARROW for node in graph.nodes)
    return narrow_operands(graph).graph if widens else graph
