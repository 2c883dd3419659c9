"""The right operand of a matrix product, packed into panels as wide as the register tile.

A panel's depth counts words: floats, or the groups of narrow elements that `dot` multiplies.
"""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from yuloh.compiler.formulas import ELEMENTS
from yuloh.compiler.kernels import factors, levels, narrow, transpose
from yuloh.compiler.kernels.levels import Levels
from yuloh.compiler.layout import View, Walk
from yuloh.compiler.loop_ir import BYTES, F32, F64, I64, POINTER, Kernel, Pointer, Value
from yuloh.compiler.schedule import Launch, Schedule, ceil_div, even_blocks
from yuloh.compiler.target import Target
from yuloh.core import dtypes
from yuloh.core.storage import put_away
from yuloh.core.strides import Ints, is_dense, order_of
from yuloh.core.traced import is_traced

DEPTH_BLOCK = 384


class Matrix(NamedTuple):
    """`view` gives the first element. `batches` holds the offset of each matrix of a batch."""

    view: View
    rows: Walk
    columns: Walk
    batches: Walk = Walk(())

    @property
    def element(self) -> str:
        return ELEMENTS[self.view.dtype]


class Tile(NamedTuple):
    """`element` is the type in which the left operand is multiplied."""

    rows: int
    vectors: int
    lanes: int
    element: str

    @property
    def width(self) -> int:
        return self.vectors * self.lanes

    @property
    def group(self) -> int:
        return factors.group_of(self.element)

    @property
    def word(self) -> str:
        return factors.word_of(self.element)


def choose_tile(target: Target, rows: int, columns: int, element: str = F32) -> Tile:
    """The register tile that wastes least on these sizes. A narrow one does fewer products for each load."""
    if target.registers == 16:
        shapes = {(6, 2): 1.0, (4, 3): 1.02 if element in (F32, F64) else 1.2, (8, 1): 1.3}
    else:
        shapes = {(8, 3): 1.0, (6, 4): 1.01, (8, 2): 1.08, (8, 1): 1.4}
    lanes = target.lanes * 4 // BYTES[factors.word_of(element)]
    costs = {Tile(*shape, lanes, element): cost for shape, cost in shapes.items()}
    if target.splits_vectors:
        costs |= {Tile(8, 3, lanes // 2, element): 1.1, Tile(8, 1, lanes // 2, element): 1.6}

    def cost(tile: Tile) -> float:
        return ceil_div(rows, tile.rows) * tile.rows * ceil_div(columns, tile.width) * tile.width * costs[tile]

    return min(costs, key=cost)


class Packing(NamedTuple):
    source: Any
    depth_table: Any
    column_stride: Any
    depth: Any  # in elements


def pack_kernel(k: Kernel, width: int, lanes: int, element: str, stored: str, adjacent: str) -> None:
    """Copy a block of the right operand to [panel][depth][width], with zeros past its last column."""
    word, group = factors.word_of(element), factors.group_of(element)
    destination = Pointer(k.parameter(POINTER), word)
    offset, top, bottom, left, right = [k.parameter() for _ in range(5)]
    a = k.arguments(Packing)
    source, table = k.pointer(a.source, stored) + offset, k.pointer(a.depth_table, I64)
    depth = bottom - top
    k.is_tight = True

    def place(column: Value, i: Value, start: Value | int) -> Pointer:
        return destination + (column - left) * depth + (i - top) * width + start

    def row(column: Value, i: Value, whole: bool) -> None:
        stride = None if adjacent == "columns" else a.column_stride
        for start in range(0, width, lanes):
            mask = None if whole else k.first(right - column - start, lanes)
            first = source + (column + start) * (1 if stride is None else stride)

            def load(at: Value, first: Pointer = first, mask: Value | None = mask) -> Value:
                return (first + table[at]).load(lanes, mask, stride)

            place(column, i, start).store(factors.words_at(element, i, a.depth, load))

    whole = right - (right - left) % width
    if adjacent == "columns":
        full = k.max(top, k.min(bottom, a.depth // group))
        with k.loop(top, full) as i:
            sources = [source + table[i * group + j] for j in range(group)]
            aheads = [source + table[k.min((i + 8) * group + j, a.depth - 1)] for j in range(group)]
            with k.loop(left, whole, width) as column:
                for ahead, line in itertools.product(aheads, range(0, width, 64 // BYTES[stored])):
                    (ahead + column + line).prefetch()
                for at in range(0, width, lanes):
                    parts = [factors.as_factor((x + column + at).load(lanes), element) for x in sources]
                    place(column, i, at).store(factors.interleaved(parts))
        if group > 1:  # the last word may be partly filled
            with k.loop(full, bottom) as i, k.loop(left, whole, width) as column:
                row(column, i, True)
    else:
        side = min(lanes, 8)
        turned_end = top + (k.min(bottom, a.depth // group) - top & -side) if adjacent == "depth" else top
        with k.loop(left, whole, width) as column:
            if adjacent == "depth":
                with k.loop(0, width, side) as start, k.loop(top, turned_end, side) as i:
                    corner = source + table[i * group] + (column + start) * a.column_stride
                    lines = [(corner + a.column_stride * c).load(side * group) for c in range(side)]
                    for c in range(side, 2 * side):
                        (corner + a.column_stride * c).prefetch()
                    block = [factors.as_factor(line, element).bits(word) for line in lines]
                    for d, vector in enumerate(transpose.turned(k, block)):
                        place(column, i + d, start).store(vector)
            with k.loop(turned_end, bottom) as i:
                row(column, i, True)
    with k.when(whole < right), k.loop(top, bottom) as i:
        row(whole, i, False)


class Blocks(NamedTuple):
    """How the right operand is cut up. The arguments of `pack`, or the address of the panels, follow."""

    columns: Any
    depth: Any
    column_block: Any
    depth_block: Any
    column_blocks: Any
    padded_columns: Any
    pack: Any  # a function, or 0 if the operand is already packed


PACKING_AT = len(Blocks._fields)
PACKING_WORDS = len(levels.Arguments._fields)


def read_blocks(k: Kernel) -> tuple[Blocks, Value]:
    """The arguments that `packing_words` gave, and the address of the operand."""
    blocks, (source, *_) = k.arguments(Blocks), [k.word() for _ in range(PACKING_WORDS)]
    return blocks, source


def prepack_kernel(k: Kernel, word: str) -> None:
    """Pack a whole operand, as [batch][depth block][panel][depth][width]."""
    task, (b, _) = k.task(), read_blocks(k)
    whole, offsets = k.pointer(k.word(), word), k.pointer(k.word(), I64)
    batch, left = task // b.column_blocks, task % b.column_blocks * b.column_block
    with k.loop(0, b.depth, b.depth_block) as top:
        bottom = k.min(top + b.depth_block, b.depth)
        block = whole + (batch * b.depth + top) * b.padded_columns + left * (bottom - top)
        right = k.min(left + b.column_block, b.columns)
        k.call(b.pack, k.words + PACKING_AT, block, offsets[batch], top, bottom, left, right)


def depth_block_of(words: int, multiple: int = 8) -> int:
    return even_blocks(words, DEPTH_BLOCK, multiple)


def cut(tile: Tile, depth: int, columns: int, column_block: int, multiple: int = 8) -> Blocks:
    words, padded = ceil_div(depth, tile.group), ceil_div(columns, tile.width) * tile.width
    return Blocks(
        columns, words, column_block, depth_block_of(words, multiple), ceil_div(columns, column_block), padded, 0
    )


def packing_words(schedule: Schedule, right: Matrix | Levels | Packed, tile: Tile, blocks: Blocks) -> list[int]:
    """The arguments by which a kernel gets at the blocks of `right`."""
    form, arguments = (tile.width, tile.lanes, factors.right_of(tile.element)), list[int]()
    if isinstance(right, Packed):
        pack, arguments = 0, [schedule.address(right.view)]
    elif isinstance(right, Levels):
        pack, arguments = schedule.function(levels.pack_kernel, *form, right.format), [*right.arguments(schedule)]
    else:
        turns = right.rows.stride == 1 or right.rows.run % (min(tile.lanes, 8) * tile.group) == 0
        adjacent = "columns" if right.columns.stride == 1 else "depth" if turns else "neither"
        pack = schedule.function(pack_kernel, *form, right.element, adjacent)
        source, table = schedule.address(right.view), schedule.table(right.rows)
        arguments = [*Packing(source, table, right.columns.stride, right.rows.size)]
    return [*blocks._replace(pack=pack), *arguments, *[0] * (PACKING_WORDS - len(arguments))]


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
    blocks = cut(tile, right.rows.size, right.columns.size, 4 * tile.width)
    dtype = dtypes.float64 if tile.word == F64 else dtypes.float32
    panels = schedule.temporary((distinct.size, blocks.depth * blocks.padded_columns), dtype)
    words = [*packing_words(schedule, right, tile, blocks), schedule.address(panels), schedule.table(distinct)]
    label = f"pack {distinct.size}x{blocks.depth}x{blocks.columns}"
    function = schedule.function(prepack_kernel, tile.word)
    schedule.steps.append(Launch(label, function, words, distinct.size * blocks.column_blocks))
    return panels


def kept_as(schedule: Schedule, right: View, depth: int) -> str:
    """The type to which the weights of a product may be rounded."""
    if not right.buffer.is_lasting or depth < narrow.LEAST_DEPTH:
        return "float32"
    return right.dtype.label if right.dtype.is_narrow and schedule.weights == "float32" else schedule.weights


def _keep_only_panels(right: Matrix, panels: View, width: int) -> None:
    """Free a weight of which the panels hold every element."""
    buffer, walks = right.view.buffer, (right.batches, right.rows, right.columns)
    if buffer.storage is None or right.view.offset or is_traced(walks):
        return
    loops = [(size, stride) for walk in walks for size, stride in walk.loops]
    sizes, strides = tuple([size for size, _ in loops]), tuple([stride for _, stride in loops])
    is_whole = math.prod(sizes) == math.prod(buffer.shape) and is_dense(sizes, strides, order_of(sizes, strides))
    if is_whole and min(strides) > 0:
        put_away(
            buffer.storage,
            functools.partial(_unpacked, panels.buffer.contents, walks, width, buffer.shape, buffer.storage.strides),
        )


def _unpacked(panels: np.ndarray, walks: tuple[Walk, ...], width: int, shape: Ints, strides: Ints) -> np.ndarray:
    batches, rows, columns = [walk.offsets() for walk in walks]
    flat, block, padded = (
        np.empty(math.prod(shape), np.float32),
        depth_block_of(len(rows)),
        panels.shape[1] // len(rows),
    )
    for start, matrix in zip(batches, panels):
        for top in range(0, len(rows), block):
            lines = matrix[top * padded : (top + block) * padded].reshape(padded // width, -1, width).swapaxes(0, 1)
            flat[start + rows[top : top + block, None] + columns] = lines.reshape(-1, padded)[:, : len(columns)]
    return np.ndarray(shape, np.float32, flat, 0, [4 * stride for stride in strides])


def packed(schedule: Schedule, right: Matrix, tile: Tile) -> Packed:
    """`right`, packed for many products: now if it is a lasting constant, and otherwise by a step."""
    depth, columns, width = right.rows.size, right.columns.size, tile.width
    weights = kept_as(schedule, right.view, depth) if tile.element == F32 else "float32"

    def pack(side: Schedule, source: View) -> View:
        return prepack(side, right._replace(view=source), tile)

    def shrink(panels: np.ndarray) -> np.ndarray:
        return narrow.convert(panels, weights, depth, depth_block_of(depth), width)

    view = schedule.derive(right.view, ("pack", right[1:], tile, weights), pack, shrink)
    if weights == "float32" and right.element == tile.element == F32:
        _keep_only_panels(right, view, width)
    loops, step = [], ceil_div(depth, tile.group) * ceil_div(columns, width) * width
    for size, stride in reversed(right.batches.loops):
        loops.append((size, step if stride else 0))
        step *= size if stride else 1
    scales = view.restrided((), (), step) if weights == "int8" else None
    return Packed(view, tile, depth, columns, Walk(tuple(reversed(loops))), weights, scales)
