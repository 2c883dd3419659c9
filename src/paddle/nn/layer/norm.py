"""Normalization layers."""

from __future__ import annotations

import math
from typing import Any

from paddle.base.arguments import aliases, once_positional
from paddle.framework import get_default_dtype
from paddle.nn import functional as F
from paddle.nn.functional.geometry import LAYOUTS, sizes_of
from paddle.nn.initializer import Constant, Normal
from paddle.nn.layer.functional_layer import FunctionalLayer
from paddle.nn.layer.layers import Layer
from paddle.nn.param_attr import ParamAttr
from yuloh.core.dtypes import accumulation_dtype, as_dtype
from yuloh.core.errors import ArgumentError
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.matmul import swapped
from yuloh.ops.movement import move_axis, reshape


def _affine(layer: Layer, shape: Any, weight_attr: Any, bias_attr: Any, dtype: Any = None, device: Any = None) -> Any:
    """A weight of ones and a bias of zeros. One whose learning rate is 0 gets no gradient."""
    weight = layer.create_parameter(shape, weight_attr, dtype, False, Constant(1.0), device)
    bias = layer.create_parameter(shape, bias_attr, dtype, True, None, device)
    for param in (weight, bias):
        if param is not None and param.optimize_attr["learning_rate"] == 0:
            param.stop_gradient = True
    return weight, bias


def _check_input(layer: Layer, x: Tensor, ranks: tuple[int, ...]) -> None:
    if x.ndim not in ranks:
        raise ValueError(
            f"{type(layer).__name__}: x of shape {list(x.dims)} must have {' or '.join(map(str, ranks))} axes"
        )


class _BatchNormBase(Layer):
    """Normalizes each channel by the batch's statistics in training, and by their running averages otherwise."""

    _ranks: tuple[int, ...] = (2, 3, 4, 5)

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_features, self._momentum, self._epsilon = num_features, momentum, epsilon
        self._weight_attr, self._bias_attr, self._name = weight_attr, bias_attr, name
        self._data_format, self._use_global_stats = data_format, use_global_stats
        self._create(get_default_dtype(), name and f"{name}_mean", name and f"{name}_variance")

    def _create(self, dtype: Any, mean_name: str | None, variance_name: str | None) -> None:
        self._dtype, shape = accumulation_dtype(as_dtype(dtype)).label, [self._num_features]
        self.weight, self.bias = _affine(self, shape, self._weight_attr, self._bias_attr, self._dtype)
        self._mean = self.create_parameter(shape, ParamAttr(mean_name, Constant(0.0), trainable=False), self._dtype)
        self._variance = self.create_parameter(
            shape, ParamAttr(variance_name, Constant(1.0), trainable=False), self._dtype
        )

    def forward(self, input: Tensor) -> Tensor:
        _check_input(self, input, self._ranks)
        tensors = input, self._mean, self._variance, self.weight, self.bias
        return F.batch_norm(
            *tensors, self.training, self._momentum, self._epsilon, self._data_format, self._use_global_stats
        )

    def extra_repr(self) -> str:
        text = f"num_features={self._num_features}, momentum={self._momentum}, epsilon={self._epsilon}"
        if self._data_format != "NCHW":
            text += f", data_format={self._data_format}"
        return text + (f", name={self._name}" if self._name else "")


class BatchNorm1D(_BatchNormBase):
    """Batch normalization of vectors or signals."""

    _ranks = (2, 3)

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCL",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(num_features, momentum, epsilon, weight_attr, bias_attr, data_format, use_global_stats, name)


class BatchNorm2D(_BatchNormBase):
    """Batch normalization of images."""

    _ranks = (4,)


class BatchNorm3D(_BatchNormBase):
    """Batch normalization of volumes."""

    _ranks = (5,)

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCDHW",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(num_features, momentum, epsilon, weight_attr, bias_attr, data_format, use_global_stats, name)


class SyncBatchNorm(_BatchNormBase):
    """Batch normalization over the batches of all ranks."""

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(num_features, momentum, epsilon, weight_attr, bias_attr, data_format, None, name)

    def forward(self, input: Tensor) -> Tensor:
        from paddle.distributed.batch_norm import across_ranks  # which is built on the layers

        return across_ranks(self, input, super().forward)

    @classmethod
    def convert_sync_batchnorm(cls, layer: Layer) -> Layer:
        """`layer`, with each batch normalization replaced by one of this class that shares its parameters."""
        if isinstance(layer, _BatchNormBase):
            twin = cls(layer._num_features, layer._momentum, layer._epsilon, data_format=layer._data_format)
            twin.weight, twin.bias, twin._mean, twin._variance = layer.weight, layer.bias, layer._mean, layer._variance
            return twin.train(layer.training)
        converted = {child: cls.convert_sync_batchnorm(child) for child in layer.children()}
        for name, child in list(layer._sub_layers.items()):  # which lists a shared one under each of its names
            if child is not None:
                layer.add_sublayer(name, converted[child])
        return layer


class BatchNorm(Layer):
    """Batch normalization of any rank under its older arguments, followed by the activation `act`."""

    _stays_wide = True

    def __init__(
        self,
        num_channels: int,
        act: str | None = None,
        is_test: bool = False,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        param_attr: Any = None,
        bias_attr: Any = None,
        dtype: Any = "float32",
        data_layout: str = "NCHW",
        in_place: bool = False,
        moving_mean_name: str | None = None,
        moving_variance_name: str | None = None,
        do_model_average_for_mean_and_var: bool = True,
        use_global_stats: bool = False,
        trainable_statistics: bool = False,
    ) -> None:
        super().__init__()
        self._num_features, self._act, self._momentum, self._epsilon = num_channels, act, momentum, epsilon
        self._weight_attr = self._param_attr = param_attr
        self._bias_attr, self._data_layout, self._is_test = bias_attr, data_layout, is_test
        self._use_global_stats, self._trainable_statistics = use_global_stats, trainable_statistics
        _BatchNormBase._create(self, dtype, moving_mean_name, moving_variance_name)  # type: ignore[arg-type]

    def forward(self, input: Tensor) -> Tensor:
        tensors = input, self._mean, self._variance, self.weight, self.bias
        fixed = True if self._use_global_stats else False if self._trainable_statistics else None
        out = F.batch_norm(*tensors, self.training, self._momentum, self._epsilon, self._data_layout, fixed)
        return getattr(F, self._act)(out) if self._act else out


class _InstanceNormBase(Layer):
    """Normalizes each channel of each sample. It keeps no running statistics, so `momentum` has no effect."""

    _ranks: tuple[int, ...]

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_features = num_features
        self._epsilon = epsilon
        self._momentum = momentum
        self._data_format = data_format
        self.scale, self.bias = _affine(self, [num_features], weight_attr, bias_attr)

    def forward(self, input: Tensor) -> Tensor:
        _check_input(self, input, self._ranks)
        return F.instance_norm(
            input, weight=self.scale, bias=self.bias, eps=self._epsilon, data_format=self._data_format
        )

    def extra_repr(self) -> str:
        return f"num_features={self._num_features}, epsilon={self._epsilon}"


class InstanceNorm1D(_InstanceNormBase):
    """Instance normalization of signals."""

    _ranks = (2, 3)

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCL",
        name: str | None = None,
    ) -> None:
        super().__init__(num_features, epsilon, momentum, weight_attr, bias_attr, data_format)


class InstanceNorm2D(_InstanceNormBase):
    """Instance normalization of images."""

    _ranks = (4,)


class InstanceNorm3D(_InstanceNormBase):
    """Instance normalization of volumes."""

    _ranks = (5,)

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(num_features, epsilon, momentum, weight_attr, bias_attr, data_format)


class GroupNorm(Layer):
    """`functional.group_norm` with its own weight and bias."""

    @aliases(eps="epsilon")
    @once_positional("weight_attr bias_attr data_format name")
    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        epsilon: float = 1e-05,
        *,
        affine: bool = True,
        device: Any = None,
        dtype: Any = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        if data_format not in sum(LAYOUTS.values(), ()):
            raise ValueError(f"GroupNorm: data_format {data_format!r} is not a layout such as 'NCHW' or 'NHWC'")
        self._num_groups = num_groups
        self._num_channels = num_channels
        self._epsilon = epsilon
        self._data_format = data_format
        self._weight_attr, self._bias_attr = affine and weight_attr, affine and bias_attr
        self.weight, self.bias = _affine(self, [num_channels], self._weight_attr, self._bias_attr, dtype, device)

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self._num_groups, self._epsilon, self.weight, self.bias, self._data_format)

    def extra_repr(self) -> str:
        return f"num_groups={self._num_groups}, num_channels={self._num_channels}, epsilon={self._epsilon}"


class LayerNorm(Layer):
    """`functional.layer_norm` with its own weight and bias, which are flat."""

    @aliases(eps="epsilon")
    @once_positional("weight_attr bias_attr name")
    def __init__(
        self,
        normalized_shape: Any,
        epsilon: float = 1e-05,
        *,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._normalized_shape, self._epsilon = list(sizes_of("normalized_shape", normalized_shape)), epsilon
        self._weight_attr = elementwise_affine and weight_attr
        self._bias_attr = elementwise_affine and bias and bias_attr
        shape = [math.prod(self._normalized_shape)]
        self.weight, self.bias = _affine(self, shape, self._weight_attr, self._bias_attr, dtype, device)

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self._normalized_shape, self.weight, self.bias, self._epsilon)

    def extra_repr(self) -> str:
        return f"normalized_shape={self._normalized_shape}, epsilon={self._epsilon}"


def spectrally_normalized(weight: Tensor, u: Tensor, v: Tensor, dim: int, steps: int, eps: float) -> tuple[Tensor, ...]:
    """`weight` over its largest singular value, and the singular vectors after `steps` power iterations."""
    matrix = reshape(move_axis(weight, dim, 0), shape=(u.spec.size, v.spec.size))
    fixed = ew.detach(matrix)
    for _ in range(steps):
        v = F.normalize(swapped(fixed) @ u, axis=0, epsilon=eps)
        u = F.normalize(fixed @ v, axis=0, epsilon=eps)
    return weight / (u @ (matrix @ v)), u, v


class SpectralNorm(Layer):
    """Divides a weight by an estimate of its largest singular value, with `dim` as its rows."""

    def __init__(
        self, weight_shape: Any, dim: int = 0, power_iters: int = 1, eps: float = 1e-12, dtype: Any = "float32"
    ) -> None:
        super().__init__(dtype=dtype)
        if not -len(weight_shape) <= dim < len(weight_shape) or min(weight_shape) < 1:
            raise ArgumentError(
                f"SpectralNorm: weight_shape {list(weight_shape)} must be positive and have an axis {dim}"
            )
        self._dim, self._power_iters, self._eps = dim, power_iters, eps
        attr, rows = ParamAttr(initializer=Normal(0.0, 1.0), trainable=False), weight_shape[dim]
        self.weight_u = self.create_parameter([rows], attr, dtype)
        self.weight_v = self.create_parameter([math.prod(weight_shape) // rows], attr, dtype)

    def forward(self, x: Tensor) -> Tensor:
        return spectrally_normalized(x, self.weight_u, self.weight_v, self._dim, self._power_iters, self._eps)[0]


class LocalResponseNorm(FunctionalLayer, function=F.local_response_norm):
    """`functional.local_response_norm` as a layer."""

    def __init__(
        self,
        size: Any,
        alpha: float = 0.0001,
        beta: float = 0.75,
        k: float = 1.0,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(name, size=size, alpha=alpha, beta=beta, k=k, data_format=data_format)
