"""The one kernel for a grid of threads: any expressions, with loads, reductions and stores, over strided loops."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

from yuloh.compiler.formulas import Formula, identity
from yuloh.compiler.grid import formulas
from yuloh.compiler.grid.threads import THREADS, ThreadKernel
from yuloh.compiler.loop_ir import BOOL, I32, I64, Value
from yuloh.compiler.terms import CHECK, INDEX, LOAD, NUMBER, REDUCE, Operator
from yuloh.core.dtypes import BY_LABEL
from yuloh.core.op import Op

Lanes = list[Value]  # a single value stands for all of a thread's lanes


class Tiling(NamedTuple):
    team: int  # threads that share a row
    chunks: int  # of a row, that each takes at once
    holds: bool  # whether those are all its chunks, so that it keeps them in registers between passes
    lanes: int  # adjacent elements in a chunk
    along_rows: bool  # whether they are adjacent along a row, or belong to adjacent rows


class Access(NamedTuple):
    buffer: int
    walk: int
    packed: bool  # the lanes are adjacent and aligned


class Step(NamedTuple):
    """A term, on the results of earlier steps."""

    op: Operator
    dtype: str
    operands: tuple[int, ...]
    detail: Any


class Output(NamedTuple):
    access: Access
    dtype: str
    steps: tuple[int, ...]
    combine: Op | None


class Program(NamedTuple):
    """All that a kernel is compiled for. The first `kept` loops choose a row, and the others run along it.

    Its arguments are the number of rows, their length, the blocks that cover them once, how many such share each row,
    the size of each loop, and for each walk its offset and the strides that its pattern leaves open.
    """

    tiling: Tiling
    kept: int
    is_wide: bool  # offsets need 64 bits
    walks: tuple[tuple[int | None, ...], ...]
    steps: tuple[Step, ...]
    outputs: tuple[Output, ...]

    @property
    def name(self) -> str:
        """What a profiler shows."""
        ops = dict.fromkeys(step.detail if step.op is REDUCE else step.op for step in self.steps)
        return "_".join(["yuloh", *[op.name for op in ops if op not in (LOAD, NUMBER, INDEX)][:8]])

    def write(self, k: ThreadKernel) -> None:
        _Writer(k, self).write()


class _Place:
    """A thread's position: the offset of each walk, whether it is a real one, and the values computed there."""

    def __init__(self, offsets: list[Value], live: Value, counts: Value | None = None) -> None:
        self.offsets = offsets
        self.live = live
        self.counts = (
            live if counts is None else counts
        )  # towards a reduction: a repeated row's do, so that it is a true copy
        self.values: dict[int, Lanes] = {}


class _Writer:
    def __init__(self, k: ThreadKernel, program: Program) -> None:
        self.k, self.program, self.tiling = k, program, program.tiling
        self.index = I64 if program.is_wide else I32
        count = len(program.walks[0])
        self.rows, self.length, across, self.splits, *self.sizes = [self.word() for _ in range(4 + count)]
        starts, self.strides = [], []
        for pattern in program.walks:
            starts.append(self.word())
            self.strides.append([self.word() if stride is None else stride for stride in pattern])
        self.lane_loop = count - 1 if self.tiling.along_rows else program.kept - 1
        thread, block, team = k.thread().to(self.index), k.block().to(self.index), self.tiling.team
        teams = THREADS // team
        self.member, which = (
            (thread % team, thread // team) if self.tiling.along_rows else (thread // teams, thread % teams)
        )
        self.split = k.constant(0, self.index)
        if not self.tiling.holds:
            self.split, block = block // across, block % across
        row = block * teams + which
        self.row = self.place(starts, row, self.rows, range(program.kept), None)
        self.inside, self.passes = self.classify()

    def word(self) -> Value:
        return self.k.word().to(self.index)

    def classify(self) -> tuple[list[bool], list[int]]:
        """For each step, whether it varies along a row, and how many passes over the row must come before it."""
        inside, passes = list[bool](), list[int]()
        for step in self.program.steps:
            walk = step.detail.walk if step.op is LOAD else step.detail if step.op is INDEX else None
            varies = (walk is not None and self.varies(walk)) or any(inside[x] for x in step.operands)
            inside.append(varies and step.op is not REDUCE)
            passes.append(max([passes[x] for x in step.operands], default=0) + (step.op is REDUCE))
        return inside, passes

    def varies(self, walk: int) -> bool:
        return any(stride != 0 for stride in self.program.walks[walk][self.program.kept :])

    def place(self, starts: list[Value], number: Value, count: Value, loops: range, live: Value | None) -> _Place:
        """A thread past the end repeats the last position, so that only its stores need a branch."""
        inside = number < count
        rest, offsets = self.k.min(number, count - 1), list(starts)
        for loop in reversed(loops):
            at = rest
            if loop != loops.start:
                rest = at // self.sizes[loop]
                at = at - rest * self.sizes[loop]
            at = at * self.tiling.lanes if loop == self.lane_loop else at
            for walk, strides in enumerate(self.strides):
                if self.program.walks[walk][loop] != 0:
                    offsets[walk] = offsets[walk] + at * strides[loop]
        return _Place(offsets, inside if live is None else inside & live, inside)

    def write(self) -> None:
        steps, outputs, kept = self.program.steps, self.program.outputs, self.program.kept
        has_rows = kept < len(self.sizes)
        along = [x for x in outputs if has_rows and (self.varies(x.access.walk) or len(x.steps) > 1)]
        held: list[_Place] = []
        for number in range(max(self.passes) + 1):
            totals = [i for i, step in enumerate(steps) if step.op is REDUCE and self.passes[i] == number + 1]
            stores = [x for x in along if max(self.passes[i] for i in x.steps) == number]
            if totals or stores:
                self.go_along(totals, stores, held)
        rest = [x for x in outputs if x not in along]
        values = [[self.value(i, self.row) for i in x.steps] for x in rest]
        first = _Place(self.row.offsets, self.row.live & self.member.eq(0))
        # The blocks that share a row each write their own copy of it.
        shift = self.split * self.rows * (1 if self.tiling.along_rows else self.tiling.lanes)
        first.offsets = [offset + shift for offset in first.offsets]
        self.store(rest, values, first)

    @contextmanager
    def chunks(self, held: list[_Place]) -> Iterator[list[_Place]]:
        team, count = self.tiling.team, self.tiling.chunks
        loops = range(self.program.kept, len(self.sizes))

        def places(start: Any) -> list[_Place]:
            numbers = [self.member + start + chunk * team for chunk in range(count)]
            return [self.place(self.row.offsets, number, self.length, loops, self.row.live) for number in numbers]

        if self.tiling.holds:
            held[:] = held or places(0)
            yield held
        else:
            with self.k.loop(self.split * (team * count), self.length, self.splits * (team * count)) as start:
                yield places(start)

    def go_along(self, totals: list[int], stores: list[Output], held: list[_Place]) -> None:
        k, steps = self.k, self.program.steps
        wanted = [*[steps[i].operands[0] for i in totals], *[i for x in stores for i in x.steps]]
        self.hoist(wanted, set())
        lanes = 1 if self.tiling.along_rows else self.tiling.lanes
        starts = {i: self.neutral(steps[i]) for i in totals}
        running = {i: [k.variable(starts[i]) for _ in range(lanes)] for i in totals}
        with self.chunks(held) as places:
            # Every load comes before any store, so that they are all under way at once.
            values = [[[self.value(i, place) for i in x.steps] for x in stores] for place in places]
            for i in totals:
                combine = self.combiner(steps[i])
                for place in places:
                    found = self.spread(self.value(steps[i].operands[0], place))
                    found = [functools.reduce(combine, found)] if self.tiling.along_rows else found
                    for total, value in zip(running[i], found):
                        total.set(combine(total.get(), k.select(place.counts, value, starts[i])))
            for place, found_values in zip(places, values):
                self.store(stores, found_values, place)
        combines = [self.combiner(steps[i]) for i in totals for _ in range(lanes)]
        apart = 1 if self.tiling.along_rows else THREADS // self.tiling.team
        joined = iter(k.across_team([x.get() for i in totals for x in running[i]], combines, self.tiling.team, apart))
        self.row.values.update({i: [next(joined) for _ in range(lanes)] for i in totals})

    def combiner(self, step: Step) -> Formula:
        return formulas.FORMULAS.combiner(step.detail, BY_LABEL[step.dtype].is_floating_point)

    def neutral(self, step: Step) -> Value:
        element = formulas.COMPUTED[step.dtype]
        return self.k.constant(identity(step.detail, element), element)

    def hoist(self, wanted: Sequence[int], seen: set[int]) -> None:
        """Compute now what these steps need that is the same all along the row."""
        for i in wanted:
            if i not in seen:
                seen.add(i)
                self.hoist(self.program.steps[i].operands, seen) if self.inside[i] else self.value(i, self.row)

    def spread(self, values: Lanes) -> Lanes:
        return values * (self.tiling.lanes // len(values))

    def value(self, number: int, place: _Place) -> Lanes:
        place = place if self.inside[number] else self.row
        if number not in place.values:
            step = self.program.steps[number]
            place.values[number] = self.compute(step, [self.value(i, place) for i in step.operands], place)
        return place.values[number]

    def lanes_of(self, walk: int, place: _Place) -> Lanes:
        offset = place.offsets[walk]
        if self.tiling.lanes == 1 or self.program.walks[walk][self.lane_loop] == 0:
            return [offset]
        return [offset + self.strides[walk][self.lane_loop] * lane for lane in range(self.tiling.lanes)]

    def each(self, *operands: Lanes) -> Iterator[Sequence[Value]]:
        return zip(*operands) if all(len(x) == 1 for x in operands) else zip(*map(self.spread, operands))

    def compute(self, step: Step, operands: list[Lanes], place: _Place) -> Lanes:
        k, dtype = self.k, BY_LABEL[step.dtype]
        element = formulas.element_of(dtype)
        if step.op is NUMBER:
            if isinstance(step.detail, bool):
                return [k.constant(int(step.detail), element)]
            return [k.argument(step.detail[1]).decoded(element)]
        if step.op is INDEX:
            return [offset.to(element) for offset in self.lanes_of(step.detail, place)]
        if step.op is LOAD:
            return self.load(step, operands, place)
        if step.op is CHECK:
            for holds, value in self.each(*operands):
                with k.when(~holds):
                    k.report(step.detail[0], k.argument(step.detail[1]), value.to(I64))
            return operands[1]
        formula = formulas.FORMULAS.of(step.op, operands[-1][0].type.is_float)
        results = [formula(*lane).to(element) for lane in self.each(*operands)]
        return (
            [k.rounded(x, dtype) for x in results] if dtype.is_narrow and step.op not in formulas.UNROUNDED else results
        )

    def load(self, step: Step, operands: list[Lanes], place: _Place) -> Lanes:
        k, access, dtype = self.k, step.detail, BY_LABEL[step.dtype]
        offsets = self.lanes_of(access.walk, place)
        packed = access.packed and len(offsets) > 1 and all(len(x) == 1 for x in operands)
        offsets = offsets[:1] if packed else offsets
        if operands:
            # Where the guard fails, it reads the start of the buffer, which is always there.
            offsets = [k.select(ok, at + shift.to(self.index), 0) for at, shift, ok in self.each(offsets, *operands)]
        if packed:
            return k.read_packed(access.buffer, dtype, offsets[0], self.tiling.lanes)
        return [k.read(access.buffer, dtype, offset) for offset in offsets]

    def store(self, outputs: list[Output], values: list[list[Lanes]], place: _Place) -> None:
        k = self.k
        with k.when(place.live) if outputs else nullcontext():
            for (access, label, _, combine), (value, *extra) in zip(outputs, values):
                offsets, dtype = self.lanes_of(access.walk, place), BY_LABEL[label]
                if access.packed and len(offsets) > 1 and not extra:
                    k.write_packed(access.buffer, dtype, offsets[0], self.spread(value))
                    continue
                for at, x, *where in self.each(offsets, value, *extra):
                    with k.when(where[1].to(BOOL)) if where else nullcontext():
                        k.write(access.buffer, dtype, at + where[0].to(self.index) if where else at, x, combine)
