"""The Dirichlet distribution."""

from __future__ import annotations

from typing import Any

from paddle.distribution._formulas import log_beta, log_gamma_variates, xlogy
from paddle.distribution.distribution import Sizes
from paddle.distribution.exponential_family import ExponentialFamily
from paddle.distribution.kl import own_kl
from yuloh.core.tensor import Tensor


@own_kl
class Dirichlet(ExponentialFamily):
    """A distribution of probability vectors, with one `concentration` for each category along the last axis.

    >>> paddle.distribution.Dirichlet(paddle.to_tensor([1.0, 3.0])).mean.tolist()
    [0.25, 0.75]
    """

    def __init__(self, concentration: Tensor) -> None:
        (self.concentration,) = self._parameters(concentration=concentration)
        dims = self.concentration.dims
        if not dims or 0 in dims:
            raise ValueError(f"Dirichlet: concentration must have an axis and elements, not shape {list(dims)}")
        super().__init__(dims[:-1], dims[-1:])

    @property
    def _total(self) -> Tensor:
        return self.concentration.sum(-1, keepdim=True)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self._total

    @property
    def variance(self) -> Tensor:
        total = self._total
        return self.concentration * (total - self.concentration) / (total.square() * (total + 1))

    def rsample(self, shape: Sizes = []) -> Tensor:
        return log_gamma_variates(self.concentration, self._extend_shape(shape)).softmax(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        return xlogy(self.concentration - 1, self._value(value)).sum(-1) - log_beta(self.concentration)

    def _mean_logs(self) -> Tensor:
        return self.concentration.digamma() - self._total.digamma()

    def entropy(self) -> Tensor:
        return log_beta(self.concentration) - ((self.concentration - 1) * self._mean_logs()).sum(-1)

    def kl_divergence(self, other: Any) -> Tensor:
        own, others = self.concentration, self._peer(other, Dirichlet).concentration
        return log_beta(others) - log_beta(own) + ((own - others) * self._mean_logs()).sum(-1)

    @property
    def _natural_parameters(self) -> tuple[Tensor, ...]:
        return (self.concentration,)

    def _log_normalizer(self, *natural: Tensor) -> Tensor:
        return log_beta(*natural)
