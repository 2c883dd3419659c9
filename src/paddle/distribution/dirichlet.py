"""The Dirichlet distribution."""

from __future__ import annotations

from typing import Any

from paddle.distribution._formulas import (
    digamma_less_log,
    doubles,
    gamma_entropy,
    log_beta,
    log_gamma_variates,
    simplex_log_density,
)
from paddle.distribution.distribution import Sizes
from paddle.distribution.exponential_family import ExponentialFamily
from paddle.distribution.kl import own_kl
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew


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
        return self._narrowed(simplex_log_density(own, x) + own.sum(-1) * (x.sum(-1) - 1), value)

    def entropy(self) -> Tensor:
        (own,) = doubles(self.concentration)
        total = own.sum(-1)
        parts = gamma_entropy(own) - total.digamma()[..., None]
        return ew.to(parts.sum(-1) - gamma_entropy(total) + total.digamma(), self.dtype)

    def kl_divergence(self, other: Any) -> Tensor:
        own, others = doubles(self.concentration, other.concentration)
        total = own.sum(-1, keepdim=True)
        at_mean = simplex_log_density(own, own / total) - simplex_log_density(others, own / total)
        spread = (own - others) * (digamma_less_log(own) - digamma_less_log(total))
        return self._narrowed(at_mean + spread.sum(-1), other)

    @property
    def _natural_parameters(self) -> tuple[Tensor, ...]:
        return (self.concentration,)

    def _log_normalizer(self, *natural: Tensor) -> Tensor:
        return log_beta(*natural)
