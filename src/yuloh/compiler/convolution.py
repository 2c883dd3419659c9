"""Chooses how a convolution or one of its gradients runs: as a matrix product, depthwise, or by Winograd's method."""

from __future__ import annotations

import itertools
import math
import os
from typing import NamedTuple

from yuloh.compiler import loops
from yuloh.compiler.kernels import depthwise, gemm, mend, winograd
from yuloh.compiler.kernels.epilogue import Epilogue, no_epilogue
from yuloh.compiler.kernels.factors import group_of
from yuloh.compiler.kernels.images import channel_lanes
from yuloh.compiler.kernels.packing import Matrix
from yuloh.compiler.layout import View, Walk, channels_last
from yuloh.compiler.loop_ir import F32, F64
from yuloh.compiler.schedule import Schedule, ceil_div
from yuloh.compiler.terms import REDUCE, Term, load
from yuloh.core.dtypes import DType, float32, float64
from yuloh.core.spec import Spec
from yuloh.core.strides import Ints, dense_strides
from yuloh.core.traced import larger
from yuloh.ops import reduce

FEW_PLANES = 4
_MOST_STACKED = 1 << 24  # elements of the copy that lets Winograd's method take a volume
_WIDEST_DEPTHWISE = 11  # window or stride, since the kernel is unrolled along both


class Geometry(NamedTuple):
    """`before` is the padding ahead of the image, which may be negative; that behind follows from the output."""

    strides: Ints
    before: Ints
    dilations: Ints
    groups: int


def with_adjacent_channels(schedule: Schedule, image: View, dtype: DType | None = None) -> View:
    if (image.strides[1] == 1 or image.shape[1] == 1) and dtype in (None, image.dtype):
        return image
    return loops.arranged(schedule, image, channels_last(len(image.shape)), dtype)


def _summed_in(operand: View) -> DType:
    return float64 if operand.dtype is float64 else float32


def _widened(schedule: Schedule, weight: View) -> View:
    """For the kernels that read only float32."""
    if weight.dtype is float32:
        return weight
    return schedule.derive(weight, "widened", lambda side, source: loops.arranged(side, source, None, float32))


def _with_adjacent_outputs(schedule: Schedule, weight: View) -> View:
    """`weight` with its output channels adjacent, and its other axes in the order that they have."""
    if weight.strides[0] == 1:
        return weight
    return loops.arranged(schedule, weight, (*[axis for axis in weight.order if axis], 0))


def _with_either_adjacent(schedule: Schedule, weight: View) -> View:
    return weight if weight.strides[1] == 1 else _with_adjacent_outputs(schedule, weight)


def _winograd_size(
    schedule: Schedule, weight: Ints, out: Ints, geometry: Geometry, is_constant: bool, element: str
) -> int | None:
    """The tile size that should be fastest, or None if the direct method should, multiplying in `element`.

    Costs are in vector products.
    """
    outputs, inputs, *window = weight
    plain = window == [3, 3] and geometry.strides == geometry.dilations == (1, 1) and geometry.groups == 1
    if not plain or element == F64 or min(inputs, outputs) < 16 or os.environ.get("YULOH_WINOGRAD") == "0":
        return None
    # Weights that do not fit the cache cost their transfer, as if they met this many more rows.
    large = inputs * outputs >= 128 * 128
    transfer = ((12 if large else 0) if is_constant else (40 if large else 16)) * max(1, schedule.target.lanes // 8)

    def cost(size: int) -> float:
        tiles = out[0] * ceil_div(out[2], size) * ceil_div(out[3], size)
        return (size + 2) ** 2 * ((tiles + transfer) * inputs * outputs + tiles * (inputs + outputs) * 12)

    best = min((4, 2), key=cost)
    direct = 9 * (out[0] * out[2] * out[3] + transfer) * inputs * outputs / group_of(element)
    return best if cost(best) < 0.9 * direct else None


def _patches(schedule: Schedule, x: View, sizes: Ints, window: Ints, geometry: Geometry, element: str = F32) -> View:
    """A view of [batch, channels, *sizes, *window], on a padded copy if the windows reach outside `x`."""
    pads = [(0, 0), (0, 0)]
    spans = zip(sizes, window, geometry.strides, geometry.before, geometry.dilations)
    for axis, (size, taps, step, before, gap) in enumerate(spans, 2):
        extent = (size - 1) * step + (taps - 1) * gap + 1
        x = x.sliced(axis, -before, None) if before < 0 else x
        ahead = min(max(before, 0), extent)
        missing = extent - ahead - x.shape[axis]
        # A border on both sides makes one template serve odd and even sizes.
        pads.append((ahead, larger(missing, 1) if ahead else missing if missing > 0 else 0))
    # A few planes are read well enough where they lie; many would thrash the cache. Converting needs long runs.
    stays = x.shape[1] <= FEW_PLANES and geometry.groups == 1 and element in (F32, F64) and x.dtype is _summed_in(x)
    order = x.order if stays else channels_last(len(x.shape))
    if any(map(any, pads)):
        x = loops.padded(schedule, x, pads, 0.0, order)
    elif order != x.order:
        x = with_adjacent_channels(schedule, x)
    steps = [stride * step for stride, step in zip(x.strides[2:], geometry.strides)]
    gaps = [stride * gap for stride, gap in zip(x.strides[2:], geometry.dilations)]
    return x.restrided((*x.shape[:2], *sizes, *window), (*x.strides[:2], *steps, *gaps))


def _by_group(view: View, axis: int, groups: int) -> tuple[View, Walk]:
    """The first group of channels along `axis`, and the offsets of all groups."""
    size = view.shape[axis] // groups
    return view.sliced(axis, 0, size), Walk(((groups, size * view.strides[axis]),))


def _is_depthwise(schedule: Schedule, x: View | Spec, weight: View, out: View | Spec, geometry: Geometry) -> bool:
    members, window = weight.shape[1], weight.shape[2:]
    shares_vector = members == 1 or (
        members in (2, 4, 8) and members < channel_lanes(schedule, x.shape[1]) and members * window[-1] <= 24
    )
    is_depthwise = len(window) == 2 and geometry.groups > 1 and x.shape[1] == out.shape[1] and shares_vector
    return is_depthwise and out.dtype is float32 and max(window[1], geometry.strides[1]) <= _WIDEST_DEPTHWISE


def _as_frames(schedule: Schedule, x: View, weight: View, out: View, geometry: Geometry) -> View | None:
    """`out` as images, if Winograd's method should make that volume, with a window's frames as more channels."""
    if len(x.shape) != 5:
        return None
    (outputs, inputs, frames, *window), (batch, _, depth, *plane) = weight.shape, out.shape
    images = out.permuted(0, 2, 1, 3, 4).reshaped((batch * depth, outputs, *plane))
    if images is None or batch * depth * frames * inputs * math.prod(x.shape[3:]) > _MOST_STACKED:
        return None
    flat = Geometry(geometry.strides[1:], geometry.before[1:], geometry.dilations[1:], geometry.groups)
    stacked = (outputs, frames * inputs, *window)
    return images if _winograd_size(schedule, stacked, images.shape, flat, weight.buffer.is_lasting, F32) == 4 else None


def _convolve_frames(
    schedule: Schedule, x: View, weight: View, out: View, geometry: Geometry, epilogue: Epilogue
) -> None:
    """`out` is from `_as_frames`."""
    (batch, inputs, _, *plane), (outputs, _, frames, *window) = x.shape, weight.shape
    along = Geometry((geometry.strides[0], 1, 1), (geometry.before[0], 0, 0), (geometry.dilations[0], 1, 1), 1)
    patches = _patches(schedule, x, (out.shape[0] // batch, *plane), (frames, 1, 1), along)

    def stack(side: Schedule, source: View) -> View:
        return loops.arranged(side, source, (0, 2, 1, 3, 4), float32)

    image_shape, weight_shape = (out.shape[0], frames * inputs, *plane), (outputs, frames * inputs, *window)
    x = loops.arranged(schedule, patches, channels_last(8), float32)
    x = x.restrided(image_shape, dense_strides(image_shape, channels_last(4)))
    weight = schedule.derive(weight, "frames", stack).restrided(weight_shape, dense_strides(weight_shape))
    winograd.convolve(schedule, x, weight, out, geometry.before[1:], 4, epilogue)


def direct_element(schedule: Schedule, x: Spec, weight: View, out: Spec, geometry: Geometry) -> str | None:
    """The type in which `convolve` will multiply patches, or None if it will take another way."""
    if _is_depthwise(schedule, x, weight, out, geometry):
        return None
    element = gemm.multiplied_in(schedule, x, weight, weight.size // weight.shape[0])
    size = _winograd_size(schedule, weight.shape, out.shape, geometry, weight.buffer.is_lasting, element)
    return element if size is None else None


def convolve(schedule: Schedule, x: View, weight: View, out: View, geometry: Geometry, epilogue: Epilogue) -> None:
    """`out` has adjacent channels."""
    rank, groups, window = len(x.shape) - 2, geometry.groups, weight.shape[2:]
    if _is_depthwise(schedule, x, weight, out, geometry):
        x = with_adjacent_channels(schedule, x, float32)
        weight = schedule.derive(_widened(schedule, weight), "depthwise", _with_adjacent_outputs).permuted(1, 0, 2, 3)
        depthwise.launch(schedule, x, weight, out, geometry.strides, geometry.before, geometry.dilations, epilogue)
        return
    element = gemm.multiplied_in(schedule, x, weight, weight.size // weight.shape[0])
    size = _winograd_size(schedule, weight.shape, out.shape, geometry, weight.buffer.is_lasting, element)
    if size is not None:
        x = with_adjacent_channels(schedule, x, float32)
        winograd.convolve(schedule, x, _widened(schedule, weight), out, geometry.before, size, epilogue)
        return
    if element == F32 and (images := _as_frames(schedule, x, weight, out, geometry)):
        _convolve_frames(schedule, x, weight, images, geometry, epilogue)
        return
    patches, patch_groups = _by_group(_patches(schedule, x, out.shape[2:], window, geometry, element), 1, groups)
    if not weight.buffer.is_lasting:
        weight = _with_either_adjacent(schedule, weight)
    pixels, taps = range(2, rank + 2), range(rank + 2, 2 * rank + 2)
    if patches.strides[1] == 1:
        depth, weight_depth = Walk.over(patches, *taps, 1), Walk.over(weight, *pixels, 1)
    else:
        depth, weight_depth = Walk.over(patches, 1, *taps), Walk.over(weight, 1, *pixels)
    weights, weight_groups = _by_group(weight, 0, groups)
    outs, out_groups = _by_group(out, 1, groups)
    left = Matrix(patches, Walk.over(patches, 0, *pixels), depth, patch_groups)
    right = Matrix(weights, weight_depth, Walk.over(weights, 0), weight_groups)
    result = Matrix(out.permuted(*channels_last(rank + 2)), Walk.over(out, 0, *pixels), Walk.over(outs, 1), out_groups)
    step = gemm.product(schedule, left, right, result, epilogue, f"conv {window}", may_round=True)
    is_pointwise = window == geometry.strides == (1, 1) and not any(geometry.before) and x.shape[2:] == out.shape[2:]
    banding = step.banding and step.banding._replace(
        rows_per_line=math.prod(out.shape[3:]), source=x if is_pointwise else None
    )
    schedule.steps.append(step._replace(banding=banding))


def _spread_pixels(schedule: Schedule, x: View, weight: View, out: View) -> None:
    """A transposed convolution whose windows tile `out`: one product gives each pixel of `x` a row of its window."""
    rank, window = len(x.shape) - 2, weight.shape[2:]
    pixels, taps = range(2, rank + 2), range(rank + 2, 2 * rank + 2)
    weight = schedule.derive(weight, "spread", lambda side, source: loops.arranged(side, source, (0, *pixels, 1)))
    steps = [stride * step for stride, step in zip(out.strides[2:], window)]
    cells = out.restrided((*out.shape[:2], *x.shape[2:], *window), (*out.strides[:2], *steps, *out.strides[2:]))
    left = Matrix(x, Walk.over(x, 0, *pixels), Walk.over(x, 1), Walk(((math.prod(window[:-1]), 0),)))
    right = Matrix(weight, Walk.over(weight, 0), Walk.over(weight, rank + 1, 1), Walk.over(weight, *pixels[:-1]))
    result = Matrix(cells, Walk.over(cells, 0, *pixels), Walk.over(cells, taps[-1], 1), Walk.over(cells, *taps[:-1]))
    schedule.steps.append(
        gemm.product(schedule, left, right, result, label=f"transposed conv {window}", may_round=True)
    )


def by_input(schedule: Schedule, grad: View, weight: View, out: View, geometry: Geometry) -> None:
    """The transposed convolution."""
    grad = with_adjacent_channels(schedule, grad)
    tiled = weight.shape[2:] == geometry.strides and geometry.groups == 1 and not any(geometry.before)
    if tiled and out.shape[2:] == tuple(size * step for size, step in zip(grad.shape[2:], geometry.strides)):
        if max(geometry.dilations) == 1:
            _spread_pixels(schedule, grad, weight, out)
            return
    _convolve_phases(schedule, grad, weight, out, geometry)
    mend.convolution(schedule, grad, weight, out, *geometry)


def _convolve_phases(schedule: Schedule, grad: View, weight: View, out: View, geometry: Geometry) -> None:
    """The outputs of a transposed convolution at each phase of the strides are a plain convolution with some taps."""
    rank, groups = len(out.shape) - 2, geometry.groups

    def exchange(side: Schedule, source: View) -> View:
        """[in, out / groups, ...] as the weight of a convolution: [out, in / groups, ...]."""
        split = source.reshaped((groups, source.shape[0] // groups, *source.shape[1:]))
        assert split is not None
        turned = loops.arranged(side, split.permuted(0, 2, 1, *range(3, rank + 3)), (2, *range(3, rank + 3), 0, 1))
        joined = turned.reshaped((out.shape[1], *turned.shape[2:]))
        assert joined is not None
        return joined

    if groups > 1:
        weight = schedule.derive(weight, ("exchange", groups), exchange)
    else:
        if max(geometry.strides) > 1 and not weight.buffer.is_lasting:
            weight = _with_either_adjacent(schedule, weight)  # once, for all the phases
        weight = weight.permuted(1, 0, *range(2, rank + 2))
    for phases in itertools.product(*map(range, map(min, geometry.strides, out.shape[2:]))):
        part, taps, before, gaps = out, weight, [], []
        for axis, (phase, step, pad, gap) in enumerate(zip(phases, *geometry[:3]), 2):
            # Output `phase + step * i` meets tap `t` at input `i + (phase + pad - t * gap) / step`, if that is whole.
            met = [t for t in range(weight.shape[axis]) if (phase + pad - t * gap) % step == 0]
            spacing = step // math.gcd(step, gap)
            part = part.sliced(axis, phase, None, step)
            taps = taps.sliced(axis, met[-1], None, -spacing) if met else taps.sliced(axis, 0, 0)
            before.append(((met[-1] if met else 0) * gap - phase - pad) // step)
            gaps.append(spacing * gap // step)
        if taps.size == 0:
            loops.copy(schedule, schedule.number(0), part)
        else:
            convolve(schedule, grad, taps, part, Geometry((1,) * rank, tuple(before), tuple(gaps), groups), no_epilogue)


def by_weight(schedule: Schedule, x: View, grad: View, out: View, geometry: Geometry) -> None:
    """The gradient of a weight, in `out`, which is row-major."""
    shape = out.shape
    rank, groups, window, wide = len(shape) - 2, geometry.groups, shape[2:], _summed_in(x)
    grad = with_adjacent_channels(schedule, grad)
    size = _winograd_size(schedule, shape, grad.shape, geometry, False, gemm.multiplied_in(schedule, x, grad, 0))
    if size is not None:
        x, grad = [with_adjacent_channels(schedule, image, float32) for image in (x, grad)]
        winograd.weight_gradient(schedule, x, grad, out, geometry.before, size)
        return
    is_depthwise = 1 < groups == x.shape[1] == grad.shape[1]
    if is_depthwise:
        x, grad = [with_adjacent_channels(schedule, image, wide) for image in (x, grad)]
    patches = _patches(schedule, x, grad.shape[2:], window, geometry)
    pixels, taps = range(2, rank + 2), range(rank + 2, 2 * rank + 2)
    if is_depthwise:
        flat = (1,) * rank
        spread = grad.restrided((*grad.shape, *flat), (*grad.strides, *flat))
        sums = schedule.temporary((1, groups, *flat, *window), wide, (0, *pixels, *taps, 1))
        total = Term(REDUCE, wide, (load(patches) * load(spread.broadcast(patches.shape)),), detail=reduce.sum)
        axes = tuple(axis for axis in (0, *pixels) if patches.shape[axis] != 1)
        loops.compute(
            schedule, total if axes else total.operands[0], sums.broadcast(patches.shape), axes, (*taps, 0, *pixels, 1)
        )
        loops.copy(schedule, sums.restrided(shape, (1, 0, *sums.strides[rank + 2 :])), out)
        return
    turned = schedule.temporary(shape, wide, (*range(1, rank + 2), 0))
    patches, patch_groups = _by_group(patches, 1, groups)
    if patches.strides[1] == 1:
        rows, out_rows = Walk.over(patches, *taps, 1), Walk.over(turned, *pixels, 1)
    else:
        rows, out_rows = Walk.over(patches, 1, *taps), Walk.over(turned, 1, *pixels)
    grads, grad_groups = _by_group(grad, 1, groups)
    outs, out_groups = _by_group(turned, 0, groups)
    left = Matrix(patches, rows, Walk.over(patches, 0, *pixels), patch_groups)
    right = Matrix(grads, Walk.over(grads, 0, *pixels), Walk.over(grads, 1), grad_groups)
    result = Matrix(outs, out_rows, Walk.over(outs, 0), out_groups)
    label, may_round = f"conv by weight {window}", patches.strides[1] == 1  # a few planes convert too slowly
    schedule.steps.append(gemm.product(schedule, left, right, result, label=label, may_round=may_round))
    loops.copy(schedule, turned, out)
