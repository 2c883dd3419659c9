"""The rows of the op tables, on the device."""

import json
import os
import runpy
from pathlib import Path

import numpy as np
import pytest
from op_cases import each

import paddle
from paddle import testing
from yuloh.core import plugins

pytestmark = [pytest.mark.usefixtures("gpu"), pytest.mark.filterwarnings("ignore:gpu has no kernel")]

TABLES = Path(__file__).parents[3] / "paddle"
FILES = ["tensor/test_elementwise_functions.py", "tensor/test_array_functions.py", "test_linalg.py"]
CASES = [case for name in FILES for case in runpy.run_path(str(TABLES / name))["CASES"]]
LAYERS = runpy.run_path(str(TABLES / "nn/recorded_cases.py"))
RECORDED = json.loads(LAYERS["RECORD"].read_text())
needs_gpu = pytest.mark.skipif(
    bool(plugins.cuda_problem()) and not os.environ.get("YULOH_SLOW_TESTS"),
    reason="OpenCL compiles these slowly; set YULOH_SLOW_TESTS=1",
)


@each(CASES)
def test_values(case):
    testing.check_output(case.call, case.inputs, case.want(*case.inputs), modes=["static"], place="gpu")


@needs_gpu
@each([case for case in CASES if case.order and any(x.dtype.kind in "fc" for x in case.inputs)])
def test_gradients(case):
    testing.check_gradients(case.call, case.inputs, modes=["eager"], place="gpu")


@needs_gpu
@pytest.mark.parametrize("call", LAYERS["CALLS"])
def test_layers_give_real_paddles_results_and_gradients(call):
    with paddle.device_guard("gpu"):
        seen = LAYERS["observe"](call)
    for (shape, *sums), (wanted_shape, *expected) in zip(seen, RECORDED[call], strict=True):
        assert shape == wanted_shape
        np.testing.assert_allclose(sums, expected, atol=1e-4 * expected[1] + 1e-4)
