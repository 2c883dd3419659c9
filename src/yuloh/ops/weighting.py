"""Weighted sums of rows, in which a row of weight zero counts for nothing, even if it holds a NaN or an infinity."""

from __future__ import annotations

import numpy as np

from yuloh.core.op import primitive
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops.elementwise import Grads
from yuloh.ops.matmul import gemm


@primitive(widen=True)
def mended(product: Spec, weights: Spec, rows: Spec) -> Spec:
    """`product`, which is `weights @ rows`, with each NaN summed again over only the weights that are not zero."""
    return product


@mended.kernel
def _mended_numpy(product: np.ndarray, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    is_spoiled = np.isnan(product)
    if not is_spoiled.any():
        return product.copy()
    total = weights @ np.where(np.isfinite(rows), rows, 0)
    for number, found in ((np.nan, np.isnan(rows)), (np.inf, rows == np.inf), (-np.inf, rows == -np.inf)):
        for sign in (1, -1):
            total += np.where((sign * weights > 0).astype(total.dtype) @ found > 0, sign * number, 0)
    return np.where(is_spoiled, total, product)


@mended.gradient
def _mended_vjp(grad: Tensor, product: Spec, weights: Spec, rows: Spec) -> Grads:
    return grad, None, None


def weighted_sum(weights: Tensor, rows: Tensor) -> Tensor:
    return mended(gemm(weights, rows), weights, rows)
