"""Higher derivatives of the ops whose first ones are kernels."""

import numpy as np
import pytest

import paddle
from paddle import nn, testing
from paddle.nn import functional as F


def normal(*shape):
    return np.random.default_rng(len(shape)).normal(size=shape)


def check_curvature(function, inputs):
    """Central differences of the first derivative, which need not be that of the value."""

    def slopes(*tensors):
        with paddle.enable_grad():
            leaves = [x.detach().requires_grad_() if x.stop_gradient else x for x in tensors]
            return paddle.grad(function(*leaves), leaves, create_graph=True)

    testing.check_gradients(slopes, inputs, modes=["eager"])


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.SimpleRNN])
@pytest.mark.parametrize("lengths", [None, [3, 1]])
def test_recurrent_layers(kind, lengths):
    layer = kind(2, 2, direction="bidirect").astype("float64")

    def score(x, h):
        given = None if lengths is None else paddle.to_tensor(lengths)
        out, last = layer(x, (h, h * 2) if kind is nn.LSTM else h, given)
        return out.sin().sum() + (last[-1] ** 2).sum()

    check_curvature(score, [normal(2, 3, 2), normal(2, 2, 2)])


@pytest.mark.parametrize("static", [False, True])
def test_a_gradient_penalty_trains_the_weights(static):
    fused, x = nn.LSTM(2, 3), paddle.to_tensor(normal(2, 4, 2), "float32", stop_gradient=False)

    def slopes(x, layer=fused):
        penalty = paddle.grad(layer(x)[0].sum(), x, create_graph=True)[0].square().sum()
        return paddle.grad(penalty, fused.parameters())

    found = (paddle.jit.to_static(slopes, full_graph=True) if static else slopes)(x)
    for ours, wanted in zip(found, slopes(x, fused[0]), strict=True):
        np.testing.assert_allclose(ours, wanted, atol=1e-5)


def test_ctc():
    labels, frames, counts = map(paddle.to_tensor, ([[1, 1], [2, 9], [1, 1], [0, 0]], [4, 3, 2, 2], [2, 1, 2, 0]))
    check_curvature(
        lambda x: F.ctc_loss(x, labels, frames, counts, reduction="none", zero_infinity=True).square().sum(),
        [normal(4, 4, 3)],
    )


@pytest.mark.parametrize("fastemit", [0.0, 0.5])
def test_a_transducer(fastemit):
    labels, frames, counts = map(paddle.to_tensor, ([[1, 2], [2, 9]], [3, 2], [2, 1]))
    check_curvature(lambda x: F.rnnt_loss(x, labels, frames, counts, 0, fastemit), [normal(2, 3, 3, 3)])
