"""Aligned host memory that is used again, since the first touch of fresh pages costs more than most kernels."""

from __future__ import annotations

import collections
import contextlib
import ctypes
import mmap
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

ALIGNMENT = 64
SMALLEST_POOLED = 32 << 10
_MOST_IDLE_BYTES = 1 << 30
_HUGE = 128 << 20
_LEAST_MAPPED = 256 << 10
_LEAST_SLACK = 4 << 20
_LEAST_TRIMMED = 16 << 20


def aligned(nbytes: int) -> np.ndarray:
    raw = np.empty(nbytes + ALIGNMENT, np.uint8)
    return raw[-raw.ctypes.data % ALIGNMENT :][:nbytes]


def _pages(nbytes: int) -> mmap.mmap | None:
    """Memory that goes back to the system when it is freed, where glibc would keep it in each thread's own heap."""
    if sys.platform != "linux" or not _LEAST_MAPPED <= nbytes <= _HUGE:
        return None
    pages = mmap.mmap(-1, nbytes, mmap.MAP_PRIVATE)
    with contextlib.suppress(OSError):  # a kernel without huge pages
        pages.madvise(mmap.MADV_HUGEPAGE)
    return pages


def mapped(nbytes: int) -> np.ndarray:
    """Aligned memory, on pages of its own where that matters."""
    pages = _pages(nbytes)
    return aligned(nbytes) if pages is None else np.frombuffer(pages, np.uint8)


def _trim() -> None:
    """glibc keeps freed blocks of up to 32 MB for itself, until it is asked to give them back."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)


class _Block(np.ndarray):
    """Memory for one array at a time. Being of another class, it makes that array the base of all its views."""

    start: int
    lease: _Lease | None
    give_back: Callable[[Any], None]


class _Lease(weakref.ref):  # type: ignore[type-arg]
    """Watches the array on a block. When that dies, with the last of its views, this joins the idle ones."""

    __slots__ = ("block",)
    block: _Block


def _size_class(nbytes: int) -> int:
    grain = 1 << nbytes.bit_length() - 4
    return nbytes + grain - 1 & -grain


class Pool:
    """Idle blocks by size class. All blocks together stay within a quarter above the most ever in use.

    That grows to a half, and a little, for a loop that keeps needing the sizes that were freed.

    Each step is atomic in CPython, so threads, forks and the deaths of arrays need no lock.
    """

    def __init__(self) -> None:
        self._idle: dict[int, list[_Lease]] = collections.defaultdict(list)
        self._total_bytes = self._peak_bytes = self._slack_bytes = 0
        self._freed_sizes: set[int] = set()
        self.workspaces: list[np.ndarray] = []  # those that no plan is running in

    @property
    def idle_bytes(self) -> int:
        return sum([size * len(leases) for size, leases in list(self._idle.items())])

    def array(self, nbytes: int, shape: tuple[int, ...], dtype: np.dtype[Any], strides: tuple[int, ...]) -> np.ndarray:
        """A new dense array with these strides in bytes."""
        if nbytes < SMALLEST_POOLED:
            return np.ndarray(shape, dtype, None, 0, strides if nbytes else None)
        if nbytes > _MOST_IDLE_BYTES:
            self.make_room(nbytes)
            return np.ndarray(shape, dtype, None, 0, strides)
        size = _size_class(nbytes)
        try:
            block = self._idle[size].pop().block
        except IndexError:
            block = self._other_block(size)
        array = np.ndarray(shape, dtype, block, block.start, strides)
        block.lease = lease = _Lease(array, block.give_back)
        lease.block = block
        return array

    def _other_block(self, size: int) -> _Block:
        """A somewhat larger idle one, as sizes that keep changing leave behind, or else a new one."""
        larger = size
        while (larger := _size_class(larger + 1)) <= size * 3 // 2:
            try:
                return self._idle[larger].pop().block
            except IndexError:
                continue
        self._peak_bytes = max(self._peak_bytes, self._total_bytes - self.idle_bytes + size)
        if size in self._freed_sizes:
            self._slack_bytes = min(self._slack_bytes + size, self._peak_bytes // 4 + _LEAST_SLACK)
        else:  # an array that grows, as a cache of keys does, never comes back for the blocks that it has outgrown
            self._free_outgrown(size)
        self.make_room(size)
        is_main = threading.current_thread() is threading.main_thread()  # whose heap `_trim` does reach
        block = _Block(size + ALIGNMENT, np.uint8, None if is_main else _pages(size + ALIGNMENT))
        block.start, block.give_back = -block.ctypes.data % ALIGNMENT, self._idle[size].append
        self._total_bytes += size
        return block

    def make_room(self, nbytes: int) -> None:
        """Free the idle blocks that an allocation of this size would otherwise come on top of."""
        idle = self.idle_bytes
        # The allocator can put a huge array where the idle blocks lay only if they all go.
        clears = nbytes > _HUGE and 2 * nbytes > idle
        allowed = 0 if clears else self._peak_bytes * 5 // 4 + self._slack_bytes
        self._free(idle - min(_MOST_IDLE_BYTES, allowed - (self._total_bytes - idle) - nbytes))
        if clears and idle > _LEAST_TRIMMED:
            self.workspaces.clear()
            _trim()

    def _free(self, nbytes: int) -> None:
        for size in list(self._idle):
            while nbytes > 0 and self._free_one(size):
                nbytes -= size

    def _free_outgrown(self, size: int) -> None:
        for smaller in list(self._idle):
            if size * 7 // 8 <= smaller <= size and self._free_one(smaller):
                return

    def _free_one(self, size: int) -> bool:
        try:
            self._idle[size].pop().block.lease = None
        except IndexError:
            return False
        self._freed_sizes.add(size)
        self._total_bytes -= size
        return True

    def workspace(self, nbytes: int) -> np.ndarray:
        """Memory for one run of a plan, to be put back in `workspaces`. It grows to fit the largest plan."""
        try:
            found = self.workspaces.pop()
            if len(found) >= nbytes:
                return found
            del found
        except IndexError:
            pass
        self._free(nbytes)  # what ran op by op until now left these
        if nbytes > _LEAST_TRIMMED:
            _trim()
        return mapped(_size_class(nbytes))

    def release(self) -> int:
        """Give all idle memory back to the system, and return how many bytes that was."""
        released = self.idle_bytes + sum(map(len, self.workspaces.copy()))
        self.workspaces.clear()
        self._free(self._total_bytes)
        if released > _LEAST_TRIMMED:
            _trim()
        self._peak_bytes, self._slack_bytes, self._freed_sizes = self._total_bytes, 0, set()
        return released


POOL = Pool()
