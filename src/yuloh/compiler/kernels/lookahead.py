"""A product's right operand comes from far memory, so its inner loop prefetches the thread's next block."""

from __future__ import annotations

from typing import Any, NamedTuple

from yuloh.compiler.loop_ir import I8, I64, Kernel, Pointer, Value
from yuloh.compiler.schedule import ceil_div
from yuloh.compiler.target import LATEST_TASK_AT
from yuloh.core.traced import smaller

_ENDLESS = 1 << 40


class Course(NamedTuple):
    """How a block lies, in bytes: in runs, each some way after the one before. Panels are one run."""

    pace: Any  # for each pair of steps of the inner loop; 0 fetches nothing
    run: Any = _ENDLESS
    stride: Any = 0
    per_word: Any = 0  # from one word of the depth to the next, where the operand is not packed
    per_column: Any = 0


def course(block_bytes: int, pairs: int, *lying: int) -> Course:
    """Through a block in so many pairs of steps."""
    return Course(smaller(64, ceil_div(block_bytes, pairs)), *lying)


def is_descending(k: Kernel, task: Value, is_at_end: Value) -> Value:
    """Whether this thread takes its tasks from the back. A wrong guess only fetches in vain."""
    assert k.scratch is not None
    latest = Pointer(k.scratch, I64) + LATEST_TASK_AT // 8
    descends = latest.load().eq(task + 1) | is_at_end
    latest.store(task)
    return descends


class Cursor:
    def __init__(self, k: Kernel, start: Pointer, course: Course) -> None:
        self.k, self.course = k, course
        self.start, self.offset = k.variable(start.address), k.variable(0)

    def advance(self) -> None:
        k, start = self.k, Pointer(self.start.get(), I8)
        (start + self.offset.get()).prefetch()
        offset = self.offset.get() + self.course.pace
        self.offset.set(offset)
        with k.when(offset >= self.course.run):
            self.start.set((start + self.course.stride).address)
            self.offset.set(0)
