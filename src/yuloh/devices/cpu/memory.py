"""Aligned memory that is used again, since the first touch of fresh pages costs more than most kernels."""

from __future__ import annotations

import collections
import os
import threading
from typing import Any

import numpy as np

ALIGNMENT = 64
_SMALLEST_POOLED = 32 << 10
_MOST_IDLE_BYTES = 1 << 30


class Block:
    def __init__(self, nbytes: int) -> None:
        raw = np.empty(nbytes + ALIGNMENT, np.uint8)
        start = raw.ctypes.data
        self.nbytes = nbytes
        self.address = start + -start % ALIGNMENT
        self.bytes = raw[self.address - start :][:nbytes]


class _Lease:
    """The base of an array on a block. It dies with the last array that points there, and gives the block back."""

    __slots__ = ("__array_interface__", "block", "returned")

    def __init__(self, block: Block, returned: collections.deque[Block], interface: dict[str, Any]) -> None:
        self.block = block
        self.returned = returned
        self.__array_interface__ = interface

    def __del__(self) -> None:
        self.returned.append(self.block)


class Pool:
    """Idle blocks by size class. All blocks together stay within a quarter above the most ever in use."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._returned: collections.deque[Block] = collections.deque()  # a finalizer must not wait for the lock
        self._idle: dict[int, list[Block]] = {}
        self.idle_bytes = self._used_bytes = self._peak_bytes = 0

    def _take(self, nbytes: int) -> Block:
        grain = 1 << nbytes.bit_length() - 4
        size = -(-nbytes // grain) * grain
        with self._lock:
            while self._returned:
                block = self._returned.popleft()
                self._idle.setdefault(block.nbytes, []).append(block)
                self.idle_bytes += block.nbytes
                self._used_bytes -= block.nbytes
            if self._idle.get(size):
                block = self._idle[size].pop()
                self.idle_bytes -= size
            else:
                self._trim(min(_MOST_IDLE_BYTES, self._peak_bytes * 5 // 4 - self._used_bytes - size))
                block = Block(size)
            self._used_bytes += size
            self._peak_bytes = max(self._peak_bytes, self._used_bytes)
            return block

    def _trim(self, allowed: int) -> None:
        for size, blocks in list(self._idle.items()):
            while blocks and self.idle_bytes > allowed:
                blocks.pop()
                self.idle_bytes -= size
            if not blocks:
                del self._idle[size]

    def array(
        self, nbytes: int, shape: tuple[int, ...], dtype: np.dtype[Any], strides: tuple[int, ...]
    ) -> tuple[np.ndarray, int]:
        """A new dense array with these strides in bytes, and its address."""
        if not _SMALLEST_POOLED <= nbytes <= _MOST_IDLE_BYTES:
            array = np.ndarray(shape, dtype, strides=strides if nbytes else None)
            return array, array.ctypes.data
        block = self._take(nbytes)
        interface = {
            "shape": shape,
            "typestr": dtype.str,
            "data": (block.address, False),
            "strides": strides,
            "version": 3,
        }
        array = np.asarray(_Lease(block, self._returned, interface))
        return array.view(dtype) if dtype.kind == "V" else array, block.address

    def reset_lock(self) -> None:
        self._lock = threading.Lock()


POOL = Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=POOL.reset_lock)


class Arenas(threading.local):
    """Each thread's memory for a plan's temporaries. One block serves every plan, and grows to the largest."""

    _block: Block | None = None

    def take(self, nbytes: int) -> Block:
        """A plan that runs inside another finds the block gone, and gets one of its own."""
        block, self._block = self._block, None
        if block is None or block.nbytes < nbytes:
            del block
            return Block(nbytes)
        return block

    def give(self, block: Block) -> None:
        self._block = block


ARENAS = Arenas()
