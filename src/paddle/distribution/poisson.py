"""The Poisson distribution."""

from __future__ import annotations

from typing import Any

import paddle
from paddle.distribution._formulas import doubles, gamma_log_density
from paddle.distribution.distribution import Distribution, Sizes
from paddle.distribution.kl import own_kl
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import movement

_LARGE_RATE = 100  # from which the entropy's asymptotic series is good to 1e-9
_COUNTS_SUMMED = 200  # ten standard deviations beyond that


def _log_mass(rate: Tensor, count: Tensor) -> Tensor:
    """In float64, as the terms cancel."""
    rate, count = doubles(rate, count)
    return gamma_log_density(count + 1, rate)


@own_kl
class Poisson(Distribution):
    """The number of independent events in a span in which `rate` are expected. A number counts as a batch of one.

    >>> paddle.distribution.Poisson(2.0).variance.tolist()
    [2.0]
    """

    def __init__(self, rate: Any) -> None:
        (given,) = self._parameters(rate=rate)
        self.rate = given if isinstance(rate, Tensor) else paddle.atleast_1d(given)
        super().__init__(self.rate.dims)

    @property
    def mean(self) -> Tensor:
        return self.rate

    variance = mean

    def sample(self, shape: Sizes = []) -> Tensor:
        return paddle.poisson(movement.broadcast(self.rate.detach(), self._extend_shape(shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        return ew.to(_log_mass(self.rate, self._value(value)), self.dtype)

    def entropy(self) -> Tensor:
        rate = self.rate.astype("float64")
        small = rate < _LARGE_RATE
        logs = _log_mass(ew.where(small, rate, 1)[..., None], paddle.arange(_COUNTS_SUMMED))
        summed = -(logs.exp() * ew.where(ew.isinf(logs), 0, logs)).sum(-1)
        x = 1 / ew.where(small, 1, rate)
        series = 0.5 * (2 * paddle.pi * paddle.e / x).log() - x * (1 / 12 + x * (1 / 24 + x * (19 / 360 + x * 9 / 80)))
        return ew.to(ew.where(small, summed, series), self.dtype)

    def kl_divergence(self, other: Any) -> Tensor:
        own, others = doubles(self.rate, other.rate)
        return ew.to(_log_mass(own, own) - _log_mass(others, own), self.dtype)
