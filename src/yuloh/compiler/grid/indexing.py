"""Rules for checking ids, and for scatters, whose threads meet in atomic operations."""

from __future__ import annotations

import math

from yuloh.compiler import terms
from yuloh.compiler.grid.lowering import ThreadLowering
from yuloh.compiler.grid.routines import Operand, each_element
from yuloh.compiler.grid.threads import THREADS, ThreadKernel
from yuloh.compiler.layout import View
from yuloh.compiler.lowering import Lowering, Rules, always
from yuloh.compiler.rules.indexing import COMBINES, Selection, can_index
from yuloh.compiler.terms import Term, index, load, position, where
from yuloh.core import dtypes
from yuloh.core.plugins import ARITHMETIC
from yuloh.core.strides import Ints, dense_strides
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
def _untake(low: ThreadLowering, node: Node, *, axis: int, size: int) -> Term | None:
    values, ids = node.inputs
    zeros = low.number(0, values.spec.dtype, node.outputs[0].spec.shape)
    return _scatter(low, node, zeros, values, [ids], axis, "add", None)


@RULES.on(put_at, checks=always)
def _put_at(low: ThreadLowering, node: Node, *, axis: int, combine: str, name: str) -> Term | None:
    x, values, *indices = node.inputs
    return _scatter(low, node, low.term(x), values, indices, axis, combine, name)


def _scatter(
    low: ThreadLowering,
    node: Node,
    start: Term,
    values: Var,
    indices: list[Var],
    axis: int,
    combine: str,
    name: str | None,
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
    if ARITHMETIC["repeatable"] and dtype.is_floating_point and combine in ("add", "multiply"):
        return load(_scatter_in_order(low, selection, start.to(wide), shape, given.to(wide), combine)).to(dtype)
    out = low.stored(start.to(wide), shape)
    view, at = selection.within(out)
    low.put(view, given.to(wide), at, terms.TRUE, combine=COMBINES[combine])
    return load(out).to(dtype)


def _scatter_in_order(
    low: ThreadLowering, selection: Selection, start: Term, shape: Ints, given: Term, combine: str
) -> View:
    """Threads share out the axes that are not indexed, so no two meet."""
    axis, stop = selection.axis, selection.stop
    before, after = math.prod(shape[:axis]), math.prod(shape[stop:])
    out, values, places = (
        low.stored(term, dims, tuple(range(len(dims))))
        for term, dims in (
            (start, shape),
            (given, selection.domain),
            (selection.shift(dense_strides(shape[axis:stop])), selection.chosen),
        )
    )

    def in_three(view: View) -> View:
        dims = (before, view.size // (before * after), after)
        return view.restrided(dims, dense_strides(dims))

    reads = [in_three(values), places.restrided((places.size,), (1,))]
    low.routine(_in_order, -(-before * after // THREADS), reads, [in_three(out)], (combine,))
    return out


def _in_order(k: ThreadKernel, values: Operand, places: Operand, out: Operand, combine: str) -> None:
    with each_element(k, out.shape[::2], (0, 1)) as (before, after), k.loop(0, places.shape[0]) as number:
        place, value = (before, places[number], after), values[before, number, after]
        out[place] = out[place] + value if combine == "add" else out[place] * value
