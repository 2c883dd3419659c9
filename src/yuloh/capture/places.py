"""The variables and attributes that a branch or a loop may change, read and set from outside it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from yuloh.core.state import STATE
from yuloh.graph import nest
from yuloh.graph.control_flow import Undefined
from yuloh.graph.regions import outermost
from yuloh.graph.tensor_array import TensorArray


class Place:
    """With `is_assigned` the block rebinds it; otherwise the block may only change the list or dict that it holds."""

    name: str
    is_assigned: bool

    def get(self) -> Any:
        raise NotImplementedError

    def set(self, value: Any) -> None:
        """`Undefined` unbinds it."""
        raise NotImplementedError


class Variable(Place):
    def __init__(self, read: Any, is_assigned: bool) -> None:
        self.read = read
        self.name = (*read.__code__.co_freevars, *read.__code__.co_names)[0]
        self.is_assigned = is_assigned

    def get(self) -> Any:
        try:
            return self.read()
        except NameError:
            return Undefined(_reasons().get(self.name, "") if _reasons().get(("cell", self.name)) is self._cell else "")

    @property
    def _cell(self) -> Any:
        return self.read.__closure__[0] if self.read.__closure__ else None

    def set(self, value: Any) -> None:
        cell = self._cell
        if isinstance(value, Undefined):
            _reasons().update({self.name: value.reason, ("cell", self.name): cell})
            if cell is None:
                self.read.__globals__.pop(self.name, None)
            else:
                del cell.cell_contents
        elif cell is None:
            self.read.__globals__[self.name] = value
        else:
            cell.cell_contents = value


def _reasons() -> dict[Any, Any]:
    """Why each variable was left unbound, for the error that a later read of it raises."""
    return vars(outermost(STATE.recorder)).setdefault("unbound", {})


class Attribute(Place):
    def __init__(self, owner: Callable[[], Any], name: str, is_assigned: bool) -> None:
        self.owner = owner
        self.name = name
        self.is_assigned = is_assigned

    def get(self) -> Any:
        try:
            return getattr(self.owner(), self.name)
        except (AttributeError, NameError):
            return Undefined()

    def set(self, value: Any) -> None:
        if isinstance(value, Undefined):
            with contextlib.suppress(AttributeError, NameError):
                delattr(self.owner(), self.name)
        elif self.get() is not value:
            setattr(before_setting(self.owner(), self.name), self.name, value)


def before_setting(owner: Any, name: str) -> Any:
    """Tell the trace that an attribute is assigned, so that it can do the same after each run."""
    notice = getattr(outermost(STATE.recorder), "before_setting", None)
    if notice is not None:
        notice(owner, name)
    return owner


def _copied(value: Any) -> Any:
    """Fresh containers around the same leaves, for a block to change as it likes."""
    if isinstance(value, (list, dict, tuple, TensorArray)):
        items = nest.children(value) or {}
        fresh = {key: _copied(item) for key, item in items.items()}
        if not isinstance(value, tuple) or any(fresh[key] is not item for key, item in items.items()):
            return nest.refilled(value, fresh)
    return value


def _refill(old: Any, new: Any) -> Any:
    """`new`, in the lists and dicts of `old` where possible, so that other names for those see the change."""
    if isinstance(old, list) and isinstance(new, list):
        old[:] = [_refill(before, after) for before, after in zip(old, new)] + new[len(old) :]
    elif isinstance(old, dict) and isinstance(new, dict):
        items = {key: _refill(old.get(key), item) for key, item in new.items() if not isinstance(item, Undefined)}
        for key in old.keys() - items.keys():
            del old[key]
        for key, item in items.items():
            old[key] = item
    else:
        return new
    return old


class State:
    """The values of some places, as a dict that control flow can carry."""

    def __init__(self, places: Sequence[Place]) -> None:
        # In-place changes to tensors and arrays are carried out by the region itself.
        self.places = [place for place in places if place.is_assigned or isinstance(place.get(), (list, dict))]
        self.first = self.read()

    def read(self) -> dict[int, Any]:
        return {index: place.get() for index, place in enumerate(self.places)}

    def enter(self, values: dict[int, Any]) -> None:
        for index, place in enumerate(self.places):
            place.set(_copied(values[index]))

    def leave(self, values: dict[int, Any]) -> None:
        for index, place in enumerate(self.places):
            place.set(values[index] if place.is_assigned else _refill(self.first[index], values[index]))
