"""Adding slices into the places that ids choose, as the gradient of an embedding or an interpolation does.

It sees a dense array as tables of `size` slices, each of `width` elements. An earlier op has checked the ids. They are
clamped all the same, so that none can reach outside its table.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from yuloh.compiler.formulas import ELEMENTS
from yuloh.compiler.layout import View
from yuloh.compiler.loop_ir import F32, F64, I64, Kernel, Pointer, Value
from yuloh.compiler.schedule import Launch, Schedule, ceil_div, even_blocks
from yuloh.core import dtypes

_TASK_ELEMENTS = 1 << 15


class Arguments(NamedTuple):
    tables: Any
    chains: Any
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
    tables, heads, chosen = k.pointer(a.tables, element), k.pointer(a.chains, I64), k.pointer(a.chosen, element)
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


def launch(schedule: Schedule, chosen: View, ids: View, tables: View, axis: int) -> None:
    """All three are dense, and `chosen` has its axes in the order of `tables`."""
    size, count = tables.shape[axis], ids.size
    width = tables.strides[axis]
    chains = schedule.temporary((size + count,), dtypes.int64)
    words = [schedule.address(ids), schedule.address(chains), size, count]
    schedule.steps.append(Launch(f"chains {count}", schedule.function(chains_kernel, ELEMENTS[ids.dtype]), words, 1))
    slices, function = tables.size // width, schedule.function(untake_kernel, ELEMENTS[tables.dtype], width == 1)
    per_task = even_blocks(slices, _TASK_ELEMENTS // width)
    words = [*map(schedule.address, (tables, chains, chosen)), size, count, width, slices, per_task]
    schedule.steps.append(Launch(f"untake {chosen.shape}", function, words, ceil_div(slices, per_task)))
