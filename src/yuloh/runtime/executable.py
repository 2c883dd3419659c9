"""A graph, ready to run on inputs of any size."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from yuloh.core import mutation
from yuloh.core.sizes import Dim, Symbol, substitute, symbols_in
from yuloh.core.state import using
from yuloh.core.storage import Storage
from yuloh.core.tensor import Tensor, wrap
from yuloh.graph.ir import Graph, Node, Var
from yuloh.graph.replay import bind, bind_inputs, decompose
from yuloh.graph.simplify import simplify
from yuloh.runtime.planner import Planner

if TYPE_CHECKING:
    from yuloh.compiler.target import Target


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

    def run(self, values: dict[Any, Any], bound: dict[Symbol, Dim], threads: int | None) -> None:
        tensors = [values[var] for var in self.inputs]
        specs, operands = [x._spec for x in tensors], [x._storage for x in tensors]
        key = (*specs, *[storage.array.strides for storage in operands], *[bound[symbol] for symbol in self.symbols])
        plan, results = self.planner.plans.get(key) or self.planner.plan(key, specs, operands, bound)
        values.update(zip(self.outputs, map(wrap, plan.run(operands, None, threads), results)))


class _Break:
    """A node that finds out a size from data. It runs through dispatch, and what follows is planned after it."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.inputs = node.inputs

    def run(self, values: dict[Any, Any], bound: dict[Symbol, Dim], threads: int | None) -> None:
        node = self.node
        operands = [values[var] for var in node.inputs]
        if node.op.name == "bind_sizes":
            bind(bound, node.attrs["symbols"], mutation.read_sizes(operands[0]))
            return
        returned = node.op(*operands, **{name: substitute(value, bound) for name, value in node.attrs.items()})
        for var, result in zip(node.outputs, [returned] if isinstance(returned, Tensor) else returned, strict=True):
            values[var] = result
            bind(bound, var.spec.shape, result.dims)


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
    `weights` may be "bfloat16" or "int8": the type in which generated products keep their constant weights.
    """

    def __init__(
        self, graph: Graph, *, frozen: bool = False, target: Target | None = None, weights: str | None = None
    ) -> None:
        graph = decompose(graph)
        constants = {var: x for var, x in graph.captured.items() if frozen and var not in graph.writes}
        self.graph, constants = simplify(graph, constants)
        self._stages = _stages(self.graph, constants, target=target, weights=weights or "float32")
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

    def run(self, inputs: Sequence[Tensor], threads: int | None = None) -> list[Tensor]:
        """The outputs, which share memory with nothing and have no history. Threads may call this at once."""
        graph = self.graph
        specs, (last_specs, bound) = [x._spec for x in inputs], self._last
        if specs != last_specs:
            bound = bind_inputs(graph.inputs, specs)
            self._last = specs, bound
        bound = bound.copy()
        values = self._captured.copy()
        values.update(zip(graph.inputs, inputs))
        taken = {x._storage.owner for x in values.values() if x is not None}

        def owned(var: Var) -> Tensor:
            storage = values[var]._storage
            if storage.owner in taken:
                storage = Storage(storage.array.copy())
            taken.add(storage.owner)
            return wrap(storage, values[var]._spec)

        with using(recorder=None, grad_enabled=False, autocast=None):
            for stage in self._stages:
                stage.run(values, bound, threads)
            outputs = [owned(var) for var in graph.outputs]
            for target, value in [(target, owned(var)) for target, var in graph.writes.items()]:
                mutation.store(graph.captured[target], value)
        return outputs
