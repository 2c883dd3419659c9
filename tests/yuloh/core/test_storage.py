"""A backward pass uses the values that the forward pass used, even after a write that autograd does not see."""

import numpy as np
import pytest
from op_cases import normal

import paddle


class Product(paddle.autograd.PyLayer):
    @staticmethod
    def forward(ctx, x, weight):
        ctx.save_for_backward(x, weight)
        return x @ weight

    @staticmethod
    def backward(ctx, grad):
        x, weight = ctx.saved_tensor()
        return grad @ weight.T, x.T @ grad


def step(weight):
    weight.sum().backward()
    paddle.optimizer.Adam(0.5, parameters=[weight]).step()


def parameter(array):
    return paddle.create_parameter(array.shape, "float32", default_initializer=paddle.nn.initializer.Assign(array))


REFILLS = [
    lambda w: w.zero_(),
    lambda w: w.uniform_(),
    lambda w: w.set_value(w * 2),
    lambda w: w[1:].copy_(w[:1]),
    step,
]


@pytest.mark.parametrize("width", [3, 200])
@pytest.mark.parametrize("refill", REFILLS)
@pytest.mark.parametrize("product", [paddle.matmul, lambda x, w: (w.T[::-1] @ x.T).T, Product.apply])
def test_the_gradient_is_that_of_the_old_weight(product, refill, width):
    values = normal(width, width, dtype="float32")
    for _ in range(10 if width < 10 else 1):  # a gradient that recurs takes a shorter way
        weight, x = parameter(values), paddle.ones([width, width]).requires_grad_()
        total = product(x, weight).sum()
        with paddle.set_grad_enabled(refill is step):
            refill(weight)
        total.backward()
        np.testing.assert_allclose(x.grad.numpy()[0], values.sum(1), atol=1e-4)


def test_a_finished_backward_pass_costs_no_copy():
    weight = parameter(normal(3, 3, dtype="float32"))
    (total := (weight @ weight).sum()).backward()
    past = id(weight._storage.past)
    weight.set_value(weight.numpy() * 2)
    assert id(weight._storage.past) == past and weight._storage.past.copy is None and total.grad_fn


@pytest.mark.parametrize("refill", [*REFILLS[:1], lambda w: w.scale_(2)])
def test_a_full_graph_refuses(refill):
    layer = paddle.nn.Linear(3, 3)
    forward = paddle.jit.to_static(layer, full_graph=True)
    for _ in range(3):
        total = forward(paddle.ones([2, 3]).requires_grad_()).sum()
    with paddle.no_grad():
        refill(layer.weight)
    with pytest.raises(RuntimeError, match=r"has (been )?changed"):
        total.backward()
