import numpy as np
import pytest
from op_cases import Case, check_refusal, each, integers, normal, uniform
from scipy import special

import paddle
from paddle import testing

ANYWHERE = {
    "abs": np.abs,
    "asinh": np.arcsinh,
    "atan": np.arctan,
    "ceil": np.ceil,
    "cos": np.cos,
    "cosh": np.cosh,
    "deg2rad": np.deg2rad,
    "erf": special.erf,
    "exp": np.exp,
    "expm1": np.expm1,
    "floor": np.floor,
    "frac": lambda x: np.modf(x)[0],
    "i0": special.i0,
    "i0e": special.i0e,
    "i1": special.i1,
    "i1e": special.i1e,
    "neg": np.negative,
    "round": np.round,
    "sigmoid": special.expit,
    "sign": np.sign,
    "sin": np.sin,
    "sinc": np.sinc,
    "sinh": np.sinh,
    "square": np.square,
    "tanh": np.tanh,
    "trunc": np.trunc,
}
BELOW_ONE = {
    "acos": np.arccos,
    "asin": np.arcsin,
    "atanh": np.arctanh,
    "digamma": special.digamma,
    "erfinv": special.erfinv,
    "lgamma": special.gammaln,
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "log2": np.log2,
    "logit": special.logit,
    "reciprocal": np.reciprocal,
    "rsqrt": lambda x: x**-0.5,
    "sqrt": np.sqrt,
    "tan": np.tan,
}
PAIRS = {
    "add": np.add,
    "atan2": np.arctan2,
    "copysign": np.copysign,
    "divide": np.divide,
    "fmax": np.fmax,
    "fmin": np.fmin,
    "heaviside": np.heaviside,
    "hypot": np.hypot,
    "logaddexp": np.logaddexp,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "multiply": np.multiply,
    "remainder": np.remainder,
    "subtract": np.subtract,
}
WHOLE = {"gcd": np.gcd, "lcm": np.lcm, "floor_divide": np.floor_divide, "bitwise_xor": np.bitwise_xor}
COMPLEX = {"abs": np.abs, "angle": np.angle, "conj": np.conj, "exp": np.exp, "imag": np.imag, "tan": np.tan}
ODD = np.array([np.nan, np.inf, -np.inf, -0.0, 2.0])

CASES = [
    *[Case(name, getattr(paddle, name), [normal(2, 3)], want=want) for name, want in ANYWHERE.items()],
    *[Case(name, getattr(paddle, name), [uniform(0.1, 0.9, 4)], want=want) for name, want in BELOW_ONE.items()],
    *[Case(name, getattr(paddle, name), [normal(2, 3), normal(3)], want=want) for name, want in PAIRS.items()],
    *[
        Case(name, getattr(paddle, name), [integers(-9, 9, 2, 4), integers(1, 9, 4)], want=f)
        for name, f in WHOLE.items()
    ],
    *[Case(f"{n}-complex", getattr(paddle, n), [normal(3, dtype="complex128")], want=f) for n, f in COMPLEX.items()],
    Case("i0-infinite", paddle.i0, [ODD[1:3]], want=np.abs, order=0),
    Case("i1-infinite", paddle.i1, [ODD[1:3]], want=np.copy, order=0),
    Case("exp-0d", paddle.exp, [normal()], want=np.exp),
    Case("add-empty", paddle.add, [normal(0, 3), normal(3)], want=np.add),
    Case("sin-half", paddle.sin, [normal(4, dtype="float16")], want=np.sin, order=0),
    Case("pow", paddle.pow, [uniform(0.5, 2, 3), normal(3)], want=np.power),
    Case("pow-number", paddle.pow, [normal(3)], {"y": 3}, want=lambda x: x**3),
    Case("clip", paddle.clip, [normal(9)], {"min": -0.5, "max": 0.5}, want=lambda x: x.clip(-0.5, 0.5)),
    Case("clip-tensors", paddle.clip, [normal(9), normal(9) - 1, normal(9) + 1], want=np.clip),
    Case("lerp", paddle.lerp, [normal(3), normal(3), normal(3)], want=lambda x, y, w: x + w * (y - x)),
    Case("polygamma", paddle.polygamma, [uniform(1, 2, 3)], {"n": 2}, want=lambda x: special.polygamma(2, x)),
    Case("complex", paddle.complex, [normal(3), normal(3)], want=lambda x, y: x + 1j * y),
    Case("frexp", paddle.frexp, [normal(3)], want=lambda x: [np.frexp(x)[0], np.frexp(x)[1] * 1.0]),
    Case("where", paddle.where, [normal(3) > 0, normal(2, 3), normal(3)], want=np.where),
    Case("nan_to_num", paddle.nan_to_num, [ODD], want=np.nan_to_num, order=0),
    Case("signbit", paddle.signbit, [ODD[1:]], want=np.signbit, order=0),
    Case("isclose", paddle.isclose, [ODD, np.abs(ODD) + 1e-9], want=np.isclose, order=0),
    Case("isin", paddle.isin, [integers(0, 9, 2, 5), integers(0, 9, 4)], want=np.isin),
    Case(
        "divide-trunc",
        paddle.divide,
        [np.array([7, -7, 6]), np.array([2, 2, -3])],
        {"rounding_mode": "trunc"},
        want=lambda x, y: np.array([3, -3, -2]),
    ),
    Case(
        "logical-shift",
        paddle.bitwise_right_shift,
        [np.array([-8, -8, 8], "int8"), np.array([0, 1, 2], "int8")],
        {"is_arithmetic": False},
        want=lambda x, y: (x.view("uint8") >> y.view("uint8")).view("int8"),
    ),
]


@each(CASES)
def test_function(case):
    case.check()


@each(CASES[::4])
def test_generated_kernels_agree(case):
    case.check_compiled()


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: paddle.ones([2, 3]) + paddle.ones([4]), ValueError, "do not broadcast"),
        (lambda: paddle.exp(np.ones(2)), TypeError, "must be a Tensor"),
        (lambda: paddle.sum([1.0]), TypeError, "x must be a Tensor"),
        (lambda: paddle.gcd(paddle.ones([1]), paddle.ones([1])), TypeError, "float32"),
        (lambda: paddle.add(x=paddle.ones([1]), input=paddle.ones([1]), y=1), ValueError, "alias"),
        (lambda: paddle.ones([1], "int64") // 0, ValueError, "division by zero"),
    ],
)
def test_bad_input(call, error, words):
    check_refusal(call, error, words)


def test_out_takes_the_result_and_its_history():
    x, out = paddle.to_tensor([1.0, 2.0], stop_gradient=False), paddle.empty([2])
    alias = out[:1]
    assert paddle.multiply(input=x, other=x, out=out) is out
    out.sum().backward()
    assert (alias.tolist(), x.grad.tolist()) == ([1.0], [2.0, 4.0])


def test_in_place_forms_differentiate_as_the_pure_ones_do():
    def function(x, y):
        return (x * 1).sin_().multiply_(y).tanh_()

    testing.check_gradients(function, [normal(3), normal(3)], order=2, modes=["eager", "decomposed"])


def test_in_a_program_an_in_place_form_warns_and_leaves_its_argument():
    with pytest.warns(UserWarning, match="add_"):
        testing.check_output(lambda x: [x.add_(1), x], [np.zeros(1)], [np.ones(1), np.zeros(1)], modes=["static"])
