"""Attention under xFormers' name."""

from __future__ import annotations

from paddle.incubate.nn.attn_bias import BlockDiagonalMask, LowerTriangularMask
from paddle.nn.functional import scaled_dot_product_attention
from yuloh.core.tensor import Tensor


def memory_efficient_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_bias: Tensor | LowerTriangularMask | BlockDiagonalMask | None = None,
    p: float = 0.0,
    scale: float | None = None,
    training: bool = True,
) -> Tensor:
    """`scaled_dot_product_attention`."""
    if isinstance(attn_bias, (LowerTriangularMask, BlockDiagonalMask)):
        attn_bias = attn_bias.materialize([query.dims[1], key.dims[1]], query.dtype)
    return scaled_dot_product_attention(query, key, value, attn_bias, p, training=training, scale=scale)
