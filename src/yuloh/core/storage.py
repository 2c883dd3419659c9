"""The memory behind tensors."""

from __future__ import annotations

import collections
import sys
import weakref
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from yuloh.core.pending import ON_HOST, THREAD, before_write

# For each result of a kernel, the storage that it may go straight into.
Into: TypeAlias = "Sequence[Storage | None] | None"


class Free(NamedTuple):
    """The place of storage that was made from constants alone, and so may join operands on any device."""

    device: Any


class Past:
    """Gets a copy of a value that is saved for a backward pass, if `set_value` or an optimizer overwrites it first."""

    copy: Storage | None = None

    def of(self, storage: Storage) -> Storage:
        """`storage`, which is the owner or a view of it, as it was."""
        if self.copy is None:
            return storage
        return self.copy if storage.base is None else storage.moved_to(self.copy)


class Storage:
    """An array and its counters. A view's storage has a `base`, which owns the memory and counts for both.

    An owner may lay its axes out in any order until it is `pinned`: from then on it is row-major and never moves.
    """

    handle: ClassVar[Any]  # the Tensor class that wraps this kind of storage
    symbolic: ClassVar[bool] = False

    array: np.ndarray
    device: Any = None  # the plug-in device whose memory this is, or None for the host
    place: Any = None  # `device`, or `Free` of it: all that dispatch needs to know about where it is
    base: Storage | None = None
    pinned = False
    is_page_locked = False  # host memory that a GPU copies from directly
    recording: Any = None  # the `Pending` ops that have yet to compute it
    was_recorded = False  # a recording has read it, so if another does, it is likely to last
    is_aliased = False  # recorded views or other libraries point into it, so a write to it is never recorded
    is_exported = False  # another library may use its memory at any time
    version = 0  # Paddle's `inplace_version`, which guards saved tensors
    past: Past | None = None  # shared with whatever has saved its present value for a backward pass

    def __init__(self, array: np.ndarray) -> None:
        self.array = array

    @property
    def owner(self) -> Storage:
        return self.base or self

    @property
    def unplaced(self) -> bool:
        return type(self.place) is Free

    @unplaced.setter
    def unplaced(self, is_free: bool) -> None:
        self.place = Free(self.device) if is_free else self.device

    @property
    def address(self) -> int:
        return int(self.array.ctypes.data)

    @property
    def strides(self) -> tuple[int, ...]:
        """In elements."""
        return tuple([stride // self.array.itemsize for stride in self.array.strides])

    @property
    def is_row_major(self) -> bool:
        return bool(self.array.flags.c_contiguous)

    def pin(self) -> np.ndarray:
        """Return the array, in the order that users may see, before anything else comes to point into it."""
        if not self.pinned and self.base is None:
            if not self.array.flags.c_contiguous:
                array = np.ascontiguousarray(self.array)
                if not self.pinned:  # nor has another thread, while the copy was made
                    self.array = array
            self.pinned = True
        return self.array

    def copy(self) -> Storage:
        return Storage(self.array.copy())

    def write(self, source: Storage) -> None:
        """Overwrite the elements with those of storage of the same spec."""
        if ON_HOST:
            if THREAD.on_host is not None and THREAD.on_host.takes_write(self, source):
                return
            before_write(self)
        np.copyto(self.array, source.array)

    def export(self) -> Any:
        """The memory, for another library to read or write whenever it likes. No op on it waits in a recording."""
        before_write(self)
        self.owner.is_aliased = self.owner.is_exported = True
        return self.pin()

    def saved(self) -> Past:
        owner = self.base or self
        if owner.past is None:
            owner.past = Past()
        return owner.past

    def preserve(self) -> None:
        """Call before a write that autograd does not see."""
        owner = self.base or self
        if owner.past is not None and sys.getrefcount(owner.past) > 2:  # the attribute, and the argument
            owner.past.copy, owner.past = owner.copy(), None
            # The views of memory that another library laid out cannot be found again in a copy.
            owner.version += owner.pinned and not owner.is_row_major

    def moved_to(self, copy: Storage) -> Storage:
        """The same view of a copy of its owner."""
        array = self.array
        return copy.view(
            np.ndarray(array.shape, array.dtype, copy.pin(), self.address - self.owner.address, array.strides)
        )

    def view(self, array: np.ndarray) -> Storage:
        """Storage for `array`, which points into this one's pinned memory."""
        storage = Storage(array)
        storage.base = self.base or self
        return storage


class _PutAway(Storage):
    """Storage whose elements are kept in another form, until something asks for its array."""

    last: weakref.ref[np.ndarray]
    rebuild: Callable[[], np.ndarray]
    kept_strides: tuple[int, ...]

    @property
    def strides(self) -> tuple[int, ...]:
        return super().strides if "array" in vars(self) else self.kept_strides

    def __getattr__(self, name: str) -> np.ndarray:
        if name != "array":
            raise AttributeError(name)
        array = self.last()
        self.array = array = self.rebuild() if array is None else array
        return array


def put_away(storage: Storage, rebuild: Callable[[], np.ndarray]) -> None:
    """Let go of the array of a constant, which `rebuild` can make again with the same strides."""
    if (array := vars(storage).get("array")) is not None:
        vars(storage).update(last=weakref.ref(array), rebuild=rebuild, kept_strides=storage.strides)
        storage.__class__ = _PutAway
        vars(storage).pop("array", None)


def unshared(operands: Sequence[Storage]) -> dict[Storage, int]:
    """The position of each operand that shares its memory with no other, so that a result may overwrite it."""
    owners = collections.Counter([storage.base or storage for storage in operands])
    return {storage: position for position, storage in enumerate(operands) if owners[storage.base or storage] == 1}
