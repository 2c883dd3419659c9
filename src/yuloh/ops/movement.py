"""Ops that rearrange elements."""

from __future__ import annotations

import builtins
import inspect
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from yuloh.core.errors import ArgumentError
from yuloh.core.kinds import COPY
from yuloh.core.op import composite, primitive
from yuloh.core.partial_gradient import ViewGradient
from yuloh.core.pending_storage import PendingStorage
from yuloh.core.promotion import Promote
from yuloh.core.sizes import (
    Dim,
    Shape,
    floordiv,
    is_known,
    is_negative,
    maximum,
    minimum,
    numel,
    provably_less,
    provably_nonnegative,
    provably_unequal,
)
from yuloh.core.spec import Spec
from yuloh.core.state import STATE
from yuloh.core.storage import Storage
from yuloh.core.strides import slice_range
from yuloh.core.tensor import Tensor
from yuloh.ops.creation import check_shape
from yuloh.ops.elementwise import Grads, Needs, assign

# A slice bound beyond any axis. Paddle's files use the largest int32 or int64 for the same.
END = (1 << 63) - 1
_PART_COST = 1 << 14  # elements that a kernel covers in the time that ending a recording takes
_concatenate = inspect.unwrap(np.concatenate)  # without the search for other libraries' arrays, which costs as much
Pads = tuple[tuple[Any, Any], ...]


@primitive(view=True)
def reshape(x: Spec, *, shape: Shape) -> Spec:
    """The same elements in row-major order under a new, fully resolved shape."""
    if provably_unequal(x.size, numel(check_shape("reshape", shape))):
        raise ArgumentError(
            f"reshape: x of shape {list(x.shape)} has {x.size} elements, "
            f"but shape {list(shape)} needs {numel(shape)}; pass -1 to infer one size"
        )
    return Spec(shape, x.dtype)


@reshape.staged_kernel
def _reshape_numpy(*, shape: Shape) -> Callable[[np.ndarray], np.ndarray]:
    return lambda x: x.reshape(shape)


@reshape.gradient
def _reshape_vjp(grad: Tensor, x: Spec, *, shape: Shape) -> Grads:
    return (reshape(grad, shape=x.shape),)


def flat(x: Tensor) -> Tensor:
    """`x` as a vector: itself if it already is."""
    return x if len(x.dims) == 1 else reshape(x, shape=(numel(x.dims),))


def resolve_shape(source: Shape, shape: Sequence[Dim]) -> Shape:
    """Read Paddle's conventions in a target shape: 0 copies the size at that position, and -1 takes what is left."""
    total = numel(source)
    sizes: list[Any] = list(shape)
    if sizes.count(-1) > 1 or any(provably_less(size, -1) for size in sizes):
        raise ArgumentError(f"reshape: shape {list(shape)} may hold one -1, and no other negative size")
    for axis, size in enumerate(sizes):
        if size == 0 and (total != 0 or (-1 in sizes and axis < len(source))):
            if axis >= len(source):
                raise ArgumentError(f"reshape: the 0 in shape {list(shape)} has no size of {list(source)} to copy")
            sizes[axis] = source[axis]
        elif not is_known(size) and not provably_nonnegative(size) and axis < len(source) and size not in source:
            sizes[axis] = size + (1 - is_negative(size) - is_negative(-size)) * source[axis]
    # A size read from a tensor may turn out to be -1, unless another already is.
    unsure = [not is_known(size) and not provably_nonnegative(size) and size not in source for size in sizes]
    if -1 in sizes:
        given = numel(size for size in sizes if size != -1)
        if is_known(total, given) and (given == 0 or total % given):
            raise ArgumentError(
                f"reshape: x of shape {list(source)} has {total} elements, "
                f"which leaves no whole size for the -1 in {list(shape)}"
            )
        return tuple(floordiv(total, given) if size == -1 else size for size in sizes)
    if not any(unsure):
        return tuple(sizes)
    left = floordiv(total, -numel(sizes))
    return tuple(size + is_negative(size) * (left + 1) if flag else size for size, flag in zip(sizes, unsure))


@composite(view=True)
def flatten(x: Tensor, *, start_axis: int, stop_axis: int) -> Tensor:
    dims = x.dims
    return reshape(x, shape=(*dims[:start_axis], numel(dims[start_axis : stop_axis + 1]), *dims[stop_axis + 1 :]))


@composite(view=True)
def squeeze(x: Tensor, *, axis: tuple[int, ...]) -> Tensor:
    """Drop these axes, each of which has size 1."""
    return reshape(x, shape=tuple(size for i, size in enumerate(x.dims) if i not in axis))


@composite(view=True)
def unsqueeze(x: Tensor, *, axis: tuple[int, ...]) -> Tensor:
    """Insert axes of size 1, one after another, at these positions."""
    shape = list(x.dims)
    for position in axis:
        shape.insert(position, 1)
    return reshape(x, shape=tuple(shape))


@primitive(view="always")
def transpose(x: Spec, *, perm: tuple[int, ...]) -> Spec:
    if sorted(perm) != list(range(x.ndim)):
        raise ValueError(f"transpose: perm {list(perm)} must name each of the {x.ndim} axes of {list(x.shape)} once")
    return Spec(tuple(x.shape[axis] for axis in perm), x.dtype)


@transpose.staged_kernel
def _transpose_numpy(*, perm: tuple[int, ...]) -> Callable[[np.ndarray], np.ndarray]:
    return operator.attrgetter("T") if perm == (1, 0) else lambda x: x.transpose(perm)


@transpose.gradient
def _transpose_vjp(grad: Tensor, x: Spec, *, perm: tuple[int, ...]) -> Grads:
    return (transpose(grad, perm=tuple(map(perm.index, range(len(perm))))),)


def move_axis(x: Tensor, source: int, destination: int) -> Tensor:
    perm = list(range(x.ndim))
    perm.insert(destination % x.ndim, perm.pop(source))
    return x if perm == sorted(perm) else transpose(x, perm=tuple(perm))


def slice_length(size: Dim, start: Dim, end: Dim, step: Dim) -> Any:
    """`len(range(size)[start:end:step])`, for symbols too."""
    if is_known(size, start, end, step):
        return slice_range(size, start, end, step)[1]
    backward = is_negative(step)
    low, high, stride = -backward, size - backward, maximum(step, -step)

    def bound(index: Any) -> Any:
        if is_known(index) and builtins.abs(index) >= (1 << 31) - 1:
            return high if index > 0 else low
        return minimum(maximum(index + is_negative(index) * size, low), high)

    span = (bound(end) - bound(start)) * (1 - 2 * backward)
    return floordiv(maximum(span, 0) + stride - 1, stride)


def slice_index(ndim: int, axes: Shape, starts: Shape, ends: Shape, strides: Shape) -> tuple[Any, ...]:
    """The NumPy index for the attributes of `strided_slice`."""
    index = [slice(None)] * ndim
    for axis, start, end, step in zip(axes, starts, ends, strides, strict=True):
        index[axis] = slice(start, end, step)
    return (*index, ...)


@primitive(view="always")
def strided_slice(x: Spec, *, axes: Shape, starts: Shape, ends: Shape, strides: Shape) -> Spec:
    """Python's slices along `axes`. `END` and `-END` stand for a bound that is left out."""
    if 0 in strides:
        raise ValueError(f"strided_slice: strides {list(strides)} must not hold 0")
    shape = list(x.shape)
    for axis, start, end, step in zip(axes, starts, ends, strides, strict=True):
        shape[axis] = slice_length(shape[axis], start, end, step)
    return Spec(tuple(shape), x.dtype)


@strided_slice.staged_kernel
def _strided_slice_numpy(**bounds: Shape) -> Callable[[np.ndarray], np.ndarray]:
    return operator.itemgetter(slice_index(max(bounds["axes"], default=-1) + 1, **bounds))


@strided_slice.gradient
def _strided_slice_vjp(grad: Tensor, x: Spec, **bounds: Shape) -> Grads:
    if is_plain_gradient(grad, x):
        return (ViewGradient(x, _strided_slice_numpy(**bounds), grad._storage),)
    return (unslice(grad, shape=x.shape, **bounds),)


def is_plain_gradient(grad: Tensor, whole: Spec) -> bool:
    """Whether it lies on the host, and what is made from it is neither traced nor differentiated.

    One that is pending stays in its recording, unless it is so small a part that a pass over the whole costs more.
    """
    if type(grad._storage) is PendingStorage:
        return STATE.mode.is_plain and whole.size > _PART_COST + 16 * grad._spec.size
    return STATE.mode.is_plain and type(grad._storage) is Storage


@primitive()
def unslice(x: Spec, *, shape: Shape, **bounds: Shape) -> Spec:
    """Zeros of `shape`, with `x` where `strided_slice` would read."""
    return Spec(shape, x.dtype)


@unslice.kernel
def _unslice_numpy(x: np.ndarray, *, shape: Shape, **bounds: Shape) -> np.ndarray:
    out = np.zeros(shape, x.dtype)
    out[slice_index(len(shape), **bounds)] = x
    return out


@unslice.gradient
def _unslice_vjp(grad: Tensor, x: Spec, *, shape: Shape, **bounds: Shape) -> Grads:
    return (strided_slice(grad, **bounds),)


def narrow(x: Tensor, axis: int, start: Dim, length: Dim) -> Tensor:
    """A view of `length` positions along `axis`, which the caller knows to be in range."""
    part = strided_slice(x, axes=(axis,), starts=(start,), ends=(start + length,), strides=(1,))
    shape = (*x.dims[:axis], length, *x.dims[axis + 1 :])
    return part if part.dims == shape else reshape(part, shape=shape)


@composite(view=True)
def unbind(x: Tensor, *, axis: int) -> tuple[Tensor, ...]:
    return tuple(squeeze(narrow(x, axis, i, 1), axis=(axis,)) for i in range(x.dims[axis]))


@unbind.gradient
def _unbind_vjp(grads: tuple[Tensor, ...], x: Spec, *, axis: int) -> Grads:
    return (stack(*grads, axis=axis),)


@composite(derives=True)
def repeat_slices(x: Tensor, *, axis: int, count: Dim) -> Tensor:
    """Each slice along `axis`, `count` times in a row. As one op, it writes them once, in their final order."""
    before, size, after = x.dims[:axis], x.dims[axis], x.dims[axis + 1 :]
    spread = expand(unsqueeze(x, axis=(axis + 1,)), shape=(*before, size, count, *after))
    return reshape(spread, shape=(*before, size * count, *after))


@composite()
def flip(x: Tensor, *, axis: tuple[int, ...]) -> Tensor:
    count = len(axis)
    return assign(strided_slice(x, axes=axis, starts=(END,) * count, ends=(-END,) * count, strides=(-1,) * count))


@primitive(kind=COPY)
def expand(x: Spec, *, shape: Shape) -> Spec:
    """A copy, broadcast to a fully resolved shape."""
    pairs = zip(reversed(x.shape), reversed(check_shape("expand", shape)), strict=False)
    if x.ndim > len(shape) or any(size != 1 and is_known(size) and provably_unequal(size, to) for size, to in pairs):
        raise ValueError(f"expand: shape {list(x.shape)} does not broadcast to {list(shape)}; only a size of 1 grows")
    return Spec(shape, x.dtype)


@expand.kernel
def _expand_numpy(x: np.ndarray, *, shape: Shape) -> np.ndarray:
    return np.broadcast_to(x, shape).copy()


@expand.gradient
def _expand_vjp(grad: Tensor, x: Spec, *, shape: Shape) -> Grads:
    return (grad,)


def broadcast(x: Tensor, shape: Shape) -> Tensor:
    """`x` in `shape`: itself if it already is."""
    return x if x.dims == shape else expand(x, shape=shape)


@composite()
def tile(x: Tensor, *, repeat_times: Shape) -> Tensor:
    count = max(x.ndim, len(repeat_times))
    sizes, times = ((1,) * (count - len(given)) + given for given in (x.dims, check_shape("tile", repeat_times)))
    spread = reshape(x, shape=tuple(part for size in sizes for part in (1, size)))
    repeated = expand(spread, shape=tuple(part for pair in zip(times, sizes) for part in pair))
    return reshape(repeated, shape=tuple(n * size for n, size in zip(times, sizes)))


@primitive(kind=COPY, promote=Promote.COMMON)
def concat(*xs: Spec, axis: int) -> Spec:
    shape = list(xs[0].shape)
    for x in xs:
        others = [(a, b) for i, (a, b) in enumerate(zip(shape, x.shape, strict=False)) if i != axis]
        if x.ndim != len(shape) or axis >= x.ndim or any(provably_unequal(a, b) for a, b in others):
            raise ValueError(
                f"concat: shapes {list(xs[0].shape)} and {list(x.shape)} must have axis {axis}, "
                "and agree on every other"
            )
        shape = [new if is_known(new) else old for old, new in zip(shape, x.shape, strict=True)]
    shape[axis] = sum(x.shape[axis] for x in xs)
    return Spec(tuple(shape), xs[0].dtype)


@concat.staged_kernel
def _concat_numpy(*, axis: int) -> Callable[..., np.ndarray]:
    return lambda *xs: _concatenate(xs, axis)


@concat.gradient
def _concat_vjp(grad: Tensor, *xs: Spec, axis: int, needs: Needs) -> Grads:
    starts = itertools.accumulate((x.shape[axis] for x in xs), initial=0)
    return tuple(narrow(grad, axis, at, x.shape[axis]) if need else None for x, at, need in zip(xs, starts, needs))


@composite(promote=Promote.COMMON)
def stack(*xs: Tensor, axis: int) -> Tensor:
    for x in xs:
        if x.ndim != xs[0].ndim or any(map(provably_unequal, x.dims, xs[0].dims)):
            raise ValueError(f"stack: shapes {list(xs[0].dims)} and {list(x.dims)} must be equal")
    return concat(*[unsqueeze(x, axis=(axis,)) for x in xs], axis=axis)


@composite()
def split(x: Tensor, *, sections: Shape, axis: int) -> tuple[Tensor, ...]:
    """Copies of consecutive parts, of the sizes `sections`."""
    if provably_unequal(sum(sections), x.dims[axis]) or any(provably_less(size, 0) for size in sections):
        raise ArgumentError(f"split: sections {list(sections)} must add up to axis {axis} of {list(x.dims)}")
    starts = itertools.accumulate(sections, initial=0)
    return tuple(assign(narrow(x, axis, start, size)) for start, size in zip(starts, sections))


@split.gradient
def _split_vjp(grads: tuple[Tensor, ...], x: Spec, *, sections: Shape, axis: int) -> Grads:
    return (concat(*grads, axis=axis),)


@primitive(kind=COPY)
def pad(x: Spec, *, paddings: Pads, pad_value: float) -> Spec:
    """Surround `x` with a constant: `paddings` holds how many come before and after, for every axis."""
    if len(paddings) != x.ndim or any(provably_less(width, 0) for pair in paddings for width in pair):
        raise ValueError(f"pad: paddings {list(paddings)} must hold two widths, not negative, for each axis of {x}")
    return Spec(tuple(before + size + after for size, (before, after) in zip(x.shape, paddings)), x.dtype)


@pad.kernel
def _pad_numpy(x: np.ndarray, *, paddings: Pads, pad_value: float) -> np.ndarray:
    shape = [before + size + after for size, (before, after) in zip(x.shape, paddings)]
    out = np.full(shape, np.array(pad_value).astype(x.dtype))
    out[tuple(slice(before, before + size) for size, (before, _) in zip(x.shape, paddings))] = x
    return out


@pad.gradient
def _pad_vjp(grad: Tensor, x: Spec, *, paddings: Pads, pad_value: float) -> Grads:
    for axis, (before, after) in enumerate(paddings):
        if (before, after) != (0, 0):
            grad = narrow(grad, axis, before, x.shape[axis])
    return (grad,)


@composite()
def roll(x: Tensor, *, shifts: Shape, axis: tuple[int, ...]) -> Tensor:
    out = x
    for shift, along in zip(shifts, axis, strict=True):
        size = x.dims[along]
        moved = shift - floordiv(shift, size) * size if size != 0 else 0
        out = concat(narrow(out, along, size - moved, moved), narrow(out, along, 0, size - moved), axis=along)
    return assign(x) if out is x else out
