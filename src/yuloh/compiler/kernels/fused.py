"""The emitter for vectors: one kernel for any expressions, with loads, reductions and stores, over strided loops.

The domain becomes nested loops: rows, which tasks share out; reduced loops; and the innermost axis, which is walked
by vectors. If that axis is reduced too, each row's lanes are combined at the end; if not, each lane is its own result.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from yuloh.compiler import formulas
from yuloh.compiler.formulas import ELEMENTS, Formulas
from yuloh.compiler.halves import computed_in, converted, widened
from yuloh.compiler.kernels import factors, functions, trigonometry
from yuloh.compiler.loop_ir import BF16, F64, I8, I64, U8, Kernel, Pointer, Value
from yuloh.compiler.terms import AS_FACTOR, INDEX, LOAD, NUMBER, REDUCE, Operator, is_costly
from yuloh.core.op import Op
from yuloh.ops import elementwise as ew
from yuloh.ops import math as rarer

FORMULAS = Formulas(
    frozenset(dtype for dtype, element in ELEMENTS.items() if element not in (I8, U8)),
    {
        **formulas.FLOATS,
        AS_FACTOR: lambda x: factors.as_factor(x, BF16),
        ew.exp: functions.exp,
        ew.expm1: functions.expm1,
        ew.log: functions.log,
        rarer.log2: functions.log2,
        rarer.log10: functions.log10,
        ew.elementwise_pow: functions.power,
        ew.tanh: functions.tanh,
        ew.sigmoid: functions.sigmoid,
        ew.erf: functions.erf,
        rarer.atan: functions.atan,
        ew.sin: trigonometry.sin,
        ew.cos: trigonometry.cos,
    },
    formulas.INTEGERS,
)

# How a view is met along the innermost axis.
ADJACENT, STRIDED, REPEATED = "adjacent", "strided", "repeated"

LONGEST_ROW = 16384  # that a kernel may go over several times


class Access(NamedTuple):
    element: str
    pattern: str
    per_row: bool = True  # it stays in place along the reduced axes, if there are any


class Step(NamedTuple):
    """A term, on the results of earlier steps. `detail` numbers the access of a load or index, or is a reduction."""

    op: Operator
    element: str
    operands: tuple[int, ...] = ()
    detail: Any = None


class Output(NamedTuple):
    access: int
    value: int
    shift: int | None = None  # of a scatter
    combine: Op | None = None


class Program(NamedTuple):
    """All that a kernel is compiled for. It holds no size and no number."""

    accesses: tuple[Access, ...]
    steps: tuple[Step, ...]
    outputs: tuple[Output, ...]
    row_loops: int = 1
    reduced_loops: int = 0
    reduces_lanes: bool = False
    # The outermost row loop counts blocks of the outermost reduced one, whose results another kernel combines.
    is_split: bool = False


class Tasks(NamedTuple):
    """The first arguments. Then come the sizes of the loops, each access's start and strides, and the numbers."""

    rows: Any
    rows_per_task: Any
    columns: Any
    columns_per_task: Any
    column_blocks: Any
    split_total: Any


def fused_kernel(k: Kernel, program: Program) -> None:
    task = k.task()
    k.is_tight = True
    a = k.arguments(Tasks)
    row = task // a.column_blocks * a.rows_per_task
    column = task % a.column_blocks * a.columns_per_task
    emitter = _Emitter(k, program, a.split_total)
    emitter.region(row, k.min(row + a.rows_per_task, a.rows), column, k.min(column + a.columns_per_task, a.columns))


def epilogue_kernel(k: Kernel, program: Program) -> None:
    """The same loops over a range of rows and one of columns, for a product to call on results still in its cache."""
    top, bottom, left, right = [k.parameter() for _ in range(4)]
    emitter = _Emitter(k, program, k.index(0))
    # Whole rows that follow each other in every operand are one long row, with no partial vector at the end of each.
    is_one_row = left.eq(0) & (program.row_loops == 1)
    for *_, row_stride, stride in emitter.strides:
        is_one_row &= row_stride.eq(stride * right)
    length = k.select(is_one_row, right * (bottom - top), right)
    emitter.region(top, k.select(is_one_row, k.min(top + 1, bottom), bottom), left, length)


Starts = list[Any]  # for each access: a pointer, or the offset that an index counts
Column = tuple[Value, Value | None]  # where a vector starts along the innermost axis, and its mask
Values = dict[int, Value]  # by step


class _Emitter:
    def __init__(self, k: Kernel, program: Program, split_total: Value) -> None:
        self.k = k
        self.program = program
        self.steps = steps = program.steps
        self.split_total = split_total
        loops = program.row_loops + program.reduced_loops
        self.sizes = [k.word() for _ in range(loops)]
        counted = {step.detail for step in steps if step.op is INDEX}
        self.starts: Starts = []
        self.strides: list[list[Value]] = []
        for number, access in enumerate(program.accesses):
            self.starts.append(k.word() if number in counted else k.pointer(k.word(), access.element))
            self.strides.append([k.word() for _ in range(loops + 1)])
        self.numbers = {i: k.word().decoded(step.element) for i, step in enumerate(steps) if step.op is NUMBER}
        # A value's pass is the number of reductions, one after another, that must finish before it can be computed.
        self.passes: list[int] = []
        self.per_row: list[bool] = []
        self.is_scalar: list[bool] = []  # the same in every lane
        for op, _, operands, detail in steps:
            access = program.accesses[detail] if op is LOAD or op is INDEX else Access("", REPEATED)
            self.passes.append(max([self.passes[x] for x in operands], default=0) + (op is REDUCE))
            self.per_row.append(op is REDUCE or (access.per_row and all(self.per_row[x] for x in operands)))
            is_scalar = access.pattern == REPEATED and all(self.is_scalar[x] for x in operands)
            self.is_scalar.append(program.reduces_lanes if op is REDUCE else is_scalar)
        self.reductions = [i for i, step in enumerate(steps) if step.op is REDUCE]
        self.lanes = self.choose_lanes()

    def choose_lanes(self) -> int:
        for output in self.program.outputs:
            # Two lanes of a scatter might meet in one place.
            repeats = self.program.accesses[output.access].pattern == REPEATED
            if output.shift is not None and (repeats or not self.is_scalar[output.shift]):
                return 1
        # Twice the width gives a polynomial or a reduction two chains to overlap, and reads whole cache lines.
        costly = {step.element for step, same in zip(self.steps, self.is_scalar) if is_costly(step.op) and not same}
        is_wide = bool(self.reductions or costly) and F64 not in costly
        if is_wide and self.reductions and self.program.reduces_lanes:
            return 16  # on narrow vectors too, where fewer and longer chains would drift further
        return self.k.target.lanes * (2 if is_wide and self.k.target.lanes < 16 else 1)

    def region(self, first_row: Value, last_row: Value, first: Value, last: Value) -> None:
        k, program = self.k, self.program
        for starts, block in self.rows(first_row, last_row):
            extents = [*self.sizes[program.row_loops :], last]
            if program.is_split:
                extents[0] = k.min(extents[0], self.split_total - block * extents[0])
            known = dict(self.numbers)
            for i in range(len(self.steps)):
                if self.is_scalar[i] and self.per_row[i] and not self.passes[i]:
                    self.value(i, starts, known, None)
            if program.reduces_lanes:
                self.go_along(starts, extents, known, None)
                continue
            for column in self.columns(first, last):
                self.go_along(starts, extents, dict(known), column)

    def columns(self, first: Any, last: Value) -> Iterator[Column]:
        if self.lanes > 1:
            yield from self.k.vectors(first, last, self.lanes)
            return
        with self.k.loop(first, last) as at:
            yield at, None

    def rows(self, first: Value, last: Value) -> Iterator[tuple[Starts, Value]]:
        """Where each row starts, and its position in the outermost loop. Only a carry costs divisions."""
        k, count = self.k, self.program.row_loops
        row = k.variable(first)
        with k.forever():
            rest = start = row.get()
            k.leave_if(start >= last)
            position = []
            for size in self.sizes[count - 1 : 0 : -1]:
                position.append(rest % size)
                rest = rest // size
            *outer, inner = [rest, *position[::-1]]
            run = k.min(last - start, self.sizes[count - 1] - inner)
            row.set(start + run)
            starts = self.moved(self.starts, outer, 0)
            with k.loop(inner, inner + run) as i:
                yield self.moved(starts, [i], count - 1), [*outer, i][0]

    def moved(self, starts: Starts, position: Sequence[Value], loop: int) -> Starts:
        if not position:
            return starts
        steps = [[at * stride for at, stride in zip(position, strides[loop:])] for strides in self.strides]
        return [start + sum(rest, first) for start, (first, *rest) in zip(starts, steps)]

    def go_along(self, starts: Starts, extents: list[Value], known: Values, column: Column | None) -> None:
        """One row, or one vector of columns: a pass for each depth of reduction, then what is stored for the row."""
        k, program, steps = self.k, self.program, self.steps
        per_row = [output for output in program.outputs if program.accesses[output.access].per_row]
        spilled: dict[int, Pointer] = {}
        deepest = max(self.passes)
        for current in range(deepest + 1):
            summed = [i for i in self.reductions if self.passes[i] == current + 1]
            stored = [x for x in program.outputs if x not in per_row and self.passes[x.value] == current]
            if not summed and not stored:
                continue
            for i in range(len(steps)):
                if self.per_row[i] and self.passes[i] <= current:
                    self.value(i, starts, known, column)
            blanks = {i: self.identity(steps[i]) for i in summed}
            totals = {i: k.variable(blank.spread(self.lanes)) for i, blank in blanks.items()}
            spills = self.spills(current, len(spilled)) if current < deepest and not program.is_split else {}
            for here, place in self.points(starts, extents, column):
                at, mask = place
                values = known | {i: (row + at).load(self.lanes) for i, row in spilled.items()}
                for i, total in totals.items():
                    term = self.value(steps[i].operands[0], here, values, place)
                    if mask is not None and program.reduces_lanes:
                        term = k.select(mask, term, blanks[i])
                    total.set(self.combined(steps[i].detail, total.get(), term.spread(self.lanes)))
                for i, row in spills.items():
                    (row + at).store(self.value(i, here, values, place).spread(self.lanes))
                self.store(stored, here, values, place)
            spilled |= spills
            for i, total in totals.items():
                combine = FORMULAS.combiner(steps[i].detail, total.slot.type.is_float)
                known[i] = k.across(total.get(), combine) if program.reduces_lanes else total.get()
        self.store(per_row, starts, known, column)

    def identity(self, step: Step) -> Value:
        return self.k.constant(formulas.identity(step.detail, step.element), step.element)

    def combined(self, reduction: Op, x: Value, y: Value) -> Value:
        return FORMULAS.combiner(reduction, x.type.is_float)(x, y)

    def spills(self, current: int, taken: int) -> dict[int, Pointer]:
        """Rows of scratch memory for the costly values of this pass that a later one reads."""
        if not self.program.reduces_lanes or self.program.reduced_loops:
            return {}
        assert self.k.scratch is not None
        later = {
            x
            for i, step in enumerate(self.steps)
            if self.passes[i] - (step.op is REDUCE) > current
            for x in step.operands
        }
        costly = [
            i
            for i in sorted(later)
            if is_costly(self.steps[i].op) and not self.per_row[i] and self.passes[i] == current
        ]
        scratch = Pointer(self.k.scratch, F64)
        rows = {i: scratch + row * (LONGEST_ROW + 64) for row, i in zip(range(taken, 8), costly)}
        return {i: Pointer(row.address, self.steps[i].element) for i, row in rows.items()}

    def points(self, starts: Starts, extents: list[Value], column: Column | None) -> Iterator[tuple[Starts, Column]]:
        with ExitStack() as loops:
            position = [loops.enter_context(self.k.loop(0, extent)) for extent in extents[:-1]]
            here = self.moved(starts, position, self.program.row_loops)
            for place in self.columns(0, extents[-1]) if column is None else [column]:
                yield here, place

    def value(self, number: int, starts: Starts, values: Values, column: Column | None) -> Value:
        if number not in values:
            op, element, earlier, detail = self.steps[number]
            operands = [self.value(x, starts, values, column) for x in earlier]
            if op is LOAD:
                result = self.load(detail, starts, column, operands[0].to(I64) if operands else None)
            elif op is INDEX:
                start, stride = self.lane_start(detail, starts, column)
                result = start.to(element)
                if self.program.accesses[detail].pattern != REPEATED and self.lanes > 1:
                    result += self.k.iota(self.lanes, element) * (1 if stride is None else stride.to(element))
            else:
                lanes = max(x.type.lanes for x in operands)
                operands = [(x if op.kind.copies else widened(x)).spread(lanes) for x in operands]
                result = converted(FORMULAS.of(op, operands[-1].type.is_float)(*operands), element)
            values[number] = result
        return values[number]

    def lane_start(self, access: int, starts: Starts, column: Column | None) -> tuple[Any, Value | None]:
        """Where an access's first lane is, and the stride to the next unless that is adjacent."""
        pattern, stride = self.program.accesses[access].pattern, self.strides[access][-1]
        if column is None or pattern == REPEATED:
            return starts[access], None
        if pattern == ADJACENT:
            return starts[access] + column[0], None
        return starts[access] + column[0] * stride, stride if self.lanes > 1 else None

    def load(self, access: int, starts: Starts, column: Column | None, shift: Value | None) -> Value:
        pointer, stride = self.lane_start(access, starts, column)
        repeats, mask = self.program.accesses[access].pattern == REPEATED, column and column[1]
        if shift is not None and shift.type.lanes > 1:
            lanes = 0 if repeats else self.k.iota(self.lanes) * (1 if stride is None else stride)
            return pointer.gather(shift + lanes, mask)  # type: ignore[no-any-return]
        pointer = pointer if shift is None else pointer + shift
        return pointer.load() if repeats else pointer.load(self.lanes, mask, stride)  # type: ignore[no-any-return]

    def store(self, outputs: Iterable[Output], starts: Starts, values: Values, column: Column | None) -> None:
        # Every load comes before every store, so an output may take the place of an input.
        results = [(output, self.value(output.value, starts, values, column)) for output in outputs]
        lanes, mask = (1, None) if column is None else (self.lanes, column[1])
        for (access, _, shift, combine), result in results:
            pointer, stride = self.lane_start(access, starts, column)
            if shift is not None:
                pointer += self.value(shift, starts, values, column).to(I64)
            result = result.spread(lanes)
            if combine is not None:
                assert computed_in(pointer.element) == pointer.element
                result = self.combined(combine, pointer.load(lanes, mask, stride), result)
            pointer.store(result, mask, stride)
