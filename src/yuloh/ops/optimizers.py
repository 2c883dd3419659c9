"""Parameter updates, each one pure composite that `mutation.update` writes back.

An update returns the new parameter, the new value of each piece of state in the order of its operands, and last the
new master weight; what was passed as None is left out. Factors that all elements share are computed first.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

from yuloh.core import dtypes
from yuloh.core.op import composite
from yuloh.core.promotion import promote_types
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import reduce, squares
from yuloh.ops.creation import iota
from yuloh.ops.elementwise import sqrt, to, widened
from yuloh.ops.movement import concat, reshape

Updated = tuple[Tensor, ...]


def _scalar(x: Tensor, like: Tensor) -> Tensor:
    return to(reshape(x, shape=()) if x.ndim and x._spec.size == 1 else x, like.dtype)


def _begin(param: Tensor, grad: Tensor, learning_rate: Tensor, master: Tensor | None) -> Updated:
    """The weight, its gradient and the rate, in the type that the update is computed in."""
    if grad.dims != param.dims and grad._spec.size != param._spec.size:
        raise ValueError(f"a parameter of shape {list(param.dims)} has a gradient of shape {list(grad.dims)}")
    weight = widened(param) if master is None else master
    return weight, to(grad, weight.dtype), _scalar(learning_rate, weight)


def _end(param: Tensor, master: Tensor | None, weight: Tensor, *state: tuple[Tensor | None, Any]) -> Updated:
    """`state` pairs each operand with its new value."""
    pairs = [(param, weight), *state, (master, weight)]
    return tuple(to(new, old.dtype) for old, new in pairs if old is not None)


def _blend(old: Tensor, new: Tensor, keep: Any) -> Tensor:
    return widened(old) * keep + new * (1 - keep)  # type: ignore[no-any-return]


@composite()
def squared_l2_norm(x: Tensor) -> Tensor:
    wide = widened(x)
    return reshape(reduce.sum(wide * wide, axis=tuple(range(x.ndim)), keepdim=False), shape=(1,))


def _norm(x: Tensor) -> Tensor:
    return squares.length(x, axis=tuple(range(x.ndim)), keepdim=False)


@composite()
def square_sums(x: Tensor) -> tuple[Tensor, ...]:
    """The two sums of `squares.square_sums`, each of shape [1]. Those of several tensors may be added."""
    wide = widened(x)
    sums = squares.square_sums(ew.abs(wide) if x.dtype.is_complex else wide, squares.along(tuple(range(x.ndim))))
    return tuple(reshape(total, shape=(1,)) for total in sums)


@composite()
def shrinkage(plain: Tensor, shrunk: Tensor, *, limit: float) -> Tensor:
    """The factor that brings a length down to `limit`, which may be 0 or infinite, given its parts' `square_sums`."""
    plain, shrunk = (reduce.sum(sums, axis=(0,), keepdim=False) for sums in (plain, shrunk))
    unit = squares.unit_for(plain, 1)
    norm = sqrt(ew.where(unit < 1, shrunk, plain))
    within = norm / unit <= limit
    return ew.where(within, 1, limit / ew.where(within, 1, norm) * unit)


def joint_square_sums(grads: Sequence[Tensor]) -> list[Tensor]:
    """The operands of `shrinkage` for the length of all the gradients together."""
    dtype = functools.reduce(promote_types, [dtypes.accumulation_dtype(grad.dtype) for grad in grads])
    sums = [square_sums(to(grad, dtype) if dtype.itemsize > 4 else grad) for grad in grads]
    return [concat(*parts, axis=0) for parts in zip(*sums)]


@composite()
def clip_by_norm(x: Tensor, *, max_norm: float) -> Tensor:
    return to(widened(x) * shrinkage(*square_sums(x), limit=max_norm), x.dtype)


def _squarable(grad: Tensor) -> Tensor:
    """`grad`, held to where its square fits its type. An infinite square would stop its element for good.

    A step depends on the ratio of a gradient to the root of its squares, so it keeps its size. Infinity becomes NaN.
    """
    bound = math.sqrt(squares.range_of(grad.dtype).high * 64)
    return ew.minimum(ew.maximum(grad, -bound), bound) + (grad - grad)


@composite()
def sgd_(param: Tensor, learning_rate: Tensor, grad: Tensor, master: Tensor | None) -> Updated:
    weight, grad, rate = _begin(param, grad, learning_rate, master)
    return _end(param, master, weight - grad * rate)


@composite()
def momentum_(
    param: Tensor,
    grad: Tensor,
    velocity: Tensor,
    learning_rate: Tensor,
    master: Tensor | None,
    *,
    mu: float,
    use_nesterov: bool,
    regularization_coeff: float,
    rescale_grad: float,
) -> Updated:
    weight, grad, rate = _begin(param, grad, learning_rate, master)
    if rescale_grad != 1:
        grad = grad * rescale_grad
    if regularization_coeff:
        grad = grad + weight * regularization_coeff
    speed = widened(velocity) * mu + grad
    return _end(param, master, weight - (grad + speed * mu if use_nesterov else speed) * rate, (velocity, speed))


def _adam(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    moment2_max: Tensor | None,
    beta1_pow: Tensor,
    beta2_pow: Tensor,
    master: Tensor | None,
    *varying: Tensor,
    beta1: Any,
    beta2: Any,
    epsilon: Any,
    coeff: float,
    lr_ratio: float,
) -> Updated:
    """`varying`, if given, holds beta1, beta2 and epsilon as tensors. `coeff` is the decoupled weight decay."""
    weight, grad, rate = _begin(param, grad, learning_rate, master)
    if varying:
        beta1, beta2, epsilon = (_scalar(x, weight) for x in varying)
    if lr_ratio != 1:
        rate = rate * lr_ratio
    correction = sqrt(1 - _scalar(beta2_pow, weight))
    pace, floor = rate * correction / (1 - _scalar(beta1_pow, weight)), correction * epsilon
    if coeff:
        weight = weight * (1 - rate * coeff)
    grad = _squarable(grad)
    mean, square = _blend(moment1, grad, beta1), _blend(moment2, grad * grad, beta2)
    peak = square if moment2_max is None else ew.maximum(square, widened(moment2_max))
    weight = weight - mean * pace / (sqrt(peak) + floor)
    powers = (beta1_pow, beta1_pow * beta1), (beta2_pow, beta2_pow * beta2)
    return _end(param, master, weight, (moment1, mean), (moment2, square), (moment2_max, peak), *powers)


adam_ = composite("adam_")(_adam)
adamw_ = composite("adamw_")(_adam)


@composite()
def lazy_adam_(param: Tensor, grad: Tensor, learning_rate: Tensor, *state: Any, **attrs: Any) -> Updated:
    """Either of those, for only the rows of a table whose gradient is not all zeros."""
    touched = reduce.any_(ew.not_equal(grad, 0), axis=tuple(range(1, grad.ndim)), keepdim=True)
    moment1, moment2, moment2_max, _, _, master = state[:6]
    by_row = [x for x in (param, moment1, moment2, moment2_max) if x is not None]
    new = list(_adam(param, grad, learning_rate, *state, **attrs))
    new[: len(by_row)] = [ew.where(touched, moved, old) for moved, old in zip(new, by_row)]
    if master is not None:
        new[-1] = ew.where(touched, new[-1], master)
    return tuple(new)


@composite()
def adamax_(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    moment: Tensor,
    inf_norm: Tensor,
    beta1_pow: Tensor,
    master: Tensor | None,
    *,
    beta1: float,
    beta2: float,
    epsilon: float,
) -> Updated:
    weight, grad, rate = _begin(param, grad, learning_rate, master)
    mean, peak = _blend(moment, grad, beta1), ew.maximum(ew.abs(grad), widened(inf_norm) * beta2 + epsilon)
    weight = weight - mean / peak * (rate / (1 - _scalar(beta1_pow, weight)))
    return _end(param, master, weight, (moment, mean), (inf_norm, peak), (beta1_pow, beta1_pow * beta1))


@composite()
def adagrad_(
    param: Tensor, grad: Tensor, moment: Tensor, learning_rate: Tensor, master: Tensor | None, *, epsilon: float
) -> Updated:
    weight, grad, rate = _begin(param, grad, learning_rate, master)
    grad = _squarable(grad)
    total = ew.minimum(widened(moment) + grad * grad, squares.range_of(grad.dtype).high * 255)
    return _end(param, master, weight - grad * rate / (sqrt(total) + epsilon), (moment, total))


@composite()
def adadelta_(
    param: Tensor,
    grad: Tensor,
    avg_squared_grad: Tensor,
    avg_squared_update: Tensor,
    learning_rate: Tensor,
    master: Tensor | None,
    *,
    rho: float,
    epsilon: float,
) -> Updated:
    weight, grad, rate = _begin(param, grad, learning_rate, master)
    grad = _squarable(grad)
    square = _blend(avg_squared_grad, grad * grad, rho)
    step = sqrt((widened(avg_squared_update) + epsilon) / (square + epsilon)) * grad
    steps = _blend(avg_squared_update, step * step, rho)
    return _end(param, master, weight - step * rate, (avg_squared_grad, square), (avg_squared_update, steps))


@composite()
def rmsprop_(
    param: Tensor,
    mean_square: Tensor,
    grad: Tensor,
    moment: Tensor,
    learning_rate: Tensor,
    mean_grad: Tensor | None,
    master: Tensor | None,
    *,
    epsilon: float,
    decay: float,
    momentum: float,
) -> Updated:
    """With `mean_grad`, the centered form."""
    weight, grad, rate = _begin(param, grad, learning_rate, master)
    grad = _squarable(grad)
    square = _blend(mean_square, grad * grad, decay)
    mean = None if mean_grad is None else _blend(mean_grad, grad, decay)
    spread = square if mean is None else ew.maximum(square - mean * mean, 0)  # steady gradients round it below 0
    step = widened(moment) * momentum + grad * rate / sqrt(spread + epsilon)
    return _end(param, master, weight - step, (mean_square, square), (moment, step), (mean_grad, mean))


@composite()
def lamb_(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    beta1_pow: Tensor,
    beta2_pow: Tensor,
    master: Tensor | None,
    *,
    weight_decay: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    always_adapt: bool,
) -> Updated:
    weight, grad, rate = _begin(param, grad, learning_rate, master)
    grad = _squarable(grad)
    mean, square = _blend(moment1, grad, beta1), _blend(moment2, grad * grad, beta2)
    spread = sqrt(square / (1 - _scalar(beta2_pow, weight))) + epsilon
    step = mean / (1 - _scalar(beta1_pow, weight)) / spread + weight * weight_decay
    if weight_decay > 0 or always_adapt:
        size, stride = _norm(weight), _norm(step)
        rate = rate * ew.where((size > 0) & (stride > 0), size / stride, 1)
    powers = (beta1_pow, beta1_pow * beta1), (beta2_pow, beta2_pow * beta2)
    return _end(param, master, weight - step * rate, (moment1, mean), (moment2, square), *powers)


@composite()
def nadam_(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    momentum_decay_pow: Tensor,
    beta2_pow: Tensor,
    mu_product: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    master: Tensor | None,
    *,
    beta1: float,
    beta2: float,
    epsilon: float,
    momentum_decay: float,
) -> Updated:
    weight, grad, rate = _begin(param, grad, learning_rate, master)
    decay_pow, power = widened(momentum_decay_pow) * 0.96, widened(beta2_pow) * beta2
    elapsed = ew.log(decay_pow)
    if beta2 > 0.96:  # 0.96^t underflows within 2,200 steps of float32, and then beta2^t still tells t
        elapsed = ew.where(decay_pow > 1e-30, elapsed, ew.log(power) * (math.log(0.96) / math.log(beta2)))
    faded = ew.exp(ew.maximum(elapsed, -1e30) * momentum_decay)
    mu, next_mu = (1 - faded * 0.5) * beta1, (1 - faded * (0.5 * 0.96**momentum_decay)) * beta1
    product = widened(mu_product) * mu
    grad = _squarable(grad)
    mean, square = _blend(moment1, grad, beta1), _blend(moment2, grad * grad, beta2)
    ahead = next_mu * mean / (1 - product * next_mu) + (1 - mu) * grad / (1 - product)
    weight = weight - rate * ahead / (sqrt(square / (1 - power)) + epsilon)
    powers = (momentum_decay_pow, decay_pow), (beta2_pow, power), (mu_product, product)
    return _end(param, master, weight, *powers, (moment1, mean), (moment2, square))


@composite()
def radam_(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    beta1_pow: Tensor,
    beta2_pow: Tensor,
    rho: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    master: Tensor | None,
    *,
    beta1: float,
    beta2: float,
    epsilon: float,
) -> Updated:
    """`rho` holds t * beta2^t / (1 - beta2^t), which follows from its last value without the step count t."""
    weight, grad, rate = _begin(param, grad, learning_rate, master)
    beta2 = float(weight.dtype.numpy.type(beta2))  # as the state holds it, since `length` cancels
    power1, power2 = widened(beta1_pow) * beta1, widened(beta2_pow) * beta2
    lag = (widened(rho) * (beta2 - power2) + power2) / (1 - power2)
    limit = 2 / (1 - beta2) - 1
    length = limit - 2 * lag
    grad = _squarable(grad)
    mean, square = _blend(moment1, grad, beta1), _blend(moment2, grad * grad, beta2)
    rectifier = sqrt((length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length))
    adapted = ew.where(length > 5, rectifier * sqrt(1 - power2) / (sqrt(square) + epsilon), 1)
    weight = weight - rate * mean / (1 - power1) * adapted
    powers = (beta1_pow, power1), (beta2_pow, power2), (rho, lag)
    return _end(param, master, weight, *powers, (moment1, mean), (moment2, square))


@composite()
def rprop_(
    param: Tensor,
    grad: Tensor,
    prev: Tensor,
    learning_rate: Tensor,
    master: Tensor | None,
    *,
    learning_rate_range: tuple[float, float],
    etas: tuple[float, float],
) -> Updated:
    """`learning_rate` holds a step size for each element."""
    weight = widened(param) if master is None else master
    grad, rates = to(grad, weight.dtype), to(learning_rate, weight.dtype)
    agreement = ew.sign(grad) * widened(prev)
    rates = ew.where(agreement > 0, rates * etas[1], ew.where(agreement < 0, rates * etas[0], rates))
    rates = ew.minimum(ew.maximum(rates, learning_rate_range[0]), learning_rate_range[1])
    grad = ew.where(agreement < 0, 0, grad)
    return _end(param, master, weight - ew.sign(grad) * rates, (prev, grad), (learning_rate, rates))


@composite()
def asgd_(
    param: Tensor, grad: Tensor, learning_rate: Tensor, d: Tensor, y: Tensor, m: Tensor, master: Tensor | None
) -> Updated:
    """`y` stacks the last gradients, `d` is their sum, and `m` counts the steps."""
    weight, grad, rate = _begin(param, grad, learning_rate, master)
    kept, count = y.dims[0], reshape(m, shape=())
    slot = reshape(ew.equal(iota(size=kept, dtype=m.dtype), count % kept), shape=(kept,) + (1,) * param.ndim)
    total = widened(d) - reduce.sum(ew.where(slot, widened(y), 0), axis=(0,), keepdim=False) + grad
    weight = weight - total * (rate / to(ew.minimum(count + 1, kept), weight.dtype))
    return _end(param, master, weight, (d, total), (y, ew.where(slot, grad, y)), (m, m + 1))
