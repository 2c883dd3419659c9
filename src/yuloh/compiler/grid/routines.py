"""Kernels that are written out in the loop IR, for ops whose loops depend on their data."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from yuloh.compiler.grid.threads import THREADS, ThreadKernel
from yuloh.compiler.layout import View
from yuloh.compiler.loop_ir import I64, Value
from yuloh.core.dtypes import DType
from yuloh.ops import reduce


@dataclass
class Operand:
    """A view, as a thread sees it. Its sizes and strides are arguments."""

    k: ThreadKernel
    number: int
    dtype: DType
    shape: list[Value]
    strides: list[Value]

    def _offset(self, place: Any) -> Value:
        steps = zip(place if isinstance(place, tuple) else (place,), self.strides, strict=True)
        return sum([stride * at for at, stride in steps], self.k.constant(0, I64))

    def __getitem__(self, place: Any) -> Value:
        return self.k.read(self.number, self.dtype, self._offset(place))

    def __setitem__(self, place: Any, value: Value) -> None:
        self.k.write(self.number, self.dtype, self._offset(place), value)

    def add(self, place: Any, value: Value) -> None:
        """Atomically."""
        self.k.write(self.number, self.dtype, self._offset(place), value, reduce.sum)


class Routine(NamedTuple):
    """`body(k, *operands, *parameters)` writes the kernel. It reads its further arguments with `k.word`."""

    body: Callable[..., None]
    operands: tuple[tuple[DType, int], ...]  # the type and rank of each
    parameters: tuple[Any, ...]

    @property
    def name(self) -> str:
        return f"yuloh{self.body.__name__}"

    def write(self, k: ThreadKernel) -> None:
        operands = [
            Operand(k, number, dtype, [k.word() for _ in range(ndim)], [k.word() for _ in range(ndim)])
            for number, (dtype, ndim) in enumerate(self.operands)
        ]
        self.body(k, *operands, *self.parameters)


def described(
    body: Callable[..., None], views: Sequence[View], parameters: tuple[Any, ...], words: Sequence[int]
) -> tuple[Routine, list[int]]:
    """The routine for these views, and all its arguments."""
    routine = Routine(body, tuple([(view.dtype, len(view.shape)) for view in views]), parameters)
    return routine, [*[n for view in views for n in (*view.shape, *view.strides)], *words]


def blocks_for(view: View) -> int:
    return -(-view.size // THREADS)


@contextmanager
def each_element(k: ThreadKernel, shape: Sequence[Value], order: Sequence[int]) -> Iterator[tuple[Value, ...]]:
    """The coordinates of this thread's element, if it has one. Adjacent threads go along the last axis of `order`."""
    rest, place = k.block().to(I64) * THREADS + k.thread().to(I64), dict[int, Value]()
    for axis in reversed(order):
        rest, place[axis] = rest // shape[axis], rest % shape[axis]
    with k.when(rest.eq(0)):
        yield tuple([place[axis] for axis in range(len(shape))])


def store_rows(k: ThreadKernel, table: Operand, ids: Operand, rows: Operand) -> None:
    """The ids are in range, and those that repeat have equal rows."""
    with each_element(k, rows.shape, (0, 1)) as (row, column):
        table[ids[row], column] = rows[row, column]
