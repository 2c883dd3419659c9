"""A product's operands come from far memory, so its inner loop prefetches what the thread will need next."""

from __future__ import annotations

from typing import Any, NamedTuple

from yuloh.compiler.kernels.bands import BAND
from yuloh.compiler.kernels.packing import Matrix
from yuloh.compiler.layout import Walk
from yuloh.compiler.loop_ir import BYTES, I8, I64, Kernel, Pointer, Value
from yuloh.compiler.schedule import ceil_div
from yuloh.compiler.target import LATEST_TASK_AT
from yuloh.core.traced import larger, smaller, typical

_ENDLESS = 1 << 40
_LEAST_LEAD = 8 << 10  # bytes


class Course(NamedTuple):
    """How a block lies, in bytes: in runs, each some way after the one before. Panels are one run."""

    pace: Any  # for each pair of steps of the inner loop; 0 fetches nothing
    run: Any = _ENDLESS
    stride: Any = 0
    per_word: Any = 0  # from one word of the depth to the next, where the operand is not packed
    per_column: Any = 0


class Stream(NamedTuple):
    """How to keep ahead of many rows, which need it more than a right operand that stays in the cache."""

    pace: Any = 0  # through the left operand, as in a course; 0 follows the course instead
    lead: Any = 0  # in bytes, from a row's start
    out_lead: Any = 0  # in elements of the result


def course(block_bytes: int, pairs: int, *lying: int) -> Course:
    """Through a block in so many pairs of steps."""
    return Course(smaller(64, ceil_div(block_bytes, pairs)), *lying)


def _pitch(rows: Walk) -> int:
    """The mean distance from one row to the next."""
    count, stride = rows.loops[0]
    return count * stride // rows.size


def stream(left: Matrix, out: Matrix, row_block: int, pairs: int) -> Stream:
    """Straight through the left operand, if its rows leave few gaps. A window's last line leads its first."""
    size, pitch, (count, stride) = BYTES[left.element], _pitch(left.rows), (*left.columns.loops, (1, 1))[0]
    out_lead = BAND * _pitch(out.rows)
    if not 0 < typical(pitch) <= 2 * typical(left.columns.size) or typical(left.columns.run) < 8:
        return Stream(out_lead=out_lead)
    lead = count * stride * size + larger(_LEAST_LEAD, BAND * pitch * size)
    return Stream(course(row_block * pitch * size, pairs).pace, lead, out_lead)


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
