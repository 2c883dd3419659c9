"""Long sums do not drift, and a product overflows or vanishes only if its result does."""

import math
from fractions import Fraction

import numpy as np
import pytest

import paddle
from paddle.nn import functional as F


@pytest.mark.parametrize("shape", [(16_001,), (300_007,), (100_003, 3)])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-7), ("float64", 3e-16), ("complex64", 1e-7)])
def test_a_running_sum(shape, dtype, tolerance):
    steps = np.full(shape, 0.1, dtype)
    wanted = (steps.T.astype(np.result_type(dtype, "float64")) * np.arange(1, len(steps) + 1)).T
    np.testing.assert_allclose(paddle.cumsum(paddle.to_tensor(steps), 0), wanted, tolerance)


@pytest.mark.parametrize("size", [4, 20_000])
def test_a_running_sum_keeps_an_infinity(size):
    x = paddle.ones([size], "float64")
    x[2] = math.inf
    assert x.cumsum()[:4].tolist() == [1, 2, math.inf, math.inf]


@pytest.mark.parametrize(("count", "width"), [(8000, 1), (8000, 2), (200_000, 1), (50_000, 3), (20_000, 32)])
def test_many_terms_in_one_place(count, width):
    ids, terms = paddle.ones([count], "int64"), paddle.full([count, width], 0.1)
    table = paddle.zeros([3, width], requires_grad=True)
    for found in (
        paddle.index_add(table, ids, 0, terms),
        paddle.scatter_nd_add(table, ids[:, None], terms),
        paddle.put_along_axis(table, ids[:, None].expand_as(terms), terms, 0, "add"),
        paddle.grad(F.embedding(ids, table), table, terms)[0],
        paddle.grad(table[ids], table, terms)[0],
        paddle.geometric.segment_sum(terms, ids),
    ):
        np.testing.assert_allclose(found[:2], [[0] * width, [count * 0.1] * width], 1e-6)


@pytest.mark.parametrize("rows", [1, 5000])
@pytest.mark.parametrize(("dtype", "far"), [("float32", 1e28), ("float64", 1e200)])
@pytest.mark.parametrize(
    "powers", [(-1, 0, -1, 0), (1, 1, 0, 0), (1, 1, -1, -1), (-1, -1, 1, 0), (1, 0, None, 1), (None, 1, None, 0)]
)
def test_a_product_and_its_slopes(rows, dtype, far, powers):
    def rounded(factors):
        exact = math.prod(map(Fraction, factors))
        return float(exact) if abs(exact) < float(np.finfo(dtype).max) else math.inf

    row = np.array([0 if power is None else (1.25 + i) * far**power for i, power in enumerate(powers)], dtype).tolist()
    x, floor = paddle.to_tensor([row] * rows, dtype, stop_gradient=False), np.finfo(dtype).tiny
    np.testing.assert_allclose(x.prod(1)[0], rounded(row), 1e-6, floor)
    np.testing.assert_allclose(x.T.contiguous().prod(0)[-1], rounded(row), 1e-6, floor)
    np.testing.assert_allclose(x.cumprod(1)[0], [rounded(row[: i + 1]) for i in range(4)], 1e-6, floor)
    slopes = [rounded(row[:i] + row[i + 1 :]) for i in range(4)]
    np.testing.assert_allclose(paddle.grad(x.prod(1).sum(), x)[0][0], slopes, 1e-6, floor)


@pytest.mark.parametrize("count", [2000, 50_001])
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
def test_long_products_in_any_order(count, dtype):
    for factors in (np.tile([8, 0.125], count), np.repeat([0.125, 8], count)):
        assert paddle.to_tensor(np.append(factors, -3), dtype).prod().item() == -3


def test_products_over_several_axes():
    x = np.random.default_rng(0).uniform(0.9, 1.1, (6, 50, 7, 9)).astype("float32")
    for axes in [(0,), (1, 2), (0, 2), (1, 3), (3,), (0, 1, 2, 3)]:
        found = paddle.to_tensor(x).transpose([0, 1, 3, 2]).prod(axes)
        np.testing.assert_allclose(found, x.transpose(0, 1, 3, 2).prod(axes, "float64"), 1e-6)


@pytest.mark.parametrize("name", ["sum", "mean", "prod"])
@pytest.mark.parametrize("shape", [(0,), (3, 0, 5), (4, 0, 0)])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_reductions_of_nothing(name, shape):
    for axis in (None, *range(len(shape))):
        x = paddle.zeros(shape, requires_grad=True)
        out = getattr(x, name)(axis)
        np.testing.assert_array_equal(out, getattr(np, name)(np.zeros(shape, "float32"), axis), strict=True)
        assert tuple(paddle.grad(out.sum(), x)[0].shape) == shape
