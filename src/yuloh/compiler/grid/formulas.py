"""What each elementwise primitive does in one thread. Those that the CPU's kernels have are the same functions."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from yuloh.compiler.kernels import functions, pointwise
from yuloh.compiler.loop_ir import BOOL, F32, F64, I8, I16, I32, I64, U8, Value
from yuloh.core.dtypes import DType

QUAD = "quad"  # sixteen bytes that are only moved

# The element in which each data type is computed.
COMPUTED = {
    "bool": BOOL,
    "uint8": U8,
    "int8": I8,
    "int16": I16,
    "int32": I32,
    "int64": I64,
    "float16": F32,
    "bfloat16": F32,
    "float32": F32,
    "float64": F64,
}
_BITS = {1: I8, 2: I16, 4: I32, 8: I64, 16: QUAD}
_WIDTHS = {U8: 8, I8: 8, I16: 16, I32: 32, I64: 64}

_FUNCTIONS = """exp expm1 log log1p log2 log10 sin cos tan tanh sinh cosh asin acos atan asinh acosh atanh erf lgamma
    atan2 hypot""".split()
# Their results need no rounding to a narrow float.
EXACT = {"where", "maximum", "minimum", "negative", "abs", "sign", "floor", "ceil", "trunc", "rint"}


def element_of(dtype: DType) -> str:
    return COMPUTED.get(dtype.label) or _BITS[dtype.itemsize]


def _divided(x: Value, y: Value) -> tuple[Value, Value]:
    """The floored quotient and its remainder, as NumPy gives them."""
    k = x.kernel
    if x.type.is_float:
        rest = k.apply("fmod", x, y)
        whole = (x - rest) / y
    else:
        # The hardware may trap on a zero, or on the lowest integer over -1.
        is_flip = k.constant(False, BOOL) if x.type.element == U8 else y.eq(-1)
        divisor = k.select(y.eq(0) | is_flip, 1, y)
        whole, rest = k.select(is_flip, 0 - x, k.apply("div", x, divisor)), k.apply("rem", x, divisor)
    crossed = rest.ne(0) & ((rest < 0) ^ (y < 0))
    whole, rest = k.select(crossed, whole - 1, whole), k.select(crossed, rest + y, rest)
    if not x.type.is_float:
        return whole, rest
    whole = k.select(whole.eq(0), k.apply("copysign", 0, x / y), k.apply("floor", whole + 0.5))
    return k.select(y.eq(0), x / y, whole), k.select(rest.eq(0), k.apply("copysign", 0, y), rest)


def _power(x: Value, y: Value) -> Value:
    k = x.kernel
    if x.type.is_float:
        return k.apply("pow", x, y)
    total, base, left = k.variable(k.constant(1, x.type.element)), k.variable(x), k.variable(k.select(y < 0, y & 1, y))
    with k.forever():
        k.leave_if(left.get().eq(0))
        total.set(k.select((left.get() & 1).ne(0), total.get() * base.get(), total.get()))
        base.set(base.get() * base.get())
        left.set(left.get() >> 1)
    return k.select((y < 0) & k.max(x, 0 - x).ne(1), 0, total.get())


def _shift(move: Callable[[Value, Value], Value], past_the_end: Callable[[Value], Value]) -> Callable[..., Value]:
    def formula(x: Value, y: Value) -> Value:
        last = _WIDTHS[x.type.element] - 1
        return x.kernel.select((y >= 0) & (y <= last), move(x, y & last), past_the_end(x))

    return formula


def _scrambled(z: Value) -> Value:
    """The output function of SplitMix64."""
    k = z.kernel
    z = (z ^ k.apply("lshr", z, 30)) * (0xBF58476D1CE4E5B9 - (1 << 64))
    z = (z ^ k.apply("lshr", z, 27)) * (0x94D049BB133111EB - (1 << 64))
    return z ^ k.apply("lshr", z, 31)


def _draw(start: Value, position: Value) -> Value:
    """The number at `position` in the SplitMix64 sequence from `start`."""
    return _scrambled(start + (position + 1) * (0x9E3779B97F4A7C15 - (1 << 64)))


# For floats alone; for integers alone; for any type that is computed.
_FLOATS: dict[str, Callable[..., Value]] = {
    **{name: pointwise.builtin(name) for name in _FUNCTIONS},
    **{name: pointwise.FORMULAS[name][0] for name in "divide sqrt rsqrt floor ceil trunc rint isinf isfinite".split()},
    "sigmoid": lambda x: functions.sigmoid(x, pointwise.builtin("exp")),
    "signbit": lambda x: x.bits(I32 if x.type.element == F32 else I64) < 0,
}
_INTEGERS: dict[str, Callable[..., Value]] = {
    **dict.fromkeys(("floor", "ceil", "trunc", "rint"), lambda x: x),
    "isinf": lambda x: x.ne(x),
    "isfinite": lambda x: x.eq(x),
    "signbit": lambda x: x < 0,
    "left_shift": _shift(operator.lshift, lambda x: x & 0),
    "right_shift": _shift(operator.rshift, lambda x: 0 - (x < 0).to(x.type.element)),
    "quotient": operator.floordiv,
    "draw": _draw,
    "top_bits": lambda x, count: x.kernel.apply("lshr", x, 64 - count),
}
_ANY: dict[str, Callable[..., Value]] = {
    **{name: formula for name, (formula, elements) in pointwise.FORMULAS.items() if I32 in elements},
    **dict.fromkeys(("conj", "real"), lambda x: x),
    "abs": lambda x: x.kernel.apply("abs", x) if x.type.is_float else x.kernel.select(x < 0, 0 - x, x),
    "isnan": lambda x: x.ne(x),
    "floor_divide": lambda x, y: _divided(x, y)[0],
    "remainder": lambda x, y: _divided(x, y)[1],
    "elementwise_pow": _power,
}
NAMES = {*_FLOATS, *_INTEGERS, *_ANY}


def formula(name: str, is_float: bool) -> Callable[..., Value] | None:
    return (_FLOATS if is_float else _INTEGERS).get(name) or _ANY.get(name)


def takes(name: str, operands: Sequence[DType], result: DType) -> bool:
    if name in ("assign", "where"):
        return True
    computed = all(dtype.label in COMPUTED for dtype in (*operands, result))
    return computed and formula(name, operands[-1].is_floating_point) is not None
