"""Layers that pad, resize and rearrange images."""

from __future__ import annotations

from typing import Any

from paddle.base.arguments import aliases
from paddle.nn import functional as F
from paddle.nn.functional.vision import FOLD_ALIASES, check_factor
from paddle.nn.layer.functional_layer import FunctionalLayer
from paddle.nn.layer.layers import Layer
from yuloh.core.tensor import Tensor


class _Pad(Layer):
    def __init__(self, rank: int, padding: Any, mode: str, value: float, data_format: str, name: str | None) -> None:
        super().__init__()
        self._pad = [padding] * (2 * rank) if isinstance(padding, int) else padding
        self._mode, self._value, self._data_format, self._name = mode, value, data_format, name

    def forward(self, x: Tensor) -> Tensor:
        return F.pad(x, self._pad, self._mode, self._value, self._data_format)

    def extra_repr(self) -> str:
        text = f"padding={self._pad}, mode={self._mode}, value={self._value}, data_format={self._data_format}"
        return text + (f", name={self._name}" if self._name else "")


class Pad1D(_Pad):
    """Pads signals in any mode of `functional.pad`."""

    def __init__(
        self,
        padding: Any,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCL",
        name: str | None = None,
    ) -> None:
        super().__init__(1, padding, mode, value, data_format, name)


class Pad2D(_Pad):
    """Pads images in any mode of `functional.pad`."""

    def __init__(
        self,
        padding: Any,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(2, padding, mode, value, data_format, name)


class Pad3D(_Pad):
    """Pads volumes in any mode of `functional.pad`."""

    def __init__(
        self,
        padding: Any,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(3, padding, mode, value, data_format, name)


class ZeroPad1D(_Pad):
    """Pads signals with zeros."""

    def __init__(self, padding: Any, data_format: str = "NCL", name: str | None = None) -> None:
        super().__init__(1, padding, "constant", 0.0, data_format, name)


class ZeroPad2D(_Pad):
    """Pads images with zeros."""

    def __init__(self, padding: Any, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(2, padding, "constant", 0.0, data_format, name)


class ZeroPad3D(_Pad):
    """Pads volumes with zeros."""

    def __init__(self, padding: Any, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__(3, padding, "constant", 0.0, data_format, name)


class ConstantPad1D(_Pad):
    """Pads signals with `value`."""

    def __init__(self, padding: Any, value: float, data_format: str = "NCL", name: str | None = None) -> None:
        super().__init__(1, padding, "constant", value, data_format, name)


class ConstantPad2D(_Pad):
    """Pads images with `value`."""

    def __init__(self, padding: Any, value: float, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(2, padding, "constant", value, data_format, name)


class ConstantPad3D(_Pad):
    """Pads volumes with `value`."""

    def __init__(self, padding: Any, value: float, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__(3, padding, "constant", value, data_format, name)


class ReflectionPad1D(_Pad):
    """Pads signals by mirroring."""

    def __init__(self, padding: Any, data_format: str = "NCL", name: str | None = None) -> None:
        super().__init__(1, padding, "reflect", 0.0, data_format, name)


class ReflectionPad2D(_Pad):
    """Pads images by mirroring."""

    def __init__(self, padding: Any, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(2, padding, "reflect", 0.0, data_format, name)


class ReflectionPad3D(_Pad):
    """Pads volumes by mirroring."""

    def __init__(self, padding: Any, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__(3, padding, "reflect", 0.0, data_format, name)


class ReplicationPad1D(_Pad):
    """Pads signals by repeating the edge."""

    def __init__(self, padding: Any, data_format: str = "NCL", name: str | None = None) -> None:
        super().__init__(1, padding, "replicate", 0.0, data_format, name)


class ReplicationPad2D(_Pad):
    """Pads images by repeating the edge."""

    def __init__(self, padding: Any, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(2, padding, "replicate", 0.0, data_format, name)


class ReplicationPad3D(_Pad):
    """Pads volumes by repeating the edge."""

    def __init__(self, padding: Any, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__(3, padding, "replicate", 0.0, data_format, name)


class CircularPad1D(_Pad):
    """Pads signals by wrapping around."""

    def __init__(self, padding: Any, data_format: str = "NCL", name: str | None = None) -> None:
        super().__init__(1, padding, "circular", 0.0, data_format, name)


class CircularPad2D(_Pad):
    """Pads images by wrapping around."""

    def __init__(self, padding: Any, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(2, padding, "circular", 0.0, data_format, name)


class CircularPad3D(_Pad):
    """Pads volumes by wrapping around."""

    def __init__(self, padding: Any, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__(3, padding, "circular", 0.0, data_format, name)


class Upsample(FunctionalLayer, function=F.interpolate):
    """`functional.interpolate` as a layer."""

    def __init__(
        self,
        size: Any = None,
        scale_factor: Any = None,
        mode: str = "nearest",
        align_corners: bool = False,
        align_mode: int = 0,
        data_format: str | None = None,
        recompute_scale_factor: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            name,
            size=size,
            scale_factor=scale_factor,
            mode=mode,
            align_corners=align_corners,
            align_mode=align_mode,
            data_format=data_format,
            recompute_scale_factor=recompute_scale_factor,
        )


class UpsamplingNearest2D(FunctionalLayer, function=F.interpolate):
    """`functional.interpolate` with mode="nearest" as a layer."""

    def __init__(
        self, size: Any = None, scale_factor: Any = None, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(name, size=size, scale_factor=scale_factor, data_format=data_format, mode="nearest")


class UpsamplingBilinear2D(FunctionalLayer, function=F.interpolate):
    """`functional.interpolate` with mode="bilinear", align_corners=True as a layer."""

    def __init__(
        self, size: Any = None, scale_factor: Any = None, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(
            name, size=size, scale_factor=scale_factor, data_format=data_format, mode="bilinear", align_corners=True
        )


class Unfold(FunctionalLayer, function=F.unfold):
    """`functional.unfold` as a layer."""

    def __init__(
        self, kernel_sizes: Any, dilations: Any = 1, paddings: Any = 0, strides: Any = 1, name: str | None = None
    ) -> None:
        super().__init__(name, kernel_sizes=kernel_sizes, dilations=dilations, paddings=paddings, strides=strides)


class Fold(FunctionalLayer, function=F.fold):
    """`functional.fold` as a layer."""

    @aliases(**FOLD_ALIASES)
    def __init__(
        self,
        output_sizes: Any,
        kernel_sizes: Any,
        dilations: Any = 1,
        paddings: Any = 0,
        strides: Any = 1,
        name: str | None = None,
    ) -> None:
        super().__init__(
            name,
            output_sizes=output_sizes,
            kernel_sizes=kernel_sizes,
            dilations=dilations,
            paddings=paddings,
            strides=strides,
        )


class PixelShuffle(FunctionalLayer, function=F.pixel_shuffle, prefix="_"):
    """`functional.pixel_shuffle` as a layer."""

    _unshown = {"data_format": "NCHW"}

    def __init__(self, upscale_factor: int, data_format: str = "NCHW", name: str | None = None) -> None:
        check_factor("PixelShuffle", upscale_factor, data_format)
        super().__init__(name, upscale_factor=upscale_factor, data_format=data_format)


class PixelUnshuffle(FunctionalLayer, function=F.pixel_unshuffle, prefix="_"):
    """`functional.pixel_unshuffle` as a layer."""

    _unshown = {"data_format": "NCHW"}

    def __init__(self, downscale_factor: int, data_format: str = "NCHW", name: str | None = None) -> None:
        check_factor("PixelUnshuffle", downscale_factor, data_format)
        super().__init__(name, downscale_factor=downscale_factor, data_format=data_format)


class ChannelShuffle(FunctionalLayer, function=F.channel_shuffle, prefix="_"):
    """`functional.channel_shuffle` as a layer."""

    _unshown = {"data_format": "NCHW"}

    def __init__(self, groups: int, data_format: str = "NCHW", name: str | None = None) -> None:
        check_factor("ChannelShuffle", groups, data_format)
        super().__init__(name, groups=groups, data_format=data_format)
