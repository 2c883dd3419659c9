"""The `pd_op` ops of quantized models, which run in floating point with the same rounding."""

from __future__ import annotations

from yuloh.core import dtypes
from yuloh.core.sizes import Shape
from yuloh.core.tensor import Tensor
from yuloh.formats.dialect import reads
from yuloh.formats.pd_ops import clip, reduced
from yuloh.ops import elementwise as ew
from yuloh.ops import movement as mv
from yuloh.ops import quantize, reduce


def _step(x: Tensor, scale: Tensor, axis: int, levels: float) -> Tensor:
    """The value of one level, from a scale for the whole tensor or for each position along `axis`."""
    shape = () if scale._spec.size == 1 else (scale._spec.size,) + (1,) * (x.ndim - axis % x.ndim - 1)
    return ew.maximum(mv.reshape(scale, shape=shape), 1e-30) / levels


def _levels(x: Tensor, step: Tensor, low: int, high: int, round_type: int) -> Tensor:
    """Type 0 rounds ties to even. Type 1 rounds them away from zero, and has as many levels below zero as above."""
    if round_type == 0:
        return clip(ew.rint(x / step), low, high)
    return ew.sign(x) * ew.floor(ew.minimum(ew.abs(x / step), high) + 0.5)


_FLOAT8_BY_TOP = {448: dtypes.float8_e4m3fn, 57344: dtypes.float8_e5m2}


@reads("quantize_linear", "dequantize_linear")
def _linear_quantization(
    op: str,
    x: Tensor,
    scale: Tensor,
    quant_axis: int,
    bit_length: int,
    qmin: int,
    qmax: int,
    round_type: int,
    only_observer: bool,
) -> Tensor:
    """Paddle 2 stores no bounds, so where those are the defaults `bit_length` decides."""
    if only_observer:
        return ew.assign(x)
    if (qmin, qmax) == (-128, 127):
        qmin, qmax = -(1 << bit_length - 1), (1 << bit_length - 1) - 1
    is_plain_rounding = op == "dequantize_linear" or round_type == 0
    if (qmin, qmax + 1) == (-(1 << bit_length - 1), 1 << bit_length - 1) and is_plain_rounding:
        flat = mv.reshape(scale, shape=(scale._spec.size,))
        return getattr(quantize, op)(x, flat, quant_axis=quant_axis, bit_length=bit_length)  # type: ignore[no-any-return]
    step = _step(x, scale, quant_axis, qmax)
    if op == "dequantize_linear":
        return ew.to(x, step.dtype) * step
    if qmax in _FLOAT8_BY_TOP and round_type == 0:
        return ew.to(ew.to(clip(x / step, qmin, qmax), _FLOAT8_BY_TOP[qmax]), x.dtype)
    return _levels(x, step, qmin, qmax, round_type)


def _rounded(x: Tensor, scale: Tensor, axis: int, bit_length: int, round_type: int) -> tuple[Tensor, Tensor]:
    high = (1 << bit_length - 1) - 1
    step = _step(x, scale, axis, high)
    return x + ew.detach(_levels(x, step, -high - 1, high, round_type) * step - x), scale


@reads("fake_quantize_dequantize_moving_average_abs_max")
def _round_by_stored_scale(x: Tensor, in_scale: Tensor, bit_length: int, round_type: int) -> tuple[Tensor, Tensor]:
    return _rounded(x, in_scale, 0, bit_length, round_type)


@reads("fake_quantize_dequantize_abs_max")
def _round_by_peak(x: Tensor, bit_length: int, round_type: int) -> tuple[Tensor, Tensor]:
    return _rounded(x, reduced("max", ew.abs(x), (), False), 0, bit_length, round_type)


def _channel_peaks(x: Tensor, axis: int) -> Tensor:
    return reduce.max(ew.abs(x), axis=tuple(other for other in range(x.ndim) if other != axis), keepdim=False)


@reads("fake_channel_wise_quantize_dequantize_abs_max")
def _round_by_channel(x: Tensor, bit_length: int, round_type: int, quant_axis: int) -> tuple[Tensor, Tensor]:
    return _rounded(x, _channel_peaks(x, quant_axis), quant_axis, bit_length, round_type)


@reads("moving_average_abs_max_scale")
def _observe(x: Tensor) -> Tensor:
    return ew.assign(x)


# The older form: one op gives levels, a product or a convolution runs on them, and another op scales its result.


def _quantized(x: Tensor, scale: Tensor, axis: int, bit_length: int, round_type: int) -> tuple[Tensor, Tensor]:
    high = (1 << bit_length - 1) - 1
    return _levels(x, _step(x, scale, axis, high), -high - 1, high, round_type), scale


@reads("fake_quantize_range_abs_max", "fake_quantize_moving_average_abs_max")
def _levels_by_stored_scale(x: Tensor, in_scale: Tensor, bit_length: int, round_type: int) -> tuple[Tensor, Tensor]:
    return _quantized(x, in_scale, 0, bit_length, round_type)


@reads("fake_quantize_abs_max")
def _levels_by_peak(x: Tensor, bit_length: int, round_type: int) -> tuple[Tensor, Tensor]:
    return _quantized(x, mv.reshape(reduced("max", ew.abs(x), (), False), shape=(1,)), 0, bit_length, round_type)


@reads("fake_channel_wise_quantize_abs_max")
def _levels_by_channel(x: Tensor, bit_length: int, round_type: int, quant_axis: int) -> tuple[Tensor, Tensor]:
    return _quantized(x, _channel_peaks(x, quant_axis), quant_axis, bit_length, round_type)


@reads("fake_dequantize_max_abs", "dequantize_abs_max")
def _values(x: Tensor, scale: Tensor, max_range: float) -> Tensor:
    return ew.to(x, scale.dtype) * _step(x, scale, 0, max_range)


@reads("fake_channel_wise_dequantize_max_abs")
def _values_by_channel(
    x: Tensor, scales: list[Tensor], quant_bits: Shape, quant_axis: int, x_num_col_dims: int
) -> Tensor:
    """One scale is a weight's own. Two are those of a product: by its weight's channels, and of its input."""
    axis = quant_axis if len(scales) == 1 else x_num_col_dims
    for scale, bits in zip(scales, quant_bits):
        x = ew.to(x, scale.dtype) * _step(x, scale, axis, (1 << bits - 1) - 1)
    return x
