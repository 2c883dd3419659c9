"""How each primitive that is not elementwise becomes a view, or steps of generated kernels."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

from yuloh.compiler import convolution, loops
from yuloh.compiler.convolution import Geometry, with_adjacent_channels
from yuloh.compiler.kernels import gemm, pooling, product, scan, take, thin
from yuloh.compiler.kernels.epilogue import Epilogue
from yuloh.compiler.kernels.levels import Levels
from yuloh.compiler.kernels.packing import Matrix
from yuloh.compiler.layout import View, Walk, channels_last, strided_slice
from yuloh.compiler.schedule import Schedule
from yuloh.core.spec import Spec
from yuloh.core.strides import Ints


class Product(NamedTuple):
    """A primitive that can run elementwise work on its result as it goes. `order` gives the result's layout."""

    order: Callable[[int], Ints]
    emit: Callable[..., None]


def _multiply(schedule: Schedule, out: View, epilogue: Epilogue, x: View, right: Matrix | Levels, batch: Ints) -> None:
    """The axes that are not in `batch` share one right operand, so they are only more rows."""
    last = len(out.shape) - 1
    rows = [axis for axis in range(last) if axis not in batch]

    def matrix(view: View) -> Matrix:
        spread = view.broadcast((*out.shape[:-1], view.shape[-1]))
        return Matrix(spread, Walk.over(spread, *rows), Walk.over(spread, last), Walk.over(spread, *batch))

    left, result = matrix(x), matrix(out)
    if not thin.suits(right, left.rows.size):
        schedule.steps.append(gemm.product(schedule, left, right, result, epilogue, may_round=True))
        return
    if x.dtype is not out.dtype or left.columns.stride != 1 or left.rows.stride is None:
        left = matrix(loops.arranged(schedule, left.view, None, out.dtype))
    thin.multiply(schedule, left, right, result, epilogue)


def _gemm(schedule: Schedule, out: View, epilogue: Epilogue, x: View, y: View) -> None:
    last = len(out.shape) - 1
    y = y.broadcast((*out.shape[:-2], *y.shape[-2:]))
    batch = tuple(range(last - 1))
    while batch and (y.strides[batch[-1]] == 0 or y.shape[batch[-1]] == 1):
        batch = batch[:-1]
    right = Matrix(y, Walk.over(y, last - 1), Walk.over(y, last), Walk.over(y, *batch))
    _multiply(schedule, out, epilogue, x, right, batch)


def _quantized_gemm(
    schedule: Schedule, out: View, epilogue: Epilogue, x: View, packed: View, scales: View, *, bits: int
) -> None:
    packed, scales = [view if view.is_dense(None) else loops.arranged(schedule, view) for view in (packed, scales)]
    _multiply(schedule, out, epilogue, x, Levels(packed, scales, bits), ())


def _geometry(*, strides: Ints, pads: Any, dilations: Ints, groups: int, **sizes: Ints) -> Geometry:
    return Geometry(strides, tuple(before for before, _ in pads), dilations, groups)


def _conv(schedule: Schedule, out: View, epilogue: Epilogue, x: View, weight: View, **attrs: Any) -> None:
    convolution.convolve(schedule, x, weight, out, _geometry(**attrs), epilogue)


def _row_major(ndim: int) -> Ints:
    return tuple(range(ndim))


PRODUCTS = {
    "gemm": Product(_row_major, _gemm),
    "quantized_gemm": Product(_row_major, _quantized_gemm),
    "conv": Product(channels_last, _conv),
}


def _image(schedule: Schedule, spec: Spec) -> View:
    return schedule.temporary(spec.shape, spec.dtype, channels_last(spec.ndim))


def _conv_by_input(schedule: Schedule, spec: Spec, grad: View, weight: View, /, **attrs: Any) -> View:
    out = _image(schedule, spec)
    convolution.by_input(schedule, grad, weight, out, _geometry(**attrs))
    return out


def _conv_by_weight(schedule: Schedule, spec: Spec, x: View, grad: View, /, **attrs: Any) -> View:
    return convolution.by_weight(schedule, x, grad, spec.shape, _geometry(**attrs))


def _pooling(kind: str, backward: bool) -> Callable[..., View]:
    def lower(
        schedule: Schedule, spec: Spec, *operands: View, window: Ints, strides: Ints, pads: Any, **_: Ints
    ) -> View:
        *original, x = [with_adjacent_channels(schedule, operand) for operand in operands]
        out, geometry = _image(schedule, spec), (window, strides, tuple(before for before, _ in pads))
        if backward:
            pooling.launch(schedule, kind, out, x, geometry, original[0] if original else out)
        else:
            pooling.launch(schedule, kind, x, out, geometry, None)
        return out

    return lower


def _repeat_pixels(schedule: Schedule, spec: Spec, x: View, *, factors: Ints) -> View:
    out = schedule.temporary(spec.shape, spec.dtype, x.order)
    shape = (*x.shape[:2], *itertools.chain(*zip(x.shape[2:], factors)))
    strides = (*x.strides[:2], *itertools.chain(*[(stride, 0) for stride in x.strides[2:]]))
    split = out.reshaped(shape)
    assert split is not None
    loops.copy(schedule, x.restrided(shape, strides), split)
    return out


def _concat(schedule: Schedule, spec: Spec, *parts: View, axis: int) -> View:
    out = schedule.temporary(spec.shape, spec.dtype, max(parts, key=lambda part: part.size).order)
    for part, start in zip(parts, itertools.accumulate([part.shape[axis] for part in parts], initial=0)):
        loops.copy(schedule, part, out.sliced(axis, start, start + part.shape[axis]))
    return out


def _pad(schedule: Schedule, spec: Spec, x: View, *, paddings: Any, pad_value: float) -> View:
    return loops.padded(schedule, x, paddings, pad_value, x.order)


def _unslice(schedule: Schedule, spec: Spec, x: View, *, shape: Ints, **bounds: Ints) -> View:
    out = schedule.temporary(shape, spec.dtype, x.order)
    loops.copy(schedule, schedule.number(0, spec.dtype), out)
    loops.copy(schedule, x, strided_slice(out, **bounds))
    return out


def _taking(adds_back: bool) -> Callable[..., View]:
    def lower(schedule: Schedule, spec: Spec, x: View, ids: View, *, axis: int, **size: int) -> View:
        def dense(view: View, order: Ints | None) -> View:
            return view if view.is_dense(order) else loops.arranged(schedule, view, order)

        order = x.order if len(ids.shape) == 1 else None  # other ids change the number of axes
        x, ids, out = dense(x, order), dense(ids, None), schedule.temporary(spec.shape, spec.dtype, order)
        tables, chosen = (out, x) if adds_back else (x, out)
        take.launch(schedule, tables, ids, chosen, axis, order or tuple(range(len(tables.shape))), adds_back)
        return out

    return lower


COPIES: dict[str, Callable[..., View]] = {
    "repeat_pixels": _repeat_pixels,
    "take": _taking(False),
    "untake": _taking(True),
    "concat": _concat,
    "prod": product.prod,
    "cumsum": scan.cumsum,
    "running_extreme": scan.running_extreme,
    "pad": _pad,
    "unslice": _unslice,
}
GRADIENTS: dict[str, Callable[..., View]] = {"conv_by_input": _conv_by_input, "conv_by_weight": _conv_by_weight}
POOLS: dict[str, Callable[..., View]] = {
    "max_pool": _pooling("max", False),
    "sum_pool": _pooling("sum", False),
    "max_unpool": _pooling("max", True),
    "sum_unpool": _pooling("sum", True),
}
