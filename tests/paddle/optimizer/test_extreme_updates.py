"""Updates and clipping in float32 against float64, where their state cancels or underflows."""

import numpy as np
import pytest

import paddle
from paddle import nn, optimizer


def steps_of(make, grads, dtype="float32", size=1):
    """How far each gradient moves a weight from 0."""
    weight = paddle.create_parameter([size], dtype, is_bias=True)
    method, moves = make([weight]), []
    for grad in grads:
        weight.grad = paddle.full([size], grad, dtype)
        method.step()
        moves.append(-weight[0].item())
        weight.set_value(paddle.zeros_like(weight))
    return np.array(moves)


@pytest.mark.parametrize("size", [1, 16384])
@pytest.mark.parametrize("beta2", [0.999, 0.9999])
def test_radam_rectifies_by_the_step(beta2, size):
    t, limit = np.arange(1, 21), 2 / (1 - beta2) - 1
    length = limit - 2 * t * beta2**t / (1 - beta2**t)
    rectifier = ((length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length)).clip(0) ** 0.5
    found = steps_of(lambda params: optimizer.RAdam(1.0, beta2=beta2, parameters=params), [1.0] * 20, size=size)
    wanted = np.where(length > 5, rectifier, 1)
    np.testing.assert_allclose(found[t != 5], wanted[t != 5], 5e-3)  # at step 5, `length` is within rounding of 5


def test_nadam_raises_its_momentum_after_its_power_underflows():
    def make(params):
        return optimizer.NAdam(1.0, parameters=params)

    grads = [1.0, -1.0] * 1500
    np.testing.assert_allclose(steps_of(make, grads), steps_of(make, grads, "float64"), 1e-3)


def test_centered_rmsprop_survives_a_steady_gradient():
    found = steps_of(lambda params: optimizer.RMSProp(1.0, 0.6, centered=True, parameters=params), [1234.5] * 60)
    assert ((found > 0) & (found <= 1234.6 / 1e-3)).all()


def test_rprop_reads_the_signs_of_tiny_gradients():
    found = steps_of(lambda params: optimizer.Rprop(1.0, parameters=params), [1e-30, 1e-30, -1e-30])
    np.testing.assert_allclose(found, [1, 1.2, 0], 1e-6)


@pytest.mark.parametrize("kind", [nn.ClipGradByNorm, nn.ClipGradByGlobalNorm])
@pytest.mark.parametrize(
    ("limit", "grad", "dtype", "wanted"),
    [(np.inf, 3, "float32", 3), (0, 0, "float32", 0), (1, 1e15, "float32", 0.5), (1, 6e4, "float16", 0.5)],
)
def test_clipping(kind, limit, grad, dtype, wanted):
    found = steps_of(lambda params: optimizer.SGD(1.0, params, grad_clip=kind(limit)), [grad], dtype, 4)
    assert found[0] == pytest.approx(wanted)


@pytest.mark.parametrize("size", [4, 16384])
@pytest.mark.parametrize("grad", [1e21, 3e38])
def test_clipping_keeps_the_direction_of_huge_gradients(grad, size):
    for kind in (nn.ClipGradByNorm, nn.ClipGradByGlobalNorm):
        found = steps_of(lambda params, kind=kind: optimizer.SGD(1.0, params, grad_clip=kind(100)), [grad], size=size)
        assert found[0] == pytest.approx(100 / size**0.5, 1e-4)
    weight = paddle.zeros([size], requires_grad=True)
    weight.grad = paddle.full([size], grad)
    nn.utils.clip_grad_norm_(weight, 100)
    np.testing.assert_allclose(weight.grad, 100 / size**0.5, 1e-4)


@pytest.mark.parametrize("size", [1, 16384])
@pytest.mark.parametrize("name", ["Adam", "AdamW", "NAdam", "Lamb", "RMSProp", "Adagrad", "Adadelta"])
def test_a_gradient_whose_square_overflows(name, size):
    def make(params):
        return getattr(optimizer, name)(1.0, parameters=params)

    grads = [1e25, -1e25, 1.0, 1e25]
    np.testing.assert_allclose(steps_of(make, grads, size=size), steps_of(make, grads, "float64"), 1e-3, 1e-9)
    assert np.isnan(steps_of(make, [np.inf], size=size)).all()


def test_lbfgs_with_no_tolerance_ends_a_line_search_that_has_nowhere_to_go():
    x = paddle.to_tensor([1.0], stop_gradient=False)
    optimizer = paddle.optimizer.LBFGS(max_iter=1, tolerance_change=0, line_search_fn="strong_wolfe", parameters=[x])

    losses = iter([0.0, -1.0])

    def closure():
        x.grad = paddle.ones([1])  # a slope that the loss does not follow, as at the limit of precision
        return paddle.to_tensor(next(losses, 1.0))

    optimizer.step(closure)
    assert x.item() == 0
