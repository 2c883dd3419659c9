import itertools

import numpy as np

from yuloh.devices.arena import lay_out


def test_buffers_alive_together_never_overlap():
    rng = np.random.default_rng(0)
    buffers = [(*sorted(rng.integers(40, size=2).tolist()), int(rng.integers(1, 9000)), slot) for slot in range(120)]
    offsets, total = lay_out(buffers)
    assert all(offsets[slot] % 64 == 0 and offsets[slot] + nbytes <= total for _, _, nbytes, slot in buffers)
    for (first, last, nbytes, slot), (other_first, other_last, _, other) in itertools.permutations(buffers, 2):
        if first <= other_last and other_first <= last:
            assert not offsets[slot] <= offsets[other] < offsets[slot] + nbytes


def test_a_chain_needs_two_buffers():
    assert lay_out([(i, i + 1, 640, i) for i in range(50)])[1] == 1280


def test_a_buffer_takes_the_tightest_gap():
    gaps = [(0, 0, 1024, 0), (0, 9, 960, 1), (0, 0, 128, 2), (0, 9, 64, 3)]
    assert lay_out([*gaps, (1, 2, 100, 4)]) == ({0: 0, 1: 1024, 2: 1984, 3: 2112, 4: 1984}, 2176)
