"""Sums, products and extremes, whole or running. An `axis` of None means all of them."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from typing import Any

from paddle.base.arguments import Axes, DTypeLike, Name, api, in_place, named, size_of, with_example, write_to
from yuloh.core import dtypes
from yuloh.core.dtypes import DType, as_dtype
from yuloh.core.errors import ArgumentError, DTypeError
from yuloh.core.lookup import looked_up
from yuloh.core.sizes import provably_less, provably_unequal
from yuloh.core.spec import broadcast_shapes, normalize_axes, normalize_axis
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import indexing, movement, reduce, scan
from yuloh.ops import math as functions
from yuloh.ops.softmax import softmax as probabilities


def in_dtype(x: Tensor, dtype: DTypeLike) -> Tensor:
    return x if dtype is None else ew.to(x, as_dtype(dtype))


def index_dtype(op: str, dtype: DTypeLike) -> DType:
    found = as_dtype(dtype) if dtype is not None else None
    if found is None or found not in (dtypes.int32, dtypes.int64):
        raise DTypeError(f"{op}: dtype must be int32 or int64, not {dtype}")
    return found


@looked_up
@api
def sum(
    x: Tensor,
    axis: Axes = None,
    dtype: DTypeLike = None,
    keepdim: bool = False,
    name: Name = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The sum, in `dtype` if that is given. Otherwise bool and int32 give int64.

    >>> paddle.ones([2, 3]).sum(axis=1).tolist()
    [3.0, 3.0]
    """
    if isinstance(dtype, bool):  # PyTorch's order: sum(x, dim, keepdim)
        dtype, keepdim = keepdim or None, dtype
    total = reduce.sum(in_dtype(x, dtype), axis=normalize_axes("sum", axis, len(x.dims)), keepdim=bool(keepdim))
    return write_to(out, in_dtype(total, dtype))


@api
def prod(
    x: Tensor,
    axis: Axes = None,
    keepdim: bool = False,
    dtype: DTypeLike = None,
    out: Tensor | None = None,
    name: Name = None,
) -> Tensor:
    """The product, in `dtype` if that is given.

    >>> paddle.prod(paddle.to_tensor([[1, 2], [3, 4]]), 1).tolist()
    [2, 12]
    """
    axes = normalize_axes("prod", axis, len(x.dims))
    return write_to(out, reduce.prod(in_dtype(x, dtype), axis=axes, keepdim=bool(keepdim)))


def _reduction(label: str, op: Callable[..., Tensor], doc: str, example: str) -> Any:
    def function(
        x: Tensor, axis: Axes = None, keepdim: bool = False, name: Name = None, *, out: Tensor | None = None
    ) -> Tensor:
        return write_to(out, op(x, axis=normalize_axes(label, axis, len(x.dims)), keepdim=bool(keepdim)))

    return api(named(function, label, with_example(doc, label, example)))


def _nanmean(x: Tensor, **over: Any) -> Tensor:
    ew.require_kinds("nanmean", x.dtype, "f")
    missing = ew.isnan(x)
    return ew.to(reduce.sum(ew.where(missing, 0, ew.widened(x)), **over) / reduce.sum(~missing, **over), x.dtype)


max = _reduction(
    "max", reduce.max, "The largest element. Each one that ties gets the whole gradient.", "[1, 5, 3] -> 5"
)
min = _reduction(
    "min", reduce.min, "The smallest element. Each one that ties gets the whole gradient.", "[1, 5, 3] -> 1"
)
amax = _reduction("amax", reduce.amax, "The largest element. Those that tie share the gradient.", "[1, 5, 3] -> 5")
amin = _reduction("amin", reduce.amin, "The smallest element. Those that tie share the gradient.", "[1, 5, 3] -> 1")
all = _reduction("all", reduce.all_, "Whether no element is zero.", "[0, 5, 3] -> False")
any = _reduction("any", reduce.any_, "Whether some element is not zero.", "[0, 5, 3] -> True")
logsumexp = _reduction(
    "logsumexp", functions.logsumexp, "`log(sum(exp(x)))`, without overflow on the way.", "[0.0, 0.0] -> 0.693..."
)
count_nonzero = _reduction("count_nonzero", reduce.count_nonzero, "How many elements are not zero.", "[0, 5, 3] -> 2")
nanmean = _reduction("nanmean", _nanmean, "The mean of the elements that are not NaN.", "[1.0, paddle.nan, 2.0] -> 1.5")


@api
def nansum(x: Tensor, axis: Axes = None, dtype: DTypeLike = None, keepdim: bool = False, name: Name = None) -> Tensor:
    """The sum of the elements that are not NaN.

    >>> paddle.nansum(paddle.to_tensor([1.0, paddle.nan, 2.0])).item()
    3.0
    """
    return sum(ew.where(ew.isnan(x), False, ew.to(x, x.dtype)), axis, dtype, keepdim)


@api
def reduce_as(x: Tensor, target: Tensor, name: Name = None) -> Tensor:
    """Sum `x` down to the shape of `target`, which must broadcast to it.

    >>> paddle.reduce_as(paddle.ones([2, 3]), paddle.ones([3])).tolist()
    [2.0, 2.0, 2.0]
    """
    if len(target.dims) > len(x.dims) or builtins.any(
        map(provably_unequal, broadcast_shapes("reduce_as", x.dims, target.dims), x.dims)
    ):
        raise ValueError(f"reduce_as: target {list(target.dims)} does not broadcast to x {list(x.dims)}")
    return reduce.sum_to(ew.to(x, dtypes.int64) if x.dtype is dtypes.bool_ else x, shape=target.dims)


@api(x="input", axis="dim")
def softmax(input: Tensor, dim: int | None = None, dtype: DTypeLike = None, *, out: Tensor | None = None) -> Tensor:
    """Probabilities along `dim`. As in PyTorch, that is by default 0 for 0, 1 or 3 axes, and otherwise 1.

    >>> paddle.softmax(paddle.zeros([1, 2]), dim=1).tolist()
    [[0.5, 0.5]]
    """
    axis = normalize_axis("softmax", int(len(input.dims) not in (0, 1, 3)) if dim is None else dim, len(input.dims))
    return write_to(out, probabilities(in_dtype(input, dtype), axis=axis))


def _running(op: str, x: Tensor, axis: Any, run: Callable[[Tensor, int], Tensor]) -> Tensor:
    """Apply a scan along `axis`, or along the flattened tensor."""
    if axis is None:
        return run(movement.flat(x), 0)
    axis = normalize_axis(op, axis, len(x.dims))
    return run(x, axis) if x.ndim else movement.reshape(run(movement.flat(x), 0), shape=())


@api
def cumsum(
    x: Tensor, axis: Any = None, dtype: DTypeLike = None, name: Name = None, *, out: Tensor | None = None
) -> Tensor:
    """The running sum. Bools and integers give int64 unless `dtype` is given.

    >>> paddle.arange(4).cumsum().tolist()
    [0, 1, 3, 6]
    """
    x = in_dtype(x, dtypes.int64 if dtype is None and not x.dtype.is_inexact else dtype)
    return write_to(
        out, _running("cumsum", x, axis, lambda x, i: scan.cumsum(x, axis=i, exclusive=False, reverse=False))
    )


@api
def cumprod(
    x: Tensor, dim: Any = None, dtype: DTypeLike = None, name: Name = None, *, out: Tensor | None = None
) -> Tensor:
    """The running product.

    >>> paddle.cumprod(paddle.to_tensor([1, 2, 3]), 0).tolist()
    [1, 2, 6]
    """
    return write_to(out, _running("cumprod", in_dtype(x, dtype), dim, lambda x, i: scan.cumprod(x, axis=i)))


@api
def logcumsumexp(x: Tensor, axis: Any = None, dtype: DTypeLike = None, name: Name = None) -> Tensor:
    """The running `logsumexp`.

    >>> paddle.logcumsumexp(paddle.zeros([2])).tolist()
    [0.0, 0.693...]
    """
    return _running("logcumsumexp", in_dtype(x, dtype), axis, lambda x, i: scan.logcumsumexp(x, axis=i))


def _running_extreme(op: str, x: Tensor, axis: Any, dtype: DTypeLike) -> tuple[Tensor, Tensor]:
    x, axis = (movement.flat(x), 0) if axis is None else (x, normalize_axis(op, axis, len(x.dims)))
    positions = _running(op, x, axis, lambda x, i: scan.running_extreme(x, axis=i, largest=op == "cummax"))
    return indexing.take_along_axis(x, positions, axis=axis), ew.to(positions, index_dtype(op, dtype))


@api
def cummax(x: Tensor, axis: Any = None, dtype: DTypeLike = "int64", name: Name = None) -> tuple[Tensor, Tensor]:
    """The largest element so far, and its position in `dtype`.

    >>> [part.tolist() for part in paddle.cummax(paddle.to_tensor([1, 3, 2]))]
    [[1, 3, 3], [0, 1, 1]]
    """
    return _running_extreme("cummax", x, axis, dtype)


@api
def cummin(x: Tensor, axis: Any = None, dtype: DTypeLike = "int64", name: Name = None) -> tuple[Tensor, Tensor]:
    """The smallest element so far, and its position in `dtype`.

    >>> [part.tolist() for part in paddle.cummin(paddle.to_tensor([2, 1, 3]))]
    [[2, 1, 1], [0, 1, 1]]
    """
    return _running_extreme("cummin", x, axis, dtype)


def _cumsum_in_own_type(x: Tensor, axis: Any = None, dtype: DTypeLike = None, name: Name = None) -> Tensor:
    return cumsum(x, axis, dtype or x.dtype)


cumsum_ = in_place(named(_cumsum_in_own_type, "cumsum", None), may_flatten=True)
cumprod_ = in_place(cumprod, may_flatten=True)


def _neighbours(x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """`x` without its last position along `axis`, and without its first."""
    return x[(slice(None),) * axis + (slice(None, -1),)], x[(slice(None),) * axis + (slice(1, None),)]


@api
def diff(
    x: Tensor,
    n: int = 1,
    axis: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
    name: Name = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The differences of neighbours, taken `n` times, after joining `prepend` and `append` on.

    >>> paddle.diff(paddle.to_tensor([1, 4, 9])).tolist()
    [3, 5]
    """
    if size_of(n) < 1 or not x.dims:
        raise ArgumentError(f"diff: n ({n}) must be at least 1, and x {list(x.dims)} must have an axis")
    axis = normalize_axis("diff", axis, x.ndim)
    if prepend is not None or append is not None:
        x = movement.concat(*[part for part in (prepend, x, append) if part is not None], axis=axis)
    for _ in range(x.dims[axis] + 1 if provably_less(x.dims[axis], size_of(n)) else n):
        before, after = _neighbours(x, axis)
        x = after ^ before if x.dtype is dtypes.bool_ else after - before
    return write_to(out, x)


def _trapezoids(op: str, y: Tensor, x: Tensor | None, dx: Any, axis: int) -> Tensor:
    ew.require_kinds(op, y.spec.dtype, "f")
    axis = normalize_axis(op, axis, y.ndim)
    if x is not None:
        if dx is not None:
            raise ValueError(f"{op}: takes x or dx, not both")
        ew.require_kinds(op, x.dtype, "f")
        if x.ndim == 1:
            x = movement.reshape(x, shape=x.dims + (1,) * (y.ndim - axis - 1))
        dx = diff(x, axis=axis - y.ndim)
    elif getattr(dx, "ndim", 0) > 1 or isinstance(dx, list):
        raise ValueError(f"{op}: dx must be one number")
    before, after = _neighbours(y, axis)
    return (before + after) * (0.5 if dx is None else dx / 2)


@api
def trapezoid(y: Tensor, x: Tensor | None = None, dx: Any = None, axis: int = -1, name: Name = None) -> Tensor:
    """The integral by the trapezoid rule, of samples taken at `x`, or `dx` apart.

    >>> paddle.trapezoid(paddle.to_tensor([0.0, 1.0, 2.0])).item()
    2.0
    """
    return sum(_trapezoids("trapezoid", y, x, dx, axis), axis)


@api
def cumulative_trapezoid(
    y: Tensor, x: Tensor | None = None, dx: Any = None, axis: int = -1, name: Name = None
) -> Tensor:
    """The running `trapezoid`.

    >>> paddle.cumulative_trapezoid(paddle.to_tensor([0.0, 1.0, 2.0])).tolist()
    [0.5, 2.0]
    """
    return cumsum(_trapezoids("cumulative_trapezoid", y, x, dx, axis), axis)
