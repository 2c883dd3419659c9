"""Running graphs on a device: as its plans, or op by op on a plug-in that makes none."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from yuloh.core import mutation
from yuloh.core.op import Op
from yuloh.core.plugins import ARITHMETIC, DeclinedError, Device, moved
from yuloh.core.sizes import Dim, Symbol
from yuloh.core.spec import Spec
from yuloh.core.state import using
from yuloh.core.storage import Into, Storage, unshared
from yuloh.core.tensor import Tensor, wrap
from yuloh.graph.builder import Builder
from yuloh.graph.ir import Graph, Node
from yuloh.graph.replay import replay
from yuloh.ops import cells
from yuloh.ops import elementwise as ew
from yuloh.ops.attention import attend_back, attention
from yuloh.ops.quantize import quantized_gemm, quantized_sums
from yuloh.ops.rnn import recur, recur_back, recur_back_in_stretches, recur_in_stretches, stretches
from yuloh.runtime.planner import Planner
from yuloh.runtime.specialize import specialize

_FEW_ROWS = 4


def _quantized(x: Tensor, packed: Tensor, scales: Tensor, *, bits: int) -> list[Tensor]:
    """For many rows, it pays to unpack the weight for the library's product."""
    function: Any = quantized_sums if x._spec.size <= _FEW_ROWS * x.dims[-1] else quantized_gemm.body
    return [function(x, packed, scales, bits=bits)]


# What a device spells out once it knows the sizes.
SPELLED: dict[Op, Callable[..., list[Tensor]]] = {
    recur: cells.unrolled,
    recur_back: cells.unrolled_back,
    quantized_gemm: _quantized,
}
_IN_STRETCHES: dict[Op, Callable[..., Any]] = {recur: recur_in_stretches, recur_back: recur_back_in_stretches}


def is_long_recurrence(node: Node) -> bool:
    return node.op in _IN_STRETCHES and len(stretches(node.specs[0].shape[0] - (node.op is recur))) > 1


class InStretches:
    """The eager kernel of a long recurrence: calls at a few lengths, whose plans serve every other length too."""

    nbytes = 0

    def __init__(self, node: Node) -> None:
        self.node = node

    def __call__(self, operands: list[Any], into: Into = None) -> list[Storage]:
        tensors = [var and wrap(x, var.spec) for x, var in zip(operands, self.node.inputs)]
        with using(grad_enabled=False, autocast=None):
            return [x._storage for x in _IN_STRETCHES[self.node.op](*tensors, **self.node.attrs)]


def is_split_up(op: Op) -> bool:
    """Whether a composite reaches a device as its parts. A library may have one kernel for the others."""
    return op not in (attention, attend_back, quantized_gemm)


class DevicePlanner(Planner):
    """Without `replays`, its operands never settle, so its plans are not worth recording."""

    def __init__(self, graph: Graph, device: Any, replays: bool = True) -> None:
        super().__init__(graph)
        self.device, self.replays = device, replays
        self._last: tuple[Any, ...] = (None,)  # a training step finds hundreds of operands just where they were

    def run(
        self,
        operands: list[Any],
        into: Into,
        specs: Sequence[Spec],
        bound: dict[Symbol, Dim],
        sizes: Hashable,
        threads: int | None = None,
    ) -> tuple[list[Storage], list[Spec]]:
        device = self.device
        if into is not None:
            device._flush()
        situation: Any
        try:
            situation = sizes, into is None, *ARITHMETIC.values(), [x.memory._place for x in operands]
        except AttributeError:  # one is on the host
            situation = None
        last = self._last
        if situation is not None and situation == last[0]:
            return last[1].run(operands, last[2]), last[3]
        targets = None if into is None else _targets(operands, into, device)
        if any(x.device is not device for x in operands):
            situation = None
            operands = [x if x.device is device else device.resident(x) for x in operands]
        layouts = [storage.memory._layout for storage in operands]
        key = (sizes, targets, *ARITHMETIC.values(), *layouts)
        entry = self.plans.get(key)
        if entry is None:
            graph = specialize(self.graph, self._sized, specs, bound)
            if any(node.op in SPELLED for node in graph.nodes):
                graph = _expanded(graph, is_split_up)
            rest = layouts, targets or [None] * len(graph.outputs), self._derived
            try:
                plan = device.plan(graph, *rest)
            except DeclinedError:
                plan = device.plan(_expanded(graph, lambda op: True), *rest)
            plan.is_recorded &= self.replays
            entry = self.plans.put(key, (plan, [var.spec for var in graph.outputs]))
        addresses = [storage.memory._place[0] for storage in operands]
        self._last = situation, entry[0], addresses, entry[1]
        return entry[0].run(operands, addresses), entry[1]


class _Unroller(Builder):
    def record(
        self, op: Op, operands: Sequence[Tensor | None], attrs: dict[str, Any], results: Sequence[Spec]
    ) -> list[Storage]:
        if op not in SPELLED or any(0 in spec.shape for spec in results):
            return super().record(op, operands, attrs, results)
        return [x._storage for x in SPELLED[op](*operands, **attrs)]


def _expanded(graph: Graph, expand: Callable[[Op], bool]) -> Graph:
    """A graph of fixed sizes, with recurrent layers step by step, and the chosen composites as their parts."""
    builder, specs = _Unroller(expand=expand), [var.spec for var in graph.inputs]
    with using(recorder=builder, grad_enabled=False, autocast=None):
        builder.graph.outputs = [builder.var(x) for x in replay(graph, [builder.input(spec) for spec in specs])]
    return specialize(builder.graph.pruned(), set(), specs, {})


def _targets(operands: list[Any], into: Sequence[Storage | None], device: Device) -> tuple[int | None, ...]:
    """For each result, the operand that it may overwrite."""
    positions: dict[Any, int] = {x: position for x, position in unshared(operands).items() if x.device is device}
    return tuple([positions.pop(target, None) for target in into])


def op_by_op(device: Device, graph: Graph, inputs: Sequence[Tensor]) -> list[Tensor]:
    """The outputs, on the device. Inputs and captured tensors that are elsewhere are copied to it for the run."""
    captured = {var: moved(x, device) for var, x in graph.captured.items()}
    pure = dataclasses.replace(graph, captured=captured, outputs=[*graph.outputs, *graph.writes.values()], writes={})
    results = [ew.assign(moved(x, device)) for x in replay(pure, [moved(x, device) for x in inputs])]
    for target, value in zip(graph.writes, results[len(graph.outputs) :]):
        mutation.store(graph.captured[target], value)
    return results[: len(graph.outputs)]
