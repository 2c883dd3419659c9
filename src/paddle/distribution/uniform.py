"""The uniform distribution."""

from __future__ import annotations

import math
from typing import Any

import paddle
from paddle.distribution._formulas import in_doubles
from paddle.distribution.distribution import Distribution, Sizes
from paddle.distribution.kl import own_kl
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew


@own_kl
class Uniform(Distribution):
    """The uniform distribution on [low, high).

    >>> paddle.distribution.Uniform(0, 4).probs(paddle.to_tensor([1.0, 5.0])).tolist()
    [0.25, 0.0]
    """

    def __init__(self, low: Any, high: Any, name: str | None = None) -> None:
        self.name = name or "Uniform"
        self.low, self.high = self._parameters(low=low, high=high)
        super().__init__(self.low.dims)

    @property
    def mean(self) -> Tensor:
        return (self.low + self.high) / 2

    @property
    def variance(self) -> Tensor:
        return (self.high - self.low).square() / 12

    def sample(self, shape: Sizes = [], seed: int = 0) -> Tensor:
        """Draws, which as in Paddle carry a gradient. A `seed` other than 0 gives the same ones on every call."""
        return self.low + paddle.uniform(self._extend_shape(shape), self.dtype, seed=seed) * (self.high - self.low)

    def rsample(self, shape: Sizes = []) -> Tensor:
        return self.sample(shape)

    def _holds(self, value: Tensor) -> Tensor:
        return (self.low <= self._value(value)) & (value < self.high)

    def log_prob(self, value: Tensor) -> Tensor:
        outside = ew.where(self.high < self.low, math.nan, paddle.full([], -math.inf, self.dtype))
        return ew.where(self._holds(value), -self.entropy(), outside)

    def prob(self, value: Tensor) -> Tensor:
        return ew.where(self._holds(value), 1 / (self.high - self.low), 0)

    @in_doubles
    def entropy(self) -> Tensor:
        return (self.high - self.low).log()

    def kl_divergence(self, other: Any) -> Tensor:
        covered = (other.low <= self.low) & (self.high <= other.high)
        return ew.where(covered, other.entropy() - self.entropy(), math.inf)
