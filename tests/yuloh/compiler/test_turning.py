import numpy as np
import pytest

import paddle
from yuloh.core.tensor import array_of

RNG = np.random.default_rng(0)
TIED = {"view": lambda x, w: x @ w.T, "flag": lambda x, w: paddle.matmul(x, w, transpose_y=True)}


@pytest.mark.parametrize("form", TIED)
@pytest.mark.parametrize("lead", [(40,), (2, 20)])
def test_the_gradient_of_a_transposed_weight_lies_as_the_weight_does(form, lead):
    x, w, seed = (RNG.standard_normal(shape, np.float32) for shape in ((*lead, 96), (300, 96), (*lead, 300)))
    weight = paddle.to_tensor(w, stop_gradient=False)
    TIED[form](paddle.to_tensor(x), weight).backward(paddle.to_tensor(seed))
    assert array_of(weight.grad).flags.c_contiguous
    np.testing.assert_allclose(weight.grad.numpy(), seed.reshape(40, 300).T @ x.reshape(40, 96), atol=1e-4)


def test_large_operands_in_two_orders_meet():
    x, y = RNG.standard_normal((2, 300, 300), np.float32)
    np.testing.assert_array_equal((paddle.to_tensor(x) - paddle.to_tensor(y).T).numpy(), x - y.T)
