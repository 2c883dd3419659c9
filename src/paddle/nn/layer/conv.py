"""Convolution layers."""

from __future__ import annotations

import math
from typing import Any

from paddle.base.arguments import aliases, once_positional
from paddle.framework import get_default_dtype
from paddle.nn import functional as F
from paddle.nn.functional.conv import convolve
from paddle.nn.functional.geometry import channels_last, padding_of, per_axis
from paddle.nn.initializer import Normal
from paddle.nn.layer.layers import Layer
from yuloh.core.errors import ArgumentError
from yuloh.core.tensor import Tensor
from yuloh.ops.windows import resolve_pads


class _ConvNd(Layer):
    """A convolution of any rank. It is transposed if `output_padding` is not None."""

    def __init__(
        self,
        rank: int,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any,
        padding: Any,
        dilation: Any,
        groups: int,
        weight_attr: Any,
        bias_attr: Any,
        data_format: str,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
        output_padding: Any = None,
    ) -> None:
        super().__init__(dtype=dtype or get_default_dtype())
        name = type(self).__name__
        last = channels_last(name, data_format, rank)
        padding_of(name, padding, rank, last)
        if padding_mode not in ("zeros", "reflect", "replicate", "circular"):
            raise ValueError(
                f"{name}: padding_mode must be 'zeros', 'reflect', 'replicate' or 'circular', not {padding_mode!r}"
            )
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"{name}: groups={groups} must divide {in_channels} and {out_channels}, the numbers of channels"
            )
        if weight_attr is False:
            raise ArgumentError(f"{name}: weight_attr must not be False")
        self._in_channels, self._out_channels, self._groups = in_channels, out_channels, groups
        self._kernel_size = list(per_axis("kernel_size", kernel_size, rank))
        self._stride = list(per_axis("stride", stride, rank))
        self._dilation = list(per_axis("dilation", dilation, rank))
        self._padding, self._padding_mode, self.output_padding = padding, padding_mode, output_padding or 0
        self._param_attr, self._bias_attr, self._data_format = weight_attr, bias_attr, data_format
        if output_padding is None:
            channels = [out_channels, in_channels // groups]
            initializer = Normal(0.0, math.sqrt(2 / max(in_channels * math.prod(self._kernel_size), 1)))
        else:
            channels, initializer = [in_channels, out_channels // groups], None
        self.weight = self.create_parameter(
            channels + self._kernel_size, weight_attr, dtype, False, initializer, device
        )
        self.bias = self.create_parameter([out_channels], bias_attr, dtype, True, None, device)

    @aliases(input="x")
    def forward(self, x: Tensor) -> Tensor:
        rank, padding = len(self._kernel_size), self._padding
        if self._padding_mode != "zeros":
            last = self._data_format.endswith("C")
            widths, algorithm = padding_of("padding", padding, rank, last)
            reach = tuple((taps - 1) * gap + 1 for taps, gap in zip(self._kernel_size, self._dilation))
            pairs = resolve_pads("padding", widths, algorithm, x.dims[2 - last :][:rank], reach, tuple(self._stride))
            x, padding = F.pad(x, sum(pairs[::-1], ()), self._padding_mode, data_format=self._data_format), 0
        return convolve(
            rank, x, self.weight, self.bias, self._stride, padding, self._dilation, self._groups, self._data_format
        )

    def extra_repr(self) -> str:
        ones = [1] * len(self._kernel_size)
        options = [
            ("kernel_size", self._kernel_size, None),
            ("stride", self._stride, ones),
            ("padding", self._padding, 0),
            ("padding_mode", self._padding_mode, "zeros"),
            ("output_padding", self.output_padding, 0),
            ("dilation", self._dilation, ones),
            ("groups", self._groups, 1),
            ("data_format", self._data_format, None),
        ]
        shown = [f"{key}={value}" for key, value, usual in options if value != usual]
        return ", ".join([str(self._in_channels), str(self._out_channels), *shown])


class _ConvTranspose(_ConvNd):
    def forward(self, x: Tensor, output_size: Any = None) -> Tensor:
        sliding = self._stride, self._padding, self._dilation, self._groups, self._data_format
        sizing = self.output_padding if output_size is None else 0, output_size
        return convolve(len(self._kernel_size), x, self.weight, self.bias, *sliding, sizing)


class Conv1D(_ConvNd):
    """`functional.conv1d` with its own weight and bias."""

    @once_positional("padding_mode weight_attr bias_attr data_format")
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCL",
    ) -> None:
        sizes, attrs = (in_channels, out_channels, kernel_size), (weight_attr, bias_attr if bias else False)
        super().__init__(1, *sizes, stride, padding, dilation, groups, *attrs, data_format, padding_mode, device, dtype)


class Conv2D(_ConvNd):
    """`functional.conv2d` with its own weight and bias."""

    @once_positional("padding_mode weight_attr bias_attr data_format")
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
    ) -> None:
        sizes, attrs = (in_channels, out_channels, kernel_size), (weight_attr, bias_attr if bias else False)
        super().__init__(2, *sizes, stride, padding, dilation, groups, *attrs, data_format, padding_mode, device, dtype)


class Conv3D(_ConvNd):
    """`functional.conv3d` with its own weight and bias."""

    @once_positional("padding_mode weight_attr bias_attr data_format")
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCDHW",
    ) -> None:
        sizes, attrs = (in_channels, out_channels, kernel_size), (weight_attr, bias_attr if bias else False)
        super().__init__(3, *sizes, stride, padding, dilation, groups, *attrs, data_format, padding_mode, device, dtype)


class Conv1DTranspose(_ConvTranspose):
    """`functional.conv1d_transpose` with its own weight and bias."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        groups: int = 1,
        dilation: Any = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCL",
    ) -> None:
        sizes, attrs = (in_channels, out_channels, kernel_size), (weight_attr, bias_attr)
        super().__init__(
            1, *sizes, stride, padding, dilation, groups, *attrs, data_format, output_padding=output_padding
        )


class Conv2DTranspose(_ConvTranspose):
    """`functional.conv2d_transpose` with its own weight and bias."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
    ) -> None:
        sizes, attrs = (in_channels, out_channels, kernel_size), (weight_attr, bias_attr)
        super().__init__(
            2, *sizes, stride, padding, dilation, groups, *attrs, data_format, output_padding=output_padding
        )


class Conv3DTranspose(_ConvTranspose):
    """`functional.conv3d_transpose` with its own weight and bias."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCDHW",
    ) -> None:
        sizes, attrs = (in_channels, out_channels, kernel_size), (weight_attr, bias_attr)
        super().__init__(
            3, *sizes, stride, padding, dilation, groups, *attrs, data_format, output_padding=output_padding
        )
