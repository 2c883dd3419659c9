"""The exponential distribution."""

from __future__ import annotations

from typing import Any

from paddle.distribution._formulas import in_doubles, open_uniform
from paddle.distribution.distribution import Sizes
from paddle.distribution.exponential_family import ExponentialFamily
from paddle.distribution.kl import own_kl
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew


@own_kl
class Exponential(ExponentialFamily):
    """The density `rate * exp(-rate * x)`.

    >>> paddle.distribution.Exponential(0.5).mean.item()
    2.0
    """

    def __init__(self, rate: Any) -> None:
        (self.rate,) = self._parameters(rate=rate)
        super().__init__(self.rate.dims)

    @property
    def mean(self) -> Tensor:
        return 1 / self.rate

    @property
    def variance(self) -> Tensor:
        return self.rate**-2

    def rsample(self, shape: Sizes = []) -> Tensor:
        return ew.to(self.icdf(open_uniform(self._extend_shape(shape), self.dtype)), self.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        return self.rate.log() - self.rate * value

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw that is at most `value`."""
        return -(-self.rate * value).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of `cdf`."""
        return -(-self._value(value)).log1p() / self.rate

    def entropy(self) -> Tensor:
        return 1 - self.rate.log()

    @in_doubles
    def kl_divergence(self, other: Any) -> Tensor:
        ratio = other.rate / self.rate
        return ratio - 1 - ratio.log()

    @property
    def _natural_parameters(self) -> tuple[Tensor, ...]:
        return (-self.rate,)

    def _log_normalizer(self, *natural: Tensor) -> Tensor:
        return -(-natural[0]).log()
