"""Attention under xFormers' name."""

from __future__ import annotations

from paddle.nn.functional import scaled_dot_product_attention
from yuloh.core.tensor import Tensor


def memory_efficient_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_bias: Tensor | None = None,
    p: float = 0.0,
    scale: float | None = None,
    training: bool = True,
) -> Tensor:
    """`scaled_dot_product_attention`. The bias is a tensor."""
    return scaled_dot_product_attention(query, key, value, attn_bias, p, training=training, scale=scale)
