"""Max and sum pooling on channels-last images, and their gradients."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from yuloh.compiler.formulas import maximum
from yuloh.compiler.kernels.images import Image
from yuloh.compiler.layout import View
from yuloh.compiler.loop_ir import F32, I32, Kernel, Pointer, Value
from yuloh.compiler.schedule import Launch, Schedule, ceil_div, even_blocks
from yuloh.core.strides import Ints

_TASK_ELEMENTS = 1 << 16
_TASK_CHANNELS = 64
_CHAINS = 4


class Arguments(NamedTuple):
    channels: Any
    height: Any  # of the window
    width: Any
    row_step: Any
    column_step: Any
    top: Any
    left: Any
    rows: Any  # pooled rows in the whole batch
    rows_per_task: Any


@contextmanager
def _window(k: Kernel, a: Arguments, wide: Image, y: Value, x: Value) -> Iterator[tuple[Value, Value]]:
    """Loop over the pixels of one window that are inside the image."""
    top, left = y * a.row_step - a.top, x * a.column_step - a.left
    with k.loop(k.max(top, 0), k.min(top + a.height, wide.height)) as i:  # noqa: SIM117
        with k.loop(k.max(left, 0), k.min(left + a.width, wide.width)) as j:
            yield i, j


def _pixels(k: Kernel, image: Image, number: Value) -> Any:
    start: Pointer = k.pointer(image.address) + number * image.image_stride
    return lambda y, x, channel: start + y * image.row_stride + x * image.pixel_stride + channel


def pool_kernel(k: Kernel, kind: str) -> None:
    task, wide, pooled, a = k.task(), k.arguments(Image), k.arguments(Image), k.arguments(Arguments)
    lanes, first = k.target.lanes, task * a.rows_per_task
    with k.loop(first, k.min(first + a.rows_per_task, a.rows)) as row:
        source, out = [_pixels(k, image, row // pooled.height) for image in (wide, pooled)]
        y = row % pooled.height
        with k.loop(0, pooled.width) as x:

            def pool(channel: Value, count: int, mask: Value | None) -> None:
                total = k.variable(k.constant(-math.inf if kind == "max" else 0.0, F32, count))
                with _window(k, a, wide, y, x) as (i, j):
                    value = source(i, j, channel).load(count, mask)
                    total.set(maximum(value, total.get()) if kind == "max" else total.get() + value)
                out(y, x, channel).store(total.get(), mask)

            # Each step waits for the one before, so several vectors go together.
            whole = a.channels & -_CHAINS * lanes
            with k.loop(0, whole, _CHAINS * lanes) as channel:
                pool(channel, _CHAINS * lanes, None)
            for channel, mask in k.vectors(whole, a.channels, lanes):
                pool(channel, lanes, mask)


def unpool_kernel(k: Kernel, kind: str) -> None:
    """Windows overlap, so a task takes all of them, for some channels of one image."""
    task, wide, pooled, a = k.task(), k.arguments(Image), k.arguments(Image), k.arguments(Arguments)
    original, lanes = k.arguments(Image), k.target.lanes
    blocks = (a.channels + (_TASK_CHANNELS - 1)) // _TASK_CHANNELS
    out, values, source = [_pixels(k, image, task // blocks) for image in (wide, pooled, original)]
    first = task % blocks * _TASK_CHANNELS
    last = k.min(first + _TASK_CHANNELS, a.channels)
    with k.loop(0, wide.height) as y, k.loop(0, wide.width) as x:
        for channel, mask in k.vectors(first, last, lanes):
            out(y, x, channel).store(k.constant(0.0, F32, lanes), mask)
    with k.loop(0, pooled.height) as y, k.loop(0, pooled.width) as x:
        for channel, mask in k.vectors(first, last, lanes):
            value = values(y, x, channel).load(lanes, mask)
            winner = k.variable(k.constant(-1, I32, lanes))
            if kind == "max":
                peak = k.variable(k.constant(-math.inf, F32, lanes))
                with _window(k, a, wide, y, x) as (i, j):
                    seen, best = source(i, j, channel).load(lanes, mask), peak.get()
                    wins = (~(seen <= best) & best.eq(best)) | (winner.get() < 0)  # the first maximum, or first NaN
                    peak.set(k.select(wins, seen, best))
                    winner.set(k.select(wins, (i * wide.width + j).to(I32), winner.get()))
            with _window(k, a, wide, y, x) as (i, j):
                share = k.select(winner.get().eq((i * wide.width + j).to(I32)), value, 0.0) if kind == "max" else value
                place = out(i, j, channel)
                place.store(place.load(lanes, mask) + share, mask)


def launch(
    schedule: Schedule, kind: str, wide: View, pooled: View, geometry: tuple[Ints, ...], original: View | None
) -> None:
    """Pool `wide` into `pooled`; or, given the `original` that was pooled, spread `pooled` back over `wide`."""
    (batch, channels, height, width), (window, strides, before) = pooled.shape, geometry
    rows = batch * height
    per_task = even_blocks(rows, _TASK_ELEMENTS // (width * channels * math.prod(window)))
    words = [
        *Image.of(schedule, wide),
        *Image.of(schedule, pooled),
        channels,
        *window,
        *strides,
        *before,
        rows,
        per_task,
    ]
    if original is None:
        step = Launch(f"{kind} pool", schedule.function(pool_kernel, kind), words, ceil_div(rows, per_task))
    else:
        words += Image.of(schedule, original)
        tasks = batch * ceil_div(channels, _TASK_CHANNELS)
        step = Launch(f"{kind} unpool", schedule.function(unpool_kernel, kind), words, tasks)
    schedule.steps.append(step)
