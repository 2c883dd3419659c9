"""Joins a depthwise convolution and the products around it into one step, which goes through their images in bands."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import NamedTuple

from yuloh.compiler.grouping import Group
from yuloh.compiler.kernels import chain
from yuloh.compiler.layout import Buffer, View, channels_last
from yuloh.compiler.schedule import Banding, Launch, Schedule, ceil_div
from yuloh.compiler.target import PACKING_BYTES, SCRATCH_BYTES
from yuloh.core.pool import ALIGNMENT
from yuloh.core.traced import larger, typical

_LEAST_BYTES = 1 << 20  # of the local buffers, below which they stay in the cache anyway
_BAND_BYTES, _WIDE_BAND_BYTES = 320 << 10, 600 << 10  # processors with AVX-512 have a larger second-level cache
_LEAST_TASKS = 8
_LINES_PER_REPEAT = 7  # neighbouring bands both compute the lines that their windows share
_CHANNELS_LAST = channels_last(4)


class _Stage(NamedTuple):
    launch: Launch
    banding: Banding
    group: Group
    out: View

    @property
    def written(self) -> dict[Buffer, bool]:
        """Each buffer, and whether it is one line after another."""
        images = [(self.out, _CHANNELS_LAST), *[(store.view, None) for store in self.group.stores]]
        return {view.buffer: view.is_dense(order) and view.fills_buffer() for view, order in images}

    def line_bytes(self, buffer: Buffer) -> int:
        return buffer.nbytes // (self.out.shape[0] * self.out.shape[2])


def _heights(stages: Sequence[_Stage], band: int) -> list[int]:
    """How many lines each stage makes for a band of the last."""
    found = [band]
    for stage in stages[:0:-1]:
        found.append((found[-1] - 1) * stage.banding.step + stage.banding.extent)
    return found[::-1]


def _aligned(nbytes: int) -> int:
    return ceil_div(nbytes, ALIGNMENT) * ALIGNMENT


class Chains:
    """Told of each product as it is emitted, this merges its step into the one before, where that pays."""

    def __init__(self, schedule: Schedule, groups: Sequence[Group], kept: set[Buffer]) -> None:
        self.schedule = schedule
        self.kept = kept
        self.users: dict[Buffer, set[Group]] = collections.defaultdict(set)
        for group in groups:
            for view in (*group.reads, *group.writes):
                self.users[view.buffer].add(group)
        self.stages: list[_Stage] = []
        self.position = 0  # of their step

    def add(self, group: Group, out: View, start: int) -> None:
        """The group has just made the steps from `start` on, and its product lands in `out`."""
        steps, step = self.schedule.steps, self.schedule.steps[-1]
        if not isinstance(step, Launch) or step.banding is None or len(out.shape) != 4:
            return
        stages = [*self.stages, _Stage(step, step.banding, group, out)]
        is_next = len(stages) > 1 and self.position + 1 == start == len(steps) - 1
        if is_next and self._goes_on(stages) and (joined := self._joined(stages)):
            steps[-2:], self.stages = [joined], stages
            self._merge_lifetimes()
        elif start == len(steps) - 1:
            self.stages, self.position = stages[-1:], start

    def _locals(self, stages: Sequence[_Stage]) -> list[list[Buffer]]:
        """For each stage, what it writes that nothing outside the chain needs."""
        groups = {stage.group for stage in stages}

        def is_local(buffer: Buffer) -> bool:
            return buffer.is_temporary and buffer not in self.kept and self.users[buffer] <= groups

        return [[x for x, is_lined in stage.written.items() if is_lined and is_local(x)] for stage in stages]

    def _goes_on(self, stages: Sequence[_Stage]) -> bool:
        """Whether the last stage reads the one before by lines, and alone. A chain has one window, next to all else."""
        *_, before, last = stages
        source, has_window = last.banding.source, [stage.banding.extent > 1 for stage in stages]
        if source is None or sum(has_window) != 1 or not any(has_window[-2:]):
            return False
        if [view for view in last.group.reads if view.buffer in before.written] != [source]:
            return False
        if any(view.buffer in last.written for stage in stages[:-1] for view in stage.group.reads):
            return False  # as where a loop's state is updated in place
        is_lined = source.shape == before.out.shape and source.is_dense(_CHANNELS_LAST)
        return is_lined and len(self._locals([before, last])[0]) == len(before.written)

    def _band(self, stages: Sequence[_Stage], held: list[list[Buffer]]) -> int:
        """As many lines as fit the cache, in a number of tasks that a few threads can share evenly."""
        batch, _, height, _ = stages[-1].out.shape
        per_line = [sum(map(stage.line_bytes, buffers)) for stage, buffers in zip(stages, held)]
        fixed, first = [sum([a * b for a, b in zip(per_line, _heights(stages, band))]) for band in (0, 1)]
        room = _WIDE_BAND_BYTES if self.schedule.target.lanes == 16 else _BAND_BYTES
        tasks = batch * ceil_div(height, larger(1, (room - fixed) // (first - fixed)))
        return ceil_div(height, ceil_div(larger(_LEAST_TASKS, ceil_div(tasks, 4) * 4), batch))

    def _joined(self, stages: Sequence[_Stage]) -> Launch | None:
        schedule, held, (batch, _, height, _) = self.schedule, self._locals(stages), stages[-1].out.shape
        if typical(sum([buffer.nbytes for buffers in held for buffer in buffers])) < _LEAST_BYTES:
            return None
        band, slots = self._band(stages, held), len(schedule.buffers)
        heights, repeated = _heights(stages, band), _heights(stages, 0)[0]
        if typical(heights[0]) - repeated < _LINES_PER_REPEAT * repeated:
            return None
        head, rest = [*chain.Arguments(band, ceil_div(height, band), slots)], list[int]()
        rest_at, end = len(head) + len(stages) * len(chain.Stage._fields), PACKING_BYTES + _aligned(8 * slots)
        for stage, lines, buffers in reversed([*zip(stages, heights, held)]):
            locals_at = rest_at + len(rest)
            for buffer in buffers:
                rest += chain.Local(buffer.slot, end, stage.line_bytes(buffer))
                end += _aligned(lines * stage.line_bytes(buffer))
            parts, rows, _, *window = stage.banding
            words_at = rest_at + len(rest)
            head += [stage.launch.function, words_at, locals_at, len(buffers), parts, rows, stage.out.shape[2], *window]
            rest += stage.launch.words
        if end > SCRATCH_BYTES:
            return None
        label, function = (
            " | ".join([x.launch.label for x in stages]),
            schedule.function(chain.chain_kernel, len(stages)),
        )
        return Launch(label, function, head + rest, batch * ceil_div(height, band))

    def _merge_lifetimes(self) -> None:
        """One step now uses it all, and no longer reads its operands in step with its results."""
        *early, last = self.stages
        for view in (*last.group.reads, *last.group.writes):
            buffer = view.buffer
            buffer.first, buffer.last = min(buffer.first, self.position), min(buffer.last, self.position)
        for buffers in self._locals(self.stages):
            for buffer in buffers:
                buffer.first = buffer.last = -1
        read = [view.buffer for stage in early for view in stage.group.reads]
        self.schedule.in_step -= {(buffer, out) for buffer in read for out in last.written}
