import copy
import pickle

import numpy as np
import pytest
from scipy import stats

import paddle
from paddle.base.framework import EagerParamBase
from yuloh.core.tensor import from_array


@pytest.mark.parametrize(
    ("data", "dtype"),
    [(1, "int64"), ([1.5], "float32"), (np.ones(1), "float64"), (1j, "complex64"), (np.ones(1, "uint16"), "bfloat16")],
)
def test_to_tensor_chooses_paddles_type(data, dtype):
    assert paddle.to_tensor(data).dtype is getattr(paddle, dtype)


@pytest.mark.parametrize(("data", "error"), [([[1], [2, 3]], ValueError), ("text", TypeError), (None, TypeError)])
def test_to_tensor_refuses_what_is_no_array(data, error):
    with pytest.raises(error):
        paddle.to_tensor(data)


def test_data_is_copied_in_and_out():
    array = np.zeros(2)
    x = paddle.to_tensor(array)
    array[0] = x.numpy()[1] = 1
    assert x.tolist() == [0, 0]


def test_ranges():
    assert paddle.arange(5, 0, -2).tolist() == [5, 3, 1]
    assert paddle.arange(0, 1, 0.25).tolist() == [0, 0.25, 0.5, 0.75]
    assert paddle.linspace(0, 1, 3).tolist() == [0, 0.5, 1]


def test_printing():
    assert str(paddle.to_tensor([[1.5, -20.25], [3.0, 0.0]])) == (
        "Tensor(shape=[2, 2], dtype=float32, place=Place(cpu), stop_gradient=True,\n"
        "       [[ 1.50000000 , -20.25000000],\n"
        "        [ 3.         ,  0.         ]])"
    )
    assert str(paddle.arange(2000)).endswith("[0   , 1   , 2   , ..., 1997, 1998, 1999])")


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_keeps_class_and_attributes_but_not_memory(duplicate):
    original = EagerParamBase([2], "bfloat16", need_clip=False)
    twin = duplicate(original)
    twin.set_value(paddle.ones([2], "bfloat16"))
    assert (type(twin), twin.need_clip, twin.stop_gradient, original.tolist()) == (EagerParamBase, False, False, [0, 0])


def test_a_private_axis_order_is_never_seen():
    x = from_array(np.asfortranarray(np.arange(6.0).reshape(2, 3)))
    assert x.is_contiguous() and x.numpy().flags.c_contiguous and x.strides == [3, 1]
    x.reshape([6])[1] = 9
    assert x[0].tolist() == [0, 9, 2]


def test_set_value_refuses_another_shape():
    with pytest.raises(ValueError, match="cannot take"):
        paddle.zeros([2]).set_value(np.zeros(3, "float32"))


def test_random_state_restores():
    state = paddle.get_rng_state()
    first, second = paddle.rand([4]).tolist(), paddle.rand([4]).tolist()
    paddle.set_rng_state(state)
    assert paddle.rand([4]).tolist() == first != second


@pytest.mark.parametrize(
    ("draw", "law"),
    [
        (lambda x: paddle.uniform(x.shape, min=-1, max=3), stats.uniform(-1, 4)),
        (lambda x: paddle.normal(x, 2.0), stats.norm(1, 2)),
        (lambda x: x.exponential_(2), stats.expon(scale=0.5)),
        (lambda x: x.cauchy_(1, 2), stats.cauchy(1, 2)),
        (lambda x: paddle.standard_gamma(x * 3), stats.gamma(3)),
    ],
)
def test_distributions(draw, law):
    assert stats.kstest(draw(paddle.ones([4000])).numpy(), law.cdf).pvalue > 1e-3


@pytest.mark.parametrize("replacement", [True, False])
def test_multinomial_follows_its_weights(replacement):
    drawn = paddle.multinomial(paddle.to_tensor([1.0, 0.0, 3.0]).tile([4000, 1]), 2, replacement).numpy()
    assert 1 not in drawn and abs((drawn[:, 0] == 2).mean() - 0.75) < 0.03


def test_narrow_uniform_stays_below_its_end():
    assert paddle.rand([20000], "float16").max() < 1


def test_numpy_reads_the_shape_of_a_graphs_value_but_not_its_elements():
    paddle.testing.check_output(lambda x: x + np.ones_like(x), [np.zeros(2)], np.ones(2), modes=["static"])
    with pytest.raises(TypeError, match="no value"):
        paddle.testing.run(np.median, [np.zeros(2)], "static")


def test_a_scalar_serves_where_older_programs_expect_one_element():
    loss = paddle.to_tensor(2.0)
    assert paddle.concat([loss, paddle.ones([2])]).tolist() == [2, 1, 1]
    assert paddle.add_n([loss, paddle.ones([1])]).tolist() == [3]
    assert paddle.ones([2, 3, 4]).transpose([1, 0]).shape == [3, 2, 4]


def test_set_takes_a_stride_without_a_shape():
    source = paddle.arange(6.0).reshape([2, 3])
    assert paddle.empty([0]).set_(source, stride=[1, 1]).tolist() == [[0, 1, 2], [1, 2, 3]]


def test_a_tensor_made_of_a_dense_tensor_shares_its_memory():
    x = paddle.zeros([2])
    paddle.to_tensor(x.get_tensor())[0] = 5
    assert x.tolist() == [5, 0]
