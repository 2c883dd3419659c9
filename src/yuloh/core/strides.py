"""The arithmetic of strides, which count elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

Ints = tuple[int, ...]


def dense_strides(shape: Ints, order: Sequence[int] | None = None) -> Ints:
    strides = [0] * len(shape)
    step = 1
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis] = step
        step *= shape[axis]
    return tuple(strides)


def slice_range(size: Any, start: Any, stop: Any, step: Any) -> tuple[int, int]:
    """The first position of `range(size)[start:stop:step]` and its length, in arithmetic that traced sizes follow."""
    low, high = (0, size) if step > 0 else (-1, size - 1)

    def bound(index: Any, default: Any) -> Any:
        return default if index is None else max(index + size, low) if index < 0 else min(index, high)

    first = bound(start, low if step > 0 else high)
    span = bound(stop, high) - first if step > 0 else first - bound(stop, low)
    return first, max((span + abs(step) - 1) // abs(step), 0)


def is_dense(shape: Ints, strides: Ints, order: Ints | None = None) -> bool:
    return all(size == 1 or a == b for size, a, b in zip(shape, strides, dense_strides(shape, order)))


def order_of(shape: Ints, strides: Ints) -> Ints:
    """The axes from outermost in memory to innermost. One whose stride says nothing keeps its place."""
    telling = [axis for axis, size in enumerate(shape) if size != 1 and strides[axis]]
    ranked = iter(sorted(telling, key=lambda axis: -abs(strides[axis])))
    return tuple(next(ranked) if axis in telling else axis for axis in range(len(shape)))


def merged(shape: Ints, strides: Sequence[Ints], axes: Sequence[int] | None = None) -> list[tuple[int, Ints]]:
    """The fewest loops over `axes` that walk several views in step: each a size, and a stride for each view."""
    loops: list[tuple[int, Ints]] = []
    for axis in range(len(shape)) if axes is None else axes:
        size = shape[axis]
        if size == 1:
            continue
        steps = tuple([each[axis] for each in strides])
        if loops and loops[-1][1] == tuple([step * size for step in steps]):
            size *= loops.pop()[0]
        loops.append((size, steps))
    return loops


def reshaped_strides(shape: Ints, strides: Ints, new: Ints) -> Ints | None:
    """The strides of the same elements under the shape `new`, or None if that would take a copy."""
    runs = [(size, stride) for size, (stride,) in merged(shape, [strides])]
    found = []
    left, stride = 1, 0
    for size in reversed(new):
        if size != 1 and left == 1:
            left, stride = runs.pop()
        if left % size:
            return None
        found.append(stride)
        left, stride = left // size, stride * size
    return tuple(found[::-1])
