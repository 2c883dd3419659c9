"""Ops compute a product of narrow numbers by widening them. The kernels do that as they read, so the casts can go."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable

from yuloh.compiler.layout import VIEWS
from yuloh.core import dtypes
from yuloh.core.spec import Spec
from yuloh.graph.ir import Graph, Node, Var

NARROW = (dtypes.bfloat16, dtypes.float16, dtypes.int8)


def with_narrow_operands(graph: Graph, reads_narrow: Callable[[Node], bool]) -> Graph:
    """product(view(cast(x, float32)), ...) -> product(view(x), ...). The result keeps its type."""
    nodes: list[Node] = []
    widened: dict[Var, Node] = {}  # by its result: each widening cast, and each view of one

    def narrow(var: Var) -> Var:
        node = widened[var]
        if node.op.name == "cast":
            return node.inputs[0]
        source = narrow(node.inputs[0])
        nodes.append(Node(node.op, [source], node.attrs, [Spec(var.spec.shape, source.spec.dtype)]))
        return nodes[-1].outputs[0]

    for node in graph.nodes:
        name = node.op.name
        widens = name == "cast" and node.inputs[0].spec.dtype in NARROW and node.attrs["dtype"] is dtypes.float32
        if widens or (name in VIEWS and node.inputs[0] in widened):
            widened[node.outputs[0]] = node
        elif any(var in widened for var in node.inputs) and reads_narrow(node):
            node = copy.copy(node)
            node.inputs = tuple(narrow(var) if var in widened else var for var in node.inputs)
        nodes.append(node)
    return dataclasses.replace(graph, nodes=nodes).pruned() if widened else graph
