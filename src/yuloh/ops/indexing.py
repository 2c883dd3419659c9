"""Reading and writing at positions that tensors hold. Two primitives serve every form."""

from __future__ import annotations

import importlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.errors import ArgumentError, DTypeError, OutOfRangeError
from yuloh.core.kinds import PICK
from yuloh.core.op import composite, primitive
from yuloh.core.sizes import Shape, is_known, numel, provably_less, provably_unequal, unknown
from yuloh.core.spec import Spec, broadcast_shapes
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import reduce
from yuloh.ops.creation import filled, iota
from yuloh.ops.elementwise import Grads, Needs
from yuloh.ops.lookup import sum_dtype
from yuloh.ops.movement import broadcast, narrow, reshape, slice_index, strided_slice, unbind

_LONG_ROW = 16
_FEW = 64  # indices, which Python goes through sooner than NumPy starts
_MANY = 1 << 16  # elements, from which a sparse product repays its setup
_CROWD = 128  # terms in one place, beyond which a chain of additions would drift
_COMBINE = {"add": np.add, "multiply": np.multiply, "max": np.maximum, "min": np.minimum}


def require_index(name: str, index: Tensor | Spec) -> None:
    if not index.dtype.is_integer:
        raise DTypeError(f"{name}: an index must be an integer tensor, not {index.dtype.label}")


def taken_shape(name: str, x: Spec, indices: Sequence[Spec], axis: int) -> Shape:
    for index in indices:
        require_index(name, index)
    if axis + len(indices) > x.ndim:
        raise OutOfRangeError(f"{name}: {len(indices)} indices from axis {axis} are too many for {list(x.shape)}")
    chosen = broadcast_shapes(name, *[index.shape for index in indices])
    return (*x.shape[:axis], *chosen, *x.shape[axis + len(indices) :])


def flat_positions(name: str, shape: Shape, indices: Sequence[np.ndarray], axis: int) -> np.ndarray:
    """One checked, row-major position over the indexed axes for each element of the broadcast indices."""
    flat: Any = None
    for offset, index in enumerate(indices):
        size = shape[axis + offset]
        index = index.astype(np.intp, copy=False)
        if index.size:
            listed = index.ravel().tolist() if index.size <= _FEW else None
            low, high = (min(listed), max(listed)) if listed else (index.min(), index.max())
            if low < -size or high >= size:
                raise OutOfRangeError(
                    f"{name}: index {high if high >= size else low} is out of range for axis {axis + offset} "
                    f"of shape {list(shape)}"
                )
            if low < 0:
                index = np.where(index < 0, index + size, index)
        flat = index if flat is None else flat * size + index
    return np.asarray(flat)


def _blocks(shape: Shape, axis: int, count: int) -> tuple[int, int, int]:
    return math.prod(shape[:axis]), math.prod(shape[axis : axis + count]), math.prod(shape[axis + count :])


@primitive(kind=PICK)
def take_at(x: Spec, *indices: Spec, axis: int, name: str) -> Spec:
    """NumPy's `x[:, ..., *indices]` with the first index at `axis`. `name` is the op that errors speak of."""
    return Spec(taken_shape(name, x, indices, axis), x.dtype)


@take_at.kernel
def _take_at_numpy(x: np.ndarray, *indices: np.ndarray, axis: int, name: str) -> np.ndarray:
    positions = flat_positions(name, x.shape, indices, axis)
    if not x.flags.c_contiguous:
        return np.array(x[(slice(None),) * axis + indices], order="C")
    taken = x.reshape(_blocks(x.shape, axis, len(indices))).take(positions.ravel(), 1, mode="clip")
    return taken.reshape(x.shape[:axis] + positions.shape + x.shape[axis + len(indices) :])


@take_at.gradient
def _take_at_vjp(grad: Tensor, x: Spec, *indices: Tensor, axis: int, name: str) -> Grads:
    return put_at(filled(x, 0), grad, *indices, axis=axis, combine="add", name=name), *[None] * len(indices)


@primitive()
def put_at(x: Spec, values: Spec, *indices: Spec, axis: int, combine: str, name: str) -> Spec:
    """`x` with `values` put where `take_at` would read. `combine`: assign (the last wins), add, multiply, max, min."""
    check_fits(name, values.shape, taken_shape(name, x, indices, axis))
    if values.dtype is not x.dtype:
        raise DTypeError(f"{name}: values of type {values.dtype.label} cannot go in {x}; convert with astype")
    return x


def check_fits(name: str, values: Shape, target: Shape) -> None:
    pairs = zip(reversed(values), reversed(target))
    if len(values) > len(target) or any(
        size != 1 and is_known(size) and provably_unequal(size, to) for size, to in pairs
    ):
        raise ArgumentError(f"{name}: values of shape {list(values)} do not broadcast to the {list(target)} selected")


def put_into(x: np.ndarray, values: np.ndarray, indices: Sequence[np.ndarray], axis: int, name: str) -> None:
    """Assign in the memory of `x`, which stays as it was if an index is out of range."""
    flat_positions(name, x.shape, indices, axis)
    x[(slice(None),) * axis + tuple(indices)] = values


def _combine_rows(out: np.ndarray, values: np.ndarray, positions: np.ndarray, size: int, ufunc: np.ufunc) -> np.ndarray:
    """`ufunc.at` for long rows. The rows that meet in one place are joined in pairs, so a round halves their number."""
    rows = out.reshape(len(values), size, values.shape[2])
    if len(positions) <= _FEW and len(set(positions.tolist())) == len(positions):
        rows[:, positions] = ufunc(rows[:, positions], values)
        return out
    order = np.argsort(positions, kind="stable")
    positions, values = positions[order], values[:, order]
    ranks = np.arange(len(order)) - np.searchsorted(positions, positions)
    for level in range(int(ranks.max()).bit_length()):
        joining = np.flatnonzero(ranks % (2 << level) == 1 << level)
        values[:, joining - (1 << level)] = ufunc(values[:, joining - (1 << level)], values[:, joining])
    first = np.flatnonzero(ranks == 0)
    rows[:, positions[first]] = ufunc(rows[:, positions[first]], values[:, first])
    return out


def _added_rows(x: np.ndarray, rows: np.ndarray, positions: np.ndarray, size: int) -> np.ndarray:
    """Sums of rows are a product with a sparse matrix of ones, which SciPy does in one pass."""
    ones = (np.ones(len(rows), rows.dtype), positions, np.arange(len(rows) + 1))
    out = (importlib.import_module("scipy.sparse").csc_matrix(ones, (size, len(rows))) @ rows).reshape(x.shape)
    out += x
    return out  # type: ignore[no-any-return]


@put_at.kernel
def _put_at_numpy(x: np.ndarray, values: np.ndarray, *indices: np.ndarray, axis: int, combine: str, name: str) -> Any:
    positions = flat_positions(name, x.shape, indices, axis)
    outer, size, inner = _blocks(x.shape, axis, len(indices))
    shape = x.shape[:axis] + positions.shape + x.shape[axis + len(indices) :]
    values = np.broadcast_to(values, shape).reshape(outer, positions.size, inner)
    if combine == "assign":
        out = np.array(x, order="C")
        out.reshape(outer, size, inner)[:, positions.ravel()] = values
        return out
    # `ufunc.at` is quick only on flat arrays of a native type.
    wide = np.float32 if x.dtype.itemsize < 4 and x.dtype.kind in "fV" else x.dtype
    flat = positions.ravel()
    is_sum = combine == "add" and np.dtype(wide).kind in "fc"
    is_crowded = is_sum and flat.size > _CROWD and np.bincount(flat).max() > _CROWD
    if is_sum and outer == 1 and inner >= _LONG_ROW and values.size >= _MANY:
        return _added_rows(
            x, values[0].astype(sum_dtype(np.dtype(wide)) if is_crowded else wide, copy=False), flat, size
        )
    if is_crowded and inner < _LONG_ROW:  # longer rows are joined in pairs
        wide = sum_dtype(np.dtype(wide))
    out = np.array(x, wide, order="C")
    if inner >= _LONG_ROW and flat.size:
        return _combine_rows(out, values.astype(wide, copy=False), flat, size, _COMBINE[combine])
    if outer * inner != 1:
        flat = (((np.arange(outer) * size)[:, None] + flat)[:, :, None] * inner + np.arange(inner)).ravel()
    _COMBINE[combine].at(out.reshape(-1), flat, values.astype(wide, copy=False).ravel())
    return out


@put_at.gradient
def _put_at_vjp(grad: Tensor, x: Spec, values: Spec, *indices: Tensor, needs: Needs, combine: str, **at: Any) -> Grads:
    if combine not in ("add", "assign"):
        raise NotImplementedError(f"{at['name']}: use `scatter_reduce`, whose {combine} has a gradient")
    by_x, by_values = grad, take_at(grad, *indices, **at) if needs[1] else None
    if combine == "assign":
        by_x = put_at(grad, filled(Spec((), grad.dtype), 0), *indices, combine="assign", **at) if needs[0] else grad
        if by_values is not None:
            # Of several values put in one place, only the one that stayed has any effect.
            stop = at["axis"] + len(indices)
            chosen = by_values.dims[at["axis"] : by_values.ndim - (x.ndim - stop)]
            order = reshape(iota(size=numel(chosen), dtype=dtypes.int64), shape=chosen)
            table = filled(Spec(x.shape[at["axis"] : stop], dtypes.int64), 0)
            table = put_at(table, order, *indices, axis=0, combine="assign", name=at["name"])
            stayed = ew.equal(take_at(table, *indices, axis=0, name=at["name"]), order)
            by_values = ew.where(reshape(stayed, shape=chosen + (1,) * (x.ndim - stop)), by_values, 0)
    return by_x, by_values, *[None] * len(indices)


@composite(fuse=False)
def scatter_reduce(x: Tensor, values: Tensor, *indices: Tensor, combine: str, include_self: bool, name: str) -> Tensor:
    """`put_at` over all the axes of `x`, with a gradient for every `combine`, and with `mean` as well."""
    at: dict[str, Any] = {"axis": 0, "name": name}
    if combine == "assign":
        return put_at(x, values, *indices, combine=combine, **at)
    if not include_self:
        start = {"add": 0, "mean": 0, "multiply": 1}.get(combine)
        first = ew.detach(values) if start is None else filled(Spec((), x.dtype), start)
        x = put_at(x, first, *indices, combine="assign", **at)
    if combine in ("add", "mean"):
        total = put_at(x, values, *indices, combine="add", **at)
        if combine == "add":
            return total
        counts = filled(Spec(x.dims, dtypes.int64), int(include_self))
        counts = ew.maximum(put_at(counts, filled(Spec((), dtypes.int64), 1), *indices, combine="add", **at), 1)
        return ew.to(total / counts if x.dtype.is_inexact else total // counts, x.dtype)
    return _put_combined(x, values, *indices, combine=combine, include_self=include_self, name=name)


@composite("put_combined", fuse=False)
def _put_combined(x: Tensor, values: Tensor, *indices: Tensor, combine: str, include_self: bool, name: str) -> Tensor:
    return put_at(x, values, *indices, axis=0, combine=combine, name=name)


@_put_combined.gradient
def _put_combined_vjp(
    grad: Tensor, x: Tensor, values: Tensor, *indices: Tensor, out: Tensor, combine: str, include_self: bool, name: str
) -> Grads:
    def read(source: Tensor) -> Tensor:
        return take_at(source, *indices, axis=0, name=name)

    def tally(own: Tensor, others: Tensor) -> Tensor:
        return put_at(ew.to(own, x.dtype), ew.to(others, x.dtype), *indices, axis=0, combine="add", name=name)

    nones = [None] * len(indices)
    values = broadcast(values, taken_shape(name, x._spec, [index._spec for index in indices], 0))
    if combine != "multiply":
        own, others = ew.equal(x, out), ew.equal(values, read(out))
        if not include_self:
            own = ew.equal(tally(filled(x, 0), filled(values, 1)), 0)
        share = grad / ew.maximum(tally(own, others), 1)
        return ew.where(own, share, 0), ew.where(others, read(share), 0), *nones
    # As for `prod`, the zeros are counted apart, since the product cannot be divided by them.
    again = {"combine": combine, "include_self": True, "name": name}
    is_zero = ew.equal(values, 0)
    rest = ew.where(is_zero, 1, values)
    alone = ew.equal(read(tally(filled(x, 0), is_zero)), ew.to(is_zero, x.dtype))
    by_values = ew.where(alone, read(grad * _put_combined(x, rest, *indices, **again)) / rest, 0)
    return grad * _put_combined(filled(x, 1), values, *indices, **again), by_values, *nones


def positions_along(shape: Shape, axis: int) -> Tensor:
    """0, 1, ... along `axis`, ready to broadcast against `shape`."""
    return reshape(iota(size=shape[axis], dtype=dtypes.int64), shape=(shape[axis],) + (1,) * (len(shape) - axis - 1))


def along_axis(name: str, x: Tensor, index: Tensor, axis: int) -> list[Tensor]:
    """An index for every axis of `x`: `index` for `axis`, and each element's own position for the others."""
    if x.ndim != index.ndim or any(provably_less(x.dims[i], index.dims[i]) for i in range(x.ndim) if i != axis):
        raise ArgumentError(
            f"{name}: indices {list(index.dims)} must have the axes of {list(x.dims)}, "
            f"and be no longer on any but axis {axis}"
        )
    return [index if i == axis else positions_along(index.dims, i) for i in range(x.ndim)]


@composite(fuse=False)
def gather(x: Tensor, index: Tensor, *, axis: int) -> Tensor:
    """The slices along `axis` that `index` names. Its axes take the place of `axis`."""
    return take_at(x, index, axis=axis, name="gather")


@composite(fuse=False)
def index_select(x: Tensor, index: Tensor, *, axis: int) -> Tensor:
    if numel(index.dims[1:]) != 1 or index.ndim > 2:
        raise ValueError(f"index_select: index must have one axis, not shape {list(index.dims)}")
    return take_at(x, reshape(index, shape=(numel(index.dims),)), axis=axis, name="index_select")


def _coordinates(name: str, x: Tensor, index: Tensor) -> tuple[Tensor, ...]:
    require_index(name, index)
    if not index.ndim or index.dims[-1] > x.ndim:
        raise ArgumentError(
            f"{name}: the last axis of index {list(index.dims)} must hold coordinates in {list(x.dims)}"
        )
    return unbind(index, axis=index.ndim - 1) if index.dims[-1] else ()


@composite(fuse=False)
def gather_nd(x: Tensor, index: Tensor) -> Tensor:
    indices = _coordinates("gather_nd", x, index)
    if not indices:
        return ew.assign(broadcast(x, index.dims[:-1] + x.dims))
    return take_at(x, *indices, axis=0, name="gather_nd")


@composite(fuse=False)
def scatter_nd_add(x: Tensor, index: Tensor, updates: Tensor) -> Tensor:
    indices = _coordinates("scatter_nd_add", x, index)
    wanted = index.dims[:-1] + x.dims[len(indices) :]
    if updates.ndim != len(wanted) or any(map(provably_unequal, updates.dims, wanted)):
        raise ArgumentError(f"scatter_nd_add: updates must have shape {list(wanted)}, not {list(updates.dims)}")
    if not indices:
        return x + reduce.sum_to(updates, shape=x.dims)
    return put_at(x, updates, *indices, axis=0, combine="add", name="scatter_nd_add")


@composite(fuse=False)
def scatter(x: Tensor, index: Tensor, updates: Tensor, *, overwrite: bool) -> Tensor:
    """`x` with the rows `index` replaced by those of `updates`, or by the sum of those that meet."""
    if index.ndim > 2 or numel(index.dims[1:]) != 1 or (index.ndim and updates.ndim != x.ndim):
        raise ArgumentError(
            f"scatter: index {list(index.dims)} must have one axis, and updates {list(updates.dims)} "
            f"one row of {list(x.dims)} for each"
        )
    if index.ndim:
        index = reshape(index, shape=index.dims[:1])
        updates = narrow(updates, 0, 0, index.dims[0]) if provably_less(index.dims[0], updates.dims[0]) else updates
    if overwrite:
        return put_at(x, updates, index, axis=0, combine="assign", name="scatter")
    cleared = put_at(x, filled(Spec((), x.dtype), 0), index, axis=0, combine="assign", name="scatter")
    return put_at(cleared, updates, index, axis=0, combine="add", name="scatter")


@composite(fuse=False)
def take_along_axis(x: Tensor, index: Tensor, *, axis: int) -> Tensor:
    if not x.ndim:
        return ew.assign(x)
    return take_at(x, *along_axis("take_along_axis", x, index, axis), axis=0, name="take_along_axis")


@composite(fuse=False)
def put_along_axis(x: Tensor, index: Tensor, values: Tensor, *, axis: int, reduce: str, include_self: bool) -> Tensor:
    combine = {"mul": "multiply", "amax": "max", "amin": "min"}.get(reduce, reduce)
    if combine not in ("assign", "mean", *_COMBINE):
        raise ValueError(
            f"put_along_axis: reduce must be assign, add, mul, multiply, mean, amax or amin, not {reduce!r}"
        )
    indices = along_axis("put_along_axis", x, index, axis)
    return scatter_reduce(x, values, *indices, combine=combine, include_self=include_self, name="put_along_axis")


@primitive()
def nonzero(x: Spec) -> Spec:
    """A row of coordinates for each element that is not zero."""
    return Spec((unknown(), x.ndim), dtypes.int64)


nonzero.kernel(lambda x: np.ascontiguousarray(np.argwhere(x)))


def true_positions(mask: Tensor) -> Tensor:
    """The row-major positions at which `mask` holds."""
    found = nonzero(reshape(mask, shape=(numel(mask.dims),)))
    return reshape(found, shape=found.dims[:1])


@composite(fuse=False)
def masked_select(x: Tensor, mask: Tensor) -> Tensor:
    ew.require_kinds("masked_select", mask.dtype, "b")
    shape = broadcast_shapes("masked_select", x.dims, mask.dims)
    flat = reshape(broadcast(x, shape), shape=(numel(shape),))
    return take_at(flat, true_positions(broadcast(mask, shape)), axis=0, name="masked_select")


@primitive()
def set_slice(x: Spec, values: Spec, **bounds: Shape) -> Spec:
    """`x` with `values` where `strided_slice` would read."""
    check_fits("set_value", values.shape, strided_slice.infer(x, **bounds).shape)
    return x


@set_slice.kernel
def _set_slice_numpy(x: np.ndarray, values: np.ndarray, **bounds: Shape) -> np.ndarray:
    out = x.copy()
    out[slice_index(x.ndim, **bounds)] = values
    return out


@set_slice.gradient
def _set_slice_vjp(grad: Tensor, x: Spec, values: Spec, *, needs: Needs, **bounds: Shape) -> Grads:
    by_x = set_slice(grad, filled(Spec((), grad.dtype), 0), **bounds) if needs[0] else None
    return by_x, strided_slice(grad, **bounds) if needs[1] else None
