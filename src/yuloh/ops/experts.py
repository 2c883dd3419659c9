"""Routing tokens to a mixture of experts, and back. Generated code moves each row once."""

from __future__ import annotations

from yuloh.core import dtypes
from yuloh.core.op import composite
from yuloh.core.sizes import Dim, provably_less
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import reduce
from yuloh.ops.creation import full, iota
from yuloh.ops.indexing import put_at, take_at
from yuloh.ops.lookup import matches
from yuloh.ops.matmul import swapped
from yuloh.ops.movement import narrow, pad, reshape, unsqueeze
from yuloh.ops.scan import cumsum


def by_row(values: Tensor, rows: Tensor, total: Dim, fill: float) -> Tensor:
    """A vector with `values` at `rows`, and `fill` elsewhere. A row of -1 is none."""
    spare = full(shape=(total + 1,), value=fill, dtype=values.dtype)
    return narrow(put_at(spare, values, rows, axis=0, combine="assign", name="routing"), 0, 0, total)


def _running(x: Tensor, exclusive: bool) -> Tensor:
    return cumsum(x, axis=0, exclusive=exclusive, reverse=False)


@composite()
def queue_at_experts(chosen: Tensor, *, experts: Dim, capacity: int, padded: bool) -> tuple[Tensor, ...]:
    """Give the choices [tokens, k] rows by expert, first choices first, and `capacity` at most to each expert.

    Returns each choice's row [k, tokens], or -1; each row's token, or -1; and the running total of choices by expert.
    With `padded` each expert has `capacity` rows, and the total counts the choices that were dropped too.
    """
    tokens, k = chosen.dims
    hits = ew.to(matches(reshape(swapped(chosen), shape=(k * tokens, 1)), experts, 1), dtypes.int32)
    demand = reduce.sum(hits, axis=(0,), keepdim=False)
    counts = demand if padded else ew.minimum(demand, capacity)
    starts = iota(size=experts, dtype=dtypes.int64) * capacity if padded else _running(counts, True)
    ahead = _running(hits, True)
    places = ew.where((hits > 0) & (ahead < capacity), starts + ahead, -1)
    rows = reshape(reduce.max(places, axis=(1,), keepdim=False), shape=(k, tokens))
    sources = by_row(iota(size=tokens, dtype=dtypes.int64), rows, experts * capacity if padded else tokens * k, -1)
    return rows, ew.assign(sources), _running(counts, False)


@composite()
def routed_rows(x: Tensor, rows: Tensor) -> Tensor:
    """The rows of `x`, and zeros where a row is negative."""
    table = x if provably_less(0, x.dims[0]) else pad(x, paddings=((0, 1), *[(0, 0)] * (x.ndim - 1)), pad_value=0)
    taken = take_at(table, ew.maximum(rows, 0), axis=0, name="routing")
    return ew.to(ew.where(reshape(rows >= 0, shape=(*rows.dims, *[1] * (x.ndim - 1))), taken, 0), x.dtype)


@composite()
def combined_rows(x: Tensor, weights: Tensor, rows: Tensor) -> Tensor:
    """For each token, the weighted sum of its `routed_rows`. `weights` and `rows` are [tokens, k]."""
    taken = ew.widened(routed_rows(x, rows))
    return ew.to(
        reduce.sum(taken * unsqueeze(ew.to(weights, taken.dtype), axis=(2,)), axis=(1,), keepdim=False), x.dtype
    )
