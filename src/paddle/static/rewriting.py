"""Running or retracing a graph with other operands for some of its ops."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Sequence
from typing import Any

from yuloh.core import mutation
from yuloh.core.tensor import Tensor
from yuloh.formats.signatures import legacy_signature
from yuloh.graph.builder import trace
from yuloh.graph.ir import Graph, Node
from yuloh.graph.replay import bind_inputs, run_node
from yuloh.ops import elementwise as ew

Visitor = Callable[[Node, list[Any]], Sequence[Any]]  # from a node and its operands to those that it gets


def op_names(names: Any) -> set[str]:
    """The engine's names for ops that are given by their legacy ones."""
    found = {getattr(legacy_signature(name), "name", name) for name in names or ()}
    return found | {"matmul", "linear"} if found & {"mul", "matmul", "matmul_with_flatten", "legacy_matmul"} else found


def visit(graph: Graph, inputs: Sequence[Tensor], visitor: Visitor) -> list[Tensor]:
    """`replay`, in which each result keeps its type whatever the operands become. Regions run as they are."""
    bound = bind_inputs(graph.inputs, [x.spec for x in inputs])
    values: dict[Any, Any] = {None: None, **graph.captured, **dict(zip(graph.inputs, inputs, strict=True))}
    for node in graph.nodes:
        operands = visitor(node, [values[var] for var in node.inputs])
        local: Any = ChainMap(dict(zip(node.inputs, operands, strict=True)), values)
        run_node(node, local, bound)
        values.update({var: ew.to(local[var], var.spec.dtype) for var in node.outputs})
    for target, value in graph.writes.items():
        mutation.store(graph.captured[target], values[value])
    return [values[var] for var in graph.outputs]


def rewritten(graph: Graph, visitor: Visitor) -> Graph:
    traced = trace(lambda *inputs: visit(graph, inputs, visitor), [var.spec for var in graph.inputs])
    for old, new in zip(graph.inputs, traced.inputs, strict=True):
        new.name = old.name
    return traced
