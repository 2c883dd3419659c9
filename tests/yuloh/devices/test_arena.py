import itertools

import numpy as np

from yuloh.compiler.layout import Buffer
from yuloh.devices.arena import lay_out


def buffer(slot, nbytes, first, last):
    made = Buffer(slot, nbytes)
    made.first, made.last = first, last
    return made


def test_buffers_alive_together_never_overlap():
    rng = np.random.default_rng(0)
    buffers = [buffer(i, int(rng.integers(1, 9000)), *sorted(rng.integers(40, size=2).tolist())) for i in range(120)]
    offsets, total = lay_out(buffers)
    assert all(offsets[b.slot] % 64 == 0 and offsets[b.slot] + b.nbytes <= total for b in buffers)
    for a, b in itertools.permutations(buffers, 2):
        if a.first <= b.last and b.first <= a.last:
            assert not offsets[a.slot] <= offsets[b.slot] < offsets[a.slot] + a.nbytes


def test_a_chain_needs_two_buffers():
    assert lay_out([buffer(i, 640, i, i + 1) for i in range(50)])[1] == 1280
