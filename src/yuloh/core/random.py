"""Random state. Random ops are pure functions of a key, and only drawing a key changes a generator."""

from __future__ import annotations

import os
import threading

import numpy as np


class Generator:
    """A seed, and a count of the keys drawn since it was set."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.state = (int.from_bytes(os.urandom(7), "little"), 0)

    def seed(self, seed: int) -> None:
        self.state = (seed % (1 << 63), 0)

    def next_key(self) -> np.ndarray:
        with self._lock:
            seed, count = self.state
            self.state = (seed, count + 1)
        return np.array([seed, count], np.int64)


DEFAULT = Generator()


def stream(key: np.ndarray) -> np.random.Generator:
    """The NumPy generator that a key stands for."""
    return np.random.Generator(np.random.SFC64(key.tolist()))


# Random bits that depend only on a key and a position, so that kernels can draw them in any order. Each round is a
# shift whose result is mixed in, then a factor.
DRAW_STEP = 0x9E3779B97F4A7C15
DRAW_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))
SCRAMBLE_ROUNDS = ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 0x9E3779B1))


def draw(start: int, position: int) -> int:
    """The 64 bits at `position` in the SplitMix64 sequence from `start`."""
    z = (start + (position + 1) * DRAW_STEP) % (1 << 64)
    for shift, factor in DRAW_ROUNDS:
        z = (z ^ z >> shift) * factor % (1 << 64)
    return z


def scramble(counters: np.ndarray, key: int) -> np.ndarray:
    """Hash uint32 counters in place, under 32 bits of key. It is cheap on vectors, and its high bits are the best."""
    for number, (shift, factor) in enumerate(SCRAMBLE_ROUNDS):
        counters ^= counters >> np.uint32(shift)
        if number == 1:
            counters += np.uint32(key)
        counters *= np.uint32(factor)
    return counters
