"""Resizing images, one axis at a time."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.op import Op, primitive
from yuloh.core.sizes import Dim, Shape, is_known, provably_less, scaled
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import windows
from yuloh.ops.elementwise import clamp
from yuloh.ops.lookup import take
from yuloh.ops.movement import reshape, unbind
from yuloh.ops.pool import repeat_pixels


def _cubic(distance: np.ndarray, a: float) -> np.ndarray:
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    return np.where(
        distance <= 1, near, np.where(distance < 2, ((distance - 5) * distance + 8) * distance * a - 4 * a, 0)
    )


@primitive()
def sample_taps(*, size: Dim, target: Dim, taps: int, dtype: DType, **placement: Any) -> list[Spec]:
    """For each of `target` outputs, which of `size` inputs it reads, and their weights."""
    return [Spec((taps, target), dtypes.int64), Spec((taps, target), dtype)]


@sample_taps.kernel
def _sample_taps_numpy(
    *, size: int, target: int, taps: int, dtype: DType, scale: float, kind: str, align: str, antialias: bool
) -> tuple[np.ndarray, np.ndarray]:
    # Paddle places samples in float32, and nearest picks the wrong side of a tie in any other precision.
    real = np.float32 if kind == "nearest" else dtype.numpy.type
    if align == "corners" or (target == 1 and not antialias):  # as in Paddle, a single output reads the first pixel
        ratio = real(size - 1) / real(target - 1) if target > 1 else real(0)
    else:
        ratio = real(1 / scale) if scale > 0 else real(size) / real(max(target, 1))
    steps = np.arange(target, dtype=real)
    if kind == "nearest":
        picked = (steps * ratio + real(0.5 if align == "corners" else 0)).astype(np.int64)
        return np.minimum(picked, size - 1)[None], np.ones((1, target))
    centers = (steps + real(0.5)) * ratio - real(0.5) if align == "centers" or antialias else steps * ratio
    index = np.floor(centers).astype(np.int64) + np.arange(1 - taps // 2, 1 + taps // 2)[:, None]
    distance = np.abs(index - centers) / (max(ratio, 1) if antialias else 1)
    weights = np.maximum(1 - distance, 0) if kind == "linear" else _cubic(distance, -0.5 if antialias else -0.75)
    if antialias:
        weights = weights * ((index >= 0) & (index < size))
        weights /= weights.sum(0)
    return np.clip(index, 0, size - 1), weights


def resize(x: Tensor, targets: Shape, scales: Shape, kind: str, align: str, antialias: bool = False) -> Tensor:
    """Resample the axes after the first two. A scale of 0 means the ratio of the sizes."""
    sizes = x.dims[2:]
    factors = tuple(target // size if size != 0 else 0 for size, target in zip(sizes, targets))
    whole = is_known(*factors) and all(
        factor > 0 and size * factor == target and scale in (0, factor)
        for size, target, factor, scale in zip(sizes, targets, factors, scales)
    )
    if whole and kind == "nearest" and align != "corners":
        return repeat_pixels(x, factors=factors)
    if targets == sizes:
        return ew.assign(x)
    is_rounded = kind != "nearest" and x.dtype.is_integer
    if kind == "nearest" or x.dtype.is_inexact:
        out = x if kind == "nearest" else ew.widened(x)
    else:
        out = ew.to(x, dtypes.float32 if x.dtype.itemsize < 4 else dtypes.float64)
    for axis, (size, target, scale) in enumerate(zip(sizes, targets, scales), 2):
        taps = {"nearest": 1, "linear": 2, "cubic": 4}[kind]
        if antialias:
            taps *= math.ceil(max(int(size) / max(int(target) - (align == "corners"), 1), 1 / (scale or 1), 1)) + 1
        dtype = dtypes.float32 if kind == "nearest" else out.dtype
        index, weights = sample_taps(
            size=size, target=target, taps=taps, dtype=dtype, scale=scale, kind=kind, align=align, antialias=antialias
        )
        reads = [take(out, row, axis=axis) for row in unbind(index, axis=0)]
        if kind != "nearest":
            shape = (target,) + (1,) * (x.ndim - axis - 1)
            reads = [read * reshape(row, shape=shape) for read, row in zip(reads, unbind(weights, axis=0))]
        out = sum(reads[1:], reads[0])
    if is_rounded:  # a cubic overshoots
        limits = np.iinfo(x.dtype.numpy)
        out = clamp(ew.rint(out), float(limits.min), float(min(limits.max, 2**63 - 1024)))
    return ew.to(out, x.dtype)


def _interpolation(name: str, kind: str) -> Op[Tensor]:
    def body(
        x: Tensor,
        *,
        data_format: str,
        out_d: Dim,
        out_h: Dim,
        out_w: Dim,
        scale: tuple[float, ...],
        interp_method: str,
        align_corners: bool,
        align_mode: int,
    ) -> Tensor:
        """Resize to the sizes `out_*`, which may be symbolic, or if they are not positive by `scale`."""
        rank = x.ndim - 2
        if rank not in (1, 2, 3):
            raise ValueError(f"{name}: x of shape {list(x.dims)} must have 3, 4 or 5 axes")
        image = windows.channels_first(name, x, data_format, rank)
        scales = (scale * rank)[:rank] if scale and min(scale) > 0 else (0.0,) * rank
        targets = (out_d, out_h, out_w)[-rank:]
        is_sized = not any(provably_less(target, 1) for target in targets)
        targets = tuple(map(scaled, image.dims[2:], scales)) if scales[0] and not is_sized else targets
        if any(provably_less(target, 1) for target in targets) or 0 in image.dims[2:]:
            raise ValueError(f"{name}: cannot resize {list(x.dims)} to {list(targets)}; sizes must be positive")
        align = "corners" if align_corners else "centers" if align_mode == 0 or kind == "cubic" else "origin"
        return windows.restore_format(resize(image, targets, scales, kind, align), data_format)

    return Op(name, body=body)


nearest_interp = _interpolation("nearest_interp", "nearest")
linear_interp = _interpolation("linear_interp", "linear")
bilinear_interp = _interpolation("bilinear_interp", "linear")
trilinear_interp = _interpolation("trilinear_interp", "linear")
bicubic_interp = _interpolation("bicubic_interp", "cubic")
