"""Ops that rearrange the pixels of an image: padding, shuffles and patches."""

from __future__ import annotations

from typing import Any

from yuloh.core import dtypes
from yuloh.core.errors import ArgumentError
from yuloh.core.op import composite
from yuloh.core.sizes import Shape, numel, provably_less, provably_unequal
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import windows
from yuloh.ops.creation import iota
from yuloh.ops.lookup import take, untake
from yuloh.ops.movement import Pads, concat, narrow, pad, reshape, transpose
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
        x = take(x, at % size if mode == "circular" else ew.clamp(at, 0, size - 1), axis=axis)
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
