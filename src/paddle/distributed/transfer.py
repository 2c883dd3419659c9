"""Tensors on their way to other ranks and back. Autograd sees none of this."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from yuloh.capture import watching
from yuloh.collectives.communicator import Pending
from yuloh.core import mutation, plugins, tape
from yuloh.core.state import using
from yuloh.core.tensor import Tensor, alias, array_of, from_array, repoint, storage_of, wrap
from yuloh.graph import nest
from yuloh.ops import elementwise as ew
from yuloh.ops import movement


def tensors_in(value: Any) -> list[Tensor]:
    """Those in a nest, which may hold mappings that are no dicts, as a tokenizer's batches are."""
    found: list[Tensor] = []
    for leaf in nest.leaves(value, (Tensor, Mapping)):
        found += tensors_in(dict(leaf)) if isinstance(leaf, Mapping) else [leaf]
    return found


def device_of(x: Tensor) -> Any:
    """Where `x` is exchanged. One that has no place yet is on the current device, as other ranks' tensors may be."""
    if not isinstance(x, Tensor):
        raise TypeError(f"ranks exchange a Tensor, not a {type(x).__name__}; the *_object calls take anything")
    if x.is_symbolic:
        raise NotImplementedError("ranks communicate in eager mode only, not in a Program or a traced function")
    return storage_of(x).device or (plugins.current if storage_of(x).unplaced else None)


# A graph would hold the result of the first exchange as a constant.
watching.EFFECTS |= dict.fromkeys([device_of.__code__, Pending.wait.__code__], "communicates with other ranks")


def host_copy(x: Tensor) -> np.ndarray:
    """A row-major one."""
    device_of(x)
    return np.array(array_of(x), order="C")


def outgoing(x: Tensor) -> Tensor:
    """A copy, for a call to keep."""
    device = device_of(x)
    if storage_of(x).device is None:
        return plugins.moved(from_array(host_copy(x)), device)
    return wrap(storage_of(x).copy(), x.spec)


def overwrite(x: Tensor, value: Tensor) -> None:
    """Make `x` hold `value`, in its own memory if that fits."""
    if value.spec == x.spec:
        mutation.store(x, value)
    else:
        repoint(x, plugins.storage_on(storage_of(x).device, value), value.spec)


def joined(tensors: Sequence[Tensor], values: Sequence[Tensor | None] | None = None) -> Tensor:
    """A copy of the elements of tensors of one type, end to end; or in their stead of `values`, where None is zeros."""
    device, dtype = device_of(tensors[0]), tensors[0].dtype
    pairs = list(zip(tensors, tensors if values is None else values))
    if device is None:
        flat = np.empty(sum(x.spec.size for x in tensors), dtype.numpy)
        for part, (x, value) in zip(np.split(flat, np.cumsum([x.spec.size for x in tensors])), pairs):
            part.reshape(x.dims)[...] = 0 if value is None else array_of(value)
        return from_array(flat)
    with using(grad_enabled=False, autocast=None):
        parts = [plugins.moved(tape.zeros(x.spec) if value is None else alias(value), device) for x, value in pairs]
        return movement.concat(*[movement.reshape(ew.to(x, dtype), shape=(x.spec.size,)) for x in parts], axis=0)


def parted(flat: Tensor, tensors: Sequence[Tensor]) -> list[Tensor]:
    """Views of `flat` in the shapes of `tensors`."""
    starts = np.cumsum([0, *[x.spec.size for x in tensors]]).tolist()
    runs = [flat[start:stop] for start, stop in itertools.pairwise(starts)]
    return [alias(movement.reshape(run, shape=x.dims)) for run, x in zip(runs, tensors)]


def buckets(tensors: Sequence[Tensor], limit: float) -> list[list[Tensor]]:
    """Runs of tensors of one type and place, each closed once it holds `limit` bytes."""
    runs: list[list[Tensor]] = []
    filling: dict[object, tuple[list[Tensor], int]] = {}
    for x in tensors:
        kind = x.dtype, storage_of(x).device
        run, size = filling.pop(kind, ([], 0))
        if not run:
            runs.append(run)
        run.append(x)
        if (size := size + x.spec.size * x.dtype.itemsize) < limit:
            filling[kind] = run, size
    return runs
