"""Products of a few rows, which are bound by memory. They read the right operand once, in the order that it lies.

If its columns are adjacent, a task scales a stretch of its rows and adds them up. If its depth is, a task takes the
inner products with stretches of its columns. The left operand is small, and is first copied to the result's type.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from yuloh.compiler.halves import converted, widened
from yuloh.compiler.jit import Generator
from yuloh.compiler.kernels import levels, readahead
from yuloh.compiler.kernels.epilogue import Epilogue, call_epilogue, no_epilogue
from yuloh.compiler.kernels.gemm import batch_table
from yuloh.compiler.kernels.levels import SPAN, Format, Levels
from yuloh.compiler.kernels.packing import Matrix
from yuloh.compiler.layout import Walk
from yuloh.compiler.loop_ir import BYTES, F32, I16, I64, Kernel, Pointer, Value, Variable
from yuloh.compiler.schedule import Launch, Schedule, ceil_div, even_blocks

MOST_ROWS = 16
_TASK_PRODUCTS = 1 << 16
_TASKS = 16
_STREAMS = 4  # stretches that are read side by side, which keeps more requests to memory in flight
_AHEAD_BYTES = 7 << 10  # that are on their way from memory, over all streams
_MOST_SUMS = 1 << 16  # that a task adds to at once
_MOST_PARTS = 8  # of the depth


class Arguments(NamedTuple):
    left: Any
    right: Any
    out: Any
    rows: Any
    depth: Any
    columns: Any
    left_stride: Any
    right_stride: Any  # along the axis that is not adjacent
    column_block: Any
    column_blocks: Any
    depth_block: Any  # rows of each stream
    depth_blocks: Any  # each of which has a result of its own, after that of the one before
    chunk: Any  # rows of each stream that are added up in registers
    ahead: Any  # elements from what is read to what is prefetched
    weight_bytes: Any  # 0 for a batch of right operands, which are no weights
    batch_table: Any


class _Task:
    def __init__(self, k: Kernel, wide: str) -> None:
        self.k, task = k, k.task()
        self.a = a = k.arguments(Arguments)
        k.is_tight = True
        self.lanes = k.target.lanes * 4 // BYTES[wide]
        self.first = task % a.column_blocks * a.column_block
        self.last = k.min(self.first + a.column_block, a.columns)
        self.part = task // a.column_blocks % a.depth_blocks
        self.batch = k.pointer(a.batch_table, I64) + task // a.column_blocks // a.depth_blocks * 5
        self.left = k.pointer(a.left, wide) + self.batch[0]
        self.out = k.pointer(a.out, wide) + self.batch[2] + self.part * a.rows * a.columns
        readahead.note(k, k.pointer(a.right), a.weight_bytes)

    def rows_from(self, row: Value, count: int) -> tuple[list[Pointer], list[Pointer]]:
        """Of the left operand and the result. A tile that overhangs repeats the last row."""
        rows = [self.k.min(row + r, self.a.rows - 1) for r in range(count)]
        return [self.left + r * self.a.left_stride for r in rows], [self.out + r * self.a.columns for r in rows]

    def zeros(self, rows: int, count: int) -> list[list[Variable]]:
        zero = self.k.constant(0.0, self.left.element, self.lanes)
        return [[self.k.variable(zero) for _ in range(count)] for _ in range(rows)]

    def finish(self, first: Value, last: Value) -> None:
        row, column = self.batch[3], self.batch[4]
        call_epilogue(self.k, self.k.rest(), row, row + self.a.rows, column + first, column + last)


def _accumulate(sums: list[list[Variable]], lefts: list[Value], rights: list[Value]) -> None:
    for row, left in zip(sums, lefts):
        for total, right in zip(row, rights):
            total.set(left.kernel.fma(left, right, total.get()))


def scaled_rows_kernel(k: Kernel, rows: int, vectors: int, wide: str, stored: str) -> None:
    task = _Task(k, wide)
    a, lanes = task.a, task.lanes
    right = k.pointer(a.right, stored) + task.batch[1]
    length = a.depth // _STREAMS
    start = task.part * a.depth_block
    end = k.min(start + a.depth_block, length)

    def sweep(top: Value, bottom: Value, streams: int, resumes: Value) -> None:
        """Add in the rows from `top` to `bottom` of each stream."""

        def strip(column: Value, count: int, mask: Value | None) -> None:
            sums = task.zeros(rows, count)

            def add(i: Value, factors: list[list[Value]]) -> None:
                for stream, each in enumerate(factors):
                    line = right + (i + length * stream) * a.right_stride + column
                    for at in range(0, count * lanes, 64 // BYTES[stored]):
                        (line + a.ahead + at).prefetch(1)
                    rights = [converted((line + v * lanes).load(lanes, mask), wide) for v in range(count)]
                    _accumulate(sums, each, rights)

            if rows == 1:
                add(top, held)
            else:
                with k.loop(top, bottom) as i:
                    add(i, factors_at(i))
            places = [(out + column + v * lanes, x) for out, line in zip(outs, sums) for v, x in enumerate(line)]
            with k.when(resumes):
                for place, total in places:
                    total.set(total.get() + place.load(lanes, mask))
            for place, total in places:
                place.store(total.get(), mask)

        def factors_at(i: Value) -> list[list[Value]]:
            return [[left[i + length * stream].spread(lanes) for left in lefts] for stream in range(streams)]

        with k.loop(0, a.rows, rows) as row:
            lefts, outs = task.rows_from(row, rows)
            held = factors_at(top) if rows == 1 else []
            whole = task.last - (task.last - task.first) % (vectors * lanes) if streams > 1 else task.first
            with k.loop(task.first, whole, vectors * lanes) as column:
                strip(column, vectors, None)
            for column, mask in k.vectors(whole, task.last, lanes):
                strip(column, 1, mask)

    with k.flushing_subnormals(wide):
        with k.loop(start, end, a.chunk) as top:
            sweep(top, k.min(top + a.chunk, end), _STREAMS, top > start)
        with k.loop(length * _STREAMS, k.select(task.part.eq(0), a.depth, 0)) as top:
            sweep(top, top + 1, 1, top > 0)
        task.finish(task.first, task.last)


def _totals(k: Kernel, vectors: list[Value]) -> Value:
    """The sum of each vector's lanes, as one lane of the result."""
    size = vectors[0].type.lanes
    assert len(vectors) <= size
    while size > 1:
        lanes = vectors[0].type.lanes * min(len(vectors), 2)
        low = [lane for lane in range(lanes) if lane % size < size // 2]
        size //= 2
        pairs = zip(vectors[::2], vectors[1::2] or vectors)
        vectors = [k.shuffle(x, y, low) + k.shuffle(x, y, [lane + size for lane in low]) for x, y in pairs]
    return vectors[0]


def _adjacent(count: int, stored: str | Format) -> int:
    """How many of a tile's columns come from each stream. Quantized ones are interleaved."""
    return min(count, stored.per_word) if isinstance(stored, Format) else 1


def inner_products_kernel(k: Kernel, rows: int, count: int, wide: str, stored: str | Format) -> None:
    """The columns are cut into streams, and a task takes the same stretch of each."""
    task = _Task(k, wide)
    a, lanes, run = task.a, task.lanes, _adjacent(count, stored)
    length = (a.columns + count - 1) // count * run
    last = k.min(task.last, length)
    if isinstance(stored, Format):
        quantized = k.arguments(levels.Arguments)
        add = _levels_adder(k, quantized, stored, run, a.ahead)
    else:
        right = k.pointer(a.right, stored) + task.batch[1]

        def add(sums: list[list[Variable]], lefts: list[Pointer], starts: list[Value]) -> None:
            lines = [right + start * a.right_stride for start in starts]
            for at, mask in k.vectors(0, a.depth, lanes):
                for line in lines:
                    (line + a.ahead + at).prefetch(1)
                rights = [converted((line + at).load(lanes, mask), wide) for line in lines]
                _accumulate(sums, [(left + at).load(lanes, mask) for left in lefts], rights)

    with k.flushing_subnormals(wide):
        with k.loop(task.first, last, run) as column, k.loop(0, a.rows, rows) as row:
            starts = [column + length * stream for stream in range(count // run)]
            (lefts, outs), sums = task.rows_from(row, rows), task.zeros(rows, count)
            add(sums, lefts, [k.min(start, a.columns - run) for start in starts])
            totals = [_totals(k, [total.get() for total in line]) for line in sums]
            for at, start in zip(range(0, count, run), starts):
                with k.when(start < a.columns):
                    for out, x in zip(outs, totals):
                        (out + start).store(k.shuffle(x, x, range(at, at + run)))
        with k.loop(0, a.columns - task.first, length) as start:
            task.finish(start + task.first, k.min(start + last, a.columns))


def _levels_adder(k: Kernel, a: levels.Arguments, format: Format, run: int, ahead: Value) -> Callable[..., None]:
    """A function that adds the products with `run` columns from each of its `starts`."""
    lanes, apart, words = k.target.lanes, 8 * format.per_word, SPAN // format.per_word
    packed, all_scales = k.pointer(a.packed, I16), k.pointer(a.scales, format.scales)

    def matching(place: Pointer) -> Value:
        """The left operand's elements for one level of each word of a vector."""
        return k.shuffle(place.load(8), (place + apart).load(8), range(16)) if lanes == 16 else place.load(lanes)

    def add(sums: list[list[Variable]], lefts: list[Pointer], starts: list[Value]) -> None:
        lines = [packed + levels.column_start(a, format, start) for start in starts]
        group = k.variable(0)
        with k.loop(0, a.depth, a.group_rows) as top:
            places = [all_scales + start + group.get() for start in starts]
            group.set(group.get() + a.columns)
            for place in places:
                (place + 32).prefetch(1)

            def scales() -> list[Value]:
                return [widened(place[c]) for place in places for c in range(run)]

            # One row scales each group's sums. Several have no registers for that, and share the scaled weights.
            scales_sums = format.is_grouped and len(sums) == 1
            factors = scales() if format.is_grouped and not scales_sums else []
            parts = [[k.variable(k.constant(0.0, F32, lanes)) for _ in sums[0]]] if scales_sums else sums
            with k.loop(top, top + a.group_rows, SPAN) as span:
                for line in lines:
                    for at in range(0, run * words, 32):
                        (line + ahead + span + at).prefetch(1)
                for at in range(0, words, lanes):
                    read = [(line + span + (c * words + at)).load(lanes) for line in lines for c in range(run)]
                    for j, rights in enumerate(zip(*[levels.decoded(x, format) for x in read])):
                        scaled = [x * factor for x, factor in zip(rights, factors)] or list(rights)
                        first = at // 8 * apart + at % 8 + 8 * j
                        _accumulate(parts, [matching(left + span + first) for left in lefts], scaled)
                        for total in itertools.chain(*parts):
                            total.set(k.settled(total.get()))
            if scales_sums:
                for total, part, scale in zip(sums[0], parts[0], scales()):
                    total.set(k.fma(part.get(), scale, total.get()))
            elif not format.is_grouped:
                for line_sums in sums:
                    for total, scale in zip(line_sums, scales()):
                        total.set(total.get() * scale)

    return add


def suits(right: Matrix | Levels, rows: int) -> bool:
    """A constant is better packed, once, unless it is quantized."""
    if rows > MOST_ROWS or isinstance(right, Levels):
        return rows <= MOST_ROWS
    return not right.view.buffer.is_lasting and 1 in (right.rows.stride, right.columns.stride)


def multiply(schedule: Schedule, left: Matrix, right: Matrix | Levels, out: Matrix, epilogue: Epilogue) -> None:
    """Add the steps for `out = left @ right`. `out` is dense, and `left` has its type and an adjacent depth."""
    rows, depth, columns, batches = left.rows.size, left.columns.size, out.columns.size, out.batches.size
    target, wide = schedule.target, out.element
    lanes = target.lanes * 4 // BYTES[wide]
    # A power of two shares out evenly among the usual numbers of threads.
    tasks = ceil_div(min(_TASKS, 1 << (batches * rows * depth * columns // _TASK_PRODUCTS).bit_length()), batches)
    tile_rows = min(rows, 4)
    count = 4 if tile_rows * 4 <= target.registers // 2 else 2
    chunk, depth_block, extra = 1 if rows == 1 else 2 if rows < 4 else 4, depth, list[int]()
    parts, ahead = 1, 0
    kernel: Generator
    stored: str | Format
    stride: int | None
    if isinstance(right, Levels):
        kernel, stored, stride, extra = inner_products_kernel, right.format, 0, [*right.arguments(schedule)]
        count = min(2 * stored.per_word, lanes) if rows == 1 and target.registers >= 32 else count
    elif right.columns.stride == 1 and (columns > 1 or right.rows.stride != 1):
        kernel, stored, stride = scaled_rows_kernel, right.element, right.rows.stride
        # Whole rows are the quickest to read, so the depth is cut first, as long as the parts' results stay small.
        widest = max(_MOST_SUMS // rows, 2048)
        parts = min(tasks // ceil_div(columns, widest), _MOST_PARTS, 1 << (depth // max(64, 16 * rows)).bit_length())
        length = max(depth // _STREAMS, 1)
        depth_block = even_blocks(length, ceil_div(length, max(parts, 1)), chunk)
        parts = ceil_div(length, depth_block)
        column_block = even_blocks(
            columns, min(widest, max(columns * parts // min(tasks, _MOST_PARTS), 256)), count * lanes
        )
        ahead = _AHEAD_BYTES // _STREAMS // BYTES[right.element] if rows == 1 else chunk * (stride or 0)
    else:
        kernel, stored, stride, count = inner_products_kernel, right.element, right.columns.stride, min(count, lanes)
    shared = columns
    if kernel is inner_products_kernel:
        run = _adjacent(count, stored)
        shared = ceil_div(columns, count) * run
        column_block = even_blocks(shared, shared // tasks, run)
        ahead = _AHEAD_BYTES * run // count // BYTES[I16 if isinstance(stored, Format) else stored]
    sums = out
    if parts > 1:
        partial = schedule.temporary((batches, parts, rows, columns), out.view.dtype)
        sums = Matrix(partial, Walk.over(partial, 2), Walk.over(partial, 3), Walk.over(partial, 0))
    arguments = Arguments(
        schedule.address(left.view),
        schedule.address(right.view),
        schedule.address(sums.view),
        *(rows, depth, columns, left.rows.stride, stride),
        *(column_block, ceil_div(shared, column_block), depth_block, parts, chunk, ahead),
        right.view.size * right.view.dtype.itemsize if batches == 1 else 0,
        batch_table(schedule, left, right, sums),
    )
    words = [*arguments, *extra, *(epilogue if parts == 1 else no_epilogue)(False)]
    function = schedule.function(kernel, tile_rows, count, wide, stored)
    label = f"thin gemm {batches}x{rows}x{depth}x{columns}"
    schedule.steps.append(Launch(label, function, words, batches * parts * arguments.column_blocks))
    if parts > 1:
        # The sum of the parts is one more product, for each row, with a row of ones.
        ones, each_row = schedule.constant(np.ones(parts, out.view.dtype.numpy)), Walk.over(partial, 0, 2)
        left = Matrix(ones, Walk(()), Walk.over(ones, 0), Walk(((batches * rows, 0),)))
        right = Matrix(partial, Walk.over(partial, 1), Walk.over(partial, 3), each_row)
        multiply(
            schedule, left, right, Matrix(out.view, Walk(()), out.columns, Walk(((batches * rows, columns),))), epilogue
        )
