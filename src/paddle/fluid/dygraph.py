"""Eager mode and its layers, under their older names and arguments."""

from __future__ import annotations

import os
from typing import Any

import paddle
from paddle import nn
from paddle.base.dygraph.base import enabled, grad, guard, no_grad, to_variable  # noqa: F401
from paddle.fluid import layers
from paddle.nn import BatchNorm, Layer, LayerList, ParameterList, Sequential, SpectralNorm  # noqa: F401
from paddle.static.mode import disable_static as enable_dygraph  # noqa: F401
from paddle.static.mode import enable_static as disable_dygraph  # noqa: F401
from paddle.static.nn.common import activated
from yuloh.core.tensor import Tensor


class Linear(nn.Linear):
    """`paddle.nn.Linear`, followed by `act`."""

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        param_attr: Any = None,
        bias_attr: Any = None,
        act: str | None = None,
        dtype: Any = "float32",
    ) -> None:
        super().__init__(input_dim, output_dim, param_attr, bias_attr)
        self.to(dtype=dtype)._act = act

    def forward(self, input: Tensor) -> Tensor:
        return activated(super().forward(input), self._act)


class Conv2D(nn.Conv2D):
    """`paddle.nn.Conv2D`, followed by `act`."""

    def __init__(
        self,
        num_channels: int,
        num_filters: int,
        filter_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int | None = None,
        param_attr: Any = None,
        bias_attr: Any = None,
        use_cudnn: bool = True,
        act: str | None = None,
        dtype: Any = "float32",
    ) -> None:
        super().__init__(
            num_channels,
            num_filters,
            filter_size,
            stride,
            padding,
            dilation,
            groups or 1,
            dtype=dtype,
            weight_attr=param_attr,
            bias_attr=bias_attr,
        )
        self._act = act

    def forward(self, input: Tensor) -> Tensor:  # type: ignore[override]
        return activated(super().forward(input), self._act)


class LayerNorm(nn.LayerNorm):
    """`paddle.nn.LayerNorm`, followed by `act`."""

    def __init__(
        self,
        normalized_shape: Any,
        scale: bool = True,
        shift: bool = True,
        epsilon: float = 1e-5,
        param_attr: Any = None,
        bias_attr: Any = None,
        act: str | None = None,
        dtype: Any = "float32",
    ) -> None:
        super().__init__(
            normalized_shape, epsilon, dtype=dtype, weight_attr=scale and param_attr, bias_attr=shift and bias_attr
        )
        self._act = act

    def forward(self, input: Tensor) -> Tensor:
        return activated(super().forward(input), self._act)


class Embedding(nn.Embedding):
    """`paddle.nn.Embedding` with a table of shape `size`."""

    def __init__(
        self,
        size: Any,
        is_sparse: bool = False,
        is_distributed: bool = False,
        padding_idx: int | None = None,
        param_attr: Any = None,
        dtype: Any = "float32",
    ) -> None:
        super().__init__(size[0], size[1], padding_idx, sparse=is_sparse, dtype=dtype, weight_attr=param_attr)


class Pool2D(Layer):
    """`fluid.layers.pool2d`, with its arguments."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()
        self._arguments = args, kwargs

    def forward(self, input: Tensor) -> Tensor:
        return layers.pool2d(input, *self._arguments[0], **self._arguments[1])


class Dropout(Layer):
    """`fluid.layers.dropout`, which drops only in training mode."""

    def __init__(
        self,
        p: float = 0.5,
        seed: int | None = None,
        dropout_implementation: str = "downgrade_in_infer",
        is_test: bool = False,
    ) -> None:
        super().__init__()
        self._p, self._seed, self._mode, self._is_test = p, seed, dropout_implementation, is_test

    def forward(self, input: Tensor) -> Tensor:
        return layers.dropout(input, self._p, self._is_test or not self.training, self._seed, None, self._mode)


def save_dygraph(state_dict: dict[str, Any], model_path: str) -> None:
    """Write a layer's state to `model_path` + ".pdparams", or an optimizer's to ".pdopt"."""
    of_layer = any(isinstance(value, nn.Parameter) for value in state_dict.values())
    paddle.save(state_dict, model_path + (".pdparams" if of_layer else ".pdopt"))


def load_dygraph(model_path: str) -> tuple[Any, ...]:
    """The layer's state and the optimizer's, or None for one that was not saved."""
    paths = [model_path.removesuffix(".pdparams").removesuffix(".pdopt") + suffix for suffix in (".pdparams", ".pdopt")]
    if not any(map(os.path.exists, paths)):
        raise ValueError(f"load_dygraph: neither {paths[0]} nor {paths[1]} exists")
    return tuple(paddle.load(path) if os.path.exists(path) else None for path in paths)
