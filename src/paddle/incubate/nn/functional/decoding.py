"""Attention for generating text: over sequences of unequal lengths, and over caches that are written in place."""

from __future__ import annotations

import math
from typing import Any

import paddle
from paddle.incubate.nn.functional.linear import dequantized, plus, quantized, smoothed
from paddle.incubate.nn.functional.rotary import per_feature, rotated
from paddle.nn.functional import scaled_dot_product_attention
from yuloh.core import dtypes, mutation
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import sequence
from yuloh.ops.creation import iota


def refuse(name: str, **options: Any) -> None:
    if given := [key for key, value in options.items() if value is not None]:
        raise NotImplementedError(f"{name}: {', '.join(given)} is not supported")


def positions(size: Any) -> Tensor:
    return iota(size=size, dtype=dtypes.int64)


def per_sequence(values: Tensor) -> Tensor:
    """One integer for each sequence, ready to broadcast against [batch, heads, queries, keys]."""
    return ew.to(values, dtypes.int64).reshape([-1, 1, 1, 1])


def attend(q: Tensor, k: Tensor, v: Tensor, allowed: Tensor, mask: Tensor | None, scale: float | None = None) -> Tensor:
    """Attention on [batch, length, heads, features] where `allowed`. `mask` is added, and may be of another size."""
    if mask is not None:
        mask = mask[..., : q.dims[1], : k.dims[1]]
        missing = k.dims[1] - mask.dims[-1]
        mask = paddle.concat([mask, paddle.zeros([*mask.dims[:-1], missing], mask.dtype)], -1)
        allowed = ew.where(allowed, mask, -math.inf if mask.dtype.is_inexact else False)
    return scaled_dot_product_attention(q, k, v, allowed, scale=scale)


def by_head(x: Tensor) -> Tensor:
    """[batch, heads, length, features] from [batch, length, heads, features], or the reverse."""
    return x.transpose([0, 2, 1, 3])


def rotated_by(x: Tensor, table: Tensor, parts: int, halves: bool) -> Tensor:
    """Turn each of `parts` runs of features. `table` is the cosines and sines, [2, batch, 1, length, features]."""

    def split(x: Tensor) -> Tensor:
        return x.reshape([*x.dims[:-1], parts, x.dims[-1] // parts])

    cos, sin = (split(by_head(each[:, :, : x.dims[1]])) for each in table.unbind(0))
    return rotated(split(x), cos, sin, not halves).flatten(-2)


def decode(q: Tensor, k: Tensor, v: Tensor, cache: Tensor, steps: Tensor, mask: Tensor | None) -> Tensor:
    """Write one key and value of each sequence to `cache` at its step, and attend to all up to there."""
    steps = ew.to(steps, dtypes.int64).reshape([-1]).expand([q.dims[0]])
    cache[:, positions(q.dims[0]), :, steps] = paddle.stack([k[:, 0], v[:, 0]], 1).astype(cache.dtype)
    keys, values = map(by_head, cache[:, : q.dims[0]].unbind(0))
    return attend(q, keys, values, positions(cache.dims[3]) <= per_sequence(steps), mask)


def _require_cache(name: str, cache: Tensor, *axes: str) -> None:
    if cache.ndim != len(axes) or cache.dims[-1] == 0:
        raise ValueError(f"{name}: the cache {list(cache.dims)} must be [{', '.join(axes)}], with a feature or more")


def variable_length_memory_efficient_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    seq_lens: Tensor,
    kv_seq_lens: Tensor,
    mask: Tensor | None = None,
    scale: float | None = None,
    causal: bool = False,
    pre_cache_length: int = 0,
) -> Tensor:
    """Attention on padded [batch, heads, length, features]. The first `pre_cache_length` keys are not counted.

    >>> x, length = paddle.to_tensor([[[[1.0], [9.0]]]]), paddle.to_tensor([1])
    >>> paddle.incubate.nn.functional.variable_length_memory_efficient_attention(x, x, x, length, length).tolist()
    [[[[1.0], [0.0]]]]
    """
    rows, columns = positions(query.dims[2])[:, None], positions(key.dims[2]) - pre_cache_length
    allowed = (rows < per_sequence(seq_lens)) & (columns < per_sequence(kv_seq_lens))
    allowed = allowed & (columns <= rows) if causal else allowed
    return by_head(attend(by_head(query), by_head(key), by_head(value), allowed, mask, scale))


def masked_multihead_attention(
    x: Tensor,
    cache_kv: Any = None,
    bias: Tensor | None = None,
    src_mask: Tensor | None = None,
    cum_offsets: Tensor | None = None,
    sequence_lengths: Tensor | None = None,
    rotary_tensor: Tensor | None = None,
    beam_cache_offset: Tensor | None = None,
    qkv_out_scale: Tensor | None = None,
    out_shift: Tensor | None = None,
    out_smooth: Tensor | None = None,
    seq_len: int = 1,
    rotary_emb_dims: int = 0,
    use_neox_rotary_style: bool = False,
    compute_dtype: str = "default",
    out_scale: float = -1,
    quant_round_type: int = 1,
    quant_max_bound: float = 127.0,
    quant_min_bound: float = -127.0,
) -> tuple[Tensor, Tensor]:
    """One step of decoding, from each sequence's query, key and value side by side. Returns the result and the cache.

    `cache_kv` is [2, batch, heads, capacity, features]. The step is `sequence_lengths`, or else the last of `src_mask`.

    >>> qkv, cache = paddle.to_tensor([[0.0, 0, 0, 0, 2, 4]]), paddle.zeros([2, 1, 1, 4, 2])
    >>> step = paddle.to_tensor([1])  # so it attends evenly to its own value and one of zeros
    >>> paddle.incubate.nn.functional.masked_multihead_attention(qkv, cache, sequence_lengths=step)[0].tolist()
    [[1.0, 2.0]]
    """
    name = "masked_multihead_attention"
    refuse(name, cum_offsets=cum_offsets, beam_cache_offset=beam_cache_offset)
    if cache_kv is None or (sequence_lengths is None and src_mask is None):
        raise ValueError(f"{name}: needs cache_kv, and sequence_lengths or src_mask")
    x = plus(dequantized(name, x, qkv_out_scale, compute_dtype), None if bias is None else bias.flatten())
    _require_cache(name, cache_kv, "2", "batch", "heads", "capacity", "features")
    shared, width = cache_kv.dims[2], cache_kv.dims[4]
    q, k, v = x.reshape([x.dims[0], 1, x.dims[1] // width, width]).split([-1, shared, shared], 2)
    if rotary_tensor is not None and rotary_emb_dims:
        table = rotary_tensor.reshape([2, x.dims[0], 1, 1, width])
        q, k = (rotated_by(each, table, rotary_emb_dims, use_neox_rotary_style) for each in (q, k))
    steps = paddle.full([1], src_mask.dims[-1] - 1, "int64") if sequence_lengths is None else sequence_lengths  # type: ignore[union-attr]
    out = smoothed(decode(q, k, v, cache_kv, steps, src_mask).flatten(1), out_shift, out_smooth)
    return quantized(out, out_scale, quant_round_type, quant_max_bound, quant_min_bound), cache_kv


def blha_get_max_len(seq_lens_encoder: Tensor, seq_lens_decoder: Tensor, batch_size: Tensor) -> tuple[Tensor, Tensor]:
    """The greatest of each, among as many sequences as `batch_size` has rows."""
    count = batch_size.dims[0]
    return seq_lens_encoder[:count].max().reshape([1]), seq_lens_decoder[:count].max().reshape([1])


def block_multihead_attention(
    qkv: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    seq_lens_encoder: Tensor,
    seq_lens_decoder: Tensor,
    seq_lens_this_time: Tensor,
    padding_offsets: Tensor,
    cum_offsets: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    block_tables: Tensor,
    pre_key_cache: Tensor | None = None,
    pre_value_cache: Tensor | None = None,
    cache_k_quant_scales: Tensor | None = None,
    cache_v_quant_scales: Tensor | None = None,
    cache_k_dequant_scales: Tensor | None = None,
    cache_v_dequant_scales: Tensor | None = None,
    qkv_out_scale: Tensor | None = None,
    qkv_bias: Tensor | None = None,
    out_shift: Tensor | None = None,
    out_smooth: Tensor | None = None,
    max_enc_len_this_time: Tensor | None = None,
    max_dec_len_this_time: Tensor | None = None,
    rope_emb: Tensor | None = None,
    mask: Tensor | None = None,
    tgt_mask: Tensor | None = None,
    max_seq_len: int = -1,
    block_size: int = 64,
    use_neox_style: bool = False,
    use_dynamic_cachekv_quant: bool = False,
    quant_round_type: int = 1,
    quant_max_bound: float = 127.0,
    quant_min_bound: float = -127.0,
    out_scale: float = -1,
    compute_dtype: str = "default",
    rope_theta: float = 10000.0,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Attention over a paged cache, for tokens laid end to end. Returns the result, `qkv` and both caches.

    Each sequence brings `seq_lens_this_time` tokens: a prompt if its `seq_lens_encoder` is positive, and else those
    that follow its `seq_lens_decoder` cached ones. The offsets and greatest lengths are implied, and not read.
    Tokens turn by `rope_emb`; but given another `rope_theta`, those that follow a cache turn by its angles instead.
    """
    name = "block_multihead_attention"
    refuse(
        name,
        pre_key_cache=pre_key_cache,
        pre_value_cache=pre_value_cache,
        cache_k_quant_scales=cache_k_quant_scales,
        cache_v_quant_scales=cache_v_quant_scales,
        cache_k_dequant_scales=cache_k_dequant_scales,
        cache_v_dequant_scales=cache_v_dequant_scales,
        use_dynamic_cachekv_quant=use_dynamic_cachekv_quant or None,
    )
    _require_cache(name, key_cache, "blocks", "heads", "block_size", "features")
    _, shared, size, width = key_cache.dims
    if size != block_size:
        raise ValueError(
            f"{name}: block_size is {block_size}, but the cache {list(key_cache.dims)} has blocks of {size}"
        )
    x = plus(dequantized(name, qkv, qkv_out_scale, compute_dtype), qkv_bias)
    q, k, v = x.reshape([x.dims[0], x.dims[1] // width, width]).split([-1, shared, shared], 1)
    counts, is_prompt = ew.to(seq_lens_this_time, dtypes.int64).flatten(), seq_lens_encoder.flatten() > 0
    cached = ew.where(is_prompt, 0, ew.to(seq_lens_decoder, dtypes.int64).flatten())
    owner = paddle.repeat_interleave(positions(counts.dims[0]), counts)
    place = positions(x.dims[0]) + (cached + counts - counts.cumsum())[owner]
    if rope_emb is not None:
        cos, sin = (table[owner % table.dims[0], place] for table in rope_emb.unbind(0))
        if cos.dims[-1] != width:
            cos, sin = per_feature(cos, not use_neox_style), per_feature(sin, not use_neox_style)
        if rope_theta != 10000:
            rates = rope_theta ** (ew.to(positions(width // 2), dtypes.float64) * (-2 / width))
            angles = per_feature(place[:, None, None] * rates, not use_neox_style)
            by_table = is_prompt[owner][:, None, None]
            cos, sin = (ew.where(by_table, x, ew.to(y, x.dtype)) for x, y in ((cos, angles.cos()), (sin, angles.sin())))
        q, k = (rotated(each, cos, sin, not use_neox_style) for each in (q, k))
    blocks = ew.to(block_tables, dtypes.int64)
    key_cache[blocks[owner, place // size], :, place % size] = k
    value_cache[blocks[owner, place // size], :, place % size] = v
    longest, fullest = mutation.read_sizes(paddle.stack([counts.max(), (cached + counts).max()]))
    used = blocks[: counts.dims[0], : (fullest + size - 1) // size].clip(0)
    keys, values = (cache[used].transpose([0, 1, 3, 2, 4]).flatten(1, 2) for cache in (key_cache, value_cache))
    columns = positions(keys.dims[1])
    allowed = columns <= positions(longest)[:, None] + per_sequence(cached)
    queries, is_prompt = sequence.padded(q, counts, longest), is_prompt.reshape([-1, 1, 1, 1])
    out = attend(queries, keys, values, allowed, tgt_mask)
    if mask is not None or tgt_mask is not None:
        within = allowed if mask is None else columns < per_sequence(counts)
        out = ew.where(is_prompt, attend(queries, keys, values, within, mask), out)
    out = smoothed(sequence.packed(out, counts, x.dims[0]).flatten(1), out_shift, out_smooth)
    return quantized(out, out_scale, quant_round_type, quant_max_bound, quant_min_bound), qkv, key_cache, value_cache
