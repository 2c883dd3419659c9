import itertools

import numpy as np
import pytest
from kernel_checks import every_target, generated, scrambled

from yuloh.ops.scan import cumsum, running_extreme


@every_target
@pytest.mark.parametrize("dtype", ["float32", "int64", "bool", "uint8"])
def test_the_same_bits_as_numpy(target, dtype):
    x = (
        (scrambled(np.random.default_rng(0), 5, 37, 11) * 9)
        .clip(0 if dtype in ("bool", "uint8") else -99)
        .astype(dtype)
    )
    for axis, exclusive, reverse in itertools.product(range(3), (False, True), (False, True)):
        options = {"axis": axis, "exclusive": exclusive, "reverse": reverse}
        (got,), labels = generated(lambda x, options=options: cumsum(x, **options), [x], target)
        assert None not in labels
        np.testing.assert_array_equal(got, cumsum.numpy(x, **options))


@every_target
@pytest.mark.parametrize("dtype", ["float32", "int32", "bool", "uint8"])
def test_running_extremes_with_ties_and_nan(target, dtype):
    x = (scrambled(np.random.default_rng(0), 5, 37, 11) * 3).round().clip(-9 * (dtype[-2:] == "32")).astype(dtype)
    if dtype == "float32":
        x[1, 3:9:4, 2:9:3] = np.nan
    for axis, largest in itertools.product((1, 2), (False, True)):
        options = {"axis": axis, "largest": largest}
        (got,), labels = generated(lambda x, options=options: running_extreme(x, **options), [x], target)
        assert None not in labels
        np.testing.assert_array_equal(got, running_extreme.numpy(x, **options))
