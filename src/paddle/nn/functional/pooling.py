"""Pooling."""

from __future__ import annotations

import math
from typing import Any

from paddle.base.arguments import aliases
from paddle.nn.functional.geometry import LAYOUTS, as_image, as_signal, channels_last, padding_of, per_axis, sizes_of
from yuloh.core import dtypes
from yuloh.core.sizes import numel, provably_less
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import pool as ops
from yuloh.ops import random, unpool, windows
from yuloh.ops.creation import iota


def _pool(
    kind: str,
    rank: int,
    x: Tensor,
    window: Any,
    stride: Any = None,
    padding: Any = 0,
    data_format: str | None = None,
    ceil_mode: bool = False,
    exclusive: bool = True,
    return_mask: bool = False,
    adaptive: bool = False,
) -> Any:
    """Any pooling. If it is `adaptive`, `window` is the output size, in which None keeps an axis's size."""
    name = f"{'adaptive_' * adaptive}{kind}_pool{rank}d"
    last = channels_last(name, data_format or LAYOUTS[rank][0], rank)
    window = per_axis(f"{name}: {'output_size' if adaptive else 'kernel_size'}", window, rank)
    if adaptive:
        window = tuple(
            size if target is None else target for target, size in zip(window, x.dims[1 if last else 2 :] + window)
        )
    strides = (1,) * rank if adaptive else window if stride is None else per_axis(f"{name}: stride", stride, rank)
    paddings, algorithm = padding_of(name, padding, rank, last)
    if any(provably_less(size, 1) for size in (*window, *strides)):
        raise ValueError(f"{name}: the sizes {list(window)} and the strides {list(strides)} must be positive")
    if algorithm == "VALID" and ceil_mode:
        raise ValueError(f"{name}: padding 'VALID' cannot be combined with ceil_mode=True")
    if rank == 1:
        x = as_image(name, x, last)
        window = (1, *window)
        strides = (1, *strides)
        paddings = (0,) * len(paddings) + paddings
    attrs = {
        "kernel_size": window,
        "strides": strides,
        "ceil_mode": bool(ceil_mode),
        "global_pooling": False,
        "adaptive": adaptive,
    }
    if return_mask:
        if last:
            raise ValueError(f"{name}: return_mask needs channels first, not {data_format}")
        paddings = (
            sum(windows.resolve_pads(name, paddings, algorithm, x.dims[2:], window, strides), ())
            if algorithm == "SAME"
            else paddings
        )
        pooled = (unpool.max_pool3d_with_index if rank == 3 else unpool.max_pool2d_with_index)(
            x, paddings=paddings, **attrs
        )
        return tuple(as_signal(part, last) for part in pooled) if rank == 1 else pooled
    out = (ops.pool3d if rank == 3 else ops.pool2d)(
        x,
        paddings=paddings,
        exclusive=bool(exclusive),
        data_format=LAYOUTS[max(rank, 2)][last],
        pooling_type=kind,
        padding_algorithm=algorithm,
        **attrs,
    )
    return as_signal(out, last) if rank == 1 else out


def _divided(mean: Tensor, kernel_size: Any, divisor: float | None) -> Tensor:
    if divisor is None:
        return mean
    if divisor <= 0:
        raise ValueError(f"avg_pool: divisor_override ({divisor}) must be positive")
    return mean * (numel(per_axis("kernel_size", kernel_size, mean.ndim - 2)) / divisor)


def _lp_pool(rank: int, x: Tensor, norm_type: float, window: Any, *sliding: Any) -> Tensor:
    if norm_type == 0:
        raise ValueError(f"lp_pool{rank}d: norm_type must not be 0")
    if norm_type == math.inf:
        return _pool("max", rank, x, window, *sliding)
    name, (stride, padding, layout, ceil_mode) = f"lp_pool{rank}d", sliding
    last, window = channels_last(name, layout, rank), per_axis(f"{name}: kernel_size", window, rank)
    planes = windows.channels_first(name, x, LAYOUTS[rank][last], rank)
    geometry = planes.dims[2:], window, per_axis(f"{name}: stride", window if stride is None else stride, rank)
    pads = windows.resolve_pads(name, *padding_of(name, padding, rank, last), *geometry)
    pads = ops.grown_pads(*geometry, pads, ceil_mode)
    out = ops.lp_pool(planes, p=float(norm_type), window=window, strides=geometry[2], pads=pads)
    return windows.restore_format(out, LAYOUTS[rank][last])


def _unpool(
    rank: int, x: Tensor, indices: Tensor, window: Any, stride: Any, padding: Any, data_format: str, size: Any
) -> Tensor:
    name = f"max_unpool{rank}d"
    if channels_last(name, data_format, rank) or x.ndim != rank + 2:
        raise ValueError(f"{name}: x {list(x.dims)} in {data_format} must be {LAYOUTS[rank][0]}")
    window = per_axis("kernel_size", window, rank)
    strides = window if stride is None else per_axis("stride", stride, rank)
    pads = per_axis("padding", padding, rank)
    sizes = [
        (count - 1) * step + taps - 2 * width for count, taps, step, width in zip(x.dims[2:], window, strides, pads)
    ]
    chosen: Any = tuple(sizes if rank < 3 else [usual if isinstance(usual, int) else -1 for usual in sizes])
    if size is not None:
        given = sizes_of("output_size", size)
        if len(given) not in (rank, rank + 2):
            raise ValueError(f"{name}: output_size {size} must have {rank} or {rank + 2} sizes")
        for wanted, usual, step in zip(given[-rank:], sizes, strides):
            if isinstance(wanted - usual, int) and abs(wanted - usual) >= step:
                raise ValueError(f"{name}: output_size {size} must be within a stride of {sizes}")
        chosen = given[-rank:]
    if rank == 3:
        geometry = {"ksize": window, "strides": strides, "paddings": pads, "output_size": chosen}
        return unpool.unpool3d(x, indices, **geometry, data_format="NCDHW")
    if rank == 2:
        geometry = {"ksize": window, "strides": strides, "padding": pads, "output_size": chosen}
        return unpool.unpool(x, indices, **geometry, data_format="NCHW")
    geometry = {"ksize": (1, *window), "strides": (1, *strides), "padding": (0, *pads), "output_size": (1, *chosen)}
    return unpool.unpool(x.unsqueeze(2), indices.unsqueeze(2), **geometry, data_format="NCHW").squeeze(2)


def _fractional(
    rank: int, x: Tensor, output_size: Any, kernel_size: Any, random_u: float | None, return_mask: bool
) -> Any:
    name = f"fractional_max_pool{rank}d"
    if random_u is not None and not 0 < random_u < 1:
        raise ValueError(f"{name}: random_u ({random_u}) must be between 0 and 1")
    sizes = windows.channels_first(name, x, "NCHW", rank).dims[2:]
    counts = [
        size if count is None else count for count, size in zip(per_axis("output_size", output_size, rank), sizes)
    ]
    phase = random_u or random.draw(random.uniform, shape=(), min=0.0, max=1.0, dtype=dtypes.float32)
    bounds = []
    for size, count, taps in zip(sizes, counts, per_axis("kernel_size", kernel_size or 0, rank)):
        if not 0 < count <= size - max(taps - 1, 0):
            raise ValueError(f"{name}: an image {list(sizes)} has no room for {counts} windows")
        pitch, offset = (size - taps) / max(count - (taps > 0), 1), phase
        if not taps:
            base = size // count
            offset = phase * min((base + 2) / pitch - 1, (size + 1 - base) / pitch - (count - 1))
        edges = ew.floor((iota(size=count + 1, dtype=dtypes.float64) + offset) * pitch)
        edges = ew.cast(edges - edges[0], dtype=dtypes.int64)
        bounds.append((edges[:-1], edges[:-1] + taps if taps else edges[1:]))
    pooled = unpool.max_of_cells(x, bounds)
    return pooled if return_mask else pooled[0]


def max_pool1d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Any:
    """The maximum of each window, and with `return_mask` its flat place in its plane."""
    return _pool("max", 1, x, kernel_size, stride, padding, None, ceil_mode, return_mask=return_mask)


def max_pool2d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Any:
    """The maximum of each window, and with `return_mask` its flat place in its plane."""
    return _pool("max", 2, x, kernel_size, stride, padding, data_format, ceil_mode, return_mask=return_mask)


def max_pool3d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Any:
    """The maximum of each window, and with `return_mask` its flat place in its plane."""
    return _pool("max", 3, x, kernel_size, stride, padding, data_format, ceil_mode, return_mask=return_mask)


def avg_pool1d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    exclusive: bool = True,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Tensor:
    """The mean of each window. If `exclusive`, padding does not count."""
    return _pool("avg", 1, x, kernel_size, stride, padding, None, ceil_mode, exclusive)


def avg_pool2d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """The mean of each window. If `exclusive`, padding does not count."""
    mean = _pool("avg", 2, x, kernel_size, stride, padding, data_format, ceil_mode, exclusive)
    return _divided(mean, kernel_size, divisor_override)


def avg_pool3d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """The mean of each window. If `exclusive`, padding does not count."""
    mean = _pool("avg", 3, x, kernel_size, stride, padding, data_format, ceil_mode, exclusive)
    return _divided(mean, kernel_size, divisor_override)


@aliases(input="x")
def adaptive_avg_pool1d(x: Tensor, output_size: Any, name: str | None = None) -> Tensor:
    """The means of `output_size` cells that cover `x`."""
    return _pool("avg", 1, x, output_size, adaptive=True)


@aliases(input="x")
def adaptive_avg_pool2d(x: Tensor, output_size: Any, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """The means of `output_size` cells that cover `x`."""
    return _pool("avg", 2, x, output_size, data_format=data_format, adaptive=True)


@aliases(input="x")
def adaptive_avg_pool3d(x: Tensor, output_size: Any, data_format: str = "NCDHW", name: str | None = None) -> Tensor:
    """The means of `output_size` cells that cover `x`."""
    return _pool("avg", 3, x, output_size, data_format=data_format, adaptive=True)


@aliases(input="x", return_indices="return_mask")
def adaptive_max_pool1d(x: Tensor, output_size: Any, return_mask: bool = False, name: str | None = None) -> Any:
    """The maxima of `output_size` cells that cover `x`."""
    return _pool("max", 1, x, output_size, return_mask=return_mask, adaptive=True)


@aliases(input="x", return_indices="return_mask")
def adaptive_max_pool2d(x: Tensor, output_size: Any, return_mask: bool = False, name: str | None = None) -> Any:
    """The maxima of `output_size` cells that cover `x`."""
    return _pool("max", 2, x, output_size, return_mask=return_mask, adaptive=True)


@aliases(input="x", return_indices="return_mask")
def adaptive_max_pool3d(x: Tensor, output_size: Any, return_mask: bool = False, name: str | None = None) -> Any:
    """The maxima of `output_size` cells that cover `x`."""
    return _pool("max", 3, x, output_size, return_mask=return_mask, adaptive=True)


@aliases(input="x")
def lp_pool1d(
    x: Tensor,
    norm_type: float,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """The `norm_type`-th root of each window's sum of powers."""
    return _lp_pool(1, x, norm_type, kernel_size, stride, padding, data_format, ceil_mode)


@aliases(input="x")
def lp_pool2d(
    x: Tensor,
    norm_type: float,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """The `norm_type`-th root of each window's sum of powers."""
    return _lp_pool(2, x, norm_type, kernel_size, stride, padding, data_format, ceil_mode)


@aliases(input="x")
def max_unpool1d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    data_format: str = "NCL",
    output_size: Any = None,
    name: str | None = None,
) -> Tensor:
    """Put maxima back at the places that `max_pool1d` returned, among zeros."""
    return _unpool(1, x, indices, kernel_size, stride, padding, data_format, output_size)


@aliases(input="x")
def max_unpool2d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    data_format: str = "NCHW",
    output_size: Any = None,
    name: str | None = None,
) -> Tensor:
    """Put maxima back at the places that `max_pool2d` returned, among zeros."""
    return _unpool(2, x, indices, kernel_size, stride, padding, data_format, output_size)


@aliases(input="x")
def max_unpool3d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    data_format: str = "NCDHW",
    output_size: Any = None,
    name: str | None = None,
) -> Tensor:
    """Put maxima back at the places that `max_pool3d` returned, among zeros."""
    return _unpool(3, x, indices, kernel_size, stride, padding, data_format, output_size)


@aliases(input="x")
def fractional_max_pool2d(
    x: Tensor,
    output_size: Any,
    kernel_size: Any = None,
    random_u: float | None = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Any:
    """Max pooling over unevenly spaced windows, whose phase is `random_u`, or else random."""
    return _fractional(2, x, output_size, kernel_size, random_u, return_mask)


@aliases(input="x")
def fractional_max_pool3d(
    x: Tensor,
    output_size: Any,
    kernel_size: Any = None,
    random_u: float | None = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Any:
    """Max pooling over unevenly spaced windows, whose phase is `random_u`, or else random."""
    return _fractional(3, x, output_size, kernel_size, random_u, return_mask)
