"""Ops that rearrange or sample the pixels of an image."""

from __future__ import annotations

from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.errors import ArgumentError
from yuloh.core.op import Op, composite, primitive
from yuloh.core.sizes import Dim, Shape, numel, provably_less, provably_unequal
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import windows
from yuloh.ops.creation import full, iota
from yuloh.ops.lookup import checked_ids, take, untake
from yuloh.ops.matmul import gemm, swapped
from yuloh.ops.movement import Pads, concat, expand, move_axis, narrow, pad, reshape, stack, transpose, unbind
from yuloh.ops.pool import ceil_pads
from yuloh.ops.windows import Ints


def pad_edges(x: Tensor, paddings: Pads, mode: str, value: float) -> Tensor:
    """Pad every axis in one of Paddle's modes. A negative width crops."""
    for axis, (before, after) in enumerate(paddings):
        cut = [-width if provably_less(width, 0) else 0 for width in (before, after)]
        if any(cut):
            x = narrow(x, axis, cut[0], x.dims[axis] - sum(cut))
    paddings = tuple(tuple(0 if provably_less(width, 0) else width for width in pair) for pair in paddings)  # type: ignore[misc]
    if mode == "constant" or all(pair == (0, 0) for pair in paddings):
        return pad(x, paddings=paddings, pad_value=value)
    for axis, (before, after) in enumerate(paddings):
        size = x.dims[axis]
        if (before, after) == (0, 0):
            continue
        if size == 0 or (mode == "reflect" and any(provably_less(size - 1, width) for width in (before, after))):
            raise ValueError(f"pad: axis {axis} of {list(x.dims)} is too short to {mode} by {[before, after]}")
        at = iota(size=before + size + after, dtype=dtypes.int64) - before
        if mode == "reflect":
            at = (size - 1) - ew.abs((size - 1) - ew.abs(at))
        x = take(x, at % size if mode == "circular" else ew.minimum(ew.maximum(at, 0), size - 1), axis=axis)
    return x


@composite()
def pad3d(x: Tensor, *, paddings: Shape, mode: str, pad_value: float, data_format: str) -> Tensor:
    """`paddings` is left, right, top, bottom, front, back."""
    if x.ndim != 5 or len(paddings) != 6:
        raise ValueError(f"pad3d: x {list(x.dims)} must have 5 axes, and paddings {list(paddings)} 6 widths")
    pairs = tuple(zip(paddings[4::-2], paddings[5::-2]))
    everywhere = ((0, 0), *pairs, (0, 0)) if data_format.endswith("C") else ((0, 0), (0, 0), *pairs)
    return pad_edges(x, everywhere, mode, pad_value)


def _regroup(name: str, x: Tensor, data_format: str, split: Any, perm: Ints, merge: Any) -> Tensor:
    image = windows.channels_first(name, x, data_format, 2)
    shape = split(*image.dims)
    if provably_unequal(numel(shape[1:]), numel(image.dims[1:])):
        raise ValueError(f"{name}: x of shape {list(x.dims)} does not divide evenly by the factor")
    moved = ew.assign(transpose(reshape(image, shape=shape), perm=perm))
    return windows.restore_format(reshape(moved, shape=merge(*moved.dims)), data_format)


@composite()
def pixel_shuffle(x: Tensor, *, upscale_factor: int, data_format: str) -> Tensor:
    r = upscale_factor
    return _regroup(
        "pixel_shuffle",
        x,
        data_format,
        lambda n, c, h, w: (n, c // (r * r), r, r, h, w),
        (0, 1, 4, 2, 5, 3),
        lambda n, c, h, i, w, j: (n, c, h * i, w * j),
    )


@composite()
def pixel_unshuffle(x: Tensor, *, downscale_factor: int, data_format: str) -> Tensor:
    r = downscale_factor
    return _regroup(
        "pixel_unshuffle",
        x,
        data_format,
        lambda n, c, h, w: (n, c, h // r, r, w // r, r),
        (0, 1, 3, 5, 2, 4),
        lambda n, c, i, j, h, w: (n, c * i * j, h, w),
    )


@composite()
def channel_shuffle(x: Tensor, *, groups: int, data_format: str) -> Tensor:
    return _regroup(
        "channel_shuffle",
        x,
        data_format,
        lambda n, c, h, w: (n, groups, c // groups, h, w),
        (0, 2, 1, 3, 4),
        lambda n, c, g, h, w: (n, c * g, h, w),
    )


@composite()
def temporal_shift(x: Tensor, *, seg_num: int, shift_ratio: float, data_format: str) -> Tensor:
    image = windows.channels_first("temporal_shift", x, data_format, 2)
    count, channels = image.dims[0], int(image.dims[1])
    clips = reshape(image, shape=(count // seg_num, seg_num, *image.dims[1:]))
    clips = pad(clips, paddings=((0, 0), (1, 1), (0, 0), (0, 0), (0, 0)), pad_value=0)
    edges = (0, int(channels * shift_ratio), int(channels * 2 * shift_ratio), channels)
    spans = zip((0, 2, 1), edges, edges[1:])
    parts = [narrow(narrow(clips, 1, start, seg_num), 2, low, high - low) for start, low, high in spans]
    return windows.restore_format(reshape(concat(*parts, axis=2), shape=image.dims), data_format)


def _patch_pixels(name: str, sizes: Shape, window: Ints, strides: Ints, pads: Pads, dilations: Ints) -> Tensor:
    """The place in a flattened, padded image of [each tap, each patch]."""
    counts = windows.output_sizes(name, sizes, window, strides, pads, dilations)
    rows, columns = (
        reshape(iota(size=taps, dtype=dtypes.int64), shape=(taps, 1)) * gap
        + iota(size=count, dtype=dtypes.int64) * step
        for taps, gap, count, step in zip(window, dilations, counts, strides)
    )
    rows = reshape(rows, shape=(window[0], 1, counts[0], 1)) * (sizes[1] + sum(pads[1]))
    return reshape(rows + reshape(columns, shape=(window[1], 1, counts[1])), shape=(numel(window), numel(counts)))


@composite()
def unfold(x: Tensor, *, kernel_sizes: Ints, strides: Ints, paddings: Ints, dilations: Ints) -> Tensor:
    """`paddings` is top, left, bottom, right."""
    pads = tuple(zip(paddings[:2], paddings[2:]))
    batch, channels, *sizes = windows.channels_first("unfold", x, "NCHW", 2).dims
    at = _patch_pixels("unfold", tuple(sizes), kernel_sizes, strides, pads, dilations)
    image = pad(x, paddings=((0, 0), (0, 0), *pads), pad_value=0)
    patches = take(reshape(image, shape=(batch, channels, numel(image.dims[2:]))), at, axis=2)
    return reshape(patches, shape=(batch, channels * at.dims[0], at.dims[1]))


@composite()
def fold(
    x: Tensor, *, output_sizes: Shape, kernel_sizes: Ints, strides: Ints, paddings: Ints, dilations: Ints
) -> Tensor:
    pads = tuple(zip(paddings[:2], paddings[2:]))
    at = _patch_pixels("fold", output_sizes, kernel_sizes, strides, pads, dilations)
    taps, patches = at.dims
    if x.ndim != 3 or provably_unequal(x.dims[2], patches) or provably_unequal(x.dims[1] % taps, 0):
        raise ArgumentError(f"fold: x of shape {list(x.dims)} must be [batch, channels * {taps}, {patches}]")
    shape = windows.padded_shape((x.dims[0], x.dims[1] // taps, *output_sizes), pads)
    image = untake(reshape(x, shape=(*shape[:2], taps, patches)), at, axis=2, size=numel(shape[2:]))
    image = narrow(reshape(image, shape=shape), 2, pads[0][0], output_sizes[0])
    return narrow(image, 3, pads[1][0], output_sizes[1])


def _planes(x: Tensor, size: Dim) -> Tensor:
    """Where each [batch, channel] plane starts, when planes of `size` pixels are laid end to end."""
    starts = iota(size=numel(x.dims[:2]), dtype=dtypes.int64) * size
    return reshape(starts, shape=(*x.dims[:2], *[1] * (x.ndim - 2)))


def read_pixels(x: Tensor, at: Tensor) -> Tensor:
    """From each plane of `x`, the pixels at the flat places `at` [batch, channel, ...]."""
    return take(reshape(x, shape=(x._spec.size,)), at + _planes(at, numel(x.dims[2:])), axis=0)


@primitive(widen=True)
def argmax_cells(x: Spec, *bounds: Spec) -> Spec:
    """The flat place of each cell's first maximum. For each axis, `bounds` holds the [start, end] of its cells."""
    return Spec((*x.shape[:2], *[spans.shape[1] for spans in bounds]), dtypes.int64)


@argmax_cells.kernel
def _argmax_cells_numpy(x: np.ndarray, *bounds: np.ndarray) -> np.ndarray:
    at = np.broadcast_to(np.arange(numel(x.shape[2:])).reshape(x.shape[2:]), x.shape)
    for axis, (starts, ends) in reversed(list(enumerate(bounds, 2))):
        # A short cell repeats its last pixel, which cannot change which maximum comes first.
        reads = np.minimum(starts[:, None] + np.arange((ends - starts).max(initial=1)), ends[:, None] - 1)
        x, at = x.take(reads, axis), at.take(reads, axis)
        best = x.argmax(axis + 1, keepdims=True)
        x, at = (np.take_along_axis(array, best, axis + 1).squeeze(axis + 1) for array in (x, at))
    return at


def max_of_cells(x: Tensor, bounds: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    """Each cell's maximum, and its flat place as int32. Cells are clipped to the image."""
    clipped = [
        stack(ew.minimum(ew.maximum(start, 0), size - 1), ew.minimum(ew.maximum(end, 1), size), axis=0)
        for (start, end), size in zip(bounds, x.dims[2:], strict=True)
    ]
    at = argmax_cells(x, *clipped)
    return read_pixels(x, at), ew.cast(at, dtype=dtypes.int32)


def _max_pool_with_index(name: str, rank: int) -> Op:
    def body(
        x: Tensor,
        *,
        kernel_size: Shape,
        strides: Ints,
        paddings: Ints,
        global_pooling: bool,
        adaptive: bool,
        ceil_mode: bool,
    ) -> tuple[Tensor, Tensor]:
        sizes = windows.channels_first(name, x, "NCHW", rank).dims[2:]
        bounds = []
        if adaptive or global_pooling:
            for size, count in zip(sizes, (1,) * rank if global_pooling else kernel_size):
                cell = iota(size=count, dtype=dtypes.int64)
                bounds.append((cell * size // count, ((cell + 1) * size + (count - 1)) // count))
        else:
            pads = windows.resolve_pads(name, paddings, "EXPLICIT", sizes, kernel_size, strides)
            pads = ceil_pads(sizes, kernel_size, strides, pads) if ceil_mode else pads
            counts = windows.output_sizes(name, sizes, kernel_size, strides, pads, (1,) * rank)
            for count, taps, step, (before, _) in zip(counts, kernel_size, strides, pads):
                start = iota(size=count, dtype=dtypes.int64) * step - before
                bounds.append((start, start + taps))
        out, at = max_of_cells(x, bounds)
        for axis, ((start, end), size) in enumerate(zip(bounds, sizes)):  # a window that holds no pixel gives 0
            is_empty = (end <= 0) | (start >= size)
            out = ew.where(reshape(is_empty, shape=(*start.dims, *[1] * (rank - axis - 1))), 0, out)
        return out, at

    return Op(name, body=body)


max_pool2d_with_index = _max_pool_with_index("max_pool2d_with_index", 2)
max_pool3d_with_index = _max_pool_with_index("max_pool3d_with_index", 3)


@primitive()
def last_of_equals(ids: Spec) -> Spec:
    """Whether each id is the last one of its value."""
    return Spec(ids.shape, dtypes.bool_)


@last_of_equals.kernel
def _last_of_equals_numpy(ids: np.ndarray) -> np.ndarray:
    last = np.zeros(ids.size, bool)
    last[ids.size - 1 - np.unique(ids.ravel()[::-1], return_index=True)[1]] = True
    return last.reshape(ids.shape)


@composite()
def unpool(
    x: Tensor, indices: Tensor, *, output_size: Shape, ksize: Ints, strides: Ints, padding: Ints, data_format: str
) -> Tensor:
    return _unpooled(x, indices, output_size, ksize, strides, padding, data_format)


@composite()
def unpool3d(
    x: Tensor, indices: Tensor, *, ksize: Ints, strides: Ints, paddings: Ints, output_size: Shape, data_format: str
) -> Tensor:
    return _unpooled(x, indices, output_size, ksize, strides, paddings, data_format)


def _unpooled(x: Tensor, indices: Tensor, given: Shape, window: Ints, strides: Ints, pads: Ints, layout: str) -> Tensor:
    """Zeros, with each value of `x` at its flat place in its plane. A size below 1 follows from the window."""
    if layout.endswith("C"):
        raise ValueError(f"max_unpool: the channels must come first, not as in {layout}")
    spans = zip(x.dims[2:], window, strides, pads, given[2 - x.ndim :] or (0,) * len(window))
    output_size = tuple(
        (count - 1) * step + taps - 2 * width if provably_less(size, 1) else size
        for count, taps, step, width, size in spans
    )
    if x.ndim != indices.ndim or any(map(provably_unequal, x.dims, indices.dims)):
        raise ValueError(f"max_unpool: x {list(x.dims)} and indices {list(indices.dims)} must have one shape")
    size = numel(output_size)
    at = checked_ids(indices, size=size, ignored=None, name="max_unpool") + _planes(x, size)
    # Overlapping windows may share a maximum, which is written once; as in Paddle, each gets its gradient.
    once = ew.where(last_of_equals(at), x, x - ew.detach(x))
    return reshape(untake(once, at, axis=0, size=numel(x.dims[:2]) * size), shape=(*x.dims[:2], *output_size))


@composite()
def affine_grid(input: Tensor, *, output_shape: Shape, align_corners: bool) -> Tensor:
    sizes = output_shape[2:]
    rank = len(sizes)
    if input.ndim != 3 or any(map(provably_unequal, input.dims[1:], (rank, rank + 1))):
        raise ValueError(f"affine_grid: theta {list(input.dims)} must be [batch, {rank}, {rank + 1}]")
    theta = ew.widened(input)
    coordinates = [full(shape=sizes, value=1, dtype=theta.dtype)]
    for axis, size in enumerate(sizes):
        line = iota(size=size, dtype=theta.dtype) * 2 - (size - 1)
        line = line / ew.maximum(size - align_corners, 1) - (1 if align_corners and size == 1 else 0)
        coordinates.insert(0, expand(reshape(line, shape=(size, *[1] * (rank - axis - 1))), shape=sizes))
    grid = gemm(reshape(stack(*coordinates, axis=rank), shape=(numel(sizes), rank + 1)), swapped(theta))
    return ew.to(reshape(grid, shape=(input.dims[0], *sizes, rank)), input.dtype)


def _source(place: Tensor, size: Dim, padding_mode: str, align_corners: bool) -> Tensor:
    """A coordinate in [-1, 1] as a pixel position."""
    span = size - align_corners
    at = (place + 1) * span * 0.5
    if padding_mode == "reflection":
        at = ew.abs(at) % ew.maximum(2 * span, 1)
        at = ew.where(at > span, 2 * span - at, at)
    if not align_corners:
        at = at - 0.5
    return at if padding_mode == "zeros" else ew.where(at <= 0, 0, ew.where(at >= size - 1, size - 1, at))


def sample_at(x: Tensor, places: list[Tensor], nearest: bool = False) -> Tensor:
    """Read x [batch, channels, *sizes] at fractional positions, one [batch, ...] for each axis; 0 outside.

    Returns [batch, ..., channels].
    """
    batch, channels, *sizes = x.dims
    rows = reshape(move_axis(x, 1, -1), shape=(batch * numel(sizes), channels))
    first = reshape(iota(size=batch, dtype=dtypes.int64), shape=(batch, *[1] * (places[0].ndim - 1)))
    corners: list[tuple[Tensor, Any, Any]] = [(first, 1, True)]
    for at, size in zip(places, sizes, strict=True):
        low = ew.detach(ew.rint(at) if nearest else ew.floor(at))
        sides = []
        for pixel, share in (
            [(low, ew.where(True, 1, low))] if nearest else [(low, 1 - (at - low)), (low + 1, at - low)]
        ):
            inside = (pixel >= 0) & (pixel <= size - 1)
            sides.append((ew.cast(ew.where(inside, pixel, 0), dtype=dtypes.int64), ew.where(inside, share, 0), inside))
        corners = [
            (row * size + pixel, weight * share, inside & real)
            for row, weight, real in corners
            for pixel, share, inside in sides
        ]
    # A weight of 0 would not hide a NaN or an infinity in the pixel that stands in for those outside.
    reads = [
        ew.where(reshape(real, shape=(*row.dims, 1)), take(rows, row, axis=0), 0)
        * reshape(weight, shape=(*row.dims, 1))
        for row, weight, real in corners
    ]
    return sum(reads[1:], reads[0])


@composite()
def grid_sample(x: Tensor, grid: Tensor, *, mode: str, padding_mode: str, align_corners: bool) -> Tensor:
    rank = x.ndim - 2
    if (
        rank not in (2, 3)
        or grid.ndim != x.ndim
        or any(map(provably_unequal, (grid.dims[0], grid.dims[-1]), (x.dims[0], rank)))
    ):
        raise ValueError(
            f"grid_sample: x {list(x.dims)} needs 4 or 5 axes, and grid {list(grid.dims)} [batch, ..., {rank}]"
        )
    image = ew.widened(x)
    places = unbind(reshape(ew.to(grid, image.dtype), shape=(*grid.dims[:-1], rank)), axis=grid.ndim - 1)[::-1]
    sources = [_source(place, size, padding_mode, align_corners) for place, size in zip(places, x.dims[2:])]
    return ew.to(move_axis(sample_at(image, sources, mode == "nearest"), -1, 1), x.dtype)
