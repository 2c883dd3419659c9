"""Reductions. `axis` is always a sorted tuple of distinct axes, and an empty one reduces nothing."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.kinds import Reduction
from yuloh.core.op import Op, composite, primitive
from yuloh.core.sizes import Shape, numel
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import scan
from yuloh.ops.creation import iota
from yuloh.ops.elementwise import Grads
from yuloh.ops.movement import expand, flip, reshape, transpose

Axes = tuple[int, ...]


def reduced_shape(shape: Shape, axis: Axes, keepdim: bool) -> Shape:
    return tuple(1 if i in axis else size for i, size in enumerate(shape) if keepdim or i not in axis)


def with_axes(reduced: Tensor, shape: Shape, axis: Axes) -> Tensor:
    """The result of a reduction over `shape`, with the reduced axes in place so that it broadcasts."""
    return reduced if reduced.ndim == len(shape) else reshape(reduced, shape=reduced_shape(shape, axis, True))


def _reduction(
    name: str,
    combine: Op,
    identity: float,
    result: Callable[[DType], DType] = lambda dtype: dtype,
    kinds: str = "biufc",
) -> Op[Tensor]:
    ufunc = combine.numpy
    assert isinstance(ufunc, np.ufunc)

    def rule(x: Spec, *, axis: Axes, keepdim: bool) -> Spec:
        ew.require_kinds(name, x.dtype, kinds)
        if ufunc.identity is None and any(x.shape[i] == 0 for i in axis):
            raise ValueError(f"{name}: x of shape {list(x.shape)} has no elements to choose from along {list(axis)}")
        return Spec(reduced_shape(x.shape, axis, keepdim), result(x.dtype))

    def kernel(x: np.ndarray, *, axis: Axes, keepdim: bool) -> Any:
        # NumPy adds pairwise only along the innermost axis; elsewhere float32 would drift on a long one.
        drifts = ufunc is np.add and x.dtype.kind in "fc" and x.size > 1024
        return ufunc.reduce(x, axis, np.promote_types(x.dtype, np.float64) if drifts else None, keepdims=keepdim)

    op = Op(name, rule=rule, kind=Reduction(combine=combine, identity=identity), widen=True)
    op.kernel(kernel)
    return op


sum = _reduction("sum", ew.add, 0, lambda dtype: dtypes.int64 if dtype in (dtypes.bool_, dtypes.int32) else dtype)
prod = _reduction("prod", ew.multiply, 1)
max = _reduction("max", ew.maximum, -math.inf, kinds="biuf")
min = _reduction("min", ew.minimum, math.inf, kinds="biuf")
any_ = _reduction("any", ew.logical_or, 0, lambda dtype: dtypes.bool_)
all_ = _reduction("all", ew.logical_and, 1, lambda dtype: dtypes.bool_)


@sum.gradient
def _sum_vjp(grad: Tensor, x: Spec, *, axis: Axes, keepdim: bool) -> Grads:
    return (expand(with_axes(grad, x.shape, axis), shape=x.shape),)


@prod.kernel
def _prod_numpy(x: np.ndarray, *, axis: Axes, keepdim: bool) -> Any:
    shape = reduced_shape(x.shape, axis, keepdim)
    wide = np.promote_types(x.dtype, np.float64) if x.dtype.kind in "fc" else None
    with contextlib.suppress(FloatingPointError), np.errstate(over="raise", under="raise"):
        return np.multiply.reduce(x, axis, wide).reshape(shape)
    lines = np.moveaxis(x, axis, range(len(axis))).reshape(-1, *shape)
    return scan.running_product(lines, axis=0)[-1]


@prod.gradient
def _prod_vjp(grad: Tensor, x: Tensor, *, axis: Axes, keepdim: bool) -> Grads:
    kept = tuple(i for i in range(x.ndim) if i not in axis)
    perm, shape = kept + axis, (*[x.dims[i] for i in kept], numel(x.dims[i] for i in axis))
    others = _product_of_others(reshape(transpose(ew.widened(x), perm=perm), shape=shape))
    others = transpose(
        reshape(others, shape=tuple(x.dims[i] for i in perm)), perm=tuple(map(perm.index, range(x.ndim)))
    )
    return (with_axes(grad, x.dims, axis) * ew.conjugated(others),)


@composite("product_of_others")
def _product_of_others(x: Tensor) -> Tensor:
    """Along the last axis: the product over each element, where that product is an ordinary number.

    Where it is too small, the smallest factor, which may be 0, is left out of it; and where too large, the largest.
    """
    if 0 in x.dims:
        return ew.assign(x)
    last: dict[str, Any] = {"axis": (x.ndim - 1,), "keepdim": True}
    whole, sizes, place = prod(x, **last), ew.abs(x), iota(size=x.dims[-1], dtype=dtypes.int64)
    is_small = ew.abs(whole) < float(np.finfo(sizes.dtype.numpy).tiny)
    is_extreme = ew.equal(sizes, ew.where(is_small, min(sizes, **last), max(sizes, **last))) | ew.isnan(sizes)
    is_left_out = ew.equal(place, min(ew.where(is_extreme, place, x.dims[-1]), **last))
    extreme, rest = sum(ew.where(is_left_out, x, 0), **last), prod(ew.where(is_left_out, 1, x), **last)
    careful = ew.where(
        is_left_out | ew.equal(x, extreme), rest, ew.where(ew.equal(extreme, 0), 0, rest * (extreme / x))
    )
    return ew.where(is_small | ~ew.isfinite(whole), careful, whole / x)


@_product_of_others.gradient
def _product_of_others_vjp(grad: Tensor, x: Tensor) -> Grads:
    """It is the product of those before times that of those after, and its derivative is symmetric."""
    factors, last = ew.conjugated(x), x.ndim - 1

    def earlier(factors: Tensor, changes: Tensor) -> tuple[Tensor, Tensor]:
        products = scan.products_along(factors, last, True, False)
        return products, scan.shifted(scan.linear_recurrence(factors, products * changes, axis=last), last, 0)

    before, by_before = earlier(factors, grad)
    after, by_after = (flip(z, axis=(last,)) for z in earlier(*[flip(z, axis=(last,)) for z in (factors, grad)]))
    return (by_before * after + before * by_after,)


@max.gradient
@min.gradient
def _extreme_vjp(grad: Tensor, x: Tensor, *, axis: Axes, keepdim: bool, out: Tensor) -> Grads:
    """As in Paddle, every tied element gets the whole gradient."""
    return (ew.where(ew.equal(x, with_axes(out, x.dims, axis)), with_axes(grad, x.dims, axis), 0),)


@composite()
def amax(x: Tensor, *, axis: Axes, keepdim: bool) -> Tensor:
    return max(x, axis=axis, keepdim=keepdim)


@composite()
def amin(x: Tensor, *, axis: Axes, keepdim: bool) -> Tensor:
    return min(x, axis=axis, keepdim=keepdim)


@amax.gradient
@amin.gradient
def _shared_extreme_vjp(grad: Tensor, x: Tensor, *, axis: Axes, keepdim: bool, out: Tensor) -> Grads:
    ties = ew.equal(x, with_axes(out, x.dims, axis))
    return (ew.where(ties, with_axes(grad, x.dims, axis) / sum(ties, axis=axis, keepdim=True), 0),)


@composite()
def mean(x: Tensor, *, axis: Axes, keepdim: bool) -> Tensor:
    wide = ew.widened(x) if x.dtype.is_inexact else ew.cast(x, dtype=dtypes.float64)
    return ew.to(sum(wide, axis=axis, keepdim=keepdim) / numel(x.dims[i] for i in axis), x.dtype)


@mean.gradient
def _mean_vjp(grad: Tensor, x: Spec, *, axis: Axes, keepdim: bool) -> Grads:
    share = ew.to(ew.widened(grad) / numel(x.shape[i] for i in axis), x.dtype)
    return (expand(with_axes(share, x.shape, axis), shape=x.shape),)


@composite()
def count_nonzero(x: Tensor, *, axis: Axes, keepdim: bool) -> Tensor:
    return sum(ew.to(x, dtypes.bool_), axis=axis, keepdim=keepdim)


def broadcast_axes(source: Shape, shape: Shape) -> Axes:
    """The axes of `source` along which `shape` was broadcast."""
    padded = (1,) * (len(source) - len(shape)) + shape
    return tuple(i for i, (size, to) in enumerate(zip(source, padded, strict=True)) if size != to)


@primitive(widen=True)
def sum_to(x: Spec, *, shape: Shape) -> Spec:
    """Undo a broadcast from `shape` by summing. Which axes that takes may only be known when the graph runs."""
    return Spec(shape, x.dtype)


@sum_to.kernel
def _sum_to_numpy(x: np.ndarray, *, shape: Shape) -> Any:
    return sum.numpy(x, axis=broadcast_axes(x.shape, shape), keepdim=True).reshape(shape)


@sum_to.gradient
def _sum_to_vjp(grad: Tensor, x: Spec, *, shape: Shape) -> Grads:
    return (expand(grad, shape=x.shape),)
