"""Running the kernel of the Mersenne twister."""

from __future__ import annotations

import ctypes
from collections.abc import Callable

import numpy as np

from yuloh.compiler import jit
from yuloh.compiler.kernels.twister import twist_kernel
from yuloh.core.twister import DEGREE
from yuloh.devices.cpu import builtins, host


def filler() -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """A function like `core.twister.fill_in_numpy`."""
    code = builtins.immortal(jit.load(host.targets()["host"], twist_kernel))
    twist = ctypes.CFUNCTYPE(None, builtins.ADDRESS, builtins.ADDRESS, ctypes.c_int64)(code.address)

    def fill(out: np.ndarray, state: np.ndarray) -> np.ndarray:
        working = np.empty(DEGREE + 1, np.uint64)
        working[:DEGREE] = state
        twist(working.ctypes.data, out.ctypes.data, len(out) // DEGREE)
        return working[:DEGREE]

    return fill
