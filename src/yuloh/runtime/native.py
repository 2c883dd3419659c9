"""A plan of generated kernels. Each stretch of them is one native call, without the GIL."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from yuloh.compiler.fusion import schedule_graph
from yuloh.compiler.layout import View
from yuloh.compiler.schedule import HostStep, Launch, Schedule
from yuloh.compiler.target import Target
from yuloh.core.kernels import run_reference
from yuloh.core.storage import Into, MovedError, Storage, unshared
from yuloh.core.tensor import array_of
from yuloh.devices.arena import lay_out
from yuloh.devices.cpu import host
from yuloh.devices.cpu.memory import ARENAS, POOL
from yuloh.devices.cpu.threads import THREADS
from yuloh.graph.ir import Graph, Var
from yuloh.runtime import timeline


def build(
    graph: Graph,
    strides: Sequence[tuple[int, ...]],
    lasting: dict[Var, Any],
    derived: dict[Hashable, np.ndarray],
    target: Target | None,
    weights: str,
) -> NativePlan:
    """Plan a specialized graph for inputs with these strides in bytes. `lasting` names its long-lived constants."""
    schedule = Schedule(target or host.target(), derived, _evaluate)
    schedule.weights = weights
    views = {var: schedule.constant(array_of(tensor), var in lasting) for var, tensor in graph.captured.items()}
    for var, steps in zip(graph.inputs, strides):
        shape, dtype = var.spec
        if any(step % dtype.itemsize for step, size in zip(steps, shape) if size > 1):
            raise ValueError(f"a tensor {var.spec} has strides of {steps} bytes, which split elements; clone it first")
        views[var] = schedule.external(dtype, shape, tuple([step // dtype.itemsize for step in steps]))
    return NativePlan(schedule, [views[var] for var in graph.inputs], schedule_graph(schedule, graph, views))


def _evaluate(schedule: Schedule, view: View) -> np.ndarray:
    return NativePlan(schedule, [], [view]).run([])[0].array


class _Stretch:
    """Launches in a row, as the table that the thread pool walks."""

    def __init__(self, launches: list[Launch]) -> None:
        self.labels = [launch.label for launch in launches]
        self.words = np.array([word for launch in launches for word in launch.words], np.int64)
        starts = itertools.accumulate([len(launch.words) * 8 for launch in launches], initial=self.words.ctypes.data)
        self.table = np.array([(step.function, start, step.tasks) for step, start in zip(launches, starts)], np.int64)
        self.address = self.table.ctypes.data
        self.count = len(launches)
        self.is_shared = any(launch.tasks > 1 for launch in launches)


class _Window:
    """Shows NumPy a view of a plan's memory, for the length of one step."""

    def __init__(self, view: View, base: int) -> None:
        size = view.dtype.itemsize
        self.__array_interface__ = {
            "shape": view.shape,
            "typestr": f"|V{size}",
            "data": (base + view.offset * size, False),
            "strides": tuple([stride * size for stride in view.strides]),
            "version": 3,
        }


def _array(view: View, bases: list[int]) -> np.ndarray:
    if not view.size:
        return np.empty(view.shape, view.dtype.numpy)
    return np.asarray(_Window(view, bases[view.buffer.slot])).view(view.dtype.numpy)


class NativePlan:
    """It changes nothing of its own when it runs, so threads may share it."""

    def __init__(self, schedule: Schedule, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        self.parts: list[_Stretch | HostStep] = []
        for is_launch, steps in itertools.groupby(schedule.steps, lambda step: isinstance(step, Launch)):
            listed: list[Any] = list(steps)
            self.parts += [_Stretch(listed)] if is_launch else listed
        used = [buffer for buffer in schedule.buffers if buffer.first >= 0]
        self._constants = {buffer.slot: buffer.array for buffer in used if buffer.array is not None}
        self._bases = [0] * len(schedule.buffers)
        for slot, array in self._constants.items():
            self._bases[slot] = array.ctypes.data
        self._pack = struct.Struct(f"{len(self._bases)}Q").pack
        self._inputs = [view.buffer.slot for view in inputs]
        self._movable = [position for position, view in enumerate(inputs) if view.size and not view.is_dense(None)]
        self._outputs = [view.buffer.slot for view in outputs]
        # For each new array: its place among the outputs, how to allocate it, and the inputs that it may overwrite.
        self._fresh = [
            (position, view.buffer.slot, _allocation(view), _replaceable(schedule, inputs, view))
            for position, view in enumerate(outputs)
            if view.buffer.slot not in self._inputs and view.buffer.slot not in self._outputs[:position]
        ]
        offsets, self._arena_bytes = lay_out([b for b in used if b.is_temporary and b.slot not in self._outputs])
        self._offsets = list(offsets.items())
        own = sum(buffer.nbytes for buffer in used if buffer.array is not None and not buffer.is_lasting)
        self.nbytes = own + 1024 * len(schedule.steps)

    def run(self, operands: Sequence[Storage], into: Into = None, threads: int | None = None) -> list[Storage]:
        bases = self._bases.copy()
        storages = dict(zip(self._inputs, operands))
        for slot, storage in storages.items():
            bases[slot] = storage._address or storage.address
        held = []  # pinning would free these while the kernels read them
        for position in self._movable:
            held.append(operands[position].array)
            if held[-1].flags.c_contiguous:
                raise MovedError
        writable = unshared(operands) if into else {}
        for position, slot, allocation, replaceable in self._fresh:
            target = into and into[position]
            if target and writable.get(target) in replaceable and target.array.flags.writeable:
                storage = target
            else:
                array, address = POOL.array(*allocation)
                storage = Storage(array)
                storage._address = address
            storages[slot] = storage
            bases[slot] = storage._address
        arena = ARENAS.take(self._arena_bytes) if self._offsets else None
        if arena is not None:
            start = arena.address
            for slot, offset in self._offsets:
                bases[slot] = start + offset
        table = self._pack(*bases)  # this run's own, since a recurrence moves some of them on
        for part in self.parts:
            if timeline.LISTENERS:
                _run_timed(part, bases, table, threads)
            elif isinstance(part, _Stretch):
                THREADS.run(part.address, part.count, table, threads if part.is_shared else 1)
            else:
                _run_on_host(part, bases)
        if arena is not None:
            ARENAS.give(arena)
        return [storages[slot] for slot in self._outputs]


def _allocation(view: View) -> tuple[Any, ...]:
    size = view.dtype.itemsize
    return view.buffer.nbytes, view.shape, view.dtype.numpy, tuple([stride * size for stride in view.strides])


def _replaceable(schedule: Schedule, inputs: Sequence[View], output: View) -> set[int]:
    """The inputs laid out as `output` is, and last read by the time that it is first written."""

    def is_done(view: View) -> bool:
        last, first = view.buffer.last, output.buffer.first
        return last < first or (last == first and (view.buffer, output.buffer) in schedule.in_step)

    layout = output[1:]
    return {position for position, view in enumerate(inputs) if view[1:] == layout and is_done(view)}


def _run_timed(part: _Stretch | HostStep, bases: list[int], table: bytes, threads: int | None) -> None:
    if isinstance(part, HostStep):
        timeline.timed(part.node.op.name, "numpy", _run_on_host, part, bases)
        return
    for i, label in enumerate(part.labels):
        timeline.timed(label, "kernel", THREADS.run, part.address + i * part.table.strides[0], 1, table, threads)


def _run_on_host(step: HostStep, bases: list[int]) -> None:
    node = step.node
    operands = [view and _array(view, bases) for view in step.operands]
    if not node.op.pure:
        operands = [x if x is None else x.copy() for x in operands]  # such an op may keep what it is given
    for view, array in zip(
        step.results, run_reference(node.op, operands, node.attrs, [var.spec for var in node.outputs])
    ):
        np.copyto(_array(view, bases), array)
