"""Rounding with fixed scales, as a converted model does."""

from __future__ import annotations

import abc
from typing import Any, Self

import paddle
from paddle.nn.layer.layers import Layer
from yuloh.core import mutation
from yuloh.core.tensor import Tensor, to_array
from yuloh.ops import quantize


class _Linear(Layer):
    def __init__(
        self,
        scales: Any,
        zero_point: Any = None,
        quant_axis: int | None = None,
        bit_length: int = 8,
        group_size: int = 128,
    ) -> None:
        super().__init__()
        scales = paddle.to_tensor(scales, "float32")
        zero_point = paddle.zeros_like(scales) if zero_point is None else paddle.to_tensor(zero_point, "float32")
        for name, value in (("_scales", scales), ("_zero_point", zero_point)):
            start = paddle.ParamAttr(initializer=paddle.nn.initializer.Assign(value), trainable=False)
            self.add_parameter(name, self.create_parameter(value.dims, start, "float32"))
        self._axis, self._top = -1 if quant_axis is None else quant_axis, (1 << (bit_length - 1)) - 1
        self._attrs = {"quant_axis": self._axis, "bit_length": bit_length}

    def _is_standard(self) -> bool:
        """Whether the ops that saved models have for this can say it."""
        return self._scales.ndim < 2 and not to_array(self._zero_point).any()

    @classmethod
    def from_quanter(cls, quanter: Any) -> Self:
        return cls(quanter.scales(), quanter.zero_points(), quanter.quant_axis(), quanter.bit_length())


class LinearQuanter(_Linear):
    """Values to levels, kept in floats. Scales of two axes are those of runs of rows."""

    def forward(self, input: Tensor) -> Tensor:
        if self._is_standard():
            return quantize.quantize_linear(input, self._scales, **self._attrs)
        return quantize.to_levels(input, self._scales, self._zero_point, self._axis, -self._top - 1, self._top)


class LinearDequanter(_Linear):
    """Levels to values."""

    def forward(self, input: Tensor) -> Tensor:
        if self._is_standard():
            return quantize.dequantize_linear(input, self._scales, **self._attrs)
        return quantize.from_levels(input, self._scales, self._zero_point, self._axis, self._top)


class LinearQuanterDequanter(Layer):
    """A `LinearQuanter`, unless the input holds levels already, and a `LinearDequanter`."""

    def __init__(self, quanter: Any, dequanter: Any) -> None:
        super().__init__()
        self._quanter, self._dequanter = quanter, dequanter

    @classmethod
    def from_quanter(cls, quanter: Any) -> Self:
        return cls(LinearQuanter.from_quanter(quanter), LinearDequanter.from_quanter(quanter))

    def forward(self, input: Tensor) -> Tensor:
        return self._dequanter(input if self._quanter is None else self._quanter(input))


class ConvertibleQuantedLayer(Layer, metaclass=abc.ABCMeta):
    """A layer with quanters, which `convert` can fix."""

    def __init__(self) -> None:
        super().__init__()
        self.converted = False

    @abc.abstractmethod
    def weights_to_quanters(self) -> list[tuple[str, str]]:
        """The attribute of each weight, with that of its quanter."""

    @abc.abstractmethod
    def activation_quanters(self) -> list[str]:
        """The attributes of the other quanters."""

    @paddle.no_grad()
    def _convert(self, remain_weight: bool = False) -> None:
        weights = {quanter: getattr(self, weight) for weight, quanter in self.weights_to_quanters()}
        for name in [] if self.converted else [*weights, *self.activation_quanters()]:
            if getattr(self, name, None) is not None:
                setattr(self, name, fixed := LinearQuanterDequanter.from_quanter(getattr(self, name)))
                if name in weights and not remain_weight:
                    mutation.store(weights[name], fixed._quanter(weights[name]))
                    fixed._quanter = None
        self.converted = True
