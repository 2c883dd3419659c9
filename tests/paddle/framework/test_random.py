"""Seeded numbers, against those that Paddle 3.3.1 printed on Linux."""

import numpy as np
import pytest

import paddle
import paddle.nn.functional as F
from paddle.nn import initializer as I

WEIGHTS = [[0.1, 0.2, 0.3, 0.05, 0.35], [5, 1, 0, 2, 2]]


def weight(initializer):
    return paddle.create_parameter([3, 4], "float32", default_initializer=initializer)


# Each has its first numbers after `paddle.seed(1)`, and the `rand` that follows it.
DRAWS = [
    (lambda: paddle.rand([5]), [0.0178763, 0.764923, 0.676057, 0.0462058, 0.387632], 0.964622),
    (lambda: paddle.uniform([5], "float64", -0.3, 2.1), [-0.257097, 1.53582, 1.32254, -0.189106, 0.630318], 0.964622),
    (lambda: paddle.uniform([5], seed=7), [0.754385, 0.949301, 0.117414, 0.891913, 0.141272], 0.017876),
    (lambda: paddle.randn([5]), [-0.305576, 0.118553, 0.412201, -0.0996896, 1.50015], 0.537365),
    (lambda: paddle.randn([6], "float64"), [-0.305576, 0.118553, 0.412201, -0.0996897, 1.50015, 1.24005], 0.537365),
    (
        lambda: paddle.as_real(paddle.rand([3], "complex64")),
        [0.0178763, 0.0462058, 0.764923, 0.387632, 0.676057, 0.964622],
        0.623566,
    ),
    (lambda: paddle.randn([300001])[-3:], [1.93171, 0.435183, 0.203213], 0.219408),
    (lambda: paddle.randint(-3, 1000, [6]), [14, 764, 675, 43, 385, 964], 0.623566),
    (lambda: paddle.randperm(10), [6, 3, 7, 8, 9, 2, 1, 5, 4, 0], 0.964622),
    (lambda: paddle.randperm(9), [7, 0, 1, 8, 5, 2, 4, 6, 3], 0.387632),
    (lambda: paddle.randperm(100000)[:5], [20692, 28884, 93720, 30296, 69005], 0.744491),
    (lambda: paddle.bernoulli(paddle.full([12], 0.4)), [1, 0, 0, 1, 1, 0, 0, 0, 0, 1, 0, 0], 0.346472),
    (lambda: paddle.multinomial(paddle.to_tensor(WEIGHTS), 6, True), [0, 4, 4, 0, 2, 4, 3, 3, 1, 0, 0, 4], 0.346472),
    (lambda: paddle.multinomial(paddle.to_tensor(WEIGHTS), 4), [0, 4, 2, 1, 0, 4, 3, 1], 0.537365),
    (lambda: F.dropout(paddle.ones([6, 2]), 0.5, axis=0), [0, 0, 2, 2, 2, 2, 0, 0, 0, 0, 2, 2], 0.623566),
]
INITIALIZED = [
    (
        lambda: weight(I.TruncatedNormal(0, 0.02)),
        [-0.0419946, 0.0144446, 0.00913404, -0.0336562, -0.0057099, 0.0361408],
        0.346472,
    ),
    (lambda: weight(I.KaimingNormal()), [-0.249501, 0.0967984, 0.336561, -0.0813962, 1.22487, 1.0125], 0.547605),
    (lambda: weight(I.Orthogonal()), [-0.310701, -0.101362, -0.940369, -0.0943222, -0.000686113, 0.766546], 0.547605),
]


@pytest.mark.parametrize(
    ("draw", "first", "following"),
    [*DRAWS, *INITIALIZED, *[(paddle.jit.to_static(draw, full_graph=True), *rest) for draw, *rest in DRAWS]],
)
def test_a_seed_gives_paddles_numbers(draw, first, following):
    paddle.seed(1)
    np.testing.assert_allclose(draw().flatten()[: len(first)], first, rtol=1e-5, atol=1e-7)
    assert paddle.rand([]).item() == pytest.approx(following, abs=1e-6)


@pytest.mark.parametrize("full_graph", [None, True])
def test_a_transformer_with_dropout_has_paddles_losses(full_graph):
    paddle.seed(1)
    model = paddle.nn.TransformerEncoder(paddle.nn.TransformerEncoderLayer(64, 4, 256), 2)
    optimizer, losses = paddle.optimizer.Adam(1e-3, parameters=model.parameters()), []
    forward = paddle.jit.to_static(model, full_graph=True) if full_graph else model
    for _ in range(3):
        loss = F.cross_entropy(forward(paddle.randn([16, 48, 64])).reshape([-1, 64]), paddle.randint(0, 10, [768]))
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        losses.append(loss.item())
    np.testing.assert_allclose(losses, [4.80943, 4.47764, 4.21629], rtol=2e-5)


def test_a_state_repeats_what_followed_it_and_a_bad_call_draws_nothing():
    paddle.randn([1001])
    state = paddle.get_rng_state()
    first = paddle.randn([7]).tolist()
    paddle.set_rng_state(state)
    with pytest.raises(ValueError, match="low"):
        paddle.randint(5, 5)
    assert paddle.randn([7]).tolist() == first
