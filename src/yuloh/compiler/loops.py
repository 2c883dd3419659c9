"""From a group to launches of the emitter for vectors: its loops, how tasks share them, and its arguments."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence

import numpy as np

from yuloh.compiler import terms
from yuloh.compiler.formulas import ELEMENTS
from yuloh.compiler.grouping import Group
from yuloh.compiler.kernels import fused, transpose
from yuloh.compiler.kernels.epilogue import IN_REGISTERS
from yuloh.compiler.kernels.fused import ADJACENT, REPEATED, STRIDED, Access, Output, Program, Step
from yuloh.compiler.layout import View
from yuloh.compiler.schedule import Launch, Schedule, ceil_div, even_blocks
from yuloh.compiler.terms import INDEX, LOAD, NUMBER, REDUCE, Store, Task, Term, is_same_place, load
from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.strides import Ints, merged
from yuloh.core.traced import Slack, larger, smaller, typical
from yuloh.ops import elementwise as ew

_TASK_ELEMENTS = 32768
_ROW_BLOCK = 128  # rows that a column sum adds in one chain; fixed, so that the thread count cannot change the bits
_MOST_STORES = 12
_SHORT = 8  # elements along the innermost axis, below which most lanes would be idle
_BOUNDS = {ew.maximum: terms.AT_LEAST, ew.minimum: terms.AT_MOST}

Loop = tuple[int, Ints]  # a size, and the stride of each view


class VectorGroup(Group):
    @property
    def is_split(self) -> bool:
        """Rows that are short, and the last axes, stay in the cache. A kernel can go on from their reductions."""
        trailing = self.domain[self.axes[0] :]
        is_last = all(axis in self.axes or size == 1 for axis, size in enumerate(trailing, self.axes[0]))
        return not is_last or math.prod(trailing) > fused.LONGEST_ROW

    def suits(self, task: Task) -> bool:
        store = task.store
        if store.scatters or len(self.stores) >= _MOST_STORES or any(each.scatters for each in self.stores):
            return False
        if self.call is not None:
            return True
        value = store.terms[0]
        if value.is_plain_load and not any(each.view.buffer is value.view.buffer for each in self.stores):
            return False  # a copy gains too little to be worth a kernel of a new form
        # Another shape or a piece's strides would keep the loops apart.
        is_plain = not task.is_piece and (store.view.shape == self.domain or bool(self.axes or task.axes))
        return is_plain or not self.walked or typical(self.domain[self.walked[-1]], Slack.ROUNDING) >= _SHORT


def _bits(number: Term) -> int:
    if not number.dtype.is_floating_point:
        return number.detail + 0  # type: ignore[no-any-return]
    return int.from_bytes(np.array(number.detail, number.dtype.numpy).tobytes(), sys.byteorder, signed=True)


def _is_bound(term: Term) -> bool:
    return term.op is NUMBER and not (term.dtype.is_floating_point and math.isnan(term.detail))


class _Encoder:
    """A group's terms as steps, equal ones once. `views` are what the steps and then the stores walk."""

    def __init__(self, group: Group) -> None:
        self.views: list[View] = []
        self.numbers: list[int] = []
        self.steps: list[Step] = []
        numbered, known = dict[Term, int](), dict[object, int]()
        for part in group.parts:
            op, given, detail = part.op, part.operands, None
            if op is LOAD or op is INDEX:
                assert len(given) < 2 or given[1] is terms.TRUE, "vectors have no guarded loads"
                detail = self.access(part.view)
            elif op is REDUCE:
                detail = part.detail
            elif op is NUMBER:
                self.numbers.append(_bits(part))
            elif op in _BOUNDS and any(map(_is_bound, given)):  # which needs no test for NaN
                op, given = _BOUNDS[op], given if _is_bound(given[0]) else given[::-1]
            step = Step(op, ELEMENTS[part.dtype], tuple([numbered[x] for x in given]), detail)
            numbered[part] = known.setdefault(part if op is NUMBER else step, len(self.steps))
            if numbered[part] == len(self.steps):
                self.steps.append(step)
        self.read = len(self.views)
        self.outputs = tuple(
            Output(
                access, numbered[store.terms[0]], numbered[store.terms[1]] if store.scatters else None, store.combine
            )
            for access, store in enumerate(group.stores, self.read)
        )
        self.views += [store.view for store in group.stores]

    def access(self, view: View) -> int:
        for number, other in enumerate(self.views):
            if is_same_place(view, other):
                return number
        self.views.append(view)
        return len(self.views) - 1

    @property
    def label(self) -> str:
        ops = [step.detail if step.op is REDUCE else step.op for step in self.steps]
        return " ".join([op.name for op in ops if op not in (LOAD, INDEX, NUMBER)]) or "copy"

    def encode(
        self, schedule: Schedule, loops: Sequence[Loop], reduced: Sequence[Loop] = ()
    ) -> tuple[Program, list[int]]:
        """The program and the arguments for `loops`, of which the last is the innermost axis."""
        words, accesses = [size for size, _ in loops[:-1]], []
        has_columns = loops[-1][0] != 1
        for number, view in enumerate(self.views):
            words.append(view.offset if view.buffer is terms.NOWHERE else schedule.address(view))
            words += [strides[number] for _, strides in loops]
            stride = words[-1]
            repeats = stride == 0 and (number < self.read or has_columns)
            pattern = REPEATED if repeats else ADJACENT if stride in (0, 1) else STRIDED
            accesses.append(Access(ELEMENTS[view.dtype], pattern, not any(steps[number] for _, steps in reduced)))
        return Program(tuple(accesses), tuple(self.steps), self.outputs), words + self.numbers


def launch(schedule: Schedule, group: Group) -> None:
    """Add the steps for a group that has no call."""
    if not group.axes or not group.is_split or not any(part.op is REDUCE for part in group.parts):
        _Nest(group).launch(schedule)
        return
    # A long reduction is cut into blocks along its outermost loop. That shares it out, and keeps sums accurate.
    nest = _Nest(group)
    blocks = ceil_div(nest.reduced[0][0], nest.block)
    if blocks == 1:
        nest.launch(schedule)
        return
    first, partials = group.first_half(schedule.temporary)
    nest = _Nest(first)
    blocks = nest.split(len(partials))
    second = group.second_half(partials, blocks)
    nest.launch(schedule)
    launch(schedule, second)


class _Nest:
    """A group's loops. If it reduces the innermost axis, that is the last of `reduced`, and otherwise of `kept`."""

    def __init__(self, group: Group) -> None:
        self.group = group
        self.encoder = _Encoder(group)
        strides = [view.strides for view in self.encoder.views]
        self.scatters = group.stores[0].scatters
        order = range(len(group.domain)) if self.scatters else group.order
        self.kept = merged(group.domain, strides, [axis for axis in order if axis not in group.axes])
        self.reduced = merged(group.domain, strides, [axis for axis in order if axis in group.axes])
        self.reduces_lanes = group.reduces_innermost
        self.split_total: int | None = None

    @property
    def block(self) -> int:
        """How much of the outermost reduced loop makes one block."""
        inside = math.prod([size for size, _ in self.reduced[1:]])
        return larger(1, (fused.LONGEST_ROW if self.reduces_lanes else _ROW_BLOCK) // inside)  # type: ignore[no-any-return]

    def split(self, partials: int) -> int:
        """Add an outermost loop over blocks, each with its own row of the last so many outputs, and count them."""
        (self.split_total, strides), block = self.reduced[0], self.block
        steps = [stride * block for stride in strides[:-partials]] + [math.prod(self.group.row_shape)] * partials
        self.kept.insert(0, (ceil_div(self.split_total, block), tuple(steps)))
        self.reduced[0] = block, strides
        return self.kept[0][0]

    def launch(self, schedule: Schedule) -> None:
        encoder, kept, reduced = self.encoder, list(self.kept), list(self.reduced)
        still = (1, (0,) * len(encoder.views))
        has_columns = len(kept) > (self.split_total is not None)
        inner = reduced.pop() if self.reduces_lanes else kept.pop() if has_columns else still
        kept = kept or [still]
        program, words = encoder.encode(schedule, [*kept, *reduced, inner], self.reduced)
        program = Program(*program[:3], len(kept), len(reduced), self.reduces_lanes, self.split_total is not None)
        rows, columns = math.prod([size for size, _ in kept]), inner[0]
        if self.scatters:  # in one task, so that what meets in a place does so in order
            height, width = rows, columns
        else:
            cost = 4 if any(terms.is_costly(step.op) for step in encoder.steps) else 1
            budget = larger(1, _TASK_ELEMENTS // cost // math.prod([size for size, _ in reduced]))
            width = columns if self.reduces_lanes else even_blocks(columns, larger(budget, 64), 64)
            height = even_blocks(rows, budget // smaller(width, columns))
        head = fused.Tasks(rows, height, columns, width, ceil_div(columns, width), self.split_total or 0)
        if not self.group.axes and not self.scatters:
            _note_in_step(schedule, self.group)
        function, tasks = schedule.function(fused.fused_kernel, program), ceil_div(rows, height) * head.column_blocks
        schedule.steps.append(Launch(f"{encoder.label} {self.group.domain}", function, [*head, *words], tasks))


def _note_in_step(schedule: Schedule, group: Group) -> None:
    """Only a plan's inputs are ever replaced by its results."""
    read = [part for part in group.parts if part.op is LOAD and not part.view.buffer.is_temporary]
    outputs = [store.view for store in group.stores]
    if group.call is not None:  # which reads its operands, and writes its result, ahead of its epilogue
        read = [part for part in read if all(part.view.buffer is not view.buffer for view in group.call.reads)]
        loaded = {part.view.buffer for part in group.parts if part.op is LOAD}
        outputs = [view for view in outputs if view.buffer not in loaded]
    for output in outputs:
        apart = {
            x.view.buffer
            for x in read
            if x.operands or not is_same_place(x.view, output._replace(buffer=x.view.buffer))
        }
        schedule.in_step.update([(x.view.buffer, output.buffer) for x in read if x.view.buffer not in apart])


def _finishing(schedule: Schedule, group: Group) -> list[int] | None:
    """The words for an epilogue that takes a product where it lies to `product * scale + bias`, and may clamp that."""
    (out, (term, *_), _), *others = group.stores
    bounds, columns = {}, {}
    for op in (ew.minimum, ew.maximum):
        if term.op is op and _is_bound(term.operands[1]):
            term, bounds[op] = term.operands[0], term.operands[1].detail
    for op in (ew.add, ew.multiply):
        if term.op is op and (other := term.operands[1]).is_plain_load and other.view.buffer is not out.buffer:
            *along_rows, step = terms.steps_of(other.view)
            if step == 1 and not any(along_rows):
                term, columns[op] = term.operands[0], other.view
    if others or ew.add not in columns or term.dtype is not dtypes.float32:
        return None
    if not term.is_plain_load or not is_same_place(term.view, out):
        return None
    limits = np.array([bounds.get(ew.maximum, -np.inf), bounds.get(ew.minimum, np.inf)], np.float32)
    scale = schedule.address(columns[ew.multiply]) if ew.multiply in columns else 0
    return [IN_REGISTERS, schedule.address(columns[ew.add]), *limits.view(np.int32).tolist(), scale]


def epilogue(schedule: Schedule, group: Group, in_registers: bool) -> list[int]:
    """The words by which a product calls its group on a part of its result: an address, then the arguments."""
    if in_registers and (words := _finishing(schedule, group)):
        return words
    _note_in_step(schedule, group)
    encoder = _Encoder(group)
    strides, last = [terms.steps_of(view) for view in encoder.views], len(group.domain) - 1
    rows = merged(group.domain, strides, range(last)) or [(1, (0,) * len(strides))]
    program, words = encoder.encode(schedule, [*rows, (group.domain[last], tuple([steps[last] for steps in strides]))])
    return [schedule.function(fused.epilogue_kernel, program._replace(row_loops=len(rows))), *words]


def compute(schedule: Schedule, term: Term, destination: View, axes: Ints = (), order: Ints | None = None) -> None:
    """Store a term, or with `axes` its value for each row, going through its domain in `order`."""
    group = VectorGroup(Task(Store(destination, [term]), axes))
    group.order = order or group.order
    launch(schedule, group)


def copy(schedule: Schedule, source: View, destination: View) -> None:
    """`source` broadcasts to `destination`, and is converted to its type."""
    source = source.broadcast(destination.shape)
    if destination.size and not transpose.launch(schedule, source, destination):
        compute(schedule, load(source).to(destination.dtype), destination)


def arranged(schedule: Schedule, view: View, order: Sequence[int] | None = None, dtype: DType | None = None) -> View:
    """A dense copy with its axes in `order`."""
    destination = schedule.temporary(view.shape, dtype or view.dtype, order)
    copy(schedule, view, destination)
    return destination


def border(whole: View, pads: Sequence[tuple[int, int]]) -> tuple[list[View], View]:
    """The pieces of a border, and what is inside it."""
    pieces, inside = [], whole
    for axis in whole.order:
        before, end = pads[axis][0], whole.shape[axis] - pads[axis][1]
        pieces += [inside.sliced(axis, 0, before), inside.sliced(axis, end, None)]
        inside = inside.sliced(axis, before, end)
    return [piece for piece in pieces if piece.size], inside


def padded(schedule: Schedule, view: View, pads: Sequence[tuple[int, int]], value: float, order: Ints) -> View:
    """A dense copy inside a border of `value`. Only the border is filled."""
    shape = tuple(before + size + after for size, (before, after) in zip(view.shape, pads))
    whole = schedule.temporary(shape, view.dtype, order)
    pieces, inside = border(whole, pads)
    for piece in pieces:
        compute(schedule, terms.number(value if view.dtype.is_floating_point else int(value), view.dtype), piece)
    copy(schedule, view, inside)
    return whole
