"""OpenCL C for the three kinds of kernel. Sizes and strides are arguments, so one serves every shape of a rank."""

from __future__ import annotations

from collections.abc import Sequence

from yuloh.core.dtypes import DType

C_TYPES = {
    "bool": "uchar",
    "uint8": "uchar",
    "int8": "char",
    "int16": "short",
    "int32": "int",
    "int64": "long",
    "float16": "half",
    "bfloat16": "ushort",
    "float32": "float",
    "float64": "double",
}

_FUNCTIONS = "exp expm1 log log1p log2 log10 sqrt rsqrt sin cos tan tanh sinh cosh asin acos atan erf"
_OPERATORS = {
    "subtract": "-",
    "divide": "/",
    "equal": "==",
    "not_equal": "!=",
    "less_than": "<",
    "less_equal": "<=",
    "greater_than": ">",
    "greater_equal": ">=",
    "logical_and": "&&",
    "logical_or": "||",
    "bitwise_and": "&",
    "bitwise_or": "|",
    "bitwise_xor": "^",
    "add": "+",
    "multiply": "*",
}
# Formulas in the operands x0, x1, ...: for every type, and for floats alone.
FORMULAS = {
    **{name: f"x0 {symbol} x1" for name, symbol in _OPERATORS.items()},
    **dict.fromkeys(("assign", "detach", "cast", "expand", "conj"), "x0"),
    "negative": "-x0",
    "logical_not": "!x0",
    "logical_xor": "!x0 != !x1",
    "maximum": "x0 > x1 || x0 != x0 ? x0 : x1",
    "minimum": "x0 < x1 || x0 != x0 ? x0 : x1",
    "where": "x0 ? x1 : x2",
    "abs": "x0 <= 0 ? 0 - x0 : x0",
    "sign": "x0 != x0 ? x0 : (x0 > 0) - (x0 < 0)",
}
FLOAT_FORMULAS = {
    **{name: f"{name}(x0)" for name in f"{_FUNCTIONS} floor ceil rint trunc isnan isinf isfinite".split()},
    "sigmoid": "1 / (1 + exp(-x0))",
    "elementwise_pow": "pow(x0, x1)",
}
# For each reduction: where it starts, and how it takes in an element.
REDUCTIONS = {
    "sum": ("0", "total + x0"),
    "prod": ("1", "total * x0"),
    "max": ("first", "total > x0 || total != total ? total : x0"),
    "min": ("first", "total < x0 || total != total ? total : x0"),
    "any": ("0", "total || x0"),
    "all": ("1", "total && x0"),
    "gemm": ("0", "total + x0 * x1"),
}

_PRELUDE = """
#pragma OPENCL FP_CONTRACT OFF
ushort to_bfloat(float x) { uint bits = as_uint(x); return x != x ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16; }
"""


def _computed_as(dtype: DType) -> str:
    return "float" if dtype.is_narrow else C_TYPES[dtype.label]


def _load(k: int, dtype: DType, at: str) -> str:
    narrow = {"float16": f"vload_half({at}, p{k})", "bfloat16": f"as_float((uint)p{k}[{at}] << 16)"}
    return narrow.get(dtype.label, f"p{k}[{at}]")


def _store(k: int, dtype: DType, value: str) -> str:
    if dtype.label == "float16":
        return f"vstore_half((float)({value}), at{k}, p{k});"
    return f"p{k}[at{k}] = " + {"bfloat16": "to_bfloat({});", "bool": "({}) != 0;"}.get(dtype.label, "{};").format(
        value
    )


def _walk(counter: str, axes: range, positions: Sequence[str]) -> list[str]:
    """Split a row-major `counter` over `axes`, and advance each array's position by its strides."""
    lines = []
    for axis in reversed(axes):
        lines.append(f"step = {counter} % n{axis}; {counter} /= n{axis};")
        lines += [f"{position} += step * s{k}_{axis};" for k, position in enumerate(positions)]
    return lines


def kernel(formula: str, start: str | None, dtypes: Sequence[DType], outer: int, inner: int) -> str:
    """One work item for each element of the last array, over `outer` axes. With a `start`, it reduces `inner` more.

    The arguments are the sizes, and then for each array its buffer, its offset and its strides.
    """
    ndim, last = outer + inner, len(dtypes) - 1
    arguments = [f"long n{axis}" for axis in range(ndim)]
    for k, dtype in enumerate(dtypes):
        arguments += [f"global {C_TYPES[dtype.label]} *p{k}", f"long at{k}", *[f"long s{k}_{i}" for i in range(ndim)]]
    lines = ["long step, item = get_global_id(0);", *_walk("item", range(outer), [f"at{k}" for k in range(last + 1)])]

    def loads(position: str) -> list[str]:
        return [f"{_computed_as(dtypes[k])} x{k} = {_load(k, dtypes[k], f'{position}{k}')};" for k in range(last)]

    if start is None:
        lines += [*loads("at"), _store(last, dtypes[last], formula)]
    else:
        count = " * ".join(["1", *[f"n{axis}" for axis in range(outer, ndim)]])
        kind = _computed_as(dtypes[last])
        # Kahan's correction keeps a long sum of floats from drifting.
        corrected = formula == REDUCTIONS["sum"][1] and dtypes[last].is_floating_point
        update = f"{kind} part = x0 - lost, next = total + part; lost = isfinite(next) ? next - total - part : 0;"
        lines += [
            f"{kind} lost = 0, total = {_load(0, dtypes[0], 'at0') if start == 'first' else start};",
            f"for (long i = 0; i < {count}; i++) {{",
            "long rest = i" + "".join(f", in{k} = at{k}" for k in range(last)) + ";",
            *_walk("rest", range(outer, ndim), [f"in{k}" for k in range(last)]),
            *loads("in"),
            f"{update} total = next; }}" if corrected else f"total = {formula}; }}",
            _store(last, dtypes[last], "total"),
        ]
    return "\n".join([_PRELUDE, f"kernel void run({', '.join(arguments)}) {{", *lines, "}"])
