"""Makes and keeps the plans of one graph of primitives: one for each set of sizes and strides that it meets."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from yuloh.core import dtypes
from yuloh.core.sizes import Dim, Symbol
from yuloh.core.spec import Spec
from yuloh.core.storage import Storage
from yuloh.graph.ir import Graph, Node
from yuloh.runtime.reference import ReferencePlan
from yuloh.runtime.specialize import specialize

if TYPE_CHECKING:
    from yuloh.compiler.target import Target

# Below these, a call is over in less time than it takes to load its kernels. OpenBLAS keeps to one thread there too.
LEAST_ELEMENTS = 1 << 14
_LEAST_PRODUCTS = 1 << 17
_PLAN_BYTES = 24 << 20
_MOST_PLANS = 64


class Plan(Protocol):
    nbytes: int

    def run(
        self, operands: Sequence[Storage], into: Sequence[Storage | None] | None = None, threads: int | None = None
    ) -> list[Storage]: ...


def is_large(node: Node) -> bool:
    """Whether a primitive of known sizes does enough work to repay generated code."""
    if node.op.view or not node.outputs:
        return False
    name, result = node.op.name, node.outputs[0].spec
    specs = [var.spec for var in (*node.inputs, *node.outputs) if var is not None]
    products = 0
    if name == "gemm":
        products = result.size * specs[0].shape[-1]
    elif name in ("conv", "conv_by_input", "conv_by_weight"):
        image, weight = {"conv": (2, 1), "conv_by_input": (0, 1), "conv_by_weight": (1, 2)}[name]
        products = specs[image].size * math.prod(specs[weight].shape[1:])
    if products >= _LEAST_PRODUCTS and result.dtype is dtypes.float32:
        return True
    return any(spec.size >= LEAST_ELEMENTS for spec in specs)


class Planner:
    """The graph's captured tensors are constants. With a `target`, even a small graph gets generated kernels."""

    def __init__(self, graph: Graph, target: Target | None = None, weights: str = "float32") -> None:
        self.graph = graph
        self.target = target
        self.weights = weights
        self.plans: dict[Hashable, tuple[Plan, list[Spec]]] = {}  # the oldest first
        self._sized = {node for node in graph.nodes if any(node.symbols_read())}
        self._derived: dict[Hashable, np.ndarray] = {}

    def plan(
        self, key: Hashable, specs: Sequence[Spec], operands: Sequence[Storage], bound: dict[Symbol, Dim]
    ) -> tuple[Plan, list[Spec]]:
        """A new plan and the specs of its outputs, kept under `key`, which must cover the operands' strides."""
        graph = specialize(self.graph, self._sized, specs, bound)
        plan: Any
        if self.target is not None or any(map(is_large, graph.nodes)):
            from yuloh.runtime import native  # loads LLVM

            strides = [storage.array.strides for storage in operands]
            plan = native.build(graph, strides, self.graph.captured, self._derived, self.target, self.weights)
        else:
            plan = ReferencePlan(graph)
        # A new dict takes the old one's place, so that other threads never see one that is changing.
        entry = plan, [var.spec for var in graph.outputs]
        kept, room = [(key, entry)], _PLAN_BYTES - plan.nbytes
        for item in reversed(self.plans.items()):
            room -= item[1][0].nbytes
            if room < 0 or len(kept) == _MOST_PLANS:
                break
            kept.append(item)
        self.plans = dict(reversed(kept))
        return entry
