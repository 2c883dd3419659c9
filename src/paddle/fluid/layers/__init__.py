"""The functions of Paddle 1.x. Those whose meaning has not changed are today's own."""

from paddle._lazy import lazy_attributes

__getattr__ = lazy_attributes(
    __name__,
    {
        "paddle": """
            abs acos addmm asin atan cast ceil clip cos cosh create_parameter erf exp eye floor full_like
            gather_nd is_empty kron linspace log log1p logical_and logical_not logical_or logical_xor ones
            ones_like rank reciprocal round rsqrt scale scatter_nd scatter_nd_add shape sign sin sinh slice sqrt square
            stack stanh strided_slice unbind unstack zeros zeros_like
            arange bmm clamp diag_embed dist dot flip index_sample index_select meshgrid multiplex nonzero roll
            shard_index t tril triu
        """,
        "paddle.fluid.layers.blocks": "DynamicRNN StaticRNN While",
        "paddle.fluid.layers.branches": "IfElse Switch",
        "paddle.fluid.layers.cells": "GRUCell LSTMCell RNNCell dynamic_decode rnn",
        "paddle.fluid.layers.detection": """
            bipartite_match box_coder detection_output iou_similarity multi_box_head multiclass_nms prior_box roi_align
            ssd_loss target_assign
        """,
        "paddle.fluid.layers.regions": """
            anchor_generator box_clip box_decoder_and_assign collect_fpn_proposals distribute_fpn_proposals
            generate_proposals psroi_pool roi_pool
        """,
        "paddle.fluid.layers.targets": "generate_mask_labels generate_proposal_labels rpn_target_assign",
        "paddle.nn.decode": "BeamSearchDecoder Decoder",
        "paddle.vision.ops": "yolo_box",
        "paddle.fluid.layers.nn": """
            accuracy adaptive_pool2d affine_channel brelu cos_sim cross_entropy data dropout embedding fc hard_shrink
            hard_sigmoid hard_swish huber_loss image_resize kldiv_loss l2_normalize leaky_relu lrn one_hot pad pad2d
            pool2d pool3d relu6 resize_bilinear resize_nearest sigmoid_cross_entropy_with_logits smooth_l1 softmax swish
            tanh_shrink
        """,
        "paddle.fluid.layers.recurrent": "crf_decoding dynamic_gru dynamic_lstm linear_chain_crf warpctc",
        "paddle.fluid.layers.learning_rate_scheduler": """
            cosine_decay exponential_decay inverse_time_decay linear_lr_warmup natural_exp_decay noam_decay
            piecewise_decay polynomial_decay
        """,
        "paddle.fluid.layers.tensor": """
            argmax argmin argsort assign clip_by_norm concat cumsum elementwise_add elementwise_div elementwise_floordiv
            elementwise_max elementwise_min elementwise_mod elementwise_mul elementwise_pow elementwise_sub equal expand
            fill_constant fill_constant_batch_size_like flatten gather gaussian_random greater_equal greater_than
            increment less_equal less_than matmul mean mul not_equal pow range reduce_all reduce_any reduce_max
            reduce_mean reduce_min reduce_prod reduce_sum reshape reverse scatter split squeeze sum sums topk transpose
            uniform_random unsqueeze where
        """,
        "paddle.fluid.reader": "create_py_reader_by_data double_buffer py_reader read_file",
        "paddle.nn.functional": """
            affine_grid dice_loss elu gelu label_smooth log_loss log_softmax logsigmoid maxout mish mse_loss npair_loss
            pixel_shuffle relu selu sequence_mask sigmoid softmax_with_cross_entropy softplus softshrink softsign
            gather_tree square_error_cost tanh temporal_shift thresholded_relu unfold
        """,
        "paddle.static": "Print auc create_global_var py_func",
        "paddle.static.arrays": "array_length array_read array_write create_array tensor_array_to_tensor",
        "paddle.static.nn": """
            batch_norm bilinear_tensor_product case cond conv2d conv2d_transpose conv3d conv3d_transpose group_norm
            instance_norm layer_norm nce prelu spectral_norm switch_case while_loop
        """,
        "paddle.static.nn.control_flow": "Assert",
        "paddle.static.nn.sequence_lod": """
            lod_reset row_conv sequence_concat sequence_conv sequence_enumerate sequence_expand sequence_expand_as
            sequence_first_step sequence_last_step sequence_pad sequence_pool sequence_reshape sequence_reverse
            sequence_scatter sequence_slice sequence_softmax sequence_unpad
        """,
    },
)
