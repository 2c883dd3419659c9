"""Tracing a function to a graph, and running that graph in its place, forward and backward."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from yuloh.capture.calls import is_symbolic
from yuloh.capture.jumps import RESULT
from yuloh.capture.source import LOCK
from yuloh.core import mutation, tape
from yuloh.core.backward import gradients
from yuloh.core.errors import BackwardError
from yuloh.core.sizes import Sym, symbols_in
from yuloh.core.spec import Spec
from yuloh.core.state import STATE, using
from yuloh.core.tensor import Tensor, wrap
from yuloh.graph import nest
from yuloh.graph.builder import Builder, trace
from yuloh.graph.control_flow import MismatchError, Undefined
from yuloh.graph.ir import Graph, Var
from yuloh.graph.regions import held_by
from yuloh.graph.replay import decompose, replay
from yuloh.graph.tensor_array import TensorArray
from yuloh.ops.creation import from_sizes
from yuloh.runtime.executable import Executable
from yuloh.runtime.on_device import is_split_up

_BACKWARDS_KEPT = 32
_ABSENT = object()


class Input(NamedTuple):
    spec: Spec
    name: str
    stop_gradient: bool


class Capture(Builder):
    """The recorder of a trace. It also notes the attributes that the function assigns."""

    def __init__(self) -> None:
        super().__init__()
        self.assigned: dict[tuple[int, str], tuple[Any, str, Any]] = {}  # each owner and name, with the old value
        self.unbound: dict[Any, Any] = {}  # see `places.Variable`
        self._histories: dict[Tensor, tuple[Any, int, bool]] = {}  # of the real tensors that are written

    def write(self, target: Tensor, value: Tensor) -> None:
        self._histories.setdefault(target, (target._node, target._index, target.stop_gradient))
        super().write(target, value)

    def before_setting(self, owner: Any, name: str) -> None:
        self.assigned.setdefault((id(owner), name), (owner, name, getattr(owner, name, _ABSENT)))

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Record a block, and leave no symbolic tensor in an attribute."""
        try:
            with using(recorder=self):
                yield
        except NameError as error:
            name = next((name for name, why in self.unbound.items() if why and f"'{name}'" in str(error)), None)
            if name is None:
                raise
            what = "the function's result" if name == RESULT else f"`{name}`"
            message = (
                f"a graph cannot hold {what} after a branch or loop that a tensor decides, as {self.unbound[name]}"
            )
            raise MismatchError(message).with_traceback(error.__traceback__) from None
        finally:
            for tensor, history in self._histories.items():
                tensor._node, tensor._index, tensor.stop_gradient = history
            for owner, name, old in self.assigned.values():
                if any(map(is_symbolic, nest.leaves(getattr(owner, name, None)))):
                    delattr(owner, name) if old is _ABSENT else setattr(owner, name, old)

    def assignments(self) -> dict[tuple[int, str], Any]:
        """What to assign after each run. A tensor that replaced one of its own spec is written into that instead."""
        values, own = {}, {*self.graph.inputs, *[var for node in self.graph.nodes for var in node.outputs]}
        for key, (owner, name, old) in self.assigned.items():
            new: Any = getattr(owner, name, None)
            if any(is_symbolic(x) and x._storage not in own for x in nest.leaves(new)):
                continue  # the owner was made in a branch or loop
            if is_symbolic(new) and isinstance(old, Tensor) and not is_symbolic(old) and old._spec == new._spec:
                self.write(old, new)
            elif any(map(is_symbolic, nest.leaves(new))):
                values[key] = new
        return values


class Trace:
    """One trace of `function(*tensors)`. The tensors in the nest `returned` are the first outputs of `graph`."""

    def __init__(self, function: Callable[..., Any], inputs: Sequence[Input]) -> None:
        self._capture = capture = Capture()
        with capture.recording():
            tensors = [capture.input(each.spec, each.name) for each in inputs]
            for tensor, each in zip(tensors, inputs):
                tensor.name, tensor.stop_gradient = each.name, each.stop_gradient or not each.spec.dtype.is_inexact
            self.inputs = [held_by(tensor) for tensor in tensors]
            self.returned = function(*tensors)
            if lost := nest.leaves(self.returned, Undefined):
                raise MismatchError(f"a graph cannot hold part of the result, as {lost[0].reason or 'it is never set'}")
            changed = {i: x for i, x in enumerate(tensors) if x._storage is not self.inputs[i]._storage}
            self._effects = (self.returned, changed, capture.assignments())
            self._outputs = nest.leaves(self._effects, Tensor)
            capture.graph.outputs = [capture.var(x) for x in self._outputs]
        self.graph = capture.graph
        self._captured = list(self.graph.captured.values())
        self._assumed = [(x._spec, x.stop_gradient) for x in self._captured]
        self._forward: Executable | None = None
        self._backwards: OrderedDict[Any, tuple[Executable, list[int], list[int]]] = OrderedDict()
        self._saved: list[Var] = []
        self._symbols: list[Any] = []
        self._flowing = [i for i, x in enumerate(self._outputs) if STATE.grad_enabled and not x.stop_gradient]

    @property
    def is_current(self) -> bool:
        """Whether the tensors that it captured are still what it took them for."""
        return self._assumed == [(x._spec, x.stop_gradient) for x in self._captured]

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
            node = _Backward([None if x.stop_gradient else tape.edge_of(x) for x in sources])
            node.trace, node.saved = self, found[len(self._outputs) :]
            for index in self._flowing:
                tape.attach(results[index], (node, index))
        returned, changed, assignments = nest.replace(self._effects, Tensor, results)
        for position, value in changed.items():
            mutation.write("to_static", inputs[position], value)
        for key, value in assignments.items():
            setattr(*self._capture.assigned[key][:2], value)
        return _with_lists(returned)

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
        with LOCK, builder.recording(), _cut_off([x for x in sources.values() if not is_symbolic(x)]):
            seeds = [(self._outputs[index], builder.input(self._outputs[index]._spec)) for index in seeded]
            found = dict(zip(sources, gradients(seeds, list(sources.values()), retain=True)))
            served = {index: builder.var(grad) for index, grad in found.items() if grad is not None}
        builder.graph.outputs = list(served.values())
        graph = builder.graph.pruned()
        own = {None, *graph.inputs, *graph.captured, *[var for node in graph.nodes for var in node.outputs]}
        read = [*[var for node in graph.nodes for var in node.inputs], *graph.outputs]
        saved = [var for var in dict.fromkeys(read) if var not in own]
        constants = [var.node for var in saved if var.node is not None and var.node.op.name == "full"]
        graph.nodes[:0], saved = constants, [var for var in saved if var.node not in constants]
        graph.inputs += saved
        return *_reading_less(graph, saved), list(served)

    def backward(self, grads: dict[int, Tensor], needs: tuple[bool, ...], kept: Sequence[Tensor]) -> list[Any]:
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
        found = dict(zip(served, executable.run([*map(grads.__getitem__, seeded), *map(kept.__getitem__, places)])))
        return [found.get(index) for index in range(len(needs))]


def _identity(var: Var) -> Any:
    return (var.node.inputs, var.spec) if var.node is not None and var.node.op.name == "cast" else var


def _reading_less(graph: Graph, saved: list[Var]) -> tuple[Graph, list[Var]]:
    """A backward graph of primitives, and those of its last inputs, the `saved` ones, that it still needs.

    A gradient op is handed more than its parts read, and mixed precision narrows a tensor anew for each reader.
    """
    lowered, first = decompose(graph, is_split_up), len(graph.inputs) - len(saved)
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


@contextmanager
def _cut_off(tensors: Sequence[Tensor]) -> Iterator[None]:
    """Hide the hooks and the history of real tensors, which are for the real backward pass."""
    nodes = {(node := tape.edge_of(x)[0]): (node.hooks, node.parents) for x in tensors}
    for node in nodes:
        node.hooks, node.parents = None, ()
    try:
        yield
    finally:
        for node, (hooks, parents) in nodes.items():
            node.hooks, node.parents = hooks, parents


def _with_lists(value: Any) -> Any:
    if isinstance(value, TensorArray):
        return list(value)
    items = nest.children(value)
    return value if items is None else nest.refilled(value, {key: _with_lists(item) for key, item in items.items()})


class _Backward(tape.Node):
    name = "run_program"
    trace: Trace
    saved: Sequence[Tensor] | None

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
        return self.trace.backward(grads, needs, self.saved)

    def release(self) -> None:
        self.saved = None
