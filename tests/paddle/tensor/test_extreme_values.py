"""float32 values and slopes over the whole range, against their formulas in float64. All modes share these."""

import numpy as np
import pytest
from scipy import special

import paddle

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
    "i1": (special.i1, lambda x: special.ivp(1, x)),
    "lgamma": (special.gammaln, special.digamma),
    "log": (np.log, np.reciprocal),
    "log10": (np.log10, lambda x: 1 / x / np.log(10)),
    "log1p": (np.log1p, lambda x: 1 / (1 + x)),
    "logit": (special.logit, lambda x: 1 / (x * (1 - x))),
    "reciprocal": (np.reciprocal, lambda x: -1 / x / x),
    "rsqrt": (lambda x: 1 / np.sqrt(x), lambda x: -0.5 * x**-1.5),
    "sigmoid": (special.expit, lambda x: special.expit(x) * special.expit(-x)),
    "sin": (np.sin, np.cos),
    "sinc": (lambda x: near(x, 3, np.sinc(x)), lambda x: -np.pi * special.spherical_jn(1, np.pi * abs(x)) * np.sign(x)),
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
    "norm": (abs, lambda x: near(x, 1e31, np.sign(x)), lambda x: pair(x, 0).norm(20, 1)),
}
# These subtract from 1 on the way, so they are right to a step of that.
ABSOLUTE = {"sigmoid", "tanh", "sinc", "logsumexp"}


@pytest.mark.parametrize("copies", [1, 300], ids=["numpy", "generated"])
@pytest.mark.parametrize("name", TABLE)
def test_value_and_slope(name, copies):
    value, slope, function = (*TABLE[name], getattr(paddle, name))[:3]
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
