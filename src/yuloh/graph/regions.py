"""Recording the body of a branch or a loop, so that all it reads and changes outside itself is explicit."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from yuloh.core import mutation, tape, views
from yuloh.core.op import Op
from yuloh.core.sizes import Shape, Sym, Symbol, substitute, symbols_in
from yuloh.core.spec import Spec
from yuloh.core.state import STATE, using
from yuloh.core.storage import Storage
from yuloh.core.tensor import Tensor, wrap
from yuloh.graph.builder import Builder
from yuloh.graph.ir import Graph, Var
from yuloh.graph.replay import Bound
from yuloh.graph.tensor_array import TensorArray
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import random_key

_serials = itertools.count()
_HISTORY = ("_storage", "_spec", "_node", "_index", "_origin", "stop_gradient")


@dataclass(eq=False)
class Subgraph(Graph):
    outer: tuple[Symbol, ...] = ()  # the symbols that the enclosing graph defines
    keys: tuple[int, ...] = ()  # which inputs are random keys
    is_inlined: bool = False  # it holds primitives, whose sizes follow from its inputs', for a plan to take in

    def __repr__(self) -> str:
        return f"<{len(self.nodes)} ops>"


class Region(NamedTuple):
    """An op attribute: a subgraph, with the values of its outer symbols where `substitute` finds them."""

    graph: Subgraph
    sizes: Shape

    @property
    def bound(self) -> Bound:
        return dict(zip(self.graph.outer, self.sizes, strict=True))

    @property
    def carried_specs(self) -> list[Spec]:
        """For the body of a loop: the inputs that each pass hands to the next."""
        return [substitute(var.spec, self.bound) for var in self.graph.inputs[: len(self.graph.outputs) - 1]]


def held_by(holder: Any) -> Any:
    """What a tensor or an array holds now, safe from later in-place ops on it."""
    if isinstance(holder, TensorArray):
        return copy.copy(holder)
    if not holder._storage.symbolic:
        return holder
    if not holder.stop_gradient:
        tape.edge_of(holder)
    twin = wrap(holder._storage, holder._spec)
    vars(twin).update({name: getattr(holder, name) for name in _HISTORY})
    return twin


def put_in(holder: Any, value: Any) -> None:
    if isinstance(holder, TensorArray):
        holder.hold(value.data, value.shapes, value.like)
    elif holder._storage.symbolic:
        for name in _HISTORY:
            setattr(holder, name, getattr(value, name))
    elif value is not holder:
        mutation.store(holder, value)


def outermost(recorder: Any) -> Any:
    """The recorder of the whole graph, from that of a branch or a loop in it."""
    while isinstance(recorder, RegionBuilder):
        recorder = recorder.parent
    return recorder


def made_inside(tensor: Tensor) -> bool:
    """Whether a tensor belongs to the branch or loop that is being recorded, or to one within that."""
    made = vars(tensor).get("_region")
    return made is not None and made >= STATE.recorder.region_serial  # type: ignore[union-attr]


class RegionBuilder(Builder):
    """Makes an input of each outer tensor that is read, and notes each outer tensor or array that is written."""

    def __init__(self) -> None:
        super().__init__()
        self.parent: Any = STATE.recorder
        self.region_serial = next(_serials)
        self._first_symbol = Symbol(False).serial
        self.differentiable = STATE.grad_enabled
        self.carried: list[Var] = []
        self.lifted: dict[Var, Tensor] = {}
        self.written: dict[int, tuple[Any, Any]] = {}  # by id: the holder, and what it held on entry
        self._inputs: dict[Any, Var] = {}
        self._own: set[Storage] = set()
        self._with_gradient: set[Var] = set()
        self._keys: set[Var] = set()
        self._stored: dict[Storage, Tensor] = {}  # what real tensors hold at this point
        self._undoing = False

    def __getattr__(self, name: str) -> Any:
        """What only the recorder of the whole graph offers, such as declaring a parameter."""
        return getattr(self.parent, name)

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Record a block, and then give outer objects back what they held."""
        with using(recorder=self):
            try:
                yield
            finally:
                self._undoing = True
                for holder, before in self.written.values():
                    put_in(holder, before)
                self._undoing = False
                self._stored.clear()

    def custom_gradient(self, out: Tensor, inputs: Sequence[Tensor], layer: str) -> Tensor:
        """What stands for a result of a `PyLayer`, whose `backward` running the region again would not call."""
        from yuloh.graph.control_ops import without_gradient  # which is built on this module

        return without_gradient(out, *inputs, layer=layer)

    def before_write(self, holder: Any) -> None:
        if id(holder) not in self.written and not self._undoing:
            self.written[id(holder)] = (holder, held_by(holder))

    def write(self, target: Tensor, value: Tensor) -> None:
        self.before_write(target)
        self._stored[target._storage] = held_by(value) if value._storage.symbolic else ew.assign(value)

    def holds(self, holder: Any) -> Any:
        """`held_by`, which for a real tensor sees the writes made here."""
        storage = getattr(holder, "_storage", None)
        return self._stored[storage] if storage in self._stored else held_by(holder)

    def carry(self, spec: Spec) -> Tensor:
        """An input that each pass of a loop receives from the one before."""
        var = Var(spec)
        self.carried.append(var)
        self._own.add(var)
        tensor = wrap(var, spec)
        if self.differentiable and spec.dtype.is_inexact:
            tensor.stop_gradient = False
            self._with_gradient.add(var)
        return tensor

    def var(self, tensor: Tensor) -> Var:
        if tensor._origin is not None and tensor._storage.symbolic:
            views.refresh(tensor)
        tensor = self._stored.get(tensor._storage, tensor)
        if tensor._storage in self._own:
            return super().var(tensor)
        key = (tensor._storage, None if tensor.stop_gradient else tape.edge_of(tensor))
        if key not in self._inputs:
            var = self._inputs[key] = Var(tensor._spec)
            self.lifted[var] = held_by(tensor)
            if self.differentiable and not tensor.stop_gradient:
                self._with_gradient.add(var)
        return self._inputs[key]

    def _flowing(self, tensor: Tensor) -> Tensor:
        """The gradient is taken by running the region again, so where the tape would stop it needs a `detach`."""
        if (tensor.stop_gradient or not STATE.grad_enabled) and self.var(tensor) in self._with_gradient:
            (storage,) = super().record(ew.detach, [tensor], {}, [tensor._spec])
            self._own.add(storage)
            return wrap(storage, tensor._spec)
        return tensor

    def record(
        self, op: Op, operands: Sequence[Tensor | None], attrs: dict[str, Any], results: Sequence[Spec]
    ) -> list[Storage]:
        if op is random_key:  # drawn outside, so that running the region again draws the same numbers
            with using(recorder=self.parent):
                key = random_key(use="", count=0)  # how much it draws may not be known out there
            self._keys.add(self.var(key))
            return [key._storage]
        storages = super().record(op, [x if x is None else self._flowing(x) for x in operands], attrs, results)
        self._own.update(storages)
        node = self.graph.nodes[-1]
        if op.differentiable and not self._with_gradient.isdisjoint(node.inputs):
            self._with_gradient.update(var for var in node.outputs if var.spec.dtype.is_inexact)
        return storages

    def content(self, var: Var) -> np.ndarray | None:
        if var in self.lifted and var not in self._contents and isinstance(self.parent, Builder):
            with using(recorder=self.parent):
                return self.parent.content(self.parent.var(self.lifted[var]))
        return super().content(var)

    def finish(self, outputs: Sequence[Tensor]) -> tuple[Region, list[Tensor]]:
        """The region, and the outer tensors that follow its carried inputs."""
        with using(recorder=self):
            results = [self.var(self._flowing(x)) for x in outputs]
        for var in self._own:
            var.enclosed = True  # type: ignore[attr-defined]
        nodes = Graph([*self.carried, *self.lifted], self.graph.nodes, results).pruned().nodes
        used = {*results, *[var for node in nodes for var in node.inputs]}
        inputs = [*self.carried, *[var for var in self.lifted if var in used]]
        read = [s for var in inputs for s in symbols_in(var.spec.shape)] + [s for n in nodes for s in n.symbols_read()]
        outer = [symbol for symbol in dict.fromkeys(read) if self.is_outer(symbol)]
        keys = tuple(position for position, var in enumerate(inputs) if var in self._keys)
        graph = Subgraph(inputs, nodes, results, outer=tuple(outer), keys=keys)
        sizes = tuple(Sym({(symbol,): 1}) for symbol in outer)
        return Region(graph, sizes), [self.lifted[var] for var in inputs[len(self.carried) :]]

    def is_outer(self, size: Any) -> bool:
        """Whether the enclosing graph can compute `size`."""
        return all(symbol.serial < self._first_symbol for symbol in symbols_in(size))
