import numpy as np
import pytest
from op_cases import Case, check_refusal, each, normal

import paddle
from paddle import geometric

SRC, DST, IDS = np.array([0, 1, 2, 3, 1]), np.array([1, 1, 0, 3, 3]), np.array([0, 0, 2, 2, 2])
ROW, COLPTR = paddle.to_tensor([1, 2, 3, 4, 0, 2, 0, 4]), paddle.to_tensor([0, 4, 6, 6, 7, 8])


def gathered(rows, ids, size, reduce):
    return np.stack([reduce(rows[ids == i], 0) if i in ids else rows[0] * 0 for i in range(size)])


CASES = [
    case
    for name in ("sum", "mean", "max", "min")
    for f in [getattr(np, name)]
    for case in (
        Case(
            f"send-{name}",
            geometric.send_u_recv,
            [normal(4, 2), SRC, DST],
            {"reduce_op": name},
            lambda x, *_, f=f: gathered(x[SRC], DST, 4, f),
        ),
        Case(
            f"send-edges-{name}",
            geometric.send_ue_recv,
            [normal(4, 2), normal(5), SRC, DST],
            {"message_op": "mul", "reduce_op": name, "out_size": 6},
            lambda x, y, *_, f=f: gathered(x[SRC] * y[:, None], DST, 6, f),
        ),
        Case(
            f"segment-{name}",
            getattr(geometric, f"segment_{name}"),
            [normal(5, 2), IDS],
            {},
            lambda x, _, f=f: gathered(x, IDS, 3, f),
        ),
    )
] + [
    Case(
        "send-uv",
        geometric.send_uv,
        [normal(4, 3, 1), normal(4, 2), SRC, DST],
        {"message_op": "sub"},
        lambda x, y, *_: x[SRC] - y[DST][:, None],
    )
]


@each(CASES)
def test_function(case):
    case.check()


def test_a_maximum_survives_saving(tmp_path):
    specs = [paddle.static.InputSpec([None]), paddle.static.InputSpec([None], "int64")]
    paddle.jit.save(paddle.jit.to_static(lambda x, ids: geometric.segment_max(x, ids), specs), str(tmp_path / "m"))
    assert paddle.jit.load(str(tmp_path / "m"))(-paddle.arange(1.0, 6.0), paddle.to_tensor(IDS)).tolist() == [-1, 0, -3]


def test_bad_input():
    with pytest.raises((IndexError, ValueError), match="send_u_recv"):
        geometric.send_u_recv(paddle.ones([2]), paddle.to_tensor([0]), paddle.to_tensor([2]))
    with pytest.raises(ValueError, match="each node"):
        geometric.sample_neighbors(ROW, COLPTR, paddle.to_tensor([5]))
    check_refusal(lambda: geometric.segment_sum(paddle.ones([3]), paddle.to_tensor([0, 0])), ValueError, "2 indices")


def test_samples_are_distinct_and_follow_the_weights():
    paddle.seed(0)
    weights = paddle.to_tensor([1.0, 1, 2, 4, 1, 1, 1, 1])
    drawn, _ = geometric.weighted_sample_neighbors(ROW, COLPTR, weights, paddle.zeros([4000], "int64"), 1)
    np.testing.assert_allclose(np.bincount(drawn.numpy())[1:] / 4000, [1 / 8, 1 / 8, 1 / 4, 1 / 2], atol=0.03)
    found, counts, edges = geometric.sample_neighbors(
        ROW, COLPTR, paddle.to_tensor([0, 2, 1]), 3, paddle.arange(8), True
    )
    assert (counts.tolist(), len(set(edges.tolist())), found.tolist()) == ([3, 0, 2], 5, ROW[edges].tolist())


def test_hops_expand_each_node_once():
    sources, targets, nodes, start = paddle.incubate.graph_khop_sampler(
        ROW, COLPTR, paddle.to_tensor([3]), [-1, -1, -1]
    )
    edges = sorted(zip(nodes[targets[:, 0]].tolist(), nodes[sources[:, 0]].tolist()))
    assert (edges, start.tolist()) == ([(0, 1), (0, 2), (0, 3), (0, 4), (1, 0), (1, 2), (3, 0), (4, 4)], [0])
