"""The ops of saved programs that Paddle fuses for GPUs. Each is the function that writes it."""

from __future__ import annotations

from typing import Any

import paddle
from yuloh.core.tensor import Tensor
from yuloh.formats.dialect import reads


def _fused(name: str) -> Any:
    return getattr(paddle.incubate.nn.functional, name)


@reads("fused_gemm_epilogue")
def _product(x: Tensor, y: Tensor, bias: Tensor, trans_x: bool, trans_y: bool, activation: str) -> Tensor:
    return _fused("fused_linear_activation")(x, y, bias, trans_x, trans_y, None if activation == "none" else activation)


@reads("fused_bias_act")
def _bias_act(
    x: Tensor,
    bias: Any,
    dequant_scales: Any,
    shift: Any,
    smooth: Any,
    act_method: str,
    compute_dtype: str,
    quant_scale: float,
    quant_round_type: int,
    quant_max_bound: float,
    quant_min_bound: float,
) -> Tensor:
    rounding = quant_scale, quant_round_type, quant_max_bound, quant_min_bound
    return _fused("fused_bias_act")(x, bias, dequant_scales, shift, smooth, act_method, compute_dtype, *rounding)


@reads("fused_bias_residual_layernorm")
def _layer_norm(
    x: Tensor,
    bias: Any,
    residual: Any,
    norm_weight: Any,
    norm_bias: Any,
    epsilon: float,
    residual_alpha: float,
    begin_norm_axis: int,
    quant_scale: float,
    quant_round_type: int,
    quant_max_bound: float,
    quant_min_bound: float,
) -> Any:
    norm, rounding = (
        (norm_weight, norm_bias, epsilon),
        (quant_scale, quant_round_type, quant_max_bound, quant_min_bound),
    )
    return _fused("fused_layer_norm")(x, *norm, residual_alpha, begin_norm_axis, bias, residual, *rounding)


@reads("fused_rms_norm_quant")
def _rms_norm(
    x: Tensor,
    bias: Any,
    residual: Any,
    norm_weight: Tensor,
    norm_bias: Any,
    epsilon: float,
    begin_norm_axis: int,
    quant_scale: float,
    quant_round_type: int,
    quant_max_bound: float,
    quant_min_bound: float,
) -> Any:
    rounding = quant_scale, quant_round_type, quant_max_bound, quant_min_bound
    return _fused("fused_rms_norm")(x, norm_weight, norm_bias, epsilon, begin_norm_axis, bias, residual, *rounding)


@reads("fused_rotary_position_embedding")
def _rotary(
    q: Tensor,
    k: Any,
    v: Any,
    sin: Any,
    cos: Any,
    position_ids: Any,
    use_neox_rotary_style: bool,
    time_major: bool,
    rotary_emb_base: float,
) -> Any:
    style = use_neox_rotary_style, time_major, rotary_emb_base
    return _fused("fused_rotary_position_embedding")(q, k, v, sin, cos, position_ids, *style)


@reads("variable_length_memory_efficient_attention")
def _ragged_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    seq_lens: Tensor,
    kv_seq_lens: Tensor,
    mask: Any,
    scale: float,
    causal: bool,
    pre_cache_length: int,
) -> Tensor:
    options = mask, scale, causal, pre_cache_length
    return _fused("variable_length_memory_efficient_attention")(query, key, value, seq_lens, kv_seq_lens, *options)


@reads("flash_attn_unpadded")
def _packed_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    attn_mask: Any,
    max_seqlen_q: int,
    max_seqlen_k: int,
    scale: float,
    dropout: float,
    causal: bool,
    is_test: bool,
) -> Any:
    if attn_mask is not None:
        raise NotImplementedError("it has a mask beside its lengths")
    lengths = cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k
    attend = paddle.nn.functional.flash_attention.flash_attn_unpadded
    return attend(q, k, v, *lengths, scale, dropout, causal, training=not is_test)[0]


@reads("flash_attn_varlen_qkvpacked")
def _attention_packed_twice(
    qkv: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    scale: float,
    dropout: float,
    causal: bool,
    is_test: bool,
    varlen_padded: bool,
) -> Any:
    lengths, attend = (
        (cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k),
        paddle.nn.functional.flash_attn_varlen_qkvpacked,
    )
    return attend(qkv, *lengths, scale, dropout, causal, varlen_padded=varlen_padded, training=not is_test)[0]


_RULES: dict[str, Any] = {
    "apply_per_channel_scale": lambda x, scales: x * scales,
    "fused_dropout_add": lambda x, y, p, is_test, mode: _fused("fused_dropout_add")(
        x, y, p, not is_test, mode.replace("downgrade", "downscale")
    ),
    "fused_rms_norm_ext": lambda x, scale, epsilon: _fused("fused_rms_norm_ext")(x, scale, epsilon),
    "fused_softmax_mask": lambda x, mask: paddle.incubate.softmax_mask_fuse(x, mask),
    "fused_softmax_mask_upper_triangle": lambda x: paddle.incubate.softmax_mask_fuse_upper_triangle(x),
    "sparse_attention": lambda q, k, v, offset, columns, key_padding_mask, attn_mask: (
        paddle.nn.functional.sparse_attention(q, k, v, offset, columns, key_padding_mask, attn_mask)
    ),
    "weight_quantize": lambda x, algo, arch, group_size: paddle.nn.quant.weight_quantize(x, algo, arch, group_size),
}
for _name, _rule in _RULES.items():
    reads(_name)(_rule)
