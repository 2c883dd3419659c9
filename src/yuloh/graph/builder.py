"""Recording ops into a graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from yuloh.core import views
from yuloh.core.dtypes import int64
from yuloh.core.op import Op
from yuloh.core.sizes import Dim, Shape, Sym, Symbol, is_known, maximum, minimum, unknown
from yuloh.core.spec import Spec
from yuloh.core.state import using
from yuloh.core.storage import Storage
from yuloh.core.tensor import Tensor, array_of, wrap
from yuloh.graph.ir import Graph, Node, Var
from yuloh.ops import elementwise as ew
from yuloh.ops import movement as mv
from yuloh.ops.creation import bind_sizes, from_sizes, full, shape64

# Ops whose NumPy kernels also work on object arrays of symbolic sizes.
_MOVES = (mv.reshape, mv.strided_slice, mv.concat, mv.expand, mv.transpose)
SIZE_ARITHMETIC: dict[Op, np.ufunc] = {
    ew.add: np.add,
    ew.subtract: np.subtract,
    ew.multiply: np.multiply,
    ew.negative: np.negative,
    ew.floor_divide: np.floor_divide,
    ew.remainder: np.remainder,
    ew.maximum: np.frompyfunc(maximum, 2, 1),
    ew.minimum: np.frompyfunc(minimum, 2, 1),
}
_LONGEST_SHAPE = 64


class Builder:
    """A recorder that appends to `graph`. Real tensors that ops read are captured by reference.

    `expand` says which composites are recorded as their parts; by default each stays one node.
    """

    def __init__(self, graph: Graph | None = None, expand: Callable[[Op], bool] = lambda op: False) -> None:
        self.graph = graph or Graph()
        self.expands = expand
        self._captures = {tensor._storage: var for var, tensor in self.graph.captured.items()}
        self._contents: dict[Var, np.ndarray | None] = {}
        self._read_from: dict[Symbol | None, tuple[Var, int]] = {}  # the variable, and the place in it

    def input(self, spec: Spec, name: str | None = None) -> Tensor:
        """A new input. Each of its sizes is an int or a bare symbol."""
        self.graph.inputs.append(Var(spec, name=name))
        return wrap(self.graph.inputs[-1], spec)

    def var(self, tensor: Tensor) -> Var:
        """The variable that holds the tensor's value at this point."""
        if tensor._origin is not None and tensor._storage.symbolic:
            views.refresh(tensor)
        storage = tensor._storage
        if not isinstance(storage, Var):
            captured = self.capture(tensor)
            return self.graph.writes.get(captured, captured)
        if storage.overwritten:
            raise RuntimeError(
                f"a tensor {tensor._spec} is used after an in-place op on a view of it, which a graph cannot express; "
                "assign through the tensor itself, as in x[index] = value, or clone the view first"
            )
        if storage.enclosed:
            raise RuntimeError(
                f"a tensor {tensor._spec} that was made in a branch or loop is used outside it, where it may not "
                "exist; return it from there, or assign it to a variable in the body itself, not in a function it calls"
            )
        return storage

    def capture(self, tensor: Tensor) -> Var:
        var = self._captures.get(tensor._storage)
        if var is None:
            var = self._captures[tensor._storage] = Var(tensor._spec)
            self.graph.captured[var] = tensor
        return var

    def record(
        self, op: Op, operands: Sequence[Tensor | None], attrs: dict[str, Any], results: Sequence[Spec]
    ) -> list[Storage]:
        node = Node(op, [x if x is None else self.var(x) for x in operands], attrs, results)
        self.graph.nodes.append(node)
        return list(node.outputs)

    def write(self, target: Tensor, value: Tensor) -> None:
        self.graph.writes[self.capture(target)] = self.var(value)

    def read_sizes(self, tensor: Tensor) -> Shape:
        content = self.content(self.var(tensor))
        if content is not None:
            return tuple(content.flat)
        symbols = tuple(unknown(signed=True) for _ in range(tensor._spec.size))
        bind_sizes(tensor, symbols=symbols)
        self._contents[self.var(tensor)] = _objects(symbols, tensor.dims)
        self._read_from |= {size.symbol: (self.var(tensor), place) for place, size in enumerate(symbols)}
        return symbols

    def as_index(self, size: Dim) -> Tensor | None:
        """A size that was read from a tensor here, plus any constant, as a 0-d tensor that needs no such reading."""
        if not isinstance(size, Sym):
            return None
        shift = size.terms.get((), 0)
        if (symbol := (size - shift).symbol) not in self._read_from:
            return None
        var, place = self._read_from[symbol]
        flat = mv.reshape(wrap(var, var.spec), shape=(var.spec.size,))
        index = ew.to(mv.reshape(mv.narrow(flat, 0, place, 1), shape=()), int64)
        return index + shift if shift else index

    def content(self, var: Var) -> np.ndarray | None:
        """The sizes that a small integer variable holds, if they follow from constants and shapes."""
        if var not in self._contents:
            small = var.spec.dtype.is_integer and is_known(*var.spec.shape) and var.spec.size <= _LONGEST_SHAPE
            self._contents[var] = self._fold(var) if small else None
        return self._contents[var]

    def _fold(self, var: Var) -> np.ndarray | None:
        node, shape = var.node, var.spec.shape
        if node is None:
            tensor = self.graph.captured.get(var)
            constant = tensor is not None and not getattr(tensor, "persistable", False)
            return _objects(array_of(tensor).ravel().tolist(), shape) if tensor is not None and constant else None
        op, attrs = node.op, node.attrs
        if op in (full, from_sizes, shape64):
            sizes = node.inputs[0].spec.shape if node.inputs else attrs.get("sizes")
            return _objects([int(attrs["value"])] * var.spec.size if sizes is None else sizes, shape)
        parts: list[Any] = [x and self.content(x) for x in node.inputs]
        if not parts or any(part is None for part in parts):
            return None
        if op in (ew.cast, ew.assign, ew.detach, mv.squeeze, mv.unsqueeze, mv.flatten):
            return parts[0].reshape(shape)  # type: ignore[no-any-return]
        if op is ew.scale and attrs["scale"] % 1 == attrs["bias"] % 1 == 0:
            factor, bias = int(attrs["scale"]), int(attrs["bias"])
            return np.array(parts[0] * factor + bias * (1 if attrs["bias_after_scale"] else factor), object)
        if op in (mv.split, mv.unbind):
            ends = np.cumsum(attrs.get("sections", [1] * len(node.outputs)))
            return np.split(parts[0], ends, attrs["axis"])[node.outputs.index(var)].reshape(shape)
        if op in SIZE_ARITHMETIC and not (op in (ew.floor_divide, ew.remainder) and 0 in parts[1].flat):
            return np.array(SIZE_ARITHMETIC[op](*parts), object)
        if op in _MOVES and is_known(*[size for value in attrs.values() for size in np.ravel(value)]):
            return op.numpy(*parts, **attrs)  # type: ignore[no-any-return]
        return np.stack(parts, attrs["axis"]) if op is mv.stack else None


def _objects(sizes: Sequence[Any], shape: Shape) -> np.ndarray:
    return np.array(list(sizes), object).reshape(shape)


def trace(
    function: Callable[..., Any], specs: Sequence[Spec | None], expand: Callable[[Op], bool] = lambda op: False
) -> Graph:
    """The graph of `function`, which takes a tensor for each spec and returns a tensor or a sequence of them."""
    builder = Builder(expand=expand)
    with using(recorder=builder, grad_enabled=False, autocast=None):
        returned = function(*[spec and builder.input(spec) for spec in specs])
        builder.graph.outputs = [builder.var(x) for x in ([returned] if isinstance(returned, Tensor) else returned)]
    return builder.graph.pruned()
