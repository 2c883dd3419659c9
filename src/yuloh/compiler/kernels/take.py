"""Copying slices chosen by index, as embeddings and interpolation do, and adding them back for the gradient.

Both see a dense array as tables of `size` slices, each of `width` elements. An earlier op has checked the ids. They
are clamped all the same, so that none can reach outside its table.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from yuloh.compiler.kernels.pointwise import ELEMENTS
from yuloh.compiler.layout import View
from yuloh.compiler.loop_ir import F32, F64, I64, Kernel, Pointer, Value
from yuloh.compiler.schedule import Launch, Schedule, ceil_div, even_blocks
from yuloh.core import dtypes
from yuloh.core.strides import Ints

_TASK_ELEMENTS = 1 << 15


class Arguments(NamedTuple):
    tables: Any
    ids: Any  # or, to add back, their chains
    chosen: Any
    size: Any
    count: Any  # of the ids
    width: Any
    slices: Any  # that are written, for all the tables
    slices_per_task: Any


def _clamped(ids: Pointer, i: Value, size: Value) -> Value:
    k = i.kernel
    return k.max(0, k.min(ids[i].to(I64), size - 1))


def _vectors(k: Kernel, width: Value, lanes: int) -> Iterable[tuple[Value, Value | None]]:
    return [(k.index(0), None)] if lanes == 1 else k.vectors(0, width, lanes)


def take_kernel(k: Kernel, element: str, id_element: str, is_single: bool) -> None:
    task, a = k.task(), k.arguments(Arguments)
    first = task * a.slices_per_task
    last = k.min(first + a.slices_per_task, a.slices)
    tables, ids, chosen = k.pointer(a.tables, element), k.pointer(a.ids, id_element), k.pointer(a.chosen, element)
    lanes, width = (1, 1) if is_single else (k.target.lanes, a.width)
    with k.loop(first // a.count, (last + a.count - 1) // a.count) as table:
        start = table * a.count
        with k.loop(k.max(first - start, 0), k.min(last - start, a.count)) as i:
            entry, own = tables + (table * a.size + _clamped(ids, i, a.size)) * width, chosen + (start + i) * width
            for at, mask in _vectors(k, a.width, lanes):
                (own + at).store((entry + at).load(lanes, mask), mask)


def chains_kernel(k: Kernel, id_element: str) -> None:
    """Link the places of equal ids: first a head for each entry of a table, then the next place for each id, or -1."""
    k.task()
    ids, heads, size, count = k.pointer(k.word(), id_element), k.pointer(k.word(), I64), k.word(), k.word()
    with k.loop(0, size) as entry:
        (heads + entry).store(k.index(-1))
    with k.loop(0, count) as step:
        i = count - 1 - step
        head = heads + _clamped(ids, i, size)
        (heads + size + i).store(head.load())
        head.store(i)


def untake_kernel(k: Kernel, element: str, is_single: bool) -> None:
    """Each entry sums its chain in registers, and in float64, so that an id that recurs often does not drift."""
    task, a = k.task(), k.arguments(Arguments)
    first = task * a.slices_per_task
    last = k.min(first + a.slices_per_task, a.slices)
    tables, heads, chosen = k.pointer(a.tables, element), k.pointer(a.ids, I64), k.pointer(a.chosen, element)
    (lanes, width), wide = (1, 1) if is_single else (k.target.lanes, a.width), F64 if element == F32 else element
    with k.loop(first // a.size, (last + a.size - 1) // a.size) as table:
        start, own = table * a.size, chosen + table * a.count * width
        with k.loop(k.max(first - start, 0), k.min(last - start, a.size)) as entry:
            head = heads[entry]
            for at, mask in _vectors(k, a.width, lanes):
                total, place = k.variable(k.constant(0, wide, lanes)), k.variable(head)
                with k.forever():
                    i = place.get()
                    k.leave_if(i < 0)
                    total.set(total.get() + (own + i * width + at).load(lanes, mask).to(wide))
                    place.set(heads[a.size + i])
                (tables + (start + entry) * width + at).store(total.get().to(element), mask)


def launch(schedule: Schedule, tables: View, ids: View, chosen: View, axis: int, order: Ints, adds_back: bool) -> None:
    """All three are dense: `tables` with its axes in `order`, and `chosen` likewise."""
    width = math.prod([tables.shape[inner] for inner in order[order.index(axis) + 1 :]])
    size, count, element, id_element = tables.shape[axis], ids.size, ELEMENTS[tables.dtype], ELEMENTS[ids.dtype]
    if adds_back:
        chains = schedule.temporary((size + count,), dtypes.int64)
        words = [schedule.address(ids), schedule.address(chains), size, count]
        schedule.steps.append(Launch(f"chains {count}", schedule.function(chains_kernel, id_element), words, 1))
        ids, slices, function = chains, tables.size // width, schedule.function(untake_kernel, element, width == 1)
    else:
        slices, function = chosen.size // width, schedule.function(take_kernel, element, id_element, width == 1)
    per_task = even_blocks(slices, _TASK_ELEMENTS // width)
    words = [*map(schedule.address, (tables, ids, chosen)), size, count, width, slices, per_task]
    label = f"{'untake' if adds_back else 'take'} {chosen.shape}"
    schedule.steps.append(Launch(label, function, words, ceil_div(slices, per_task)))
