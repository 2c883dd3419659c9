"""The ops of saved programs that the losses, the metrics and the domain libraries compute."""

from __future__ import annotations

from typing import Any

import paddle
from yuloh.core.tensor import Tensor
from yuloh.formats.dialect import reads, sizes


@reads("accuracy")
def _accuracy(indices: Tensor, label: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    hits = (indices == label.reshape([-1, 1])).any(1)
    return hits.astype("float32").mean(), hits.sum().astype("int32"), hits.numel().astype("int32")


@reads("lp_pool2d")
def _lp_pool2d(
    x: Tensor,
    kernel_size: Any,
    strides: Any,
    paddings: Any,
    ceil_mode: bool,
    data_format: str,
    global_pooling: bool,
    padding_algorithm: str,
    norm_type: float,
) -> Tensor:
    padding = list(paddings) if padding_algorithm == "EXPLICIT" else padding_algorithm
    if global_pooling:
        kernel_size, padding = x.dims[2:] if data_format == "NCHW" else x.dims[1:3], [0, 0]
    return paddle.nn.functional.lp_pool2d(x, norm_type, kernel_size, strides, padding, ceil_mode, data_format)


@reads("fractional_max_pool2d", "fractional_max_pool3d")
def _fractional_max_pool(op: str, x: Tensor, output_size: Any, kernel_size: Any, random_u: float) -> Any:
    out, mask = getattr(paddle.nn.functional, op)(x, output_size, kernel_size, random_u or None, True)
    return out, mask


@reads("spectral_norm")
def _spectral_norm(weight: Tensor, u: Tensor, v: Tensor, dim: int, power_iters: int, eps: float) -> Tensor:
    from paddle.nn.layer.norm import spectrally_normalized

    return spectrally_normalized(weight, u, v, dim, power_iters, eps)[0]


@reads("warpctc")
def _warpctc(
    logits: Tensor, label: Tensor, logits_length: Any, labels_length: Any, blank: int, norm_by_times: bool
) -> Any:
    if logits_length is None or labels_length is None:
        raise ValueError("warpctc: needs padded sequences, with their lengths")
    # In Paddle's op, a label that its frames cannot spell costs nothing.
    options = blank, "none", norm_by_times, True
    return paddle.nn.functional.ctc_loss(logits, label, logits_length, labels_length, *options)[:, None]


@reads("warprnnt")
def _warprnnt(
    input: Tensor, label: Tensor, input_lengths: Any, label_lengths: Any, blank: int, fastemit_lambda: float
) -> Any:
    return paddle.nn.functional.rnnt_loss(input, label, input_lengths, label_lengths, blank, fastemit_lambda, "none")


@reads("yolo_loss")
def _yolo_loss(
    x: Tensor,
    gt_box: Tensor,
    gt_label: Tensor,
    gt_score: Any,
    anchors: Any,
    anchor_mask: Any,
    class_num: int,
    ignore_thresh: float,
    downsample_ratio: int,
    use_label_smooth: bool,
    scale_x_y: float,
) -> Tensor:
    head = anchors, anchor_mask, class_num, ignore_thresh, downsample_ratio
    return paddle.vision.ops.yolo_loss(x, gt_box, gt_label, *head, gt_score, use_label_smooth, None, scale_x_y)


@reads("send_ue_recv")
def _send_ue_recv(
    x: Tensor, y: Tensor, src_index: Any, dst_index: Any, message_op: str, reduce_op: str, out_size: Any
) -> Any:
    return paddle.geometric.send_ue_recv(x, y, src_index, dst_index, message_op.lower(), reduce_op.lower(), out_size[0])


@reads("send_uv")
def _send_uv(x: Tensor, y: Tensor, src_index: Tensor, dst_index: Tensor, message_op: str) -> Tensor:
    return paddle.geometric.send_uv(x, y, src_index, dst_index, message_op.lower())


reads("segment_pool")(
    lambda x, segment_ids, pooltype: getattr(paddle.geometric, f"segment_{pooltype.lower()}")(x, segment_ids)
)
reads("identity_loss")(lambda x, reduction: paddle.incubate.identity_loss(x, reduction))
reads("hinge_loss")(lambda logits, labels: paddle.nn.functional.relu(1 - logits * (2 * labels - 1)))


reads("gumbel_softmax")(
    lambda x, temperature, hard, axis: paddle.nn.functional.gumbel_softmax(x, temperature, hard, axis)
)
reads("rrelu")(lambda x, lower, upper, is_test: paddle.nn.functional.rrelu(x, lower, upper, not is_test))
reads("kldiv_loss")(
    lambda x, label, reduction, log_target: paddle.nn.functional.kl_div(x, label, reduction, log_target)
)
reads("soft_relu")(lambda x, threshold: paddle.nn.functional.softplus(x.clip(-threshold, threshold), threshold=40))
reads("hsigmoid_loss")(
    lambda x, label, w, bias, path, code, num_classes: paddle.nn.functional.hsigmoid_loss(
        x, label, num_classes, w, bias, path, code
    )
)
reads("reindex_graph")(lambda x, neighbors, count: paddle.geometric.reindex_graph(x, neighbors, count))
reads("weight_only_linear")(
    lambda x, weight, bias, weight_scale, weight_dtype, arch, group_size: paddle.nn.quant.weight_only_linear(
        x, weight, bias, weight_scale, weight_dtype, arch, group_size
    )
)
reads("llm_int8_linear")(
    lambda x, weight, bias, weight_scale, threshold: paddle.nn.quant.llm_int8_linear(
        x, weight, bias, weight_scale, threshold
    )
)
reads("weight_dequantize")(
    lambda x, scale, algo, group_size: paddle.nn.quant.weight_dequantize(x, scale, algo, scale.dtype.label, group_size)
)


@reads("nll_loss")
def _nll_loss(input: Tensor, label: Tensor, weight: Any, ignore_index: int, reduction: str) -> tuple[Tensor, Tensor]:
    """The loss, and the sum of the weights of the rows that count."""
    loss = paddle.nn.functional.nll_loss
    total = loss(paddle.full_like(input, -1), label, weight, ignore_index, "sum")
    return loss(input, label, weight, ignore_index, reduction), total


@reads("margin_cross_entropy")
def _margin_cross_entropy(
    logits: Tensor, label: Tensor, nranks: int, margin1: float, margin2: float, margin3: float, scale: float
) -> Any:
    if nranks != 1:
        raise NotImplementedError(f"its classes are split over {nranks} ranks")
    margins = margin1, margin2, margin3, scale
    return paddle.nn.functional.margin_cross_entropy(logits, label, *margins, False, True, None)[::-1]


@reads("sparse_weight_embedding", "embedding_with_scaled_gradient")
def _embedding(op: str, x: Tensor, weight: Tensor, padding_idx: int) -> Tensor:
    padding, is_scaled = None if padding_idx == -1 else padding_idx, op == "embedding_with_scaled_gradient"
    return paddle.nn.functional.embedding(x, weight, padding, scale_grad_by_freq=is_scaled)


@reads("flash_attn")
def _flash_attn(q: Tensor, k: Tensor, v: Tensor, attn_mask: Any, dropout: float, causal: bool, is_test: bool) -> Tensor:
    return paddle.nn.functional.scaled_dot_product_attention(q, k, v, attn_mask, dropout, causal, not is_test)


reads("flash_attn_qkvpacked")(
    lambda qkv, dropout, causal, return_softmax, is_test: paddle.nn.functional.flash_attn_qkvpacked(
        qkv, dropout, causal, return_softmax, training=not is_test
    )
)
reads("flashmask_attention")(
    lambda q, k, v, startend_row_indices, dropout, causal, is_test: paddle.nn.functional.flashmask_attention(
        q, k, v, startend_row_indices, dropout=dropout, causal=causal, training=not is_test
    )
)


@reads("interp_antialias")
def _interpolate_smoothly(
    x: Tensor,
    out_size: Any,
    size_tensor: Any,
    scale_tensor: Any,
    data_format: str,
    out_h: int,
    out_w: int,
    scale: Any,
    interp_method: str,
    align_corners: bool,
) -> Tensor:
    size, factor = None, scale_tensor if scale_tensor is not None else list(scale) or None
    if size_tensor is not None or out_size is not None:
        size, factor = list(sizes(out_size if size_tensor is None else size_tensor)), None
    elif factor is None:
        size = [out_h, out_w]
    return paddle.nn.functional.interpolate(x, size, factor, interp_method, align_corners, 0, data_format, None, True)


@reads("asgd_")
def _asgd(
    param: Tensor, grad: Tensor, learning_rate: Any, d: Any, y: Any, n: Any, master_param: Any, multi_precision: bool
) -> Any:
    """Paddle's op gets only the oldest gradient, `y`, and the number `n` of those in the sum `d`."""
    total, weight = d - y + grad.astype(d.dtype), master_param if multi_precision else param
    weight = weight - (total * (learning_rate.astype(d.dtype) / n.astype(d.dtype))).astype(weight.dtype)
    return weight.astype(param.dtype), total, grad.astype(y.dtype), weight if multi_precision else None


@reads("adamax_")
def _adamax(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    moment: Tensor,
    inf_norm: Tensor,
    beta1_pow: Tensor,
    master_param: Any,
    beta1: float,
    beta2: float,
    epsilon: float,
    multi_precision: bool,
) -> Any:
    """Paddle's op leaves `beta1_pow` to its caller."""
    from yuloh.ops.optimizers import adamax_

    operands = param, grad, learning_rate, moment, inf_norm, beta1_pow, master_param if multi_precision else None
    results = adamax_(*operands, beta1=beta1, beta2=beta2, epsilon=epsilon)
    return *results[:3], results[4] if multi_precision else None
