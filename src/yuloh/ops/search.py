"""Sorting and searching. The primitives find positions, and values and gradients come from indexing with those."""

from __future__ import annotations

from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.errors import ArgumentError
from yuloh.core.op import Op, composite, primitive
from yuloh.core.sizes import Dim, provably_less, provably_unequal, unknown
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import ordering
from yuloh.ops.indexing import take_along_axis
from yuloh.ops.reduce import reduced_shape


def _position_of_extreme(name: str) -> Op[Tensor]:
    def rule(x: Spec, *, axis: int, keepdims: bool, dtype: DType) -> Spec:
        ew.require_kinds(name, x.dtype, "biuf")
        if x.ndim and x.shape[axis] == 0:
            raise ValueError(f"{name}: x of shape {list(x.shape)} has no elements to choose from along axis {axis}")
        return Spec(reduced_shape(x.shape, (axis,), keepdims), dtype)

    op = Op(name, rule=rule, widen=True)
    op.kernel(lambda x, axis, keepdims, dtype: getattr(x, name)(axis, keepdims=keepdims) if x.ndim else 0)
    return op


argmax = _position_of_extreme("argmax")
argmin = _position_of_extreme("argmin")


@primitive(widen=True)
def sort_order(x: Spec, *, axis: int, descending: bool) -> Spec:
    """The positions that sort `axis`. Ties keep their order, and NaN counts as largest."""
    ew.require_kinds("argsort", x.dtype, "biuf")
    return Spec(x.shape, dtypes.int64)


@sort_order.kernel
def _sort_order_numpy(x: np.ndarray, *, axis: int, descending: bool) -> Any:
    return ordering.order(x.swapaxes(axis, -1), descending).swapaxes(axis, -1) if x.ndim else 0


@composite(fuse=False)
def argsort(x: Tensor, *, axis: int, descending: bool) -> tuple[Tensor, Tensor]:
    """The sorted values, and their positions."""
    order = sort_order(x, axis=axis, descending=descending)
    return take_along_axis(x, order, axis=axis), order


@primitive(widen=True)
def top_order(x: Spec, *, k: Dim, axis: int, largest: bool) -> Spec:
    """The first `k` of `sort_order`."""
    ew.require_kinds("topk", x.dtype, "biuf")
    if provably_less(k, 0) or provably_less(x.shape[axis] if x.ndim else 1, k):
        raise ArgumentError(f"topk: cannot take k={k} elements along axis {axis} of shape {list(x.shape)}")
    return Spec(tuple(k if i == axis else size for i, size in enumerate(x.shape)), dtypes.int64)


@top_order.kernel
def _top_order_numpy(x: np.ndarray, *, k: int, axis: int, largest: bool) -> Any:
    return np.ascontiguousarray(ordering.first(x.swapaxes(axis, -1), k, largest).swapaxes(axis, -1)) if x.ndim else 0


@composite(fuse=False)
def topk(x: Tensor, *, k: Dim, axis: int, largest: bool) -> tuple[Tensor, Tensor]:
    order = top_order(x, k=k, axis=axis, largest=largest)
    return take_along_axis(x, order, axis=axis), order


@primitive(widen=True)
def searchsorted(sequence: Spec, values: Spec, *, right: bool, dtype: DType) -> Spec:
    """Where each value would go in the last axis of `sequence`, which is one row or has a row for each of theirs."""
    rows = zip(sequence.shape[:-1], values.shape)
    if sequence.ndim != 1 and (not 0 < sequence.ndim == values.ndim or any(provably_unequal(*pair) for pair in rows)):
        raise ArgumentError(
            f"searchsorted: sorted_sequence {list(sequence.shape)} must have one axis, "
            f"or agree with values {list(values.shape)} on all but the last"
        )
    if provably_less(int(np.iinfo(dtype.numpy).max), sequence.shape[-1]):
        raise ArgumentError(f"searchsorted: {dtype.label} cannot hold a position among {sequence.shape[-1]} elements")
    return Spec(values.shape, dtype)


@searchsorted.kernel
def _searchsorted_numpy(sequence: np.ndarray, values: np.ndarray, *, right: bool, dtype: DType) -> Any:
    if sequence.ndim == 1:
        return np.searchsorted(sequence, values, "right" if right else "left")
    size, missing = sequence.shape[-1], values != values  # NaN sorts last
    count = np.zeros(values.shape, np.int64)
    for bit in reversed(range(size.bit_length())):
        trial = count + (1 << bit)
        probe = np.take_along_axis(sequence, np.minimum(trial, size) - 1, -1)
        passed = (probe <= values) | missing if right else (probe < values) | (missing & (probe == probe))
        count = np.where(passed & (trial <= size), trial, count)
    return count


@primitive(widen=True)
def distinct_rows(x: Spec, *, consecutive: bool) -> list[Spec]:
    """For the distinct rows of a matrix: where each first comes, which of them each row is, and how often each comes.

    They are in ascending order, or with `consecutive` they are the runs of equal rows as these come.
    """
    count = unknown()
    return [Spec((count,), dtypes.int64), Spec(x.shape[:1], dtypes.int64), Spec((count,), dtypes.int64)]


@distinct_rows.kernel
def _distinct_rows_numpy(x: np.ndarray, *, consecutive: bool) -> Any:
    order = np.arange(len(x))
    if not consecutive and x.size:
        order = ordering.order(x[:, 0]) if x.shape[1] == 1 else np.lexsort(x.T[::-1])
        x = x[order]
    is_new = np.ones(len(x), bool)
    is_new[1:] = (x[1:] != x[:-1]).any(1)
    starts = np.flatnonzero(is_new)
    inverse = np.empty(len(x), np.int64)
    inverse[order] = np.cumsum(is_new) - 1
    return order[starts], inverse, np.diff(starts, append=len(x))


@primitive()
def repeated_positions(repeats: Spec) -> Spec:
    """Each position of a vector, as many times as the vector says."""
    ew.require_kinds("repeat_interleave", repeats.dtype, "iu")
    return Spec((unknown(),), dtypes.int64)


@repeated_positions.kernel
def _repeated_positions_numpy(repeats: np.ndarray) -> np.ndarray:
    if (repeats < 0).any():
        raise ValueError(f"repeat_interleave: repeats holds {repeats.min()}, but none may be negative")
    return np.repeat(np.arange(len(repeats)), repeats)


@primitive()
def bincount(x: Spec, weights: Spec | None, *, minlength: Dim) -> Spec:
    ew.require_kinds("bincount", x.dtype, "iu")
    if x.ndim != 1 or provably_less(minlength, 0) or (weights and any(map(provably_unequal, weights.shape, x.shape))):
        raise ValueError(f"bincount: x {x} must be a vector, weights as long, and minlength {minlength} not negative")
    return Spec((unknown(),), weights.dtype if weights and weights.dtype is dtypes.float32 else _count_type(weights))


def _count_type(weights: Spec | None) -> DType:
    return dtypes.int64 if weights is None else dtypes.float64


@bincount.kernel
def _bincount_numpy(x: np.ndarray, weights: np.ndarray | None, *, minlength: int) -> np.ndarray:
    if x.size and x.min() < 0:
        raise ValueError(f"bincount: x holds {x.min()}, but none may be negative")
    return np.bincount(x, weights, minlength)


@composite()
def histogram_cells(x: Tensor, low: Tensor, high: Tensor, *, bins: int) -> Tensor:
    """Which of `bins` equal cells of [low, high] each element is in, or `bins` if it is in none."""
    wide = ew.to(x, dtypes.float64)
    cells = ew.minimum(ew.floor((wide - low) * bins / (high - low)), bins - 1)
    return ew.to(ew.where((wide >= low) & (wide <= high), cells, bins), dtypes.int64)
