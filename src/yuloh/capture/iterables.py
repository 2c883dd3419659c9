"""What `for` can run over although only the graph knows how long it is."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from yuloh.core import dtypes
from yuloh.core.errors import UnknownValueError
from yuloh.core.mutation import read_sizes
from yuloh.core.sizes import Sym, floordiv, is_known, maximum, minimum
from yuloh.core.tensor import Tensor
from yuloh.graph.control_ops import require
from yuloh.graph.tensor_array import TensorArray, as_tensor
from yuloh.ops import elementwise as ew


@dataclass(frozen=True)
class Counted:
    """`length` items, each found from its position, which is a tensor."""

    length: Any
    item: Callable[[Any], Any]

    def __iter__(self) -> Any:
        raise UnknownValueError(
            "how many items this yields is not known until the graph runs, so only a `for` statement can run over it"
        )


def length(value: Any) -> Any:
    if isinstance(value, Tensor) and not value.ndim:
        raise TypeError("a 0-d tensor has no length")
    return value.dims[0] if isinstance(value, Tensor) else value.length


def counted(value: Any) -> Counted | None:
    """None for what Python itself can run over."""
    if isinstance(value, Counted):
        return value
    if isinstance(value, (Tensor, TensorArray)) and not is_known(length(value)):
        return Counted(length(value), value.__getitem__)
    return None


def range_(*arguments: Any) -> Any:
    bounds = [read_sizes(ew.to(x, dtypes.int64))[0] if isinstance(x, Tensor) else x for x in arguments]
    if not any(isinstance(bound, Sym) for bound in bounds):
        return range(*bounds)
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    return Counted(
        maximum(-floordiv(start - stop, step), 0), lambda at: at if (start, step) == (0, 1) else at * step + start
    )


def enumerate_(iterable: Any, start: Any = 0) -> Any:
    source = counted(iterable)
    if source is None:
        return enumerate(iterable, start)
    return Counted(source.length, lambda at: (at + start, source.item(at)))


def zip_(*iterables: Any, strict: bool = False) -> Any:
    sources = [counted(each) for each in iterables]
    if not any(source is not None for source in sources):
        return zip(*iterables, strict=strict)
    parts = [indexable(each) if source is None else source for each, source in zip(iterables, sources)]
    shortest = functools.reduce(minimum, [part.length for part in parts])
    for part in parts if strict else ():
        require(ew.equal(as_tensor(part.length), shortest), "zip: with strict=True, the lengths must be equal")
    return Counted(shortest, lambda at: tuple(part.item(at) for part in parts))


def indexable(value: Any) -> Counted:
    if isinstance(value, range):
        return Counted(len(value), lambda at: at * value.step + value.start)
    held = value if isinstance(value, (Tensor, TensorArray)) else TensorArray(value)
    return Counted(length(held), held.__getitem__)
