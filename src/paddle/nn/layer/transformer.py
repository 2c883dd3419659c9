"""Attention and the Transformer. Packages replace these methods, so the members keep Paddle's names."""

from __future__ import annotations

import copy
import math
from collections import namedtuple
from collections.abc import Callable
from typing import Any

from paddle import tensor  # noqa: F401
from paddle.framework import get_default_dtype
from paddle.nn import functional as F
from paddle.nn.layer.common import Dropout, Linear
from paddle.nn.layer.container import LayerList
from paddle.nn.layer.layers import Layer
from paddle.nn.layer.norm import LayerNorm
from paddle.nn.param_attr import ParamAttr
from yuloh.core import dtypes
from yuloh.core.errors import ArgumentError
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.attention import attention, dropout_key, visible_weights, with_mask
from yuloh.ops.creation import full, iota
from yuloh.ops.movement import concat, reshape, transpose, unsqueeze
from yuloh.ops.reduce import any_
from yuloh.ops.weighting import mixed, scored


def _convert_param_attr_to_list(param_attr: Any, n: int) -> list[Any]:
    """One attribute for each of `n` parts, from one for all or a list of `n`."""
    if isinstance(param_attr, (list, tuple)):
        if len(param_attr) != n:
            raise ArgumentError(f"a list of parameter attributes must have {n} items, not {len(param_attr)}")
        return ParamAttr._to_attr(param_attr)
    attrs = [copy.copy(ParamAttr._to_attr(param_attr)) for _ in range(n)]
    for position, attr in enumerate(attrs):
        if attr and attr.name:
            attr.name += f"_{position}"
    return attrs


def _convert_attention_mask(attn_mask: Any, dtype: Any) -> Any:
    """A mask to add to the scores. Booleans and integers mean "attend where true"."""
    if attn_mask is None:
        return None
    mask = ew.to(attn_mask, dtypes.as_dtype(dtype))
    return mask if attn_mask.dtype.is_inexact else (mask - 1.0) * (6e4 if mask.dtype is dtypes.float16 else 1e9)


def _hiding_mask(attn_mask: Any, dtype: Any) -> Any:
    """`_convert_attention_mask`, with minus infinity for false, which hides even a NaN. Packages need that one finite.

    A query that is left no key keeps the finite numbers, and so attends to every key, as in Paddle.
    """
    bias = _convert_attention_mask(attn_mask, dtype)
    if bias is None or attn_mask.dtype.is_inexact or not attn_mask.ndim:
        return bias
    is_seen = ew.to(attn_mask, dtypes.bool_)
    return ew.where(any_(is_seen, axis=(is_seen.ndim - 1,), keepdim=True) & ~is_seen, -math.inf, bias)


def _require_positive(layer: Layer, **sizes: int) -> None:
    if min(sizes.values()) <= 0:
        raise ArgumentError(f"{type(layer).__name__}: the sizes {sizes} must be positive")


class MultiHeadAttention(Layer):
    """Scaled dot-product attention in `num_heads` subspaces, on [batch, length, features]."""

    Cache = namedtuple("Cache", ["k", "v"])
    StaticCache = namedtuple("StaticCache", ["k", "v"])

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        kdim: int | None = None,
        vdim: int | None = None,
        need_weights: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        super().__init__()
        _require_positive(self, embed_dim=embed_dim, num_heads=num_heads)
        if embed_dim % num_heads:
            raise ArgumentError(f"MultiHeadAttention: num_heads ({num_heads}) must divide embed_dim ({embed_dim})")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim = kdim or embed_dim
        self.vdim = vdim or embed_dim
        self.dropout = dropout
        self.need_weights = need_weights
        self.q_proj = Linear(embed_dim, embed_dim, weight_attr, bias_attr)
        self.k_proj = Linear(self.kdim, embed_dim, weight_attr, bias_attr)
        self.v_proj = Linear(self.vdim, embed_dim, weight_attr, bias_attr)
        self.out_proj = Linear(embed_dim, embed_dim, weight_attr, bias_attr)

    def _heads(self, x: Tensor) -> Tensor:
        return transpose(reshape(x, shape=(*x.dims[:2], self.num_heads, self.head_dim)), perm=(0, 2, 1, 3))

    def compute_kv(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """The projected keys and values, as [batch, heads, length, head_dim]."""
        return self._heads(self.k_proj(key)), self._heads(self.v_proj(value))

    def _prepare_qkv(self, query: Tensor, key: Tensor, value: Tensor, cache: Any = None) -> tuple[Any, ...]:
        q = self._heads(self.q_proj(query))
        k, v = cache if isinstance(cache, self.StaticCache) else self.compute_kv(key, value)
        if isinstance(cache, self.Cache):
            cache = k, v = self.Cache(concat(cache.k, k, axis=2), concat(cache.v, v, axis=2))
        return (q, k, v) if cache is None else (q, k, v, cache)

    def gen_cache(self, key: Tensor, value: Any = None, type: Any = Cache) -> Any:
        """A `StaticCache` of fixed keys and values, or a `Cache` that each call extends, empty unless given `value`."""
        if type is self.StaticCache:
            return self.StaticCache(*self.compute_kv(key, value))
        if value is None:
            key = value = full(shape=(key.dims[0], self.num_heads, 0, self.head_dim), value=0, dtype=key.dtype)
        return self.Cache(key, value)

    def forward(
        self, query: Tensor, key: Any = None, value: Any = None, attn_mask: Any = None, cache: Any = None
    ) -> Any:
        """Returns the result; then the weights if `need_weights`, and the new cache if given one."""
        q, k, v, *caches = self._prepare_qkv(
            query, query if key is None else key, query if value is None else value, cache
        )
        scale, rate = self.head_dim**-0.5, float(self.dropout) * self.training
        mask, weights = _hiding_mask(attn_mask, q.dtype), None
        if self.need_weights:
            scores = scored(ew.widened(q) * scale, ew.widened(k))
            weights = F.dropout(
                ew.to(visible_weights(scores if mask is None else with_mask(scores, mask)), q.dtype), rate
            )
            heads = mixed(weights, ew.to(v, weights.dtype))
        else:
            heads = attention(
                q, k, v, mask, dropout_key(q, k) if rate else None, scale=scale, causal=False, dropout=rate
            )
        heads = transpose(heads, perm=(0, 2, 1, 3))
        out = self.out_proj(reshape(heads, shape=(*heads.dims[:2], self.embed_dim)))
        extras = [weights, *caches] if self.need_weights else caches
        return (out, *extras) if extras else out


class _Block(Layer):
    """Attention sublayers and a feed-forward one, each with a residual connection and a normalization."""

    def _build(self, attentions: tuple[str, ...], config: dict[str, Any]) -> None:
        self._config = {key: value for key, value in config.items() if key not in ("self", "__class__")}
        width, hidden, rate = config["d_model"], config["dim_feedforward"], config["dropout"]
        _require_positive(self, d_model=width, nhead=config["nhead"], dim_feedforward=hidden)
        attn_rate, act_rate = (rate if config[key] is None else config[key] for key in ("attn_dropout", "act_dropout"))
        count = len(attentions) + 1
        weights, biases = (_convert_param_attr_to_list(config[key], count) for key in ("weight_attr", "bias_attr"))
        for name, weight, bias in zip(attentions, weights, biases):
            setattr(
                self, name, MultiHeadAttention(width, config["nhead"], attn_rate, weight_attr=weight, bias_attr=bias)
            )
        self.linear1 = Linear(width, hidden, weights[-1], biases[-1])
        self.dropout = Dropout(act_rate)
        self.linear2 = Linear(hidden, width, weights[-1], biases[-1])
        for position in range(1, count + 1):
            setattr(self, f"norm{position}", LayerNorm(width, config["layer_norm_eps"]))
        for position in range(1, count + 1):
            setattr(self, f"dropout{position}", Dropout(rate))
        self.activation, self.normalize_before = getattr(F, config["activation"]), config["normalize_before"]

    def _residual(self, x: Tensor, norm: Layer, dropout: Layer, body: Callable[[Tensor], Any]) -> tuple[Tensor, Any]:
        """The sublayer's result, and the cache that `body` returned with it, if any."""
        out = body(norm(x) if self.normalize_before else x)
        out, cache = out if isinstance(out, tuple) else (out, None)
        x = x + dropout(out)
        return x if self.normalize_before else norm(x), cache

    def _feed_forward(self, x: Tensor) -> Tensor:
        return self.linear2(self.dropout(self.activation(self.linear1(x))))


class TransformerEncoderLayer(_Block):
    """Self-attention, then a feed-forward network."""

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
        layer_norm_eps: float = 1e-5,
    ) -> None:
        super().__init__()
        self._build(("self_attn",), locals())

    def forward(self, src: Tensor, src_mask: Any = None, cache: Any = None) -> Any:
        src, cache = self._residual(src, self.norm1, self.dropout1, lambda x: self.self_attn(x, x, x, src_mask, cache))
        src, _ = self._residual(src, self.norm2, self.dropout2, self._feed_forward)
        return src if cache is None else (src, cache)

    def gen_cache(self, src: Tensor) -> Any:
        return self.self_attn.gen_cache(src, type=self.self_attn.Cache)


class TransformerDecoderLayer(_Block):
    """Self-attention, attention to the encoder's `memory`, then a feed-forward network."""

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
        layer_norm_eps: float = 1e-5,
    ) -> None:
        super().__init__()
        self._build(("self_attn", "cross_attn"), locals())

    def forward(
        self, tgt: Tensor, memory: Tensor, tgt_mask: Any = None, memory_mask: Any = None, cache: Any = None
    ) -> Any:
        past, fixed = (None, None) if cache is None else cache
        tgt, grown = self._residual(tgt, self.norm1, self.dropout1, lambda x: self.self_attn(x, x, x, tgt_mask, past))
        tgt, _ = self._residual(
            tgt, self.norm2, self.dropout2, lambda x: self.cross_attn(x, memory, memory, memory_mask, fixed)
        )
        tgt, _ = self._residual(tgt, self.norm3, self.dropout3, self._feed_forward)
        return tgt if cache is None else (tgt, (grown, fixed))

    def gen_cache(self, memory: Tensor) -> Any:
        fixed = self.cross_attn.gen_cache(memory, memory, type=self.cross_attn.StaticCache)
        return self.self_attn.gen_cache(memory, type=self.self_attn.Cache), fixed


class _Stack(Layer):
    def __init__(self, first: Any, num_layers: int, norm: Layer | None) -> None:
        super().__init__()
        self.layers = LayerList([type(first)(**first._config) if depth else first for depth in range(num_layers)])
        self.num_layers, self.norm = num_layers, norm

    def _run(self, x: Tensor, cache: Any, *others: Any, **masks: Any) -> Any:
        caches = []
        for depth, layer in enumerate(self.layers):
            if cache is None:
                x = layer(x, *others, **masks)
            else:
                x, grown = layer(x, *others, **masks, cache=cache[depth])
                caches.append(grown)
        x = x if self.norm is None else self.norm(x)
        return x if cache is None else (x, caches)


class TransformerEncoder(_Stack):
    """`encoder_layer`, and more built like it with weights of their own."""

    def __init__(self, encoder_layer: Any, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__(encoder_layer, num_layers, norm)

    def forward(self, src: Tensor, src_mask: Any = None, cache: Any = None) -> Any:
        return self._run(src, cache, src_mask=_hiding_mask(src_mask, src.dtype))

    def gen_cache(self, src: Tensor) -> list[Any]:
        return [layer.gen_cache(src) for layer in self.layers]


class TransformerDecoder(_Stack):
    """`decoder_layer`, and more built like it with weights of their own."""

    def __init__(self, decoder_layer: Any, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self, tgt: Tensor, memory: Tensor, tgt_mask: Any = None, memory_mask: Any = None, cache: Any = None
    ) -> Any:
        return self._run(tgt, cache, memory, tgt_mask=tgt_mask, memory_mask=memory_mask)

    def gen_cache(self, memory: Tensor, do_zip: bool = False) -> list[Any]:
        caches = [layer.gen_cache(memory) for layer in self.layers]
        return list(zip(*caches)) if do_zip else caches


def _share(attr: Any) -> tuple[Any, Any]:
    """The encoder's and the decoder's attributes, from up to three: self-attention, cross-attention, feed-forward."""
    if not isinstance(attr, (list, tuple)):
        return attr, attr
    if not 1 <= len(attr) <= 3:
        raise ArgumentError(f"Transformer: a list of parameter attributes must have 1 to 3 items, not {len(attr)}")
    return [attr[0], attr[-1]], [attr[0], attr[len(attr) // 3], attr[-1]]


class Transformer(Layer):
    """An encoder and a decoder."""

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
        custom_encoder: Layer | None = None,
        custom_decoder: Layer | None = None,
    ) -> None:
        super().__init__()
        common = d_model, nhead, dim_feedforward, dropout, activation, attn_dropout, act_dropout, normalize_before
        encoding, decoding = zip(_share(weight_attr), _share(bias_attr))
        if custom_encoder is None:
            custom_encoder = TransformerEncoder(TransformerEncoderLayer(*common, *encoding), num_encoder_layers)
            custom_encoder.norm = LayerNorm(d_model)
        if custom_decoder is None:
            custom_decoder = TransformerDecoder(TransformerDecoderLayer(*common, *decoding), num_decoder_layers)
            custom_decoder.norm = LayerNorm(d_model)
        self.encoder, self.decoder, self.d_model, self.nhead = custom_encoder, custom_decoder, d_model, nhead

    def forward(
        self, src: Tensor, tgt: Tensor, src_mask: Any = None, tgt_mask: Any = None, memory_mask: Any = None
    ) -> Tensor:
        return self.decoder(tgt, self.encoder(src, src_mask=src_mask), tgt_mask=tgt_mask, memory_mask=memory_mask)

    def generate_square_subsequent_mask(self, length: int) -> Tensor:
        """Minus infinity above the diagonal and zeros elsewhere, so that no position attends to a later one."""
        steps = iota(size=length, dtype=dtypes.int64)
        return ew.to(
            ew.where(steps > unsqueeze(steps, axis=(1,)), -math.inf, 0.0), dtypes.as_dtype(get_default_dtype())
        )
