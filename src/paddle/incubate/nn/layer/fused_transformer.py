"""Blocks of a transformer, with the parameters that Paddle's fused layers have."""

from __future__ import annotations

from typing import Any

from paddle.incubate.nn import functional
from paddle.incubate.nn.functional.transformer import require_one_rank
from paddle.nn.initializer import Constant
from paddle.nn.layer.layers import Layer
from yuloh.core.errors import ArgumentError
from yuloh.core.tensor import Tensor


def _norm(layer: Layer, size: int, scale_attr: Any, bias_attr: Any) -> tuple[Any, Any]:
    scale = layer.create_parameter([size], scale_attr, default_initializer=Constant(1.0))
    return scale, layer.create_parameter([size], bias_attr, is_bias=True)


def _linear(layer: Layer, inputs: int, outputs: int, weight_attr: Any, bias_attr: Any) -> tuple[Any, Any]:
    weight = layer.create_parameter([inputs, outputs], weight_attr)
    return weight, layer.create_parameter([outputs], bias_attr, is_bias=True)


def _head_width(layer: Layer, embed_dim: int, num_heads: int) -> int:
    if embed_dim < 1 or num_heads < 1 or embed_dim % num_heads:
        raise ArgumentError(f"{type(layer).__name__}: num_heads ({num_heads}) must divide embed_dim ({embed_dim})")
    return embed_dim // num_heads


class FusedBiasDropoutResidualLayerNorm(Layer):
    """`layer_norm(residual + dropout(x + bias))`."""

    def __init__(
        self,
        embed_dim: int,
        dropout_rate: float = 0.5,
        weight_attr: Any = None,
        bias_attr: Any = None,
        epsilon: float = 1e-5,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.linear_bias = self.create_parameter([embed_dim], bias_attr, is_bias=True)
        self.ln_scale, self.ln_bias = _norm(self, embed_dim, weight_attr, bias_attr)
        self.embed_dim, self.dropout_rate, self._epsilon, self.name = embed_dim, dropout_rate, epsilon, name

    def forward(self, x: Tensor, residual: Tensor) -> Tensor:
        return functional.fused_bias_dropout_residual_layer_norm(
            x, residual, self.linear_bias, self.ln_scale, self.ln_bias, self.dropout_rate, self._epsilon, self.training
        )


class FusedMultiHeadAttention(Layer):
    """Self-attention with its residual and norm: see `fused_multi_head_attention`."""

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout_rate: float = 0.5,
        attn_dropout_rate: float = 0.5,
        kdim: int | None = None,
        vdim: int | None = None,
        normalize_before: bool = False,
        need_weights: bool = False,
        qkv_weight_attr: Any = None,
        qkv_bias_attr: Any = None,
        linear_weight_attr: Any = None,
        linear_bias_attr: Any = None,
        pre_ln_scale_attr: Any = None,
        pre_ln_bias_attr: Any = None,
        ln_scale_attr: Any = None,
        ln_bias_attr: Any = None,
        epsilon: float = 1e-5,
        nranks: int = 1,
        ring_id: int = -1,
        transpose_qkv_wb: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__()
        require_one_rank(type(self).__name__, ring_id, nranks)
        if need_weights or {kdim, vdim} - {None, embed_dim}:
            raise ArgumentError("FusedMultiHeadAttention: for need_weights, kdim or vdim, use nn.MultiHeadAttention")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, _head_width(self, embed_dim, num_heads)
        self.dropout_rate, self.attn_dropout_rate, self._epsilon = dropout_rate, attn_dropout_rate, epsilon
        self.normalize_before, self.transpose_qkv_wb, self.name = normalize_before, transpose_qkv_wb, name
        heads = [3 * embed_dim] if transpose_qkv_wb else [3, num_heads, self.head_dim]
        shape = [embed_dim, *heads] if transpose_qkv_wb else [*heads, embed_dim]
        self.qkv_weight = self.create_parameter(shape, qkv_weight_attr)
        self.qkv_bias = self.create_parameter(heads, qkv_bias_attr, is_bias=True)
        self.linear_weight, self.linear_bias = _linear(self, embed_dim, embed_dim, linear_weight_attr, linear_bias_attr)
        self.pre_ln_scale = self.pre_ln_bias = self.ln_scale = self.ln_bias = None
        if normalize_before:
            self.pre_ln_scale, self.pre_ln_bias = _norm(self, embed_dim, pre_ln_scale_attr, pre_ln_bias_attr)
        else:
            self.ln_scale, self.ln_bias = _norm(self, embed_dim, ln_scale_attr, ln_bias_attr)

    def forward(
        self, query: Tensor, key: Any = None, value: Any = None, attn_mask: Tensor | None = None, cache: Any = None
    ) -> Any:
        if any(x is not None and x is not query for x in (key, value)):
            raise ValueError("FusedMultiHeadAttention: only attends to the query itself; use nn.MultiHeadAttention")
        return functional.fused_multi_head_attention(
            query,
            self.qkv_weight,
            self.linear_weight,
            self.normalize_before,
            self.pre_ln_scale,
            self.pre_ln_bias,
            self.ln_scale,
            self.ln_bias,
            self._epsilon,
            self.qkv_bias,
            self.linear_bias,
            cache,
            attn_mask,
            self.dropout_rate,
            self.attn_dropout_rate,
            self._epsilon,
            self.training,
            num_heads=self.num_heads,
            transpose_qkv_wb=self.transpose_qkv_wb,
        )


class FusedFeedForward(Layer):
    """Two linear layers with their residual and norm: see `fused_feedforward`."""

    def __init__(
        self,
        d_model: int,
        dim_feedforward: int,
        dropout_rate: float = 0.1,
        epsilon: float = 1e-5,
        activation: str = "relu",
        act_dropout_rate: float | None = None,
        normalize_before: bool = False,
        linear1_weight_attr: Any = None,
        linear1_bias_attr: Any = None,
        linear2_weight_attr: Any = None,
        linear2_bias_attr: Any = None,
        ln1_scale_attr: Any = None,
        ln1_bias_attr: Any = None,
        ln2_scale_attr: Any = None,
        ln2_bias_attr: Any = None,
        nranks: int = 1,
        ring_id: int = -1,
        name: str | None = None,
    ) -> None:
        super().__init__()
        require_one_rank(type(self).__name__, ring_id, nranks)
        self._act_method, self._normalize_before, self._epsilon, self.name = activation, normalize_before, epsilon, name
        self._dropout_rate = dropout_rate
        self._act_dropout_rate = dropout_rate if act_dropout_rate is None else act_dropout_rate
        self._linear1_weight, self._linear1_bias = _linear(
            self, d_model, dim_feedforward, linear1_weight_attr, linear1_bias_attr
        )
        self._linear2_weight, self._linear2_bias = _linear(
            self, dim_feedforward, d_model, linear2_weight_attr, linear2_bias_attr
        )
        self._ln1_scale = self._ln1_bias = self._ln2_scale = self._ln2_bias = None
        if normalize_before:
            self._ln1_scale, self._ln1_bias = _norm(self, d_model, ln1_scale_attr, ln1_bias_attr)
        else:
            self._ln2_scale, self._ln2_bias = _norm(self, d_model, ln2_scale_attr, ln2_bias_attr)

    def forward(self, src: Tensor, cache: Any = None) -> Tensor:
        return functional.fused_feedforward(
            src,
            self._linear1_weight,
            self._linear2_weight,
            self._linear1_bias,
            self._linear2_bias,
            self._ln1_scale,
            self._ln1_bias,
            self._ln2_scale,
            self._ln2_bias,
            self._act_dropout_rate,
            self._dropout_rate,
            self._act_method,
            self._epsilon,
            self._epsilon,
            self._normalize_before,
            self.training,
        )


class FusedTransformerEncoderLayer(Layer):
    """`FusedMultiHeadAttention`, then `FusedFeedForward`. A list of attributes holds one for each."""

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout_rate: float = 0.1,
        activation: str = "relu",
        attn_dropout_rate: float | None = None,
        act_dropout_rate: float | None = None,
        normalize_before: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        super().__init__()
        weights, biases = (attr if isinstance(attr, (list, tuple)) else [attr] * 2 for attr in (weight_attr, bias_attr))
        self.normalize_before = normalize_before
        self.fused_attn = FusedMultiHeadAttention(
            d_model,
            nhead,
            dropout_rate,
            dropout_rate if attn_dropout_rate is None else attn_dropout_rate,
            normalize_before=normalize_before,
            qkv_weight_attr=weights[0],
            qkv_bias_attr=biases[0],
            linear_weight_attr=weights[0],
            linear_bias_attr=biases[0],
        )
        self.ffn = FusedFeedForward(
            d_model,
            dim_feedforward,
            dropout_rate,
            1e-5,
            activation,
            act_dropout_rate,
            normalize_before,
            weights[1],
            biases[1],
            weights[1],
            biases[1],
        )

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        out = self.fused_attn(src, attn_mask=src_mask, cache=cache)
        return self.ffn(out) if cache is None else (self.ffn(out[0]), out[1])


class FusedMultiTransformer(Layer):
    """A stack of layers: see `fused_multi_transformer`. As in Paddle, there is a bias only where it has attributes.

    >>> stack = paddle.incubate.nn.FusedMultiTransformer(embed_dim=2, num_heads=1, dim_feedforward=4, num_layers=2)
    >>> list(stack(paddle.ones([1, 3, 2])).shape)
    [1, 3, 2]
    """

    _KINDS = """
        ln_scales ln_biases qkv_weights qkv_biases linear_weights linear_biases
        ffn_ln_scales ffn_ln_biases ffn1_weights ffn1_biases ffn2_weights ffn2_biases
    """.split()

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dim_feedforward: int,
        dropout_rate: float = 0.0,
        activation: str = "gelu",
        normalize_before: bool = True,
        ln_scale_attrs: Any = None,
        ln_bias_attrs: Any = None,
        qkv_weight_attrs: Any = None,
        qkv_bias_attrs: Any = None,
        linear_weight_attrs: Any = None,
        linear_bias_attrs: Any = None,
        ffn_ln_scale_attrs: Any = None,
        ffn_ln_bias_attrs: Any = None,
        ffn1_weight_attrs: Any = None,
        ffn1_bias_attrs: Any = None,
        ffn2_weight_attrs: Any = None,
        ffn2_bias_attrs: Any = None,
        epsilon: float = 1e-5,
        residual_alpha: float = 1.0,
        num_layers: int = -1,
        nranks: int = 1,
        trans_qkvw: bool = True,
        ring_id: int = -1,
        norm_type: str = "layernorm",
        use_neox_rotary_style: bool = False,
        gqa_group_size: int = -1,
        name: str | None = None,
    ) -> None:
        super().__init__()
        require_one_rank(type(self).__name__, ring_id, nranks)
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, _head_width(self, embed_dim, num_heads)
        self.num_layers = len(qkv_weight_attrs) if isinstance(qkv_weight_attrs, (list, tuple)) else num_layers
        if self.num_layers < 1:
            raise ArgumentError("FusedMultiTransformer: needs num_layers, or a list of qkv_weight_attrs")
        self._options: dict[str, Any] = {
            "pre_layer_norm": normalize_before,
            "epsilon": epsilon,
            "residual_alpha": residual_alpha,
            "dropout_rate": dropout_rate,
            "activation": activation,
            "trans_qkvw": trans_qkvw,
            "norm_type": norm_type,
            "use_neox_rotary_style": use_neox_rotary_style,
            "gqa_group_size": gqa_group_size,
        }
        heads = [*([num_heads + 2 * gqa_group_size] if gqa_group_size > 0 else [3, num_heads]), self.head_dim]
        gated = dim_feedforward * (2 if activation.endswith("glu") else 1)
        members = [
            (ln_scale_attrs, [embed_dim]),
            (ln_bias_attrs, [embed_dim]),
            (qkv_weight_attrs, [*heads, embed_dim] if trans_qkvw else [embed_dim, *heads]),
            (qkv_bias_attrs, heads),
            (linear_weight_attrs, [embed_dim, embed_dim]),
            (linear_bias_attrs, [embed_dim]),
            (ffn_ln_scale_attrs, [embed_dim]),
            (ffn_ln_bias_attrs, [embed_dim]),
            (ffn1_weight_attrs, [embed_dim, gated]),
            (ffn1_bias_attrs, [gated]),
            (ffn2_weight_attrs, [dim_feedforward, embed_dim]),
            (ffn2_bias_attrs, [embed_dim]),
        ]
        for kind in self._KINDS:
            setattr(self, kind, [])
        for i in range(self.num_layers):
            for kind, (attrs, shape) in zip(self._KINDS, members):
                attr, is_bias = attrs[i] if isinstance(attrs, (list, tuple)) else attrs, kind.endswith("biases")
                start, param = Constant(1.0) if kind.endswith("scales") else None, None
                if attr or not is_bias:
                    param = self.create_parameter(shape, attr, is_bias=is_bias, default_initializer=start)
                    self._parameters[param.name] = param
                getattr(self, kind).append(param)

    def forward(
        self,
        src: Tensor,
        attn_mask: Tensor | None = None,
        caches: Any = None,
        pre_caches: Any = None,
        rotary_embs: Tensor | None = None,
        rotary_emb_dims: int = 0,
        beam_offset: Tensor | None = None,
        seq_lens: Tensor | None = None,
        time_step: Tensor | None = None,
    ) -> Any:
        return functional.fused_multi_transformer(
            src,
            **{kind: getattr(self, kind) for kind in self._KINDS},
            cache_kvs=caches,
            beam_offset=beam_offset,
            pre_caches=pre_caches,
            seq_lens=seq_lens,
            rotary_embs=rotary_embs,
            time_step=time_step,
            attn_mask=attn_mask,
            rotary_emb_dims=rotary_emb_dims,
            training=self.training,
            **self._options,
        )
