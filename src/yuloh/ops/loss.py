"""Losses, before any reduction."""

from __future__ import annotations

from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.op import composite, primitive
from yuloh.core.promotion import Promote
from yuloh.core.sizes import provably_unequal
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import reduce
from yuloh.ops.activation import logsigmoid
from yuloh.ops.elementwise import Grads, Needs, to, where, widened
from yuloh.ops.lookup import checked_ids, matches
from yuloh.ops.softmax import log_softmax, softmax


def require_same_shape(name: str, x: Tensor, label: Tensor) -> None:
    if x.ndim != label.ndim or any(map(provably_unequal, x.dims, label.dims)):
        raise ValueError(f"{name}: the input {list(x.dims)} and the label {list(label.dims)} must have one shape")


def _chosen(scores: Tensor, label: Tensor, axis: int, ignore_index: int) -> tuple[Tensor, Tensor]:
    """Where the labelled class is, and which samples count."""
    ids = label if label.dtype.is_integer else ew.cast(label, dtype=dtypes.int64)
    ids = checked_ids(ids, size=scores.dims[axis], ignored=ignore_index, name="cross_entropy")
    return matches(ids, scores.dims[axis], axis), ids >= 0


@composite()
def cross_entropy_with_softmax(
    input: Tensor,
    label: Tensor,
    *,
    soft_label: bool,
    use_softmax: bool,
    numeric_stable_mode: bool,
    ignore_index: int,
    axis: int,
) -> tuple[Tensor, Tensor]:
    """Returns the probabilities and the loss. The loss, and a hard label, have size 1 along `axis`."""
    ew.require_kinds("cross_entropy", input.dtype, "f")
    axis %= input.ndim
    wanted = input.dims if soft_label else reduce.reduced_shape(input.dims, (axis,), True)
    if label.ndim != input.ndim or any(map(provably_unequal, label.dims, wanted)):
        raise ValueError(
            f"cross_entropy: the input {list(input.dims)}, with classes on axis {axis}, "
            f"needs a label of shape {list(wanted)}, not {list(label.dims)}"
        )
    logs = log_softmax(widened(input), axis=axis) if use_softmax else ew.log(widened(input))
    if soft_label:
        terms = where(ew.equal(label, 0), 0, to(label, logs.dtype) * logs)
    else:
        terms = where(_chosen(input, label, axis, ignore_index)[0], logs, 0)
    loss = 0 - reduce.sum(terms, axis=(axis,), keepdim=True)
    return to(ew.exp(logs), input.dtype) if use_softmax else ew.assign(input), to(loss, input.dtype)


@cross_entropy_with_softmax.gradient
def _cross_entropy_vjp(
    grads: tuple[Tensor, Tensor],
    input: Spec,
    label: Tensor,
    *,
    out: tuple[Tensor, Tensor],
    needs: Needs,
    soft_label: bool,
    use_softmax: bool,
    ignore_index: int,
    axis: int,
    **hints: Any,
) -> Grads:
    axis %= input.ndim
    chances, by_chances, grad = widened(out[0]), widened(grads[0]), widened(grads[1])
    if soft_label:
        target = to(label, chances.dtype)
        mass = reduce.sum(target, axis=(axis,), keepdim=True)
    else:
        target, mass = (to(mask, chances.dtype) for mask in _chosen(chances, label, axis, ignore_index))
    by_label = -grad * ew.log(chances) if soft_label and needs[1] else None
    chances = where(ew.isnan(chances) & ew.equal(mass, 0), 0, chances)  # a sample that does not count may hold anything
    if not use_softmax:
        return by_chances - grad * target / where(ew.equal(target, 0), 1, chances), by_label
    through = by_chances - reduce.sum(by_chances * chances, axis=(axis,), keepdim=True)
    return chances * (grad * mass + through) - grad * target, by_label


def _counted(label: Tensor, like: Tensor, ignore_index: int) -> tuple[Tensor, Tensor]:
    """1 for each sample that is not ignored, and how many those are, or 1 if none."""
    counts = to(ew.not_equal(label, ignore_index), like.dtype)
    return counts, ew.maximum(reduce.sum(counts, axis=tuple(range(label.ndim)), keepdim=False), 1)


@composite()
def mean_cross_entropy(input: Tensor, label: Tensor, *, ignore_index: int, axis: int) -> Tensor:
    """The commonest loss as one op, which never stores the probabilities. `label` holds ids, with size 1 on `axis`."""
    hard = {"soft_label": False, "use_softmax": True, "numeric_stable_mode": True}
    _, losses = cross_entropy_with_softmax(widened(input), label, ignore_index=ignore_index, axis=axis, **hard)
    total = reduce.sum(losses, axis=tuple(range(input.ndim)), keepdim=False)
    return to(total / _counted(label, total, ignore_index)[1], input.dtype)


@mean_cross_entropy.gradient
def _mean_cross_entropy_vjp(grad: Tensor, input: Tensor, label: Tensor, *, ignore_index: int, axis: int) -> Grads:
    wide = widened(input)
    counts, count = _counted(label, wide, ignore_index)
    share, target = counts * (widened(grad) / count), matches(to(label, dtypes.int64), input.dims[axis], axis)
    return where(counts > 0, (softmax(wide, axis=axis) - to(target, wide.dtype)) * share, 0), None


@composite(promote=Promote.COMMON)
def bce_loss(input: Tensor, label: Tensor) -> Tensor:
    """As in Paddle, a logarithm counts as -100 at least."""
    require_same_shape("binary_cross_entropy", input, label)
    chance, target = widened(input), widened(label)
    yes, no = ew.maximum(ew.log(chance), -100), ew.maximum(ew.log1p(-chance), -100)
    return to((target - 1) * no - target * yes, input.dtype)


@bce_loss.gradient
def _bce_loss_vjp(grad: Tensor, input: Tensor, label: Tensor, *, needs: Needs) -> Grads:
    chance = widened(input)
    by_label = grad * (ew.maximum(ew.log1p(-chance), -100) - ew.maximum(ew.log(chance), -100)) if needs[1] else None
    return grad * (chance - label) / ew.maximum((1 - chance) * chance, 1e-12), by_label


def _logistic_weights(
    logit: Tensor, label: Tensor, pos_weight: Tensor | None, normalize: bool, ignore_index: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The weights of `-log(1 - sigmoid(logit))` and of `-log(sigmoid(logit))`, and the share of each element."""
    target = to(label, logit.dtype)
    share = to(ew.not_equal(target, ignore_index), logit.dtype)
    if normalize:
        share = share / ew.maximum(reduce.sum(share, axis=tuple(range(share.ndim)), keepdim=False), 1e-5)
    no = 1 - target
    return no, target if pos_weight is None else to(pos_weight, logit.dtype) - no, share


@composite()
def sigmoid_cross_entropy_with_logits(
    x: Tensor, label: Tensor, pos_weight: Tensor | None, *, normalize: bool, ignore_index: int
) -> Tensor:
    """`(1 - label) * x - pos_weight * log(sigmoid(x))`, in terms that do not cancel when `x` is confidently right."""
    require_same_shape("binary_cross_entropy_with_logits", x, label)
    logit = widened(x)
    no, yes, share = _logistic_weights(logit, label, pos_weight, normalize, ignore_index)
    wrong, size = where(logit > 0, no, yes), ew.abs(logit)
    loss = wrong * where(ew.equal(wrong, 0), 0, size) + (no + yes) * ew.log1p(ew.exp(-size))
    return to(where(share > 0, loss * share, 0), x.dtype)


@sigmoid_cross_entropy_with_logits.gradient
def _logistic_vjp(
    grad: Tensor, x: Tensor, label: Tensor, pos_weight: Tensor | None, *, needs: Needs, **attrs: Any
) -> Grads:
    logit = widened(x)
    no, yes, share = _logistic_weights(logit, label, pos_weight, **attrs)
    grad = widened(grad) * share
    by_x = where(share > 0, grad * (no * ew.sigmoid(logit) - yes * ew.sigmoid(-logit)), 0)
    return by_x, -grad * logit if needs[1] else None, -grad * logsigmoid(logit) if needs[2] else None


@composite(promote=Promote.COMMON)
def huber_loss(input: Tensor, label: Tensor, *, delta: float) -> tuple[Tensor, Tensor]:
    """Returns the loss and the residual."""
    residual = widened(label) - widened(input)
    gap = ew.abs(residual)
    loss = where(gap <= delta, residual * residual * 0.5, (gap - 0.5 * delta) * delta)
    return to(loss, input.dtype), to(residual, input.dtype)


@composite(promote=Promote.COMMON)
def log_loss(input: Tensor, label: Tensor, *, epsilon: float) -> Tensor:
    return -label * ew.log(input + epsilon) - (1 - label) * ew.log(1 - input + epsilon)


@composite()
def label_smooth(label: Tensor, prior_dist: Tensor | None, *, epsilon: float) -> Tensor:
    if prior_dist is not None:
        return label * (1 - epsilon) + prior_dist * epsilon
    return label * (1 - epsilon) + ew.divide(ew.multiply(epsilon, where(True, 1, label)), label.dims[-1])


@primitive()
def require(x: Spec, condition: Spec, *, message: str) -> Spec:
    """`x`, once `condition` is seen to hold everywhere."""
    return x


@require.kernel
def _require_numpy(x: np.ndarray, condition: np.ndarray, *, message: str) -> np.ndarray:
    if not condition.all():
        raise ValueError(message)
    return x


@require.gradient
def _require_vjp(grad: Tensor, x: Spec, condition: Spec, *, message: str) -> Grads:
    return grad, None
