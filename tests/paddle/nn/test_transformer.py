import numpy as np
import pytest

import paddle
from paddle import nn


def sequences():
    """A clean batch, and the same with a NaN in each row's last position."""
    clean = np.random.default_rng(0).standard_normal((2, 5, 8)).astype("float32")
    spoiled = clean.copy()
    spoiled[:, -1, 3] = np.nan
    return paddle.to_tensor(clean), paddle.to_tensor(spoiled)


@pytest.mark.parametrize("dtype", ["bool", "int64"])
@pytest.mark.parametrize("need_weights", [False, True])
def test_a_masked_key_is_as_good_as_absent(dtype, need_weights):
    (clean, spoiled), layer = sequences(), nn.MultiHeadAttention(8, 2, need_weights=need_weights)
    clean.stop_gradient, mask = False, (paddle.arange(5) < 4).astype(dtype)
    found, wanted = layer(clean, spoiled, spoiled, mask), layer(clean, spoiled[:, :4], spoiled[:, :4])
    if need_weights:
        np.testing.assert_allclose(found[1], np.pad(wanted[1], [(0, 0)] * 3 + [(0, 1)]), atol=1e-6)
        found, wanted = found[0], wanted[0]
    for a, b in zip(*[(out, *paddle.grad(out, clean)) for out in (found, wanted)], strict=True):
        np.testing.assert_allclose(a, b, atol=1e-5, equal_nan=False)


def test_padding_stays_out_of_every_layer_of_a_transformer():
    (clean, spoiled), model = sequences(), nn.Transformer(8, 2, 2, 2, 16, dropout=0.0)
    mask = paddle.arange(5) < 4
    found = model(spoiled, spoiled, mask, mask, mask)[:, :4]
    np.testing.assert_allclose(found, model(clean[:, :4], clean[:, :4]), atol=1e-5, equal_nan=False)


def test_a_query_that_is_left_no_key_gets_the_mean_of_the_values():
    (x, _), layer = sequences(), nn.MultiHeadAttention(8, 2)
    found = layer(x, attn_mask=paddle.ones([5, 5], "bool").tril(-1))[:, 0]
    np.testing.assert_allclose(found, layer.out_proj(layer.v_proj(x).mean(1)), atol=1e-5)
