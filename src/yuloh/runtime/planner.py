"""Makes and keeps the plans of one graph of primitives: one for each set of sizes and strides that it meets."""

from __future__ import annotations

import abc
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

from yuloh.core import dtypes
from yuloh.core.kinds import Product
from yuloh.core.op import Op
from yuloh.core.sizes import Dim, Symbol
from yuloh.core.spec import Spec
from yuloh.core.storage import Into, MovedError, Storage
from yuloh.graph.ir import Graph, Node
from yuloh.ops.quantize import quantized_gemm
from yuloh.runtime.reference import ReferencePlan
from yuloh.runtime.specialize import specialize

if TYPE_CHECKING:
    from yuloh.compiler.target import Target

# Below these, a call is over in less time than it takes to load its kernels. OpenBLAS keeps to one thread there too.
LEAST_ELEMENTS = 1 << 14
_LEAST_PRODUCTS = 1 << 17
_PLAN_BYTES = 24 << 20
_MOST_PLANS = 64


def is_split_up_on_host(op: Op) -> bool:
    """Whether a composite reaches the host's plans as its parts."""
    return op is not quantized_gemm


def is_large(node: Node) -> bool:
    """Whether a primitive of known sizes does enough work to repay generated code."""
    if node.op.view or not node.outputs:
        return False
    kind, specs = node.op.kind, [var.spec for var in (*node.inputs, *node.outputs) if var is not None]
    if isinstance(kind, Product) and specs[-1].dtype in (dtypes.float32, dtypes.float64):
        if kind.multiplications(*specs) >= _LEAST_PRODUCTS:
            return True
    return any(spec.size >= LEAST_ELEMENTS for spec in specs)


class Planner(abc.ABC):
    """The graph's captured tensors are constants. If its sizes are fixed, the planner is the `Kernel` of an op."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.plans: dict[Hashable, tuple[Any, list[Spec]]] = {}  # each with the specs of its outputs, the oldest first
        self._specs = [var.spec for var in graph.inputs]
        self._sized = {node for node in graph.nodes if any(node.symbols_read())}
        self._derived: dict[Hashable, Any] = {}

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

    def _keep(self, key: Hashable, plan: Any, graph: Graph) -> tuple[Any, list[Spec]]:
        entry = plan, [var.spec for var in graph.outputs]
        kept, room = [(key, entry)], _PLAN_BYTES - plan.nbytes
        for item in reversed(self.plans.items()):
            room -= item[1][0].nbytes
            if room < 0 or len(kept) == _MOST_PLANS:
                break
            kept.append(item)
        # A new dict takes the old one's place, so that other threads never see one that is changing.
        self.plans = dict(reversed(kept))
        return entry


class HostPlanner(Planner):
    """With a `target`, even a small graph gets generated kernels. `on_plan` hears the bytes of each new plan."""

    def __init__(
        self,
        graph: Graph,
        target: Target | None = None,
        weights: str | None = None,
        on_plan: Callable[[Planner, int], None] = lambda planner, nbytes: None,
    ) -> None:
        super().__init__(graph)
        self.target = target
        self.weights = weights or "float32"
        self.on_plan = on_plan

    def run(
        self,
        operands: list[Any],
        into: Into,
        specs: Sequence[Spec],
        bound: dict[Symbol, Dim],
        sizes: Hashable,
        threads: int | None = None,
    ) -> tuple[list[Storage], list[Spec]]:
        key = (sizes, *[storage.array.strides for storage in operands])
        plan, results = self.plans.get(key) or self._plan(key, specs, bound)
        try:
            return plan.run(operands, into, threads), results
        except MovedError:
            return self.run(operands, into, specs, bound, sizes, threads)

    def _plan(self, key: tuple[Any, ...], specs: Sequence[Spec], bound: dict[Symbol, Dim]) -> tuple[Any, list[Spec]]:
        graph = specialize(self.graph, self._sized, specs, bound)
        plan: Any
        if self.target is not None or any(map(is_large, graph.nodes)):
            from yuloh.runtime import native  # loads LLVM

            plan = native.build(graph, key[1:], self.graph.captured, self._derived, self.target, self.weights)
        else:
            plan = ReferencePlan(graph)
        entry = self._keep(key, plan, graph)
        self.on_plan(self, plan.nbytes)
        return entry
