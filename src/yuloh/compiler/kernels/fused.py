"""The kernel for any run of elementwise ops and reductions over one domain.

The domain becomes nested loops: rows, which tasks share out; reduced loops; and the innermost axis, which is walked
by vectors. If that axis is reduced too, each row's lanes are combined at the end; if not, each lane is its own result.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from yuloh.compiler.halves import computed_in, converted, widened
from yuloh.compiler.kernels.pointwise import COSTLY, FORMULAS, MOVES, REDUCTIONS, identity
from yuloh.compiler.loop_ir import F64, Kernel, Pointer, Value

# How an operand is met along the innermost axis.
ADJACENT, STRIDED, REPEATED, IMMEDIATE = "adjacent", "strided", "repeated", "immediate"

LONGEST_ROW = 16384  # that a kernel may go over several times


class Operation(NamedTuple):
    """Values are numbered: first the inputs, then the operations. `per_row` marks one with a value for each row."""

    name: str
    operands: tuple[int, ...]
    element: str
    per_row: bool = False


class Program(NamedTuple):
    accesses: tuple[tuple[str, str], ...]  # for each input, then each output: its element and how it is met
    operations: tuple[Operation, ...]
    outputs: tuple[int, ...]
    row_loops: int = 1
    reduced_loops: int = 0
    reduces_lanes: bool = False
    # The outermost row loop counts blocks of the outermost reduced one, whose results another kernel combines.
    is_split: bool = False


class Tasks(NamedTuple):
    """The first arguments. Then come the sizes of the loops, and for each operand its address and strides."""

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
    bounds = [k.parameter() for _ in range(4)]
    _Emitter(k, program, k.index(0)).region(*bounds)


class _Emitter:
    def __init__(self, k: Kernel, program: Program, split_total: Value) -> None:
        self.k = k
        self.program = program
        self.split_total = split_total
        self.inputs = len(program.accesses) - len(program.outputs)
        self.operations = dict(enumerate(program.operations, self.inputs))
        loops = program.row_loops + program.reduced_loops
        self.sizes = [k.word() for _ in range(loops)]
        self.starts: dict[int, Pointer] = {}
        self.strides: dict[int, list[Value]] = {}
        self.immediates: dict[int, Value] = {}
        for slot, (element, access) in enumerate(program.accesses):
            if access == IMMEDIATE:
                self.immediates[slot] = k.word().decoded(element)
            else:
                self.starts[slot] = k.pointer(k.word(), element)
                self.strides[slot] = [k.word() for _ in range(loops + 1)]
        # A value's pass is the number of reductions, one after another, that must finish before it can be computed.
        self.passes = dict.fromkeys(range(self.inputs), 0)
        for number, operation in self.operations.items():
            self.passes[number] = max(self.passes[x] for x in operation.operands) + (operation.name in REDUCTIONS)
        self.reductions = [number for number, operation in self.operations.items() if operation.name in REDUCTIONS]
        # Twice the width gives a polynomial or a reduction two chains to overlap, and reads whole cache lines.
        is_wide = any(operation.name in REDUCTIONS or operation.name in COSTLY for operation in program.operations)
        self.lanes = k.target.lanes * (2 if is_wide and k.target.lanes < 16 else 1)

    def region(self, first_row: Value, last_row: Value, first: Value, last: Value) -> None:
        k, program = self.k, self.program
        for pointers, block in self.rows(first_row, last_row):
            extents = [*self.sizes[program.row_loops :], last]
            if program.is_split:
                extents[0] = k.min(extents[0], self.split_total - block * extents[0])
            known = dict(self.immediates)
            if not program.reduced_loops:
                repeated = [slot for slot in range(self.inputs) if program.accesses[slot][1] == REPEATED]
                known |= {slot: pointers[slot].load() for slot in repeated}
            if program.reduces_lanes:
                self.reduce(pointers, extents, known, None)
                continue
            for place in k.vectors(first, last, self.lanes):
                if self.reductions:
                    self.reduce(pointers, extents, dict(known), place)
                else:
                    self.store(range(len(program.outputs)), pointers, dict(known), place)

    def rows(self, first: Value, last: Value) -> Iterator[tuple[dict[int, Pointer], Value]]:
        """Each row's pointers, and its position in the outermost loop. Only a carry costs divisions."""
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

    def moved(self, pointers: dict[int, Pointer], position: Sequence[Value], loop: int) -> dict[int, Pointer]:
        return {
            slot: pointer + sum(at * stride for at, stride in zip(position, self.strides[slot][loop:]))
            for slot, pointer in pointers.items()
        }

    def reduce(self, pointers: dict[int, Pointer], extents: list[Value], known: dict[int, Value], column: Any) -> None:
        """One row, or one vector of columns: a pass for each depth of reduction, then what is stored for the row."""
        k, program, operations = self.k, self.program, self.operations
        per_row = [i for i, number in enumerate(program.outputs) if operations[number].per_row]
        spilled: dict[int, Pointer] = {}
        deepest = max(self.passes.values())
        for current in range(deepest + 1):
            summed = [number for number in self.reductions if self.passes[number] == current + 1]
            stored = [
                i for i, number in enumerate(program.outputs) if i not in per_row and self.passes[number] == current
            ]
            if not summed and not stored:
                continue
            elements = {number: computed_in(operations[number].element) for number in summed}
            blanks = {n: k.constant(identity(operations[n].name, element), element) for n, element in elements.items()}
            totals = {number: k.variable(blank.spread(self.lanes)) for number, blank in blanks.items()}
            spills = self.spills(current, len(spilled)) if current < deepest and not program.is_split else {}
            for here, place in self.points(pointers, extents, column):
                at, mask = place
                values = known | {number: (row + at).load(self.lanes) for number, row in spilled.items()}
                for number, total in totals.items():
                    operation = operations[number]
                    term = converted(self.value(operation.operands[0], here, values, place), elements[number])
                    if mask is not None and program.reduces_lanes:
                        term = k.select(mask, term, blanks[number])
                    total.set(REDUCTIONS[operation.name](total.get(), term.spread(self.lanes)))
                for number, row in spills.items():
                    (row + at).store(self.value(number, here, values, place).spread(self.lanes))
                self.store(stored, here, values, place)
            spilled |= spills
            for number, total in totals.items():
                combine = REDUCTIONS[operations[number].name]
                result = k.across(total.get(), combine) if program.reduces_lanes else total.get()
                known[number] = converted(result, operations[number].element)
            for number, operation in operations.items():
                if operation.per_row and self.passes[number] == current + 1:
                    self.value(number, pointers, known, column)
        self.store(per_row, pointers, known, column)

    def spills(self, current: int, taken: int) -> dict[int, Pointer]:
        """Rows of scratch memory for the costly values of this pass that a later one reads."""
        if not self.program.reduces_lanes or self.program.reduced_loops:
            return {}
        assert self.k.scratch is not None
        later = {
            x
            for number, operation in self.operations.items()
            if self.passes[number] - (operation.name in REDUCTIONS) > current
            for x in operation.operands
        }
        costly = [
            number
            for number, operation in self.operations.items()
            if operation.name in COSTLY and not operation.per_row and self.passes[number] == current and number in later
        ]
        scratch = Pointer(self.k.scratch, F64)
        rows = {number: scratch + i * (LONGEST_ROW + 64) for i, number in zip(range(taken, 8), costly)}
        return {number: Pointer(row.address, self.operations[number].element) for number, row in rows.items()}

    def points(self, pointers: dict[int, Pointer], extents: list[Value], column: Any) -> Iterator[Any]:
        with ExitStack() as loops:
            position = [loops.enter_context(self.k.loop(0, extent)) for extent in extents[:-1]]
            here = self.moved(pointers, position, self.program.row_loops)
            for place in self.k.vectors(0, extents[-1], self.lanes) if column is None else [column]:
                yield here, place

    def value(self, number: int, pointers: dict[int, Pointer], values: dict[int, Value], place: Any) -> Value:
        if number in values:
            return values[number]
        if number >= self.inputs:
            operation = self.operations[number]
            operands = [self.value(x, pointers, values, place) for x in operation.operands]
            lanes = max(x.type.lanes for x in operands)
            operands = [(x if operation.name in MOVES else widened(x)).spread(lanes) for x in operands]
            result = converted(FORMULAS[operation.name][0](*operands), operation.element)
        elif place is None or self.program.accesses[number][1] == REPEATED:
            result = pointers[number].load()
        else:
            pointer, stride = self.lane_address(number, pointers, place[0])
            result = pointer.load(self.lanes, place[1], stride)
        values[number] = result
        return result

    def lane_address(self, slot: int, pointers: dict[int, Pointer], at: Value) -> tuple[Pointer, Value | None]:
        if self.program.accesses[slot][1] == ADJACENT:
            return pointers[slot] + at, None
        stride = self.strides[slot][-1]
        return pointers[slot] + at * stride, stride

    def store(self, outputs: Sequence[int], pointers: dict[int, Pointer], values: dict[int, Value], place: Any) -> None:
        # Every load comes before every store, so an output may take the place of an input.
        results = [self.value(self.program.outputs[i], pointers, values, place) for i in outputs]
        for i, result in zip(outputs, results):
            if place is None:
                pointers[self.inputs + i].store(result)
            else:
                pointer, stride = self.lane_address(self.inputs + i, pointers, place[0])
                pointer.store(result.spread(self.lanes), place[1], stride)
