"""Running a function as a graph where that means what its Python means, and as plain Python where not."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from yuloh.capture.guards import Guards
from yuloh.capture.reads import Reads
from yuloh.capture.slots import ON_ONE_PATH, PLAIN, Slot, Unrepeatable, is_data, signature
from yuloh.capture.source import LOCK
from yuloh.capture.tracing import Input, Trace
from yuloh.capture.watching import Watch
from yuloh.core import views
from yuloh.core.tensor import Tensor
from yuloh.graph import nest
from yuloh.graph.control_flow import MismatchError

_VARIANTS_KEPT = 8
_WASTED_BEFORE_WAITING = 4  # traces in a row that served one call at most


class GuardedTrace(Trace):
    """A trace that knows when it may run. `roots` are the objects that the function starts from.

    The tensors in the slots `state` are further inputs, and what the function leaves in those slots further outputs.
    A slot whose tensor the function turns out to replace is added to `state`, for the next trace.
    """

    def __init__(
        self, function: Callable[..., Any], inputs: Sequence[Input], roots: Sequence[Any], state: set[Slot]
    ) -> None:
        watch = Watch()
        held = {slot: value for slot in state if is_data(value := slot.get())}
        self._state, self._signature = list(held), signature(list(held.values()))
        hidden = [Input(x._spec, "state", x.stop_gradient) for x in nest.leaves(list(held.values()), Tensor)]

        def run(*tensors: Tensor) -> tuple[Any, dict[int, Any]]:
            given = dict(zip(held, nest.replace(list(held.values()), Tensor, tensors[len(inputs) :])))
            before = identities(list(given.values()))
            for slot, value in given.items():
                slot.put(value)
            watch.reads.reach(*roots)
            with watch.watching():
                returned = function(*tensors[: len(inputs)])
            updates = {index: slot.get() for index, slot in enumerate(given) if slot.get() is not given[slot]}
            for slot, value in given.items():
                slot.put(value)
            if identities(list(given.values())) != before:
                raise Unrepeatable("changes a list or a dict of tensors")
            _require_unchanged(watch.reads, state)
            _require_known((returned, updates), watch.reads)
            for slot, value in held.items():
                slot.put(value)
                watch.reads.values[slot] = value
            return returned, updates

        try:
            super().__init__(run, [*inputs, *hidden])
            if self.has_custom_gradient:  # whose Python would otherwise first run unwatched
                with watch.watching():
                    self.rehearse_backward()
                _require_unchanged(watch.reads, state)
            if not watch.inspected.keys().isdisjoint(self.written):
                raise Unrepeatable("reads the value of a tensor that it also writes")
        except BaseException as error:
            watch.reads.undo()
            for slot, value in held.items():
                slot.put(value)
            if held and isinstance(error, Exception):
                raise Unrepeatable("needs the value of a tensor that changes between calls") from None
            if isinstance(error, MismatchError) or vars(error).get(ON_ONE_PATH):
                raise Unrepeatable(f"has a path that cannot be traced ({error})") from None
            raise
        self.returned = self.returned[0]
        self.guards = Guards(watch.reads, watch.inspected, held)
        self._views = [x for x in watch.reads.tensors if x._origin is not None]
        self.runs = 0

    def failure(self) -> str | None:
        """What has changed since the trace, if anything."""
        state = [slot.get() for slot in self._state]
        refresh_views([*self._views, *nest.leaves(state, Tensor)])
        if signature(state) != self._signature:
            return f"the shape or the type of {' or '.join(map(str, self._state))}"
        return self.guards.failure()

    def with_state(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        return [*inputs, *nest.leaves([slot.get() for slot in self._state], Tensor)] if self._state else inputs

    def __call__(self, inputs: Sequence[Tensor]) -> Any:
        returned, updates = super().__call__(self.with_state(inputs))
        for index, value in updates.items():
            self._state[index].put(value)
        return returned


def refresh_views(tensors: Sequence[Tensor]) -> None:
    """Give views the history that a write to their base has left them, as an op does with its operands."""
    for x in tensors:
        if x._origin is not None:
            views.refresh(x)


def identities(value: Any) -> Any:
    """Equal for as long as a nest holds the same objects in the same places."""
    items = nest.children(value)
    if items is None:
        return repr(value) if isinstance(value, PLAIN) else id(value)
    return [(key, identities(item)) for key, item in items.items()]


def _require_unchanged(reads: Reads, state: set[Slot]) -> None:
    changed = reads.changed_slots()
    state.update(slot for slot in changed if nest.leaves(slot.get(), Tensor))
    if reason := reads.other_change() or (changed and f"assigns {changed[0]}"):
        raise Unrepeatable(reason)


def _require_known(results: Any, reads: Reads) -> None:
    for x in nest.leaves(results):
        if not isinstance(x, (Tensor, *PLAIN)) and x not in reads and not type(x).__module__.startswith("yuloh."):
            raise Unrepeatable(f"gives a new {type(x).__name__}")


class Variants:
    """The traces of one function for one kind of arguments, each for a state of the Python that it reads."""

    def __init__(self) -> None:
        self.traces: list[GuardedTrace] = []  # the last to be used comes first
        self.state: set[Slot] = set()
        self.reason = ""  # why the last call found no trace
        self._newest: GuardedTrace | None = None
        self._wasted = 0
        self._waiting = 0  # calls to let pass before tracing again

    @property
    def is_backing_off(self) -> bool:
        return self._wasted > _WASTED_BEFORE_WAITING

    def find(self) -> GuardedTrace | None:
        traces = self.traces
        for trace in traces:
            failure = trace.failure()
            if failure is None:
                if trace is not traces[0]:
                    self.traces = [trace, *[other for other in traces if other is not trace]]
                trace.runs += 1
                return trace
            if trace is traces[0]:
                self.reason = f"reads {failure}, which keeps changing"
        return None

    def add(self, make: Callable[[set[Slot]], GuardedTrace]) -> GuardedTrace | None:
        """A new trace; or None if there can be none, or if the last few were not worth their time."""
        if self._waiting:
            self._waiting -= 1
            return None
        if self._newest is not None and self._newest.runs:
            self._wasted = 0
        for trace in self.traces[:1]:
            self.state.update(slot for slot, old in trace.guards.differences() if is_data(old) and is_data(slot.get()))
        self._newest, self._wasted = None, self._wasted + 1
        self._waiting = 4 ** (self._wasted - _WASTED_BEFORE_WAITING) if self.is_backing_off else 0
        try:
            self._newest = make(self.state)
        except Unrepeatable as refusal:
            self.reason = str(refusal)
            return None
        self.traces = [self._newest, *self.traces[: _VARIANTS_KEPT - 1]]
        return self._newest


class Turns:
    """Keeps a trace of a function apart from its plain runs on other threads, whose effects it would undo."""

    def __init__(self) -> None:
        self._running: list[None] = []

    @contextmanager
    def tracing(self) -> Iterator[bool]:
        """Whether a trace may be made now."""
        with LOCK:
            yield not self._running

    @contextmanager
    def running(self) -> Iterator[None]:
        with LOCK:
            self._running.append(None)
        try:
            yield
        finally:
            self._running.pop()
