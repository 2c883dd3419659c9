"""The loss of YOLOv3 (Redmon and Farhadi, 2018)."""

from __future__ import annotations

from collections.abc import Sequence

import paddle
from paddle.base.arguments import Name
from yuloh.core import dtypes
from yuloh.core.sizes import provably_unequal
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import constant, iota
from yuloh.ops.indexing import put_at
from yuloh.ops.loss import sigmoid_cross_entropy_with_logits


def _overlap(offsets: Tensor, sizes: Tensor, others: Tensor) -> Tensor:
    """Intersection over union, from the offsets between centres and both sizes, each ending in (x, y)."""
    shared = ew.maximum(ew.minimum((sizes + others) / 2 - offsets.abs(), ew.minimum(sizes, others)), 0).prod(-1)
    return shared / (sizes.prod(-1) + others.prod(-1) - shared)


def _cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    return sigmoid_cross_entropy_with_logits(logits, target, None, normalize=False, ignore_index=-100)


def yolo_loss(
    x: Tensor,
    gt_box: Tensor,
    gt_label: Tensor,
    anchors: Sequence[int],
    anchor_mask: Sequence[int],
    class_num: int,
    ignore_thresh: float,
    downsample_ratio: int,
    gt_score: Tensor | None = None,
    use_label_smooth: bool = True,
    name: Name = None,
    scale_x_y: float = 1.0,
) -> Tensor:
    """Each image's loss for the head `x`, which predicts for the `anchors` that `anchor_mask` numbers.

    `gt_box` is [batch, boxes, 4]: centres and sizes as fractions of the image. Boxes of no size are padding.

    >>> head, boxes, labels = paddle.zeros([1, 6, 1, 1]), paddle.full([1, 1, 4], 0.5), paddle.to_tensor([[0]])
    >>> list(paddle.vision.ops.yolo_loss(head, boxes, labels, [8, 16], [0], 1, 0.7, 32).shape)
    [1]
    """
    count, dtype = len(anchor_mask), x.dtype
    if x.ndim != 4 or gt_box.ndim != 3 or provably_unequal(x.dims[1], count * (5 + class_num)):
        raise ValueError(
            f"yolo_loss: needs x [batch, {count * (5 + class_num)}, height, width] and gt_box [batch, boxes, 4], "
            f"not {list(x.dims)} and {list(gt_box.dims)}"
        )
    batch, _, height, width = x.dims
    head = x.reshape([batch, count, 5 + class_num, height, width]).transpose([0, 1, 3, 4, 2])
    grid = constant([width, height], dtype)
    priors = constant(list(anchors), dtype).reshape([-1, 2]) / (grid * downsample_ratio)
    own = constant(list(anchor_mask), dtypes.int64)
    truth = ew.to(gt_box.detach(), dtype)
    centres, real = truth[..., :2], (truth[..., 2:] >= 1e-6).all(-1)
    sizes = ew.where(real[..., None], truth[..., 2:], 1)

    # Each true box is the business of one cell, and of the anchor that is most like it, if this head has that one.
    best = _overlap(paddle.zeros([], dtype), sizes[:, :, None], priors).argmax(-1)
    matches = best[..., None] == own
    slot, assigned = matches.astype("int64").argmax(-1), real & matches.any(-1)
    cell = ew.clamp((centres * grid).floor(), 0, grid - 1)
    images, (column, row) = iota(size=batch, dtype=dtypes.int64)[:, None], cell.astype("int64").unbind(-1)
    chosen = head[images, slot, row, column]
    smoothing = min(1 / class_num, 1 / 40) if use_label_smooth else 0.0
    classes = (gt_label[..., None] == iota(size=class_num, dtype=gt_label.dtype)).astype(dtype)
    placing = (
        _cross_entropy(chosen[..., :2], centres * grid - cell) + (chosen[..., 2:4] - (sizes / priors[best]).log()).abs()
    )
    naming = _cross_entropy(chosen[..., 5:], classes * (1 - 2 * smoothing) + smoothing)
    weights = ew.where(assigned, paddle.ones([], dtype) if gt_score is None else ew.to(gt_score.detach(), dtype), 0)
    loss = ((placing.sum(-1) * (2 - sizes.prod(-1)) + naming.sum(-1)) * weights).sum(-1)

    # Every other prediction should say "no object", unless it overlaps a true box enough to be let off.
    fixed = head.detach()
    cells = paddle.stack(paddle.meshgrid(iota(size=height, dtype=dtype), iota(size=width, dtype=dtype))[::-1], -1)
    guessed = (cells + (fixed[..., :2].sigmoid() - 0.5) * scale_x_y + 0.5) / grid
    spans = fixed[..., 2:4].exp() * priors[own][:, None, None]
    guessed, spans = (each.flatten(1, 3)[:, :, None] for each in (guessed, spans))
    near = ((_overlap(guessed - centres[:, None], spans, sizes[:, None]) > ignore_thresh) & real[:, None]).any(-1)
    places = ew.where(assigned, (slot * height + row) * width + column, count * height * width)
    claims = paddle.concat([-near.astype(dtype), paddle.zeros([batch, 1], dtype)], 1)
    claims = put_at(claims, weights, images, places, axis=0, combine="assign", name="yolo_loss")[:, :-1]
    presence = _cross_entropy(head[..., 4].flatten(1), (claims > 0).astype(dtype))
    return loss + (presence * ew.where(claims > 0, claims, (claims == 0).astype(dtype))).sum(-1)
