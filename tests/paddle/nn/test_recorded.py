"""Functions and layers give real Paddle's results and gradients."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest

import paddle

CASES = runpy.run_path(str(Path(__file__).with_name("recorded_cases.py")))
RECORDED = json.loads(CASES["RECORD"].read_text())


def assert_digests(seen, wanted):
    assert [shape for shape, *_ in seen] == [shape for shape, *_ in wanted]
    for position, ((_, *sums), (_, *expected)) in enumerate(zip(seen, wanted)):
        np.testing.assert_allclose(sums, expected, atol=1e-4 * expected[1] + 1e-4, err_msg=f"tensor {position}")


@pytest.mark.parametrize("call", CASES["CALLS"])
def test_eager(call):
    assert_digests(CASES["observe"](call), RECORDED[call])


# The layers are left out, as their weights are set before a startup program could run.
@pytest.mark.parametrize("call", [call for call in CASES["CALLS"] if "filled" not in call])
def test_static(call):
    paddle.enable_static()
    with paddle.static.program_guard(paddle.static.Program()):
        results, total, inputs = CASES["evaluate"](call)
        grads = [None] * len(inputs) if total is None else paddle.static.gradients(total, inputs)
        fetches = results + [x * 0 if grad is None else grad for x, grad in zip(inputs, grads)]
        assert_digests(list(map(CASES["digest"], paddle.static.Executor().run(fetch_list=fetches))), RECORDED[call])
