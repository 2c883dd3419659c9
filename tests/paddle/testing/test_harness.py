"""The harness must pass what is right, and fail each kind of wrong."""

import numpy as np
import pytest

import paddle
from paddle import testing
from paddle.testing.compat import gradient_checker, op_test, utils
from yuloh.core.state import STATE

X = np.linspace(-1, 1, 12).reshape(3, 4)


def wrong_gradient(x):
    return paddle.tanh(x) + (x - x.detach())


def wrong_second_gradient(x):
    return paddle.tanh(x) + (x - x.detach()) ** 2


def legacy_case(api=paddle.tanh, expected=None):
    case = op_test.OpTest()
    case.op_type, case.python_api = "tanh", api
    case.inputs, case.outputs = {"X": X}, {"Out": np.tanh(X) if expected is None else expected}
    return case


@pytest.mark.parametrize("expected", [np.tanh(X) + 1e-3, np.tanh(X)[None], np.tanh(X).astype("float32")])
def test_a_wrong_value_shape_or_dtype_fails(expected):
    testing.check_output(paddle.tanh, [X], np.tanh(X))
    with pytest.raises(AssertionError):
        testing.check_output(paddle.tanh, [X], expected)


def test_a_fault_of_one_mode_fails():
    with pytest.raises(AssertionError, match="static mode"):
        testing.check_output(lambda x: x + float(STATE.recorder is not None), [X], X)


def test_a_size_that_was_baked_in_fails_on_symbols():
    with pytest.raises(TypeError, match="not known"):
        testing.run(lambda x: x / int(x.shape[0]), [X], "symbolic")


def test_a_wrong_gradient_fails_at_its_order():
    testing.check_gradients(wrong_second_gradient, [X])
    for function, order in [(wrong_gradient, 1), (wrong_second_gradient, 2)]:
        with pytest.raises(AssertionError, match=f"gradient {order}"):
            testing.check_gradients(function, [X], order=order)


@pytest.mark.parametrize("api", [paddle.tanh, None])
def test_a_right_legacy_case_passes_with_every_switch(api):
    case = legacy_case(api, np.tanh(X).astype("float32"))
    case.check_output(check_pir=True, check_prim_pir=True, check_cinn=True)
    case.check_grad(["X"], "Out", check_prim=True)


def test_wrong_legacy_cases_fail():
    for expected in (np.tanh(X) + 1e-3, np.tanh(X)[None]):
        with pytest.raises(AssertionError):
            legacy_case(expected=expected).check_output()
    with pytest.raises(AssertionError):
        legacy_case(wrong_gradient).check_grad(["X"], "Out")


def test_bfloat16_is_carried_as_uint16():
    case = legacy_case(expected=op_test.convert_float_to_uint16(np.tanh(X)))
    case.inputs = {"X": op_test.convert_float_to_uint16(X)}
    case.check_output()
    case.check_grad(["X"], "Out")


@pytest.mark.parametrize(("function", "verdict"), [(paddle.tanh, True), (wrong_second_gradient, False)])
def test_the_checker_of_second_gradients(function, verdict):
    with utils.static_guard(), paddle.static.program_guard(paddle.static.Program()):
        x = paddle.static.data("x", X.shape, "float64")
        assert gradient_checker.double_grad_check(x, function(x), X, raise_exception=False) is verdict


def test_second_gradients_of_a_function_that_narrows_are_probed_widely():
    options = {"order": 2, "rtol": 1e-3, "atol": 1e-4, "delta": 5e-3}
    testing.check_gradients(lambda x: paddle.tanh(x.astype("float32")), [X], **options)
    with pytest.raises(AssertionError, match="gradient 2"):
        testing.check_gradients(lambda x: wrong_second_gradient(x.astype("float32")), [X], **options)


def test_a_random_function_is_differenced_at_one_draw():
    case = legacy_case(lambda x: x * paddle.rand(x.shape, x.dtype))
    paddle.seed(1)
    slopes = op_test.get_numeric_gradient(None, None, case, case.inputs, "X", "Out") * X.size
    assert ((slopes > 0) & (slopes < 1)).all()


def test_the_gradients_of_a_program_with_parameters_are_checked():
    with utils.static_guard(), paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()):
        x = paddle.static.data("x", [2, 3], "float32")
        assert gradient_checker.double_grad_check([x], paddle.nn.Linear(3, 2)(x).tanh(), eps=0.005, atol=1e-3)
