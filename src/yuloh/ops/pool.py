"""Pooling, and its opposite, repeating pixels."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.op import Op, composite, primitive
from yuloh.core.sizes import Shape, is_known, maximum, minimum, numel, provably_less
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import reduce, windows
from yuloh.ops.creation import full, iota
from yuloh.ops.elementwise import Grads
from yuloh.ops.lookup import take
from yuloh.ops.movement import Pads, pad, reshape, unsqueeze
from yuloh.ops.windows import Ints

_LONGEST_CHAIN = 1024  # of additions, beyond which `sum_pool` would drift


def _pooled(x: Spec, *, window: Shape, strides: Ints, pads: Pads) -> Spec:
    name = f"pool{len(window)}d"
    ew.require_kinds(name, x.dtype, "f")
    sizes = windows.output_sizes(name, x.shape[2:], window, strides, pads, (1,) * len(window))
    return Spec((*x.shape[:2], *sizes), x.dtype)


def _views(image: np.ndarray, window: Ints, strides: Ints) -> list[np.ndarray]:
    """For each position in the window, the pixels of a padded image that it meets."""
    sizes = tuple((size - taps) // step + 1 for size, taps, step in zip(image.shape[2:], window, strides))
    return [image[index] for _, index in windows.taps(window, sizes, strides, (1,) * len(window))]


max_pool = Op("max_pool", rule=_pooled, widen=True)
sum_pool = Op("sum_pool", rule=_pooled, widen=True)


@max_pool.kernel
def _max_pool_numpy(x: np.ndarray, *, window: Ints, strides: Ints, pads: Pads) -> np.ndarray:
    first, *rest = _views(windows.padded(x, pads, -np.inf), window, strides)
    out = first.copy()
    for view in rest:
        np.maximum(out, view, out=out)
    return out


@sum_pool.kernel
def _sum_pool_numpy(x: np.ndarray, *, window: Ints, strides: Ints, pads: Pads) -> Any:
    return sum(_views(windows.padded(x, pads), window, strides))


def _winners(x: np.ndarray, window: Ints, strides: Ints, pads: Pads) -> list[np.ndarray]:
    """For each position in the window, where it holds the first maximum, or the first NaN."""
    peak = _max_pool_numpy(x, window=window, strides=strides, pads=pads)
    inside = _views(windows.padded(np.ones((1, 1, *x.shape[2:]), bool), pads), window, strides)
    undecided, masks = np.ones(peak.shape, bool), []
    for view, real in zip(_views(windows.padded(x, pads), window, strides), inside, strict=True):
        masks.append(undecided & real & ((view == peak) | np.isnan(view)))
        undecided &= ~masks[-1]
    return masks


@primitive(widen=True)
def max_unpool(x: Spec, values: Spec, **geometry: Any) -> Spec:
    """Add each of `values` at the place of its window's maximum in `x`."""
    return x


@max_unpool.kernel
def _max_unpool_numpy(x: np.ndarray, values: np.ndarray, *, window: Ints, strides: Ints, pads: Pads) -> np.ndarray:
    image = np.zeros(windows.padded_shape(x.shape, pads), x.dtype)
    for view, mask in zip(_views(image, window, strides), _winners(x, window, strides, pads), strict=True):
        view += np.where(mask, values, 0)
    return windows.unpadded(image, pads).copy()


@primitive(widen=True)
def max_select(x: Spec, values: Spec, **geometry: Any) -> Spec:
    """Read `values` at the place of each window's maximum in `x`."""
    return _pooled(x, **geometry)


@max_select.kernel
def _max_select_numpy(x: np.ndarray, values: np.ndarray, *, window: Ints, strides: Ints, pads: Pads) -> Any:
    pairs = zip(_views(windows.padded(values, pads), window, strides), _winners(x, window, strides, pads), strict=True)
    return sum(np.where(mask, view, 0) for view, mask in pairs)


@primitive(widen=True)
def sum_unpool(values: Spec, *, sizes: Shape, **geometry: Any) -> Spec:
    """Add each of `values` to every pixel of its window, in an image of `sizes`."""
    return Spec((*values.shape[:2], *sizes), values.dtype)


@sum_unpool.kernel
def _sum_unpool_numpy(values: np.ndarray, *, sizes: Ints, window: Ints, strides: Ints, pads: Pads) -> np.ndarray:
    image = np.zeros(windows.padded_shape((*values.shape[:2], *sizes), pads), values.dtype)
    for view in _views(image, window, strides):
        view += values
    return windows.unpadded(image, pads).copy()


@max_pool.gradient
def _max_pool_vjp(grad: Tensor, x: Tensor, **geometry: Any) -> Grads:
    return (max_unpool(x, grad, **geometry),)


@max_unpool.gradient
def _max_unpool_vjp(grad: Tensor, x: Tensor, values: Spec, **geometry: Any) -> Grads:
    return None, max_select(x, grad, **geometry)


@max_select.gradient
def _max_select_vjp(grad: Tensor, x: Tensor, values: Spec, **geometry: Any) -> Grads:
    return None, max_unpool(x, grad, **geometry)


@sum_pool.gradient
def _sum_pool_vjp(grad: Tensor, x: Spec, **geometry: Any) -> Grads:
    return (sum_unpool(grad, sizes=x.shape[2:], **geometry),)


@sum_unpool.gradient
def _sum_unpool_vjp(grad: Tensor, values: Spec, *, sizes: Shape, **geometry: Any) -> Grads:
    return (sum_pool(grad, **geometry),)


@primitive()
def repeat_pixels(x: Spec, *, factors: Ints) -> Spec:
    """Nearest-neighbour upsampling by whole factors."""
    return Spec((*x.shape[:2], *[size * factor for size, factor in zip(x.shape[2:], factors, strict=True)]), x.dtype)


@repeat_pixels.kernel
def _repeat_pixels_numpy(x: np.ndarray, *, factors: Ints) -> np.ndarray:
    for axis, factor in enumerate(factors, 2):
        x = x.repeat(factor, axis)
    return x


@repeat_pixels.gradient
def _repeat_pixels_vjp(grad: Tensor, x: Spec, *, factors: Ints) -> Grads:
    return (sum_pool(grad, window=factors, strides=factors, pads=((0, 0),) * len(factors)),)


def ceil_pads(sizes: Shape, window: Shape, strides: Ints, pads: Pads) -> Pads:
    """`pads`, grown at the far end so that the number of windows rounds up."""
    spans = zip(sizes, window, strides, pads)
    return tuple((before, after + (taps - size - before - after) % step) for size, taps, step, (before, after) in spans)


def grown_pads(sizes: Shape, window: Shape, strides: Ints, pads: Pads, ceil_mode: bool) -> Pads:
    """The padding that gives Paddle's count of windows. It keeps one that overhangs by less than a stride."""
    if ceil_mode:
        return ceil_pads(sizes, window, strides, pads)
    spans = zip(pads, [taps - size - sum(pair) for taps, size, pair in zip(window, sizes, pads)], strides)
    return tuple((before, after + minimum(maximum(over, 0), step - 1)) for (before, after), over, step in spans)


def _slide(x: Tensor, kind: str, window: Shape, strides: Ints, pads: Pads, ceil_mode: bool, exclusive: bool) -> Tensor:
    sizes = x.dims[2:]
    grown = grown_pads(sizes, window, strides, pads, ceil_mode)
    geometry: dict[str, Any] = {"window": window, "strides": strides}
    out: Tensor = (max_pool if kind == "max" else sum_pool)(x, pads=grown, **geometry)
    # A window may lie wholly in the padding, or with `ceil_mode` beyond it. It gives 0.
    reaches = [
        (before, far if is_known(far) else after + (step - 1) * ceil_mode)
        for (before, after), (_, far), step in zip(pads, grown, strides)
    ]
    is_filled = all(provably_less(width, taps) for pair, taps in zip(reaches, window) for width in pair)
    if kind == "max" and is_filled:
        return out
    if kind != "max" and grown == (((0, 0),) * len(pads) if exclusive else pads):
        return out / numel(window)  # type: ignore[no-any-return]
    counted = full(shape=(1, 1, *sizes), value=1, dtype=x.dtype)
    if kind != "max" and not exclusive:
        counted = pad(counted, paddings=((0, 0), (0, 0), *pads), pad_value=1)
        grown = tuple((0, far - after) for (_, far), (_, after) in zip(grown, pads))
    counts = sum_pool(counted, pads=grown, **geometry)
    if kind == "max":
        return ew.where(counts > 0, out, 0)
    return out / (counts if is_filled else ew.maximum(counts, 1))


def _cells(x: Tensor, pixels: Tensor, axis: int) -> Tensor:
    """`take` by a matrix of places. As a vector, they let the image keep its layout."""
    taken = take(x, reshape(pixels, shape=(pixels._spec.size,)), axis=axis)
    return reshape(taken, shape=(*x.dims[:axis], *pixels.dims, *x.dims[axis + 1 :]))


@composite()
def lp_pool(x: Tensor, *, p: float, window: Ints, strides: Ints, pads: Pads) -> Tensor:
    """The root of each window's sum of powers, in units of its largest term. Padding adds nothing."""
    counts, wide = _pooled(x._spec, window=window, strides=strides, pads=pads).shape[2:], ew.widened(x)
    sizes = ew.abs(wide) if p > 0 else -ew.abs(wide)
    peak = ew.abs(ew.detach(max_pool(sizes, window=window, strides=strides, pads=pads)))
    unit = ew.where((peak > 0) & (peak < math.inf), peak, 1)
    cells = pad(wide, paddings=((0, 0), (0, 0), *pads), pad_value=0 if p > 0 else math.inf)
    for axis, (count, taps, step) in reversed(list(enumerate(zip(counts, window, strides), 2))):
        starts = iota(size=count, dtype=dtypes.int64) * step
        cells = _cells(cells, starts + reshape(iota(size=taps, dtype=dtypes.int64), shape=(taps, 1)), axis)
    over = tuple(range(2, cells.ndim, 2))
    total = reduce.sum((cells / reduce.with_axes(unit, cells.dims, over)) ** p, axis=over, keepdim=False)
    is_empty = ew.equal(total, 0)  # where the root's slope may be infinite, and the norm's is taken to be 0
    if p == 1:
        return ew.to(total * unit, x.dtype)
    return ew.to(ew.where(is_empty, 0, ew.where(is_empty, 1, total) ** (1 / p) * unit), x.dtype)


@composite()
def first_max(x: Tensor, *, axis: int) -> Tensor:
    """The maximum along `axis`. As in `max_pool`, the first of equal elements alone gets the gradient."""
    return reduce.max(x, axis=(axis,), keepdim=False)


@first_max.gradient
def _first_max_vjp(grad: Tensor, x: Tensor, *, axis: int, out: Tensor) -> Grads:
    place = reshape(iota(size=x.dims[axis], dtype=dtypes.int32), shape=(x.dims[axis], *[1] * (x.ndim - axis - 1)))
    ties = ew.equal(x, unsqueeze(out, axis=(axis,))) | ew.isnan(x)
    first = reduce.min(ew.where(ties, place, x.dims[axis]), axis=(axis,), keepdim=True)
    return (ew.where(ew.equal(place, first), unsqueeze(grad, axis=(axis,)), 0),)


def _adapt(x: Tensor, kind: str, targets: Shape) -> Tensor:
    sizes, rank = x.dims[2:], len(targets)
    if any(provably_less(target, 1) for target in targets):
        raise ValueError(f"pool{rank}d: the output size {list(targets)} must be positive")
    if 0 in sizes and any(target != 1 for target in targets):
        raise ValueError(f"pool{rank}d: x of shape {list(x.dims)} has no pixels to pool")
    if all(target == 1 for target in targets) and kind == "avg":
        return reduce.mean(x, axis=tuple(range(2, x.ndim)), keepdim=True)
    if is_known(*sizes, *targets) and all(size and size % target == 0 for size, target in zip(sizes, targets)):
        window = tuple(size // target for size, target in zip(sizes, targets))
        if kind == "max" or numel(window) <= _LONGEST_CHAIN:
            return _slide(x, kind, window, window, ((0, 0),) * rank, False, True)
    # The last axis first finds a cell's first maximum. Otherwise the first is quicker, since it takes whole rows.
    for axis, (size, target) in list(enumerate(zip(sizes, targets), 2))[:: -1 if kind == "max" else 1]:
        cell, reach = iota(size=target, dtype=dtypes.int64), (size + target - 1) // target + 1
        start, end = cell * size // target, ((cell + 1) * size + (target - 1)) // target
        pixel = start + reshape(iota(size=reach, dtype=dtypes.int64), shape=(reach, 1))
        cells, trailing = _cells(x, ew.minimum(pixel, end - 1), axis), (1,) * (x.ndim - axis - 1)
        if kind == "max":  # to which a repeated pixel makes no difference
            x = first_max(cells, axis=axis)
        else:
            inside = reshape(pixel < end, shape=(*pixel.dims, *trailing))
            total = reduce.sum(ew.where(inside, cells, 0), axis=(axis,), keepdim=False)
            x = total / reshape(ew.cast(end - start, dtype=x.dtype), shape=(target, *trailing))
    return x


def _pooling(name: str, rank: int) -> Op[Tensor]:
    def body(
        x: Tensor,
        *,
        kernel_size: Shape,
        strides: Ints,
        paddings: Ints,
        ceil_mode: bool,
        exclusive: bool,
        data_format: str,
        pooling_type: str,
        global_pooling: bool,
        adaptive: bool,
        padding_algorithm: str,
    ) -> Tensor:
        if pooling_type not in ("max", "avg"):
            raise ValueError(f"{name}: pooling_type must be 'max' or 'avg', not {pooling_type!r}")
        if any(step < 1 for step in strides):
            raise ValueError(f"{name}: strides {list(strides)} must be positive")
        image = ew.widened(windows.channels_first(name, x, data_format, rank))
        if global_pooling or adaptive:
            out = _adapt(image, pooling_type, (1,) * rank if global_pooling else kernel_size)
        else:
            pads = windows.resolve_pads(name, paddings, padding_algorithm, image.dims[2:], kernel_size, strides)
            out = _slide(image, pooling_type, kernel_size, strides, pads, ceil_mode, exclusive)
        return windows.restore_format(ew.to(out, x.dtype), data_format)

    return Op(name, body=body)


pool2d = _pooling("pool2d", 2)
pool3d = _pooling("pool3d", 3)
