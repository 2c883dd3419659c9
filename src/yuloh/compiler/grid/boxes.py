"""Rules for pooling the boxes of images."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from yuloh.compiler import terms
from yuloh.compiler.grid.indexing import sequences_of_rows
from yuloh.compiler.grid.lowering import ThreadLowering
from yuloh.compiler.grid.routines import Operand, blocks_for, each_element
from yuloh.compiler.grid.threads import ThreadKernel
from yuloh.compiler.layout import View, channels_last
from yuloh.compiler.loop_ir import F64, I64, Value
from yuloh.compiler.lowering import Rules, always
from yuloh.compiler.terms import Term, load, where
from yuloh.core import dtypes
from yuloh.core.plugins import ARITHMETIC
from yuloh.graph.ir import Node
from yuloh.ops import elementwise as ew
from yuloh.ops.roi import cell_peaks, roi_align, roi_unalign

RULES = Rules()

_ORDER = channels_last(4)  # so that adjacent threads share a box and a cell, and read adjacent channels


class _Samples(NamedTuple):
    """A cell's evenly spaced points along one axis. Only those from `first` to `last` can be near the image."""

    start: Value
    step: Value
    first: Value
    last: Value
    weight: Value
    size: Value

    @contextmanager
    def each(self, k: ThreadKernel) -> Iterator[list[tuple[Value, Value]]]:
        """The two pixels around each point, with their weights."""
        element = self.start.type.element
        with k.loop(self.first, self.last) as number:
            point, size = self.start + (number.to(element) + 0.5) * self.step, self.size.to(element)
            with k.when((point >= -1) & (point <= size)):
                clipped = k.min(k.max(point, 0), size - 1)
                low = k.min(clipped.to(I64), self.size - 1)
                share = clipped - low.to(element)
                yield [(low, (1 - share) * self.weight), (k.min(low + 1, self.size - 1), share * self.weight)]


def _cell(
    k: ThreadKernel, images: Operand, boxes: Operand, cells: Operand, place: Any, aligned: bool
) -> list[_Samples]:
    ratio, scale, found = k.word(), k.word().decoded(F64), []
    for axis, side in ((2, 1), (3, 0)):
        low, high = boxes[place[0], side], boxes[place[0], side + 2]
        element, size = low.type.element, images.shape[axis]
        low, high = (x * scale.to(element) - 0.5 * aligned for x in (low, high))
        extent = (high - low if aligned else k.max(high - low, 1)) / cells.shape[axis].to(element)
        count = k.select(ratio > 0, ratio.to(element), k.max(k.apply("ceil", extent), 1))
        start, step = low + place[axis].to(element) * extent, extent / count
        # Points are over half a pixel apart if there are several, so a huge box has few near the image.
        skipped = k.select(ratio > 0, 0.0 * count, k.apply("floor", (-2 - start) / k.max(step, 0.5)))
        first = k.min(k.max(skipped, 0), k.min(count, 2.0**60)).to(I64)
        last = k.select(ratio > 0, ratio, k.min(k.min(count, 2.0**60).to(I64), first + 2 * size + 12))
        found.append(_Samples(start, step, first, last, ((extent > 0) | (ratio > 0)).to(element) / count, size))
    return found


def _align(k: ThreadKernel, x: Operand, boxes: Operand, owners: Operand, out: Operand, aligned: bool) -> None:
    with each_element(k, out.shape, _ORDER) as place:
        down, across = _cell(k, x, boxes, out, place, aligned)
        image, total = owners[place[0]], k.variable(k.constant(0.0, down.start.type.element))
        with down.each(k) as rows, across.each(k) as columns:
            for row, by_row in rows:
                for column, by_column in columns:
                    value = x[image, place[1], row, column].to(by_row.type.element)
                    total.set(total.get() + value * by_row * by_column)
        out[place] = total.get()


def _unalign(k: ThreadKernel, grad: Operand, boxes: Operand, owners: Operand, out: Operand, aligned: bool) -> None:
    with each_element(k, grad.shape, _ORDER) as place:
        down, across = _cell(k, out, boxes, grad, place, aligned)
        image, value = owners[place[0]], grad[place].to(down.start.type.element)
        with down.each(k) as rows, across.each(k) as columns:
            for row, by_row in rows:
                for column, by_column in columns:
                    out.add((image, place[1], row, column), value * by_row * by_column)


@RULES.on(roi_align, roi_unalign, addressed=slice(1), checks=always)
def _roi_align(
    low: ThreadLowering, node: Node, *, spatial_scale: float, sampling_ratio: int, aligned: bool, **sizes: Any
) -> Term | None:
    (x, boxes, counts), (shape, dtype), is_gradient = node.inputs, node.outputs[0].spec, "shape" in sizes
    wide, batch = dtypes.accumulation_dtype(dtype), shape[0] if is_gradient else x.spec.shape[0]
    if not low.computes(node) or not dtype.is_floating_point or (counts and not 0 < counts.spec.size <= batch):
        return None
    if not x.spec.size:
        return low.number(0, dtype, shape) if is_gradient else None
    if is_gradient and ARITHMETIC["repeatable"]:
        return None  # boxes that overlap meet in atomic additions
    corners = low.term(boxes).to(wide)
    is_finite = Term(ew.isfinite, dtypes.bool_, (corners,))
    low.require(is_finite, boxes.spec.shape, "roi_align: a box holds NaN or infinity")
    rows = boxes.spec.shape[:1]
    owners = sequences_of_rows(low, counts, rows[0])[0] if counts else terms.number(0, dtypes.int64)
    reads = [low.memory(x), low.stored(where(is_finite, corners, 0), boxes.spec.shape), low.stored(owners, rows)]
    out = low.stored(terms.number(0, wide), shape, _ORDER) if is_gradient else low.temporary(shape, wide, _ORDER)
    words = [sampling_ratio, *struct.unpack("q", struct.pack("d", spatial_scale))]
    blocks = blocks_for(reads[0] if is_gradient else out)
    low.routine(_unalign if is_gradient else _align, blocks, reads, [out], (bool(aligned),), words)
    return load(out).to(dtype)


def _peaks(k: ThreadKernel, x: Operand, owners: Operand, *others: Operand) -> None:
    top, bottom, left, right, out = others
    with each_element(k, out.shape, _ORDER) as place:
        (box, channel, down, across), best = place, k.variable(-1)
        image = owners[box]
        peak = k.variable(k.constant(-math.inf, x[image, channel, 0, 0].type.element))
        with (
            k.loop(top[box, down], bottom[box, down]) as row,
            k.loop(left[box, across], right[box, across]) as column,
        ):
            value, old = x[image, channel, row, column], peak.get()
            with k.when((best.get() < 0) | (value > old) | (value.ne(value) & old.eq(old))):
                peak.set(value)
                best.set(row * x.shape[3] + column)
        out[place] = best.get()


@RULES.on(cell_peaks, addressed=slice(None))
def _cell_peaks(low: ThreadLowering, node: Node) -> View | None:
    """Its caller has kept the images and the edges within `x`."""
    if not low.computes(node) or not node.inputs[0].spec.dtype.is_floating_point or not node.inputs[0].spec.size:
        return None
    out = low.temporary(*node.outputs[0].spec, _ORDER)
    low.routine(_peaks, blocks_for(out), [low.memory(var) for var in node.inputs], [out])
    return out
