"""Running graphs on a device: as its plans, or op by op on a plug-in that makes none."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any

from yuloh.core import mutation
from yuloh.core.plugins import Device, moved
from yuloh.core.sizes import Dim, Symbol
from yuloh.core.spec import Spec
from yuloh.core.storage import Storage
from yuloh.core.tensor import Tensor
from yuloh.graph.ir import Graph
from yuloh.graph.replay import replay
from yuloh.ops import elementwise as ew
from yuloh.runtime.specialize import specialize

_MOST_PLANS = 64


class DevicePlanner:
    """The plans of one graph of primitives, whose captured tensors are constants, on one device."""

    def __init__(self, graph: Graph, device: Any) -> None:
        self.graph = graph
        self.device = device
        self.specs = [var.spec for var in graph.inputs]
        self.plans: dict[Hashable, tuple[Any, list[Spec]]] = {}
        self._sized = {node for node in graph.nodes if any(node.symbols_read())}
        self._derived: dict[Hashable, Any] = {}

    def __call__(self, operands: list[Any], into: Sequence[Storage | None] | None = None) -> list[Storage]:
        """As the kernel of an op, whose sizes are fixed."""
        return self.run([storage for storage in operands if storage is not None], into, self.specs, {}, ())[0]

    def run(
        self,
        operands: list[Any],
        into: Sequence[Storage | None] | None,
        specs: Sequence[Spec],
        bound: dict[Symbol, Dim],
        sizes: Hashable,
    ) -> tuple[list[Storage], list[Spec]]:
        """`sizes` must tell apart the `specs` and symbols that need different plans."""
        device = self.device
        targets = None if into is None else _targets(operands, into, device)
        operands = [x if x.device is device else device.resident(x, spec) for x, spec in zip(operands, specs)]
        layouts = [storage.memory._layout for storage in operands]
        key = (sizes, targets, *layouts)
        entry = self.plans.get(key)
        if entry is None:
            graph = specialize(self.graph, self._sized, specs, bound)
            plan = device.plan(graph, layouts, targets or [None] * len(graph.outputs), self._derived)
            entry = plan, [var.spec for var in graph.outputs]
            self.plans = dict([*list(self.plans.items())[1 - _MOST_PLANS :], (key, entry)])
        return entry[0].run(operands), entry[1]


def _targets(operands: list[Any], into: Sequence[Storage | None], device: Device) -> tuple[int | None, ...]:
    """For each result, the operand that it may overwrite: one whose memory no other operand shares."""
    owners = [storage.base or storage for storage in operands]
    counts = collections.Counter(owners)
    positions = {
        x: at for at, (x, owner) in enumerate(zip(operands, owners)) if counts[owner] == 1 and x.device is device
    }
    return tuple([positions.pop(target, None) for target in into])


def op_by_op(device: Device, graph: Graph, inputs: Sequence[Tensor]) -> list[Tensor]:
    """The outputs, on the device. Inputs and captured tensors that are elsewhere are copied to it for the run."""
    captured = {var: moved(x, device) for var, x in graph.captured.items()}
    pure = dataclasses.replace(graph, captured=captured, outputs=[*graph.outputs, *graph.writes.values()], writes={})
    results = [ew.assign(moved(x, device)) for x in replay(pure, [moved(x, device) for x in inputs])]
    for target, value in zip(graph.writes, results[len(graph.outputs) :]):
        mutation.store(graph.captured[target], value)
    return results[: len(graph.outputs)]
