"""The rule for the CTC loss. A block of threads takes one sample, and goes through its frames in step."""

from __future__ import annotations

import math
from collections.abc import Callable

from yuloh.compiler import terms
from yuloh.compiler.grid.lowering import ThreadLowering
from yuloh.compiler.grid.routines import Operand
from yuloh.compiler.grid.threads import THREADS, ThreadKernel
from yuloh.compiler.layout import View
from yuloh.compiler.loop_ir import F64, I64, Value
from yuloh.compiler.lowering import Rules, always
from yuloh.compiler.terms import index, load, where
from yuloh.core import dtypes
from yuloh.graph.ir import Node
from yuloh.ops.alignment import ctc

RULES = Rules()


def _log_of_sum(k: ThreadKernel, logs: list[Value]) -> Value:
    peak = k.max(k.max(logs[0], logs[1]), logs[2])
    shift = k.select(peak > -math.inf, peak, 0)
    weights = [k.apply("exp", x - shift) for x in logs]
    return shift + k.apply("log", weights[0] + weights[1] + weights[2])


def _ctc(k: ThreadKernel, logs: Operand, labels: Operand, lengths: Operand, counts: Operand, *written: Operand) -> None:
    """`ahead[t]` holds the paths that reach each place within `t` frames, and `behind[t]` those that go on from it."""
    loss, slope, ahead, behind = written
    blank, sample, thread = k.word(), k.block().to(I64), k.thread().to(I64)
    frames, places, never = lengths[sample], 2 * counts[sample] + 1, k.constant(-math.inf, F64)

    def label(place: Value) -> Value:
        return k.select((place & 1).eq(1), labels[sample, place >> 1], blank)

    def emitted(frame: Value, place: Value) -> Value:
        return logs[frame, sample, label(place)].to(F64)

    def reached(place: Value, direction: int, value: Callable[[Value], Value]) -> Value:
        """From the same place, the next, or over a blank between labels that differ."""
        parts = [value(place)]
        for distance in (1, 2):
            other = place + direction * distance
            inside = k.min(k.max(other, 0), places - 1)
            is_open = inside.eq(other) & label(inside).ne(label(place)) if distance == 2 else inside.eq(other)
            parts.append(k.select(is_open, value(inside), never))
        return _log_of_sum(k, parts)

    with k.loop(thread, places, THREADS) as place:
        ahead[sample, 0, place] = k.select(place.eq(0), k.constant(0.0, F64), never)
        behind[sample, frames, place] = k.select(place >= places - 2, k.constant(0.0, F64), never)
    k.do("barrier")
    with k.loop(0, frames) as frame:
        back = frames - 1 - frame
        with k.loop(thread, places, THREADS) as place:
            came = reached(place, -1, lambda at: ahead[sample, frame, at])
            ahead[sample, frame + 1, place] = came + emitted(frame, place)
            behind[sample, back, place] = reached(place, 1, lambda at: behind[sample, back + 1, at] + emitted(back, at))
        k.do("barrier")
    total, element = behind[sample, 0, 0], slope[0, sample, 0].type.element
    with k.when(thread.eq(0)):
        loss[sample] = (-total).to(element)
    shift = k.select(total > -math.inf, total, 0)
    with k.loop(thread, frames, THREADS) as frame, k.loop(0, places) as place:
        visits = k.apply("exp", ahead[sample, frame + 1, place] + behind[sample, frame + 1, place] - shift)
        at = frame, sample, label(place)
        slope[at] = slope[at] - visits.to(element)


@RULES.on(ctc, addressed=slice(1), checks=always)
def _ctc_loss(low: ThreadLowering, node: Node, *, blank: int) -> list[View] | None:
    (logs, labels, *sizes), dtype = node.inputs, node.inputs[0].spec.dtype
    (time, batch, classes), (rows, width) = logs.spec.shape, labels.spec.shape
    agrees = {rows, *[var.spec.size for var in sizes]} == {batch}
    if not (low.computes(node) and agrees and logs.spec.size and width and 0 <= blank < classes):
        return None
    lengths = []
    for var, most in zip(sizes, (time, width)):
        given = load(low.flat(var)).to(dtypes.int64)
        message = f"ctc_loss: the lengths must be within the {time} frames and the {width} labels given"
        low.require(given.within(most + 1), (batch,), message)
        lengths.append(low.stored(where(given.within(most + 1), given, 0), (batch,)))
    # With a last column of blanks, since a thread reads a label before it knows that its place is a blank's.
    shape, ids = (batch, width + 1), low.memory(labels)
    counts = load(lengths[1].restrided(shape, (1, 0)))
    is_used = index(shape, {1: 1}, dtype=dtypes.int64) < counts
    path = where(is_used, load(ids.restrided(shape, ids.strides), guard=is_used).to(dtypes.int64), blank)
    low.require(path.within(classes), shape, f"ctc_loss: the labels and the blank ({blank}) must be in [0, {classes})")
    reads = [low.memory(logs), low.stored(where(path.within(classes), path, blank), shape), *lengths]
    wide = dtypes.accumulation_dtype(dtype)
    results = [low.temporary((batch,), wide), low.stored(terms.number(0, wide), logs.spec.shape)]
    tables = [low.temporary((batch, time + 1, 2 * width + 1), dtypes.float64) for _ in range(2)]
    low.routine(_ctc, batch, reads, [*results, *tables], (), [blank])
    return results if dtype is wide else [low.stored(load(view).to(dtype), view.shape) for view in results]
