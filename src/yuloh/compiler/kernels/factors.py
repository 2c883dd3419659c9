"""The types that a product multiplies in: floats, or narrow elements of which `dot` takes several in each word."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from yuloh.compiler.halves import converted
from yuloh.compiler.loop_ir import BF16, BYTES, F32, F64, I8, I16, I32, U8, Type, Value

RAISED = 128  # VNNI multiplies unsigned bytes by signed ones, so this is added to those of the left operand


def group_of(element: str) -> int:
    """How many consecutive elements of the depth one word holds."""
    return max(1, 4 // BYTES[element])


def word_of(element: str) -> str:
    """The type in which the words of a panel are moved, and in which the result is stored."""
    return F64 if element == F64 else F32


def right_of(element: str) -> str:
    """The type of the right operand's factors, where the left one's are `element`."""
    return I8 if element == U8 else element


def as_factor(x: Value, element: str) -> Value:
    if element == U8 and x.type.element == I8:
        return (x ^ -RAISED).bits(U8)
    if element == BF16 and x.type == Type(F32, 16) and x.kernel.target.has("avx512bf16"):
        return x.kernel.emit("to_bfloat_flushing", Type(BF16, 16), x)
    return converted(x, element)


def interleaved(factors: Sequence[Value]) -> Value:
    """Words, each of which holds one lane of every vector."""
    if len(factors) == 1:
        return factors[0]
    width = 32 // len(factors)
    first, *rest = [x.bits(I16 if width == 16 else I8).to(I32) & (1 << width) - 1 for x in factors]
    for position, x in enumerate(rest, 1):
        first |= x << width * position
    return first.bits(F32)


def words_at(element: str, i: Value, depth: Value, load: Callable[[Value], Value]) -> Value:
    """Word `i` of each lane, where `load` reads the lanes at one position of the depth. Past its end are zeros."""
    k, group = i.kernel, group_of(element)
    factors = [as_factor(load(i * group), element)]
    for j in range(1, group):
        at = i * group + j
        factors.append(k.select(at < depth, as_factor(load(k.min(at, depth - 1)), element), 0))
    return interleaved(factors)
