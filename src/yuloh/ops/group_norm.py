"""Normalization within each sample: by group, by channel, by root mean square, and across neighbouring channels."""

from __future__ import annotations

from yuloh.core.kinds import EACH_TOKEN
from yuloh.core.op import composite
from yuloh.core.sizes import Dim, Shape, numel, provably_unequal
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import reduce, squares, windows
from yuloh.ops.elementwise import Grads
from yuloh.ops.math import square
from yuloh.ops.movement import expand, move_axis, narrow, pad, reshape


def _affine(name: str, x: Tensor, scale: Tensor | None, bias: Tensor | None, shape: Shape) -> Tensor:
    for combine, vector in ((ew.multiply, scale), (ew.add, bias)):
        if vector is not None:
            if provably_unequal(vector._spec.size, numel(shape)):
                raise ValueError(f"{name}: x {list(x.dims)} needs {numel(shape)} weights, not {list(vector.dims)}")
            x = combine(x, reshape(ew.to(vector, x.dtype), shape=shape))
    return x


class _Groups:
    """Sums go over each channel's pixels first, so that an image is read in whatever order it lies."""

    def __init__(self, shape: Shape, groups: Dim) -> None:
        batch, channels, *sizes = shape
        self.by_channel, self.by_group = (batch, channels, *[1] * len(sizes)), (batch, groups, channels // groups)
        self.count = channels // groups * numel(sizes)
        self.over_pixels = squares.along(tuple(range(2, len(shape))))

    def spread(self, x: Tensor) -> Tensor:
        """A value for each channel, from one for each group."""
        return reshape(expand(reshape(x, shape=(*self.by_group[:2], 1)), shape=self.by_group), shape=self.by_channel)

    def gathered(self, x: Tensor) -> Tensor:
        """The reverse of `spread`."""
        return reduce.max(reshape(x, shape=self.by_group), axis=(2,), keepdim=False)

    def over_channels(self, x: Tensor) -> Tensor:
        return self.spread(reduce.sum(reshape(x, shape=self.by_group), axis=(2,), keepdim=False))

    def total(self, x: Tensor) -> Tensor:
        return self.over_channels(self.over_pixels(x))


@composite()
def group_norm(
    x: Tensor, scale: Tensor | None, bias: Tensor | None, *, epsilon: float, groups: int, data_format: str
) -> tuple[Tensor, ...]:
    """Returns the result, and the mean and variance of each group."""
    ew.require_kinds("group_norm", x.dtype, "f")
    if x.ndim < 2:
        raise ValueError(f"group_norm: x of shape {list(x.dims)} must have a batch axis and a channel axis")
    image = ew.widened(windows.channels_first("group_norm", x, data_format, x.ndim - 2))
    if (isinstance(groups, int) and groups < 1) or provably_unequal(image.dims[1] % groups, 0):
        raise ValueError(f"group_norm: {groups} groups do not divide the {image.dims[1]} channels of {list(x.dims)}")
    parts = _Groups(image.dims, groups)
    found = squares.moments(image, parts.total, parts.count, epsilon)
    out = _affine("group_norm", found.deviations(image) * found.gain(epsilon), scale, bias, parts.by_channel[1:])
    out = windows.restore_format(ew.to(out, x.dtype), data_format)
    return out, parts.gathered(found.mean), parts.gathered(found.variance)


@group_norm.gradient
def _group_norm_vjp(
    grads: tuple[Tensor, ...],
    x: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    *,
    out: tuple[Tensor, ...],
    epsilon: float,
    groups: int,
    data_format: str,
) -> Grads:
    grad, image = (ew.widened(windows.channels_first("group_norm", z, data_format, x.ndim - 2)) for z in (grads[0], x))
    parts = _Groups(image.dims, groups)
    # The saved variance may have overflowed, so it only chooses the unit.
    unit = squares.unit_for(parts.spread(out[2]) * parts.count, epsilon)
    found = squares.moments_about(image, parts.total, parts.count, parts.spread(squares.fixed(out[1])), unit)
    gain, total = found.gain(epsilon), parts.over_pixels(grad)
    moment = (parts.over_pixels(grad * (image * unit - found.rough)) - found.residual * total) * gain
    weight = 1 if scale is None else reshape(ew.to(scale, image.dtype), shape=parts.by_channel[1:])
    offset, slope = (parts.over_channels(z * weight) / parts.count for z in (total, moment))
    by_x = (grad * weight - offset - found.deviations(image) * gain * slope) * (gain * unit)
    by_vectors = [
        None if vector is None else reshape(reduce.sum(z, axis=(0,), keepdim=False), shape=vector.dims)
        for vector, z in ((scale, moment), (bias, total))
    ]
    return windows.restore_format(by_x, data_format), *by_vectors


@composite()
def instance_norm(x: Tensor, scale: Tensor | None, bias: Tensor | None, *, epsilon: float) -> tuple[Tensor, ...]:
    """Returns the result, and the mean and reciprocal deviation of each channel of each sample."""
    if not 2 <= x.ndim <= 5:
        raise ValueError(f"instance_norm: x of shape {list(x.dims)} must have 2 to 5 axes")
    out, center, spread = group_norm(x, scale, bias, epsilon=epsilon, groups=x.dims[1], data_format="NCHW")
    flat = (center._spec.size,)
    return out, reshape(center, shape=flat), reshape(ew.rsqrt(spread + epsilon), shape=flat)


@composite(kind=EACH_TOKEN)
def rms_norm(x: Tensor, scale: Tensor | None, *, normalized_shape: Shape, epsilon: float) -> tuple[Tensor, Tensor]:
    """Returns the result, and the reciprocal of each row's root mean square."""
    wide, start = ew.widened(x), x.ndim - len(normalized_shape)
    out, inverse = squares.over_root(wide, tuple(range(start, x.ndim)), epsilon, numel(x.dims[start:]))
    out = _affine("rms_norm", out, scale, None, x.dims[start:])
    return ew.to(out, x.dtype), reshape(inverse, shape=x.dims[:start])


@composite()
def lrn(x: Tensor, *, n: int, k: float, alpha: float, beta: float, data_format: str) -> tuple[Tensor, Tensor]:
    """Returns the result and its denominator before the power. `alpha` scales the sum over `n` channels."""
    channel = x.ndim - 1 if data_format.endswith("C") else 1
    wide = move_axis(ew.widened(x), channel, 0)
    n = min(n, 2 * wide.dims[0] + 1) if isinstance(wide.dims[0], int) else n  # a wider window adds only zeros
    paddings = ((n // 2, (n - 1) // 2), *[(0, 0)] * (x.ndim - 1))
    padded = pad(wide, paddings=paddings, pad_value=0)

    def window_sum(unit: Tensor | None) -> Tensor:
        taps = [narrow(padded, 0, start, wide.dims[0]) for start in range(n)]
        terms = [square(tap if unit is None else tap * unit) for tap in taps]
        return sum(terms[1:], terms[0])

    unit = squares.unit_for(window_sum(None), 1)
    base = window_sum(unit) * alpha + unit * k * unit
    restored = ew.where(unit < 1, squares.range_of(unit.dtype).step ** min(1 - 2 * beta, 1), unit)
    parts = wide * unit * base**-beta * restored, base / unit / unit
    out, base = (ew.to(move_axis(part, 0, channel), x.dtype) for part in parts)
    return out, base
