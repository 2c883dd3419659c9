"""Tensors' storage in the memory of a device."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from yuloh.core.spec import Spec
from yuloh.core.storage import Storage
from yuloh.core.strides import Ints, dense_strides, is_dense, reshaped_strides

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


class DeviceStorage(Storage):
    """Storage in a device's buffer. Reading `array` downloads a copy, so whatever only reads works unchanged."""

    device: Device

    def __init__(self, device: Device, memory: Array, nbytes: int) -> None:
        self.device = device
        self.memory = memory
        self.nbytes = nbytes  # of the whole buffer

    @classmethod
    def empty(cls, device: Device, spec: Spec) -> DeviceStorage:
        nbytes = max(spec.size, 1) * spec.dtype.itemsize
        return cls(device, Array(device.allocate(nbytes), spec), nbytes)

    @property
    def strides(self) -> Ints:
        return self.memory.strides

    @property
    def is_row_major(self) -> bool:
        return is_dense(self.memory.spec.shape, self.memory.strides)

    @property
    def address(self) -> int:
        return self.device._address_of(self.memory)

    def _downloaded(self) -> np.ndarray:
        data = np.empty(self.nbytes, np.uint8)
        self.device.download(self.memory.buffer, data)
        return data

    @property
    def array(self) -> np.ndarray:  # type: ignore[override]
        spec = self.memory.spec
        part = self.device._plans and 0 < spec.size * spec.dtype.itemsize < self.nbytes - 4096
        source = self.copy() if part else self
        array = _within(source._downloaded(), spec, source.memory.strides, source.memory.offset)
        array.flags.writeable = False
        return array

    def pin(self) -> Any:
        if not self.pinned and self.base is None:
            if not self.is_row_major:
                self.memory = self.copy().memory
            self.pinned = True

    def copy(self) -> DeviceStorage:
        twin = DeviceStorage.empty(self.device, self.memory.spec)
        twin.write(self)
        return twin

    def write(self, source: Storage) -> None:
        device, memory = self.device, self.memory
        if isinstance(source, DeviceStorage) and source.device is device:
            source = source.copy() if source.memory.buffer is memory.buffer and device._plans else source
            if source.owner is not self.owner and device.run("assign", [source.memory], {}, [memory]):
                return
        fills = memory.spec.size * memory.spec.dtype.itemsize == self.nbytes
        if fills and self.is_row_major:
            device.upload(memory.buffer, np.ascontiguousarray(source.array).reshape(-1).view(np.uint8))
        elif device._plans and memory.spec.size:
            staged = DeviceStorage.empty(device, memory.spec)
            staged.write(source)
            self.write(staged)
        elif memory.spec.size:
            data = self._downloaded()
            _within(data, memory.spec, memory.strides, memory.offset)[...] = source.array
            device.upload(memory.buffer, data)

    def viewed(self, op: Op, attrs: dict[str, Any], spec: Spec) -> Storage:
        if not spec.size:
            return DeviceStorage.empty(self.device, spec)
        self.pin()
        memory = self.memory
        found = _view(op, tuple(attrs.items()), memory.spec, memory.strides, memory.offset, self.nbytes)
        if found is None:
            return self.copy().viewed(op, attrs, spec)
        view = DeviceStorage(self.device, Array(memory.buffer, spec, *found), self.nbytes)
        view.base = self.owner
        return view


def _within(data: np.ndarray, spec: Spec, strides: Ints, offset: int) -> np.ndarray:
    """The elements, in host bytes that stand for the whole buffer."""
    size = spec.dtype.itemsize
    return np.ndarray(spec.shape, spec.dtype.numpy, data, offset * size, [stride * size for stride in strides])


@functools.lru_cache(maxsize=4096)
def _view(
    op: Op, attrs: tuple[tuple[str, Any], ...], spec: Spec, strides: Ints, offset: int, nbytes: int
) -> tuple[Ints, int] | None:
    """The strides and offset of a view, or None if it takes a copy. NumPy takes it, of memory that is never touched."""
    if op.name == "reshape":
        shape = dict(attrs)["shape"]
        found = dense_strides(shape) if is_dense(spec.shape, strides) else reshaped_strides(spec.shape, strides, shape)
        return None if found is None else (found, offset)
    data = np.empty(nbytes, np.uint8)
    array = op.numpy(_within(data, spec, strides, offset), **dict(attrs))
    places = (array.ctypes.data - data.ctypes.data, *array.strides)
    if not np.may_share_memory(array, data) or any(place % array.itemsize for place in places):
        return None
    first, *steps = (place // array.itemsize for place in places)
    return tuple(steps), first
