import ml_dtypes
import numpy as np
import pytest
from kernel_checks import every_target, generated

from yuloh.ops.matmul import gemm


@every_target
@pytest.mark.parametrize(("x_shape", "y_shape"), [((5, 70), (70, 33)), ((2, 3, 50, 1000), (3, 1000, 201))])
def test_products_round_their_weights_and_for_bfloat16_instructions_their_inputs(target, x_shape, y_shape):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(x_shape, np.float32)
    y = rng.standard_normal(y_shape, np.float32) * np.geomspace(1e-3, 1e3, y_shape[-1], dtype=np.float32)
    y[..., 7] = 0
    (out,), _ = generated(gemm, [x], target, [y], "bfloat16")
    unit = np.abs(y).max(-2, keepdims=True) * np.sqrt(y_shape[-2]) + 1e-30
    read = x.astype(ml_dtypes.bfloat16).astype(np.float32) if "bf16" in target.dots else x
    assert np.abs((out - read @ y.astype(ml_dtypes.bfloat16).astype(np.float64)) / unit).max() < 1e-5
    # Each weight is off by at most half of 1/127 of its column's largest, and the errors add like a random walk.
    (out,), _ = generated(gemm, [x], target, [y], "int8")
    assert 1e-4 < np.abs((out - x @ y.astype(np.float64)) / unit).max() < 2 / 127
