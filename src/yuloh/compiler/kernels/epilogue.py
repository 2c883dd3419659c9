"""How a product calls the elementwise work that follows it, on results that are still in its cache."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from yuloh.compiler.loop_ir import F32, I64, Kernel, Pointer, Value, Variable

# Returns the words of the elementwise work that follows a product. It is called just before the step is added.
# Its flag says whether the kernel can apply the `Finisher` in registers, which the first word then tells it to.
Epilogue = Callable[[bool], list[int]]
IN_REGISTERS = 1


def no_epilogue(in_registers: bool) -> list[int]:
    return [0]


def call_epilogue(k: Kernel, words: Pointer, *bounds: Any) -> None:
    function = words[0]
    with k.when(function > IN_REGISTERS):
        k.call(function, words + 1, *bounds)


class Finisher:
    """Applies the epilogue that needs no call: perhaps a scale, then a bias, then bounds."""

    def __init__(self, k: Kernel, words: Pointer) -> None:
        self.k = k
        self.words = words
        self.is_wanted = words[0].eq(IN_REGISTERS)
        # The word after a missing epilogue is not there to read.
        self.bias = k.pointer(k.select(self.is_wanted, words[self.is_wanted.to(I64)], 0))

    def apply(self, sums: Sequence[Variable], column: Value, mask: Value | None = None) -> None:
        """To vectors that all begin at `column`."""
        k, lanes = self.k, sums[0].slot.type.lanes
        bias = (self.bias + column).load(lanes, mask)
        low, high = [Pointer((self.words + i).address, F32).load().spread(lanes) for i in (2, 3)]
        with k.when(self.words[4].ne(0)):
            scale = (k.pointer(self.words[4]) + column).load(lanes, mask)
            for total in sums:
                total.set(total.get() * scale)
        for total in sums:
            total.set(k.min(high, k.max(low, total.get() + bias)))
