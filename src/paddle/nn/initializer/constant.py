"""Initializers that draw nothing."""

from __future__ import annotations

from typing import Any

import numpy as np

from paddle.nn.initializer.initializer import Initializer
from yuloh.core.errors import ArgumentError
from yuloh.core.spec import Spec
from yuloh.core.state import STATE
from yuloh.core.tensor import Tensor, array_of, repoint, storage_of
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import constant, filled
from yuloh.ops.movement import reshape


class Constant(Initializer):
    """Every element is `value`."""

    def __init__(self, value: float = 0.0, force_cpu: bool = False) -> None:
        if value is None:
            raise ValueError("Constant: value must not be None")
        self._value = value

    def _values(self, spec: Spec) -> Tensor:
        return filled(spec, self._value if isinstance(self._value, (int, complex)) else float(self._value))


class Assign(Initializer):
    """A copy of an array, a list or a tensor."""

    def __init__(self, value: Any, name: str | None = None) -> None:
        if not isinstance(value, (np.ndarray, list, tuple, Tensor)):
            raise TypeError(f"Assign: value must be an array, a list or a Tensor, not {type(value).__name__}")
        self._value = np.array(array_of(value) if isinstance(value, Tensor) else value)

    def forward(self, var: Tensor, block: Any = None) -> Any:
        if self._value.size == var.spec.size or STATE.recorder is not None:
            return super().forward(var, block)
        value = constant(self._value, var.dtype)  # as in Paddle, the tensor takes the value's shape
        repoint(var, storage_of(value), value.spec)

    def _values(self, spec: Spec) -> Tensor:
        if self._value.size != spec.size:
            raise ValueError(f"Assign: a value of shape {list(self._value.shape)} cannot fill a parameter {spec}")
        return reshape(constant(self._value), shape=spec.shape)


class Bilinear(Initializer):
    """Square filters with which a transposed convolution upsamples bilinearly."""

    def _values(self, spec: Spec) -> Tensor:
        if spec.ndim != 4 or spec.shape[2] != spec.shape[3]:
            raise ValueError(f"Bilinear: a parameter {spec} must have 4 axes, the last two equal")
        ew.require_kinds("Bilinear", spec.dtype, "f")
        factor = (spec.shape[3] + 1) // 2
        ramp = 1 - np.abs(np.arange(spec.shape[3]) / factor - (2 * factor - 1 - factor % 2) / (2 * factor))
        return constant(np.broadcast_to(np.outer(ramp, ramp), spec.shape))


class Dirac(Initializer):
    """Filters that pass as many channels through unchanged as each of `groups` has room for."""

    def __init__(self, groups: int = 1, name: str | None = None) -> None:
        if not isinstance(groups, int) or groups < 1:
            raise ArgumentError(f"Dirac: groups ({groups!r}) must be a positive integer")
        self._groups = groups

    def _values(self, spec: Spec) -> Tensor:
        if spec.ndim not in (3, 4, 5) or spec.shape[0] % self._groups:
            raise ArgumentError(
                f"Dirac: a parameter {spec} must have 3 to 5 axes, and {self._groups} groups of filters"
            )
        values = np.zeros(spec.shape, np.float32)
        passing = np.eye(spec.shape[0] // self._groups, spec.shape[1])
        values[(..., *[size // 2 for size in spec.shape[2:]])] = np.tile(passing, (self._groups, 1))
        return constant(values)
