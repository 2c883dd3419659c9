"""Where a value's elements lie: a buffer, and a strided view of it. Moving data becomes addressing here."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from yuloh.core.dtypes import DType
from yuloh.core.op import Op
from yuloh.core.storage import Storage
from yuloh.core.strides import Ints, is_dense, merged, order_of, reshaped_strides, slice_range
from yuloh.ops import movement
from yuloh.ops.rounding import roundable


class Buffer:
    """Memory that a plan names by `slot`. A constant holds its `array`; the rest get an address in each run."""

    def __init__(self, slot: int, nbytes: int) -> None:
        self.slot = slot
        self.nbytes = nbytes
        self.array: np.ndarray | None = None
        self.storage: Storage | None = None  # in place of `array`, a large lasting constant, which may be put away
        self.shape: Ints = ()  # of that
        self.late: Any = None  # in place of `array`, a constant that the compiler may not read, as it depends on sizes
        self.is_temporary = False
        self.is_lasting = False  # a constant that outlives the plan, so what derives from it is worth keeping
        self.first = self.last = -1  # the steps that touch it

    @property
    def contents(self) -> Any:
        """Of a constant, and otherwise None."""
        return self.storage.array if self.storage else self.array if self.late is None else self.late


class View(NamedTuple):
    """Offset and strides count elements."""

    buffer: Buffer
    dtype: DType
    shape: Ints
    strides: Ints
    offset: int = 0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def order(self) -> Ints:
        return order_of(self.shape, self.strides)

    def restrided(self, shape: Sequence[int], strides: Sequence[int], shift: int = 0) -> View:
        return View(self.buffer, self.dtype, tuple(shape), tuple(strides), self.offset + shift)

    def permuted(self, *perm: int) -> View:
        return self.restrided([self.shape[axis] for axis in perm], [self.strides[axis] for axis in perm])

    def sliced(self, axis: int, start: int | None, stop: int | None, step: int = 1) -> View:
        first, count = slice_range(self.shape[axis], start, stop, step)
        shape, strides = list(self.shape), list(self.strides)
        shape[axis], strides[axis] = count, strides[axis] * step
        return self.restrided(shape, strides, first * self.strides[axis] if count else 0)

    def broadcast(self, shape: Ints) -> View:
        if shape == self.shape:
            return self
        own = [0 if size == 1 else stride for size, stride in zip(self.shape, self.strides)]
        return self.restrided(shape, [0] * (len(shape) - len(own)) + own)

    def reshaped(self, shape: Ints) -> View | None:
        """The view under another shape, or None if that would take a copy."""
        strides = reshaped_strides(self.shape, self.strides, shape)
        return None if strides is None else self.restrided(shape, strides)

    def fills_buffer(self) -> bool:
        """Whether each element of the buffer appears exactly once."""
        return not self.offset and self.size * self.dtype.itemsize == self.buffer.nbytes and self.is_dense(self.order)

    def is_dense(self, order: Ints | None) -> bool:
        return is_dense(self.shape, self.strides, order)


def channels_last(ndim: int) -> Ints:
    return (0, *range(2, ndim), 1)


def _transpose(x: View, *, perm: Ints) -> View:
    return x.permuted(*perm)


def strided_slice(x: View, *, axes: Ints, starts: Ints, ends: Ints, strides: Ints) -> View:
    for bounds in zip(axes, starts, ends, strides):
        x = x.sliced(*bounds)
    return x


# The primitives that are only addressing. These return None where the elements would have to be copied.
VIEWS: dict[Op, Callable[..., View | None]] = {
    movement.reshape: lambda x, *, shape: x.reshaped(shape),
    roundable: lambda x: x,
    movement.expand: lambda x, *, shape: x.broadcast(shape),
    movement.transpose: _transpose,
    movement.strided_slice: strided_slice,
}


class Walk(NamedTuple):
    """Offsets in the order of nested loops, each a size and a stride. A matrix's rows or columns are one."""

    loops: tuple[tuple[int, int], ...]

    @staticmethod
    def over(view: View, *axes: int) -> Walk:
        return Walk(tuple((size, stride) for size, (stride,) in merged(view.shape, [view.strides], axes)))

    @property
    def size(self) -> int:
        return math.prod([size for size, _ in self.loops])

    @property
    def stride(self) -> int | None:
        """The step between offsets, if it is always the same."""
        return None if len(self.loops) > 1 else self.loops[0][1] if self.loops else 1

    @property
    def run(self) -> int:
        """How many offsets in a row are adjacent."""
        return self.loops[-1][0] if self.loops and self.loops[-1][1] == 1 else 1

    def offsets(self) -> np.ndarray:
        offsets = None
        for size, stride in self.loops:
            inner = np.arange(0, size * stride, stride, dtype=np.int64) if stride else np.zeros(size, np.int64)
            offsets = inner if offsets is None else (offsets[:, None] + inner).ravel()
        return np.zeros(1, np.int64) if offsets is None else offsets
