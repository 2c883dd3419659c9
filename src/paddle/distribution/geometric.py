"""The geometric distribution."""

from __future__ import annotations

import numbers
from typing import Any

from paddle.base.arguments import as_operand
from paddle.distribution._formulas import in_doubles, open_uniform, xlog1py
from paddle.distribution.distribution import Distribution, Sizes
from paddle.distribution.kl import own_kl
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.math import xlogy


@own_kl
class Geometric(Distribution):
    """The number of failures before the first success, in trials that succeed with probability `probs`.

    >>> paddle.distribution.Geometric(0.5).cdf(1).item()
    0.75
    """

    probs: Any

    def __init__(self, probs: Any) -> None:
        (self.probs,) = self._parameters(probs=probs, sequences=False)
        super().__init__(self.probs.dims)

    @property
    def mean(self) -> Tensor:
        return (1 - self.probs) / self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean / self.probs

    @property
    def stddev(self) -> Tensor:
        return (1 - self.probs).sqrt() / self.probs

    def rsample(self, shape: Sizes = []) -> Tensor:
        """Draws. They are whole numbers, so their gradient is zero."""
        noise = open_uniform(self._extend_shape(shape), self.dtype).log()
        return ew.to((noise / (-self.probs).log1p()).floor(), self.dtype)

    def _count(self, k: Any) -> Tensor:
        return as_operand(k, self.dtype) if isinstance(k, numbers.Integral) else self._value(k)

    def log_pmf(self, k: Any) -> Tensor:
        """The logarithm of `pmf`."""
        return xlog1py(self._count(k), -self.probs) + self.probs.log()

    def pmf(self, k: Any) -> Tensor:
        """The probability of `k` failures."""
        return self.log_pmf(k).exp()

    def log_prob(self, value: Tensor) -> Tensor:
        return self.log_pmf(value)

    def cdf(self, k: Any) -> Tensor:
        """The probability of at most `k` failures."""
        return -xlog1py(self._count(k) + 1, -self.probs).expm1()

    def entropy(self) -> Tensor:
        return -(xlogy(self.probs, self.probs) + xlog1py(1 - self.probs, -self.probs)) / self.probs

    @in_doubles
    def kl_divergence(self, other: Any) -> Tensor:
        return -other.log_pmf(self.mean) - self.entropy()
