"""A graph, ready to run on inputs of any size."""

from __future__ import annotations

import collections
import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from yuloh.core import mutation
from yuloh.core.dtypes import as_dtype, int64
from yuloh.core.op import Op
from yuloh.core.plugins import Device, moved
from yuloh.core.routing import device_of
from yuloh.core.sizes import Dim, Symbol, symbols_in
from yuloh.core.state import using
from yuloh.core.tensor import Tensor, wrap
from yuloh.graph.ir import Graph, Node, Var
from yuloh.graph.replay import bind_inputs, decompose, run_node
from yuloh.graph.simplify import simplify
from yuloh.runtime.on_device import DevicePlanner, is_split_up, op_by_op, with_narrow_products
from yuloh.runtime.planner import Planner

if TYPE_CHECKING:
    from yuloh.compiler.target import Target


WHERE_THEY_ARE = object()  # for a device: that of the inputs and the captured tensors


class _Segment:
    """Nodes in a row whose sizes are all known before the first one runs."""

    def __init__(
        self, nodes: list[Node], constants: dict[Var, Tensor], needed: set[Var], options: dict[str, Any]
    ) -> None:
        made = dict.fromkeys(var for node in nodes for var in node.outputs)
        read = dict.fromkeys(var for node in nodes for var in node.inputs if var is not None and var not in made)
        self.inputs = [var for var in read if var not in constants]
        self.outputs = [var for var in made if var in needed]
        self.symbols = list(dict.fromkeys(symbol for node in nodes for symbol in node.symbols_read()))
        captured = {var: constants[var] for var in read if var in constants}
        self.planner = Planner(Graph(self.inputs, nodes, self.outputs, captured), **options)
        self.on_devices: dict[Device, DevicePlanner] = {}
        self.overwrites: list[Var | None] = []  # for each output, the captured tensor that it may go straight into

    def run(self, values: dict[Any, Any], bound: dict[Symbol, Dim], threads: int | None, device: Device | None) -> None:
        tensors = [values[var] for var in self.inputs]
        specs, operands = [x._spec for x in tensors], [x._storage for x in tensors]
        if device is not None:
            if device not in self.on_devices:
                self.on_devices[device] = DevicePlanner(self._graph_for_devices(), device)
            into = [var and values[var]._storage for var in self.overwrites] or None
            sizes = (*specs, *[bound[symbol] for symbol in self.symbols])
            values.update(
                zip(self.outputs, map(wrap, *self.on_devices[device].run(operands, into, specs, bound, sizes)))
            )
            return
        key = (*specs, *[storage.array.strides for storage in operands], *[bound[symbol] for symbol in self.symbols])
        plan, results = self.planner.plans.get(key) or self.planner.plan(key, specs, operands, bound)
        values.update(zip(self.outputs, map(wrap, plan.run(operands, None, threads), results)))

    def _graph_for_devices(self) -> Graph:
        graph, narrow = self.planner.graph, self.planner.weights
        return with_narrow_products(graph, as_dtype(narrow)) if narrow in ("float16", "bfloat16") else graph


class _Break:
    """A node that finds out a size from data. It runs through dispatch, and what follows is planned after it."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.inputs = node.inputs

    def run(self, values: dict[Any, Any], bound: dict[Symbol, Dim], threads: int | None, device: Device | None) -> None:
        if device is not None:
            values.update({var: moved(values[var], device) for var in self.inputs if var is not None})
        run_node(self.node, values, bound)
        if Op.interceptors:
            values.update({var: moved(values[var], device) for var in self.node.outputs})


def _stages(graph: Graph, constants: dict[Var, Tensor], **options: Any) -> list[_Segment | _Break]:
    known = {symbol for var in graph.inputs for symbol in symbols_in(var.spec.shape)}

    def breaks(node: Node) -> bool:
        new = set(node.symbols_shown()) - known
        known.update(new)
        return bool(new) or node.op.name == "bind_sizes"

    runs = [(is_break, list(nodes)) for is_break, nodes in itertools.groupby(graph.nodes, breaks)]
    needed = {*graph.outputs, *graph.writes.values()}
    stages: list[_Segment | _Break] = []
    for is_break, nodes in reversed(runs):
        stages += (
            [_Break(node) for node in reversed(nodes)] if is_break else [_Segment(nodes, constants, needed, options)]
        )
        needed.update(var for node in nodes for var in node.inputs)
    return stages[::-1]


class Executable:
    """With `frozen`, captured tensors that the graph does not write never change, so they are folded and packed once.

    Otherwise each run reads them afresh. With a `target`, even a small graph runs on kernels generated for it.
    `weights` may be "bfloat16" or "int8": the type in which generated products keep their constant weights. On a
    device it may be "bfloat16" or "float16": the type of the products themselves.
    """

    def __init__(
        self,
        graph: Graph,
        *,
        frozen: bool = False,
        target: Target | None = None,
        weights: str | None = None,
        expand: Callable[[Op], bool] = lambda op: True,
    ) -> None:
        self._for_devices: Callable[[], Executable] | None = None
        if any(expand(node.op) and not is_split_up(node.op) for node in graph.nodes):
            self._for_devices = functools.cache(
                functools.partial(Executable, graph, frozen=frozen, weights=weights, expand=is_split_up)
            )
        graph = decompose(graph, expand)
        constants = {var: x for var, x in graph.captured.items() if frozen and var not in graph.writes}
        self.graph, constants = simplify(graph, constants)
        # As in Paddle, a returned shape stays on the host, where reading it makes nobody wait.
        read = {*self.graph.writes.values(), *[var for node in self.graph.nodes for var in node.inputs]}
        made = [var.node for var in set(self.graph.outputs) - read if var.node and var.node.op.name == "from_sizes"]
        self._shapes = [node for node in made if node in self.graph.nodes]
        staged = dataclasses.replace(self.graph, nodes=[node for node in self.graph.nodes if node not in self._shapes])
        self._stages = _stages(staged, constants, target=target, weights=weights or "float32")
        # A segment holds its own constants, so a run only needs the captured tensors that pass between stages.
        read = {
            *self.graph.outputs,
            *self.graph.writes.values(),
            *[var for stage in self._stages for var in stage.inputs],
        }
        self._captured: dict[Any, Any] = {None: None} | {
            var: x for var, x in self.graph.captured.items() if var in read
        }
        self._last: tuple[Any, dict[Symbol, Dim]] = None, {}  # the latest inputs' specs, and what they bound
        # A segment's results are new, so the first use of each needs no copy.
        new = {var: True for stage in self._stages if isinstance(stage, _Segment) for var in stage.outputs}
        self._results = [(var, new.pop(var, False)) for var in (*self.graph.outputs, *self.graph.writes.values())]
        self._written = [self.graph.captured[target] for target in self.graph.writes]
        last = self._stages[-1] if self._stages else None
        if isinstance(last, _Segment) and self.graph.writes:
            # What is also returned, or written elsewhere, must outlive the run unchanged.
            counts = collections.Counter([*self.graph.outputs, *self.graph.writes.values()])
            free = set(last.inputs) - set(counts)
            targets = {var: target for target, var in self.graph.writes.items() if counts[var] == 1 and target in free}
            last.overwrites = [targets.get(var) for var in last.outputs]

    def run(self, inputs: Sequence[Tensor], threads: int | None = None, device: Any = WHERE_THEY_ARE) -> list[Tensor]:
        """The outputs, which share memory with nothing and have no history. Threads may call this at once.

        It runs on `device`, which is None for the host, and copies there what is elsewhere.
        """
        graph = self.graph
        specs, (last_specs, bound) = [x._spec for x in inputs], self._last
        if specs != last_specs:
            bound = bind_inputs(graph.inputs, specs)
            self._last = specs, bound
        bound = bound.copy()
        values = self._captured.copy()
        values.update(zip(graph.inputs, inputs))
        if device is WHERE_THEY_ARE:
            device = device_of("the model", [x for x in values.values() if x is not None]) if Op.interceptors else None
        if device is not None and self._for_devices is not None:
            return self._for_devices().run(inputs, threads, device)
        with using(recorder=None, grad_enabled=False, autocast=None):
            if device is not None and not device._plans:
                return op_by_op(device, graph, inputs)
            if device is None and Op.interceptors:
                values = {var: x if x is None else moved(x, None, keeps_free=True) for var, x in values.items()}
            for stage in self._stages:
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
