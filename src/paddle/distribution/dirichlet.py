"""The Dirichlet distribution."""

from __future__ import annotations

from typing import Any

from paddle.distribution._formulas import doubles, log_beta, log_gamma_variates
from paddle.distribution.distribution import Sizes
from paddle.distribution.exponential_family import ExponentialFamily
from paddle.distribution.kl import own_kl
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.math import xlogy


def _mean_logs(concentration: Tensor) -> Tensor:
    return concentration.digamma() - concentration.sum(-1, keepdim=True).digamma()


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
    def mean(self) -> Tensor:
        return self.concentration / self.concentration.sum(-1, keepdim=True)

    @property
    def variance(self) -> Tensor:
        (own,) = doubles(self.concentration)
        total = own.sum(-1, keepdim=True)
        return ew.to(own / total * ((total - own) / total) / (total + 1), self.dtype)

    def rsample(self, shape: Sizes = []) -> Tensor:
        return log_gamma_variates(self.concentration, self._extend_shape(shape)).softmax(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._value(value)
        own, x = doubles(self.concentration, value)
        return self._narrowed(xlogy(own - 1, x).sum(-1) - log_beta(own), value)

    def entropy(self) -> Tensor:
        (own,) = doubles(self.concentration)
        return ew.to(log_beta(own) - ((own - 1) * _mean_logs(own)).sum(-1), self.dtype)

    def kl_divergence(self, other: Any) -> Tensor:
        own, others = doubles(self.concentration, self._peer(other, Dirichlet).concentration)
        return self._narrowed(log_beta(others) - log_beta(own) + ((own - others) * _mean_logs(own)).sum(-1), other)

    @property
    def _natural_parameters(self) -> tuple[Tensor, ...]:
        return (self.concentration,)

    def _log_normalizer(self, *natural: Tensor) -> Tensor:
        return log_beta(*natural)
