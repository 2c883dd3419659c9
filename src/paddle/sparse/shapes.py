"""Moving entries to other coordinates. Each result has the format of its argument."""

from __future__ import annotations

from collections.abc import Sequence

import paddle
from paddle.base.arguments import Axes, DTypeLike, Name, ShapeLike, api, sizes_of
from paddle.sparse._entries import coordinates_of, take
from paddle.sparse.tensor import SparseTensor, require_sparse
from yuloh.core.sizes import Shape, is_negative, maximum, numel, provably_unequal
from yuloh.core.spec import normalize_axes, normalize_axis
from yuloh.core.tensor import Tensor
from yuloh.ops import creation, indexing, movement, reduce


def _moved(x: SparseTensor, rows: Sequence[Tensor], values: Tensor, shape: Shape) -> SparseTensor:
    return SparseTensor(movement.stack(*rows, axis=0), values, shape).coalesce()._in_format(x._csr)


@api
def transpose(x: Tensor, perm: Sequence[int], name: Name = None) -> SparseTensor:
    """With axis `perm[i]` of `x` as axis `i`.

    >>> paddle.sparse.transpose(paddle.eye(2, 3).to_sparse_csr(), [1, 0]).shape
    paddle.Size([3, 2])
    """
    x = require_sparse("transpose", x)
    order = tuple(normalize_axis("transpose", axis, x.ndim) for axis in perm)
    shape = movement.transpose.infer(x.spec, perm=order).shape
    rank = next(count for count in range(x._sparse_rank, x.ndim + 1) if max(order[:count]) < count)
    spread = x._with_rank(rank)
    values = movement.transpose(spread._values, perm=(0, *[axis - rank + 1 for axis in order[rank:]]))
    return _moved(x, [spread._indices[axis] for axis in order[:rank]], values, shape)


@api
def reshape(x: Tensor, shape: ShapeLike, name: Name = None) -> SparseTensor:
    """The same elements in row-major order under another shape, which is read as `paddle.reshape` reads it.

    >>> paddle.sparse.reshape(paddle.eye(2).to_sparse_coo(2), [-1]).indices().tolist()
    [[0, 3]]
    """
    x = require_sparse("reshape", x)
    sizes = movement.resolve_shape(x.dims, sizes_of(shape))
    if not sizes or provably_unequal(numel(sizes), x.spec.size):
        raise ValueError(f"sparse.reshape: shape {list(sizes)} must have an axis, and the elements of {list(x.dims)}")
    dense = x.dense_dim() if x.dense_dim() < len(sizes) else 0
    dense *= sizes[len(sizes) - dense :] == x.dims[x.ndim - dense :]
    spread = x._with_rank(x.ndim - dense)
    indices = coordinates_of(spread._keys, sizes[: len(sizes) - dense], x._indices.dtype)
    return SparseTensor(indices, spread.values(), sizes, False, x._coalesced)._in_format(x._csr)


@api
def slice(x: Tensor, axes: ShapeLike, starts: ShapeLike, ends: ShapeLike, name: Name = None) -> SparseTensor:
    """The part `start:end` along each of `axes`.

    >>> paddle.sparse.slice(paddle.eye(3).to_sparse_coo(2), [0], [1], [2]).to_dense().tolist()
    [[0.0, 1.0, 0.0]]
    """
    x = require_sparse("slice", x)
    rows, values, shape = list(x._indices.unbind(0)), x._values, list(x.dims)
    kept = creation.filled(rows[0], 1) > 0
    for given, start, end in zip(sizes_of(axes), sizes_of(starts), sizes_of(ends), strict=True):
        axis = normalize_axis("slice", given, x.ndim)
        first = maximum(start + is_negative(start) * shape[axis], 0)
        shape[axis] = movement.slice_length(shape[axis], start, end, 1)
        if axis >= len(rows):
            values = paddle.slice(values, [axis - len(rows) + 1], [start], [end])
        else:
            rows[axis] = rows[axis] - first
            kept = kept & (rows[axis] >= 0) & (rows[axis] < shape[axis])
    chosen = indexing.true_positions(kept)
    return SparseTensor(
        take(movement.stack(*rows, axis=0), chosen, 1), take(values, chosen), tuple(shape), x._csr, x._coalesced
    )


@api
def sum(
    x: Tensor, axis: Axes = None, dtype: DTypeLike = None, keepdim: bool = False, name: Name = None
) -> SparseTensor:
    """The sum over `axis`, by default all. A COO result keeps at least one sparse axis, and a CSR result two.

    >>> paddle.sparse.sum(paddle.ones([2, 3]).to_sparse_coo(2), 1).values().tolist()
    [3.0, 3.0]
    """
    x = require_sparse("sum", x)
    axes, rank = normalize_axes("sum", axis, x.ndim), x._sparse_rank
    keepdim = keepdim or (x._csr and x.ndim - len(axes) < 2)
    inner = [i - rank + 2 for i in axes if i >= rank]
    # The axis that is put in lets one call convert the type, whether or not a dense axis is summed.
    values = x._values[:, None].sum([1, *inner], dtype, keepdim)
    values = values[:, 0] if keepdim else values
    zeros = creation.filled(x._indices[0], 0)
    rows = [zeros if i in axes else x._indices[i] for i in range(rank) if keepdim or i not in axes]
    sizes = reduce.reduced_shape(x.dims[:rank], axes, keepdim)
    return _moved(x, rows or [zeros], values, (sizes or (1,)) + values.dims[1:])
