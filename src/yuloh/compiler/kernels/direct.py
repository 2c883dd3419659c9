"""Plain sums for the parts of a 3x3 convolution in which Winograd's method has met a NaN or an infinity.

That method mixes all the pixels of a tile, so it would spread them to outputs whose windows do not hold them.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from yuloh.compiler.kernels.images import Image
from yuloh.compiler.layout import View
from yuloh.compiler.loop_ir import F32, I32, Kernel, Pointer, Value
from yuloh.compiler.schedule import Schedule
from yuloh.core.strides import Ints


class Other(NamedTuple):
    """What the image is multiplied by, a weight or the output's gradient, and the padding ahead of the image."""

    address: Any
    size0: Any
    size1: Any
    size2: Any
    size3: Any
    stride0: Any
    stride1: Any
    stride2: Any
    stride3: Any
    top: Any
    left: Any


def words(schedule: Schedule, x: View, other: View, before: Ints) -> list[int]:
    """The arguments of `Direct`."""
    return [*Image.of(schedule, x), schedule.address(other), *other.shape, *other.strides, *before]


class Direct:
    def __init__(self, k: Kernel, lanes: int) -> None:
        self.k, self.lanes, self.x, self.other = k, lanes, k.arguments(Image), k.arguments(Other)
        self.probe = k.variable(k.constant(0.0, F32, lanes))

    def watch(self, corners: Sequence[Value]) -> None:
        """Every point of a tile reaches one of its four corners. Zero times a number is NaN unless that is finite."""
        a, b, c, d = corners
        self.probe.set(self.k.fma((a + b) + (c + d), 0.0, self.probe.get()))

    @contextmanager
    def when_spoiled(self) -> Iterator[None]:
        total = self.k.across(self.probe.get(), operator.add)
        with self.k.when(total.ne(total)):
            self.probe.set(0.0)
            yield

    def _is_settled(self, total: Value) -> Value:
        """Whether all lanes are NaN, which no more terms can change. So a model that has diverged is not slow."""
        return self.k.across(total.eq(total).to(I32), operator.or_).eq(0)

    def _pixel(self, image: Value, row: Value, column: Value) -> tuple[Pointer, Value]:
        """The nearest pixel, and whether it is that one. If not, a zero stands there, which an infinity makes NaN."""
        k, x = self.k, self.x
        i, j = k.max(0, k.min(row, x.height - 1)), k.max(0, k.min(column, x.width - 1))
        place = k.pointer(x.address) + image * x.image_stride + i * x.row_stride + j * x.pixel_stride
        return place, i.eq(row) & j.eq(column)

    def output(self, image: Value, row: Value, column: Value, channel: Value) -> Value:
        """One output pixel, for a vector of channels."""
        k, weight = self.k, self.other
        top, left, total = row - weight.top, column - weight.left, k.variable(k.constant(0.0, F32, self.lanes))
        with k.loop(0, 3) as i, k.loop(0, 3) as j:
            pixel, is_inside = self._pixel(image, top + i, left + j)
            taps = k.pointer(weight.address) + channel * weight.stride0 + i * weight.stride2 + j * weight.stride3
            with k.loop(0, weight.size1) as depth:
                k.leave_if(self._is_settled(total.get()))
                factors = (taps + depth * weight.stride1).load(self.lanes, None, weight.stride0)
                total.set(k.fma(factors, k.select(is_inside, pixel[depth], 0.0), total.get()))
        return total.get()

    def tap(self, output: Value, i: Value, j: Value, channel: Value) -> Value:
        """The gradient of one tap of one output channel, for a vector of input channels."""
        k, grad = self.k, self.other
        down, across, total = i - grad.top, j - grad.left, k.variable(k.constant(0.0, F32, self.lanes))
        with k.loop(0, grad.size0) as image, k.loop(0, grad.size2) as row:
            k.leave_if(self._is_settled(total.get()))
            line = k.pointer(grad.address) + image * grad.stride0 + output * grad.stride1 + row * grad.stride2
            part = k.variable(k.constant(0.0, F32, self.lanes))
            with k.loop(0, grad.size3) as column:
                pixel, is_inside = self._pixel(image, row + down, column + across)
                value = k.select(is_inside.spread(self.lanes), (pixel + channel).load(self.lanes), 0.0)
                part.set(k.fma(value, line[column * grad.stride3], part.get()))
            total.set(total.get() + part.get())
        return total.get()
