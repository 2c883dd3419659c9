"""Whole blocks of a transformer."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import paddle
from paddle.base.arguments import Name, one_of
from paddle.incubate.nn.functional import decoding
from paddle.incubate.nn.functional.linear import activated, fused_linear, plus
from paddle.nn.functional import dropout, layer_norm, rms_norm, scaled_dot_product_attention
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew


def require_one_rank(name: str, ring_id: int, nranks: int = 1) -> None:
    if ring_id != -1 or nranks != 1:
        raise NotImplementedError(f"{name}: cannot be split over ranks; use fleet's parallel layers")


def _mask(mask: Tensor | None) -> Tensor | None:
    return mask if mask is None or mask.dtype.is_inexact else ew.not_equal(mask, 0)


def _heads(x: Tensor, weight: Tensor, bias: Tensor | None, features_last: bool, width: Any) -> Tensor:
    """The heads of queries, keys and values, side by side: [batch, length, heads, width]."""
    matrix = weight.flatten(0, -2) if features_last else weight.flatten(1)
    out = fused_linear(x, matrix, None if bias is None else bias.flatten(), features_last)
    return out.reshape([*x.dims[:2], out.dims[2] // width, width])


def fused_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scaling_factor: float | None = None,
    training: bool = True,
    name: Name = None,
) -> Tensor:
    """`scaled_dot_product_attention`, in which `is_causal` takes the place of the mask."""
    mask = None if is_causal else attn_mask
    return scaled_dot_product_attention(query, key, value, mask, dropout_p, is_causal, training, scale=scaling_factor)


def fused_feedforward(
    x: Tensor,
    linear1_weight: Tensor,
    linear2_weight: Tensor,
    linear1_bias: Tensor | None = None,
    linear2_bias: Tensor | None = None,
    ln1_scale: Tensor | None = None,
    ln1_bias: Tensor | None = None,
    ln2_scale: Tensor | None = None,
    ln2_bias: Tensor | None = None,
    dropout1_rate: float = 0.5,
    dropout2_rate: float = 0.5,
    activation: str = "relu",
    ln1_epsilon: float = 1e-5,
    ln2_epsilon: float = 1e-5,
    pre_layer_norm: bool = False,
    training: bool = True,
    mode: str = "upscale_in_train",
    ring_id: int = -1,
    add_residual: bool = True,
    name: Name = None,
) -> Tensor:
    """Two linear layers around an activation, with a residual, and with `ln1` before them or else `ln2` after."""
    require_one_rank("fused_feedforward", ring_id)
    drop = partial(dropout, training=training, mode=mode)
    out = layer_norm(x, x.dims[-1:], ln1_scale, ln1_bias, ln1_epsilon) if pre_layer_norm else x
    out = drop(
        activated("fused_feedforward", fused_linear(out, linear1_weight, linear1_bias), activation), dropout1_rate
    )
    out = plus(drop(fused_linear(out, linear2_weight, linear2_bias), dropout2_rate), x if add_residual else None)
    return out if pre_layer_norm else layer_norm(out, out.dims[-1:], ln2_scale, ln2_bias, ln2_epsilon)


def fused_multi_head_attention(
    x: Tensor,
    qkv_weight: Tensor,
    linear_weight: Tensor,
    pre_layer_norm: bool = False,
    pre_ln_scale: Tensor | None = None,
    pre_ln_bias: Tensor | None = None,
    ln_scale: Tensor | None = None,
    ln_bias: Tensor | None = None,
    pre_ln_epsilon: float = 1e-5,
    qkv_bias: Tensor | None = None,
    linear_bias: Tensor | None = None,
    cache_kv: Tensor | None = None,
    attn_mask: Tensor | None = None,
    dropout_rate: float = 0.5,
    attn_dropout_rate: float = 0.5,
    ln_epsilon: float = 1e-5,
    training: bool = True,
    mode: str = "upscale_in_train",
    ring_id: int = -1,
    add_residual: bool = True,
    num_heads: int = -1,
    transpose_qkv_wb: bool = False,
    name: Name = None,
) -> Any:
    """Self-attention with a residual and a norm. Given `cache_kv`, it also returns that, with this call's appended.

    `qkv_weight` is [3, heads, width, features], or with `transpose_qkv_wb` and `num_heads` [features, 3 * features].

    >>> x, qkv, out = paddle.ones([1, 3, 4]), paddle.ones([3, 2, 2, 4]), paddle.eye(4)
    >>> list(paddle.incubate.nn.functional.fused_multi_head_attention(x, qkv, out, training=False).shape)
    [1, 3, 4]
    """
    require_one_rank("fused_multi_head_attention", ring_id)
    if x.ndim != 3 or qkv_weight.ndim != (2 if transpose_qkv_wb else 4) or (transpose_qkv_wb and num_heads < 1):
        raise ValueError(
            f"fused_multi_head_attention: x {list(x.dims)} needs 3 axes, and qkv_weight {list(qkv_weight.dims)} "
            "needs 4, or 2 with transpose_qkv_wb and num_heads"
        )
    width = qkv_weight.dims[1] // (3 * num_heads) if transpose_qkv_wb else qkv_weight.dims[2]
    out = layer_norm(x, x.dims[-1:], pre_ln_scale, pre_ln_bias, pre_ln_epsilon) if pre_layer_norm else x
    q, k, v = _heads(out, qkv_weight, qkv_bias, not transpose_qkv_wb, width).chunk(3, 2)
    if cache_kv is not None:
        cache_kv = paddle.concat([cache_kv, paddle.stack([decoding.by_head(k), decoding.by_head(v)])], 3)
        k, v = map(decoding.by_head, cache_kv.unbind(0))
    out = scaled_dot_product_attention(q, k, v, _mask(attn_mask), attn_dropout_rate, training=training).flatten(2)
    out = out * (1 - attn_dropout_rate) if mode == "downscale_in_infer" else out
    out = dropout(fused_linear(out, linear_weight, linear_bias), dropout_rate, training=training, mode=mode)
    out = plus(out, x if add_residual else None)
    out = out if pre_layer_norm else layer_norm(out, out.dims[-1:], ln_scale, ln_bias, ln_epsilon)
    return out if cache_kv is None else (out, cache_kv)


def fused_multi_transformer(
    x: Tensor,
    ln_scales: Any,
    ln_biases: Any,
    qkv_weights: Any,
    qkv_biases: Any,
    linear_weights: Any,
    linear_biases: Any,
    ffn_ln_scales: Any,
    ffn_ln_biases: Any,
    ffn1_weights: Any,
    ffn1_biases: Any,
    ffn2_weights: Any,
    ffn2_biases: Any,
    pre_layer_norm: bool = True,
    epsilon: float = 1e-5,
    residual_alpha: float = 1.0,
    cache_kvs: Any = None,
    beam_offset: Tensor | None = None,
    pre_caches: Any = None,
    seq_lens: Tensor | None = None,
    rotary_embs: Tensor | None = None,
    time_step: Tensor | None = None,
    attn_mask: Tensor | None = None,
    dropout_rate: float = 0.0,
    rotary_emb_dims: int = 0,
    activation: str = "gelu",
    training: bool = False,
    mode: str = "upscale_in_train",
    trans_qkvw: bool = True,
    ring_id: int = -1,
    norm_type: str = "layernorm",
    use_neox_rotary_style: bool = False,
    gqa_group_size: int = -1,
    name: Name = None,
) -> Any:
    """A stack of transformer layers, from a list of each kind of weight. Given `cache_kvs`, it also returns those.

    Each cache is [2, batch, heads, capacity, width]. A call without `time_step` fills its start; one with it takes
    one token of each sequence, and writes it there, or at `seq_lens`.
    """
    name = "fused_multi_transformer"
    require_one_rank(name, ring_id)
    decoding.refuse(name, beam_offset=beam_offset)
    one_of(name, "norm_type", norm_type, ["layernorm", "rmsnorm"])
    if time_step is not None and not cache_kvs:
        raise ValueError(f"{name}: time_step needs cache_kvs")
    drop = partial(dropout, p=dropout_rate, training=training, mode=mode)

    def norm(x: Tensor, scale: Tensor, bias: Tensor | None) -> Tensor:
        if norm_type == "rmsnorm":
            return plus(rms_norm(x, x.dims[-1:], scale, epsilon)[0], bias)
        return layer_norm(x, x.dims[-1:], scale, bias, epsilon)

    def attention(x: Tensor, weight: Tensor, bias: Tensor | None, cache: Any, prefix: Any) -> Tensor:
        heads = _heads(x, weight, bias, trans_qkvw, weight.dims[-2 if trans_qkvw else -1])
        q, k, v = heads.split([-1, gqa_group_size, gqa_group_size] if gqa_group_size > 0 else 3, 2)
        if rotary_embs is not None and rotary_emb_dims:
            q, k = (decoding.rotated_by(each, rotary_embs, rotary_emb_dims, use_neox_rotary_style) for each in (q, k))
        if time_step is not None:
            return decoding.decode(q, k, v, cache, time_step if seq_lens is None else seq_lens, attn_mask)
        if prefix is not None:
            k, v = (paddle.concat([decoding.by_head(old), new], 1) for old, new in zip(prefix.unbind(0), (k, v)))
        if cache is not None:
            cache[:, : x.dims[0], :, : k.dims[1]] = paddle.stack([decoding.by_head(k), decoding.by_head(v)])
        mask = _mask(attn_mask)
        if seq_lens is not None:
            allowed = decoding.positions(k.dims[1]) < decoding.per_sequence(seq_lens) + (k.dims[1] - q.dims[1])
            mask = allowed if mask is None else ew.where(allowed, mask, -math.inf if mask.dtype.is_inexact else False)
        out = scaled_dot_product_attention(q, k, v, mask, dropout_rate, training=training)
        return out * (1 - dropout_rate) if mode == "downscale_in_infer" else out

    def nth(tensors: Any) -> Any:
        return tensors[i] if tensors else None

    for i in range(len(qkv_weights)):
        out = norm(x, ln_scales[i], nth(ln_biases)) if pre_layer_norm else x
        out = attention(out, qkv_weights[i], nth(qkv_biases), nth(cache_kvs), nth(pre_caches)).flatten(2)
        x = x * residual_alpha + drop(fused_linear(out, linear_weights[i], nth(linear_biases)))
        x = x if pre_layer_norm else norm(x, ln_scales[i], nth(ln_biases))
        out = norm(x, ffn_ln_scales[i], nth(ffn_ln_biases)) if pre_layer_norm else x
        out = drop(activated(name, fused_linear(out, ffn1_weights[i], nth(ffn1_biases)), activation))
        x = x * residual_alpha + drop(fused_linear(out, ffn2_weights[i], nth(ffn2_biases)))
        x = x if pre_layer_norm else norm(x, ffn_ln_scales[i], nth(ffn_ln_biases))
    return x if cache_kvs is None else (x, cache_kvs)
