"""Distributions whose entropy and divergences follow from one function."""

from __future__ import annotations

from typing import Any

import paddle
from paddle.distribution._formulas import sum_last
from paddle.distribution.distribution import Distribution
from yuloh.core.tensor import Tensor


class ExponentialFamily(Distribution):
    """Densities of the form `exp(dot(t(x), theta) - F(theta) + k(x))`.

    A subclass gives `_natural_parameters` (theta), `_log_normalizer` (F) and `_mean_carrier_measure` (the mean of k).
    """

    @property
    def _natural_parameters(self) -> tuple[Tensor, ...]:
        raise self._lacks("natural parameters")

    def _log_normalizer(self, *natural: Any) -> Tensor:
        raise self._lacks("log normalizer")

    @property
    def _mean_carrier_measure(self) -> Any:
        raise self._lacks("mean carrier measure")

    def _tangent(self, shifts: Any) -> Tensor:
        """The tangent plane of F at the natural parameters, evaluated `shifts` away from them."""
        tracked = paddle.is_grad_enabled()
        with paddle.enable_grad():
            natural = [x.detach().requires_grad_() if x.stop_gradient else x.clone() for x in self._natural_parameters]
            height = self._log_normalizer(*natural)
            slopes = paddle.grad(height, natural, create_graph=tracked)
        for slope, shift in zip(slopes, shifts):
            height = height + sum_last(slope * shift, slope.ndim - len(self._batch_shape))
        return height

    def entropy(self) -> Tensor:
        carrier = self._mean_carrier_measure
        return self._tangent([-x for x in self._natural_parameters]) - carrier
