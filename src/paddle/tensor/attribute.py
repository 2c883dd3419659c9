"""What a tensor is: its sizes and type, and its real and imaginary parts."""

from __future__ import annotations

import math
from typing import Any

from paddle.base.arguments import Name, api, in_program, require_tensor
from yuloh.core import dtypes
from yuloh.core.sizes import Sym
from yuloh.core.state import STATE
from yuloh.core.tensor import Tensor
from yuloh.ops import creation
from yuloh.ops import math as functions


class Size(list[Any]):
    """A tensor's shape: a list that also equals the tuple of its items, and stays a `Size` when cut or joined."""

    __slots__ = ()

    def numel(self) -> Any:
        return math.prod(self)

    def __getitem__(self, index: Any) -> Any:
        item = list.__getitem__(self, index)
        return Size(item) if type(index) is slice else item

    def __eq__(self, other: object) -> bool:
        return list.__eq__(self, list(other) if isinstance(other, tuple) else other)

    def __ne__(self, other: object) -> bool:
        return list.__ne__(self, list(other) if isinstance(other, tuple) else other)

    def __add__(self, other: Any) -> Any:
        return Size((*self, *other)) if isinstance(other, (list, tuple)) else NotImplemented

    def __radd__(self, other: Any) -> Any:
        return (*other, *self) if isinstance(other, tuple) else NotImplemented

    def __mul__(self, times: Any) -> Any:
        return Size(list.__mul__(self, times))

    def __repr__(self) -> str:
        return f"paddle.Size({list.__repr__(self)})"


def shown(size: Any) -> Any:
    """A size as users get it. An unknown one is a 0-d tensor while tracing, and -1 in a Program."""
    if type(size) is not Sym:
        return size
    if STATE.recorder is None or in_program():
        return -1
    return creation.from_sizes(sizes=(size,), shape=())


def shape_of(x: Tensor) -> Size:
    return Size(map(shown, x.spec.shape) if x.is_symbolic else x.spec.shape)


@api
def shape(input: Tensor) -> Tensor:
    """The sizes, as an int64 tensor.

    >>> paddle.shape(paddle.ones([2, 3])).tolist()
    [2, 3]
    """
    return creation.shape64(input)


@api
def rank(input: Tensor) -> Tensor:
    """The number of axes, as an int32 tensor.

    >>> paddle.rank(paddle.ones([2, 3])).item()
    2
    """
    return creation.full(shape=(), value=input.spec.ndim, dtype=dtypes.int32)


@api
def is_complex(x: Tensor) -> bool:
    """Whether the type is complex.

    >>> paddle.is_complex(paddle.to_tensor(1j))
    True
    """
    require_tensor("is_complex", "x", x)
    return x.dtype.is_complex


@api
def is_floating_point(x: Tensor) -> bool:
    """Whether the type is a real floating-point one.

    >>> paddle.is_floating_point(paddle.to_tensor([1.0]))
    True
    """
    require_tensor("is_floating_point", "x", x)
    return x.dtype.is_floating_point


@api
def is_integer(x: Tensor) -> bool:
    """Whether the type is an integer one.

    >>> paddle.is_integer(paddle.to_tensor([1.0]))
    False
    """
    require_tensor("is_integer", "x", x)
    return x.dtype.is_integer


@api
def real(x: Tensor, name: Name = None) -> Tensor:
    """The real parts.

    >>> paddle.real(paddle.to_tensor([1 + 2j])).tolist()
    [1.0]
    """
    return functions.real(x)


@api
def imag(x: Tensor, name: Name = None) -> Tensor:
    """The imaginary parts.

    >>> paddle.imag(paddle.to_tensor([1 + 2j])).tolist()
    [2.0]
    """
    return functions.imag(x)
