"""Turning samples into a batch, and a batch into tensors."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from yuloh.core.plugins import Device, moved
from yuloh.core.tensor import Tensor, from_array, storage_of
from yuloh.ops.movement import stack


def default_collate_fn(batch: Sequence[Any]) -> Any:
    """Stack the samples' arrays, tensors and numbers field by field, through lists and dicts. Strings stay lists."""
    first = batch[0]
    if isinstance(first, np.ndarray):
        return np.stack(batch)
    if isinstance(first, Tensor):
        return stack(*batch, axis=0)
    if isinstance(first, (numbers.Number, np.bool_)):
        return np.array(batch)
    if isinstance(first, (str, bytes)):
        return batch
    if isinstance(first, Mapping):
        return {key: default_collate_fn([sample[key] for sample in batch]) for key in first}
    if isinstance(first, Sequence):
        if any(len(sample) != len(first) for sample in batch):
            raise RuntimeError(f"the samples of a batch have {sorted(set(map(len, batch)))} fields; they must agree")
        return [default_collate_fn(fields) for fields in zip(*batch)]
    raise TypeError(
        f"a sample holds a {type(first).__name__}, which cannot be batched; return arrays, or pass a collate_fn"
    )


def default_convert_fn(batch: Any) -> Any:
    """What a loader with no batch size does to a sample: nothing."""
    return batch


def _free(x: Tensor) -> Tensor:
    storage_of(x).unplaced = True
    return x


def as_tensors(batch: Any, owned: bool, device: Device | None) -> Any:
    """`batch` with tensors for its arrays, and lists for its tuples. Arrays are copied unless they are `owned`.

    Given a `device`, the tensors go there. Those made here are free to join operands on any other.
    """
    if isinstance(batch, np.ndarray) and batch.dtype.kind in "biufc":
        return _free(moved(from_array(batch if owned and batch.flags.writeable else batch.copy()), device))
    if isinstance(batch, Tensor) and device is not None and storage_of(batch).device is not device:
        return _free(moved(batch, device))
    if isinstance(batch, Mapping):
        return {key: as_tensors(value, owned, device) for key, value in batch.items()}
    return [as_tensors(item, owned, device) for item in batch] if isinstance(batch, (list, tuple)) else batch
