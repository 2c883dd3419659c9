"""Tracing a function to a graph, and running that graph in its place, forward and backward."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from yuloh.capture.recorders import Capture
from yuloh.capture.source import LOCK
from yuloh.core import mutation, tape
from yuloh.core.backward import gradients
from yuloh.core.errors import BackwardError
from yuloh.core.sizes import Sym, symbols_in
from yuloh.core.spec import Spec
from yuloh.core.state import STATE, using
from yuloh.core.storage import Past, Storage
from yuloh.core.tensor import Tensor, wrap
from yuloh.graph import nest
from yuloh.graph.builder import Builder, trace
from yuloh.graph.control_flow import MismatchError, Undefined
from yuloh.graph.ir import Graph, Var
from yuloh.graph.regions import held_by
from yuloh.graph.replay import decompose, replay
from yuloh.graph.tensor_array import TensorArray
from yuloh.ops.creation import from_sizes, full
from yuloh.ops.elementwise import cast
from yuloh.runtime.executable import Executable
from yuloh.runtime.on_device import is_split_up
from yuloh.runtime.planner import is_split_up_on_host

Stamps = Sequence[tuple[Past, int]]  # of each captured tensor, when the forward pass ran

_BACKWARDS_KEPT = 32


class Input(NamedTuple):
    spec: Spec
    name: str
    stop_gradient: bool


class Trace:
    """One trace of `function(*tensors)`. The tensors in the nest `returned` are the first outputs of `graph`."""

    def __init__(self, function: Callable[..., Any], inputs: Sequence[Input], kind: type[Capture] = Capture) -> None:
        capture = kind()
        with capture.recording():
            tensors = [capture.input(*each) for each in inputs]
            for tensor, each in zip(tensors, inputs):
                tensor.name = each.name
            self.inputs = [held_by(tensor) for tensor in tensors]
            self.returned = function(*tensors)
            if lost := nest.leaves(self.returned, Undefined):
                raise MismatchError(f"a graph cannot hold part of the result, as {lost[0].reason or 'it is never set'}")
            changed = {i: x for i, x in enumerate(tensors) if x._storage is not self.inputs[i]._storage}
            self._effects = (self.returned, changed)
            self._outputs = nest.leaves(self._effects, Tensor)
            capture.graph.outputs = [capture.as_result(x) for x in self._outputs]
        self.graph, self.has_custom_gradient = capture.graph, capture.has_custom_gradient
        self.written = [self.graph.captured[var] for var in self.graph.writes]
        self._captured = list(self.graph.captured.values())
        read = self.graph.uses()
        self._is_read = [var in read for var in (*self.graph.inputs, *self.graph.captured)]
        first = {id(x): index for index, x in reversed(list(enumerate(self._outputs)))}
        self._first = [first[id(x)] for x in self._outputs]  # so that one tensor in two places stays one
        self._forward: Executable | None = None
        self._backwards: OrderedDict[Any, tuple[Executable, list[int], list[int]]] = OrderedDict()
        self._saved: list[Var] = []
        self._symbols: list[Any] = []
        self._flowing = [i for i in sorted(first.values()) if STATE.grad_enabled and not self._outputs[i].stop_gradient]

    def writes_an_alias(self, inputs: Sequence[Tensor]) -> bool:
        """Whether a tensor that it writes shares memory with another that it takes, which the graph would not see."""
        written = [*self.written, *[inputs[position] for position in self._effects[1]]]
        if not written:
            return False
        taken = [*inputs, *self._captured]
        owners = [x._storage.base or x._storage for x in taken]
        if len(set(owners)) == len(owners):
            return False
        by_owner: dict[Storage, list[Tensor]] = {}
        for owner, x in zip(owners, taken):
            by_owner.setdefault(owner, []).append(x)
        return any(sum(_may_overlap(x, other) for other in by_owner[x._storage.owner]) > 1 for x in written)

    def result_graph(self) -> Graph:
        """The graph of what the function returns, without its other effects."""
        graph = self.graph
        return Graph(
            graph.inputs, graph.nodes, graph.outputs[: len(nest.leaves(self.returned, Tensor))], graph.captured
        )

    def __call__(self, inputs: Sequence[Tensor]) -> Any:
        self._forward = self._forward or self._prepare()
        found = self._forward.run(inputs)
        results = [wrap(x._storage, x._spec) for x in found[: len(self._outputs)]]
        if self._flowing:
            sources = (*inputs, *self._captured)
            edges = zip(sources, self._is_read)
            node = _Backward([tape.edge_of(x) if is_read and not x.stop_gradient else None for x, is_read in edges])
            node.trace, node.saved = self, found[len(self._outputs) :]
            node.stamps = [(x._storage.saved(), x._storage.owner.version) for x in self._captured]
            for index in self._flowing:
                tape.attach(results[index], (node, index))
        returned, changed = nest.replace(self._effects, Tensor, map(results.__getitem__, self._first))
        for position, value in changed.items():
            mutation.write("to_static", inputs[position], value)
        return _with_lists(returned)

    def rehearse_backward(self) -> None:
        """Run the Python of the backward pass."""
        if self._flowing:
            self._differentiate(self._flowing, self._is_read)

    def _prepare(self) -> Executable:
        """The forward graph, which also gives what the backward one reads, and last the sizes that it needs."""
        graph = self.graph
        if not self._flowing:
            return Executable(graph)
        backward, self._saved, _ = self._differentiate(self._flowing, [True] * (len(self.inputs) + len(self._captured)))
        specs = tuple(var.spec for var in backward.inputs)
        read = [*symbols_in(specs), *[symbol for node in backward.nodes for symbol in node.symbols_read()]]
        known = {
            *symbols_in(tuple(var.spec for var in graph.inputs)),
            *[s for n in graph.nodes for s in n.symbols_shown()],
        }
        self._symbols = [symbol for symbol in dict.fromkeys(read) if symbol in known]
        builder = Builder(Graph(graph.inputs, list(graph.nodes), [], graph.captured, graph.writes))
        with using(recorder=builder):
            sizes = from_sizes(sizes=tuple(Sym({(s,): 1}) for s in self._symbols), shape=(len(self._symbols),))
        builder.graph.outputs = [*graph.outputs, *self._saved, builder.var(sizes)]
        return Executable(builder.graph)

    def _differentiate(self, seeded: Sequence[int], needs: Sequence[bool]) -> tuple[Graph, list[Var], list[int]]:
        """The backward graph; the forward variables that it takes after the seeds; and the sources that it serves."""
        builder = Capture()
        sources = {i: x for i, x in enumerate((*self.inputs, *self._captured)) if needs[i] and not x.stop_gradient}
        with LOCK, builder.recording():
            seeds = [(self._outputs[index], builder.input(self._outputs[index]._spec)) for index in seeded]
            # The hooks and the history of real tensors are for the real backward pass.
            found = dict(zip(sources, gradients(seeds, list(sources.values()), retain=True, sealed=True)))
            served = {index: builder.var(grad) for index, grad in found.items() if grad is not None}
        builder.graph.outputs = list(served.values())
        graph = builder.graph.pruned()
        own = {None, *graph.inputs, *graph.captured, *[var for node in graph.nodes for var in node.outputs]}
        read = [*[var for node in graph.nodes for var in node.inputs], *graph.outputs]
        saved = [var for var in dict.fromkeys(read) if var not in own]
        constants = [var.node for var in saved if var.node is not None and var.node.op is full]
        graph.nodes[:0], saved = constants, [var for var in saved if var.node not in constants]
        graph.inputs += saved
        return *_reading_less(graph, saved), list(served)

    def backward(
        self, grads: dict[int, Tensor], needs: tuple[bool, ...], kept: Sequence[Tensor], stamps: Stamps
    ) -> list[Any]:
        seeded, sizes = sorted(grads), mutation.read_sizes(kept[-1])
        key = (tuple(seeded), needs, sizes)
        entry = self._backwards.get(key)
        if entry is None:
            graph, saved, served = self._differentiate(seeded, needs)
            kept_at = {_identity(var): place for place, var in enumerate(self._saved)}
            places = [kept_at[_identity(var)] for var in saved]
            specs = [x._spec for x in (*map(grads.__getitem__, seeded), *map(kept.__getitem__, places))]
            if sizes:
                general, bound = graph, dict(zip(self._symbols, sizes))
                graph = trace(lambda *inputs: replay(general, inputs, bound), specs)
            entry = self._backwards[key] = (Executable(graph), places, served)
            if len(self._backwards) > _BACKWARDS_KEPT:
                self._backwards.popitem(last=False)
        executable, places, served = entry
        for x, (past, version) in zip(self._captured, stamps):
            is_changed = past.copy is not None or x._storage.owner.version != version
            if is_changed and any(x._storage is read._storage for read in executable.graph.captured.values()):
                raise BackwardError(
                    f"backward: a full_graph function needs {x.name} {x._spec}, which has been changed since it was "
                    "called; run the backward pass before the change, or use the default to_static"
                )
        found = dict(zip(served, executable.run([*map(grads.__getitem__, seeded), *map(kept.__getitem__, places)])))
        return [found.get(index) for index in range(len(needs))]


def _identity(var: Var) -> Any:
    return (var.node.inputs, var.spec) if var.node is not None and var.node.op is cast else var


def _reading_less(graph: Graph, saved: list[Var]) -> tuple[Graph, list[Var]]:
    """A backward graph of primitives, and those of its last inputs, the `saved` ones, that it still needs.

    A gradient op is handed more than its parts read, and mixed precision narrows a tensor anew for each reader.
    """
    lowered = decompose(graph, lambda op: is_split_up(op) and is_split_up_on_host(op))
    first = len(graph.inputs) - len(saved)
    read = {*[var for node in lowered.nodes for var in node.inputs], *lowered.outputs}
    kept: dict[Any, tuple[Var, Var]] = {}
    same: dict[Var, Var] = {}
    for old, new in zip(saved, lowered.inputs[first:], strict=True):
        if new in read:
            same[new] = kept.setdefault(_identity(old), (old, new))[1]
    for node in lowered.nodes:
        node.inputs = tuple([same.get(var, var) for var in node.inputs])
    lowered.outputs = [same.get(var, var) for var in lowered.outputs]
    lowered.inputs[first:] = [new for _, new in kept.values()]
    return lowered, [old for old, _ in kept.values()]


def _may_overlap(x: Tensor, y: Tensor) -> bool:
    """Of two tensors in one buffer."""
    return x._storage.device is not None or np.may_share_memory(x._storage.array, y._storage.array)


def _with_lists(value: Any) -> Any:
    if isinstance(value, TensorArray):
        return list(value)
    items = nest.children(value)
    return value if items is None else nest.refilled(value, {key: _with_lists(item) for key, item in items.items()})


class _Backward(tape.Node):
    name = "run_program"
    trace: Trace
    saved: Sequence[Tensor] | None
    stamps: Stamps

    def backward(self, grads: dict[int, Tensor], needs: tuple[bool, ...]) -> Sequence[Tensor | None]:
        if self.saved is None:
            raise BackwardError(
                "backward: the tensors that a to_static function saved were freed by an earlier backward pass; "
                "pass retain_graph=True to that one"
            )
        if STATE.grad_enabled:
            raise NotImplementedError(
                "create_graph=True cannot pass through a full_graph function from outside; "
                "call paddle.grad inside it, or use the default to_static"
            )
        return self.trace.backward(grads, needs, self.saved, self.stamps)

    def release(self) -> None:
        self.saved, self.stamps = None, ()
