"""Copying slices chosen by index, as embeddings and interpolation do, and adding them back for the gradient.

Both see a dense array as tables of `size` slices, each of `width` elements. An earlier op has checked the ids. They
are clamped all the same, so that none can reach outside its table.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from yuloh.compiler.kernels.pointwise import ELEMENTS
from yuloh.compiler.layout import View
from yuloh.compiler.loop_ir import I64, Kernel
from yuloh.compiler.schedule import Launch, Schedule, ceil_div, even_blocks
from yuloh.core.strides import Ints

_TASK_ELEMENTS = 1 << 15


class Arguments(NamedTuple):
    tables: Any
    ids: Any
    chosen: Any
    size: Any
    count: Any  # of the ids
    width: Any
    slices: Any  # chosen from all the tables
    slices_per_task: Any


def take_kernel(k: Kernel, element: str, id_element: str, is_single: bool, adds_back: bool) -> None:
    task, a = k.task(), k.arguments(Arguments)
    first = task * a.slices_per_task
    last = k.min(first + a.slices_per_task, a.slices)
    tables, ids, chosen = k.pointer(a.tables, element), k.pointer(a.ids, id_element), k.pointer(a.chosen, element)
    lanes, width = (1, 1) if is_single else (k.target.lanes, a.width)
    with k.loop(first // a.count, (last + a.count - 1) // a.count) as table:
        start = table * a.count
        with k.loop(k.max(first - start, 0), k.min(last - start, a.count)) as i:
            entry = tables + (table * a.size + k.max(0, k.min(ids[i].to(I64), a.size - 1))) * width
            own = chosen + (start + i) * width
            for at, mask in [(k.index(0), None)] if is_single else k.vectors(0, a.width, lanes):
                if adds_back:
                    (entry + at).store((entry + at).load(lanes, mask) + (own + at).load(lanes, mask), mask)
                else:
                    (own + at).store((entry + at).load(lanes, mask), mask)


def launch(schedule: Schedule, tables: View, ids: View, chosen: View, axis: int, order: Ints, adds_back: bool) -> None:
    """All three are dense: `tables` with its axes in `order`, and `chosen` likewise."""
    width = math.prod([tables.shape[inner] for inner in order[order.index(axis) + 1 :]])
    slices = chosen.size // width
    # Ids repeat, so a task that adds takes whole tables.
    per_task = even_blocks(slices, _TASK_ELEMENTS // width, ids.size if adds_back else 1)
    words = [*map(schedule.address, (tables, ids, chosen)), tables.shape[axis], ids.size, width, slices, per_task]
    function = schedule.function(take_kernel, ELEMENTS[tables.dtype], ELEMENTS[ids.dtype], width == 1, adds_back)
    label = f"{'untake' if adds_back else 'take'} {chosen.shape}"
    schedule.steps.append(Launch(label, function, words, ceil_div(slices, per_task)))
