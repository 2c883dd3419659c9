"""Running a graph's nodes through dispatch again: on real tensors to compute, or on symbolic ones to transform."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from yuloh.core import mutation
from yuloh.core.op import Op
from yuloh.core.sizes import Dim, Shape, Sym, Symbol, provably_unequal, substitute
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.graph.builder import trace
from yuloh.graph.ir import Graph, Node, Var
from yuloh.ops.attention import attention
from yuloh.ops.creation import bind_sizes
from yuloh.ops.dropout import when_training

Bound = dict[Symbol, Dim]


def bind(bound: Bound, declared: Shape, actual: Shape) -> None:
    """Give each bare symbol in `declared` that has no value yet the size at its place in `actual`."""
    for size, value in zip(declared, actual, strict=True):
        if isinstance(size, Sym) and size.symbol is not None:
            bound.setdefault(size.symbol, value)


def bind_inputs(inputs: Sequence[Var], specs: Sequence[Spec], given: Bound | None = None) -> Bound:
    """Check what a graph is given against what it declares, and read the symbols off it."""
    if len(specs) != len(inputs):
        raise ValueError(f"the model takes {len(inputs)} inputs, {[var.name for var in inputs]}, but got {len(specs)}")
    bound = dict(given or {})
    for position, (var, spec) in enumerate(zip(inputs, specs, strict=True)):
        fits = spec.dtype is var.spec.dtype and spec.ndim == var.spec.ndim
        if fits:
            bind(bound, var.spec.shape, spec.shape)
        if not fits or any(map(provably_unequal, substitute(var.spec.shape, bound), spec.shape)):
            shape = [-1 if isinstance(size, Sym) else size for size in var.spec.shape]
            raise ValueError(
                f"input {var.name or position!r} must be {var.spec.dtype.label} of shape {shape}, "
                f"but is {spec.dtype.label} of shape {list(spec.shape)}"
            )
    return bound


def call_node(node: Node, values: dict[Any, Any], attrs: dict[str, Any]) -> None:
    """Call the node's op on the values of its inputs, and note its results, whatever their shapes."""
    returned = node.op(*[values[var] for var in node.inputs], **attrs)
    values.update(zip(node.outputs, [returned] if isinstance(returned, Tensor) else returned, strict=True))


def run_node(node: Node, values: dict[Any, Any], bound: Bound) -> None:
    """Call the node's op with the sizes in `bound`, and note its results and the sizes that they show."""
    if node.op is bind_sizes:
        bind(bound, node.attrs["symbols"], mutation.read_sizes(values[node.inputs[0]]))
        return
    call_node(node, values, {name: substitute(value, bound) for name, value in node.attrs.items()})
    for var in node.outputs:
        bind(bound, var.spec.shape, values[var].dims)


def replay(graph: Graph, inputs: Sequence[Tensor], given: Bound | None = None) -> list[Tensor]:
    """Call each node's op in the current mode, so that the tape or an active recorder sees it."""
    bound = bind_inputs(graph.inputs, [x._spec for x in inputs], given)
    values: dict[Any, Any] = {None: None, **graph.captured, **dict(zip(graph.inputs, inputs, strict=True))}
    last_reader = {var: node for node in graph.nodes for var in node.inputs}
    for var in (None, *graph.outputs, *graph.writes.values()):
        last_reader.pop(var, None)
    for node in graph.nodes:
        run_node(node, values, bound)
        for var in node.inputs:
            if last_reader.get(var) is node:
                values.pop(var, None)
    for target, value in graph.writes.items():
        mutation.store(graph.captured[target], values[value])
    return [values[var] for var in graph.outputs]


def decompose(graph: Graph, expand: Callable[[Op], bool] = lambda op: True) -> Graph:
    """The same computation, with the chosen composites replaced by their parts."""
    lowered = trace(lambda *inputs: replay(graph, inputs), [var.spec for var in graph.inputs], expand)
    for old, new in zip(graph.inputs, lowered.inputs, strict=True):
        new.name = old.name
    return lowered


def for_inference(graph: Graph, spared: Op | None = None) -> Graph:
    """The graph with dropout off, and batch norm on its running statistics. Its variables are shared with `graph`.

    The calls of the op `spared` stay as they are.
    """
    nodes = [node if node.op is spared else _for_inference(node, spared) for node in graph.nodes]
    return dataclasses.replace(graph, nodes=nodes)


def _for_inference(node: Node, spared: Op | None) -> Node:
    if node.op is when_training:
        inputs, attrs = node.inputs[1:] * 2, node.attrs
    elif node.op is attention:
        inputs, attrs = (*node.inputs[:4], None), node.attrs | {"dropout": 0.0}
    elif "is_test" in node.attrs or "regions" in node.attrs:
        inputs, attrs = node.inputs, {name: _in_test_mode(name, value, spared) for name, value in node.attrs.items()}
    else:
        return node
    node = copy.copy(node)
    node.inputs, node.attrs = inputs, attrs
    return node


def _in_test_mode(name: str, value: Any, spared: Op | None) -> Any:
    if name == "regions":
        return tuple(region._replace(graph=for_inference(region.graph, spared)) for region in value)
    return {"is_test": True, "trainable_statistics": False}.get(name, value)
