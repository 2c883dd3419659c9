"""Making, decoding and sorting boxes, and the deformable convolution: what the heads of detectors do."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.op import composite, primitive
from yuloh.core.sizes import unknown
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import full, iota
from yuloh.ops.detection import best_first, survivors
from yuloh.ops.matmul import gemm
from yuloh.ops.movement import concat, expand, move_axis, narrow, reshape, stack, unbind, unsqueeze
from yuloh.ops.warp import grid_sample
from yuloh.ops.windows import Ints, output_sizes

Floats = tuple[float, ...]


def _line(size: Any, like: Tensor, trailing: int) -> Tensor:
    """0, 1, ... along an axis that has `trailing` others after it."""
    return reshape(iota(size=size, dtype=like.dtype), shape=(size,) + (1,) * trailing)


def _numbers(values: Any, like: Tensor) -> Tensor:
    """As `full` ops, since a composite captures no tensor."""
    return stack(*[full(shape=(), value=value, dtype=like.dtype) for value in values], axis=0)


@composite(fuse=False)
def yolo_box(
    x: Tensor,
    img_size: Tensor,
    *,
    anchors: Ints,
    class_num: int,
    conf_thresh: float,
    downsample_ratio: int,
    clip_bbox: bool,
    scale_x_y: float,
    iou_aware: bool,
    iou_aware_factor: float,
) -> tuple[Tensor, Tensor]:
    """The boxes and class scores of a YOLO head, with zeros where its confidence is below `conf_thresh`."""
    (batch, channels, height, width), count = x.dims, len(anchors) // 2
    first = count if iou_aware else 0
    cells = reshape(narrow(x, 1, first, channels - first), shape=(batch, count, 5 + class_num, height, width))
    across, down, wide, tall, confidence = unbind(narrow(cells, 2, 0, 5), axis=2)
    confidence = ew.sigmoid(confidence)
    if iou_aware:
        confidence = confidence ** (1 - iou_aware_factor) * ew.sigmoid(narrow(x, 1, 0, count)) ** iou_aware_factor
    image_height, image_width = unbind(reshape(ew.to(img_size, x.dtype), shape=(batch, 2, 1, 1, 1)), axis=1)
    low, high = [], []
    for side, (shift, grown, size, image) in enumerate(
        [(across, wide, width, image_width), (down, tall, height, image_height)]
    ):
        center = (_line(size, x, side) + ew.sigmoid(shift) * scale_x_y - 0.5 * (scale_x_y - 1)) * image / size
        half = (
            ew.exp(grown)
            * reshape(_numbers(anchors[side::2], x), shape=(count, 1, 1))
            * image
            / (2 * downsample_ratio * size)
        )
        low.append(ew.maximum(center - half, 0) if clip_bbox else center - half)
        high.append(ew.minimum(center + half, image - 1) if clip_bbox else center + half)
    confidence = unsqueeze(confidence, axis=(4,))
    scores = move_axis(ew.sigmoid(narrow(cells, 2, 5, class_num)), 2, 4) * confidence
    boxes, scores = (ew.where(confidence < conf_thresh, 0, part) for part in (stack(*low, *high, axis=4), scores))
    total = count * height * width
    return reshape(boxes, shape=(batch, total, 4)), reshape(scores, shape=(batch, total, class_num))


@composite(fuse=False)
def prior_box(
    input: Tensor,
    image: Tensor,
    *,
    min_sizes: Floats,
    max_sizes: Floats,
    aspect_ratios: Floats,
    variances: Floats,
    flip: bool,
    clip: bool,
    step_w: float,
    step_h: float,
    offset: float,
    min_max_aspect_ratios_order: bool,
) -> tuple[Tensor, Tensor]:
    """SSD's default boxes for each cell, [height, width, boxes, 4], and their variances."""
    ratios = [1.0]
    for ratio in aspect_ratios:
        if all(abs(ratio - seen) >= 1e-6 for seen in ratios):
            ratios += [ratio, 1 / ratio] if flip else [ratio]
    shapes = []
    for index, size in enumerate(min_sizes):
        own = [(size * math.sqrt(ratio), size / math.sqrt(ratio)) for ratio in ratios]
        larger = [(math.sqrt(size * max_sizes[index]),) * 2] if max_sizes else []
        shapes += own[:1] + larger + own[1:] if min_max_aspect_ratios_order else own + larger
    corners, shape = [], (*input.dims[2:], len(shapes))
    for sign in (-0.5, 0.5):
        for side, step in enumerate((step_w, step_h)):
            cells, pixels = input.dims[3 - side], image.dims[3 - side]
            center = _line(cells, input, 1 + side) + offset
            center = center * step / pixels if step_w and step_h else center / cells
            corners.append(expand(center + _numbers([x[side] * sign for x in shapes], input) / pixels, shape=shape))
    boxes = stack(*corners, axis=3)
    return ew.clamp(boxes, 0, 1) if clip else boxes, expand(_numbers(variances, input), shape=boxes.dims)


def _halves(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return narrow(boxes, boxes.ndim - 1, 0, 2), narrow(boxes, boxes.ndim - 1, 2, 2)


@composite(fuse=False)
def box_coder(
    prior_box: Tensor,
    prior_box_var: Tensor | None,
    target_box: Tensor,
    *,
    code_type: str,
    box_normalized: bool,
    axis: int,
    variance: Floats,
) -> Tensor:
    """Boxes as offsets from prior boxes, or back."""
    edge, spread = 0 if box_normalized else 1, prior_box_var
    if spread is None:
        spread = expand(_numbers(variance or (1,) * 4, prior_box), shape=prior_box.dims)
    if code_type == "decode_center_size" and axis == 1:
        prior_box, spread = unsqueeze(prior_box, axis=(1,)), unsqueeze(spread, axis=(1,))
    low, high = _halves(prior_box)
    size = high - low + edge
    if code_type == "encode_center_size":
        start, end = _halves(unsqueeze(target_box, axis=(1,)))
        moved = ((start + end) / 2 - (low + size / 2)) / size
        return concat(moved, ew.log(ew.abs((end - start + edge) / size)), axis=2) / spread
    moved, grown = _halves(target_box * spread)
    center, half = moved * size + low + size / 2, ew.exp(grown) * size / 2
    return concat(center - half, center + half - edge, axis=2)


@composite(fuse=False)
def deformable_conv(
    x: Tensor,
    offset: Tensor,
    filter: Tensor,
    mask: Tensor | None,
    *,
    strides: Ints,
    paddings: Ints,
    dilations: Ints,
    deformable_groups: int,
    groups: int,
    im2col_step: int,
) -> Tensor:
    """A convolution whose taps are each moved by an offset, and weighted by a mask."""
    (batch, channels, *image), (outputs, _, *window) = x.dims, filter.dims
    offset = ew.widened(offset)  # a narrow float cannot tell apart the places in a large image
    sizes = output_sizes(
        "deformable_conv", tuple(image), tuple(window), strides, tuple(zip(paddings, paddings)), dilations
    )
    if min(groups, deformable_groups) < 1:
        raise ValueError(
            f"deform_conv2d: groups ({groups}) and deformable_groups ({deformable_groups}) must be positive"
        )
    sets, taps, pixels = batch * deformable_groups, math.prod(window), math.prod(sizes)
    grid = []
    for side, moved in enumerate(unbind(reshape(offset, shape=(sets, *window, 2, *sizes)), axis=3)):
        start = _line(sizes[side], offset, 1 - side) * strides[side] - paddings[side]
        grid.append(
            ((start + _line(window[side], offset, 3 - side) * dilations[side] + moved) * 2 + 1) / image[side] - 1
        )
    columns = grid_sample(
        reshape(x, shape=(sets, channels // deformable_groups, *image)),
        reshape(stack(*grid[::-1], axis=5), shape=(sets, taps, pixels, 2)),
        mode="bilinear",
        padding_mode="zeros",
        align_corners=False,
    )
    if mask is not None:
        columns = columns * reshape(mask, shape=(sets, 1, taps, pixels))
    inner = channels // groups * taps
    product = gemm(
        reshape(filter, shape=(groups, outputs // groups, inner)),
        reshape(columns, shape=(batch, groups, inner, pixels)),
    )
    return reshape(product, shape=(batch, outputs, *sizes))


@primitive(widen=True)
def generate_proposals(
    scores: Spec,
    bbox_deltas: Spec,
    im_shape: Spec,
    anchors: Spec,
    variances: Spec,
    *,
    pre_nms_top_n: int,
    post_nms_top_n: int,
    nms_thresh: float,
    min_size: float,
    eta: float,
    pixel_offset: bool,
) -> list[Spec]:
    """A region proposal network's best boxes, their scores, and how many each image has.

    A third column of `im_shape` is the factor by which each image was resized. `min_size` is measured before that.
    """
    count = unknown()
    return [Spec((count, 4), scores.dtype), Spec((count, 1), scores.dtype), Spec(scores.shape[:1], dtypes.int32)]


@generate_proposals.kernel
def _proposals_numpy(scores: Any, deltas: Any, im_shape: Any, anchors: Any, variances: Any, **limits: Any) -> Any:
    edge, found = int(limits["pixel_offset"]), []
    for score, delta, info in zip(np.moveaxis(scores, 1, -1), np.moveaxis(deltas, 1, -1), im_shape):
        image, zoom = info[1::-1], info[2] if len(info) == 3 else 1
        order = best_first(score.ravel(), limits["pre_nms_top_n"] or -1)
        anchor, moved = anchors.reshape(-1, 4)[order], delta.reshape(-1, 4)[order] * variances.reshape(-1, 4)[order]
        size = anchor[:, 2:] - anchor[:, :2] + edge
        center = anchor[:, :2] + size / 2 + moved[:, :2] * size
        half = np.exp(np.minimum(moved[:, 2:], math.log(1000 / 16))) * size / 2
        low, high = (np.clip(corner, 0, image - edge) for corner in (center - half, center + half - edge))
        large = ((high - low) / zoom + edge >= max(limits["min_size"], 1)) & (
            ((low + high + 1) / 2 <= image) | (not edge)
        )
        rows = np.column_stack([low, high, score.ravel()[order]])[large.all(1)]
        if limits["nms_thresh"] > 0:
            most = limits["post_nms_top_n"] if limits["post_nms_top_n"] > 0 else None
            rows = rows[survivors(rows[:, :4], limits["nms_thresh"], not edge, limits["eta"])[:most]]
        found.append(rows if len(rows) else np.zeros((1, 5)))
    rows = np.concatenate(found)
    return rows[:, :4], rows[:, 4:], np.array([len(part) for part in found])


@primitive(widen=True)
def fpn_levels(
    boxes: Spec, counts: Spec | None, *, levels: int, scale: float, offset: int, pixel_offset: bool
) -> list[Spec]:
    """Sort boxes by size into `levels`: each level's boxes, its count for each image, and where each box went."""
    each = Spec(counts.shape if counts else (1,), dtypes.int32)
    sorted_boxes = [Spec((unknown(), 4), boxes.dtype) for _ in range(levels)]
    return [*sorted_boxes, *[each] * levels, Spec((boxes.shape[0], 1), dtypes.int32)]


@fpn_levels.kernel
def _fpn_levels_numpy(
    boxes: np.ndarray, counts: Any, *, levels: int, scale: float, offset: int, pixel_offset: bool
) -> Any:
    sides = boxes[:, 2:] - boxes[:, :2]
    area = np.where((sides < 0).any(1), 0, (sides + pixel_offset).prod(1))
    level = np.clip(np.floor(np.log2(np.sqrt(area) / scale + 1e-6) + offset), 0, levels - 1)
    counts = [len(boxes)] if counts is None else counts
    image, chosen = np.repeat(np.arange(len(counts)), counts), [level == each for each in range(levels)]
    places = np.argsort(np.argsort(level, kind="stable"))[:, None]
    return *[boxes[own] for own in chosen], *[np.bincount(image[own], minlength=len(counts)) for own in chosen], places
