"""Elementwise arithmetic on two tensors. Each result has the format of the first."""

from __future__ import annotations

from typing import Any

from paddle._lazy import lazy_attributes
from paddle.base.arguments import Name, api, require_tensor
from paddle.sparse._entries import find, take
from paddle.sparse.tensor import SparseTensor, require_sparse
from yuloh.core import dtypes
from yuloh.core.sizes import provably_unequal
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import creation, indexing, movement

__getattr__ = lazy_attributes(__name__, {"paddle.sparse": "masked_matmul matmul mv"})


def _alike(op: str, x: SparseTensor, y: SparseTensor) -> tuple[SparseTensor, SparseTensor]:
    if x.ndim != y.ndim or any(map(provably_unequal, x.dims, y.dims)):
        raise ValueError(f"sparse.{op}: the shapes {list(x.dims)} and {list(y.dims)} must be equal")
    return x._with_rank(y._sparse_rank), y._with_rank(x._sparse_rank)


def _at_entries(x: SparseTensor, y: Any) -> Any:
    """A number, or what a dense tensor that broadcasts to `x` holds at its entries."""
    if not isinstance(y, Tensor) or y.ndim <= x.dense_dim():
        return y
    indexing.check_fits("sparse", y.dims, x.dims)
    y = movement.reshape(y, shape=(1,) * (x.ndim - y.ndim) + y.dims)
    at = [row * 0 if size == 1 else row for row, size in zip(x._indices.unbind(0), y.dims)]
    return indexing.take_at(y, *at, axis=0, name="sparse")


@api
def add(x: Tensor, y: Any, name: Name = None) -> SparseTensor:
    """`x + y`. As in Paddle, a dense `y`, such as a bias, is added only to the entries that `x` stores.

    >>> x = paddle.eye(2).to_sparse_coo(2)
    >>> paddle.sparse.add(x, x).values().tolist()
    [2.0, 2.0]
    """
    x = require_sparse("add", x)
    if not isinstance(y, SparseTensor):
        x = x.coalesce()
        return x._with(x._values + _at_entries(x, y))
    left, right = _alike("add", x, y)
    if left._indices is right._indices:
        return left._with(left._values + right._values)
    indices = movement.concat(left._indices, right._indices, axis=1)
    return SparseTensor(indices, movement.concat(left._values, right._values, axis=0), x.dims, x._csr).coalesce()


@api
def subtract(x: Tensor, y: Any, name: Name = None) -> SparseTensor:
    """`add(x, -y)`."""
    return add(require_sparse("subtract", x), -y)


@api
def multiply(x: Tensor, y: Any, name: Name = None) -> SparseTensor:
    """`x * y`, with entries where both have one. `y` may be a number or a dense tensor.

    >>> paddle.sparse.multiply(paddle.eye(2).to_sparse_csr(), 3).values().tolist()
    [3.0, 3.0]
    """
    x = require_sparse("multiply", x)
    if not isinstance(y, SparseTensor):
        return x._with(x._values * _at_entries(x, y))
    left, right = (z.coalesce() for z in _alike("multiply", x, y))
    places, found = find(right._keys, left._keys)
    shared = indexing.true_positions(found)
    values = take(left._values, shared) * take(right._values, take(places, shared))
    return SparseTensor(take(left._indices, shared, 1), values, x.dims, x._csr, True)


@api
def divide(x: Tensor, y: Any, name: Name = None) -> SparseTensor:
    """`x / y`. If `y` is sparse too, the result stores every element, as 0 / 0 is NaN."""
    x = require_sparse("divide", x)
    if not isinstance(y, SparseTensor):
        return x._with(x._values / _at_entries(x, y))
    left, right = _alike("divide", x, y)
    indices = indexing.nonzero(creation.filled(Spec(x.dims[: left._sparse_rank], dtypes.bool_), True)).T
    values = (left.to_dense() / right.to_dense()).flatten(0, left._sparse_rank - 1)
    return SparseTensor(indices.astype(x._indices.dtype), values, x.dims, x._csr, True)


@api
def mask_as(x: Tensor, mask: Tensor, name: Name = None) -> SparseTensor:
    """The elements of the dense `x` at the entries of the sparse `mask`.

    >>> paddle.sparse.mask_as(paddle.arange(4).reshape([2, 2]), paddle.eye(2).to_sparse_csr()).values().tolist()
    [0, 3]
    """
    require_tensor("sparse.mask_as", "x", x)
    mask = require_sparse("mask_as", mask).coalesce()
    return mask._with(mask._read(x))


@api
def is_same_shape(x: Tensor, y: Tensor) -> bool:
    """Whether two tensors, dense or sparse, have one shape."""
    return x.dims == y.dims
