import numpy as np
import pytest

import paddle
from yuloh.ops.experts import combined_rows, queue_at_experts, routed_rows


@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize(("tokens", "capacity"), [(0, 2), (1, 1), (7, 2), (900, 200)])
def test_choices_queue_in_order_until_an_expert_is_full(tokens, capacity, padded):
    chosen, experts = np.random.default_rng(0).integers(8, size=(tokens, 2)), 8
    queues = [[(j, t) for j in range(2) for t in range(tokens) if chosen[t, j] == e] for e in range(experts)]
    rows, sources = np.full((2, tokens), -1), []
    for queue in queues:
        for j, token in queue[:capacity]:
            rows[j, token] = len(sources)
            sources.append(token)
        sources += [-1] * (capacity - len(queue) if padded else 0)
    sources += [-1] * (0 if padded else 2 * tokens - len(sources))
    totals = np.cumsum([len(queue if padded else queue[:capacity]) for queue in queues])
    found = queue_at_experts(paddle.to_tensor(chosen), experts=experts, capacity=capacity, padded=padded)
    assert [x.tolist() for x in found] == [rows.tolist(), sources, totals.tolist()]


@pytest.mark.parametrize("tokens", [3, 300])
def test_rows_combine_with_their_gradients(tokens):
    rng = np.random.default_rng(1)
    table, weights, rows = rng.normal(size=(9, 70)), rng.random((tokens, 2)), rng.integers(-1, 9, (tokens, 2))
    rows[rows == 0], table[0] = -1, np.inf  # which stands in for the missing ones
    taken = np.where(rows[..., None] >= 0, table[rows], 0)
    x, w = (paddle.to_tensor(each, stop_gradient=False) for each in (table, weights))
    out = combined_rows(x, w, paddle.to_tensor(rows))
    np.testing.assert_allclose(out.numpy(), (taken * weights[..., None]).sum(1))
    by_x, by_w = paddle.grad(out, [x, w])
    np.testing.assert_allclose(by_w.numpy(), taken.sum(2))
    np.testing.assert_allclose(by_x.numpy()[:, 0], np.bincount(rows[rows >= 0], weights[rows >= 0], 9))


@pytest.mark.parametrize("count", [1, 5000])
def test_a_row_past_the_end_is_an_error(count):
    with pytest.raises(IndexError, match="index 4 is out of range"):
        routed_rows(paddle.ones([4, 8]), paddle.full([count], 4, "int64"))


def test_no_tokens_leave_only_padding():
    assert routed_rows(paddle.ones([0, 2]), paddle.to_tensor([-1])).tolist() == [[0, 0]]
