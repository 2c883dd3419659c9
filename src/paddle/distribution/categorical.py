"""The categorical distribution."""

from __future__ import annotations

from typing import Any

import paddle
from paddle.base.arguments import require_tensor
from paddle.distribution.distribution import Distribution, Sizes
from paddle.distribution.kl import own_kl
from yuloh.core.sizes import numel, provably_unequal
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import movement
from yuloh.ops.softmax import log_softmax


def draw_categories(weights: Tensor, count: Any) -> Tensor:
    """A row of `count` positions for each vector along the last axis of `weights`."""
    rows = movement.reshape(weights.detach(), shape=(numel(weights.dims[:-1]), weights.dims[-1]))
    return paddle.multinomial(rows, count, replacement=True)


@own_kl
class Categorical(Distribution):
    """A position along the last axis of `logits`.

    As in Paddle, `sample`, `entropy` and `kl_divergence` take the softmax of `logits`, while `probs` and `log_prob`
    read them as weights, and divide by their sum.

    >>> paddle.distribution.Categorical([1.0, 3.0]).probs(paddle.to_tensor([1])).tolist()
    [0.75]
    """

    def __init__(self, logits: Any, name: str | None = None) -> None:
        self.name = name or "Categorical"
        (self.logits,) = self._parameters(logits=logits)
        if not self.logits.ndim:
            raise ValueError("Categorical: logits must have an axis of categories")
        super().__init__(self.logits.dims[:-1])

    def sample(self, shape: Sizes = []) -> Tensor:
        sizes = self._extend_shape(shape)
        drawn = draw_categories(self.logits.softmax(-1), numel(sizes[: len(sizes) - len(self._batch_shape)]))
        return movement.reshape(drawn.T, shape=sizes)

    def _log_softmax(self) -> Tensor:
        return log_softmax(self.logits, axis=self.logits.ndim - 1)

    def _mean_of(self, logs: Tensor, keepdim: bool) -> Tensor:
        mass = self.logits.softmax(-1)
        return (mass * ew.where(mass > 0, logs, 0)).sum(-1, keepdim=keepdim)

    def entropy(self) -> Tensor:
        return -self._mean_of(self._log_softmax(), False)

    def kl_divergence(self, other: Any) -> Tensor:
        """The divergence from `other`, with a last axis of size 1."""
        return self._mean_of(self._log_softmax() - other._log_softmax(), True)

    def prob(self, value: Tensor) -> Tensor:
        """The shares of the positions along the last axis of `value`. A vector serves for the whole batch."""
        require_tensor("Categorical", "value", value)
        shares = self.logits / self.logits.sum(-1, keepdim=True)
        if shares.ndim == 1 or value.ndim <= 1:
            return shares[..., value]
        if value.ndim != shares.ndim or any(
            size != 1 and provably_unequal(size, own) for size, own in zip(value.dims, self._batch_shape)
        ):
            raise ValueError(f"Categorical: value {list(value.dims)} does not fit logits {list(shares.dims)}")
        return shares.take_along_axis(value, -1)

    def log_prob(self, value: Tensor) -> Tensor:
        return self.prob(value).log()
