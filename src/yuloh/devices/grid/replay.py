"""Queues a plan in one call, by replaying a recording of its steps.

A recording holds addresses, so it serves only where the inputs are where they were, and the outputs that it made last
have been dropped. The few that keep moving, such as the batch and the loss, are copied in and out instead.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from yuloh.core.device_memory import Array
from yuloh.core.storage import Storage

if TYPE_CHECKING:
    from yuloh.devices.grid.plan import Plan

_MOST_RECORDINGS = 3
_MOST_COPIED = 8
_ALWAYS_KEPT = 4  # plans, whatever they hold: enough for a training step


class _Recording:
    def __init__(self, plan: Plan, addresses: list[int], copied_in: set[int], copied_out: set[int]) -> None:
        device, buffers = plan.device, plan.schedule.buffers
        self.arena = device.arena(plan.arena_bytes)
        self.stages = {slot: device.allocate(buffers[slot].nbytes) for slot in copied_in}
        self.copied_out = set(copied_out)
        self.addresses = list(addresses)
        self.made = plan.allocated()
        self.watched = [*self.made, *[array.buffer for array in self.made]]  # a view holds only the buffer
        self.idle = list(map(sys.getrefcount, self.watched))
        staged = [self.stages[slot].ptr if slot in self.stages else at for slot, at in enumerate(addresses)]
        self.replay = device.record(plan.steps, plan.bases(staged, self.made, self.arena), plan.prerequisites)

    def obstacles(self, addresses: list[int]) -> tuple[list[int], list[int]]:
        """The inputs that have moved, and the outputs that are still in use."""
        for slot in self.stages:
            self.addresses[slot] = addresses[slot]
        held = _differences(list(map(sys.getrefcount, self.watched)), self.idle)
        return _differences(addresses, self.addresses), sorted({position % len(self.made) for position in held})

    def run(self, plan: Plan, addresses: list[int]) -> list[Array]:
        device, made = plan.device, list(self.made)
        for slot, stage in self.stages.items():
            device.copy_bytes(stage.ptr, addresses[slot], plan.schedule.buffers[slot].nbytes)
        self.replay()
        for place in self.copied_out:
            own = made[place]
            made[place] = Array(device.allocate(own.buffer.nbytes), own.spec, own.strides)
            device.copy_bytes(made[place].buffer.ptr, own.buffer.ptr, own.buffer.nbytes)
        return made


def _differences(a: list[int], b: list[int]) -> list[int]:
    return [] if a == b else [position for position, (x, y) in enumerate(zip(a, b)) if x != y]


class Replayer:
    def __init__(self) -> None:
        self.recordings: list[_Recording] = []  # the newest last
        self.copied_in: set[int] = set()
        self.copied_out: set[int] = set()
        self.runs = self.made = 0

    def run(self, plan: Plan, operands: Sequence[Storage], addresses: list[int]) -> list[Array] | None:
        """The outputs' memory; or None if the steps must be queued one by one, as they are the first time."""
        self.runs += 1
        found = None
        for recording in self.recordings:
            found = recording.obstacles(addresses)
            if not any(found):
                return recording.run(plan, addresses)
        # Recording costs several runs, so a plan whose operands never settle seldom tries again.
        if self.runs == 1 or self.made >= 4 + self.runs // 32:
            return None
        if found is not None and self._can_copy(plan, operands, *found):
            self.copied_in.update(found[0])
            self.copied_out.update(found[1])
            self.recordings.pop()
        recording = None  # type: ignore[assignment]
        del self.recordings[: max(len(self.recordings) + 1 - _MOST_RECORDINGS, 0)]
        self.made += 1
        fresh = _Recording(plan, addresses, self.copied_in, self.copied_out)
        self.recordings.append(fresh)
        self._account(plan)
        return fresh.run(plan, addresses)

    def _can_copy(self, plan: Plan, operands: Sequence[Storage], moved: list[int], busy: list[int]) -> bool:
        written = {slot for place, slot, *_ in plan.results if place is None}
        few = len({*moved, *self.copied_in}) <= _MOST_COPIED >= len({*busy, *self.copied_out})
        return few and all(slot not in written and min(operands[slot].strides, default=0) >= 0 for slot in moved)

    def _account(self, plan: Plan) -> None:
        device = plan.device
        device.recorded.pop(plan, None)
        device.recorded[plan] = sum(array.buffer.nbytes for each in self.recordings for array in each.made)
        while len(device.recorded) > _ALWAYS_KEPT and sum(device.recorded.values()) > device.recorded_bytes:
            device.forget([next(iter(device.recorded))])
