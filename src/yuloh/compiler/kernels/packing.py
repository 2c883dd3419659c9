"""The right operand of a matrix product, packed into panels as wide as the register tile."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from yuloh.compiler.kernels import narrow, transpose
from yuloh.compiler.layout import View, Walk
from yuloh.compiler.loop_ir import F32, I64, POINTER, Kernel, Pointer, Value
from yuloh.compiler.schedule import Launch, Schedule, ceil_div, even_blocks
from yuloh.compiler.target import Target

DEPTH_BLOCK = 384


class Matrix(NamedTuple):
    """`view` gives the first element. `batches` holds the offset of each matrix of a batch."""

    view: View
    rows: Walk
    columns: Walk
    batches: Walk = Walk(())


class Tile(NamedTuple):
    rows: int
    vectors: int


def choose_tile(target: Target, rows: int, columns: int) -> Tile:
    """The register tile that wastes least on these sizes. A narrow one does fewer products for each load."""
    if target.registers == 16:
        costs = {Tile(6, 2): 1.0, Tile(4, 3): 1.02, Tile(8, 1): 1.3}
    else:
        costs = {Tile(8, 3): 1.0, Tile(6, 4): 1.01, Tile(8, 2): 1.08, Tile(8, 1): 1.4}

    def cost(tile: Tile) -> float:
        area = ceil_div(rows, tile.rows) * tile.rows * ceil_div(columns, tile.vectors * target.lanes) * tile.vectors
        return area * costs[tile]

    return min(costs, key=cost)


class Packing(NamedTuple):
    source: Any
    depth_table: Any
    column_stride: Any


def pack_kernel(k: Kernel, width: int, adjacent: str) -> None:
    """Copy a block of the right operand to [panel][depth][width], with zeros past its last column."""
    destination = Pointer(k.parameter(POINTER), F32)
    offset, top, bottom, left, right = [k.parameter() for _ in range(5)]
    a, lanes = k.arguments(Packing), k.target.lanes
    source, table = k.pointer(a.source) + offset, k.pointer(a.depth_table, I64)
    depth = bottom - top
    k.is_tight = True

    def row(column: Value, i: Value, whole: bool) -> None:
        for start in range(0, width, lanes):
            mask = None if whole else k.first(right - column - start, lanes)
            stride = None if adjacent == "columns" else a.column_stride
            vector = (source + table[i] + (column + start) * (1 if stride is None else stride)).load(
                lanes, mask, stride
            )
            (destination + (column - left) * depth + (i - top) * width + start).store(vector)

    whole = right - (right - left) % width
    if adjacent == "columns":
        with k.loop(top, bottom) as i, k.loop(left, whole, width) as column:
            for line in range(0, width, 16):
                (source + table[k.min(i + 8, bottom - 1)] + column + line).prefetch()
            row(column, i, True)
    else:
        side = transpose.side(k.target)
        turned_end = bottom - depth % side if adjacent == "depth" else top
        with k.loop(left, whole, width) as column:
            if adjacent == "depth":
                with k.loop(0, width, side) as start, k.loop(top, turned_end, side) as i:
                    corner = source + table[i] + (column + start) * a.column_stride
                    block = [(corner + a.column_stride * c).load(side) for c in range(side)]
                    for c in range(side, 2 * side):
                        (corner + a.column_stride * c).prefetch()
                    for d, vector in enumerate(transpose.turned(k, block)):
                        (destination + (column - left) * depth + (i - top + d) * width + start).store(vector)
            with k.loop(turned_end, bottom) as i:
                row(column, i, True)
    with k.when(whole < right), k.loop(top, bottom) as i:
        row(whole, i, False)


class Blocks(NamedTuple):
    """How the right operand is cut up, and how to pack a block of it."""

    columns: Any
    depth: Any
    column_block: Any
    depth_block: Any
    column_blocks: Any
    padded_columns: Any
    pack: Any  # a function, or 0 if the operand is already packed
    source: Any
    depth_table: Any
    column_stride: Any


PACKING_AT = Blocks._fields.index("source")


def prepack_kernel(k: Kernel) -> None:
    """Pack a whole operand, as [batch][depth block][panel][depth][width]."""
    task, b = k.task(), k.arguments(Blocks)
    whole, offsets = k.pointer(k.word()), k.pointer(k.word(), I64)
    batch, left = task // b.column_blocks, task % b.column_blocks * b.column_block
    with k.loop(0, b.depth, b.depth_block) as top:
        bottom = k.min(top + b.depth_block, b.depth)
        block = whole + (batch * b.depth + top) * b.padded_columns + left * (bottom - top)
        right = k.min(left + b.column_block, b.columns)
        k.call(b.pack, k.words + PACKING_AT, block, offsets[batch], top, bottom, left, right)


def blocks_of(schedule: Schedule, right: Matrix, tile: Tile, column_block: int) -> Blocks:
    """The arguments that pack `right` as it lies."""
    width, side = tile.vectors * schedule.target.lanes, transpose.side(schedule.target)
    depth, columns = right.rows.size, right.columns.size
    turns = right.rows.stride == 1 or right.rows.run % side == 0
    adjacent = "columns" if right.columns.stride == 1 else "depth" if turns else "neither"
    return Blocks(
        *cuts(depth, columns, column_block, width),
        schedule.function(pack_kernel, width, adjacent),
        schedule.address(right.view),
        schedule.table(right.rows),
        right.columns.stride,
    )


def depth_block_of(depth: int) -> int:
    return even_blocks(depth, DEPTH_BLOCK, 8)


def cuts(depth: int, columns: int, column_block: int, width: int) -> tuple[Any, Any, Any, Any, Any, Any]:
    padded = ceil_div(columns, width) * width
    return columns, depth, column_block, depth_block_of(depth), ceil_div(columns, column_block), padded


class Packed(NamedTuple):
    """A right operand in panels for `tile`."""

    view: View
    tile: Tile
    depth: int
    columns: int
    batches: Walk
    weights: str = "float32"
    scales: View | None = None


def prepack(schedule: Schedule, right: Matrix, tile: Tile) -> View:
    """`right` in panels, each distinct matrix of its batch once."""
    distinct = Walk(tuple(loop for loop in right.batches.loops if loop[1]))
    blocks = blocks_of(schedule, right, tile, 4 * tile.vectors * schedule.target.lanes)
    panels = schedule.temporary((distinct.size, blocks.depth * blocks.padded_columns))
    words = [*blocks, schedule.address(panels), schedule.table(distinct)]
    label = f"pack {distinct.size}x{blocks.depth}x{blocks.columns}"
    schedule.steps.append(Launch(label, schedule.function(prepack_kernel), words, distinct.size * blocks.column_blocks))
    return panels


def packed(schedule: Schedule, right: Matrix, tile: Tile) -> Packed:
    """`right`, packed for many products: now if it is a lasting constant, and otherwise by a step."""
    depth, columns, width = right.rows.size, right.columns.size, tile.vectors * schedule.target.lanes
    weights = schedule.weights if right.view.buffer.is_lasting and depth >= narrow.LEAST_DEPTH else "float32"

    def pack(side: Schedule, source: View) -> View:
        return prepack(side, right._replace(view=source), tile)

    def shrink(panels: np.ndarray) -> np.ndarray:
        return narrow.convert(panels, weights, depth, depth_block_of(depth), width)

    view = schedule.derive(right.view, ("pack", right[1:], tile, weights), pack, shrink)
    loops, step = [], depth * ceil_div(columns, width) * width
    for size, stride in reversed(right.batches.loops):
        loops.append((size, step if stride else 0))
        step *= size if stride else 1
    scales = view.restrided((), (), step) if weights == "int8" else None
    return Packed(view, tile, depth, columns, Walk(tuple(reversed(loops))), weights, scales)
