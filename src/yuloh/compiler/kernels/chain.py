"""Takes a band of an image through several convolutions, so that what passes between them stays in the cache.

The stages are ordinary kernels. They get a table of bases in which each local buffer is so shifted that the band's
lines lie in the thread's scratch memory.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from yuloh.compiler.loop_ir import I8, I64, POINTER, Kernel, Pointer, Value
from yuloh.compiler.target import PACKING_BYTES, ROWS_AT


class Arguments(NamedTuple):
    """Then come the stages, the last first, and then the local buffers and the arguments of each."""

    band: Any  # lines of the last stage's result
    bands: Any  # in an image
    slots: Any


class Stage(NamedTuple):
    """`words` and `locals` are positions among the chain's arguments. `Banding` explains the rest."""

    function: Any
    words: Any
    locals: Any
    local_count: Any
    parts: Any
    rows_per_line: Any
    height: Any
    step: Any
    before: Any
    extent: Any


class Local(NamedTuple):
    slot: Any
    start: Any  # in scratch memory
    line_bytes: Any


class Turn:
    """A stage's view of its task. From a chain that is negative, and counts only the parts of the rows it is given."""

    def __init__(self, k: Kernel) -> None:
        task = k.task()
        self.k, self.is_chained = k, task < 0
        self.task = k.select(self.is_chained, ~task, task)

    def rows(self, first: Value, last: Value) -> tuple[Value, Value]:
        """These, or the chain's."""
        k, given = self.k, _given_rows(self.k)
        return k.select(self.is_chained, given[0], first), k.select(self.is_chained, given[1], last)


def _given_rows(k: Kernel) -> Pointer:
    assert k.scratch is not None
    return Pointer(k.scratch, I64) + ROWS_AT // 8


def chain_kernel(k: Kernel, count: int) -> None:
    task, a = k.task(), k.arguments(Arguments)
    stages = [k.arguments(Stage) for _ in range(count)]
    assert k.scratch is not None
    k.is_tight = True
    scratch = Pointer(k.scratch, I8)
    bases = Pointer((scratch + PACKING_BYTES).address, POINTER)
    with k.loop(0, a.slots, 8) as slot:
        place, source = [Pointer((table + slot).address, I64) for table in (bases, k.bases)]
        place.store(source.load(8, k.first(a.slots - slot, 8)))
    k.bases = bases
    image, top = task // a.bands, task % a.bands * a.band
    bottom, lines = top + a.band, []
    for stage in stages:
        top, bottom = k.max(top, 0), k.min(bottom, stage.height)
        first, last = image * stage.height + top, image * stage.height + bottom
        lines.append((first, last))
        with k.loop(0, stage.local_count) as i:
            local = Local(*[k.words[stage.locals + i * len(Local._fields) + j] for j in range(len(Local._fields))])
            (bases + local.slot).store((scratch + local.start - first * local.line_bytes).address)
        top, bottom = top * stage.step - stage.before, (bottom - 1) * stage.step - stage.before + stage.extent
    for stage, (first, last) in zip(stages[::-1], lines[::-1]):
        _given_rows(k).store(first * stage.rows_per_line)
        (_given_rows(k) + 1).store(last * stage.rows_per_line)
        with k.loop(0, stage.parts) as part:
            k.call(stage.function, k.words + stage.words, ~part, k.scratch)
