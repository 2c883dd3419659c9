import itertools

import numpy as np
import pytest
from kernel_checks import every_target, generated, scrambled

from yuloh.ops.scan import cumsum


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
