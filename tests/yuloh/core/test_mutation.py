import pytest
from op_cases import normal

import paddle
from paddle import testing


def leaf(*values):
    return paddle.to_tensor(values, "float32", stop_gradient=False)


@pytest.mark.parametrize(
    "view", [lambda x: x.reshape([6]), lambda x: x.T, lambda x: x[:, 1:], lambda x: x.unbind()[0], paddle.diagonal]
)
def test_views_alias(view):
    x = paddle.zeros([2, 3])
    view(x).fill_(1)
    assert x.sum() == view(x).size


@pytest.mark.parametrize(
    "copy", [lambda x: x.split(2)[0], lambda x: x.expand([2, 3]), lambda x: x.flip(0), paddle.clone]
)
def test_copies_do_not(copy):
    x = paddle.zeros([2, 3])
    copy(x).fill_(1)
    assert not x.any()


def test_augmented_assignment_rebinds():
    x = alias = paddle.zeros([1])
    x += 1
    assert alias.item() == 0


def test_a_write_through_a_view_reaches_the_history_of_every_alias():
    def function(x, y):
        base = x * 2
        earlier = base.T
        base[1].multiply_(y)
        return base * base, earlier + 1

    testing.check_gradients(function, [normal(2, 3), normal(3)], order=2, modes=["eager"])


def test_a_cast_in_place_leaves_the_base_alone():
    base = paddle.ones([2])
    base[:1].cast_("int32")
    assert base.tolist() == [1, 1]


def test_a_leaf_is_written_only_without_recording():
    x = leaf(1)
    with pytest.raises(ValueError, match="leaf"):
        x.add_(1)
    with paddle.no_grad():
        x.add_(1)
    assert x.item() == 2 and x.is_leaf and not x.stop_gradient


def test_backward_notices_a_saved_tensor_that_changed():
    y = leaf(1) * 2
    z = y * y
    y.add_(1)
    with pytest.raises(RuntimeError, match="in-place"):
        z.backward()


def test_set_value_is_unseen_by_autograd():
    x = leaf(1)
    x.set_value(paddle.ones([1]))
    assert x.inplace_version == 0


def test_a_graph_refuses_a_base_after_a_write_to_its_view():
    def function(x):
        base = x + 1
        base[0].add_(1)
        return base

    with pytest.raises(RuntimeError, match="view"):
        testing.run(function, [normal(2, 2)], "decomposed")


def test_a_result_that_broadcasts_cannot_go_in_place():
    with pytest.raises(ValueError, match="cannot go in"):
        paddle.ones([1]).add_(paddle.ones([2]))


@pytest.mark.parametrize("rows", [2, 20000])
def test_backward_does_not_mind_a_change_to_what_it_does_not_read(rows):
    x = paddle.ones([rows, 4], requires_grad=True)
    y = x + 0
    y[:, :2] = y[:, :2] * 3 + paddle.scale(y[:, 2:], 2)
    y.backward()
    assert x.grad[-1].tolist() == [3, 3, 3, 3]


@pytest.mark.parametrize("index", [slice(None), [0]], ids=["slice", "list"])
def test_a_view_that_is_assigned_brings_what_was_written_to_its_base(index):
    x, base, target = leaf(1), paddle.zeros([1]), paddle.zeros([1])
    view = base[:]
    base.add_(x * 3)
    target[index] = view
    assert paddle.grad(target, x)[0].item() == 3


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32", "int64"])
def test_fill_takes_a_number_of_any_kind_and_no_list(dtype):
    x = paddle.zeros([2], dtype)
    assert (x.fill_(2.0).tolist(), x.fill_(3).tolist(), x.dtype) == ([2, 2], [3, 3], getattr(paddle, dtype))
    with pytest.raises(TypeError):
        x.fill_([1])


def test_a_value_that_was_filled_over_retains_a_gradient_of_zero():
    x = leaf(1, 2)
    y = x * 2
    y.retain_grads()
    y.fill_(1).sum().backward()
    assert y.grad.tolist() == x.grad.tolist() == [0, 0]
