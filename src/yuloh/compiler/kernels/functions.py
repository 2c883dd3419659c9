"""Elementary functions on float32 vectors. Their polynomials are fitted when a kernel is generated."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from yuloh.compiler.loop_ir import F32, I32, Value

# ln 2 in two parts, the first short enough that its product with an exponent is exact.
_LN2_HIGH = 355 / 512
_LN2_LOW = math.log(2) - _LN2_HIGH
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in the low bits


@functools.cache
def _fit(function: Callable[[float], float], degree: int, low: float, high: float, center: float) -> list[float]:
    """The coefficients in `x - center`, highest first, of the interpolant at Chebyshev's points."""
    shifted = np.vectorize(lambda x: function(x + center))
    series = np.polynomial.Chebyshev.interpolate(shifted, degree, [low - center, high - center])
    return series.convert(kind=np.polynomial.Polynomial).coef[::-1].tolist()


def _approximate(
    function: Callable[[float], float], x: Value, degree: int, low: float, high: float, center: float = 0.0
) -> Value:
    first, *rest = _fit(function, degree, low, high, center)
    offset = x - center if center else x
    total = x.kernel.coerce(first, x.type)
    for coefficient in rest:
        total = x.kernel.fma(total, offset, coefficient)
    return total


def _exp_tail(r: float) -> float:
    return sum(r**n / math.factorial(n + 2) for n in range(12))


def _reduced_exp(x: Value) -> tuple[Value, Value]:
    """`m` and `n` such that exp(x) is m * 2**n."""
    k = x.kernel
    shifted = k.fma(x, 1 / math.log(2), _ROUNDER)
    n = shifted - _ROUNDER
    r = k.fma(n, -_LN2_LOW, k.fma(n, -_LN2_HIGH, x))
    tail = _approximate(_exp_tail, r, 4, -0.347, 0.347)
    return k.fma(tail, r * r, r) + 1.0, shifted.bits(I32) - int(np.float32(_ROUNDER).view(np.int32))


def _power_of_two(n: Value) -> Value:
    return ((n + 127) << 23).bits(F32)


def exp(x: Value) -> Value:
    k = x.kernel
    mantissa, n = _reduced_exp(k.min(89.0, k.max(-104.0, x)))
    # In two steps, so that overflow and subnormal results round as they should.
    half = n >> 1
    return mantissa * _power_of_two(half) * _power_of_two(n - half)


def _moderate_exp(x: Value) -> Value:
    """For arguments within 80 of zero."""
    mantissa, n = _reduced_exp(x)
    return mantissa * _power_of_two(n)


def _log_tail(z: float) -> float:
    return sum(2 * z**n / (2 * n + 3) for n in range(12))


def log(x: Value) -> Value:
    k = x.kernel
    tiny = x < 2.0**-126
    bits = k.select(tiny, x * 2.0**23, x).bits(I32)
    exponent = (bits - int(np.float32(math.sqrt(0.5)).view(np.int32))) >> 23
    f = (bits - (exponent << 23)).bits(F32) - 1.0
    n = exponent.to(F32) - k.select(tiny, k.constant(23.0), 0.0)
    # log(1 + f) = 2 atanh(s) = f - s * (f - z * tail(z)), which leaves the leading term exact.
    s = f / (f + 2.0)
    z = s * s
    near = s * (z * _approximate(_log_tail, z, 3, 0.0, 0.0295) - f)
    result = k.fma(n, _LN2_HIGH, k.fma(n, _LN2_LOW, near) + f)
    special = k.select(x.eq(0.0), -math.inf, k.select(x < 0.0, math.nan, x))
    return k.select((x > 0.0) & (x < math.inf), result, special)


def _tanh_tail(z: float) -> float:
    return (math.tanh(math.sqrt(z)) / math.sqrt(z) - 1) / z


def tanh(x: Value) -> Value:
    k = x.kernel
    size = k.apply("abs", x)
    z = size * size
    near = k.fma(_approximate(_tanh_tail, z, 5, 0.0, 0.49) * z, size, size)
    far = 1.0 - 2.0 / (_moderate_exp(k.min(20.0, size + size)) + 1.0)
    return k.apply("copysign", k.select(size < 0.7, near, far), x)


def sigmoid(x: Value, exp: Callable[[Value], Value] = exp) -> Value:
    k = x.kernel
    small = exp(-k.apply("abs", x))
    return k.select(x >= 0.0, 1.0, small) / (small + 1.0)


def _erf_tail(z: float) -> float:
    return math.erf(math.sqrt(z)) / math.sqrt(z) - 1


def _log_erfc(x: float) -> float:
    return math.log(math.erfc(x)) + x * x


def erf(x: Value) -> Value:
    k = x.kernel
    size = k.min(4.0, k.apply("abs", x))
    z = size * size
    near = k.fma(_approximate(_erf_tail, z, 6, 0.0, 1.0), size, size)
    far = 1.0 - _moderate_exp(_approximate(_log_erfc, size, 8, 1.0, 4.0, 1.5) - z)
    return k.apply("copysign", k.select(size < 1.0, near, far), x)
