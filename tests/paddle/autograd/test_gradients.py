from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import paddle
from paddle.autograd import PyLayer


def leaf(*values):
    return paddle.to_tensor(values, "float32", stop_gradient=False)


def test_gradients_accumulate_and_clear():
    x = leaf(1, 2)
    for _ in range(2):
        (x * x).backward()
    assert x.grad.tolist() == [4, 8]
    x.clear_grad()
    assert x.grad.tolist() == [0, 0]


def test_two_leaves_never_share_a_gradient():
    x, y = leaf(1), leaf(1)
    (x + y).backward()
    x.grad.zero_()
    assert y.grad.item() == 1


def test_a_second_backward_needs_retain_graph():
    y = leaf(1).exp()
    y.backward(retain_graph=True)
    y.backward()
    with pytest.raises(RuntimeError, match="retain_graph"):
        y.backward()


def test_a_long_chain_does_not_overflow_the_stack():
    y = x = leaf(1)
    for _ in range(20000):
        y = y + 1
    y.backward()
    assert x.grad.item() == 1


def test_hooks_replace_gradients_until_removed():
    x = leaf(1)
    handle = x.register_hook(lambda grad: grad * 10)
    x.backward()
    assert handle.remove() and not handle.remove()
    x.backward()
    assert x.grad.item() == 11


def test_grad_leaves_leaves_alone_and_reports_unused_inputs():
    x, unused = leaf(3), leaf(1)
    assert paddle.grad(x * x, [x, unused], allow_unused=True)[1] is None and x.grad is None
    with pytest.raises(ValueError, match="input 1"):
        paddle.grad(x * x, [x, unused])


def test_no_grad_decorates_generators_step_by_step():
    @paddle.no_grad()
    def steps():
        yield paddle.is_grad_enabled()

    assert [(inside, paddle.is_grad_enabled()) for inside in steps()] == [(False, True)]


class Cube(PyLayer):
    @staticmethod
    def forward(ctx, x, label):
        ctx.save_for_backward(x)
        return x**3, label

    @staticmethod
    def backward(ctx, grad):
        return grad * 3 * ctx.saved_tensor()[0] ** 2


def test_a_py_layer_differentiates_twice():
    x = leaf(2)
    y, label = Cube.apply(x, "label")
    (slope,) = paddle.grad(y, x, create_graph=True)
    assert (label, slope.item(), paddle.grad(slope, x)[0].item()) == ("label", 12, 12)


def test_saved_tensor_hooks_see_ops_and_py_layers():
    x, packed = leaf(2), []
    with paddle.autograd.saved_tensors_hooks(lambda t: packed.append(t.item()) or t.numpy(), paddle.to_tensor):
        y = paddle.log(Cube.apply(x, "")[0])
    y.backward()
    assert (packed, x.grad.item()) == ([2, 8], 1.5)


def test_hessian():
    x = leaf(1, 2)
    np.testing.assert_array_equal(paddle.autograd.hessian((x[0] ** 2 * x[1]), x)[:], [[4, 2], [2, 0]])


def test_the_nan_check_names_the_first_op_at_fault():
    paddle.set_flags({"FLAGS_check_nan_inf": True})
    try:
        with pytest.raises(RuntimeError, match="log gave 1 NaN"):
            paddle.exp(paddle.log(leaf(1) - 2))
        paddle.set_flags({"FLAGS_check_nan_inf_level": 1})
        with pytest.warns(RuntimeWarning, match="log gave 1 NaN"):
            paddle.log(leaf(-1))
    finally:
        paddle.set_flags({"FLAGS_check_nan_inf": False, "FLAGS_check_nan_inf_level": 0})
    assert paddle.log(leaf(-1)).isnan()


def test_a_record_of_a_hundred_thousand_ops_runs_and_is_freed():
    x = y = leaf(1)
    for _ in range(100_000):
        y = y + x
    y.backward()
    del y
    assert x.grad.item() == 100_001


def test_each_thread_has_its_own_gradient_mode():
    def work(number):
        x = paddle.full([300], number, "float64", requires_grad=True)
        with paddle.set_grad_enabled(number % 2):
            for _ in range(200):
                (x * x).sum().backward()
        return x.grad if x.grad is None else x.grad.mean().item()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [400 * n if n % 2 else None for n in range(8)]


def test_integers_pass_a_gradient_through_a_wider_sum():
    x = paddle.ones([2], "int32", requires_grad=True)
    (x * 3).sum().backward()
    assert (x.grad.dtype, x.grad.tolist()) == (paddle.int32, [3, 3])


def test_a_py_layer_may_return_a_named_tuple():
    class Both(PyLayer):
        forward = staticmethod(lambda ctx, x: namedtuple("Pair", "double triple")(2 * x, 3 * x))
        backward = staticmethod(lambda ctx, first, second: 2 * first + 3 * second)

    x = paddle.ones([], requires_grad=True)
    assert paddle.grad(Both.apply(x).triple, x)[0].item() == 3


def test_an_unused_part_that_retains_its_gradient_gets_zeros():
    used, unused = paddle.ones([3], requires_grad=True).split([1, 2])
    unused.retain_grads()
    used.sum().backward()
    assert unused.grad.tolist() == [0, 0]


def test_none_stands_where_a_gradient_goes_no_further():
    leaf, constant = (paddle.ones([2], requires_grad=True) * paddle.ones([2])).grad_fn.next_functions
    assert (leaf.name(), leaf.next_functions, constant) == ("GradNodeAccumulation", [None], None)


@pytest.mark.parametrize(("data", "wanted"), [([3, 1, 3, 5], [0.5, 0, 0.5, 0]), ([1, float("nan"), 3], [0, 1, 0])])
def test_the_gradient_of_a_quantile_among_ties_and_nan(data, wanted):
    x = paddle.to_tensor(data, "float32", stop_gradient=False)
    paddle.quantile(x, 0.5).backward()
    assert x.grad.tolist() == wanted


def test_values_that_go_nowhere_have_a_gradient_of_zeros():
    x, values = paddle.ones([3], requires_grad=True), paddle.ones([2, 1], requires_grad=True)
    paddle.index_put(x, [paddle.zeros([3], "bool")], values).sum().backward()
    assert (x.grad.tolist(), values.grad.tolist()) == ([1, 1, 1], [[0], [0]])


def test_complex_hardswish():
    x = paddle.to_tensor([-4 + 1j, 3j, 4 + 1j], stop_gradient=False)
    out = paddle.nn.functional.hardswish(x)
    out.real().sum().backward()
    np.testing.assert_allclose([out.numpy(), x.grad.numpy()], [[0, -1.5 + 1.5j, 4 + 1j], [0, 0.5 - 1j, 1]], 1e-6)


def test_a_layers_backward_may_leave_out_the_last_constants():
    class Scaled(paddle.autograd.PyLayer):
        forward = staticmethod(lambda ctx, x, factor: x * factor)
        backward = staticmethod(lambda ctx, grad: grad * 3)

    x = paddle.ones([1], requires_grad=True)
    Scaled.apply(x, paddle.ones([1])).backward()
    assert x.grad.tolist() == [3]
    with pytest.raises(ValueError, match="for each of the 2 tensors"):
        Scaled.apply(x, x * 1).backward()
