import numpy as np
import pytest

import paddle
import paddle.nn.functional as F
from yuloh.core.mutation import read_sizes
from yuloh.core.spec import Spec
from yuloh.formats import pd_ops
from yuloh.graph import control_ops, inspection
from yuloh.graph.builder import trace
from yuloh.graph.control_flow import while_loop
from yuloh.graph.control_ops import while_
from yuloh.ops.matmul import matmul
from yuloh.runtime import native
from yuloh.runtime.executable import Executable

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
    """`sort` has no kernel, so Python takes the jumps."""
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


def choosing(x, count):
    """It looks up what it chose, and fills a table, of which it reads the old rows before and after each write."""
    table, place = x * 2, count * 0
    while place < count:
        x = x * 0.5 + F.embedding((x @ WEIGHT).argmax(1), TABLE) + F.one_hot(x.argmin(1), 40)
        before = table[place + 1] * 3
        table[place + 1] = table[place] + x[place]
        x, place = x + before, place + 1
    return table + x


@pytest.mark.parametrize(
    ("function", "parts"),
    [(recurrent, {"_Stretch"}), (nested, {"_Stretch"}), (choosing, {"_Stretch"}), (greedy, None), (growing, None)],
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


def looping(body, *specs):
    """An executable of `while place < count: state = body(place, *state)`, and its count of stages."""

    def function(count, *state):
        return while_loop(lambda at, *_: at < count, lambda at, *rest: (at + 1, *body(at, *rest)), [count * 0, *state])

    executable = Executable(trace(function, [Spec((), paddle.int64), *specs]), frozen=True)
    return executable, len(executable._on_host.stages)


def test_a_bad_index_stops_a_native_loop_with_its_error():
    executable, _ = looping(lambda at, x: [x @ WEIGHT + F.embedding(at * 10, TABLE)], Spec((24, 40), paddle.float32))
    x = paddle.zeros([24, 40])
    with pytest.raises(IndexError, match="id 40 is outside"):
        executable.run([paddle.to_tensor(10**12), x])
    np.testing.assert_array_equal(executable.run([paddle.to_tensor(1), x])[1].numpy()[5], TABLE.numpy()[0])


def test_a_stored_slice_at_the_counter_keeps_the_loop_in_one_plan():
    """As Paddle exports `x[:, i - 2] = x[:, i % 30] + 1`. It passes over a write that is out of range."""

    def body(at, x):
        (source,), (target,) = read_sizes(paddle.minimum(at, at * 0 + 29)), read_sizes(at)
        column = pd_ops.cut(x, (1,), (source,), (source + 1,), (1,), (1,))
        return [pd_ops.set_slice(x, column + 1, (target - 2,), (target - 1,), (1,), (1,), (1,), ())]

    executable, stages = looping(body, Spec((20, 30), paddle.float32))
    wanted = RNG.standard_normal((20, 30), np.float32)
    _, found = executable.run([paddle.to_tensor(35), paddle.to_tensor(wanted)])
    for i in range(32):
        wanted[:, i - 2] = wanted[:, min(i, 29)] + 1
    np.testing.assert_array_equal(found.numpy(), wanted)
    assert stages == 1
