"""Functions of the stored values. They leave the other elements at zero."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import paddle
from paddle._lazy import lazy_attributes
from paddle.base.arguments import DTypeLike, Name, api, named
from paddle.sparse.tensor import SparseTensor, require_sparse
from paddle.tensor.reduction import in_dtype
from yuloh.core.tensor import Tensor

__getattr__ = lazy_attributes(__name__, {"paddle.sparse": "pca_lowrank reshape slice sum transpose"})


def on_values(op: str, x: Tensor, function: Callable[[Tensor], Tensor]) -> SparseTensor:
    """Entries at the same coordinates are one element, so they are added up first."""
    merged = require_sparse(op, x).coalesce()
    return merged._with(function(merged.values()))


def _of_values(label: str) -> Any:
    def function(x: Tensor, name: Name = None) -> SparseTensor:
        return on_values(label, x, getattr(paddle, label))

    return api(named(function, label, f"`paddle.{label}` of the stored values."))


abs, asin, asinh, atan, atanh = map(_of_values, ("abs", "asin", "asinh", "atan", "atanh"))
deg2rad, expm1, isnan, log1p, neg, rad2deg = map(_of_values, ("deg2rad", "expm1", "isnan", "log1p", "neg", "rad2deg"))
sin, sinh, sqrt, square, tan, tanh = map(_of_values, ("sin", "sinh", "sqrt", "square", "tan", "tanh"))


@api
def pow(x: Tensor, factor: float, name: Name = None) -> SparseTensor:
    """The stored values to the power of `factor`.

    >>> paddle.sparse.pow(paddle.to_tensor([0.0, 3.0]).to_sparse_coo(1), 2).values().tolist()
    [9.0]
    """
    return on_values("pow", x, lambda values: paddle.pow(values, factor))


@api
def cast(x: Tensor, index_dtype: DTypeLike = None, value_dtype: DTypeLike = None, name: Name = None) -> SparseTensor:
    """With the coordinates, the values or both in another type."""
    x = require_sparse("cast", x)
    if index_dtype is not None and max(x.shape, default=0) > paddle.iinfo(index_dtype).max + 1:
        raise ValueError(f"sparse.cast: {index_dtype} cannot hold every position in shape {list(x.dims)}")
    return SparseTensor(
        in_dtype(x._indices, index_dtype), in_dtype(x.values(), value_dtype), x.dims, x._csr, x._coalesced
    )


@api
def coalesce(x: Tensor, name: Name = None) -> SparseTensor:
    """With the entries in order, and those at the same coordinates added up.

    >>> paddle.sparse.coalesce(paddle.sparse.sparse_coo_tensor([[1, 0, 1]], [1, 2, 3])).values().tolist()
    [2, 4]
    """
    return require_sparse("coalesce", x).coalesce()
