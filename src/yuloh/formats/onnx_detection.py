"""The ops of detectors as ONNX ops."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.sizes import minimum, unknown
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.formats.export import Ref, Results, Rules
from yuloh.ops import elementwise as ew
from yuloh.ops import indexing, reduce, search
from yuloh.ops import movement as mv
from yuloh.ops.creation import filled, full, iota
from yuloh.ops.lookup import take
from yuloh.ops.scan import cumsum

if TYPE_CHECKING:
    from yuloh.formats.onnx_writer import OnnxWriter as Writer

RULES = Rules()


def _owners(counts: Tensor, total: Any) -> Tensor:
    """For each of `total` items, which of the consecutive groups of `counts` it is in."""
    ends = cumsum(ew.to(counts, dtypes.int64), axis=0, exclusive=False, reverse=False)
    return reduce.sum(indexing.positions_along((total, 1), 0) >= ends, axis=(1,), keepdim=False)


@RULES.on("roi_align")
def _roi_align(w: Writer, name: str, results: Results, x: Ref, boxes: Ref, counts: Ref | None, **grid: Any) -> Ref:
    def images(counts: Tensor | None) -> Tensor:
        count = boxes.spec.shape[0]
        return full(shape=(count,), value=0, dtype=dtypes.int64) if counts is None else _owners(counts, count)

    w.opset = max(w.opset, 16)
    return w.node(
        "RoiAlign",
        results[0],
        x,
        boxes,
        *w.inline(images, counts),
        output_height=grid["pooled_height"],
        output_width=grid["pooled_width"],
        sampling_ratio=max(grid["sampling_ratio"], 0),
        spatial_scale=float(grid["spatial_scale"]),
        coordinate_transformation_mode="half_pixel" if grid["aligned"] else "output_half_pixel",
    )


@RULES.on("nms")
def _nms(w: Writer, name: str, results: Results, boxes: Ref, *, threshold: float) -> Any:
    count = boxes.spec.shape[0]
    (scores,) = w.inline(lambda: mv.reshape(count - iota(size=count, dtype=dtypes.float32), shape=(1, 1, count)))
    batch = w.apply(mv.unsqueeze, w.cast(boxes, dtypes.float32), axis=(0,))
    found = Spec((*results[0].shape, 3), dtypes.int64)
    rows = w.node("NonMaxSuppression", found, batch, scores, w.sizes((count,)), np.array([threshold], np.float32))
    return w.node("Gather", results[0], rows, np.array(2, np.int64), axis=1)


@RULES.on("multiclass_nms3")
def _multiclass_nms(w: Writer, name: str, results: Results, boxes: Ref, scores: Ref, counts: Any, **limits: Any) -> Any:
    if scores.ndim != 3 or limits["nms_eta"] != 1:
        return None
    images, _, count = scores.spec.shape

    def candidates(boxes: Tensor, scores: Tensor) -> list[Tensor]:
        if limits["nms_top_k"] >= 0:
            best, places = search.topk(scores, k=minimum(limits["nms_top_k"], count), axis=2, largest=True)
            scores = indexing.put_along_axis(
                filled(scores, -math.inf), places, best, axis=2, reduce="assign", include_self=True
            )
        scores = ew.where(
            ew.equal(indexing.positions_along(scores.dims, 1), limits["background_label"]), -math.inf, scores
        )
        if not limits["normalized"]:
            boxes = boxes + iota(size=4, dtype=dtypes.int64) // 2
        return [ew.to(x, dtypes.float32) for x in (boxes, scores)]

    def detections(boxes: Tensor, scores: Tensor, found: Tensor) -> list[Tensor]:
        image, label, box = mv.unbind(found, axis=1)
        score = indexing.take_at(scores, image, label, box, axis=0, name=name)
        member = ew.equal(mv.unsqueeze(image, axis=(1,)), iota(size=images, dtype=dtypes.int64))
        if limits["keep_top_k"] >= 0:
            order = search.sort_order(score, axis=0, descending=True)
            ranked = ew.to(take(member, order, axis=0), dtypes.int64)
            rank = reduce.sum(cumsum(ranked, axis=0, exclusive=True, reverse=False) * ranked, axis=(1,), keepdim=False)
            rank = indexing.put_at(rank, rank, order, axis=0, combine="assign", name=name)
            kept = indexing.true_positions(rank < limits["keep_top_k"])
            image, label, box, score, member = (take(x, kept, axis=0) for x in (image, label, box, score, member))
        first = mv.stack(ew.to(label, score.dtype), score, axis=1)
        rows = mv.concat(first, indexing.take_at(boxes, image, box, axis=0, name=name), axis=1)
        counted = mv.unsqueeze(image * count + box, axis=(1,)), reduce.sum(member, axis=(0,), keepdim=False)
        return [rows, *[ew.to(x, dtypes.int32) for x in counted]]

    thresholds = [np.array([limits[key]], np.float32) for key in ("nms_threshold", "score_threshold")]
    operands = [*w.inline(candidates, boxes, scores), w.sizes((count,)), *thresholds]
    return w.inline(
        detections, boxes, scores, w.node("NonMaxSuppression", Spec((unknown(), 3), dtypes.int64), *operands)
    )
