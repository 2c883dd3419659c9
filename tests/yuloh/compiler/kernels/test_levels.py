import numpy as np
import pytest
from kernel_checks import every_target, generated

from yuloh.core import dtypes
from yuloh.devices.cpu import host
from yuloh.ops.quantize import quantized_gemm


def packed(levels, bits):
    """Built from the description in `quantized_gemm`."""
    (depth, columns), n = levels.shape, 16 // bits
    raised = (levels + (1 << bits - 1)).reshape(depth // 64, 8 // n, n, 8, columns // n, n)
    words = sum(raised[:, :, j] << bits * j for j in range(n)).transpose(3, 0, 4, 1, 2)
    return np.ascontiguousarray(words, "<u2").view(np.int8).reshape(-1, depth)


def check_product(target, bits, dtype, rows, depth, columns, groups):
    rng = np.random.default_rng(0)
    levels = rng.integers(-(1 << bits - 1), 1 << bits - 1, (depth, columns))
    # Powers of two keep each weight exact in a half type.
    scales = (2.0 ** rng.integers(-6, 0, (groups, columns))).astype(dtype.numpy)
    x = rng.standard_normal((rows, depth)).astype(dtype.numpy)
    want = x.astype("float64") @ (levels * np.repeat(scales.astype("float64"), depth // groups, 0))
    (got,), labels = generated(lambda *xs: quantized_gemm(*xs, bits=bits), [x, packed(levels, bits), scales], target)
    np.testing.assert_allclose(got, want, rtol=0, atol=2e-5 * np.abs(want).max())
    assert "gemm" in labels[-1]
    assert len(labels) == 1 + (dtype.is_narrow and rows <= 16)


@every_target
@pytest.mark.parametrize("bits", [8, 4])
def test_products_with_scales_by_column_or_by_group(target, bits):
    for sizes in [(1, 64, 4, 1), (1, 1152, 108, 9), (7, 256, 44, 4), (30, 64, 44, 1), (30, 1152, 44, 18)]:
        check_product(target, bits, dtypes.float32, *sizes)


@pytest.mark.parametrize("dtype", [dtypes.bfloat16, dtypes.float16], ids=str)
@pytest.mark.parametrize("bits", [8, 4])
def test_half_precision_inputs_and_scales(dtype, bits):
    for sizes in [(1, 256, 44, 2), (30, 1664, 44, 13)]:
        check_product(host.target()._replace(dots=("bf16",)), bits, dtype, *sizes)
