import numpy as np
import pytest
from kernel_checks import generated, reference

from yuloh.devices.cpu import host
from yuloh.ops.weighting import weighted_sum


@pytest.mark.parametrize("run", [reference, lambda *given: generated(*given, host.target())[0]])
def test_a_row_of_no_weight_counts_for_nothing(run):
    weights = np.float32([[2, 0, 0], [1, -1, 0], [0, 1, 1], [np.nan, 0, 0]])
    rows = np.float32([[1, 2, 3], [np.inf, np.nan, 1], [-np.inf, 5, np.inf]])
    wanted = [[2, 4, 6], [-np.inf, np.nan, 2], [np.nan, np.nan, np.inf], [np.nan] * 3]
    (found,) = run(weighted_sum, [np.stack([weights] * 2), rows])
    np.testing.assert_array_equal(found, [wanted] * 2)
