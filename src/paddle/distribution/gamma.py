"""The gamma distribution."""

from __future__ import annotations

from typing import Any

import paddle
from paddle.distribution._formulas import digamma_less_log, doubles, gamma_entropy, gamma_log_density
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
        value = self._value(value)
        shape, rate, x = doubles(self.concentration, self.rate, value)
        return self._narrowed(gamma_log_density(shape, rate * x) + rate.log(), value)

    def entropy(self) -> Tensor:
        shape, rate = doubles(self.concentration, self.rate)
        return ew.to(gamma_entropy(shape) - rate.log(), self.dtype)

    def kl_divergence(self, other: Any) -> Tensor:
        a, b, own, others = doubles(self.concentration, other.concentration, self.rate, other.rate)
        at_mean = gamma_log_density(a, a) - gamma_log_density(b, others / own * a) + (own / others).log()
        return self._narrowed(at_mean + (a - b) * digamma_less_log(a), other)

    @property
    def _natural_parameters(self) -> tuple[Tensor, ...]:
        return self.concentration - 1, -self.rate

    def _log_normalizer(self, *natural: Tensor) -> Tensor:
        return (natural[0] + 1).lgamma() - (natural[0] + 1) * (-natural[1]).log()
