"""Between values and integer levels. A scale is the magnitude of the level `top`."""

from __future__ import annotations

from typing import Any

from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.activation import clamp
from yuloh.ops.movement import expand, reshape, unsqueeze


def _against(x: Tensor, values: Tensor, axis: int) -> Tensor:
    """One value for all of `x`, one for each position along `axis`, or a row for each run of its rows."""
    if values._spec.size == 1:
        return reshape(values, shape=())
    if values.ndim == 2:
        groups, columns = values.dims
        return reshape(expand(unsqueeze(values, axis=(1,)), shape=(groups, x.dims[0] // groups, columns)), shape=x.dims)
    return reshape(values, shape=(*values.dims, *[1] * (x.ndim - 1 - axis % x.ndim)))


def round_ties_out(x: Tensor) -> Tensor:
    """To the nearest whole number, and halves away from zero."""
    whole = ew.trunc(x)
    return ew.where(ew.abs(x - whole) >= 0.5, whole + ew.sign(x), whole)


def to_levels(x: Tensor, scale: Tensor, zero: Any, axis: int, low: int, top: int, ties_out: bool = False) -> Tensor:
    steps = ew.widened(x) * top / ew.maximum(_against(x, ew.widened(scale), axis), 1e-30)
    steps = round_ties_out(steps) if ties_out else ew.rint(steps)
    return ew.to(clamp(steps if zero is None else steps + _against(x, zero, axis), low, top), x.dtype)


def from_levels(x: Tensor, scale: Tensor, zero: Any, axis: int, top: int) -> Tensor:
    wide = ew.widened(scale)
    levels = ew.to(x, wide.dtype) if zero is None else ew.to(x, wide.dtype) - _against(x, zero, axis)
    return ew.to(levels * _against(x, wide, axis) / top, x.dtype if x.dtype.is_inexact else scale.dtype)
