"""What each elementwise primitive does in the loop IR, to vectors or in a thread. A target adds its own functions."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from yuloh.compiler import terms
from yuloh.compiler.loop_ir import BF16, BOOL, BYTES, F16, F32, F64, I8, I16, I32, I64, U8, Value
from yuloh.compiler.terms import Operator, Term
from yuloh.core import dtypes, random
from yuloh.core.dtypes import DType
from yuloh.core.kinds import Elementwise, Reduction
from yuloh.core.op import Op
from yuloh.core.spec import Spec
from yuloh.graph.builder import trace
from yuloh.graph.ir import Graph
from yuloh.ops import elementwise as ew
from yuloh.ops import math as functions
from yuloh.ops.creation import full

# The types that the CPU's kernels keep in memory.
ELEMENTS = {dtypes.float32: F32, dtypes.float64: F64, dtypes.int32: I32, dtypes.int64: I64, dtypes.bool_: BOOL}
ELEMENTS |= {dtypes.uint8: U8, dtypes.int8: I8, dtypes.bfloat16: BF16, dtypes.float16: F16}

Formula = Callable[..., Value]


@dataclass(frozen=True)
class Formulas:
    """A target's arithmetic: the types that it has any for, and each operator's code, by the kind of last operand."""

    types: frozenset[DType]
    floats: Mapping[Operator, Formula]
    integers: Mapping[Operator, Formula]

    def of(self, op: Operator, is_float: bool) -> Formula:
        return (self.floats if is_float else self.integers)[op]

    def apply(self, op: Op, operands: Sequence[Term], result: DType, attrs: dict[str, Any]) -> Term | None:
        """The term for a call of an elementwise primitive: the op itself, or its formula; or None if neither serves."""
        if op.kind.copies:
            return operands[0] if op is ew.assign else Term(op, result, tuple(operands))
        if result not in self.types or not self.types.issuperset([x.dtype for x in operands]):
            return None
        if op in (ew.conj, functions.real):
            return operands[0]
        if op in (self.floats if operands[-1].dtype.is_floating_point else self.integers):
            return Term(op, result, tuple(operands))
        if not isinstance(op.kind, Elementwise) or op.kind.formula is None:
            return None
        wide = [x.to(dtypes.accumulation_dtype(x.dtype)) for x in operands]
        graph = _traced(op.kind.formula, tuple([x.dtype for x in wide]), tuple(attrs.items()))
        found = dict(zip(graph.inputs, wide))
        for node in graph.nodes:
            dtype, given = node.specs[0].dtype, [found[var] for var in node.inputs]
            assert node.op is full or node.op.elementwise, f"the formula of {op} calls {node.op}"
            term = self.apply(node.op, given, dtype, node.attrs) if given else terms.number(node.attrs["value"], dtype)
            if term is None:
                return None
            found[node.outputs[0]] = term
        return found[graph.outputs[0]].to(result)

    def takes(self, op: Op, operands: Sequence[DType], result: DType, attrs: dict[str, Any]) -> bool:
        return self.apply(op, [terms.number(0, dtype) for dtype in operands], result, attrs) is not None

    def combiner(self, reduction: Op, is_float: bool) -> Formula:
        assert isinstance(reduction.kind, Reduction)
        return self.of(reduction.kind.combine, is_float)


@functools.lru_cache(maxsize=256)
def _traced(formula: Callable[..., Any], types: tuple[DType, ...], attrs: tuple[tuple[str, Any], ...]) -> Graph:
    return trace(functools.partial(formula, **dict(attrs)), [Spec((), dtype) for dtype in types], lambda op: True)


_LIMITS = {BOOL: (0, 1), U8: (0, 255)} | {
    element: (-(1 << bits - 1), (1 << bits - 1) - 1) for element, bits in ((I8, 8), (I16, 16), (I32, 32), (I64, 64))
}


def identity(reduction: Op, element: str) -> float:
    assert isinstance(reduction.kind, Reduction)
    value = reduction.kind.identity
    return _LIMITS[element][value > 0] if math.isinf(value) and element in _LIMITS else value


def builtin(opcode: str) -> Formula:
    return lambda *operands: operands[0].kernel.apply(opcode, *operands)


def _keeping_nan(pick: Formula) -> Formula:
    """`Kernel.max` and `min` pass on a NaN only in their second operand."""
    return lambda x, y: x.kernel.select(x.ne(x), x, pick(x, y)) if x.type.is_float else pick(x, y)


def _same(x: Value) -> Value:
    return x


def _orders_zeros(x: Value) -> bool:
    """Arm's instructions, which NumPy uses there, put -0 below 0. Those of x86 give the second of equal numbers."""
    return x.type.is_float and x.kernel.target is not None and not x.kernel.target.is_x86


def _larger(x: Value, y: Value) -> Value:
    return x.kernel.apply("maximum", x, y) if _orders_zeros(x) else x.kernel.max(x, y)


def _smaller(x: Value, y: Value) -> Value:
    return x.kernel.apply("minimum", x, y) if _orders_zeros(x) else x.kernel.min(x, y)


def _sign(x: Value) -> Value:
    k = x.kernel
    return k.select(x > 0, 1, k.select(x < 0, -1, k.select(x.eq(0), 0, x)))


def _shift(move: Formula, past_the_end: Formula) -> Formula:
    def formula(x: Value, y: Value) -> Value:
        last = 8 * BYTES[x.type.element] - 1
        return x.kernel.select((y >= 0) & (y <= last), move(x, y & last), past_the_end(x))

    return formula


def _signed(number: int, bits: int) -> int:
    return number - (number >> bits - 1 << bits)


def _draw(start: Value, position: Value) -> Value:
    k, z = start.kernel, start + (position + 1) * _signed(random.DRAW_STEP, 64)
    for shift, factor in random.DRAW_ROUNDS:
        z = (z ^ k.apply("lshr", z, shift)) * _signed(factor, 64)
    return z


def _scramble(z: Value, key: Value) -> Value:
    for number, (shift, factor) in enumerate(random.SCRAMBLE_ROUNDS):
        z = z ^ z.kernel.apply("lshr", z, shift)
        z = (z + key if number == 1 else z) * _signed(factor, 32)
    return z


maximum, minimum = _keeping_nan(_larger), _keeping_nan(_smaller)

_ANY: dict[Operator, Formula] = {
    ew.cast: _same,  # every result is converted to its own type
    ew.where: lambda condition, x, y: x.kernel.select(condition, x, y),
    ew.add: lambda x, y: x | y if x.type.element == BOOL else x + y,
    ew.subtract: operator.sub,
    ew.multiply: operator.mul,
    ew.negative: operator.neg,
    ew.sign: _sign,
    ew.maximum: maximum,
    ew.minimum: minimum,
    terms.AT_LEAST: _larger,
    terms.AT_MOST: _smaller,
    ew.equal: Value.eq,
    ew.not_equal: Value.ne,
    ew.less_than: operator.lt,
    ew.less_equal: operator.le,
    ew.greater_than: operator.gt,
    ew.greater_equal: operator.ge,
    ew.isnan: lambda x: x.ne(x),
    ew.logical_and: lambda x, y: x.to(BOOL) & y.to(BOOL),
    ew.logical_or: lambda x, y: x.to(BOOL) | y.to(BOOL),
    ew.logical_xor: lambda x, y: x.to(BOOL) ^ y.to(BOOL),
    ew.logical_not: lambda x: ~x.to(BOOL),
}
FLOATS: dict[Operator, Formula] = {
    **_ANY,
    ew.divide: operator.truediv,
    **{op: builtin(op.name) for op in (ew.abs, ew.sqrt, ew.floor, ew.ceil, ew.trunc, ew.rint)},
    ew.isinf: lambda x: x.kernel.apply("abs", x).eq(math.inf),
    ew.isfinite: lambda x: x.kernel.apply("abs", x) < math.inf,
    functions.signbit: lambda x: x.bits(I32 if x.type.element == F32 else I64) < 0,
}
INTEGERS: dict[Operator, Formula] = {
    **_ANY,
    **dict.fromkeys((ew.floor, ew.ceil, ew.trunc, ew.rint), _same),
    ew.abs: lambda x: x.kernel.select(x < 0, 0 - x, x),
    ew.isinf: lambda x: x.ne(x),
    ew.isfinite: lambda x: x.eq(x),
    functions.signbit: lambda x: x < 0,
    ew.bitwise_and: operator.and_,
    ew.bitwise_or: operator.or_,
    ew.bitwise_xor: operator.xor,
    ew.bitwise_not: operator.invert,
    functions.left_shift: _shift(operator.lshift, lambda x: x & 0),
    functions.right_shift: _shift(operator.rshift, lambda x: 0 - (x < 0).to(x.type.element)),
    terms.QUOTIENT: operator.floordiv,
    terms.TOP_BITS: lambda x, count: x.kernel.apply("lshr", x, 64 - count),
    terms.DRAW: _draw,
    terms.SCRAMBLE: _scramble,
}
