"""Conversions that take in the half types, which the loop IR only moves. Arithmetic on them is done in float32."""

from __future__ import annotations

from yuloh.compiler.loop_ir import BF16, F16, F32, I16, I32, Type, Value

HALVES = (BF16, F16)


def computed_in(element: str) -> str:
    return F32 if element in HALVES else element


def widened(x: Value) -> Value:
    """`x` in the type that arithmetic on it uses."""
    if x.type.element == BF16:
        return (x.bits(I16).to(I32) << 16).bits(F32)
    if x.type.element != F16:
        return x
    return x.kernel.emit("from_half", Type(F32, x.type.lanes), x) if x.kernel.target.converts_halves else _from_half(x)


def converted(x: Value, element: str) -> Value:
    """The nearest number of another type, and of two such the even one."""
    if element == x.type.element:
        return x
    k, wide = x.kernel, widened(x).to(computed_in(element))
    if element == BF16:
        bits = wide.bits(I32)
        rounded = k.select(wide.ne(wide), bits | 1 << 22, bits + 0x7FFF + (bits >> 16 & 1))
        return (rounded >> 16).to(I16).bits(BF16)
    if element != F16:
        return wide
    return k.emit("to_half", Type(F16, x.type.lanes), wide) if k.target.converts_halves else _to_half(wide)


def _from_half(x: Value) -> Value:
    k, bits = x.kernel, x.bits(I16).to(I32)
    size = bits & 0x7FFF
    normal = (size << 13) + k.select(size >= 0x7C00, k.constant(224 << 23, I32), 112 << 23)
    magnitude = k.select(size < 0x400, (size.to(F32) * 2.0**-24).bits(I32), normal)
    return (magnitude | bits & -(1 << 31)).bits(F32)


def _to_half(x: Value) -> Value:
    k, bits = x.kernel, x.bits(I32)
    size = bits & 0x7FFFFFFF
    normal = k.min((size - (112 << 23) + 0xFFF + (size >> 13 & 1)) >> 13, 0x7C00)
    # Float32 numbers just over a half are as far apart as the subnormal halves, so this sum rounds to one.
    subnormal = (size.bits(F32) + 0.5).bits(I32) - (126 << 23)
    magnitude = k.select(x.ne(x), 0x7E00, k.select(size < 113 << 23, subnormal, normal))
    return (magnitude | bits >> 16 & 0x8000).to(I16).bits(F16)
