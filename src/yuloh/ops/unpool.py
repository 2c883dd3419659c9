"""Max pooling that also gives the place of each maximum, and unpooling, which puts values back there."""

from __future__ import annotations

import numpy as np

from yuloh.core import dtypes
from yuloh.core.op import Op, composite, primitive
from yuloh.core.sizes import Dim, Shape, numel, provably_less, provably_unequal
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import windows
from yuloh.ops.creation import iota
from yuloh.ops.lookup import checked_ids, take, untake
from yuloh.ops.movement import reshape, stack
from yuloh.ops.pool import ceil_pads
from yuloh.ops.windows import Ints


def _planes(x: Tensor, size: Dim) -> Tensor:
    """Where each [batch, channel] plane starts, when planes of `size` pixels are laid end to end."""
    starts = iota(size=numel(x.dims[:2]), dtype=dtypes.int64) * size
    return reshape(starts, shape=(*x.dims[:2], *[1] * (x.ndim - 2)))


def read_pixels(x: Tensor, at: Tensor) -> Tensor:
    """From each plane of `x`, the pixels at the flat places `at` [batch, channel, ...]."""
    return take(reshape(x, shape=(x._spec.size,)), at + _planes(at, numel(x.dims[2:])), axis=0)


@primitive(widen=True)
def argmax_cells(x: Spec, *bounds: Spec) -> Spec:
    """The flat place of each cell's first maximum. For each axis, `bounds` holds the [start, end] of its cells."""
    return Spec((*x.shape[:2], *[spans.shape[1] for spans in bounds]), dtypes.int64)


@argmax_cells.kernel
def _argmax_cells_numpy(x: np.ndarray, *bounds: np.ndarray) -> np.ndarray:
    at = np.broadcast_to(np.arange(numel(x.shape[2:])).reshape(x.shape[2:]), x.shape)
    for axis, (starts, ends) in reversed(list(enumerate(bounds, 2))):
        # A short cell repeats its last pixel, which cannot change which maximum comes first.
        reads = np.minimum(starts[:, None] + np.arange((ends - starts).max(initial=1)), ends[:, None] - 1)
        x, at = x.take(reads, axis), at.take(reads, axis)
        best = x.argmax(axis + 1, keepdims=True)
        x, at = (np.take_along_axis(array, best, axis + 1).squeeze(axis + 1) for array in (x, at))
    return at


def max_of_cells(x: Tensor, bounds: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    """Each cell's maximum, and its flat place as int32. Cells are clipped to the image."""
    clipped = [
        stack(ew.clamp(start, 0, size - 1), ew.clamp(end, 1, size), axis=0)
        for (start, end), size in zip(bounds, x.dims[2:], strict=True)
    ]
    at = argmax_cells(x, *clipped)
    return read_pixels(x, at), ew.cast(at, dtype=dtypes.int32)


def _max_pool_with_index(name: str, rank: int) -> Op:
    def body(
        x: Tensor,
        *,
        kernel_size: Shape,
        strides: Ints,
        paddings: Ints,
        global_pooling: bool,
        adaptive: bool,
        ceil_mode: bool,
    ) -> tuple[Tensor, Tensor]:
        sizes = windows.channels_first(name, x, "NCHW", rank).dims[2:]
        bounds = []
        if adaptive or global_pooling:
            for size, count in zip(sizes, (1,) * rank if global_pooling else kernel_size):
                cell = iota(size=count, dtype=dtypes.int64)
                bounds.append((cell * size // count, ((cell + 1) * size + (count - 1)) // count))
        else:
            pads = windows.resolve_pads(name, paddings, "EXPLICIT", sizes, kernel_size, strides)
            pads = ceil_pads(sizes, kernel_size, strides, pads) if ceil_mode else pads
            counts = windows.output_sizes(name, sizes, kernel_size, strides, pads, (1,) * rank)
            for count, taps, step, (before, _) in zip(counts, kernel_size, strides, pads):
                start = iota(size=count, dtype=dtypes.int64) * step - before
                bounds.append((start, start + taps))
        out, at = max_of_cells(x, bounds)
        for axis, ((start, end), size) in enumerate(zip(bounds, sizes)):  # a window that holds no pixel gives 0
            is_empty = (end <= 0) | (start >= size)
            out = ew.where(reshape(is_empty, shape=(*start.dims, *[1] * (rank - axis - 1))), 0, out)
        return out, at

    return Op(name, body=body)


max_pool2d_with_index = _max_pool_with_index("max_pool2d_with_index", 2)
max_pool3d_with_index = _max_pool_with_index("max_pool3d_with_index", 3)


@primitive()
def last_of_equals(ids: Spec) -> Spec:
    """Whether each id is the last one of its value."""
    return Spec(ids.shape, dtypes.bool_)


@last_of_equals.kernel
def _last_of_equals_numpy(ids: np.ndarray) -> np.ndarray:
    last = np.zeros(ids.size, bool)
    last[ids.size - 1 - np.unique(ids.ravel()[::-1], return_index=True)[1]] = True
    return last.reshape(ids.shape)


@composite()
def unpool(
    x: Tensor, indices: Tensor, *, output_size: Shape, ksize: Ints, strides: Ints, padding: Ints, data_format: str
) -> Tensor:
    return _unpooled(x, indices, output_size, ksize, strides, padding, data_format)


@composite()
def unpool3d(
    x: Tensor, indices: Tensor, *, ksize: Ints, strides: Ints, paddings: Ints, output_size: Shape, data_format: str
) -> Tensor:
    return _unpooled(x, indices, output_size, ksize, strides, paddings, data_format)


def _unpooled(x: Tensor, indices: Tensor, given: Shape, window: Ints, strides: Ints, pads: Ints, layout: str) -> Tensor:
    """Zeros, with each value of `x` at its flat place in its plane. A size below 1 follows from the window."""
    if layout.endswith("C"):
        raise ValueError(f"max_unpool: the channels must come first, not as in {layout}")
    spans = zip(x.dims[2:], window, strides, pads, given[2 - x.ndim :] or (0,) * len(window))
    output_size = tuple(
        (count - 1) * step + taps - 2 * width if provably_less(size, 1) else size
        for count, taps, step, width, size in spans
    )
    if x.ndim != indices.ndim or any(map(provably_unequal, x.dims, indices.dims)):
        raise ValueError(f"max_unpool: x {list(x.dims)} and indices {list(indices.dims)} must have one shape")
    size = numel(output_size)
    at = checked_ids(indices, size=size, ignored=None, name="max_unpool") + _planes(x, size)
    # Overlapping windows may share a maximum, which is written once; as in Paddle, each gets its gradient.
    once = ew.where(last_of_equals(at), x, x - ew.detach(x))
    return reshape(untake(once, at, axis=0, size=numel(x.dims[:2]) * size), shape=(*x.dims[:2], *output_size))
