"""Functions under the names of Paddle's fused kernels. Here they are compositions, with gradients, on any device."""

from paddle.incubate.nn.functional.decoding import (
    blha_get_max_len,
    block_multihead_attention,
    masked_multihead_attention,
    variable_length_memory_efficient_attention,
)
from paddle.incubate.nn.functional.experts import (
    build_src_rank_and_local_expert_id,
    cal_aux_loss,
    expand_modality_expert_id,
    int_bincount,
    moe_combine,
    moe_gate_dispatch,
    moe_gate_dispatch_partial_nosoftmaxtopk,
    moe_gate_dispatch_permute,
)
from paddle.incubate.nn.functional.gradients import (
    cross_entropy_with_softmax_bwd_w_downcast,
    embedding_grad_add_to_,
    fused_swiglu_weighted_bwd,
)
from paddle.incubate.nn.functional.linear import (
    fused_bias_act,
    fused_dropout_add,
    fused_linear,
    fused_linear_activation,
    fused_matmul_bias,
)
from paddle.incubate.nn.functional.norm import (
    fast_ln,
    fast_rms_norm,
    fused_bias_dropout_residual_layer_norm,
    fused_layer_norm,
    fused_rms_norm,
    fused_rms_norm_ext,
)
from paddle.incubate.nn.functional.rotary import fused_partial_rope, fused_rotary_position_embedding
from paddle.incubate.nn.functional.transformer import (
    fused_dot_product_attention,
    fused_feedforward,
    fused_multi_head_attention,
    fused_multi_transformer,
)
from paddle.nn.functional.activation import swiglu

__all__ = [
    "blha_get_max_len",
    "block_multihead_attention",
    "build_src_rank_and_local_expert_id",
    "cal_aux_loss",
    "cross_entropy_with_softmax_bwd_w_downcast",
    "embedding_grad_add_to_",
    "expand_modality_expert_id",
    "fast_ln",
    "fast_rms_norm",
    "fused_bias_act",
    "fused_bias_dropout_residual_layer_norm",
    "fused_dot_product_attention",
    "fused_dropout_add",
    "fused_feedforward",
    "fused_layer_norm",
    "fused_linear",
    "fused_linear_activation",
    "fused_matmul_bias",
    "fused_multi_head_attention",
    "fused_multi_transformer",
    "fused_partial_rope",
    "fused_rms_norm",
    "fused_rms_norm_ext",
    "fused_rotary_position_embedding",
    "fused_swiglu_weighted_bwd",
    "int_bincount",
    "masked_multihead_attention",
    "moe_combine",
    "moe_gate_dispatch",
    "moe_gate_dispatch_partial_nosoftmaxtopk",
    "moe_gate_dispatch_permute",
    "swiglu",
    "variable_length_memory_efficient_attention",
]
