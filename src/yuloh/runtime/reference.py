"""A plan of NumPy kernels, for a graph too small to repay compiling. It is one straight Python function."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from yuloh.core.kernels import define, numpy_function, quietly
from yuloh.core.storage import Into, Storage
from yuloh.core.tensor import array_of
from yuloh.core.traced import deferred
from yuloh.graph.ir import Graph, Var


def numpy_plan(graph: Graph) -> Any:
    """The graph as a `Compiled.compute`. An output that is an input is that very array; the others are new."""
    # The source holds only names made here. Kernels, attributes and constants reach it as objects.
    names: dict[Var, str] = {}
    given: dict[str, Any] = {}

    def name(var: Var) -> str:
        return names.setdefault(var, f"v{len(names)}")

    lines = [f"def compute({', '.join(map(name, graph.inputs))}):"]
    given |= {name(var): array_of(tensor) for var, tensor in graph.captured.items()}
    for position, node in enumerate(graph.nodes):
        operands, results = [var and var.spec for var in node.inputs], [var.spec for var in node.outputs]
        given[f"f{position}"] = deferred(numpy_function, node.op, operands, node.attrs, results)
        targets = name(node.outputs[0]) if len(results) == 1 else f"[{', '.join(map(name, node.outputs))}]"
        lines.append(f"    {targets} = f{position}({', '.join([name(var) for var in node.inputs if var])})")
    # A view or a constant is copied on its way out, so that the caller owns what it gets.
    is_shared = [var not in graph.inputs and (var.node is None or var.node.op.view) for var in graph.outputs]
    returned = ", ".join([name(var) + ".copy()" * copies for var, copies in zip(graph.outputs, is_shared)])
    lines += [f"    return {returned or '()'}", "return compute"]
    return deferred(_maker("\n    ".join([f"def make({', '.join(given)}):", *lines])), *given.values())


@functools.lru_cache(1024)
def _maker(source: str) -> Callable[..., Any]:
    return define(source, {})["make"]  # type: ignore[no-any-return]


class ReferencePlan:
    """A `numpy_plan` with `count` outputs and `steps` nodes, as the plan of a graph."""

    def __init__(self, compute: Callable[..., Any], count: int, steps: int) -> None:
        self.compute, self.count = compute, count
        self.nbytes = 1024 * (steps + 1)

    def run_on(
        self, operands: Sequence[Storage], arrays: Sequence[np.ndarray], into: Into, threads: int | None
    ) -> list[Storage]:
        returned = quietly().run(self.compute, *arrays)
        return list(map(Storage, [returned] if self.count == 1 else returned))
