"""The simple layers."""

from __future__ import annotations

from typing import Any

from paddle import nn
from paddle.compat.nn import functional as F
from paddle.nn.layer.functional_layer import FunctionalLayer
from yuloh.core.tensor import Tensor


def _averaging(function: Any) -> Any:
    def pool(input: Tensor, count_include_pad: bool, **options: Any) -> Tensor:
        return function(input, exclusive=not count_include_pad, **options)

    return pool


class AvgPool1D(FunctionalLayer, function=_averaging(nn.functional.avg_pool1d)):
    """The mean of each window, in which padding counts by default."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        stride = kernel_size if stride is None else stride
        super().__init__(
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            ceil_mode=ceil_mode,
            count_include_pad=count_include_pad,
        )


class _AvgPool(FunctionalLayer):
    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        window = {"kernel_size": kernel_size, "stride": kernel_size if stride is None else stride, "padding": padding}
        super().__init__(
            **window, ceil_mode=ceil_mode, count_include_pad=count_include_pad, divisor_override=divisor_override
        )


class AvgPool2D(_AvgPool, function=_averaging(nn.functional.avg_pool2d)):
    """The mean of each window, in which padding counts by default."""


class AvgPool3D(_AvgPool, function=_averaging(nn.functional.avg_pool3d)):
    """The mean of each window, in which padding counts by default."""


class Softmax(FunctionalLayer, function=F.softmax):
    """`functional.softmax`."""

    def __init__(self, dim: int | None = None) -> None:
        super().__init__(dim=dim)


class Unfold(FunctionalLayer, function=F.unfold):
    """`functional.unfold`."""

    def __init__(self, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1) -> None:
        super().__init__(kernel_size=kernel_size, dilation=dilation, padding=padding, stride=stride)


class Linear(nn.Layer):
    """`functional.linear`, with a weight of shape [out_features, in_features].

    >>> paddle.compat.nn.Linear(2, 3).weight.shape
    paddle.Size([3, 2])
    """

    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__()
        self.in_features, self.out_features = in_features, out_features
        options = {"dtype": dtype, "default_initializer": self._initializer(), "device": device}
        self.weight = self.create_parameter([out_features, in_features], **options)
        self.bias = self.create_parameter([out_features], is_bias=True, **options) if bias else None

    def _initializer(self) -> Any:
        bound = max(self.in_features, 1) ** -0.5
        return nn.initializer.Uniform(-bound, bound)

    def reset_parameters(self) -> None:
        for parameter in self.parameters():
            self._initializer()(parameter)

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        return f"in_features={self.in_features}, out_features={self.out_features}, bias={self.bias is not None}"
