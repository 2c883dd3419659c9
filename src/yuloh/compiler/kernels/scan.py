"""Running sums and extremes. Sums add in the order and precision of the NumPy kernel, so the bits are the same."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from yuloh.compiler import loops
from yuloh.compiler.formulas import ELEMENTS
from yuloh.compiler.layout import View
from yuloh.compiler.loop_ir import BOOL, F32, F64, I64, Kernel, Value
from yuloh.compiler.schedule import Launch, Schedule, ceil_div

_TASK_ELEMENTS = 1 << 15


class Arguments(NamedTuple):
    source: Any  # at the position where each line starts
    target: Any
    length: Any
    width: Any  # of the slices that are added
    step: Any  # from one slice to the next, in elements; negative for a reversed sum
    lines: Any
    lines_per_task: Any


def _lines(k: Kernel, task: Value, a: Arguments, is_single: bool) -> Iterator[tuple[Value, int, Value | None]]:
    """Each of the task's runs along the axis: where it starts, its lanes, and their mask."""
    first, lanes = task * a.lines_per_task, 1 if is_single else k.target.lanes
    with k.loop(first, k.min(first + a.lines_per_task, a.lines)) as line:
        for column, mask in [(k.index(0), None)] if is_single else k.vectors(0, a.width, lanes):
            yield line * a.length * a.width + column, lanes, mask


def scan_kernel(k: Kernel, element: str, is_single: bool, exclusive: bool) -> None:
    task, a = k.task(), k.arguments(Arguments)
    source, target = k.pointer(a.source, element), k.pointer(a.target, element)
    for start, lanes, mask in _lines(k, task, a, is_single):
        wide = F64 if element == F32 else element
        total = k.variable(k.constant(-0.0 if wide == F64 and not exclusive else 0, wide, lanes))
        lost = k.variable(k.constant(0.0, F64, lanes))
        with k.loop(0, a.length) as i:
            at = start + i * a.step
            term, before, lost_before = (source + at).load(lanes, mask).to(wide), total.get(), lost.get()
            after = before | term if element == BOOL else before + term
            total.set(after)
            found = before if exclusive else after
            if element == F64:  # Knuth's two-sum gives what each addition lost
                taken = after - before
                lost.set(lost_before + ((before - (after - taken)) + (term - taken)))
                mend = lost_before if exclusive else lost.get()
                found = k.select(k.apply("abs", mend) < math.inf, found + mend, found)
            (target + at).store(found.to(element), mask)


def extreme_kernel(k: Kernel, element: str, is_single: bool, largest: bool) -> None:
    task, a = k.task(), k.arguments(Arguments)
    source, target = k.pointer(a.source, element), k.pointer(a.target, I64)
    compared = element if element in (F32, F64) else I64
    for start, lanes, mask in _lines(k, task, a, is_single):
        best = k.variable((source + start).load(lanes, mask).to(compared))
        place = k.variable(k.constant(0, I64, lanes))
        with k.loop(0, a.length) as i:
            x = (source + (start + i * a.step)).load(lanes, mask).to(compared)
            leads = (x >= best.get() if largest else x <= best.get()) | x.ne(x)
            best.set(k.select(leads, x, best.get()))
            place.set(k.select(leads, i, place.get()))
            (target + (start + i * a.step)).store(place.get(), mask)


def _scan(schedule: Schedule, x: View, out: View, axis: int, reverse: bool, kernel: Any, option: bool) -> None:
    x = x if x.is_dense(None) else loops.arranged(schedule, x, None)
    length, width = x.shape[axis], math.prod(x.shape[axis + 1 :])
    lines, per_task = x.size // (length * width), ceil_div(_TASK_ELEMENTS, length * width)
    starts = [schedule.address(view.sliced(axis, length - 1, length) if reverse else view) for view in (x, out)]
    words = [*starts, length, width, -width if reverse else width, lines, per_task]
    function = schedule.function(kernel, ELEMENTS[x.dtype], width == 1, option)
    schedule.steps.append(Launch(f"scan {out.shape}", function, words, ceil_div(lines, per_task)))


def cumsum(schedule: Schedule, x: View, out: View, *, axis: int, exclusive: bool, reverse: bool) -> None:
    _scan(schedule, x, out, axis, reverse, scan_kernel, exclusive)


def running_extreme(schedule: Schedule, x: View, out: View, *, axis: int, largest: bool) -> None:
    _scan(schedule, x, out, axis, False, extreme_kernel, largest)
