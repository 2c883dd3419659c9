"""Initializers that draw at random."""

from __future__ import annotations

import math

from paddle.base.stages import program_recorder
from paddle.nn.initializer.initializer import Initializer, calculate_gain
from yuloh.core.dtypes import accumulation_dtype
from yuloh.core.errors import ArgumentError
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import random, weights
from yuloh.ops.matmul import swapped
from yuloh.ops.movement import reshape


def _seed_in_force(own: int) -> int:
    """As in Paddle, a startup program's `random_seed` is that of each initializer which has none of its own."""
    recorder = program_recorder()
    return own or (0 if recorder is None else recorder.program.random_seed)


def _uniform(spec: Spec, low: float, high: float, seed: int = 0) -> Tensor:
    return random.draw(
        random.uniform,
        seed=_seed_in_force(seed),
        shape=spec.shape,
        min=low,
        max=high,
        dtype=accumulation_dtype(spec.dtype),
    )


def _normal(spec: Spec, mean: complex, std: float, seed: int = 0) -> Tensor:
    return random.draw(
        random.gaussian,
        seed=_seed_in_force(seed),
        shape=spec.shape,
        mean=mean,
        std=std,
        dtype=accumulation_dtype(spec.dtype),
    )


class Uniform(Initializer):
    """Uniform on [low, high)."""

    _seed = 0

    def __init__(self, low: float = -1.0, high: float = 1.0, name: str | None = None) -> None:
        if high < low:
            raise ArgumentError(f"Uniform: high ({high}) must not be below low ({low})")
        self._low, self._high = float(low), float(high)

    def _values(self, spec: Spec) -> Tensor:
        return _uniform(spec, self._low, self._high, self._seed)


class Normal(Initializer):
    """Normally distributed."""

    _seed = 0

    def __init__(self, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> None:
        self._mean, self._std_dev = mean, float(std)

    def _values(self, spec: Spec) -> Tensor:
        return _normal(spec, self._mean, self._std_dev, self._seed)


class TruncatedNormal(Normal):
    """Normally distributed, but only between the values `a` and `b`."""

    def __init__(
        self, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0, name: str | None = None
    ) -> None:
        super().__init__(mean, std)
        self._a, self._b = float(a), float(b)

    def _values(self, spec: Spec) -> Tensor:
        bounds = {"mean": self._mean, "std": self._std_dev, "a": self._a, "b": self._b}
        return random.draw(
            weights.truncated_gaussian_random,
            seed=_seed_in_force(self._seed),
            shape=spec.shape,
            dtype=spec.dtype,
            **bounds,
        )


class _Scaled(Initializer):
    """Centred, with a deviation that depends on the shape."""

    _uniform = False
    _seed = 0

    def _deviation(self, fan_in: int, fan_out: int) -> float:
        raise NotImplementedError

    def _values(self, spec: Spec) -> Tensor:
        std = self._deviation(*self._compute_fans(spec)) if spec.size else 1.0
        limit = math.sqrt(3) * std
        return _uniform(spec, -limit, limit, self._seed) if self._uniform else _normal(spec, 0.0, std, self._seed)


class XavierNormal(_Scaled):
    """Normal, with deviation `gain * sqrt(2 / (fan_in + fan_out))`."""

    def __init__(
        self, fan_in: float | None = None, fan_out: float | None = None, gain: float = 1.0, name: str | None = None
    ) -> None:
        self._fan_in, self._fan_out, self._gain = fan_in, fan_out, gain

    def _deviation(self, fan_in: int, fan_out: int) -> float:
        fans = (fan_in if self._fan_in is None else self._fan_in) + (
            fan_out if self._fan_out is None else self._fan_out
        )
        return self._gain * math.sqrt(2 / fans)


class XavierUniform(XavierNormal):
    """Uniform, with the deviation of `XavierNormal`."""

    _uniform = True


class KaimingNormal(_Scaled):
    """Normal, with the gain of `nonlinearity` over the root of the fan as deviation."""

    def __init__(
        self, fan_in: float | None = None, negative_slope: float = 0.0, nonlinearity: str = "relu", mode: str = "fan_in"
    ) -> None:
        if mode not in ("fan_in", "fan_out") or (mode == "fan_out" and fan_in is not None):
            raise ValueError(f"mode must be 'fan_in', or 'fan_out' with no fan_in given, not {mode!r}")
        self._fan_in, self._negative_slope, self._nonlinearity, self._mode = fan_in, negative_slope, nonlinearity, mode

    def _deviation(self, fan_in: int, fan_out: int) -> float:
        fan = self._fan_in or (fan_in if self._mode == "fan_in" else fan_out)
        return calculate_gain(self._nonlinearity, self._negative_slope) / math.sqrt(fan)


class KaimingUniform(KaimingNormal):
    """Uniform, with the deviation of `KaimingNormal`."""

    _uniform = True


class Orthogonal(Initializer):
    """Orthonormal rows or columns, whichever are fewer, times `gain`. Axes after the first count as one."""

    def __init__(self, gain: float = 1.0, name: str | None = None) -> None:
        self._gain = gain

    def _values(self, spec: Spec) -> Tensor:
        if spec.ndim < 2:
            raise ArgumentError(f"Orthogonal: a parameter {spec} must have 2 axes or more")
        rows, columns = spec.shape[0], math.prod(spec.shape[1:])
        tall = weights.orthonormalized(_normal(Spec((max(rows, columns), min(rows, columns)), spec.dtype), 0.0, 1.0))
        return reshape(swapped(tall) if rows < columns else tall, shape=spec.shape) * self._gain
