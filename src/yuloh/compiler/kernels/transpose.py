"""A copy that changes which axis is innermost, in square blocks turned in registers."""

from __future__ import annotations

from typing import Any, NamedTuple

from yuloh.compiler.formulas import ELEMENTS
from yuloh.compiler.halves import converted
from yuloh.compiler.layout import View
from yuloh.compiler.loop_ir import Kernel, Value
from yuloh.compiler.schedule import Launch, Schedule, ceil_div
from yuloh.compiler.target import Target
from yuloh.core.strides import Ints, merged

_TASK_SIDE = 128


class Arguments(NamedTuple):
    source: Any
    destination: Any
    rows: Any  # of the source, whose columns are adjacent
    columns: Any
    source_stride: Any
    destination_stride: Any
    source_batch_stride: Any
    destination_batch_stride: Any
    row_blocks: Any
    column_blocks: Any


def side(target: Target) -> int:
    return min(target.lanes, 8)


def turned(k: Kernel, rows: list[Value]) -> list[Value]:
    """The columns of a square of vectors. Each round exchanges one bit of the row's number with that of the lane's."""
    count, rows = len(rows), list(rows)
    for bit in [bit for bit in (4, 2, 1) if bit < count]:
        low = [count + lane - bit if lane & bit else lane for lane in range(count)]
        for i in range(count):
            if not i & bit:
                pair = rows[i], rows[i + bit]
                rows[i], rows[i + bit] = k.shuffle(*pair, low), k.shuffle(*pair, [lane + bit for lane in low])
    return rows


def transpose_kernel(k: Kernel, read: str, written: str) -> None:
    task, a, lanes = k.task(), k.arguments(Arguments), side(k.target)
    k.is_tight = True
    left = task % a.column_blocks * _TASK_SIDE
    top = task // a.column_blocks % a.row_blocks * _TASK_SIDE
    batch = task // a.column_blocks // a.row_blocks
    source = k.pointer(a.source, read) + batch * a.source_batch_stride
    destination = k.pointer(a.destination, written) + batch * a.destination_batch_stride
    bottom, right = k.min(top + _TASK_SIDE, a.rows), k.min(left + _TASK_SIDE, a.columns)
    # A block that would overhang steps back, and writes some elements again. Sixteen rows make whole cache lines.
    with k.loop(top, bottom, 16) as band, k.loop(left, right, lanes) as j:
        column = k.min(j, a.columns - lanes)
        with k.loop(band, k.min(band + 16, bottom), lanes) as i:
            row = k.min(i, a.rows - lanes)
            block = [(source + (row + r) * a.source_stride + column).load(lanes) for r in range(lanes)]
            for c, vector in enumerate(turned(k, block)):
                (destination + (column + c) * a.destination_stride + row).store(converted(vector, written))


def _loops(target: Target, source: View, destination: View) -> list[tuple[int, Ints]] | None:
    """The batches, the columns of the source and its rows, if the copy is a batch of transpositions of floats."""
    loops = merged(source.shape, [source.strides, destination.strides], destination.order)
    across = [loop for loop in loops[:-1] if loop[1][0] == 1]
    if not source.dtype.is_floating_point or len(loops) > 3 or not across or loops[-1][1][1] != 1:
        return None
    if loops[-1][0] < side(target) or across[0][0] < side(target):
        return None
    batches = [loop for loop in loops[:-1] if loop is not across[0]]
    return [batches[0] if batches else (1, (0, 0)), across[0], loops[-1]]


def suits(target: Target, source: View, destination: View) -> bool:
    return _loops(target, source, destination) is not None


def launch(schedule: Schedule, source: View, destination: View) -> bool:
    """Add the copy, if it suits this kernel."""
    loops = _loops(schedule.target, source, destination)
    if loops is None:
        return False
    (batches, batch_strides), (columns, (_, destination_stride)), (rows, (source_stride, _)) = loops
    blocks = ceil_div(rows, _TASK_SIDE), ceil_div(columns, _TASK_SIDE)
    addresses = schedule.address(source), schedule.address(destination)
    words = (*addresses, rows, columns, source_stride, destination_stride, *batch_strides, *blocks)
    tasks = batches * blocks[0] * blocks[1]
    function = schedule.function(transpose_kernel, ELEMENTS[source.dtype], ELEMENTS[destination.dtype])
    schedule.steps.append(Launch(f"transpose {source.shape}", function, words, tasks))
    return True
