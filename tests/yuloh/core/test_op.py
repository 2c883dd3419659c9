import numpy as np
import pytest

import paddle
from yuloh.core.state import STATE
from yuloh.ops.creation import full
from yuloh.ops.lookup import untake


@pytest.mark.parametrize("rows", [3, 50_000])
def test_a_negative_size_reaches_no_kernel(rows):
    with pytest.raises(ValueError, match=r"negative shape \[-2, 4\]"):
        untake(paddle.ones([rows, 4]), paddle.zeros([rows], "int64"), axis=0, size=-2)


def test_a_tensor_is_no_attribute():
    with pytest.raises(TypeError, match=r"must be a plain value, not a tensor int64\[2\]"):
        paddle.nn.functional.nll_loss(paddle.ones([2, 2]), paddle.zeros([2], "int64"), ignore_index=paddle.arange(2))


@pytest.mark.parametrize("size", [3, 50_000])
def test_the_sign_of_a_zero_attribute_counts(size):
    for value in (0.0, -0.0, 0.0, -0.0):
        padded = paddle.nn.functional.pad(paddle.ones([size]), [1, 0], value=value)
        scaled = paddle.scale(paddle.ones([size]), value, -0.0)
        assert [np.signbit(x.numpy()[0]) for x in (padded, scaled)] == [np.signbit(value)] * 2


@pytest.mark.parametrize("size", [3, 50_000])
def test_a_tensor_for_a_number_is_read_on_each_call(size):
    slope, x = paddle.to_tensor(0.0), -paddle.ones([size])
    for value in range(12):
        slope.set_value(np.array(value, "float32"))
        assert paddle.nn.functional.leaky_relu(x, slope).numpy()[0] == -value


def test_attributes_that_are_equal_but_of_other_types_get_their_own_calls():
    calls = [
        full.prepared(STATE.mode, (), {"shape": (), "value": value, "dtype": paddle.float32}) for value in (1, 1.0)
    ]
    assert [type(call.attrs["value"]) for call in calls] == [int, float]


def test_the_sign_of_a_zero_operand_counts():
    assert [bool(np.signbit((paddle.ones([3]) * zero).numpy()[0])) for zero in (0.0, -0.0, 0.0)] == [False, True, False]
