"""The geometry of sliding windows, for convolution and pooling. Channels come first, then any number of axes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from yuloh.core.sizes import Shape, maximum, provably_less
from yuloh.core.tensor import Tensor
from yuloh.ops.movement import Pads, move_axis

Ints = tuple[int, ...]


def output_sizes(name: str, sizes: Shape, window: Shape, strides: Ints, pads: Pads, dilations: Ints) -> Shape:
    if not len(sizes) == len(window) == len(strides) == len(pads) == len(dilations):
        raise ValueError(
            f"{name}: an image of size {list(sizes)} needs as many window sizes {list(window)}, "
            f"strides {list(strides)}, paddings {list(pads)} and dilations {list(dilations)}"
        )
    if any(provably_less(value, 1) for value in (*window, *strides, *dilations)):
        raise ValueError(
            f"{name}: window {list(window)}, strides {list(strides)} and dilations {list(dilations)} must be positive"
        )
    if any(provably_less(width, 0) for pair in pads for width in pair):
        raise ValueError(f"{name}: paddings {list(pads)} must not be negative")
    slack = [size + sum(pair) - (taps - 1) * gap - 1 for size, pair, taps, gap in zip(sizes, pads, window, dilations)]
    if any(provably_less(room, 0) for room in slack):
        raise ValueError(
            f"{name}: a window {list(window)} with dilations {list(dilations)} does not fit an image "
            f"{list(sizes)} with paddings {list(pads)}; use a larger image or more padding"
        )
    return tuple(room // stride + 1 for room, stride in zip(slack, strides))


def resolve_pads(
    name: str, paddings: Sequence[Any], algorithm: str, sizes: Shape, window: Shape, strides: Ints
) -> Pads:
    """Paddle's `paddings` (one or two widths for each axis) and `padding_algorithm`, as pairs."""
    rank = len(sizes)
    if algorithm == "VALID":
        return ((0, 0),) * rank
    if algorithm == "SAME":
        totals = [maximum((-(-size // s) - 1) * s + taps - size, 0) for size, taps, s in zip(sizes, window, strides)]
        return tuple((total // 2, total - total // 2) for total in totals)
    if algorithm != "EXPLICIT" or len(paddings) not in (rank, 2 * rank):
        raise ValueError(f"{name}: paddings {list(paddings)} with algorithm {algorithm!r} do not suit {rank} axes")
    return tuple(zip(paddings, paddings) if len(paddings) == rank else zip(paddings[::2], paddings[1::2]))


def channels_first(name: str, x: Tensor, data_format: str, rank: int) -> Tensor:
    if x.ndim != rank + 2:
        raise ValueError(f"{name}: x of shape {list(x.dims)} must have {rank + 2} axes, in the order {data_format}")
    return move_axis(x, -1, 1) if data_format.endswith("C") else x


def restore_format(x: Tensor, data_format: str) -> Tensor:
    return move_axis(x, 1, -1) if data_format.endswith("C") else x


def padded(x: np.ndarray, pads: Pads, value: Any = 0) -> np.ndarray:
    out = np.full(padded_shape(x.shape, pads), value, x.dtype)
    unpadded(out, pads)[...] = x
    return out


def padded_shape(shape: Shape, pads: Pads) -> Shape:
    return (*shape[:2], *[size + sum(pair) for size, pair in zip(shape[2:], pads)])


def unpadded(x: np.ndarray, pads: Pads) -> np.ndarray:
    return x[:, :, *[slice(before, size - after) for size, (before, after) in zip(x.shape[2:], pads)]]


def taps(window: Ints, sizes: Ints, strides: Ints, dilations: Ints) -> Iterator[tuple[Ints, tuple[Any, ...]]]:
    """Each position in the window, with the index of the padded pixels that it meets over all `sizes` outputs."""
    for tap in np.ndindex(*window):
        spans = zip(tap, sizes, strides, dilations, strict=True)
        yield tap, (..., *[slice(at * gap, at * gap + size * step, step) for at, size, step, gap in spans])
