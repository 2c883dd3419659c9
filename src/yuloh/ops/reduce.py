"""Reductions. `axis` is always a sorted tuple of distinct axes, and an empty one reduces nothing."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.op import Op, composite, primitive
from yuloh.core.sizes import Shape, numel
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import scan
from yuloh.ops.elementwise import Grads
from yuloh.ops.movement import expand, flip, reshape, transpose

Axes = tuple[int, ...]


def reduced_shape(shape: Shape, axis: Axes, keepdim: bool) -> Shape:
    return tuple(1 if i in axis else size for i, size in enumerate(shape) if keepdim or i not in axis)


def with_axes(reduced: Tensor, shape: Shape, axis: Axes) -> Tensor:
    """The result of a reduction over `shape`, with the reduced axes in place so that it broadcasts."""
    return reduced if reduced.ndim == len(shape) else reshape(reduced, shape=reduced_shape(shape, axis, True))


def _reduction(
    name: str, ufunc: np.ufunc, result: Callable[[DType], DType] = lambda dtype: dtype, kinds: str = "biufc"
) -> Op:
    def rule(x: Spec, *, axis: Axes, keepdim: bool) -> Spec:
        ew.require_kinds(name, x.dtype, kinds)
        if ufunc.identity is None and any(x.shape[i] == 0 for i in axis):
            raise ValueError(f"{name}: x of shape {list(x.shape)} has no elements to choose from along {list(axis)}")
        return Spec(reduced_shape(x.shape, axis, keepdim), result(x.dtype))

    def kernel(x: np.ndarray, *, axis: Axes, keepdim: bool) -> Any:
        # NumPy adds pairwise only along the innermost axis; elsewhere float32 would drift on a long one.
        drifts = ufunc is np.add and x.dtype == np.float32 and x.size > 1024
        return ufunc.reduce(x, axis, np.float64 if drifts else None, keepdims=keepdim)

    op = Op(name, rule=rule, widen=True)
    op.kernel(kernel)
    return op


sum = _reduction("sum", np.add, lambda dtype: dtypes.int64 if dtype in (dtypes.bool_, dtypes.int32) else dtype)
prod = _reduction("prod", np.multiply)
max = _reduction("max", np.maximum, kinds="biuf")
min = _reduction("min", np.minimum, kinds="biuf")
any_ = _reduction("any", np.logical_or, lambda dtype: dtypes.bool_)
all_ = _reduction("all", np.logical_and, lambda dtype: dtypes.bool_)


@sum.gradient
def _sum_vjp(grad: Tensor, x: Spec, *, axis: Axes, keepdim: bool) -> Grads:
    return (expand(with_axes(grad, x.shape, axis), shape=x.shape),)


@prod.gradient
def _prod_vjp(grad: Tensor, x: Tensor, *, axis: Axes, keepdim: bool) -> Grads:
    return (with_axes(grad, x.dims, axis) * ew.conjugated(_product_of_others(ew.widened(x), axis=axis)),)


@composite("product_of_others")
def _product_of_others(x: Tensor, *, axis: Axes) -> Tensor:
    """Dividing the product by an element fails at a zero, so the zeros are counted apart from the rest."""
    is_zero = ew.equal(x, 0)
    rest = ew.where(is_zero, 1, x)
    alone = ew.equal(sum(is_zero, axis=axis, keepdim=True), ew.cast(is_zero, dtype=dtypes.int64))
    return ew.where(alone, prod(rest, axis=axis, keepdim=True) / rest, 0)


@_product_of_others.gradient
def _product_of_others_vjp(grad: Tensor, x: Tensor, *, axis: Axes) -> Grads:
    """It is the product of those before times that of those after, and its derivative is symmetric."""
    kept = tuple(i for i in range(x.ndim) if i not in axis)
    perm, last = kept + axis, len(kept)
    shape = (*[x.dims[i] for i in kept], numel(x.dims[i] for i in axis))
    factors, changes = (reshape(transpose(z, perm=perm), shape=shape) for z in (ew.conjugated(x), grad))

    def earlier(factors: Tensor, changes: Tensor) -> tuple[Tensor, Tensor]:
        products = scan.products_along(factors, last, True, False)
        return products, scan.shifted(scan.linear_recurrence(factors, products * changes, axis=last), last, 0)

    before, by_before = earlier(factors, changes)
    after, by_after = (flip(z, axis=(last,)) for z in earlier(*[flip(z, axis=(last,)) for z in (factors, changes)]))
    found = reshape(by_before * after + before * by_after, shape=tuple(x.dims[i] for i in perm))
    return (transpose(found, perm=tuple(map(perm.index, range(x.ndim)))),)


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
