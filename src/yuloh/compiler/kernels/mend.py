"""Mends products in which a NaN or an infinity has met a zero that stood for no term at all.

A transposed convolution runs as plain ones on a border of zeros, and attention gives hidden keys a weight of zero.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from yuloh.compiler.formulas import ELEMENTS
from yuloh.compiler.halves import widened
from yuloh.compiler.layout import View
from yuloh.compiler.loop_ir import Kernel, Pointer, Value
from yuloh.compiler.schedule import Launch, Schedule
from yuloh.core.strides import Ints


class _Axis(NamedTuple):
    step: Any
    before: Any
    gap: Any


class _Array:
    """The words of a view: its address, its shape, then its strides."""

    def __init__(self, k: Kernel, element: str, ndim: int) -> None:
        self.start = k.pointer(k.word(), element)
        self.shape, self.strides = [k.word() for _ in range(ndim)], [k.word() for _ in range(ndim)]

    def at(self, *position: Value | int) -> Pointer:
        return self.start + sum([stride * index for stride, index in zip(self.strides, position, strict=True)])


def _words(schedule: Schedule, views: Sequence[View]) -> list[int]:
    return [word for view in views for word in (schedule.address(view), *view.shape, *view.strides)]


@contextlib.contextmanager
def _positions(k: Kernel, sizes: Sequence[Value]) -> Iterator[list[Value]]:
    with contextlib.ExitStack() as loops:
        yield [loops.enter_context(k.loop(0, size)) for size in sizes]


def _is_spoiled(x: Value) -> Value:
    return (x * 0.0).ne(0.0)


def convolution_kernel(k: Kernel, rank: int, elements: tuple[str, str, str]) -> None:
    """Each output has met all the taps of its phase, so the first few pixels show which channels are spoiled."""
    k.task()
    k.is_tight = True
    grad, weight, out = [_Array(k, element, rank + 2) for element in elements]
    axes, members, element = [k.arguments(_Axis) for _ in range(rank)], k.word(), elements[2]

    def exact(image: Value, channel: Value, pixel: list[Value]) -> Value:
        total, first = k.variable(k.constant(0.0, element)), channel // weight.shape[1] * members
        with _positions(k, weight.shape[2:]) as tap:
            starts = [at + axis.before - t * axis.gap for at, t, axis in zip(pixel, tap, axes)]
            source = [k.max(start, 0) // axis.step for start, axis in zip(starts, axes)]
            with contextlib.ExitStack() as conditions:
                for start, at, axis, size in zip(starts, source, axes, grad.shape[2:]):
                    conditions.enter_context(k.when((at * axis.step).eq(start) & (at < size)))
                with k.loop(first, first + members) as member:
                    k.leave_if(total.get().ne(total.get()))  # so a model that has diverged is not slow
                    factors = grad.at(image, member, *source), weight.at(member, channel % weight.shape[1], *tap)
                    x, y = [widened(factor.load()).to(element) for factor in factors]
                    total.set(k.fma(x, y, total.get()))
        return total.get()

    with k.loop(0, out.shape[1]) as channel:
        probe = k.variable(k.constant(0.0, element))
        with _positions(k, [k.min(axis.step, size) for axis, size in zip(axes, out.shape[2:])]) as pixel:
            probe.set(k.fma(out.at(0, channel, *pixel).load(), 0.0, probe.get()))
        with k.when(_is_spoiled(probe.get())), k.loop(0, out.shape[0]) as image, _positions(k, out.shape[2:]) as pixel:
            place = out.at(image, channel, *pixel)
            with k.when(_is_spoiled(place.load())):
                place.store(exact(image, channel, pixel))


def convolution(
    schedule: Schedule, grad: View, weight: View, out: View, strides: Ints, before: Ints, dilations: Ints, groups: int
) -> None:
    """`weight` is [channels of `grad`, channels of `out` / groups, *window]."""
    views = grad, weight, out
    words = [*[word for axis in zip(strides, before, dilations) for word in axis], grad.shape[1] // groups]
    function = schedule.function(convolution_kernel, len(strides), tuple([ELEMENTS[view.dtype] for view in views]))
    schedule.steps.append(Launch("mend", function, [*_words(schedule, views), *words], 1))


def sums_kernel(k: Kernel, ndim: int, elements: tuple[str, ...]) -> None:
    k.task()
    k.is_tight = True
    product, weights, rows, out = [_Array(k, element, ndim) for element in elements]
    with _positions(k, out.shape) as (*batch, row, column):
        total = k.variable(product.at(*batch, row, column).load())
        with k.when(total.get().ne(total.get())):
            total.set(0.0)
            with k.loop(0, weights.shape[-1]) as i:
                k.leave_if(total.get().ne(total.get()))
                x, y = [
                    widened(at.load()).to(elements[0])
                    for at in (weights.at(*batch, row, i), rows.at(*batch, i, column))
                ]
                total.set(k.select(x.eq(0), total.get(), k.fma(x, y, total.get())))
        out.at(*batch, row, column).store(total.get())


def sums(schedule: Schedule, *views: View) -> None:
    """The operands of `mended`, then its result."""
    views = tuple([view.broadcast((*views[-1].shape[:-2], *view.shape[-2:])) for view in views])
    function = schedule.function(sums_kernel, len(views[0].shape), tuple([ELEMENTS[view.dtype] for view in views]))
    schedule.steps.append(Launch("mend", function, _words(schedule, views), 1))
