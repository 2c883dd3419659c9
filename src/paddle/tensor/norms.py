"""Norms of vectors and matrices, and distances."""

from __future__ import annotations

import math
from typing import Any

from paddle.base.arguments import Axes, DTypeLike, Name, api, one_of, write_to
from paddle.tensor.reduction import in_dtype
from yuloh.core import dtypes, sizes
from yuloh.core.errors import ArgumentError, DTypeError
from yuloh.core.promotion import promote_types
from yuloh.core.spec import normalize_axes
from yuloh.core.tensor import Tensor
from yuloh.ops import diagonals, linalg, movement, reduce, squares, vectors
from yuloh.ops import elementwise as ew
from yuloh.ops.linalg import adjoint, row


@api(ord="p")
def vector_norm(
    x: Tensor,
    p: float = 2.0,
    axis: Axes = None,
    keepdim: bool = False,
    name: Name = None,
    *,
    dtype: DTypeLike = None,
    out: Tensor | None = None,
) -> Tensor:
    """`sum(abs(x) ** p) ** (1 / p)` over the axes. 0 counts what is not zero, and the infinities take an extreme.

    >>> paddle.linalg.vector_norm(paddle.to_tensor([3.0, 4.0])).item()
    5.0
    """
    if not isinstance(p, (int, float)):
        raise DTypeError(f"vector_norm: p must be a number, not {p!r}")
    x = in_dtype(x, dtype)
    ew.require_kinds("vector_norm", x.dtype, "fc")
    return write_to(out, vectors.vector_norm(x, p=p, axis=normalize_axes("norm", axis, x.ndim), keepdim=bool(keepdim)))


@api(ord="p")
def matrix_norm(x: Tensor, p: Any = "fro", axis: Axes = (-2, -1), keepdim: bool = False, name: Name = None) -> Tensor:
    """A norm over two axes: "fro", "nuc", or the largest (if negative, smallest) gain in the 1, 2 or infinity norm.

    >>> paddle.linalg.matrix_norm(paddle.to_tensor([[1.0, 2.0], [3.0, 4.0]]), 1).item()
    6.0
    """
    one_of("matrix_norm", "p", p, ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf))
    if not isinstance(axis, (list, tuple)) or len(axis) != 2:
        raise ValueError(f"matrix_norm: axis must name two axes, not {axis}")
    axes = diagonals.plane("matrix_norm", len(x.dims), *axis)
    if p == "fro":
        return vector_norm(x, 2, axes, keepdim)
    moved = movement.transpose(x, perm=(*[i for i in range(x.ndim) if i not in axes], *axes))
    gains = linalg.svdvals(moved) if p in ("nuc", 2, -2) else vector_norm(moved, 1, -2 if abs(p) == 1 else -1)
    norm = vector_norm(gains, 1 if p == "nuc" else math.copysign(math.inf, p), -1)
    return movement.reshape(norm, shape=reduce.reduced_shape(x.dims, axes, keepdim))


@api(ord="p", A="x")
def norm(
    x: Tensor,
    p: Any = None,
    axis: Axes = None,
    keepdim: bool = False,
    out: Tensor | None = None,
    dtype: DTypeLike = None,
    name: Name = None,
) -> Tensor:
    """`matrix_norm` if `axis` names two axes, and otherwise `vector_norm`. By default, the root of the squares' sum.

    >>> paddle.linalg.norm(paddle.to_tensor([[3.0, 4.0], [6.0, 8.0]]), axis=1).tolist()
    [5.0, 10.0]
    """
    x = in_dtype(x, dtype)
    count = len(axis) if isinstance(axis, (list, tuple)) else 1
    if count > 2 or (p == "nuc" and axis is not None and count != 2):
        raise ValueError(f"norm: axis {axis} does not suit p={p!r}; name one axis for a vector, or two for a matrix")
    if count == 2 or p == "nuc":
        return write_to(out, matrix_norm(x, "fro" if p is None else p, axis or (-2, -1), keepdim))
    return write_to(out, vector_norm(x, 2 if p in (None, "fro") else p, axis, keepdim))


@api
def dist(x: Tensor, y: Tensor, p: float = 2, name: Name = None) -> Tensor:
    """The `vector_norm` of `x - y`.

    >>> paddle.dist(paddle.to_tensor([3.0, 4.0]), paddle.zeros([2])).item()
    5.0
    """
    return vector_norm(ew.subtract(x, y), p)


@api(x1="x", x2="y")
def cdist(
    x: Tensor, y: Tensor, p: float = 2.0, compute_mode: str = "use_mm_for_euclid_dist_if_necessary", name: Name = None
) -> Tensor:
    """The distance of each row of `x` from each of `y`. For p=2 and many rows, it comes from a product in float64.

    >>> paddle.cdist(paddle.zeros([1, 2]), paddle.to_tensor([[3.0, 4.0], [0.0, 1.0]])).tolist()
    [[5.0, 1.0]]
    """
    modes = ("use_mm_for_euclid_dist_if_necessary", "use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist")
    one_of("cdist", "compute_mode", compute_mode, modes)
    if min(len(x.dims), len(y.dims)) < 2 or sizes.provably_unequal(x.dims[-1], y.dims[-1]) or p < 0:
        raise ArgumentError(f"cdist: {list(x.dims)} and {list(y.dims)} must hold equally long rows, and p={p} be >= 0")
    few = all(sizes.provably_less(z.dims[-2], 26) for z in (x, y))
    if p != 2 or compute_mode == modes[2] or (compute_mode == modes[0] and few):
        return vector_norm(x[..., None, :] - y[..., None, :, :], p, -1)
    dtype = promote_types(x.dtype, y.dtype)
    return ew.to(_distances_by_product(x, y), dtype if dtype.is_inexact else dtypes.float32)


def _distances_by_product(x: Tensor, y: Tensor) -> Tensor:
    """The squares cancel, so they take twice the digits, and are measured from as near the points as can be."""
    x, y = ew.to(x, dtypes.float64), ew.to(y, dtypes.float64)
    unit: Any = 1
    if 0 not in (*x.dims, *y.dims):
        low, high = ew.minimum(x.min(-2, True), y.min(-2, True)), ew.maximum(x.max(-2, True), y.max(-2, True))
        origin = ew.detach(ew.clamp(low, 0, high))  # no coordinate grows, whatever outliers there are
        origin = ew.where(ew.isfinite(origin), origin, 0)
        extent = (high - origin).square() + (low - origin).square()
        unit = squares.unit_for(ew.where(ew.isfinite(high + low), extent, 1).sum(-1, keepdim=True), 0)
        x, y = (x - origin) * unit, (y - origin) * unit
    apart = (x * x).sum(-1)[..., None] + row((y * y).sum(-1))
    gaps = apart - 2 * (x @ adjoint(y))
    is_same = gaps - apart * 2.0**-50 <= 0  # within the rounding of the terms
    return ew.where(is_same, 0, ew.sqrt(ew.where(is_same, 1, gaps))) / unit


@api
def pdist(x: Tensor, p: float = 2.0, name: Name = None) -> Tensor:
    """The distance of each row of a matrix from each later one, as a vector.

    >>> paddle.pdist(paddle.to_tensor([[0.0], [1.0], [3.0]])).tolist()
    [1.0, 3.0, 2.0]
    """
    if len(x.dims) != 2:
        raise ArgumentError(f"pdist: x must be a matrix, not of shape {list(x.dims)}")
    return cdist(x, x, p, "donot_use_mm_for_euclid_dist")[diagonals.offsets(x.dims[0], x.dims[0]) > 0]
