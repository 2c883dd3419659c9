"""A schedule, ready to queue on its device with any operands of the layouts that it was made for."""

from __future__ import annotations

import bisect
import collections
import functools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from yuloh.compiler.grid.launches import Launch
from yuloh.compiler.grid.schedule import Schedule, buffers_of
from yuloh.compiler.layout import Buffer
from yuloh.compiler.terms import Call
from yuloh.core import random
from yuloh.core.device_memory import Array, DeviceStorage
from yuloh.core.spec import Spec
from yuloh.core.storage import Storage
from yuloh.devices.arena import lay_out
from yuloh.devices.grid.memory import Memory
from yuloh.devices.grid.replay import Replayer

if TYPE_CHECKING:
    from yuloh.devices.grid.device import GridDevice

# Queues one kernel or call, given the address of each buffer by slot, and a stream.
Step = Callable[[list[int], int], None]

_ALIGNMENT = 256
_SLACK = 6  # steps for which a temporary outlives its use, so that reusing its memory does not hold a neighbour back
_LEAST_RECORDED = 12  # steps; an eager op has fewer, and its operands are seldom in the same place twice


class Plan:
    nbytes = 0  # of the host's memory; the device limits what plans hold of its own

    def __init__(self, device: GridDevice, schedule: Schedule, derived: dict[Hashable, Any]) -> None:
        self.device = device
        self.schedule = schedule
        self.outputs = [(view, Spec(view.shape, view.dtype)) for view in schedule.results if view.buffer.is_temporary]
        places = {view.buffer: position for position, (view, _) in enumerate(self.outputs)}
        self.results = [
            (places.get(x.buffer), x.buffer.slot, x.buffer.nbytes or x.dtype.itemsize) for x in schedule.results
        ]
        self.has_foreign = any(isinstance(step, Call) and step.is_foreign for step in schedule.steps)
        self.replayer = Replayer()
        self.is_recorded = (
            bool(device.recorded_bytes) and len(schedule.steps) >= _LEAST_RECORDED and not self.has_foreign
        )
        used = [buffer for buffer in schedule.buffers if buffer.first >= 0]
        for buffer in used if self.is_recorded else ():
            buffer.last += _SLACK
        temporaries = [(x.first, x.last, x.nbytes, x.slot) for x in used if x.is_temporary and x not in places]
        offsets, self.arena_bytes = lay_out(temporaries, _ALIGNMENT)
        self.offsets = list(offsets.items())
        self.may_fault = schedule.faults in used
        self.fixed = {x.slot: self._constant(x.array, derived) for x in used if x.array is not None}
        self.fixed |= {schedule.faults.slot: device.report} if self.may_fault else {}
        self.keys = device.allocate(schedule.keys.nbytes) if schedule.keys.nbytes else None
        self.fixed |= {schedule.keys.slot: self.keys} if self.keys else {}
        self.blank = [self.fixed[x.slot].ptr if x.slot in self.fixed else 0 for x in schedule.buffers]
        launchers = iter(device.launchers([step for step in schedule.steps if isinstance(step, Launch)]))
        self.steps = [_caller(step) if isinstance(step, Call) else next(launchers) for step in schedule.steps]

    def _constant(self, array: np.ndarray, derived: dict[Hashable, Any]) -> Memory:
        """The plans of one graph share a large constant. Keeping the array keeps its address from being reused."""
        if array.nbytes < 1 << 16:
            return self.device.uploaded(array)
        key = (self.device, array.ctypes.data, array.nbytes)
        if key not in derived:
            derived[key] = array, self.device.uploaded(array)
        return derived[key][1]  # type: ignore[no-any-return]

    def run(self, operands: Sequence[Any], addresses: list[int] | None = None) -> list[Storage]:
        device = self.device
        addresses = addresses or [storage.memory._place[0] for storage in operands]
        with device.lock:
            device.enter()
            if self.keys is not None:
                keys = [random.DEFAULT.next_key() for _ in range(self.keys.nbytes // 16)]
                device.upload(self.keys, np.concatenate(keys).view(np.uint8))
            made = self.replayer.run(self, operands, addresses) if self.is_recorded else None
            if made is None:
                made = self.allocated()
                # The ops that a foreign step runs would overwrite the shared arena.
                arena = self.arena_bytes and (device.allocate if self.has_foreign else device.arena)(self.arena_bytes)
                self.queue(addresses, made, arena or None)
            device.may_fault |= self.may_fault
        return [
            operands[slot] if place is None else DeviceStorage(device, made[place], nbytes)
            for place, slot, nbytes in self.results
        ]

    def allocated(self) -> list[Array]:
        """New memory for the outputs."""
        return [Array(self.device.allocate(view.buffer.nbytes), spec, view.strides) for view, spec in self.outputs]

    def bases(self, addresses: list[int], made: list[Array], arena: Memory | None) -> list[int]:
        bases = addresses + self.blank[len(addresses) :]
        for (view, _), array in zip(self.outputs, made):
            bases[view.buffer.slot] = array.buffer.ptr
        for slot, offset in self.offsets:
            bases[slot] = arena.ptr + offset if arena else 0
        return bases

    def queue(self, addresses: list[int], made: list[Array], arena: Memory | None) -> None:
        bases = self.bases(addresses, made, arena)
        self.device.may_fault |= self.may_fault
        for step in self.steps:
            step(bases, 0)

    @functools.cached_property
    def prerequisites(self) -> list[set[int]]:
        """For each step, the earlier ones that write what it uses, or use what it writes."""
        offsets, writer, readers = dict(self.offsets), dict[Any, int](), collections.defaultdict[Any, list[int]](list)
        # The arena is cut wherever a temporary starts, so that two which overlap share a piece.
        cuts = sorted(set(offsets.values()))

        def pieces(buffers: Iterable[Buffer]) -> Iterator[Any]:
            for buffer in buffers:
                if buffer.slot in offsets:
                    start = offsets[buffer.slot]
                    yield from range(bisect.bisect_left(cuts, start), bisect.bisect_left(cuts, start + buffer.nbytes))
                else:
                    yield buffer

        found = []
        for position, step in enumerate(self.schedule.steps):
            used = list(pieces(buffers_of(step)))
            written = list(pieces(step.written if isinstance(step, Launch) else [view.buffer for view in step.writes]))
            found.append(
                {*[writer[x] for x in used if x in writer], *[at for x in written for at in readers.pop(x, ())]}
            )
            writer.update(dict.fromkeys(written, position))
            for piece in used:
                readers[piece].append(position)
        return found


def _caller(call: Call) -> Step:
    places = [(view.buffer.slot, view.offset * view.dtype.itemsize) for view in (*call.reads, *call.writes)]
    return lambda bases, stream: call.run([bases[slot] + offset for slot, offset in places], stream)
