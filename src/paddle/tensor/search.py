"""Finding, sorting and choosing elements."""

from __future__ import annotations

from typing import Any, NamedTuple

from paddle._lazy import lazy_attributes
from paddle.base.arguments import (
    DTypeLike,
    Name,
    api,
    one_of,
    overwrite,
    require_bool,
    require_tensor,
    size_of,
    write_to,
)
from paddle.tensor.reduction import index_dtype
from yuloh.core import dtypes
from yuloh.core.errors import ArgumentError
from yuloh.core.op import Op
from yuloh.core.sizes import numel, provably_less
from yuloh.core.spec import normalize_axis
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import indexing, movement, random, scan, search
from yuloh.ops.creation import filled
from yuloh.ops.nucleus import nucleus_sample

__getattr__ = lazy_attributes(__name__, {"paddle.tensor.indexed": "index_sample index_select masked_select"})


class TopKRetType(NamedTuple):
    values: Tensor
    indices: Tensor


def _position(op: Op, x: Tensor, axis: Any, keepdim: bool, dtype: DTypeLike) -> Tensor:
    dtype = index_dtype(op.name, dtype)
    if axis is not None:
        return op(x, axis=normalize_axis(op.name, axis, len(x.dims)), keepdims=bool(keepdim), dtype=dtype)
    found = op(movement.flat(x), axis=0, keepdims=False, dtype=dtype)
    return movement.reshape(found, shape=(1,) * x.ndim) if keepdim else found


@api
def argmax(x: Tensor, axis: Any = None, keepdim: bool = False, dtype: DTypeLike = "int64", name: Name = None) -> Tensor:
    """The first position of the largest element along `axis`, or in row-major order.

    >>> paddle.to_tensor([[1, 9], [7, 2]]).argmax(axis=1).tolist()
    [1, 0]
    """
    return _position(search.argmax, x, axis, keepdim, dtype)


@api
def argmin(x: Tensor, axis: Any = None, keepdim: bool = False, dtype: DTypeLike = "int64", name: Name = None) -> Tensor:
    """The first position of the smallest element along `axis`, or in row-major order.

    >>> paddle.argmin(paddle.to_tensor([3, 1, 2])).item()
    1
    """
    return _position(search.argmin, x, axis, keepdim, dtype)


@api
def argsort(x: Tensor, axis: int = -1, descending: bool = False, stable: bool = False, name: Name = None) -> Tensor:
    """The positions that sort `axis`. Ties always keep their order, and NaN counts as largest.

    >>> paddle.argsort(paddle.to_tensor([3, 1, 2])).tolist()
    [1, 2, 0]
    """
    return search.sort_order(x, axis=normalize_axis("argsort", axis, len(x.dims)), descending=bool(descending))


@api
def sort(x: Tensor, axis: int = -1, descending: bool = False, stable: bool = False, name: Name = None) -> Tensor:
    """The values in the order of `argsort`.

    >>> paddle.sort(paddle.to_tensor([3, 1, 2]), descending=True).tolist()
    [3, 2, 1]
    """
    return search.argsort(x, axis=normalize_axis("sort", axis, len(x.dims)), descending=bool(descending))[0]


@api
def msort(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`sort` along axis 0.

    >>> paddle.msort(paddle.to_tensor([[3, 0], [1, 2]])).tolist()
    [[1, 0], [3, 2]]
    """
    return write_to(out, sort(input, 0))


@api
def topk(
    x: Tensor,
    k: Any,
    axis: int | None = None,
    largest: bool = True,
    sorted: bool = True,
    name: Name = None,
    *,
    out: Any = None,
) -> TopKRetType:
    """The `k` largest or smallest elements along `axis`, by default the last, and their positions; always sorted.

    >>> [part.tolist() for part in paddle.topk(paddle.to_tensor([3, 1, 5]), 2)]
    [[5, 3], [2, 0]]
    """
    axis = normalize_axis("topk", -1 if axis is None else axis, len(x.dims))
    return write_to(out, TopKRetType(*search.topk(x, k=size_of(k), axis=axis, largest=bool(largest))))


def chosen(x: Tensor, positions: Tensor, axis: int, keepdim: bool) -> tuple[Tensor, ...]:
    """The element at one position of each line along `axis`, with that position."""
    parts = indexing.take_along_axis(x, positions, axis=axis), positions
    return tuple(part if keepdim or not x.ndim else movement.squeeze(part, axis=(axis,)) for part in parts)


@api
def kthvalue(
    x: Tensor, k: int, axis: int | None = None, keepdim: bool = False, name: Name = None
) -> tuple[Tensor, ...]:
    """The `k`th smallest element, counted from 1, along `axis`, by default the last, and its position.

    >>> [part.item() for part in paddle.kthvalue(paddle.to_tensor([3, 1, 5]), 2)]
    [3, 0]
    """
    axis, k = normalize_axis("kthvalue", -1 if axis is None else axis, len(x.dims)), size_of(k)
    if k < 1 or provably_less(x.dims[axis] if x.ndim else 1, k):
        raise ArgumentError(f"kthvalue: k={k} must be from 1 to the size of axis {axis} of {list(x.dims)}")
    order = search.top_order(x, k=k, axis=axis, largest=False)
    return chosen(x, movement.narrow(order, axis, k - 1, 1) if x.ndim else order, axis, keepdim)


@api
def mode(x: Tensor, axis: int = -1, keepdim: bool = False, name: Name = None) -> tuple[Tensor, ...]:
    """The commonest element along `axis`, the smallest if several are, and its last position.

    >>> [part.item() for part in paddle.mode(paddle.to_tensor([7, 1, 7]))]
    [7, 2]
    """
    axis = normalize_axis("mode", axis, len(x.dims))
    values, order = search.argsort(x, axis=axis, descending=False)
    if x.ndim:
        places = indexing.positions_along(x.dims, axis)
        starts = ew.where(ew.not_equal(values, scan.shifted(values, axis, 0)), places, 0)
        starts = indexing.take_along_axis(starts, scan.running_extreme(starts, axis=axis, largest=True), axis=axis)
        longest = search.argmax(places - starts, axis=axis, keepdims=True, dtype=dtypes.int64)
        order = indexing.take_along_axis(order, longest, axis=axis)
    return chosen(x, order, axis, keepdim)


@api
def nonzero(x: Tensor, as_tuple: bool = False, *, out: Tensor | None = None) -> Any:
    """A row of coordinates for each element that is not zero, or with `as_tuple` a vector for each axis.

    >>> paddle.nonzero(paddle.to_tensor([[0, 5], [7, 0]])).tolist()
    [[0, 1], [1, 0]]
    """
    if as_tuple:
        found = indexing.nonzero(x if x.dims else movement.flat(x))
        return tuple([found[:, axis] for axis in range(found.dims[1])])
    return write_to(out, indexing.nonzero(x))


@api
def argwhere(input: Tensor) -> Tensor:
    """`nonzero`.

    >>> paddle.argwhere(paddle.to_tensor([0, 5, 7])).tolist()
    [[1], [2]]
    """
    return nonzero(input)


@api
def where(condition: Tensor, x: Any = None, y: Any = None, name: Name = None, *, out: Tensor | None = None) -> Any:
    """`x` where `condition` holds, and `y` elsewhere. With neither, `nonzero(condition, as_tuple=True)`.

    >>> paddle.where(paddle.arange(3) > 0, 5, -1).tolist()
    [-1, 5, 5]
    """
    require_tensor("where", "condition", condition)
    if x is None and y is None:
        return nonzero(condition, as_tuple=True)
    return write_to(out, ew.where(condition, x, y))


@api
def where_(condition: Tensor, x: Any = None, y: Any = None, name: Name = None) -> Tensor:
    """`where`, written to `x`, which is returned."""
    require_tensor("where_", "x", x)
    require_tensor("where_", "y", y)
    indexing.check_fits("where_", where(condition, x, y).dims, x.dims)
    return overwrite("where_", x, lambda x: where(condition, x, y))


@api(input="values")
def searchsorted(
    sorted_sequence: Tensor,
    values: Tensor,
    out_int32: bool = False,
    right: bool = False,
    name: Name = None,
    *,
    side: str | None = None,
    out: Tensor | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each value would go in the last axis of the sequence: before its equals, or with `right` after them.

    >>> paddle.searchsorted(paddle.to_tensor([1, 3, 5]), paddle.to_tensor([3, 6])).tolist()
    [1, 3]
    """
    right = bool(right) or one_of("searchsorted", "side", side, (None, "left", "right")) == "right"
    if sorter is not None:
        sorted_sequence = indexing.take_along_axis(sorted_sequence, sorter, axis=sorter.ndim - 1)
    dtype = dtypes.int32 if out_int32 else dtypes.int64
    return write_to(out, search.searchsorted(sorted_sequence, values, right=right, dtype=dtype))


@api(boundaries="sorted_sequence")
def bucketize(
    x: Tensor,
    sorted_sequence: Tensor,
    out_int32: bool = False,
    right: bool = False,
    name: Name = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`searchsorted` in one vector of boundaries.

    >>> paddle.bucketize(paddle.to_tensor([3, 6]), paddle.to_tensor([1, 3, 5]), right=True).tolist()
    [2, 3]
    """
    if len(sorted_sequence.dims) != 1:
        raise ValueError(f"bucketize: sorted_sequence must be a vector, not of shape {list(sorted_sequence.dims)}")
    return searchsorted(sorted_sequence, x, out_int32, right, out=out)


def _distinct(op: str, x: Tensor, axis: Any, dtype: DTypeLike, wanted: tuple[bool, bool, bool]) -> Any:
    for want in wanted:
        require_bool(op, "each return_ option", want)  # a number here was meant as `axis`
    x, axis = (movement.flat(x), 0) if axis is None or not x.dims else (x, normalize_axis(op, axis, x.ndim))
    slices = movement.move_axis(x, axis, 0)
    rows = movement.reshape(slices, shape=(slices.dims[0], numel(slices.dims[1:])))
    found = search.distinct_rows(rows, consecutive=op != "unique")
    dtype = index_dtype(op, dtype)
    extras = [ew.to(part, dtype) for part, want in zip(found, wanted) if want]
    values = indexing.take_at(x, found[0], axis=axis, name=op)
    return (values, *extras) if extras else values


@api
def unique(
    x: Tensor,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DTypeLike = "int64",
    sorted: bool = True,
    name: Name = None,
) -> Any:
    """The distinct elements, or slices along `axis`, always sorted.

    On request, also where each first comes, which of them each element is, and how often each comes.

    >>> [part.tolist() for part in paddle.unique(paddle.to_tensor([7, 1, 7]), return_counts=True)]
    [[1, 7], [1, 2]]
    """
    return _distinct("unique", x, axis, dtype, (return_index, return_inverse, return_counts))


@api
def unique_consecutive(
    x: Tensor,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DTypeLike = "int64",
    name: Name = None,
) -> Any:
    """Like `unique`, but only neighbours that are equal are merged.

    >>> paddle.unique_consecutive(paddle.to_tensor([7, 7, 1, 7])).tolist()
    [7, 1, 7]
    """
    return _distinct("unique_consecutive", x, axis, dtype, (False, return_inverse, return_counts))


@api
def top_p_sampling(
    x: Tensor,
    ps: Tensor,
    threshold: Tensor | None = None,
    topp_seed: Tensor | None = None,
    seed: int = -1,
    k: int = 0,
    mode: str = "truncated",
    return_top: bool = False,
    name: Name = None,
) -> tuple[Tensor, ...]:
    """From each row of probabilities, draw among the likeliest that add up to `ps`: a column of them, and their ids.

    Those under `threshold` are left out as well. With `return_top`, the `k` likeliest and their ids follow.

    >>> paddle.tensor.top_p_sampling(paddle.to_tensor([[0.1, 0.8, 0.1]]), paddle.to_tensor([0.5]))[1].tolist()
    [[1]]
    """
    one_of("top_p_sampling", "mode", mode, ("truncated", "non-truncated"))
    if topp_seed is not None:
        raise NotImplementedError("top_p_sampling: a seed for each row is not supported; pass `seed`")
    least = filled(ps, 0) if threshold is None else threshold
    columns = [each.reshape([-1, 1]) for each in (ps, least)]
    found = chosen(x, random.draw(nucleus_sample, x, *columns, seed=max(seed, 0)), 1, True)
    return (*found, *search.topk(x, k=k, axis=1, largest=True)) if return_top else found
