"""Lengths and deviations, whose squares may overflow or vanish where they themselves do not.

The plain sum of squares is the test. Where it is out of range, the elements are first multiplied by a *unit*: a power
of two, which changes no digit. Nothing here branches, so every device runs it as fused kernels.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.op import composite
from yuloh.core.sizes import Dim, numel
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import reduce
from yuloh.ops.creation import filled
from yuloh.ops.elementwise import Grads
from yuloh.ops.movement import reshape
from yuloh.ops.reduce import Axes

Total = Callable[[Tensor], Tensor]  # a sum that keeps its axes


class Range(NamedTuple):
    """A sum of squares is good from `low` to `high`. Elements times or over `step` bring any other one within."""

    low: float
    high: float
    step: float
    tiny: float  # the least normal number


def range_of(dtype: DType) -> Range:
    top = 1024 if dtypes.real_dtype(dtype) is dtypes.float64 else 128
    return Range(2.0 ** -(top // 2), 2.0 ** (top - 8), 2.0 ** (top * 5 // 8), 2.0 ** (2 - top))


def along(axis: Axes) -> Total:
    return partial(reduce.sum, axis=axis, keepdim=True)


def fixed(x: Tensor) -> Tensor:
    """`x` without a gradient."""
    return x if x.stop_gradient else ew.detach(x)


def _one(like: Tensor) -> Tensor:
    return filled(Spec((), like.dtype), 1)


def unit_for(squares: Tensor, epsilon: float) -> Tensor:
    """The unit for elements whose squares sum to `squares`, which do not matter where that is far below `epsilon`."""
    bounds = range_of(squares.dtype)
    unit = _one(squares)
    if epsilon < bounds.low**1.25:
        unit = ew.where(squares < bounds.low, bounds.step, unit)
    return ew.where(squares > bounds.high, 1 / bounds.step, unit)


def rescaled(x: Tensor, total: Total, epsilon: float) -> tuple[Tensor, Tensor]:
    """`x` times its unit, and that unit."""
    size = ew.abs(x) if x.dtype.is_complex else x
    unit = unit_for(total(size * size), epsilon)
    return x * unit, unit


def over_root(x: Tensor, axis: Axes, epsilon: float, count: Dim = 1) -> tuple[Tensor, Tensor]:
    """`x` over the root of `sum(x * x) / count + epsilon`, and the reciprocal of that root."""
    scaled, unit = rescaled(x, along(axis), epsilon)
    gain = ew.rsqrt(along(axis)(scaled * scaled) / count + unit * epsilon * unit)
    return scaled * gain, gain * unit


def square_sums(x: Tensor, total: Total) -> tuple[Tensor, Tensor]:
    """In one pass: the sum of squares, and that of the elements over `step`, for when the first overflows."""
    bounds = range_of(x.dtype)
    # The floor is too small to count, and keeps the squares from being subnormal, which is slow.
    shrunk = ew.maximum(ew.abs(x), 2 * math.sqrt(bounds.tiny) * bounds.step) * (1 / bounds.step)
    return total(x * x), total(shrunk * shrunk)


@composite()
def length(x: Tensor, *, axis: Axes, keepdim: bool) -> Tensor:
    """The 2-norm of wide, real floats, in one pass over them. The gradient at 0 is taken to be 0."""
    bounds, total = range_of(x.dtype), partial(reduce.sum, axis=axis, keepdim=keepdim)
    plain, shrunk = square_sums(x, total)
    grown = ew.minimum(ew.abs(x), 1) * bounds.step
    chosen = ew.where(plain > bounds.high, shrunk, ew.where(plain < bounds.low, total(grown * grown), plain))
    return _root(chosen) / unit_for(plain, 0)


def _root(x: Tensor) -> Tensor:
    """With a slope of 0 at 0, also in a model that was saved as its parts."""
    is_zero = ew.equal(x, 0)
    return ew.where(is_zero, 0, ew.sqrt(ew.where(is_zero, 1, x)))


def _ratio(x: Tensor, y: Tensor) -> Tensor:
    """`x / y`, for an `x` that is 0 wherever `y` is."""
    return x / ew.where(ew.equal(y, 0), math.inf, y)


@length.gradient
def _length_vjp(grad: Tensor, x: Tensor, *, axis: Axes, keepdim: bool, out: Tensor) -> Grads:
    return (_ratio(x, reduce.with_axes(out, x.dims, axis)) * reduce.with_axes(grad, x.dims, axis),)


def plain_length(x: Tensor, axis: Axes) -> Tensor:
    """The 2-norm of what has been rescaled, with its axes kept."""
    return _root(along(axis)(x * x))


@composite()
def cosine(x: Tensor, y: Tensor, *, axis: int, epsilon: float) -> Tensor:
    """The dot product of vectors of one shape, over the product of their lengths, or at least `epsilon`."""
    (x, x_unit), (y, y_unit) = (rescaled(z, along((axis,)), 0) for z in (x, y))
    lengths = [plain_length(ew.abs(z) if z.dtype.is_complex else z, (axis,)) for z in (x, y)]
    floor = ew.maximum(x_unit, y_unit) * epsilon * ew.minimum(x_unit, y_unit)
    found = along((axis,))(x * y) / ew.maximum(lengths[0] * lengths[1], floor)
    return reshape(found, shape=reduce.reduced_shape(x.dims, (axis,), False))


class Moments(NamedTuple):
    """The statistics of `x * unit`, as departures from a rough mean, so that they keep the digits that it lacks."""

    unit: Tensor
    rough: Tensor
    residual: Tensor  # what the rough mean is short by
    spread: Tensor  # the biased variance

    @property
    def mean(self) -> Tensor:
        return (self.rough + self.residual) / self.unit

    @property
    def variance(self) -> Tensor:
        return self.spread / self.unit / self.unit

    def deviations(self, x: Tensor) -> Tensor:
        """`x` less its mean, times the unit."""
        return x * self.unit - self.rough - self.residual

    def gain(self, epsilon: float) -> Tensor:
        """The factor that normalizes the deviations."""
        return ew.rsqrt(self.spread + ew.maximum(self.unit * epsilon * self.unit, range_of(self.unit.dtype).tiny))

    def inverse(self, gain: Tensor, epsilon: float) -> Tensor:
        """The reciprocal of the root of `variance + epsilon`."""
        is_flat = ew.equal(self.spread, 0) & (self.unit < 1)  # then epsilon counts, and has vanished with the unit
        return ew.where(is_flat, epsilon**-0.5 if epsilon > 0 else math.inf, gain * self.unit)


def moments(x: Tensor, total: Total, count: Dim, epsilon: float) -> Moments:
    """In two passes over `x`. Each sum of `total` has `count` elements."""
    share = 1 / count if isinstance(count, int) and count else 1 / (_one(x) * count)
    data = fixed(x)
    rough, squares = total(data * share), total(data * data)
    return moments_about(x, total, count, rough, unit_for(squares, epsilon))


def moments_about(x: Tensor, total: Total, count: Dim, center: Tensor, unit: Tensor) -> Moments:
    """In one pass, given a `center` near the mean. It cancels, so it should be `fixed`."""
    rough = center * unit
    centered = x * unit - rough
    first, second = total(centered), total(centered * centered)
    residual = first / count
    spread = second / count - residual * residual
    return Moments(unit, rough, residual, ew.where(spread < 0, 0, spread))


def _spread(x: Tensor, axis: Axes, correction: float) -> tuple[Tensor, Moments, Tensor]:
    """`x` widened, its moments, and the factor that corrects their biased variance."""
    wide, count = ew.widened(x), numel(x.dims[i] for i in axis)
    size = _one(wide) * count
    return wide, moments(wide, along(axis), count, 0), size / ew.maximum(size - correction, 0)


def _finished(kept: Tensor, x: Tensor, axis: Axes, keepdim: bool) -> Tensor:
    return ew.to(reshape(kept, shape=reduce.reduced_shape(x.dims, axis, keepdim)), x.dtype)


@composite()
def variance(x: Tensor, *, axis: Axes, keepdim: bool, correction: float) -> Tensor:
    """Of real numbers. The squared deviations are divided by their count less `correction`."""
    _, found, factor = _spread(x, axis, correction)
    return _finished(found.spread * factor / found.unit / found.unit, x, axis, keepdim)


@variance.gradient
def _variance_vjp(grad: Tensor, x: Tensor, *, axis: Axes, keepdim: bool, correction: float) -> Grads:
    wide, found, factor = _spread(x, axis, correction)
    slope = found.deviations(wide) * (factor * 2 / numel(x.dims[i] for i in axis)) / found.unit
    return (slope * reduce.with_axes(grad, x.dims, axis),)


@composite()
def standard_deviation(x: Tensor, *, axis: Axes, keepdim: bool, correction: float) -> Tensor:
    """The root of `variance`. Where that is 0, so is the gradient."""
    _, found, factor = _spread(x, axis, correction)
    return _finished(_root(found.spread * factor) / found.unit, x, axis, keepdim)


@standard_deviation.gradient
def _standard_deviation_vjp(grad: Tensor, x: Tensor, *, axis: Axes, keepdim: bool, correction: float) -> Grads:
    wide, found, factor = _spread(x, axis, correction)
    slope = _ratio(found.deviations(wide), _root(found.spread * factor)) * (factor / numel(x.dims[i] for i in axis))
    return (slope * reduce.with_axes(grad, x.dims, axis),)
