"""Lists, tuples, dicts and dataclasses that hold tensors, to any depth."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Iterable
from typing import Any


def children(value: Any) -> dict[Any, Any] | None:
    """What a container holds, by key or position; None for a leaf."""
    if isinstance(value, dict):
        return dict(value)
    if isinstance(value, (list, tuple)):
        return dict(enumerate(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return None


def refilled(container: Any, items: dict[Any, Any]) -> Any:
    """A container of the same type that holds `items`."""
    if isinstance(container, tuple):
        return tuple.__new__(type(container), items.values()) if hasattr(container, "_fields") else (*items.values(),)
    if isinstance(container, list):
        return list(items.values())
    filled = copy.copy(container)
    for key, item in items.items():
        if isinstance(container, dict):
            filled[key] = item
        else:
            object.__setattr__(filled, key, item)
    return filled


def map_children(function: Callable[[Any], Any], value: Any) -> Any:
    """`value` with `function` applied to what it holds. If that changes nothing, it is the same object."""
    items = children(value) or {}
    changed = {key: function(item) for key, item in items.items()}
    return value if all(changed[key] is item for key, item in items.items()) else refilled(value, changed)


def map_leaves(function: Callable[[Any], Any], nest: Any) -> Any:
    items = children(nest)
    if items is None:
        return function(nest)
    return refilled(nest, {key: map_leaves(function, item) for key, item in items.items()})


def leaves(nest: Any, kind: Any = object) -> list[Any]:
    """The leaves that are of `kind`, in order."""
    items = children(nest)
    if items is None:
        return [nest] if isinstance(nest, kind) else []
    return [leaf for item in items.values() for leaf in leaves(item, kind)]


def in_key_order(nest: Any) -> Any:
    """`nest` with every dict sorted, which is the order of a saved model's inputs and outputs."""
    items = children(nest)
    if items is None:
        return nest
    return [in_key_order(items[key]) for key in (sorted(items, key=str) if isinstance(nest, dict) else items)]


def replace(nest: Any, kind: Any, values: Iterable[Any]) -> Any:
    """`nest` with `values`, in order, for the leaves that are of `kind`."""
    remaining = iter(values)
    return map_leaves(lambda leaf: next(remaining) if isinstance(leaf, kind) else leaf, nest)
