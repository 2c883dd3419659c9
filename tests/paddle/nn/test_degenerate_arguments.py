"""Sizes and divisors of zero give the right result, or an error that names the argument."""

import numpy as np
import pytest

import paddle
from paddle import nn, static
from paddle.incubate.nn import functional as fused
from paddle.nn import functional as F
from paddle.optimizer import lr
from paddle.vision import ops, transforms


def ones(*shape):
    return paddle.ones(shape)


def ids(*values):
    return paddle.to_tensor(values)


@pytest.mark.parametrize("mask", [None, [[True] * 3]])
def test_attention_with_no_features_averages_the_values(mask):
    empty, values = ones(1, 3, 1, 0), paddle.arange(3.0).reshape([1, 3, 1, 1]).requires_grad_()
    out = F.scaled_dot_product_attention(empty, empty, values, mask and paddle.to_tensor(mask))
    out.sum().backward()
    np.testing.assert_allclose([out.flatten().tolist(), values.grad.flatten().tolist()], np.ones((2, 3)), 1e-6)


def test_is_bias_is_read_as_a_truth_value():
    assert nn.Layer().create_parameter([8], is_bias=None).abs().sum() > 0
    assert nn.Layer().create_parameter([2], is_bias=2).tolist() == [0, 0]


IMAGE, ROW = ones(1, 1, 2, 2), ones(1, 1)
REFUSED = [
    (ValueError, "does not name the 4 axes", lambda: F.pad(ones(1, 2, 3, 4), [1, 1], "reflect", data_format="NLC")),
    (ValueError, "one number, or a vector of 2", lambda: F.interpolate(ones(1, 1, 2, 2), paddle.to_tensor([[2, 2]]))),
    (TypeError, "a number, a sequence or a tensor", lambda: F.interpolate(ones(1, 1, 2, 2), scale_factor=object())),
    (TypeError, "label must be a Tensor", lambda: F.mse_loss(ones(2), [1.0, 2.0])),
    (TypeError, "must be True or False, not 0", lambda: paddle.unique(ones(2, 2), 0)),
    (TypeError, "rtol and atol must be numbers", lambda: paddle.allclose(ones(2), ones(2), True)),
    (TypeError, "an integer or a list of sizes", lambda: paddle.split(ones(4), 2.5)),
    (ValueError, "add up to zero", lambda: paddle.linalg.cov(ones(2, 2), aweights=paddle.zeros([2]))),
    (ValueError, "like 'cpu'", lambda: paddle.static.device_guard("cpu:1").__enter__()),
    (
        RuntimeError,
        "cannot hold a position",
        lambda: paddle.searchsorted(ones(1).as_strided([2**31], [0]), ones(1), True),
    ),
    (ZeroDivisionError, "div_value", lambda: nn.AdaptiveLogSoftmaxWithLoss(4, 6, [2], div_value=0)),
    (ZeroDivisionError, "warmup_steps", lambda: lr.NoamDecay(4, 0)),
    (ZeroDivisionError, "divide_factor", lambda: lr.OneCycleLR(1.0, 5, 0)),
    (ZeroDivisionError, "groups", lambda: ops.DeformConv2D(2, 2, 1, groups=0)),
    (ValueError, "0 heads", lambda: F.scaled_dot_product_attention(IMAGE, IMAGE, ones(1, 1, 0, 2))),
    (ValueError, "sparse_attention", lambda: F.sparse_attention(IMAGE, ones(), IMAGE, ids(0, 1, 1), ids(0))),
    (ValueError, "padding_alignment", lambda: F.moe_permute(ROW, None, ids([0]), ROW, 1, [1], 0)),
    (ValueError, "dilation", lambda: static.nn.conv2d_transpose(IMAGE, 1, output_size=3, dilation=0)),
    (ValueError, "needs rows", lambda: static.nn.spectral_norm(ones(0, 2))),
    (ValueError, "aspect_ratios", lambda: ops.prior_box(IMAGE, IMAGE, [2.0], aspect_ratios=[0.0])),
    (ValueError, "belong together", lambda: ops.matrix_nms(ones(1, 2, 4), ones(2, 1, 2), 0.0, 0.0, -1, -1)),
    (ValueError, "finite", lambda: transforms.perspective(IMAGE[0], [[np.nan, 0]] * 4, [[0, 0]] * 4)),
    (ValueError, "the cache", lambda: fused.masked_multihead_attention(ROW, ones(2, 1, 1, 4, 0), src_mask=ROW)),
]


@pytest.mark.parametrize(("error", "cause", "call"), REFUSED, ids=[row[1] for row in REFUSED])
def test_the_error_names_its_cause(error, cause, call):
    with pytest.raises(error, match=cause):
        call()
