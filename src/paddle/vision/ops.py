"""Ops for detection."""

from __future__ import annotations

from collections.abc import Sequence

from yuloh.core.tensor import Tensor
from yuloh.ops import detection, indexing, search
from yuloh.ops.movement import concat

__all__ = ["nms"]


def _best_first(scores: Tensor) -> Tensor:
    return search.argsort(scores, axis=0, descending=True)[1]


def _rows(x: Tensor, positions: Tensor) -> Tensor:
    return indexing.gather(x, positions, axis=0)


def nms(
    boxes: Tensor,
    iou_threshold: float = 0.3,
    scores: Tensor | None = None,
    category_idxs: Tensor | None = None,
    categories: Sequence[int] | None = None,
    top_k: int | None = None,
) -> Tensor:
    """The positions of the boxes that no better box of their category overlaps too much, best first.

    Without `scores`, earlier boxes are better.

    >>> boxes = paddle.to_tensor([[0.0, 0, 2, 2], [0, 0, 2, 1.9], [5, 5, 6, 6]])
    >>> paddle.vision.ops.nms(boxes, 0.5, scores=paddle.to_tensor([0.2, 0.9, 0.5])).tolist()
    [1, 2]
    """
    if scores is None:
        return detection.nms(boxes, threshold=iou_threshold)[:top_k]
    if category_idxs is None:
        order = _best_first(scores)
        return _rows(order, nms(_rows(boxes, order), iou_threshold))[:top_k]
    if categories is None:
        raise ValueError("nms: with category_idxs, categories must list the categories to keep")
    groups = [indexing.true_positions(category_idxs == category) for category in categories]
    kept = concat(*[_rows(own, nms(_rows(boxes, own), iou_threshold, _rows(scores, own))) for own in groups], axis=0)
    return _rows(kept, _best_first(_rows(scores, kept)))[:top_k]
