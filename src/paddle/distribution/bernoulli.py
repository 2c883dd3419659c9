"""The Bernoulli distribution."""

from __future__ import annotations

from typing import Any

import paddle
from paddle.distribution._formulas import open_uniform
from paddle.distribution.distribution import Sizes
from paddle.distribution.exponential_family import ExponentialFamily
from paddle.distribution.kl import own_kl
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew


def inside_unit_interval(probs: Tensor) -> Tensor:
    """Probabilities held one rounding step away from 0 and 1, so that their logits are finite."""
    eps = paddle.finfo(probs.dtype).eps
    return probs.clip(eps, 1 - eps)


@own_kl
class Bernoulli(ExponentialFamily):
    """1 with probability `probs`, and otherwise 0.

    >>> paddle.distribution.Bernoulli(0.5).variance.item()
    0.25
    """

    def __init__(self, probs: Any, name: str | None = None) -> None:
        self.name = name or "Bernoulli"
        self.probs: Any = inside_unit_interval(*self._parameters(probs=probs))
        super().__init__(self.probs.dims)

    @property
    def logits(self) -> Tensor:
        return self.probs.log() - (-self.probs).log1p()

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, shape: Sizes = []) -> Tensor:
        return ew.to(open_uniform(self._extend_shape(shape), self.dtype) < self.probs, self.dtype)

    def rsample(self, shape: Sizes = [], temperature: float = 1.0) -> Tensor:
        """The logits of relaxed draws. Their sigmoid tends to `sample` as `temperature` falls to 0."""
        noise = open_uniform(self._extend_shape(shape), self.dtype).logit()
        return ew.to((self.logits + noise) / temperature, self.dtype)

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw that is at most `value`."""
        return ew.where(self._value(value) < 0, 0, ew.where(value < 1, 1 - self.probs, 1))

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._value(value)
        return value * self.probs.log() + (1 - value) * (-self.probs).log1p()

    def entropy(self) -> Tensor:
        return -self.log_prob(self.probs)

    def kl_divergence(self, other: Any) -> Tensor:
        return self.log_prob(self.probs) - other.log_prob(self.probs)
