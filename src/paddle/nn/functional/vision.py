"""Padding, resizing, sampling and rearranging images."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle.base.arguments import aliases, require_tensor
from paddle.nn.functional import pooling
from paddle.nn.functional.geometry import LAYOUTS, channels_last, per_axis, sizes_of
from yuloh.core import dtypes
from yuloh.core.errors import ArgumentError
from yuloh.core.sizes import Shape, provably_unequal, scaled
from yuloh.core.tensor import Tensor, array_of
from yuloh.ops import elementwise as ew
from yuloh.ops import image, warp, windows
from yuloh.ops import interpolate as resizing
from yuloh.ops.creation import from_sizes, full
from yuloh.ops.movement import reshape

_RESIZERS = {
    "nearest": (resizing.nearest_interp, (3, 4, 5)),
    "area": (None, (3, 4, 5)),
    "linear": (resizing.linear_interp, (3,)),
    "bilinear": (resizing.bilinear_interp, (4,)),
    "bicubic": (resizing.bicubic_interp, (4,)),
    "trilinear": (resizing.trilinear_interp, (5,)),
}


@aliases(input="x")
def pad(
    x: Tensor,
    pad: Any,
    mode: str = "constant",
    value: Any = 0.0,
    data_format: str | None = None,
    pad_from_left_axis: bool = True,
    name: str | None = None,
) -> Tensor:
    """Pad with a constant, or by "reflect", "replicate" or "circular".

    `pad` holds a pair of widths for each image axis, from the last. In constant mode it may hold a pair for every
    axis, from the first unless `pad_from_left_axis` is False.

    >>> paddle.nn.functional.pad(paddle.to_tensor([[[1, 2, 3]]]), [2, 0], "reflect").tolist()
    [[[3, 2, 1, 2, 3]]]
    """
    if mode not in ("constant", "reflect", "replicate", "circular"):
        raise ArgumentError(f"pad: mode must be 'constant', 'reflect', 'replicate' or 'circular', not {mode!r}")
    widths = sizes_of("pad", pad)
    pairs = tuple(zip(widths[::2], widths[1::2]))
    if len(widths) % 2 or len(pairs) > x.ndim:
        raise ArgumentError(f"pad: {list(widths)} must hold two widths for each padded axis of {list(x.dims)}")
    if len(pairs) < x.ndim or not pad_from_left_axis or mode != "constant":
        pairs = pairs[::-1]
    if data_format is not None and data_format.upper() not in sum(LAYOUTS.values(), ()):
        raise ArgumentError(f"pad: data_format {data_format!r} is not a layout such as 'NCHW' or 'NHWC'")
    if data_format is not None and len(data_format) != x.ndim and (mode != "constant" and len(pairs) < x.ndim):
        raise ArgumentError(f"pad: data_format {data_format!r} does not name the {x.ndim} axes of x {list(x.dims)}")
    if len(pairs) == x.ndim - 2 and (data_format or "").upper().endswith("C"):
        pairs = (*pairs, (0, 0))
    paddings = ((0, 0),) * (x.ndim - len(pairs)) + pairs
    if not isinstance(value, Tensor):
        return image.pad_edges(x, paddings, mode, value)
    inside = image.pad_edges(full(shape=x.dims, value=True, dtype=dtypes.bool_), paddings, mode, False)
    return ew.where(inside, image.pad_edges(x, paddings, mode, 0), reshape(ew.to(value, x.dtype), shape=()))


def zeropad2d(x: Tensor, padding: Any, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """Pad images with zeros: left, right, top, bottom."""
    return pad(x, per_axis("padding", padding, 4), data_format=data_format)


def _scales(scale_factor: Any, rank: int) -> tuple[float, ...]:
    given: Any = array_of(scale_factor) if isinstance(scale_factor, Tensor) else scale_factor
    if not isinstance(given, (numbers.Real, np.ndarray, Sequence)) or isinstance(given, str):
        raise TypeError(f"interpolate: scale_factor must be a number, a sequence or a tensor, not {given!r}")
    scales = tuple(np.array(given, float).ravel().tolist())
    if len(scales) not in (1, rank) or min(scales) <= 0:
        raise ValueError(f"interpolate: scale_factor {list(scales)} must be one positive number, or {rank}")
    return scales * (rank // len(scales))


@aliases(input="x")
def interpolate(
    x: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """Resize signals, images or volumes to `size`, or by `scale_factor`.

    `mode` is "nearest", "linear", "bilinear", "trilinear", "bicubic" or "area". Unless corners are aligned,
    `align_mode` 0 aligns the centres of pixels and 1 their origins.

    >>> paddle.nn.functional.interpolate(paddle.to_tensor([[[[1.0, 2.0]]]]), scale_factor=2).tolist()
    [[[[1.0, 1.0, 2.0, 2.0], [1.0, 1.0, 2.0, 2.0]]]]
    """
    require_tensor("interpolate", "x", x)
    mode, rank = mode.lower(), x.ndim - 2
    if mode not in _RESIZERS or x.ndim not in _RESIZERS[mode][1]:
        raise ValueError(f"interpolate: mode {mode!r} is not one of {list(_RESIZERS)} that suits x {list(x.dims)}")
    if not isinstance(align_corners, bool):
        raise TypeError(f"interpolate: align_corners must be a bool, not {align_corners!r}")
    if align_mode not in (0, 1) or (align_corners and mode == "nearest"):
        raise ValueError("interpolate: align_mode must be 0 or 1, and mode 'nearest' cannot align corners")
    if (size is None) == (scale_factor is None) or (size is not None and recompute_scale_factor):
        raise ValueError("interpolate: give either size, or scale_factor (which recompute_scale_factor needs)")
    layout = (data_format or LAYOUTS[rank][0]).upper().replace("NCW", "NCL").replace("NWC", "NLC")
    last = channels_last("interpolate", layout, rank)
    if isinstance(scale_factor, Tensor) and scale_factor.is_symbolic:
        sizes = from_sizes(sizes=x.dims[1 if last else 2 :][:rank], shape=(rank,))
        size, scale_factor = ew.cast(sizes * scale_factor, dtype=dtypes.int64), None
    if isinstance(size, Tensor) and (size.ndim > 1 or (size.ndim and provably_unequal(size.dims[0], rank))):
        raise ValueError(f"interpolate: size {size.spec} must be one number, or a vector of {rank}")
    scales = () if scale_factor is None else _scales(scale_factor, rank)
    if size is None:
        targets = tuple(map(scaled, x.dims[1 if last else 2 :], scales))
    else:
        targets = per_axis(
            "interpolate: size", [_whole(item) for item in size] if isinstance(size, (list, tuple)) else size, rank
        )
    scales = () if recompute_scale_factor else scales
    if antialias:
        if mode not in ("bilinear", "bicubic"):
            raise ValueError(f"interpolate: antialias needs mode 'bilinear' or 'bicubic', not {mode!r}")
        first, kind = windows.channels_first("interpolate", x, layout, rank), mode.removeprefix("bi")
        out = resizing.resize(
            first, targets, scales or (0.0, 0.0), kind, "corners" if align_corners else "centers", True
        )
        return windows.restore_format(out, layout)
    op = _RESIZERS[mode][0]
    if op is None:
        return pooling._pool("avg", rank, x, targets, data_format=layout, adaptive=True)
    out_d, out_h, out_w = (-1,) * (3 - rank) + ((-1,) * rank if scales else targets)
    return op(
        x,
        data_format=LAYOUTS[max(rank, 2)][last],
        out_d=out_d,
        out_h=out_h,
        out_w=out_w,
        scale=scales,
        interp_method=mode,
        align_corners=align_corners,
        align_mode=align_mode,
    )


def _whole(size: Any) -> Any:
    return int(size) if isinstance(size, (float, np.floating)) else size


def upsample(
    x: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Another name for `interpolate`."""
    return interpolate(x, size, scale_factor, mode, align_corners, align_mode, data_format)


def _patches(kernel_sizes: Any, strides: Any, paddings: Any, dilations: Any) -> dict[str, Shape]:
    widths = sizes_of("paddings", paddings)
    return {
        "kernel_sizes": per_axis("kernel_sizes", kernel_sizes, 2),
        "strides": per_axis("strides", strides, 2),
        "paddings": widths if len(widths) == 4 else per_axis("paddings", paddings, 2) * 2,
        "dilations": per_axis("dilations", dilations, 2),
    }


def unfold(
    x: Tensor, kernel_sizes: Any, strides: Any = 1, paddings: Any = 0, dilations: Any = 1, name: str | None = None
) -> Tensor:
    """The sliding patches of images, as [batch, channels * taps, patches]."""
    return image.unfold(x, **_patches(kernel_sizes, strides, paddings, dilations))


FOLD_ALIASES = {name[:-1]: name for name in ("output_sizes", "kernel_sizes", "strides", "paddings", "dilations")}


@aliases(input="x", **FOLD_ALIASES)
def fold(
    x: Tensor,
    output_sizes: Any,
    kernel_sizes: Any,
    strides: Any = 1,
    paddings: Any = 0,
    dilations: Any = 1,
    name: str | None = None,
) -> Tensor:
    """Sum the patches that `unfold` makes back into images.

    >>> paddle.nn.functional.fold(paddle.ones([1, 4, 2]), output_sizes=[2, 3], kernel_sizes=2).tolist()
    [[[[1.0, 2.0, 1.0], [1.0, 2.0, 1.0]]]]
    """
    sizes = per_axis("output_sizes", output_sizes, 2)
    return image.fold(x, output_sizes=sizes, **_patches(kernel_sizes, strides, paddings, dilations))


def check_factor(name: str, factor: Any, data_format: str) -> None:
    if not isinstance(factor, int):
        raise TypeError(f"{name}: the factor must be an integer, not {factor!r}")
    if factor < 1:
        raise ValueError(f"{name}: the factor ({factor}) must be positive")
    channels_last(name, data_format, 2)


def pixel_shuffle(x: Tensor, upscale_factor: int, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """Spread channels over blocks of pixels."""
    check_factor("pixel_shuffle", upscale_factor, data_format)
    return image.pixel_shuffle(x, upscale_factor=upscale_factor, data_format=data_format)


def pixel_unshuffle(x: Tensor, downscale_factor: int, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """Gather blocks of pixels into channels."""
    check_factor("pixel_unshuffle", downscale_factor, data_format)
    return image.pixel_unshuffle(x, downscale_factor=downscale_factor, data_format=data_format)


def channel_shuffle(x: Tensor, groups: int, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """Interleave `groups` runs of channels."""
    check_factor("channel_shuffle", groups, data_format)
    return image.channel_shuffle(x, groups=groups, data_format=data_format)


def temporal_shift(
    x: Tensor, seg_num: int, shift_ratio: float = 0.25, name: str | None = None, data_format: str = "NCHW"
) -> Tensor:
    """In clips of `seg_num` frames, take a share of channels from the frame before, and as many from the one after."""
    check_factor("temporal_shift", seg_num, data_format)
    if not 0 < shift_ratio < 0.5:
        raise ValueError(f"temporal_shift: shift_ratio ({shift_ratio}) must be between 0 and 0.5")
    return image.temporal_shift(x, seg_num=seg_num, shift_ratio=shift_ratio, data_format=data_format)


def affine_grid(theta: Tensor, out_shape: Any, align_corners: bool = True, name: str | None = None) -> Tensor:
    """The grid with which `grid_sample` applies the affine maps `theta`."""
    if not isinstance(theta, Tensor):
        raise TypeError(f"affine_grid: theta must be a Tensor, not {type(theta).__name__}")
    return warp.affine_grid(theta, output_shape=sizes_of("out_shape", out_shape), align_corners=bool(align_corners))


@aliases(input="x")
def grid_sample(
    x: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = True,
    name: str | None = None,
) -> Tensor:
    """Read `x` at the coordinates in `grid`, which run from -1 to 1 and start with the last axis."""
    if mode not in ("bilinear", "nearest") or padding_mode not in ("zeros", "border", "reflection"):
        raise ValueError(
            f"grid_sample: mode ({mode!r}) must be 'bilinear' or 'nearest', "
            f"and padding_mode ({padding_mode!r}) 'zeros', 'border' or 'reflection'"
        )
    if not isinstance(align_corners, bool):
        raise ValueError(f"grid_sample: align_corners must be a bool, not {align_corners!r}")
    return warp.grid_sample(x, grid, mode=mode, padding_mode=padding_mode, align_corners=align_corners)
