"""The engine's own primitives in terms of ops that other formats have."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from yuloh.core import dtypes
from yuloh.core.op import Op
from yuloh.core.sizes import Shape, is_known, numel
from yuloh.core.spec import broadcast_shapes
from yuloh.core.tensor import Tensor
from yuloh.graph.control_flow import loop
from yuloh.graph.control_ops import require
from yuloh.ops import elementwise as ew
from yuloh.ops import indexing, loss, nucleus, random, reduce, sequence
from yuloh.ops import movement as mv
from yuloh.ops.creation import from_sizes, full, iota
from yuloh.ops.diagonals import as_strided, diagonal, set_diagonal, unfold
from yuloh.ops.dropout import keep_mask
from yuloh.ops.lookup import checked_ids, take, untake
from yuloh.ops.math import gammainc, gammaincc, gcd, lcm
from yuloh.ops.pool import max_pool, repeat_pixels, sum_pool
from yuloh.ops.scan import cumsum
from yuloh.ops.search import argsort, distinct_rows, searchsorted, sort_order, top_order, topk
from yuloh.ops.unpool import last_of_equals
from yuloh.ops.weighting import mended

LOWERINGS: dict[Op, Callable[..., Any]] = {
    ew.detach: ew.assign,
    ew.negative: lambda x: x * -1,
    ew.trunc: lambda x: ew.sign(x) * ew.floor(ew.abs(x)),
    ew.not_equal: lambda x, y: ew.logical_not(ew.equal(x, y)),
    ew.isfinite: lambda x: ew.logical_not(ew.logical_or(ew.isnan(x), ew.isinf(x))),
    checked_ids: lambda ids, size, ignored, name: ew.cast(
        ids if ignored is None else ew.where(ew.equal(ids, ignored), -1, ids), dtype=dtypes.int64
    ),
    keep_mask: lambda key, shape, p: random.uniform(key, shape=shape, min=0, max=1, dtype=dtypes.float32) >= p,
    nucleus.nucleus_sample: nucleus.by_sorting,
    mended: lambda product, weights, rows: ew.assign(product),  # see `wholes`
    sort_order: lambda x, axis, descending: argsort(x, axis=axis, descending=descending)[1],
    top_order: lambda x, k, axis, largest: topk(x, k=k, axis=axis, largest=largest)[1],
    mv.unslice: lambda x, shape, **bounds: indexing.set_slice(full(shape=shape, value=0, dtype=x.dtype), x, **bounds),
}


def flat_positions(x: Tensor, indices: tuple[Tensor, ...], axis: int) -> tuple[Tensor, Tensor]:
    """`x` with its indexed axes as one, and the positions along that."""
    stop, flat = axis + len(indices), None
    for size, index in zip(x.dims[axis:stop], indices, strict=True):
        index = ew.to(index, dtypes.int64)
        index = ew.where(index < 0, index + size, index)
        flat = index if flat is None else flat * size + index
    assert flat is not None
    return mv.reshape(x, shape=(*x.dims[:axis], numel(x.dims[axis:stop]), *x.dims[stop:])), flat


def _take_at(x: Tensor, *indices: Tensor, axis: int, name: str) -> Tensor:
    return take(*flat_positions(x, indices, axis), axis=axis)


def put_rows(x: Tensor, values: Tensor, indices: tuple[Tensor, ...], axis: int) -> tuple[Tensor, Tensor, Tensor]:
    """The operands of `put_at` as a table, a column of its row numbers, and the rows to put there."""
    table, flat = flat_positions(x, indices, axis)
    before, after, count = table.dims[:axis], table.dims[axis + 1 :], flat._spec.size
    chosen = broadcast_shapes("put_at", *[index.dims for index in indices])
    rows = mv.reshape(mv.broadcast(values, before + chosen + after), shape=(*before, count, *after))
    return mv.move_axis(table, axis, 0), mv.reshape(flat, shape=(count, 1)), mv.move_axis(rows, axis, 0)


def _repeat_pixels(x: Tensor, *, factors: Shape) -> Tensor:
    pairs = list(zip(x.dims, (1, 1, *factors), strict=True))
    spread = mv.reshape(x, shape=tuple(part for size, _ in pairs for part in (size, 1)))
    return mv.reshape(mv.expand(spread, shape=sum(pairs, ())), shape=tuple(size * n for size, n in pairs))


def _pad_by_joining(x: Tensor, *, paddings: mv.Pads, pad_value: float) -> Tensor:
    for axis, widths in enumerate(paddings):
        if not is_known(*widths) or any(widths):
            shapes = [(*x.dims[:axis], width, *x.dims[axis + 1 :]) for width in widths]
            before, after = (full(shape=shape, value=pad_value, dtype=x.dtype) for shape in shapes)
            x = mv.concat(before, x, after, axis=axis)
    return x


def _on_diagonal(x: Tensor, *, offset: int, axis1: int, axis2: int) -> tuple[Tensor, Tensor, Tensor, Shape]:
    """`x` with its matrices last, the rows and columns of their diagonal, and the permutation that this took."""
    perm = (*[axis for axis in range(x.ndim) if axis not in (axis1, axis2)], axis1, axis2)
    steps = iota(size=diagonal.infer(x._spec, offset=offset, axis1=axis1, axis2=axis2).shape[-1], dtype=dtypes.int64)
    return mv.transpose(x, perm=perm), steps + max(-offset, 0), steps + max(offset, 0), perm


def _set_diagonal(x: Tensor, values: Tensor, **where: int) -> Tensor:
    moved, rows, columns, perm = _on_diagonal(x, **where)
    put = indexing.put_at(moved, values, rows, columns, axis=x.ndim - 2, combine="assign", name="diagonal")
    return mv.transpose(put, perm=tuple(map(perm.index, range(x.ndim))))


def _windows(x: Tensor, *, axis: int, size: int, step: int) -> Tensor:
    starts = indexing.positions_along(((x.dims[axis] - size) // step + 1, size), 0) * step
    return mv.move_axis(take(x, starts + iota(size=size, dtype=dtypes.int64), axis=axis), axis + 1, -1)


def _strided(x: Tensor, *, shape: Shape, stride: Shape, offset: int) -> Tensor:
    steps = (indexing.positions_along(shape, axis) * step for axis, step in enumerate(stride))
    return take(x, sum(steps, full(shape=shape, value=offset, dtype=dtypes.int64)), axis=0)


def _untake(values: Tensor, ids: Tensor, *, axis: int, size: Any) -> Tensor:
    zeros = full(shape=(*values.dims[:axis], size, *values.dims[axis + ids.ndim :]), value=0, dtype=values.dtype)
    return indexing.put_at(zeros, values, ids, axis=axis, combine="add", name="take")


def _last_of_equals(ids: Tensor) -> Tensor:
    flat = mv.reshape(ids, shape=(ids._spec.size,))
    places = iota(size=ids._spec.size, dtype=dtypes.int64)
    ranked, order = argsort(flat * ids._spec.size + places, axis=0, descending=False)
    ranked = ew.floor_divide(ranked, ids._spec.size)
    following = mv.concat(ranked[1:], full(shape=(1,), value=-1, dtype=ranked.dtype), axis=0)
    is_last = take(
        ew.to(ew.not_equal(ranked, following), dtypes.int64), argsort(order, axis=0, descending=False)[1], axis=0
    )
    return mv.reshape(is_last > 0, shape=ids.dims)


def _row_places(lengths: Tensor, *, rows: Any) -> tuple[Tensor, Tensor]:
    """A row's sequence is the number of those that have ended by then."""
    ends, places = cumsum(lengths, axis=0, exclusive=False, reverse=False), iota(size=rows, dtype=dtypes.int64)
    owners = searchsorted(ends, places, right=True, dtype=dtypes.int64)
    total = reduce.sum(lengths, axis=(0,), keepdim=False)
    require(ew.equal(total, from_sizes(sizes=(rows,), shape=())), "the sequences' lengths do not make up the rows")
    return owners, places - take(ends - lengths, owners, axis=0)


def _sum_to(x: Tensor, *, shape: Shape) -> Tensor:
    """Two open sizes may turn out equal, so that nothing is summed along their axis."""
    padded = (1,) * (x.ndim - len(shape)) + shape
    axes = reduce.broadcast_axes(x.dims, shape)
    x = reduce.sum(x, axis=tuple(axis for axis in axes if padded[axis] == 1), keepdim=True)
    for axis in [axis for axis in axes if padded[axis] != 1]:
        is_summed = ew.equal(from_sizes(sizes=(padded[axis],), shape=()), 1)
        total = ew.to(reduce.sum(x, axis=(axis,), keepdim=True), x.dtype)
        x = ew.where(is_summed, total, mv.narrow(x, axis, 0, padded[axis]))
    return mv.reshape(x, shape=shape)


def _runs(x: Tensor, *, consecutive: bool) -> tuple[Tensor, ...]:
    """Every format has an op for the rows that are distinct wherever they stand."""
    assert consecutive
    places = iota(size=x.dims[0], dtype=dtypes.int64)
    differs = reduce.any_(ew.not_equal(x, take(x, ew.maximum(places - 1, 0), axis=0)), axis=(1,), keepdim=False)
    is_first = differs | ew.equal(places, 0)
    starts = indexing.nonzero(is_first)[:, 0]
    ends = mv.concat(starts, from_sizes(sizes=x.dims[:1], shape=(1,)), axis=0)[1:]
    return starts, cumsum(ew.to(is_first, dtypes.int64), axis=0, exclusive=False, reverse=False) - 1, ends - starts


def _gcd(x: Tensor, y: Tensor) -> Tensor:
    def is_unfinished(rest: Tensor) -> Tensor:
        return reduce.any_(ew.not_equal(rest, 0), axis=tuple(range(rest.ndim)), keepdim=False)

    def step(pair: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        larger, smaller = pair
        is_done = ew.equal(smaller, 0)
        rest = larger % ew.where(is_done, 1, smaller)
        return is_unfinished(rest), [ew.where(is_done, larger, smaller), rest]

    pair = [mv.broadcast(ew.abs(each), broadcast_shapes("gcd", x.dims, y.dims)) for each in (x, y)]
    return loop(is_unfinished(pair[1]), step, pair)[0]  # type: ignore[no-any-return]


def _along_a_line(op: Op) -> Callable[..., Tensor]:
    """A pooling of one axis, as that of an image of one row."""

    def pool(x: Tensor, *, window: Shape, strides: Shape, pads: mv.Pads) -> Tensor:
        if len(window) != 1:
            raise NotImplementedError(f"{op.name} over {len(window)} axes cannot be exported")
        row = op(mv.unsqueeze(x, axis=(2,)), window=(1, *window), strides=(1, *strides), pads=((0, 0), *pads))
        return mv.squeeze(row, axis=(2,))

    return pool


def _required(x: Tensor, condition: Tensor, *, message: str) -> Tensor:
    require(condition, message)
    return ew.assign(x)


LOWERINGS |= {
    sequence.row_places: _row_places,
    loss.require: _required,
    reduce.sum_to: _sum_to,
    distinct_rows: _runs,
    gcd: _gcd,
    lcm: lambda x, y: ew.abs(x) // ew.maximum(gcd(x, y), 1) * ew.abs(y),
    gammainc: lambda x, y: ew.to(1 - gammaincc(ew.to(x, dtypes.float64), ew.to(y, dtypes.float64)), x.dtype),
    max_pool: _along_a_line(max_pool),
    sum_pool: _along_a_line(sum_pool),
    indexing.take_at: _take_at,
    untake: _untake,
    last_of_equals: _last_of_equals,
    repeat_pixels: _repeat_pixels,
    mv.pad: _pad_by_joining,
    diagonal: lambda x, **where: _take_at(*_on_diagonal(x, **where)[:3], axis=x.ndim - 2, name="diagonal"),
    set_diagonal: _set_diagonal,
    unfold: _windows,
    as_strided: _strided,
}
