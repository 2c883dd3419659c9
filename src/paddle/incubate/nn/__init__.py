"""Layers under the names of Paddle's fused kernels. Here they are compositions, which run on any device."""

from paddle._lazy import lazy_attributes
from paddle.incubate.nn import functional
from paddle.incubate.nn.layer.fused_dropout_add import FusedDropoutAdd
from paddle.incubate.nn.layer.fused_linear import FusedLinear
from paddle.incubate.nn.layer.fused_transformer import (
    FusedBiasDropoutResidualLayerNorm,
    FusedFeedForward,
    FusedMultiHeadAttention,
    FusedMultiTransformer,
    FusedTransformerEncoderLayer,
)

__getattr__ = lazy_attributes(__name__)
__all__ = [
    "FusedBiasDropoutResidualLayerNorm",
    "FusedDropoutAdd",
    "FusedFeedForward",
    "FusedLinear",
    "FusedMultiHeadAttention",
    "FusedMultiTransformer",
    "FusedTransformerEncoderLayer",
    "functional",
]
