"""The memory behind tensors."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np


class Storage:
    """An array and its counters. A view's storage has a `base`, which owns the memory and counts for both.

    An owner may lay its axes out in any order until it is `pinned`: from then on it is row-major and never moves.
    """

    handle: ClassVar[Any]  # the Tensor class that wraps this kind of storage
    symbolic: ClassVar[bool] = False

    array: np.ndarray
    device: Any = None  # the plug-in device whose memory this is, or None for the host
    base: Storage | None = None
    pinned = False
    is_page_locked = False  # host memory that a GPU copies from directly
    unplaced = False  # made from constants alone, so free to join operands on any device
    version = 0  # Paddle's `inplace_version`, which guards saved tensors
    _address = 0

    def __init__(self, array: np.ndarray) -> None:
        self.array = array

    @property
    def owner(self) -> Storage:
        return self.base or self

    @property
    def address(self) -> int:
        if not self._address:
            self._address = self.array.ctypes.data
        return self._address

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
                self.array = np.ascontiguousarray(self.array)
                self._address = 0
            self.pinned = True
        return self.array

    def copy(self) -> Storage:
        return Storage(self.array.copy())

    def write(self, source: Storage) -> None:
        """Overwrite the elements with those of storage of the same spec."""
        np.copyto(self.array, source.array)

    def view(self, array: np.ndarray) -> Storage:
        """Storage for `array`, which points into this one's pinned memory."""
        storage = Storage(array)
        storage.base = self.base or self
        return storage
