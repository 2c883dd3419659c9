"""How the matrix product reads its left operand, a band of rows at a time.

Along the depth it reads "adjacent" words, or words by a "table", where they lie. Otherwise a band goes to scratch
memory first: "converted" row by row where the depth has long runs, or else "copied" to [tile][depth][row].
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from yuloh.compiler.kernels import factors
from yuloh.compiler.kernels.packing import DEPTH_BLOCK, Matrix, Tile
from yuloh.compiler.loop_ir import BOOL, BYTES, I64, Pointer, Value

BAND = 24  # the most rows between calls of the epilogue. A band that is copied has just so many.
_ROW_WORDS = DEPTH_BLOCK + 16  # a converted row has room for a vector past its end
COPIED_WORDS = (_ROW_WORDS + 2) * BAND  # a band, then a number of 64 bits for each row


def choose_reading(left: Matrix, tile: Tile, is_reused: bool) -> str:
    if left.element != tile.element or left.columns.run % tile.group:
        return "converted" if left.columns.run >= 8 else "copied"
    if left.columns.stride == 1:
        return "adjacent"
    return "copied" if left.rows.run >= BAND and is_reused else "table"


class Rows(NamedTuple):
    """Rows up to `end`, which lie at the offsets in `table` or, if that is 0, a `stride` apart."""

    start: Pointer
    table: Value
    stride: Value
    end: Value

    def offsets(self, first: Value, count: int) -> list[Value]:
        """A tile that overhangs repeats the last row, and so stores the same numbers twice."""
        k = first.kernel
        rows = [k.min(first + r, self.end - 1) for r in range(count)]
        offsets = [k.variable(row * self.stride) for row in rows]
        with k.when(self.table.ne(0)):
            for offset, row in zip(offsets, rows):
                offset.set(k.pointer(self.table, I64)[row])
        return [offset.get() for offset in offsets]

    def pointers(self, first: Value, count: int) -> list[Pointer]:
        return [self.start + offset for offset in self.offsets(first, count)]


class Reader:
    """`table` has the offset of each of the `elements` of the depth. The methods' `top` and `depth` count words."""

    def __init__(self, tile: Tile, reading: str, rows: Rows, table: Pointer, elements: Value, run: Value) -> None:
        self.k = k = table.kernel
        assert k.scratch is not None
        self.tile = tile
        self.reading = reading
        self.rows = rows
        self.table = table
        self.elements = elements
        self.run = run
        self.height = BAND - BAND % tile.rows
        self.element = tile.element
        self.copy = Pointer(k.scratch, tile.word)
        self.notes = Pointer((self.copy + _ROW_WORDS * BAND).address, I64)

    def prepare(self, band: Value, top: Value, depth: Value) -> None:
        if self.reading == "copied":
            self._copy(band, top, depth)
        elif self.reading == "converted":
            self._convert(band, top, depth)

    def tile_at(self, band: Value, row: Value, top: Value, depth: Value) -> Callable[[Value], list[Pointer]]:
        """A function from a position in this block of the depth to that word of each row of the tile."""
        count, group = self.tile.rows, self.tile.group
        if self.reading == "copied":
            starts = [self.copy + (row - band) * depth + r for r in range(count)]
        elif self.reading == "converted":
            starts = [self.copy + (row - band) * _ROW_WORDS + r * _ROW_WORDS for r in range(count)]
        else:
            starts = self.rows.pointers(row, count)
        if self.reading == "adjacent":
            starts = [Pointer(start.address, self.tile.word) + top for start in starts]
        table = self.table + top * group

        def read(i: Value) -> list[Pointer]:
            offset = table[i * group] if self.reading == "table" else i * count if self.reading == "copied" else i
            return [Pointer((start + offset).address, self.tile.word) for start in starts]

        return read

    def _convert(self, band: Value, top: Value, depth: Value) -> None:
        k, tile, lanes = self.k, self.tile, self.k.target.lanes
        first, last = top * tile.group, k.min((top + depth) * tile.group, self.elements)
        first_run = first - first % self.run
        if BYTES[self.rows.start.element] == BYTES[self.element]:
            lanes *= tile.group
        count = (k.min(self.height, self.rows.end - band) + tile.rows - 1) // tile.rows * tile.rows
        with k.loop(0, count) as r:
            (source,), (ahead,) = self.rows.pointers(band + r, 1), self.rows.pointers(band + r + self.height, 1)
            words = self.copy + r * _ROW_WORDS
            line = Pointer(words.address, self.element) - first
            with k.loop(first_run, last, self.run) as run:
                shift = self.table[run] - run
                for at, mask in k.vectors(k.max(run, first), k.min(run + self.run, last), lanes):
                    (ahead + shift + at).prefetch()
                    (line + at).store(factors.as_factor((source + shift + at).load(lanes, mask), self.element))
            if tile.group > 1:
                (line + last).store(k.constant(0, self.element, 64 // BYTES[self.element]))

    def _copy(self, band: Value, top: Value, depth: Value) -> None:
        k, count, group, offsets = self.k, self.tile.rows, self.tile.group, self.notes

        def words(start: Pointer, i: Value, lanes: int) -> Value:
            return factors.words_at(
                self.element, top + i, self.elements, lambda at: (start + self.table[at]).load(lanes)
            )

        adjacent = k.variable(k.constant(True, BOOL))
        with k.loop(0, BAND) as r:
            (offsets + r).store(self.rows.offsets(band + r, 1)[0])
            adjacent.set(adjacent.get() & offsets[r].eq(offsets[0] + r))
        with k.when(adjacent.get()):
            start = self.rows.start + offsets[0]
            with k.loop(0, depth) as i:
                for j in range(group):
                    ahead = start + self.table[k.min((top + i + 12) * group + j, self.elements - 1)]
                    for at in (*range(0, BAND - 1, 48 // BYTES[start.element]), BAND - 1):
                        (ahead + at).prefetch()
                for row, vector in [(row, words(start + row, i, count)) for row in range(0, BAND, count)]:
                    (self.copy + depth * row + i * count).store(vector)
        with k.otherwise(), k.loop(0, k.min(BAND, self.rows.end - band), count) as first:
            starts = [self.rows.start + offsets[first + r] for r in range(count)]
            with k.loop(0, depth) as i:
                for lane, word in enumerate([words(start, i, 1) for start in starts]):
                    (self.copy + first * depth + i * count + lane).store(word)
