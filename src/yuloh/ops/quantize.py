"""Between values and integer levels, and products with weights that are kept as levels."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.op import composite
from yuloh.core.sizes import Dim, Shape, provably_unequal
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import reduce
from yuloh.ops.elementwise import clamp
from yuloh.ops.matmul import MATRIX_PRODUCT, gemm, swapped
from yuloh.ops.movement import expand, reshape, stack, transpose, unbind, unsqueeze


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
    """Here and in `from_levels`, a scale is the magnitude of the level `top`."""
    steps = ew.widened(x) * top / ew.maximum(_against(x, ew.widened(scale), axis), 1e-30)
    steps = round_ties_out(steps) if ties_out else ew.rint(steps)
    return ew.to(clamp(steps if zero is None else steps + _against(x, zero, axis), low, top), x.dtype)


def from_levels(x: Tensor, scale: Tensor, zero: Any, axis: int, top: int) -> Tensor:
    wide = ew.widened(scale)
    levels = ew.to(x, wide.dtype) if zero is None else ew.to(x, wide.dtype) - _against(x, zero, axis)
    return ew.to(levels * _against(x, wide, axis) / top, x.dtype if x.dtype.is_inexact else scale.dtype)


@composite()
def quantize_linear(x: Tensor, scale: Tensor, *, quant_axis: int, bit_length: int) -> Tensor:
    """The nearest signed levels, in the type of `x`. Exports keep this op and the next, for runtimes to find."""
    top = (1 << bit_length - 1) - 1
    return to_levels(x, scale, None, quant_axis, -top - 1, top)


@composite()
def dequantize_linear(x: Tensor, scale: Tensor, *, quant_axis: int, bit_length: int) -> Tensor:
    return from_levels(x, scale, None, quant_axis, (1 << bit_length - 1) - 1)


def nearest_level(x: Tensor, step: Tensor) -> Tensor:
    return round_ties_out(x / ew.where(step > 0, step, 1))


def packing_moves(rows: Dim, columns: Dim, bits: int, is_tiled: bool) -> list[tuple[Shape, tuple[int, ...]]]:
    """The reshapes and transposes that take a [rows, columns] weight to the order in which tensor cores read it."""
    pairs = 16 // bits
    tiles: list[tuple[Shape, tuple[int, ...]]] = [
        ((rows // (8 * pairs), pairs, 4, 2, columns), (0, 2, 1, 3, 4)),
        ((rows // 64, 64, columns // pairs, pairs), (2, 0, 3, 1)),
    ]
    return [*(tiles if is_tiled else []), ((rows * columns // (2 * pairs), pairs, 2), (0, 2, 1))]


def _unpacking_moves(rows: Dim, columns: Dim, bits: int, is_tiled: bool) -> list[tuple[Shape, tuple[int, ...]]]:
    moves = reversed(packing_moves(rows, columns, bits, is_tiled))
    return [(tuple(shape[axis] for axis in perm), tuple(map(perm.index, sorted(perm)))) for shape, perm in moves]


def dequantized(packed: Tensor, scales: Tensor, bits: int, is_tiled: bool = True) -> Tensor:
    """The weight that `quantized_gemm` multiplies by."""
    (groups, columns), rows, wide = scales.dims, packed.dims[1], ew.widened(scales)
    levels = ew.to(packed, dtypes.int32) % 256
    levels = levels - 128 if bits == 8 else stack(levels % 16, levels // 16, axis=2) - 8
    for shape, perm in _unpacking_moves(rows, columns, bits, is_tiled):
        levels = transpose(reshape(levels, shape=shape), perm=perm)
    grouped = reshape(ew.to(levels, wide.dtype), shape=(groups, rows // groups, columns))
    return reshape(grouped * unsqueeze(wide, axis=(1,)), shape=(rows, columns))


@composite(kind=MATRIX_PRODUCT)
def quantized_gemm(x: Tensor, packed: Tensor, scales: Tensor, *, bits: int) -> Tensor:
    """x [..., rows, depth] times a weight of 8 or 4 bits, in the type that `x` accumulates in. The host runs it whole.

    `scales` is [groups, columns], and each group has a multiple of 64 rows. `packed` is int8, [columns * bits / 8,
    depth]. Read as words of 16 bits, each with n = 16 / bits levels that are raised by 2 ** (bits - 1), its axes are
    [columns / n, depth / 64, n columns, runs of 8 * n rows, 8 words]. Level j of word i is row 8 * j + i of its run.
    """
    ew.require_kinds("quantized_gemm", x.dtype, "f")
    (groups, columns), depth = scales.dims, packed.dims[1]
    sizes = (columns * bits, packed.dims[0] * 8), (depth % (64 * groups), 0), (columns % (16 // bits), 0)
    if packed.dtype is not dtypes.int8 or any(provably_unequal(*pair) for pair in sizes):
        raise ValueError(
            f"quantized_gemm: scales {list(scales.dims)} do not fit a weight {packed._spec} of {bits} bits; "
            "pass both as weight_quantize returns them"
        )
    return gemm(ew.widened(x), ew.widened(ew.to(dequantized(packed, scales, bits), x.dtype)))


@quantized_gemm.kernel
def _quantized_gemm_numpy(x: np.ndarray, packed: np.ndarray, scales: np.ndarray, *, bits: int) -> np.ndarray:
    (groups, columns), depth = scales.shape, packed.shape[1]
    wide, summed = [dtypes.accumulation_dtype(dtypes.as_dtype(each.dtype)).numpy for each in (scales, x)]
    raised = packed.view(np.uint8)
    levels = (raised if bits == 8 else np.stack([raised & 15, raised >> 4], -1)).astype(wide) - (1 << bits - 1)
    for shape, perm in _unpacking_moves(depth, columns, bits, True):
        levels = levels.reshape(shape).transpose(perm)
    weight = levels.reshape(groups, depth // groups, columns) * scales.astype(wide)[:, None]
    return x.astype(summed) @ weight.reshape(depth, columns).astype(x.dtype).astype(summed)  # type: ignore[no-any-return]


def _as_rows(x: Tensor) -> Tensor:
    return x if x.ndim > 1 else unsqueeze(x, axis=(0,))


def _finished(product: Tensor, bias: Tensor | None, x: Tensor) -> Tensor:
    result = ew.to(product if bias is None else product + bias, x.dtype)
    return result if x.ndim > 1 else reshape(result, shape=result.dims[1:])


@composite()
def quantized_linear(x: Tensor, packed: Tensor, scales: Tensor, bias: Tensor | None, *, bits: int) -> Tensor:
    """`scales` has one axis if there is one group."""
    return _finished(quantized_gemm(_as_rows(x), packed, _as_rows(scales), bits=bits), bias, x)


@composite()
def mixed_int8_linear(x: Tensor, levels: Tensor, scales: Tensor, bias: Tensor | None, *, threshold: float) -> Tensor:
    """`levels` is [outputs, inputs]. Each row of `x` is rounded to int8, but for features that pass `threshold`."""
    ew.require_kinds("llm_int8_linear", x.dtype, "f")
    wide = _as_rows(ew.widened(x))
    outlier = reduce.any_(ew.abs(wide) > threshold, axis=tuple(range(wide.ndim - 1)), keepdim=True)
    step = reduce.max(ew.abs(ew.where(outlier, 0, wide)), axis=(wide.ndim - 1,), keepdim=True) / 127
    rounded = ew.to(ew.where(outlier, wide, nearest_level(wide, step) * step), x.dtype)
    product = gemm(ew.widened(rounded), swapped(ew.to(levels, wide.dtype)))
    return _finished(product * ew.to(scales, wide.dtype), bias, x)


def quantized_sums(x: Tensor, packed: Tensor, scales: Tensor, *, bits: int) -> Tensor:
    """`quantized_gemm` as a reduction for each row of `x`, in the order of `packed`, so that no weight is stored."""
    (groups, columns), depth, per_word = scales.dims, packed.dims[1], 16 // bits
    blocks, runs = depth // 64 // groups, 8 // per_word
    levels = (
        ew.to(reshape(packed, shape=(columns // per_word, groups, blocks, per_word, runs, 8, 2)), dtypes.int32) % 256
    )
    halves = [levels - 128] if bits == 8 else [levels % 16 - 8, levels // 16 - 8]
    wide = ew.widened(scales)
    factors = transpose(
        reshape(wide, shape=(groups, columns // per_word, 1, per_word, 1, 1, 1)), perm=(1, 0, 2, 3, 4, 5, 6)
    )
    weights = [ew.widened(ew.to(ew.to(half, wide.dtype) * factors, x.dtype)) for half in halves]
    sums = []
    for row in unbind(reshape(x, shape=(x._spec.size // depth, groups, blocks, 1, runs, 2, len(halves), 8)), axis=0):
        parts = unbind(transpose(row, perm=(5, 0, 1, 2, 3, 6, 4)), axis=0)
        products = functools.reduce(ew.add, [ew.widened(part) * weight for part, weight in zip(parts, weights)])
        sums.append(reduce.sum(products, axis=(1, 2, 4, 5, 6), keepdim=False))
    return reshape(stack(*sums, axis=0), shape=(*x.dims[:-1], columns))
