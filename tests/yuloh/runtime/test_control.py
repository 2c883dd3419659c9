import numpy as np
import pytest

import paddle
import paddle.nn.functional as F
from yuloh.graph import control_ops, inspection
from yuloh.graph.control_ops import while_
from yuloh.ops.matmul import matmul
from yuloh.runtime import native

RNG = np.random.default_rng(0)
WEIGHT = paddle.to_tensor(RNG.standard_normal((40, 40), np.float32) / 8)
TABLE = paddle.to_tensor(RNG.standard_normal((40, 40), np.float32))


def recurrent(x, count):
    """The state is read by the epilogue of the product that replaces it, and two values change places."""
    a, b, state, keys = x, x * 2, x + 1, x * 0.1
    while count > 0:
        state = state * 0.5 + paddle.tanh(a) @ WEIGHT
        a, b, count = b, a + keys @ WEIGHT @ WEIGHT, count - 1
    return state + a - 2 * b


def nested(x, count):
    keys = paddle.exp(x * 0.1)
    while count > 0:
        inner = count
        while inner > 1:
            x, inner = F.softmax(x @ WEIGHT) + keys, inner - 2
        if count > 2:  # noqa: SIM108
            x = x - keys
        else:
            x = paddle.sin(x)
        count -= 1
    return x


def greedy(x, count):
    """`argmax` has no kernel, so Python takes the jumps."""
    while count > 0:
        x = x * 0.5 + F.embedding((x @ WEIGHT).argmax(1), TABLE)
        if count > 2:
            x = paddle.sort(x)
        count -= 1
    return x


def growing(x, count):
    rows, place = x[:1], count * 0
    while place < count:
        rows = paddle.concat([rows, paddle.tanh(rows.sum(0, keepdim=True) @ WEIGHT) + x[place]])
        place += 1
    return rows


@pytest.mark.parametrize(
    ("function", "parts"), [(recurrent, {"_Stretch"}), (nested, {"_Stretch"}), (greedy, None), (growing, None)]
)
def test_a_saved_loop_runs_as_plans(function, parts, tmp_path, monkeypatch):
    specs = [paddle.static.InputSpec([None, 40]), paddle.static.InputSpec([], "int64")]
    paddle.jit.save(paddle.jit.to_static(function, specs, full_graph=True), str(tmp_path / "model"))
    predictor = paddle.inference.create_predictor(paddle.inference.Config(str(tmp_path), "model"))
    seen, cut = set(), native._parts
    monkeypatch.setattr(native, "_parts", lambda steps: (seen.update(map(type, cut(steps))), cut(steps))[1])
    monkeypatch.setattr(control_ops, "replay", None)
    for rows, count in [(24, 5), (24, 0), (24, 1), *[(rows, 4) for rows in range(25, 32)]]:
        given = [paddle.to_tensor(RNG.standard_normal((rows, 40), np.float32)), paddle.to_tensor(count)]
        with inspection.listening(inspection.verify_stage):
            (out,) = predictor.run(given)
        np.testing.assert_allclose(out.numpy(), function(*[x.clone() for x in given]).numpy(), atol=2e-5)
    assert parts is None or {kind.__name__ for kind in seen} == parts


def test_a_product_that_never_changes_leaves_the_loop(tmp_path):
    specs, stages = [paddle.static.InputSpec([None, 40]), paddle.static.InputSpec([], "int64")], {}
    paddle.jit.save(paddle.jit.to_static(recurrent, specs, full_graph=True), str(tmp_path / "model"))
    with inspection.listening(stages.__setitem__):
        paddle.inference.create_predictor(paddle.inference.Config(str(tmp_path), "model"))
    *before, loop = [x for x in stages["hoist invariants (hoist_products x1)"].nodes if x.op in (matmul, while_)]
    assert len(before) == 2 and sum(x.op is matmul for x in loop.attrs["regions"][0].graph.nodes) == 1
