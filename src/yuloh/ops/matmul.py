"""Matrix products."""

from __future__ import annotations

import numpy as np

from yuloh.core.kinds import Product
from yuloh.core.op import composite, primitive
from yuloh.core.promotion import Promote
from yuloh.core.sizes import numel, provably_unequal
from yuloh.core.spec import Spec, broadcast_shapes
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.elementwise import Grads, Needs
from yuloh.ops.movement import move_axis, reshape, squeeze, unsqueeze

MATRIX_PRODUCT = Product(multiplications=lambda x, *others: others[-1].size * x.shape[-1])


@primitive(kind=MATRIX_PRODUCT, widen=True)
def gemm(x: Spec, y: Spec) -> Spec:
    """The product over the last two axes, broadcast over the others."""
    if provably_unequal(x.shape[-1], y.shape[-2]):
        raise ValueError(
            f"matmul: x {list(x.shape)} has {x.shape[-1]} columns but y {list(y.shape)} has {y.shape[-2]} rows; "
            "they must be equal"
        )
    return Spec((*broadcast_shapes("matmul", x.shape[:-2], y.shape[:-2]), x.shape[-2], y.shape[-1]), x.dtype)


gemm.kernel(np.matmul)


def swapped(x: Tensor) -> Tensor:
    """`x` with its last two axes exchanged."""
    return move_axis(x, -1, -2)


@gemm.gradient
def _gemm_vjp(grad: Tensor, x: Tensor, y: Tensor, *, needs: Needs) -> Grads:
    by_x = gemm(grad, swapped(ew.conjugated(y))) if needs[0] else None
    if not needs[1]:
        return by_x, None
    if y.ndim == 2 and x.ndim > 2:
        # One long product, in place of a batch of them and a sum.
        rows = numel(x.dims[:-1])
        x, grad = reshape(x, shape=(rows, x.dims[-1])), reshape(grad, shape=(rows, grad.dims[-1]))
    return by_x, gemm(swapped(ew.conjugated(x)), grad)


@composite(kind=MATRIX_PRODUCT, promote=Promote.COMMON, derives=True)
def matmul(x: Tensor, y: Tensor, *, transpose_x: bool, transpose_y: bool) -> Tensor:
    if not x.ndim or not y.ndim:
        raise ValueError(f"matmul: x {list(x.dims)} and y {list(y.dims)} must each have an axis; use * for a scalar")
    left = unsqueeze(x, axis=(0,)) if x.ndim == 1 else swapped(x) if transpose_x else x
    right = unsqueeze(y, axis=(1,)) if y.ndim == 1 else swapped(y) if transpose_y else y
    product = ew.to(gemm(ew.widened(left), ew.widened(right)), x.dtype)
    added = tuple([product.ndim + axis for axis, operand in ((-2, x), (-1, y)) if operand.ndim == 1])
    return squeeze(product, axis=added) if added else product


@composite(promote=Promote.COMMON, derives=True)
def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    product = matmul(ew.widened(x), ew.widened(weight), transpose_x=False, transpose_y=False)
    return ew.to(product if bias is None else product + bias, x.dtype)
