"""Elementwise functions that are one op each. Integers become float32 wherever the result is not whole."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paddle.base.arguments import Name, api, in_place, named, require_tensor, with_example, write_to
from yuloh.core.lookup import looked_up
from yuloh.core.op import Op
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import math as functions
from yuloh.ops.operators import with_number


def unary(op: Callable[[Tensor], Tensor], doc: str, example: str, label: str = "") -> Any:
    """The public form of an op on one tensor, named after it unless `label` is given."""
    label, call = (label or op.name, op.__call__) if isinstance(op, Op) else (label, op)

    def function(x: Tensor, name: Name = None, *, out: Tensor | None = None) -> Tensor:
        if not isinstance(x, Tensor):
            require_tensor(label, "x", x)
        return call(x) if out is None else write_to(out, call(x))

    return looked_up(api(named(function, label, with_example(doc, label, example))))


def binary(op: Callable[[Tensor, Any], Tensor], doc: str, example: str, label: str = "") -> Any:
    """The public form of an op on two operands that broadcast, of which the second may be a number."""
    label, call = (label or op.name, op.__call__) if isinstance(op, Op) else (label, op)

    def function(x: Tensor, y: Any, name: Name = None, *, out: Tensor | None = None) -> Tensor:
        if not isinstance(x, Tensor):
            require_tensor(label, "x", x)
        result = with_number(call, x, y)
        return result if out is None else write_to(out, result)

    return api(named(function, label, with_example(doc, label, example)))


abs = unary(ew.abs, "The magnitude, which is real for a complex number too.", "[-3.0, 2.0] -> [3.0, 2.0]")
acos = unary(functions.acos, "The inverse cosine, in radians.", "[0.5] -> [1.047...]")
acosh = unary(functions.acosh, "The inverse hyperbolic cosine.", "[3.0] -> [1.762...]")
asin = unary(functions.asin, "The inverse sine, in radians.", "[0.5] -> [0.523...]")
asinh = unary(functions.asinh, "The inverse hyperbolic sine.", "[0.0, 1.0] -> [0.0, 0.881...]")
atan = unary(functions.atan, "The inverse tangent, in radians.", "[0.0, 1.0] -> [0.0, 0.785...]")
atanh = unary(functions.atanh, "The inverse hyperbolic tangent.", "[0.5] -> [0.549...]")
ceil = unary(ew.ceil, "Round up.", "[-1.5, 2.25] -> [-1.0, 3.0]")
cos = unary(ew.cos, "The cosine of radians.", "[0.0, 1.0] -> [1.0, 0.540...]")
cosh = unary(functions.cosh, "The hyperbolic cosine.", "[0.0, 1.0] -> [1.0, 1.543...]")
erf = unary(ew.erf, "The error function.", "[0.0, 1.0] -> [0.0, 0.842...]")
exp = unary(ew.exp, "e to the power of `x`.", "[0.0, 1.0] -> [1.0, 2.718...]")
expm1 = unary(ew.expm1, "`exp(x) - 1`, accurate near 0.", "[0.0, 1.0] -> [0.0, 1.718...]")
floor = unary(ew.floor, "Round down.", "[-1.5, 2.25] -> [-2.0, 2.0]")
reciprocal = unary(functions.reciprocal, "`1 / x`.", "[4.0] -> [0.25]")
rsqrt = unary(ew.rsqrt, "`1 / sqrt(x)`.", "[4.0] -> [0.5]")
sigmoid = unary(ew.sigmoid, "`1 / (1 + exp(-x))`.", "[0.0, 1.0] -> [0.5, 0.731...]")
sin = unary(ew.sin, "The sine of radians.", "[0.0, 1.0] -> [0.0, 0.841...]")
sinh = unary(functions.sinh, "The hyperbolic sine.", "[0.0, 1.0] -> [0.0, 1.175...]")
sqrt = unary(ew.sqrt, "The square root.", "[4.0] -> [2.0]")
square = unary(functions.square, "`x * x`.", "[-3.0, 2.0] -> [9.0, 4.0]")
tan = unary(functions.tan, "The tangent of radians.", "[0.0, 1.0] -> [0.0, 1.557...]")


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
