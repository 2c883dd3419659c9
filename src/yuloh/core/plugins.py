"""Devices other than the host: the interface that a plug-in implements, and how ops reach it."""

from __future__ import annotations

import abc
import copy
import functools
import os
import pkgutil
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from yuloh.core import dtypes, tape
from yuloh.core.device import run_reference
from yuloh.core.dtypes import DType
from yuloh.core.errors import NoDeviceError
from yuloh.core.op import Op
from yuloh.core.registry import OPS
from yuloh.core.sizes import is_known
from yuloh.core.spec import Spec
from yuloh.core.state import STATE
from yuloh.core.storage import Storage
from yuloh.core.tensor import Tensor, from_array, wrap

if TYPE_CHECKING:
    from yuloh.core.op import Proceed

SETTING = "YULOH_DEVICES"
ENTRY_POINTS = "yuloh.devices"
_BUILT_IN = {"opencl": "yuloh.devices.opencl.device:OpenCLDevice"}


class Array:
    """Elements in a device's `buffer`: the first is `offset` elements in, and `strides` count elements too."""

    def __init__(self, buffer: Any, spec: Spec, strides: tuple[int, ...] | None = None, offset: int = 0) -> None:
        self.buffer = buffer
        self.spec = spec
        self.strides = dense_strides(spec.shape) if strides is None else strides
        self.offset = offset


def dense_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(int(np.prod(shape[axis + 1 :])) for axis in range(len(shape)))


class Device(abc.ABC):
    """One device of a plug-in. Only memory is required: an op that `run` declines is computed on the host."""

    name = "device"  # of the hardware

    def __init__(self, kind: str, index: int) -> None:
        self.kind = kind
        self.index = index

    @classmethod
    def count(cls) -> int:
        """How many such devices there are."""
        return 1

    @abc.abstractmethod
    def allocate(self, nbytes: int) -> Any:
        """A buffer, to be freed when nothing refers to it."""

    @abc.abstractmethod
    def upload(self, buffer: Any, data: np.ndarray) -> None:
        """Copy a vector of bytes over the whole of a buffer."""

    @abc.abstractmethod
    def download(self, buffer: Any, data: np.ndarray) -> None:
        """Copy the whole of a buffer into a vector of bytes."""

    def run(self, op: str, operands: Sequence[Array | None], attrs: dict[str, Any], results: Sequence[Array]) -> bool:
        """Compute a primitive into `results` and return True, or do nothing and return False."""
        return False

    def supports(self, op: str, dtype: DType) -> bool:
        """Whether `run` takes the primitive on operands of this type."""
        return False

    def synchronize(self) -> None:  # noqa: B027
        """Wait for the work that `run` has queued."""

    def dtypes(self, name: str) -> list[DType]:
        """The types in which an op needs no kernel of the host. A view needs at most a copy."""
        name = "assign" if name in OPS and OPS[name].view else name
        return [dtype for dtype in dtypes.BY_LABEL.values() if self.supports(name, dtype)]


class DeviceStorage(Storage):
    """Storage in a device's buffer. Reading `array` downloads a copy, so whatever only reads works unchanged."""

    device: Device
    pinned = True

    def __init__(self, device: Device, spec: Spec) -> None:
        self.device = device
        self.nbytes = max(spec.size, 1) * spec.dtype.itemsize
        self.memory = Array(device.allocate(self.nbytes), spec)

    def _within(self, data: np.ndarray) -> np.ndarray:
        """This storage's elements, in host bytes that stand for the whole buffer."""
        (shape, dtype), size = self.memory.spec, self.memory.spec.dtype.itemsize
        return np.ndarray(shape, dtype.numpy, data, self.memory.offset * size, [n * size for n in self.memory.strides])

    def _downloaded(self) -> np.ndarray:
        data = np.empty(self.nbytes, np.uint8)
        self.device.download(self.memory.buffer, data)
        return data

    @property
    def array(self) -> np.ndarray:  # type: ignore[override]
        array = self._within(self._downloaded())
        array.flags.writeable = False
        return array

    def copy(self) -> Storage:
        twin = DeviceStorage(self.device, self.memory.spec)
        twin.write(self)
        return twin

    def write(self, source: Storage) -> None:
        if isinstance(source, DeviceStorage) and source.device is self.device and source.owner is not self.owner:
            if self.device.run("assign", [source.memory], {}, [self.memory]):
                return
        data = np.empty(self.nbytes, np.uint8) if self.base is None else self._downloaded()
        self._within(data)[...] = source.array
        self.device.upload(self.memory.buffer, data)

    def viewed(self, op: Op, attrs: dict[str, Any], spec: Spec) -> Storage:
        """Take a view, by letting NumPy take it of host memory that is never filled."""
        data = np.empty(self.nbytes, np.uint8)
        array = op.numpy(self._within(data), **attrs)
        if not spec.size:
            return DeviceStorage(self.device, spec)
        if not np.may_share_memory(array, data):
            return self.copy().viewed(op, attrs, spec)  # type: ignore[attr-defined]
        view = copy.copy(self)
        offset, *strides = (n // array.itemsize for n in (array.ctypes.data - data.ctypes.data, *array.strides))
        view.base, view.memory = self.owner, Array(self.memory.buffer, spec, tuple(strides), offset)
        return view


current: Device | None = None  # where `paddle` puts new tensors
_devices: dict[tuple[str, int], Device] = {}
_warned: set[tuple[str, str]] = set()


@functools.cache
def _registered() -> dict[str, str]:
    """Each kind of device, with its class as `module:name`."""
    from importlib.metadata import entry_points  # which is slow to import

    found = {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}
    known = _BUILT_IN | found
    for entry in filter(None, os.environ.get(SETTING, "").split(",")):
        kind, _, plugin = (part.strip() for part in entry.partition("="))
        found[kind] = known.get(plugin or kind, plugin)
        if ":" not in found[kind] or kind == "cpu":
            raise ValueError(f"{SETTING}: {entry!r} must be kind=plugin, with one of {list(known)} or a module:Class")
    return found


def kinds() -> list[str]:
    return list(_registered())


def count(kind: str) -> int:
    return pkgutil.resolve_name(_registered()[kind]).count() if kind in _registered() else 0


def device(kind: str, index: int) -> Device:
    if (kind, index) not in _devices:
        if kind not in _registered():
            raise NoDeviceError(
                f"there is no {kind!r} device: no plug-in is registered under that name. Use the CPU, or set "
                f"{SETTING}={kind}=opencl to run on OpenCL"
            )
        if not 0 <= index < count(kind):
            raise NoDeviceError(f"there is no {kind}:{index}; the plug-in has {count(kind)} devices")
        _devices[kind, index] = pkgutil.resolve_name(_registered()[kind])(kind, index)
        if _route not in Op.interceptors:
            Op.interceptors += (_route,)
    return _devices[kind, index]


def make_current(chosen: Device | None) -> None:
    global current
    current = chosen


def _storage_on(to: Device | None, x: Tensor) -> Storage:
    if x._storage.device is to:
        return x._storage
    if to is None:
        return Storage(np.array(x._storage.array, order="C"))
    storage = DeviceStorage(to, x._spec)
    storage.write(x._storage)
    return storage


class _Moved(tape.Node):
    name = "moved"
    source: Device | None

    def backward(self, grads: dict[int, Tensor], needs: tuple[bool, ...]) -> Sequence[Tensor | None]:
        return [moved(grads[0], self.source)]


def moved(x: Tensor, to: Device | None) -> Tensor:
    """`x` on a device, or with None on the host: itself if it is there. A graph's values have no place."""
    storage = x._storage
    if storage.device is to or storage.symbolic:
        if storage.unplaced:
            storage.unplaced = False
        return x
    out = wrap(_storage_on(to, x), x._spec)
    if not x.stop_gradient and STATE.grad_enabled:
        node = _Moved([tape.edge_of(x)])
        node.source = storage.device
        tape.attach(out, (node, 0))
    return out


def _device_of(op: Op, tensors: Sequence[Tensor]) -> Device | None:
    """A 0-d tensor on the host, like one that has no place yet, joins the others wherever they are."""
    placed = [x for x in tensors if x._storage.device is not None or (x.ndim and not x._storage.unplaced)]
    found = {x._storage.device for x in placed}
    if len(found) > 1:
        listed = ", ".join(
            f"{x._spec} on {((d := x._storage.device) and f'{d.kind}:{d.index}') or 'cpu'}" for x in placed
        )
        raise ValueError(f"{op.name}: the operands are on different devices ({listed}); move them with Tensor.to")
    return found.pop() if found else None


def _route(op: Op, operands: Sequence[Any], attrs: dict[str, Any], proceed: Proceed) -> Any:
    tensors = [x for x in operands if isinstance(x, Tensor)]
    chosen = _device_of(op, tensors)
    if chosen is not None:
        return op.run_with(functools.partial(_compute, chosen), operands, attrs)
    returned = proceed(op, operands, attrs)
    if all(x._storage.unplaced for x in tensors):
        for out in [returned] if isinstance(returned, Tensor) else returned:
            out._storage.unplaced = True
    return returned


def _compute(
    on: Device, op: Op, operands: Sequence[Any], attrs: dict[str, Any], results: Sequence[Spec]
) -> list[Tensor]:
    if op.view:
        return [wrap(operands[0]._storage.viewed(op, attrs, spec), spec) for spec in results]
    if all(is_known(*spec.shape) for spec in results):
        inputs: list[Any] = [x if x is None else _storage_on(on, x) for x in operands]
        outputs = [DeviceStorage(on, spec) for spec in results]
        if on.run(op.name, [x and x.memory for x in inputs], attrs, [x.memory for x in outputs]):
            return list(map(wrap, outputs, results))
    if (on.kind, op.name) not in _warned:
        _warned.add((on.kind, op.name))
        warnings.warn(f"{on.kind} has no kernel for this call of {op.name}, so it runs on the host", stacklevel=2)
    arrays = run_reference(op, [x if x is None else np.array(x._storage.array) for x in operands], attrs, results)
    return [moved(from_array(array), on) for array in arrays]
