"""The matrix product, which also serves direct convolution and its gradients.

Each operand's rows and columns are a `Walk`, so a convolution's patches are read where they lie. The right operand
is packed into panels as wide as the register tile: once if it is constant, and otherwise block by block in each task.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from yuloh.compiler.kernels import narrow
from yuloh.compiler.kernels.epilogue import Epilogue, Finisher, call_epilogue, no_epilogue
from yuloh.compiler.kernels.packing import (
    DEPTH_BLOCK,
    PACKING_AT,
    Blocks,
    Matrix,
    Packed,
    Tile,
    blocks_of,
    choose_tile,
    cuts,
    depth_block_of,
    packed,
)
from yuloh.compiler.layout import Walk
from yuloh.compiler.loop_ir import BOOL, F32, I64, Kernel, Pointer, Value, Variable
from yuloh.compiler.schedule import Launch, Schedule, ceil_div, even_blocks
from yuloh.compiler.target import PACKING_BYTES

_PANEL_BLOCK_BYTES = 256 << 10  # of the right operand, which should stay in the second-level cache
_BAND = 24  # rows between calls of the epilogue: a whole number of any tile
_COPIED_ELEMENTS = (DEPTH_BLOCK + 2) * _BAND  # a band of the left operand, then its rows' offsets
_MOST_FETCHED = 32 * 16  # more cache lines at once would stall the tile
_TASK_PRODUCTS = 1 << 19
_TASKS = 16  # to aim for. It is not the thread count, so that one plan serves any.


class Arguments(NamedTuple):
    left: Any
    out: Any
    rows: Any
    row_block: Any
    row_blocks: Any
    left_row_table: Any  # 0 where a stride serves
    left_row_stride: Any
    left_depth_table: Any
    out_row_table: Any
    out_row_stride: Any
    fetched: Any  # elements of the next block that each tile prefetches
    scales: Any  # of int8 weights
    batch_table: Any  # for each batch: the offsets of the three matrices, and the epilogue's first row and column


def gemm_kernel(k: Kernel, tile: Tile, reading: str, weights: str) -> None:
    """`reading` says how the left operand is read along the depth: "adjacent", by "table", or "copied" first."""
    task, b, a, epilogue = k.task(), k.arguments(Blocks), k.arguments(Arguments), k.rest()
    assert k.scratch is not None
    k.is_tight = True
    width = tile.vectors * k.target.lanes
    first_row = task % a.row_blocks * a.row_block
    first_column = task // a.row_blocks % b.column_blocks * b.column_block
    last_row, last_column = k.min(first_row + a.row_block, a.rows), k.min(first_column + b.column_block, b.columns)
    batch = k.pointer(a.batch_table, I64) + task // a.row_blocks // b.column_blocks * 5
    left, out = k.pointer(a.left) + batch[0], k.pointer(a.out) + batch[2]
    depth_table = k.pointer(a.left_depth_table, I64)
    copied = Pointer(k.scratch, F32)
    finisher = Finisher(k, epilogue)
    element = narrow.ELEMENTS[weights]
    own_panels = Pointer((copied + _COPIED_ELEMENTS).address, element)

    def row_pointers(start: Pointer, table: Value, stride: Value, row: Value) -> list[Pointer]:
        # A tile that overhangs repeats the last row, and so stores the same numbers twice.
        rows = [k.min(row + r, last_row - 1) for r in range(tile.rows)]
        offsets = [k.variable(each * stride) for each in rows]
        with k.when(table.ne(0)):
            for offset, each in zip(offsets, rows):
                offset.set(k.pointer(table, I64)[each])
        return [start + offset.get() for offset in offsets]

    with k.flushing_subnormals(), k.loop(0, b.depth, b.depth_block) as top:
        depth = k.min(b.depth_block, b.depth - top)
        with k.when(b.pack.ne(0)):
            k.call(b.pack, k.words + PACKING_AT, own_panels, batch[1], top, top + depth, first_column, last_column)
        ready = k.pointer(b.source, element) + batch[1] + top * b.padded_columns + first_column * depth
        panels = k.choose(b.pack.ne(0), own_panels, ready)
        # Packed weights come from far memory, so each tile fetches its share of the block that follows this one.
        is_last = (top + depth).eq(b.depth)
        beside = k.pointer(b.source, element) + batch[1] + last_column * b.depth_block
        after = k.choose(last_column.eq(b.columns), ready + (b.padded_columns - first_column) * depth, beside)
        ahead = k.variable(k.choose(is_last, after, ready + depth * b.padded_columns).address)
        with k.loop(first_row, last_row, _BAND) as band:
            band_end = k.min(band + _BAND, last_row)
            if reading == "copied":
                _copy_band(k, tile, left, a, band, last_row, depth_table + top, depth, copied)
            with k.loop(band, band_end, tile.rows) as row:
                if reading == "copied":
                    lefts = [copied + (row - band) * depth + r for r in range(tile.rows)]
                else:
                    lefts = row_pointers(left, a.left_row_table, a.left_row_stride, row)
                outs = row_pointers(out, a.out_row_table, a.out_row_stride, row)
                read = _reader(reading, lefts, depth_table + top, top)
                with k.loop(first_column, last_column, width) as column:
                    start = Pointer(ahead.get(), element)
                    with k.loop(0, a.fetched, 16) as at:
                        (start + at).prefetch()
                    ahead.set((start + a.fetched).address)
                    for each in outs:
                        for line in range(0, width, 16):
                            (each + column + line).prefetch()
                    panel = panels + (column - first_column) * depth
                    scales = None
                    if weights == "int8":
                        blocks = (b.depth + b.depth_block - 1) // b.depth_block
                        block = batch[1] // (b.depth * b.padded_columns) * blocks + top // b.depth_block
                        scales = k.pointer(a.scales) + block * b.padded_columns + column
                    sums = _multiply(k, tile, read, panel, depth, scales)
                    ending = finisher, is_last & finisher.is_wanted, batch[4] + column
                    _store(k, sums, [each + column for each in outs], last_column - column, top > 0, ending)
            with k.when(is_last):
                rows, columns = batch[3], batch[4]
                call_epilogue(k, epilogue, rows + band, rows + band_end, columns + first_column, columns + last_column)


def _reader(reading: str, lefts: list[Pointer], table: Pointer, top: Value) -> Callable[[Value], list[Pointer]]:
    """A function from a position in this block of the depth to that element of each row of the tile."""
    starts = [each + top for each in lefts] if reading == "adjacent" else lefts

    def read(i: Value) -> list[Pointer]:
        offset = table[i] if reading == "table" else i * len(lefts) if reading == "copied" else i
        return [each + offset for each in starts]

    return read


def _copy_band(
    k: Kernel,
    tile: Tile,
    left: Pointer,
    a: Arguments,
    band: Value,
    end: Value,
    table: Pointer,
    depth: Value,
    to: Pointer,
) -> None:
    """Copy a band of rows to [tile][depth][row], since along the depth they lie a cache line or more apart."""
    offsets = Pointer((to + DEPTH_BLOCK * _BAND).address, I64)
    adjacent = k.variable(k.constant(True, BOOL))
    with k.loop(0, _BAND) as r:
        each = k.min(band + r, end - 1)
        (offsets + r).store(each * a.left_row_stride)
        with k.when(a.left_row_table.ne(0)):
            (offsets + r).store(k.pointer(a.left_row_table, I64)[each])
        adjacent.set(adjacent.get() & offsets[r].eq(offsets[0] + r))
    with k.when(adjacent.get()):
        start = left + offsets[0]
        with k.loop(0, depth) as i:
            ahead, source = start + table[k.min(i + 12, depth - 1)], start + table[i]
            for at in (0, _BAND // 2, _BAND - 1):
                (ahead + at).prefetch()
            for row in range(0, _BAND, tile.rows):
                (to + depth * row + i * tile.rows).store((source + row).load(tile.rows))
    with k.otherwise(), k.loop(0, k.min(_BAND, end - band), tile.rows) as first:
        starts = [left + offsets[first + r] for r in range(tile.rows)]
        with k.loop(0, depth) as i:
            offset = table[i]
            for lane, start in enumerate(starts):
                (to + first * depth + i * tile.rows + lane).store(start[offset])


def _multiply(
    k: Kernel, tile: Tile, read: Callable[[Value], list[Pointer]], panel: Pointer, depth: Value, scales: Pointer | None
) -> list[list[Variable]]:
    """The sums of one tile, by row and vector."""
    lanes = k.target.lanes
    sums = [[k.variable(k.constant(0.0, F32, lanes)) for _ in range(tile.vectors)] for _ in range(tile.rows)]

    def step(i: Value) -> None:
        vectors = [narrow.load(panel + (i * tile.vectors + v) * lanes, lanes) for v in range(tile.vectors)]
        for row, element in zip(sums, read(i)):
            factor = element.load().spread(lanes)
            for total, vector in zip(row, vectors):
                total.set(k.fma(factor, vector, total.get()))

    paired = depth & -2
    with k.loop(0, paired, 2) as i:
        step(i)
        step(i + 1)
    with k.when(paired < depth):
        step(paired)
    if scales is not None:
        for row in sums:
            for v, total in enumerate(row):
                total.set(total.get() * (scales + v * lanes).load(lanes))
    return sums


def _store(
    k: Kernel,
    sums: list[list[Variable]],
    outs: list[Pointer],
    columns: Value,
    resumes: Value,
    ending: tuple[Finisher, Value, Value],
) -> None:
    """Write the first `columns` of a tile, adding what earlier blocks of the depth left there.

    `ending` holds the finisher, whether to apply it, and the tile's first column in the whole result.
    """
    finisher, finishes, column = ending
    lanes, count = k.target.lanes, len(sums[0])

    def finish(vectors: Sequence[int], mask: Value | None) -> None:
        places = [(row[v], out + v * lanes) for row, out in zip(sums, outs) for v in vectors]
        with k.when(resumes):
            for total, place in places:
                total.set(total.get() + place.load(lanes, mask))
        with k.when(finishes):
            for v in vectors:
                finisher.apply([row[v] for row in sums], column + v * lanes, mask)
        if mask is not None:
            k.store_masked([(place, total.get()) for total, place in places], mask)
            return
        for total, place in places:
            place.store(total.get())

    with k.when(columns >= count * lanes):
        finish(range(count), None)
    with k.otherwise():
        for v in range(count):
            with k.when(columns > v * lanes):
                finish([v], k.first(columns - v * lanes, lanes))


def product(
    schedule: Schedule,
    left: Matrix,
    right: Matrix | Packed,
    out: Matrix,
    epilogue: Epilogue = no_epilogue,
    label: str = "gemm",
    shared_out: bool = True,
) -> Launch:
    """The step for `out = left @ right`, which the caller adds. The columns of `out` are adjacent.

    `right` must have evenly spaced columns. The epilogue sees `out.view` as one dense matrix, as wide as its last
    axis. Without `shared_out`, one thread will run all the tasks.
    """
    rows, depth, columns, batches = left.rows.size, left.columns.size, out.columns.size, out.batches.size
    lasting = isinstance(right, Matrix) and right.view.buffer.is_lasting
    # The tile of a constant must not depend on the rows, or each new size would pack it again.
    tile = right.tile if isinstance(right, Packed) else choose_tile(schedule.target, 24 if lasting else rows, columns)
    width = tile.vectors * schedule.target.lanes
    column_block = even_blocks(columns, max(width, _PANEL_BLOCK_BYTES // 4 // depth_block_of(depth)), width)
    tasks = ceil_div(min(_TASKS, batches * rows * depth * columns // _TASK_PRODUCTS), batches) if shared_out else 1
    if rows <= 256:
        column_block = min(column_block, even_blocks(columns, max(64, columns // max(tasks, 1)), width))
    # Few rows stay in one block, since each block reads the whole right operand, and may pack it.
    least = 256 if not lasting and isinstance(right, Matrix) else 48
    row_block = max(least, rows // max(1, ceil_div(tasks, ceil_div(columns, column_block))))
    row_block = even_blocks(rows, min(row_block, max(256, 8 * _TASK_PRODUCTS // (depth * column_block))), tile.rows)
    if isinstance(right, Matrix) and (lasting or rows > 2 * row_block):
        right = packed(schedule, right, tile)
    if isinstance(right, Packed):
        blocks = Blocks(*cuts(depth, columns, column_block, width), 0, schedule.address(right.view), 0, 0)
    else:
        blocks = blocks_of(schedule, right, tile, column_block)
        assert (_COPIED_ELEMENTS + column_block * blocks.depth_block) * 4 <= PACKING_BYTES

    weights, scales = right[-2:] if isinstance(right, Packed) else ("float32", None)
    if rows == 1 and depth * columns >= _TASK_PRODUCTS // 2:
        tile = tile._replace(rows=1)
    streams = isinstance(right, Packed) and (rows <= row_block or batches > 1)
    reading = "adjacent" if left.columns.stride == 1 else "table"
    if reading == "table" and left.rows.run >= _BAND and column_block >= 2 * width:
        reading = "copied"
    table = np.zeros((batches, 5), np.int64)
    if batches > 1:
        table[:, 0], table[:, 1], table[:, 2] = [walk.offsets() for walk in (left.batches, right.batches, out.batches)]
        table[:, 3], table[:, 4] = np.divmod(table[:, 2], out.view.shape[-1])

    def by_row(walk: Walk) -> tuple[int, int]:
        return (schedule.table(walk), 0) if walk.stride is None else (0, walk.stride)

    arguments = Arguments(
        schedule.address(left.view),
        schedule.address(out.view),
        rows,
        row_block,
        ceil_div(rows, row_block),
        *by_row(left.rows),
        0 if reading == "adjacent" else schedule.table(left.columns),
        *by_row(out.rows),
        min(_MOST_FETCHED, ceil_div(blocks.depth_block * width, ceil_div(row_block, tile.rows)))
        if streams and rows > 1
        else 0,
        0 if scales is None else schedule.address(scales),
        schedule.address(schedule.constant(table)),
    )
    return Launch(
        f"{label} {batches}x{rows}x{depth}x{columns}",
        schedule.function(gemm_kernel, tile, reading, weights),
        [*blocks, *arguments, *epilogue(True)],
        batches * blocks.column_blocks * arguments.row_blocks,
    )
