"""Tensors to and from the host arrays that ranks exchange."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from yuloh.core import mutation, plugins
from yuloh.core.tensor import Tensor, array_of, from_array


def outgoing(x: Tensor) -> np.ndarray:
    """A row-major copy."""
    if not isinstance(x, Tensor):
        raise TypeError(f"ranks exchange a Tensor, not a {type(x).__name__}; the *_object calls take anything")
    if x._storage.symbolic:
        raise NotImplementedError("ranks communicate in eager mode only, not in a Program or a traced function")
    return np.array(array_of(x), order="C")


def room_for(x: Tensor) -> np.ndarray:
    return np.empty(x.dims, x.dtype.numpy)


def beside(x: Tensor, array: np.ndarray) -> Tensor:
    """`array` as a tensor on the device of `x`."""
    return plugins.moved(from_array(array), x._storage.device)


def overwrite(x: Tensor, array: np.ndarray) -> None:
    """Make `x` hold `array`, in its own memory if that fits."""
    value = beside(x, array)
    if value._spec == x._spec:
        mutation.store(x, value)
    else:
        x._storage, x._spec, x._origin = value._storage, value._spec, None


def joined(tensors: Sequence[Tensor]) -> np.ndarray:
    """The elements of tensors of one type, end to end."""
    flat = np.empty(sum(x._spec.size for x in tensors), tensors[0].dtype.numpy)
    for part, x in zip(parted(flat, tensors), tensors):
        part[...] = array_of(x)
    return flat


def parted(flat: np.ndarray, tensors: Sequence[Tensor]) -> list[np.ndarray]:
    """Views of `flat` in the shapes of `tensors`."""
    ends = np.cumsum([x._spec.size for x in tensors])
    return [part.reshape(x.dims) for part, x in zip(np.split(flat, ends[:-1]), tensors)]


def buckets(tensors: Sequence[Tensor], limit: float) -> list[list[Tensor]]:
    """Runs of tensors of one type, each closed once it holds `limit` bytes."""
    runs: list[list[Tensor]] = []
    filling: dict[object, tuple[list[Tensor], int]] = {}
    for x in tensors:
        run, size = filling.pop(x.dtype, ([], 0))
        if not run:
            runs.append(run)
        run.append(x)
        if (size := size + x._spec.size * x.dtype.itemsize) < limit:
            filling[x.dtype] = run, size
    return runs
