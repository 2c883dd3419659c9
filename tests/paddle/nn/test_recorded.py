"""Functions and layers give real Paddle's results and gradients."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest

CASES = runpy.run_path(str(Path(__file__).with_name("recorded_cases.py")))
RECORDED = json.loads(CASES["RECORD"].read_text())


def assert_digests(seen, wanted):
    assert [shape for shape, *_ in seen] == [shape for shape, *_ in wanted]
    for position, ((_, *sums), (_, *expected)) in enumerate(zip(seen, wanted)):
        np.testing.assert_allclose(sums, expected, atol=1e-4 * expected[1] + 1e-4, err_msg=f"tensor {position}")


@pytest.mark.parametrize("call", CASES["CALLS"])
def test_eager(call):
    assert_digests(CASES["observe"](call), RECORDED[call])
