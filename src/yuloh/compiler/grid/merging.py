"""Gathers tasks into groups, each one kernel. A task joins a group whose data it shares, if all it reads is ready."""

from __future__ import annotations

import collections
import math
from collections.abc import Iterable, Sequence

from yuloh.compiler.grid import terms
from yuloh.compiler.grid.lowering import preferred_order
from yuloh.compiler.grid.terms import Call, Store, Task, Term
from yuloh.compiler.layout import Buffer, View
from yuloh.core.strides import Ints

_SMALL = 1 << 14  # elements for which a launch costs more than the work, so that unrelated tasks share one
_MIDDLING = 1 << 20  # the same, for tasks that wait for nothing, such as those on each of a model's weights
_MOST_BUFFERS, _MOST_TERMS, _MOST_REDUCTIONS = 32, 192, 4


def _loads(stores: Iterable[Store]) -> list[Term]:
    return [part for part in terms.parts([term for store in stores for term in store.terms]) if part.name == "load"]


def _place(view: View) -> tuple[object, ...]:
    return (
        view.buffer,
        view.dtype,
        view.offset,
        *[stride * (size > 1) for size, stride in zip(view.shape, view.strides)],
    )


def _order(store: Store, axes: Ints) -> Ints:
    """A task goes through memory in the order of what it writes, and a reduction in that of what it reads."""
    if not axes:
        return store.view.order
    order = preferred_order(store.view.shape, store.terms, [store.view])
    # An axis along which the reduction computes its addresses, or that nothing walks, is no innermost one.
    walked = [part.view for part in _loads([store]) if part.view]
    return tuple(sorted(order, key=lambda axis: axis not in axes or any(view.strides[axis] for view in walked)))


class Group:
    def __init__(self, task: Task, position: int) -> None:
        self.position = position
        self.domain = task.store.view.shape
        self.axes = task.axes
        self.order = _order(*task)
        self.stores = [task.store]

    @property
    def row_shape(self) -> Ints:
        return tuple(1 if axis in self.axes else size for axis, size in enumerate(self.domain))

    @property
    def reduces_innermost(self) -> bool:
        return next((axis for axis in reversed(self.order) if self.domain[axis] > 1), None) in self.axes

    @property
    def is_split(self) -> bool:
        """Whether there are too few rows to fill the device, so that several blocks must share each."""
        rows = math.prod(self.row_shape)
        length = math.prod(self.domain) // rows
        return (rows < 256 and length >= 1 << 14) if self.reduces_innermost else (rows < 1 << 16 and length >= 512)

    def varies_along_rows(self, view: View) -> bool:
        return any(view.strides[axis] for axis in self.axes)

    @property
    def has_room(self) -> bool:
        """Whether an unrelated task could join, and those that go on from it."""
        roots = [term for store in self.stores for term in store.terms]
        buffers = {part.view.buffer for part in _loads(self.stores) if part.view} | {x.view.buffer for x in self.stores}
        return len(terms.parts(roots)) <= _MOST_TERMS // 2 and len(buffers) <= _MOST_BUFFERS // 2

    def take(self, task: Task, whole: set[Buffer]) -> bool:
        """Add the task if it fits. A single store fills each of the buffers `whole`."""
        before = dict(vars(self))
        store = self._fitted(task)
        store = store and self._connected(store, whole)
        if store is not None:
            self.stores = [*self.stores, store]
        if store is None or not self._is_sound():
            vars(self).update(before)
            return False
        return True

    def _fitted(self, task: Task) -> Store | None:
        """The task's store over the group's domain. A reduction may change that domain to its own."""
        store, axes = task
        shape, size = store.view.shape, store.view.size
        if axes and not self.axes and size == math.prod(self.domain):
            stores = [each.moved(lambda view: view.reshaped(shape)) for each in self.stores]
            self.stores, self.domain, self.axes = [each for each in stores if each], shape, axes
            self.order = self.stores[0].view.order if self.stores else ()
            return store if None not in stores and self.order == _order(*task) else None
        if axes:
            return store if (shape, axes) == (self.domain, self.axes) else None
        if size == math.prod(self.domain):
            fitted = store if shape == self.domain else store.moved(lambda view: view.reshaped(self.domain))
            return fitted if fitted and (size < _SMALL or _order(fitted, ()) == self.order) else None
        row = self.row_shape
        if size != math.prod(row) or len(store.terms) > 1:
            return None
        fitted = store.moved(lambda view: view.reshaped(row))
        return fitted and fitted.moved(lambda view: view.broadcast(self.domain))

    def _connected(self, store: Store, whole: set[Buffer]) -> Store | None:
        """The store with the group's own values in place of its loads of them, which must be of the same elements."""
        written = {each.view.buffer: each for each in self.stores}

        def change(term: Term) -> Term | None:
            source = written.get(term.view.buffer) if term.name == "load" and term.view else None
            if source is None or term.view is None:
                return term
            same = term.is_plain_load and source.view.buffer in whole and _place(source.view) == _place(term.view)
            return source.terms[0] if same else None

        connected = None if store.view.buffer in written else terms.rebuilt(store.terms, change)
        return None if connected is None else store._replace(terms=connected)

    def _is_sound(self) -> bool:
        found = terms.parts([term for store in self.stores for term in store.terms])
        written = {store.view.buffer: store.view for store in self.stores}
        read = [part for part in found if part.name == "load" and part.view]
        reductions = [part for part in found if part.name == "reduce"]
        if len(found) > _MOST_TERMS or len(reductions) > _MOST_REDUCTIONS:
            return False
        if len({*written, *[part.view.buffer for part in read if part.view]}) > _MOST_BUFFERS:
            return False
        for part in read:
            # Memory may be updated in place only by the one thread that reads it.
            if part.view and (view := written.get(part.view.buffer)):
                if self.axes or not part.is_plain_load or _place(view) != _place(part.view):
                    return False
        if not self.axes or not self.is_split:
            return True
        along = [store for store in self.stores if self.varies_along_rows(store.view) or len(store.terms) > 1]
        early = [*[term for store in along for term in store.terms], *[part.operands[0] for part in reductions]]
        return all(part.name != "reduce" for part in terms.parts(early))


def merged(steps: Sequence[Task | Call], kept: set[Buffer]) -> list[Group | Call]:
    """Kernels and calls in order. Of the temporaries, only those `kept` or read by a later one are still written."""
    writes = collections.Counter(step.store.view.buffer for step in steps if isinstance(step, Task))
    whole = {buffer for buffer, count in writes.items() if count == 1}
    result: list[Group | Call] = []
    writer: dict[Buffer, int] = {}
    readers: dict[Buffer, list[int]] = collections.defaultdict(list)
    light: dict[int, Group] = {}  # the latest of each size that takes unrelated tasks
    for step in steps:
        if isinstance(step, Call):
            read, written, position = step.reads, step.writes, len(result)
            result.append(step)
        else:
            read, written = [part.view for part in _loads([step.store]) if part.view], [step.store.view]
            target, size = written[0].buffer, written[0].size
            sources = [writer[view.buffer] for view in (*read, *written) if view.buffer in writer]
            earliest = max([0, *sources, *readers[target]])
            sharing = [at for view in read if view.buffer.nbytes >= size for at in readers[view.buffer][-3:]]
            is_light = size < (_SMALL if sources else _MIDDLING) and not step.axes
            spare = [light[size].position] if is_light and size in light and light[size].has_room else []
            options = dict.fromkeys([*sorted(sources)[-1:], *sorted(sharing, reverse=True), *spare])
            groups = (result[at] for at in options if at >= earliest)
            group = next((each for each in groups if isinstance(each, Group) and each.take(step, whole)), None)
            if group is None:
                group = Group(step, len(result))
                result.append(group)
            position = group.position
            if is_light and not group.axes and position >= light.get(size, group).position:
                light[size] = group
        writer.update((view.buffer, position) for view in written)
        for view in read:
            readers[view.buffer].append(position)
    return _without_dead_stores(result, set(kept))


def _without_dead_stores(steps: list[Group | Call], needed: set[Buffer]) -> list[Group | Call]:
    live: list[Group | Call] = []
    for step in reversed(steps):
        if isinstance(step, Call):
            needed.update(view.buffer for view in step.reads)
        else:
            step.stores = [s for s in step.stores if s.view.buffer in needed or not s.view.buffer.is_temporary]
            needed.update(part.view.buffer for part in _loads(step.stores) if part.view)
        if isinstance(step, Call) or step.stores:
            live.append(step)
    return live[::-1]
