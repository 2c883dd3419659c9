"""Running a device's recording: as one cached plan if it repeats, and otherwise by layers or call by call."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from yuloh.core.cache import Cache
from yuloh.core.dtypes import DType
from yuloh.core.spec import Spec
from yuloh.core.storage import Storage
from yuloh.graph.ir import Graph, Node, Var
from yuloh.ops.movement import reshape, strided_slice
from yuloh.runtime.on_device import DevicePlanner
from yuloh.runtime.recording.segments import Form, segments_of
from yuloh.runtime.recording.trace import Trace, inline

_TRACED_BYTES, _PLANNED_BYTES = 256, 2048  # for each call
_LEAST_REPEATS = 10  # of a segment in one recording, which repay a plan that is then dropped
_PATIENCE = 3  # runs before a trace is planned, unless it is a step's
_MOST_PATIENCE = 64  # planning costs about as much as this many runs call by call
_ALIGNMENT = 16  # bytes, of each staged operand


def operand_slot(position: int, is_staged: bool = False) -> int:
    """The slot of an operand from outside the recording. A staged one is on the host."""
    return ~(2 * position + is_staged)


def position_of(slot: int) -> int:
    return ~slot >> 1


def _is_staged(slot: int) -> bool:
    return bool(~slot & 1)


class _Seen:
    runs = 0
    plan: _Whole | None = None

    def __init__(self, calls: int) -> None:
        self.calls = calls

    @property
    def nbytes(self) -> int:
        return self.calls * (_TRACED_BYTES if self.plan is None else _PLANNED_BYTES)


TRACES: Cache[_Seen] = Cache(128 << 20, lambda seen: seen.nbytes)
# How many plans each sequence of ops has had, at any sizes.
FORMS: Cache[int] = Cache(1 << 18, lambda count: 128)


def run(device: Any, trace: Trace, operands: list[Storage], is_step: bool) -> list[Storage | Exception]:
    """Each output, or what prevented it."""
    seen = TRACES.kept(trace, lambda: _Seen(max(len(trace.calls), 256)))
    seen.runs += 1
    if seen.plan is None and len(trace.calls) > 1:
        # Each plan for the same ops waits twice as long as the last, so sizes that keep changing are seldom planned.
        form = hash(tuple([call.function for call in trace.calls]))
        plans = FORMS.get(form) or 0
        if seen.runs >= min((1 if is_step else _PATIENCE) << plans, _MOST_PATIENCE):
            FORMS.put(form, plans + 1)
            seen.plan = _Whole(device, trace)
            TRACES.charge(seen.nbytes)
    if seen.plan is not None:
        try:
            return list(seen.plan.run(operands))
        except MemoryError:  # nothing has been queued, and single calls need no room for all the outputs at once
            pass
    return _by_segments(device, trace, operands)


def _by_segments(device: Any, trace: Trace, operands: list[Storage]) -> list[Storage | Exception]:
    """At sizes that are new, as each token's are, a model's layers still share one plan."""
    calls, segments = segments_of(trace)
    repeats = collections.Counter([segment[:2] for segment in segments])
    planners: dict[Any, DevicePlanner] = {}
    values: dict[int, Any] = {}
    for form, numbers, inputs, outputs, _, dying in segments:
        for slot in inputs:
            if slot not in values:
                values[slot] = operands[position_of(slot)]
        own, given, found = [calls[number] for number in numbers], [values[slot] for slot in inputs], None
        if repeats[form, numbers] >= _LEAST_REPEATS and not any(isinstance(x, Exception) for x in given):
            if (form, numbers) not in planners:
                graph = form.graph([call.graph for call in own])
                planners[form, numbers] = DevicePlanner(graph.pruned(), device, replays=False)
            with contextlib.suppress(MemoryError):
                found = planners[form, numbers](given)
        for slot in dying:
            del values[slot]
        values.update(zip(outputs, found or _call_by_call(form, own, given)))
    return [values[slot] for slot in trace.outputs]


def _call_by_call(form: Form, calls: Sequence[Any], values: list[Any]) -> list[Storage | Exception]:
    for (number, reads), dying in zip(form.steps, form.dying):
        call, given = calls[number], [values[slot] for slot in reads]
        failure = next((x for x in given if isinstance(x, Exception)), None)
        try:
            found: list[Any] = [failure] * len(call.results) if failure else call.run(given)
        except MemoryError as error:
            found = [MemoryError(f"{getattr(call.function, 'name', 'backward')}: {error}")] * len(call.results)
        # A call may return its operand, which a later write must not reach.
        values += [x.dense_copy() if x in given and not failure else x for x in found]
        for slot in dying:
            values[slot] = None
    return [values[slot] for slot in form.outputs]


class _Whole:
    """A trace as one graph. Its inputs are the operands on the device, then a vector for each type of staged ones."""

    def __init__(self, device: Any, trace: Trace) -> None:
        calls = [(trace.calls[position], reads, results) for position, reads, results in trace.needed()]
        outside = {
            slot: var.spec for call, slots, _ in calls for slot, var in zip(slots, call.graph.inputs) if slot < 0
        }
        made = {slot: spec for call, _, results in calls for slot, spec in zip(results, call.results)}
        outside |= {target: made[slot] for target, slot in zip(trace.targets[::-1], trace.outputs[::-1])}
        self.graph = graph = Graph()
        self.values = {slot: Var(spec) for slot, spec in outside.items() if not _is_staged(slot)}
        graph.inputs += self.values.values()
        self.positions = [position_of(slot) for slot in self.values]
        self.staged: dict[DType, list[int]] = {}
        for dtype in dict.fromkeys(spec.dtype for slot, spec in outside.items() if _is_staged(slot)):
            self._stage(
                dtype, {slot: spec for slot, spec in outside.items() if _is_staged(slot) and spec.dtype is dtype}
            )
        for call, slots, results in calls:
            self.values.update(zip(results, inline(graph, call.graph, [self.values[slot] for slot in slots])))
        graph.outputs = [self.values[slot] for slot in trace.outputs]
        self.targets = [position_of(slot) for slot in trace.targets]
        self.planner = DevicePlanner(graph.pruned(), device)
        del self.values

    def _add(self, op: Any, inputs: Sequence[Var | None], attrs: dict[str, Any], *results: Spec) -> Sequence[Var]:
        self.graph.nodes.append(Node(op, inputs, attrs, results))
        return self.graph.nodes[-1].outputs

    def _stage(self, dtype: DType, specs: dict[int, Spec]) -> None:
        room = [_padded(spec.size * dtype.itemsize) // dtype.itemsize for spec in specs.values()]
        vector, start = Var(Spec((sum(room),), dtype)), 0
        self.graph.inputs.append(vector)
        self.staged[dtype] = [position_of(slot) for slot in specs]
        for (slot, spec), length in zip(specs.items(), room):
            bounds = {"axes": (0,), "starts": (start,), "ends": (start + spec.size,), "strides": (1,)}
            part = self._add(strided_slice, [vector], bounds, Spec((spec.size,), dtype))
            (self.values[slot],) = self._add(reshape, part, {"shape": spec.shape}, spec)
            start += length

    def run(self, operands: list[Storage]) -> list[Storage]:
        given = [operands[position] for position in self.positions]
        for dtype, positions in self.staged.items():
            parts = [operands[position].array.tobytes() for position in positions]
            data = b"".join([part.ljust(_padded(len(part)), b"\0") for part in parts])
            given.append(self.planner.device.resident(Storage(np.frombuffer(data, dtype.numpy))))
        free = [None] * (len(self.graph.outputs) - len(self.targets))
        return self.planner(
            given, [*free, *[operands[position] for position in self.targets]] if self.targets else None
        )


def _padded(nbytes: int) -> int:
    return -(-nbytes // _ALIGNMENT) * _ALIGNMENT
