"""The normal distribution."""

from __future__ import annotations

import math
from typing import Any

from paddle.distribution._formulas import in_doubles
from paddle.distribution.distribution import Distribution, Sizes
from paddle.distribution.kl import own_kl
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import random


def _squared(x: Tensor) -> Tensor:
    return ew.conjugated(x) * x


@own_kl
class Normal(Distribution):
    """The normal distribution with mean `loc` and standard deviation `scale`: circular, if `loc` is complex.

    >>> paddle.distribution.Normal([0.0, 1.0], 2.0).sample([3]).shape
    paddle.Size([3, 2])
    """

    _may_be_complex = ("loc",)

    def __init__(self, loc: Any, scale: Any, name: str | None = None) -> None:
        self.name = name or "Normal"
        self.loc, self.scale = self._parameters(loc=loc, scale=scale)
        super().__init__(self.loc.dims)

    @property
    def _half_dimension(self) -> float:
        """Half the number of real numbers in a draw."""
        return 1.0 if self.loc.dtype.is_complex else 0.5

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return self.scale.square()

    def _draw(self, shape: Sizes, seed: int) -> Tensor:
        sizes = self._extend_shape(shape)
        return (
            self.loc
            + random.draw(random.gaussian, seed=seed, shape=sizes, mean=0.0, std=1.0, dtype=self.loc.dtype) * self.scale
        )

    def sample(self, shape: Sizes = [], seed: int = 0) -> Tensor:
        """Draws, which as in Paddle carry a gradient. A `seed` other than 0 gives the same ones on every call."""
        return self._draw(shape, seed)

    def rsample(self, shape: Sizes = []) -> Tensor:
        return self._draw(shape, 0)

    def _log_volume(self) -> Tensor:
        half = self._half_dimension
        return half * (2 * self.scale.log() + math.log(math.pi / half))

    @in_doubles
    def prob(self, value: Tensor) -> Tensor:
        return super().prob(value)

    def log_prob(self, value: Tensor) -> Tensor:
        return -self._half_dimension * _squared((self._value(value) - self.loc) / self.scale) - self._log_volume()

    def entropy(self) -> Tensor:
        return self._log_volume() + self._half_dimension

    @in_doubles
    def kl_divergence(self, other: Any) -> Tensor:
        if self._half_dimension != other._half_dimension:
            raise ValueError("Normal.kl_divergence: both must be real, or both complex")
        ratio, gap = self.scale / other.scale, _squared((self.loc - other.loc) / other.scale)
        return self._half_dimension * ((ratio - 1) * (ratio + 1) - 2 * abs(ratio).log() + gap)
