"""Recurrent layers as one native call: a time step is scheduled once, and repeated with its addresses moved on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from yuloh.compiler import loops
from yuloh.compiler.kernels import gemm
from yuloh.compiler.kernels.packing import Matrix, Packed, choose_tile, packed
from yuloh.compiler.layout import View, Walk
from yuloh.compiler.loop_ir import BOOL, I8, I64, Kernel
from yuloh.compiler.schedule import JUMP, Launch, Schedule
from yuloh.core import dtypes
from yuloh.core.tensor import Tensor
from yuloh.core.traced import typical
from yuloh.ops import elementwise as ew
from yuloh.ops.cells import cell, cell_back

# Schedules a function of ops from input views, each of which may be None, to output views.
Inline = Callable[[Callable[..., Sequence[Tensor]], Sequence[View | None], Sequence[View]], None]


def advance_kernel(k: Kernel) -> None:
    """Count a time step, say whether another follows, and point each of some slots at its part of a sequence."""
    k.task()
    done, goes_on = k.pointer(k.word(), I64), k.pointer(k.word(), BOOL)
    times, count, moves = k.word(), k.word(), k.rest()
    time = done.load()
    done.store(time + 1)
    goes_on.store(time + 1 < times)
    with k.loop(0, count) as i:
        slot, start, stride = [moves[i * 3 + field] for field in range(3)]
        (k.bases + slot).store((k.pointer(start, I8) + time * stride).address)


class _Loop:
    def __init__(self, schedule: Schedule, times: int, is_backward: bool = False) -> None:
        self.schedule = schedule
        self.times, self.is_backward = times, is_backward
        self.cursors: list[tuple[View, View]] = []

    def at(self, sequence: View, shift: int = 0) -> View:
        """The view of `sequence[time + shift]` for the body to use."""
        cursor = self.schedule.external(sequence.dtype, sequence.shape[1:], sequence.strides[1:])
        part = sequence.sliced(0, shift, shift + self.times)
        self.cursors.append((cursor, part.sliced(0, None, None, -1) if self.is_backward else part))
        return cursor

    def run(self, add_body: Callable[[], None]) -> None:
        schedule = self.schedule
        done, goes_on = schedule.temporary((), dtypes.int64), schedule.temporary((), dtypes.bool_)
        loops.copy(schedule, schedule.number(0, dtypes.int64), done)
        start = len(schedule.steps)
        words = [schedule.address(done), schedule.address(goes_on), self.times, len(self.cursors)]
        for cursor, sequence in self.cursors:
            words += cursor.buffer.slot, schedule.address(sequence), sequence.strides[0] * sequence.dtype.itemsize
        schedule.steps.append(Launch("next time step", schedule.function(advance_kernel), words, 1))
        add_body()
        schedule.steps.append(Launch("jump", JUMP, [schedule.address(goes_on), 1, start - len(schedule.steps)], 0))
        # What any step touches, every step does.
        for buffer in schedule.buffers:
            if buffer.last >= start:
                buffer.first, buffer.last = min(buffer.first, start), len(schedule.steps) - 1


def _matrix(view: View) -> Matrix:
    return Matrix(view, Walk.over(view, 0), Walk.over(view, 1))


def _packed(schedule: Schedule, weight: View, rows: int) -> Packed:
    tile = choose_tile(schedule.target, 24 if weight.buffer.is_lasting else typical(rows), weight.shape[1])
    return packed(schedule, _matrix(weight), tile)


def _blocks(view: View, size: int) -> list[View]:
    return [view.sliced(len(view.shape) - 1, start, start + size) for start in range(0, view.shape[-1], size)]


def _first(history: View, time: int = 0) -> View:
    return history.restrided(history.shape[1:], history.strides[1:], time * history.strides[0])


def forward(schedule: Schedule, inline: Inline, results: list[View], *operands: Any, mode: str) -> None:
    drive, first_h, first_c, weight, bias, live = operands
    hs, cs, gates = results
    (time, batch, width), size = drive.shape, hs.shape[2]
    count = width // size
    loops.copy(schedule, first_h, _first(hs))
    loops.copy(schedule, first_c, _first(cs))
    right, echo = _packed(schedule, weight.permuted(1, 0), batch), schedule.temporary((batch, width))
    loop = _Loop(schedule, time)
    inputs = [loop.at(hs), loop.at(cs), live and loop.at(live), *_blocks(loop.at(drive), size), *_blocks(echo, size)]
    inputs += _blocks(bias, size) if bias else []
    outputs = [loop.at(hs, 1), loop.at(cs, 1), *_blocks(loop.at(gates), size)]

    def step(h: Tensor, c: Tensor, live: Tensor | None, *blocks: Tensor) -> list[Tensor]:
        xs, echoes, biases = blocks[:count], blocks[count : 2 * count], blocks[2 * count :]
        next_h, next_c, *saved = cell(mode, h, c, xs, [a + b for a, b in zip(echoes, biases)] or echoes)
        if live is not None:
            next_h, next_c = ew.where(live, next_h, h), ew.where(live, next_c, c)
        return [next_h, next_c, *saved]

    def add_body() -> None:
        schedule.steps.append(gemm.product(schedule, _matrix(inputs[0]), right, _matrix(echo), label="recurrent"))
        inline(step, inputs, outputs)

    loop.run(add_body)


def backward(schedule: Schedule, inline: Inline, results: list[View], *operands: Any, mode: str) -> None:
    by_hs, by_cs, hs, cs, gates, weight, live = operands
    time, (_, batch, size) = gates.shape[0], hs.shape
    shares = results[: 2 if mode == "GRU" else 1]
    # The gradient of a hidden state is what passes straight to it, plus its echo through the weight.
    passed_h, passed_c, echo = [schedule.temporary(shape) for shape in (hs.shape, hs.shape, (batch, size))]
    loops.copy(schedule, _first(by_hs, time), _first(passed_h, time))
    loops.copy(schedule, _first(by_cs, time), _first(passed_c, time))
    loops.copy(schedule, schedule.number(0), echo)
    right = _packed(schedule, weight, batch)
    loop = _Loop(schedule, time, is_backward=True)
    inputs = [echo, loop.at(passed_h, 1), loop.at(passed_c, 1), loop.at(by_hs), loop.at(by_cs), live and loop.at(live)]
    inputs += [loop.at(hs), loop.at(cs), loop.at(cs, 1), *_blocks(loop.at(gates), size)]
    rows = [loop.at(share) for share in shares]
    outputs = [loop.at(passed_h), loop.at(passed_c), *[block for row in rows for block in _blocks(row, size)]]

    def step(echo: Any, by_h: Any, by_c: Any, own_h: Any, own_c: Any, live: Any, *states: Tensor) -> list[Tensor]:
        by_h = by_h + echo
        if live is not None:
            own_h, own_c = own_h + ew.where(live, 0, by_h), own_c + ew.where(live, 0, by_c)
            by_h, by_c = ew.where(live, by_h, 0), ew.where(live, by_c, 0)
        to_h, to_c, parts = cell_back(mode, by_h, by_c, states[0], states[1], states[2], states[3:])
        return [own_h if to_h is None else own_h + to_h, own_c + to_c, *parts]

    def add_body() -> None:
        inline(step, inputs, outputs)
        schedule.steps.append(gemm.product(schedule, _matrix(rows[-1]), right, _matrix(echo), label="recurrent"))

    loop.run(add_body)
    inline(lambda echo, passed: [echo + passed], [echo, _first(passed_h)], [results[2]])
    loops.copy(schedule, _first(passed_c), results[3])
