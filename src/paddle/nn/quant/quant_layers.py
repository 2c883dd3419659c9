"""Layers that round values as integer inference will, while gradients pass as if they did not."""

from __future__ import annotations

import copy
from typing import Any

import paddle
from paddle.nn.initializer import Constant
from paddle.nn.layer.layers import Layer
from paddle.nn.param_attr import ParamAttr
from paddle.utils import unique_name
from yuloh.core import mutation
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import reduce
from yuloh.ops.elementwise import clamp
from yuloh.ops.movement import reshape

__all__ = [
    "FakeQuantAbsMax",
    "FakeQuantChannelWiseAbsMax",
    "FakeQuantMAOutputScaleLayer",
    "FakeQuantMovingAverageAbsMax",
    "MAOutputScaleLayer",
    "MovingAverageAbsMaxScale",
    "QuantStub",
    "QuantizedColumnParallelLinear",
    "QuantizedConv2D",
    "QuantizedConv2DTranspose",
    "QuantizedLinear",
    "QuantizedMatmul",
    "QuantizedRowParallelLinear",
]


def _rounded(x: Tensor, scale: Tensor, bits: int) -> Tensor:
    levels, fixed, scale = (1 << (bits - 1)) - 1, ew.detach(x), ew.widened(scale)
    steps = (clamp(ew.widened(fixed) / ew.maximum(scale, 1e-30), -1, 1) * levels).round()
    return ew.to(steps * scale / levels, x.dtype) + (x - fixed)


def _peak(x: Tensor, kept_axis: int | None = None) -> Tensor:
    return reduce.max(
        ew.abs(ew.detach(x)), axis=tuple(axis for axis in range(x.ndim) if axis != kept_axis), keepdim=True
    )


class _Scaled(Layer):
    def __init__(self, name: str | None, dtype: Any, reduce_type: str | None) -> None:
        Layer.__init__(self, dtype=dtype)
        if reduce_type is not None:
            raise NotImplementedError(f"{type(self).__name__}: scales cannot be reduced over processes")
        self._name = name or "quant_dequant"

    def _statistic(self, label: str, start: float, size: Any = 1) -> Tensor:
        attr = ParamAttr(unique_name.generate(f"{self._name}.{label}"), Constant(start), trainable=False)
        return self.create_parameter([size], attr, self._dtype)


def _keep(statistic: Tensor | None, value: Tensor) -> None:
    if statistic is not None:
        mutation.store(statistic, reshape(ew.to(value, statistic.dtype), shape=statistic.dims))


class FakeQuantAbsMax(_Scaled):
    """Rounds to `quant_bits`, over the range of the input itself. For a weight, the range is kept as `_scale`."""

    _quant_axis: int | None = None

    def __init__(
        self,
        name: str | None = None,
        quant_bits: int = 8,
        dtype: Any = "float32",
        quant_on_weight: bool = False,
        reduce_type: str | None = None,
    ) -> None:
        super().__init__(name, dtype, reduce_type)
        self._quant_bits, self._scale = quant_bits, self._statistic("scale", 0.001) if quant_on_weight else None

    def forward(self, input: Tensor) -> Tensor:
        _keep(self._scale, scale := _peak(input, self._quant_axis))
        return _rounded(input, scale, self._quant_bits)


class FakeQuantChannelWiseAbsMax(FakeQuantAbsMax):
    """`FakeQuantAbsMax` with a range for each position along `quant_axis`."""

    def __init__(
        self,
        name: str | None = None,
        channel_num: int | None = None,
        quant_bits: int = 8,
        quant_axis: int = 0,
        dtype: Any = "float32",
        quant_on_weight: bool = False,
        reduce_type: str | None = None,
    ) -> None:
        super().__init__(name, quant_bits, dtype, False, reduce_type)
        self._quant_axis, self._scale = (
            quant_axis,
            self._statistic("scale", 0.0, channel_num) if quant_on_weight else None,
        )


class MovingAverageAbsMaxScale(_Scaled):
    """Returns its input, and in training keeps a running average of its range as `_scale`."""

    _starts = (0.0, 0.0, 0.0)

    def __init__(
        self, name: str | None = None, moving_rate: float = 0.9, dtype: Any = "float32", reduce_type: str | None = None
    ) -> None:
        super().__init__(name, dtype, reduce_type)
        self._moving_rate = moving_rate
        self._scale, self._state, self._accum = map(self._statistic, ("scale", "state", "accum"), self._starts)

    def forward(self, input: Tensor) -> Tensor:
        if self.training:
            _keep(self._state, self._state * self._moving_rate + 1)
            _keep(self._accum, self._accum * self._moving_rate + _peak(input))
            _keep(self._scale, self._accum / self._state)
        return input


class FakeQuantMovingAverageAbsMax(MovingAverageAbsMaxScale):
    """Rounds to `quant_bits`, over the running average of the input's range."""

    _starts = (0.001, 1.0, 1.0)

    def __init__(
        self,
        name: str | None = None,
        moving_rate: float = 0.9,
        quant_bits: int = 8,
        dtype: Any = "float32",
        reduce_type: str | None = None,
    ) -> None:
        super().__init__(name, moving_rate, dtype, reduce_type)
        self._quant_bits = quant_bits

    def forward(self, input: Tensor) -> Tensor:
        return _rounded(super().forward(input), reshape(self._scale, shape=()), self._quant_bits)


QuantStub = MovingAverageAbsMaxScale


def _quantizer(kind: str, bits: int, moving_rate: float, weight: Tensor | None = None, axis: int = 0) -> Layer:
    if kind == "abs_max":
        return FakeQuantAbsMax(None, bits, quant_on_weight=weight is not None)
    if kind == "moving_average_abs_max":
        return FakeQuantMovingAverageAbsMax(None, moving_rate, bits)
    if kind == "channel_wise_abs_max" and weight is not None:
        return FakeQuantChannelWiseAbsMax(None, weight.dims[axis], bits, axis, quant_on_weight=True)
    raise ValueError(f"{kind!r} is not 'abs_max', 'moving_average_abs_max' or, for a weight, 'channel_wise_abs_max'")


class _Quantized(Layer):
    """`layer`, on rounded inputs and weights. The last arguments make layers that precede or do the rounding."""

    _axis: int  # of the weight's outputs

    def __init__(
        self,
        layer: Any,
        weight_bits: int = 8,
        activation_bits: int = 8,
        moving_rate: float = 0.9,
        weight_quantize_type: str = "abs_max",
        activation_quantize_type: str = "abs_max",
        weight_pre_layer: Any = None,
        act_pre_layer: Any = None,
        weight_quant_layer: Any = None,
        act_quant_layer: Any = None,
    ) -> None:
        super().__init__()
        vars(self)["_layer"] = layer  # not a member, so that the state dict keeps the layer's own keys
        self.weight, self.bias = layer.weight, layer.bias
        self._fake_quant_weight = (
            weight_quant_layer()
            if weight_quant_layer
            else _quantizer(weight_quantize_type, weight_bits, moving_rate, self.weight, self._axis)
        )
        self._fake_quant_input = (
            act_quant_layer() if act_quant_layer else _quantizer(activation_quantize_type, activation_bits, moving_rate)
        )
        self._weight_preprocess, self._act_preprocess = (
            (make or paddle.nn.Identity)() for make in (weight_pre_layer, act_pre_layer)
        )

    def forward(self, input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        stand_in = copy.copy(self._layer)
        vars(stand_in).update(weight=self._fake_quant_weight(self._weight_preprocess(self.weight)), bias=self.bias)
        return stand_in.forward(self._fake_quant_input(self._act_preprocess(input)), *args, **kwargs)


class QuantizedConv2D(_Quantized):
    """A `Conv2D` on rounded inputs and weights."""

    _axis = 0


class QuantizedConv2DTranspose(_Quantized):
    """A `Conv2DTranspose` on rounded inputs and weights."""

    _axis = 1


class QuantizedLinear(_Quantized):
    """A `Linear` on rounded inputs and weights."""

    _axis = 1


class QuantizedColumnParallelLinear(_Quantized):
    """Fleet's `ColumnParallelLinear` on rounded inputs and weights. Each rank has the ranges of its own part."""

    _axis = 1


class QuantizedRowParallelLinear(_Quantized):
    """Fleet's `RowParallelLinear` on rounded inputs and weights. Each rank has the ranges of its own part."""

    _axis = 1


class QuantizedMatmul(Layer):
    """`paddle.matmul` of two rounded activations. It has no weight, so the arguments about one do not apply."""

    def __init__(
        self,
        layer: Any = None,
        weight_bits: int = 8,
        activation_bits: int = 8,
        moving_rate: float = 0.9,
        weight_quantize_type: str = "abs_max",
        activation_quantize_type: str = "abs_max",
        weight_pre_layer: Any = None,
        act_pre_layer: Any = None,
        weight_quant_layer: Any = None,
        act_quant_layer: Any = None,
    ) -> None:
        super().__init__()
        make = act_quant_layer or (lambda: _quantizer(activation_quantize_type, activation_bits, moving_rate))
        self._fake_quant_x, self._fake_quant_y = make(), make()
        self._act_preprocess_x, self._act_preprocess_y = ((act_pre_layer or paddle.nn.Identity)() for _ in "xy")

    def forward(
        self, x: Tensor, y: Tensor, transpose_x: bool = False, transpose_y: bool = False, name: str | None = None
    ) -> Tensor:
        x, y = self._fake_quant_x(self._act_preprocess_x(x)), self._fake_quant_y(self._act_preprocess_y(y))
        return paddle.matmul(x, y, transpose_x, transpose_y)


class MAOutputScaleLayer(Layer):
    """`layer`, and a running average of its output's range."""

    def __init__(
        self,
        layer: Any = None,
        moving_rate: float = 0.9,
        name: str | None = None,
        dtype: Any = "float32",
        reduce_type: str | None = None,
    ) -> None:
        super().__init__()
        self._layer = layer
        self._ma_output_scale = MovingAverageAbsMaxScale(name or layer.full_name(), moving_rate, dtype, reduce_type)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        out = self._layer(*inputs, **kwargs)
        return self._ma_output_scale(out) if isinstance(out, Tensor) else out


class FakeQuantMAOutputScaleLayer(Layer):
    """`layer`, with its output rounded over the running average of its range."""

    def __init__(
        self,
        layer: Any,
        weight_bits: int = 8,
        activation_bits: int = 8,
        moving_rate: float = 0.9,
        name: str | None = None,
        reduce_type: str | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__()
        self._layer = layer
        self._fake_quant_output = FakeQuantMovingAverageAbsMax(
            name or layer.full_name(), moving_rate, activation_bits, reduce_type=reduce_type
        )

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        out = self._layer(*inputs, **kwargs)
        return self._fake_quant_output(out) if isinstance(out, Tensor) else out
