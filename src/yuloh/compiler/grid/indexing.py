"""Rules for checking ids, and for scatters, whose threads meet in atomic operations."""

from __future__ import annotations

from yuloh.compiler import terms
from yuloh.compiler.layout import View
from yuloh.compiler.lowering import Lowering, Rules, always
from yuloh.compiler.rules.indexing import COMBINES, Selection, can_index
from yuloh.compiler.terms import Term, index, load, position, where
from yuloh.core import dtypes
from yuloh.graph.ir import Node, Var
from yuloh.ops import elementwise as ew
from yuloh.ops import reduce
from yuloh.ops.indexing import put_at
from yuloh.ops.lookup import untake
from yuloh.ops.sequence import row_places

RULES = Rules()


def sequences_of_rows(low: Lowering, lengths: Var, rows: int) -> tuple[Term, Term]:
    """For each of the rows of sequences that lie end to end, which one it is in and where that starts."""
    given, count, whole = low.flat(lengths), lengths.spec.size, dtypes.int64
    square, table = (count, count), (rows, count)
    before = where(index(square, {0: 1, 1: -1}) >= 0, load(given.restrided(square, (0, 1))).to(whole), 0)
    ends = low.reduced(reduce.sum, before, square, (1,), (0, 1))
    is_right = (load(given).to(whole) >= 0) & load(ends.restrided((count,), (0,), count - 1)).eq(rows)
    low.require(is_right, (count,), f"the lengths of {count} sequences do not make up their {rows} rows")
    end = load(ends.restrided(table, (0, 1)))
    is_over = index(table, {0: 1}, dtype=whole) >= end
    owner, start = (
        load(low.reduced(kind, term, table, (1,), (0, 1)).restrided((rows,), (1,)))
        for kind, term in ((reduce.sum, is_over.to(whole)), (reduce.max, where(is_over, end, 0)))
    )
    return owner.apply(ew.minimum, count - 1), start


@RULES.on(row_places, addressed=slice(1), checks=always)
def _row_places(low: Lowering, node: Node, *, rows: int) -> list[View] | None:
    (lengths,) = node.inputs
    if not low.computes(node) or not 0 < lengths.spec.size * max(rows, lengths.spec.size) < 1 << 30:
        return None
    owner, start = sequences_of_rows(low, lengths, rows)
    return [low.stored(term, (rows,)) for term in (owner, position((rows,)) - start)]


@RULES.on(untake)
def _untake(low: Lowering, node: Node, *, axis: int, size: int) -> Term | None:
    values, ids = node.inputs
    zeros = low.number(0, values.spec.dtype, node.outputs[0].spec.shape)
    return _scatter(low, node, zeros, values, [ids], axis, "add", None)


@RULES.on(put_at, checks=always)
def _put_at(low: Lowering, node: Node, *, axis: int, combine: str, name: str) -> Term | None:
    x, values, *indices = node.inputs
    return _scatter(low, node, low.term(x), values, indices, axis, combine, name)


def _scatter(
    low: Lowering, node: Node, start: Term, values: Var, indices: list[Var], axis: int, combine: str, name: str | None
) -> Term | None:
    shape, dtype = node.outputs[0].spec
    if not can_index(shape, indices) or (combine != "assign" and not low.computes(node)):
        return None
    if any(var.spec.size == 0 for var in indices):
        return start
    selection = Selection(low, shape, indices, axis, name)
    given = low.term(values, selection.domain)
    if combine == "assign":
        # Of the values that meet in one place, the last wins.
        winners = low.stored(terms.number(-1, dtypes.int64), shape[axis : selection.stop])
        anywhere = winners.restrided(selection.chosen, (0,) * len(selection.chosen))
        shift, order = selection.shift(winners.strides), position(selection.chosen)
        low.put(anywhere, order, shift, terms.TRUE, combine=reduce.max)
        out = low.stored(start, shape)
        view, at = selection.within(out)
        low.put(view, given, at, selection.spread(load(anywhere, shift).eq(order)))
        return load(out)
    # Atomic operations take four or eight bytes.
    wide = dtype if dtype.itemsize >= 4 else dtypes.float32 if dtype.is_floating_point else dtypes.int32
    out = low.stored(start.to(wide), shape)
    view, at = selection.within(out)
    low.put(view, given.to(wide), at, terms.TRUE, combine=COMBINES[combine])
    return load(out).to(dtype)
