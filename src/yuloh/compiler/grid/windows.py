"""Rules for pooling, and for convolution where no library does it: each is a reduction over a window's taps."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

from yuloh.compiler.grid.lowering import ThreadLowering
from yuloh.compiler.layout import View
from yuloh.compiler.lowering import Rules
from yuloh.compiler.terms import TRUE, Term, index, load, where
from yuloh.core import dtypes
from yuloh.core.op import Op
from yuloh.core.strides import Ints, dense_strides
from yuloh.graph.ir import Node
from yuloh.ops import elementwise as ew
from yuloh.ops import reduce
from yuloh.ops.conv import conv, conv_by_input, conv_by_weight
from yuloh.ops.pool import max_pool, max_select, max_unpool, sum_pool, sum_unpool

RULES = Rules()


class _Windows:
    """A domain that ends with a pixel's axes and then a tap's, after `lead` others."""

    def __init__(self, lead: Ints, pixels: Ints, taps: Ints, strides: Ints, pads: Any, dilations: Ints = ()) -> None:
        self.domain = (*lead, *pixels, *taps)
        self.pixels = range(len(lead), len(lead) + len(pixels))
        self.taps = tuple(range(self.pixels.stop, len(self.domain)))
        self.geometry = list(zip(strides, [before for before, _ in pads], dilations or (1,) * len(taps)))

    def over(self, view: View, lead: Sequence[int], pixels: Sequence[int] = (), taps: Sequence[int] = ()) -> View:
        zeros = (0,) * len(self.taps)
        return view.restrided(self.domain, (*lead, *(pixels or zeros), *(taps or zeros)))

    def gathered(self, image: View, lead: Sequence[int]) -> tuple[Term, Term]:
        """Where the pixels are a window's: the element of `image` under each tap, and whether there is one."""
        steps, inside = image.strides[2:], TRUE
        for pixel, tap, size, (stride, before, gap) in zip(self.pixels, self.taps, image.shape[2:], self.geometry):
            if before or (self.domain[pixel] - 1) * stride + (self.domain[tap] - 1) * gap >= size:
                inside &= index(self.domain, {pixel: stride, tap: gap}, -before).within(size)
        strides, pads, gaps = ([a * b for a, b in zip(steps, factors)] for factors in zip(*self.geometry))
        view = self.over(image, lead, strides, gaps)
        return _widened(load(view._replace(offset=view.offset - sum(pads)), guard=inside)), inside

    def covering(self, window: Ints, sizes: Ints, skips: bool) -> tuple[list[Term], list[Term], Term]:
        """Where the pixels are the image's: the windows over each, which of their taps it is, and whether it is one.

        With `skips`, the tap axes count only those windows, and otherwise all taps.
        """
        places, taps, inside = [], [], TRUE
        for pixel, axis, length, size, (stride, before, gap) in zip(
            self.pixels, self.taps, window, sizes, self.geometry
        ):
            padded, count = index(self.domain, {pixel: 1}, before), index(self.domain, {axis: 1})
            if skips:
                place = padded // stride - count
                tap = padded - place * stride
                inside &= tap < length
            else:
                start, tap = padded - count * gap, count
                place = start.apply(ew.maximum, 0) // stride
                inside &= (place * stride).eq(start)
            inside &= place.within(size)
            places.append(place)
            taps.append(tap)
        return places, taps, inside

    def read(self, view: View, lead: Sequence[int], places: list[Term], inside: Term) -> Term:
        steps = view.strides[2:]
        dtype = dtypes.int32 if view.buffer.nbytes < 1 << 31 else dtypes.int64
        shift = _dot([place.to(dtype) for place in places], steps)
        return _widened(load(self.over(view, lead), shift, inside, math.gcd(*steps)))

    def reduced(self, low: ThreadLowering, kind: Op, term: Term, like: View) -> View:
        """Over the taps, for a domain that leads with the batch and the channels."""
        out = low.reduced(kind, term, self.domain, self.taps, (*like.order, *self.taps))
        return out.restrided(out.shape[: self.pixels.stop], out.strides[: self.pixels.stop])


def _widened(x: Term) -> Term:
    return x.to(dtypes.accumulation_dtype(x.dtype))


def _result(node: Node, view: View) -> Term:
    return load(view).to(node.outputs[0].spec.dtype)


def _dot(coordinates: list[Term], steps: Sequence[int]) -> Term:
    return functools.reduce(operator.add, [x * step for x, step in zip(coordinates, steps)])


@RULES.on(max_pool, sum_pool)
def _pool(low: ThreadLowering, node: Node, *, window: Ints, strides: Ints, pads: Any) -> Term | None:
    x, shape, kind = (
        low.narrowest(node.inputs[0]),
        node.outputs[0].spec.shape,
        reduce.max if node.op is max_pool else reduce.sum,
    )
    if not x.size:
        return None
    windows = _Windows(shape[:2], shape[2:], window, strides, pads)
    value, inside = windows.gathered(x, x.strides[:2])
    return _result(node, windows.reduced(low, kind, where(inside, value, -math.inf if kind is reduce.max else 0), x))


def _winners(low: ThreadLowering, x: View, windows: _Windows) -> View:
    """For each window, the row-major number of the tap that holds its first maximum, or its first NaN."""
    value, inside = windows.gathered(x, x.strides[:2])
    peaks = windows.reduced(low, reduce.max, where(inside, value, -math.inf), x)
    peak = load(windows.over(peaks, peaks.strides[:2], peaks.strides[2:]))
    window = windows.domain[windows.pixels.stop :]
    dtype = dtypes.uint8 if math.prod(window) < 256 else dtypes.int32
    tap = index(windows.domain, dict(zip(windows.taps, dense_strides(window)))).to(dtype)
    wins = inside & (value.eq(peak) | value.ne(value))
    return windows.reduced(low, reduce.min, where(wins, tap, math.prod(window)), x)


@RULES.on(max_select)
def _max_select(low: ThreadLowering, node: Node, *, window: Ints, strides: Ints, pads: Any) -> Term:
    (x, values), shape = map(low.narrowest, node.inputs), node.outputs[0].spec.shape
    windows = _Windows(shape[:2], shape[2:], window, strides, pads)
    winners = _winners(low, x, windows)
    winner = load(windows.over(winners, winners.strides[:2], winners.strides[2:])).to(dtypes.int32)
    tap = index(windows.domain, dict(zip(windows.taps, dense_strides(window))))
    return _result(
        node,
        windows.reduced(low, reduce.sum, where(winner.eq(tap), windows.gathered(values, values.strides[:2])[0], 0), x),
    )


@RULES.on(max_unpool, sum_unpool)
def _unpool(low: ThreadLowering, node: Node, *, window: Ints, strides: Ints, pads: Any, **sizes: Ints) -> Term | None:
    operands, shape = [low.narrowest(var) for var in node.inputs], node.outputs[0].spec.shape
    values = operands[-1]
    if not values.size:
        return None
    overlaps = tuple(-(-length // stride) for length, stride in zip(window, strides))
    windows = _Windows(shape[:2], shape[2:], overlaps, strides, pads)
    places, taps, counts = windows.covering(window, values.shape[2:], skips=True)
    value = windows.read(values, values.strides[:2], places, counts)
    if node.op is max_unpool:
        winners = _winners(low, operands[0], _Windows(shape[:2], values.shape[2:], window, strides, pads))
        winner = windows.read(winners, winners.strides[:2], places, counts).to(dtypes.int32)
        counts &= winner.eq(_dot(taps, dense_strides(window)))
    return _result(node, windows.reduced(low, reduce.sum, where(counts, value, 0), operands[0]))


def convolution(low: ThreadLowering, op: Op, a: View, b: View, shape: Ints, groups: int, **geometry: Any) -> Term:
    """The direct method, over the batch, the groups, each group's outputs and inputs, the pixels and the taps."""
    x, weight, y = {conv: (a.shape, b.shape, shape), conv_by_input: (shape, b.shape, a.shape)}.get(
        op, (a.shape, shape, b.shape)
    )
    outputs, inputs, window = weight[0] // groups, weight[1], weight[2:]
    windows = _Windows((x[0], groups, outputs, inputs), (x if op is conv_by_input else y)[2:], window, **geometry)

    def lead(view: View, role: str) -> Ints:
        first, second = view.strides[:2]
        if role == "weight":
            return 0, first * outputs, first, second
        return (first, second * inputs, 0, second) if role == "x" else (first, second * outputs, second, 0)

    if op is conv_by_input:
        places, _, inside = windows.covering(window, y[2:], skips=False)
        left = windows.read(a, lead(a, "y"), places, inside)
    else:
        left, inside = windows.gathered(a, lead(a, "x"))
    if op is conv_by_weight:
        right, axes = load(windows.over(b, lead(b, "y"), b.strides[2:])), (0, *windows.pixels)
    else:
        right = load(windows.over(b, lead(b, "weight"), taps=b.strides[2:]))
        axes = (3 if op is conv else 2, *windows.taps)
    # A convolution multiplies its padding, but a transposed one has none.
    product = (
        where(inside, left * _widened(right), 0) if op is conv_by_input else where(inside, left, 0) * _widened(right)
    )
    total = low.reduced(reduce.sum, product, windows.domain, axes, tuple(range(len(windows.domain))))
    return load(total.reshaped(shape)).to(a.dtype)  # type: ignore[arg-type]
