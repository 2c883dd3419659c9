import numpy as np
import pytest
from kernel_checks import check, every_target, scrambled

from yuloh.ops.rnn import GATES, recur, recur_back


@every_target
@pytest.mark.parametrize("mode", GATES)
@pytest.mark.parametrize(("time", "batch", "size", "is_plain"), [(5, 7, 37, False), (1, 1, 8, True), (9, 3, 1, True)])
def test_both_directions_agree_with_numpy(target, mode, time, batch, size, is_plain):
    rng, width = np.random.default_rng(0), GATES[mode] * size
    history = (time + 1, batch, size)
    shapes = (time, batch, width), (batch, size), (batch, size), (width,), history, history
    arrays = [rng.random((time, batch, 1)) < 0.7, *[scrambled(rng, *shape) for shape in shapes]]
    weight = scrambled(rng, width, size) / size

    def function(live, drive, h, c, bias, by_hs, by_cs, weight):
        live, bias = (None, None) if is_plain else (live, bias)
        states = recur(drive, h, c, weight, bias, live, mode=mode)
        return *states, *recur_back(by_hs, by_cs, *states, weight, live, mode=mode)

    check(function, [*arrays, weight], target)
    check(function, arrays, target, [weight])
