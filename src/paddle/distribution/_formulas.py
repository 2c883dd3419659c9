"""Pieces that the densities and the samplers share."""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.promotion import promote_types, result_dtype
from yuloh.core.sizes import Shape
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import movement, random, reduce
from yuloh.ops.math import xlogy

_STIRLING = 1e3  # from which three terms of the series are exact in float64
Method = TypeVar("Method", bound=Callable[..., Tensor])


def doubles(*tensors: Tensor) -> list[Tensor]:
    """In float64, for a formula whose large terms cancel, as logarithms of the gamma function do."""
    return [ew.to(x, dtypes.float64) for x in tensors]


def log1p_square(x: Tensor) -> Tensor:
    """`log(1 + x * x)`, without overflow on the way."""
    is_large = ew.abs(x) > 100
    large, small = ew.where(is_large, ew.abs(x), 1), ew.where(is_large, 0, x)
    return ew.where(is_large, 2 * ew.log(large) + ew.log1p(large**-2), ew.log1p(small * small))


def xlog1py(x: Any, y: Tensor) -> Tensor:
    """`x * log(1 + y)`, which is 0 where `x` and `1 + y` are."""
    return x * ew.log1p(ew.where(ew.equal(x, 0) & ew.equal(y, -1), 0, y))


def log_beta(concentration: Tensor) -> Tensor:
    """The logarithm of the beta function of the last axis."""
    return concentration.lgamma().sum(-1) - concentration.sum(-1).lgamma()


def gamma_log_density(a: Tensor, x: Tensor) -> Tensor:
    """`(a - 1) * log(x) - x - lgamma(a)`. For a large `a` those terms cancel, so Stirling's series takes over."""
    is_large = (a > _STIRLING) & (x > 0)
    plain = xlogy(a - 1, x) - x - a.lgamma()
    a, x = ew.where(is_large, a, 1), ew.where(is_large, x, 1)
    is_near, excess = x > a / 2, (x - a) / a
    ratio = ew.where(is_near, ew.where(is_near, excess, 0).log1p(), x.log() - a.log())
    series = a * (ratio - excess) - x.log() + (a / (2 * math.pi)).log() / 2 - 1 / (12 * a) + a**-3 / 360
    return ew.where(is_large, series, plain)


def digamma_less_log(a: Tensor) -> Tensor:
    """`digamma(a) - log(a)`: the mean logarithm of a gamma variate, less the logarithm of its mean."""
    large = ew.where(a > _STIRLING, a, 1)
    return ew.where(a > _STIRLING, -1 / (2 * large) - large**-2 / 12 + large**-4 / 120, a.digamma() - a.log())


def gamma_entropy(a: Tensor) -> Tensor:
    """At a rate of 1."""
    return (1 - a) * digamma_less_log(a) - gamma_log_density(a, a)


def simplex_log_density(concentration: Tensor, x: Tensor) -> Tensor:
    """Dirichlet's, for an `x` that sums to 1: that of gamma variates, given their sum."""
    total = concentration.sum(-1)
    parts = gamma_log_density(concentration, total[..., None] * x) + total.log()[..., None]
    return parts.sum(-1) - gamma_log_density(total, total) - total.log()


def sum_last(x: Tensor, count: int) -> Tensor:
    """The sum over the last `count` axes."""
    return reduce.sum(x, axis=tuple(range(max(x.ndim - count, 0), x.ndim)), keepdim=False) if count > 0 else x


def open_uniform(shape: Shape, dtype: DType) -> Tensor:
    """Uniform on (0, 1), so that the logarithms of it and of its complement are finite."""
    wide = dtypes.accumulation_dtype(dtype)
    drawn = random.draw(random.uniform, shape=shape, min=0.0, max=1.0, dtype=wide)
    return ew.maximum(drawn, 2.0**-54 if wide is dtypes.float64 else 2.0**-25)


def log_gamma_variates(concentration: Tensor, shape: Shape) -> Tensor:
    """Logarithms of standard gamma variates, which stay finite where a tiny concentration makes those underflow."""
    boosted = random.standard_gamma(random.key(), movement.broadcast(concentration + 1, shape))
    return ew.to(
        ew.log(boosted) + ew.log(open_uniform(shape, concentration.dtype)) / concentration, concentration.dtype
    )


def in_doubles(method: Method) -> Method:
    """Run a method in float64 and round its result, where ratios of its operands, or their slopes, might overflow."""

    def widened(x: Any) -> Any:
        if isinstance(x, Tensor):
            return ew.to(x, promote_types(x.dtype, dtypes.float64)) if x.dtype.is_inexact else x
        if not hasattr(x, "_batch_shape"):
            return x
        wide = copy.copy(x)
        vars(wide).update({name: widened(part) for name, part in vars(x).items()}, dtype=dtypes.float64)
        return wide

    @functools.wraps(method)
    def call(self: Any, *args: Any, **kwargs: Any) -> Tensor:
        found = method(widened(self), *map(widened, args), **{name: widened(x) for name, x in kwargs.items()})
        given = [x for x in (self, *args, *kwargs.values()) if isinstance(x, Tensor) or hasattr(x, "_batch_shape")]
        specs = [x.spec if isinstance(x, Tensor) else Spec(x._extend_shape(()), x.dtype) for x in given]
        dtype = result_dtype(specs)
        return ew.to(found, promote_types(dtype, dtypes.complex64) if found.dtype.is_complex else dtype)

    return call  # type: ignore[return-value]
