import numpy as np
import pytest
from kernel_checks import check, every_target

from yuloh.core import dtypes
from yuloh.devices.cpu import host
from yuloh.ops import elementwise as ew
from yuloh.ops.matmul import gemm

SIZES = [(1, 1, 1), (1, 700, 333), (1, 37, 4200), (4, 5, 3), (7, 1100, 130), (16, 64, 70)]


def layer(x, y, bias):
    return ew.maximum(gemm(ew.widened(x), ew.widened(y)) + bias, 0)


def check_layer(target, dtype, batch, m, k, n):
    rng = np.random.default_rng(0)
    x, y = [rng.standard_normal(shape).astype(dtype.numpy) for shape in [(*batch, m, k), (*batch, k, n)]]
    bias = rng.standard_normal((*batch, m, n)).astype(dtypes.accumulation_dtype(dtype).numpy) + 3
    for right in (y, np.ascontiguousarray(y.swapaxes(-1, -2)).swapaxes(-1, -2)):
        labels = check(layer, [x, right, bias], target, tolerance=1e-13 if dtype is dtypes.float64 else 2e-5)
        assert labels[-1].startswith("thin gemm")


@every_target
def test_few_rows_by_either_layout(target):
    for batch in [(), (3,)]:
        for sizes in SIZES:
            check_layer(target, dtypes.float32, batch, *sizes)


@pytest.mark.parametrize("dtype", [dtypes.bfloat16, dtypes.float16, dtypes.float64], ids=str)
def test_other_types(dtype):
    for sizes in SIZES:
        check_layer(host.target(), dtype, (), *sizes)


def test_heads_that_share_a_right_operand_read_it_once():
    rng = np.random.default_rng(1)
    x, y = rng.standard_normal((2, 3, 1, 64), np.float32), rng.standard_normal((2, 1, 64, 50), np.float32)
    assert check(gemm, [x, y], host.target()) == ["thin gemm 2x3x64x50"]
