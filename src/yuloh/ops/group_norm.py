"""Normalization within each sample: by group, by channel, by root mean square, and across neighbouring channels."""

from __future__ import annotations

from yuloh.core.kinds import EACH_TOKEN
from yuloh.core.op import composite
from yuloh.core.sizes import Shape, numel, provably_unequal
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import squares, windows
from yuloh.ops.math import square
from yuloh.ops.movement import move_axis, narrow, pad, reshape
from yuloh.ops.norm import layer_norm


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
    out, center, spread = layer_norm(rows, None, None, epsilon=epsilon, begin_norm_axis=2)
    out = reshape(out, shape=image.dims)
    out = ew.to(_affine("group_norm", out, scale, bias, (channels, *[1] * len(sizes))), x.dtype)
    return windows.restore_format(out, data_format), center, spread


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
