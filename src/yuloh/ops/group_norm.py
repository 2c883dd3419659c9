"""Normalization within each sample: by group, by channel, by root mean square, and across neighbouring channels."""

from __future__ import annotations

from yuloh.core.op import composite
from yuloh.core.sizes import Shape, numel, provably_unequal
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import reduce, windows
from yuloh.ops.movement import move_axis, narrow, pad, reshape
from yuloh.ops.norm import moments


def _affine(name: str, x: Tensor, scale: Tensor | None, bias: Tensor | None, shape: Shape) -> Tensor:
    for combine, vector in ((ew.multiply, scale), (ew.add, bias)):
        if vector is not None:
            if provably_unequal(vector._spec.size, numel(shape)):
                raise ValueError(f"{name}: x {list(x.dims)} needs {numel(shape)} weights, not {list(vector.dims)}")
            x = combine(x, reshape(ew.to(vector, x.dtype), shape=shape))
    return x


@composite()
def group_norm(
    x: Tensor, scale: Tensor | None, bias: Tensor | None, *, epsilon: float, groups: int, data_format: str
) -> tuple[Tensor, ...]:
    """Returns the result, and the mean and variance of each group."""
    ew.require_kinds("group_norm", x.dtype, "f")
    if x.ndim < 2:
        raise ValueError(f"group_norm: x of shape {list(x.dims)} must have a batch axis and a channel axis")
    image = ew.widened(windows.channels_first("group_norm", x, data_format, x.ndim - 2))
    batch, channels, *sizes = image.dims
    if (isinstance(groups, int) and groups < 1) or provably_unequal(channels % groups, 0):
        raise ValueError(f"group_norm: {groups} groups do not divide the {channels} channels of {list(x.dims)}")
    rows = reshape(image, shape=(batch, groups, channels // groups * numel(sizes)))
    center, spread = moments(rows, (2,))
    out = reshape((rows - center) * ew.rsqrt(spread + epsilon), shape=image.dims)
    out = ew.to(_affine("group_norm", out, scale, bias, (channels, *[1] * len(sizes))), x.dtype)
    statistics = [reshape(part, shape=(batch, groups)) for part in (center, spread)]
    return windows.restore_format(out, data_format), *statistics


@composite()
def instance_norm(x: Tensor, scale: Tensor | None, bias: Tensor | None, *, epsilon: float) -> tuple[Tensor, ...]:
    """Returns the result, and the mean and reciprocal deviation of each channel of each sample."""
    if not 2 <= x.ndim <= 5:
        raise ValueError(f"instance_norm: x of shape {list(x.dims)} must have 2 to 5 axes")
    out, center, spread = group_norm(x, scale, bias, epsilon=epsilon, groups=x.dims[1], data_format="NCHW")
    flat = (center._spec.size,)
    return out, reshape(center, shape=flat), reshape(ew.rsqrt(spread + epsilon), shape=flat)


@composite()
def rms_norm(x: Tensor, scale: Tensor | None, *, normalized_shape: Shape, epsilon: float) -> tuple[Tensor, Tensor]:
    """Returns the result, and the reciprocal of each row's root mean square."""
    wide, start = ew.widened(x), x.ndim - len(normalized_shape)
    inverse = ew.rsqrt(reduce.mean(wide * wide, axis=tuple(range(start, x.ndim)), keepdim=True) + epsilon)
    out = _affine("rms_norm", wide * inverse, scale, None, x.dims[start:])
    return ew.to(out, x.dtype), reshape(inverse, shape=x.dims[:start])


@composite()
def lrn(x: Tensor, *, n: int, k: float, alpha: float, beta: float, data_format: str) -> tuple[Tensor, Tensor]:
    """Returns the result and its denominator before the power. `alpha` scales the sum over `n` channels."""
    channel = x.ndim - 1 if data_format.endswith("C") else 1
    wide = move_axis(ew.widened(x), channel, 0)
    n = min(n, 2 * wide.dims[0] + 1) if isinstance(wide.dims[0], int) else n  # a wider window adds only zeros
    squares = pad(wide * wide, paddings=((n // 2, (n - 1) // 2), *[(0, 0)] * (x.ndim - 1)), pad_value=0)
    shifted = [narrow(squares, 0, start, wide.dims[0]) for start in range(n)]
    base = sum(shifted[1:], shifted[0]) * alpha + k
    out, base = (ew.to(move_axis(part, 0, channel), x.dtype) for part in (wide * base**-beta, base))
    return out, base
