"""From a group to launches: how its elements are dealt to threads, and the program and arguments that say so."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from yuloh.compiler import terms
from yuloh.compiler.grid.kernel import Access, Output, Program, Step, Tiling
from yuloh.compiler.grid.routines import Routine
from yuloh.compiler.grid.threads import THREADS
from yuloh.compiler.grouping import Group
from yuloh.compiler.layout import Buffer, View
from yuloh.compiler.terms import CHECK, INDEX, LOAD, NUMBER, REDUCE, Term
from yuloh.core import dtypes
from yuloh.core.strides import Ints, merged

_SMALL = 1 << 14  # elements for which a launch costs more than the work, so that unrelated tasks share one
_MIDDLING = 1 << 20  # the same, for tasks that wait for nothing, such as those on each of a model's weights
_BUSY = 1 << 17  # threads that keep a large GPU's memory busy
_LEAST_PACKED = 1 << 13  # elements, below which a plain kernel that many calls share is as quick


class Launch(NamedTuple):
    program: Program | Routine
    blocks: int
    buffers: list[Buffer]
    words: list[int]
    written: set[Buffer]


class ThreadGroup(Group):
    small = _SMALL

    @property
    def is_split(self) -> bool:
        """Where there are too few rows to fill the device, several blocks share each."""
        rows = math.prod(self.row_shape)
        length = math.prod(self.domain) // rows
        return (rows < 256 and length >= 1 << 14) if self.reduces_innermost else (rows < 1 << 16 and length >= 512)

    @staticmethod
    def is_light(size: int, waits: bool) -> bool:
        return size < (_SMALL if waits else _MIDDLING)


def launches(group: Group, temporary: Callable[..., View]) -> list[Launch]:
    """One launch; or for a split reduction two, of which the second joins what the blocks of the first found."""
    if not any(part.op is REDUCE for part in group.parts) or not group.is_split:
        return [_Dealer(group, splits=False).launch()]
    first, partials = group.first_half(temporary)
    dealer = _Dealer(first, splits=True)
    second = group.second_half(partials, dealer.splits)
    return [dealer.launch(), _Dealer(second, splits=False, packs=False).launch()]


def _power_of_two(count: int) -> int:
    return 1 << max(count - 1, 0).bit_length()


class _Dealer:
    """Each thread keeps to one position along the `kept` loops, and shares the `looped` ones with a team."""

    def __init__(self, group: Group, splits: bool, packs: bool = True) -> None:
        self.group = group
        self.parts = group.parts
        views = [part.view for part in self.parts if part.op in (LOAD, INDEX)]
        self.views = [*[store.view for store in group.stores], *views]
        self.walks = list(dict.fromkeys(map(self.walk_of, self.views)))
        strides = [walk[1] for walk in self.walks]
        self.kept = merged(group.domain, strides, [axis for axis in group.order if axis not in group.axes])
        self.looped = merged(group.domain, strides, [axis for axis in group.order if axis in group.axes])
        self.along_loop = bool(self.looped) and group.reduces_innermost
        size = math.prod(group.domain)
        self.lanes = self.choose_lanes() if packs and size >= _LEAST_PACKED else 1
        shares_rows = not group.axes and len(self.kept) > 1 and self.lanes > 1
        if shares_rows and any(steps[-1] and not any(steps[:-1]) for steps in zip(*[steps for _, steps in self.kept])):
            # What is the same for every row, such as a bias, is then read once for several.
            self.looped, self.kept = self.kept[:-1], self.kept[-1:]
        self.rows = math.prod([size for size, _ in self.kept]) // (1 if self.along_loop else self.lanes)
        self.length = size // self.lanes // self.rows
        self.splits = 1
        self.tiling = self.deal_rows(splits) if self.along_loop else self.deal_columns(splits)

    def walk_of(self, view: View) -> tuple[int, Ints]:
        return view.offset, terms.steps_of(view)

    @property
    def innermost(self) -> tuple[int, Ints]:
        loops = self.looped if self.along_loop else self.kept
        return loops[-1] if loops else (1, (0,) * len(self.walks))

    def choose_lanes(self) -> int:
        """As many adjacent elements as make sixteen bytes of the narrowest floats, if the sizes allow."""
        size, steps = self.innermost
        widths = [
            view.dtype.itemsize
            for view in self.views
            if view.buffer is not terms.NOWHERE and steps[self.walks.index(self.walk_of(view))] == 1
        ]
        if not widths or any(store.combine for store in self.group.stores):
            return 1
        floats = [width for width in widths if width > 1] or [2]
        return math.gcd(size, min(16 // min(floats), 32 // max(floats)))

    def deal_rows(self, splits: bool) -> Tiling:
        team = min(max(_power_of_two(-(-self.length // 4)), min(_power_of_two(self.length), 32)), THREADS)
        chunks = -(-self.length // team)
        if splits:
            self.splits = max(min(_BUSY // (self.rows * team), chunks // 4), 1)
        holds = chunks <= 4 and not splits
        return Tiling(team, chunks if holds else 2, holds, self.lanes, True)

    def deal_columns(self, splits: bool) -> Tiling:
        if not self.looped:
            return Tiling(1, 1, True, self.lanes, False)
        wide = min(_power_of_two(self.rows), 32)
        if not self.group.axes:
            team = THREADS // wide
            self.splits = -(-self.length // (team * 4))
            return Tiling(team, 4, False, self.lanes, False)
        wanted = min(_power_of_two(_BUSY // self.rows), _power_of_two(self.length // 4))
        team = min(wanted, THREADS // min(wide, 16 if splits else 4))
        if splits:
            self.splits = max(min(_BUSY // (self.rows * team), self.length // (team * 8)), 1)
        return Tiling(team, 4 if self.length >= 4 * team and team > 1 else 1, False, self.lanes, False)

    def launch(self) -> Launch:
        loops, tiling = [*self.kept, *self.looped], self.tiling
        across = -(-self.rows // (THREADS // tiling.team))
        sizes = [size for size, _ in loops]
        if loops:
            sizes[-1 if self.along_loop else len(self.kept) - 1] //= self.lanes
        self.words = [self.rows, self.length, across, self.splits, *sizes]
        patterns = []
        for number, (offset, _) in enumerate(self.walks):
            strides = [steps[number] for _, steps in loops]
            patterns.append(tuple([stride if stride in (0, 1) else None for stride in strides]))
            self.words += [offset, *[stride for stride in strides if stride not in (0, 1)]]
        self.buffers: dict[Buffer, int] = {}
        self.numbers: dict[tuple[str, int], int] = {}
        steps: dict[Step, int] = {}
        numbered: dict[Term, int] = {}
        for part in self.parts:
            step = Step(part.op, part.dtype.label, tuple([numbered[x] for x in part.operands]), self.detail(part))
            numbered[part] = steps.setdefault(step, len(steps))
        outputs = [
            Output(
                self.access(store.view, int(store.scatters)),
                store.view.dtype.label,
                tuple([numbered[term] for term in store.terms]),
                store.combine,
            )
            for store in self.group.stores
        ]
        reach = [abs(v.offset) + sum(n * abs(step) for n, step in zip(v.shape, v.strides)) for v in self.views]
        extents = [*reach, *[view.buffer.nbytes // view.dtype.itemsize for view in self.views]]
        is_wide = max(*extents, self.rows, self.length) >= (1 << 31) - (1 << 20)
        program = Program(tiling, len(self.kept), is_wide, tuple(patterns), tuple(steps), tuple(outputs))
        written = {store.view.buffer for store in self.group.stores}
        return Launch(program, across * self.splits, list(self.buffers), self.words, written)

    def access(self, view: View, multiple: int) -> Access:
        """`multiple` divides every shift of the view."""
        walk = self.walks.index(self.walk_of(view))
        unit = min(self.lanes, 16 // view.dtype.itemsize)
        innermost = self.innermost
        others = [loop[1][walk] for loop in (*self.kept, *self.looped) if loop is not innermost]
        packed = unit > 1 and innermost[1][walk] == 1 and math.gcd(view.offset, multiple, *others) % unit == 0
        return Access(self.buffers.setdefault(view.buffer, len(self.buffers)), walk, packed)

    def detail(self, term: Term) -> Any:
        if term.op is NUMBER:
            value = term.detail
            if value in (0, 1) and math.copysign(1, value) > 0:
                return bool(value)
            if term.dtype.is_floating_point:
                bits = struct.pack("d", value) if term.dtype is dtypes.float64 else _single(value) + bytes(4)
                value = int.from_bytes(bits, "little", signed=True)
            # An argument, so that a new value needs no new kernel.
            return "word", self.word(term.dtype.label, value)
        if term.view is None:
            return term.detail
        if term.op is CHECK:
            return self.buffers.setdefault(term.view.buffer, len(self.buffers)), self.word("fault", term.detail)
        if term.op is INDEX:
            return self.walks.index(self.walk_of(term.view))
        return self.access(term.view, term.detail or 0)

    def word(self, kind: str, value: int) -> int:
        if (kind, value) not in self.numbers:
            self.numbers[kind, value] = len(self.words)
            self.words.append(value)
        return self.numbers[kind, value]


def _single(value: float) -> bytes:
    return struct.pack("f", value if abs(value) < 3.4028235677973366e38 or value != value else value * math.inf)
