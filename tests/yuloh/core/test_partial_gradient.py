"""The gradients of many slices add up in one buffer, which nothing else may see."""

import numpy as np
import pytest

import paddle
from yuloh.core.partial_gradient import ViewGradient

PARTS = {
    "unbind": paddle.unbind,
    "split": lambda x: x.split(len(x)),
    "tensor_split": lambda x: x.tensor_split(len(x)),
    "iteration": iter,
}


@pytest.mark.parametrize("full_graph", [False, True])
@pytest.mark.parametrize("name", PARTS)
def test_a_loop_over_rows_makes_one_whole_gradient(name, full_graph, monkeypatch):
    made, dense = [], ViewGradient._dense
    monkeypatch.setattr(ViewGradient, "_dense", lambda self: made.append(self.dims) or dense(self))
    x = paddle.ones([6, 2]).requires_grad_()

    @paddle.jit.to_static(full_graph=full_graph)
    def weighted(x):
        return sum([row.sum() * weight for weight, row in enumerate(PARTS[name](x)) if weight != 3])

    weighted(x).backward()
    assert x.grad[:, 0].tolist() == [0, 1, 2, 0, 4, 5]
    assert len(made) <= 1


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "complex64"])
def test_a_gradient_that_is_shared_is_not_added_to(dtype):
    x, y = (paddle.zeros([3, 2], dtype).requires_grad_() for _ in range(2))
    parts, seed = x[1:] + x[::-2] + x[0, None], paddle.ones([3, 2], dtype)
    paddle.autograd.backward([parts, x + y], [seed[:2], seed])
    assert x.grad.astype("complex64")[:, 0].tolist() == [4, 2, 3]
    assert (y.grad == 1).all() and (seed == 1).all()


def test_a_partial_gradient_that_reaches_two_tensors_stays_apart():
    x, y = (paddle.zeros([3]).requires_grad_() for _ in range(2))
    (x[1] + (x + y)[0]).backward()
    assert (x.grad.tolist(), y.grad.tolist()) == ([1, 1, 0], [1, 0, 0])


def test_what_a_user_gets_does_not_follow_the_seed():
    x, seed, seen = paddle.zeros([3]).requires_grad_(), paddle.ones([2]), []
    (returned,) = paddle.grad(x[1:], x, seed)
    x.register_hook(seen.append)
    paddle.grad(x[:2], x, seed)
    seed.zero_()
    np.testing.assert_array_equal([returned, *seen], [[0, 1, 1], [1, 1, 0]])


def test_rows_of_unbind_still_alias_and_differentiate_twice():
    x = paddle.to_tensor([[1.0], [2.0]], stop_gradient=False)
    base = x * 1
    first, second = base.unbind()
    first.multiply_(second.clone())
    (slope,) = paddle.grad((base * base).sum() + second.sum(), x, create_graph=True)
    assert slope.flatten().tolist() == [8, 9]
    assert paddle.grad(slope.sum(), x)[0].flatten().tolist() == [16, 12]
