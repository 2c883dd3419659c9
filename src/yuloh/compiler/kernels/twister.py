"""The Mersenne twister of `core.twister`, on vectors."""

from __future__ import annotations

from yuloh.compiler.loop_ir import I64, Kernel, Pointer, Value
from yuloh.core.twister import DEGREE, HALF, LOW_BITS, MATRIX, TEMPERING

_LANES = 4


def _signed(word: int) -> int:
    return word - (word >> 63 << 64)


def twist_kernel(k: Kernel) -> None:
    """`twist(state, out, blocks)`. The state has room for one more word, and is updated in place."""
    state, out, blocks = k.words, Pointer(k.bases.address, I64), k.parameter()
    k.is_tight = True

    def step(at: Value, other: int, place: Pointer) -> None:
        joined = (state + at).load(_LANES) & ~LOW_BITS | (state + at + 1).load(_LANES) & LOW_BITS
        word = (state + at + other).load(_LANES) ^ k.apply("lshr", joined, 1) ^ -(joined & 1) & _signed(MATRIX)
        (state + at).store(word)
        for shift, mask in TEMPERING:
            word ^= (word << shift if shift > 0 else k.apply("lshr", word, -shift)) & _signed(mask)
        (place + at).store(word)

    with k.loop(0, blocks) as block:
        place = out + block * DEGREE
        with k.loop(0, HALF, _LANES) as at:
            step(at, HALF, place)
        (state + DEGREE).store(state[0])
        with k.loop(HALF, DEGREE, _LANES) as at:
            step(at, -HALF, place)
