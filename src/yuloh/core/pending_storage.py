"""Host storage whose value waits in a recording. Once it has an array, it is plain `Storage`."""

from __future__ import annotations

from typing import Any

import numpy as np

from yuloh.core.pending import THREAD
from yuloh.core.spec import Spec
from yuloh.core.storage import Storage
from yuloh.core.strides import is_dense
from yuloh.core.windows import Window, within


class _WhenNeeded:
    def __get__(self, storage: Any, kind: Any = None) -> Any:
        if storage is None:
            return self
        if (recording := storage.recording) is not None:
            recording.flush()
            if storage in recording.olds:  # a signal's handler sees a step half done, as in eager mode
                return recording.olds[storage].array
        if storage.base is not None and type(storage) is PendingStorage:
            storage.settle(within(storage.base.pin(), storage.spec, *storage.window))
        if type(storage) is PendingStorage:
            raise RuntimeError(f"a tensor {storage.spec} has no value, as computing it failed: {storage.failure}")
        return storage.array


class PendingStorage(Storage):
    """Reading `array` flushes the recording, in which the value has a `slot`."""

    __init__ = object.__init__

    array = _WhenNeeded()
    spec: Spec
    slot: int
    window: Window | None = None  # of a view, in the row-major form of its base
    failure = "a signal's handler has interrupted it"

    @property
    def is_row_major(self) -> bool:
        return self.window is None or is_dense(self.spec.shape, self.window[0])

    def copy(self) -> Storage:
        recording = THREAD.on_host
        return recording.copy_of(self) if recording and self.recording is recording else Storage(self.array.copy())

    def settle(self, array: np.ndarray) -> None:
        self.array = array
        self.__class__, self.recording = Storage, None  # type: ignore[assignment]
