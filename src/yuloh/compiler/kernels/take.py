"""Copying slices chosen by index, which is what embeddings and interpolation read."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from yuloh.compiler.layout import View
from yuloh.compiler.loop_ir import I64, Kernel
from yuloh.compiler.schedule import Launch, Schedule, ceil_div, even_blocks

_TASK_ELEMENTS = 1 << 15


class Arguments(NamedTuple):
    source: Any
    ids: Any
    out: Any
    size: Any  # of the axis
    count: Any  # of the ids
    width: Any  # of a slice
    slices: Any
    slices_per_task: Any


def take_kernel(k: Kernel, element: str, id_element: str, is_single: bool) -> None:
    """Ids are checked by an earlier op. They are clamped all the same, so that none can read outside the table."""
    task, a, lanes = k.task(), k.arguments(Arguments), k.target.lanes
    first = task * a.slices_per_task
    last = k.min(first + a.slices_per_task, a.slices)
    sources, ids, outs = k.pointer(a.source, element), k.pointer(a.ids, id_element), k.pointer(a.out, element)
    with k.loop(first // a.count, (last + a.count - 1) // a.count) as table:
        start = table * a.count
        with k.loop(k.max(first - start, 0), k.min(last - start, a.count)) as i:
            chosen = table * a.size + k.max(0, k.min(ids[i].to(I64), a.size - 1))
            if is_single:
                (outs + start + i).store(sources[chosen])
            else:
                for at, mask in k.vectors(0, a.width, lanes):
                    (outs + (start + i) * a.width + at).store((sources + chosen * a.width + at).load(lanes, mask), mask)


def launch(schedule: Schedule, x: View, ids: View, out: View, axis: int, elements: tuple[str, str]) -> None:
    """All three are dense, and `x` and `out` have their axes in the same order."""
    width = math.prod([x.shape[inner] for inner in x.order[x.order.index(axis) + 1 :]])
    slices = out.size // width
    per_task = even_blocks(slices, _TASK_ELEMENTS // width)
    words = [*map(schedule.address, (x, ids, out)), x.shape[axis], ids.size, width, slices, per_task]
    step = Launch(
        f"take {out.shape}", schedule.function(take_kernel, *elements, width == 1), words, ceil_div(slices, per_task)
    )
    schedule.steps.append(step)
