"""Weighted sums of rows, in which a row of weight zero counts for nothing, even if it holds a NaN or an infinity."""

from __future__ import annotations

import numpy as np

from yuloh.core.op import composite, primitive
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops.elementwise import Grads, Needs
from yuloh.ops.matmul import gemm, swapped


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


# The two products of attention, for the calls that spell it out. Their gradients are weighted sums too.


@composite()
def scored(q: Tensor, k: Tensor) -> Tensor:
    return gemm(q, swapped(k))


@scored.gradient
def _scored_vjp(grad: Tensor, q: Tensor, k: Tensor, *, needs: Needs) -> Grads:
    return weighted_sum(grad, k) if needs[0] else None, weighted_sum(swapped(grad), q) if needs[1] else None


@composite()
def mixed(weights: Tensor, v: Tensor) -> Tensor:
    return weighted_sum(weights, v)


@mixed.gradient
def _mixed_vjp(grad: Tensor, weights: Tensor, v: Tensor, *, needs: Needs) -> Grads:
    return scored(grad, v) if needs[0] else None, weighted_sum(swapped(weights), grad) if needs[1] else None
