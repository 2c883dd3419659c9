"""Rules for reading and writing at positions that tensors hold. A bad one is reported, and never followed."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence

from yuloh.compiler.grid import terms
from yuloh.compiler.grid.basics import computes, position
from yuloh.compiler.grid.lowering import Lowering, always, rule
from yuloh.compiler.grid.terms import Term, index, load, where
from yuloh.compiler.layout import View
from yuloh.core import dtypes
from yuloh.core.errors import OutOfRangeError
from yuloh.core.spec import broadcast_shapes
from yuloh.core.strides import Ints
from yuloh.graph.ir import Node, Var


@rule("checked_ids", checks=always)
def _checked_ids(low: Lowering, node: Node, *, size: int, ignored: int | None, name: str) -> Term | None:
    if not computes(node):
        return None
    ids = low.term(node.inputs[0]).to(dtypes.int64)
    inside = ids.within(size)
    message = f"{name}: id {{}} is outside [0, {size}), the range of rows or classes"
    if ignored is None:
        return where(inside, low.checked(inside, ids, OutOfRangeError, message), 0)
    is_ignored = ids.eq(ignored)
    valid = where(inside, low.checked(inside | is_ignored, ids, OutOfRangeError, message), 0)
    return where(is_ignored, ids.alike(-1), valid)


def sequences_of_rows(low: Lowering, lengths: Var, rows: int) -> tuple[Term, Term]:
    """For each of the rows of sequences that lie end to end, which one it is in and where that starts."""
    given, count, whole = low.flat(lengths), lengths.spec.size, dtypes.int64
    square, table = (count, count), (rows, count)
    before = where(index(square, {0: 1, 1: -1}) >= 0, load(given.restrided(square, (0, 1))).to(whole), 0)
    ends = low.reduced("sum", before, square, (1,), (0, 1))
    is_right = (load(given).to(whole) >= 0) & load(ends.restrided((count,), (0,), count - 1)).eq(rows)
    low.require(is_right, (count,), f"the lengths of {count} sequences do not make up their {rows} rows")
    end = load(ends.restrided(table, (0, 1)))
    is_over = index(table, {0: 1}, dtype=whole) >= end
    owner, start = (
        load(low.reduced(kind, term, table, (1,), (0, 1)).restrided((rows,), (1,)))
        for kind, term in (("sum", is_over.to(whole)), ("max", where(is_over, end, 0)))
    )
    return owner.apply("minimum", count - 1), start


@rule("row_places", addressed=slice(1), checks=always)
def _row_places(low: Lowering, node: Node, *, rows: int) -> list[View] | None:
    (lengths,) = node.inputs
    if not computes(node) or not 0 < lengths.spec.size * max(rows, lengths.spec.size) < 1 << 30:
        return None
    owner, start = sequences_of_rows(low, lengths, rows)
    return [low.stored(term, (rows,)) for term in (owner, position((rows,)) - start)]


class _Selection:
    """The elements of an array of `shape` that indices choose, from `axis` on. They span `domain`."""

    def __init__(self, low: Lowering, shape: Ints, indices: Sequence[Var], axis: int, name: str) -> None:
        self.axis, self.stop = axis, axis + len(indices)
        self.chosen = broadcast_shapes(name, *[var.spec.shape for var in indices])
        self.domain = (*shape[:axis], *self.chosen, *shape[self.stop :])
        self.places = []
        for along, var in enumerate(indices, axis):
            place, size = low.term(var, self.chosen).to(dtypes.int64), shape[along]
            inside = (place >= -size) & (place < size)
            message = f"{name}: index {{}} is out of range for axis {along} of shape {list(shape)}"
            place = where(inside, low.checked(inside, place, OutOfRangeError, message), 0)
            self.places.append(where(place < 0, place + size, place))

    def spread(self, term: Term) -> Term:
        """A term over the chosen positions, over the whole domain."""
        after = len(self.domain) - self.axis - len(self.chosen)

        def move(view: View) -> View:
            return view.restrided(self.domain, (0,) * self.axis + view.strides + (0,) * after)

        return terms.moved([term], move)[0]  # type: ignore[index]

    def shift(self, strides: Ints) -> Term:
        return functools.reduce(operator.add, [place * stride for place, stride in zip(self.places, strides)])

    def within(self, view: View) -> tuple[View, Term]:
        """The array over the domain, and how much further on each chosen element is."""
        strides = view.strides[: self.axis] + (0,) * len(self.chosen) + view.strides[self.stop :]
        return view.restrided(self.domain, strides), self.spread(self.shift(view.strides[self.axis : self.stop]))


def _can_index(shape: Ints, indices: Sequence[Var]) -> bool:
    return 0 not in shape and all(var.spec.dtype.label not in ("uint32", "uint64") for var in indices)


@rule("take", "take_at", addressed=slice(1), checks=always)
def _take(low: Lowering, node: Node, *, axis: int, name: str = "take") -> Term | None:
    x, *indices = node.inputs
    if not _can_index(x.spec.shape, indices):
        return None
    table = low.memory(x)
    view, shift = _Selection(low, table.shape, indices, axis, name).within(table)
    return load(view, shift, multiple=math.gcd(*table.strides[axis : axis + len(indices)]))


@rule("untake", checks=always)
def _untake(low: Lowering, node: Node, *, axis: int, size: int) -> Term | None:
    values, ids = node.inputs
    zeros = low.number(0, values.spec.dtype, node.outputs[0].spec.shape)
    return _scatter(low, node, zeros, values, [ids], axis, "add", "take")


@rule("put_at", checks=always)
def _put_at(low: Lowering, node: Node, *, axis: int, combine: str, name: str) -> Term | None:
    x, values, *indices = node.inputs
    return _scatter(low, node, low.term(x), values, indices, axis, combine, name)


def _scatter(
    low: Lowering, node: Node, start: Term, values: Var, indices: list[Var], axis: int, combine: str, name: str
) -> Term | None:
    shape, dtype = node.outputs[0].spec
    if not _can_index(shape, indices) or (combine != "assign" and not computes(node)):
        return None
    if any(var.spec.size == 0 for var in indices):
        return start
    selection = _Selection(low, shape, indices, axis, name)
    given = low.term(values, selection.domain)
    if combine == "assign":
        # Of the values that meet in one place, the last wins.
        winners = low.stored(terms.number(-1, dtypes.int64), shape[axis : selection.stop])
        anywhere = winners.restrided(selection.chosen, (0,) * len(selection.chosen))
        shift, order = selection.shift(winners.strides), position(selection.chosen)
        low.put(anywhere, order, shift, terms.TRUE, combine="max")
        out = low.stored(start, shape)
        view, at = selection.within(out)
        low.put(view, given, at, selection.spread(load(anywhere, shift).eq(order)))
        return load(out)
    # Atomic operations take four or eight bytes.
    wide = dtype if dtype.itemsize >= 4 else dtypes.float32 if dtype.is_floating_point else dtypes.int32
    out = low.stored(start.to(wide), shape)
    view, at = selection.within(out)
    low.put(view, given.to(wide), at, terms.TRUE, combine={"add": "sum", "multiply": "prod"}.get(combine, combine))
    return load(out).to(dtype)
