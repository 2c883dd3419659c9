"""Pooling layers."""

from __future__ import annotations

from typing import Any

from paddle.base.arguments import aliases
from paddle.nn import functional as F
from paddle.nn.layer.functional_layer import FunctionalLayer


class _Pool(FunctionalLayer):
    @property
    def ksize(self) -> Any:
        return self.kernel_size

    def extra_repr(self) -> str:
        return f"kernel_size={self.kernel_size}, stride={self.stride}, padding={self.padding}"


class AvgPool1D(_Pool, function=F.avg_pool1d):
    """`functional.avg_pool1d` as a layer."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        exclusive: bool = True,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            name, kernel_size=kernel_size, stride=stride, padding=padding, exclusive=exclusive, ceil_mode=ceil_mode
        )


class AvgPool2D(_Pool, function=F.avg_pool2d):
    """`functional.avg_pool2d` as a layer."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        exclusive: bool = True,
        divisor_override: float | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(
            name,
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            ceil_mode=ceil_mode,
            exclusive=exclusive,
            divisor_override=divisor_override,
            data_format=data_format,
        )


class AvgPool3D(_Pool, function=F.avg_pool3d):
    """`functional.avg_pool3d` as a layer."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        exclusive: bool = True,
        divisor_override: float | None = None,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(
            name,
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            ceil_mode=ceil_mode,
            exclusive=exclusive,
            divisor_override=divisor_override,
            data_format=data_format,
        )


class MaxPool1D(_Pool, function=F.max_pool1d):
    """`functional.max_pool1d` as a layer."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            name, kernel_size=kernel_size, stride=stride, padding=padding, return_mask=return_mask, ceil_mode=ceil_mode
        )


class MaxPool2D(_Pool, function=F.max_pool2d):
    """`functional.max_pool2d` as a layer."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(
            name,
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            return_mask=return_mask,
            ceil_mode=ceil_mode,
            data_format=data_format,
        )


class MaxPool3D(_Pool, function=F.max_pool3d):
    """`functional.max_pool3d` as a layer."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(
            name,
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            return_mask=return_mask,
            ceil_mode=ceil_mode,
            data_format=data_format,
        )


class LPPool1D(FunctionalLayer, function=F.lp_pool1d):
    """`functional.lp_pool1d` as a layer."""

    def __init__(
        self,
        norm_type: float,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        data_format: str = "NCL",
        name: str | None = None,
    ) -> None:
        super().__init__(
            name,
            norm_type=norm_type,
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            ceil_mode=ceil_mode,
            data_format=data_format,
        )


class LPPool2D(FunctionalLayer, function=F.lp_pool2d):
    """`functional.lp_pool2d` as a layer."""

    def __init__(
        self,
        norm_type: float,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(
            name,
            norm_type=norm_type,
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            ceil_mode=ceil_mode,
            data_format=data_format,
        )


class AdaptiveAvgPool1D(FunctionalLayer, function=F.adaptive_avg_pool1d):
    """`functional.adaptive_avg_pool1d` as a layer."""

    def __init__(self, output_size: Any, name: str | None = None) -> None:
        super().__init__(name, output_size=output_size)


class AdaptiveAvgPool2D(FunctionalLayer, function=F.adaptive_avg_pool2d, prefix="_"):
    """`functional.adaptive_avg_pool2d` as a layer."""

    def __init__(self, output_size: Any, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(name, output_size=output_size, data_format=data_format)


class AdaptiveAvgPool3D(FunctionalLayer, function=F.adaptive_avg_pool3d, prefix="_"):
    """`functional.adaptive_avg_pool3d` as a layer."""

    def __init__(self, output_size: Any, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__(name, output_size=output_size, data_format=data_format)


class AdaptiveMaxPool1D(FunctionalLayer, function=F.adaptive_max_pool1d):
    """`functional.adaptive_max_pool1d` as a layer."""

    @aliases(return_indices="return_mask")
    def __init__(self, output_size: Any, return_mask: bool = False, name: str | None = None) -> None:
        super().__init__(name, output_size=output_size, return_mask=return_mask)


class AdaptiveMaxPool2D(FunctionalLayer, function=F.adaptive_max_pool2d, prefix="_"):
    """`functional.adaptive_max_pool2d` as a layer."""

    @aliases(return_indices="return_mask")
    def __init__(self, output_size: Any, return_mask: bool = False, name: str | None = None) -> None:
        super().__init__(name, output_size=output_size, return_mask=return_mask)


class AdaptiveMaxPool3D(FunctionalLayer, function=F.adaptive_max_pool3d, prefix="_"):
    """`functional.adaptive_max_pool3d` as a layer."""

    @aliases(return_indices="return_mask")
    def __init__(self, output_size: Any, return_mask: bool = False, name: str | None = None) -> None:
        super().__init__(name, output_size=output_size, return_mask=return_mask)


class MaxUnPool1D(FunctionalLayer, function=F.max_unpool1d):
    """`functional.max_unpool1d` as a layer."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        data_format: str = "NCL",
        output_size: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            name,
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            data_format=data_format,
            output_size=output_size,
        )


class MaxUnPool2D(FunctionalLayer, function=F.max_unpool2d):
    """`functional.max_unpool2d` as a layer."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        data_format: str = "NCHW",
        output_size: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            name,
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            data_format=data_format,
            output_size=output_size,
        )


class MaxUnPool3D(FunctionalLayer, function=F.max_unpool3d):
    """`functional.max_unpool3d` as a layer."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        data_format: str = "NCDHW",
        output_size: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            name,
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            data_format=data_format,
            output_size=output_size,
        )


class FractionalMaxPool2D(FunctionalLayer, function=F.fractional_max_pool2d, prefix="_"):
    """`functional.fractional_max_pool2d` as a layer."""

    def __init__(
        self,
        output_size: Any,
        kernel_size: Any = None,
        random_u: float | None = None,
        return_mask: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            name, output_size=output_size, kernel_size=kernel_size, random_u=random_u, return_mask=return_mask
        )


class FractionalMaxPool3D(FunctionalLayer, function=F.fractional_max_pool3d, prefix="_"):
    """`functional.fractional_max_pool3d` as a layer."""

    def __init__(
        self,
        output_size: Any,
        kernel_size: Any = None,
        random_u: float | None = None,
        return_mask: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            name, output_size=output_size, kernel_size=kernel_size, random_u=random_u, return_mask=return_mask
        )
