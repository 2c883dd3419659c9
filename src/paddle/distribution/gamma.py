"""The gamma distribution."""

from __future__ import annotations

from typing import Any

import paddle
from paddle.distribution._formulas import xlogy
from paddle.distribution.distribution import Sizes
from paddle.distribution.exponential_family import ExponentialFamily
from paddle.distribution.kl import own_kl
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import movement


@own_kl
class Gamma(ExponentialFamily):
    """The density in proportion to `x ** (concentration - 1) * exp(-rate * x)`.

    >>> paddle.distribution.Gamma(3.0, 2.0).mean.item()
    1.5
    """

    def __init__(self, concentration: Any, rate: Any) -> None:
        self.concentration, self.rate = self._parameters(concentration=concentration, rate=rate)
        super().__init__(self.rate.dims)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.rate

    @property
    def variance(self) -> Tensor:
        return self.mean / self.rate

    def rsample(self, shape: Sizes = []) -> Tensor:
        drawn = paddle.standard_gamma(movement.broadcast(self.concentration, self._extend_shape(shape)))
        return ew.maximum(drawn / self.rate, paddle.finfo(self.dtype).tiny)

    def log_prob(self, value: Tensor) -> Tensor:
        shape, scaled = self.concentration, self.rate * self._value(value)
        return xlogy(shape - 1, scaled) - scaled + self.rate.log() - shape.lgamma()

    def entropy(self) -> Tensor:
        shape = self.concentration
        return shape - self.rate.log() + shape.lgamma() + (1 - shape) * shape.digamma()

    def kl_divergence(self, other: Any) -> Tensor:
        a, b = self.concentration, self._peer(other, Gamma).concentration
        by_rate = b * (self.rate / other.rate).log() + (other.rate - self.rate) * self.mean
        return by_rate + b.lgamma() - a.lgamma() + (a - b) * a.digamma()

    @property
    def _natural_parameters(self) -> tuple[Tensor, ...]:
        return self.concentration - 1, -self.rate

    def _log_normalizer(self, *natural: Tensor) -> Tensor:
        return (natural[0] + 1).lgamma() - (natural[0] + 1) * (-natural[1]).log()
