"""The Python state that a trace could read, as it was before the trace could change it.

Code reaches state only from its arguments, its globals and its closure, and only by the names in it. So as each piece
of code is entered, its names are looked up in all that has been reached so far, and what they hold is reached in turn.
"""

from __future__ import annotations

import contextvars
import functools
import io
import sys
import types
import weakref
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from yuloh.capture.slots import (
    ABSENT,
    ATTRIBUTE,
    CELL,
    CLASS_ATTRIBUTE,
    ELEMENT,
    ITEM,
    PLAIN,
    Access,
    Slot,
    Unrepeatable,
    alike,
)
from yuloh.core import views
from yuloh.core.state import using
from yuloh.core.tensor import Tensor
from yuloh.graph.ir import Value

# Attributes that hold a dict of further attributes, as a layer's members do.
TABLES: list[str] = []
# Modules by name, with those inside them. The longest match says whose code is there.
USER, FRAMEWORK, LIBRARY = "user", "framework", "library"
AUTHORS: dict[str, str] = dict.fromkeys(
    [*sys.stdlib_module_names - {"test", "code"}, "numpy", "scipy", "ml_dtypes", "opt_einsum", "yuloh"], LIBRARY
)

_MOST_SLOTS = 50_000  # checking more at each call would cost what a graph saves
_BYTES_PER_SLOT = 512  # of an array, which take as long to compare
_CONTEXT = Access(lambda variable, name, default: variable.get(default), lambda variable, name, x: variable.set(x))
_WRAPPERS: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__self__", "__func__"),
    types.BuiltinMethodType: ("__self__",),
    functools.partial: ("func", "args", "keywords"),
    property: ("fget", "fset"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
}


@functools.lru_cache(maxsize=4096)
def author(module: str) -> str:
    while module and module not in AUTHORS:
        module = module.rpartition(".")[0]
    return AUTHORS.get(module, USER)


class Namespace:
    """A dict or a class, of which only the entries that code names matter."""

    def __init__(self, holder: Any, names: set[str]) -> None:
        self.holder = holder
        self.access = CLASS_ATTRIBUTE if isinstance(holder, type) else ITEM
        self.entries = vars(holder) if isinstance(holder, type) else holder
        self.names = names

    def slots(self, names: set[str]) -> list[Slot]:
        return [Slot(self.access, self.holder, name) for name in self.entries.keys() & names]


class Reads:
    def __init__(self) -> None:
        self.values: dict[Slot, Any] = {}
        self.namespaces: list[Namespace] = []
        self.containers: list[tuple[Any, list[Any]]] = []  # each with its keys, or its elements
        self.arrays: list[tuple[np.ndarray, np.ndarray]] = []  # each with a copy
        self.tensors: list[Tensor] = []
        self.stored: set[Any] = set()  # the names that code may assign
        self._generators: list[tuple[Any, Any]] = []  # NumPy's, each with its state
        self._attributes = {"__call__"}
        self._owners: dict[int, Namespace] = {}  # those whose entries are attributes
        self._globals: dict[int, Namespace] = {}
        self._instances: list[dict[str, Any]] | None = []  # None once code may read any attribute
        self._reached: dict[int, Any] = {}
        self._pending: list[Any] = []
        self._array_bytes = 0
        self.reach(np.random.mtrand._rand)

    def __contains__(self, value: Any) -> bool:
        return id(value) in self._reached

    def reach(self, *values: Any) -> None:
        self._pending += values
        while self._pending:
            value = self._pending.pop()
            if not issubclass(type(value), PLAIN) and id(value) not in self._reached:
                self._reached[id(value)] = value
                self._open(value)

    def name_attributes(self, names: Iterable[str]) -> None:
        if fresh := set(names) - self._attributes:
            self._attributes |= fresh
            for namespace in list(self._owners.values()):
                self._note(namespace.slots(fresh))
            self.reach()

    def name_every_attribute(self) -> None:
        instances, self._instances = self._instances, None
        self.reach(*instances or ())

    def name_globals(self, holder: dict[str, Any], names: set[str]) -> None:
        if id(holder) not in self._globals:
            self.namespaces.append(self._globals.setdefault(id(holder), Namespace(holder, set())))
        self._globals[id(holder)].names |= names
        self._note(self._globals[id(holder)].slots(names))
        self.reach()

    def _note(self, slots: Iterable[Slot]) -> None:
        for slot in slots:
            if slot not in self.values:
                self._pending.append(self.values.setdefault(slot, slot.get()))
                self._afford(0)

    def _afford(self, slots: int) -> None:
        if len(self.values) + self._array_bytes // _BYTES_PER_SLOT + slots > _MOST_SLOTS:
            raise Unrepeatable("reads more Python data than is worth checking at each call")

    def _own(self, holder: Any) -> None:
        if id(holder) not in self._owners:
            self.namespaces.append(self._owners.setdefault(id(holder), Namespace(holder, self._attributes)))
            self._note(self.namespaces[-1].slots(self._attributes))

    def _open(self, value: Any) -> None:
        kind = type(value)  # unlike `isinstance`, this asks the object nothing
        if issubclass(kind, Tensor):
            if not value._storage.symbolic:
                if value._origin is not None:  # here, or the first op on it would record that in the graph
                    with using(recorder=None):
                        views.refresh(value)
                self.tensors.append(value)
                self._note(Slot(ATTRIBUTE, value, name) for name in ("_spec", "stop_gradient"))
        elif issubclass(kind, np.ndarray):
            self._array_bytes += value.nbytes
            self._afford(0)
            self.arrays.append((value, value.copy()))
        elif issubclass(kind, (np.random.RandomState, np.random.Generator)):
            self._generators.append((value, _state_of(value)))
        elif issubclass(kind, type):
            for base in value.__mro__:
                if author(str(base.__module__)) != LIBRARY:
                    self._own(base)
        elif issubclass(kind, types.ModuleType):
            if author(vars(value).get("__name__", "")) == USER:
                self._own(vars(value))
        elif kind is types.FunctionType:
            self._open_function(value)
        elif kind in _WRAPPERS:
            self._pending += [getattr(value, name) for name in _WRAPPERS[kind]]
        elif kind is weakref.ref:
            self._pending.append(value())
        elif kind is contextvars.ContextVar:
            self._note([Slot(_CONTEXT, value, value.name)])
        elif issubclass(kind, Iterator) and author(kind.__module__) == LIBRARY and not issubclass(kind, io.IOBase):
            raise Unrepeatable("takes items from an iterator")
        else:
            self._open_contents(value)
            self._open_instance(value)

    def _open_function(self, function: types.FunctionType) -> None:
        cells = [Slot(CELL, *pair) for pair in zip(function.__closure__ or (), function.__code__.co_freevars)]
        if author(function.__globals__.get("__name__", "")) == LIBRARY:  # which may be a decorator around the user's
            self._pending.append(getattr(function, "__wrapped__", None))
            return
        self._note(cells)
        self._pending += [function.__defaults__, function.__kwdefaults__]
        self._own(vars(function))

    def _open_contents(self, value: Any) -> None:
        kind = type(value)
        if issubclass(kind, (tuple, frozenset)):
            self._pending += value
        elif issubclass(kind, (dict, list, deque, set)):
            self._afford(len(value))
            self.containers.append((value, list(value)))
            if issubclass(kind, dict):
                self._note(Slot(ITEM, value, key) for key in value)
            elif not issubclass(kind, set):
                self._note(Slot(ELEMENT, value, index) for index in range(len(value)))

    def _open_instance(self, value: Any) -> None:
        kind = type(value)
        try:
            own = object.__getattribute__(value, "__dict__")
        except (AttributeError, TypeError):
            own = {}
        if kind.__module__.partition(".")[0] == "yuloh":
            return
        self._pending += [kind, own.get("__wrapped__")]
        if author(kind.__module__) == USER:
            members = [x for base in kind.__mro__ if "__slots__" in vars(base) for x in vars(base).values()]
            self._note(Slot(ATTRIBUTE, value, x.__name__) for x in members if type(x) is types.MemberDescriptorType)
        if kind.__dictoffset__:
            for holder in (own, *[own[name] for name in TABLES if name in own]):
                self._own(holder)
            (self._pending if self._instances is None else self._instances).append(own)

    def changed_slots(self) -> list[Slot]:
        """Those that hold something else than when they were reached, or that have come to exist."""
        added = [slot for namespace in self.namespaces for slot in namespace.slots(namespace.names)]
        return [
            *[slot for slot, old in self.values.items() if not alike(old, slot.get())],
            *[slot for slot in added if slot not in self.values],
        ]

    def other_change(self) -> str | None:
        """What else has changed, in words."""
        if any(map(_is_rearranged, self.containers)):
            return "changes a list, a dict or a set"
        if any(array.tobytes() != old.tobytes() for array, old in self.arrays):
            return "writes to a NumPy array"
        if any(_flat(_state_of(generator)) != _flat(old) for generator, old in self._generators):
            return "draws from NumPy's random numbers"
        return None

    def undo(self) -> None:
        """Put back what the trace changed, so that running the function does it once."""
        whole = {id(container) for container, _ in self.containers}
        for container, old in filter(_is_rearranged, self.containers):
            container.clear()
            if isinstance(container, dict):
                for key in old:
                    container[key] = self.values[Slot(ITEM, container, key)]
            else:
                container.update(old) if isinstance(container, set) else container.extend(old)
        for slot in self.changed_slots():
            # What no traced code assigns was changed by another thread.
            if slot.key in self.stored or id(slot.holder) in whole or slot.access not in (ITEM, CLASS_ATTRIBUTE):
                slot.put(self.values.get(slot, ABSENT))
        for array, copy in self.arrays:
            if array.flags.writeable and array.tobytes() != copy.tobytes():
                array[...] = copy
        for generator, state in self._generators:
            if isinstance(generator, np.random.RandomState):
                generator.set_state(state)
            else:
                generator.bit_generator.state = state


def _is_rearranged(entry: tuple[Any, list[Any]]) -> bool:
    container, old = entry
    if not isinstance(container, (dict, set)):
        return len(container) != len(old)
    # A library that keeps a table by the type of its arguments, as einops does, meets this type only in a trace.
    now, before = ([key for key in keys if key is not Value] for keys in (container, old))
    return len(now) != len(before) or not all(map(alike, now, before))


def _state_of(generator: Any) -> dict[str, Any]:
    is_legacy = isinstance(generator, np.random.RandomState)
    return generator.get_state(legacy=False) if is_legacy else generator.bit_generator.state  # type: ignore[no-any-return]


def _flat(state: Any) -> Any:
    if isinstance(state, dict):
        return [_flat(part) for part in state.values()]
    return state.tobytes() if isinstance(state, np.ndarray) else state
