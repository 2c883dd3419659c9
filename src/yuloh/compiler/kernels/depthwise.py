"""Depthwise convolution on channels-last images, a vector of channels by a run of pixels at a time.

It also takes groups of a few channels, several to a vector. Each member in turn is spread over its group's lanes.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from yuloh.compiler.kernels import chain
from yuloh.compiler.kernels.epilogue import Epilogue, Finisher, call_epilogue
from yuloh.compiler.kernels.images import Image, channel_lanes
from yuloh.compiler.layout import View
from yuloh.compiler.loop_ir import F32, Kernel, Pointer, Value
from yuloh.compiler.schedule import Banding, Launch, Schedule, ceil_div, even_blocks
from yuloh.core.strides import Ints
from yuloh.core.traced import typical

_PIXELS = 8
_BAND = 4
_TASK_PRODUCTS = 1 << 16
_EPILOGUE_ELEMENTS = 2048


class Arguments(NamedTuple):
    channels: Any
    band: Any  # rows, which share their input while it is in the first-level cache
    lines: Any  # the rows of the whole batch
    lines_per_task: Any
    span: Any  # pixels between calls of the epilogue
    row_step: Any
    row_gap: Any
    top: Any
    left: Any


def _stepping(place: Pointer, stride: Value, positions: Sequence[int]) -> Iterator[Pointer]:
    """Each address from the one before, since there are too few registers to hold them all."""
    for before, position in itertools.pairwise([0, *positions]):
        place = Pointer(place.kernel.settled((place + stride * (position - before)).address), place.element)
        yield place


def depthwise_kernel(k: Kernel, lanes: int, taps: int, step: int, gap: int, members: int) -> None:
    """`taps`, `step` and `gap` are the window's width, and the stride and dilation along a row."""
    turn = chain.Turn(k)
    x, weight, out, a = k.arguments(Image), k.arguments(Image), k.arguments(Image), k.arguments(Arguments)
    epilogue = k.rest()
    finisher = Finisher(k, epilogue)
    source, weights, destination = k.pointer(x.address), k.pointer(weight.address), k.pointer(out.address)
    lead = (a.band - 1) * a.row_step
    reach = sorted({pixel * step + tap * gap for pixel in range(_PIXELS) for tap in range(taps)})

    def of_padding(origin: Value, channel: Value) -> Value:
        """What the window's rows outside the image add: NaN, unless their taps are finite."""
        total = k.variable(k.constant(0.0, F32, lanes))
        is_at_edge = (origin < 0) | (origin + (weight.height - 1) * a.row_gap >= x.height)
        with k.when(is_at_edge), k.loop(0, weight.height) as i:
            row, factors = origin + i * a.row_gap, weights + i * weight.row_stride + channel
            with k.when((row < 0) | (row >= x.height)), k.loop(0, members) as member, k.loop(0, taps) as tap:
                vector = (factors + member * weight.image_stride + tap * weight.pixel_stride).load(lanes)
                total.set(k.fma(vector, 0.0, total.get()))
        return total.get()

    def run(image: Value, top: Value, bottom: Value, first: Value, at_edge: bool) -> None:
        start = first * step - a.left
        columns = {j: k.max(0, k.min(start + j, x.width - 1)) if at_edge else start + j for j in reach}
        inside = {j: columns[j].eq(start + j) for j in reach} if at_edge else {}

        def pixels(line: Pointer) -> Iterator[Pointer]:
            if at_edge:
                return (line + columns[j] * x.pixel_stride for j in reach)
            return _stepping(line + start * x.pixel_stride, x.pixel_stride, reach)

        with k.overlapping(a.channels, lanes) as channel, k.loop(top, bottom) as y:
            origin = y * a.row_step - a.top
            zeros = of_padding(origin, channel)
            sums = [k.variable(zeros) for _ in range(_PIXELS)]
            with k.loop(0, weight.height) as i, k.when(((row := origin + i * a.row_gap) >= 0) & (row < x.height)):
                line = source + image * x.image_stride + row * x.row_stride + channel
                factors = weights + i * weight.row_stride + channel
                for member in range(members):
                    vectors = [(factors + weight.pixel_stride * tap).load(lanes) for tap in range(taps)]
                    factors += weight.image_stride
                    for j, place in zip(reach, pixels(line)):
                        value = place.load(lanes)
                        if lanes == 16 and not member:
                            (place + lanes).prefetch(1)
                        if at_edge:
                            value = k.select(inside[j].spread(lanes), value, 0.0)
                        if members > 1:
                            value = k.shuffle(value, value, [lane - lane % members + member for lane in range(lanes)])
                        for tap, vector in enumerate(vectors):
                            pixel, between = divmod(j - tap * gap, step)
                            if not between and 0 <= pixel < _PIXELS:
                                sums[pixel].set(k.settled(k.fma(value, vector, sums[pixel].get())))
            with k.when(finisher.is_wanted):
                finisher.apply(sums, channel)
            line = destination + image * out.image_stride + y * out.row_stride
            # The reads above follow no pattern that the hardware sees, so fetch what the next band adds, in order.
            ahead = source + image * x.image_stride + (origin + weight.height * a.row_gap + lead) * x.row_stride
            ahead += start * x.pixel_stride + channel * (_PIXELS * step)
            for at in range(0, _PIXELS * step * lanes, 16):
                (ahead + at).prefetch()
                if step > 1:
                    (ahead + (a.row_step - 1) * x.row_stride + at).prefetch()
            for at in range(0, _PIXELS * lanes, 16):
                (line + (first + _PIXELS) * out.pixel_stride + channel * _PIXELS + at).prefetch()
            line += channel
            if at_edge:  # pixels past the end land on the last one, which is then stored over them
                for pixel in reversed(range(_PIXELS)):
                    (line + k.min(first + pixel, out.width - 1) * out.pixel_stride).store(sums[pixel].get())
            else:
                for place, total in zip(
                    _stepping(line + first * out.pixel_stride, out.pixel_stride, range(_PIXELS)), sums
                ):
                    place.store(total.get())

    first_line = turn.task * a.lines_per_task
    first_line, last_line = turn.rows(first_line, k.min(first_line + a.lines_per_task, a.lines))
    done = k.variable(first_line)
    with k.flushing_subnormals(), k.forever():
        k.leave_if(done.get() >= last_line)
        image, top = done.get() // out.height, done.get() % out.height
        bottom = k.min(top + k.min(a.band, last_line - done.get()), out.height)
        done.set(image * out.height + bottom)
        with k.loop(0, out.width, a.span) as begin:
            end = k.min(begin + a.span, out.width)
            with k.loop(begin, end, _PIXELS) as first:
                start = first * step - a.left
                with k.when((start >= 0) & (start + reach[-1] < x.width) & (first + _PIXELS <= out.width)):
                    run(image, top, bottom, first, False)
                with k.otherwise():
                    run(image, top, bottom, first, True)
            with k.loop(image * out.height + top, image * out.height + bottom) as row:
                call_epilogue(k, epilogue, row * out.width + begin, row * out.width + end, 0, a.channels)


def launch(
    schedule: Schedule,
    x: View,
    weight: View,
    out: View,
    strides: Ints,
    before: Ints,
    dilations: Ints,
    epilogue: Epilogue,
) -> None:
    """`weight` is [members of a group, channels, height, width]. In all three views the channels are adjacent."""
    batch, channels, height, width = out.shape
    band = even_blocks(height, _BAND if typical(batch * height) >= 6 * _BAND else 1)
    lines = batch * height
    per_task = even_blocks(lines, _TASK_PRODUCTS // (band * width * weight.size) * band, band)
    span = max(1, _EPILOGUE_ELEMENTS // (channels * _PIXELS)) * _PIXELS
    images = [word for view in (x, weight, out) for word in Image.of(schedule, view)]
    words = [*images, channels, band, lines, per_task, span, strides[0], dilations[0], *before, *epilogue(True)]
    lanes = channel_lanes(schedule, channels)
    function = schedule.function(depthwise_kernel, lanes, weight.shape[3], strides[1], dilations[1], weight.shape[0])
    label = f"depthwise {out.shape} {weight.shape[2:]} {strides}"
    banding = Banding(1, 1, x, strides[0], before[0], (weight.shape[2] - 1) * dilations[0] + 1)
    schedule.steps.append(Launch(label, function, words, ceil_div(lines, per_task), banding=banding))
