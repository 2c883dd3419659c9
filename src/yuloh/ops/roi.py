"""Pooling each box's part of its image onto a grid."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.op import composite, primitive
from yuloh.core.sizes import Shape, numel, provably_unequal
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import full, iota
from yuloh.ops.indexing import take_at
from yuloh.ops.movement import pad, reshape
from yuloh.ops.quantize import round_ties_out
from yuloh.ops.scan import cumsum
from yuloh.ops.sequence import row_places


def _check(name: str, x: Spec, boxes: Spec, *grid: int) -> None:
    if x.ndim != 4 or boxes.ndim != 2 or provably_unequal(boxes.shape[1], 4) or min(grid) < 1:
        raise ValueError(
            f"{name}: needs images of 4 axes, boxes [count, 4] and a positive grid, "
            f"not {list(x.shape)}, {list(boxes.shape)} and {list(grid)}"
        )


def _images(name: str, x: Tensor, boxes: Tensor, boxes_num: Tensor | None, *grid: int) -> Tensor:
    """Which image each box is in."""
    _check(name, x._spec, boxes._spec, *grid)
    if boxes_num is None:
        return full(shape=boxes.dims[:1], value=0, dtype=dtypes.int64)
    if provably_unequal(numel(boxes_num.dims), x.dims[0]):
        raise ValueError(f"{name}: boxes_num {list(boxes_num.dims)} must count the boxes of {x.dims[0]} images")
    return row_places(ew.to(reshape(boxes_num, shape=x.dims[:1]), dtypes.int64), rows=boxes.dims[0])[0]  # type: ignore[no-any-return]


def _within(edges: Tensor, size: Any) -> Tensor:
    return ew.clamp(ew.to(edges, dtypes.int64), 0, size)


@primitive(widen=True)
def cell_peaks(x: Spec, images: Spec, top: Spec, bottom: Spec, left: Spec, right: Spec) -> Spec:
    """The flat pixel of each channel's maximum in each cell of each box, or -1 for an empty cell."""
    return Spec((images.shape[0], x.shape[1], top.shape[1], left.shape[1]), dtypes.int64)


@cell_peaks.kernel
def _cell_peaks_numpy(x: np.ndarray, images: np.ndarray, *edges: np.ndarray) -> np.ndarray:
    def pixels(start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """A row for each cell, in which a short cell repeats its last pixel."""
        return np.minimum(start[:, None] + np.arange(max((end - start).max(), 1)), end[:, None] - 1).clip(0)  # type: ignore[no-any-return]

    out = np.empty((len(images), x.shape[1], edges[0].shape[1], edges[2].shape[1]), np.int64)
    for peaks, image, top, bottom, left, right in zip(out, images, *edges):
        places = pixels(top, bottom)[:, None, :, None] * x.shape[3] + pixels(left, right)[:, None]
        places = places.reshape(*peaks.shape[1:], -1)
        best = x[image].reshape(x.shape[1], -1)[:, places].argmax(3, keepdims=True)
        peaks[...] = np.where(
            (bottom > top)[:, None] & (right > left), np.take_along_axis(places[None], best, 3)[..., 0], -1
        )
    return out


@composite(fuse=False)
def roi_pool(
    x: Tensor, boxes: Tensor, boxes_num: Tensor | None, *, pooled_height: int, pooled_width: int, spatial_scale: float
) -> tuple[Tensor, Tensor]:
    """The maximum of each cell, and its flat pixel."""
    images = _images("roi_pool", x, boxes, boxes_num, pooled_height, pooled_width)
    corners, edges = ew.to(round_ties_out(ew.detach(ew.widened(boxes)) * spatial_scale), dtypes.int64), []
    for side, cells, size in ((1, pooled_height, x.dims[2]), (0, pooled_width, x.dims[3])):
        start, steps = corners[:, side, None], iota(size=cells, dtype=dtypes.int64)
        extent = ew.maximum(corners[:, side + 2, None] - start + 1, 1)
        edges += [
            _within(start + steps * extent // cells, size),
            _within(start - (-(steps + 1) * extent) // cells, size),
        ]
    peaks, channels = cell_peaks(ew.detach(x), images, *edges), iota(size=x.dims[1], dtype=dtypes.int64)
    planes = reshape(x, shape=(*x.dims[:2], numel(x.dims[2:])))
    found = take_at(planes, images[:, None, None, None], channels[:, None, None], peaks, axis=0, name="roi_pool")
    return ew.where(peaks < 0, 0, found), peaks


@composite(fuse=False)
def psroi_pool(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor | None,
    *,
    pooled_height: int,
    pooled_width: int,
    output_channels: int,
    spatial_scale: float,
) -> Tensor:
    """The mean of each cell, over channels of its own. Each sum is four entries of a table of running sums."""
    images = _images("psroi_pool", x, boxes, boxes_num, pooled_height, pooled_width)
    grid = (pooled_height, pooled_width)
    if provably_unequal(x.dims[1], output_channels * numel(grid)):
        raise ValueError(f"psroi_pool: the {x.dims[1]} channels must be a multiple of the grid {list(grid)}")
    corners, edges = round_ties_out(ew.detach(ew.widened(boxes))), []
    for side, cells, size in ((1, pooled_height, x.dims[2]), (0, pooled_width, x.dims[3])):
        start, steps = corners[:, side, None] * spatial_scale, iota(size=cells, dtype=corners.dtype)
        step = ew.maximum((corners[:, side + 2, None] + 1) * spatial_scale - start, 0.1) / cells
        edges += [_within(ew.floor(steps * step + start), size), _within(ew.ceil((steps + 1) * step + start), size)]
    top, bottom = (edge[:, None, :, None] for edge in edges[:2])
    left, right = (edge[:, None, None] for edge in edges[2:])
    table = pad(ew.to(x, dtypes.float64), paddings=((0, 0), (0, 0), (1, 0), (1, 0)), pad_value=0)
    for axis in (2, 3):
        table = cumsum(table, axis=axis, exclusive=False, reverse=False)
    channels = reshape(iota(size=x.dims[1], dtype=dtypes.int64), shape=(output_channels, *grid))

    def at(row: Tensor, column: Tensor) -> Tensor:
        return take_at(table, images[:, None, None, None], channels, row, column, axis=0, name="psroi_pool")

    total = (at(bottom, right) - at(top, right)) - (at(bottom, left) - at(top, left))
    return ew.to(total / ew.to(ew.maximum((bottom - top) * (right - left), 1), dtypes.float64), x.dtype)


@primitive(widen=True)
def roi_align(
    x: Spec,
    boxes: Spec,
    boxes_num: Spec | None,
    *,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
) -> Spec:
    """Each box's part of its image, averaged onto a fixed grid."""
    _check("roi_align", x, boxes, pooled_height, pooled_width)
    return Spec((boxes.shape[0], x.shape[1], pooled_height, pooled_width), x.dtype)


@primitive(widen=True)
def roi_unalign(grad: Spec, boxes: Spec, boxes_num: Spec | None, *, shape: Shape, **grid: Any) -> Spec:
    """The gradient of `roi_align` for images of `shape`."""
    return Spec(shape, grad.dtype)


def _averaging(start: float, extent: float, cells: int, size: int, ratio: int) -> tuple[slice, np.ndarray]:
    """Along one axis: the pixels that a box reads, and the weight of each in each cell."""
    samples = ratio if ratio > 0 else max(math.ceil(extent / cells), 1)
    points = start + (np.arange(cells * samples) + 0.5) * extent / (cells * samples)
    clipped = np.clip(points, 0, size - 1)
    pixels = np.arange(int(clipped.min()), min(int(clipped.max()) + 2, size))
    weights = np.maximum(1 - np.abs(clipped[:, None] - pixels), 0) * ((points >= -1) & (points <= size))[:, None]
    return slice(pixels[0], pixels[-1] + 1), weights.reshape(cells, samples, -1).mean(1) * (extent > 0 or ratio > 0)


def _regions(shape: Shape, boxes: np.ndarray, counts: Any, grid: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
    """For each box: the index of its part of the images, and the weights of that part's rows and columns."""
    images = np.zeros(len(boxes), int) if counts is None else np.repeat(np.arange(len(counts)), counts)
    if len(images) != len(boxes) or images.max(initial=-1) >= shape[0]:
        raise ValueError(f"roi_align: boxes_num {counts} must share out {len(boxes)} boxes among {shape[0]} images")
    if not np.isfinite(boxes).all():
        raise ValueError("roi_align: a box holds NaN or infinity")
    for image, box in zip(images, boxes * grid["spatial_scale"] - 0.5 * grid["aligned"], strict=True):
        width, height = box[2:] - box[:2] if grid["aligned"] else np.maximum(box[2:] - box[:2], 1)
        rows, down = _averaging(box[1], height, grid["pooled_height"], shape[2], grid["sampling_ratio"])
        columns, across = _averaging(box[0], width, grid["pooled_width"], shape[3], grid["sampling_ratio"])
        yield (image, slice(None), rows, columns), down.astype(boxes.dtype), across.astype(boxes.dtype)


@roi_align.kernel
def _roi_align_numpy(x: np.ndarray, boxes: np.ndarray, boxes_num: Any, **grid: Any) -> np.ndarray:
    out = np.empty((len(boxes), x.shape[1], grid["pooled_height"], grid["pooled_width"]), x.dtype)
    for pooled, (index, down, across) in zip(out, _regions(x.shape, boxes, boxes_num, grid)):
        pooled[...] = down @ x[index] @ across.T
    return out


@roi_unalign.kernel
def _roi_unalign_numpy(grad: np.ndarray, boxes: np.ndarray, boxes_num: Any, *, shape: Shape, **grid: Any) -> np.ndarray:
    out = np.zeros(shape, grad.dtype)
    for pooled, (index, down, across) in zip(grad, _regions(shape, boxes, boxes_num, grid)):
        out[index] += down.T @ pooled @ across
    return out


@roi_align.gradient
def _roi_align_vjp(grad: Tensor, x: Spec, boxes: Tensor, boxes_num: Tensor | None, **grid: Any) -> ew.Grads:
    return roi_unalign(grad, boxes, boxes_num, shape=x.shape, **grid), None, None


@roi_unalign.gradient
def _roi_unalign_vjp(grad: Tensor, x: Spec, boxes: Tensor, boxes_num: Any, *, shape: Shape, **grid: Any) -> ew.Grads:
    return roi_align(grad, boxes, boxes_num, **grid), None, None
