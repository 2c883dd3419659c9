"""Writes to a few positions of a tensor, at the cost of those and not of the whole."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from yuloh.core import mutation, pending
from yuloh.core.op import Op
from yuloh.core.plugins import storage_on
from yuloh.core.sparse_gradient import Rows, rows_of
from yuloh.core.state import STATE, using
from yuloh.core.storage import Storage
from yuloh.core.tensor import Tensor, array_of, from_array
from yuloh.ops import indexing
from yuloh.ops.lookup import take

_LEAST_WHOLE = 1 << 14  # elements, below which a copy is quicker than finding the part
_LEAST_RATIO = 4  # of the whole to the part, likewise


class _Donated(Tensor):
    """Stands for the first argument of an in-place call, whose memory `change_at` may overwrite."""


def in_place(name: str, target: Tensor, compute: Callable[[Tensor], Tensor]) -> Tensor:
    """`mutation.in_place`, for a `compute` that hands its argument to `change_at` and returns the result."""
    if not mutation.is_plain_write(target, target) or target._spec.size < _LEAST_WHOLE:
        return mutation.in_place(name, target, compute)
    donated = object.__new__(_Donated)
    donated._storage, donated._spec = target._storage, target._spec
    value = compute(donated)
    if value is donated:
        target._storage.owner.version += 1
        return target
    return mutation.in_place(name, target, lambda _: value)


def change_at(x: Tensor, indices: Sequence[Tensor], axis: int, change: Callable[..., Tensor]) -> Tensor:
    """`change(x, *indices)`, which differs from `x` only at the positions that the indices name from `axis` on.

    If `x` is donated, those positions are copied out side by side, changed, and written back.
    """
    if type(x) is _Donated:
        # The call on the whole raises the same error, and in the caller's shapes.
        with contextlib.suppress(ValueError, TypeError, IndexError):
            if _change_part(x, indices, axis, change):
                return x
    return change(x, *indices)


def _change_part(x: Tensor, indices: Sequence[Tensor], axis: int, change: Callable[..., Tensor]) -> bool:
    if not all(isinstance(index, Tensor) and index.dtype.is_integer for index in indices):
        return False
    indexed = x.dims[axis : axis + len(indices)]
    positions = indexing.flat_positions("", x.dims, [array_of(index) for index in indices], axis)
    if not 0 < positions.size * _LEAST_RATIO <= np.prod(indexed):
        return False
    distinct, renumbered = np.unique(positions, return_inverse=True)
    where = (slice(None),) * axis + np.unravel_index(distinct, indexed)
    part = change(from_array(array_of(x)[where]), from_array(renumbered.reshape(positions.shape)))
    if not part.stop_gradient or part._storage.device is not None:
        return False
    array_of(x)[where] = array_of(part)
    return True


def store_rows(table: Tensor, ids: Tensor, rows: Tensor) -> None:
    """`mutation.store` for the rows `ids` of a matrix, which are in range. A graph makes a new table."""
    storage, device = table._storage, table._storage.device
    if STATE.recorder is None and type(storage) is Storage:
        storage.preserve()
        pending.before_write(storage)
        whole, new = storage.array, array_of(rows)
        if whole.flags.c_contiguous and new.flags.c_contiguous and new.size:  # a row as one element is copied quicker
            whole, new = [x.view(np.uint8).view(f"V{new[0].nbytes}")[:, 0] for x in (whole, new)]
        whole[array_of(ids)] = new
        return
    if STATE.recorder is None and device is not None:
        storage.preserve()
        if device._store_rows(storage, storage_on(device, ids), storage_on(device, rows)):
            return
    mutation.update(indexing.put_at, [table, rows, ids], [table], axis=0, combine="assign", name="store_rows")


def update_rows(op: Op, operands: Sequence[Tensor | None], targets: Sequence[Tensor | None], **attrs: Any) -> None:
    """`mutation.update`, for an op that treats each row alone and leaves it as it is where its gradient is zero.

    If the gradient among the operands is sparse, the op sees only its rows of each operand of the same shape.
    """
    grad = next((x for x in operands if x is not None and rows_of(x) is not None), None)
    if grad is None or STATE.recorder is not None:
        return mutation.update(op, operands, targets, **attrs)
    ids, values = cast(Rows, rows_of(grad))
    with using(grad_enabled=False, autocast=None, pending_updates=None):
        parts = [
            values if x is grad else take(x, ids, axis=0) if x is not None and x.dims == grad.dims else x
            for x in operands
        ]
        for target, result in zip(targets, op(*parts, **attrs), strict=True):
            if target is not None and target.dims == grad.dims:
                store_rows(target, ids, result)
            elif target is not None:
                mutation.store(target, result)
