"""The Cauchy distribution."""

from __future__ import annotations

import math
from typing import Any

from paddle.distribution._formulas import in_doubles, log1p_square, open_uniform
from paddle.distribution.distribution import Distribution, Sizes
from paddle.distribution.kl import own_kl
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew


@own_kl
class Cauchy(Distribution):
    """The Cauchy distribution, with median `loc` and quartiles `scale` away from it.

    >>> paddle.distribution.Cauchy(0.0, 1.0).cdf(paddle.to_tensor(1.0)).item()
    0.75
    """

    def __init__(self, loc: Any, scale: Any, name: str | None = None) -> None:
        self.name = name or "Cauchy"
        self.loc, self.scale = self._parameters(loc=loc, scale=scale, sequences=False)
        super().__init__(self.loc.dims)

    @property
    def mean(self) -> Tensor:
        """An error, as the integral diverges."""
        raise ValueError("the Cauchy distribution has no mean, variance or standard deviation")

    variance = stddev = mean

    def sample(self, shape: Sizes = [], name: str | None = None) -> Tensor:
        return super().sample(shape)

    def rsample(self, shape: Sizes = [], name: str | None = None) -> Tensor:
        angle = math.pi * (open_uniform(self._extend_shape(shape), self.dtype).astype("float64") - 0.5)
        return self.loc + self.scale * ew.to(angle.tan(), self.dtype)

    def _standard(self, value: Tensor) -> Tensor:
        return (self._value(value) - self.loc) / self.scale

    @in_doubles
    def log_prob(self, value: Tensor) -> Tensor:
        return -log1p_square(self._standard(value)) - (math.pi * self.scale).log()

    @in_doubles
    def prob(self, value: Tensor) -> Tensor:
        return super().prob(value)

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw that is at most `value`."""
        return self.scale.atan2(self.loc - self._value(value)) / math.pi

    def entropy(self) -> Tensor:
        return (4 * math.pi * self.scale).log()

    @in_doubles
    def kl_divergence(self, other: Any) -> Tensor:
        unit = 2 * self.scale.sqrt() * other.scale.sqrt()
        return (((self.scale - other.scale) / unit).square() + ((self.loc - other.loc) / unit).square()).log1p()
