"""Gathering from, and scattering to, positions that tensors or masks select."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle.base.arguments import (
    Name,
    ShapeLike,
    Tensors,
    api,
    as_operand,
    in_place,
    require_tensor,
    size_of,
    sizes_of,
    write_to,
)
from paddle.tensor.random import refill
from yuloh.core import dtypes, mutation
from yuloh.core.errors import ArgumentError, DTypeError
from yuloh.core.promotion import number_dtype
from yuloh.core.sizes import Shape, provably_unequal
from yuloh.core.spec import Spec, broadcast_shapes, normalize_axis
from yuloh.core.tensor import Tensor
from yuloh.ops import creation, diagonals, indexing, movement, search, subscript
from yuloh.ops import elementwise as ew
from yuloh.ops.partial_writes import change_at


@api
def gather(
    x: Tensor, index: Any, axis: Any = None, name: Name = None, out: Tensor | None = None, *, dim: int | None = None
) -> Tensor:
    """The slices along `axis`, by default 0, that a vector names. `gather(x, dim, index)` is `take_along_axis`.

    >>> paddle.gather(paddle.to_tensor([5, 6, 7]), paddle.to_tensor([2, 0])).tolist()
    [7, 5]
    """
    if dim is not None:
        return take_along_axis(x, index, dim, False, out=out)
    if isinstance(index, int) and isinstance(axis, Tensor):
        return take_along_axis(x, axis, index, False, out=out)
    require_tensor("gather", "index", index)
    axis = normalize_axis("gather", 0 if axis is None else axis, len(x.dims))
    if index.ndim > 1 and index.dims[1:] != (1,):
        raise ValueError(f"gather: index must be a vector or a column, not {list(index.dims)}; see take_along_axis")
    return write_to(out, indexing.gather(x, movement.flat(index) if index.ndim else index, axis=axis))


@api
def gather_nd(x: Tensor, index: Tensor, name: Name = None) -> Tensor:
    """The parts of `x` at the coordinates that the last axis of `index` holds.

    >>> paddle.gather_nd(paddle.to_tensor([[1, 2], [3, 4]]), paddle.to_tensor([[1, 0], [0, 1]])).tolist()
    [3, 2]
    """
    return indexing.gather_nd(x, index)


@api
def index_select(x: Tensor, index: Any, axis: Any = 0, name: Name = None, *, out: Tensor | None = None) -> Tensor:
    """The slices along `axis` that a vector names. PyTorch's order, `(x, dim, index)`, works too.

    >>> paddle.index_select(paddle.to_tensor([[1, 2], [3, 4]]), paddle.to_tensor([1]), axis=1).tolist()
    [[2], [4]]
    """
    index, axis = (axis, index) if isinstance(index, int) else (index, axis)
    return write_to(out, indexing.index_select(x, index, axis=normalize_axis("index_select", axis, len(x.dims))))


@api
def index_sample(x: Tensor, index: Tensor) -> Tensor:
    """From each row of a matrix, the elements that the same row of `index` names.

    >>> paddle.index_sample(paddle.to_tensor([[1, 2], [3, 4]]), paddle.to_tensor([[1], [0]])).tolist()
    [[2], [3]]
    """
    if len(x.dims) != 2 or len(index.dims) != 2 or provably_unequal(x.dims[0], index.dims[0]):
        raise ValueError(f"index_sample: x {list(x.dims)} and index {list(index.dims)} must be equally tall matrices")
    return indexing.take_along_axis(x, index, axis=1)


def _broadcast_along(op: str, arr: Tensor, indices: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Broadcast `arr` and `indices` against each other on every axis but `axis`."""
    if len(arr.dims) != len(indices.dims):
        raise ValueError(f"{op}: arr {list(arr.dims)} and indices {list(indices.dims)} must have as many axes")
    if not arr.ndim:
        return arr, indices
    shape = broadcast_shapes(op, *[(*x.dims[:axis], 1, *x.dims[axis + 1 :]) for x in (arr, indices)])
    arr, indices = (movement.broadcast(x, (*shape[:axis], x.dims[axis], *shape[axis + 1 :])) for x in (arr, indices))
    return arr, indices


@api
def take_along_axis(
    arr: Tensor, indices: Tensor, axis: int, broadcast: bool = True, *, out: Tensor | None = None
) -> Tensor:
    """For each element of `indices`, the element of `arr` in the same place but at that position along `axis`.

    >>> paddle.take_along_axis(paddle.to_tensor([[1, 2], [3, 4]]), paddle.to_tensor([[1], [0]]), 1).tolist()
    [[2], [3]]
    """
    axis = normalize_axis("take_along_axis", axis, len(arr.dims))
    if broadcast:
        arr, indices = _broadcast_along("take_along_axis", arr, indices, axis)
    return write_to(out, indexing.take_along_axis(arr, indices, axis=axis))


@api
def take_along_dim(
    arr: Tensor, indices: Tensor, axis: int, broadcast: bool = True, *, out: Tensor | None = None
) -> Tensor:
    """`take_along_axis`.

    >>> paddle.take_along_dim(paddle.to_tensor([5, 6, 7]), paddle.to_tensor([2, 0]), 0).tolist()
    [7, 5]
    """
    return take_along_axis(arr, indices, axis, broadcast, out=out)


@api
def put_along_axis(
    arr: Tensor,
    indices: Tensor,
    values: Any,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
) -> Tensor:
    """`arr` with `values` where `take_along_axis` would read: assigned, or joined by add, mul, mean, amax or amin.

    >>> paddle.put_along_axis(paddle.zeros([2, 2]), paddle.to_tensor([[1], [0]]), 9.0, 1).tolist()
    [[0.0, 9.0], [9.0, 0.0]]
    """
    axis = normalize_axis("put_along_axis", axis, len(arr.dims))
    values = as_operand(values, arr.dtype)
    if not arr.ndim:
        flat = put_along_axis(*map(movement.flat, (arr, indices, values)), 0, reduce, include_self)
        return movement.reshape(flat, shape=())
    if broadcast:
        indices = _broadcast_along("put_along_axis", arr, indices, axis)[1]
    elif values.spec.size != 1:
        values = values[tuple(slice(size) for size in indices.dims)]
    attrs = {"axis": axis, "reduce": reduce, "include_self": bool(include_self)}
    return change_at(arr, [indices], axis, lambda x, at: indexing.put_along_axis(x, at, values, **attrs))


def _scatter_like_torch(input: Tensor, dim: int, index: Tensor, src: Any, reduce: str | None = None) -> Tensor:
    return put_along_axis(input, index, src, dim, reduce or "assign", broadcast=False)


@api
def scatter(
    x: Tensor,
    index: Any = None,
    updates: Any = None,
    overwrite: Any = True,
    name: Any = None,
    out: Tensor | None = None,
    *,
    dim: int | None = None,
    src: Any = None,
    value: Any = None,
    reduce: str | None = None,
) -> Tensor:
    """`x` with the rows `index` replaced by those of `updates`, or without `overwrite` by the sum of those that meet.

    PyTorch's `scatter(x, dim, index, src, reduce=None)` is `put_along_axis`.

    >>> paddle.scatter(paddle.zeros([3]), paddle.to_tensor([2, 0]), paddle.to_tensor([5.0, 6.0])).tolist()
    [6.0, 0.0, 5.0]
    """
    src = value if src is None else src
    if dim is not None:
        return write_to(out, _scatter_like_torch(x, dim, index, src, reduce))
    if isinstance(index, int) and isinstance(updates, Tensor):
        return write_to(out, _scatter_like_torch(x, index, updates, overwrite if src is None else src, reduce or name))
    if src is not None or reduce is not None:
        raise ValueError("scatter: src, value and reduce go with dim; to add the rows that meet, pass overwrite=False")
    return write_to(
        out, change_at(x, [index], 0, lambda x, at: indexing.scatter(x, at, updates, overwrite=bool(overwrite)))
    )


@api
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """`put_along_axis`, adding.

    >>> paddle.scatter_add(paddle.ones([2]), 0, paddle.to_tensor([1, 1]), paddle.to_tensor([5.0, 6.0])).tolist()
    [1.0, 12.0]
    """
    return _scatter_like_torch(input, dim, index, src, "add")


@api
def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """`put_along_axis`, joining by sum, prod, mean, amax or amin.

    >>> x = paddle.full([2], 2.0)
    >>> paddle.scatter_reduce(x, 0, paddle.to_tensor([1, 1]), paddle.to_tensor([5.0, 6.0]), "prod").tolist()
    [2.0, 60.0]
    """
    return put_along_axis(
        input, index, src, dim, {"sum": "add", "prod": "mul"}.get(reduce, reduce), include_self, False
    )


@api
def scatter_nd_add(x: Tensor, index: Tensor, updates: Tensor, name: Name = None) -> Tensor:
    """`x` with `updates` added where `gather_nd` would read.

    >>> paddle.scatter_nd_add(paddle.ones([2, 2]), paddle.to_tensor([[0, 1]]), paddle.to_tensor([5.0])).tolist()
    [[1.0, 6.0], [1.0, 1.0]]
    """
    return indexing.scatter_nd_add(x, index, updates)


@api
def scatter_nd(index: Tensor, updates: Tensor, shape: ShapeLike, name: Name = None) -> Tensor:
    """`scatter_nd_add` onto zeros of `shape`.

    >>> paddle.scatter_nd(paddle.to_tensor([[1], [1]]), paddle.to_tensor([5, 6]), [3]).tolist()
    [0, 11, 0]
    """
    return scatter_nd_add(creation.full(shape=sizes_of(shape), value=0, dtype=updates.dtype), index, updates)


def _put(op: str, x: Tensor, values: Tensor, indices: Sequence[Tensor], axis: int, combine: str) -> Tensor:
    return change_at(
        x, indices, axis, lambda x, *at: indexing.put_at(x, values, *at, axis=axis, combine=combine, name=op)
    )


@api(source="value")
def index_add(
    x: Tensor, index: Any, axis: Any, value: Tensor, alpha: float = 1, name: Name = None, *, out: Tensor | None = None
) -> Tensor:
    """`x` with `alpha * value` added to the slices that `index_select` would read.

    >>> paddle.index_add(paddle.zeros([3]), paddle.to_tensor([2, 2]), 0, paddle.ones([2])).tolist()
    [0.0, 0.0, 2.0]
    """
    index, axis = (axis, index) if isinstance(index, int) else (index, axis)
    axis = normalize_axis("index_add", axis, len(x.dims))
    if len(index.dims) != 1 or len(value.dims) != x.ndim or provably_unequal(value.dims[axis], index.dims[0]):
        raise ValueError(f"index_add: index {list(index.dims)} must be a vector as long as axis {axis} of {value.spec}")
    value = value if alpha == 1 else ew.to(value * alpha, value.dtype)
    return write_to(out, _put("index_add", x, value, [index], axis, "add"))


@api
def index_fill(x: Tensor, index: Any, axis: Any, value: Any, name: Name = None) -> Tensor:
    """`x` with `value` throughout the slices that `index_select` would read.

    >>> paddle.index_fill(paddle.zeros([2, 2]), paddle.to_tensor([1]), 1, 9).tolist()
    [[0.0, 9.0], [0.0, 9.0]]
    """
    index, axis = (axis, index) if isinstance(index, int) else (index, axis)
    axis, value = normalize_axis("index_fill", axis, len(x.dims)), as_operand(value, x.dtype)
    require_tensor("index_fill", "index", index)
    if value.ndim or index.ndim > 1:
        raise ArgumentError(f"index_fill: takes a vector and one value, not {index.spec} and {value.spec}")
    return _put("index_fill", x, value, [index], axis, "assign")


@api(values="value")
def index_put(x: Tensor, indices: Tensors, value: Tensor, accumulate: bool = False, name: Name = None) -> Tensor:
    """`x` with `value` assigned to `x[indices]`, or added there.

    >>> paddle.index_put(paddle.zeros([3]), [paddle.to_tensor([0, 2])], paddle.to_tensor([5.0, 6.0])).tolist()
    [5.0, 0.0, 6.0]
    """
    positions: list[Tensor] = []
    for index in indices:
        positions += movement.unbind(indexing.nonzero(index), axis=1) if index.dtype is dtypes.bool_ else [index]
    if not positions:
        return ew.assign(x)
    value = as_operand(value, x.dtype)
    if positions[0].dims == (0,):  # as in Paddle, values of any shape go nowhere, and so have a gradient of zeros
        value = movement.flat(value)[:0].sum(dtype=x.dtype)
    return _put("index_put", x, value, positions, 0, "add" if accumulate else "assign")


@api
def masked_select(x: Tensor, mask: Tensor, name: Name = None, *, out: Tensor | None = None) -> Tensor:
    """The elements at which `mask` holds, as a vector.

    >>> paddle.masked_select(paddle.arange(3), paddle.to_tensor([True, False, True])).tolist()
    [0, 2]
    """
    return write_to(out, indexing.masked_select(x, mask))


@api
def masked_fill(x: Tensor, mask: Tensor, value: Any, name: Name = None) -> Tensor:
    """`x` with `value` where `mask` holds.

    >>> paddle.masked_fill(paddle.arange(3), paddle.to_tensor([True, False, True]), 9).tolist()
    [9, 1, 9]
    """
    dtype = x.dtype
    return ew.where(mask, value if type(value) is float and dtype.is_inexact else as_operand(value, dtype), x)


@api(source="value")
def masked_scatter(x: Tensor, mask: Tensor, value: Tensor, name: Name = None) -> Tensor:
    """`x` with the elements of `value`, in order, where `mask` holds.

    >>> paddle.masked_scatter(paddle.zeros([3]), paddle.arange(3) != 1, paddle.to_tensor([5.0, 6.0])).tolist()
    [5.0, 0.0, 6.0]
    """
    if mask.dtype is not dtypes.bool_ or x.dtype is not value.dtype:
        raise DTypeError(f"masked_scatter: mask {mask.spec} must be bool, and value {value.spec} like x {x.spec}")
    x = movement.broadcast(x, broadcast_shapes("masked_scatter", x.dims, mask.dims))
    positions = indexing.true_positions(movement.broadcast(mask, x.dims))
    order = creation.iota(size=positions.dims[0], dtype=dtypes.int64)
    taken = indexing.take_at(movement.flat(value), order, axis=0, name="masked_scatter, whose value is too short")
    flat = indexing.put_at(movement.flat(x), taken, positions, axis=0, combine="assign", name="masked_scatter")
    return movement.reshape(flat, shape=x.dims)


@api
def repeat_interleave(
    x: Tensor, repeats: Any, axis: int | None = None, name: Name = None, *, output_size: int | None = None
) -> Tensor:
    """Each slice along `axis`, or each element, repeated in place: `repeats` times, or as often as a vector says.

    >>> paddle.repeat_interleave(paddle.to_tensor([5, 6]), paddle.to_tensor([1, 2])).tolist()
    [5, 6, 6]
    """
    x, axis = (
        (movement.flat(x), 0) if axis is None or not x.dims else (x, normalize_axis("repeat_interleave", axis, x.ndim))
    )
    before, size, after = x.dims[:axis], x.dims[axis], x.dims[axis + 1 :]
    if isinstance(repeats, Tensor) and repeats.spec.size != 1:
        if repeats.ndim != 1 or provably_unequal(repeats.dims[0], size):
            raise ValueError(f"repeat_interleave: repeats {list(repeats.dims)} must be a vector of {size} counts")
        out = indexing.take_at(x, search.repeated_positions(repeats), axis=axis, name="repeat_interleave")
    else:
        out = movement.repeat_slices(x, axis=axis, count=size_of(repeats))
    return out if output_size is None else movement.reshape(out, shape=(*before, output_size, *after))


def slice_bounds(op: str, x: Tensor, axes: Any, starts: Any, ends: Any, strides: Any) -> dict[str, Shape]:
    """The attributes of `strided_slice`, from Paddle's arguments."""
    given = {"axes": axes, "starts": starts, "ends": ends, "strides": strides}
    if not all(isinstance(value, (list, tuple, Tensor)) or getattr(value, "ndim", 0) for value in given.values()):
        raise DTypeError(f"{op}: takes lists, tuples or tensors, not {given}")
    bounds = {name: sizes_of(value) for name, value in given.items()}
    if not x.dims or len(set(map(len, bounds.values()))) > 1:
        raise ArgumentError(f"{op}: {bounds} must be equally long, and name axes of {list(x.dims)}")
    return bounds | {"axes": tuple(normalize_axis(op, axis, x.ndim) for axis in bounds["axes"])}


@api
def slice_scatter(
    x: Tensor, value: Tensor, axes: Sequence[int], starts: Any, ends: Any, strides: Any, name: Name = None
) -> Tensor:
    """`x` with `value` where `strided_slice` would read.

    >>> paddle.slice_scatter(paddle.zeros([4]), paddle.ones([2]), [0], [0], [4], [2]).tolist()
    [1.0, 0.0, 1.0, 0.0]
    """
    bounds = slice_bounds("slice_scatter", x, axes, starts, ends, strides)
    return indexing.set_slice(x, ew.to(value, x.dtype), **bounds)


@api(src="values")
def select_scatter(x: Tensor, values: Tensor, axis: int, index: int, name: Name = None) -> Tensor:
    """`x` with `values` at position `index` of `axis`.

    >>> paddle.select_scatter(paddle.zeros([2, 2]), paddle.ones([2]), 1, 0).tolist()
    [[1.0, 0.0], [1.0, 0.0]]
    """
    where = (slice(None),) * normalize_axis("select_scatter", axis, len(x.dims)) + (index,)
    if len(values.dims) != x.ndim - 1 or any(map(provably_unequal, values.dims, x[where].dims)):
        raise RuntimeError(f"select_scatter: values must have shape {list(x[where].dims)}, not {list(values.dims)}")
    out = ew.assign(x)
    subscript.setitem(out, where, values)
    return out


@api(src="y", dim1="axis1", dim2="axis2")
def diagonal_scatter(
    x: Tensor, y: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: Name = None
) -> Tensor:
    """`x` with `y` where `diagonal` would read.

    >>> paddle.diagonal_scatter(paddle.zeros([2, 2]), paddle.to_tensor([5.0, 6.0])).tolist()
    [[5.0, 0.0], [0.0, 6.0]]
    """
    axis1, axis2 = diagonals.plane("diagonal_scatter", len(x.dims), axis1, axis2)
    wanted = diagonals.diagonal.infer(x.spec, offset=offset, axis1=axis1, axis2=axis2)
    if provably_unequal(y.spec.size, wanted.size):
        raise ArgumentError(f"diagonal_scatter: y must have shape {list(wanted.shape)}, not {list(y.dims)}")
    return diagonals.set_diagonal(
        x, movement.reshape(ew.to(y, x.dtype), shape=wanted.shape), offset=offset, axis1=axis1, axis2=axis2
    )


@api
def fill_diagonal_tensor(
    x: Tensor, y: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1, name: Name = None
) -> Tensor:
    """`diagonal_scatter`.

    >>> paddle.zeros([2, 2]).fill_diagonal_tensor(paddle.to_tensor([5.0, 6.0])).tolist()
    [[5.0, 0.0], [0.0, 6.0]]
    """
    return diagonal_scatter(x, y, offset, dim1, dim2)


def diagonal_mask(x: Tensor, offset: int, wrap: bool) -> Tensor:
    first, *middle, last = (indexing.positions_along(x.dims, axis) for axis in range(x.ndim))
    first = first % (x.dims[1] + 1) if wrap and not middle else first
    on = ew.equal(last, first + offset) & (first < x.dims[1])
    for positions in middle:
        on = on & ew.equal(positions, first)
    return on


@api(fill_value="value")
def fill_diagonal_(x: Tensor, value: float, offset: int = 0, wrap: bool = False, name: Name = None) -> Tensor:
    """Write `value` along the diagonal. With `wrap`, that of a tall matrix starts again after an empty row.

    >>> paddle.zeros([2, 2]).fill_diagonal_(9).tolist()
    [[9.0, 0.0], [0.0, 9.0]]
    """
    if len(x.dims) < 2 or (x.ndim > 2 and len(set(x.dims)) > 1):
        raise ArgumentError(f"fill_diagonal_: x must be a matrix or have equal sizes, not shape {list(x.dims)}")
    on = diagonal_mask(x, offset, wrap)
    return mutation.in_place("fill_diagonal_", x, lambda x: masked_fill(x, on, value))


@api
def fill_(x: Tensor, value: Any) -> Tensor:
    """Write a number to every element.

    >>> paddle.zeros([2]).fill_(3).tolist()
    [3.0, 3.0]
    """
    if number_dtype(value) is None and not (isinstance(value, Tensor) and value.spec.size == 1):
        raise DTypeError(f"fill_: value must be a number, not {type(value).__name__}")
    if isinstance(value, Tensor):
        return refill(x, movement.expand(movement.reshape(value, shape=()), shape=x.dims))
    return refill(x, creation.filled(Spec(x.dims, x.dtype), value))


@api
def zero_(x: Tensor) -> Tensor:
    """Write 0 to every element.

    >>> paddle.ones([2]).zero_().tolist()
    [0.0, 0.0]
    """
    return fill_(x, 0)


put_along_axis_ = in_place(put_along_axis, in_part=True)
scatter_ = in_place(scatter, in_part=True)
scatter_add_ = in_place(scatter_add, in_part=True)
index_add_ = in_place(index_add, in_part=True)
index_fill_ = in_place(index_fill, in_part=True)
index_put_ = in_place(index_put, in_part=True)
masked_fill_ = in_place(masked_fill)
masked_scatter_ = in_place(masked_scatter)
fill_diagonal_tensor_ = in_place(fill_diagonal_tensor)
