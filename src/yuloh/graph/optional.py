"""Values that are None on some paths of a graph. They hold zeros there, and a boolean says when."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

from yuloh.core.tensor import Tensor
from yuloh.graph import nest

_DEEPEST, _WIDEST = 3, 16  # how far to look for a tensor, since `is None` is also asked of huge and cyclic containers


@dataclass(eq=False)
class Optional:
    """The form in which a branch or a loop carries such a value."""

    value: Any
    is_none: Any


def _anchor(value: Any, depth: int = 0) -> tuple[Any, int] | None:
    """The variable of the first tensor in a value, and how deep that lies. Copies of the value have the same."""
    if isinstance(value, Tensor):
        return (value._storage, depth) if value._storage.symbolic else None
    items = value.values() if isinstance(value, dict) else value if isinstance(value, (list, tuple)) else ()
    near = itertools.islice(items, _WIDEST if depth < _DEEPEST else 0)
    return next(filter(None, (_anchor(item, depth + 1) for item in near)), None)


def is_none(value: Any) -> Any:
    """`value is None`: a bool, or a tensor if only the graph can tell."""
    if (anchor := _anchor(value)) is None:
        return value is None
    return getattr(anchor[0], "none_if", {}).get(anchor[1], False)


def wrapped(value: Any) -> Any:
    """A nest, with an `Optional` for each part that may be None."""
    flag, inner = is_none(value), nest.map_children(wrapped, value)
    return Optional(inner, flag) if isinstance(flag, Tensor) else inner


def unwrapped(value: Any) -> Any:
    """The inverse of `wrapped`."""
    if not isinstance(value, Optional):
        return nest.map_children(unwrapped, value)
    inner = unwrapped(value.value)
    if isinstance(value.is_none, Tensor) and (anchor := _anchor(inner)) is not None:
        vars(anchor[0]).setdefault("none_if", {})[anchor[1]] = value.is_none
    return inner
