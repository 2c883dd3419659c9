"""Normalization, with the sums that precede it."""

from __future__ import annotations

from paddle.base.arguments import Name
from paddle.incubate.nn.functional.linear import fused_dropout_add, plus, quantized
from paddle.nn.functional import layer_norm, rms_norm
from yuloh.core.spec import normalize_axis
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import norm as ops


def fused_rms_norm_ext(x: Tensor, scale: Tensor, epsilon: float = 1e-5, name: Name = None) -> tuple[Tensor, Tensor]:
    """`x` over the root mean square of its last axis, times `scale` and in its type; and the reciprocal roots.

    >>> paddle.incubate.nn.functional.fused_rms_norm_ext(paddle.full([1, 2], 4.0), paddle.ones([2]), 0.0)[0].tolist()
    [[1.0, 1.0]]
    """
    out, inverse = rms_norm(ew.widened(x), x.dims[-1:], ew.widened(scale), epsilon)
    return ew.to(out, scale.dtype), inverse


def fast_rms_norm(x: Tensor, scale: Tensor, epsilon: float = 1e-5) -> tuple[Tensor, Tensor]:
    """Another name for `fused_rms_norm_ext`."""
    return fused_rms_norm_ext(x, scale, epsilon)


def fast_ln(x: Tensor, scale: Tensor, bias: Tensor, epsilon: float = 1e-5) -> tuple[Tensor, Tensor, Tensor]:
    """`layer_norm` over the last axis, its means, and the reciprocals of its deviations."""
    out, mean, variance = ops.layer_norm(x, scale, bias, epsilon=epsilon, begin_norm_axis=x.ndim - 1)
    return out, mean, ew.rsqrt(variance + epsilon)


def fused_rms_norm(
    x: Tensor,
    norm_weight: Tensor,
    norm_bias: Tensor | None,
    epsilon: float,
    begin_norm_axis: int = 1,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    quant_scale: float = -1,
    quant_round_type: int = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> tuple[Tensor, Tensor]:
    """The `rms_norm` of `x + bias + residual`, in int8 if `quant_scale` is positive; and that sum."""
    total = plus(plus(x, bias), residual)
    shape = x.dims[normalize_axis("fused_rms_norm", begin_norm_axis, x.ndim) :]
    out = rms_norm(total, shape, norm_weight.reshape(shape), epsilon)[0]
    out = plus(out, None if norm_bias is None else norm_bias.reshape(shape))
    return quantized(out, quant_scale, quant_round_type, quant_max_bound, quant_min_bound), total


def fused_layer_norm(
    x: Tensor,
    norm_weight: Tensor | None,
    norm_bias: Tensor | None,
    epsilon: float,
    residual_alpha: float = 1.0,
    begin_norm_axis: int = 1,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    quant_scale: float = -1,
    quant_round_type: int = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The `layer_norm` of `x + bias + residual_alpha * residual`, that sum, and its means and variances.

    With neither `norm_weight` nor `norm_bias`, the first result is the sum too.
    """
    total = plus(plus(x, bias), None if residual is None else residual * residual_alpha)
    start = normalize_axis("fused_layer_norm", begin_norm_axis, x.ndim)
    out, mean, variance = ops.layer_norm(total, norm_weight, norm_bias, epsilon=epsilon, begin_norm_axis=start)
    out = total if norm_weight is None and norm_bias is None else out
    out = quantized(out, quant_scale, quant_round_type, quant_max_bound, quant_min_bound)
    return out, total, mean.flatten(), variance.flatten()


def fused_bias_dropout_residual_layer_norm(
    x: Tensor,
    residual: Tensor,
    bias: Tensor | None = None,
    ln_scale: Tensor | None = None,
    ln_bias: Tensor | None = None,
    dropout_rate: float = 0.5,
    ln_epsilon: float = 1e-5,
    training: bool = True,
    mode: str = "upscale_in_train",
    name: Name = None,
) -> Tensor:
    """`layer_norm(residual + dropout(x + bias))`."""
    total = fused_dropout_add(plus(x, bias), residual, dropout_rate, training, mode)
    return layer_norm(total, x.dims[-1:], ln_scale, ln_bias, ln_epsilon)
