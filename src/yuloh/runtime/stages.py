"""A graph of primitives, cut into stages wherever a size depends on data."""

from __future__ import annotations

import collections
import dataclasses
import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from yuloh.compiler.grid.rewrites import with_narrow_products
from yuloh.compiler.integers import with_integer_products
from yuloh.core import mutation
from yuloh.core.dtypes import as_dtype, int64
from yuloh.core.plugins import Device, moved
from yuloh.core.sizes import Dim, Symbol, substitute, symbols_in
from yuloh.core.state import STATE, using
from yuloh.core.tensor import Tensor, wrap
from yuloh.graph.ir import Graph, Node, Var
from yuloh.graph.regions import Region
from yuloh.graph.replay import Bound, bind, bind_inputs, run_node
from yuloh.graph.simplify import simplify
from yuloh.ops.creation import bind_sizes, from_sizes
from yuloh.runtime.control import can_inline, closed_regions, inline_regions
from yuloh.runtime.on_device import DevicePlanner, op_by_op
from yuloh.runtime.planner import HostPlanner, Planner, is_split_up_on_host

if TYPE_CHECKING:
    from yuloh.compiler.target import Target


class _Segment:
    """Nodes in a row whose sizes are all known before the first one runs."""

    def __init__(
        self,
        nodes: list[Node],
        constants: dict[Var, Tensor],
        needed: set[Var],
        target: Target | None,
        weights: str | None,
    ) -> None:
        made = dict.fromkeys(var for node in nodes for var in node.outputs)
        read = dict.fromkeys(var for node in nodes for var in node.inputs if var is not None and var not in made)
        self.inputs = [var for var in read if var not in constants]
        self.outputs = [var for var in made if var in needed]
        self.symbols = list(dict.fromkeys(symbol for node in nodes for symbol in node.symbols_read()))
        captured = {var: constants[var] for var in read if var in constants}
        self.graph = Graph(self.inputs, nodes, self.outputs, captured)
        self.weights = weights
        self.planners: dict[Device | None, Planner] = {None: HostPlanner(inline_regions(self.graph), target, weights)}
        self.overwrites: list[Var | None] = []  # for each output, the captured tensor that it may go straight into

    def run(self, values: dict[Any, Any], bound: dict[Symbol, Dim], threads: int | None, device: Device | None) -> None:
        tensors = [values[var] for var in self.inputs]
        specs, operands = [x._spec for x in tensors], [x._storage for x in tensors]
        into = None if device is None else [var and values[var]._storage for var in self.overwrites] or None
        sizes = (*specs, *[bound[symbol] for symbol in self.symbols])
        planner = self.planners.get(device) or self._planner_on(device)
        values.update(zip(self.outputs, map(wrap, *planner.run(operands, into, specs, bound, sizes, threads))))

    def _planner_on(self, device: Device | None) -> Planner:
        narrows = self.weights in ("float16", "bfloat16")
        graph = with_narrow_products(self.graph, as_dtype(self.weights)) if narrows else self.graph
        return self.planners.setdefault(device, DevicePlanner(graph, device))


class _Break:
    """A node that finds out a size from data. It runs through dispatch, and what follows is planned after it."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.inputs = node.inputs

    def run(self, values: dict[Any, Any], bound: dict[Symbol, Dim], threads: int | None, device: Device | None) -> None:
        if device is not None:
            values.update({var: moved(values[var], device) for var in self.inputs if var is not None})
        run_node(self.node, values, bound)
        if STATE.has_devices:
            values.update({var: moved(values[var], device) for var in self.node.outputs})


class _Control(_Break):
    """A branch or a loop in which a size depends on data. On the host, each of its regions is staged by itself."""

    def __init__(self, node: Node, constants: dict[Var, Tensor], target: Target | None, weights: str | None) -> None:
        super().__init__(node)
        self.bodies = {
            region.graph: (Staged(graph, True, target, weights, region.graph.outer), positions)
            for region, _, graph, positions in closed_regions(node, constants, is_split_up_on_host)
        }

    def run(self, values: dict[Any, Any], bound: dict[Symbol, Dim], threads: int | None, device: Device | None) -> None:
        if device is not None:
            super().run(values, bound, threads, device)
            return

        def run_region(region: Region, inputs: Sequence[Tensor]) -> list[Tensor]:
            body, positions = self.bodies[region.graph]
            return body.run([inputs[position] for position in positions], threads, None, region.bound)

        node = self.node
        assert node.op.on_tensors is not None
        operands, regions = [values[var] for var in node.inputs], substitute(node.attrs["regions"], bound)
        for var, result in zip(
            node.outputs, node.op.on_tensors(*operands, regions=regions, run=run_region), strict=True
        ):
            values[var] = result
            bind(bound, var.spec.shape, result.dims)


def _stages(
    graph: Graph, constants: dict[Var, Tensor], outer: Sequence[Symbol], **options: Any
) -> list[_Segment | _Break]:
    known = {*outer, *[symbol for var in graph.inputs for symbol in symbols_in(var.spec.shape)]}

    def breaks(node: Node) -> bool:
        new = set(node.symbols_shown()) - known
        known.update(new)
        return bool(new) or node.op is bind_sizes or not can_inline(node)

    def broken(node: Node) -> _Break:
        return _Control(node, constants, **options) if "regions" in node.attrs else _Break(node)

    runs = [(is_break, list(nodes)) for is_break, nodes in itertools.groupby(graph.nodes, breaks)]
    needed = {*graph.outputs, *graph.writes.values()}
    stages: list[_Segment | _Break] = []
    for is_break, nodes in reversed(runs):
        stages += [*map(broken, reversed(nodes))] if is_break else [_Segment(nodes, constants, needed, **options)]
        needed.update(var for node in nodes for var in node.inputs)
    return stages[::-1]


class Staged:
    """The options are those of `Executable`. The body of a branch or a loop gets its `outer` symbols in each run."""

    def __init__(
        self, graph: Graph, frozen: bool, target: Target | None, weights: str | None, outer: Sequence[Symbol] = ()
    ) -> None:
        constants = {var: x for var, x in graph.captured.items() if frozen and var not in graph.writes}
        quantized = with_integer_products(graph, constants) if frozen else None
        self.graph, constants = quantized or simplify(graph, constants)[:2]
        if quantized:
            weights = None if weights == "int8" else weights  # what its makers left in floats stays so
        # As in Paddle, a returned shape stays on the host, where reading it makes nobody wait.
        read = {*self.graph.writes.values(), *[var for node in self.graph.nodes for var in node.inputs]}
        made = [var.node for var in set(self.graph.outputs) - read if var.node and var.node.op is from_sizes]
        self._shapes = [node for node in made if node in self.graph.nodes]
        staged = dataclasses.replace(self.graph, nodes=[node for node in self.graph.nodes if node not in self._shapes])
        self.stages = _stages(staged, constants, outer, target=target, weights=weights)
        # A segment holds its own constants, so a run only needs the captured tensors that pass between stages.
        read = {
            *self.graph.outputs,
            *self.graph.writes.values(),
            *[var for stage in self.stages for var in stage.inputs],
        }
        self.captured: dict[Any, Any] = {None: None} | {var: x for var, x in self.graph.captured.items() if var in read}
        self._last: tuple[Any, dict[Symbol, Dim]] = None, {}  # the latest inputs' specs, and what they bound
        # A segment's results are new, so the first use of each needs no copy.
        new = {var: True for stage in self.stages if isinstance(stage, _Segment) for var in stage.outputs}
        self._results = [(var, new.pop(var, False)) for var in (*self.graph.outputs, *self.graph.writes.values())]
        self._written = [self.graph.captured[target] for target in self.graph.writes]
        last = self.stages[-1] if self.stages else None
        if isinstance(last, _Segment) and self.graph.writes:
            # What is also returned, or written elsewhere, must outlive the run unchanged.
            counts = collections.Counter([*self.graph.outputs, *self.graph.writes.values()])
            free = set(last.inputs) - set(counts)
            targets = {var: target for target, var in self.graph.writes.items() if counts[var] == 1 and target in free}
            last.overwrites = [targets.get(var) for var in last.outputs]

    def run(
        self, inputs: Sequence[Tensor], threads: int | None, device: Device | None, outer: Bound | None = None
    ) -> list[Tensor]:
        graph = self.graph
        specs, (last_specs, bound) = [x._spec for x in inputs], self._last
        if outer:
            bound = bind_inputs(graph.inputs, specs, outer)
        elif specs != last_specs:
            bound = bind_inputs(graph.inputs, specs)
            self._last = specs, bound
        bound = bound.copy()
        for target in self._written:
            target._storage.preserve()
        values = self.captured.copy()
        values.update(zip(graph.inputs, inputs))
        with using(recorder=None, grad_enabled=False, autocast=None):
            if device is not None and not device._plans:
                return op_by_op(device, graph, inputs)
            if device is None and STATE.has_devices:
                values = {var: x if x is None else moved(x, None, keeps_free=True) for var, x in values.items()}
            for stage in self.stages:
                stage.run(values, bound, threads, device)
            for node in self._shapes:
                run_node(node, values, bound)
            found = [values[var] if is_new else _copy(values[var], device) for var, is_new in self._results]
            for target, value in zip(self._written, found[len(graph.outputs) :]):
                mutation.store(target, value)
        return found[: len(graph.outputs)]


def _copy(x: Tensor, device: Device | None) -> Tensor:
    """Sizes stay on the host, free to join operands anywhere."""
    if device is None or x._storage.device is device or x.dtype is int64:
        storage = x._storage.copy()
        storage.unplaced = storage.device is not device
        return wrap(storage, x._spec)
    return moved(x, device)
