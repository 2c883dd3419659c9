"""Weight decay, as a term added to a parameter's gradient."""

from __future__ import annotations

from typing import Any

from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew

__all__ = ["L1Decay", "L2Decay"]


class WeightDecayRegularizer:
    """Called with a parameter and its gradient, returns the term to add."""

    def __init__(self, coeff: Any = 0.0) -> None:
        self._coeff = coeff

    def __call__(self, param: Tensor, grad: Tensor, block: Any = None) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")

    def __str__(self) -> str:
        return f"{type(self).__name__}, coeff={self._coeff:f}"


class L1Decay(WeightDecayRegularizer):
    """The penalty `coeff * sum(|x|)`."""

    def __call__(self, param: Tensor, grad: Tensor, block: Any = None) -> Tensor:
        return ew.sign(param) * self._coeff


class L2Decay(WeightDecayRegularizer):
    """The penalty `coeff / 2 * sum(x ** 2)`."""

    def __call__(self, param: Tensor, grad: Tensor, block: Any = None) -> Tensor:
        return param * self._coeff
