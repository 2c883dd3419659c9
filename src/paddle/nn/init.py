"""Filling a tensor that already exists, in PyTorch's spelling. Each function returns the tensor."""

from __future__ import annotations

from typing import Any

import numpy as np

from paddle.nn import initializer
from paddle.nn.initializer import calculate_gain as calculate_gain
from yuloh.core.errors import ArgumentError
from yuloh.core.tensor import Tensor


def _filled(tensor: Tensor, how: initializer.Initializer) -> Tensor:
    how(tensor)
    return tensor


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    return initializer.Initializer()._compute_fans(tensor)


def constant_(tensor: Tensor, val: float) -> Tensor:
    return _filled(tensor, initializer.Constant(val))


def ones_(tensor: Tensor) -> Tensor:
    return constant_(tensor, 1.0)


def zeros_(tensor: Tensor) -> Tensor:
    return constant_(tensor, 0.0)


def eye_(tensor: Tensor) -> Tensor:
    if tensor.ndim != 2:
        raise ArgumentError(f"eye_: a tensor of shape {list(tensor.dims)} must have 2 axes")
    return _filled(tensor, initializer.Assign(np.eye(*tensor.dims)))


def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    return _filled(tensor, initializer.Dirac(groups))


def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0) -> Tensor:
    return _filled(tensor, initializer.Uniform(a, b))


def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0) -> Tensor:
    return _filled(tensor, initializer.Normal(mean, std))


def trunc_normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0) -> Tensor:
    return _filled(tensor, initializer.TruncatedNormal(mean, std, a, b))


def orthogonal_(tensor: Tensor, gain: float = 1) -> Tensor:
    return _filled(tensor, initializer.Orthogonal(gain))


def xavier_uniform_(tensor: Tensor, gain: float = 1.0, fan_in: Any = None, fan_out: Any = None) -> Tensor:
    return _filled(tensor, initializer.XavierUniform(fan_in, fan_out, gain))


def xavier_normal_(tensor: Tensor, gain: float = 1.0, fan_in: Any = None, fan_out: Any = None) -> Tensor:
    return _filled(tensor, initializer.XavierNormal(fan_in, fan_out, gain))


def kaiming_uniform_(tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu") -> Tensor:
    return _filled(tensor, initializer.KaimingUniform(None, a, nonlinearity, mode))


def kaiming_normal_(tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu") -> Tensor:
    return _filled(tensor, initializer.KaimingNormal(None, a, nonlinearity, mode))
