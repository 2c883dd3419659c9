"""The distribution of a function of a random variable."""

from __future__ import annotations

from collections.abc import Sequence

from paddle.distribution._formulas import sum_last
from paddle.distribution.distribution import Distribution, Sizes
from paddle.distribution.transform import ChainTransform, Transform
from yuloh.core.tensor import Tensor


class TransformedDistribution(Distribution):
    """Draws of `base`, put through each of `transforms` in turn.

    >>> D = paddle.distribution
    >>> bool(D.TransformedDistribution(D.Normal(0.0, 1.0), [D.ExpTransform()]).sample() > 0)
    True
    """

    def __init__(self, base: Distribution, transforms: Sequence[Transform]) -> None:
        if not isinstance(base, Distribution):
            raise TypeError(f"TransformedDistribution: base must be a Distribution, not {type(base).__name__}")
        self._base, self._transforms, self._chain = base, transforms, ChainTransform(transforms)
        shape, taken = base._batch_shape + base._event_shape, self._chain._domain.event_rank
        if len(shape) < taken:
            raise ValueError(f"TransformedDistribution: the transforms take {taken} axes, but base has {list(shape)}")
        shape = tuple(self._chain.forward_shape(shape))
        cut = len(shape) - self._chain._codomain.event_rank - max(len(base._event_shape) - taken, 0)
        super().__init__(shape[:cut], shape[cut:])

    def sample(self, shape: Sizes = []) -> Tensor:
        return self._chain.forward(self._base.sample(shape))

    def rsample(self, shape: Sizes = []) -> Tensor:
        return self._chain.forward(self._base.rsample(shape))

    def log_prob(self, value: Tensor) -> Tensor:
        rank, stretches = len(self._event_shape), []
        for transform in reversed(self._transforms):
            value = transform.inverse(value)
            spare = rank - transform._codomain.event_rank
            stretches.append(sum_last(transform.forward_log_det_jacobian(value), spare))
            rank = spare + transform._domain.event_rank
        return sum_last(self._base.log_prob(value), rank - len(self._base._event_shape)) - sum(stretches)
