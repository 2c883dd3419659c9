"""The sine and cosine of vectors.

A float32 angle is counted in turns, in float64, so whole ones drop exactly. A float64 angle loses its quarter turns in
pieces, after Cody and Waite, and one too large for that goes to the C library.
"""

from __future__ import annotations

import math
import operator
from fractions import Fraction

from yuloh.compiler.kernels.functions import polynomial
from yuloh.compiler.loop_ir import F32, F64, I32, I64, Value

_BITS = 28  # of a piece of 1 / 2 pi, whose product with a float32 is then exact in float64
_TURNS_PER_RADIAN = 0x28BE60DB9391054A7F09D5F47D4D377036D8A5664F10E410  # times 2**192
_MODERATE = 2.0**20  # up to which two pieces are enough
_SERIES = [(-1) ** n * (2 * math.pi) ** (2 * n + 1) / math.factorial(2 * n + 1) for n in range(7)]


def _pieces(count: int) -> list[float]:
    """1 / 2 pi as a sum, of which the last term is rounded."""
    pieces, rest = [], _TURNS_PER_RADIAN
    for position in range(1, count):
        dropped = 192 - _BITS * position
        pieces.append(rest >> dropped << dropped)
        rest -= pieces[-1]
    return [piece / 2**192 for piece in (*pieces, rest)]


def _turns(x: Value, count: int) -> Value:
    first, *others = [(part := x * piece) - x.kernel.apply("rint", part) for piece in _pieces(count)]
    return sum(others, first)


def _wave(x: Value, phase: float) -> Value:
    k, wide = x.kernel, x.to(F64)
    turns = k.variable(_turns(wide, 2))
    with k.when(k.across(k.apply("abs", x) > _MODERATE, operator.or_)):
        turns.set(k.select(k.apply("abs", x) > _MODERATE, _turns(wide, 6), turns.get()))
    angle = turns.get() + phase
    angle = angle - k.apply("rint", angle)
    # The sine is symmetric about a quarter turn.
    angle = k.select(k.apply("abs", angle) > 0.25, k.apply("copysign", 0.5, angle) - angle, angle)
    return (polynomial(angle * angle, _SERIES) * angle).to(F32)


def _quarter_turn() -> list[float]:
    """pi / 2 as a sum. All but the last term are short enough for an exact product with a count below 2**20."""
    pieces, rest = [], Fraction(1 << 190, _TURNS_PER_RADIAN)
    for bits in (32, 65, 98):
        pieces.append(Fraction(math.floor(rest * 2**bits), 2**bits))
        rest -= pieces[-1]
    return [float(piece) for piece in (*pieces, rest)]


def _double_wave(x: Value, quarters: int) -> Value:
    k = x.kernel
    count, r = k.apply("rint", x * (2 / math.pi)), x
    for piece in _quarter_turn():
        r = k.fma(count, -piece, r)
    z, quadrant = r * r, count.to(I32).to(I64) + quarters
    sine = k.fma(polynomial(z, [(-1) ** n / math.factorial(2 * n + 1) for n in range(1, 9)]) * z, r, r)
    cosine = polynomial(z, [(-1) ** n / math.factorial(2 * n) for n in range(9)])
    wave = k.select((quadrant & 1).eq(0), sine, cosine)
    result, is_large = k.variable(k.select((quadrant & 2).eq(0), wave, -wave)), k.apply("abs", x) > _MODERATE
    with k.when(k.across(is_large, operator.or_)):
        result.set(k.select(is_large, k.apply("cos" if quarters else "sin", x), result.get()))
    return result.get()


def sin(x: Value) -> Value:
    return x.kernel.select(
        x.eq(0), x, _wave(x, 0.0) if x.type.element == F32 else _double_wave(x, 0)
    )  # which keeps the sign of zero


def cos(x: Value) -> Value:
    return _wave(x, 0.25) if x.type.element == F32 else _double_wave(x, 1)
