"""Batch and layer normalization. Their gradients reuse the saved statistics."""

from __future__ import annotations

from typing import Any

from yuloh.core.op import composite
from yuloh.core.sizes import Shape, numel, provably_unequal
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import reduce, squares
from yuloh.ops.elementwise import Grads, Needs
from yuloh.ops.movement import reshape, unsqueeze
from yuloh.ops.reduce import Axes


def moments(x: Tensor, axes: Axes, epsilon: float) -> squares.Moments:
    return squares.moments(x, squares.along(axes), numel(x.dims[axis] for axis in axes), epsilon)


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
    center = _shaped("batch_norm", "the running mean", mean, shape, wide)
    spread = _shaped("batch_norm", "the running variance", variance, shape, wide)
    if uses_batch(is_test, use_global_stats, trainable_statistics):
        found = moments(wide, axes, epsilon)
        old_mean, center, gain = center, found.mean, found.gain(epsilon)
        inverse = found.inverse(gain, epsilon)
        mean = ew.to(reshape(old_mean * momentum + center * (1 - momentum), shape=mean.dims), mean.dtype)
        variance = ew.to(reshape(spread * momentum + found.variance * (1 - momentum), shape=mean.dims), variance.dtype)
    else:
        found = None
        gain = inverse = ew.rsqrt(spread + epsilon)
    if scale is not None:
        gain = gain * _shaped("batch_norm", "the weight", scale, shape, wide)
    shift = None if bias is None else _shaped("batch_norm", "the bias", bias, shape, wide)
    if found is None:
        out = (wide - center) * gain
    else:
        shift = (0 if shift is None else shift) - found.residual * gain
        out = (wide * found.unit - found.rough) * gain
    if shift is not None:
        out = out + shift
    flat = (numel(shape),)
    return ew.to(out, x.dtype), mean, variance, reshape(center, shape=flat), reshape(inverse, shape=flat)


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
    center, inverse = reshape(out[3], shape=shape), reshape(out[4], shape=shape)
    along, count = squares.along(axes), numel(x.dims[axis] for axis in axes)
    if uses_batch(**modes) and not x.stop_gradient:  # the gradient is itself differentiated, and so is the deviation
        found = moments(wide, axes, epsilon)
        inverse = found.inverse(found.gain(epsilon), epsilon)

    def normal() -> Tensor:
        """Computed in each pass that reads it, which is quicker than storing it."""
        return (wide - center) * inverse

    rough = normal()
    total, moment = along(grad), along(grad * rough)
    if uses_batch(**modes):
        residual = along(rough) / count  # what the saved mean was rounded by
        moment = moment - residual * total
        slope = moment / count
        offset = total / count - residual * slope
    gain = inverse if scale is None else inverse * reshape(ew.to(scale, wide.dtype), shape=shape)
    if uses_batch(**modes):
        grad = grad - offset - normal() * slope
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
    found = moments(wide, tuple(range(begin_norm_axis, x.ndim)), epsilon)
    gain, center, spread = found.gain(epsilon), found.mean, found.variance
    out = found.deviations(wide) * gain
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
    axes = tuple(range(begin_norm_axis, x.ndim))
    shape, count, along = reduce.reduced_shape(x.dims, axes, True), numel(x.dims[begin_norm_axis:]), squares.along(axes)
    # The saved variance may have overflowed, so it only chooses the unit.
    unit = squares.unit_for(reshape(out[2], shape=shape) * count, epsilon)
    center = squares.fixed(out[1])
    found = squares.moments_about(wide, along, count, reshape(center, shape=shape), unit)
    weighted = grad if scale is None else grad * reshape(ew.to(scale, wide.dtype), shape=x.dims[begin_norm_axis:])
    total, moment = along(weighted), along(weighted * (wide * unit - found.rough))
    gain = found.gain(epsilon)
    slope = (moment - found.residual * total) * gain / count
    by_x = (weighted - total / count - found.deviations(wide) * gain * slope) * (gain * unit)
    # With an axis more, the sums down the rows are a pass of their own, and their terms need not be stored.
    grad, inverse, shift = (unsqueeze(z, axis=(0,)) for z in (grad, gain * unit, found.residual * gain))
    rows = tuple(range(begin_norm_axis + 1))
    by_scale = by_bias = None
    if scale is not None:
        normal = (unsqueeze(wide, axis=(0,)) - reshape(center, shape=(1, *shape))) * inverse - shift
        by_scale = reshape(reduce.sum(grad * normal, axis=rows, keepdim=False), shape=scale.dims)
    if bias is not None:
        by_bias = reshape(reduce.sum(grad, axis=rows, keepdim=False), shape=bias.dims)
    return by_x, by_scale, by_bias
