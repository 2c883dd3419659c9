"""Student's t-distribution."""

from __future__ import annotations

import math
from typing import Any

import paddle
from paddle.distribution._formulas import in_doubles, log1p_square
from paddle.distribution.chi2 import Chi2
from paddle.distribution.distribution import Distribution, Sizes
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew

_MANY = 1e4  # degrees of freedom, from which a series beats differences of gamma functions


class StudentT(Distribution):
    """Student's t-distribution with `df` degrees of freedom, moved by `loc` and stretched by `scale`.

    >>> paddle.distribution.StudentT(4.0, 0.0, 1.0).variance.item()
    2.0
    """

    def __init__(self, df: Any, loc: Any, scale: Any, name: str | None = None) -> None:
        self.name = name or "StudentT"
        self.df, self.loc, self.scale = self._parameters(df=df, loc=loc, scale=scale)
        self._require_positive(df=df, scale=scale)
        super().__init__(self.df.dims)

    @property
    def mean(self) -> Tensor:
        """`loc`, or NaN where `df` is at most 1."""
        return ew.where(self.df > 1, self.loc, math.nan)

    @property
    def variance(self) -> Tensor:
        """Infinite where `df` is at most 2, and NaN where it is at most 1."""
        finite = self.scale.square() * (1 + 2 / ew.where(self.df > 2, self.df - 2, 1))
        return ew.where(self.df > 1, ew.where(self.df > 2, finite, math.inf), math.nan)

    def sample(self, shape: Sizes = []) -> Tensor:
        """Draws, which as in Paddle carry a gradient."""
        return self.rsample(shape)

    def rsample(self, shape: Sizes = []) -> Tensor:
        noise = paddle.standard_normal(self._extend_shape(shape), self.dtype)
        return self.loc + self.scale * noise * (Chi2(self.df).rsample(shape) / self.df).rsqrt()

    def _log_volume(self) -> Tensor:
        df = self.df.astype("float64")
        standard = 0.5 * (math.pi * df).log() + (df / 2).lgamma() - ((df + 1) / 2).lgamma()
        series = 0.5 * math.log(2 * math.pi) + 1 / (4 * df) - 1 / (24 * df**3)
        return ew.to(ew.where(df < _MANY, standard, series), self.dtype) + self.scale.log()

    @in_doubles
    def log_prob(self, value: Tensor) -> Tensor:
        z = (self._value(value) - self.loc) / self.scale
        return -(self.df + 1) / 2 * log1p_square(z / self.df.sqrt()) - self._log_volume()

    @in_doubles
    def prob(self, value: Tensor) -> Tensor:
        return super().prob(value)

    def entropy(self) -> Tensor:
        half = self.df.astype("float64") / 2
        exact = (half + 0.5) * ((half + 0.5).digamma() - half.digamma())
        series = 0.5 + 3 / (8 * half) + 1 / (16 * half**2)
        return self._log_volume() + ew.to(ew.where(self.df < _MANY, exact, series), self.dtype)
