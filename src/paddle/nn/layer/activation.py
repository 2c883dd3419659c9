"""Activation layers."""

from __future__ import annotations

from typing import Any

from paddle.base.arguments import aliases
from paddle.nn import functional as F
from paddle.nn.initializer import Constant
from paddle.nn.layer.functional_layer import FunctionalLayer
from paddle.nn.layer.layers import Layer
from yuloh.core.errors import ArgumentError
from yuloh.core.tensor import Tensor


class CELU(FunctionalLayer, function=F.celu, prefix="_"):
    """`functional.celu` as a layer."""

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__(name, alpha=alpha)


class ELU(FunctionalLayer, function=F.elu, prefix="_"):
    """`functional.elu` as a layer."""

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__(name, alpha=alpha)


class GELU(FunctionalLayer, function=F.gelu, prefix="_"):
    """`functional.gelu` as a layer."""

    def __init__(self, approximate: bool = False, name: str | None = None) -> None:
        super().__init__(name, approximate=approximate)


class GLU(FunctionalLayer, function=F.glu, prefix="_"):
    """`functional.glu` as a layer."""

    @aliases(dim="axis")
    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(name, axis=axis)


class Hardshrink(FunctionalLayer, function=F.hardshrink, prefix="_"):
    """`functional.hardshrink` as a layer."""

    @aliases(lambd="threshold")
    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__(name, threshold=threshold)


class Hardsigmoid(FunctionalLayer, function=F.hardsigmoid, prefix="_"):
    """`functional.hardsigmoid` as a layer."""


class Hardswish(FunctionalLayer, function=F.hardswish, prefix="_"):
    """`functional.hardswish` as a layer."""


class Hardtanh(FunctionalLayer, function=F.hardtanh, prefix="_"):
    """`functional.hardtanh` as a layer."""

    def __init__(self, min: float = -1.0, max: float = 1.0, name: str | None = None) -> None:
        super().__init__(name, min=min, max=max)


class LeakyReLU(FunctionalLayer, function=F.leaky_relu, prefix="_"):
    """`functional.leaky_relu` as a layer."""

    def __init__(self, negative_slope: float = 0.01, name: str | None = None) -> None:
        super().__init__(name, negative_slope=negative_slope)


class LogSigmoid(FunctionalLayer, function=F.log_sigmoid, prefix="_"):
    """`functional.log_sigmoid` as a layer."""


class LogSoftmax(FunctionalLayer, function=F.log_softmax, prefix="_"):
    """`functional.log_softmax` as a layer."""

    @aliases(dim="axis")
    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(name, axis=axis)


class Maxout(FunctionalLayer, function=F.maxout, prefix="_"):
    """`functional.maxout` as a layer."""

    def __init__(self, groups: int, axis: int = 1, name: str | None = None) -> None:
        super().__init__(name, groups=groups, axis=axis)


class Mish(FunctionalLayer, function=F.mish, prefix="_"):
    """`functional.mish` as a layer."""


class ReLU(FunctionalLayer, function=F.relu, prefix="_"):
    """`functional.relu` as a layer."""


class ReLU6(FunctionalLayer, function=F.relu6, prefix="_"):
    """`functional.relu6` as a layer."""


class RReLU(FunctionalLayer, function=F.rrelu, prefix="_", modal=True):
    """`functional.rrelu` as a layer."""

    def __init__(self, lower: float = 0.125, upper: float = 0.3333333333333333, name: str | None = None) -> None:
        super().__init__(name, lower=lower, upper=upper)


class SELU(FunctionalLayer, function=F.selu, prefix="_"):
    """`functional.selu` as a layer."""

    def __init__(
        self, scale: float = 1.0507009873554805, alpha: float = 1.6732632423543772, name: str | None = None
    ) -> None:
        super().__init__(name, scale=scale, alpha=alpha)


class Sigmoid(FunctionalLayer, function=F.sigmoid, prefix="_"):
    """`functional.sigmoid` as a layer."""


class Silu(FunctionalLayer, function=F.silu, prefix="_"):
    """`functional.silu` as a layer."""

    def __init__(self, inplace: bool = False, name: str | None = None) -> None:
        super().__init__(name, inplace=inplace)


class Softmax(FunctionalLayer, function=F.softmax, prefix="_"):
    """`functional.softmax` as a layer."""

    @aliases(dim="axis")
    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(name, axis=axis)


class Softplus(FunctionalLayer, function=F.softplus, prefix="_"):
    """`functional.softplus` as a layer."""

    def __init__(self, beta: float = 1, threshold: float = 20, name: str | None = None) -> None:
        super().__init__(name, beta=beta, threshold=threshold)


class Softshrink(FunctionalLayer, function=F.softshrink, prefix="_"):
    """`functional.softshrink` as a layer."""

    @aliases(lambd="threshold")
    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__(name, threshold=threshold)


class Softsign(FunctionalLayer, function=F.softsign, prefix="_"):
    """`functional.softsign` as a layer."""


class Swish(FunctionalLayer, function=F.swish, prefix="_"):
    """`functional.swish` as a layer."""


class Tanh(FunctionalLayer, function=F.tanh, prefix="_"):
    """`functional.tanh` as a layer."""


class Tanhshrink(FunctionalLayer, function=F.tanhshrink, prefix="_"):
    """`functional.tanhshrink` as a layer."""


class ThresholdedReLU(FunctionalLayer, function=F.thresholded_relu, prefix="_"):
    """`functional.thresholded_relu` as a layer."""

    def __init__(self, threshold: float = 1.0, value: float = 0.0, name: str | None = None) -> None:
        super().__init__(name, threshold=threshold, value=value)


class Softmax2D(FunctionalLayer, function=F.softmax, prefix="_"):
    """Softmax over the channels of an image or a batch of them."""

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim not in (3, 4):
            raise ArgumentError(f"Softmax2D: x of shape {list(x.dims)} must have 3 or 4 axes")
        return F.softmax(x, -3)


class PReLU(Layer):
    """`functional.prelu` with `num_parameters` slopes that start at `init`."""

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        weight_attr: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_parameters, self._init, self._data_format, self._name = num_parameters, init, data_format, name
        self._weight = self.create_parameter([num_parameters], weight_attr, default_initializer=Constant(init))

    def forward(self, x: Tensor) -> Tensor:
        return F.prelu(x, self._weight, self._data_format)

    def extra_repr(self) -> str:
        text = f"num_parameters={self._num_parameters}, data_format={self._data_format}, init={self._init}"
        return f"{text}, dtype={self._dtype}" + (f", name={self._name}" if self._name else "")
