"""The modified Bessel functions of the first kind, of orders 0 and 1: plain, and scaled by `exp(-abs(x))`."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from yuloh.core import dtypes
from yuloh.core.op import Op
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.elementwise import Grads
from yuloh.ops.math import quotient


def _polynomial(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    """By Horner's rule. The constant comes first."""
    total = x * coefficients[-1]
    for coefficient in coefficients[-2:0:-1]:
        total = (total + coefficient) * x
    return total + coefficients[0]


def _power_series(x: Tensor, order: int, terms: int) -> Tensor:
    half = x * 0.5
    total = _polynomial(half * half, [1 / (math.factorial(k) * math.factorial(k + order)) for k in range(terms)])
    return total * half if order else total


def _asymptotic_series(x: Tensor, order: int, terms: int) -> Tensor:
    """Hankel's expansion of the scaled function."""
    coefficients = [1 / math.sqrt(2 * math.pi)]
    for k in range(1, terms):
        coefficients.append(coefficients[-1] * ((2 * k - 1) ** 2 - 4 * order**2) / (8 * k))
    return _polynomial(1 / x, coefficients) / ew.sqrt(x)


def _formula(x: Tensor, *, order: int, scaled: bool) -> Tensor:
    # Hankel's expansion is good to about exp(-2x), so the power series has to reach further for a finer type.
    border, near_terms, far_terms = (20, 36, 26) if x.dtype is dtypes.float64 else (9, 17, 11)
    size = ew.abs(x)
    near = _power_series(size, order, near_terms)
    far = _asymptotic_series(size, order, far_terms)
    if scaled:
        near = near * ew.exp(-size)
    else:
        root = ew.exp(size * 0.5)  # as exp(size) overflows before the result does
        far = ew.where(ew.isinf(size), size, far * root * root)
    value = ew.where(size < border, near, far)
    return ew.where(x < 0, -value, value) if order else value


def _bessel(name: str, order: int, scaled: bool) -> Op[Tensor]:
    def kernel(x: np.ndarray) -> np.ndarray:
        value: np.ndarray = ew.special(name)(x)
        # SciPy takes infinity times zero there.
        return value if scaled else np.where(np.isinf(x), x if order else np.abs(x), value)

    return ew.transcendental(name, kernel, functools.partial(_formula, order=order, scaled=scaled), "f")


i0 = _bessel("i0", order=0, scaled=False)
i1 = _bessel("i1", order=1, scaled=False)
i0e = _bessel("i0e", order=0, scaled=True)
i1e = _bessel("i1e", order=1, scaled=True)


@i0.gradient
def _i0_vjp(grad: Tensor, x: Tensor) -> Grads:
    return (grad * i1(ew.widened(x)),)


@i1.gradient
def _i1_vjp(grad: Tensor, x: Tensor) -> Grads:
    x = ew.widened(x)
    return (grad * (i0(x) - quotient(i1(x), x, at_zero=0.5)),)


@i0e.gradient
def _i0e_vjp(grad: Tensor, x: Tensor) -> Grads:
    x = ew.to(x, dtypes.float64)  # as the terms nearly cancel
    return (grad * (i1e(x) - ew.sign(x) * i0e(x)),)


@i1e.gradient
def _i1e_vjp(grad: Tensor, x: Tensor) -> Grads:
    x = ew.to(x, dtypes.float64)  # as the terms nearly cancel
    return (grad * (i0e(x) - ew.sign(x) * i1e(x) - quotient(i1e(x), x, at_zero=0.5)),)
