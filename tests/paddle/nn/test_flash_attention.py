import hidden_keys
import numpy as np
import pytest

import paddle
from paddle.nn.functional.flash_attention import flash_attention, flash_attention_v3_varlen


def with_weights(q, k, v):
    return flash_attention(q, k, v, causal=True, return_softmax=True, softmax_scale=0.4)[0]


def packed_and_capped(q, k, v):
    starts, rows = paddle.arange(0, 28, 9, "int32"), [x.flatten(0, 1) for x in (q, k, v)]
    options = {"softmax_scale": 0.4, "causal": True, "softcap": 1e6}
    return flash_attention_v3_varlen(*rows, starts, starts, 9, 9, **options)[0].reshape(q.shape)


@pytest.mark.parametrize("function", [with_weights, packed_and_capped])
def test_a_nan_reaches_only_what_sees_it(function):
    arrays, _, seen = hidden_keys.spoiled("causal", 9, 9, "float32")
    for x in arrays[1:3]:
        x[2, :, -1] = 1  # the last query sees these
    *tensors, grad = [paddle.to_tensor(x.swapaxes(1, 2), stop_gradient=False) for x in arrays]
    out = function(*tensors)
    found = [np.swapaxes(x.numpy(), 1, 2) for x in (out, *paddle.grad(out, tensors, grad))]
    hidden_keys.check(found, arrays, seen, 0.4, 1e-5)
