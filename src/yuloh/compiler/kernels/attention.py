"""Attention in tiles, forward and backward, so that the scores never leave the cache.

A task takes a block of queries, one to each lane. Keys and values then only supply numbers to broadcast, and the
softmax needs nothing across lanes. Lanes and rows past the end hold leftovers, which never reach a result.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from yuloh.compiler import formulas
from yuloh.compiler.formulas import ELEMENTS
from yuloh.compiler.halves import computed_in, converted
from yuloh.compiler.kernels import functions, transpose
from yuloh.compiler.kernels.packing import Tile, choose_tile
from yuloh.compiler.layout import View
from yuloh.compiler.loop_ir import BOOL, BYTES, I32, I64, SCRATCH_SLOT, SLOT_SHIFT, Kernel, Pointer, Value, Variable
from yuloh.compiler.schedule import Launch, Schedule, ceil_div
from yuloh.compiler.target import SCRATCH_BYTES
from yuloh.compiler.terms import DRAW, SCRAMBLE
from yuloh.core.dtypes import accumulation_dtype
from yuloh.core.traced import Slack, larger, smaller, typical
from yuloh.ops.attention import QUERIES
from yuloh.ops.dropout import least_kept

KEYS = 48  # in a block. Every tile's height divides it
_MASK_PITCH = 64
_STRIPS_AT = 640 << 10  # the rest of the scratch memory holds a backward task's scores, if they fit
_TASKS = 16
_MOST_VECTORS, _WIDEST = 12, 64  # of a block of queries
_LONG = 1536  # queries, from which overhang hardly counts. Every width divides it
_BLOCK_COST = 4  # what a block costs besides its queries, counted in queries


class Form(NamedTuple):
    """What a kernel is compiled for."""

    tile: Tile  # with queries along its lanes
    vectors: int  # of queries in a block, which is one or several tiles
    pitch: int  # from one row of features to the next, in scratch memory
    stored: str  # the operands' element
    mask: str | None
    drops: bool

    @property
    def width(self) -> int:
        return self.vectors * self.tile.lanes


class Operands(NamedTuple):
    """Each is [batch, heads, length, size], with adjacent elements along the last axis. `key` is for dropout."""

    q: View
    k: View
    v: View
    mask: View | None
    key: View | None


class _Heads(NamedTuple):
    address: Any
    batch_stride: Any
    head_stride: Any
    row_stride: Any


class _Arguments(NamedTuple):
    heads: Any
    heads_per_key: Any
    heads_per_value: Any
    queries: Any
    keys: Any
    size: Any
    value_size: Any
    parts: Any  # tasks for each head
    causal: Any
    numbers: Any  # the scale, what a query that sees no key gives, the factor of what dropout keeps, and `nothing`
    key: Any
    key_stride: Any
    least_kept: Any


def _rows(start: Pointer, stride: int) -> Callable[[Value, int], Pointer]:
    """In scratch memory, which a tile may overhang."""
    return lambda first, r: start + first * stride + r * stride


class _Task:
    """One head, and the steps that both passes take on a block of its queries."""

    def __init__(self, k: Kernel, form: Form) -> None:
        task = k.task()
        k.is_tight = True
        self.k, self.form, self.task = k, form, task
        self.a = a = k.arguments(_Arguments)
        self.lanes, self.width, self.wide = form.tile.lanes, form.width, form.tile.element
        self.part, self.serial = task % a.parts, task // a.parts
        self.batch, self.head = self.serial // a.heads, self.serial % a.heads
        self.q, self.keys, self.values = [self.matrix(form.stored, x) for x in (1, a.heads_per_key, a.heads_per_value)]
        self.mask = self.matrix(form.mask or BOOL)
        # The weight of a hidden key is `nothing`. Where none can be hidden that is NaN, which no weight equals.
        self.scale, self.blind, self.gain, self.nothing = [k.pointer(a.numbers, self.wide)[i] for i in range(4)]
        self._taken = 0
        self.rows, self.turned_q = self.room(), self.room()
        self.block = self.room(KEYS * (form.pitch + 1))
        self.mask_rows, self.bias = self.room(self.width * _MASK_PITCH), self.room(KEYS * self.width)

    def matrix(self, element: str, shared: Any = 1) -> tuple[Pointer, Value]:
        """This head's part of the next operand, and its rows' stride."""
        x = self.k.arguments(_Heads)
        start = self.batch * x.batch_stride + self.head // shared * x.head_stride
        return self.k.pointer(x.address, element) + start, x.row_stride

    def room(self, count: int | None = None) -> Pointer:
        """Scratch memory, by default for the features of a block of queries and a tile that overhangs them."""
        assert self.k.scratch is not None
        start = Pointer(self.k.scratch, self.wide) + self._taken
        self._taken += ceil_div(count or self.width * (self.form.pitch + 8), 16) * 16
        assert self._taken * BYTES[self.wide] <= _STRIPS_AT
        return start

    def vectors(self, place: Pointer) -> list[Pointer]:
        return [place + v * self.lanes for v in range(self.form.vectors)]

    def variables(self, number: float) -> list[Variable]:
        return [self.k.variable(self.k.constant(number, self.wide, self.lanes)) for _ in range(self.form.vectors)]

    # Moving blocks

    def fetch(
        self,
        source: tuple[Pointer, Value],
        first: Value,
        count: Value,
        size: Value,
        rows: Pointer,
        pitch: int,
        factor: Value | None = None,
    ) -> None:
        with self.k.loop(0, count) as row:
            self.fetch_row(source, first + row, size, rows + row * pitch, factor)

    def fetch_row(
        self, source: tuple[Pointer, Value], row: Value, size: Value, out: Pointer, factor: Value | None = None
    ) -> None:
        k, (start, stride) = self.k, source
        for at, mask in k.vectors(0, size, self.lanes):
            place = start + row * stride + at
            (place + stride * KEYS).prefetch()
            x = place.load(self.lanes, mask)
            is_test = x.type.element == BOOL
            x = k.select(x, k.constant(0.0, self.wide), -math.inf) if is_test else converted(x, self.wide)
            (out + at).store(x if factor is None else x * factor)

    def turn(self, source: Pointer, rows: Any, columns: Any, pitch: int, destination: Pointer, new_pitch: int) -> None:
        k, side = self.k, min(self.lanes, 8)
        with k.loop(0, rows, side) as i, k.loop(0, columns, side) as j:
            corner, new_corner = source + i * pitch + j, destination + j * new_pitch + i
            for c, vector in enumerate(transpose.turned(k, [(corner + r * pitch).load(side) for r in range(side)])):
                (new_corner + c * new_pitch).store(vector)

    def deliver(self, turned: Pointer, size: Value, destination: tuple[Pointer, Value]) -> None:
        k, pitch, (start, stride) = self.k, self.form.pitch, destination
        self.turn(turned, size, self.count, self.width, self.rows, pitch)
        with k.loop(0, self.count) as row:
            for at, mask in k.vectors(0, size, self.lanes):
                x = converted((self.rows + row * pitch + at).load(self.lanes), start.element)
                (start + (self.first + row) * stride + at).store(x, mask)

    def clear(self, place: Pointer, count: Value) -> None:
        with self.k.loop(0, count, self.lanes) as at:
            (place + at).store(self.k.constant(0.0, self.wide, self.lanes))

    def multiply(
        self,
        tile: Tile,
        left: tuple[Callable[[Value, int], Pointer], int],
        right: tuple[Pointer, int],
        out: tuple[Pointer, int],
        rows: Value,
        depth: Value,
        columns: Any,
        resumes: bool = False,
        decays: Pointer | None = None,
        weights: int | None = None,
    ) -> None:
        """A product. The left operand is a function to row `r` of a tile, and a stride along the depth.

        If it `resumes`, it adds to `out`, whose columns are first multiplied by their `decays` if there are any.
        It skips the terms in which the operand numbered `weights` is nothing.
        """
        k, lanes = self.k, tile.lanes
        with k.loop(0, columns, tile.width) as first, k.loop(0, rows, tile.rows) as row:
            corner, starts = out[0] + row * out[1] + first, [left[0](row, r) for r in range(tile.rows)]
            places = [[corner + (r * out[1] + v * lanes) for v in range(tile.vectors)] for r in range(tile.rows)]
            zero = k.constant(0.0, self.wide, lanes)
            sums = [[k.variable(zero) for _ in line] for line in places]
            with k.loop(0, depth) as i:
                line, step = right[0] + first + i * right[1], i * left[1]
                vectors = [(line + v * lanes).load(lanes) for v in range(tile.vectors)]
                for start, totals in zip(starts, sums):
                    factor = start[step].spread(lanes)
                    for total, vector in zip(totals, vectors):
                        more = k.fma(factor, vector, total.get())
                        total.set(
                            more if weights is None else self.unless((factor, vector)[weights], total.get(), more)
                        )
            for v in range(tile.vectors):
                decay = k.constant(1.0, self.wide) if decays is None else (decays + first + v * lanes).load(lanes)
                for line_places, totals in zip(places, sums):
                    place, added = line_places[v], totals[v].get()
                    both = k.fma(place.load(lanes), decay, added) if resumes else added
                    place.store(both if decays is None else self.unless(decay, added, both))

    def unless(self, weight: Value, without: Any, value: Value) -> Value:
        """`value`, but for the lanes whose `weight` is nothing."""
        return self.k.select(weight.eq(self.nothing), without, value)

    def tiles(self, tile: Tile, rows: Pointer, count: Value, size: Value) -> Iterator[tuple[Tile, bool]]:
        """A `for` over this emits its body twice: for finite `rows`, and compactly for others, which need care."""
        k = self.k
        probe = k.variable(k.constant(0, I32, self.lanes))
        with k.loop(0, k.select(self.nothing.eq(0), count, 0)) as row, k.loop(0, size, self.lanes) as at:
            x = (rows + row * self.form.pitch + at).load(self.lanes)
            probe.set(probe.get() | (x * 0.0).ne(0.0).to(I32))
        with k.when(k.across(probe.get(), operator.or_).eq(0)):
            yield tile, False
        with k.otherwise():
            yield tile._replace(rows=1, vectors=1), True

    # Steps on a block of queries

    def begin(self, block: Value) -> None:
        k, a, pitch = self.k, self.a, self.form.pitch
        self.first = block * self.width
        self.count = k.min(self.width, a.queries - self.first)
        self.seen = k.select(a.causal.ne(0), k.min(a.keys, self.first + self.count), a.keys)
        self.fetch(self.q, self.first, self.count, a.size, self.rows, pitch, self.scale)
        self.turn(self.rows, self.count, a.size, pitch, self.turned_q, self.width)
        starts = [self.first + v * self.lanes for v in range(self.form.vectors)]
        self.counters = [self._counters(start) for start in starts if self.form.drops]

    def _counters(self, query: Value) -> tuple[Value, Value]:
        """What `keep_mask` hashes for the first key, and its second key, in the op's own blocks of queries."""
        k, a, draw = self.k, self.a, formulas.INTEGERS[DRAW]
        start, key = query & -QUERIES, k.pointer(a.key, I64)
        end = k.min(start + QUERIES, a.queries)
        keys = k.select(a.causal.ne(0) & (a.queries > QUERIES), k.min(a.keys, end), a.keys)
        seed = draw(draw(key[0] ^ start << 32, k.index(0)), key[a.key_stride] ^ start << 32)
        first = (self.serial * (end - start) + query - start) * keys + seed
        return k.iota(self.lanes, I32) * keys.to(I32) + first.to(I32), (seed >> 32).to(I32)

    def dropped(self, x: Value, vector: int, key: Value) -> Value:
        if not self.form.drops:
            return x
        counters, salt = self.counters[vector]
        kept = formulas.INTEGERS[SCRAMBLE](counters + key.to(I32), salt) >= self.a.least_kept.to(I32)
        return self.k.select(kept, x * self.gain, 0.0)

    @contextmanager
    def key_blocks(self) -> Iterator[tuple[Value, Value]]:
        with self.k.loop(0, self.seen, KEYS) as top:
            yield top, self.k.min(KEYS, self.seen - top)

    def inner_products(
        self, source: tuple[Pointer, Value], size: Value, top: Value, count: Value, turned: Pointer, out: Pointer
    ) -> None:
        """[key][query]: those of a block of keys or values with what each query has in `turned`."""
        (start, stride), width, rows = source, self.width, _rows(self.block, self.form.pitch)

        def in_place(first: Value, r: int) -> Pointer:
            return start + (top + self.k.min(first + r, count - 1)) * stride

        if start.element != self.wide:
            self.fetch(source, top, count, size, self.block, self.form.pitch)
        left = in_place if start.element == self.wide else rows
        self.multiply(self.form.tile, (left, 1), (turned, width), (out, width), count, size, width)

    def add_weighted(
        self,
        size: Value,
        count: Value,
        weights: Pointer,
        out: Pointer,
        decays: Pointer | None = None,
    ) -> None:
        """[feature][query]: add the keys or values in `block`, each times its weight for the query."""
        left, width = (_rows(self.block, 1), self.form.pitch), self.width
        for tile, skips in self.tiles(self.form.tile, self.block, count, size):
            self.multiply(
                tile, left, (weights, width), (out, width), size, count, width, True, decays, 1 if skips else None
            )

    def is_visible(self, top: Value, count: Value) -> Value:
        """Whether the mask leaves any of a block's scores. `score` needs what this fetches."""
        k = self.k
        if self.form.mask is None:
            return k.constant(True, BOOL)
        self.fetch((self.mask[0] + top, self.mask[1]), self.first, self.count, count, self.mask_rows, _MASK_PITCH)
        found = k.variable(k.constant(False, BOOL, self.lanes))
        with k.loop(0, self.count) as row, k.loop(0, count, self.lanes) as at:
            found.set(found.get() | (self.mask_rows + row * _MASK_PITCH + at).load(self.lanes).ne(-math.inf))
        return k.across(found.get().to(I32), operator.or_).ne(0)

    def score(self, top: Value, count: Value, scores: Pointer, peaks: list[Variable]) -> None:
        k, a, lanes, width = self.k, self.a, self.lanes, self.width
        self.inner_products(self.keys, a.size, top, count, self.turned_q, scores)
        if self.form.mask is not None:
            self.turn(self.mask_rows, self.count, count, _MASK_PITCH, self.bias, width)
            with k.loop(0, count * width, lanes) as at:
                x, bias = (scores + at).load(lanes), (self.bias + at).load(lanes)
                (scores + at).store(k.select(bias.eq(-math.inf), bias, x + bias))
        with k.loop(k.select(a.causal.ne(0), k.max(self.first - top, 0), count), count) as key:
            ahead = (top + key - self.first).to(I32)
            for v, place in enumerate(self.vectors(scores + key * width)):
                place.store(k.select(k.iota(lanes, I32) + v * lanes < ahead, -math.inf, place.load(lanes)))
        with k.loop(0, count) as key:
            for peak, place in zip(peaks, self.vectors(scores + key * width)):
                peak.set(k.max(place.load(lanes), peak.get()))

    def shifts(self, peaks: list[Variable]) -> list[Value]:
        return [self.k.select(peak.get().eq(-math.inf), 0.0, peak.get()) for peak in peaks]

    def reciprocals(self, totals: list[Variable]) -> list[Value]:
        return [self.k.select(total.get().eq(0), self.blind, 1.0 / total.get()) for total in totals]

    def rescale(self, turned: Pointer, size: Value, factors: list[Value]) -> None:
        with self.k.loop(0, size) as feature:
            for place, factor in zip(self.vectors(turned + feature * self.width), factors):
                place.store(place.load(self.lanes) * factor)


def forward_kernel(k: Kernel, form: Form) -> None:
    """The softmax runs along: when a block of keys raises a query's peak, what it has summed so far is scaled down."""
    t = _Task(k, form)
    a, out, lanes, width = t.a, t.matrix(form.stored), t.lanes, t.width
    scores, mixed, decays = t.room(KEYS * width), t.room(), t.room(width)
    with k.flushing_subnormals(t.wide):
        t.begin(t.part)
        t.clear(mixed, a.value_size * width)
        peaks, totals = t.variables(-math.inf), t.variables(0.0)
        with t.key_blocks() as (top, count), k.when(t.is_visible(top, count)):
            before = [peak.get() for peak in peaks]
            t.score(top, count, scores, peaks)
            shifts, sums = t.shifts(peaks), t.variables(0.0)
            with k.loop(0, count) as key:
                # Between the exponentials, waiting for memory costs nothing.
                t.fetch_row(t.values, top + key, a.value_size, t.block + key * form.pitch)
                for at in range(0, form.pitch, 64 // BYTES[form.stored]):
                    (t.keys[0] + (top + KEYS + key) * t.keys[1] + at).prefetch()
                for v, place in enumerate(t.vectors(scores + key * width)):
                    weight = functions.decay(place.load(lanes) - shifts[v])
                    sums[v].set(sums[v].get() + weight)
                    place.store(t.dropped(weight, v, top + key))
            for total, place, old, shift, added in zip(totals, t.vectors(decays), before, shifts, sums):
                place.store(decay := functions.decay(old - shift))
                total.set(k.fma(total.get(), decay, added.get()))
            t.add_weighted(a.value_size, count, scores, mixed, decays)
        t.rescale(mixed, a.value_size, t.reciprocals(totals))
        t.deliver(mixed, a.value_size, out)


def backward_kernel(k: Kernel, form: Form, feature_tile: Tile) -> None:
    """A task takes every so many blocks of a head's queries, and has sums of its own for the keys and the values."""
    t = _Task(k, form)
    a, lanes, width, pitch = t.a, t.lanes, t.width, form.pitch
    grad, by_q = t.matrix(form.stored), t.matrix(form.stored)
    padded = (a.keys + (KEYS - 1)) // KEYS * KEYS
    by_k, by_v = [k.pointer(k.word(), t.wide) + t.task * padded * pitch for _ in range(2)]
    scores = k.pointer(k.word(), t.wide) + t.task * k.word()
    slopes, visible = scores + padded * width, Pointer((scores + padded * (2 * width)).address, BOOL)
    grad_rows, turned_grad, turned_by_q = t.room(), t.room(), t.room()

    def add_outer(weights: Pointer, rows: Pointer, size: Value, count: Value, sums: Pointer) -> None:
        operands = (_rows(weights, width), 1), (rows, pitch), (sums, pitch)
        for tile, skips in t.tiles(feature_tile, rows, t.count, size):
            t.multiply(tile, *operands, count, t.count, size, True, weights=0 if skips else None)

    for sums in (by_k, by_v):
        t.clear(sums, padded * pitch)
    with k.flushing_subnormals(t.wide), k.loop(t.part, (a.queries + (width - 1)) // width, a.parts) as block:
        t.begin(block)
        t.fetch(grad, t.first, t.count, a.value_size, grad_rows, pitch)
        t.turn(grad_rows, t.count, a.value_size, pitch, turned_grad, width)
        peaks, totals, means = t.variables(-math.inf), t.variables(0.0), t.variables(0.0)
        with t.key_blocks() as (top, count):
            (visible + top).store(t.is_visible(top, count))
            with k.when(visible[top]):
                t.score(top, count, scores + top * width, peaks)
        shifts = t.shifts(peaks)
        with t.key_blocks() as (top, count), k.when(visible[top]):
            t.inner_products(t.values, a.value_size, top, count, turned_grad, slopes + top * width)
            added, weighted = t.variables(0.0), t.variables(0.0)
            with k.loop(top, top + count) as key:
                for v, (place, other) in enumerate(zip(*[t.vectors(x + key * width) for x in (scores, slopes)])):
                    score = place.load(lanes)
                    weight = functions.decay(score - shifts[v])
                    slope = t.unless(weight, 0.0, t.dropped(other.load(lanes), v, key))
                    added[v].set(added[v].get() + weight)
                    weighted[v].set(k.fma(weight, slope, weighted[v].get()))
                    place.store(k.select(score.eq(t.nothing - math.inf), -1.0, weight))  # a hidden key is marked
                    other.store(slope)
            for total, part in zip(totals + means, added + weighted):
                total.set(total.get() + part.get())
        factors = t.reciprocals(totals)
        centers = [mean.get() * factor for mean, factor in zip(means, factors)]
        t.clear(turned_by_q, a.size * width)
        for strip in (scores, slopes):  # a tile may overhang onto keys that only later queries see
            t.clear(strip + t.seen * width, k.min(padded - t.seen, feature_tile.rows) * width)
        with t.key_blocks() as (top, count), k.when(visible[top]):
            with k.loop(top, top + count) as key:
                for v, (place, other) in enumerate(zip(*[t.vectors(x + key * width) for x in (scores, slopes)])):
                    weight = place.load(lanes)
                    chance = k.select(weight < 0, 0.0, weight * factors[v])
                    place.store(t.dropped(chance, v, key))
                    other.store(t.unless(chance, 0.0, chance * (other.load(lanes) - centers[v])))
            t.fetch(t.keys, top, count, a.size, t.block, pitch)
            t.add_weighted(a.size, count, slopes + top * width, turned_by_q)
            add_outer(slopes + top * width, t.rows, a.size, count, by_k + top * pitch)
            add_outer(scores + top * width, grad_rows, a.value_size, count, by_v + top * pitch)
        t.rescale(turned_by_q, a.size, [t.scale] * form.vectors)
        t.deliver(turned_by_q, a.size, by_q)


class Tiling:
    """How a call is cut up. The backward pass leaves each head `parts` sums of the keys' and values' gradients."""

    def __init__(
        self,
        schedule: Schedule,
        x: Operands,
        is_forward: bool,
        *,
        scale: float,
        causal: bool,
        dropout: float,
        spares_blind: bool,
    ) -> None:
        self.schedule, self.x, self.causal, self.dropout = schedule, x, causal, dropout
        batch, heads, queries, size = x.q.shape
        stored, features = ELEMENTS[x.q.dtype], larger(size, x.v.shape[3])
        self.feature_tile = choose_tile(schedule.target, KEYS, features, computed_in(stored))
        # Which queries share a block only shows where keys are skipped, or gradients are summed over queries.
        is_plain = is_forward and not causal and x.mask is None
        usual = typical(smaller(queries, _LONG), Slack.SPEED if is_plain else Slack.ROUNDING)
        tile = choose_tile(schedule.target, features, usual, computed_in(stored))
        step = math.lcm(self.feature_tile.width, tile.lanes)
        mask = x.mask and ELEMENTS[x.mask.dtype]
        # Each block reads all the keys, so a wide one saves that, unless it overhangs the queries.
        is_long = is_plain and typical(batch * heads * queries) >= 4 * _TASKS * _WIDEST
        widest = min(
            _MOST_VECTORS * tile.lanes,
            (3 * _WIDEST if is_long and features <= 128 else _WIDEST) * 4 // BYTES[tile.element],
        )
        widths = range(tile.width, widest + 1, tile.width)
        width = min(widths, key=lambda width: ceil_div(usual, width) * (width + _BLOCK_COST))
        self.form = Form(tile, width // tile.lanes, ceil_div(features, step) * step, stored, mask, x.key is not None)
        nothing = 0.0 if causal or x.mask is not None else math.nan
        self.numbers = [scale, 0.0 if spares_blind else math.nan, 1 / (1 - dropout), nothing]
        self.blocks = ceil_div(queries, width)
        self.parts = smaller(ceil_div(_TASKS, batch * heads), ceil_div(self.blocks, 4))
        self.padded_keys = ceil_div(x.k.shape[2], KEYS) * KEYS

    def _heads(self, *views: View | None) -> list[int]:
        listed = [(0, 0, 0, 0) if x is None else (self.schedule.address(x), *x.strides[:3]) for x in views]
        return [word for words in listed for word in words]

    def _launch(self, label: str, function: int, parts: int, words: list[int]) -> None:
        schedule, (q, k, v, mask, key) = self.schedule, self.x
        (batch, heads, queries, size), keys = q.shape, k.shape[2]
        numbers = schedule.constant(np.array(self.numbers, accumulation_dtype(q.dtype).numpy))
        arguments = _Arguments(
            *(heads, heads // k.shape[1], heads // v.shape[1], queries, keys, size, v.shape[3], parts),
            int(self.causal),
            schedule.address(numbers),
            *((0, 0, 0) if key is None else (schedule.address(key), key.strides[0], least_kept(self.dropout))),
        )
        words = [*arguments, *self._heads(q, k, v, mask), *words]
        label = f"{label} {batch * heads}x{queries}x{keys}x{size + v.shape[3]}"
        schedule.steps.append(Launch(label, function, words, batch * heads * parts))

    def forward(self, out: View) -> None:
        self._launch("attention", self.schedule.function(forward_kernel, self.form), self.blocks, self._heads(out))

    def backward(self, grad: View, by_q: View, by_k: View, by_v: View) -> None:
        """`by_k` and `by_v` are dense: [batch, heads, parts, padded_keys, pitch]."""
        schedule, count = self.schedule, self.padded_keys * (2 * self.form.width + 1)
        if count * by_k.dtype.itemsize <= SCRATCH_BYTES - _STRIPS_AT:
            strips = [(SCRATCH_SLOT << SLOT_SHIFT) + _STRIPS_AT, 0]
        else:
            strips = [schedule.address(schedule.temporary((*by_k.shape[:3], count), by_k.dtype)), count]
        words = [*self._heads(grad, by_q), schedule.address(by_k), schedule.address(by_v), *strips]
        function = schedule.function(backward_kernel, self.form, self.feature_tile)
        self._launch("attention backward", function, self.parts, words)
