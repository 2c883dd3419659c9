"""The log-normal distribution."""

from __future__ import annotations

from typing import Any

from paddle.distribution.kl import own_kl
from paddle.distribution.normal import Normal
from paddle.distribution.transform import ExpTransform
from paddle.distribution.transformed_distribution import TransformedDistribution
from yuloh.core.tensor import Tensor


@own_kl
class LogNormal(TransformedDistribution):
    """The exponential of a `Normal(loc, scale)` variable.

    >>> round(paddle.distribution.LogNormal(0.0, 1.0).mean.item(), 4)
    1.6487
    """

    def __init__(self, loc: Any, scale: Any) -> None:
        base = Normal(loc, scale)
        self.loc, self.scale = base.loc, base.scale
        super().__init__(base, [ExpTransform()])

    @property
    def mean(self) -> Tensor:
        return (self.loc + self.scale.square() / 2).exp()

    @property
    def variance(self) -> Tensor:
        return -(-self.scale.square()).expm1() * (2 * (self.loc + self.scale.square())).exp()

    def entropy(self) -> Tensor:
        return self._base.entropy() + self.loc

    def kl_divergence(self, other: Any) -> Tensor:
        return self._base.kl_divergence(other._base)
