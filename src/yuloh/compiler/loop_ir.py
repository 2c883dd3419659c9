"""The loop IR: a typed builder of loops, vectors, masks, loads and stores.

A generator is a function `(k: Kernel, *parameters)` that calls the builder. Every kernel starts with two parameters:
`words`, its arguments as 64-bit integers, and `bases`, the addresses of the plan's buffers in this run.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from yuloh.compiler.target import Target

F32, F64, BOOL, POINTER = "f32", "f64", "bool", "pointer"
I8, U8, I16, I32, I64 = "i8", "u8", "i16", "i32", "i64"  # U8 is only moved and converted
BF16, F16 = "bf16", "f16"  # only moved, and converted by `halves`
BYTES = {BOOL: 0, I8: 1, U8: 1, I16: 2, BF16: 2, F16: 2, I32: 4, F32: 4, I64: 8, F64: 8, POINTER: 8}

# An address among the arguments is a buffer's slot in the high bits, plus a signed offset in bytes.
SLOT_SHIFT = 40
SCRATCH_SLOT = 0

Arguments = TypeVar("Arguments", bound=tuple[Any, ...])


class Type(NamedTuple):
    element: str
    lanes: int = 1

    @property
    def is_float(self) -> bool:
        return self.element in (F32, F64)


INDEX = Type(I64)


class Statement(NamedTuple):
    opcode: str
    result: Value | None
    operands: tuple[Value, ...]
    detail: Any  # the body of a loop, the two bodies of a branch, the lanes of a shuffle


def _binary(opcode: str, reflected: bool = False) -> Callable[[Value, Any], Value]:
    if reflected:
        return lambda self, other: self.kernel.apply(opcode, other, self)
    return lambda self, other: self.kernel.apply(opcode, self, other)


def _comparison(opcode: str) -> Callable[[Value, Any], Value]:
    return lambda self, other: self.kernel.compare(opcode, self, other)


class Value:
    """A scalar or vector of the generated code. Python numbers and scalars spread to the other operand's lanes."""

    def __init__(self, kernel: Kernel, type: Type, constant: Any = None) -> None:
        self.kernel = kernel
        self.type = type
        self.constant = constant
        self.leading: Value | None = None  # in a mask of the first so many lanes, how many

    __add__, __radd__ = _binary("add"), _binary("add", True)
    __sub__, __rsub__ = _binary("sub"), _binary("sub", True)
    __mul__, __rmul__ = _binary("mul"), _binary("mul", True)
    __truediv__, __rtruediv__ = _binary("div"), _binary("div", True)
    __floordiv__, __mod__ = _binary("udiv"), _binary("urem")  # for integers that are not negative
    __and__, __or__, __xor__ = _binary("and"), _binary("or"), _binary("xor")
    __lshift__, __rshift__ = _binary("shl"), _binary("ashr")
    __lt__, __le__, __gt__, __ge__ = _comparison("lt"), _comparison("le"), _comparison("gt"), _comparison("ge")
    eq, ne = _comparison("eq"), _comparison("ne")

    def __neg__(self) -> Value:
        return self.kernel.apply("neg", self) if self.type.is_float else 0 - self

    def __invert__(self) -> Value:
        return self ^ -1

    def __bool__(self) -> bool:
        raise TypeError("a value of generated code is not known while generating; use Kernel.when or select")

    def to(self, element: str) -> Value:
        """The same number in another type."""
        if element == self.type.element:
            return self
        if element in (I8, U8) and (self.type.is_float or self.type.element in (I8, U8)):
            return self.to(I32).to(element)
        return self.ne(0) if element == BOOL else self.kernel.emit("convert", Type(element, self.type.lanes), self)

    def bits(self, element: str) -> Value:
        """The same bits in another type, in as many lanes as they fill."""
        lanes = self.type.lanes * BYTES[self.type.element] // BYTES[element]
        return self.kernel.emit("bitcast", Type(element, lanes), self)

    def decoded(self, element: str) -> Value:
        """The number that an argument holds, which for a float is its bits."""
        if element in (F32, BF16, F16):
            return self.to(I32 if element == F32 else I16).bits(element)
        return self.bits(F64) if element == F64 else self.to(element)

    def spread(self, lanes: int) -> Value:
        if lanes == self.type.lanes:
            return self
        if self.constant is not None:
            return Value(self.kernel, Type(self.type.element, lanes), self.constant)
        return self.kernel.emit("splat", Type(self.type.element, lanes), self)


class Pointer:
    """An address of elements. Adding moves it by elements. Memory holds a bool as a byte."""

    def __init__(self, address: Value, element: str) -> None:
        self.kernel = address.kernel
        self.address = address
        self.element = element
        self.stored = I8 if element == BOOL else element

    def __add__(self, offset: Value | int) -> Pointer:
        if isinstance(offset, int) and offset == 0:
            return self
        k = self.kernel
        return Pointer(k.emit("offset", Type(POINTER), self.address, k.index(offset), detail=self.stored), self.element)

    def __sub__(self, offset: Value | int) -> Pointer:
        return self + -offset

    def __getitem__(self, offset: Value | int) -> Value:
        return (self + offset).load()

    def load(self, lanes: int = 1, mask: Value | None = None, stride: Value | None = None) -> Value:
        """Lanes that `mask` leaves out are not read, and come back as zero."""
        if stride is not None:
            return self.gather(self.kernel.iota(lanes) * stride, mask)
        masks = () if mask is None else (mask,)
        return self.kernel.emit("load", Type(self.stored, lanes), self.address, *masks).to(self.element)

    def gather(self, offsets: Value, mask: Value | None = None) -> Value:
        masks = () if mask is None else (mask,)
        return self.kernel.emit("gather", Type(self.stored, offsets.type.lanes), self._each(offsets), *masks).to(
            self.element
        )

    def store(self, value: Value, mask: Value | None = None, stride: Value | None = None) -> None:
        lanes = value.type.lanes
        if mask is not None and mask.leading is not None and stride is None:
            self.kernel.store_masked([(self, value)], mask)
            return
        opcode, address = (
            ("store", self.address) if stride is None else ("scatter", self._each(self.kernel.iota(lanes) * stride))
        )
        self.kernel.do(opcode, value.to(self.stored), address, *([] if mask is None else [mask]))

    def prefetch(self, level: int = 2) -> None:
        """Into the first or the second level of the cache."""
        self.kernel.do("prefetch", self.address, detail=level)

    def _each(self, offsets: Value) -> Value:
        return self.kernel.emit("offset", Type(POINTER, offsets.type.lanes), self.address, offsets, detail=self.stored)


class Variable:
    """A value that changes. The renderer keeps it in a register."""

    def __init__(self, initial: Value) -> None:
        self.kernel = initial.kernel
        self.slot = Value(self.kernel, initial.type)
        self.kernel.variables.append(self.slot)
        self.set(initial)

    def get(self) -> Value:
        return self.kernel.emit("get", self.slot.type, self.slot)

    def set(self, value: Any) -> None:
        self.kernel.do("set", self.slot, self.kernel.coerce(value, self.slot.type))


class Kernel:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.parameters: list[Value] = []
        self.variables: list[Value] = []
        self.body: list[Statement] = []
        self._block = self.body
        self._read = 0
        self.words = Pointer(self.parameter(POINTER), I64)
        self.bases = Pointer(self.parameter(POINTER), POINTER)
        self.scratch: Value | None = None
        self.result: Value | None = None
        self.is_tight = False  # set where nothing is left to hoist from the inner loops, which halves compiling

    # Parameters and arguments

    def parameter(self, element: str = I64) -> Value:
        self.parameters.append(Value(self, Type(element)))
        return self.parameters[-1]

    def task(self) -> Value:
        """Declare the parameters of a kernel that the thread pool runs, and return the number of this task."""
        task = self.parameter()
        self.scratch = self.parameter(POINTER)
        return task

    def word(self) -> Value:
        """The next argument."""
        self._read += 1
        return self.words[self._read - 1]

    def arguments(self, layout: type[Arguments]) -> Arguments:
        """The next arguments, as the named tuple that the launcher filled with integers."""
        named: Any = layout
        return named._make(self.word() for _ in named._fields)  # type: ignore[no-any-return]

    def rest(self) -> Pointer:
        """Where the arguments not read so far begin."""
        return self.words + self._read

    def pointer(self, word: Value, element: str = F32) -> Pointer:
        """The memory that an address among the arguments names."""
        slot = (word + (1 << SLOT_SHIFT - 1)) >> SLOT_SHIFT
        base = self.bases[slot]
        if self.scratch is not None:
            base = self.select(slot.eq(SCRATCH_SLOT), self.scratch, base)
        return Pointer((Pointer(base, I8) + (word - (slot << SLOT_SHIFT))).address, element)

    # Values

    def emit(self, opcode: str, type: Type, *operands: Value, detail: Any = None) -> Value:
        result = Value(self, type)
        self._block.append(Statement(opcode, result, operands, detail))
        return result

    def do(self, opcode: str, *operands: Value, detail: Any = None) -> None:
        self._block.append(Statement(opcode, None, operands, detail))

    def constant(self, number: Any, element: str = F32, lanes: int = 1) -> Value:
        return Value(self, Type(element, lanes), number)

    def index(self, value: Any) -> Value:
        return self.coerce(value, INDEX)

    def coerce(self, value: Any, type: Type) -> Value:
        if not isinstance(value, Value):
            return Value(self, type, value)
        assert value.type.element == type.element, f"{value.type} used as {type}"
        return value.spread(type.lanes)

    def _alike(self, operands: Sequence[Any], lanes: int = 1) -> list[Value]:
        types = [x.type for x in operands if isinstance(x, Value)] or [INDEX]
        common = Type(types[0].element, max(lanes, *[type.lanes for type in types]))
        return [self.coerce(x, common) for x in operands]

    def apply(self, opcode: str, *operands: Any) -> Value:
        """An operation whose operands and result share a type: arithmetic, `fma`, `sqrt`, `floor` and so on."""
        values = self._alike(operands)
        return self.emit(opcode, values[0].type, *values)

    def fma(self, x: Any, y: Any, z: Any) -> Value:
        """`x * y + z`, in one rounding where the processor can."""
        return self.apply("fma", x, y, z)

    def dot(self, total: Value, x: Value, y: Value) -> Value:
        """`total` plus, in each lane, the products of the narrow elements of `x` and `y` that lie in its 32 bits.

        Pairs of bfloat16 add to float32. Pairs of int16, or fours of bytes with those of `y` signed, add to int32.
        """
        instruction = self.target.dot_instruction(x.type.element, total.type.lanes)
        if instruction is not None:
            return self.emit("dot", total.type, total, x, y, detail=instruction)
        width = 8 * BYTES[x.type.element]

        def part(narrow: Value, low: int) -> Value:
            words = narrow.bits(I32)
            if narrow.type.element == BF16:
                return (words & -1 << 16 if low else words << 16).bits(F32)
            return words >> low & 255 if narrow.type.element == U8 else words << 32 - width - low >> 32 - width

        for low in reversed(range(0, 32, width)):
            a, b = part(x, low), part(y, low)
            total = self.fma(a, b, total) if total.type.is_float else total + a * b
        return total

    def compare(self, opcode: str, x: Any, y: Any) -> Value:
        """Only `ne` holds for a NaN."""
        values = self._alike([x, y])
        return self.emit("compare", Type(BOOL, values[0].type.lanes), *values, detail=opcode)

    def select(self, condition: Value, x: Any, y: Any) -> Value:
        values = self._alike([x, y], condition.type.lanes)
        return self.emit("select", values[0].type, condition, *values)

    def choose(self, condition: Value, x: Pointer, y: Pointer) -> Pointer:
        return Pointer(self.select(condition, x.address, y.address), x.element)

    def min(self, x: Any, y: Any) -> Value:
        """`y` if either is NaN."""
        return self.select(self.compare("lt", x, y), x, y)

    def max(self, x: Any, y: Any) -> Value:
        """`y` if either is NaN."""
        return self.select(self.compare("gt", x, y), x, y)

    def iota(self, lanes: int, element: str = I64) -> Value:
        return self.constant(tuple(range(lanes)), element, lanes)

    def first(self, count: Value, lanes: int) -> Value:
        """A mask of the first `count` lanes."""
        leading = self.min(count, lanes)
        mask = self.iota(lanes, I32) < leading.to(I32)
        mask.leading = leading
        return mask

    def store_masked(self, stores: Sequence[tuple[Pointer, Value]], mask: Value) -> None:
        """Store vectors under one mask from `first`. Before AVX-512 that is slow, so they go in halving pieces."""
        assert mask.leading is not None
        stores = [(Pointer(place.address, place.stored), value.to(place.stored)) for place, value in stores]
        if self.target.lanes == 16:
            for place, value in stores:
                self.do("store", value, place.address, mask)
            return
        lanes, count = mask.type.lanes, self.max(mask.leading, 0)
        rests = [self.variable(value) for _, value in stores]
        for width in [lanes >> shift for shift in range(lanes.bit_length())]:
            with self.when((count & width).ne(0)):
                done = count & -2 * width
                for (place, _), rest in zip(stores, rests):
                    value = rest.get()
                    (place + done).store(self.shuffle(value, value, range(width)))
                    rest.set(self.shuffle(value, value, [(lane + width) % lanes for lane in range(lanes)]))

    def shuffle(self, x: Value, y: Value, lanes: Sequence[int]) -> Value:
        """The given lanes of `x` followed by `y`."""
        return self.emit("shuffle", Type(x.type.element, len(lanes)), x, y, detail=tuple(lanes))

    def across(self, x: Value, combine: Callable[[Value, Value], Value]) -> Value:
        """Combine all lanes into a scalar, pairwise."""
        while x.type.lanes > 1:
            half = x.type.lanes // 2
            x = combine(self.shuffle(x, x, range(half)), self.shuffle(x, x, range(half, 2 * half)))
        return x

    def settled(self, x: Value) -> Value:
        """`x`, computed here and no later. It stops the code generator from reordering a tile until it spills."""
        return self.emit("settle", x.type, x) if x.type.lanes >= 4 or x.type.element == POINTER else x

    def variable(self, initial: Any) -> Variable:
        return Variable(initial if isinstance(initial, Value) else self.index(initial))

    # Control

    @contextmanager
    def _inside(self, block: list[Statement]) -> Iterator[None]:
        outer, self._block = self._block, block
        yield
        self._block = outer

    @contextmanager
    def forever(self) -> Iterator[None]:
        """Repeat the body until `leave_if`."""
        body: list[Statement] = []
        self.do("loop", detail=body)
        with self._inside(body):
            yield

    def leave_if(self, condition: Value) -> None:
        self.do("leave", condition)

    @contextmanager
    def loop(self, start: Any, stop: Any, step: Any = 1) -> Iterator[Value]:
        """As Python's `range`, with a positive step."""
        counter = self.variable(start)
        with self.forever():
            i = counter.get()
            self.leave_if(i >= stop)
            yield i
            counter.set(i + step)

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        bodies: tuple[list[Statement], list[Statement]] = ([], [])
        self.do("branch", condition, detail=bodies)
        with self._inside(bodies[0]):
            yield

    @contextmanager
    def otherwise(self) -> Iterator[None]:
        """The other side of the `when` just before."""
        with self._inside(self._block[-1].detail[1]):
            yield

    def vectors(self, start: Any, stop: Value, lanes: int) -> Iterator[tuple[Value, Value | None]]:
        """Cover a range by vectors. A `for` over this emits its body twice: for whole vectors, and a masked tail."""
        whole = stop - (stop - start) % lanes
        with self.loop(start, whole, lanes) as at:
            yield at, None
        with self.when(whole < stop):
            yield whole, self.first(stop - whole, lanes)

    @contextmanager
    def overlapping(self, stop: Value, lanes: int) -> Iterator[Value]:
        """Cover at least `lanes` positions by whole vectors, of which the last may redo some of the one before."""
        with self.loop(0, stop, lanes) as at:
            yield self.min(at, stop - lanes)

    def call(self, function: Value, words: Pointer, *arguments: Any) -> None:
        """Call the kernel at the address `function`."""
        values = [
            x.address if isinstance(x, Pointer) else x if isinstance(x, Value) else self.index(x) for x in arguments
        ]
        self.do("call", function, words.address, self.bases.address, *values)

    @contextmanager
    def flushing_subnormals(self, element: str = F32) -> Iterator[None]:
        """Trained weights hold many subnormal numbers, on which some processors slow down a hundredfold."""
        if element == F64:  # which is chosen for its range and digits
            yield
            return
        before = self.emit("float_mode", INDEX)
        self.do("set_float_mode", before | (0x8040 if self.target.is_x86 else 1 << 24))
        yield
        self.do("set_float_mode", before)
