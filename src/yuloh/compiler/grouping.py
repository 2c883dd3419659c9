"""Gathers tasks into groups, each one kernel. A task joins a group whose data it shares, if all it reads is ready."""

from __future__ import annotations

import collections
import copy
import math
from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar, Self, TypeVar

from yuloh.compiler import terms
from yuloh.compiler.layout import Buffer, View
from yuloh.compiler.terms import INDEX, LOAD, REDUCE, Call, Store, Task, Term, is_same_place, load
from yuloh.core.strides import Ints
from yuloh.core.traced import Slack, typical
from yuloh.graph import inspection

_MOST_BUFFERS, _MOST_TERMS, _MOST_REDUCTIONS = 32, 192, 4
_MOST_TRIED = 6  # of the groups that a task reads from, and of those that read what it does


def _order(store: Store, axes: Ints) -> Ints:
    """A task goes through memory in the order of what it writes, and a reduction in that of what it reads."""
    if not axes:
        return store.view.order
    order = terms.preferred_order(store.view.shape, store.terms, [store.view])
    # An axis along which the reduction computes its addresses, or that nothing walks, is no innermost one.
    walked = [part.view for part in terms.loads(store.terms)]
    return tuple(sorted(order, key=lambda axis: axis not in axes or any(view.strides[axis] for view in walked)))


def _has_reduction(roots: Iterable[Term]) -> bool:
    return any(part.op is REDUCE for part in terms.parts(roots))


class Group:
    """Stores over one domain, which one kernel makes. A target's subclass says what its emitter can do.

    A `call` is a group too. If it has a matrix, the stores are its epilogue, and the domain is that matrix.
    """

    small: ClassVar[int] = 0  # elements, below which a task may join a group that goes in another order

    def __init__(self, first: Task | Call) -> None:
        self.position = 0
        self.call = first if isinstance(first, Call) else None
        self.keeps_result = True  # whether anything but the epilogue reads the call's result
        self.axes: Ints = ()
        self.domain: Ints
        self.order: Ints
        if isinstance(first, Call):
            self.domain, self.order = (first.matrix.shape, first.matrix.order) if first.matrix else ((), ())
            self.set_stores([])
        else:
            self.domain, self.axes, self.order = first.store.view.shape, first.axes, _order(first.store, first.axes)
            self.set_stores([first.store])

    def set_stores(self, stores: list[Store]) -> None:
        self.stores = stores
        self.parts = dict.fromkeys(terms.parts([term for store in stores for term in store.terms]))

    @property
    def is_split(self) -> bool:
        """Whether several workers may share each row, so that nothing along it can use the row's reductions."""
        raise NotImplementedError

    @staticmethod
    def is_light(size: int, waits: bool) -> bool:
        """Whether a launch costs more than a task of `size` elements, so that unrelated ones should share it."""
        return False

    def suits(self, task: Task) -> bool:
        """Whether the emitter would do well to put the task here, if it fits."""
        return True

    @property
    def reads(self) -> list[View]:
        return [*(self.call.reads if self.call else ()), *[part.view for part in self.parts if part.op is LOAD]]

    @property
    def writes(self) -> list[View]:
        return [*(self.call.writes if self.call else ()), *[store.view for store in self.stores]]

    @property
    def walked(self) -> list[int]:
        """The axes of more than one element, outermost first."""
        return [axis for axis in self.order if self.domain[axis] != 1]

    @property
    def row_shape(self) -> Ints:
        return tuple(1 if axis in self.axes else size for axis, size in enumerate(self.domain))

    @property
    def reduces_innermost(self) -> bool:
        return bool(self.axes) and self.walked[-1] in self.axes

    def goes_along_rows(self, store: Store) -> bool:
        return store.scatters or any(store.view.strides[axis] for axis in self.axes)

    @property
    def has_room(self) -> bool:
        """Whether an unrelated task could join, and those that go on from it."""
        buffers = {view.buffer for view in (*self.reads, *self.writes)}
        return len(self.parts) <= _MOST_TERMS // 2 and len(buffers) <= _MOST_BUFFERS // 2

    def take(self, task: Task) -> bool:
        """Add the task if it fits."""
        if (self.call is not None and self.call.matrix is None) or not self.suits(task):
            return False
        before = dict(vars(self))
        store = self._fitted(task) if self.call is None else self._fitted_to_matrix(task)
        store = store and self._connected(store, task.is_piece)
        if store is not None:
            self.stores = [*self.stores, store]
            self.parts = self.parts | dict.fromkeys(terms.parts(store.terms, self.parts))
        if store is None or not self._is_sound(store):
            vars(self).update(before)
            return False
        return True

    def _goes_in(self, order: Ints) -> bool:
        return self.walked == [axis for axis in order if self.domain[axis] != 1]

    def _fitted(self, task: Task) -> Store | None:
        """The task's store over the group's domain. A reduction may change that domain to its own."""
        store, axes, _ = task
        shape, size = store.view.shape, store.view.size
        if axes and not self.axes and size == math.prod(self.domain):
            if shape != self.domain:
                stores = [each.moved(lambda view: view.reshaped(shape)) for each in self.stores]
                if None in stores:
                    return None
                self.set_stores([each for each in stores if each])
                self.domain, self.order = shape, self.stores[0].view.order
            self.axes = axes
            return store if self._goes_in(_order(store, axes)) else None
        if axes:
            return store if (axes, shape) == (self.axes, self.domain) else None
        if size == math.prod(self.domain):
            fitted = store if shape == self.domain else store.moved(lambda view: view.reshaped(self.domain))
            return fitted if fitted and (self._goes_in(fitted.view.order) or size < self.small) else None
        row = self.row_shape
        if not self.axes or store.scatters or size != math.prod(row):
            return None
        return store.moved(lambda view: (found := view.reshaped(row)) and found.broadcast(self.domain))

    def _fitted_to_matrix(self, task: Task) -> Store | None:
        """The task's store over a call's result, which it must read whole, and whose rows it must write in order."""
        assert self.call is not None and self.call.matrix is not None
        store, matrix = task.store, self.call.matrix
        if task.axes or store.view.size != matrix.size:
            return None
        order = store.view.order
        fitted = store.moved(lambda view: view.permuted(*order).reshaped(self.domain))
        found = [part for part in terms.loads(fitted.terms if fitted else ()) if part.view.buffer is matrix.buffer]
        is_in_step = all(part.is_plain_load and is_same_place(part.view, matrix) for part in found)
        return fitted if is_in_step else None

    def _connected(self, store: Store, is_piece: bool) -> Store | None:
        """The store with the group's own values in place of its loads of them, which must be of the same elements."""
        written = {each.view.buffer for each in self.stores}

        def change(term: Term) -> Term | None:
            if term.op is not LOAD or term.view.buffer not in written:
                return term
            sources = [each for each in self.stores if not each.scatters and is_same_place(each.view, term.view)]
            return sources[0].terms[0] if sources and term.is_plain_load else None

        if self.call is not None and any(view.buffer is store.view.buffer for view in self.call.reads):
            return None
        connected = None if store.view.buffer in written and not is_piece else terms.rebuilt(store.terms, change)
        return None if connected is None else store._replace(terms=connected)

    def _is_sound(self, store: Store) -> bool:
        """Whether the group is still one kernel, now that it has `store`."""
        read = [part for part in self.parts if part.op is LOAD]
        reductions = [part for part in self.parts if part.op is REDUCE]
        if len(self.parts) > _MOST_TERMS or len(reductions) > _MOST_REDUCTIONS:
            return False
        if len({view.buffer for view in (*self.reads, *self.writes)}) > _MOST_BUFFERS:
            return False
        for each in self.stores:
            for part in read:
                # Memory may be updated in place only by the one thread that reads it.
                if part.view.buffer is each.view.buffer:
                    if self.axes or not part.is_plain_load or not is_same_place(each.view, part.view):
                        return False
        if not self.axes or not self.is_split:
            return True
        early = [part.operands[0] for part in reductions]
        return not _has_reduction([*early, *(store.terms if self.goes_along_rows(store) else ())])

    # A split reduction is two kernels: the first leaves partial results, and the second joins them.

    def first_half(self, temporary: Callable[..., View]) -> tuple[Self, dict[Term, View]]:
        """The group that leaves the partial results of one block, and where it puts each reduction's."""
        row = self.row_shape
        partials = {part: temporary(row, part.dtype, self.order) for part in self.parts if part.op is REDUCE}
        first = copy.copy(self)
        stores = [Store(view.broadcast(self.domain), [part]) for part, view in partials.items()]
        first.set_stores([*filter(self.goes_along_rows, self.stores), *stores])
        return first, partials

    def second_half(self, partials: dict[Term, View], blocks: int) -> Self:
        """The group that joins the partial results, once their buffers hold those of all the blocks in a row."""
        domain, new = (blocks, *self.row_shape), dict[Term, Term]()

        def spread(view: View, step: int = 0) -> View:
            return view.restrided(domain, (step, *view.strides))

        for part, view in partials.items():
            view.buffer.nbytes *= blocks
            new[part] = Term(REDUCE, part.dtype, (load(spread(view, view.size)),), detail=part.detail)
        last = [store for store in self.stores if not self.goes_along_rows(store)]
        for part in terms.parts([store.terms[0] for store in last], partials):
            view = spread(part.view) if part.op is LOAD or part.op is INDEX else part.view
            new[part] = Term(part.op, part.dtype, tuple([new[x] for x in part.operands]), view, part.detail)
        second = copy.copy(self)
        second.domain, second.axes, second.order = domain, (0,), (0, *[axis + 1 for axis in self.order])
        second.set_stores([Store(spread(store.view), [new[store.terms[0]]]) for store in last])
        return second


AnyGroup = TypeVar("AnyGroup", bound=Group)


def grouped(steps: Sequence[Task | Call], kept: set[Buffer], kind: type[AnyGroup]) -> list[AnyGroup]:
    """The groups in order. Of the temporaries, only those `kept` or read by a later group are still written."""
    if inspection.LISTENERS:
        inspection.finished("lower", Listing([Group(step) for step in steps]))
    groups: list[AnyGroup] = []
    writers: dict[Buffer, list[AnyGroup]] = collections.defaultdict(list)
    readers: dict[Buffer, list[AnyGroup]] = collections.defaultdict(list)
    light: dict[int, AnyGroup] = {}  # the latest of each size that takes unrelated tasks
    end = 0

    def can_sink(group: Group) -> bool:
        """Whether the group could run last, since nothing after it touches its results or changes its operands."""
        later = [other for view in group.writes for other in (*readers[view.buffer], *writers[view.buffer])]
        later += [other for view in group.reads for other in writers[view.buffer]]
        return all(other.position <= group.position for other in later)

    for step in steps:
        found, is_light = None, False
        if isinstance(step, Call):
            read, written = step.reads, step.writes
        else:
            read, written = [part.view for part in terms.loads(step.store.terms)], [step.store.view]
            target, size = written[0].buffer, written[0].size
            sources = [group for view in read for group in writers[view.buffer]]
            before = [*sources, *readers[target], *(() if step.is_piece else writers[target])]
            earliest = max([group.position for group in before], default=0)
            shared = [
                view for view in read if typical(terms.span(view) * view.dtype.itemsize - size, Slack.ROUNDING) >= 0
            ]
            sharing = [group for view in shared for group in readers[view.buffer][-3:] if group.call is None]
            is_light = not step.axes and kind.is_light(size, bool(before))
            spare = [light[size]] if is_light and size in light and light[size].has_room else []
            sources.sort(key=lambda group: (group.call is not None, group.position), reverse=True)
            sharing.sort(key=lambda group: group.position, reverse=True)
            for group in dict.fromkeys([*[*dict.fromkeys(sources)][:_MOST_TRIED], *sharing[:_MOST_TRIED], *spare]):
                is_ready = group.position >= earliest
                if (is_ready or (group in sources and can_sink(group))) and group.take(step):
                    found, end = group, end + 1
                    found.position = found.position if is_ready else end
                    break
        if found is None:
            found, end = kind(step), end + 1
            found.position = end
            groups.append(found)
        if is_light and not found.axes and found.position >= light.get(size, found).position:
            light[size] = found
        for table, views in ((writers, written), (readers, read)):
            for buffer in {view.buffer for view in views}:
                table[buffer].append(found)
    groups = _without_dead_stores(sorted(groups, key=lambda group: group.position), set(kept))
    inspection.finished("group", Listing(groups))
    return groups


def _without_dead_stores(groups: list[AnyGroup], needed: set[Buffer]) -> list[AnyGroup]:
    for group in reversed(groups):
        live = [store for store in group.stores if store.view.buffer in needed or not store.view.buffer.is_temporary]
        if len(live) < len(group.stores):
            group.set_stores(live)
        if group.call is not None and group.call.matrix is not None:
            group.keeps_result = group.call.matrix.buffer in needed
        needed.update([view.buffer for view in group.reads])
    return [group for group in groups if group.call or group.stores]


class Listing:
    """Groups in order, as the product of a stage."""

    def __init__(self, groups: Sequence[Group]) -> None:
        self.groups = groups

    def verify(self) -> None:
        """Assert that every view has its group's domain, and that no temporary is read before its last write."""
        last = {view.buffer: number for number, group in enumerate(self.groups) for view in group.writes}
        first = {view.buffer: number for number, group in reversed([*enumerate(self.groups)]) for view in group.writes}
        for number, group in enumerate(self.groups):
            walked = [part.view for part in group.parts if part.op is LOAD or part.op is INDEX]
            assert all(x.shape == group.domain for x in walked + [s.view for s in group.stores]), f"domain of {number}"
            assert group.axes or not _has_reduction(group.parts), f"step {number} reduces over no axis"
            is_update = any(store.scatters for store in group.stores)
            for view in group.reads:
                written = (first if is_update else last).get(view.buffer, number)
                is_given = not view.buffer.is_temporary or view.buffer.first >= 0  # as a loop's body is its state
                assert is_given or written <= number, f"step {number} reads {_text(view)} early"

    def __str__(self) -> str:
        lines = []
        for number, group in enumerate(self.groups):
            call, names = group.call, {part: f"t{count}" for count, part in enumerate(group.parts)}
            if call is None:
                lines.append(
                    f"{number}: over {list(group.domain)}" + f", reducing {list(group.axes)}" * bool(group.axes)
                )
            else:
                writes, reads = (", ".join(map(_text, views)) for views in (call.writes, call.reads))
                lines.append(f"{number}: {writes} = {call.label}({reads})")
            for part, name in names.items():
                given = [_text(part.view)] if part.view else [] if part.detail is None else [str(part.detail)]
                arguments = ", ".join([*given, *[names[x] for x in part.operands]])
                lines.append(f"  {name}: {part.dtype.label} = {part.op}({arguments})")
            for store in group.stores:
                values = ", ".join(names[term] for term in store.terms)
                lines.append(f"  {_text(store.view)} {store.combine or ''}<- {values}")
        return "\n".join(lines)


def _text(view: View) -> str:
    return f"b{view.buffer.slot}[{view.offset} + {list(view.strides)}]"
