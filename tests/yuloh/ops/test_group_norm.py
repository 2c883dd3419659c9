import numpy as np
import pytest
from kernel_checks import check

from paddle import testing
from yuloh.devices.cpu import host
from yuloh.ops.group_norm import group_norm


@pytest.mark.parametrize(("shape", "data_format"), [((2, 6, 3, 2), "NCHW"), ((2, 3, 6), "NLC"), ((3, 6), "NC")])
def test_gradients_of_two_orders(shape, data_format):
    rng = np.random.default_rng(0)
    testing.check_gradients(
        lambda *given: group_norm(*given, epsilon=1e-3, groups=2, data_format=data_format)[0],
        [rng.standard_normal(each) for each in (shape, 6, 6)],
        order=2,
    )


def test_a_channels_last_image_is_not_turned():
    rng = np.random.default_rng(1)
    x = rng.standard_normal((2, 20, 20, 32), np.float32).transpose(0, 3, 1, 2) + 5
    labels = check(lambda x: group_norm(x, None, None, epsilon=1e-5, groups=8, data_format="NCHW"), [x], host.target())
    assert not any(label.startswith(("transpose", "copy (2, 32, 20")) for label in labels)
