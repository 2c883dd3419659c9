"""The layers, each of which calls its function."""

from __future__ import annotations

import math
from typing import Any

from paddle import nn
from paddle.base.arguments import one_of
from paddle.nn.functional.geometry import LAYOUTS, per_axis
from paddle.nn.initializer import Normal
from paddle.nn.layer.functional_layer import FunctionalLayer
from paddle.sparse.nn import functional as F
from paddle.sparse.nn.functional.conv import convolve
from paddle.sparse.unary import on_values
from yuloh.core.tensor import Tensor


class ReLU(FunctionalLayer, function=F.relu, prefix="_"):
    """`functional.relu`."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)


class ReLU6(ReLU, function=F.relu6, prefix="_"):
    """`functional.relu6`."""


class LeakyReLU(FunctionalLayer, function=F.leaky_relu, prefix="_"):
    """`functional.leaky_relu`."""

    def __init__(self, negative_slope: float = 0.01, name: str | None = None) -> None:
        super().__init__(name, negative_slope=negative_slope)


class Softmax(FunctionalLayer, function=F.softmax, prefix="_"):
    """`functional.softmax`."""

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(name, axis=axis)


class MaxPool3D(FunctionalLayer, function=F.max_pool3d):
    """`functional.max_pool3d`."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NDHWC",
        name: str | None = None,
    ) -> None:
        one_of("sparse MaxPool3D", "return_mask", return_mask, (False,))
        super().__init__(
            name, kernel_size=kernel_size, stride=stride, padding=padding, ceil_mode=ceil_mode, data_format=data_format
        )


class _Conv(nn.Layer):
    def _create(
        self,
        rank: int,
        subm: bool,
        channels: tuple[int, int],
        kernel_size: Any,
        sliding: tuple[Any, ...],
        padding_mode: str,
        attrs: tuple[Any, Any],
        data_format: str,
    ) -> None:
        name = f"sparse {type(self).__name__}"
        self._stride, self._padding, self._dilation, self._groups = sliding
        one_of(name, "groups", self._groups, (1,))
        one_of(name, "padding_mode", padding_mode, ("zeros",))
        self._data_format, self._subm = one_of(name, "data_format", data_format, LAYOUTS[rank][1:]), subm
        self._in_channels, self._out_channels = channels
        self._kernel_size = list(per_axis("kernel_size", kernel_size, rank))
        initializer = Normal(0.0, math.sqrt(2 / max(channels[0] * math.prod(self._kernel_size), 1)))
        self.weight = self.create_parameter([*self._kernel_size, *channels], attrs[0], default_initializer=initializer)
        self.bias = self.create_parameter(channels[1:], attrs[1], is_bias=True)

    def forward(self, x: Tensor) -> Tensor:
        sliding = self._stride, self._padding, self._dilation, self._groups, self._data_format
        return convolve(len(self._kernel_size), self._subm, x, self.weight, self.bias, *sliding)

    def extra_repr(self) -> str:
        channels = f"{self._in_channels}, {self._out_channels}"
        return f"{channels}, kernel_size={self._kernel_size}, data_format={self._data_format}"


def _ordinary(rank: int) -> Any:
    layout = LAYOUTS[rank][1]

    def __init__(
        self: _Conv,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = layout,
    ) -> None:
        _Conv.__init__(self)
        sliding, attrs = (stride, padding, dilation, groups), (weight_attr, bias_attr)
        self._create(rank, False, (in_channels, out_channels), kernel_size, sliding, padding_mode, attrs, data_format)

    return __init__


def _submanifold(rank: int) -> Any:
    layout = LAYOUTS[rank][1]

    def __init__(
        self: _Conv,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        key: str | None = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = layout,
        backend: str | None = None,
    ) -> None:
        _Conv.__init__(self)
        self._key, self._backend = key, one_of("sparse convolution", "backend", backend, (None, "igemm"))
        sliding, attrs = (stride, padding, dilation, groups), (weight_attr, bias_attr)
        self._create(rank, True, (in_channels, out_channels), kernel_size, sliding, padding_mode, attrs, data_format)

    return __init__


class Conv2D(_Conv):
    """`functional.conv2d` with its own weight and bias."""

    __init__ = _ordinary(2)


class Conv3D(_Conv):
    """`functional.conv3d` with its own weight and bias.

    >>> paddle.sparse.nn.Conv3D(1, 8, 3)(paddle.ones([1, 4, 4, 4, 1]).to_sparse_coo(4)).shape
    paddle.Size([1, 2, 2, 2, 8])
    """

    __init__ = _ordinary(3)


class SubmConv2D(_Conv):
    """`functional.subm_conv2d` with its own weight and bias."""

    __init__ = _submanifold(2)


class SubmConv3D(_Conv):
    """`functional.subm_conv3d` with its own weight and bias."""

    __init__ = _submanifold(3)


class BatchNorm(nn.BatchNorm1D):
    """Batch normalization of each channel over the entries that are stored."""

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NDHWC",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        one_of("sparse BatchNorm", "data_format", data_format, ("NDHWC", "NHWC"))
        super().__init__(num_features, momentum, epsilon, weight_attr, bias_attr, "NC", use_global_stats, name)

    def forward(self, input: Tensor) -> Tensor:
        return on_values("BatchNorm", input, super().forward)


class SyncBatchNorm(nn.SyncBatchNorm):
    """`paddle.nn.SyncBatchNorm` of the entries that are stored."""

    def forward(self, input: Tensor) -> Tensor:
        return on_values("SyncBatchNorm", input, super().forward)
