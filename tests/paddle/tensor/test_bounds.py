"""Sizes, indices and integers at the edge of what fits, on small and on large inputs."""

import numpy as np
import pytest

import paddle

at_both_sizes = pytest.mark.parametrize("count", [5, 20_011])
in_both_forms = pytest.mark.parametrize("full_graph", [False, True])


@at_both_sizes
@in_both_forms
@pytest.mark.parametrize("look_up", [paddle.index_select, paddle.gather, lambda table, index: table[index]])
def test_an_index_past_either_end_raises(look_up, full_graph, count):
    function = paddle.jit.to_static(lambda table, index: look_up(table, index) * 2, full_graph=full_graph)
    table, index = paddle.arange(3.0).reshape([3, 1]), np.arange(count) % 3
    for wrong in (3, -4, 1 << 32):
        with pytest.raises(IndexError):
            function(table, paddle.to_tensor(np.append(index[1:], wrong)))
    np.testing.assert_array_equal(function(table, paddle.to_tensor(index))[:, 0], 2 * index)


@at_both_sizes
@in_both_forms
def test_integers_divide_exactly_and_never_trap(full_graph, count):
    divide = paddle.jit.to_static(lambda x, y: paddle.stack([x // y, x % y]), full_graph=full_graph)
    x, y = np.resize([7, -7, 7, (1 << 62) + 1, -(1 << 63)], count), np.resize([2, 2, -2, 3, -1], count)
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(divide(paddle.to_tensor(x), paddle.to_tensor(y)), np.divmod(x, y))
    with pytest.raises(ValueError, match="zero"):
        divide(paddle.to_tensor(x), paddle.to_tensor(y - 3))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["sum", "prod", "mean"])
@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_nothing_reduces_to_the_identity_and_has_a_gradient(name, axis):
    x = paddle.zeros([2, 0, 3], requires_grad=True)
    out = getattr(paddle, name)(x, axis)
    np.testing.assert_array_equal(out.numpy(), getattr(np, name)(x.numpy(), axis), strict=True)
    assert paddle.grad(out.sum(), x)[0].shape == [2, 0, 3]


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_a_kernel_wider_than_its_image_is_refused(layout):
    with pytest.raises(ValueError, match="conv"):
        paddle.nn.functional.conv2d(
            paddle.ones([1, 4, 4, 4]), paddle.ones([1, 4, 3, 3]), dilation=4, data_format=layout
        )
