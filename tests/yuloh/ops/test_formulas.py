"""The `formula` of every elementwise primitive must be the function that its NumPy kernel is."""

import inspect

import numpy as np
import pytest

from paddle import testing
from yuloh import ops
from yuloh.core.kinds import Elementwise
from yuloh.core.registry import OPS

ops.load_all()
WITH_FORMULAS = [op for op in OPS.values() if isinstance(op.kind, Elementwise) and op.kind.formula is not None]
POINTS = [*np.linspace(0.01, 30, 100), 0, 1e-20, 1e-3, 0.5, 0.999, 1, 85, 1e4, 1e30, np.inf]


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-6), ("float64", 1e-14)])
@pytest.mark.parametrize("op", WITH_FORMULAS, ids=lambda op: op.name)
def test_a_formula_agrees_with_the_numpy_kernel(op, dtype, tolerance):
    parameters = inspect.signature(op.kind.formula).parameters.values()
    if any(x.kind is x.KEYWORD_ONLY and x.default is x.empty for x in parameters):
        pytest.skip("it has attributes, which only a row of its subject's tests can choose")
    x = np.array([*POINTS, *np.negative(POINTS), np.nan], dtype)
    operands = [np.roll(x, 7 * index) for index, one in enumerate(parameters) if one.kind is not one.KEYWORD_ONLY]
    (found,), (wanted,) = testing.run(op, operands, "compiled"), testing.run(op, operands)
    np.testing.assert_allclose(found, wanted, tolerance, np.finfo(dtype).tiny)
