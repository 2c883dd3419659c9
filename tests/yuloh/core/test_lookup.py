import numpy as np
import pytest

import paddle


def test_arguments_that_are_equal_but_mean_otherwise_are_told_apart():
    x = paddle.arange(6).reshape([2, 3])
    for _ in range(2):
        assert (x[1].shape, x[True].shape, x[(1,)].shape, x[[1]].shape) == ([3], [1, 2, 3], [3], [1, 3])
        assert [str((x * number).dtype) for number in (1, 1.0, True)] == [
            "paddle.int64",
            "paddle.float32",
            "paddle.int64",
        ]


def test_a_list_that_changes_is_read_again():
    x, shape = paddle.arange(6), [2, 3]
    for _ in range(3):
        shape.reverse()
        assert x.reshape(shape).shape == shape


def test_a_call_that_is_found_again_follows_the_mode():
    x = paddle.ones([2, 3]).requires_grad_()
    for _ in range(2):
        with paddle.no_grad():
            assert x.transpose([1, 0]).stop_gradient
        assert not x.transpose([1, 0]).stop_gradient


def test_a_wrong_call_raises_each_time():
    for _ in range(2):
        with pytest.raises(ValueError, match="reshape"):
            paddle.ones([6]).reshape([4])


def test_a_reshape_that_is_found_again_aliases_only_where_it_can():
    base = paddle.zeros([3, 3])
    for source, aliases in [(base, True), (base.T, False), (base, True)]:
        flat = source.reshape([-1])
        base.add_(paddle.ones([3, 3]))
        assert np.array_equal(flat.numpy(), base.numpy().ravel()) == aliases


def test_the_first_argument_is_part_of_the_key():
    x = paddle.ones([2, 3])
    assert [x.reshape(shape).shape for shape in ((3, 2), (1, 6), (3, 2))] == [[3, 2], [1, 6], [3, 2]]
