"""The beta distribution."""

from __future__ import annotations

from typing import Any

import paddle
from paddle.distribution._formulas import doubles, log_beta, simplex_log_density
from paddle.distribution.dirichlet import Dirichlet
from paddle.distribution.distribution import Sizes
from paddle.distribution.exponential_family import ExponentialFamily
from paddle.distribution.kl import own_kl
from yuloh.core.tensor import Tensor


@own_kl
class Beta(ExponentialFamily):
    """The density on [0, 1] in proportion to `x ** (alpha - 1) * (1 - x) ** (beta - 1)`.

    >>> paddle.distribution.Beta(1.0, 3.0).mean.item()
    0.25
    """

    def __init__(self, alpha: Any, beta: Any) -> None:
        self.alpha, self.beta = self._parameters(alpha=alpha, beta=beta)
        self._dirichlet = Dirichlet(paddle.stack([self.alpha, self.beta], -1))
        super().__init__(self.alpha.dims)

    @property
    def mean(self) -> Tensor:
        return self._dirichlet.mean[..., 0]

    @property
    def variance(self) -> Tensor:
        return self._dirichlet.variance[..., 0]

    def rsample(self, shape: Sizes = []) -> Tensor:
        return self._dirichlet.rsample([shape] if isinstance(shape, int) else shape)[..., 0]

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._value(value)
        both, x = doubles(self._dirichlet.concentration, value)
        return self._narrowed(simplex_log_density(both, paddle.stack([x, 1 - x], -1)), value)

    def entropy(self) -> Tensor:
        return self._dirichlet.entropy()

    def kl_divergence(self, other: Any) -> Tensor:
        return self._dirichlet.kl_divergence(other._dirichlet)

    @property
    def _natural_parameters(self) -> tuple[Tensor, ...]:
        return self.alpha, self.beta

    def _log_normalizer(self, *natural: Tensor) -> Tensor:
        return log_beta(paddle.stack(natural, -1))
