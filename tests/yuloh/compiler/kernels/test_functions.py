import numpy as np
import pytest
from kernel_checks import every_target, generated
from scipy import special

from yuloh.core.registry import OPS

EXACT = {"exp": np.exp, "log": np.log, "tanh": np.tanh, "erf": special.erf, "sigmoid": special.expit}


@every_target
@pytest.mark.parametrize("name", EXACT)
def test_within_two_units_in_the_last_place(target, name):
    magnitudes = np.concatenate(
        [np.geomspace(1e-44, 3e38, 100_000), np.linspace(0.01, 6, 200_000), np.arange(1, 105, 0.01)]
    )
    x = np.concatenate([magnitudes, -magnitudes]).astype(np.float32)
    (got,), _ = generated(OPS[name], [x], target)
    with np.errstate(all="ignore"):
        want = EXACT[name](x.astype(np.float64))
        finite = np.isfinite(want.astype(np.float32))
        np.testing.assert_array_equal(got[~finite], want.astype(np.float32)[~finite])
    errors = np.abs(got[finite] - want[finite]) / np.spacing(np.abs(want[finite]).astype(np.float32))
    assert errors.max() <= (3 if name == "sigmoid" else 2)  # a quotient of two rounded values
