"""The ops of R-CNN in Paddle 1, where each image's boxes are a LoD sequence, and a box includes its last pixel."""

from __future__ import annotations

import math
from typing import Any

import paddle
from yuloh.core.dtypes import int32, int64
from yuloh.core.tensor import Tensor
from yuloh.formats import dialect, legacy_ops
from yuloh.formats.legacy_ops import Attrs, Slots
from yuloh.formats.program import LENGTHS
from yuloh.ops import boxes as ops
from yuloh.ops import elementwise as ew
from yuloh.ops import sequence
from yuloh.ops.creation import constant, from_sizes, iota
from yuloh.ops.lookup import untake


def _counts(inputs: Slots, slot: str) -> Tensor:
    """How many rows each image has. With no sequences, there is one image."""
    return (
        inputs[slot + LENGTHS][0]
        if slot + LENGTHS in inputs
        else from_sizes(sizes=inputs[slot][0].dims[:1], shape=(1,))
    )


def _images(rows: Tensor, counts: Tensor) -> Tensor:
    return sequence.row_places(counts.astype(int64), rows=rows.dims[0])[0]


def _nearest(value: float) -> int:
    return math.floor(value + 0.5)


@dialect.reads("anchor_generator")
def _anchors(input: Tensor, anchor_sizes: Any, aspect_ratios: Any, variances: Any, stride: Any, offset: float) -> Any:
    """Each anchor has the rounded shape of a cell's area at its ratio, scaled to its size."""
    corners = []
    for ratio in aspect_ratios:
        width = _nearest(math.sqrt(stride[0] * stride[1] / ratio))
        for size in anchor_sizes:
            half = [(size / step * side - 1) / 2 for step, side in zip(stride, (width, _nearest(width * ratio)))]
            corners.append([-half[0], -half[1], *half])
    rows, columns = (
        iota(size=cells, dtype=input.dtype) * step + offset * (step - 1)
        for cells, step in zip(input.dims[2:], stride[::-1])
    )
    down, across = paddle.meshgrid(rows, columns)
    anchors = paddle.stack([across, down, across, down], 2).unsqueeze(2) + constant(corners, input.dtype)
    return anchors, constant(variances, input.dtype).expand(anchors.dims)


@legacy_ops.rule("generate_proposals")
def _proposals(inputs: Slots, attrs: Attrs) -> Slots:
    operands = [inputs[slot][0] for slot in ("Scores", "BboxDeltas", "ImInfo", "Anchors", "Variances")]
    limits = {name: attrs[name] for name in ("nms_thresh", "min_size", "eta")}
    limits |= {f"{when}_nms_top_n": attrs[f"{when}_nms_topN"] for when in ("pre", "post")}
    rois, scores, counts = ops.generate_proposals(*map(ew.detach, operands), pixel_offset=True, **limits)
    lengths = [counts.astype(int64)]
    return {
        "RpnRois": [rois],
        "RpnRoiProbs": [scores],
        "RpnRoisNum": [counts],
        "RpnRoisLod": [lengths[0].cumsum()],
        f"RpnRois{LENGTHS}": lengths,
        f"RpnRoiProbs{LENGTHS}": lengths,
    }


@legacy_ops.rule("roi_align", "roi_pool", "psroi_pool")
def _count_rois(inputs: Slots, attrs: Attrs) -> None:
    if inputs.get("RoisLod"):
        inputs["RoisNum"] = [inputs["RoisLod"][0].diff().astype(int32)]
    elif not inputs.get("RoisNum") and f"ROIs{LENGTHS}" in inputs:
        inputs["RoisNum"] = [inputs[f"ROIs{LENGTHS}"][0].astype(int32)]


@legacy_ops.rule("multiclass_nms", "multiclass_nms2")
def _suppress(inputs: Slots, attrs: Attrs) -> Slots:
    if f"BBoxes{LENGTHS}" in inputs and inputs["Scores"][0].ndim == 2:
        inputs["RoisNum"] = [inputs[f"BBoxes{LENGTHS}"][0].astype(int32)]
    found = legacy_ops.call("multiclass_nms3", inputs, attrs)
    return found | {slot + LENGTHS: [found["NmsRoisNum"][0].astype(int64)] for slot in ("Out", "Index")}


@legacy_ops.rule("box_clip", needs="gather")
def _clip(inputs: Slots, attrs: Attrs) -> Slots:
    """To the image as it was before it was resized."""
    (boxes,), (info,) = inputs["Input"], inputs["ImInfo"]
    last = ((info[:, :2] / info[:, 2:] + 0.5).floor() - 1).flip(1).tile([1, boxes.dims[-1] // 2])
    bounds = last.index_select(_images(boxes, _counts(inputs, "Input")))
    return {"Output": [ew.minimum(boxes, bounds.unsqueeze(list(range(1, boxes.ndim - 1)))).clip(0)]}


@legacy_ops.rule("box_decoder_and_assign", needs="gather")
def _decode_and_assign(inputs: Slots, attrs: Attrs) -> Slots:
    """Each prior moved by the offsets of every class; and by those of its best class other than the background."""
    priors, variances, offsets, scores = (inputs[x][0] for x in ("PriorBox", "PriorBoxVar", "TargetBox", "BoxScore"))
    moves = offsets.reshape([*scores.dims, 4]) * variances.flatten()[:4]
    sizes = (priors[:, 2:] - priors[:, :2] + 1).unsqueeze(1)
    centers = priors[:, :2].unsqueeze(1) + sizes / 2 + moves[..., :2] * sizes
    halves = moves[..., 2:].clip(max=attrs["box_clip"]).exp() * sizes / 2
    boxes = paddle.concat([centers - halves, centers + halves - 1], 2)
    best = boxes.take_along_axis(scores[:, 1:].argmax(1)[:, None, None] + 1, 1).squeeze(1)
    return {"DecodeBox": [boxes.flatten(1)], "OutputAssignBox": [best]}


@legacy_ops.rule("distribute_fpn_proposals")
def _distribute(inputs: Slots, attrs: Attrs) -> Slots | None:
    attrs.setdefault("pixel_offset", True)
    if inputs.get("RoisNum") or f"FpnRois{LENGTHS}" not in inputs:
        return None
    counted = {"FpnRois": inputs["FpnRois"], "RoisNum": [inputs[f"FpnRois{LENGTHS}"][0].astype(int32)]}
    found = legacy_ops.call("distribute_fpn_proposals", counted, attrs)
    lengths = [counts.astype(int64) for counts in found["MultiLevelRoIsNum"]]
    return found | {f"MultiFpnRois{LENGTHS}": lengths, f"RestoreIndex{LENGTHS}": [None]}


@legacy_ops.rule("collect_fpn_proposals", needs="gather")
def _collect(inputs: Slots, attrs: Attrs) -> Slots:
    """The best boxes of all levels and all images, by image and then by score."""
    levels = inputs["MultiLevelRois"]
    counts = inputs.get("MultiLevelRoIsNum") or inputs.get(f"MultiLevelRois{LENGTHS}") or []
    if len(counts) != len(levels) or any(each is None for each in counts):
        raise ValueError("the boxes of each level must be sequences, or come with their counts")
    images = paddle.concat([_images(rois, each) for rois, each in zip(levels, counts)])
    best = (-paddle.concat(inputs["MultiLevelScores"]).flatten()).argsort(stable=True)[: attrs["post_nms_topN"]]
    images = images.index_select(best)
    rois = paddle.concat(levels).index_select(best.index_select(images.argsort(stable=True)))
    lengths = untake(paddle.ones_like(images), images, axis=0, size=counts[0].dims[0])
    return {"FpnRois": [rois], "RoisNum": [lengths.astype(int32)], f"FpnRois{LENGTHS}": [lengths]}


legacy_ops.ON_SEQUENCES.update(("box_clip", "collect_fpn_proposals"))
