"""A linear regression, as scripts of 2018 wrote it."""

import numpy as np
import pytest

import paddle
from paddle import fluid, static

SLOPES = np.array([[1.0], [-2.0], [0.5]])


@pytest.fixture(autouse=True)
def _own_programs():
    with paddle.pir_utils.IrGuard(), static.scope_guard(static.Scope()):
        yield


def fitted_slopes(dtype):
    features = np.random.default_rng(0).normal(size=(32, 3))
    x, y = (fluid.layers.data(name, [width], dtype=dtype) for name, width in (("x", 3), ("y", 1)))
    guess = fluid.layers.fc(x, 1, param_attr="slopes")
    fluid.optimizer.SGD(0.2).minimize(fluid.layers.mean(fluid.layers.square_error_cost(guess, y)))
    executor, feeder = fluid.Executor(fluid.CPUPlace()), fluid.DataFeeder([x, y], fluid.CPUPlace())
    executor.run(fluid.default_startup_program())
    for batch in list(paddle.batch(lambda: zip(features, features @ SLOPES), 16)()) * 15:
        (slopes,) = executor.run(feed=feeder.feed(batch), fetch_list=["slopes"])
    return slopes


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_it_learns_in_each_type(dtype):
    slopes = fitted_slopes(dtype)
    assert slopes.dtype == dtype
    np.testing.assert_allclose(slopes, SLOPES, atol=0.02)


def test_an_op_that_fails_leaves_the_program_fit_to_train():
    rows, grids, program = (
        fluid.layers.data("rows", [3]),
        fluid.layers.data("grids", [4, 4]),
        fluid.default_main_program(),
    )
    listing = str(program)
    with pytest.raises(ValueError, match="matmul"):
        fluid.layers.matmul(rows, grids)
    assert str(program) == listing
    np.testing.assert_allclose(fitted_slopes("float32"), SLOPES, atol=0.02)
