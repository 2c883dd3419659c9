"""The Laplace distribution."""

from __future__ import annotations

import math
from typing import Any

from paddle.distribution._formulas import in_doubles, open_uniform
from paddle.distribution.distribution import Distribution, Sizes
from paddle.distribution.kl import own_kl
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew


@own_kl
class Laplace(Distribution):
    """The density in proportion to `exp(-abs(x - loc) / scale)`.

    >>> paddle.distribution.Laplace(0.0, 2.0).variance.item()
    8.0
    """

    def __init__(self, loc: Any, scale: Any) -> None:
        self.loc, self.scale = self._parameters(loc=loc, scale=scale, sequences=False)
        super().__init__(self.loc.dims)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return 2 * self.scale.square()

    @property
    def stddev(self) -> Tensor:
        return math.sqrt(2) * self.scale

    def rsample(self, shape: Sizes = []) -> Tensor:
        return ew.to(self.icdf(open_uniform(self._extend_shape(shape), self.dtype)), self.dtype)

    @in_doubles
    def prob(self, value: Tensor) -> Tensor:
        return super().prob(value)

    def log_prob(self, value: Any) -> Tensor:
        return -abs(value - self.loc) / self.scale - (2 * self.scale).log()

    @in_doubles
    def cdf(self, value: Any) -> Tensor:
        """The probability of a draw that is at most `value`."""
        z = (value - self.loc) / self.scale
        tail = 0.5 * ew.where(z < 0, z, -z).exp()
        return ew.where(z < 0, tail, 1 - tail)

    def icdf(self, value: Any) -> Tensor:
        """The inverse of `cdf`."""
        u = value + 0 * self.loc
        offset = self.scale * (2 * ew.where(u < 0.5, u, 1 - u)).log()
        return self.loc + ew.where(u < 0.5, offset, -offset)

    def entropy(self) -> Tensor:
        return 1 + (2 * self.scale).log()

    @in_doubles
    def kl_divergence(self, other: Any) -> Tensor:
        gap, ratio = abs(self.loc - other.loc), self.scale / other.scale
        return ratio * (-gap / self.scale).exp() + gap / other.scale - ratio.log() - 1
