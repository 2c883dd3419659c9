"""Matching what a run is fed with the inputs that its program declares."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle.base.core import DenseTensor
from yuloh.core.errors import ArgumentError
from yuloh.core.kinds import Elementwise
from yuloh.core.sizes import Shape, provably_unequal
from yuloh.core.spec import Spec
from yuloh.core.state import using
from yuloh.core.storage import Storage
from yuloh.core.tensor import Tensor, from_array, wrap
from yuloh.formats.program import LENGTHS
from yuloh.graph.ir import Graph, Var
from yuloh.graph.replay import call_node, decompose
from yuloh.ops.creation import constant
from yuloh.ops.movement import reshape


def fed(var: Var, feed: dict[str, Any]) -> Tensor:
    """What is fed for an input, in its type."""
    dtype, value = var.spec.dtype, feed.get(var.name or "")
    if type(value) is np.ndarray and value.dtype == dtype.numpy and value.flags.c_contiguous:
        return wrap(Storage(value), Spec(value.shape, dtype))
    name, _, level = (var.name or "").partition(LENGTHS)
    if name not in feed:
        raise ArgumentError(
            f"the input {name!r} {var.spec}, defined at {getattr(var, 'site', 'loading')}, is not among {list(feed)}"
        )
    if level:
        levels = feed[name].recursive_sequence_lengths() if isinstance(feed[name], DenseTensor) else []
        if int(level) >= len(levels) or not feed[name].has_valid_recursive_sequence_lengths():
            raise ArgumentError(f"the input {name!r} holds sequences; feed it create_lod_tensor(rows, lengths, place)")
        return from_array(np.array(levels[int(level)], np.int64))
    with using(recorder=None):
        array = np.asarray(value)
        if array.dtype.kind == "c" and not dtype.is_complex:
            if array.imag.any():
                raise ArgumentError(f"the input {name!r} must be {dtype.label}, but is fed complex numbers")
            array = array.real
        if array.dtype.kind == "f" and not dtype.is_inexact and (array % 1).any():
            raise ArgumentError(f"the input {name!r} must be {dtype.label}, but is fed fractions of type {array.dtype}")
        if array.dtype.kind in "fiu" and dtype.is_integer and array.size:
            limits = np.iinfo(dtype.numpy)
            if not limits.min <= array.min().item() <= array.max().item() <= limits.max:
                raise ArgumentError(
                    f"the input {name!r} must be {dtype.label}, but is fed values from {array.min()} to {array.max()}"
                )
        return constant(array, dtype)


def in_rank(x: Tensor, declared: Spec) -> Tensor:
    """As in Paddle, a feed may lack last axes that are declared with the size 1, or have such axes to spare."""
    shared = min(x.ndim, declared.ndim)
    is_ones = all(size == 1 for size in (*x.dims[shared:], *declared.shape[shared:]))
    if not is_ones or any(map(provably_unequal, x.dims, declared.shape)):
        return x
    with using(recorder=None):
        return reshape(x, shape=x.dims[:shared] + declared.shape[shared:])


class ElementwisePart:
    """The results of a graph that come from its inputs element by element, and so mean the same at any rank."""

    def __init__(self, graph: Graph) -> None:
        whole = decompose(dataclasses.replace(graph, writes={}).pruned())
        from_inputs: set[Var] = set(whole.inputs)
        ranked: set[Var] = set()
        for node in whole.nodes:
            reads_inputs = not from_inputs.isdisjoint(node.inputs)
            if reads_inputs:
                from_inputs.update(node.outputs)
            needs_rank = reads_inputs and not isinstance(node.op.kind, Elementwise)
            if (
                needs_rank
                or next(node.symbols_read(), None) is not None
                or not node.op.pure
                or not ranked.isdisjoint(node.inputs)
            ):
                ranked.update(node.outputs)
        self.positions = [position for position, var in enumerate(whole.outputs) if var not in ranked]
        self.is_whole = not ranked and not graph.writes and not any(node.has_effect for node in whole.nodes)
        nodes = [node for node in whole.nodes if node.outputs and ranked.isdisjoint(node.outputs)]
        outputs = [whole.outputs[position] for position in self.positions]
        self.graph = Graph(whole.inputs, nodes, outputs, whole.captured).pruned()

    def run(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Unlike `replay`, this takes inputs of other ranks than the graph declares."""
        values: dict[Any, Any] = {None: None, **self.graph.captured, **dict(zip(self.graph.inputs, inputs))}
        with using(recorder=None, grad_enabled=False, autocast=None):
            for node in self.graph.nodes:
                call_node(node, values, node.attrs)
        return [values[var] for var in self.graph.outputs]

    def shapes(self, inputs: Sequence[Tensor]) -> dict[int, Shape]:
        """The shapes that `run` would give, by position among all the results. Empty if the inputs do not broadcast."""
        known: dict[Any, Shape] = {None: (), **{var: x.dims for var, x in self.graph.captured.items()}}
        known.update(zip(self.graph.inputs, [x.dims for x in inputs]))
        try:
            for node in self.graph.nodes:
                is_elementwise = isinstance(node.op.kind, Elementwise)
                for var in node.outputs:
                    known[var] = (
                        np.broadcast_shapes(*map(known.__getitem__, node.inputs)) if is_elementwise else var.spec.shape
                    )
        except ValueError:
            return {}
        return {position: known[var] for position, var in zip(self.positions, self.graph.outputs)}
