"""Boxes: SSD (Liu et al., 2016), and the older forms of `paddle.vision.ops`. Each image's boxes are a LoD sequence."""

from __future__ import annotations

from typing import Any

import numpy as np

import paddle
from paddle.nn import functional as F
from paddle.static.input import current_builder
from paddle.static.nn.common import conv2d, layer
from paddle.static.nn.sequence_lod import with_lod
from paddle.vision import ops as vision
from yuloh.core import dtypes
from yuloh.core.op import primitive
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import detection, sequence
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import from_sizes, iota

Name = str | None
_VARIANCE = [0.1, 0.1, 0.2, 0.2]
_NO_OVERLAP = 1e-6


def _counts(x: Tensor) -> Tensor:
    """How many rows of `x` each image has. With no sequences, there is one image."""
    levels = current_builder("detection").lod_of(x)
    return levels[-1] if levels else from_sizes(sizes=x.dims[:1], shape=(1,))


def prior_box(
    input: Tensor,
    image: Tensor,
    min_sizes: Any,
    max_sizes: Any = None,
    aspect_ratios: Any = (1.0,),
    variance: Any = _VARIANCE,
    flip: bool = False,
    clip: bool = False,
    steps: Any = (0.0, 0.0),
    offset: float = 0.5,
    name: Name = None,
    min_max_aspect_ratios_order: bool = False,
) -> tuple[Tensor, Tensor]:
    sizes = min_sizes, max_sizes, aspect_ratios, variance
    return vision.prior_box(input, image, *sizes, flip, clip, steps, offset, min_max_aspect_ratios_order)


def box_coder(
    prior_box: Tensor,
    prior_box_var: Any,
    target_box: Tensor,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    name: Name = None,
    axis: int = 0,
) -> Tensor:
    return vision.box_coder(prior_box, prior_box_var, target_box, code_type, box_normalized, axis)


def roi_align(
    input: Tensor,
    rois: Tensor,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    name: Name = None,
    rois_lod: Tensor | None = None,
) -> Tensor:
    counts = _counts(rois) if rois_lod is None else rois_lod.diff()
    size = pooled_height, pooled_width
    return vision.roi_align(input, rois, counts.astype("int32"), size, spatial_scale, sampling_ratio, aligned=False)


def iou_similarity(x: Tensor, y: Tensor, box_normalized: bool = True, name: Name = None) -> Tensor:
    """The intersection over union of each box of `x` with each of `y`."""
    edge, x = 0 if box_normalized else 1, x.unsqueeze(1)
    shared = (ew.minimum(x[..., 2:], y[:, 2:]) - ew.maximum(x[..., :2], y[:, :2]) + edge).clip(0).prod(-1)
    first, second = ((boxes[..., 2:] - boxes[..., :2] + edge).prod(-1) for boxes in (x, y))
    return shared / (first + second - shared + 1e-10)


@primitive(widen=True)
def match_boxes(overlaps: Spec, counts: Spec, *, threshold: float) -> list[Spec]:
    """For each image and prior: which of the image's boxes it matches, or -1, and their overlap."""
    shape = (counts.shape[0], overlaps.shape[1])
    return [Spec(shape, dtypes.int32), Spec(shape, overlaps.dtype)]


@match_boxes.kernel
def _match_boxes_numpy(overlaps: np.ndarray, counts: np.ndarray, *, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """The best pairs first, each box once. Then each other prior takes its best box, if that reaches `threshold`."""
    matches, found = np.full((len(counts), overlaps.shape[1]), -1), np.zeros((len(counts), overlaps.shape[1]))
    for image, table in enumerate(np.split(overlaps, counts.cumsum()[:-1])):
        if not table.size:
            continue
        match, left = np.where(table.max(0) >= max(threshold, _NO_OVERLAP), table.argmax(0), -1), table.copy()
        while left.max() >= _NO_OVERLAP:
            prior, box = divmod(int(left.T.argmax()), len(left))
            match[prior], left[box], left[:, prior] = box, 0, 0
        matches[image], found[image] = match, np.where(match >= 0, table[match, np.arange(len(match))], 0)
    return matches, found


def bipartite_match(
    dist_matrix: Tensor, match_type: str | None = None, dist_threshold: float | None = None, name: Name = None
) -> tuple[Tensor, Tensor]:
    """For each image and column, its row or -1, and their value. With "per_prediction", a row may match several."""
    if match_type not in (None, "bipartite", "per_prediction"):
        raise ValueError(f"bipartite_match: match_type must be 'bipartite' or 'per_prediction', not {match_type!r}")
    threshold = np.inf if match_type != "per_prediction" else 0.5 if dist_threshold is None else dist_threshold
    return tuple(match_boxes(dist_matrix.detach(), _counts(dist_matrix), threshold=threshold))


def target_assign(
    input: Tensor,
    matched_indices: Tensor,
    negative_indices: Tensor | None = None,
    mismatch_value: Any = None,
    name: Name = None,
) -> tuple[Tensor, Tensor]:
    """For each image and prior, the target of its box in `input` [boxes, priors or 1, size], and a weight of 1 or 0."""
    images, priors = matched_indices.dims
    rows = (sequence.starts_of(_counts(input)).unsqueeze(1) + matched_indices) * input.dims[1]
    places, is_matched = rows + iota(size=priors, dtype=dtypes.int64) % input.dims[1], matched_indices >= 0
    counts = is_matched
    if negative_indices is not None:
        owners = sequence.row_places(_counts(negative_indices), rows=negative_indices.dims[0])[0]
        chosen = paddle.stack([owners, negative_indices.flatten().astype("int64")], 1)
        is_negative = paddle.zeros([images, priors]).scatter_nd_add(chosen, paddle.ones_like(owners, "float32")) > 0
        is_matched, counts = is_matched & ~is_negative, is_matched | is_negative
    targets = sequence.rows_at(input.flatten(0, 1), places, is_matched, mismatch_value or 0)
    return targets, counts.astype("float32").unsqueeze(2)


def ssd_loss(
    location: Tensor,
    confidence: Tensor,
    gt_box: Tensor,
    gt_label: Tensor,
    prior_box: Tensor,
    prior_box_var: Any = None,
    background_label: int = 0,
    overlap_threshold: float = 0.5,
    neg_pos_ratio: float = 3.0,
    neg_overlap: float = 0.5,
    loc_loss_weight: float = 1.0,
    conf_loss_weight: float = 1.0,
    match_type: str = "per_prediction",
    mining_type: str = "max_negative",
    normalize: bool = True,
    sample_size: int | None = None,
) -> Tensor:
    """Each image's loss, [images, 1]: of the priors that match a box, and of the worst of the others."""
    if mining_type != "max_negative" or sample_size is not None:
        raise ValueError("ssd_loss: mining_type must be 'max_negative', which takes no sample_size")
    matches, overlaps = bipartite_match(iou_similarity(gt_box, prior_box), match_type, overlap_threshold)
    labels = target_assign(gt_label.reshape([gt_label.dims[0], 1, 1]), matches, None, background_label)[0]
    boxes = target_assign(box_coder(prior_box, prior_box_var, gt_box), matches)[0].detach()
    mistaken = F.cross_entropy(confidence, labels.astype("int64"), reduction="none").squeeze(2)
    misplaced = F.smooth_l1_loss(location, boxes, "none").sum(2)

    is_positive, is_candidate = matches >= 0, (matches < 0) & (overlaps < neg_overlap)
    positives = is_positive.astype(location.dtype).sum(1, keepdim=True)
    ranks = ew.where(is_candidate, mistaken.detach(), -1).argsort(1, descending=True).argsort(1)
    is_negative = is_candidate & (ranks.astype(location.dtype) < (positives * neg_pos_ratio).floor())
    losses = ew.where(is_positive | is_negative, mistaken * conf_loss_weight, 0)
    total = (losses + ew.where(is_positive, misplaced * loc_loss_weight, 0)).sum(1, keepdim=True)
    return total / positives.sum().clip(1) if normalize else total


@layer
def multi_box_head(
    inputs: list[Tensor],
    image: Tensor,
    base_size: int,
    num_classes: int,
    aspect_ratios: Any,
    min_ratio: int | None = None,
    max_ratio: int | None = None,
    min_sizes: Any = None,
    max_sizes: Any = None,
    steps: Any = None,
    step_w: Any = None,
    step_h: Any = None,
    offset: float = 0.5,
    variance: Any = _VARIANCE,
    flip: bool = True,
    clip: bool = False,
    kernel_size: int = 1,
    pad: int = 0,
    stride: int = 1,
    name: Name = None,
    min_max_aspect_ratios_order: bool = False,
) -> tuple[Tensor, ...]:
    """Predicted offsets and class scores for the priors of each feature map; those priors; and their variances."""
    if min_sizes is None:
        if len(inputs) < 3 or min_ratio is None or max_ratio is None:
            raise ValueError("multi_box_head: needs min_sizes and max_sizes, or ratios and three or more inputs")
        gap = (max_ratio - min_ratio) // (len(inputs) - 2)
        spans = [(10, 20), *[(low, low + gap) for low in range(min_ratio, max_ratio + 1, gap)]]
        min_sizes, max_sizes = ([base_size * percent / 100 for percent in side] for side in zip(*spans))
    widths, heights = (steps or given or [0.0] * len(inputs) for given in (step_w, step_h))
    parts = []
    for level, x in enumerate(inputs):
        sizes = min_sizes[level], max_sizes[level], aspect_ratios[level], variance
        placing = (widths[level], heights[level]), offset, None, min_max_aspect_ratios_order
        priors = prior_box(x, image, *sizes, flip, clip, *placing)
        heads = [
            conv2d(x, priors[0].dims[2] * width, kernel_size, stride, pad).moveaxis(1, 3).reshape([0, -1, width])
            for width in (4, num_classes)
        ]
        parts.append([*heads, *[table.detach().flatten(0, 2) for table in priors]])
    return tuple(paddle.concat(part, -2) for part in zip(*parts))


def _suppressed(bboxes: Tensor, scores: Tensor, **limits: Any) -> tuple[Tensor, Tensor]:
    counts = None if scores.ndim == 3 else _counts(bboxes).astype("int32")
    rows, places, found = detection.multiclass_nms3(bboxes.detach(), scores.detach(), counts, **limits)
    return with_lod(rows, found.astype("int64")), with_lod(places, found.astype("int64"))


def multiclass_nms(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = 0,
    name: Name = None,
) -> Tensor:
    """For each image, a sequence of rows [class, score, *box]."""
    limits = {"score_threshold": score_threshold, "nms_top_k": nms_top_k, "keep_top_k": keep_top_k}
    limits |= {"nms_threshold": nms_threshold, "normalized": normalized, "nms_eta": nms_eta}
    return _suppressed(bboxes, scores, **limits, background_label=background_label)[0]


def detection_output(
    loc: Tensor,
    scores: Tensor,
    prior_box: Tensor,
    prior_box_var: Any,
    background_label: int = 0,
    nms_threshold: float = 0.3,
    nms_top_k: int = 400,
    keep_top_k: int = 200,
    score_threshold: float = 0.01,
    nms_eta: float = 1.0,
    return_index: bool = False,
) -> Any:
    """`multiclass_nms` of the decoded boxes, and with `return_index` the position of each among all the priors."""
    limits = {"score_threshold": score_threshold, "nms_top_k": nms_top_k, "keep_top_k": keep_top_k}
    limits |= {"nms_threshold": nms_threshold, "normalized": True, "nms_eta": nms_eta}
    boxes = box_coder(prior_box, prior_box_var, loc, "decode_center_size")
    found = _suppressed(boxes, F.softmax(scores).transpose([0, 2, 1]), **limits, background_label=background_label)
    return found if return_index else found[0]
