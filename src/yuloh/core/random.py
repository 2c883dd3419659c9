"""Random state. Random ops are pure functions of a key, and only drawing a key changes a generator.

A key is a seed and a position. One that is marked `IN_ORDER` stands for the words of Paddle's generator from that
position on, and the generator has moved past all that its op takes. Any other stands for a stream of its own.
"""

from __future__ import annotations

import os
from collections.abc import Callable

import numpy as np

from yuloh.core import twister
from yuloh.core.locks import fork_safe_lock

# Marks on a position. `OWN_SEED` is for the words that Paddle draws when an op is given a seed.
IN_ORDER, OWN_SEED = 1 << 61, 1 << 62

_LOCK = fork_safe_lock()


class Generator:
    """A seed, and the position of the next key."""

    def __init__(self) -> None:
        self.state = (int.from_bytes(os.urandom(7), "little"), 0)

    def seed(self, seed: int) -> None:
        self.state = (seed % (1 << 63), 0)

    def next_key(self, length: Callable[[np.ndarray], int | None] | None = None) -> np.ndarray:
        """It is in order if `length` says how many words its op takes."""
        with _LOCK:
            seed, position = self.state
            key = np.array([seed, position | IN_ORDER], np.int64)
            taken = None if length is None else length(key)
            if taken is None:
                key[1], taken = position, 1
            self.state = (seed, position + taken)
        return key


DEFAULT = Generator()


def stream(key: np.ndarray) -> np.random.Generator:
    """A NumPy generator that depends only on the key."""
    return np.random.Generator(np.random.PCG64(key.tolist()))


def words(key: np.ndarray, start: int, count: int) -> np.ndarray:
    """Some of the 64-bit words that a key stands for. They must not be written to."""
    seed, position = key.tolist()
    if position < IN_ORDER:
        return np.random.PCG64([seed, position]).advance(start).random_raw(count)
    return twister.words(twister.Seed(seed, position < OWN_SEED), position % IN_ORDER + start, count)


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
