"""What each elementwise primitive and reduction does to vectors, and for which data types."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from yuloh.compiler.kernels import functions, trigonometry
from yuloh.compiler.loop_ir import BF16, BOOL, F16, F32, F64, I8, I16, I32, I64, U8, Value
from yuloh.core import dtypes

ELEMENTS = {dtypes.float32: F32, dtypes.float64: F64, dtypes.int32: I32, dtypes.int64: I64, dtypes.bool_: BOOL}
ELEMENTS |= {dtypes.uint8: U8, dtypes.int8: I8, dtypes.bfloat16: BF16, dtypes.float16: F16}

_FLOATS = (F32, F64)
_NUMBERS = (*_FLOATS, I32, I64)
_ALL = (*_NUMBERS, BOOL)
_BITS = (I32, I64, BOOL)

Formula = Callable[..., Value]


def _keeping_nan(pick: Callable[..., Value]) -> Formula:
    """`Kernel.max` and `min` pass on a NaN only in their second operand."""

    def formula(x: Value, y: Value) -> Value:
        k = x.kernel
        return k.select(x.ne(x), x, pick(k, x, y)) if x.type.is_float else pick(k, x, y)

    return formula


def builtin(opcode: str) -> Formula:
    return lambda *operands: operands[0].kernel.apply(opcode, *operands)


def _abs(x: Value) -> Value:
    return x.kernel.apply("abs", x) if x.type.is_float else x.kernel.max(x, -x)


def _sign(x: Value) -> Value:
    k = x.kernel
    return k.select(x > 0, 1, k.select(x < 0, -1, k.select(x.eq(0), 0, x)))


maximum = _keeping_nan(lambda k, x, y: k.max(x, y))
minimum = _keeping_nan(lambda k, x, y: k.min(x, y))

# By op name: the formula, and the types of last operand that it takes. One that takes float32 takes the halves.
FORMULAS: dict[str, tuple[Formula, tuple[str, ...]]] = {
    "assign": (lambda x: x, (*_ALL, U8, I8)),
    "cast": (lambda x: x, (*_ALL, U8, I8)),  # every result is converted to its own type
    "add": (operator.add, _NUMBERS),
    "subtract": (operator.sub, _NUMBERS),
    "multiply": (operator.mul, _NUMBERS),
    "divide": (operator.truediv, _FLOATS),
    "negative": (operator.neg, _NUMBERS),
    "maximum": (maximum, _ALL),
    "minimum": (minimum, _ALL),
    # The same, where the first operand is known not to be NaN.
    "at_least": (lambda bound, x: x.kernel.max(bound, x), _ALL),
    "at_most": (lambda bound, x: x.kernel.min(bound, x), _ALL),
    "where": (lambda condition, x, y: x.kernel.select(condition, x, y), _ALL),
    "abs": (_abs, _NUMBERS),
    "sign": (_sign, _NUMBERS),
    **{name: (builtin(name), _FLOATS) for name in ("sqrt", "floor", "ceil", "trunc", "rint")},
    "rsqrt": (lambda x: 1.0 / x.kernel.apply("sqrt", x), _FLOATS),
    **{name: (getattr(functions, name), (F32,)) for name in ("exp", "log", "tanh", "sigmoid", "erf")},
    **{name: (getattr(trigonometry, name), (F32,)) for name in ("sin", "cos")},
    "equal": (Value.eq, _ALL),
    "not_equal": (Value.ne, _ALL),
    "less_than": (operator.lt, _ALL),
    "less_equal": (operator.le, _ALL),
    "greater_than": (operator.gt, _ALL),
    "greater_equal": (operator.ge, _ALL),
    "isnan": (lambda x: x.ne(x), _FLOATS),
    "isinf": (lambda x: _abs(x).eq(math.inf), _FLOATS),
    "isfinite": (lambda x: _abs(x) < math.inf, _FLOATS),
    "logical_and": (lambda x, y: x.to(BOOL) & y.to(BOOL), _ALL),
    "logical_or": (lambda x, y: x.to(BOOL) | y.to(BOOL), _ALL),
    "logical_xor": (lambda x, y: x.to(BOOL) ^ y.to(BOOL), _ALL),
    "logical_not": (lambda x: ~x.to(BOOL), _ALL),
    "bitwise_and": (operator.and_, _BITS),
    "bitwise_or": (operator.or_, _BITS),
    "bitwise_xor": (operator.xor, _BITS),
    "bitwise_not": (operator.invert, _BITS),
}

# These compute nothing, so they take half types as they are.
MOVES = ("assign", "cast", "where")

# Worth a trip through memory, rather than computing twice.
COSTLY = ("exp", "log", "tanh", "sigmoid", "erf", "sin", "cos")

REDUCTIONS: dict[str, Callable[[Value, Value], Value]] = {
    "sum": operator.add,
    "prod": operator.mul,
    "max": maximum,
    "min": minimum,
    "any": operator.or_,
    "all": operator.and_,
}


_LIMITS = {BOOL: (0, 1), U8: (0, 255)} | {
    element: (-(1 << bits - 1), (1 << bits - 1) - 1) for element, bits in ((I8, 8), (I16, 16), (I32, 32), (I64, 64))
}


def identity(reduction: str, element: str) -> Any:
    if reduction not in ("max", "min"):
        return int(reduction in ("prod", "all"))
    return _LIMITS.get(element, (-math.inf, math.inf))[reduction == "min"]
