"""The length of vectors in any norm, and their direction."""

from __future__ import annotations

from typing import Any

from yuloh.core import dtypes
from yuloh.core.op import composite
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import reduce, squares


@composite()
def vector_norm(x: Tensor, *, p: float, axis: tuple[int, ...], keepdim: bool) -> Tensor:
    """The gradient at 0 is taken to be 0."""
    over: dict[str, Any] = {"axis": axis, "keepdim": keepdim}
    dtype = dtypes.real_dtype(x.dtype)
    size = ew.widened(x if p == 2 and not x.dtype.is_complex else ew.abs(x))
    if abs(p) == float("inf"):
        return ew.to((reduce.sum if x._spec.size == 0 else reduce.amax if p > 0 else reduce.amin)(size, **over), dtype)
    if p in (0, 1):
        return ew.to(reduce.sum(size if p else ew.sign(size), **over), dtype)
    if p == 2:
        return ew.to(squares.length(size if size.dtype.is_inexact else ew.to(size, dtypes.float64), **over), dtype)
    unit: Any = 1
    is_scaled = not 0 < p < 1 and x._spec.size != 0
    if is_scaled:  # a high power overflows for everyday numbers
        peak = ew.detach((reduce.max if p > 0 else reduce.min)(size, **over))
        unit = ew.where(ew.isfinite(peak) & (peak > 0), peak, 1)
        size = size / reduce.with_axes(unit, x.dims, axis)
    is_zero = ew.equal(size, 0)
    powers = size**p if p > 1 else ew.where(is_zero, 0 if p > 0 else float("inf"), ew.where(is_zero, 1, size) ** p)
    total = reduce.sum(powers, **over)
    limit = float("inf") if p < 0 and is_scaled else 0
    root = ew.where(ew.equal(total, 0), limit, ew.where(ew.equal(total, 0), 1, total) ** (1 / p))
    return ew.to(root * unit if is_scaled else root, dtype)


@composite()
def direction(x: Tensor, *, p: float, axis: tuple[int, ...], epsilon: float) -> Tensor:
    """`x` over its norm, which need not fit its type, or over `epsilon` if that is larger."""
    if p == 0 or not x.dtype.is_inexact:
        return x / ew.maximum(vector_norm(x, p=p, axis=axis, keepdim=True), epsilon)
    scaled, unit = squares.rescaled(x, squares.along(axis), epsilon * epsilon)
    is_plain = p == 2 and not x.dtype.is_complex
    norm = squares.plain_length(scaled, axis) if is_plain else vector_norm(scaled, p=p, axis=axis, keepdim=True)
    return scaled / ew.maximum(norm, unit * epsilon)
