"""The matrix product, which also serves direct convolution and its gradients.

Each operand's rows and columns are a `Walk`, so a convolution's patches are read where they lie. The right operand
is packed into panels as wide as the register tile: once if it is constant, and otherwise block by block in each task.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from yuloh.compiler.formulas import ELEMENTS
from yuloh.compiler.kernels import bands, chain, factors, lookahead, narrow
from yuloh.compiler.kernels.bands import BAND, COPIED_WORDS
from yuloh.compiler.kernels.epilogue import Epilogue, Finisher, call_epilogue, no_epilogue
from yuloh.compiler.kernels.levels import SPAN, Levels
from yuloh.compiler.kernels.packing import (
    PACKING_AT,
    Matrix,
    Packed,
    Tile,
    choose_tile,
    cut,
    depth_block_of,
    packed,
    packing_words,
    read_blocks,
)
from yuloh.compiler.layout import View, Walk
from yuloh.compiler.loop_ir import BF16, BYTES, F32, F64, I8, I16, I32, I64, U8, Kernel, Pointer, Value, Variable
from yuloh.compiler.schedule import Banding, Launch, Schedule, ceil_div, even_blocks
from yuloh.compiler.target import PACKING_BYTES
from yuloh.core.dtypes import int64
from yuloh.core.spec import Spec
from yuloh.core.traced import larger, smaller, typical

# Of the right operand, which should stay in the second-level cache. Processors with AVX-512 have a larger one.
_PANEL_BLOCK_BYTES, _WIDE_PANEL_BLOCK_BYTES = 256 << 10, 400 << 10
_MOST_PACKED = 1 << 23  # elements of a matrix that is packed whole for one call
_TASK_PRODUCTS = 1 << 19
_LEAST_TRIMMED = 1 << 13  # elements of a constant, from which a few rows repay a lower tile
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
    left_depth: Any  # in elements
    left_run: Any  # how many of them in a row are adjacent
    out_row_table: Any
    out_row_stride: Any
    scales: Any  # of int8 weights
    batch_table: Any


def _panel_element(tile: Tile, weights: str) -> str:
    return tile.word if weights == "float32" else narrow.ELEMENTS[weights]


def gemm_kernel(k: Kernel, tile: Tile, stored: str, reading: str, weights: str) -> None:
    """`stored` is the left operand's element, and `reading` one of the ways that `bands` has to read it."""
    turn, (b, source), a = chain.Turn(k), read_blocks(k), k.arguments(Arguments)
    course, stream, epilogue = k.arguments(lookahead.Course), k.arguments(lookahead.Stream), k.rest()
    assert k.scratch is not None
    k.is_tight = True
    width, task = tile.width, turn.task
    first_row, part = task % a.row_blocks * a.row_block, k.select(turn.is_chained, task, task // a.row_blocks)
    first_row, last_row = turn.rows(first_row, k.min(first_row + a.row_block, a.rows))
    first_column = part % b.column_blocks * b.column_block
    last_column = k.min(first_column + b.column_block, b.columns)
    batch = k.pointer(a.batch_table, I64) + part // b.column_blocks * 5
    lefts = bands.Rows(k.pointer(a.left, stored) + batch[0], a.left_row_table, a.left_row_stride, last_row)
    results = bands.Rows(k.pointer(a.out, tile.word) + batch[2], a.out_row_table, a.out_row_stride, last_row)
    left = bands.Reader(tile, reading, lefts, k.pointer(a.left_depth_table, I64), a.left_depth, a.left_run)
    finisher = Finisher(k, epilogue)
    element = _panel_element(tile, weights)
    own_panels = Pointer((Pointer(k.scratch, tile.word) + COPIED_WORDS).address, element)
    corrections = Pointer(k.scratch, I32) + (PACKING_BYTES - _PANEL_BLOCK_BYTES) // 4

    descends = lookahead.is_descending(k, task, last_column.eq(b.columns) & (first_column > 0) & a.row_blocks.eq(1))
    next_column = k.select(descends, first_column - b.column_block, last_column)
    # At either end of the rows other weights come next, which matters unless they are few.
    streams = stream.pace.ne(0) & (((first_row > 0) & (last_row < a.rows)) | (course.pace <= 2))
    course = course._replace(pace=k.select(streams, stream.pace, course.pace))
    coming = Pointer(lefts.pointers(first_row, 1)[0].address, I8) + stream.lead

    with k.flushing_subnormals(tile.word), k.loop(0, b.depth, b.depth_block) as top:
        depth = k.min(b.depth_block, b.depth - top)
        with k.when(b.pack.ne(0)):
            k.call(b.pack, k.words + PACKING_AT, own_panels, batch[1], top, top + depth, first_column, last_column)
        ready = k.pointer(source, element) + batch[1] + top * b.padded_columns + first_column * depth
        panels = k.choose(b.pack.ne(0), own_panels, ready)
        is_last = (top + depth).eq(b.depth)
        whole = k.pointer(source, element) + batch[1]
        beside = k.choose(
            next_column.eq(b.columns), whole + b.depth * b.padded_columns, whole + next_column * b.depth_block
        )
        in_panels = k.choose(is_last, beside, ready + depth * b.padded_columns)
        raw = k.select(
            is_last, next_column * course.per_column, first_column * course.per_column + (top + depth) * course.per_word
        )
        weights_ahead = k.choose(b.pack.ne(0), k.pointer(source, I8) + raw, in_panels)
        ahead = lookahead.Cursor(k, k.choose(streams, coming, weights_ahead), course)
        if tile.element == U8:
            _find_corrections(k, tile, panels, depth, last_column - first_column, corrections)
        with k.loop(first_row, last_row, left.height) as band:
            band_end = k.min(band + left.height, last_row)
            left.prepare(band, top, depth)
            with k.loop(band, band_end, tile.rows) as row:
                if reading == "adjacent":  # the hardware follows a row only once it has missed its first lines
                    for each in lefts.pointers(row + tile.rows, tile.rows):
                        for line in (0, 64):
                            (Pointer((Pointer(each.address, tile.word) + top).address, I8) + line).prefetch(1)
                read, outs = left.tile_at(band, row, top, depth), results.pointers(row, tile.rows)
                with k.loop(first_column, last_column, width) as column:
                    for each in outs:
                        for line in range(0, width, 64 // BYTES[tile.word]):
                            (each + (column + stream.out_lead) + line).prefetch()
                    panel = panels + (column - first_column) * depth
                    scales = None
                    if weights == "int8":
                        blocks = (b.depth + b.depth_block - 1) // b.depth_block
                        block = batch[1] // (b.depth * b.padded_columns) * blocks + top // b.depth_block
                        scales = k.pointer(a.scales) + block * b.padded_columns + column
                    initial = corrections + (column - first_column) if tile.element == U8 else None
                    sums = _multiply(k, tile, read, panel, depth, scales, initial, ahead)
                    ending = finisher, is_last & finisher.is_wanted, batch[4] + column
                    _store(k, sums, [each + column for each in outs], last_column - column, top > 0, ending)
            with k.when(is_last):
                rows, columns = batch[3], batch[4]
                call_epilogue(k, epilogue, rows + band, rows + band_end, columns + first_column, columns + last_column)


def _find_corrections(k: Kernel, tile: Tile, panels: Pointer, depth: Value, columns: Value, out: Pointer) -> None:
    """What each column's sums must start from, to undo the raising of the left operand's bytes."""
    lanes, raised = tile.lanes, k.constant(factors.RAISED, U8, 4 * tile.lanes)
    with k.loop(0, columns, tile.width) as column:
        sums = [k.variable(k.constant(0, I32, lanes)) for _ in range(tile.vectors)]
        with k.loop(0, depth) as i:
            for v, total in enumerate(sums):
                words = (panels + column * depth + i * tile.width + v * lanes).load(lanes)
                total.set(k.dot(total.get(), raised, words.bits(I8)))
        for v, total in enumerate(sums):
            (out + column + v * lanes).store(-total.get())


def _multiply(
    k: Kernel,
    tile: Tile,
    read: Callable[[Value], list[Pointer]],
    panel: Pointer,
    depth: Value,
    scales: Pointer | None,
    initial: Pointer | None,
    ahead: lookahead.Cursor,
) -> list[list[Variable]]:
    """The sums of one tile, by row and vector."""
    lanes, summed = tile.lanes, I32 if tile.element in (I8, U8, I16) else tile.word
    zero = k.constant(0, summed, lanes)
    starts = [zero if initial is None else (initial + v * lanes).load(lanes) for v in range(tile.vectors)]
    sums = [[k.variable(start) for start in starts] for _ in range(tile.rows)]

    def added(total: Value, factor: Value, vector: Value) -> Value:
        if tile.group == 1:
            return k.fma(factor, vector, total)
        return k.dot(total, factor.bits(tile.element), vector.bits(factors.right_of(tile.element)))

    def step(i: Value) -> None:
        vectors = [narrow.load(panel + (i * tile.vectors + v) * lanes, lanes) for v in range(tile.vectors)]
        for row, element in zip(sums, read(i)):
            factor = element.load().spread(lanes)
            for total, vector in zip(row, vectors):
                total.set(k.settled(added(total.get(), factor, vector)))

    paired = depth & -2
    with k.loop(0, paired, 2) as i:
        ahead.advance()
        step(i)
        step(i + 1)
    with k.when(paired < depth):
        step(paired)
    if summed == I32:
        return [[k.variable(total.get().to(F32)) for total in row] for row in sums]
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
    (element, lanes), count = sums[0][0].slot.type, len(sums[0])

    def finish(vectors: Sequence[int], mask: Value | None) -> None:
        places = [(row[v], out + v * lanes) for row, out in zip(sums, outs) for v in vectors]
        with k.when(resumes):
            for total, place in places:
                total.set(total.get() + place.load(lanes, mask))
        if element == F32:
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


def batch_table(schedule: Schedule, left: Matrix, right: Matrix | Levels | Packed, out: Matrix) -> int:
    """For each batch: the offsets of the three matrices, and the epilogue's first row and column."""
    walks = left.batches, None if isinstance(right, Levels) else right.batches, out.batches
    return schedule.address(schedule.computed(5 * out.batches.size, int64, _batch_offsets, *walks, out.view.shape[-1]))


def _batch_offsets(left: Walk, right: Walk | None, out: Walk, width: int) -> np.ndarray:
    table = np.zeros((out.size, 5), np.int64)
    if len(table) > 1:
        table[:, 0], table[:, 1], table[:, 2] = left.offsets(), 0 if right is None else right.offsets(), out.offsets()
        table[:, 3], table[:, 4] = np.divmod(table[:, 2], width)
    return table


def multiplied_in(schedule: Schedule, left: View | Spec, right: View, depth: int) -> str:
    """The narrowest type that the processor multiplies, and that holds both operands or to which they may round.

    `depth` is 0 for a product that must not be rounded. Unsigned bytes are signed ones that have been raised.
    """
    elements, dots = {ELEMENTS[left.dtype], ELEMENTS[right.dtype]}, schedule.target.dots
    if F64 in elements:
        return F64
    if elements == {I8} or U8 in elements:
        return next((element for element in dots if element != BF16), F32)
    rounds = (schedule.rounds or schedule.weights == "bfloat16") and depth >= narrow.LEAST_DEPTH
    return BF16 if BF16 in dots and (rounds or elements <= {BF16, I8}) else F32


def _trimmed(tile: Tile, rows: int) -> Tile:
    """A lower tile on the same panels, where that saves enough overhanging rows to repay another kernel."""
    if rows <= tile.rows:
        return tile._replace(rows=min(tile.rows, 1 << (rows - 1).bit_length()))
    lower, whole = [ceil_div(rows, height) * height for height in (tile.rows - 1, tile.rows)]
    return tile._replace(rows=tile.rows - 1) if lower < 0.94 * whole else tile


def product(
    schedule: Schedule,
    left: Matrix,
    right: Matrix | Levels | Packed,
    out: Matrix,
    epilogue: Epilogue = no_epilogue,
    label: str = "gemm",
    shared_out: bool = True,
    may_round: bool = False,
) -> Launch:
    """The step for `out = left @ right`, which the caller adds. The columns of `out` are adjacent.

    `right` must have evenly spaced columns. The epilogue sees `out.view` as one dense matrix, as wide as its last
    axis. Without `shared_out`, one thread will run all the tasks. With `may_round`, a schedule for bfloat16 applies.
    """
    rows, depth, columns, batches = left.rows.size, left.columns.size, out.columns.size, out.batches.size
    lasting = isinstance(right, Matrix) and right.view.buffer.is_lasting
    if isinstance(right, Packed):
        tile = right.tile
    else:
        element = multiplied_in(schedule, left.view, right.view, depth if may_round else 0)
        # The tile of a constant must not depend on the rows, or each new size would pack it again.
        # Nor does that of many rows, which hardly overhang, so that changing sizes compile nothing new.
        height = BAND if lasting or typical(rows) > 4 * BAND else typical(rows)
        tile = choose_tile(schedule.target, height, typical(columns), element)
    width, multiple = tile.width, SPAN // tile.group if isinstance(right, Levels) else 8
    block_bytes = depth_block_of(ceil_div(depth, tile.group), multiple) * BYTES[tile.word]
    room = _WIDE_PANEL_BLOCK_BYTES if schedule.target.lanes == 16 else _PANEL_BLOCK_BYTES
    column_block = even_blocks(columns, larger(width, room // block_bytes), width)
    tasks = ceil_div(smaller(_TASKS, batches * rows * depth * columns // _TASK_PRODUCTS), batches) if shared_out else 1
    # Threads that share out the rows keep theirs from layer to layer, but each reads all the weights.
    keeps_rows = lasting and typical(rows) >= 128 and typical(depth * columns - rows * (depth + columns)) <= 0
    if typical(rows) <= 256 and not keeps_rows:
        narrowest = larger(32 if lasting else 64, columns // larger(tasks, 1))
        column_block = smaller(column_block, even_blocks(columns, narrowest, width))
    # Few rows stay in one block, since each block reads the whole right operand, and may pack it.
    least = BAND if keeps_rows else 48 if lasting or isinstance(right, Packed) else 256
    row_block = larger(least, rows // larger(1, ceil_div(tasks, ceil_div(columns, column_block))))
    row_block = even_blocks(
        rows, smaller(row_block, larger(256, 8 * _TASK_PRODUCTS // (depth * column_block))), tile.rows
    )
    if isinstance(right, Matrix) and (
        lasting or (typical(rows - 2 * row_block) > 0 and depth * columns <= _MOST_PACKED)
    ):
        right = packed(schedule, right, tile)
    blocks = cut(tile, depth, columns, column_block, multiple)
    assert COPIED_WORDS * BYTES[tile.word] + column_block * block_bytes <= PACKING_BYTES - _PANEL_BLOCK_BYTES

    weights, scales = right[-2:] if isinstance(right, Packed) else ("float32", None)
    reading = bands.choose_reading(left, tile, is_reused=typical(column_block) >= 2 * width)
    is_repeated = lasting and typical(rows) < tile.rows and depth * columns >= _LEAST_TRIMMED  # as in a decoder's loop
    if reading != "copied" and (is_repeated or typical(depth * columns) >= _TASK_PRODUCTS // 4):
        tile = _trimmed(tile, typical(rows))
        row_block = ceil_div(row_block, tile.rows) * tile.rows

    course, stream = lookahead.Course(0), lookahead.Stream()
    pairs = ceil_div(row_block, tile.rows) * ceil_div(column_block, width) * ceil_div(blocks.depth_block, 2)
    if isinstance(right, Packed):
        course = lookahead.course(column_block * blocks.depth_block * BYTES[_panel_element(tile, weights)], pairs)
        if typical(rows - 3 * row_block) > 0 and typical(blocks.depth * column_block) * BYTES[tile.word] <= room:
            stream = lookahead.stream(left, out, row_block, pairs)
    elif (
        isinstance(right, Matrix) and typical(rows - row_block) <= 0 and batches == 1 and right.rows.stride is not None
    ):
        size, deep = BYTES[right.element], blocks.depth_block * tile.group
        down, across = right.rows.stride * size, (right.columns.stride or 0) * size
        runs, run, stride = (deep, column_block, down) if across == size else (column_block, deep, across)
        if size in (down, across):
            run = run * size + 48  # it need not start a cache line
            course = lookahead.course(runs * (run + 16), pairs, run, stride, down * tile.group, across)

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
        depth,
        left.columns.run,
        *by_row(out.rows),
        0 if scales is None else schedule.address(scales),
        batch_table(schedule, left, right, out),
    )
    return Launch(
        f"{label} {batches}x{rows}x{depth}x{columns}",
        schedule.function(gemm_kernel, tile, left.element, reading, weights),
        [*packing_words(schedule, right, tile, blocks), *arguments, *course, *stream, *epilogue(tile.word == F32)],
        batches * blocks.column_blocks * arguments.row_blocks,
        banding=Banding(batches * blocks.column_blocks) if lasting and tile.element in (F32, F64, BF16) else None,
    )
