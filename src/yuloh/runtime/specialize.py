"""A graph of primitives at given sizes: every shape rule checked, size arithmetic folded, and no-ops dropped."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from yuloh.core.cache import Cache
from yuloh.core.kernels import run_reference
from yuloh.core.kinds import Reduction
from yuloh.core.op import Op
from yuloh.core.sizes import Dim, Sym, Symbol, substitute
from yuloh.core.spec import Spec, results_of
from yuloh.core.storage import Storage
from yuloh.core.tensor import array_of, wrap
from yuloh.core.traced import deferred, pin
from yuloh.graph.ir import Graph, Node, Var
from yuloh.graph.regions import Region, Subgraph
from yuloh.graph.replay import bind_inputs
from yuloh.graph.simplify import is_foldable, widens_weight
from yuloh.ops import elementwise, movement, reduce

_LARGEST_FOLDED = 4096
_FOLDED: Cache[tuple[Any, int]] = Cache(4 << 20, operator.itemgetter(1))


def specialize(graph: Graph, sized: set[Node], specs: Sequence[Spec], bound: dict[Symbol, Dim]) -> Graph:
    """`graph` for inputs of `specs`. The nodes `sized` read the `bound` symbols. Captured tensors are constant."""
    return _Specializer(graph, sized, specs, bound).result()


def sized_nodes(graph: Graph) -> set[Node]:
    return {node for node in graph.nodes if any(node.symbols_read())}


def _folded(op: Op, arrays: list[Any], attrs: dict[str, Any], results: Sequence[Spec]) -> Any:
    """The one result, or a list of several, in row-major order.

    A template asks again at each new size. As a rule the constant follows from one axis, whose size has come before.
    """
    parts, nbytes = [op, *attrs.values(), repr(attrs)], 512  # 1 equals 1.0, and 0.0 equals -0.0
    for array in arrays:
        parts += (None,) if array is None else (array.dtype, array.shape, array.tobytes())
    key = tuple(parts)
    if (known := _FOLDED.get(key)) is None:
        found = [np.array(array, order="C") for array in run_reference(op, arrays, attrs, results)]
        nbytes += sum([array.nbytes for array in (*arrays, *found) if array is not None])
        known = _FOLDED.put(key, (found[0] if len(found) == 1 else found, nbytes))
    return known[0]


class _Specializer:
    def __init__(self, graph: Graph, sized: set[Node], specs: Sequence[Spec], bound: dict[Symbol, Dim]) -> None:
        self.sized = sized
        self.source = graph
        self.bound = bound
        self.graph = Graph([Var(spec) for spec in specs], captured=dict(graph.captured))
        self.new: dict[Any, Any] = dict(zip(graph.inputs, self.graph.inputs))
        self.sizes: dict[Sym, Any] = {}

    def result(self) -> Graph:
        for node in self.source.nodes:
            inputs = [self.new.get(var, var) for var in node.inputs]
            attrs = node.attrs
            if node in self.sized:
                attrs = {name: self.evaluate(value) for name, value in attrs.items()}
            self.new.update(zip(node.outputs, self.rewrite(node.op, inputs, attrs)))
        taken = set(self.graph.inputs)
        for old in self.source.outputs:
            var = self.new.get(old, old)
            if var in taken and old.node is not None:  # what was to be a copy must still be one
                (var,) = self.add(elementwise.assign, [var], {})
            taken.add(var)
            self.graph.outputs.append(var)
        return self.graph

    def evaluate(self, value: Any) -> Any:
        if isinstance(value, Sym):
            if value not in self.sizes:
                self.sizes[value] = substitute(value, self.bound)
            return self.sizes[value]
        return tuple.__new__(type(value), map(self.evaluate, value)) if isinstance(value, tuple) else value

    def rewrite(self, op: Op, inputs: list[Any], attrs: dict[str, Any]) -> Sequence[Var]:
        if any(region.graph.is_inlined for region in attrs.get("regions", ())):
            return self.control(op, inputs, attrs["regions"])
        if op is reduce.sum_to:
            axes = reduce.broadcast_axes(inputs[0].spec.shape, attrs["shape"])
            return self.reduction(reduce.sum, inputs[0], axes, Spec(attrs["shape"], inputs[0].spec.dtype))
        if isinstance(op.kind, Reduction):
            return self.reduction(op, inputs[0], attrs["axis"], op.infer(inputs[0].spec, **attrs))
        idle = (
            op in (elementwise.cast, movement.reshape, movement.expand)
            and op.infer(inputs[0].spec, **attrs) == inputs[0].spec
        )
        return inputs if idle or op is elementwise.detach else self.add(op, inputs, attrs)

    def control(self, op: Op, inputs: list[Any], regions: Sequence[Region]) -> Sequence[Var]:
        """A template cannot see into a region, so the sizes there are pinned."""
        specs, fixed = iter([pin(var.spec) for var in inputs[1:]]), []
        for region in regions:
            given, sized = [next(specs) for _ in region.graph.inputs], sized_nodes(region.graph)
            bound = bind_inputs(region.graph.inputs, given, dict(zip(region.graph.outer, pin(region.sizes))))
            body = specialize(region.graph, sized, given, bound)
            fixed.append(Region(Subgraph(body.inputs, body.nodes, body.outputs, body.captured, is_inlined=True), ()))
        return self.add(op, inputs, {"regions": tuple(fixed)})

    def reduction(self, op: Op, x: Var, axes: tuple[int, ...], spec: Spec) -> Sequence[Var]:
        """The form that the compiler fuses: the axes are kept, and none has size 1."""
        axes = tuple(axis for axis in axes if x.spec.shape[axis] != 1)
        reduced = self.add(op, [x], {"axis": axes, "keepdim": True}) if axes else [x]
        converted = self.rewrite(elementwise.cast, list(reduced), {"dtype": spec.dtype})
        return self.rewrite(movement.reshape, list(converted), {"shape": spec.shape})

    def add(self, op: Op, inputs: list[Any], attrs: dict[str, Any]) -> Sequence[Var]:
        results = results_of(op.name, op.infer(*[var and var.spec for var in inputs], **attrs))
        captured = self.graph.captured
        is_constant = all(var is None or var in captured for var in inputs)
        if is_constant and is_foldable(op, attrs) and not widens_weight(op, inputs, results):
            if all(spec.size <= _LARGEST_FOLDED for spec in (*results, *[var.spec for var in inputs if var])):
                found = deferred(_folded, op, [var and array_of(captured[var]) for var in inputs], attrs, results)
                constants = [Var(spec) for spec in results]
                for position, var in enumerate(constants):
                    array = found if len(results) == 1 else deferred(operator.getitem, found, position)
                    captured[var] = wrap(Storage(array), var.spec)
                return constants
        self.graph.nodes.append(Node(op, inputs, attrs, results))
        return self.graph.nodes[-1].outputs
