"""Activation functions."""

from __future__ import annotations

from typing import Any

from paddle.base.arguments import aliases, overwrite
from yuloh.core import mutation
from yuloh.core.dtypes import as_dtype
from yuloh.core.errors import ArgumentError
from yuloh.core.lookup import looked_up
from yuloh.core.sizes import provably_unequal
from yuloh.core.spec import normalize_axis
from yuloh.core.tensor import Tensor
from yuloh.ops import activation as ops
from yuloh.ops import elementwise as ew
from yuloh.ops import random, search
from yuloh.ops import softmax as softmax_ops
from yuloh.ops.dropout import unless_tested
from yuloh.ops.lookup import matches
from yuloh.ops.movement import narrow, reshape
from yuloh.ops.reduce import reduced_shape


@looked_up
def relu(x: Tensor, name: str | None = None) -> Tensor:
    """`max(x, 0)`. NaN stays NaN.

    >>> paddle.nn.functional.relu(paddle.to_tensor([-2.0, 3.0])).tolist()
    [0.0, 3.0]
    """
    return ops.relu(x)


def relu6(x: Tensor, name: str | None = None) -> Tensor:
    """`x` clipped to [0, 6]."""
    return ops.relu6(x)


def leaky_relu(x: Tensor, negative_slope: float = 0.01, name: str | None = None) -> Tensor:
    """`x`, scaled by `negative_slope` below zero."""
    return ops.leaky_relu(x, negative_slope=float(negative_slope))


def prelu(x: Tensor, weight: Tensor, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """`leaky_relu` with learned slopes: one for all, or one for each channel."""
    if weight.ndim > 1:
        raise ArgumentError(f"prelu: the weight of shape {list(weight.dims)} must have one axis or none")
    if data_format not in ("NC", "NCL", "NCHW", "NCDHW", "NLC", "NHWC", "NDHWC"):
        raise ValueError(f"prelu: data_format {data_format!r} is not a layout such as 'NCHW' or 'NHWC'")
    mode = "all" if weight.spec.size == 1 else "channel"
    return ops.prelu(x, weight, data_format="NCHW" if data_format[1] == "C" else "NHWC", mode=mode)


def rrelu(
    x: Tensor, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = True, name: str | None = None
) -> Tensor:
    """`leaky_relu` with slopes drawn from [lower, upper) in training, and their mean otherwise."""
    if not isinstance(lower, float) or not isinstance(upper, float):
        raise TypeError(f"rrelu: lower ({lower!r}) and upper ({upper!r}) must be floats")
    if not 0 <= lower <= upper <= 1:
        raise ValueError(f"rrelu: needs 0 <= lower <= upper <= 1, but they are {lower} and {upper}")
    if not training:
        return leaky_relu(x, (lower + upper) / 2)
    slopes = random.draw(random.uniform, shape=x.dims, min=lower, max=upper, dtype=x.dtype)
    return unless_tested(ew.where(x >= 0, x, x * slopes), lambda: leaky_relu(x, (lower + upper) / 2))


def elu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """`x` above zero, and `alpha * (exp(x) - 1)` below."""
    return ops.elu(x, alpha=float(alpha))


def celu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """`x` above zero, and `alpha * (exp(x / alpha) - 1)` below."""
    if alpha == 0:
        raise ZeroDivisionError("celu: alpha must not be 0")
    return ops.celu(x, alpha=float(alpha))


def selu(
    x: Tensor, scale: float = 1.0507009873554805, alpha: float = 1.6732632423543772, name: str | None = None
) -> Tensor:
    """`scale * elu(x, alpha)`."""
    if scale <= 1 or alpha < 0:
        raise ValueError(f"selu: scale ({scale}) must exceed 1, and alpha ({alpha}) must not be negative")
    return ops.selu(x, scale=float(scale), alpha=float(alpha))


@looked_up
@aliases(input="x")
def gelu(x: Tensor, approximate: bool | str = False, name: str | None = None) -> Tensor:
    """`x` times the normal distribution function; with `approximate` True or "tanh", its tanh form."""
    if isinstance(approximate, str) and approximate not in ("tanh", "none"):
        raise TypeError(f"gelu: approximate must be a bool, 'tanh' or 'none', not {approximate!r}")
    return ops.gelu(x, approximate=bool(approximate) and approximate != "none")


@aliases(input="x")
def silu(x: Tensor, inplace: bool = False, name: str | None = None) -> Tensor:
    """`x * sigmoid(x)`."""
    return mutation.in_place("silu", x, ops.silu) if inplace else ops.silu(x)


def swish(x: Tensor, name: str | None = None) -> Tensor:
    """`x * sigmoid(x)`."""
    return ops.swish(x)


def mish(x: Tensor, name: str | None = None) -> Tensor:
    """`x * tanh(softplus(x))`."""
    return ops.mish(x, **{"lambda": 20.0})


def hardtanh(x: Tensor, min: float = -1.0, max: float = 1.0, name: str | None = None) -> Tensor:
    """`x` clipped to [min, max]."""
    return ops.hardtanh(x, t_min=float(min), t_max=float(max))


def hardsigmoid(x: Tensor, slope: float = 0.1666667, offset: float = 0.5, name: str | None = None) -> Tensor:
    """`slope * x + offset`, clipped to [0, 1]."""
    return ops.hardsigmoid(x, slope=float(slope), offset=float(offset))


def hardswish(x: Tensor, name: str | None = None) -> Tensor:
    """`x * relu6(x + 3) / 6`."""
    return ops.hardswish(x)


@aliases(input="x", lambd="threshold")
def hardshrink(x: Tensor, threshold: float = 0.5, name: str | None = None) -> Tensor:
    """`x`, or 0 within `threshold` of zero."""
    return ops.hardshrink(x, threshold=float(threshold))


@aliases(input="x", lambd="threshold")
def softshrink(x: Tensor, threshold: float = 0.5, name: str | None = None) -> Tensor:
    """`x` moved towards zero by `threshold`, and no further."""
    if threshold < 0:
        raise ValueError(f"softshrink: threshold ({threshold}) must not be negative")
    return ops.softshrink(x, threshold=float(threshold))


def tanhshrink(x: Tensor, name: str | None = None) -> Tensor:
    """`x - tanh(x)`."""
    return ops.tanh_shrink(x)


def thresholded_relu(x: Tensor, threshold: float = 1.0, value: float = 0.0, name: str | None = None) -> Tensor:
    """`x` above `threshold`, and `value` elsewhere."""
    return ops.thresholded_relu(x, threshold=float(threshold), value=float(value))


@aliases(input="x")
def softplus(x: Tensor, beta: float = 1, threshold: float = 20, name: str | None = None) -> Tensor:
    """`log(1 + exp(beta * x)) / beta`, or `x` where `beta * x` exceeds `threshold`."""
    return ops.softplus(x, beta=float(beta), threshold=float(threshold))


def softsign(x: Tensor, name: str | None = None) -> Tensor:
    """`x / (1 + |x|)`."""
    return ops.softsign(x)


@aliases(input="x")
def log_sigmoid(x: Tensor, name: str | None = None) -> Tensor:
    """`log(sigmoid(x))`, without underflow."""
    return ops.logsigmoid(x)


logsigmoid = log_sigmoid


def maxout(x: Tensor, groups: int, axis: int = 1, name: str | None = None) -> Tensor:
    """The largest of each run of `groups` channels of an image."""
    if axis not in (1, -1, 3) or x.ndim != 4:
        raise ValueError(f"maxout: x {list(x.dims)} must have 4 axes, and axis ({axis}) be 1, 3 or -1")
    return ops.maxout(x, groups=groups, axis=axis)


@looked_up
@aliases(input="x", dim="axis")
def softmax(
    x: Tensor, axis: int = -1, dtype: Any = None, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Turn `x` into probabilities along `axis`, first casting it to `dtype` if one is given.

    >>> paddle.nn.functional.softmax(paddle.zeros([1, 4])).tolist()
    [[0.25, 0.25, 0.25, 0.25]]
    """
    x = x if dtype is None else ew.to(x, as_dtype(dtype))
    result = softmax_ops.softmax(x, axis=normalize_axis("softmax", axis, x.ndim))
    return result if out is None else mutation.write_out(out, result)


@aliases(input="x", dim="axis")
def log_softmax(x: Tensor, axis: int = -1, dtype: Any = None, name: str | None = None) -> Tensor:
    """The logarithm of `softmax`, without underflow."""
    x = x if dtype is None else ew.to(x, as_dtype(dtype))
    return softmax_ops.log_softmax(x, axis=normalize_axis("log_softmax", axis, x.ndim))


def gumbel_softmax(
    x: Tensor, temperature: float = 1.0, hard: bool = False, axis: int = -1, name: str | None = None
) -> Tensor:
    """A differentiable draw from the categories with logits `x`. With `hard`, its value is one-hot."""
    if temperature <= 0:
        raise ValueError(f"gumbel_softmax: temperature ({temperature}) must be positive")
    ew.require_kinds("gumbel_softmax", x.dtype, "f")
    wide, axis = ew.widened(x), normalize_axis("gumbel_softmax", axis, x.ndim)
    noise = -ew.log(-ew.log(random.draw(random.uniform, shape=x.dims, min=1e-10, max=1.0, dtype=wide.dtype)))
    soft = softmax((wide + noise) / temperature, axis)
    if hard and x.ndim:
        best = reshape(
            search.argmax(soft, axis=axis, keepdims=True, dtype=as_dtype("int64")),
            shape=reduced_shape(x.dims, (axis,), True),
        )
        soft = ew.cast(matches(best, x.dims[axis], axis), dtype=soft.dtype) + (soft - ew.detach(soft))
    return ew.to(soft, x.dtype)


def _halves(name: str, x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    axis = normalize_axis(name, axis, x.ndim)
    if not x.ndim or provably_unequal(x.dims[axis] % 2, 0):
        raise ValueError(f"{name}: axis {axis} of {list(x.dims)} must have an even size")
    half = x.dims[axis] // 2
    return narrow(x, axis, 0, half), narrow(x, axis, half, half)


@aliases(input="x", dim="axis")
def glu(x: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """The first half of `axis`, gated by the sigmoid of the second."""
    value, gate = _halves("glu", x, axis)
    return value * ew.sigmoid(gate)


def swiglu(x: Tensor, y: Tensor | None = None, name: str | None = None) -> Tensor:
    """`silu(x) * y`. Without `y`, they are the halves of the last axis of `x`."""
    if y is None:
        x, y = _halves("swiglu", x, -1)
    return ops.gated_silu(x, y)


def relu_(x: Tensor, name: str | None = None) -> Tensor:
    """`relu`, in place."""
    return overwrite("relu_", x, relu)


def tanh_(x: Tensor, name: str | None = None) -> Tensor:
    """`tanh`, in place."""
    return overwrite("tanh_", x, ew.tanh)


def elu_(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """`elu`, in place."""
    if alpha < 0:
        raise ArgumentError(f"elu_: alpha ({alpha}) must not be negative; use elu")
    return overwrite("elu_", x, lambda x: elu(x, alpha))


def hardtanh_(x: Tensor, min: float = -1.0, max: float = 1.0, name: str | None = None) -> Tensor:
    """`hardtanh`, in place."""
    return overwrite("hardtanh_", x, lambda x: hardtanh(x, min, max))


def leaky_relu_(x: Tensor, negative_slope: float = 0.01, name: str | None = None) -> Tensor:
    """`leaky_relu`, in place."""
    return overwrite("leaky_relu_", x, lambda x: leaky_relu(x, negative_slope))


def softmax_(x: Tensor, axis: int = -1, dtype: Any = None, name: str | None = None) -> Tensor:
    """`softmax`, in place."""
    return overwrite("softmax_", x, lambda x: softmax(x, axis, dtype))


def thresholded_relu_(x: Tensor, threshold: float = 1.0, value: float = 0.0, name: str | None = None) -> Tensor:
    """`thresholded_relu`, in place."""
    return overwrite("thresholded_relu_", x, lambda x: thresholded_relu(x, threshold, value))
