import numpy as np
import pytest
from kernel_checks import every_target, generated

from yuloh.core.registry import OPS


@every_target
@pytest.mark.parametrize("name", ["sin", "cos"])
def test_within_two_units_in_the_last_place_at_any_angle(target, name):
    sizes = np.concatenate([np.geomspace(1e-44, 3e38, 50_000), np.arange(20_000) * (np.pi / 2), [np.inf, np.nan]])
    x = np.concatenate([sizes, -sizes]).astype(np.float32)
    (got,), labels = generated(OPS[name], [x], target)
    with np.errstate(invalid="ignore"):
        want = getattr(np, name)(x.astype(np.float64))
    assert None not in labels
    np.testing.assert_allclose(got, want, rtol=2.4e-7, atol=1e-45)
    np.testing.assert_array_equal(np.signbit(got[x == 0]), np.signbit(want[x == 0]))
