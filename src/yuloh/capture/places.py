"""The variables and attributes that a branch or a loop may change, read and set from outside it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from yuloh.core import mutation
from yuloh.core.state import STATE
from yuloh.core.tensor import Tensor
from yuloh.graph import nest
from yuloh.graph.control_flow import MismatchError, Undefined
from yuloh.graph.regions import made_inside, outermost
from yuloh.graph.tensor_array import TensorArray


class Place:
    """With `is_assigned` the block rebinds it; otherwise the block may only change the list or dict that it holds."""

    is_assigned: bool

    @property
    def key(self) -> Any:
        """Under which `_notice` hears of it."""
        return None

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
    return vars(outermost(STATE.recorder)).setdefault("unbound", {})  # type: ignore[no-any-return]


class Attribute(Place):
    def __init__(self, owner: Callable[[], Any], name: str, is_assigned: bool) -> None:
        self.owner = owner
        self.name = name
        self.is_assigned = is_assigned

    @property
    def key(self) -> Any:
        try:
            return id(self.owner()), self.name
        except (AttributeError, NameError):
            return None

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


class Contents(Place):
    """What one list or dict holds."""

    is_assigned = True

    def __init__(self, container: Any) -> None:
        self.container = container

    @property
    def key(self) -> Any:
        return id(self.container)

    def get(self) -> Any:
        return _copied(self.container)

    def set(self, value: Any) -> None:
        if _refill(self.container, value) is not self.container:
            raise MismatchError(
                "a called function changes the length of a list in a branch or loop that a tensor decides; "
                "have it return the item, and append that in the branch or loop itself"
            )


def _watchers() -> list[dict[Any, tuple[Place, Any]]]:
    """For each open branch or loop: the places that were set since it began, with their old values."""
    return [] if STATE.recorder is None else vars(outermost(STATE.recorder)).setdefault("watchers", [])


def _notice(key: Any, place: Place) -> None:
    for seen in _watchers():
        if key not in seen:
            seen[key] = (place, place.get())


def before_setting(owner: Any, name: str) -> Any:
    """Tell the open branches and loops, and the trace, that an attribute is about to be assigned."""
    if not isinstance(owner, Tensor):
        _notice((id(owner), name), Attribute(lambda: owner, name, True))
        if (tell := getattr(outermost(STATE.recorder), "before_setting", None)) is not None:
            tell(owner, name)
    return owner


def before_changing(container: Any) -> Any:
    if isinstance(container, (list, dict)):
        _notice(id(container), Contents(container))
    return container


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
    before_changing(old)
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


def _containers(value: Any) -> Iterator[int]:
    if isinstance(value, (list, dict, tuple)):
        yield id(value)
        for item in value.values() if isinstance(value, dict) else value:
            yield from _containers(item)


class _Incomplete(BaseException):
    """A block changed places that its `State` lacked. Users' `except Exception` must let this through."""


class State:
    """The values of some places, as a dict that control flow can carry."""

    def __init__(self, places: Sequence[Place]) -> None:
        # In-place changes to tensors and arrays are carried out by the region itself.
        self.places = [place for place in places if place.is_assigned or isinstance(place.get(), (list, dict))]
        self.first = self.read()
        self._searched: set[Any] = set()

    def read(self) -> dict[int, Any]:
        return {index: place.get() for index, place in enumerate(self.places)}

    def run(self, block: Callable[[], Any], values: dict[int, Any]) -> Any:
        """Call `block` with the places set to `values`.

        The source shows what the block itself changes. What its callees change is found the first time that it runs.
        """
        for index, place in enumerate(self.places):
            place.set(_copied(values[index]))
        known: set[Any] = {*_containers(list(self.read().values()))}
        known.update(place.key for place in self.places)
        watchers, seen = _watchers(), dict[Any, tuple[Place, Any]]()
        watchers.append(seen)
        try:
            returned = block()
        finally:
            watchers.pop()
        found = [change for key, change in seen.items() if key not in known]
        if block in self._searched or not found:
            return returned
        self._searched.add(block)
        for place, old in reversed(found):
            place.set(old)
            # A place that held a tensor of this very block is part of an object that the block made.
            if not any(map(made_inside, nest.leaves(old, Tensor))):
                self.first[len(self.places)] = old
                self.places.append(place)
        raise _Incomplete

    def settle(self, record: Callable[[], dict[int, Any]]) -> None:
        """Set the places to what `record` returns, calling it again for as long as it finds more of them."""
        while True:
            with contextlib.suppress(_Incomplete):
                return self._leave(record())

    def restore(self) -> None:
        for index, place in enumerate(self.places):
            place.set(self.first[index])

    def write_back(self, indices: Iterable[int]) -> None:
        """Give the tensors that these places held at first the values that they hold now."""
        for index in indices:
            old, new = self.first[index], self.places[index].get()
            if isinstance(old, Tensor) and isinstance(new, Tensor) and old is not new:
                self.places[index].set(mutation.write("a loop", old, new))

    def _leave(self, values: dict[int, Any]) -> None:
        for index, place in enumerate(self.places):
            old, new = self.first[index], values[index]
            place.set(new if place.is_assigned else _refill(old, new))
            if isinstance(place, Variable) and not place.is_assigned and isinstance(new, TensorArray):
                old[:] = [Undefined("the list grew under another name")]  # so that those names fail, and do not mislead
