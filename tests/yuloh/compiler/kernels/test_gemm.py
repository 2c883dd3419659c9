import numpy as np
import pytest
from kernel_checks import check, every_target, generated, scrambled

from yuloh.devices.cpu import host
from yuloh.ops import elementwise as ew
from yuloh.ops.matmul import gemm


@every_target
@pytest.mark.parametrize("constant", [False, True])
def test_ragged_products(target, constant):
    rng = np.random.default_rng(0)
    for _ in range(40):
        m, k, n = (
            int(rng.choice([1, 2, 7, 24, 65, 130, 401, 1000], p=[0.1] + [0.15] * 5 + [0.1, 0.05])) for _ in "mkn"
        )
        left, right = [((), ()), ((3,), ()), ((2, 3), (2, 3)), ((2, 1), (3,)), ((), (2,))][rng.integers(5)]
        x, y = scrambled(rng, *left, m, k), scrambled(rng, *right, k, n)
        check(gemm, [x] if constant else [x, y], target, [y] if constant else [])


@every_target
def test_bias_activation_and_residual_run_inside_the_product(target):
    rng = np.random.default_rng(1)
    for batch, m, k, n in [((), 50, 900, 37), ((3,), 1, 5, 70), ((2, 2), 29, 16, 1)]:
        shapes = (*batch, m, k), (*batch, k, n), (n,), (*batch, m, n)
        arrays = [rng.standard_normal(shape, np.float32) for shape in shapes]
        labels = check(lambda x, y, bias, skip: ew.maximum(gemm(x, y) + bias, 0) + skip, arrays, target)
        assert len(labels) == 1


@every_target
def test_a_bias_and_bounds_keep_nan_and_apply_once_to_a_deep_product(target):
    rng = np.random.default_rng(3)
    x, y, bias = [rng.standard_normal(shape, np.float32) for shape in [(2, 31, 900), (2, 900, 45), (45,)]]
    x[0, 3, 5] = np.nan
    for finish in (lambda z: z, lambda z: ew.maximum(z, 0), lambda z: ew.minimum(ew.maximum(z, -20), 6)):
        check(lambda x, y, bias, finish=finish: finish(gemm(x, y) + bias), [x, y, bias], target, tolerance=5e-5)


def test_the_bare_product_survives_its_epilogue():
    def both(x, y):
        product = gemm(x, y)
        return product, product > 0, ew.tanh(product * 0.1)

    rng = np.random.default_rng(2)
    check(both, [scrambled(rng, 33, 20), scrambled(rng, 20, 19)], host.target())


def test_subnormals_are_flushed_only_inside_the_product():
    tiny = np.full((8, 8), 1e-40, np.float32)
    (out,), _ = generated(gemm, [tiny, np.ones((8, 8), np.float32)], host.target())
    assert not out.any()
    assert (tiny * np.float32(2)).all()


@every_target
def test_float64_keeps_its_digits_and_its_subnormals(target):
    rng = np.random.default_rng(4)
    for m, k, n in [(31, 801, 45), (3, 50, 7)]:
        x, y, bias = [rng.standard_normal(shape) for shape in [(m, k), (k, n), (n,)]]
        for operands in ([x, y], [np.asfortranarray(x), np.asfortranarray(y)]):
            check(lambda x, y, bias: gemm(x, y) + bias, [*operands, bias], target, tolerance=1e-14)
        (out,), _ = generated(gemm, [np.full((m, k), 2.0**-1060), np.ones((k, n))], target)
        assert (out == k * 2.0**-1060).all()


def test_one_column_is_a_sum_that_fuses_with_its_rows():
    rng = np.random.default_rng(9)
    for left, right in [((3, 50, 70), (70, 1)), ((50, 70), (3, 70, 1))]:
        labels = check(lambda x, y: gemm(x * x, y), [scrambled(rng, *left), scrambled(rng, *right)], host.target())
        assert not any("gemm" in label for label in labels)
