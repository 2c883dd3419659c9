"""The primitives whose results' sizes depend on data, in whole-array steps. `xp` is CuPy, or in tests NumPy.

Each returns None for a call that it leaves to the host.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from yuloh.core.plugins import ARITHMETIC

_MOST_PAIRS = 1 << 25  # of boxes, compared at once


def _counted(xp: Any, counts: Any, total: int) -> Any:
    """Each position of `counts`, as many times as it says."""
    return xp.searchsorted(counts.cumsum(), xp.arange(total), side="right")


def _repeated_positions(xp: Any, repeats: Any) -> Any:
    least, total = xp.stack([repeats.min().astype("int64"), repeats.sum(dtype="int64")]).tolist()
    return None if least < 0 else _counted(xp, repeats.astype("int64"), total)


def _bincount(xp: Any, x: Any, weights: Any, *, minlength: int) -> Any:
    if x.min() < 0 or (weights is not None and ARITHMETIC["repeatable"]):
        return None
    return xp.bincount(x.astype("int64"), None if weights is None else weights.astype("float64"), minlength)


def _distinct_rows(xp: Any, x: Any, *, consecutive: bool) -> Any:
    order = xp.arange(len(x))
    for column in () if consecutive else reversed(range(x.shape[1])):
        order = order[xp.argsort(x[order, column] + x.dtype.type(0), kind="stable")]  # -0.0 sorts as 0.0
    x, is_new = x[order], xp.ones(len(x), bool)
    is_new[1:] = (x[1:] != x[:-1]).any(1)
    starts, inverse = xp.flatnonzero(is_new), xp.empty(len(x), "int64")
    inverse[order] = is_new.cumsum() - 1
    return order[starts], inverse, xp.diff(xp.concatenate([starts, xp.full(1, len(x))]))


def _overlaps(xp: Any, boxes: Any, others: Any, edge: int) -> Any:
    def area(wide: Any, tall: Any) -> Any:
        return xp.where((wide < 0) | (tall < 0), 0, (wide + edge) * (tall + edge))

    sides = [
        xp.minimum(boxes[..., i + 2], others[..., i + 2]) - xp.maximum(boxes[..., i], others[..., i]) for i in (0, 1)
    ]
    shared = area(*sides)
    own, other = (area(x[..., 2] - x[..., 0], x[..., 3] - x[..., 1]) for x in (boxes, others))
    return xp.where(shared > 0, shared / (own + other - shared), 0)


def _survivors(xp: Any, boxes: Any, alive: Any, threshold: float, normalized: bool) -> Any:
    """Greedy suppression in each list of `boxes` [lists, count, 4], best first, among those that start `alive`.

    Within a run of boxes, suppressing by the last round's survivors settles on the greedy answer, in a few rounds.
    """
    (lists, count), alive = alive.shape, alive.copy()
    step = max(_MOST_PAIRS // max(lists * count, 1), 1)
    for start in range(0, count, step):
        run, later = boxes[:, start : start + step, None], boxes[:, None, start:]
        length, place = run.shape[1], xp.arange(count - start)
        overlap = _overlaps(xp, run, later, int(not normalized)).astype("float64")
        hides = ~(overlap <= threshold) & (place[:length, None] < place)
        kept = entered = alive[:, start : start + length]
        while not (kept == (again := entered & ~(hides[..., :length] & kept[..., None]).any(1))).all():
            kept = again
        alive[:, start:] &= ~(hides & kept[..., None]).any(1)
    return alive


def _best_first(xp: Any, scores: Any, count: int) -> Any:
    """Along the last axis: the positions of the `count` best scores, or of all if it is negative."""
    keys = xp.where(scores == scores, 0 - scores, math.inf)
    return xp.argsort(keys, axis=-1, kind="stable")[..., : count if count >= 0 else None]


def _nms(xp: Any, boxes: Any, *, threshold: float) -> Any:
    return xp.flatnonzero(_survivors(xp, boxes[None], xp.ones((1, len(boxes)), bool), threshold, True))


def _multiclass_nms(xp: Any, boxes: Any, scores: Any, rois_num: Any, **limits: Any) -> Any:
    if limits["nms_eta"] < 1 or scores.ndim != 3 or (len(scores), scores.shape[2]) != boxes.shape[:2]:
        return None
    (images, classes, count), label = scores.shape, xp.arange(scores.shape[1])[:, None]
    is_candidate = (scores > limits["score_threshold"]) & (label != limits["background_label"])
    longest, most = int(is_candidate.sum(2).max()), limits["nms_top_k"]
    order = _best_first(xp, scores, longest if most < 0 else min(longest, most))
    positions = order + xp.arange(images)[:, None, None] * count
    chosen, ranked = boxes.reshape(-1, 4)[positions], xp.take_along_axis(scores, order, 2)
    lists = images * classes, order.shape[2]
    alive = xp.take_along_axis(is_candidate, order, 2).reshape(lists)
    alive = _survivors(xp, chosen.reshape(*lists, 4), alive, limits["nms_threshold"], limits["normalized"])
    alive = alive.reshape(images, classes * lists[1])
    best = _best_first(xp, xp.where(alive, ranked.reshape(alive.shape), -math.inf), limits["keep_top_k"])
    is_best = xp.zeros_like(alive)
    is_best[xp.arange(images)[:, None], best] = True
    at = xp.nonzero((alive & is_best).reshape(order.shape))
    rows = xp.concatenate([at[1][:, None].astype(boxes.dtype), ranked[at][:, None], chosen[at]], 1)
    return rows, positions[at][:, None], (alive & is_best).sum(1)


def _proposals(xp: Any, scores: Any, deltas: Any, im_shape: Any, anchors: Any, variances: Any, **limits: Any) -> Any:
    if limits["eta"] < 1:
        return None
    edge, images = int(limits["pixel_offset"]), len(scores)
    scores, deltas = xp.moveaxis(scores, 1, -1).reshape(images, -1), xp.moveaxis(deltas, 1, -1).reshape(images, -1, 4)
    if not deltas.shape[1] == scores.shape[1] == anchors.size // 4 == variances.size // 4:
        return None
    order, each = _best_first(xp, scores, limits["pre_nms_top_n"] or -1), xp.arange(images)[:, None]
    anchor, moved = anchors.reshape(-1, 4)[order], deltas[each, order] * variances.reshape(-1, 4)[order]
    size, image, scores = anchor[..., 2:] - anchor[..., :2] + edge, im_shape[:, None, 1::-1], scores[each, order]
    center = anchor[..., :2] + size / 2 + moved[..., :2] * size
    half = xp.exp(xp.minimum(moved[..., 2:], math.log(1000 / 16))) * size / 2
    low, high = (xp.minimum(xp.maximum(x, 0), image - edge) for x in (center - half, center + half - edge))
    large = (high - low + edge >= max(limits["min_size"], 1)) & (((low + high + 1) / 2 <= image) | (not edge))
    rows, alive = xp.concatenate([low, high, scores[..., None]], 2), large.all(2) & (scores > -math.inf)
    if limits["nms_thresh"] > 0:
        alive = _survivors(xp, rows[..., :4], alive, limits["nms_thresh"], not edge)
        alive &= alive.cumsum(1) <= (limits["post_nms_top_n"] if limits["post_nms_top_n"] > 0 else alive.size)
    is_empty = ~alive.any(1)  # such an image gets one row of zeros
    rows[:, 0] = xp.where(is_empty[:, None], 0, rows[:, 0])
    alive[:, 0] |= is_empty
    rows = rows[alive]
    return rows[:, :4], rows[:, 4:], alive.sum(1)


def _fpn_levels(xp: Any, boxes: Any, counts: Any, *, levels: int, scale: float, offset: int, pixel_offset: bool) -> Any:
    counts = xp.full(1, len(boxes)) if counts is None else counts
    if counts.sum() != len(boxes) or counts.min() < 0:
        return None
    sides = boxes[:, 2:] - boxes[:, :2]
    area = xp.where((sides < 0).any(1), 0, (sides + pixel_offset).prod(1))
    level = xp.clip(xp.floor(xp.log2(xp.sqrt(area) / scale + 1e-6) + offset), 0, levels - 1)
    is_own = _counted(xp, counts, len(boxes)) == xp.arange(len(counts))[:, None]
    chosen = [level == each for each in range(levels)]
    places = xp.argsort(xp.argsort(level, kind="stable"))[:, None]
    return *[boxes[own] for own in chosen], *[(is_own & own).sum(1) for own in chosen], places


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "repeated_positions": _repeated_positions,
    "bincount": _bincount,
    "distinct_rows": _distinct_rows,
    "nms": _nms,
    "multiclass_nms3": _multiclass_nms,
    "generate_proposals": _proposals,
    "fpn_levels": _fpn_levels,
}
