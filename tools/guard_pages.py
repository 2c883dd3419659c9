"""Puts every buffer of the CPU's plans against a page that faults, so that a kernel which strays ends the process."""

from __future__ import annotations

import array as typed
import collections
import contextlib
import copy
import ctypes
import functools
import mmap
import weakref
from collections.abc import Iterator
from typing import Any
from unittest import mock

import numpy as np

from yuloh.runtime import native


@functools.cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


_SPARE = collections.defaultdict[int, list[mmap.mmap]](list)  # by size, since a new mapping takes a fault for each page


def _mapping(size: int) -> mmap.mmap:
    """`size` bytes between two pages that fault."""
    mapping = mmap.mmap(-1, size + 2 * mmap.PAGESIZE, mmap.MAP_PRIVATE)
    for start in (0, mmap.PAGESIZE + size):
        if _libc().mprotect(ctypes.c_void_p(np.frombuffer(mapping, np.uint8).ctypes.data + start), mmap.PAGESIZE, 0):
            raise MemoryError("mprotect failed")
    return mapping


def _guarded(nbytes: int, at_end: bool) -> np.ndarray:
    """Bytes that read as NaN. They touch the page after them, or else the one before."""
    size = -(-max(nbytes, 1) // mmap.PAGESIZE) * mmap.PAGESIZE
    spare = _SPARE[size]
    mapping = spare.pop() if spare else _mapping(size)
    inside = np.frombuffer(mapping, np.uint8, size, mmap.PAGESIZE)
    weakref.finalize(inside, spare.append, mapping)
    inside[:] = 255
    return inside[(size - nbytes) * at_end :][:nbytes]


def _copied(array: np.ndarray, at_end: bool) -> np.ndarray:
    spans = [(size - 1) * stride for size, stride in zip(array.shape, array.strides) if array.size]
    memory = _guarded(sum(map(abs, spans)) + array.itemsize, at_end)
    copy = np.ndarray(array.shape, array.dtype, memory, -sum(min(span, 0) for span in spans), array.strides)
    copy[...] = array
    return copy


@contextlib.contextmanager
def guard_pages(at_end: bool) -> Iterator[None]:
    """For the plans that are made or run in the block: their operands, constants, temporaries and results."""
    run = native.NativePlan.run

    def guarded_run(plan: Any, arrays: Any, targets: Any = None, threads: Any = None) -> Any:
        """Each temporary becomes an argument of its own, after the constants."""
        twin = copy.copy(plan)
        words, twin.constants = typed.array("q", plan.program), [_copied(array, at_end) for array in plan.constants]
        for _, _, nbytes, slot in plan.temporaries:
            twin.constants.append(_guarded(nbytes, at_end))
            words[1 + 2 * slot], words[2 + 2 * slot] = len(arrays) + len(plan.fresh) + len(twin.constants), 0
        twin.program = words.tobytes()
        return run(twin, [_copied(array, at_end) for array in arrays], None, 1)

    def result(nbytes: int, shape: Any, dtype: Any, strides: Any) -> np.ndarray:
        return np.ndarray(shape, dtype, _guarded(nbytes, at_end), 0, strides if nbytes else None)

    with mock.patch.object(native.NativePlan, "run", guarded_run), mock.patch.object(native.POOL, "array", result):
        yield
    _SPARE.clear()
