"""Changing shapes, joining and splitting. As in Paddle, this module also offers the functions of `indexed`."""

from __future__ import annotations

import functools
import itertools
import operator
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
    write_to,
)
from paddle.tensor import indexed
from paddle.tensor.creation import to_tensor
from yuloh.core import dtypes
from yuloh.core.dtypes import as_dtype
from yuloh.core.errors import ArgumentError, DTypeError, OutOfRangeError
from yuloh.core.sizes import (
    Shape,
    floordiv,
    is_known,
    is_negative,
    provably_less,
    provably_nonnegative,
    provably_unequal,
)
from yuloh.core.spec import broadcast_shapes, normalize_axes, normalize_axis
from yuloh.core.tensor import Tensor, array_of
from yuloh.graph.tensor_array import TensorArray
from yuloh.ops import diagonals, movement
from yuloh.ops import elementwise as ew
from yuloh.ops import math as functions

__getattr__ = lazy_attributes(
    __name__,
    {
        indexed.__name__: " ".join(vars(indexed)["__all__"]),
        "paddle.tensor.search": "unique unique_consecutive",
        "paddle.tensor.einsum": "tensordot",
        "paddle.static.arrays": "tensor_array_to_tensor",
    },
)


@api
def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    """`x` in another type, or itself if it already has that one."""
    return x if x._spec.dtype is as_dtype(dtype) else ew.cast(x, dtype=as_dtype(dtype))


cast_ = in_place(cast)


@api
def tolist(x: Tensor) -> Any:
    """Nested lists of Python numbers."""
    array = array_of(x)
    return (array if x.dtype.is_native else array.astype(np.float32)).tolist()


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
    """`reshape`, or the same bytes read as another type."""
    if isinstance(shape_or_dtype, (list, tuple, Tensor)):
        return reshape(x, shape_or_dtype)
    return functions.view_dtype(x, dtype=as_dtype(shape_or_dtype))


@api
def view_as(x: Tensor, other: Tensor, name: Name = None) -> Tensor:
    """`reshape` to the shape of `other`."""
    return movement.reshape(x, shape=other.dims)


@api(start_dim="start_axis", end_dim="stop_axis")
def flatten(x: Tensor, start_axis: int = 0, stop_axis: int = -1, name: Name = None) -> Tensor:
    """A view with the axes from `start_axis` to `stop_axis`, both included, merged into one."""
    start, stop = (normalize_axis("flatten", axis, len(x.dims)) for axis in (start_axis, stop_axis))
    if start > stop:
        raise ValueError(f"flatten: start_axis {start_axis} comes after stop_axis {stop_axis} in {list(x.dims)}")
    return movement.flatten(x, start_axis=start, stop_axis=stop)


@api
def ravel(input: Tensor) -> Tensor:
    """`flatten`, over all the axes."""
    return flatten(input)


@api(sizes="shape")
def unflatten(x: Tensor, axis: int, shape: ShapeLike, name: Name = None) -> Tensor:
    """A view with `axis` split into `shape`, which may hold a -1."""
    axis = normalize_axis("unflatten", axis, len(x.dims))
    parts = movement.resolve_shape(x.dims[axis : axis + 1], sizes_of(shape))
    return movement.reshape(x, shape=x.dims[:axis] + parts + x.dims[axis + 1 :])


@api
def squeeze(x: Tensor, axis: Axes = None, name: Name = None) -> Tensor:
    """A view without those of the axes `axis`, by default all, that have size 1."""
    axes = {normalize_axis("squeeze", i, len(x.dims)) for i in sizes_of(() if axis is None else axis)}
    # An unknown size is taken to be 1 only if its axis is named.
    ones = [i for i, size in enumerate(x.dims) if (i in axes and not is_known(size)) or size == 1]
    return movement.squeeze(x, axis=tuple(i for i in ones if i in axes or not axes))


def _with_unknown_axis(shape: Shape, axis: Any) -> Shape:
    """`shape` with a 1 inserted at a position that only the running graph knows."""
    axis += is_negative(axis) * (len(shape) + 1)
    pairs = enumerate(zip((*shape, 1), (1, *shape)))
    return tuple(1 + is_negative(i - axis) * (own - 1) + is_negative(axis - i) * (left - 1) for i, (own, left) in pairs)


@api
def unsqueeze(x: Tensor, axis: Axes, name: Name = None) -> Tensor:
    """A view with an axis of size 1 inserted at each position in turn."""
    positions = sizes_of(axis)
    if not is_known(*positions):
        return movement.reshape(x, shape=functools.reduce(_with_unknown_axis, positions, x.dims))
    axes = [normalize_axis("unsqueeze", i, ndim) for ndim, i in enumerate(positions, len(x.dims) + 1)]
    return movement.unsqueeze(x, axis=tuple(axes))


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
    return movement.transpose(x, perm=tuple([normalize_axis("transpose", axis, ndim) for axis in perm]))


@api(dim0="perm", dim1="name", axis0="perm", axis1="name")
def swapaxes(x: Tensor, perm: Any, name: Any = None) -> Tensor:
    """`transpose`, usually with two axes to exchange."""
    return transpose(x, perm, name)


swapdims = export(swapaxes, "swapdims")


@variadic(1)
@api
def permute(input: Tensor, dims: Sequence[int]) -> Tensor:
    """`transpose` by a permutation."""
    return transpose(input, dims)


@api
def t(input: Tensor, name: Name = None) -> Tensor:
    """The transpose of a matrix. A vector or scalar stays as it is."""
    if len(input.dims) > 2:
        raise ValueError(f"t: takes at most 2 axes, not shape {list(input.dims)}; use transpose")
    return movement.transpose(input, perm=tuple(reversed(range(input.ndim))))


@api
def matrix_transpose(x: Tensor, name: Name = None) -> Tensor:
    """A view with the last two axes exchanged."""
    if len(x.dims) < 2:
        raise ValueError(f"matrix_transpose: x must have at least 2 axes, not shape {list(x.dims)}")
    return movement.move_axis(x, -1, -2)


@api
def moveaxis(x: Tensor, source: Axes, destination: Axes, name: Name = None) -> Tensor:
    """A view with the axes `source` at the positions `destination`, and the others in their order."""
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
    """Each input with at least one axis: a list, unless there is just one."""
    return _at_least(1, inputs)


@api
def atleast_2d(*inputs: Any, name: Name = None) -> Any:
    """Each input with at least two axes. A vector becomes a row."""
    return _at_least(2, inputs)


@api
def atleast_3d(*inputs: Any, name: Name = None) -> Any:
    """Each input with at least three axes. A vector [n] becomes [1, n, 1], and a matrix [m, n, 1]."""
    return _at_least(3, inputs)


@variadic(1)
@api
def expand(x: Tensor, shape: ShapeLike, name: Name = None) -> Tensor:
    """A copy, broadcast to `shape`. There, -1 keeps the size of `x`."""
    sizes = list(sizes_of(shape))
    for axis in range(-min(len(x.dims), len(sizes)), 0):
        if not provably_nonnegative(sizes[axis]) and not provably_less(sizes[axis], -1):
            sizes[axis] += is_negative(sizes[axis]) * (x.dims[axis] + 1)
    return movement.expand(x, shape=tuple(sizes))


broadcast_to = export(expand, "broadcast_to")


@api
def expand_as(x: Tensor, y: Tensor, name: Name = None) -> Tensor:
    """`expand` to the shape of `y`."""
    return movement.expand(x, shape=y.dims)


@api
def broadcast_tensors(input: Tensors, name: Name = None) -> list[Tensor]:
    """Each tensor, expanded to the shape that all broadcast to."""
    shape = broadcast_shapes("broadcast_tensors", *[x.dims for x in tensor_list("broadcast_tensors", input)])
    return [movement.expand(x, shape=shape) for x in input]


@variadic(1)
@api(dims="repeat_times", repeats="repeat_times")
def tile(x: Tensor, repeat_times: ShapeLike, name: Name = None) -> Tensor:
    """`x` repeated whole along each axis. The counts line up with the last axes."""
    return movement.tile(x, repeat_times=sizes_of(repeat_times))


@api
def concat(x: Tensors, axis: Any = 0, name: Name = None, *, out: Tensor | None = None) -> Tensor:
    """Join tensors along an axis that they have.

    >>> paddle.concat([paddle.zeros([1]), paddle.ones([2])]).tolist()
    [0.0, 1.0, 1.0]
    """
    if isinstance(x, TensorArray):
        return write_to(out, x.concat(axis))
    tensors = tensor_list("concat", list(x) if isinstance(x, Tensor) and x.ndim else x)
    tensors = [part for part in tensors if part.dims != (0,)] or tensors
    return write_to(out, movement.concat(*tensors, axis=normalize_axis("concat", axis, tensors[0].ndim)))


cat = export(concat, "cat")
concatenate = export(concat, "concatenate")


@api
def stack(x: Tensors, axis: int = 0, name: Name = None, *, out: Tensor | None = None) -> Tensor:
    """Join tensors of one shape along a new axis."""
    if isinstance(x, TensorArray):
        return write_to(out, x.stack(axis))
    tensors = tensor_list("stack", x)
    return write_to(out, movement.stack(*tensors, axis=normalize_axis("stack", axis, tensors[0].ndim + 1)))


@api
def hstack(x: Tensors, name: Name = None) -> Tensor:
    """Join along axis 1, or vectors end to end."""
    parts = [atleast_1d(part) for part in tensor_list("hstack", x)]
    return concat(parts, int(parts[0].ndim > 1))


@api
def vstack(x: Tensors, name: Name = None) -> Tensor:
    """Join along axis 0, with vectors as rows."""
    return concat([atleast_2d(part) for part in tensor_list("vstack", x)])


row_stack = export(vstack, "row_stack")


@api
def dstack(x: Tensors, name: Name = None) -> Tensor:
    """Join along axis 2, after `atleast_3d`."""
    return concat([atleast_3d(part) for part in tensor_list("dstack", x)], 2)


@api
def column_stack(x: Tensors, name: Name = None) -> Tensor:
    """Join along axis 1, with vectors as columns."""
    return concat([z if z.ndim > 1 else unsqueeze(movement.flat(z), 1) for z in tensor_list("column_stack", x)], 1)


@api
def block_diag(inputs: Tensors, name: Name = None) -> Tensor:
    """A matrix with these matrices, or rows, along its diagonal."""
    blocks = [atleast_2d(x) for x in tensor_list("block_diag", inputs)]
    if any(x.ndim > 2 for x in blocks):
        raise ValueError(f"block_diag: takes at most 2 axes each, not {[list(x.dims) for x in blocks]}")
    edges = list(itertools.accumulate((x.dims[1] for x in blocks), initial=0))
    margins = [((0, 0), (left, edges[-1] - right)) for left, right in itertools.pairwise(edges)]
    return movement.concat(*[movement.pad(x, paddings=pads, pad_value=0) for x, pads in zip(blocks, margins)], axis=0)


def _existing_axis(op: str, x: Tensor, axis: Any) -> int:
    if not x.dims:
        raise ArgumentError(f"{op}: x must have an axis, but is 0-d")
    return normalize_axis(op, axis, x.ndim)


@api
def split(x: Tensor, num_or_sections: Any, axis: Any = 0, name: Name = None) -> list[Tensor]:
    """Copies of so many equal parts, or of parts of these sizes, of which one may be -1.

    >>> [part.tolist() for part in paddle.split(paddle.arange(3), [1, -1])]
    [[0], [1, 2]]
    """
    axis = _existing_axis("split", x, axis)
    size = x.dims[axis]
    if isinstance(num_or_sections, (list, tuple)):
        sections = sizes_of(num_or_sections)
        if sections.count(-1) > 1:
            raise ArgumentError(f"split: only one of the sections {list(sections)} may be -1")
        total = sum(sections)
        sections = tuple(part + is_negative(part) * (size - total) for part in sections)
    else:
        count = operator.index(size_of(num_or_sections))
        if count < 1 or (is_known(size) and size % count):
            raise ArgumentError(f"split: axis {axis} of {list(x.dims)} does not divide into {count} equal parts")
        sections = (floordiv(size, count),) * count
    return list(movement.split(x, sections=sections, axis=axis))


@api
def chunk(x: Tensor, chunks: int, axis: Any = 0, name: Name = None) -> list[Tensor]:
    """`split` into equal parts."""
    return split(x, chunks, axis)


@api(indices_or_sections="num_or_indices", indices="num_or_indices", sections="num_or_indices")
def tensor_split(x: Tensor, num_or_indices: Any, axis: int = 0, name: Name = None) -> list[Tensor]:
    """Split into so many parts, the first of which may be longer by one, or before each of these positions."""
    axis = _existing_axis("tensor_split", x, axis)
    if isinstance(num_or_indices, (list, tuple)):
        cuts = sizes_of(num_or_indices)
    elif not isinstance(num_or_indices, int) or num_or_indices < 1:
        raise ArgumentError(f"tensor_split: takes a positive number of parts or a list, not {num_or_indices!r}")
    else:
        each = floordiv(x.dims[axis], num_or_indices)
        longer = x.dims[axis] - each * num_or_indices
        cuts = tuple(i * each + i - (i - longer) * is_negative(longer - i) for i in range(1, num_or_indices))
    return [slice(x, [axis], [start], [end]) for start, end in itertools.pairwise((0, *cuts, movement.END))]


@api
def hsplit(x: Tensor, num_or_indices: Any, name: Name = None) -> list[Tensor]:
    """`tensor_split` along axis 1, or along a vector."""
    return tensor_split(x, num_or_indices, int(len(x.dims) > 1))


@api
def vsplit(x: Tensor, num_or_indices: Any, name: Name = None) -> list[Tensor]:
    """`tensor_split` along axis 0 of at least two."""
    if len(x.dims) < 2:
        raise ValueError(f"vsplit: x must have at least 2 axes, not shape {list(x.dims)}")
    return tensor_split(x, num_or_indices, 0)


@api
def dsplit(x: Tensor, num_or_indices: Any, name: Name = None) -> list[Tensor]:
    """`tensor_split` along axis 2."""
    return tensor_split(x, num_or_indices, 2)


@api
def unbind(input: Tensor, axis: int = 0) -> list[Tensor]:
    """A view of each position along `axis`, without that axis."""
    return list(movement.unbind(input, axis=_existing_axis("unbind", input, size_of(axis))))


@api
def unstack(x: Tensor, axis: int = 0, num: int | None = None) -> list[Tensor]:
    """Copies of what `unbind` gives. `num` is the size of `axis`, for a graph that does not know it."""
    axis = _existing_axis("unstack", x, axis)
    if num is not None:
        x = movement.reshape(x, shape=(*x.dims[:axis], num, *x.dims[axis + 1 :]))
    return [ew.assign(part) for part in unbind(x, axis)]


@api
def strided_slice(
    x: Tensor, axes: Sequence[int], starts: ShapeLike, ends: ShapeLike, strides: ShapeLike, name: Name = None
) -> Tensor:
    """A view of `start:end:stride` along each of `axes`."""
    return movement.strided_slice(x, **indexed.slice_bounds("strided_slice", x, axes, starts, ends, strides))


@api
def slice(input: Tensor, axes: Sequence[int], starts: ShapeLike, ends: ShapeLike) -> Tensor:
    """A view of `start:end` along each of `axes`."""
    return movement.strided_slice(input, **indexed.slice_bounds("slice", input, axes, starts, ends, [1] * len(axes)))


@api
def narrow(input: Tensor, dim: int, start: Any, length: int) -> Tensor:
    """A view of `length` positions from `start` along `dim`."""
    axis, start, length = _existing_axis("narrow", input, dim), size_of(start), size_of(length)
    start += is_negative(start) * input.dims[axis]
    if provably_less(start, 0) or provably_less(length, 0) or provably_less(input.dims[axis], start + length):
        raise OutOfRangeError(f"narrow: {length} positions from {start} do not fit axis {axis} of {list(input.dims)}")
    return movement.narrow(input, axis, start, length)


@api
def crop(x: Tensor, shape: ShapeLike = None, offsets: ShapeLike = None, name: Name = None) -> Tensor:
    """A copy of the box of `shape` that starts at `offsets`. A size of -1 reaches the end."""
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
    """A copy with the order along each of the axes reversed."""
    axes = sizes_of(axis)
    return movement.flip(x, axis=normalize_axes("flip", axes, len(x.dims)) if axes else ())


reverse = export(flip, "reverse")


@api(dims="axis")
def roll(x: Tensor, shifts: Any, axis: Axes = None, name: Name = None) -> Tensor:
    """Move the elements along each axis, with wrap-around. With no `axis`, move them in row-major order."""
    moves, axes = sizes_of(shifts), sizes_of(() if axis is None else axis)
    if len(moves) != max(len(axes), 1):
        raise ValueError(f"roll: shifts {list(moves)} must hold one for each of the axes {list(axes)}")
    axes = tuple(normalize_axis("roll", i, len(x.dims)) for i in axes)
    if axes and x.dims:
        return movement.roll(x, shifts=moves, axis=axes)
    return movement.reshape(movement.roll(movement.flat(x), shifts=moves[:1], axis=(0,)), shape=x.dims)


@api(dims="axes")
def rot90(x: Tensor, k: int = 1, axes: Sequence[int] = (0, 1), name: Name = None) -> Tensor:
    """Turn `k` quarters, from the first of `axes` toward the second."""
    if len(axes) != 2:
        raise ValueError(f"rot90: axes must name a plane, not {list(axes)}")
    first, second = diagonals.plane("rot90", len(x.dims), *axes)
    flipped = flip(x, [(), (second,), (first, second), (first,)][k % 4])
    return transpose(flipped, first, second) if k % 2 else flipped


@api
def as_complex(x: Tensor, name: Name = None) -> Tensor:
    """A view that reads a last axis of size 2 as real and imaginary parts."""
    if x._spec.dtype not in (dtypes.float32, dtypes.float64) or not x.ndim or provably_unequal(x.dims[-1], 2):
        raise DTypeError(f"as_complex: x must be float32 or float64 with a last axis of 2, not {x._spec}")
    return movement.reshape(functions.view_dtype(x, dtype=dtypes.complex_dtype(x.dtype)), shape=x.dims[:-1])


@api
def as_real(x: Tensor, name: Name = None) -> Tensor:
    """A view with the real and imaginary parts along a new last axis."""
    ew.require_kinds("as_real", x._spec.dtype, "c")
    return functions.view_dtype(unsqueeze(x, -1), dtype=dtypes.real_dtype(x.dtype))


@api
def view_as_complex(input: Tensor) -> Tensor:
    """`as_complex`."""
    return as_complex(input)


@api
def view_as_real(input: Tensor) -> Tensor:
    """`as_real`."""
    return as_real(input)


@api
def as_strided(x: Tensor, shape: Sequence[int], stride: Sequence[int], offset: int = 0, name: Name = None) -> Tensor:
    """A view of the row-major elements of `x`. `stride` counts elements and, as in Paddle, `offset` counts bytes."""
    start, extra = divmod(offset, x._spec.dtype.itemsize)
    if extra:
        raise ValueError(f"as_strided: offset {offset} counts bytes, so it must be a multiple of {x.dtype.itemsize}")
    return diagonals.as_strided(movement.flat(x), shape=sizes_of(shape), stride=sizes_of(stride), offset=start)


@api(dimension="axis")
def unfold(x: Tensor, axis: int, size: int, step: int, name: Name = None) -> Tensor:
    """A view of the windows of `size` along `axis`, one every `step`, over a new last axis."""
    return diagonals.unfold(x, axis=_existing_axis("unfold", x, axis), size=size, step=step)


@api
def shard_index(input: Tensor, index_num: int, nshards: int, shard_id: int, ignore_value: int = -1) -> Tensor:
    """Each index as a position within shard `shard_id` of `nshards`, or `ignore_value` if it is in another."""
    ew.require_kinds("shard_index", input._spec.dtype, "i")
    if not 0 <= shard_id < nshards:
        raise ValueError(f"shard_index: shard_id {shard_id} must be in [0, {nshards})")
    size = -(-index_num // nshards)
    return ew.where(ew.equal(input // size, shard_id), input % size, ignore_value)
