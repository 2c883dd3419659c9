import numpy as np

from yuloh.core import twister
from yuloh.devices.cpu.twister import filler

DEFAULT = twister.Seed(5489, False)
TEN_THOUSANDTH = 9981545732273789042  # as the C++ standard requires


def test_numpy_the_kernel_and_a_jump_agree_with_the_standard():
    state, outs = twister._first_state(DEFAULT), np.empty((3, 33 * twister.DEGREE), np.uint64)
    ends = twister.fill_in_numpy(outs[0], state), filler()(outs[1], state)
    twister.fill_in_numpy(outs[2], twister.jumped(state, 9999))
    assert outs[0, 9999] == outs[2, 0] == TEN_THOUSANDTH
    assert (outs[0] == outs[1]).all() and (ends[0] == ends[1]).all()


def test_a_far_jump_lands_where_walking_does():
    out = np.empty(twister.DEGREE, np.uint64)
    twister.fill_in_numpy(out, twister.jumped(twister._first_state(DEFAULT), 1_000_003))
    np.testing.assert_array_equal(out, twister.words(DEFAULT, 1_000_003, len(out)))


def test_words_are_the_same_in_any_order_of_asking():
    whole, rng = np.empty(40 * twister.DEGREE, np.uint64), np.random.default_rng(0)
    twister.fill_in_numpy(whole, twister._first_state(DEFAULT))
    for start, count in rng.integers(0, [11000, 700], (300, 2)).tolist():
        np.testing.assert_array_equal(twister.words(DEFAULT, start, count), whole[start : start + count])
