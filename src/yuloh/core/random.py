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
