"""Tensors' storage in the memory of a device."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from yuloh.core.kernels import Kernel
from yuloh.core.pending import THREAD
from yuloh.core.registry import OPS
from yuloh.core.spec import Spec
from yuloh.core.state import UNTAPED
from yuloh.core.storage import Storage
from yuloh.core.strides import Ints, dense_strides, is_dense
from yuloh.core.tensor import wrap
from yuloh.core.windows import Window, viewed_window, within

if TYPE_CHECKING:
    from yuloh.core.op import Op
    from yuloh.core.plugins import Device


class Array:
    """Elements in a device's `buffer`: the first is `offset` elements in, and `strides` count elements too."""

    def __init__(self, buffer: Any, spec: Spec, strides: tuple[int, ...] | None = None, offset: int = 0) -> None:
        self.buffer = buffer
        self.spec = spec
        self.strides = dense_strides(spec.shape) if strides is None else strides
        self.offset = offset
        # A plan is made for the strides and the alignment, and is given the last 16-byte boundary in the buffer.
        size = spec.dtype.itemsize
        start = offset * size & -16
        self._layout = self.strides, offset - start // size
        self._place = getattr(buffer, "ptr", 0) + start, self._layout


class _WhenNeeded:
    """The `memory` of storage that has none yet. Storage that has its own never comes here."""

    def __get__(self, storage: Any, kind: Any = None) -> Any:
        if storage is None:
            return self
        with storage.device.lock:
            if storage.recording is not None:
                storage.recording.flush()
            if storage.base is not None:
                storage.base.pin()
                storage.memory = Array(storage.base.memory.buffer, storage.spec, *storage.window)
                storage.recording, storage.nbytes = None, storage.base.nbytes
            elif "memory" not in vars(storage):
                raise RuntimeError(f"a tensor {storage.spec} has no value, as computing it failed: {storage.failure}")
            return storage.memory


class DeviceStorage(Storage):
    """Storage in a device's buffer. Reading `array` downloads a copy, so whatever only reads works unchanged.

    While its value is in a `recording`, it has a `slot` there and no `memory`; asking for that flushes the recording.
    """

    device: Device
    memory: Array = _WhenNeeded()  # type: ignore[assignment]
    slot: int
    window: Window | None = None  # of a view that was recorded, in the row-major form of its base
    failure = ""

    def __init__(self, device: Device, memory: Array, nbytes: int) -> None:
        self.device = self.place = device
        self.spec = memory.spec
        self.memory = memory
        self.nbytes = nbytes  # of the whole buffer

    @classmethod
    def empty(cls, device: Device, spec: Spec) -> DeviceStorage:
        nbytes = max(spec.size, 1) * spec.dtype.itemsize
        return cls(device, Array(device.allocate(nbytes), spec), nbytes)

    @property
    def strides(self) -> Ints:
        return self.memory.strides if self.window is None else self.window[0]

    @property
    def is_row_major(self) -> bool:
        return is_dense(self.spec.shape, self.strides)

    @property
    def address(self) -> int:
        return self.device._address_of(self.export())

    def export(self) -> Any:
        self.device._flush()
        owner: Any = self.owner
        owner.is_aliased = owner.is_exported = True
        return self.memory

    def _downloaded(self) -> np.ndarray:
        buffer = self.memory.buffer
        data = np.empty(self.nbytes, np.uint8)
        self.device.download(buffer, data)
        return data

    @property
    def array(self) -> np.ndarray:  # type: ignore[override]
        spec = self.memory.spec
        part = self.device._plans and 0 < spec.size * spec.dtype.itemsize < self.nbytes - 4096
        source = self.dense_copy() if part else self
        array = within(source._downloaded(), spec, source.memory.strides, source.memory.offset)
        array.flags.writeable = False
        return array

    def pin(self) -> Any:
        if not self.pinned and self.base is None:
            if not self.is_row_major:
                self.memory = self.dense_copy().memory
            self.pinned = True

    def _assign(self) -> Kernel | None:
        """The kernel that records a copy of such storage, if this thread is recording."""
        if self.device not in THREAD.recordings or not self.spec.size:
            return None
        return OPS["assign"].prepared(UNTAPED, [wrap(self, self.spec)], {}).kernel

    def copy(self) -> Storage:
        kernel = self._assign()
        return self.dense_copy() if kernel is None else kernel([self])[0]

    def dense_copy(self) -> DeviceStorage:
        twin = DeviceStorage.empty(self.device, self.spec)
        twin.fill(self)
        return twin

    def write(self, source: Storage) -> None:
        if source.device is self.device and self.base is None and not self.is_aliased and (kernel := self._assign()):
            (source,) = kernel([source], [self])
        if source is not self:
            self.device._flush()
            self.fill(source)

    def fill(self, source: Storage) -> None:
        """Write at once, to storage that no recording reads."""
        device, memory = self.device, self.memory
        if isinstance(source, DeviceStorage) and source.device is device:
            source = source.dense_copy() if source.memory.buffer is memory.buffer and device._plans else source
            if source.owner is not self.owner and device.run("assign", [source.memory], {}, [memory]):
                return
        fills = memory.spec.size * memory.spec.dtype.itemsize == self.nbytes
        if fills and self.is_row_major:
            device.upload(memory.buffer, np.ascontiguousarray(source.array).reshape(-1).view(np.uint8))
        elif device._plans and memory.spec.size:
            staged = DeviceStorage.empty(device, memory.spec)
            staged.fill(source)
            self.fill(staged)
        elif memory.spec.size:
            data = self._downloaded()
            within(data, memory.spec, memory.strides, memory.offset)[...] = source.array
            device.upload(memory.buffer, data)

    def viewed(self, op: Op, attrs: dict[str, Any], spec: Spec) -> Storage:
        if not spec.size:
            return DeviceStorage.empty(self.device, spec)
        self.pin()
        memory = self.memory
        found = viewed_window(op, tuple(attrs.items()), memory.spec, memory.strides, memory.offset, self.nbytes)
        if found is None:
            return self.dense_copy().viewed(op, attrs, spec)
        view = DeviceStorage(self.device, Array(memory.buffer, spec, *found), self.nbytes)
        owner: Any = self.owner
        view.base, owner.is_aliased = owner, True
        return view

    def moved_to(self, copy: Any) -> Storage:
        copy.pin()
        owner: Any = self.base
        moved = Array(copy.memory.buffer, self.spec, self.strides, self.memory.offset - owner.memory.offset)
        view = DeviceStorage(self.device, moved, copy.nbytes)
        view.base = copy
        return view
