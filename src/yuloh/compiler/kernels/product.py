"""Products of floats along axes. The exponent is kept apart, so only a result can overflow or vanish."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any, NamedTuple

from yuloh.compiler import loops
from yuloh.compiler.formulas import ELEMENTS
from yuloh.compiler.layout import View
from yuloh.compiler.loop_ir import F32, F64, I64, Kernel, Value
from yuloh.compiler.schedule import Launch, Schedule, ceil_div
from yuloh.core.strides import Ints

_TASK_ELEMENTS = 1 << 15
_BIAS = 1022  # of a float64 whose fraction lies in [0.5, 1)


class Arguments(NamedTuple):
    source: Any
    target: Any
    length: Any
    width: Any  # of the slices that are multiplied
    lines: Any
    lines_per_task: Any


class _Product:
    """A fraction in float64, and its power of two."""

    def __init__(self, k: Kernel, lanes: int) -> None:
        self.fraction, self.exponent = k.variable(k.constant(0.5, F64, lanes)), k.variable(k.constant(1, I64, lanes))

    def multiply(self, factor: Value) -> None:
        bits = (self.fraction.get() * factor).bits(I64)
        field = (bits >> 52) & 2047
        moved = bits.kernel.select((field > 0) & (field < 2047), field - _BIAS, 0)
        self.fraction.set((bits - (moved << 52)).bits(F64))
        self.exponent.set(self.exponent.get() + moved)


def _joined(fraction: Value, exponent: Value) -> Value:
    """In two steps, each by a power that float64 holds."""
    k = fraction.kernel
    exponent = k.max(k.min(exponent, 2040), -2040)
    half = exponent >> 1
    return fraction * ((half + 1023) << 52).bits(F64) * ((exponent - half + 1023) << 52).bits(F64)


def product_kernel(k: Kernel, element: str, is_single: bool) -> None:
    task, a, lanes = k.task(), k.arguments(Arguments), k.target.lanes
    source, target, first = k.pointer(a.source, element), k.pointer(a.target, element), task * a.lines_per_task
    group = 4 if element == F32 else 1  # of factors whose product float64 is sure to hold
    with k.loop(first, k.min(first + a.lines_per_task, a.lines)) as line:
        start = source + line * a.length * a.width
        if is_single:
            product, whole = _Product(k, lanes), a.length - a.length % (group * lanes)
            with k.loop(0, whole, group * lanes) as at:
                factors = [(start + at + i * lanes).load(lanes).to(F64) for i in range(group)]
                product.multiply(functools.reduce(operator.mul, factors))
            for at, mask in k.vectors(whole, a.length, lanes):
                factor = (start + at).load(lanes, mask)
                product.multiply((factor if mask is None else k.select(mask, factor, 1.0)).to(F64))
            parts = k.across(product.fraction.get(), operator.mul), k.across(product.exponent.get(), operator.add)
            (target + line).store(_joined(*parts).to(element))
        else:
            for column, mask in k.vectors(0, a.width, lanes):
                product = _Product(k, lanes)
                with k.loop(0, a.length) as i:
                    product.multiply((start + i * a.width + column).load(lanes, mask).to(F64))
                found = _joined(product.fraction.get(), product.exponent.get())
                (target + line * a.width + column).store(found.to(element), mask)


def prod(schedule: Schedule, x: View, out: View, axis: Ints) -> None:
    kept = [i for i in range(len(x.shape)) if i not in axis]
    inner = [i for i in kept if axis and i > axis[-1]]
    order = (*kept[: len(kept) - len(inner)], *axis, *inner)
    x = x if x.is_dense(order) else loops.arranged(schedule, x, order)
    length, width = (math.prod(x.shape[i] for i in axes) for axes in (axis, inner))
    lines = x.size // (length * width)
    per_task = ceil_div(_TASK_ELEMENTS, length * width)
    words = [schedule.address(x), schedule.address(out), length, width, lines, per_task]
    function = schedule.function(product_kernel, ELEMENTS[x.dtype], width == 1)
    schedule.steps.append(Launch(f"prod {x.shape}", function, words, ceil_div(lines, per_task)))
