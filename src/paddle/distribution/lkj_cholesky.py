"""Random correlation matrices, after Lewandowski, Kurowicka and Joe (2009)."""

from __future__ import annotations

import math
from typing import Any

import paddle
from paddle.base.arguments import one_of
from paddle.distribution._formulas import doubles
from paddle.distribution.beta import Beta
from paddle.distribution.distribution import Distribution, Sizes
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import linalg, scan


class LKJCholesky(Distribution):
    """Lower Cholesky factors of correlation matrices whose density is in proportion to `det ** (concentration - 1)`.

    >>> paddle.distribution.LKJCholesky(3).sample([2]).shape
    paddle.Size([2, 3, 3])
    """

    def __init__(self, dim: int = 2, concentration: Any = 1.0, sample_method: str = "onion") -> None:
        if not isinstance(dim, int):
            raise TypeError(f"LKJCholesky: dim must be an integer, not {dim!r}")
        if dim < 2:
            raise ValueError(f"LKJCholesky: dim must be at least 2, not {dim}")
        self.dim, self.sample_method = dim, one_of("LKJCholesky", "sample_method", sample_method, ("onion", "cvine"))
        (self.concentration,) = self._parameters(concentration=concentration)
        self._require_positive(concentration=concentration)
        super().__init__(self.concentration.dims, (dim, dim))

    def _onion(self, shape: Sizes) -> Tensor:
        """Each row is a random direction left of the diagonal, and on it what makes the length 1."""
        rows = paddle.arange(self.dim, dtype=self.dtype)
        shares = Beta(rows.clip(1) / 2, self.concentration[..., None] + (self.dim - 1 - rows) / 2).sample(shape)
        shares = ew.where(rows > 0, shares, 0)
        noise = paddle.standard_normal(self._extend_shape(shape), self.dtype).tril(-1)
        stretch = (shares / ew.where(rows > 0, noise.square().sum(-1), 1)).sqrt()
        return noise * stretch[..., None] + paddle.diag_embed((1 - shares).clip(paddle.finfo(self.dtype).tiny).sqrt())

    def _vine(self, shape: Sizes) -> Tensor:
        """Each partial correlation takes its share of the length that its row has left."""
        columns = paddle.arange(self.dim, dtype=self.dtype).expand([self.dim, self.dim])
        alpha = self.concentration[..., None, None] + (self.dim - 2 - columns).clip(0) / 2
        partial = (2 * Beta(alpha, alpha).sample(shape) - 1).tril(-1)
        kept = (1 - partial.square()).clip(paddle.finfo(self.dtype).tiny).sqrt()
        return (partial + linalg.identity(partial)) * scan.products_along(kept, kept.ndim - 1, True, False)

    def sample(self, sample_shape: Sizes = []) -> Tensor:
        self._extend_shape(sample_shape)
        with paddle.no_grad():
            return self._onion(sample_shape) if self.sample_method == "onion" else self._vine(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        count, value = self.dim - 1, self._value(value)
        concentration, diagonal = doubles(self.concentration, linalg.diagonal_of(value))
        powers = 2 * concentration[..., None] + count - 3 - paddle.arange(count, dtype="float64")
        alpha = concentration + count / 2
        log_volume = count / 2 * math.log(math.pi) + (alpha - 0.5).multigammaln(count) - count * alpha.lgamma()
        return self._narrowed((powers * diagonal[..., 1:].log()).sum(-1) - log_volume, value)
