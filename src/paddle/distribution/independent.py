"""Reading a batch of distributions as one."""

from __future__ import annotations

from typing import Any

from paddle.distribution._formulas import sum_last
from paddle.distribution.distribution import Distribution, Sizes
from paddle.distribution.kl import kl_divergence, own_kl
from yuloh.core.tensor import Tensor


@own_kl
class Independent(Distribution):
    """`base`, with the last `reinterpreted_batch_rank` axes of its batch counted as part of the event.

    >>> D = paddle.distribution
    >>> D.Independent(D.Normal(paddle.zeros([4, 3]), 1.0), 1).entropy().shape
    paddle.Size([4])
    """

    def __init__(self, base: Distribution, reinterpreted_batch_rank: int) -> None:
        if not isinstance(base, Distribution):
            raise TypeError(f"Independent: base must be a Distribution, not {type(base).__name__}")
        batch, rank = base._batch_shape, reinterpreted_batch_rank
        if not 0 < rank <= len(batch):
            raise ValueError(f"Independent: reinterpreted_batch_rank ({rank}) must be from 1 to {len(batch)}")
        self._base, self._reinterpreted_batch_rank = base, rank
        super().__init__(batch[:-rank], batch[-rank:] + base._event_shape)

    @property
    def mean(self) -> Tensor:
        return self._base.mean

    @property
    def variance(self) -> Tensor:
        return self._base.variance

    def sample(self, shape: Sizes = []) -> Tensor:
        return self._base.sample(shape)

    def rsample(self, shape: Sizes = []) -> Tensor:
        return self._base.rsample(shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return sum_last(self._base.log_prob(value), self._reinterpreted_batch_rank)

    def entropy(self) -> Tensor:
        return sum_last(self._base.entropy(), self._reinterpreted_batch_rank)

    def kl_divergence(self, other: Any) -> Tensor:
        if other._reinterpreted_batch_rank != self._reinterpreted_batch_rank:
            raise ValueError("Independent.kl_divergence: both must have the same reinterpreted_batch_rank")
        parts = kl_divergence(self._base, other._base)
        kept = max(len(self._batch_shape), len(other._batch_shape))
        return sum_last(parts, parts.ndim - kept)
