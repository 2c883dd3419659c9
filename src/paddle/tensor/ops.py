"""Elementwise functions that are one op each. Integers become float32 wherever the result is not whole."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paddle.base.arguments import Name, api, in_place, named, require_tensor, write_to
from yuloh.core.op import Op
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import math as functions


def unary(op: Callable[[Tensor], Tensor], doc: str, label: str = "") -> Any:
    """The public form of an op on one tensor, named after it unless `label` is given."""
    label, call = (label or op.name, op.__call__) if isinstance(op, Op) else (label, op)

    def function(x: Tensor, name: Name = None, *, out: Tensor | None = None) -> Tensor:
        if not isinstance(x, Tensor):
            require_tensor(label, "x", x)
        return call(x) if out is None else write_to(out, call(x))

    return api(named(function, label, doc))


def binary(op: Callable[[Tensor, Any], Tensor], doc: str, label: str = "") -> Any:
    """The public form of an op on two operands that broadcast, of which the second may be a number."""
    label, call = (label or op.name, op.__call__) if isinstance(op, Op) else (label, op)

    def function(x: Tensor, y: Any, name: Name = None, *, out: Tensor | None = None) -> Tensor:
        if not isinstance(x, Tensor):
            require_tensor(label, "x", x)
        return call(x, y) if out is None else write_to(out, call(x, y))

    return api(named(function, label, doc))


abs = unary(ew.abs, "The magnitude, which is real for a complex number too.")
acos = unary(functions.acos, "The inverse cosine, in radians.")
acosh = unary(functions.acosh, "The inverse hyperbolic cosine.")
asin = unary(functions.asin, "The inverse sine, in radians.")
asinh = unary(functions.asinh, "The inverse hyperbolic sine.")
atan = unary(functions.atan, "The inverse tangent, in radians.")
atanh = unary(functions.atanh, "The inverse hyperbolic tangent.")
ceil = unary(ew.ceil, "Round up.")
cos = unary(ew.cos, "The cosine of radians.")
cosh = unary(functions.cosh, "The hyperbolic cosine.")
erf = unary(ew.erf, "The error function.")
exp = unary(ew.exp, "e to the power of `x`.")
expm1 = unary(ew.expm1, "`exp(x) - 1`, accurate near 0.")
floor = unary(ew.floor, "Round down.")
reciprocal = unary(functions.reciprocal, "`1 / x`.")
rsqrt = unary(ew.rsqrt, "`1 / sqrt(x)`.")
sigmoid = unary(ew.sigmoid, "`1 / (1 + exp(-x))`.")
sin = unary(ew.sin, "The sine of radians.")
sinh = unary(functions.sinh, "The hyperbolic sine.")
sqrt = unary(ew.sqrt, "The square root.")
square = unary(functions.square, "`x * x`.")
tan = unary(functions.tan, "The tangent of radians.")


@api
def round(x: Tensor, decimals: int = 0, name: Name = None, *, out: Tensor | None = None) -> Tensor:
    """Round to `decimals` places, and halves to the even neighbour.

    >>> paddle.round(paddle.to_tensor([0.5, 1.5, 2.6])).tolist()
    [0.0, 2.0, 3.0]
    """
    return write_to(out, functions.round(x, decimals=decimals))


abs_ = in_place(abs)
acos_ = in_place(acos)
acosh_ = in_place(acosh)
asin_ = in_place(asin)
asinh_ = in_place(asinh)
atan_ = in_place(atan)
atanh_ = in_place(atanh)
ceil_ = in_place(ceil)
cos_ = in_place(cos)
cosh_ = in_place(cosh)
erf_ = in_place(erf)
exp_ = in_place(exp)
expm1_ = in_place(expm1)
floor_ = in_place(floor)
reciprocal_ = in_place(reciprocal)
round_ = in_place(round)
rsqrt_ = in_place(rsqrt)
sigmoid_ = in_place(sigmoid)
sin_ = in_place(sin)
sinh_ = in_place(sinh)
sqrt_ = in_place(sqrt)
square_ = in_place(square)
tan_ = in_place(tan)
