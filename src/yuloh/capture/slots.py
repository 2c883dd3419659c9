"""The places in which Python keeps state between calls: attributes, globals, items and a closure's variables."""

from __future__ import annotations

import enum
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from yuloh.core.tensor import Tensor
from yuloh.graph import nest

ABSENT = object()
PLAIN = (type(None), bool, int, float, complex, str, bytes, range, slice, types.EllipsisType, np.generic, np.dtype)


ON_ONE_PATH = "_on_one_path"  # the attribute that marks an error from a branch, which a call may never take


class Unrepeatable(BaseException):
    """A trace met what a graph cannot do again at each call. Users' `except Exception` must let this through."""


class Access(NamedTuple):
    """How one kind of slot is read and set. Most getters are builtins, so that thousands are checked in one `map`."""

    get: Callable[[Any, Any, Any], Any]  # of a holder, a key and a default
    put: Callable[[Any, Any, Any], None]


def _put_item(holder: Any, key: Any, value: Any) -> None:
    if value is ABSENT:
        del holder[key]
    else:
        holder[key] = value


def _put_attribute(holder: Any, name: str, value: Any) -> None:
    owner: Any = type if isinstance(holder, type) else object
    owner.__delattr__(holder, name) if value is ABSENT else owner.__setattr__(holder, name, value)


def _cell_contents(cell: types.CellType, name: str, default: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return default


ITEM = Access(dict.get, _put_item)
ELEMENT = Access(lambda holder, index, default: holder[index] if index < len(holder) else default, _put_item)
ATTRIBUTE = Access(getattr, _put_attribute)
CLASS_ATTRIBUTE = Access(lambda holder, name, default: vars(holder).get(name, default), _put_attribute)
CELL = Access(_cell_contents, lambda cell, name, value: _put_attribute(cell, "cell_contents", value))


class Slot:
    """One such place. Slots are equal if they are the same place."""

    __slots__ = ("access", "holder", "key")

    def __init__(self, access: Access, holder: Any, key: Any) -> None:
        self.access = access
        self.holder = holder
        self.key = key

    def get(self) -> Any:
        return self.access.get(self.holder, self.key, ABSENT)

    def put(self, value: Any) -> None:
        if self.get() is not value:
            self.access.put(self.holder, self.key, value)

    def __hash__(self) -> int:
        return hash((id(self.holder), self.key))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Slot) and other.holder is self.holder and other.key == self.key

    def __str__(self) -> str:
        return "an item of a list" if self.access is ELEMENT else f"`{self.key}`"


def alike(old: Any, new: Any) -> bool:
    """Whether one value can stand for another, as equal numbers can. -0.0 is not 0.0, nor is 1 True."""
    if old is new:
        return True
    if type(old) is not type(new):
        return False
    if isinstance(old, tuple):
        return len(old) == len(new) and all(map(alike, old, new))
    if isinstance(old, types.MethodType):
        return bool(old == new)
    return isinstance(old, (*PLAIN, enum.Enum)) and repr(old) == repr(new)


def signature(value: Any) -> Any:
    """Equal for nests that differ only in their tensors' values."""
    if isinstance(value, Tensor):
        return value._spec, value.stop_gradient
    items = nest.children(value)
    if items is None:
        return (type(value), repr(value)) if isinstance(value, PLAIN) else id(value)
    return (type(value), *[(key, signature(item)) for key, item in items.items()])


def is_data(value: Any) -> bool:
    """Whether a graph can take `value` as inputs: it holds tensors, none a parameter, and otherwise plain values."""
    leaves = nest.leaves(value)
    tensors = [x for x in leaves if not isinstance(x, PLAIN)]
    return bool(tensors) and all(type(x) is Tensor for x in tensors)
