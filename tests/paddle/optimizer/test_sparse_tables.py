"""A `sparse=True` table trains as a dense one does, and where the optimizer allows it at the cost of the rows read."""

import copy

import numpy as np
import pytest
from sparse_training import BY_ROWS, BY_TABLE, lazy_adam, trained

import paddle
from paddle import nn, optimizer
from yuloh.core.sparse_gradient import rows_of


@pytest.mark.parametrize("name", BY_ROWS | BY_TABLE)
def test_the_numbers_are_those_of_a_dense_table(name):
    build = (BY_ROWS | BY_TABLE)[name]
    np.testing.assert_allclose(trained(build, sparse=True), trained(build, sparse=False), 2e-5, 1e-6)


@pytest.mark.parametrize("full_graph", [False, True])
@pytest.mark.parametrize("decay", [0.0, 0.5])
def test_lazy_adam_follows_its_formula(decay, full_graph):
    found = trained(
        lambda params: optimizer.AdamW(0.1, parameters=params, weight_decay=decay, lazy_mode=True), True, full_graph
    )
    np.testing.assert_allclose(found, lazy_adam(decay), 2e-4, 1e-5)


@pytest.mark.parametrize("name", [*BY_ROWS, "lazy"])
def test_a_step_never_makes_the_gradient_dense(name):
    table, ids = nn.Embedding(20_000, 8, sparse=True), paddle.to_tensor([5, 19_999, 5])
    method = BY_ROWS.get(name, lambda params: optimizer.Adam(parameters=params, lazy_mode=True))(table.parameters())
    for _ in range(2):
        (table(ids) * table(ids - 1)).sum().backward()
    nn.utils.clip_grad_norm_(table.parameters(), 1.0)
    method.step()
    assert sorted(rows_of(table.weight.grad).ids.tolist()) == [4, 5, 19_998, 19_999]


def looked_up():
    table = nn.Embedding(4, 1, sparse=True)
    table.weight.set_value(np.float32([[1], [2], [3], [4]]))
    return table, table(paddle.to_tensor([3, 1, 3])).square().sum()


def test_the_gradient_reads_and_changes_as_a_dense_one():
    table, loss = looked_up()
    loss.backward()
    assert copy.deepcopy(table.weight.grad).flatten().tolist() == [0, 4, 0, 16]
    with paddle.no_grad():
        table.weight.grad[0] = 1
    optimizer.SGD(1.0, table.parameters()).step()
    assert table.weight.flatten().tolist() == [0, -2, 3, -12]


def test_hooks_dense_uses_and_second_gradients():
    table, loss = looked_up()
    (first,) = paddle.grad(loss, table.weight, create_graph=True)
    table.weight.register_hook(lambda grad: grad * 10)
    (first.sum() + loss + table.weight.sum()).backward()
    assert table.weight.grad.flatten().tolist() == [10, 70, 10, 210]


def test_a_table_that_a_step_does_not_read_has_no_gradient():
    table, loss = looked_up()
    loss.backward()
    table.clear_gradients()
    assert table.weight.grad is None


def test_a_gradient_keeps_its_rows_when_ids_and_seed_are_overwritten():
    table, ids, seed = nn.Embedding(3, 1, sparse=True), paddle.to_tensor([2]), paddle.ones([1, 1])
    out = table(ids)
    ids.zero_()
    out.backward(seed)
    seed.zero_()
    assert table.weight.grad.flatten().tolist() == [0, 0, 1]


def test_no_ids_at_all():
    table = nn.Embedding(3, 2, sparse=True)
    before = table.weight.numpy()
    table(paddle.zeros([0], "int64")).sum().backward()
    optimizer.Adam(parameters=table.parameters(), lazy_mode=True, grad_clip=nn.ClipGradByGlobalNorm(1.0)).step()
    np.testing.assert_array_equal(table.weight.numpy(), before)
