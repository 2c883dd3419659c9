"""Rewrites that hold at every size, and so are made once for a graph of primitives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from yuloh.core.kernels import quietly, run_reference
from yuloh.core.op import Op
from yuloh.core.sizes import is_known
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor, array_of, from_array
from yuloh.graph.ir import Graph, Node, Var
from yuloh.ops import elementwise as ew
from yuloh.ops.conv import conv, conv_by_input
from yuloh.ops.matmul import gemm

_GROWTH = 4096  # elements that folding may add; a large broadcast is cheaper left as addressing


class Rewriter:
    """Builds the new graph node by node. A rule sees a node on new variables, and returns its results or None."""

    def __init__(self, graph: Graph, constants: dict[Var, Tensor]) -> None:
        self.constants = dict(constants)
        self.nodes: list[Node] = []
        self.uses = graph.uses()

    def value(self, var: Var) -> np.ndarray | None:
        return array_of(self.constants[var]) if var in self.constants else None

    def constant(self, array: np.ndarray) -> Var:
        tensor = from_array(np.asarray(array))
        var = Var(tensor._spec)
        self.constants[var] = tensor
        return var

    def add(self, op: Op, inputs: Sequence[Any], attrs: dict[str, Any], results: Sequence[Spec]) -> Sequence[Var]:
        node = Node(op, inputs, attrs, results)
        for rule in RULES:
            replaced = rule(self, node)
            if replaced is not None:
                return replaced
        self.nodes.append(node)
        return node.outputs


def is_foldable(op: Op, attrs: dict[str, Any]) -> bool:
    """Whether constant operands make the results constant. A branch or a loop may hide an op that is not pure."""
    return op.pure and "regions" not in attrs


def widens_weight(op: Op, inputs: Sequence[Var], results: Sequence[Spec]) -> bool:
    """Whether this is a cast that a product would skip, to read its operand narrow."""
    return op is ew.cast and results[0].ndim > 1 and inputs[0].spec.dtype.itemsize < results[0].dtype.itemsize == 4


def fold_constants(rewriter: Rewriter, node: Node) -> Sequence[Var] | None:
    results = [var.spec for var in node.outputs]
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


def drop_copies(rewriter: Rewriter, node: Node) -> Sequence[Var] | None:
    """Nothing in a graph is written twice, so a copy may be its source."""
    return node.inputs if node.op in (ew.assign, ew.detach) else None


def _weight_axis(rewriter: Rewriter, var: Var) -> tuple[int, int] | None:
    """If only one node reads `var`, a product with a constant weight: its axis of features, and the weight's."""
    node = var.node
    if node is None or rewriter.uses[var] > 1 or node.op not in (conv, conv_by_input, gemm):
        return None
    if node.inputs[1] not in rewriter.constants or not var.spec.dtype.is_floating_point:
        return None
    if node.op is conv_by_input:
        return (1, 1) if node.attrs["groups"] == 1 else None
    return (1, 0) if node.op is conv else (var.spec.ndim - 1, node.inputs[1].spec.ndim - 1)


def fold_affine(rewriter: Rewriter, node: Node) -> Sequence[Var] | None:
    """(product(x, w) + b) * s -> product(x, w * s) + b * s, and (product + b) + c -> product + (b + c).

    It takes in batch norm, and constants that are scalar or per feature. It changes rounding.
    """
    if node.op not in (ew.add, ew.subtract, ew.multiply):
        return None
    x, other = node.inputs[::-1] if node.op is not ew.subtract and node.inputs[0] in rewriter.constants else node.inputs
    value, bias, spec = rewriter.value(other), None, node.outputs[0].spec
    if x.node is not None and x.node.op is ew.add and rewriter.uses[x] <= 1 and x.node.inputs[1] in rewriter.constants:
        x, bias = x.node.inputs[0], rewriter.value(x.node.inputs[1])
    axes = _weight_axis(rewriter, x)
    if value is None or axes is None or x.spec != spec or not np.isfinite(value).all():
        return None
    if value.size not in (1, ((1,) * (spec.ndim - value.ndim) + value.shape)[axes[0]]):
        return None
    if node.op is ew.multiply:
        source, weight = x.node.inputs[0], array_of(rewriter.constants[x.node.inputs[1]])
        factors = value.reshape([-1 if axis == axes[1] else 1 for axis in range(weight.ndim)])
        (x,) = rewriter.add(x.node.op, [source, rewriter.constant(weight * factors)], x.node.attrs, [spec])
        bias = None if bias is None else bias * value
    else:
        term = -value if node.op is ew.subtract else value
        bias = term if bias is None else bias + term
    if bias is None:
        return [x]
    rewriter.nodes.append(Node(ew.add, [x, rewriter.constant(bias)], {}, [spec]))
    return rewriter.nodes[-1].outputs


def merge_scales(rewriter: Rewriter, node: Node) -> Sequence[Var] | None:
    """(x * a) * b -> x * (a * b), for two constant numbers. It changes rounding."""
    if node.op is not ew.multiply or not node.outputs[0].spec.dtype.is_floating_point:
        return None
    inner, outer = node.inputs[::-1] if node.inputs[0] in rewriter.constants else node.inputs
    if inner.node is None or inner.node.op is not ew.multiply or rewriter.uses[inner] > 1:
        return None
    x, first = inner.node.inputs
    a, b = rewriter.value(first), rewriter.value(outer)
    if a is None or b is None or a.size * b.size != 1 or not 1e-3 < abs((a * b).item()) < 1e3:
        return None
    return rewriter.add(ew.multiply, [x, rewriter.constant(a * b)], {}, [node.outputs[0].spec])


RULES: list[Callable[[Rewriter, Node], Sequence[Var] | None]] = [fold_constants, drop_copies, fold_affine, merge_scales]


def simplify(graph: Graph, constants: dict[Var, Tensor]) -> tuple[Graph, dict[Var, Tensor]]:
    """The rewritten graph, and which of its captured tensors are constant, given which of the old one's are."""
    rewriter = Rewriter(graph, constants)
    new: dict[Any, Any] = {}
    for node in graph.nodes:
        inputs, specs = [new.get(var, var) for var in node.inputs], [var.spec for var in node.outputs]
        for old, var in zip(node.outputs, quietly().run(rewriter.add, node.op, inputs, node.attrs, specs)):
            new[old] = var
            # A variable that stands in for its own copy gains the copy's readers.
            rewriter.uses[var] += rewriter.uses[old] - (var in inputs)
    outputs = [new.get(var, var) for var in graph.outputs]
    writes = {target: new.get(var, var) for target, var in graph.writes.items()}
    result = Graph(graph.inputs, rewriter.nodes, outputs, graph.captured | rewriter.constants, writes).pruned()
    return result, {var: tensor for var, tensor in result.captured.items() if var in rewriter.constants}
