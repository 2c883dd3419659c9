"""Makes and keeps the plans of one graph of primitives: one for each set of sizes and strides that it meets."""

from __future__ import annotations

import abc
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.cache import Cache
from yuloh.core.kinds import Elementwise, Product
from yuloh.core.op import Op
from yuloh.core.sizes import Dim, Symbol
from yuloh.core.spec import Spec
from yuloh.core.storage import Into, Storage
from yuloh.core.strides import Ints
from yuloh.core.traced import Slack, deferred
from yuloh.graph.control_ops import while_
from yuloh.graph.ir import Graph, Node
from yuloh.ops.attention import attend, attend_back
from yuloh.ops.quantize import quantized_gemm
from yuloh.ops.rounding import roundable
from yuloh.runtime.attention import with_found_attention, without_small_attention
from yuloh.runtime.reference import ReferencePlan, numpy_plan
from yuloh.runtime.specialize import sized_nodes, specialize
from yuloh.runtime.templates import Templates

if TYPE_CHECKING:
    from yuloh.compiler.target import Target

# Below these, a call is over in less time than it takes to load its kernels. OpenBLAS keeps to one thread there too.
LEAST_ELEMENTS = 1 << 14
_LEAST_PRODUCTS = 1 << 17
_COSTLY_PASSES, _MOST_PASSES = 4, 16
_LIKELY_PASSES = 32  # of a loop
_PLAN_BYTES = 32 << 20


def is_split_up_on_host(op: Op) -> bool:
    """Whether a composite reaches the host's plans as its parts."""
    return op not in (quantized_gemm, attend, attend_back, roundable)


def is_large(node: Node, passes: int = 1) -> bool:
    """Whether a primitive of known sizes does enough work, in so many passes, to repay generated code."""
    if node.op.view or not node.outputs:
        return False
    if regions := [region.graph for region in node.attrs.get("regions", ()) if region.graph.is_inlined]:
        passes *= _LIKELY_PASSES if node.op is while_ else 1
        return any(is_large(inner, passes) for graph in regions for inner in graph.nodes)
    if node.op in (attend, attend_back):  # a small one has been split up
        return True
    kind, specs = node.op.kind, [var.spec for var in (*node.inputs, *node.outputs) if var is not None]
    if kind.picks:
        specs = specs[1:]
    if isinstance(kind, Product) and specs[-1].dtype in (dtypes.float32, dtypes.float64):
        if kind.multiplications(*specs) * passes >= _LEAST_PRODUCTS:
            return True
    return any(spec.size * passes >= LEAST_ELEMENTS for spec in specs)


def passes_in_numpy(graph: Graph) -> int:
    """About how many times as long as one addition NumPy takes over a call's graph. Fused, it takes about as long."""
    total = 0
    for node in graph.nodes:
        if any(var is not None and var.spec.dtype.is_narrow for var in (*node.inputs, *node.outputs)):
            total += 0 if node.op.view else _MOST_PASSES
        elif not node.op.view:
            total += _COSTLY_PASSES if isinstance(node.op.kind, Elementwise) and node.op.kind.costly else 1
    return min(total, _MOST_PASSES)


class Planner(abc.ABC):
    """The graph's captured tensors are constants. If its sizes are fixed, the planner is the `Kernel` of an op."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.plans: Cache[tuple[Any, list[Spec]]] = Cache(_PLAN_BYTES, _weight)  # each with the specs of its outputs
        self._specs = [var.spec for var in graph.inputs]
        self._sized = sized_nodes(graph)
        self._derived: dict[Hashable, Any] = {}

    @property
    def nbytes(self) -> int:
        return self.plans.nbytes

    def __call__(self, operands: list[Any], into: Into = None) -> list[Storage]:
        if len(operands) != len(self._specs):
            operands = [storage for storage in operands if storage is not None]
        return self.run(operands, into, self._specs, {}, ())[0]

    @abc.abstractmethod
    def run(
        self,
        operands: list[Any],
        into: Into,
        specs: Sequence[Spec],
        bound: dict[Symbol, Dim],
        sizes: Hashable,
        threads: int | None = None,
    ) -> tuple[list[Storage], list[Spec]]:
        """The results and their specs. `sizes` must tell apart the `specs` and symbols that need different plans."""


def _weight(entry: tuple[Any, list[Spec]]) -> int:
    return int(entry[0].nbytes)


class HostPlanner(Planner):
    """With a `target`, even a small graph gets generated kernels."""

    def __init__(self, graph: Graph, target: Target | None = None, weights: str | None = None) -> None:
        graph = with_found_attention(graph)
        super().__init__(graph)
        self.target = target
        self.weights = weights or "float32"
        self.templates = Templates(_PLAN_BYTES, Slack.SPEED)
        self._symbols = list(dict.fromkeys(symbol for node in graph.nodes for symbol in node.symbols_read()))

    def run(
        self,
        operands: list[Any],
        into: Into,
        specs: Sequence[Spec],
        bound: dict[Symbol, Dim],
        sizes: Hashable,
        threads: int | None = None,
    ) -> tuple[list[Storage], list[Spec]]:
        arrays = [storage.array for storage in operands]
        key = (sizes, *[array.strides for array in arrays])
        entry = self.plans.get(key)
        if entry is None:
            values = tuple([bound[symbol] for symbol in self._symbols])
            entry = self.plans.put(
                key, self.templates.outcome(None, self._plan, tuple(specs), values, layouts_of(arrays))
            )
        return entry[0].run_on(operands, arrays, into, threads), entry[1]

    def _plan(self, specs: tuple[Spec, ...], values: Ints, layouts: tuple[Ints | None, ...]) -> tuple[Any, list[Spec]]:
        graph = specialize(self.graph, self._sized, specs, dict(zip(self._symbols, values)))
        graph = without_small_attention(graph)
        if self.target is not None or any(map(is_large, graph.nodes)):
            from yuloh.runtime import native  # loads LLVM

            plan = native.build(graph, layouts, self.graph.captured, self._derived, self.target, self.weights)
        else:
            plan = deferred(ReferencePlan, numpy_plan(graph), len(graph.outputs), len(graph.nodes))
        return plan, [var.spec for var in graph.outputs]


def layouts_of(arrays: Sequence[np.ndarray]) -> tuple[Ints | None, ...]:
    """The strides of each, or None for row-major order, which follows from the shape."""
    return tuple([None if array.flags.c_contiguous else array.strides for array in arrays])
