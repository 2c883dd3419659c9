"""Feeds of another rank than their inputs declare."""

import numpy as np
import pytest

import paddle
from paddle import static

X = np.float32([3, -4, 5])


@pytest.fixture(autouse=True)
def _program():
    paddle.enable_static()
    with static.scope_guard(static.Scope()), static.program_guard(static.Program(), static.Program()):
        yield


def run(fetches, **feed):
    return static.Executor().run(feed=feed, fetch_list=fetches)


def test_an_elementwise_result_has_the_shape_that_was_fed():
    x = static.data("x", [None, 1])
    positive, product = run([x / 2 > 0, x @ paddle.ones([1, 2])], x=X)
    assert positive.tolist() == [True, False, True]
    assert product.tolist() == [[3, 3], [-4, -4], [5, 5]]


def test_a_vector_that_is_fed_for_a_column_does_not_broadcast_against_one():
    x, y = static.data("x", [None, 1]), static.data("y", [None, 1])
    assert run([x - y], x=X, y=np.ones((3, 1)))[0].tolist() == [[2], [-5], [4]]


def test_only_an_elementwise_program_takes_any_rank():
    x = static.data("x", [None, 2, 3])
    assert run([paddle.where(x > 0, x, -2 * x)], x=X)[0].tolist() == [3, 8, 5]
    for other in (x.sum(1), x + paddle.shape(x)[0], paddle.nn.functional.softmax(x)):
        with pytest.raises(ValueError, match=r"'x' must be float32 of shape \[-1, 2, 3\]"):
            run([x + 1, other], x=X)


def test_the_values_of_a_sparse_tensor_take_the_shape_that_its_indices_need():
    indices, values = static.data("indices", [2, 3], "int64"), static.data("values", [2, 3])
    with pytest.warns(UserWarning, match=r"must be fed as \[3\]"):
        dense = paddle.sparse.sparse_coo_tensor(indices, values, [2, 2]).to_dense()
    assert run([dense], indices=[[0, 0, 1], [0, 1, 1]], values=X)[0].tolist() == [[3, -4], [0, 5]]


def test_values_that_an_op_has_read_keep_their_shape():
    values = static.data("values", [2, 3])
    values.sum(1)
    with pytest.raises(ValueError, match="one for each column"):
        paddle.sparse.sparse_coo_tensor(static.data("indices", [2, 3], "int64"), values, [2, 2])
