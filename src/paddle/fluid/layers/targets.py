"""What Faster R-CNN and Mask R-CNN are trained towards. The true boxes are in the pixels of the original images."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from paddle.static.nn.sequence_lod import lengths_of, levels_of, with_lod
from yuloh.core.dtypes import int32, int64
from yuloh.core.op import primitive
from yuloh.core.random import stream
from yuloh.core.sizes import unknown
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops.random import draw

_SAME_OVERLAP = 1e-5
Array = np.ndarray


def _sides(boxes: Array) -> Array:
    return boxes[..., 2:] - boxes[..., :2] + 1


def _overlaps(first: Array, second: Array) -> Array:
    """Intersection over union, [first, second]."""
    first = first[:, None]
    corners = np.concatenate([np.maximum(first[..., :2], second[:, :2]), np.minimum(first[..., 2:], second[:, 2:])], 2)
    shared = _sides(corners).clip(0).prod(2)
    united = _sides(first).prod(2) + _sides(second).prod(1) - shared
    return np.divide(shared, united, out=np.zeros_like(shared), where=shared > 0)


def _offsets(boxes: Array, wanted: Array) -> Array:
    own, other = _sides(boxes), _sides(wanted)
    return np.concatenate([(wanted[:, :2] + other / 2 - boxes[:, :2] - own / 2) / own, np.log(other / own)], 1)


def _best(overlaps: Array) -> tuple[Array, Array]:
    """For each row, its largest overlap and the first column that has it."""
    if not overlaps.shape[1]:
        return np.zeros(len(overlaps)), np.zeros(len(overlaps), int)
    return overlaps.max(1), overlaps.argmax(1)


def _sample(is_candidate: Array, most: int, generator: np.random.Generator | None) -> Array:
    found = np.flatnonzero(is_candidate)
    return found[: max(most, 0)] if generator is None else np.sort(generator.permutation(found)[: max(most, 0)])


def _by_image(counts: Array, *arrays: Array) -> Iterator[tuple[Array, ...]]:
    return zip(*[np.split(array, counts.cumsum()[:-1]) for array in arrays])


def _joined(images: Sequence[tuple[Array, ...]]) -> list[Array]:
    """Each result of all the images, and then how many rows the first has in each."""
    return [*map(np.concatenate, zip(*images)), np.array([len(image[0]) for image in images])]


@primitive("anchor_targets")
def _anchor_targets(
    key: Spec, anchors: Spec, boxes: Spec, crowds: Spec, counts: Spec, info: Spec, **limits: Any
) -> list[Spec]:
    """The anchors that learn a class, and their labels; those that learn offsets, the offsets, and their weights."""
    scored, placed = unknown(), unknown()
    return [
        Spec((scored,), int64),
        Spec((scored, 1), int32),
        Spec((placed,), int64),
        *[Spec((placed, 4), anchors.dtype)] * 2,
    ]


@_anchor_targets.kernel
def _anchor_targets_numpy(
    key: Array, anchors: Array, boxes: Array, crowds: Array, counts: Array, info: Array, **limits: Any
) -> Any:
    generator, margin, found = stream(key) if limits["random"] else None, limits["margin"], []
    for image, (truths, crowded) in enumerate(_by_image(counts, boxes, crowds.ravel())):
        fits = (anchors[:, :2] >= -margin) & (anchors[:, 2:] < info[image, 1::-1] + margin)
        inside, truths = np.flatnonzero(fits.all(1) | (margin < 0)), truths[crowded == 0] * info[image, 2]
        overlaps = _overlaps(anchors[inside], truths)
        best, match = _best(overlaps)
        is_nearest = (overlaps > 0) & (overlaps > overlaps.max(0, initial=0) - _SAME_OVERLAP)
        objects = _sample(
            is_nearest.any(1) | (best >= limits["high"]), int(limits["share"] * limits["size"]), generator
        )
        others = _sample(best < limits["low"], limits["size"] - len(objects), generator)
        # An object that is also drawn as background counts as that. Its row of offsets stays, with no weight.
        kept = np.setdiff1d(objects, others)
        placed = np.concatenate([objects[:1].repeat(len(objects) - len(kept)), kept])
        weights = np.repeat(np.arange(len(placed))[:, None] >= len(placed) - len(kept), 4, 1)
        labels, first = np.repeat([1, 0], [len(kept), len(others)])[:, None], image * len(anchors)
        offsets = _offsets(anchors[inside[placed]], truths[match[placed]])
        found.append((inside[np.concatenate([kept, others])] + first, labels, inside[placed] + first, offsets, weights))
    return _joined(found)[:-1]


def rpn_target_assign(
    bbox_pred: Tensor,
    cls_logits: Tensor,
    anchor_box: Tensor,
    anchor_var: Tensor,
    gt_boxes: Tensor,
    is_crowd: Tensor,
    im_info: Tensor,
    rpn_batch_size_per_im: int = 256,
    rpn_straddle_thresh: float = 0.0,
    rpn_fg_fraction: float = 0.5,
    rpn_positive_overlap: float = 0.7,
    rpn_negative_overlap: float = 0.3,
    use_random: bool = True,
) -> tuple[Tensor, ...]:
    """The sampled anchors' scores and offsets; their wanted labels and offsets; and a weight for each offset.

    As in Paddle, the offsets are not divided by `anchor_var`.
    """
    limits: Any = {"size": rpn_batch_size_per_im, "margin": rpn_straddle_thresh, "share": rpn_fg_fraction}
    limits |= {"high": rpn_positive_overlap, "low": rpn_negative_overlap, "random": use_random}
    operands = anchor_box.reshape([-1, 4]), gt_boxes, is_crowd, lengths_of("rpn_target_assign", gt_boxes), im_info
    scored, labels, placed, offsets, weights = draw(_anchor_targets, *[x.detach() for x in operands], **limits)
    predicted = cls_logits.reshape([-1, 1]).index_select(scored), bbox_pred.reshape([-1, 4]).index_select(placed)
    return *predicted, labels, offsets, weights


@primitive("region_targets")
def _region_targets(key: Spec, rois: Spec, proposed: Spec, *truths: Spec, classes: int, **limits: Any) -> list[Spec]:
    """The sampled boxes, their labels, their offsets in the columns of their classes, a mask of those, and counts."""
    count = unknown()
    wide = Spec((count, 4 * classes), rois.dtype)
    return [Spec((count, 4), rois.dtype), Spec((count, 1), int32), wide, wide, proposed]


@_region_targets.kernel
def _region_targets_numpy(key: Array, rois: Array, proposed: Array, *given: Array, classes: int, **limits: Any) -> Any:
    *annotations, counts, info = given
    generator, found = stream(key) if limits["random"] and not limits["cascade"] else None, []
    for (boxes,), (truths, kinds, crowded), zoom in zip(
        _by_image(proposed, rois), _by_image(counts, *annotations), info[:, 2]
    ):
        # An earlier stage of a cascade has already put the true boxes first.
        boxes = boxes / zoom if limits["cascade"] else np.concatenate([truths, boxes / zoom])
        best, match = _best(_overlaps(boxes, truths))
        best[np.flatnonzero(crowded)] = -1
        is_usable = (_sides(boxes) > 0).all(1) | (not limits["cascade"])
        size, share = (len(boxes), 1) if limits["cascade"] else (limits["size"], limits["share"])
        is_object = (best >= limits["object"]) & bool(len(truths))
        objects = _sample(is_usable & is_object, int(size * share), generator)
        is_other = ~is_object & (limits["low"] <= best) & (best < limits["high"])
        others = _sample(is_usable & is_other, size - len(objects), generator)
        labels = np.pad(kinds.ravel()[match[objects]], (0, len(others)))
        if labels.max(initial=0) >= classes and not limits["agnostic"]:
            raise ValueError(f"generate_proposal_labels: the class {labels.max()} is not below class_nums, {classes}")
        offsets, weights = np.zeros((2, len(labels), classes, 4))
        rows = np.flatnonzero(labels > 0)
        places = rows, 1 if limits["agnostic"] else labels[rows]
        offsets[places] = _offsets(boxes[objects[rows]], truths[match[objects[rows]]]) / limits["spread"]
        weights[places] = 1
        wide = [each.reshape(len(labels), 4 * classes) for each in (offsets, weights)]
        found.append((boxes[np.concatenate([objects, others])] * zoom, labels[:, None], *wide))
    return _joined(found)


def generate_proposal_labels(
    rpn_rois: Tensor,
    gt_classes: Tensor,
    is_crowd: Tensor,
    gt_boxes: Tensor,
    im_info: Tensor,
    batch_size_per_im: int = 256,
    fg_fraction: float = 0.25,
    fg_thresh: float = 0.25,
    bg_thresh_hi: float = 0.5,
    bg_thresh_lo: float = 0.0,
    bbox_reg_weights: Any = (0.1, 0.1, 0.2, 0.2),
    class_nums: int | None = None,
    use_random: bool = True,
    is_cls_agnostic: bool = False,
    is_cascade_rcnn: bool = False,
) -> tuple[Tensor, ...]:
    """Sampled boxes, objects first; their labels; their wanted offsets; and the offsets' weights, twice."""
    name = "generate_proposal_labels"
    if class_nums is None:
        raise ValueError(f"{name}: needs class_nums, the number of classes with the background")
    limits: Any = {"size": batch_size_per_im, "share": fg_fraction, "object": fg_thresh, "high": bg_thresh_hi}
    limits |= {"low": bg_thresh_lo, "random": use_random, "agnostic": is_cls_agnostic, "cascade": is_cascade_rcnn}
    operands = rpn_rois, lengths_of(name, rpn_rois), gt_boxes, gt_classes, is_crowd, lengths_of(name, gt_boxes), im_info
    *found, counts = draw(
        _region_targets, *[x.detach() for x in operands], classes=class_nums, spread=tuple(bbox_reg_weights), **limits
    )
    return tuple(with_lod(x, counts) for x in (*found, found[-1]))


def _drawn(polygons: list[Array], box: Array, size: int) -> Array:
    """Which of `size` by `size` cells over `box` have their centre inside a polygon."""
    centres, mask = np.arange(size)[:, None] + 0.5, np.zeros((size, size), bool)
    for polygon in polygons:
        x, y = ((polygon - box[:2]) * size / np.maximum(box[2:] - box[:2], 1)).T
        next_x, next_y = np.roll(x, 1), np.roll(y, 1)
        crosses = (y > centres) != (next_y > centres)
        at = x + (centres - y) * (next_x - x) / np.where(next_y == y, 1, next_y - y)
        mask |= (crosses[:, None] & (at[:, None] > centres)).sum(2) % 2 == 1
    return mask


@primitive("mask_targets")
def _mask_targets(rois: Spec, labels: Spec, sampled: Spec, *truths: Spec, classes: int, size: int) -> list[Spec]:
    """The boxes that hold an object, their places within their images, their masks by class, and counts."""
    count = unknown()
    return [Spec((count, 4), rois.dtype), Spec((count, 1), int32), Spec((count, classes * size**2), int32), sampled]


@_mask_targets.kernel
def _mask_targets_numpy(rois: Array, labels: Array, sampled: Array, *given: Array, classes: int, size: int) -> Any:
    kinds, crowds, points, counts, parts, corners, info = given
    polygons, found = iter(np.split(points, corners.cumsum()[:-1])), []
    annotations = _by_image(counts, kinds.ravel(), crowds.ravel(), parts)
    for (boxes, label), image, zoom in zip(_by_image(sampled, rois, labels.ravel()), annotations, info[:, 2]):
        every = [[next(polygons) for _ in range(count)] for count in image[2]]
        shapes = [shape for shape, kind, crowded in zip(every, *image[:2]) if kind > 0 and not crowded]
        bounds = np.reshape([[*(all_ := np.concatenate(shape)).min(0), *all_.max(0)] for shape in shapes], (-1, 4))
        objects = np.flatnonzero((label > 0) & bool(shapes))
        # An image with no object gives one box all the same, whose whole mask is to be ignored.
        chosen = objects if len(objects) else np.flatnonzero(label == 0)[:1]
        masks = np.full((len(chosen), classes, size, size), -1)
        for row, (at, match) in enumerate(zip(objects, _best(_overlaps(boxes[objects] / zoom, bounds))[1])):
            masks[row, label[at]] = _drawn(shapes[match], boxes[at] / zoom, size)
        found.append((boxes[chosen], chosen[:, None], masks.reshape(len(chosen), classes * size**2)))
    return _joined(found)


def generate_mask_labels(
    im_info: Tensor,
    gt_classes: Tensor,
    is_crowd: Tensor,
    gt_segms: Tensor,
    rois: Tensor,
    labels_int32: Tensor,
    num_classes: int,
    resolution: int,
) -> tuple[Tensor, ...]:
    """The boxes that hold an object, their places within their images, and masks that are -1 outside their classes.

    `gt_segms` holds points, in polygons, in objects, in images.
    """
    name = "generate_mask_labels"
    if len(levels := levels_of(name, gt_segms)) != 3:
        raise ValueError(f"{name}: gt_segms must have lod_level=3, not {len(levels)}")
    operands = rois, labels_int32, lengths_of(name, rois), gt_classes, is_crowd, gt_segms, *levels, im_info
    *found, counts = _mask_targets(*[x.detach() for x in operands], classes=num_classes, size=resolution)
    return tuple(with_lod(x, counts) for x in found)
