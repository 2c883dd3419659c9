"""A list of tensors whose length a graph only knows when it runs."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from yuloh.core import dtypes
from yuloh.core.errors import OutOfRangeError, UnknownValueError
from yuloh.core.mutation import read_sizes
from yuloh.core.promotion import number_dtype
from yuloh.core.sizes import Dim, Shape, is_known, is_negative, maximum, numel, provably_less
from yuloh.core.tensor import Tensor
from yuloh.graph.ir import announce_write
from yuloh.ops import elementwise as ew
from yuloh.ops import reduce
from yuloh.ops.creation import from_sizes, full
from yuloh.ops.movement import END, concat, move_axis, narrow, reshape, strided_slice


class _Empty:
    """Stands for each part of an array that nothing was written to, whose type and rank are still open."""


EMPTY: Any = _Empty()


def _rows(x: Tensor, start: Dim, end: Dim) -> Tensor:
    return strided_slice(x, axes=(0,), starts=(start,), ends=(end,), strides=(1,))


@dataclass(eq=False, init=False, repr=False)
class TensorArray:
    """Tensors of one type and rank, held in dense ones, so that control flow, gradients and export need nothing new."""

    data: Tensor  # every element's numbers, end to end
    shapes: Tensor  # a row for each element
    like: Tensor  # of shape [0, *sizes]: a positive int where every element has that size

    def __init__(self, items: Iterable[Any] = ()) -> None:
        self.hold(EMPTY, EMPTY, EMPTY)
        self.extend(items)

    def hold(self, data: Tensor, shapes: Tensor, like: Tensor) -> None:
        announce_write(self)
        self.data, self.shapes, self.like = data, shapes, like

    def __copy__(self) -> TensorArray:
        twin = TensorArray()
        twin.hold(self.data, self.shapes, self.like)
        return twin

    def __repr__(self) -> str:
        return f"TensorArray(length={self.length})"

    @property
    def length(self) -> Any:
        return 0 if self.shapes is EMPTY else self.shapes.dims[0]

    def __len__(self) -> int:
        return self.length.__index__()  # type: ignore[no-any-return]

    def __iter__(self) -> Any:
        if not is_known(self.length):
            raise UnknownValueError(
                "this list grew in a loop or branch that depends on a tensor, so its length is not known until the "
                "graph runs; index it, or join it with paddle.stack or paddle.concat"
            )
        return (self[index] for index in range(self.length))

    def _position(self, index: Any, spare: int = 0) -> Any:
        (at,) = read_sizes(index) if isinstance(index, Tensor) else (index,)
        at = at + is_negative(at) * self.length
        if provably_less(at, 0) or provably_less(self.length + spare - 1, at):
            raise OutOfRangeError(f"index {at} is outside an array of {self.length} tensors")
        return at

    def _offset(self, at: Dim) -> Any:
        sizes = self.like.dims[1:]
        if is_known(*sizes) and 0 not in sizes:
            return at * numel(sizes)
        counts = reduce.prod(_rows(self.shapes, 0, at), axis=(1,), keepdim=False)
        return maximum(read_sizes(reduce.sum(counts, axis=(0,), keepdim=False))[0], 0)

    def _shape(self, at: Dim) -> Shape:
        sizes = self.like.dims[1:]
        if is_known(*sizes) and 0 not in sizes:
            return sizes
        stored = read_sizes(narrow(self.shapes, 0, at, 1))
        return tuple(size if is_known(size) and size else maximum(found, 0) for size, found in zip(sizes, stored))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            if index.step not in (None, 1):
                raise ValueError("a list of unknown length can only be sliced with a step of 1")
            return self._part(index.start, index.stop)
        at = self._position(index)
        shape = self._shape(at)
        return ew.assign(reshape(narrow(self.data, 0, self._offset(at), numel(shape)), shape=shape))

    def _part(self, start: Any, stop: Any) -> TensorArray:
        part = TensorArray()
        if self.data is not EMPTY:
            first = 0 if start is None else self._position(start, END)
            last = self.length if stop is None else self._position(stop, END)
            data = _rows(self.data, self._offset(first), self._offset(last))
            part.hold(data, _rows(self.shapes, first, last), self.like)
        return part

    def __setitem__(self, index: Any, value: Any) -> None:
        """Replace an element, or add one at the end."""
        at = self._position(index, spare=1)
        x = as_tensor(value)
        data, row = reshape(x, shape=(x._spec.size,)), from_sizes(sizes=x.dims, shape=(1, x.ndim))
        if self.data is EMPTY:
            self.hold(ew.assign(data), row, full(shape=(0, *x.dims), value=0, dtype=dtypes.int32))
            return
        if x.ndim != self.like.ndim - 1 or x.dtype is not self.data.dtype:
            raise TypeError(
                f"the tensors of an array in a graph must agree in type and rank: it holds {self.data.dtype.label} "
                f"of rank {self.like.ndim - 1}, and is given {x._spec}"
            )
        parts, rows = [self.data, data], [self.shapes, row]
        if at != self.length:
            parts = [_rows(self.data, 0, self._offset(at)), data, _rows(self.data, self._offset(at + 1), END)]
            rows = [_rows(self.shapes, 0, at), row, _rows(self.shapes, at + 1, END)]
        sizes = [old if old == new else 0 for old, new in zip(self.like.dims[1:], x.dims)]
        self.hold(concat(*parts, axis=0), concat(*rows, axis=0), full(shape=(0, *sizes), value=0, dtype=dtypes.int32))

    def append(self, value: Any) -> None:
        self[self.length] = value

    def extend(self, values: Iterable[Any]) -> None:
        for value in values:
            self.append(value)

    def pop(self, index: Any = -1) -> Tensor:
        at = self._position(index)
        taken, before, after = self[at], self._part(None, at), self._part(at + 1, None)
        self.hold(concat(before.data, after.data, axis=0), concat(before.shapes, after.shapes, axis=0), self.like)
        return taken  # type: ignore[no-any-return]

    def stack(self, axis: int) -> Tensor:
        shape = self._shape(self._position(0))
        return ew.assign(move_axis(reshape(self.data, shape=(self.length, *shape)), 0, axis))

    def concat(self, axis: int) -> Tensor:
        """The elements joined. They may differ in size along `axis` only if it is the first."""
        shape = self._shape(self._position(0))
        axis %= max(len(shape), 1)
        if axis == 0 and shape:
            (total,) = read_sizes(reduce.sum(narrow(self.shapes, 1, 0, 1), axis=(0, 1), keepdim=False))
            return ew.assign(reshape(self.data, shape=(maximum(total, 0), *shape[1:])))
        joined = (*shape[:axis], self.length * numel(shape[axis : axis + 1]), *shape[axis + 1 :])
        return reshape(self.stack(axis), shape=joined)


def as_tensor(value: Any) -> Tensor:
    """A tensor, or a Python number as a 0-d one."""
    if isinstance(value, Tensor):
        return value
    dtype = number_dtype(value)
    if dtype is None:
        raise TypeError(f"a graph can carry tensors and numbers, but not a {type(value).__name__}")
    return full(shape=(), value=value, dtype=dtype) if is_known(value) else from_sizes(sizes=(value,), shape=())
