"""The continuous Bernoulli distribution, of Loaiza-Ganem and Cunningham (2019)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import paddle
from paddle.distribution._formulas import open_uniform
from paddle.distribution.bernoulli import inside_unit_interval
from paddle.distribution.distribution import Distribution, Sizes
from paddle.distribution.kl import own_kl
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew

Formula = Callable[[Tensor], Tensor]


@own_kl
class ContinuousBernoulli(Distribution):
    """The density on [0, 1] in proportion to `probs ** x * (1 - probs) ** (1 - x)`.

    The closed forms are 0 / 0 at one half, so between the two `lims` series take their place.

    >>> paddle.distribution.ContinuousBernoulli(0.5).mean.tolist()
    [0.5]
    """

    def __init__(self, probs: Any, lims: tuple[float, float] = (0.499, 0.501)) -> None:
        (given,) = self._parameters(probs=probs)
        self.probs: Any = inside_unit_interval(given if isinstance(probs, Tensor) else paddle.atleast_1d(given))
        self.lims = paddle.to_tensor(lims, self.dtype)
        super().__init__(self.probs.dims)

    @property
    def _logits(self) -> Tensor:
        return self.probs.astype("float64").logit()

    def _of_logits(self, closed: Formula, series: Formula) -> Tensor:
        """A function of the logits, in float64, as the closed forms cancel badly."""
        near = (self.probs > self.lims[0]) & (self.probs <= self.lims[1])
        return ew.where(near, series(self._logits), closed(ew.where(near, 1, self._logits)))

    def _log_normalizer(self) -> Tensor:
        return self._of_logits(lambda t: (t.expm1() / t).log(), lambda t: t / 2 + t**2 / 24 - t**4 / 2880)

    def _mean(self) -> Tensor:
        return self._of_logits(lambda t: -1 / (-t).expm1() - 1 / t, lambda t: 0.5 + t / 12 - t**3 / 720)

    @property
    def mean(self) -> Tensor:
        return ew.to(self._mean(), self.dtype)

    @property
    def variance(self) -> Tensor:
        found = self._of_logits(lambda t: t**-2 - (2 * (t / 2).sinh()) ** -2, lambda t: 1 / 12 - t**2 / 240)
        return ew.to(found, self.dtype)

    def rsample(self, shape: Sizes = []) -> Tensor:
        return self.icdf(open_uniform(self._extend_shape(shape), self.dtype))

    def log_prob(self, value: Tensor) -> Tensor:
        return ew.to(self._logits * self._value(value).astype("float64") - self._log_normalizer(), self.dtype)

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw that is at most `value`."""
        x = self._value(value).astype("float64").clip(0, 1)
        found = self._of_logits(
            lambda t: (t * x).expm1() / t.expm1(), lambda t: x + x * (x - 1) * t * (0.5 + (2 * x - 1) * t / 12)
        )
        return ew.to(found, self.dtype)

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of `cdf`."""
        u = self._value(value).astype("float64")
        found = self._of_logits(
            lambda t: (u * t.expm1()).log1p() / t, lambda t: u + u * (1 - u) * t * (0.5 + (1 - 2 * u) * t / 6)
        )
        return ew.to(found, self.dtype)

    def entropy(self) -> Tensor:
        return -self.log_prob(self._mean())

    def kl_divergence(self, other: Any) -> Tensor:
        gap = (self._logits - other._logits) * self._mean() - self._log_normalizer() + other._log_normalizer()
        return ew.to(gap, self.dtype)
