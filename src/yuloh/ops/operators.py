"""Python's operators on tensors, so that gradients and composites read like formulas."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from yuloh.core.call import CALLS
from yuloh.core.dtypes import DType, float16, float32, int8, int16, int32, int64, uint8, uint32
from yuloh.core.op import Op
from yuloh.core.sizes import Sym
from yuloh.core.state import STATE
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.matmul import matmul

_OPERANDS = (float, int, complex, np.number, np.bool_, np.ndarray, Sym, list, tuple, Tensor)

_recent: Callable[[Any], Any] = CALLS.recent

_ARITHMETIC = {
    "add": ew.add,
    "sub": ew.subtract,
    "mul": ew.multiply,
    "truediv": ew.divide,
    "floordiv": ew.floor_divide,
    "mod": ew.remainder,
    "pow": ew.elementwise_pow,
    "and": ew.bitwise_and,
    "or": ew.bitwise_or,
    "xor": ew.bitwise_xor,
}
_COMPARISONS = {
    "eq": ew.equal,
    "ne": ew.not_equal,
    "lt": ew.less_than,
    "le": ew.less_equal,
    "gt": ew.greater_than,
    "ge": ew.greater_equal,
}


# The types that everyday numbers do not fit, each with the one in which a tensor meets such a number.
_WIDER = {float16: float32} | dict.fromkeys((uint8, int8, int16, uint32, int32), int64)


def _fits(number: Any, dtype: DType) -> bool:
    if dtype is float16:
        is_real = isinstance(number, (float, int, np.floating, np.integer))
        return not is_real or number == 0 or 2.0**-14 <= abs(float(number)) <= 65504
    if not isinstance(number, (int, np.integer)):
        return True
    count = 1 << 8 * dtype.itemsize
    return 0 <= int(number) + (count // 2 if dtype.kind == "i" else 0) < count


def with_number(call: Callable[[Any, Any], Tensor], x: Tensor, y: Any) -> Tensor:
    """`call(x, y)`, where `y` may be a number that the type of `x` would wrap around, or round to infinity or 0."""
    dtype = x._spec.dtype
    if dtype not in _WIDER or _fits(y, dtype):
        return call(x, y)
    out = call(ew.to(x, _WIDER[dtype]), y)
    return ew.to(out, dtype) if out.dtype is _WIDER[dtype] else out


def _forward(op: Op) -> Callable[[Tensor, Any], Any]:
    call = op.__call__

    def operator(x: Tensor, y: Any) -> Any:
        if isinstance(y, Tensor):  # the key of `Op.prepared`, without the loop
            found = _recent((op, STATE.mode, x._spec, x._storage.place, y._spec, y._storage.place))
            return call(x, y) if found is None else found.run(x, y)
        if not isinstance(y, _OPERANDS):
            return NotImplemented
        if x._spec.dtype in _WIDER:
            return with_number(call, x, y)
        found = _recent((op, STATE.mode, x._spec, x._storage.place, type(y)))
        return call(x, y) if found is None else found.run(x, y)

    return operator


def _reflected(op: Op) -> Callable[[Tensor, Any], Any]:
    call = op.__call__

    def operator(x: Tensor, y: Any) -> Any:
        if not isinstance(y, _OPERANDS):
            return NotImplemented
        return with_number(lambda x, y: call(y, x), x, y) if x._spec.dtype in _WIDER else call(y, x)

    return operator


def _power(x: Tensor, y: Any) -> Any:
    if isinstance(y, (int, float)) and x.dtype.is_inexact:
        return ew.pow(x, y=float(y))
    return with_number(ew.elementwise_pow, x, y) if isinstance(y, _OPERANDS) else NotImplemented


def _install() -> None:
    methods: dict[str, Callable[..., Any]] = {name: _forward(op) for name, op in (_ARITHMETIC | _COMPARISONS).items()}
    methods |= {f"r{name}": _reflected(op) for name, op in _ARITHMETIC.items()}
    methods |= {
        "pow": _power,
        "neg": lambda x: ew.negative(x),
        "abs": lambda x: ew.abs(x),
        "invert": lambda x: ew.bitwise_not(x),
        "matmul": lambda x, y: matmul(x, y, transpose_x=False, transpose_y=False),
        "rmatmul": lambda x, y: matmul(y, x, transpose_x=False, transpose_y=False),
    }
    for name, method in methods.items():
        setattr(Tensor, f"__{name}__", method)


_install()
