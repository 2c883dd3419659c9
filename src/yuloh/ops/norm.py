"""Batch and layer normalization. Their gradients reuse the saved statistics."""

from __future__ import annotations

from typing import Any

from yuloh.core.op import composite
from yuloh.core.sizes import Shape, numel, provably_unequal
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import reduce
from yuloh.ops.elementwise import Grads, Needs
from yuloh.ops.movement import reshape
from yuloh.ops.reduce import Axes


def moments(x: Tensor, axis: Axes) -> tuple[Tensor, Tensor]:
    """The mean and the biased variance, with `axis` kept. Two passes, so that a large mean costs no precision."""
    mean = reduce.mean(x, axis=axis, keepdim=True)
    centered = x - mean
    return mean, reduce.mean(centered * centered, axis=axis, keepdim=True)


def _shaped(name: str, label: str, vector: Tensor, shape: Shape, like: Tensor) -> Tensor:
    """A per-feature operand, in the shape that broadcasts against `like`, and in its type."""
    if provably_unequal(vector._spec.size, numel(shape)):
        raise ValueError(
            f"{name}: x of shape {list(like.dims)} has {numel(shape)} features to normalize, "
            f"but {label} has shape {list(vector.dims)}"
        )
    return reshape(ew.to(vector, like.dtype), shape=shape)


def _channels(x: Tensor, data_format: str) -> tuple[Axes, Shape]:
    """The axes that batch norm reduces, and the shape of its statistics."""
    if x.ndim < 2:
        raise ValueError(f"batch_norm: x of shape {list(x.dims)} must have a batch axis and a channel axis")
    channel = x.ndim - 1 if data_format.endswith("C") else 1
    axes = tuple(axis for axis in range(x.ndim) if axis != channel)
    return axes, reduce.reduced_shape(x.dims, axes, True)


def uses_batch(is_test: bool, use_global_stats: bool, trainable_statistics: bool, **others: Any) -> bool:
    """Whether `batch_norm` takes its statistics from the batch, and so moves the running ones."""
    return not (use_global_stats or (is_test and not trainable_statistics))


@composite()
def batch_norm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    *,
    is_test: bool,
    momentum: float,
    epsilon: float,
    data_format: str,
    use_global_stats: bool,
    trainable_statistics: bool,
) -> tuple[Tensor, ...]:
    """Returns the result, the new running mean and variance, and the mean and reciprocal deviation that it used."""
    ew.require_kinds("batch_norm", x.dtype, "f")
    wide = ew.widened(x)
    axes, shape = _channels(x, data_format)
    old_mean = center = _shaped("batch_norm", "the running mean", mean, shape, wide)
    old_variance = spread = _shaped("batch_norm", "the running variance", variance, shape, wide)
    if uses_batch(is_test, use_global_stats, trainable_statistics):
        center, spread = moments(wide, axes)
        mean = ew.to(reshape(old_mean * momentum + center * (1 - momentum), shape=mean.dims), mean.dtype)
        variance = ew.to(reshape(old_variance * momentum + spread * (1 - momentum), shape=mean.dims), variance.dtype)
    gain = inverse = ew.rsqrt(spread + epsilon)
    if scale is not None:
        gain = inverse * _shaped("batch_norm", "the weight", scale, shape, wide)
    out = (wide - center) * gain
    if bias is not None:
        out = out + _shaped("batch_norm", "the bias", bias, shape, wide)
    flat = (numel(shape),)
    return ew.to(out, x.dtype), mean, variance, reshape(center, shape=flat), reshape(inverse, shape=flat)


def _statistics(x: Tensor, axes: Axes, epsilon: float, saved: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
    """The saved mean and reciprocal deviation; or, where the gradient is itself differentiated, their formulas."""
    if x.stop_gradient:
        shape = reduce.reduced_shape(x.dims, axes, True)
        return reshape(saved[0], shape=shape), reshape(saved[1], shape=shape)
    center, spread = moments(x, axes)
    return center, ew.rsqrt(spread + epsilon)


@batch_norm.gradient
def _batch_norm_vjp(
    grads: tuple[Tensor, ...],
    x: Tensor,
    mean: Any,
    variance: Any,
    scale: Tensor | None,
    bias: Tensor | None,
    *,
    out: tuple[Tensor, ...],
    needs: Needs,
    epsilon: float,
    data_format: str,
    **modes: Any,
) -> Grads:
    grad, wide = ew.widened(grads[0]), ew.widened(x)
    axes, shape = _channels(x, data_format)
    if uses_batch(**modes):
        center, inverse = _statistics(wide, axes, epsilon, (out[3], out[4]))
    else:
        center, inverse = reshape(out[3], shape=shape), reshape(out[4], shape=shape)
    total = reduce.sum(grad, axis=axes, keepdim=True)
    moment = reduce.sum(grad * (wide - center), axis=axes, keepdim=True) * inverse
    gain = inverse if scale is None else inverse * reshape(ew.to(scale, wide.dtype), shape=shape)
    if uses_batch(**modes):
        count = numel(x.dims[axis] for axis in axes)
        offset, slope = total / count, moment * inverse / count
        grad = grad - offset - (wide - center) * slope
    by_scale = None if scale is None else reshape(moment, shape=scale.dims)
    return grad * gain, None, None, by_scale, None if bias is None else reshape(total, shape=bias.dims)


@composite()
def layer_norm(
    x: Tensor, scale: Tensor | None, bias: Tensor | None, *, epsilon: float, begin_norm_axis: int
) -> tuple[Tensor, ...]:
    """Returns the result, and the mean and variance of each row."""
    ew.require_kinds("layer_norm", x.dtype, "f")
    wide = ew.widened(x)
    rows, features = x.dims[:begin_norm_axis], x.dims[begin_norm_axis:]
    center, spread = moments(wide, tuple(range(begin_norm_axis, x.ndim)))
    out = (wide - center) * ew.rsqrt(spread + epsilon)
    if scale is not None:
        out = out * _shaped("layer_norm", "the weight", scale, features, wide)
    if bias is not None:
        out = out + _shaped("layer_norm", "the bias", bias, features, wide)
    return ew.to(out, x.dtype), reshape(center, shape=rows), reshape(spread, shape=rows)


@layer_norm.gradient
def _layer_norm_vjp(
    grads: tuple[Tensor, ...],
    x: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    *,
    out: tuple[Tensor, ...],
    epsilon: float,
    begin_norm_axis: int,
) -> Grads:
    grad, wide = ew.widened(grads[0]), ew.widened(x)
    rows, axes = tuple(range(begin_norm_axis)), tuple(range(begin_norm_axis, x.ndim))
    center, inverse = _statistics(wide, axes, epsilon, (out[1], ew.rsqrt(out[2] + epsilon)))
    by_scale = by_bias = None
    if scale is not None:
        by_scale = reshape(reduce.sum(grad * ((wide - center) * inverse), axis=rows, keepdim=False), shape=scale.dims)
    if bias is not None:
        by_bias = reshape(reduce.sum(grad, axis=rows, keepdim=False), shape=bias.dims)
    if scale is not None:
        grad = grad * reshape(ew.to(scale, wide.dtype), shape=x.dims[begin_norm_axis:])
    normal = (wide - center) * inverse
    offset = reduce.mean(grad, axis=axes, keepdim=True)
    slope = reduce.mean(grad * normal, axis=axes, keepdim=True)
    return (grad - offset - normal * slope) * inverse, by_scale, by_bias
