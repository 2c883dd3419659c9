"""Calls whose results and gradients are compared with real Paddle's.

To record them, run this file with a Python that has paddlepaddle 3.3.1.
"""

import json
import math
from pathlib import Path

import numpy as np

import paddle
import paddle.nn.functional as F
from paddle import nn

RECORD = Path(__file__).with_suffix(".json")

CASES = """
F.relu(x(3, 4)); F.relu6(x(3, 4) * 5); F.leaky_relu(x(3, 4), 0.2); F.prelu(x(2, 3, 4), x(3)); F.elu(x(3, 4), 0.5)
F.prelu(x(2, 4, 4, 3), x(3), "NHWC"); F.celu(x(3, 4), 0.5); F.selu(x(3, 4)); F.gelu(x(3, 4)); F.gelu(x(3, 4), True)
F.silu(x(3, 4)); F.swish(x(3, 4)); F.mish(x(3, 4)); F.hardtanh(x(3, 4)); F.hardsigmoid(x(3, 4) * 3)
F.hardswish(x(3, 4) * 3); F.hardshrink(x(3, 4)); F.softshrink(x(3, 4)); F.tanhshrink(x(3, 4)); F.softsign(x(3, 4))
F.thresholded_relu(x(3, 4), 0.3, 2.0); F.softplus(x(3, 4), 2, 1.5); F.log_sigmoid(x(3, 4)); F.glu(x(3, 4))
F.maxout(x(2, 6, 2, 2), 3); F.softmax(x(3, 4), 0); F.log_softmax(x(3, 4)); F.rrelu(x(3, 4), training=False)
F.linear(x(2, 3, 4), x(4, 5), x(5)); F.bilinear(x(2, 3), x(2, 4), x(5, 3, 4), x(1, 5)); F.one_hot(ids(4, 2, 3), 4)
F.embedding(ids(4, 2, 5), x(4, 3), padding_idx=-1); F.label_smooth(p(2, 4)); F.sequence_mask(ids(5, 4))
F.dropout(x(3, 4), 0.25, training=False, mode="downscale_in_infer")
F.conv1d(x(2, 4, 9), x(6, 2, 3), x(6), 2, [1, 2], 2, 2); F.conv1d(x(2, 9, 4), x(6, 4, 3), None, 1, "SAME", data_format="NLC")
F.conv2d(x(2, 4, 7, 6), x(6, 2, 3, 2), x(6), [2, 1], [1, 0, 2, 1], 1, 2)
F.conv2d(x(2, 7, 6, 3), x(4, 3, 3, 3), x(4), 2, [[0, 0], [1, 2], [0, 1], [0, 0]], data_format="NHWC")
F.conv3d(x(1, 2, 4, 5, 4), x(3, 2, 2, 3, 2), x(3), 1, 1); F.conv1d_transpose(x(2, 4, 5), x(4, 3, 3), x(3), 2, 1, 1)
F.conv2d_transpose(x(2, 4, 3, 4), x(4, 3, 3, 3), x(6), 2, 1, groups=2, output_size=[6, 8])
F.conv3d_transpose(x(1, 2, 3, 3, 3), x(2, 3, 2, 2, 2), None, 2)
F.max_pool1d(x(2, 3, 9), 3, 2, 1); F.max_pool2d(x(2, 3, 7, 8), 3, 2, 1, True); F.max_pool3d(x(1, 2, 5, 5, 5), 2, return_mask=True)
F.max_pool2d(x(2, 3, 7, 8), 2, ceil_mode=True, return_mask=True); F.avg_pool1d(x(2, 3, 9), 3, 2, 1, False)
F.avg_pool2d(x(2, 7, 8, 3), 3, 2, 1, True, data_format="NHWC"); F.avg_pool2d(x(2, 3, 6, 6), 2, divisor_override=3)
F.avg_pool3d(x(1, 2, 5, 5, 5), 2, 2, "SAME"); F.adaptive_avg_pool1d(x(2, 3, 9), 4); F.adaptive_avg_pool2d(x(2, 3, 7, 8), [3, None])
F.adaptive_max_pool2d(x(2, 3, 7, 8), 3, True); F.adaptive_max_pool1d(x(2, 3, 7), 3); F.lp_pool2d(p(2, 3, 6, 6), 3, 2)
F.lp_pool2d(p(1, 2, 5, 5), 2, 2, ceil_mode=True); F.max_unpool2d(*F.max_pool2d(x(2, 3, 6, 6), 2, return_mask=True), 2)
F.fractional_max_pool2d(x(2, 3, 9, 11), [4, 5], None, 0.3, True); F.fractional_max_pool2d(x(2, 3, 9, 11), 4, 2, 0.6)
F.normalize(x(3, 4)); F.normalize(x(3, 4), 1.5, 0); F.layer_norm(x(2, 3, 4), [3, 4], x(12), x(12))
F.group_norm(x(2, 4, 3, 3), 2, 1e-5, x(4), x(4)); F.group_norm(x(2, 3, 3, 4), 2, 1e-5, x(4), x(4), "NHWC")
F.instance_norm(x(2, 3, 5), weight=x(3), bias=x(3)); F.local_response_norm(x(2, 5, 3, 3), 4, 0.1)
F.cosine_similarity(x(3, 4), x(3, 4)); F.pairwise_distance(x(3, 4), x(3, 4), 3.0)
F.pad(x(2, 3, 4), [1, 2], "reflect"); F.pad(x(2, 3, 4, 2), [1, 2, 0, 1], "replicate", data_format="NHWC")
F.pad(x(1, 2, 3, 4), [1, 2, 2, 1], "circular"); F.pad(x(2, 3), [1, 0, 0, 2], value=3.0); F.pad(x(1, 2, 3, 4), [1, 2])
F.pad(x(2, 3), [1, 0, 0, 2], pad_from_left_axis=False); F.zeropad2d(x(1, 2, 3, 3), [1, 0, 2, 1])
F.interpolate(x(1, 2, 3, 4), scale_factor=2); F.interpolate(x(1, 2, 5, 7), [8, 3]); F.interpolate(x(1, 2, 5, 7), scale_factor=1.7)
F.interpolate(x(1, 2, 5, 7), [8, 3], mode="bilinear"); F.interpolate(x(1, 2, 5, 7), [8, 4], mode="bilinear", align_corners=True)
F.interpolate(x(1, 2, 5, 7), scale_factor=1.5, mode="bilinear", align_mode=1); F.interpolate(x(1, 2, 5, 7), [1, 1], mode="bilinear")
F.interpolate(x(1, 5, 7, 2), scale_factor=[1.5, 0.7], mode="bilinear", data_format="NHWC")
F.interpolate(x(1, 2, 5, 7), [8, 3], mode="bicubic"); F.interpolate(x(1, 2, 5), [8], mode="linear")
F.interpolate(x(1, 2, 3, 4, 5), [4, 3, 7], mode="trilinear"); F.interpolate(x(1, 2, 6, 7), [3, 3], mode="area")
F.interpolate(x(1, 2, 9, 7), [4, 3], mode="bilinear", antialias=True); F.interpolate(x(1, 2, 9, 7), [4, 9], mode="bicubic", antialias=True)
F.unfold(x(2, 2, 5, 6), [2, 3], [1, 2], [1, 0], [2, 1]); F.fold(x(2, 8, 20), [4, 5], 2, 1, [1, 0, 1, 0])
F.pixel_shuffle(x(1, 8, 2, 3), 2); F.pixel_shuffle(x(1, 2, 3, 8), 2, "NHWC"); F.pixel_unshuffle(x(1, 2, 4, 6), 2)
F.channel_shuffle(x(1, 6, 2, 2), 3); F.temporal_shift(x(4, 8, 2, 2), 2); F.affine_grid(x(2, 2, 3), [2, 1, 3, 4])
F.affine_grid(x(2, 3, 4), [2, 1, 2, 3, 4], False); F.grid_sample(x(2, 2, 4, 5), x(2, 3, 3, 2))
F.grid_sample(x(2, 2, 4, 5), x(2, 3, 3, 2), padding_mode="reflection", align_corners=False)
F.grid_sample(x(2, 2, 4, 5), x(2, 3, 3, 2), "nearest", "border"); F.grid_sample(x(1, 2, 3, 4, 5), x(1, 2, 3, 3, 3))
F.cross_entropy(x(5, 4), ids(4, 5)); F.cross_entropy(x(6, 4), ids(4, 6, 1), p(4, grad=False), ignore_index=1)
F.cross_entropy(x(2, 4, 3), ids(4, 2, 3), axis=1, reduction="none"); F.cross_entropy(x(6, 4), ids(4, 6), ignore_index=2)
F.cross_entropy(x(5, 4), p(5, 4, grad=False) * 0 + 0.25, p(4, grad=False), soft_label=True)
F.cross_entropy(x(5, 4), ids(4, 5), label_smoothing=0.2); F.cross_entropy(p(5, 4), ids(4, 5), use_softmax=False)
F.cross_entropy(x(5, 4), ids(4, 5), label_smoothing=0.2, reduction="none")
F.softmax_with_cross_entropy(x(5, 4), ids(4, 5, 1)); F.nll_loss(x(2, 4, 3), ids(4, 2, 3), p(4, grad=False), 1)
F.binary_cross_entropy(p(3, 4), p(3, 4, grad=False), p(4)); F.kl_div(x(3, 4), p(3, 4, grad=False), "batchmean")
F.binary_cross_entropy_with_logits(x(3, 4), p(3, 4, grad=False), p(4), "sum", p(4, grad=False))
F.sigmoid_focal_loss(x(3, 4), p(3, 4, grad=False), p(1)); F.log_loss(p(3, 1), p(3, 1, grad=False)); F.dice_loss(p(3, 2, 4), ids(4, 3, 2, 1))
F.mse_loss(x(3, 4), x(3, 4)); F.l1_loss(x(3, 4), x(3, 4)); F.smooth_l1_loss(x(3, 4), x(3, 4), delta=0.5)
F.poisson_nll_loss(x(3, 4), p(3, 4) * 4, full=True); F.gaussian_nll_loss(x(3, 4), x(3, 4), p(3, grad=False), True)
F.soft_margin_loss(x(3, 4), signs(3, 4)); F.multi_label_soft_margin_loss(x(3, 4), p(3, 4), p(4))
F.margin_ranking_loss(x(6), x(6), signs(6), 0.3); F.hinge_embedding_loss(x(6), signs(6))
F.cosine_embedding_loss(x(6, 3), x(6, 3), signs(6), 0.1); F.triplet_margin_loss(x(4, 3), x(4, 3), x(4, 3), swap=True)
F.multi_margin_loss(x(5, 4), ids(4, 5)); F.multi_label_margin_loss(x(2, 4), paddle.to_tensor([[3, 0, -1, 1], [1, -1, 0, 0]]))
F.npair_loss(x(4, 3), x(4, 3), ids(2, 4).astype("float32"))
F.ctc_loss(x(6, 2, 4), ints([[1, 1, 2], [3, 2, 0]]), paddle.to_tensor([6, 4]), paddle.to_tensor([3, 2]))
F.rnnt_loss(F.log_softmax(x(2, 4, 3, 4)), ints([[1, 2], [3, 0]]), ints([4, 3]), ints([2, 1]), fastemit_lambda=0.1)
filled(nn.Conv2D(2, 3, 3, padding=2, padding_mode="reflect"))(x(1, 2, 5, 5)); filled(nn.BatchNorm1D(3))(x(4, 3))
twice(filled(nn.BatchNorm2D(3)), x(2, 3, 4, 4)); twice(filled(nn.BatchNorm(3, act="relu")), x(2, 3, 4, 4))
filled(nn.SpectralNorm([3, 4, 2], 1, 2))(p(3, 4, 2, grad=False)); filled(nn.InstanceNorm2D(3))(x(2, 3, 4, 4))
filled(nn.LSTM(3, 4, 2, "bidirect"))(x(3, 5, 3), sequence_length=paddle.to_tensor([5, 2, 4]))
filled(nn.GRU(3, 4, 2, "bidirect", True))(x(5, 3, 3), x(4, 3, 4))
filled(nn.SimpleRNN(3, 4, activation="relu"))(x(2, 5, 3)); filled(nn.SimpleRNN(3, 4, 2))(x(2, 5, 3))
filled(nn.LSTM(3, 4))(x(2, 5, 3), (x(1, 2, 4), x(1, 2, 4))); filled(nn.LSTMCell(3, 4, proj_size=2))(x(2, 3), (x(2, 2), x(2, 4)))
filled(nn.BiRNN(nn.GRUCell(3, 4), nn.GRUCell(3, 4)))(x(2, 4, 3), sequence_length=paddle.to_tensor([4, 2]))
filled(nn.MultiHeadAttention(4, 2, kdim=3, need_weights=True))(x(2, 3, 4), x(2, 5, 3), x(2, 5, 4), ids(2, 2, 1, 1, 5) > -1)
filled(nn.Transformer(4, 2, 2, 2, 6, 0.0, "gelu", normalize_before=True))(x(2, 3, 4), x(2, 5, 4))
F.scaled_dot_product_attention(x(2, 3, 4, 2), x(2, 5, 2, 2), x(2, 5, 2, 2), x(2, 1, 3, 5).detach())
F.scaled_dot_product_attention(x(2, 4, 2, 3), x(2, 4, 2, 3), x(2, 4, 2, 3), is_causal=True); F.gather_tree(ids(9, 4, 2, 3), ids(3, 4, 2, 3))
F.hsigmoid_loss(x(4, 3), ids(6, 4), 6, x(5, 3), x(5, 1)); filled(nn.utils.weight_norm(nn.Linear(3, 4), dim=1))(x(2, 3))
F.adaptive_log_softmax_with_loss(x(8, 4), ids(6, 8), x(4, 4), [[x(4, 2), x(2, 2)], [x(4, 1), x(1, 2)]], [2, 4, 6])
nn.dynamic_decode(nn.BeamSearchDecoder(filled(nn.GRUCell(3, 4)), 0, 1, 2, filled(nn.Embedding(5, 3)), filled(nn.Linear(4, 5))), x(2, 4), 4, return_length=True)[::2]
filled(nn.TransformerEncoderLayer(4, 2, 6, 0.0))(x(2, 3, 4), x(2, 1, 3, 3))
"""  # noqa: E501
CALLS = [call.strip() for line in CASES.strip().splitlines() for call in line.split(";")]


def leaves(nest):
    return [leaf for item in nest for leaf in leaves(item)] if isinstance(nest, (list, tuple)) else [nest]


def probe(shape):
    return np.cos(np.arange(math.prod(shape)) * 1.3 + 0.4).reshape(shape).astype("float32")


def digest(array):
    """The shape, and two sums that any changed or moved element would change."""
    values = np.asarray(array, "float64")
    return [list(values.shape), float((values * probe(values.shape)).sum()), float(np.abs(values).sum())]


def evaluate(call):
    """The results of `call`, a scalar that depends on all of them, and the tensors that take gradients."""
    rng, inputs = np.random.RandomState(0), []

    def tensor(values, grad):
        inputs.extend([made := paddle.to_tensor(values.astype("float32"), stop_gradient=not grad)] * grad)
        return made

    def filled(layer):
        for name, param in layer.named_parameters():
            values = rng.uniform(0.5, 1, param.shape) if "variance" in name else rng.normal(0, 0.5, param.shape)
            param.set_value(values.astype("float32"))
        inputs.extend(param for param in layer.parameters() if not param.stop_gradient)
        return layer

    def twice(layer, x):
        trained = layer(x)
        layer.eval()
        return trained, layer(x)

    names = {
        "x": lambda *shape: tensor(rng.normal(size=shape), True),
        "p": lambda *shape, grad=True: tensor(rng.uniform(0.1, 0.9, shape), grad),
        "ids": lambda count, *shape: paddle.to_tensor(rng.randint(0, count, shape).astype("int64")),
        "ints": lambda values: paddle.to_tensor(values, "int32"),
        "signs": lambda *shape: tensor(rng.choice([-1, 1], shape), False),
    }
    results = leaves(eval(call, {"F": F, "nn": nn, "paddle": paddle, "filled": filled, "twice": twice, **names}))
    terms = [
        (out * paddle.to_tensor(probe(tuple(out.shape)))).sum()
        for out in results
        if out.is_floating_point() and not out.stop_gradient
    ]
    return results, sum(terms) if terms else None, inputs


def observe(call):
    results, total, inputs = evaluate(call)
    if total is not None:
        total.backward()
    grads = [np.zeros(x.shape) if x.grad is None else x.grad.numpy() for x in inputs]
    return [digest(array) for array in [*[out.numpy() for out in results], *grads]]


if __name__ == "__main__":
    rows = []
    for call in CALLS:
        try:
            seen = [[shape, *[float(f"{total:.6g}") for total in sums]] for shape, *sums in observe(call)]
            rows.append(f"{json.dumps(call)}: {json.dumps(seen)}")
        except Exception as error:
            print(f"{call}: {str(error)[:200]}")
    RECORD.write_text("{\n" + ",\n".join(rows) + "\n}\n")
