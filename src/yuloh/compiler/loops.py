"""Maps elementwise ops and reductions on strided views to the loops of the fused kernel."""

from __future__ import annotations

import collections
import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from yuloh.compiler.kernels import fused, transpose
from yuloh.compiler.kernels.epilogue import IN_REGISTERS
from yuloh.compiler.kernels.fused import ADJACENT, IMMEDIATE, REPEATED, STRIDED, Operation, Program
from yuloh.compiler.kernels.pointwise import COSTLY, ELEMENTS
from yuloh.compiler.layout import View
from yuloh.compiler.schedule import Launch, Schedule, ceil_div, even_blocks
from yuloh.core.dtypes import DType, accumulation_dtype
from yuloh.core.strides import Ints, merged
from yuloh.core.traced import larger, smaller

_TASK_ELEMENTS = 32768
_ROW_BLOCK = 128  # rows that a column sum adds in one chain; fixed, so that the thread count cannot change the bits


class Work(NamedTuple):
    """`operations` on `inputs`, whose values `stored` go to `outputs`. Every view broadcasts to `domain`."""

    domain: Ints
    inputs: Sequence[View]
    operations: Sequence[Operation]
    stored: Sequence[int]
    outputs: Sequence[View]
    axes: Ints = ()


def preferred_order(domain: Ints, views: Sequence[View]) -> Ints:
    """The order in memory of most of the largest views. A tie goes against row-major, since a convolution chose it."""
    spread = [view.broadcast(domain) for view in views]
    sizes = [math.prod([size for size, stride in zip(domain, view.strides) if stride]) for view in spread]
    largest = max(sizes, default=0)
    votes = collections.Counter(view.order for view, size in zip(spread, sizes) if size == largest)
    return max(votes, key=lambda order: (votes[order], order), default=tuple(range(len(domain))))


def _immediate(view: View) -> int | None:
    """The bits of a view that repeats one constant, other than NaN."""
    array = view.buffer.array
    if array is None or array.size != 1 or math.isnan(array.item()):
        return None
    return int.from_bytes(array.tobytes(), sys.byteorder, signed=True)


def _encode(
    schedule: Schedule, work: Work, views: Sequence[View], loops: Sequence[tuple[int, Ints]]
) -> tuple[Program, list[int]]:
    """The program and the arguments for `loops`, of which the last is the innermost axis."""
    words = [size for size, _ in loops[:-1]]
    accesses = []
    for slot, view in enumerate(views):
        bits = _immediate(view)
        stride = loops[-1][1][slot]
        if bits is None:
            words.append(schedule.address(view))
            words += [strides[slot] for _, strides in loops]
        else:
            words.append(bits)
        repeats = stride == 0 and slot < len(work.inputs)
        access = IMMEDIATE if bits is not None else REPEATED if repeats else ADJACENT if stride in (0, 1) else STRIDED
        accesses.append((ELEMENTS[view.dtype], access))
    constants = {slot for slot, (_, access) in enumerate(accesses) if access == IMMEDIATE}
    operations = tuple([_with_bound(operation, constants) for operation in work.operations])
    return Program(tuple(accesses), operations, tuple(work.stored)), words


def _with_bound(operation: Operation, constants: set[int]) -> Operation:
    """A maximum or minimum with a constant needs no test for NaN."""
    if operation.name not in ("maximum", "minimum") or constants.isdisjoint(operation.operands):
        return operation
    operands = operation.operands if operation.operands[0] in constants else operation.operands[::-1]
    return operation._replace(name="at_least" if operation.name == "maximum" else "at_most", operands=operands)


def launch(schedule: Schedule, work: Work, order: Ints, may_split: bool = False) -> None:
    """Add the steps for `work`. With `may_split`, nothing but the outputs reads a reduction's result."""
    domain, inputs = work.domain, len(work.inputs)
    views = [view.broadcast(domain) for view in (*work.inputs, *work.outputs)]
    strides = [view.strides for view in views]
    walked = [axis for axis in order if domain[axis] != 1]
    kept = merged(domain, strides, [axis for axis in walked if axis not in work.axes])
    reduced = merged(domain, strides, [axis for axis in walked if axis in work.axes])
    reduces_lanes = bool(walked) and walked[-1] in work.axes
    still = (1, (0,) * len(views))
    inner = reduced.pop() if reduces_lanes else kept.pop() if kept else still

    # A long reduction is cut into blocks along its outermost loop. That shares it out, and keeps sums accurate.
    outermost, *inside = [*reduced, inner] if reduces_lanes else reduced or [still]
    block = larger(1, (fused.LONGEST_ROW if reduces_lanes else _ROW_BLOCK) // math.prod([size for size, _ in inside]))
    blocks = ceil_div(outermost[0], block) if may_split else 1
    partials: list[tuple[Operation, View, View]] = []
    if blocks > 1:
        steps, operations = [stride * block for stride in outermost[1]], list(work.operations)
        for slot, (number, output) in enumerate(zip(work.stored, work.outputs), inputs):
            operation = work.operations[number - inputs]
            if operation.per_row:
                spread = schedule.temporary((blocks * output.size,), accumulation_dtype(output.dtype))
                operations[number - inputs] = operation._replace(element=ELEMENTS[spread.dtype])
                partial = spread.restrided((blocks, *output.shape), (output.size, *output.strides))
                partials.append((operation, partial, output))
                views[slot], steps[slot] = spread, output.size
        work = work._replace(operations=operations)
        kept.insert(0, (blocks, tuple(steps)))
        if reduced:
            reduced[0] = (block, outermost[1])
        else:
            inner = (block, outermost[1])

    kept = kept or [still]
    program, words = _encode(schedule, work, views, [*kept, *reduced, inner])
    program = Program(*program[:3], len(kept), len(reduced), reduces_lanes, blocks > 1)
    rows, columns = math.prod([size for size, _ in kept]), inner[0]
    cost = 4 if any(operation.name in COSTLY for operation in work.operations) else 1
    budget = larger(1, _TASK_ELEMENTS // cost // math.prod([size for size, _ in reduced]))
    width = columns if reduces_lanes else even_blocks(columns, larger(budget, 64), 64)
    height = even_blocks(rows, budget // smaller(width, columns))
    head = fused.Tasks(rows, height, columns, width, ceil_div(columns, width), outermost[0])
    if not work.axes:
        _note_in_step(schedule, views[:inputs], views[inputs:])
    label = " ".join(operation.name for operation in work.operations)
    tasks = ceil_div(rows, height) * head.column_blocks
    schedule.steps.append(
        Launch(f"{label} {domain}", schedule.function(fused.fused_kernel, program), [*head, *words], tasks)
    )

    for operation, partial, output in partials:
        combine = Work(partial.shape, [partial], [operation._replace(operands=(0,))], [1], [output], (0,))
        launch(schedule, combine, partial.order, may_split=True)


def _note_in_step(schedule: Schedule, inputs: Sequence[View], outputs: Sequence[View]) -> None:
    for output in outputs:
        apart = {view.buffer for view in inputs if view[1:] != output[1:]}
        schedule.in_step.update((view.buffer, output.buffer) for view in inputs if view.buffer not in apart)


def as_matrix(view: View, domain: Ints, order: Ints) -> tuple[int, int] | None:
    """The strides of `view` if the domain is read as rows of its innermost axis, provided that it has two such."""
    if view.size == 1:
        return 0, 0
    strides = view.broadcast(domain).strides
    rows = merged(domain, [strides], order[:-1])
    column = strides[order[-1]] if domain[order[-1]] > 1 else 0
    return (rows[0][1][0] if rows else 0, column) if len(rows) < 2 else None


def _bias_and_bounds(schedule: Schedule, work: Work, order: Ints) -> list[int] | None:
    """The words for work that adds a bias to a product where it lies, then perhaps clamps it."""
    first, *rest = work.operations
    count, names = len(work.inputs), [operation.name for operation in rest]
    if first.name != "add" or names not in ([], ["maximum"], ["maximum", "minimum"]) or count != 2 + len(rest):
        return None
    product, bias, *limits = work.inputs
    chained = all(operation.operands == (count + i, 2 + i) for i, operation in enumerate(rest))
    in_place = list(work.stored) == [count + len(rest)] and work.outputs[0] == product
    bounds: list[Any] = [_immediate(view) for view in limits]
    if not (chained and in_place) or None in bounds or as_matrix(bias, work.domain, order) != (0, 1):
        return None
    unbounded = np.array([-np.inf, np.inf], np.float32).view(np.int32).tolist()
    return [IN_REGISTERS, schedule.address(bias), *bounds, *unbounded[len(bounds) :]]


def epilogue(schedule: Schedule, work: Work, order: Ints, in_registers: bool) -> list[int]:
    """The words by which a product calls `work` on a part of its result: an address, then the arguments."""
    if in_registers and (words := _bias_and_bounds(schedule, work, order)):
        return words
    views = [*work.inputs, *work.outputs]
    by_row, by_column = zip(*[as_matrix(view, work.domain, order) or () for view in views])
    columns = work.domain[order[-1]]
    program, words = _encode(schedule, work, views, [(math.prod(work.domain) // columns, by_row), (columns, by_column)])
    return [schedule.function(fused.epilogue_kernel, program), *words]


def copy(schedule: Schedule, source: View, destination: View) -> None:
    """`source` broadcasts to `destination`, and is converted to its type."""
    if destination.size == 0 or transpose.launch(schedule, source.broadcast(destination.shape), destination):
        return
    assign = Operation("assign", (0,), ELEMENTS[destination.dtype])
    launch(schedule, Work(destination.shape, [source], [assign], [1], [destination]), destination.order)


def arranged(schedule: Schedule, view: View, order: Sequence[int] | None = None, dtype: DType | None = None) -> View:
    """A dense copy with its axes in `order`."""
    destination = schedule.temporary(view.shape, dtype or view.dtype, order)
    copy(schedule, view, destination)
    return destination


def padded(schedule: Schedule, view: View, pads: Sequence[tuple[int, int]], value: float, order: Ints) -> View:
    """A dense copy inside a border of `value`. Only the border is filled."""
    shape = tuple(before + size + after for size, (before, after) in zip(view.shape, pads))
    whole = inside = schedule.temporary(shape, view.dtype, order)
    filler = schedule.number(value, view.dtype)
    for axis in order:
        before, end = pads[axis][0], pads[axis][0] + view.shape[axis]
        copy(schedule, filler, inside.sliced(axis, 0, before))
        copy(schedule, filler, inside.sliced(axis, end, None))
        inside = inside.sliced(axis, before, end)
    copy(schedule, view, inside)
    return whole
