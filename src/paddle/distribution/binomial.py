"""The binomial distribution."""

from __future__ import annotations

import math
from typing import Any

import paddle
from paddle.distribution._formulas import doubles, gamma_log_density
from paddle.distribution.distribution import Distribution, Sizes
from paddle.distribution.kl import own_kl
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import movement


@own_kl
class Binomial(Distribution):
    """The number of successes in `total_count` trials, each with probability `probs`.

    >>> paddle.distribution.Binomial(8, 0.25).mean.item()
    2.0
    """

    probs: Any

    def __init__(self, total_count: Any, probs: Any) -> None:
        self.total_count, self.probs = self._parameters(total_count=total_count, probs=probs)
        super().__init__(self.probs.dims)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, shape: Sizes = []) -> Tensor:
        probs = movement.broadcast(self.probs, self._extend_shape(shape))
        return paddle.binomial(self.total_count, probs).astype(self.dtype).detach()

    def _log_mass(self, value: Tensor) -> Tensor:
        """In float64: that of two Poisson counts, given their sum."""
        n, k, p = doubles(self.total_count, value, self.probs)
        both = gamma_log_density(k + 1, n * p) + gamma_log_density(n - k + 1, n * (1 - p))
        return ew.where((k < 0) | (k > n), -math.inf, both - gamma_log_density(n + 1, n))

    def log_prob(self, value: Tensor) -> Tensor:
        return ew.to(self._log_mass(self._value(value)), self.dtype)

    def _cross_entropy(self, other: Binomial) -> Tensor:
        rank = max(self.probs.ndim, other.probs.ndim)
        counts = paddle.arange(self.total_count.max().astype("int64") + 1).reshape([-1] + [1] * rank)
        mass = self._log_mass(counts).exp()
        return -(mass * ew.where(mass > 0, other._log_mass(counts), 0)).sum(0)

    def entropy(self) -> Tensor:
        return ew.to(self._cross_entropy(self), self.dtype)

    def kl_divergence(self, other: Any) -> Tensor:
        return ew.to(self._cross_entropy(other) - self._cross_entropy(self), self.dtype)
