"""Products, with the bias, activation or dropout that follows them."""

from __future__ import annotations

from collections.abc import Callable

import paddle
from paddle.base.arguments import Name, one_of
from paddle.nn.functional import dropout, gelu, linear, relu, swiglu
from yuloh.core import dtypes
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.matmul import swapped
from yuloh.ops.quantize import round_ties_out


def _geglu(x: Tensor) -> Tensor:
    gate, value = x.chunk(2, -1)
    return gelu(gate) * value


_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"gelu": gelu, "relu": relu, "swiglu": swiglu, "geglu": _geglu}
_COMPUTED_IN = {"fp32": dtypes.float32, "fp16": dtypes.float16, "bf16": dtypes.bfloat16}


def activated(name: str, x: Tensor, activation: str) -> Tensor:
    return _ACTIVATIONS[one_of(name, "the activation", activation, list(_ACTIVATIONS))](x)


def plus(x: Tensor, term: Tensor | None) -> Tensor:
    return x if term is None else x + ew.to(term, x.dtype)


def dequantized(name: str, x: Tensor, scales: Tensor | None, compute_dtype: str) -> Tensor:
    """`x` in the type that is asked for, times the `scales` that a product of integers needs."""
    if one_of(name, "compute_dtype", compute_dtype, ["default", *_COMPUTED_IN]) == "default" and x.dtype.is_integer:
        raise ValueError(f"{name}: an integer input needs a compute_dtype")
    dtype = _COMPUTED_IN.get(compute_dtype, x.dtype)
    return ew.to(x if scales is None else ew.to(x, dtypes.float32) * scales.flatten(), dtype)


def smoothed(x: Tensor, shift: Tensor | None, smooth: Tensor | None) -> Tensor:
    return plus(x, shift) if smooth is None else plus(x, shift) * ew.to(smooth, x.dtype)


def quantized(x: Tensor, scale: float, round_type: int, high: float, low: float) -> Tensor:
    """`x`, or if `scale` is positive `x * scale * high` in int8. `round_type` 0 sends ties to even, and 1 outwards."""
    if scale <= 0:
        return x
    x = ew.widened(x) * (scale * high)
    return ew.to((round_ties_out(x) if round_type else ew.rint(x)).clip(low, high), dtypes.int8)


def fused_matmul_bias(
    x: Tensor,
    y: Tensor,
    bias: Tensor | None = None,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: Name = None,
) -> Tensor:
    """`x @ y + bias`."""
    if bias is None or y.ndim != 2:
        return plus(paddle.matmul(x, y, transpose_x, transpose_y), bias)
    return linear(swapped(x) if transpose_x else x, swapped(y) if transpose_y else y, bias)


def fused_linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, transpose_weight: bool = False, name: Name = None
) -> Tensor:
    """`x @ weight + bias`.

    >>> paddle.incubate.nn.functional.fused_linear(paddle.ones([1, 3]), paddle.ones([2, 3]), None, True).tolist()
    [[3.0, 3.0]]
    """
    return fused_matmul_bias(x, weight, bias, False, transpose_weight)


def fused_linear_activation(
    x: Tensor, y: Tensor, bias: Tensor, trans_x: bool = False, trans_y: bool = False, activation: str | None = None
) -> Tensor:
    """`activation(x @ y + bias)`."""
    out = fused_matmul_bias(x, y, bias, trans_x, trans_y)
    return out if activation in (None, "none") else activated("fused_linear_activation", out, str(activation))


def fused_bias_act(
    x: Tensor,
    bias: Tensor | None = None,
    dequant_scales: Tensor | None = None,
    shift: Tensor | None = None,
    smooth: Tensor | None = None,
    act_method: str = "gelu",
    compute_dtype: str = "default",
    quant_scale: float = -1,
    quant_round_type: int = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> Tensor:
    """`(act(x * dequant_scales + bias) + shift) * smooth`, in int8 if `quant_scale` is positive."""
    x = plus(dequantized("fused_bias_act", x, dequant_scales, compute_dtype), bias)
    out = smoothed(activated("fused_bias_act", x, act_method), shift, smooth)
    return quantized(out, quant_scale, quant_round_type, quant_max_bound, quant_min_bound)


def fused_dropout_add(
    x: Tensor, y: Tensor, p: float = 0.5, training: bool = True, mode: str = "upscale_in_train", name: Name = None
) -> Tensor:
    """`dropout(x) + y`."""
    return dropout(x, p, training=training, mode=mode) + y
