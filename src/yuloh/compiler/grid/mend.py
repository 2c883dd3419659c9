"""Kernels that sum each NaN of a library's product again, without the terms whose weight is zero.

They stop at the first term that is a NaN itself, so a model that has diverged is not slow.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from yuloh.compiler.grid.lowering import AttentionViews, ThreadLowering
from yuloh.compiler.grid.routines import Operand, blocks_for, each_element
from yuloh.compiler.grid.threads import THREADS, ThreadKernel
from yuloh.compiler.layout import View
from yuloh.compiler.loop_ir import F32, I64, Value, Variable

RUN = 8  # narrow floats that a thread tests in one load


def _is_nan(x: Value) -> Value:
    return x.ne(x)


@contextmanager
def _terms(k: ThreadKernel, total: Variable, count: Value) -> Iterator[Value]:
    with k.loop(0, count) as i:
        k.leave_if(_is_nan(total.get()))
        yield i


def _add(total: Variable, weight: Value, x: Value) -> None:
    total.set(weight.kernel.select(weight.eq(0), total.get(), total.get() + weight * x))


def _sums(k: ThreadKernel, product: Operand, weights: Operand, rows: Operand, out: Operand) -> None:
    with each_element(k, out.shape, range(len(out.shape))) as place:
        (*batch, row, column), total = place, k.variable(product[place])
        with k.when(_is_nan(total.get())):
            total.set(0.0)
            with _terms(k, total, weights.shape[-1]) as i:
                _add(total, weights[*batch, row, i], rows[*batch, i, column])
        out[place] = k.rounded(total.get(), out.dtype) if out.dtype.is_narrow else total.get()


def sums(low: ThreadLowering, *operands: View) -> View:
    """Of `mended`."""
    out = low.temporary(operands[0].shape, operands[0].dtype)
    low.routine(_sums, blocks_for(out), [x.broadcast((*out.shape[:-2], *x.shape[-2:])) for x in operands], [out])
    return out


class _Attention:
    """What one thread can work out about a query and a key, from the operands alone."""

    def __init__(self, k: ThreadKernel, operands: Sequence[Operand]) -> None:
        self.k = k
        self.q, self.keys, self.values, self.bias, self.peaks, self.keep = operands
        self.scale, self.gain = [k.word().decoded(F32) for _ in range(2)]
        self.reach = k.word()  # how far past its own position a query sees
        self.sharing = self.q.shape[1] // self.keys.shape[1]

    def at(self, x: Operand, query: Sequence[Value], key: Value, feature: Value) -> Value:
        return x[query[0], query[1] // self.sharing, key, feature]

    def inner(self, x: Operand, query: Sequence[Value], other: Callable[[Value], Value]) -> Value:
        total = self.k.variable(self.k.constant(0.0, F32))
        with self.k.loop(0, x.shape[3]) as i:
            total.set(total.get() + x[*query, i] * other(i))
        return total.get()

    @contextmanager
    def score(self, query: Sequence[Value], key: Value) -> Iterator[Value]:
        """The body runs only if the query sees the key."""
        k, bias = self.k, self.bias[*query, key]
        with k.when(bias.ne(-math.inf) & self.peaks[*query, key].ne(-math.inf) & (key <= query[2] + self.reach)):
            score = self.inner(self.q, query, lambda i: self.at(self.keys, query, key, i)) * self.scale + bias
            with k.when(score.ne(-math.inf)):
                yield score

    def kept(self, query: Sequence[Value], key: Value, x: Value) -> Value:
        return self.k.select(self.keep[*query, key].eq(0), 0.0, x * self.gain)

    @contextmanager
    def each_nan(self, out: Operand) -> Iterator[tuple[list[Value], Variable]]:
        """The place of each in this thread's run of elements, and a sum that takes its place."""
        k, (batch, heads, length, size) = self.k, out.shape
        first = (k.block().to(I64) * THREADS + k.thread().to(I64)) * RUN
        with k.when(first < batch * heads * length * size):
            is_spoiled = functools.reduce(operator.or_, map(_is_nan, k.read_packed(out.number, out.dtype, first, RUN)))
            with (
                k.when(is_spoiled),
                k.loop(first, first + RUN) as at,
                k.when(_is_nan(k.read(out.number, out.dtype, at))),
            ):
                total = k.variable(k.constant(0.0, F32))
                yield [at // stride % count for stride, count in zip(out.strides, out.shape)], total
                k.write(out.number, out.dtype, at, k.rounded(total.get(), out.dtype))


def _mixed(k: ThreadKernel, *operands: Operand) -> None:
    a, (out, *totals) = _Attention(k, operands[:6]), operands[6:]
    with a.each_nan(out) as ((*query, feature), mixed):
        peak, total = k.variable(k.constant(-math.inf, F32)), k.variable(k.constant(0.0, F32))
        with _terms(k, total, a.keys.shape[2]) as key, a.score(query, key) as score:
            top = k.max(peak.get(), score)
            total.set(total.get() * k.apply("exp", peak.get() - top) + k.apply("exp", score - top))
            peak.set(top)
        logarithm = peak.get() + k.apply("log", total.get())
        with _terms(k, mixed, a.keys.shape[2]) as key, a.score(query, key) as score:
            _add(mixed, a.kept(query, key, k.apply("exp", score - logarithm)), a.at(a.values, query, key, feature))
        for each in totals:
            with k.when(feature.eq(0)):
                each[*query, 0] = logarithm


def _gradient(k: ThreadKernel, *given: Any) -> None:
    """`which` is 0, 1 or 2, for that of the queries, the keys or the values."""
    a, (out, totals, grad, result, which) = _Attention(k, given[:6]), given[6:]

    def add_term(query: Sequence[Value], key: Value) -> None:
        with a.score(query, key) as score, k.when((chance := k.apply("exp", score - totals[*query, 0])).ne(0)):
            if which == 2:
                _add(total, a.kept(query, key, chance), grad[*query, feature])
                return
            slope = a.kept(query, key, a.inner(grad, query, lambda i: a.at(a.values, query, key, i)))
            by_score = chance * (slope - a.inner(grad, query, lambda i: out[*query, i])) * a.scale
            _add(total, by_score, a.q[*query, feature] if which else a.at(a.keys, query, key, feature))

    with a.each_nan(result) as ((batch, head, position, feature), total):
        if which:
            with k.loop(0, a.sharing) as member, _terms(k, total, a.q.shape[2]) as query:
                add_term((batch, head * a.sharing + member, query), position)
        else:
            with _terms(k, total, a.keys.shape[2]) as key:
                add_term((batch, head, position), key)


def attention(
    low: ThreadLowering, views: AttentionViews, peaks: View | None, scale: float, causal: bool, dropout: float
) -> None:
    """Mend what the call on `views` wrote, which is dense. A query whose peak is minus infinity sees no key."""
    scores, (zero, one) = (*views.q.shape[:3], views.k.shape[2]), [low.constant(np.array(x, "f")) for x in (0, 1)]
    per_score = views.bias or zero, peaks or zero, views.dropout[0] if views.dropout else one
    reads = [views.q, views.k, views.v, *[view.broadcast(scores) for view in per_score]]
    words = [*np.array([scale, 1 / (1 - dropout)], np.float32).view(np.int32).tolist(), 0 if causal else scores[3]]

    def blocks(view: View) -> int:
        return -(-view.size // (RUN * THREADS))

    if not views.grads:
        low.routine(_mixed, blocks(views.out), reads, views.writes, (), words)
    for which, view in enumerate(views.grads[1:]):
        assert views.totals is not None
        low.routine(_gradient, blocks(view), [*reads, views.out, views.totals, views.grads[0]], [view], (which,), words)
