"""Matching and grouping entries by their coordinates, which are the columns of a matrix."""

from __future__ import annotations

from yuloh.core import dtypes
from yuloh.core.sizes import Shape, is_known, numel
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import indexing, movement, search
from yuloh.ops.creation import filled


def take(x: Tensor, positions: Tensor, axis: int = 0) -> Tensor:
    return indexing.take_at(x, positions, axis=axis, name="sparse")


def keys_of(indices: Tensor, shape: Shape) -> Tensor:
    """Each entry's row-major position in the leading axes of `shape`."""
    sizes = shape[: indices.dims[0]]
    if is_known(*sizes) and numel(sizes) >= 1 << 63:
        raise ValueError(f"the sparse axes {list(sizes)} span more than 2**63 positions")
    keys = filled(Spec(indices.dims[1:], dtypes.int64), 0)
    for size, row in zip(sizes, movement.unbind(indices, axis=0)):
        keys = keys * size + row
    return keys


def coordinates_of(keys: Tensor, sizes: Shape, dtype: dtypes.DType) -> Tensor:
    """The inverse of `keys_of`."""
    rows = [keys // numel(sizes[axis + 1 :]) % size for axis, size in enumerate(sizes)]
    return ew.to(movement.stack(*rows, axis=0), dtype)


def groups_of(keys: Tensor) -> tuple[Tensor, Tensor]:
    """For the distinct keys, in order, the first entry that has each; and which of them each entry has."""
    return search.distinct_rows(movement.unsqueeze(keys, axis=(1,)), consecutive=False)[:2]


def totals(values: Tensor, groups: Tensor, count: int) -> Tensor:
    """The sum of the values in each of `count` groups."""
    zeros = filled(Spec((count, *values.dims[1:]), values.dtype), 0)
    return indexing.put_at(zeros, values, groups, axis=0, combine="add", name="sparse")


def find(keys: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """Where each of `wanted` is among ascending `keys`, and whether it is there at all."""
    places = search.searchsorted(keys, wanted, right=False, dtype=dtypes.int64)
    return places, ew.equal(take(movement.pad(keys, paddings=((0, 1),), pad_value=-1), places), wanted)
