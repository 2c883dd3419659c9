"""A plan of NumPy kernels, for a graph too small to repay compiling."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from yuloh.core.device import quietly, run_reference
from yuloh.core.storage import Storage
from yuloh.core.tensor import array_of
from yuloh.graph.ir import Graph, Node


class ReferencePlan:
    def __init__(self, graph: Graph) -> None:
        variables = [*graph.inputs, None, *graph.captured, *[var for node in graph.nodes for var in node.outputs]]
        place = {var: position for position, var in enumerate(variables)}
        self._constants = [None, *map(array_of, graph.captured.values())]
        self._steps = [(_kernel(node), [place[var] for var in node.inputs]) for node in graph.nodes]
        # A view or a constant is copied on its way out, so that the caller owns what it gets.
        self._outputs = [(place[var], var.node is None or var.node.op.view) for var in graph.outputs]
        self.nbytes = 1024 * (len(graph.nodes) + 1)

    def run(
        self, operands: Sequence[Storage], into: Sequence[Storage | None] | None = None, threads: int | None = None
    ) -> list[Storage]:
        values = quietly().run(self._compute, [storage.array for storage in operands] + self._constants)
        return [
            operands[place] if place < len(operands) else Storage(values[place].copy() if borrowed else values[place])
            for place, borrowed in self._outputs
        ]

    def _compute(self, values: list[Any]) -> list[Any]:
        for kernel, places in self._steps:
            values += kernel([values[place] for place in places])
        return values


def _kernel(node: Node) -> Callable[[list[Any]], Sequence[np.ndarray]]:
    op, attrs, results = node.op, node.attrs, [var.spec for var in node.outputs]
    function = op.numpy
    if op.view and len(results) == 1:
        return lambda arrays: (np.asarray(function(*arrays, **attrs)),)
    if isinstance(function, np.ufunc) and results[0].dtype.is_floating_point and not results[0].dtype.is_narrow:
        if all(var.spec.dtype is results[0].dtype for var in node.inputs):
            return lambda arrays: (np.asarray(function(*arrays)),)
    return lambda arrays: run_reference(op, arrays, attrs, results)
