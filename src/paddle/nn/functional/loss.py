"""Losses for classification and regression."""

from __future__ import annotations

import math
import operator
from typing import Any

from paddle.base.arguments import aliases, require_tensor
from paddle.nn.functional.precision import rounded_once
from yuloh.core import dtypes
from yuloh.core.errors import ArgumentError
from yuloh.core.sizes import provably_unequal
from yuloh.core.spec import normalize_axis
from yuloh.core.state import STATE
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import loss as ops
from yuloh.ops import reduce
from yuloh.ops.activation import logsigmoid
from yuloh.ops.elementwise import where
from yuloh.ops.lookup import checked_ids, matches, take
from yuloh.ops.math import square
from yuloh.ops.movement import reshape, squeeze, unsqueeze
from yuloh.ops.softmax import log_softmax


def check_reduction(name: str, reduction: str, *others: str) -> None:
    if reduction not in ("mean", "sum", "none", *others):
        raise ValueError(f"{name}: reduction must be one of {['mean', 'sum', 'none', *others]}, not {reduction!r}")


def total(x: Tensor) -> Tensor:
    return reduce.sum(x, axis=tuple(range(x.ndim)), keepdim=False)


def reduced(name: str, loss: Tensor, reduction: str) -> Tensor:
    check_reduction(name, reduction)
    if reduction == "mean":
        return reduce.mean(loss, axis=tuple(range(loss.ndim)), keepdim=False)
    return total(loss) if reduction == "sum" else loss


def _weighted_mean(loss: Tensor, weights: Tensor) -> Tensor:
    wide = ew.widened(loss)
    mass = total(ew.to(weights, wide.dtype))
    return ew.to(total(wide) / where(ew.equal(mass, 0), 1, mass), loss.dtype)


def _class_weights(name: str, weight: Tensor, classes: Any) -> Tensor:
    if isinstance(classes, int) and weight.spec.size != classes:
        raise ValueError(
            f"{name}: the weight of shape {list(weight.dims)} must hold one number for each of {classes} classes"
        )
    return reshape(weight, shape=(weight.spec.size,))


def _sample_weights(name: str, label: Tensor, weight: Tensor | None, classes: Any, ignore_index: int) -> Tensor:
    """How much each hard label counts."""
    if weight is None:
        return ew.not_equal(label, ignore_index)
    ids = checked_ids(ew.to(label, dtypes.int64), size=classes, ignored=ignore_index, name=name)
    return where(ids >= 0, take(_class_weights(name, weight, classes), ew.maximum(ids, 0), axis=0), 0)


def _entropies(
    x: Tensor, label: Tensor, soft_label: bool, use_softmax: bool, ignore_index: int, axis: int
) -> tuple[Tensor, Tensor]:
    """The probabilities, and the loss of each sample."""
    if soft_label and use_softmax and not label.stop_gradient:
        # The op keeps only the probabilities, from which a label's gradient is lost where they underflow.
        ops.require_same_shape("cross_entropy", x, label)
        logs = log_softmax(ew.widened(x), axis=axis)
        terms = ew.to(label, logs.dtype) * where(ew.isinf(logs) & ew.equal(label, 0), 0, logs)
        dtype = x.dtype if STATE.casting is None else logs.dtype
        return ew.to(ew.exp(logs), dtype), ew.to(0 - reduce.sum(terms, axis=(axis,), keepdim=True), dtype)
    return ops.cross_entropy_with_softmax(
        x,
        label,
        soft_label=soft_label,
        use_softmax=use_softmax,
        numeric_stable_mode=True,
        ignore_index=ignore_index,
        axis=axis,
    )


def softmax_with_cross_entropy(
    logits: Tensor,
    label: Tensor,
    soft_label: bool = False,
    ignore_index: int = -100,
    numeric_stable_mode: bool = True,
    return_softmax: bool = False,
    axis: int = -1,
) -> Any:
    """The cross entropy of each sample, with size 1 along `axis`; with `return_softmax`, the probabilities too."""
    if not logits.ndim:
        raise ValueError("softmax_with_cross_entropy: the logits need an axis of classes")
    axis = normalize_axis("softmax_with_cross_entropy", axis, logits.ndim)
    if label.ndim == logits.ndim - 1:
        label = unsqueeze(label, axis=(axis,))
    chances, loss = _entropies(logits, label, soft_label, True, ignore_index, axis)
    return (loss, chances) if return_softmax else loss


@aliases(target="label")
def cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    soft_label: bool = False,
    axis: int = -1,
    use_softmax: bool = True,
    label_smoothing: float = 0.0,
    name: str | None = None,
) -> Tensor:
    """The cross entropy of logits (or, without `use_softmax`, probabilities) against class ids or distributions.

    The mean is over the samples that are not ignored, each counted by its class's `weight`.

    >>> round(paddle.nn.functional.cross_entropy(paddle.zeros([1, 2]), paddle.to_tensor([1])).item(), 4)
    0.6931
    """
    check_reduction("cross_entropy", reduction)
    ignore_index = ignore_index if type(ignore_index) is int else operator.index(ignore_index)
    if not input.ndim or (soft_label and ignore_index > 0):
        raise ValueError("cross_entropy: the input needs an axis of classes, and soft labels take no ignore_index")
    axis = normalize_axis("cross_entropy", axis, input.ndim)
    classes, dropped = input.dims[axis], label.ndim == input.ndim - 1
    if dropped:
        label = unsqueeze(label, axis=(axis,))
    counts = None
    if label_smoothing > 0:
        if not label.dtype.is_inexact and label.dims != input.dims:
            ids = checked_ids(label, size=classes, ignored=ignore_index, name="cross_entropy")
            label, counts, dropped = matches(ids, classes, axis), ids >= 0, False
        label = ew.to(label, dtypes.accumulation_dtype(input.dtype))
        label = label * (1 - label_smoothing) + ew.divide(label_smoothing, classes)
        label, soft_label = label if counts is None else where(counts, label, 0), True
    if reduction == "mean" and weight is None and use_softmax and not soft_label and label.dtype.is_integer:
        return ops.mean_cross_entropy(input, label, ignore_index=ignore_index, axis=axis)
    _, loss = _entropies(input, label, soft_label, use_softmax, ignore_index, axis)
    if not soft_label:
        counts = _sample_weights("cross_entropy", label, weight, classes, ignore_index)
    elif weight is not None:
        along = reshape(
            _class_weights("cross_entropy", weight, classes), shape=(classes, *[1] * (input.ndim - axis - 1))
        )
        counts = reduce.sum(label * along, axis=(axis,), keepdim=True)
    if weight is not None and counts is not None:
        loss = loss * ew.to(counts, loss.dtype)
    if reduction == "none":
        return squeeze(loss, axis=(axis,)) if dropped else loss
    return (
        reduced("cross_entropy", loss, reduction)
        if counts is None or reduction == "sum"
        else _weighted_mean(loss, counts)
    )


@aliases(target="label")
def nll_loss(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """The negated log-probability of each label, with classes on axis 1."""
    if input.ndim < 2 or label.ndim not in (input.ndim - 1, input.ndim) or input.dims[1] == 0:
        raise ValueError(
            f"nll_loss: the input {list(input.dims)} needs classes on axis 1, which the label {list(label.dims)} lacks"
        )
    classes = input.dims[1]
    label = reshape(label, shape=reduce.reduced_shape(input.dims, (1,), True))
    chosen = matches(checked_ids(label, size=classes, ignored=ignore_index, name="nll_loss"), classes, 1)
    counts = squeeze(_sample_weights("nll_loss", label, weight, classes, ignore_index), axis=(1,))
    loss = reduce.sum(where(chosen, -input, 0), axis=(1,), keepdim=False) * ew.to(counts, input.dtype)
    return _weighted_mean(loss, counts) if reduction == "mean" else reduced("nll_loss", loss, reduction)


@aliases(target="label")
@rounded_once
def binary_cross_entropy(
    input: Tensor, label: Tensor, weight: Tensor | None = None, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """The cross entropy of probabilities against labels in [0, 1]."""
    loss = ops.bce_loss(input, label)
    return reduced("binary_cross_entropy", loss if weight is None else loss * weight, reduction)


@aliases(input="logit", target="label")
@rounded_once
def binary_cross_entropy_with_logits(
    logit: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`binary_cross_entropy` of `sigmoid(logit)`, computed stably. `pos_weight` scales the positive term."""
    gains = None if pos_weight is None else (pos_weight - 1) * ew.to(label, pos_weight.dtype) + 1
    loss = ops.sigmoid_cross_entropy_with_logits(logit, label, gains, normalize=False, ignore_index=-100)
    return reduced("binary_cross_entropy_with_logits", loss if weight is None else loss * weight, reduction)


@rounded_once
def sigmoid_focal_loss(
    logit: Tensor,
    label: Tensor,
    normalizer: Tensor | None = None,
    alpha: float = 0.25,
    gamma: float = 2.0,
    reduction: str = "sum",
    name: str | None = None,
) -> Tensor:
    """Binary cross entropy that plays down what is already predicted well."""
    if normalizer is not None and normalizer.ndim > 1:
        raise ValueError(f"sigmoid_focal_loss: the normalizer of shape {list(normalizer.dims)} must be one number")
    miss = ew.sigmoid(-logit) * label + ew.sigmoid(logit) * (1 - label)
    if gamma < 1:
        miss = ew.maximum(miss, 1e-30)  # at 0, such a power has no slope
    loss = binary_cross_entropy_with_logits(logit, label, reduction="none")
    loss = loss * (alpha * label + (1 - alpha) * (1 - label)) * miss**gamma
    return reduced("sigmoid_focal_loss", loss if normalizer is None else loss / normalizer, reduction)


@rounded_once
def log_loss(input: Tensor, label: Tensor, epsilon: float = 1e-4, name: str | None = None) -> Tensor:
    """Binary cross entropy of each element, with `epsilon` inside the logarithms."""
    return ops.log_loss(input, label, epsilon=epsilon)


@rounded_once
def dice_loss(input: Tensor, label: Tensor, epsilon: float = 1e-5, name: str | None = None) -> Tensor:
    """One minus the Dice overlap of probabilities [batch, ..., classes] and ids [batch, ..., 1]."""
    if input.ndim < 2 or input.ndim != label.ndim or label.dims[-1] != 1:
        raise ArgumentError(
            f"dice_loss: the input {list(input.dims)} needs a label like it, but ending in 1, not {list(label.dims)}"
        )
    ids = checked_ids(label, size=input.dims[-1], ignored=None, name="dice_loss")
    truth = ew.cast(matches(ids, input.dims[-1], input.ndim - 1), dtype=input.dtype)
    overlap, mass = (reduce.sum(x, axis=tuple(range(1, x.ndim)), keepdim=False) for x in (input * truth, input + truth))
    return reduced("dice_loss", 1 - overlap * 2 / (mass + epsilon), "mean")


@aliases(target="label")
@rounded_once
def kl_div(
    input: Tensor, label: Tensor, reduction: str = "mean", log_target: bool = False, name: str | None = None
) -> Tensor:
    """The divergence of log-probabilities `input` from `label`. "batchmean" divides the sum by the batch size."""
    check_reduction("kl_div", reduction, "batchmean")
    if log_target:
        loss = ew.exp(label) * where(ew.equal(label, -math.inf), 0, label - input)
    else:
        absent = label <= 0
        loss = where(absent, 0, label) * where(absent, 0, ew.log(where(absent, 1, label)) - input)
    if reduction == "batchmean":
        return total(loss) / (input.dims[0] if input.ndim else 1)
    return reduced("kl_div", loss, reduction)


def square_error_cost(input: Tensor, label: Tensor) -> Tensor:
    """`(input - label) ** 2`."""
    if isinstance(input, (list, tuple)) or isinstance(label, (list, tuple)):
        require_tensor("square_error_cost", "input", input)
        require_tensor("square_error_cost", "label", label)
    return square(ew.subtract(input, label))


@aliases(target="label")
@rounded_once
def mse_loss(input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None) -> Tensor:
    """The squared error."""
    return reduced("mse_loss", square_error_cost(input, label), reduction)


@aliases(target="label")
@rounded_once
def l1_loss(input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None) -> Tensor:
    """The absolute error."""
    return reduced("l1_loss", ew.abs(ew.subtract(input, label)), reduction)


@aliases(target="label")
@rounded_once
def smooth_l1_loss(
    input: Tensor,
    label: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    is_huber: bool = True,
    name: str | None = None,
) -> Tensor:
    """Huber's loss: quadratic within `delta` and linear beyond. Unless `is_huber`, divided by `delta`."""
    if delta == 0 and not is_huber:
        return l1_loss(input, label, reduction)
    loss = ops.huber_loss(input, label, delta=float(delta))[0]
    return reduced("smooth_l1_loss", loss if is_huber else loss / delta, reduction)


@aliases(target="label", eps="epsilon")
@rounded_once
def poisson_nll_loss(
    input: Tensor,
    label: Tensor,
    log_input: bool = True,
    full: bool = False,
    epsilon: float = 1e-8,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """The negated log-likelihood of counts under Poisson rates. `full` adds Stirling's term."""
    ops.require_same_shape("poisson_nll_loss", input, label)
    ew.require_kinds("poisson_nll_loss", input.dtype, "f")
    if epsilon <= 0:
        raise ValueError(f"poisson_nll_loss: epsilon ({epsilon}) must be positive")
    loss = ew.exp(input) - label * input if log_input else input - label * ew.log(input + epsilon)
    if full:
        count = ew.maximum(label, 1)
        loss = loss + where(label > 1, count * ew.log(count) - count + 0.5 * ew.log(2 * math.pi * count), 0)
    return reduced("poisson_nll_loss", loss, reduction)


@aliases(target="label", var="variance", eps="epsilon")
@rounded_once
def gaussian_nll_loss(
    input: Tensor,
    label: Tensor,
    variance: Tensor,
    full: bool = False,
    epsilon: float = 1e-6,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """The negated log-likelihood of `label` under normal distributions. `full` adds the constant term."""
    if variance.ndim == input.ndim - 1:
        variance = unsqueeze(variance, axis=(variance.ndim,))
    if variance.ndim != input.ndim or any(map(provably_unequal, variance.dims[:-1], input.dims[:-1])):
        raise ValueError(
            f"gaussian_nll_loss: the variance {list(variance.dims)} does not suit the input {list(input.dims)}"
        )
    variance = ops.require(variance, variance >= 0, message="gaussian_nll_loss: the variance must not be negative")
    variance = variance + ew.detach(ew.maximum(variance, epsilon) - variance)
    loss = 0.5 * (ew.log(variance) + square_error_cost(input, label) / variance)
    return reduced("gaussian_nll_loss", loss + 0.5 * math.log(2 * math.pi) if full else loss, reduction)


@aliases(target="label")
def soft_margin_loss(input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None) -> Tensor:
    """The logistic loss for labels of 1 and -1."""
    ops.require_same_shape("soft_margin_loss", input, label)
    return reduced("soft_margin_loss", -logsigmoid(ew.to(label, input.dtype) * input), reduction)


@aliases(target="label")
@rounded_once
def multi_label_soft_margin_loss(
    input: Tensor, label: Tensor, weight: Tensor | None = None, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Binary cross entropy of logits, averaged over each sample's classes."""
    ops.require_same_shape("multi_label_soft_margin_loss", input, label)
    loss = -(label * logsigmoid(input) + (1 - label) * logsigmoid(-input))
    loss = reduce.mean(loss if weight is None else loss * weight, axis=(loss.ndim - 1,), keepdim=False)
    return reduced("multi_label_soft_margin_loss", loss, reduction)
