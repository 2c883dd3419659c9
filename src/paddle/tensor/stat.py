"""Statistics. An `axis` of None means all of them."""

from __future__ import annotations

from typing import Any

from paddle.base.arguments import Axes, DTypeLike, Name, api, as_operand, one_of, size_of, write_to
from paddle.tensor.creation import linspace
from paddle.tensor.reduction import in_dtype
from yuloh.core import dtypes, sizes
from yuloh.core.errors import DTypeError
from yuloh.core.lookup import looked_up
from yuloh.core.op import Op
from yuloh.core.spec import normalize_axes
from yuloh.core.tensor import Tensor, array_of
from yuloh.ops import creation, indexing, linalg, movement, reduce, search, squares
from yuloh.ops import elementwise as ew
from yuloh.ops import math as functions
from yuloh.ops.linalg import adjoint, row


@api
def numel(x: Tensor, name: Name = None) -> Tensor:
    """The number of elements, as an int64 tensor.

    >>> paddle.numel(paddle.ones([2, 3])).item()
    6
    """
    return creation.from_sizes(sizes=(x.spec.size,), shape=())


@looked_up
@api
def mean(
    x: Tensor,
    axis: Axes = None,
    keepdim: bool = False,
    name: Name = None,
    *,
    dtype: DTypeLike = None,
    out: Tensor | None = None,
) -> Tensor:
    """The mean, in the type of `x` unless `dtype` is given.

    >>> paddle.to_tensor([1.0, 2.0]).mean().item()
    1.5
    """
    axes = normalize_axes("mean", axis, len(x.dims))
    return write_to(out, reduce.mean(in_dtype(x, dtype), axis=axes, keepdim=bool(keepdim)))


@api
def var(
    x: Tensor,
    axis: Axes = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    name: Name = None,
    *,
    correction: float = 1,
    out: Tensor | None = None,
) -> Tensor:
    """The variance: squared deviations over their count less `correction`, which `unbiased` sets to 1 or 0.

    >>> paddle.var(paddle.to_tensor([1.0, 3.0])).item()
    2.0
    """
    if unbiased is not None and correction != 1:
        raise ValueError("var: takes unbiased or correction, not both")
    correction = correction if unbiased is None else int(unbiased)
    return write_to(out, _spread("var", squares.variance, ew.add, x, axis, keepdim, correction))


def _spread(name: str, op: Op, join: Op, x: Tensor, axis: Axes, keepdim: bool, correction: float) -> Tensor:
    """`join` combines the spreads of the real and the imaginary parts."""
    ew.require_kinds(name, x.dtype, "fc")
    attrs = {"axis": normalize_axes(name, axis, x.ndim), "keepdim": bool(keepdim), "correction": correction}
    if x.dtype.is_complex:
        return join(op(functions.real(x), **attrs), op(functions.imag(x), **attrs))
    return op(x, **attrs)


@api
def std(x: Tensor, axis: Axes = None, unbiased: bool = True, keepdim: bool = False, name: Name = None) -> Tensor:
    """The square root of `var`. Where that is 0, so is the gradient.

    >>> paddle.std(paddle.to_tensor([1.0, 3.0]), unbiased=False).item()
    1.0
    """
    correction = 1 if unbiased is None else int(unbiased)
    return _spread("std", squares.standard_deviation, functions.hypot, x, axis, keepdim, correction)


class _Ranked:
    """The elements over some axes as sorted lines, with NaN last."""

    def __init__(self, op: str, x: Tensor, axis: Axes, keepdim: bool) -> None:
        if isinstance(axis, (list, tuple)) and not axis and op.endswith("median"):
            raise ValueError(f"{op}: axis must not be empty; None means all of them")
        axes = normalize_axes(op, axis, len(x.dims))
        others = tuple(i for i in range(x.ndim) if i not in axes)
        self.size = sizes.numel(x.dims[i] for i in axes)
        if self.size == 0:
            raise ValueError(f"{op}: x of shape {list(x.dims)} has no elements along {list(axes)}")
        self.shape = reduce.reduced_shape(x.dims, axes, keepdim)
        moved = movement.transpose(x, perm=others + axes)
        self.lines = movement.reshape(moved, shape=(sizes.numel(self.shape), self.size))
        self.order = search.sort_order(self.lines, axis=1, descending=False)
        self.count = reduce.sum(ew.equal(self.lines, self.lines), axis=(1,), keepdim=True)
        self.nan_has_gradient = op == "quantile"  # as in Paddle
        self.spoiled = ew.equal(self.count, 0) if op.startswith("nan") else self.count < self.size

    def positions(self, ranks: Tensor) -> Tensor:
        """Where the elements of these ranks are; or the first NaN is, in a line whose result must be NaN."""
        return indexing.take_along_axis(self.order, ew.where(self.spoiled, self.count, ranks), axis=1)

    def at(self, ranks: Tensor) -> Tensor:
        found = indexing.take_along_axis(self.lines, self.positions(ranks), axis=1)
        return found if self.nan_has_gradient else ew.where(self.spoiled, ew.detach(found), found)


def _median(op: str, x: Tensor, axis: Axes, keepdim: bool, mode: str) -> Any:
    ranked = _Ranked(op, x, axis, keepdim)
    low = (ranked.count - 1) // 2
    if one_of(op, "mode", mode, ("avg", "min")) == "avg":
        dtype = x.dtype if x.dtype is dtypes.float64 or op == "nanmedian" else dtypes.float32
        wide = dtypes.accumulation_dtype(x.dtype) if x.dtype.is_inexact else dtypes.float64
        first, second = (ew.to(ranked.at(rank), wide) for rank in (low, ranked.count // 2))
        return movement.reshape(ew.to(first / 2 + second / 2, dtype), shape=ranked.shape)
    values = movement.reshape(ranked.at(low), shape=ranked.shape)
    if axis is None or isinstance(axis, (list, tuple)):
        return values
    return values, movement.reshape(ranked.positions(low), shape=ranked.shape)


@api
def median(
    x: Tensor, axis: Axes = None, keepdim: bool = False, mode: str = "avg", name: Name = None, *, out: Any = None
) -> Any:
    """The middle element. Of two, "avg" takes the mean, and "min" the lower, with its position if `axis` is given.

    >>> paddle.median(paddle.to_tensor([4.0, 1.0, 2.0, 3.0])).item()
    2.5
    """
    return write_to(out, _median("median", x, axis, keepdim, mode))


@api
def nanmedian(x: Tensor, axis: Axes = None, keepdim: bool = False, mode: str = "avg", name: Name = None) -> Any:
    """The `median` of the elements that are not NaN.

    >>> paddle.nanmedian(paddle.to_tensor([4.0, paddle.nan, 2.0])).item()
    3.0
    """
    return _median("nanmedian", x, axis, keepdim, mode)


def _quantile(op: str, x: Tensor, q: Any, axis: Axes, keepdim: bool, interpolation: str) -> Tensor:
    one_of(op, "interpolation", interpolation, ("linear", "lower", "higher", "midpoint", "nearest"))
    levels = as_operand(q, dtypes.float64)
    listed: Any = [] if levels.is_symbolic else array_of(levels).flat
    if levels.ndim > 1 or levels.dims == (0,) or not all(0 <= level <= 1 for level in listed):
        raise ValueError(f"{op}: q must be a number in [0, 1], or a vector of them, not {q}")
    ranked = _Ranked(op, x, axis, keepdim)
    rank = ew.maximum(ranked.count - 1, 0) * movement.flat(levels)
    low, high = (ranked.at(ew.to(rounded(rank), dtypes.int64)) for rounded in (ew.floor, ew.ceil))
    if interpolation in ("linear", "midpoint"):
        dtype = x.dtype if x.dtype.is_inexact else dtypes.float32
        low, high = (ew.to(end, dtypes.accumulation_dtype(dtype)) for end in (low, high))
        weight = ew.to(rank - ew.floor(rank), low.dtype) if interpolation == "linear" else 0.5
        # The distance between the two may be infinite.
        found = ew.where(ew.isinf(high - low), low * (1 - weight) + high * weight, functions.lerp(low, high, weight))
        found = ew.to(ew.where(ew.equal(low, high) & ew.isinf(low), low, found), dtype)
    else:
        found = {"lower": low, "higher": high}.get(interpolation, ranked.at(ew.to(ew.rint(rank), dtypes.int64)))
    several = levels.dims if levels.spec.size != 1 else ()
    return movement.reshape(movement.transpose(found, perm=(1, 0)), shape=several + ranked.shape)


@api
def quantile(
    x: Tensor,
    q: Any,
    axis: Axes = None,
    keepdim: bool = False,
    interpolation: str = "linear",
    name: Name = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The value below which a share `q` of the elements lie. Several levels give a new first axis.

    >>> paddle.quantile(paddle.to_tensor([0.0, 4.0]), [0.25, 0.5]).tolist()
    [1.0, 2.0]
    """
    return write_to(out, _quantile("quantile", x, q, axis, keepdim, interpolation))


@api
def nanquantile(x: Tensor, q: Any, axis: Axes = None, keepdim: bool = False, interpolation: str = "linear") -> Tensor:
    """The `quantile` of the elements that are not NaN.

    >>> paddle.nanquantile(paddle.to_tensor([0.0, paddle.nan, 4.0]), 0.25).item()
    1.0
    """
    return _quantile("nanquantile", x, q, axis, keepdim, interpolation)


@api
def bincount(x: Tensor, weights: Tensor | None = None, minlength: Any = 0, name: Name = None) -> Tensor:
    """How often each integer from 0 up comes in a vector, or the sum of its weights.

    >>> paddle.bincount(paddle.to_tensor([2, 0, 2])).tolist()
    [1, 0, 2]
    """
    return search.bincount(x, weights, minlength=size_of(minlength))


def _edges(op: str, x: Tensor, bins: int, low: float, high: float) -> Tensor:
    """Equal bins, in float64, over a range: or over that of the data, if it is empty."""
    if not isinstance(bins, int) or bins < 1 or low > high or abs(low) + abs(high) == float("inf"):
        raise DTypeError(f"{op}: bins ({bins}) must be a positive integer, and [{low}, {high}] a finite range")
    ends = [as_operand(end, dtypes.float64) for end in (low, high)]
    if low == high and (low == 0 or op == "histogram") and x.spec.size != 0:
        ends = [
            ew.to(extreme(movement.flat(x), axis=(0,), keepdim=False), dtypes.float64)
            for extreme in (reduce.min, reduce.max)
        ]
    margin = ew.cast(ew.equal(*ends), dtype=dtypes.float64) * (1 if op == "histogram" else 0.5)
    return linspace(ends[0] - margin, ends[1] + margin, bins + 1, dtypes.float64)


def _tally(columns: list[Tensor], edges: list[Tensor], weights: Tensor, density: bool) -> Tensor:
    """The weight of the points in each cell of a grid. A point on the last edge is in the last cell."""
    cells, inside, volume = [], creation.filled(weights, 1) > 0, as_operand(1, edges[0].dtype)
    for column, edge in zip(columns, edges):
        column = ew.to(column, edge.dtype)
        inside = inside & (column >= edge[0]) & (column <= edge[-1])
        cell = search.searchsorted(edge, column, right=True, dtype=dtypes.int64) - 1
        cells.append(functions.clip(cell, 0, edge.dims[0] - 2))
        volume = volume[..., None] * (edge[1:] - edge[:-1])
    counts = creation.full(shape=volume.dims, value=0, dtype=weights.dtype)
    counts = indexing.put_at(counts, ew.where(inside, weights, 0), *cells, axis=0, combine="add", name="histogram")
    return counts / volume / counts.sum() if density else counts


@api
def histogram_bin_edges(
    input: Tensor, bins: int = 100, min: float = 0.0, max: float = 0.0, name: Name = None
) -> Tensor:
    """The `bins + 1` edges of equal bins over [min, max], or over the range of the data if both are 0.

    >>> paddle.histogram_bin_edges(paddle.to_tensor([0.0, 4.0]), 2).tolist()
    [0.0, 2.0, 4.0]
    """
    return ew.to(_edges("histogram_bin_edges", input, bins, min, max), dtypes.float32)


@api
def histogram(
    input: Tensor,
    bins: int = 100,
    min: float = 0.0,
    max: float = 0.0,
    weight: Tensor | None = None,
    density: bool = False,
    name: Name = None,
) -> Tensor:
    """How many elements are in each of `bins` equal bins: int64, or float32 with `weight` or `density`.

    >>> paddle.histogram(paddle.to_tensor([0.0, 1.0, 4.0]), 2).tolist()
    [2, 1]
    """
    values = movement.flat(input)
    weights = creation.full(shape=(), value=1, dtype=dtypes.int64) if weight is None else movement.flat(weight)
    edges = _edges("histogram", input, bins, min, max)
    if not edges.is_symbolic and not ew.isfinite(edges).all():
        raise ValueError("histogram: the input holds NaN or infinity, so it has no range; give min and max")
    cells = search.histogram_cells(values, edges[0], edges[-1], bins=bins)
    counts = creation.full(shape=(bins + 1,), value=0, dtype=weights.dtype)
    counts = indexing.put_at(counts, weights, cells, axis=0, combine="add", name="histogram")[:bins]
    counts = counts / (edges[1:] - edges[:-1]) / counts.sum() if density else counts
    return counts if weight is None and not density else ew.to(counts, dtypes.float32)


@api
def histogramdd(
    x: Tensor,
    bins: Any = 10,
    ranges: Any = None,
    density: bool = False,
    weights: Tensor | None = None,
    name: Name = None,
) -> tuple[Tensor, list[Tensor]]:
    """The histogram of points whose coordinates are the last axis, and its edges.

    `bins` is a count, or a count or a vector of edges for each coordinate. `ranges` holds each one's two ends in turn.

    >>> paddle.histogramdd(paddle.to_tensor([[0.0, 0.0], [1.0, 1.0]]), 2)[0].tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    ew.require_kinds("histogramdd", x.dtype, "f")
    if not isinstance(density, bool) or not isinstance(bins, (int, list, tuple)):
        raise DTypeError(f"histogramdd: bins ({bins}) must be a count or a list, and density ({density}) a bool")
    count = x.dims[-1] if x.ndim > 1 else -1
    bins = [bins] * count if isinstance(bins, int) else bins
    ranges = [0, 0] * count if ranges is None else ranges
    if len(bins) != count or len(ranges) != 2 * count or (weights is not None and weights.dims != x.dims[:-1]):
        raise DTypeError(
            f"histogramdd: points {x.spec} need bins and two ends for each coordinate, and one weight each"
        )
    columns = [movement.flat(column) for column in movement.unbind(x, axis=x.ndim - 1)]
    edges = [
        as_operand(_edges("histogramdd", column, given, low, high) if isinstance(given, int) else given, x.dtype)
        for column, given, low, high in zip(columns, bins, ranges[::2], ranges[1::2])
    ]
    weights = creation.filled(columns[0], 1) if weights is None else movement.flat(ew.to(weights, x.dtype))
    return _tally(columns, edges, weights, density), edges


def _check_weights(name: str, weights: Tensor, count: Any) -> Tensor:
    values = None if weights.is_symbolic else array_of(weights)
    bad = values is not None and ((values < 0).any() or (name == "fweights" and (values % 1).any()))
    if weights.ndim != 1 or sizes.provably_unequal(weights.dims[0], count) or bad:
        raise ValueError(f"cov: {name} must be {count} {'whole ' * (name == 'fweights')}numbers, none negative")
    return weights


@api
def cov(
    x: Tensor,
    rowvar: bool = True,
    ddof: bool = True,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
    name: Name = None,
) -> Tensor:
    """The covariances of the rows, or columns. Each observation comes `fweights` times and counts `aweights`.

    >>> paddle.linalg.cov(paddle.to_tensor([[0.0, 2.0], [4.0, 0.0]])).tolist()
    [[2.0, -4.0], [-4.0, 8.0]]
    """
    if len(x.dims) not in (1, 2):
        raise ValueError(f"cov: x must be a vector or a matrix, not of shape {list(x.dims)}")
    if x.dtype.is_narrow:
        return ew.to(cov(ew.widened(x), rowvar, ddof, fweights, aweights), x.dtype)
    x = row(x) if x.ndim == 1 else x if rowvar else x.T
    ones = creation.full(shape=x.dims[1:], value=1, dtype=x.dtype)
    counts, importance = (
        ones if given is None else ew.to(_check_weights(label, given, x.dims[1]), x.dtype)
        for label, given in (("fweights", fweights), ("aweights", aweights))
    )
    weights = counts * importance
    total = weights.sum()
    if (fweights is not None or aweights is not None) and not total.is_symbolic and not total:
        raise ValueError("cov: the weights add up to zero, so there is no observation")
    centered = x - (x * (weights / total)).sum(1, keepdim=True)
    centered = centered - (centered * (weights / total)).sum(1, keepdim=True)  # less what the mean was rounded by
    freedom = total - (weights * importance).sum() / total if ddof else total
    centered, unit = squares.rescaled(centered, squares.along((1,)), 0)
    scaled = (centered * weights) @ adjoint(centered) / ew.where(functions.real(freedom) > 0, freedom, 0)
    return (scaled / ew.maximum(unit, unit.T) / ew.minimum(unit, unit.T)).squeeze()


@api
def corrcoef(x: Tensor, rowvar: bool = True, name: Name = None) -> Tensor:
    """Pearson's correlations of the rows, or columns.

    >>> paddle.linalg.corrcoef(paddle.to_tensor([[0.0, 1.0, 2.0], [4.0, 2.0, 0.0]])).tolist()
    [[1.0, -1.0], [-1.0, 1.0]]
    """
    ew.require_kinds("corrcoef", x.dtype, "f")
    wide = ew.widened(x)
    if x.ndim in (1, 2):  # the scale of a variable cancels, and its square might overflow
        wide = squares.rescaled(wide, squares.along((x.ndim - 1 if rowvar else 0,)), 0)[0]
    covariance = cov(wide, rowvar)
    if not covariance.ndim:
        return ew.to(covariance / covariance, x.dtype)
    spread = ew.sqrt(linalg.diagonal_of(covariance))
    return ew.to(functions.clip(covariance / spread[:, None] / spread, -1, 1), x.dtype)
