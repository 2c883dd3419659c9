"""Losses that ask for a margin between scores or distances."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paddle.base.arguments import aliases
from paddle.nn.functional.loss import cross_entropy, reduced, softmax_with_cross_entropy
from paddle.nn.functional.norm import pairwise_distance
from paddle.nn.functional.precision import rounded_once
from yuloh.core import dtypes
from yuloh.core.sizes import provably_unequal
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import reduce, squares
from yuloh.ops.activation import relu
from yuloh.ops.elementwise import where
from yuloh.ops.lookup import checked_ids, matches, take
from yuloh.ops.loss import require, require_same_shape
from yuloh.ops.math import acos, clip
from yuloh.ops.matmul import swapped
from yuloh.ops.movement import reshape, unsqueeze
from yuloh.ops.scan import cumsum


def _row_sums(x: Tensor, keepdim: bool = False) -> Tensor:
    return reduce.sum(x, axis=(x.ndim - 1,), keepdim=keepdim)


@aliases(input1="input", input2="other", target="label")
def margin_ranking_loss(
    input: Tensor, other: Tensor, label: Tensor, margin: float = 0.0, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Asks `input` to exceed `other` by `margin` where `label` is 1, and the reverse where it is -1."""
    return reduced("margin_ranking_loss", relu((other - input) * label + margin), reduction)


@aliases(target="label")
def hinge_embedding_loss(
    input: Tensor, label: Tensor, margin: float = 1.0, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """The distance `input` where `label` is 1, and its shortfall from `margin` where it is -1."""
    loss = where(ew.equal(label, 1), input, where(ew.equal(label, -1), relu(margin - input), 0))
    return reduced("hinge_embedding_loss", loss, reduction)


@aliases(target="label")
@rounded_once
def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, label: Tensor, margin: float = 0, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Asks for a cosine of 1 where `label` is 1, and of at most `margin` where it is -1."""
    if label.ndim != 1 or input1.ndim != input2.ndim or input1.ndim > 2:
        raise ValueError("cosine_embedding_loss: the inputs must both have 1 or 2 axes, and the label 1")
    if not input1.dtype.is_floating_point or label.dtype.is_narrow:
        raise ValueError(
            f"cosine_embedding_loss: cannot take {input1.dtype.label} inputs with {label.dtype.label} labels"
        )
    left, right = (squares.over_root(x, (x.ndim - 1,), 1e-11)[0] for x in (input1, input2))
    cosine = _row_sums(left * right)
    loss = where(ew.equal(label, 1), 1 - cosine, where(ew.equal(label, -1), relu(cosine - margin), 0))
    return reduced("cosine_embedding_loss", loss, reduction)


@aliases(anchor="input")
def triplet_margin_with_distance_loss(
    input: Tensor,
    positive: Tensor,
    negative: Tensor,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Asks `positive` to be nearer to `input` than `negative` is, by `margin`."""
    if margin < 0:
        raise ValueError(f"triplet_margin_loss: margin ({margin}) must not be negative")
    for other in (positive, negative):
        require_same_shape("triplet_margin_loss", input, other)
    distance = distance_function or pairwise_distance
    near, far = distance(input, positive), distance(input, negative)
    if swap:
        far = ew.minimum(far, distance(positive, negative))
    gap = require(near - far, ~((near < 0) | (far < 0)), message="triplet_margin_loss: a distance is negative")
    return reduced("triplet_margin_loss", relu(gap + margin), reduction)


@aliases(anchor="input", eps="epsilon")
@rounded_once
def triplet_margin_loss(
    input: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    epsilon: float = 1e-6,
    swap: bool = False,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """`triplet_margin_with_distance_loss` under the p-norm."""
    return triplet_margin_with_distance_loss(
        input, positive, negative, lambda x, y: pairwise_distance(x, y, p, epsilon), margin, swap, reduction
    )


def _labelled(name: str, scores: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
    """The ids as a column, and where they point in `scores`."""
    if scores.ndim != 2 or provably_unequal(scores.dims[0], label.spec.size):
        raise ValueError(
            f"{name}: the input {list(scores.dims)} must have a row for each of the labels {list(label.dims)}"
        )
    ids = checked_ids(reshape(label, shape=(scores.dims[0], 1)), size=scores.dims[1], ignored=None, name=name)
    return ids, matches(ids, scores.dims[1], 1)


@aliases(target="label")
@rounded_once
def multi_margin_loss(
    input: Tensor,
    label: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Asks the labelled class to outscore each other class by `margin`."""
    ids, chosen = _labelled("multi_margin_loss", input, label)
    loss = where(chosen, 0, relu(margin - _row_sums(where(chosen, input, 0), True) + input) ** p)
    if weight is not None:
        loss = loss * take(reshape(weight, shape=(input.dims[1],)), ids, axis=0)
    return reduced("multi_margin_loss", _row_sums(loss) / input.dims[1], reduction)


@aliases(target="label")
@rounded_once
def multi_label_margin_loss(input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None) -> Tensor:
    """Asks each class that a row of `label` lists, up to its first -1, to outscore each unlisted class by 1."""
    require_same_shape("multi_label_margin_loss", input, label)
    if input.ndim != 2:
        raise ValueError(f"multi_label_margin_loss: the input of shape {list(input.dims)} must have 2 axes")
    ids = checked_ids(label, size=input.dims[1], ignored=-1, name="multi_label_margin_loss")
    ended = cumsum(ew.cast(ids < 0, dtype=dtypes.int64), axis=1, exclusive=False, reverse=False) > 0
    listed = matches(unsqueeze(where(ended, -1, ids), axis=(2,)), input.dims[1], 2)
    scores = unsqueeze(input, axis=(1,))
    pairs = unsqueeze(~ended, axis=(2,)) & ~reduce.any_(listed, axis=(1,), keepdim=True)
    loss = where(pairs, relu(1 - _row_sums(where(listed, scores, 0), True) + scores), 0)
    return reduced("multi_label_margin_loss", reduce.sum(loss, axis=(1, 2), keepdim=False) / input.dims[1], reduction)


@rounded_once
def npair_loss(anchor: Tensor, positive: Tensor, labels: Tensor, l2_reg: float = 0.002) -> Tensor:
    """Cross entropy over the similarities of all pairs in a batch, plus a penalty on the embeddings' size."""
    if 0 in (anchor.spec.size, positive.spec.size, anchor.ndim, positive.ndim):
        raise ValueError("npair_loss: anchor and positive must be matrices that are not empty")
    column = reshape(labels, shape=(labels.spec.size, 1))
    same = ew.cast(ew.equal(column, swapped(column)), dtype=anchor.dtype)
    penalty = reduced("npair_loss", _row_sums(anchor * anchor + positive * positive), "mean") * (0.25 * l2_reg)
    return cross_entropy(anchor @ swapped(positive), same / _row_sums(same, True), soft_label=True) + penalty


def margin_cross_entropy(
    logits: Tensor,
    label: Tensor,
    margin1: float = 1.0,
    margin2: float = 0.5,
    margin3: float = 0.0,
    scale: float = 64.0,
    group: Any = None,
    return_softmax: bool = False,
    reduction: str | None = "mean",
) -> Any:
    """Cross entropy of cosines, the labelled one first turned into `cos(margin1 * angle + margin2) - margin3`."""
    if getattr(group, "nranks", 1) > 1:
        raise NotImplementedError("margin_cross_entropy: classes cannot be split over a group of processes")
    ids, chosen = _labelled("margin_cross_entropy", logits, label)
    # Rounding takes the cosine of parallel vectors to 1 and past it, where the angle has no slope, and then no value.
    harder = where(chosen, logits, 0)
    if (margin1, margin2) != (1, 0):
        harder = ew.to(ew.cos(acos(clip(ew.widened(harder), -1, 1)) * margin1 + margin2), logits.dtype)
    loss, chances = softmax_with_cross_entropy(
        where(chosen, harder - margin3, logits) * scale, ids, return_softmax=True
    )
    loss = reduced("margin_cross_entropy", loss, reduction or "none")
    return (loss, chances) if return_softmax else loss
