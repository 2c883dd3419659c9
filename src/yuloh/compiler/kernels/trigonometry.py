"""The sine and cosine of float32 vectors. The angle is counted in turns, in float64, so whole ones drop exactly."""

from __future__ import annotations

import math
import operator

from yuloh.compiler.loop_ir import F32, F64, Value

_BITS = 28  # of a piece of 1 / 2 pi, whose product with a float32 is then exact in float64
_TURNS_PER_RADIAN = 0x28BE60DB9391054A7F09D5F47D4D377036D8A5664F10E410  # times 2**192
_MODERATE = 2.0**20  # up to which two pieces are enough
_SERIES = [(-1) ** n * (2 * math.pi) ** (2 * n + 1) / math.factorial(2 * n + 1) for n in reversed(range(7))]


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
    total = k.coerce(_SERIES[0], angle.type)
    for coefficient in _SERIES[1:]:
        total = k.fma(total, angle * angle, coefficient)
    return (total * angle).to(F32)


def sin(x: Value) -> Value:
    return x.kernel.select(x.eq(0), x, _wave(x, 0.0))  # which keeps the sign of zero


def cos(x: Value) -> Value:
    return _wave(x, 0.25)
