"""Running the host's recording: each segment as a plan if it has come before, and otherwise call by call."""

from __future__ import annotations

import contextlib
import itertools
import logging
import signal
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from yuloh.core.cache import Cache
from yuloh.core.pending import call_site
from yuloh.core.storage import Into, Storage
from yuloh.core.traced import Slack
from yuloh.graph.simplify import eliminate_common_subexpressions
from yuloh.runtime import eager, native
from yuloh.runtime.attention import with_found_attention
from yuloh.runtime.planner import layouts_of
from yuloh.runtime.recording.checks import without_checks
from yuloh.runtime.recording.segments import Form, Segment, segments_of
from yuloh.runtime.recording.trace import Trace
from yuloh.runtime.templates import Templates

LOG = logging.getLogger("yuloh.recording")

_MOST_PATIENCE = 64  # planning costs about as much as this many runs call by call
_MOST_LAYOUTS = 8


class _Seen:
    """A form at fixed sizes."""

    def __init__(self) -> None:
        self.runs = 0  # of recordings that held it
        self.latest = 0
        self.plans: dict[tuple[Any, ...], native.NativePlan] = {}  # by the strides of its inputs

    @property
    def nbytes(self) -> int:
        return 2048 + sum([plan.nbytes for plan in list(self.plans.values())])


SEEN: Cache[_Seen] = Cache(32 << 20, lambda seen: seen.nbytes)
TEMPLATES = Templates(32 << 20, Slack.ROUNDING)
_SERIALS = itertools.count(1)


class Run:
    """One flush. `values` holds the storage in each slot, as far as it has come."""

    def __init__(self, trace: Trace, count: int, operands: Sequence[Storage], payoff: Any) -> None:
        self.values: list[Any] = [None] * count + list(reversed(operands))
        self._calls, segments = segments_of(trace)
        self._left = segments[::-1]
        self.is_writing = False  # in place, so the segment at hand must not run twice
        self._payoff, self._serial = payoff, next(_SERIALS)
        self._new: list[_Seen] = []  # at sizes that may never come again

    def finish(self) -> None:
        """After an interruption it may be called again, unless it `is_writing`."""
        numbers, form = None, None
        while self._left:
            segment = self._left[-1]
            if segment.calls != numbers:  # as a rule it is the same layer again
                numbers, calls = segment.calls, tuple(map(self._calls.__getitem__, segment.calls))
                form = None
            if segment.form is not form:
                form = segment.form
                seen = SEEN.kept((form, calls), _Seen)
            operands = list(map(self.values.__getitem__, segment.inputs))
            arrays = [x.array for x in operands]
            plan = self._plan(form, calls, seen, arrays) if len(form.steps) > 1 else None
            if self._payoff is not None:
                self._payoff.note(len(form.steps), plan is not None)
            if segment.targets is None:
                self._run(segment, plan, calls, operands)
                continue
            with _ctrl_c_postponed():
                self.is_writing = True
                self._run(segment, plan, calls, operands)
                self.is_writing = False
        for seen in self._new:
            seen.plans = {}

    def _run(self, segment: Segment, plan: native.NativePlan | None, calls: Sequence[Any], operands: list[Any]) -> None:
        values = self.values
        into: Any = segment.targets and [slot and values[slot] for slot in segment.targets]
        if plan is None:
            results = _call_by_call(segment.form, calls, operands, into)
        else:
            results = plan.run_on(operands, [x.array for x in operands], into, None)
        for slot, result in zip(segment.outputs, results):
            values[slot] = result
        self._left.pop()
        for slot in segment.dying:
            values[slot] = None

    def _plan(self, form: Form, calls: tuple[Any, ...], seen: _Seen, arrays: list[Any]) -> native.NativePlan | None:
        strides = tuple([array.strides for array in arrays])
        if (known := seen.plans.get(strides)) is not None:
            return known
        insists = any(call.is_huge for call in calls)
        if seen.latest == self._serial and not seen.plans and not insists:
            return None
        seen.runs += seen.latest != self._serial
        seen.latest = self._serial
        # Each plan for fixed sizes waits twice as long as the last, so sizes that keep changing get a template instead.
        insists = insists or bool(seen.plans) or seen.runs >= min(2 << form.plans, _MOST_PATIENCE)
        arguments = form, tuple([call.arguments for call in calls]), layouts_of(arrays)
        plan: native.NativePlan | None = TEMPLATES.outcome(None, _build, *arguments, insists=insists)
        if plan is not None:
            form.plans += insists and not seen.plans
            if len(seen.plans) >= _MOST_LAYOUTS:
                seen.plans.clear()
            seen.plans[strides] = plan
            if seen.runs == 1 and not insists:
                self._new.append(seen)
            else:
                SEEN.charge(plan.nbytes)
        return plan


@contextlib.contextmanager
def _ctrl_c_postponed() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGINT) is None:
        yield
        return
    caught: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, frame: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if caught:
            signal.raise_signal(signal.SIGINT)


def _call_by_call(form: Form, calls: Sequence[Any], values: list[Any], into: Into) -> list[Storage]:
    targets = dict(zip(form.outputs, into)) if into else None
    for (number, reads), dying in zip(form.steps, form.dying):
        call = calls[number]
        own = targets and [targets.get(slot) for slot in range(len(values), len(values) + len(call.results))]
        values += call.run([values[slot] for slot in reads], own)
        for slot in dying:
            values[slot] = None
    return [values[slot] for slot in form.outputs]


def _build(form: Form, arguments: tuple[Any, ...], layouts: tuple[Any, ...]) -> Any:
    LOG.debug("%s: planning %d ops", call_site(True), len(form.steps))
    callees = [eager.trace_of(function, *each).graph for function, each in zip(form.functions, arguments)]
    graph = with_found_attention(eliminate_common_subexpressions(without_checks(form.graph(callees))).graph)
    return eager.generate(graph, layouts)
