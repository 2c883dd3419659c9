"""Activation functions. Those with a kink have their own gradient, which takes Paddle's side of it."""

from __future__ import annotations

import math

from yuloh.core.kinds import EACH_TOKEN
from yuloh.core.op import composite
from yuloh.core.promotion import Promote
from yuloh.core.sizes import provably_unequal
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.elementwise import Grads, clamp, to, where, widened
from yuloh.ops.math import real
from yuloh.ops.movement import reshape
from yuloh.ops.pool import first_max

_ROOT_HALF = math.sqrt(0.5)
_ROOT_TWO_OVER_PI = math.sqrt(2 / math.pi)
_CUBIC = 0.044715
_SATURATED = 1e4  # beyond which every gate is exactly 0 or 1, in float64 too


def _gated(x: Tensor) -> Tensor:
    """`x`, for a product with a gate that is 0 far below zero, where minus infinity would give NaN."""
    return x if x.dtype.is_complex else ew.maximum(x, -_SATURATED)


def _unsaturated(x: Tensor) -> Tensor:
    """`x`, for a slope that is constant far from zero on either side."""
    return x if x.dtype.is_complex else clamp(widened(x), -_SATURATED, _SATURATED)


def _floating(name: str, x: Tensor) -> Tensor:
    ew.require_kinds(name, x.dtype, "f")
    return widened(x)


@composite()
def relu(x: Tensor) -> Tensor:
    return ew.maximum(x, 0)


@relu.gradient
def _relu_vjp(grad: Tensor, x: Spec, *, out: Tensor) -> Grads:
    return (where(out > 0, grad, 0),)


@composite()
def relu6(x: Tensor) -> Tensor:
    return clamp(x, 0, 6)


@relu6.gradient
def _relu6_vjp(grad: Tensor, x: Spec, *, out: Tensor) -> Grads:
    return (where((out > 0) & (out < 6), grad, 0),)


@composite()
def hardtanh(x: Tensor, *, t_min: float, t_max: float) -> Tensor:
    return to(clamp(x, t_min, t_max), x.dtype)


@hardtanh.gradient
def _hardtanh_vjp(grad: Tensor, x: Tensor, *, t_min: float, t_max: float) -> Grads:
    return (where((x > t_min) & (x < t_max), grad, 0),)


@composite()
def hardsigmoid(x: Tensor, *, slope: float, offset: float) -> Tensor:
    return to(clamp(_floating("hardsigmoid", x) * slope + offset, 0, 1), x.dtype)


@hardsigmoid.gradient
def _hardsigmoid_vjp(grad: Tensor, x: Spec, *, slope: float, offset: float, out: Tensor) -> Grads:
    return (where((out > 0) & (out < 1), grad * slope, 0),)


@composite()
def hardswish(x: Tensor) -> Tensor:
    if x.dtype.is_complex:  # as in Paddle, the real part chooses the piece
        return where(real(x) <= -3, 0, where(real(x) >= 3, x, x * (x + 3) / 6))
    wide = _floating("hardswish", x)
    return to(_gated(wide) * (clamp(wide + 3, 0, 6) * (1 / 6)), x.dtype)


@hardswish.gradient
def _hardswish_vjp(grad: Tensor, x: Tensor) -> Grads:
    level, slope = (real(x), ew.conj(x)) if x.dtype.is_complex else (x, widened(x))
    return (where(level <= -3, 0, where(level >= 3, grad, grad * (slope * (1 / 3) + 0.5))),)


@composite()
def leaky_relu(x: Tensor, *, negative_slope: float) -> Tensor:
    wide = _floating("leaky_relu", x)
    return to(where(wide > 0, wide, wide * negative_slope) if negative_slope else ew.maximum(wide, 0), x.dtype)


@leaky_relu.gradient
def _leaky_relu_vjp(grad: Tensor, x: Tensor, *, negative_slope: float) -> Grads:
    return (where(x > 0, grad, grad * negative_slope),)


@composite()
def prelu(x: Tensor, alpha: Tensor, *, data_format: str, mode: str) -> Tensor:
    """`alpha` holds one slope for "all", one for each "channel", or one for each "element" of a sample."""
    shape = [1] * x.ndim
    if mode == "channel":
        channel = -1 if data_format.endswith("C") and x.ndim > 2 else 1
        shape[channel] = x.dims[channel]
    elif mode == "element":
        shape[1:] = x.dims[1:]
    if provably_unequal(alpha._spec.size, math.prod(shape)):
        raise ValueError(f"prelu: x {list(x.dims)} in mode {mode!r} needs slopes {shape}, not {list(alpha.dims)}")
    wide = _floating("prelu", x)
    positive = wide > 0  # the slopes' gradient must not meet the positive elements, which may be infinite
    leak = where(positive, 0, wide) * reshape(to(alpha, wide.dtype), shape=tuple(shape))
    return to(where(positive, wide, leak), x.dtype)


@composite()
def thresholded_relu(x: Tensor, *, threshold: float, value: float) -> Tensor:
    return to(where(_floating("thresholded_relu", x) <= threshold, value, x), x.dtype)


@composite()
def hardshrink(x: Tensor, *, threshold: float) -> Tensor:
    return where(ew.abs(_floating("hardshrink", x)) <= threshold, 0, x)


@composite()
def softshrink(x: Tensor, *, threshold: float) -> Tensor:
    wide = _floating("softshrink", x)
    return to(where(ew.abs(wide) <= threshold, 0, wide - ew.sign(wide) * threshold), x.dtype)


@composite(promote=Promote.FLOAT)
def tanh_shrink(x: Tensor) -> Tensor:
    wide = widened(x)
    return to(wide - ew.tanh(wide), x.dtype)


def _exponential_unit(wide: Tensor, alpha: float, width: float) -> Tensor:
    positive = wide > 0
    return where(positive, wide, ew.expm1(where(positive, 0, wide) / width) * alpha)


@composite()
def elu(x: Tensor, *, alpha: float) -> Tensor:
    return to(_exponential_unit(_floating("elu", x), alpha, 1), x.dtype)


@composite()
def celu(x: Tensor, *, alpha: float) -> Tensor:
    return to(_exponential_unit(_floating("celu", x), alpha, alpha), x.dtype)


@composite()
def selu(x: Tensor, *, scale: float, alpha: float) -> Tensor:
    return to(_exponential_unit(_floating("selu", x), alpha, 1) * scale, x.dtype)


def _silu(x: Tensor) -> Tensor:
    wide = _gated(widened(x))
    return to(wide * ew.sigmoid(wide), x.dtype)


silu = composite("silu", kind=EACH_TOKEN, promote=Promote.FLOAT)(_silu)
swish = composite("swish", kind=EACH_TOKEN, promote=Promote.FLOAT)(_silu)


@silu.gradient
@swish.gradient
def _silu_vjp(grad: Tensor, x: Tensor) -> Grads:
    wide = _unsaturated(x)
    gate = ew.sigmoid(wide)
    return (grad * ew.conjugated(gate * (1 + wide * (1 - gate))),)


@composite()
def gelu(x: Tensor, *, approximate: bool) -> Tensor:
    wide = _gated(_floating("gelu", x))
    if approximate:
        return to(wide * 0.5 * (1 + ew.tanh((wide + wide * wide * wide * _CUBIC) * _ROOT_TWO_OVER_PI)), x.dtype)
    return to(wide * 0.5 * (1 + ew.erf(wide * _ROOT_HALF)), x.dtype)


@gelu.gradient
def _gelu_vjp(grad: Tensor, x: Tensor, *, approximate: bool) -> Grads:
    wide = _unsaturated(x)
    square = wide * wide
    if approximate:
        odd = ew.tanh((wide + square * wide * _CUBIC) * _ROOT_TWO_OVER_PI)
        bump = (1 - odd * odd) * (1 + square * (3 * _CUBIC))
    else:
        odd, bump = ew.erf(wide * _ROOT_HALF), ew.exp(square * -0.5)
    return (grad * ((1 + odd + wide * bump * _ROOT_TWO_OVER_PI) * 0.5),)


@composite(promote=Promote.FLOAT)
def softplus(x: Tensor, *, beta: float, threshold: float) -> Tensor:
    wide = widened(x)
    scaled = wide * beta
    if x.dtype.is_complex:
        return where(scaled > threshold, wide, ew.log(1 + ew.exp(scaled)) / beta)
    soft = ew.maximum(scaled, 0) + ew.log1p(ew.exp(-ew.abs(scaled)))
    return to(where(scaled > threshold, wide, soft / beta), x.dtype)


@softplus.gradient
def _softplus_vjp(grad: Tensor, x: Tensor, *, beta: float, threshold: float) -> Grads:
    scaled = widened(x) * beta
    return (where(scaled > threshold, grad, grad * ew.conjugated(ew.sigmoid(scaled))),)


@composite(promote=Promote.FLOAT)
def logsigmoid(x: Tensor) -> Tensor:
    return -softplus(-x, beta=1.0, threshold=math.inf)


@composite()
def mish(x: Tensor, **attrs: float) -> Tensor:
    """Its one attribute, the threshold of the softplus, is named `lambda`."""
    wide = _gated(_floating("mish", x))
    return to(wide * ew.tanh(softplus(wide, beta=1.0, threshold=attrs["lambda"])), x.dtype)


@mish.gradient
def _mish_vjp(grad: Tensor, x: Tensor, **attrs: float) -> Grads:
    wide = _unsaturated(x)
    gate = ew.tanh(softplus(wide, beta=1.0, threshold=attrs["lambda"]))
    return (grad * (gate + wide * (1 - gate * gate) * where(wide > attrs["lambda"], 1, ew.sigmoid(wide))),)


@composite(promote=Promote.FLOAT)
def softsign(x: Tensor) -> Tensor:
    wide = x if x.dtype.is_complex else clamp(widened(x), -1e30, 1e30)
    return to(wide / (1 + ew.abs(wide)), x.dtype)


@composite()
def maxout(x: Tensor, *, groups: int, axis: int) -> Tensor:
    axis %= x.ndim
    if groups < 1 or provably_unequal(x.dims[axis] % groups, 0):
        raise ValueError(f"maxout: groups={groups} must divide axis {axis} of {list(x.dims)}")
    grouped = reshape(x, shape=(*x.dims[:axis], x.dims[axis] // groups, groups, *x.dims[axis + 1 :]))
    return first_max(grouped, axis=axis + 1)


@composite(kind=EACH_TOKEN)
def gated_silu(x: Tensor, y: Tensor) -> Tensor:
    return silu(x) * y
