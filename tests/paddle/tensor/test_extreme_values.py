"""float32 values and slopes over the whole range, against their formulas in float64. All modes share these."""

import numpy as np
import pytest
from scipy import special, stats

import paddle
from paddle import testing

SIZES = [1e-38, 1e-30, 1e-20, 1e-10, 1e-5, 1e-3, 0.1, 0.5, 1 - 1e-4, 1 - 6e-8, 1, 1 + 1.2e-7, 1.0001, 2.5, 9, 20, 50]
SIZES += [88, 100, 1e3, 1e5, 1e10, 1e19, 1e20, 1e30, 3e38, np.inf]
X = np.array([0, np.nan, *SIZES, *np.negative(SIZES)], "float32")


def pair(x, other):
    return paddle.stack([paddle.full_like(x, other), x], 1)


def near(x, limit, value):
    """NaN, which is not compared, where float32 cannot hold the steps on the way."""
    return np.where(abs(x) < limit, value, np.nan)


# By name: the value and the slope, and then the call, unless the name is that of a function.
TABLE = {
    "acos": (np.arccos, lambda x: -((1 - x * x) ** -0.5)),
    "acosh": (np.arccosh, lambda x: (x * x - 1) ** -0.5),
    "asin": (np.arcsin, lambda x: (1 - x * x) ** -0.5),
    "asinh": (np.arcsinh, lambda x: 1 / np.hypot(1, x)),
    "atan": (np.arctan, lambda x: 1 / (1 + x * x)),
    "atanh": (np.arctanh, lambda x: 1 / (1 - x * x)),
    "cos": (np.cos, lambda x: -np.sin(x)),
    "cosh": (np.cosh, np.sinh),
    "erf": (special.erf, lambda x: 2 / np.pi**0.5 * np.exp(-x * x)),
    "erfinv": (special.erfinv, lambda x: np.pi**0.5 / 2 * np.exp(special.erfinv(x) ** 2)),
    "exp": (np.exp, np.exp),
    "expm1": (np.expm1, np.exp),
    "i0": (special.i0, special.i1),
    "i0e": (special.i0e, lambda x: near(x, 1e9, special.i1e(x) - np.sign(x) * special.i0e(x))),
    "i1": (special.i1, lambda x: special.ivp(1, x)),
    "lgamma": (special.gammaln, special.digamma),
    "log": (np.log, np.reciprocal),
    "log10": (np.log10, lambda x: 1 / x / np.log(10)),
    "log1p": (np.log1p, lambda x: 1 / (1 + x)),
    "logit-eps": (
        lambda x: special.logit(np.clip(x, 1e-9, 1 - 1e-9)),
        lambda x: np.where((x > 1e-9) & (x < 1), 1 / (x * (1 - x)), 0),
        lambda x: x.logit(1e-9),
    ),
    "logit": (special.logit, lambda x: 1 / (x * (1 - x))),
    "reciprocal": (np.reciprocal, lambda x: -1 / x / x),
    "rsqrt": (lambda x: 1 / np.sqrt(x), lambda x: -0.5 * x**-1.5),
    "sigmoid": (special.expit, lambda x: special.expit(x) * special.expit(-x)),
    "sin": (np.sin, np.cos),
    "sinc": (np.sinc, lambda x: -np.pi * special.spherical_jn(1, np.pi * abs(x)) * np.sign(x)),
    "sinh": (np.sinh, np.cosh),
    "sqrt": (np.sqrt, lambda x: 0.5 / np.sqrt(x)),
    "tan": (np.tan, lambda x: np.cos(x) ** -2),
    "tanh": (np.tanh, lambda x: np.cosh(x) ** -2),
    "round": (lambda x: np.round(x, 3), np.zeros_like, lambda x: x.round(3)),
    "pow": (lambda x: x**-2, lambda x: -2 * x**-3, lambda x: x**-2),
    "atan2": (lambda x: np.arctan2(x, 1e-30), lambda x: 1e-30 / (x * x + 1e-60), lambda x: x.atan2(1e-30)),
    "hypot": (lambda x: np.hypot(x, 1e30), lambda x: x / np.hypot(x, 1e30), lambda x: x.hypot(x.new_full([], 1e30))),
    "ldexp": (lambda x: np.ldexp(x, 200), lambda x: x * np.nan, lambda x: x.ldexp(x.new_full([], 200))),
    "lerp": (lambda x: 0 * x + 1, np.zeros_like, lambda x: x.lerp(x.new_ones([]), 1.0)),
    "logaddexp": (lambda x: np.logaddexp(0, x), special.expit, lambda x: x.logaddexp(0.0)),
    "logsumexp": (lambda x: np.logaddexp(0, x), special.expit, lambda x: pair(x, 0).logsumexp(1)),
    "logcumsumexp": (lambda x: np.logaddexp(0, x), special.expit, lambda x: pair(x, 0).logcumsumexp(1)[:, 1]),
    "gammainc": (
        lambda x: special.gammainc(1e5, abs(x)),
        lambda x: stats.gamma.pdf(abs(x), 1e5) * np.sign(x),
        lambda x: paddle.gammainc(x.new_full([], 1e5), abs(x)),
    ),
    "norm-negative": (
        abs,
        lambda x: np.sign(x) * near(1 / x, 1e31, near(x, 1e31, 1)),
        lambda x: x[:, None].norm(-20, 1),
    ),
    "norm": (abs, lambda x: near(x, 1e31, np.sign(x)), lambda x: pair(x, 0).norm(20, 1)),
}
# These subtract from 1 on the way, so they are right to a step of that.
ABSOLUTE = {"sigmoid", "tanh", "sinc", "logsumexp"}


@pytest.mark.parametrize("copies", [1, 300], ids=["numpy", "generated"])
@pytest.mark.parametrize("name", TABLE)
def test_value_and_slope(name, copies):
    value, slope, function = (*TABLE[name], getattr(paddle, name, None))[:3]
    x = paddle.to_tensor(np.tile(X, copies), stop_gradient=False)
    y = function(x)
    with np.errstate(all="ignore"):
        values, slopes = (formula(X.astype("float64")).astype("float32") for formula in (value, slope))
    smooth = np.isfinite(X) & np.isfinite(values) & ~np.isnan(slopes)
    for found, wanted, known in ((y, values, ~np.isnan(values)), (paddle.grad(y, x)[0], slopes, smooth)):
        np.testing.assert_allclose(
            found.numpy()[: len(X)][known], wanted[known], 1e-4, 2e-7 if name in ABSOLUTE else 1e-37
        )


def test_the_spread_of_equal_numbers_has_a_zero_gradient():
    x = paddle.ones([3], requires_grad=True)
    assert paddle.grad(x.std(), x)[0].tolist() == [0, 0, 0]


BIG, NAN, INF = 2**40 + 1, np.nan, np.inf
# The call, the type and values of its operands, and the true result.
EDGES = {
    "pow": (lambda x: x.pow(2.0), "int64", [[100001]], [10000200001]),
    "pow-root": (lambda x: x.pow(0.5), "int64", [[16777217**2]], [16777217]),
    "scale": (lambda x: x.scale(0.5, 1), "int64", [[2 * BIG]], [BIG + 1]),
    "scale-tensor": (lambda x, y: x.scale(y, 1.0), "int64", [[BIG], 2**20], [BIG * 2**20 + 1]),
    "round": (lambda x: x.round(-1), "int64", [[BIG, 25, 35, -25, -26]], [BIG + 3, 20, 40, -20, -30]),
    "round-int8": (lambda x: x.round(-3), "int8", [[127, -128]], [0, 0]),
    "clip": (lambda x: x.clip(-1, 300), "uint8", [[0, 200]], [0, 200]),
    "clip-int32": (lambda x: x.clip(0, 2**40), "int32", [[-5, 200]], [0, 200]),
    "nanmedian": (paddle.nanmedian, "int64", [[BIG - 2, BIG + 2]], BIG),
    "quantile-integers": (lambda x: x.quantile(0.25), "int64", [[1, 2, 4]], 1.5),
    "quantile-infinite": (lambda x: x.quantile([0.1, 0.25, 0.9]), "float32", [[-INF, 0, INF]], [-INF, -INF, INF]),
    "quantile-wide": (lambda x: x.quantile(0.5), "float32", [[-3e38, 3e38]], 0),
    "ldexp": (paddle.ldexp, "float64", [[0, 2.0**-1074, INF], [5000, 2090, -5000]], [0, 2.0**1016, INF]),
    "searchsorted": (paddle.searchsorted, "float32", [[[1, 2, NAN, NAN]], [[1.5, 9, NAN]]], [[1, 2, 2]]),
    "logcumsumexp": (lambda x: x.logcumsumexp()[-1], "float32", [np.zeros(1 << 19)], np.log(1 << 19)),
    "kaiser": (lambda: paddle.kaiser_window(3, False, 1000.0), "float32", [], [0, 1, 0]),
    "sigmoid": (paddle.sigmoid, "complex64", [[-200 + 1j, 200 + 1j]], [0, 1]),
    "nan_to_num": (lambda x: x.nan_to_num(1, 2), "complex64", [[complex(NAN, INF)]], [1 + 2j]),
    "half-by-large": (lambda x: x / 65536.0, "float16", [[0, 32768]], [0, 0.5]),
    "half-mask": (lambda x: -1e9 * x, "float16", [[0, 1]], [0, -INF]),
    "half-by-small": (lambda x: x * 2.0**-30, "float16", [[0, 32768]], [0, 2.0**-15]),
    "half-function": (lambda x: paddle.divide(x, 65536.0), "float16", [[0, 32768]], [0, 0.5]),
    "byte-compared": (
        lambda x: ((x > -1) & (x != 261) & x.less_than(256)).byte(),
        "uint8",
        [[5, 255]],
        [1, 1],
    ),
    "byte-divided": (lambda x: x % 256 + x // 300 + 300 // x, "uint8", [[5, 200]], [65, 201]),
    "int-compared": (lambda x: (x < 2**31).astype(x.dtype), "int32", [[-5, 2**31 - 1]], [1, 1]),
    "std": (lambda x: x.std(unbiased=False), "float16", [[-1000, 1000]], 1000),
    "dot": (paddle.dot, "float16", [[300, 300, 1], [300, -300, 1]], 1),
    "cdist": (lambda x: paddle.cdist(x, -x, 2, "use_mm_for_euclid_dist"), "float16", [[[300, 400]]], [[1000]]),
    "cov": (lambda x: paddle.linalg.cov(x, ddof=False), "float16", [[-200, 200] * 4], 40000),
    "renorm": (lambda x: x.renorm(1, 0, 2.0), "float16", [[[60000, 60000]]], [[1, 1]]),
}


@pytest.mark.parametrize("name", EDGES)
def test_edge(name):
    function, dtype, operands, wanted = EDGES[name]
    for mode in ("eager", "static", "compiled"):
        (found,) = testing.run(function, [np.array(x, dtype) for x in operands], mode)
        assert found.dtype == dtype or name in ("quantile-integers", "searchsorted")
        if found.dtype.kind in "iu":
            assert found.tolist() == wanted
        else:
            np.testing.assert_allclose(found, wanted, 1e-6)


@pytest.mark.parametrize(
    ("function", "inputs"),
    [
        (paddle.logaddexp, [[1.0], [1.0]]),
        (paddle.pow, [[3.0], [0.0]]),
        (paddle.prod, [[0.0, 0.0, 0.0, 2.0]]),
        (lambda x: x.prod([0, 2]), [[[[0, 0], [0, 1j]], [[0, 2], [3, 4]]]]),
    ],
)
def test_higher_gradients_where_a_formula_has_a_special_case(function, inputs):
    testing.check_gradients(function, [np.array(x) for x in inputs], order=3, modes=["eager", "symbolic"])


def test_large_equal_terms_share_the_gradient_of_their_running_sum():
    x = paddle.full([2], 1e8, requires_grad=True)
    assert paddle.grad(x.logcumsumexp()[1], x)[0].tolist() == pytest.approx([0.5, 0.5])
