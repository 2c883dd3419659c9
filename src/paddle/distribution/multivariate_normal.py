"""The normal distribution of vectors."""

from __future__ import annotations

import functools
import math
from typing import Any

import paddle
from paddle.distribution.distribution import Distribution, Sizes
from paddle.distribution.kl import own_kl
from yuloh.core.sizes import numel, provably_unequal
from yuloh.core.spec import broadcast_shapes
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import linalg, movement


def _squared_distance(lower: Tensor, x: Tensor) -> Tensor:
    """The squared length of `inverse(lower) @ x`, for each vector of `x`."""
    if lower.ndim > 2:
        return linalg.left_divide(lower, x[..., None], False).square().sum([-2, -1])
    columns = movement.reshape(x, shape=(numel(x.dims[:-1]), x.dims[-1])).T
    return movement.reshape(linalg.left_divide(lower, columns, False).square().sum(0), shape=x.dims[:-1])


@own_kl
class MultivariateNormal(Distribution):
    """Normal vectors with mean `loc`. Give one of their covariance, its inverse, and its lower Cholesky factor.

    >>> paddle.distribution.MultivariateNormal(paddle.zeros([2]), scale_tril=2 * paddle.eye(2)).variance.tolist()
    [4.0, 4.0]
    """

    def __init__(
        self,
        loc: Any,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
    ) -> None:
        given = [x for x in (covariance_matrix, precision_matrix, scale_tril) if x is not None]
        if len(given) != 1:
            raise ValueError(
                "MultivariateNormal: takes exactly one of covariance_matrix, precision_matrix and scale_tril"
            )
        loc = paddle.atleast_1d(*self._parameters(loc=loc))
        matrix = ew.to(given[0], self.dtype)
        linalg.require_matrices("MultivariateNormal", matrix.spec, square=True)
        if provably_unequal(loc.dims[-1], matrix.dims[-1]):
            raise ValueError(f"MultivariateNormal: loc {list(loc.dims)} does not fit the matrix {list(matrix.dims)}")
        if precision_matrix is not None:
            # Reversing both axes turns the factor of the precision into the inverse of that of the covariance.
            upper = paddle.linalg.cholesky(matrix.flip([-2, -1])).flip([-2, -1])
            matrix = linalg.left_divide(upper.mT, linalg.identity(matrix), False)
        self._unbroadcasted_scale_tril = matrix if covariance_matrix is None else paddle.linalg.cholesky(matrix)
        super().__init__(broadcast_shapes("MultivariateNormal", loc.dims[:-1], matrix.dims[:-2]), loc.dims[-1:])
        self.loc = movement.broadcast(loc, self._extend_shape(()))

    def _batched(self, matrix: Tensor) -> Tensor:
        return movement.broadcast(matrix, self.loc.dims + self.loc.dims[-1:])

    @functools.cached_property
    def scale_tril(self) -> Tensor:
        return self._batched(self._unbroadcasted_scale_tril)

    @functools.cached_property
    def covariance_matrix(self) -> Tensor:
        return self.scale_tril @ self.scale_tril.mT

    @functools.cached_property
    def precision_matrix(self) -> Tensor:
        return paddle.linalg.cholesky_solve(linalg.identity(self.scale_tril), self.scale_tril)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return movement.broadcast(self._unbroadcasted_scale_tril.square().sum(-1), self.loc.dims)

    def rsample(self, shape: Sizes = []) -> Tensor:
        noise = paddle.standard_normal(self._extend_shape(shape), self.dtype)
        return self.loc + (noise[..., None, :] @ self._unbroadcasted_scale_tril.mT)[..., 0, :]

    def _log_volume(self) -> Tensor:
        return (linalg.diagonal_of(self._unbroadcasted_scale_tril).log() + 0.5 * math.log(2 * math.pi)).sum(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        offset = ew.to(self._value(value), self.dtype) - self.loc
        return -0.5 * _squared_distance(self._unbroadcasted_scale_tril, offset) - self._log_volume()

    def entropy(self) -> Tensor:
        return movement.broadcast(self._log_volume(), self._batch_shape) + 0.5 * paddle.ones_like(self.loc).sum(-1)

    def kl_divergence(self, other: Any) -> Tensor:
        lower = other._unbroadcasted_scale_tril
        spread = linalg.left_divide(lower, self._unbroadcasted_scale_tril, False).square().sum([-2, -1])
        return 0.5 * spread - other.log_prob(self.loc) - self.entropy()
