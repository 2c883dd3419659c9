"""While Python runs between two products of a few rows, an idle worker fetches the weights that came next last time.

A guess only prefetches, so a wrong one, even at memory that has been freed, changes nothing.
"""

from __future__ import annotations

from yuloh.compiler.loop_ir import I8, I64, POINTER, Kernel, Pointer, Value
from yuloh.compiler.target import SCRATCH_BYTES, WEIGHT_AT

_BITS = 12
TABLE_BYTES = 16 << _BITS  # after a worker's scratch: for each weight's hash, the address and bytes of the next
_MOST_BYTES = 6 << 20  # ahead of the products, which the last level of the cache must hold
_STEP_BYTES = 2048  # between two looks for new work


def _note(scratch: Value) -> Pointer:
    return Pointer(scratch, I64) + WEIGHT_AT // 8


def note(k: Kernel, weight: Pointer, nbytes: Value) -> None:
    """Tell this thread's `Reader` what its task streams."""
    assert k.scratch is not None
    Pointer(_note(k.scratch).address, POINTER).store(weight.address)
    (_note(k.scratch) + 1).store(nbytes)


class Reader:
    """Follows the table from the `latest` weight. It is at `offset` in the `current` one, which has `size` bytes."""

    def __init__(self, k: Kernel, scratch: Value) -> None:
        self.k, self.noted, self.table = k, _note(scratch), Pointer(scratch, I64) + SCRATCH_BYTES // 8
        self.latest, self.current, self.size, self.offset, self.budget = [k.variable(0) for _ in range(5)]

    def _entry(self, address: Value) -> Pointer:
        return self.table + (address * 0x2545F4914F6CDD1D >> 64 - _BITS & (1 << _BITS) - 1) * 2

    def learn(self) -> None:
        """If a task has left a note, enter its weight after the one before, and start again from there."""
        address, nbytes = self.noted[0], self.noted[1]
        with self.k.when(nbytes > 0):
            (self.noted + 1).store(self.k.index(0))
            entry = self._entry(self.latest.get())
            entry.store(address)
            (entry + 1).store(nbytes)
            self.latest.set(address)
            self.current.set(address)
            self.offset.set(self.size.get())
            self.budget.set(_MOST_BYTES)

    def advance(self) -> None:
        k = self.k
        with k.when(self.budget.get() > 0):
            with k.when(self.offset.get() >= self.size.get()):
                entry = self._entry(self.current.get())
                self.current.set(entry[0])
                self.size.set(entry[1])
                self.offset.set(0)
            start = Pointer(self.current.get().bits(POINTER), I8) + self.offset.get()
            with k.loop(0, _STEP_BYTES, 64) as at:
                (start + at).prefetch()
            self.offset.set(self.offset.get() + _STEP_BYTES)
            self.budget.set(k.select(self.size.get() > 0, self.budget.get() - _STEP_BYTES, 0))
