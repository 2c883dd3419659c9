import math

import numpy as np
import pytest
from kernel_checks import check

import paddle
import paddle.nn.functional as F
from yuloh.devices.cpu import host
from yuloh.runtime import timeline


def scores(q, k):
    return paddle.matmul(q, k, transpose_y=True)


FOUND = {
    "plain": lambda q, k, v, mask: F.softmax(scores(q, k)) @ v,
    "scaled and masked": lambda q, k, v, mask: F.softmax(scores(q, k) * 0.3 + mask) @ v,
    "two masks": lambda q, k, v, mask: F.softmax(mask[0] + (scores(q, k) / 4 + mask)) @ v,
    "chosen": lambda q, k, v, mask: F.softmax(paddle.where(mask > 0, scores(q, k), -math.inf)) @ v,
    "blind gives NaN": lambda q, k, v, mask: F.softmax(scores(q, k) + mask[:, :1].clip(0).log()) @ v,
    "three axes": lambda q, k, v, mask: F.softmax(scores(q[0], k[0])) @ v[0],
}
LEFT = {
    "another axis": lambda q, k, v, mask: F.softmax(scores(q, k), -2) @ v,
    "weights returned": lambda q, k, v, mask: [(weights := F.softmax(scores(q, k))) @ v, weights],
    "mask scaled too": lambda q, k, v, mask: F.softmax((scores(q, k) + mask) * 0.3) @ v,
    "filled with a number": lambda q, k, v, mask: F.softmax(paddle.where(mask > 0, scores(q, k), -2.0)) @ v,
}


@pytest.mark.parametrize("name", [*FOUND, *LEFT])
@pytest.mark.parametrize("queries", [2, 61])
def test_spellings(name, queries):
    rng = np.random.default_rng(0)
    shapes = (2, 4, queries, 13), (2, 4, 61, 13), (2, 4, 61, 10), (queries, 61)
    labels = check((FOUND | LEFT)[name], [rng.standard_normal(shape, np.float32) for shape in shapes], host.target())
    assert any(label.startswith("attention") for label in labels) == (name in FOUND and queries > 2)


@pytest.mark.parametrize("mask", [lambda row: None, lambda row: row > 0, lambda row: row.clip(0).log()])
def test_a_saved_model_of_any_length_holds_no_scores(mask, tmp_path):
    def attend(x):
        return F.scaled_dot_product_attention(x, x, x, mask(x[0, :, 0, 0]), is_causal=True)

    paddle.jit.save(attend, str(tmp_path / "model"), [paddle.static.InputSpec([1, None, 2, 13])])
    predictor = paddle.inference.create_predictor(paddle.inference.Config(str(tmp_path), "model"))
    x, events = paddle.randn([1, 317, 2, 13]), []
    timeline.listen(events)
    try:
        (out,) = predictor.run([x])
    finally:
        timeline.stop_listening(events)
    np.testing.assert_allclose(out.numpy(), attend(x.astype("float64")).numpy(), atol=1e-5)
    assert [event.label for event in events if "317, 317" in event.label or "317x317" in event.label] == [
        "attention 2x317x317x26"
    ]


@pytest.mark.parametrize("queries", [1, 61])
@pytest.mark.parametrize("axis", [1, 2], ids=["in turn", "in a row"])
def test_key_heads_that_are_repeated_in_a_row_are_not_copied(queries, axis):
    def function(q, k, v):
        shape = [2, 3, 2, 61, -1] if axis == 1 else [2, 2, 3, 61, -1]
        k, v = (x.unsqueeze(axis).expand(shape).flatten(1, 2) for x in (k, v))
        return F.softmax(scores(q, k)) @ v

    rng = np.random.default_rng(0)
    shapes = (2, 6, queries, 13), (2, 2, 61, 13), (2, 2, 61, 10)
    labels = check(function, [rng.standard_normal(shape, np.float32) for shape in shapes], host.target())
    assert any(label.startswith("copy (2, ") and "61, 1" in label for label in labels) == (axis == 1)
