"""The multinomial distribution."""

from __future__ import annotations

import math
from typing import Any

import paddle
from paddle.distribution._formulas import doubles, gamma_log_density
from paddle.distribution.binomial import Binomial
from paddle.distribution.categorical import draw_categories
from paddle.distribution.distribution import Distribution, Sizes
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import movement
from yuloh.ops.math import xlogy


class Multinomial(Distribution):
    """How often each category comes in `total_count` draws, with weights along the last axis of `probs`.

    >>> paddle.distribution.Multinomial(8, paddle.to_tensor([1.0, 3.0])).mean.tolist()
    [2.0, 6.0]
    """

    def __init__(self, total_count: int, probs: Tensor) -> None:
        (weights,) = self._parameters(probs=probs)
        if not isinstance(total_count, int) or total_count < 1 or not weights.ndim:
            raise ValueError(
                f"Multinomial: total_count ({total_count}) must be a positive integer, "
                f"and probs {list(weights.dims)} must have an axis of categories"
            )
        self.total_count = total_count
        self.probs: Any = weights / weights.sum(-1, keepdim=True)
        super().__init__(weights.dims[:-1], weights.dims[-1:])

    @property
    def mean(self) -> Tensor:
        return self.probs * self.total_count

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, shape: Sizes = []) -> Tensor:
        sizes = self._extend_shape(shape)
        drawn = draw_categories(movement.broadcast(self.probs, sizes), self.total_count)
        counts = paddle.zeros([drawn.dims[0], sizes[-1]], "int64").put_along_axis(drawn, 1, 1, "add")
        return movement.reshape(counts, shape=sizes).astype(self.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        counts, probs = doubles(self._value(value), self.probs)
        total = counts.sum(-1)
        parts = gamma_log_density(counts + 1, total[..., None] * probs)  # Poisson counts, given their sum
        return ew.to(parts.sum(-1) - gamma_log_density(total + 1, total), self.dtype)

    def entropy(self) -> Tensor:
        n, probs = self.total_count, self.probs.astype("float64")
        counts = paddle.arange(n + 1, dtype="float64").reshape([-1] + [1] * probs.ndim)
        mean_log_factorials = (Binomial(n, probs).prob(counts) * (counts + 1).lgamma()).sum(0)
        return ew.to((mean_log_factorials - n * xlogy(probs, probs)).sum(-1) - math.lgamma(n + 1), self.dtype)
