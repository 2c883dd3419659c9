import pytest

import paddle
from yuloh.ops.lookup import untake


@pytest.mark.parametrize("rows", [3, 50_000])
def test_a_negative_size_reaches_no_kernel(rows):
    with pytest.raises(ValueError, match=r"negative shape \[-2, 4\]"):
        untake(paddle.ones([rows, 4]), paddle.zeros([rows], "int64"), axis=0, size=-2)


def test_a_tensor_is_no_attribute():
    with pytest.raises(TypeError, match=r"must be a plain value, not a tensor int64\[2\]"):
        paddle.nn.functional.nll_loss(paddle.ones([2, 2]), paddle.zeros([2], "int64"), ignore_index=paddle.arange(2))
