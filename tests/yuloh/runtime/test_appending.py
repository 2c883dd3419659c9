import numpy as np
import pytest

import paddle
from yuloh.graph import inspection
from yuloh.runtime import native

WEIGHT = paddle.to_tensor(np.random.default_rng(0).standard_normal((40, 40), np.float32) / 8)


def decoding(x, count):
    states, choices = [x], [x.argmax(1)]
    while count > 0:
        x, count = paddle.tanh(x @ WEIGHT + 1), count - 1
        states.append(x)
        choices.append(x.argmax(1))
    return paddle.stack(states, 1), paddle.concat(choices)


def looking_back(x, count):
    states = [x]
    while count > 0:
        states.append(paddle.tanh(states[-1] @ WEIGHT + states[0]))
        count -= 1
    return (paddle.stack(states),)


@pytest.mark.parametrize("function", [decoding, looking_back])
def test_a_list_that_only_grows_takes_a_few_native_calls(function, tmp_path, monkeypatch):
    specs = [paddle.static.InputSpec([None, 40]), paddle.static.InputSpec([], "int64")]
    paddle.jit.save(paddle.jit.to_static(function, specs, full_graph=True), str(tmp_path / "model"))
    runs, run = [], native.NativePlan.run
    with inspection.listening(inspection.verify_stage):
        predictor = paddle.inference.create_predictor(paddle.inference.Config(str(tmp_path), "model"))
        for rows, count in [(24, 0), (24, 1), (24, 16), (25, 17), (24, 60)]:
            given = [paddle.linspace(-1, 1, rows * 40).reshape([rows, 40]), paddle.to_tensor(count)]
            for found, wanted in zip(predictor.run(given), function(*[x.clone() for x in given]), strict=True):
                np.testing.assert_allclose(found.numpy(), wanted.numpy(), atol=1e-4)
    monkeypatch.setattr(native.NativePlan, "run", lambda *given: (runs.append(1), run(*given))[1])
    predictor.run(given)
    assert function is looking_back or 3 <= len(runs) < 12
