"""`auto_cast` on a CPU. The devices' tests have the rest."""

import numpy as np
import pytest

import paddle
from paddle.nn import functional as F
from yuloh.devices.cpu import host

FINE = 1 + 2**-10  # rounds to 1 in bfloat16
MODES = {
    "eager": lambda function: function,
    "recorded": paddle.jit.to_static,
    "compiled": lambda function: paddle.jit.to_static(function, full_graph=True),
}
PRODUCTS = {
    "linear": (F.linear, (2, 32, 64), (64, 64)),
    "matmul": (lambda x, y: paddle.matmul(x, y, transpose_y=True), (64, 64), (64, 64)),
    "conv2d": (F.conv2d, (1, 64, 8, 8), (64, 64, 1, 1)),
    "conv2d_transpose": (F.conv2d_transpose, (1, 64, 8, 8), (64, 64, 1, 1)),
}


def sum_of_64(rounds=True):
    return 64.0 if rounds and "bf16" in host.target().dots else 64 * FINE**2


def check_step(name, mode, expected, **options):
    """The result and both gradients are each a sum of 64 products."""
    product, *shapes = PRODUCTS[name]
    x, y = (paddle.full(shape, FINE).requires_grad_() for shape in shapes)
    with paddle.amp.auto_cast(**options):
        out = MODES[mode](lambda x, y: product(x, y))(x, y)
    for found in (out, *paddle.grad(out, [x, y], paddle.full_like(out, FINE))):
        assert found.dtype == paddle.float32
        np.testing.assert_allclose(found.numpy(), expected, rtol=1e-5)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", PRODUCTS)
def test_products_round_where_the_processor_gains(name, mode):
    check_step(name, mode, sum_of_64(), dtype="bfloat16")
    check_step(name, mode, sum_of_64(False), enable=False)


@pytest.mark.parametrize(
    "options", [{"dtype": "float16"}, {"level": "O0"}, {"enable": False}, {"custom_black_list": ["matmul_v2"]}], ids=str
)
def test_what_stays_exact(options):
    with paddle.amp.auto_cast(dtype="bfloat16"):
        check_step("matmul", "eager", sum_of_64(False), **{"dtype": "bfloat16"} | options)


@pytest.mark.parametrize("mode", MODES)
def test_only_the_products_in_the_block_round(mode):
    def both(x):
        with paddle.amp.auto_cast(dtype="bfloat16"):
            inside = x @ x
        return inside, x @ x

    inside, outside = MODES[mode](both)(paddle.full([64, 64], FINE))
    np.testing.assert_allclose(inside.numpy(), sum_of_64(), rtol=1e-5)
    np.testing.assert_allclose(outside.numpy(), sum_of_64(False), rtol=1e-5)


def test_no_type_changes():
    with paddle.amp.auto_cast(dtype="bfloat16", level="O2"):
        assert not paddle.is_autocast_enabled()
        for dtype in (paddle.bfloat16, paddle.float64, paddle.int64):
            x = paddle.ones([2, 2], dtype)
            assert ((x @ x).dtype, (x @ x).tolist()) == (dtype, [[2, 2], [2, 2]])
        assert F.cross_entropy(x.astype("bfloat16"), x[0]).dtype == paddle.bfloat16


def test_second_derivatives():
    x = paddle.to_tensor([[3.0]], stop_gradient=False)
    with paddle.amp.auto_cast(dtype="bfloat16"):
        (slope,) = paddle.grad(x @ x @ x, x, create_graph=True)
        assert (slope.item(), paddle.grad(slope, x)[0].item()) == (27, 18)


def test_a_model_is_saved_without_the_rounding(tmp_path):
    model, x = paddle.nn.Sequential(paddle.nn.Conv2D(2, 2, 1), paddle.nn.Linear(3, 2)), paddle.randn([1, 2, 3, 3])
    with paddle.amp.auto_cast(dtype="bfloat16"):
        paddle.jit.save(model, str(tmp_path / "net"), [paddle.static.InputSpec([None, 2, 3, 3])])
    np.testing.assert_allclose(paddle.jit.load(str(tmp_path / "net"))(x).numpy(), model(x).numpy(), atol=1e-6)


def test_a_scaler_refuses_a_second_step_without_an_update():
    weight = paddle.create_parameter([1], "float32", default_initializer=paddle.nn.initializer.Constant(1))
    optimizer, scaler = paddle.optimizer.SGD(0.25, [weight]), paddle.amp.GradScaler()
    scaler._enable = True  # as it is on a GPU

    def step():
        optimizer.clear_grad()
        scaler.scale(weight.sum()).backward()
        scaler.step(optimizer)

    step()
    with pytest.raises(RuntimeError, match="call update"):
        step()
    scaler.update()
    step()
    assert weight.item() == 0.5
