"""Choosing among overlapping boxes. Each box is [left, top, right, bottom]."""

from __future__ import annotations

from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.op import primitive
from yuloh.core.sizes import provably_unequal, unknown
from yuloh.core.spec import Spec


def overlaps(boxes: np.ndarray, others: np.ndarray, normalized: bool) -> np.ndarray:
    """Intersection over union, broadcast. Unless `normalized`, coordinates are pixels that belong to the box."""
    edge = 0 if normalized else 1

    def area(sides: np.ndarray) -> np.ndarray:
        return np.where((sides < 0).any(-1), 0, (sides + edge).prod(-1))

    shared = area(np.minimum(boxes[..., 2:], others[..., 2:]) - np.maximum(boxes[..., :2], others[..., :2]))
    union = area(boxes[..., 2:] - boxes[..., :2]) + area(others[..., 2:] - others[..., :2]) - shared
    return np.where(shared > 0, shared / union, 0)


def survivors(boxes: np.ndarray, threshold: float, normalized: bool = True, eta: float = 1.0) -> np.ndarray:
    """The positions of the boxes that overlap no earlier survivor by more than `threshold`."""
    kept, left, worst = [], np.arange(len(boxes)), np.zeros(len(boxes))
    while left.size:
        kept.append(left[0])
        left, worst = left[1:], np.maximum(worst[1:], overlaps(boxes[left[0]], boxes[left[1:]], normalized))
        if eta < 1 and threshold > 0.5:
            threshold *= eta
        left, worst = left[worst <= threshold], worst[worst <= threshold]
    return np.array(kept, np.int64)


def best_first(scores: np.ndarray, count: int, above: float = -np.inf) -> np.ndarray:
    """The positions of the `count` best scores, or of all if it is negative."""
    chosen = np.flatnonzero(scores > above)
    return chosen[np.argsort(-scores[chosen], kind="stable")][: count if count >= 0 else None]


@primitive(widen=True)
def nms(x: Spec, *, threshold: float) -> Spec:
    """Non-maximum suppression of boxes that come best first."""
    if x.ndim != 2 or provably_unequal(x.shape[1], 4):
        raise ValueError(f"nms: boxes must have shape [count, 4], not {list(x.shape)}")
    return Spec((unknown(),), dtypes.int64)


nms.kernel(survivors)


def _detections(name: str, boxes: Spec, scores: Spec, images: Any) -> list[Spec]:
    """Rows of [class, score, *box]; the position of each box among all; and how many rows each image has."""
    if boxes.ndim != 3 or provably_unequal(boxes.shape[2], 4) or scores.ndim not in (2, 3):
        raise ValueError(f"{name}: boxes {list(boxes.shape)} and scores {list(scores.shape)} do not belong together")
    count = unknown()
    return [Spec((count, 6), boxes.dtype), Spec((count, 1), dtypes.int32), Spec((images,), dtypes.int32)]


def _joined(found: list[np.ndarray]) -> tuple[np.ndarray, ...]:
    """From each image's rows of [class, score, *box, position]."""
    rows = np.concatenate([np.empty((0, 7)), *found])
    return rows[:, :6], rows[:, 6:], np.array([len(part) for part in found])


def _rows(label: Any, scores: np.ndarray, boxes: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return np.column_stack([np.full(len(scores), label), scores, boxes, positions])


@primitive(widen=True)
def multiclass_nms3(
    bboxes: Spec,
    scores: Spec,
    rois_num: Spec | None,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float,
    normalized: bool,
    nms_eta: float,
    background_label: Any,
) -> list[Spec]:
    """Scores are [image, class, box] for boxes [image, box, 4], or [box, class] for boxes [box, class, 4]."""
    images = scores.shape[0] if scores.ndim == 3 else rois_num.shape[0] if rois_num else 1
    return _detections("multiclass_nms", bboxes, scores, images)


@multiclass_nms3.kernel
def _multiclass_nms_numpy(bboxes: np.ndarray, scores: np.ndarray, rois_num: Any, **limits: Any) -> Any:
    if scores.ndim == 3:
        positions = np.broadcast_to(
            np.arange(bboxes[..., 0].size).reshape(len(bboxes), 1, bboxes.shape[1]), scores.shape
        )
        images = list(zip(scores, positions))
    else:
        cuts: Any = [] if rois_num is None else np.cumsum(rois_num)[:-1]
        images = list(zip(*[np.split(x.T, cuts, 1) for x in (scores, np.arange(scores.size).reshape(scores.shape))]))
    every, found = bboxes.reshape(-1, 4), []
    for by_class, positions in images:
        parts = [np.empty((0, 7))]
        for label in np.flatnonzero((by_class > limits["score_threshold"]).any(1)):
            if label != limits["background_label"]:
                order = best_first(by_class[label], limits["nms_top_k"], limits["score_threshold"])
                boxes = every[positions[label, order]]
                kept = order[survivors(boxes, limits["nms_threshold"], limits["normalized"], limits["nms_eta"])]
                kept = kept if scores.ndim == 3 else np.sort(kept)
                parts.append(_rows(label, by_class[label, kept], every[positions[label, kept]], positions[label, kept]))
        rows = np.concatenate(parts)
        found.append(rows[np.sort(best_first(rows[:, 1], limits["keep_top_k"]))])
    return _joined(found)


@primitive(widen=True)
def matrix_nms(
    bboxes: Spec,
    scores: Spec,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    post_threshold: float,
    use_gaussian: bool,
    gaussian_sigma: float,
    background_label: Any,
    normalized: bool,
) -> list[Spec]:
    """Lowers the score of a box that overlaps better ones, instead of dropping it."""
    return _detections("matrix_nms", bboxes, scores, scores.shape[0])


@matrix_nms.kernel
def _matrix_nms_numpy(bboxes: np.ndarray, scores: np.ndarray, **limits: Any) -> Any:
    if scores.ndim != 3 or len(bboxes) < len(scores) or bboxes.shape[1] < scores.shape[2]:
        raise ValueError(
            f"matrix_nms: boxes {list(bboxes.shape)} and scores {list(scores.shape)} do not belong together"
        )
    found = []
    for image, (boxes, by_class) in enumerate(zip(bboxes, scores)):
        parts = [np.empty((0, 7))]
        for label in np.flatnonzero((by_class > limits["score_threshold"]).any(1)):
            if label != limits["background_label"]:
                order = best_first(by_class[label], limits["nms_top_k"], limits["score_threshold"])
                shared = np.tril(overlaps(boxes[order, None], boxes[order], limits["normalized"]), -1)
                own = shared.max(1, initial=0)
                decay = (
                    np.exp((own**2 - shared**2) * limits["gaussian_sigma"])
                    if limits["use_gaussian"]
                    else (1 - shared) / (1 - own)
                )
                lowered = by_class[label, order] * np.fmin.reduce(
                    decay, 1, initial=1, where=np.tri(len(order), k=-1, dtype=bool)
                )
                parts.append(_rows(label, lowered, boxes[order], order + image * len(boxes)))
        rows = np.concatenate(parts)
        found.append(rows[best_first(rows[:, 1], limits["keep_top_k"], limits["post_threshold"])])
    return _joined(found)
