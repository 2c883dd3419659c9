import weakref

import numpy as np
import pytest

import paddle
from yuloh.core.state import using


def leaf(value, dtype="float64"):
    return paddle.to_tensor(value, dtype, stop_gradient=False)


@pytest.mark.parametrize(("function", "is_kept"), [(paddle.sin, True), (paddle.exp, False), (lambda x: x + x, False)])
def test_only_what_a_gradient_reads_is_kept_and_only_until_it_has(function, is_kept):
    middle = leaf([1.0, 2.0]) + 1
    storage, out = weakref.ref(middle._storage), function(middle)
    del middle
    assert (storage() is not None) == is_kept
    out.sum().backward()
    assert storage() is None


def test_nothing_is_recorded_without_need():
    x = leaf([1.0])
    with using(grad_enabled=False):
        untaped = x * 2
    assert all(out._node is None and out.stop_gradient for out in (untaped, x > 0, x.detach() * 2, x.argmax()))


def test_a_leaf_does_not_outlive_its_names():
    x = leaf([1.0])
    reference, out = weakref.ref(x), x + 1
    del x
    assert reference() is None
    out.backward()


def test_a_gradient_takes_its_operands_shape_and_type():
    x, y = leaf([[1.0], [2.0]], "float32"), leaf([1.0, 2.0, 3.0])
    (x * y).sum().backward()
    assert (x.grad.dtype, x.grad.tolist(), y.grad.tolist()) == (paddle.float32, [[6], [6]], [3, 3, 3])


@pytest.mark.parametrize("function", [paddle.tanh, paddle.nn.functional.softmax, lambda x: x.reshape([3, 1]) * x])
def test_a_call_that_recurs_gives_the_bits_of_its_first(function):
    x, found = leaf([0.1, -0.7, 1.3]), set()
    for _ in range(3):
        out = function(x)
        found.add((out.numpy().tobytes(), paddle.grad(out.square().sum(), x)[0].numpy().tobytes()))
    assert len(found) == 1


def test_what_is_saved_goes_through_the_hooks_of_its_time():
    x = leaf([3.0])
    with using(saving=(lambda saved: saved.numpy() * 2, paddle.to_tensor)):
        out = paddle.sin(x)
    np.testing.assert_allclose(paddle.grad(out, x)[0], np.cos([6.0]))
