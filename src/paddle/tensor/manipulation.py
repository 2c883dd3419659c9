"""Changing shapes, and taking views. As in Paddle, this module also offers the functions of `indexed` and `joining`."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle._lazy import lazy_attributes
from paddle.base.arguments import (
    Axes,
    DTypeLike,
    Name,
    ShapeLike,
    Tensors,
    api,
    export,
    in_place,
    size_of,
    sizes_of,
    tensor_list,
    variadic,
)
from paddle.tensor import indexed
from paddle.tensor.creation import to_tensor
from yuloh.core import dtypes
from yuloh.core.dtypes import as_dtype
from yuloh.core.errors import ArgumentError, DTypeError, OutOfRangeError
from yuloh.core.lookup import looked_up
from yuloh.core.sizes import (
    Shape,
    is_known,
    is_negative,
    provably_less,
    provably_nonnegative,
    provably_unequal,
)
from yuloh.core.spec import broadcast_shapes, normalize_axes, normalize_axis
from yuloh.core.tensor import Tensor, array_of
from yuloh.ops import diagonals, movement
from yuloh.ops import elementwise as ew
from yuloh.ops import math as functions

__getattr__ = lazy_attributes(
    __name__,
    {
        indexed.__name__: " ".join(vars(indexed)["__all__"]),
        "paddle.tensor.joining": """
            block_diag cat chunk column_stack concat concatenate dsplit dstack hsplit hstack row_stack split stack
            tensor_split unbind unstack vsplit vstack
        """,
        "paddle.tensor.search": "unique unique_consecutive",
        "paddle.tensor.einsum": "tensordot",
        "paddle.static.arrays": "tensor_array_to_tensor",
    },
)


@looked_up
@api
def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    """`x` in another type, or itself if it already has that one.

    >>> paddle.cast(paddle.to_tensor([1.7]), "int32").tolist()
    [1]
    """
    return x if x.dtype is as_dtype(dtype) else ew.cast(x, dtype=as_dtype(dtype))


cast_ = in_place(cast)


@api
def tolist(x: Tensor) -> Any:
    """Nested lists of Python numbers.

    >>> paddle.tolist(paddle.eye(2))
    [[1.0, 0.0], [0.0, 1.0]]
    """
    array = array_of(x)
    return (array if x.dtype.is_native else array.astype(np.float32)).tolist()


@looked_up
@variadic(1)
@api
def reshape(x: Tensor, shape: ShapeLike, name: Name = None) -> Tensor:
    """A view, where strides allow one, in a new shape. There, -1 takes what is left and 0 copies the size of `x`.

    >>> paddle.ones([2, 3, 4]).reshape([0, -1]).shape
    paddle.Size([2, 12])
    """
    if type(shape) is int:
        raise DTypeError(f"reshape: shape must be a list, a tuple or a tensor, not the number {shape}")
    return movement.reshape(x, shape=movement.resolve_shape(x.dims, sizes_of(shape)))


@variadic(1)
@api(size="shape_or_dtype", dtype="shape_or_dtype")
def view(x: Tensor, shape_or_dtype: Any, name: Name = None) -> Tensor:
    """`reshape`, or the same bytes read as another type.

    >>> paddle.view(paddle.ones([2]), "uint8").shape
    paddle.Size([8])
    """
    if isinstance(shape_or_dtype, (list, tuple, Tensor)):
        return reshape(x, shape_or_dtype)
    return functions.view_dtype(x, dtype=as_dtype(shape_or_dtype))


@api
def view_as(x: Tensor, other: Tensor, name: Name = None) -> Tensor:
    """`reshape` to the shape of `other`.

    >>> paddle.view_as(paddle.arange(4), paddle.ones([2, 2])).tolist()
    [[0, 1], [2, 3]]
    """
    return movement.reshape(x, shape=other.dims)


@looked_up
@api(start_dim="start_axis", end_dim="stop_axis")
def flatten(x: Tensor, start_axis: int = 0, stop_axis: int = -1, name: Name = None) -> Tensor:
    """A view with the axes from `start_axis` to `stop_axis`, both included, merged into one.

    >>> paddle.flatten(paddle.ones([2, 3, 4]), 1).shape
    paddle.Size([2, 12])
    """
    start, stop = (normalize_axis("flatten", axis, len(x.dims)) for axis in (start_axis, stop_axis))
    if start > stop:
        raise ValueError(f"flatten: start_axis {start_axis} comes after stop_axis {stop_axis} in {list(x.dims)}")
    return movement.flatten(x, start_axis=start, stop_axis=stop)


@api
def ravel(input: Tensor) -> Tensor:
    """`flatten`, over all the axes.

    >>> paddle.ravel(paddle.ones([2, 3])).shape
    paddle.Size([6])
    """
    return flatten(input)


@api(sizes="shape")
def unflatten(x: Tensor, axis: int, shape: ShapeLike, name: Name = None) -> Tensor:
    """A view with `axis` split into `shape`, which may hold a -1.

    >>> paddle.unflatten(paddle.ones([2, 6]), 1, [3, -1]).shape
    paddle.Size([2, 3, 2])
    """
    axis = normalize_axis("unflatten", axis, len(x.dims))
    parts = movement.resolve_shape(x.dims[axis : axis + 1], sizes_of(shape))
    return movement.reshape(x, shape=x.dims[:axis] + parts + x.dims[axis + 1 :])


@looked_up
@api
def squeeze(x: Tensor, axis: Axes = None, name: Name = None) -> Tensor:
    """A view without those of the axes `axis`, by default all, that have size 1.

    >>> paddle.squeeze(paddle.ones([1, 3, 1]), 0).shape
    paddle.Size([3, 1])
    """
    axes = {normalize_axis("squeeze", i, len(x.dims)) for i in sizes_of(() if axis is None else axis)}
    # An unknown size is taken to be 1 only if its axis is named.
    ones = [i for i, size in enumerate(x.dims) if (i in axes and not is_known(size)) or size == 1]
    return movement.squeeze(x, axis=tuple(i for i in ones if i in axes or not axes))


def _with_unknown_axis(shape: Shape, axis: Any) -> Shape:
    """`shape` with a 1 inserted at a position that only the running graph knows."""
    axis += is_negative(axis) * (len(shape) + 1)
    pairs = enumerate(zip((*shape, 1), (1, *shape)))
    return tuple(1 + is_negative(i - axis) * (own - 1) + is_negative(axis - i) * (left - 1) for i, (own, left) in pairs)


@looked_up
@api
def unsqueeze(x: Tensor, axis: Axes, name: Name = None) -> Tensor:
    """A view with an axis of size 1 inserted at each position in turn.

    >>> paddle.unsqueeze(paddle.ones([3]), [0, -1]).shape
    paddle.Size([1, 3, 1])
    """
    positions = sizes_of(axis)
    if not is_known(*positions):
        return movement.reshape(x, shape=functools.reduce(_with_unknown_axis, positions, x.dims))
    axes = [normalize_axis("unsqueeze", i, ndim) for ndim, i in enumerate(positions, len(x.dims) + 1)]
    return movement.unsqueeze(x, axis=tuple(axes))


@looked_up
@api(dims="perm")
def transpose(x: Tensor, perm: Any = None, name: Any = None, *, dim0: Any = None, dim1: Any = None) -> Tensor:
    """A view whose axis `i` is axis `perm[i]` of `x`. Given two axes instead, as in PyTorch, it exchanges them.

    >>> paddle.ones([2, 3, 4]).transpose([2, 0, 1]).shape
    paddle.Size([4, 2, 3])
    """
    ndim = len(x.dims)
    if dim1 is not None or isinstance(name, int):
        order = list(range(ndim))
        pair = (perm if dim0 is None else dim0, name if dim1 is None else dim1)
        first, second = (normalize_axis("transpose", axis, ndim) for axis in pair)
        if ndim:
            order[first], order[second] = second, first
        return movement.transpose(x, perm=tuple(order))
    if not isinstance(perm, (list, tuple, np.ndarray)):
        raise DTypeError(f"transpose: perm must be a list or tuple of axes, not {perm!r}")
    leading = tuple([normalize_axis("transpose", axis, ndim) for axis in perm])
    # As in Paddle, a shorter permutation leaves the last axes where they are.
    return movement.transpose(x, perm=leading + tuple(range(len(leading), ndim)) if leading else leading)


@api(dim0="perm", dim1="name", axis0="perm", axis1="name")
def swapaxes(x: Tensor, perm: Any, name: Any = None) -> Tensor:
    """`transpose`, usually with two axes to exchange.

    >>> paddle.swapaxes(paddle.ones([2, 3, 4]), 0, 2).shape
    paddle.Size([4, 3, 2])
    """
    return transpose(x, perm, name)


swapdims = export(swapaxes, "swapdims")


@looked_up
@variadic(1)
@api
def permute(input: Tensor, dims: Sequence[int]) -> Tensor:
    """`transpose` by a permutation.

    >>> paddle.permute(paddle.ones([2, 3, 4]), 1, 2, 0).shape
    paddle.Size([3, 4, 2])
    """
    return transpose(input, dims)


@api
def t(input: Tensor, name: Name = None) -> Tensor:
    """The transpose of a matrix. A vector or scalar stays as it is.

    >>> paddle.t(paddle.to_tensor([[1, 2]])).tolist()
    [[1], [2]]
    """
    if len(input.dims) > 2:
        raise ValueError(f"t: takes at most 2 axes, not shape {list(input.dims)}; use transpose")
    return movement.transpose(input, perm=tuple(reversed(range(input.ndim))))


@api
def matrix_transpose(x: Tensor, name: Name = None) -> Tensor:
    """A view with the last two axes exchanged.

    >>> paddle.matrix_transpose(paddle.ones([2, 3, 4])).shape
    paddle.Size([2, 4, 3])
    """
    if len(x.dims) < 2:
        raise ValueError(f"matrix_transpose: x must have at least 2 axes, not shape {list(x.dims)}")
    return movement.move_axis(x, -1, -2)


@api
def moveaxis(x: Tensor, source: Axes, destination: Axes, name: Name = None) -> Tensor:
    """A view with the axes `source` at the positions `destination`, and the others in their order.

    >>> paddle.moveaxis(paddle.ones([2, 3, 4]), 0, -1).shape
    paddle.Size([3, 4, 2])
    """
    old, new = ([normalize_axis("moveaxis", i, len(x.dims)) for i in sizes_of(axes)] for axes in (source, destination))
    if not len(old) == len(new) == len(set(old)) == len(set(new)):
        raise ArgumentError(f"moveaxis: source {source} and destination {destination} must pair up different axes")
    perm = [axis for axis in range(x.ndim) if axis not in old]
    for position, axis in sorted(zip(new, old)):
        perm.insert(position, axis)
    return movement.transpose(x, perm=tuple(perm[: x.ndim]))


reshape_ = in_place(reshape, reshapes=True)
flatten_ = in_place(flatten, reshapes=True)
squeeze_ = in_place(squeeze, reshapes=True)
unsqueeze_ = in_place(unsqueeze, reshapes=True)
transpose_ = in_place(transpose, reshapes=True)
t_ = in_place(t, reshapes=True)


def _at_least(ndim: int, inputs: Sequence[Any]) -> Any:
    def raised(x: Any) -> Tensor:
        x = x if isinstance(x, Tensor) else to_tensor(x)
        shape = (1,) * (min(ndim, 2) - x.ndim) + x.dims
        return x if x.ndim >= ndim else movement.reshape(x, shape=shape + (1,) * (ndim - len(shape)))

    if len(inputs) == 1 and isinstance(inputs[0], (list, tuple)) and any(isinstance(x, Tensor) for x in inputs[0]):
        inputs = inputs[0]
    return raised(inputs[0]) if len(inputs) == 1 else [raised(x) for x in inputs]


@api
def atleast_1d(*inputs: Any, name: Name = None) -> Any:
    """Each input with at least one axis: a list, unless there is just one.

    >>> paddle.atleast_1d(paddle.to_tensor(5)).tolist()
    [5]
    """
    return _at_least(1, inputs)


@api
def atleast_2d(*inputs: Any, name: Name = None) -> Any:
    """Each input with at least two axes. A vector becomes a row.

    >>> paddle.atleast_2d(paddle.to_tensor([1, 2])).tolist()
    [[1, 2]]
    """
    return _at_least(2, inputs)


@api
def atleast_3d(*inputs: Any, name: Name = None) -> Any:
    """Each input with at least three axes. A vector [n] becomes [1, n, 1], and a matrix [m, n, 1].

    >>> paddle.atleast_3d(paddle.ones([5])).shape
    paddle.Size([1, 5, 1])
    """
    return _at_least(3, inputs)


@looked_up
@variadic(1)
@api
def expand(x: Tensor, shape: ShapeLike, name: Name = None) -> Tensor:
    """A copy, broadcast to `shape`. There, -1 keeps the size of `x`.

    >>> paddle.expand(paddle.to_tensor([1, 2]), [2, -1]).tolist()
    [[1, 2], [1, 2]]
    """
    sizes = list(sizes_of(shape))
    for axis in range(-min(len(x.dims), len(sizes)), 0):
        if not provably_nonnegative(sizes[axis]) and not provably_less(sizes[axis], -1):
            sizes[axis] += is_negative(sizes[axis]) * (x.dims[axis] + 1)
    return movement.expand(x, shape=tuple(sizes))


broadcast_to = export(expand, "broadcast_to")


@api
def expand_as(x: Tensor, y: Tensor, name: Name = None) -> Tensor:
    """`expand` to the shape of `y`.

    >>> paddle.expand_as(paddle.to_tensor([7]), paddle.arange(3)).tolist()
    [7, 7, 7]
    """
    return movement.expand(x, shape=y.dims)


@api
def broadcast_tensors(input: Tensors, name: Name = None) -> list[Tensor]:
    """Each tensor, expanded to the shape that all broadcast to.

    >>> paddle.broadcast_tensors([paddle.ones([2, 1]), paddle.ones([3])])[1].shape
    paddle.Size([2, 3])
    """
    shape = broadcast_shapes("broadcast_tensors", *[x.dims for x in tensor_list("broadcast_tensors", input)])
    return [movement.expand(x, shape=shape) for x in input]


@variadic(1)
@api(dims="repeat_times", repeats="repeat_times")
def tile(x: Tensor, repeat_times: ShapeLike, name: Name = None) -> Tensor:
    """`x` repeated whole along each axis. The counts line up with the last axes.

    >>> paddle.tile(paddle.to_tensor([1, 2]), [2]).tolist()
    [1, 2, 1, 2]
    """
    return movement.tile(x, repeat_times=sizes_of(repeat_times))


def existing_axis(op: str, x: Tensor, axis: Any) -> int:
    if not x.dims:
        raise ArgumentError(f"{op}: x must have an axis, but is 0-d")
    return normalize_axis(op, axis, x.ndim)


@api
def strided_slice(
    x: Tensor, axes: Sequence[int], starts: ShapeLike, ends: ShapeLike, strides: ShapeLike, name: Name = None
) -> Tensor:
    """A view of `start:end:stride` along each of `axes`.

    >>> paddle.strided_slice(paddle.arange(6), [0], [1], [6], [2]).tolist()
    [1, 3, 5]
    """
    return movement.strided_slice(x, **indexed.slice_bounds("strided_slice", x, axes, starts, ends, strides))


@api
def slice(input: Tensor, axes: Sequence[int], starts: ShapeLike, ends: ShapeLike) -> Tensor:
    """A view of `start:end` along each of `axes`.

    >>> paddle.slice(paddle.arange(6), [0], [1], [-2]).tolist()
    [1, 2, 3]
    """
    return movement.strided_slice(input, **indexed.slice_bounds("slice", input, axes, starts, ends, [1] * len(axes)))


@api
def narrow(input: Tensor, dim: int, start: Any, length: int) -> Tensor:
    """A view of `length` positions from `start` along `dim`.

    >>> paddle.narrow(paddle.arange(6), 0, 2, 3).tolist()
    [2, 3, 4]
    """
    axis, start, length = existing_axis("narrow", input, dim), size_of(start), size_of(length)
    start += is_negative(start) * input.dims[axis]
    if provably_less(start, 0) or provably_less(length, 0) or provably_less(input.dims[axis], start + length):
        raise OutOfRangeError(f"narrow: {length} positions from {start} do not fit axis {axis} of {list(input.dims)}")
    return movement.narrow(input, axis, start, length)


@api
def crop(x: Tensor, shape: ShapeLike = None, offsets: ShapeLike = None, name: Name = None) -> Tensor:
    """A copy of the box of `shape` that starts at `offsets`. A size of -1 reaches the end.

    >>> paddle.crop(paddle.arange(6).reshape([2, 3]), [1, -1], [1, 1]).tolist()
    [[4, 5]]
    """
    sizes = x.dims if shape is None else sizes_of(shape)
    starts = (0,) * len(x.dims) if offsets is None else sizes_of(offsets)
    if len(sizes) != x.ndim or len(starts) != x.ndim or any(provably_less(start, 0) for start in starts):
        raise ValueError(f"crop: shape {list(sizes)} and offsets {list(starts)} must mark a box in {list(x.dims)}")
    for axis, (start, size) in enumerate(zip(starts, sizes)):
        x = narrow(
            x, axis, start, size if provably_less(size, -1) else size + is_negative(size) * (x.dims[axis] - start + 1)
        )
    return ew.assign(x)


@api(dims="axis")
def flip(x: Tensor, axis: Axes, name: Name = None) -> Tensor:
    """A copy with the order along each of the axes reversed.

    >>> paddle.flip(paddle.to_tensor([[1, 2], [3, 4]]), 1).tolist()
    [[2, 1], [4, 3]]
    """
    axes = sizes_of(axis)
    return movement.flip(x, axis=normalize_axes("flip", axes, len(x.dims)) if axes else ())


reverse = export(flip, "reverse")


@api(dims="axis")
def roll(x: Tensor, shifts: Any, axis: Axes = None, name: Name = None) -> Tensor:
    """Move the elements along each axis, with wrap-around. With no `axis`, move them in row-major order.

    >>> paddle.roll(paddle.arange(4), 1).tolist()
    [3, 0, 1, 2]
    """
    moves, axes = sizes_of(shifts), sizes_of(() if axis is None else axis)
    if len(moves) != max(len(axes), 1):
        raise ValueError(f"roll: shifts {list(moves)} must hold one for each of the axes {list(axes)}")
    axes = tuple(normalize_axis("roll", i, len(x.dims)) for i in axes)
    if axes and x.dims:
        return movement.roll(x, shifts=moves, axis=axes)
    return movement.reshape(movement.roll(movement.flat(x), shifts=moves[:1], axis=(0,)), shape=x.dims)


@api(dims="axes")
def rot90(x: Tensor, k: int = 1, axes: Sequence[int] = (0, 1), name: Name = None) -> Tensor:
    """Turn `k` quarters, from the first of `axes` toward the second.

    >>> paddle.rot90(paddle.to_tensor([[1, 2], [3, 4]])).tolist()
    [[2, 4], [1, 3]]
    """
    if len(axes) != 2:
        raise ValueError(f"rot90: axes must name a plane, not {list(axes)}")
    first, second = diagonals.plane("rot90", len(x.dims), *axes)
    flipped = flip(x, [(), (second,), (first, second), (first,)][k % 4])
    return transpose(flipped, first, second) if k % 2 else flipped


@api
def as_complex(x: Tensor, name: Name = None) -> Tensor:
    """A view that reads a last axis of size 2 as real and imaginary parts.

    >>> paddle.as_complex(paddle.to_tensor([[1.0, 2.0]])).tolist()
    [(1+2j)]
    """
    if x.dtype not in (dtypes.float32, dtypes.float64) or not x.ndim or provably_unequal(x.dims[-1], 2):
        raise DTypeError(f"as_complex: x must be float32 or float64 with a last axis of 2, not {x.spec}")
    return movement.reshape(functions.view_dtype(x, dtype=dtypes.complex_dtype(x.dtype)), shape=x.dims[:-1])


@api
def as_real(x: Tensor, name: Name = None) -> Tensor:
    """A view with the real and imaginary parts along a new last axis.

    >>> paddle.as_real(paddle.to_tensor([1 + 2j])).tolist()
    [[1.0, 2.0]]
    """
    ew.require_kinds("as_real", x.dtype, "c")
    return functions.view_dtype(unsqueeze(x, -1), dtype=dtypes.real_dtype(x.dtype))


@api
def view_as_complex(input: Tensor) -> Tensor:
    """`as_complex`.

    >>> paddle.view_as_complex(paddle.to_tensor([[1.0, 2.0]])).tolist()
    [(1+2j)]
    """
    return as_complex(input)


@api
def view_as_real(input: Tensor) -> Tensor:
    """`as_real`.

    >>> paddle.view_as_real(paddle.to_tensor([1 + 2j])).tolist()
    [[1.0, 2.0]]
    """
    return as_real(input)


@api
def as_strided(x: Tensor, shape: Sequence[int], stride: Sequence[int], offset: int = 0, name: Name = None) -> Tensor:
    """A view of the row-major elements of `x`. `stride` counts elements and, as in Paddle, `offset` counts bytes.

    >>> paddle.as_strided(paddle.arange(4), [3, 2], [1, 1]).tolist()
    [[0, 1], [1, 2], [2, 3]]
    """
    start, extra = divmod(offset, x.dtype.itemsize)
    if extra:
        raise ValueError(f"as_strided: offset {offset} counts bytes, so it must be a multiple of {x.dtype.itemsize}")
    return diagonals.as_strided(movement.flat(x), shape=sizes_of(shape), stride=sizes_of(stride), offset=start)


@api(dimension="axis")
def unfold(x: Tensor, axis: int, size: int, step: int, name: Name = None) -> Tensor:
    """A view of the windows of `size` along `axis`, one every `step`, over a new last axis.

    >>> paddle.unfold(paddle.arange(5), 0, 3, 2).tolist()
    [[0, 1, 2], [2, 3, 4]]
    """
    return diagonals.unfold(x, axis=existing_axis("unfold", x, axis), size=size, step=step)


@api
def shard_index(input: Tensor, index_num: int, nshards: int, shard_id: int, ignore_value: int = -1) -> Tensor:
    """Each index as a position within shard `shard_id` of `nshards`, or `ignore_value` if it is in another.

    >>> paddle.shard_index(paddle.to_tensor([[1], [7]]), 10, 2, 1).tolist()
    [[-1], [2]]
    """
    ew.require_kinds("shard_index", input.dtype, "i")
    if not 0 <= shard_id < nshards:
        raise ValueError(f"shard_index: shard_id {shard_id} must be in [0, {nshards})")
    size = -(-index_num // nshards)
    return ew.where(ew.equal(input // size, shard_id), input % size, ignore_value)
