"""What a thread computes that vectors do not, or in another way: a GPU's own functions, and loops that vary."""

from __future__ import annotations

from yuloh.compiler import formulas
from yuloh.compiler.formulas import Formula, Formulas, builtin
from yuloh.compiler.kernels.functions import sigmoid
from yuloh.compiler.loop_ir import BOOL, F32, F64, I8, I16, I32, I64, U8, Value
from yuloh.compiler.terms import Operator
from yuloh.core.dtypes import BY_LABEL, DType
from yuloh.ops import elementwise as ew
from yuloh.ops import math as functions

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

# C has each under the op's name.
_FUNCTIONS = (
    *(ew.exp, ew.expm1, ew.log, ew.log1p, ew.sin, ew.cos, ew.tanh, ew.erf),
    *(functions.log2, functions.log10, functions.tan, functions.sinh, functions.cosh, functions.lgamma),
    *(functions.asin, functions.acos, functions.atan, functions.asinh, functions.acosh, functions.atanh),
    *(functions.atan2, functions.hypot),
)
# Their results need no rounding to a narrow float.
UNROUNDED = {ew.where, ew.maximum, ew.minimum, ew.negative, ew.abs, ew.sign, ew.floor, ew.ceil, ew.trunc, ew.rint}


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


_ANY: dict[Operator, Formula] = {
    ew.floor_divide: lambda x, y: _divided(x, y)[0],
    ew.remainder: lambda x, y: _divided(x, y)[1],
    ew.elementwise_pow: _power,
}
FORMULAS = Formulas(
    frozenset(BY_LABEL[label] for label in COMPUTED),
    {
        **formulas.FLOATS,
        **_ANY,
        **{op: builtin(op.name) for op in _FUNCTIONS},
        ew.sigmoid: lambda x: sigmoid(x, builtin("exp")),
    },
    {**formulas.INTEGERS, **_ANY},
)
