"""Walking a graph to write it in another format. An op that the format lacks is written as the ops it is made of."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from yuloh.core import dtypes
from yuloh.core.kinds import Elementwise
from yuloh.core.op import Op
from yuloh.core.sizes import Dim, Shape, Sym, Symbol, is_known, substitute
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.formats.lowering import LOWERINGS
from yuloh.graph.builder import trace
from yuloh.graph.ir import Graph
from yuloh.graph.regions import Region
from yuloh.ops import elementwise as ew
from yuloh.ops import movement as mv
from yuloh.ops.creation import bind_sizes, random_key

_SIZE_OPS = {"product": ew.multiply, "floordiv": ew.floor_divide, "max": ew.maximum, "min": ew.minimum}


class Ref(NamedTuple):
    """A value of the file that is being written."""

    id: Any
    spec: Spec

    @property
    def ndim(self) -> int:
        return self.spec.ndim


Results = Sequence[Spec]
Rule = Callable[..., Any]


class Rules(dict[str, Rule]):
    """How a format writes ops, by their names. Each is called as `rule(writer, name, results, *inputs, **attrs)`.

    A rule that returns None leaves its op to be written as its parts.
    """

    def on(self, *names: str) -> Callable[[Rule], Rule]:
        def register(rule: Rule) -> Rule:
            self.update(dict.fromkeys(names, rule))
            return rule

        return register


class ExportError(NotImplementedError):
    pass


class Exporter:
    """A format supplies `write`, `constant`, `stored` and `shape_of`."""

    format: str

    def __init__(self) -> None:
        self._places: ChainMap[Sym, tuple[Ref, int, bool]] = ChainMap()  # a size's tensor, its index, whether an axis
        self._sizes: ChainMap[Any, Ref] = ChainMap()

    def write(self, name: str, inputs: Sequence[Any], attrs: dict[str, Any], results: Sequence[Spec]) -> Any:
        """The results of an op, or None to have it written as other ops."""
        raise NotImplementedError

    def constant(self, array: np.ndarray) -> Ref:
        raise NotImplementedError

    def stored(self, tensor: Tensor) -> Ref:
        """A tensor that the graph captured."""
        raise NotImplementedError

    def shape_of(self, x: Ref) -> Ref:
        raise NotImplementedError

    def run(self, graph: Graph, inputs: Sequence[Ref], bound: dict[Symbol, Dim] | None = None) -> list[Ref]:
        values: dict[Any, Any] = {None: None} | {var: self.stored(tensor) for var, tensor in graph.captured.items()}
        values |= zip(graph.inputs, inputs, strict=True)
        self._note(inputs)
        for node in graph.nodes:
            attrs, results = dict(node.attrs), [var.spec for var in node.outputs]
            if bound:
                attrs = {name: substitute(value, bound) for name, value in attrs.items()}
                results = [substitute(spec, bound) for spec in results]
            if not values.keys() >= set(node.inputs):
                raise ExportError(f"{node.op} reads statistics or a mask that an op only has in training")
            values |= zip(node.outputs, self._node(node.op, [values[x] for x in node.inputs], attrs, results))
        return [values[var] for var in graph.outputs]

    def _note(self, refs: Sequence[Ref]) -> None:
        self._places |= {
            size: (x, axis, True) for x in refs for axis, size in enumerate(x.spec.shape) if isinstance(size, Sym)
        }

    def _node(self, op: Op, inputs: Sequence[Any], attrs: dict[str, Any], results: Sequence[Spec]) -> list[Ref]:
        if op is bind_sizes:
            flat = self.apply(mv.reshape, self.cast(inputs[0], dtypes.int64), shape=(inputs[0].spec.size,))
            self._places |= {size: (flat, index, False) for index, size in enumerate(attrs["symbols"])}
            return []
        if op is random_key:  # each format draws its own numbers
            return [Ref(None, results[0])]
        written = self.write(op.name, inputs, attrs, results)
        if written is None:
            written = self.parts(op, *inputs, **attrs)
        refs = [Ref(x.id, spec) for x, spec in zip([written] if isinstance(written, Ref) else written, results)]
        self._note(refs)
        return refs

    def parts(self, op: Op, /, *inputs: Any, **attrs: Any) -> list[Ref]:
        """Write an op as the ops that it is made of."""
        body = op.body or LOWERINGS.get(op) or (op.kind.formula if isinstance(op.kind, Elementwise) else None)
        if body is None:
            types = ", ".join(x.spec.dtype.label for x in inputs if x)
            raise ExportError(f"{self.format} has no op for {op.name}({types}), as this model uses it")
        return self.inline(lambda *tensors: body(*tensors, **attrs), *inputs)

    def inline(self, function: Callable[..., Any], *inputs: Any) -> list[Ref]:
        """Write what a function of tensors does."""
        return self.run(trace(function, [x and x.spec for x in inputs]), [x for x in inputs if x])

    def apply(self, op: Op, *inputs: Ref, **attrs: Any) -> Ref:
        """Write one call of an op with one result."""
        return self._node(op, inputs, attrs, [op.infer(*[x.spec for x in inputs], **attrs)])[0]

    def cast(self, x: Ref, dtype: dtypes.DType) -> Ref:
        return x if x.spec.dtype is dtype else self.apply(ew.cast, x, dtype=dtype)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """For a region, whose values cannot be seen from outside."""
        outer = self._places, self._sizes
        self._places, self._sizes = self._places.new_child(), self._sizes.new_child()
        yield
        self._places, self._sizes = outer

    def region(self, region: Region, inputs: Sequence[Ref]) -> list[Ref]:
        """Write a region's ops, each result under a name of its own."""
        return [self.apply(ew.assign, x) for x in self.run(region.graph, inputs, region.bound)]

    def sizes(self, sizes: Shape) -> Ref:
        """An int64 vector."""
        if is_known(*sizes):
            return self.constant(np.array(sizes, np.int64))
        parts = [self._size(size) for size in sizes]
        return parts[0] if len(parts) == 1 else self.apply(mv.concat, *parts, axis=0)

    def _size(self, size: Any) -> Ref:
        if size not in self._sizes:
            self._sizes[size] = self.sizes((size,)) if is_known(size) else self._compute(size)
        return self._sizes[size]

    def _compute(self, size: Sym) -> Ref:
        if size in self._places:
            x, index, is_axis = self._places[size]
            bounds = {"axes": (0,), "starts": (index,), "ends": (index + 1,), "strides": (1,)}
            return self.apply(mv.strided_slice, self.shape_of(x) if is_axis else x, **bounds)
        (atoms, factor), *others = size.terms.items()
        if others:
            terms = [self._size(Sym({atoms: n}) if atoms else n) for atoms, n in size.terms.items()]
            return reduce(lambda a, b: self.apply(ew.add, a, b), terms)
        if factor != 1 or len(atoms) > 1:
            factors = [self._size(Sym({(atom,): 1})) for atom in atoms]
            if factor != 1:
                factors.append(self._size(factor))
            return reduce(lambda a, b: self.apply(ew.multiply, a, b), factors)
        (atom,) = atoms
        if isinstance(atom, Symbol):
            raise ExportError(f"the size {size} is not that of any tensor in the graph")
        if atom.function == "scaled":
            wide = self.cast(self._size(atom.left), dtypes.float64)
            return self.cast(self.apply(ew.multiply, wide, self.constant(np.array(atom.right))), dtypes.int64)
        left, right = self._size(atom.left), self._size(atom.right)
        if atom.function == "stretch":
            return self.apply(ew.where, self.apply(ew.equal, left, self._size(1)), right, left)
        if atom.function == "floordiv" and not is_known(atom.right):  # sizes divide by 0 without an error
            right = self.apply(ew.where, self.apply(ew.equal, right, self._size(0)), self._size(1), right)
        return self.apply(_SIZE_OPS[atom.function], left, right)


def reshape_target(shape: Shape) -> Shape:
    """`shape`, with -1 for a size that is the only unknown one."""
    unknown = [size for size in shape if not is_known(size)]
    return tuple(size if is_known(size) else -1 for size in shape) if len(unknown) == 1 and 0 not in shape else shape
