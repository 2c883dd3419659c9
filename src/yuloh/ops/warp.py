"""Reading an image at fractional positions, and the grids of positions that affine maps give."""

from __future__ import annotations

from typing import Any

from yuloh.core import dtypes
from yuloh.core.op import composite
from yuloh.core.sizes import Dim, Shape, minimum, numel, provably_unequal
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import full, iota
from yuloh.ops.lookup import take
from yuloh.ops.matmul import gemm, swapped
from yuloh.ops.movement import expand, move_axis, reshape, stack, unbind


@composite()
def affine_grid(input: Tensor, *, output_shape: Shape, align_corners: bool) -> Tensor:
    ew.require_kinds("affine_grid", input.dtype, "f")
    sizes = output_shape[2:]
    rank = len(sizes)
    if input.ndim != 3 or any(map(provably_unequal, input.dims[1:], (rank, rank + 1))):
        raise ValueError(f"affine_grid: theta {list(input.dims)} must be [batch, {rank}, {rank + 1}]")
    theta = ew.widened(input)
    coordinates = [full(shape=sizes, value=1, dtype=theta.dtype)]
    for axis, size in enumerate(sizes):
        line = iota(size=size, dtype=theta.dtype) * 2 - (size - 1)
        line = line / ew.maximum(size - align_corners, 1) - align_corners * (1 - minimum(size - 1, 1))
        coordinates.insert(0, expand(reshape(line, shape=(size, *[1] * (rank - axis - 1))), shape=sizes))
    grid = gemm(reshape(stack(*coordinates, axis=rank), shape=(numel(sizes), rank + 1)), swapped(theta))
    return ew.to(reshape(grid, shape=(input.dims[0], *sizes, rank)), input.dtype)


def _source(place: Tensor, size: Dim, padding_mode: str, align_corners: bool) -> Tensor:
    """A coordinate in [-1, 1] as a pixel position."""
    span = size - align_corners
    at = (place + 1) * span * 0.5
    if padding_mode == "reflection":
        at = ew.abs(at) % ew.maximum(2 * span, 1)
        at = ew.where(at > span, 2 * span - at, at)
    if not align_corners:
        at = at - 0.5
    return at if padding_mode == "zeros" else ew.where(at <= 0, 0, ew.where(at >= size - 1, size - 1, at))


def sample_at(x: Tensor, places: list[Tensor], nearest: bool = False) -> Tensor:
    """Read x [batch, channels, *sizes] at fractional positions, one [batch, ...] for each axis; 0 outside.

    Returns [batch, ..., channels].
    """
    batch, channels, *sizes = x.dims
    rows = reshape(move_axis(x, 1, -1), shape=(batch * numel(sizes), channels))
    first = reshape(iota(size=batch, dtype=dtypes.int64), shape=(batch, *[1] * (places[0].ndim - 1)))
    corners: list[tuple[Tensor, Any, Any]] = [(first, 1, True)]
    for at, size in zip(places, sizes, strict=True):
        low = ew.detach(ew.rint(at) if nearest else ew.floor(at))
        sides = []
        for pixel, share in (
            [(low, ew.where(True, 1, low))] if nearest else [(low, 1 - (at - low)), (low + 1, at - low)]
        ):
            inside = (pixel >= 0) & (pixel <= size - 1)
            sides.append((ew.cast(ew.where(inside, pixel, 0), dtype=dtypes.int64), ew.where(inside, share, 0), inside))
        corners = [
            (row * size + pixel, weight * share, inside & real)
            for row, weight, real in corners
            for pixel, share, inside in sides
        ]
    # A weight of 0 would not hide a NaN or an infinity in the pixel that stands in for those outside.
    reads = [
        ew.where(reshape(real, shape=(*row.dims, 1)), take(rows, row, axis=0), 0)
        * reshape(weight, shape=(*row.dims, 1))
        for row, weight, real in corners
    ]
    return sum(reads[1:], reads[0])


@composite()
def grid_sample(x: Tensor, grid: Tensor, *, mode: str, padding_mode: str, align_corners: bool) -> Tensor:
    rank = x.ndim - 2
    if (
        rank not in (2, 3)
        or grid.ndim != x.ndim
        or any(map(provably_unequal, (grid.dims[0], grid.dims[-1]), (x.dims[0], rank)))
    ):
        raise ValueError(
            f"grid_sample: x {list(x.dims)} needs 4 or 5 axes, and grid {list(grid.dims)} [batch, ..., {rank}]"
        )
    image = ew.widened(x)
    places = unbind(reshape(ew.to(grid, image.dtype), shape=(*grid.dims[:-1], rank)), axis=grid.ndim - 1)[::-1]
    sources = [_source(place, size, padding_mode, align_corners) for place, size in zip(places, x.dims[2:])]
    return ew.to(move_axis(sample_at(image, sources, mode == "nearest"), -1, 1), x.dtype)
