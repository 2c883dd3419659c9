"""The Gumbel distribution."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from paddle.distribution._formulas import in_doubles, open_uniform
from paddle.distribution.distribution import Distribution, Sizes
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew


class Gumbel(Distribution):
    """The distribution of maxima, with mode `loc`.

    >>> round(paddle.distribution.Gumbel(0.0, 1.0).mean.item(), 4)
    0.5772
    """

    def __init__(self, loc: Any, scale: Any) -> None:
        self.loc, self.scale = self._parameters(loc=loc, scale=scale, sequences=False)
        super().__init__(self.loc.dims)

    @property
    def mean(self) -> Tensor:
        return self.loc + self.scale * np.euler_gamma

    @property
    def variance(self) -> Tensor:
        return self.stddev.square()

    @property
    def stddev(self) -> Tensor:
        return self.scale * (math.pi / math.sqrt(6))

    def rsample(self, shape: Sizes = []) -> Tensor:
        noise = (-open_uniform(self._extend_shape(shape), self.dtype).log()).log()
        return self.loc - self.scale * ew.to(noise, self.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        below = (self.loc - self._value(value)) / self.scale
        return below - below.exp() - self.scale.log()

    @in_doubles
    def prob(self, value: Tensor) -> Tensor:
        return super().prob(ew.maximum(self._value(value), self.loc - 8 * self.scale))  # as in `cdf`

    @in_doubles
    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw that is at most `value`."""
        # Beyond the bound it is 0 in every type, and the inner exponential would overflow in the gradient.
        return (-((self.loc - self._value(value)) / self.scale).clip(max=8).exp()).exp()

    def entropy(self) -> Tensor:
        return self.scale.log() + (1 + np.euler_gamma)
