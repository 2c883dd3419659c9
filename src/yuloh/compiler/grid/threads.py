"""The loop IR for one thread of a block: its place in the grid, memory of every type, and talking to its team."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from yuloh.compiler.grid.formulas import FORMULAS, QUAD, element_of
from yuloh.compiler.loop_ir import BOOL, F32, F64, I16, I32, I64, POINTER, U8, Kernel, Pointer, Type, Value
from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.op import Op
from yuloh.ops import reduce

THREADS = 256  # in every block
PAIR = "pair"  # eight bytes that are only moved
_SHARED_AT_ONCE = 16
_UNITS = {2: I16, 4: I32, 8: PAIR, 16: QUAD}

Combine = Callable[[Value, Value], Value]


class ThreadKernel(Kernel):
    """Values are scalars. Threads less than `warp` apart can exchange registers, and add to memory, in one step."""

    def __init__(self, warp: int) -> None:
        super().__init__(None)  # type: ignore[arg-type]
        self.warp = warp
        self.shared: dict[str, int] = {}  # how many values of each element every thread has in shared memory

    def thread(self) -> Value:
        return self.emit("thread", Type(I32))

    def block(self) -> Value:
        return self.emit("block", Type(I32))

    def argument(self, position: int) -> Value:
        return self.emit("word", Type(I64), detail=position)

    def word(self) -> Value:
        self._read += 1
        return self.argument(self._read - 1)

    def _at(self, buffer: int, dtype: DType, offset: Value) -> Pointer:
        stored = I16 if dtype.is_narrow and dtype.itemsize == 2 else element_of(dtype)
        return Pointer(self.emit("buffer", Type(POINTER), detail=buffer), stored) + offset.to(I64)

    def _decoded(self, bits: Value, dtype: DType) -> Value:
        """An element, from an integer that ends with its bits."""
        if dtype is dtypes.bfloat16:
            return (bits.to(I32) << 16).bits(F32)
        if dtype is dtypes.float16:
            return self.emit("from_half", Type(F32), bits.to(I16))
        element = element_of(dtype)
        return bits.bits(element) if element in (F32, F64) else (bits.to(U8) if element == BOOL else bits).to(element)

    def _encoded(self, x: Value, dtype: DType) -> Value:
        """The bits of an element, in an integer of at least 32 that is otherwise zero. A narrow float is rounded."""
        if dtype is dtypes.bfloat16:
            return self.apply("lshr", x.bits(I32), 16)
        if dtype is dtypes.float16:
            return self.emit("to_half", Type(I16), x).to(I32) & 0xFFFF
        integer = I64 if dtype.itemsize == 8 else I32
        bits = x.bits(integer) if x.type.is_float else x.to(integer)
        return bits if dtype.itemsize >= 4 else bits & ((1 << 8 * dtype.itemsize) - 1)

    def rounded(self, x: Value, dtype: DType) -> Value:
        """The nearest value of a narrow float."""
        if dtype is dtypes.bfloat16:
            return self.emit("round_to_bfloat", Type(F32), x)
        return self._decoded(self._encoded(x, dtype), dtype)

    def read(self, buffer: int, dtype: DType, offset: Value) -> Value:
        found = self._at(buffer, dtype, offset).load()
        return self._decoded(found, dtype) if dtype.is_narrow and dtype.itemsize == 2 else found

    def read_packed(self, buffer: int, dtype: DType, offset: Value, lanes: int) -> list[Value]:
        """Adjacent elements, in loads of up to sixteen bytes."""
        size, words = dtype.itemsize, list[Value]()
        unit = min(lanes * size, 16)
        for first in range(0, lanes, unit // size):
            raw = self.emit("load", Type(_UNITS[unit]), self._at(buffer, dtype, offset + first).address)
            words += (
                [self.emit("part", Type(I32), raw, detail=i) for i in range(unit // 4)] if unit > 4 else [raw.to(I32)]
            )
        if size == 8:
            pieces = [(low.to(I64) & 0xFFFFFFFF) | (high.to(I64) << 32) for low, high in zip(words[::2], words[1::2])]
        else:
            pieces = [words[lane * size // 4] >> (lane * size % 4 * 8) for lane in range(lanes)]
        return [self._decoded(bits, dtype) for bits in pieces]

    def write(self, buffer: int, dtype: DType, offset: Value, x: Value, combine: Op | None = None) -> None:
        place = self._at(buffer, dtype, offset)
        if combine is None:
            place.store(self._encoded(x, dtype) if dtype.is_narrow and dtype.itemsize == 2 else x)
        elif combine is reduce.sum and self.warp > 1:
            self.do("atomic_add", place.address, x)
        else:
            seen = self.variable(self._encoded(place.load(), dtype))
            with self.forever():
                old = seen.get()
                new = self._encoded(FORMULAS.combiner(combine, x.type.is_float)(self._decoded(old, dtype), x), dtype)
                seen.set(self.emit("compare_and_swap", old.type, place.address, old, new))
                self.leave_if(seen.get().eq(old))

    def write_packed(self, buffer: int, dtype: DType, offset: Value, values: Sequence[Value]) -> None:
        size, pieces = dtype.itemsize, [self._encoded(x, dtype) for x in values]
        if size == 8:
            words = [half.to(I32) for bits in pieces for half in (bits, bits >> 32)]
        else:
            runs = [pieces[first : first + 4 // size] for first in range(0, len(pieces), 4 // size)]
            words = [functools.reduce(operator.or_, [x << 8 * size * i for i, x in enumerate(run)]) for run in runs]
        unit = min(len(values) * size, 16)
        for number, first in enumerate(range(0, len(values), unit // size)):
            run = words[4 * number : 4 * number + 4]
            raw = self.emit("pack", Type(_UNITS[unit]), *run) if unit > 4 else run[0].to(_UNITS[unit])
            self.do("store", raw, self._at(buffer, dtype, offset + first).address)

    def report(self, buffer: int, code: Value, value: Value) -> None:
        """Leave a fault's code and value in a buffer, unless one is there."""
        zero = self.constant(0, I64)
        place = self._at(buffer, dtypes.int64, zero)
        with self.when(self.emit("compare_and_swap", Type(I64), place.address, zero, code).eq(0)):
            (place + 1).store(value)

    def across_team(self, values: list[Value], combines: list[Combine], team: int, apart: int) -> list[Value]:
        """Combine each value over `team` threads that are `apart` from each other. All of them get the result."""
        distances = [apart << step for step in range(team.bit_length() - 1)]
        for distance in [each for each in distances if each < self.warp]:
            others = [self.emit("exchange", x.type, x, detail=distance) for x in values]
            values = [combine(x, other) for combine, x, other in zip(combines, values, others)]
        far = [each for each in distances if each >= self.warp]
        if not far:
            return values
        batches = [slice(first, first + _SHARED_AT_ONCE) for first in range(0, len(values), _SHARED_AT_ONCE)]
        return [x for batch in batches for x in self._through_memory(values[batch], combines[batch], far)]

    def _through_memory(self, values: list[Value], combines: list[Combine], distances: list[int]) -> list[Value]:
        """Every thread combines its team's values in one order, so that all get the same bits."""
        thread, slots = self.thread(), list[Any]()
        self.do("barrier")
        for x in values:
            element = x.type.element
            slots.append((element, sum(kind == element for kind, _ in slots)))
            self.shared[element] = max(self.shared.get(element, 0), slots[-1][1] + 1)
            self.do("share", thread, x, detail=slots[-1])
        self.do("barrier")
        first = thread & ~sum(distances)
        totals = [self.variable(self.emit("shared", x.type, first, detail=slot)) for x, slot in zip(values, slots)]
        with self.loop(self.constant(distances[0], I32), 2 * distances[-1], distances[0]) as step:
            for total, x, slot, combine in zip(totals, values, slots, combines):
                total.set(combine(total.get(), self.emit("shared", x.type, first + step, detail=slot)))
        return [total.get() for total in totals]
