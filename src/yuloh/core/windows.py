"""Where a view lies in memory that is out of NumPy's reach, or does not exist yet."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from yuloh.core.spec import Spec
from yuloh.core.strides import Ints, dense_strides, is_dense, reshaped_strides

if TYPE_CHECKING:
    from yuloh.core.op import Op

Window = tuple[Ints, int]  # strides and an offset


def window_after(op: Op, attrs: tuple[tuple[str, Any], ...], pending: Any) -> Window | None:
    """Where a view of a recorded value will lie, or None if it takes a copy."""
    whole = pending.owner.spec
    strides, offset = pending.window or (dense_strides(pending.spec.shape), 0)
    return viewed_window(op, attrs, pending.spec, strides, offset, whole.size * whole.dtype.itemsize)


def within(data: np.ndarray, spec: Spec, strides: Ints, offset: int) -> np.ndarray:
    """The elements, in host bytes that stand for the whole buffer."""
    size = spec.dtype.itemsize
    return np.ndarray(spec.shape, spec.dtype.numpy, data, offset * size, [stride * size for stride in strides])


@functools.lru_cache(maxsize=4096)
def viewed_window(
    op: Op, attrs: tuple[tuple[str, Any], ...], spec: Spec, strides: Ints, offset: int, nbytes: int
) -> Window | None:
    """The strides and offset of a view, or None if it takes a copy. NumPy takes it, of memory that is never touched."""
    if op.name == "reshape":
        shape = dict(attrs)["shape"]
        found = dense_strides(shape) if is_dense(spec.shape, strides) else reshaped_strides(spec.shape, strides, shape)
        return None if found is None else (found, offset)
    data = np.empty(nbytes, np.uint8)
    array = op.numpy(within(data, spec, strides, offset), **dict(attrs))
    places = (array.ctypes.data - data.ctypes.data, *array.strides)
    if not np.may_share_memory(array, data) or any(place % array.itemsize for place in places):
        return None
    first, *steps = (place // array.itemsize for place in places)
    return tuple(steps), first
