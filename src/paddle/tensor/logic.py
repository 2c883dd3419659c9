"""Comparisons, and logical and bitwise operations."""

from __future__ import annotations

from typing import Any

from paddle.base.arguments import (
    Name,
    api,
    export,
    in_place,
    named,
    require_bool,
    require_tensor,
    with_example,
    write_to,
)
from paddle.tensor.ops import binary, unary
from yuloh.core import dtypes
from yuloh.core.errors import DTypeError
from yuloh.core.op import Op
from yuloh.core.promotion import number_dtype
from yuloh.core.sizes import provably_unequal
from yuloh.core.tensor import Tensor
from yuloh.graph.tensor_array import TensorArray
from yuloh.ops import creation, reduce
from yuloh.ops import elementwise as ew

equal = binary(ew.equal, "`x == y`.", "[1, 2, 3], [2] -> [False, True, False]")
not_equal = binary(ew.not_equal, "`x != y`.", "[1, 2, 3], [2] -> [True, False, True]")
less_than = binary(ew.less_than, "`x < y`.", "[1, 2, 3], [2] -> [True, False, False]")
less_equal = binary(ew.less_equal, "`x <= y`.", "[1, 2, 3], [2] -> [True, True, False]")
greater_than = binary(ew.greater_than, "`x > y`.", "[1, 2, 3], [2] -> [False, False, True]")
greater_equal = binary(ew.greater_equal, "`x >= y`.", "[1, 2, 3], [2] -> [False, True, True]")
logical_and = binary(ew.logical_and, "Whether both are not zero.", "[True, False], [True] -> [True, False]")
logical_or = binary(ew.logical_or, "Whether either is not zero.", "[True, False], [True] -> [True, True]")
logical_xor = binary(ew.logical_xor, "Whether exactly one is not zero.", "[True, False], [True] -> [False, True]")
logical_not = unary(ew.logical_not, "Whether each element is zero.", "[0, 5] -> [True, False]")


def _bitwise(op: Op, symbol: str, example: str) -> Any:
    def function(x: Tensor, y: Tensor, out: Tensor | None = None, name: Name = None) -> Tensor:
        return write_to(out, op(x, y))

    return api(named(function, op.name, with_example(f"`x {symbol} y`, for integers and bools.", op.name, example)))


bitwise_and = _bitwise(ew.bitwise_and, "&", "[12], [10] -> [8]")
bitwise_or = _bitwise(ew.bitwise_or, "|", "[12], [10] -> [14]")
bitwise_xor = _bitwise(ew.bitwise_xor, "^", "[12], [10] -> [6]")


@api
def bitwise_not(x: Tensor, out: Tensor | None = None, name: Name = None) -> Tensor:
    """`~x`, for integers and bools.

    >>> paddle.bitwise_not(paddle.to_tensor([0, 5])).tolist()
    [-1, -6]
    """
    return write_to(out, ew.bitwise_not(x))


def _is_one_number(value: Any) -> bool:
    if isinstance(value, bool):  # `equal_nan`, given in a tolerance's place
        return False
    return number_dtype(value) is not None or getattr(getattr(value, "spec", value), "size", 0) == 1


@api
def isclose(
    x: Tensor, y: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False, name: Name = None
) -> Tensor:
    """Whether `abs(x - y) <= atol + rtol * abs(y)`. An infinity is close only to itself.

    >>> paddle.isclose(paddle.to_tensor([1.0, 2.0]), paddle.to_tensor([1.0, 2.1])).tolist()
    [True, False]
    """
    require_tensor("isclose", "x", x)
    require_tensor("isclose", "y", y)
    if any(not _is_one_number(tolerance) for tolerance in (rtol, atol)):
        raise DTypeError(f"isclose: rtol and atol must be numbers, not {rtol!r} and {atol!r}")
    require_bool("isclose", "equal_nan", equal_nan)
    x, y = (ew.to(z, dtypes.complex128 if z.dtype.is_complex else dtypes.float64) for z in (x, y))
    close = ew.equal(x, y) | (ew.isfinite(y) & (ew.abs(x - y) <= atol + ew.abs(y) * rtol))
    return close | (ew.isnan(x) & ew.isnan(y)) if equal_nan else close


def _all(x: Tensor) -> Tensor:
    return reduce.all_(x, axis=tuple(range(x.ndim)), keepdim=False)


@api
def allclose(
    x: Tensor, y: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False, name: Name = None
) -> Tensor:
    """Whether `isclose` holds everywhere.

    >>> bool(paddle.allclose(paddle.ones([2]), paddle.ones([2]) + 1e-6))
    True
    """
    return _all(isclose(x, y, rtol, atol, equal_nan))


@api
def equal_all(x: Tensor, y: Tensor, name: Name = None) -> Tensor:
    """Whether the shapes and all the elements are equal.

    >>> paddle.equal_all(paddle.arange(2), paddle.arange(2)).item()
    True
    """
    if len(x.dims) != len(y.dims) or any(map(provably_unequal, x.dims, y.dims)):
        return creation.full(shape=(), value=False, dtype=dtypes.bool_)
    return _all(ew.equal(x, y))


@api
def is_empty(x: Tensor, name: Name = None) -> Tensor:
    """Whether there are no elements.

    >>> paddle.is_empty(paddle.ones([0, 3])).item()
    True
    """
    return ew.equal(creation.from_sizes(sizes=(x.spec.size,), shape=()), 0)


@api(obj="x")
def is_tensor(x: Any) -> bool:
    """Whether `x` is a tensor.

    >>> paddle.is_tensor(np.ones(2))
    False
    """
    return isinstance(x, (Tensor, TensorArray))


equal_ = in_place(equal)
not_equal_ = in_place(not_equal)
less_than_ = in_place(less_than)
less_equal_ = in_place(less_equal)
greater_than_ = in_place(greater_than)
greater_equal_ = in_place(greater_equal)
logical_and_ = in_place(logical_and)
logical_or_ = in_place(logical_or)
logical_xor_ = in_place(logical_xor)
logical_not_ = in_place(logical_not)
bitwise_and_ = in_place(bitwise_and)
bitwise_or_ = in_place(bitwise_or)
bitwise_xor_ = in_place(bitwise_xor)
bitwise_not_ = in_place(bitwise_not)

eq = export(equal, "eq")
ne = export(not_equal, "ne")
lt = export(less_than, "lt")
less = export(less_than, "less")
less_ = export(less_than_, "less_")
le = export(less_equal, "le")
gt = export(greater_than, "gt")
greater = export(greater_than, "greater")
ge = export(greater_equal, "ge")
bitwise_invert = export(bitwise_not, "bitwise_invert")
bitwise_invert_ = export(bitwise_not_, "bitwise_invert_")
