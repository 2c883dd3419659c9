"""Sets of values, each of which can test a tensor."""

from __future__ import annotations

from typing import Any

from yuloh.core.tensor import Tensor


class Constraint:
    """A set. Calling it, or `check`, tells which values are in it."""

    def __call__(self, value: Tensor) -> Tensor:
        return self.check(value)

    def check(self, value: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} has no check")


class Real(Constraint):
    def check(self, value: Tensor) -> Tensor:
        return value == value


class Range(Constraint):
    def __init__(self, lower: Any, upper: Any) -> None:
        self._lower, self._upper = lower, upper

    def check(self, value: Tensor) -> Tensor:
        return (value >= self._lower) & (value <= self._upper)


class Positive(Constraint):
    def check(self, value: Tensor) -> Tensor:
        return value >= 0


class Simplex(Constraint):
    def check(self, value: Tensor) -> Tensor:
        return (value >= 0).all(-1) & (abs(value.sum(-1) - 1) < 1e-6)


real = Real()
positive = Positive()
simplex = Simplex()
