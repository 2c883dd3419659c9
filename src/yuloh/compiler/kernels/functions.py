"""Elementary functions on float32 and float64 vectors. Their polynomials are fitted when a kernel is generated."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from decimal import Context, Decimal
from typing import NamedTuple

import numpy as np

from yuloh.compiler.loop_ir import F32, F64, I32, I64, Type, Value


def _in_two(number: Decimal, bits: int) -> tuple[float, float]:
    """A number below 1 in two parts, the first short enough that its product with an exponent is exact."""
    high = round(float(number) * 2**bits) / 2**bits
    return high, float(Context().subtract(number, Decimal(high)))


class _Format(NamedTuple):
    integer: str  # of the same width
    fraction_bits: int
    bias: int
    short_bits: int  # of a constant that is multiplied by an exponent
    exp_range: tuple[float, float]  # outside which exp is 0 or infinite

    @property
    def ln2(self) -> tuple[float, float]:
        return _in_two(Context().ln(2), self.short_bits)


_FORMATS = {F32: _Format(I32, 23, 127, 9, (-104.0, 89.0)), F64: _Format(I64, 52, 1023, 32, (-746.0, 710.0))}
_EXP_TAIL = [1 / math.factorial(n + 2) for n in range(12)]


def polynomial(x: Value, coefficients: Sequence[float | Value]) -> Value:
    """The coefficients start with the constant one."""
    total = x.kernel.coerce(coefficients[-1], x.type)
    for coefficient in reversed(coefficients[:-1]):
        total = x.kernel.fma(total, x, coefficient)
    return total


@functools.cache
def _fit(function: Callable[[float], float], degree: int, low: float, high: float, center: float = 0.0) -> list[float]:
    """The coefficients in `x - center` of the interpolant at Chebyshev's points."""
    shifted = np.vectorize(lambda x: function(x + center))
    series = np.polynomial.Chebyshev.interpolate(shifted, degree, [low - center, high - center])
    return list(map(float, series.convert(kind=np.polynomial.Polynomial).coef))


def _is_single(x: Value) -> bool:
    return x.type.element == F32


def _bits_of(number: float, x: Value) -> Value:
    return x.kernel.constant(number, x.type.element).bits(_FORMATS[x.type.element].integer)


def _exp_tail(r: float) -> float:
    return sum(r**n * coefficient for n, coefficient in enumerate(_EXP_TAIL))


def _halvings(x: Value) -> tuple[Value, Value]:
    """The whole number nearest to x / ln 2, as a float and as an integer."""
    rounder = 1.5 * 2 ** _FORMATS[x.type.element].fraction_bits  # adding it leaves that number in the low bits
    shifted = x.kernel.fma(x, 1 / math.log(2), rounder)
    return shifted - rounder, shifted.bits(_FORMATS[x.type.element].integer) - _bits_of(rounder, x)


def _remainder(x: Value, steps: Value) -> tuple[Value, Value]:
    """`r` and `tail` such that exp(x) / 2**steps is 1 + r + tail * r**2."""
    k, (high, low) = x.kernel, _FORMATS[x.type.element].ln2
    r = k.fma(steps, -low, k.fma(steps, -high, x))
    return r, polynomial(r, _fit(_exp_tail, 4, -0.347, 0.347) if _is_single(x) else _EXP_TAIL)


def _excess(x: Value, steps: Value) -> Value:
    """exp(x) / 2**steps - 1, where that is small."""
    r, tail = _remainder(x, steps)
    return x.kernel.fma(tail, r * r, r)


def _reduced_exp(x: Value) -> tuple[Value, Value]:
    """`m` and `n` such that exp(x) is (1 + m) * 2**n."""
    steps, n = _halvings(x)
    return _excess(x, steps), n


def _power_of_two(n: Value) -> Value:
    element = F32 if n.type.element == I32 else F64
    return ((n + _FORMATS[element].bias) << _FORMATS[element].fraction_bits).bits(element)


def _is_avx512(x: Value) -> bool:
    return x.type == Type(F32, 16) and x.kernel.target.lanes == 16 and x.kernel.target.has("avx512f")


def _scaled(mantissa: Value, n: Value) -> Value:
    """In two steps, so that overflow and subnormal results round as they should."""
    half = n >> 1
    return mantissa * _power_of_two(half) * _power_of_two(n - half)


def _within_exp_range(x: Value) -> Value:
    low, high = _FORMATS[x.type.element].exp_range
    return x.kernel.min(high, x.kernel.max(low, x))


def _exp_in_range(x: Value) -> Value:
    steps, n = _halvings(x)
    r, tail = _remainder(x, steps)
    mantissa = x.kernel.fma(x.kernel.fma(tail, r, 1.0), r, 1.0)
    return x.kernel.apply("scale", mantissa, steps) if _is_avx512(x) else _scaled(mantissa, n)


def exp(x: Value) -> Value:
    return _exp_in_range(_within_exp_range(x))


def _moderate_exp(x: Value) -> Value:
    """For arguments whose power of two fits in an exponent."""
    k, (integer, width, bias, *_) = x.kernel, _FORMATS[x.type.element]
    rounder = 1.5 * 2**width + bias  # as in `_halvings`, but the low bits are then that exponent
    shifted = k.fma(x, 1 / math.log(2), rounder)
    power = (shifted.bits(integer) << width).bits(x.type.element)
    return k.fma(_excess(x, shifted - rounder), power, power)


def _exp2_slope(r: float) -> float:
    return math.log(2) * (1 + r * math.log(2) * _exp_tail(r * math.log(2)))


def decay(x: Value) -> Value:
    """`exp` of what is not positive, for weights: its error is small beside 1, and a subnormal result is 0."""
    k = x.kernel
    if not _is_single(x):
        return _moderate_exp(k.max(-709.0, x))
    x, rounder = k.max(-88.0, x), 1.5 * 2**23 + 127
    shifted = k.fma(x, math.log2(math.e), rounder)
    rest = k.fma(x, math.log2(math.e), rounder - shifted)
    return polynomial(rest, [1.0, *_fit(_exp2_slope, 4, -0.5, 0.5)]) * (shifted.bits(I32) << 23).bits(F32)


def expm1(x: Value) -> Value:
    k = x.kernel
    excess, n = _reduced_exp(k.max(-40.0, _within_exp_range(x)))
    half = _power_of_two(n - 1)  # the whole power may overflow where the result does not
    return k.apply("copysign", k.select(n.eq(0), excess, k.fma(half, excess, half - 0.5) * 2.0), x)


def _log_tail(z: float) -> float:
    return sum(2 * z**n / (2 * n + 3) for n in range(12))


def _exponent_and_excess(x: Value) -> tuple[Value, Value]:
    """`n` and a small `f` such that a positive `x` is (1 + f) * 2**n."""
    k, element = x.kernel, x.type.element
    integer, width, bias, *_ = _FORMATS[element]
    tiny = x < 2.0 ** (1 - bias)
    bits = k.select(tiny, x * 2.0**width, x).bits(integer)
    exponent = (bits - _bits_of(math.sqrt(0.5), x)) >> width
    n = exponent.to(I32).to(element) - k.select(tiny, k.constant(width, element), 0.0)
    return n, (bits - (exponent << width)).bits(element) - 1.0


def _reduced_log(x: Value) -> tuple[Value, Value, Value]:
    """`n`, `f` and a smaller `rest` such that log(x) is n * ln 2 + f + rest."""
    n, f = _exponent_and_excess(x)
    # log(1 + f) = 2 atanh(s) = f - s * (f - z * tail(z)), which leaves the leading term exact.
    s = f / (f + 2.0)
    z = s * s
    return n, f, s * (z * polynomial(z, _fit(_log_tail, 3 if _is_single(x) else 6, 0.0, 0.0295)) - f)


def _if_loggable(x: Value, result: Value) -> Value:
    k = x.kernel
    special = k.select(x.eq(0.0), -math.inf, k.select(x < 0.0, math.nan, x))
    return k.select((x > 0.0) & (x < math.inf), result, special)


def log(x: Value) -> Value:
    k, (high, low), (n, f, rest) = x.kernel, _FORMATS[x.type.element].ln2, _reduced_log(x)
    return _if_loggable(x, k.fma(n, high, k.fma(n, low, rest) + f))


def log2(x: Value) -> Value:
    n, f, rest = _reduced_log(x)
    return _if_loggable(x, x.kernel.fma(f + rest, math.log2(math.e), n))


def log10(x: Value) -> Value:
    k, (n, f, rest) = x.kernel, _reduced_log(x)
    high, low = _in_two(Context().log10(2), _FORMATS[x.type.element].short_bits)
    return _if_loggable(x, k.fma(n, high, k.fma(f + rest, math.log10(math.e), n * low)))


def _exact_sum(a: Value, b: Value) -> tuple[Value, Value]:
    """The rounded sum, and what rounding lost (Knuth)."""
    total = a + b
    taken = total - a
    return total, (a - (total - taken)) + (b - taken)


def _exact_product(a: Value, b: Value) -> tuple[Value, Value]:
    """The rounded product of float64 numbers, and what rounding lost (Dekker)."""
    a_high, b_high = [(x.bits(I64) & -1 << 27).bits(F64) for x in (a, b)]
    a_low, b_low, product = a - a_high, b - b_high, a * b
    return product, (a_high * b_high - product) + a_high * b_low + a_low * b_high + a_low * b_low


def _long_log(x: Value) -> tuple[Value, Value]:
    """The logarithm of a positive float64 as a sum of two, good to about 66 bits."""
    (n, f), (ln2, ln2_low) = _exponent_and_excess(x), _FORMATS[F64].ln2
    divisor = f + 2.0
    s = f / divisor
    back, back_low = _exact_product(s, divisor)
    s_low = ((f - back) - back_low - s * ((2.0 - divisor) + f)) / divisor
    z, z_low = _exact_product(s, s)
    cube, cube_low = _exact_product(z, s)
    term, term_low = _exact_product(cube, x.kernel.coerce(2 / 3, x.type))
    rest = term_low + (cube_low + z_low * s) * (2 / 3) + cube * (2.0**-53 / 3) + s_low * 2.0 / (1.0 - z)
    rest += cube * z * polynomial(z, [2 / (2 * i + 5) for i in range(11)]) + n * ln2_low
    first, first_low = _exact_sum(n * ln2, s + s)
    second, second_low = _exact_sum(first, term)
    return _exact_sum(second, first_low + second_low + rest)


def _long_power(x: Value, y: Value) -> Value:
    """For float64 and an `x` that is not negative. It is so near to correctly rounded that whole results are exact."""
    k, (high, low), (ln2, ln2_low) = x.kernel, _long_log(x), _FORMATS[F64].ln2
    product, lost = _exact_product(y, _if_loggable(x, high))
    lost = k.select(k.apply("abs", product) < 800.0, lost + y * low, 0.0)
    product = _within_exp_range(product)
    steps, n = _halvings(product)
    r, r_low = _exact_sum(product - steps * ln2, lost - steps * ln2_low)
    near = r + 1.0
    return _scaled(near + (((1.0 - near) + r) + r_low * near + polynomial(r, _EXP_TAIL) * (r * r)), n)


def power(x: Value, y: Value) -> Value:
    k, size = x.kernel, x.kernel.apply("abs", x)
    result = exp(log(size.to(F64)) * y.to(F64)).to(F32) if _is_single(x) else _long_power(size, y)
    is_whole = k.apply("rint", y).eq(y)
    is_odd = is_whole & (k.apply("rint", y * 0.5) * 2.0).ne(y)
    result = k.select(y.eq(0.0) | x.eq(1.0) | (size.eq(1.0) & is_whole), 1.0, result)
    result = k.select(is_odd, k.apply("copysign", result, x), result)
    return k.select((x < 0.0) & (x > -math.inf) & ~is_whole, math.nan, result)


def _tanh_tail(z: float) -> float:
    return (math.tanh(math.sqrt(z)) / math.sqrt(z) - 1) / z


def tanh(x: Value) -> Value:
    k = x.kernel
    size = k.apply("abs", x)
    if not _is_single(x):
        grown = expm1(k.min(40.0, size + size))
        return k.apply("copysign", grown / (grown + 2.0), x)
    z = size * size
    near = k.fma(polynomial(z, _fit(_tanh_tail, 5, 0.0, 0.49)) * z, size, size)
    far = 1.0 - 2.0 / (_moderate_exp(k.min(20.0, size + size)) + 1.0)
    return k.apply("copysign", k.select(size < 0.7, near, far), x)


def _exp_of_negative(x: Value) -> Value:
    return _exp_in_range(x.kernel.max(_FORMATS[x.type.element].exp_range[0], x))


def sigmoid(x: Value, exp: Callable[[Value], Value] = _exp_of_negative) -> Value:
    k = x.kernel
    small = exp(-k.apply("abs", x))
    return k.select(x >= 0.0, 1.0, small) / (small + 1.0)


_ERF_SERIES = [2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(18)]


def _erf_tail(z: float) -> float:
    return math.erf(math.sqrt(z)) / math.sqrt(z) - 1


def _log_erfc(x: float) -> float:
    return math.log(math.erfc(x)) + x * x


def _scaled_erfc(t: float) -> float:
    """erfc(x) * exp(x * x), where t is (x - 2) / (x + 2)."""
    x = 2 * (1 + t) / (1 - t)
    return math.erfc(x) * math.exp(x * x)


_ERF_STEP = 17 / 64  # fifteen of these reach where erf rounds to 1


@functools.cache
def _erf_pieces() -> list[tuple[float, ...]]:
    """At sixteen multiples of the step: erf, and the coefficients of its slope from there, less 1."""

    def piece(center: float) -> list[float]:
        def slope(x: float) -> float:
            return (math.erf(x) - math.erf(center)) / (x - center) - 1

        return [math.erf(center), *_fit(slope, 5, center - _ERF_STEP / 2, center + _ERF_STEP / 2, center)]

    return list(itertools.zip_longest(*[piece(i * _ERF_STEP) for i in range(16)], fillvalue=0.0))


def _erf_by_pieces(x: Value) -> Value:
    """Half the work, where a register can hold a table."""
    k, rounder = x.kernel, 1.5 * 2**23
    size = k.min(15 * _ERF_STEP, k.apply("abs", x))
    shifted = k.fma(size, 1 / _ERF_STEP, rounder)
    r = k.fma(shifted - rounder, -_ERF_STEP, size)
    start, *slope = [k.emit("pick", x.type, k.constant(table, F32, 16), shifted.bits(I32)) for table in _erf_pieces()]
    return k.apply("copysign", start + k.fma(polynomial(r, slope), r, r), x)


def erf(x: Value) -> Value:
    k = x.kernel
    if _is_avx512(x):
        return _erf_by_pieces(x)
    size = k.min(4.0 if _is_single(x) else 6.0, k.apply("abs", x))
    z = size * size
    if _is_single(x):
        near = k.fma(polynomial(z, _fit(_erf_tail, 6, 0.0, 1.0)), size, size)
        rest = _moderate_exp(polynomial(size - 1.5, _fit(_log_erfc, 8, 1.0, 4.0, 1.5)) - z)
    else:
        near = k.fma(polynomial(z, [_ERF_SERIES[0] - 1, *_ERF_SERIES[1:]]), size, size)
        rest = _moderate_exp(-z) * polynomial((size - 2.0) / (size + 2.0), _fit(_scaled_erfc, 14, -1 / 3, 0.5))
    return k.apply("copysign", k.select(size < 1.0, near, 1.0 - rest), x)


def _atan_tail(z: float) -> float:
    return math.fsum((-1) ** (n + 1) * z**n / (2 * n + 3) for n in range(24))


def atan(x: Value) -> Value:
    """The angle is measured from the nearest eighth of a turn."""
    k, size = x.kernel, x.kernel.apply("abs", x)
    is_steep, is_flat = size > math.sqrt(2) + 1, size < math.sqrt(2) - 1
    rise = k.select(is_steep, -1.0, k.select(is_flat, size, size - 1.0))
    t = rise / k.select(is_steep, size, k.select(is_flat, 1.0, size + 1.0))
    start = k.select(is_steep, math.pi / 2, k.select(is_flat, k.constant(0.0, x.type.element), math.pi / 4))
    z = t * t
    tail = polynomial(z, _fit(_atan_tail, 4 if _is_single(x) else 10, 0.0, 0.1716))
    return k.apply("copysign", start + k.fma(tail * z, t, t), x)
