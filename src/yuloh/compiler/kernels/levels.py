"""Weights of 8 or 4 bits with their scales, read as `ops.quantize.quantized_gemm` describes them."""

from __future__ import annotations

from typing import Any, NamedTuple

from yuloh.compiler.formulas import ELEMENTS
from yuloh.compiler.halves import widened
from yuloh.compiler.kernels import factors, transpose
from yuloh.compiler.layout import View
from yuloh.compiler.loop_ir import F32, I16, I32, POINTER, Kernel, Pointer, Value
from yuloh.compiler.schedule import Schedule

SPAN = 64  # rows of one column that lie together


class Levels(NamedTuple):
    """`view`, of the bytes, and `scales`, which is [groups, columns], are dense."""

    view: View
    scales: View
    bits: int

    @property
    def format(self) -> Format:
        return Format(self.bits, ELEMENTS[self.scales.dtype], self.scales.shape[0] > 1)

    def arguments(self, schedule: Schedule) -> Arguments:
        (groups, columns), depth = self.scales.shape, self.view.shape[1]
        return Arguments(schedule.address(self.view), schedule.address(self.scales), depth, columns, depth // groups)


class Format(NamedTuple):
    bits: int
    scales: str
    is_grouped: bool

    @property
    def per_word(self) -> int:
        """The levels in a word of 16 bits. They are 8 rows apart, and 8 words in a row make a run of rows."""
        return 16 // self.bits


class Arguments(NamedTuple):
    packed: Any
    scales: Any
    depth: Any
    columns: Any
    group_rows: Any


def column_start(a: Arguments, format: Format, column: Value) -> Value:
    """Where a column's first words are. Those of each later span lie `SPAN` words on."""
    count = format.per_word
    return column // count * a.depth + column % count * (SPAN // count)  # type: ignore[no-any-return]


def decoded(words: Value, format: Format) -> list[Value]:
    """Each level of the words, as floats."""
    filled, found = words.to(I32) | -1 << 16, []
    for low in range(0, 16, format.bits):
        # Under the exponent that makes its lowest bit worth 1, a level is a float without being shifted.
        kept = (filled & (150 - low << 23 | (1 << format.bits) - 1 << low)).bits(F32)
        found.append(kept - float((1 << 23 - low) + (1 << format.bits - 1)))
    return found


def pack_kernel(k: Kernel, width: int, lanes: int, element: str, format: Format) -> None:
    """As `packing.pack_kernel`, for whole spans. A panel that overhangs repeats the last column."""
    destination = Pointer(k.parameter(POINTER), F32)
    _, top, bottom, left, right = [k.parameter() for _ in range(5)]
    a, side, group = k.arguments(Arguments), min(lanes, 8), factors.group_of(element)
    k.is_tight = True
    with k.loop(left, right, width) as panel, k.loop(0, width, side) as start:
        columns = [k.min(panel + start + c, a.columns - 1) for c in range(side)]
        sources = [k.pointer(a.packed, I16) + column_start(a, format, column) for column in columns]
        rows = destination + (panel - left) * (bottom - top) + start - top * width
        present = k.first(a.columns - panel - start, side)
        with k.loop(top * group, bottom * group, SPAN) as span:
            scales = k.pointer(a.scales, format.scales) + span // a.group_rows * a.columns + panel + start
            scale = widened(scales.load(side, present))
            for source in sources[:: format.per_word]:
                for line in (0, SPAN // 2):
                    (source + span + a.depth * (side // format.per_word) + line).prefetch()
            with k.loop(0, SPAN // format.per_word, side) as at:
                turned = transpose.turned(k, [(source + span + at).load(side) for source in sources])
                first = span + at // 8 * (8 * format.per_word) + at % 8
                for word in range(0, side, group):
                    for j, levels in enumerate(zip(*[decoded(x, format) for x in turned[word : word + group]])):
                        words = factors.interleaved([factors.as_factor(x * scale, element) for x in levels])
                        (rows + (first // group + (8 * j + word) // group) * width).store(words)
