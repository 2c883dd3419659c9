"""Attention with several heads."""

from __future__ import annotations

import math
from typing import Any

import paddle
from paddle import nn
from paddle.compat.nn import functional as F
from paddle.compat.nn.layers import Linear
from paddle.nn.initializer import Constant, XavierNormal, XavierUniform
from yuloh.core.errors import ArgumentError
from yuloh.core.tensor import Tensor
from yuloh.ops import diagonals
from yuloh.ops import elementwise as ew


def _additive(mask: Tensor, dtype: Any) -> Tensor:
    return ew.to(ew.where(mask, -math.inf, 0.0) if mask.dtype is paddle.bool else mask, dtype)


class MultiheadAttention(nn.Layer):
    """Attention on [length, batch, width], or with `batch_first` on [batch, length, width]. A true mask hides.

    >>> x = paddle.ones([5, 2, 8])
    >>> [part.shape for part in paddle.compat.nn.MultiheadAttention(8, 4)(x, x, x)]
    [paddle.Size([5, 2, 8]), paddle.Size([2, 5, 5])]
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        if embed_dim < 1 or num_heads < 1 or embed_dim % num_heads:
            raise ArgumentError(f"MultiheadAttention: num_heads ({num_heads}) must divide embed_dim ({embed_dim})")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim = kdim or embed_dim
        self.vdim = vdim or embed_dim
        self.dropout = dropout
        self.batch_first = batch_first
        self.add_bias_kv, self.add_zero_attn = add_bias_kv, add_zero_attn
        packed = self._qkv_same_embed_dim = self.kdim == self.vdim == embed_dim

        def parameter(wanted: bool, initializer: Any, *shape: int) -> Any:
            return self.create_parameter(shape, None, dtype, False, initializer(), device) if wanted else None

        self.in_proj_weight = parameter(packed, XavierUniform, 3 * embed_dim, embed_dim)
        self.in_proj_bias = parameter(packed and bias, Constant, 3 * embed_dim)
        for name, width in zip("qkv", (embed_dim, self.kdim, self.vdim)):
            setattr(self, f"{name}_proj_weight", parameter(not packed, XavierUniform, embed_dim, width))
        for name in "qkv":
            setattr(self, f"{name}_proj_bias", parameter(not packed and bias, Constant, embed_dim))
        self.bias_k, self.bias_v = (parameter(add_bias_kv, XavierNormal, 1, 1, embed_dim) for _ in "kv")
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, dtype)
        if self.out_proj.bias is not None:
            Constant()(self.out_proj.bias)

    def _projections(self, kind: str) -> list[Any]:
        packed = getattr(self, f"in_proj_{kind}")
        return [getattr(self, f"{name}_proj_{kind}") for name in "qkv"] if packed is None else packed.chunk(3)

    def _mask(self, q: Tensor, length: Any, attn_mask: Any, key_padding_mask: Any, is_causal: bool) -> Tensor | None:
        """What is added to the scores of the keys that were given."""
        if attn_mask is None and is_causal:
            attn_mask = diagonals.offsets(q.dims[2], length) > 0
        masks = []
        if attn_mask is not None:
            masks.append(attn_mask.unflatten(0, [-1, self.num_heads]) if attn_mask.ndim == 3 else attn_mask)
        if key_padding_mask is not None:
            masks.append(key_padding_mask[..., None, None, :])
        return sum(_additive(mask, q.dtype) for mask in masks) if masks else None  # type: ignore[return-value]

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The result, in the layout of `query`, and the attention weights if they are needed."""
        batched = query.ndim == 3
        given = [x[None] if not batched else x if self.batch_first else x.transpose(0, 1) for x in (query, key, value)]
        q, k, v = map(F.linear, given, self._projections("weight"), self._projections("bias"))
        length = k.dims[1]
        if self.add_bias_kv:
            k, v = (
                paddle.concat([x, b.expand([x.dims[0], 1, -1])], 1) for x, b in ((k, self.bias_k), (v, self.bias_v))
            )
        if self.add_zero_attn:
            k, v = (F.pad(x, [0, 0, 0, 1]) for x in (k, v))
        q, k, v = (x.unflatten(2, [self.num_heads, self.head_dim]).transpose(1, 2) for x in (q, k, v))
        mask, weights = self._mask(q, length, attn_mask, key_padding_mask, is_causal), None
        mask = mask if mask is None else F.pad(mask, [0, k.dims[2] - length])
        if need_weights:
            scores = q @ k.mT * self.head_dim**-0.5
            weights = (scores if mask is None else scores + mask).softmax(-1)
            weights = nn.functional.dropout(weights, self.dropout, training=self.training)
            out, weights = weights @ v, weights.mean(1) if average_attn_weights else weights
        else:
            out = F.scaled_dot_product_attention(q, k, v, mask, self.dropout * self.training)
        out = self.out_proj(out.transpose(1, 2).flatten(2))
        if not batched:
            return out[0], None if weights is None else weights[0]
        return out if self.batch_first else out.transpose(0, 1), weights
