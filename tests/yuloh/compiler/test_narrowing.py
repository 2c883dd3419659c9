import numpy as np
import pytest
from kernel_checks import every_dot, generated, reference, scrambled

from yuloh.core import dtypes
from yuloh.devices.cpu import host
from yuloh.ops import elementwise as ew
from yuloh.ops.conv import conv, conv_by_input, conv_by_weight
from yuloh.ops.matmul import gemm, linear, matmul

BF16, F16, F32, F64, I8 = dtypes.bfloat16, dtypes.float16, dtypes.float32, dtypes.float64, dtypes.int8


def sample(rng, dtype, *shape):
    if dtype is I8:
        return rng.integers(-128, 128, shape, np.int8)
    return rng.standard_normal(shape).astype(dtype.numpy)


def check_widened(function, arrays, target, constants=()):
    """`function` gets narrow operands as float32. Returns the labels."""
    wide, tolerance = (F64, 1e-13) if arrays[0].dtype == np.float64 else (F32, 2e-5)
    (got,), labels = generated(lambda *xs: function(*[ew.to(x, wide) for x in xs]), arrays, target, constants)
    (want,) = reference(function, [x.astype("float64") for x in (*arrays, *constants)])
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * np.abs(want).max(), err_msg=str(labels))
    assert None not in labels
    return labels


@every_dot
@pytest.mark.parametrize("types", [(BF16, BF16), (I8, I8)], ids=str)
def test_products_of_narrow_numbers_in_every_layout(target, types):
    rng = np.random.default_rng(0)
    for m, k, n in [(53, 1601, 45), (29, 3, 45), (30, 64, 48)]:
        x, y = sample(rng, types[0], 2, m, k), sample(rng, types[1], 2, k, n)
        turned = [np.ascontiguousarray(each.swapaxes(1, 2)).swapaxes(1, 2) for each in (x, y)]
        assert len(check_widened(gemm, [x, y], target)) == 1
        assert len(check_widened(gemm, turned, target)) == 1


@pytest.mark.parametrize("types", [(F16, F16), (F32, BF16), (BF16, I8), (BF16, BF16)], ids=str)
@pytest.mark.parametrize("is_constant", [False, True])
def test_ragged_products_of_mixed_types(types, is_constant):
    rng = np.random.default_rng(1)
    for _ in range(12):
        m, k, n = (int(rng.choice([1, 7, 24, 131, 800])) for _ in "mkn")
        x, y = scrambled(rng, 2, m, k, dtype=types[0].numpy), scrambled(rng, k, n, dtype=types[1].numpy)
        check_widened(gemm, [x] if is_constant else [x, y], host.target(), [y] if is_constant else [])


@every_dot
def test_an_odd_depth_is_padded_with_zeros_and_not_with_its_neighbours(target):
    x, y = np.ones((30, 10), BF16.numpy), np.ones((10, 48), BF16.numpy)
    x[:, 8:], y[9:] = np.inf, np.nan
    (got,), _ = generated(lambda x, y: gemm(ew.widened(x), ew.widened(y)), [x[:, :9], y[:9]], target)
    assert np.isposinf(got).all()


@pytest.mark.parametrize("rows", [1, 40])
def test_a_half_precision_layer_makes_no_copy_of_its_weight(rows):
    rng = np.random.default_rng(2)
    x, weight, bias = [sample(rng, BF16, *shape) for shape in [(rows, 300), (300, 200), (200,)]]
    want = (x.astype("float64") @ weight.astype("float64") + bias.astype("float64")).astype(BF16.numpy)

    def tied(x, weight, bias):
        return matmul(x, weight, transpose_x=False, transpose_y=True)

    (got,), labels = generated(linear, [x, weight, bias], host.target())
    np.testing.assert_allclose(got.astype("float64"), want.astype("float64"), rtol=2**-7, atol=1e-4)
    labels += generated(tied, [x, weight.T.copy(), bias], host.target())[1]
    assert all("gemm" in label or label.endswith(("(1, 300)", "(200,)")) for label in labels), labels
    assert got.dtype == BF16.numpy


@pytest.mark.parametrize("dtype", [BF16, I8, F64], ids=str)
@pytest.mark.parametrize(
    ("inputs", "outputs", "window", "step", "groups"),
    [(3, 24, 3, 2, 1), (9, 24, 3, 1, 1), (48, 48, 3, 1, 1), (24, 24, 3, 1, 24), (24, 48, 2, 2, 1), (48, 48, 1, 1, 2)],
)
def test_convolutions_and_their_gradients(dtype, inputs, outputs, window, step, groups):
    rng, target, pad = np.random.default_rng(3), host.target(), (window - 1) // 2
    how = {"strides": (step, step), "pads": ((pad, pad),) * 2, "dilations": (1, 1), "groups": groups}
    x, weight = sample(rng, dtype, 2, inputs, 20, 20), sample(rng, dtype, outputs, inputs // groups, window, window)
    grad = sample(rng, dtype, 2, outputs, 20 // step, 20 // step)
    check_widened(lambda x, weight: conv(x, weight, **how), [x, weight], target)
    check_widened(lambda x, weight: conv(x, weight, **how), [x], target, [weight])
    check_widened(lambda grad, weight: conv_by_input(grad, weight, sizes=(20, 20), **how), [grad, weight], target)
    check_widened(lambda x, grad: conv_by_weight(x, grad, window=(window, window), **how), [x, grad], target)
