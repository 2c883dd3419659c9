"""Diagonals and triangles of matrices, and the other views that strides alone can take."""

from __future__ import annotations

from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.errors import ArgumentError
from yuloh.core.op import composite, primitive
from yuloh.core.sizes import Dim, Shape, floordiv, is_known, maximum, minimum, provably_less
from yuloh.core.spec import Spec, normalize_axis
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import indexing
from yuloh.ops.creation import check_shape, filled, iota
from yuloh.ops.elementwise import Grads, Needs
from yuloh.ops.movement import move_axis, reshape


def offsets(rows: Dim, columns: Dim) -> Tensor:
    """For each element of a matrix, the diagonal that it is on."""
    return iota(size=columns, dtype=dtypes.int64) - indexing.positions_along((rows, columns), 0)


def eye(rows: Dim, columns: Dim, dtype: DType) -> Tensor:
    return ew.to(ew.equal(offsets(rows, columns), 0), dtype)


def _offsets_of(name: str, x: Tensor) -> Tensor:
    if x.ndim < 2:
        raise ArgumentError(f"{name}: x must have at least 2 axes, not shape {list(x.dims)}")
    return offsets(*x.dims[-2:])


@composite()
def tril(x: Tensor, *, diagonal: Dim) -> Tensor:
    return ew.where(_offsets_of("tril", x) <= diagonal, x, False)


@composite()
def triu(x: Tensor, *, diagonal: Dim) -> Tensor:
    return ew.where(_offsets_of("triu", x) >= diagonal, x, False)


def plane(name: str, ndim: int, axis1: int, axis2: int) -> tuple[int, int]:
    """Two different axes, counted from the front."""
    axes = normalize_axis(name, axis1, ndim), normalize_axis(name, axis2, ndim)
    if axes[0] == axes[1]:
        raise ArgumentError(f"{name}: axes {axis1} and {axis2} of {ndim} must be two different ones")
    return axes


def _diagonal_view(x: np.ndarray, offset: int, axis1: int, axis2: int) -> np.ndarray:
    view = x.diagonal(offset, axis1, axis2)
    view.flags.writeable = x.flags.writeable
    return view


@primitive(view=True)
def diagonal(x: Spec, *, offset: int, axis1: int, axis2: int) -> Spec:
    """A diagonal of the matrices over two axes, as a new last axis."""
    length = maximum(minimum(x.shape[axis1] - max(-offset, 0), x.shape[axis2] - max(offset, 0)), 0)
    return Spec((*[size for i, size in enumerate(x.shape) if i not in (axis1, axis2)], length), x.dtype)


diagonal.kernel(_diagonal_view)


@diagonal.gradient
def _diagonal_vjp(grad: Tensor, x: Spec, **where: int) -> Grads:
    return (set_diagonal(filled(x, 0), grad, **where),)


@primitive()
def set_diagonal(x: Spec, values: Spec, **where: int) -> Spec:
    """`x` with `values` where `diagonal` would read."""
    indexing.check_fits("fill_diagonal", values.shape, diagonal.infer(x, **where).shape)
    return x


@set_diagonal.kernel
def _set_diagonal_numpy(x: np.ndarray, values: np.ndarray, **where: int) -> np.ndarray:
    out = x.copy()
    _diagonal_view(out, **where)[...] = values
    return out


@set_diagonal.gradient
def _set_diagonal_vjp(grad: Tensor, x: Spec, values: Spec, *, needs: Needs, **where: int) -> Grads:
    return set_diagonal(grad, filled(Spec((), x.dtype), 0), **where) if needs[0] else None, diagonal(grad, **where)


@composite(fuse=False)
def diag_embed(x: Tensor, *, offset: int, axis1: int, axis2: int) -> Tensor:
    shape = list(x.dims[:-1])
    for axis in sorted((axis1, axis2)):
        shape.insert(axis, x.dims[-1] + abs(offset))
    return set_diagonal(filled(Spec(tuple(shape), x.dtype), 0), x, offset=offset, axis1=axis1, axis2=axis2)


@primitive("tensor_unfold", view=True)
def unfold(x: Spec, *, axis: int, size: int, step: int) -> Spec:
    """Windows of `size` along `axis`, one every `step`, over a new last axis."""
    if size < 0 or step < 1 or provably_less(x.shape[axis], size):
        raise ValueError(f"unfold: windows of {size} every {step} do not fit axis {axis} of {list(x.shape)}")
    return Spec((*x.shape[:axis], floordiv(x.shape[axis] - size, step) + 1, *x.shape[axis + 1 :], size), x.dtype)


@unfold.kernel
def _unfold_numpy(x: np.ndarray, *, axis: int, size: int, step: int) -> Any:
    windows = np.lib.stride_tricks.sliding_window_view(x, size, axis, writeable=x.flags.writeable)
    return windows[(slice(None),) * axis + (slice(None, None, step),)]


@unfold.gradient
def _unfold_vjp(grad: Tensor, x: Spec, *, axis: int, size: int, step: int) -> Grads:
    return (overlap_add(grad, x.shape[axis], axis, step),)


def overlap_add(windows: Tensor, length: Dim, axis: int, step: int) -> Tensor:
    """The transpose of `unfold`: each window added where it came from, on an axis of `length`."""
    *shape, size = windows.dims
    positions = indexing.positions_along((shape[axis], size), 0) * step + iota(size=size, dtype=dtypes.int64)
    shape[axis] = length
    zeros = filled(Spec(tuple(shape), windows.dtype), 0)
    return indexing.put_at(zeros, move_axis(windows, -1, axis + 1), positions, axis=axis, combine="add", name="unfold")


@primitive(view=True)
def as_strided(x: Spec, *, shape: Shape, stride: Shape, offset: int) -> Spec:
    """Elements of the vector `x`, from `offset` on, with these distances between neighbours along each axis."""
    if len(check_shape("as_strided", shape)) != len(stride):
        raise ValueError(f"as_strided: shape {list(shape)} and stride {list(stride)} must be as long as each other")
    if is_known(*x.shape, *shape) and 0 not in shape:
        reach = [(size - 1) * step for size, step in zip(shape, stride)]
        if offset + sum(min(part, 0) for part in reach) < 0 or offset + sum(max(part, 0) for part in reach) >= x.size:
            raise ValueError(
                f"as_strided: shape {list(shape)} with stride {list(stride)} from element {offset} "
                f"reaches outside the {x.size} elements there are"
            )
    return Spec(shape, x.dtype)


@as_strided.kernel
def _as_strided_numpy(x: np.ndarray, *, shape: Shape, stride: Shape, offset: int) -> Any:
    raw = x[offset:].view(f"V{x.itemsize}")  # NumPy cannot restride the types that it does not know
    return np.lib.stride_tricks.as_strided(raw, shape, [step * x.strides[0] for step in stride]).view(x.dtype)


@as_strided.gradient
def _as_strided_vjp(grad: Tensor, x: Spec, *, shape: Shape, stride: Shape, offset: int) -> Grads:
    positions = filled(Spec(shape, dtypes.int64), offset)
    for axis, step in enumerate(stride):
        positions = positions + indexing.positions_along(shape, axis) * step
    by_x = indexing.put_at(filled(x, 0), grad, positions, axis=0, combine="add", name="as_strided")
    return (reshape(by_x, shape=x.shape),)
