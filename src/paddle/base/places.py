"""Places, which say where a tensor's memory is, and the place where new tensors go."""

from __future__ import annotations

from typing import Any

from yuloh.core import plugins
from yuloh.core.state import STATE
from yuloh.core.storage import Storage
from yuloh.core.tensor import Tensor, repoint, storage_of
from yuloh.ops import elementwise as ew


class Place:
    """A kind of device, and which one of that kind."""

    def __init__(self, kind: str = "cpu", index: int = 0) -> None:
        self._kind = kind
        self._index = index

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and (self._kind, self._index) == (other._kind, other._index)

    _equals = __eq__

    def __hash__(self) -> int:
        return hash((self._kind, self._index))

    @property
    def _label(self) -> str:
        return "cpu" if self.is_cpu_place() else f"{self._kind}:{self._index}"

    def __repr__(self) -> str:
        return f"Place({self._label})"

    def set_place(self, place: Place) -> None:
        self._kind, self._index = place._kind, place._index

    def is_cpu_place(self) -> bool:
        return self._kind == "cpu"

    def is_gpu_place(self) -> bool:
        return self._kind == "gpu"

    def is_xpu_place(self) -> bool:
        return self._kind == "xpu"

    def is_cuda_pinned_place(self) -> bool:
        return self._kind == "gpu_pinned"

    def is_xpu_pinned_place(self) -> bool:
        return self._kind == "xpu_pinned"

    def is_ipu_place(self) -> bool:
        return self._kind == "ipu"

    def is_custom_place(self) -> bool:
        return self._kind not in ("cpu", "gpu", "xpu")

    def get_device_id(self) -> int:
        return self._index

    def get_device_type(self) -> str:
        return self._kind

    gpu_device_id = xpu_device_id = custom_device_id = get_device_id
    custom_device_type = get_device_type


class CPUPlace(Place):
    def __init__(self) -> None:
        super().__init__()


class CustomPlace(Place):
    """Device `dev_id` of the plug-in that is registered as `dev_type`."""

    def __init__(self, dev_type: str, dev_id: int = 0) -> None:
        plugins.device(dev_type, dev_id)
        super().__init__(dev_type, dev_id)


class CUDAPlace(Place):
    def __init__(self, dev_id: int = 0) -> None:
        plugins.device("gpu", dev_id)
        super().__init__("gpu", dev_id)


class XPUPlace(Place):
    def __init__(self, dev_id: int = 0) -> None:
        plugins.device("xpu", dev_id)
        super().__init__("xpu", dev_id)


class CUDAPinnedPlace(CPUPlace):
    """Host memory that a GPU copies from at its full speed."""

    def __init__(self) -> None:
        plugins.device("gpu", 0)
        super().__init__()

    def __repr__(self) -> str:
        return "Place(gpu_pinned)"

    def is_cuda_pinned_place(self) -> bool:
        return True


class XPUPinnedPlace(CPUPlace):
    """Host memory for an XPU to copy from, which here is ordinary host memory."""

    def __init__(self) -> None:
        plugins.device("xpu", 0)
        super().__init__()


def as_place(value: Any) -> Place:
    """A place from a place, a name such as "cpu" or "xpu:1", or None for the current one."""
    if isinstance(value, Place):
        return value
    if value is None:
        return _place(plugins.current)
    if isinstance(value, int) and not isinstance(value, bool):  # a number alone names one of the current kind, or a GPU
        value = f"{plugins.current.kind if plugins.current else 'gpu'}:{value}"
    kind, _, index = str.lower(value).partition(":") if isinstance(value, str) else ("", "", "")
    if not kind or (index and not index.isdigit()):
        raise ValueError(f'{value!r} is not a device; use a place, or a name such as "cpu" or "xpu:0"')
    kind = "gpu" if kind == "cuda" else kind
    number = int(index) if index else plugins.own_gpu() if kind == "gpu" else 0
    return CPUPlace() if kind == "cpu" else _place(plugins.device(kind, number))


def _place(device: plugins.Device | None) -> Place:
    if device is None:
        return CPUPlace()
    if device.kind in ("gpu", "xpu"):
        return CUDAPlace(device.index) if device.kind == "gpu" else XPUPlace(device.index)
    return CustomPlace(device.kind, device.index)


def place_of(x: Tensor) -> Place:
    return CUDAPinnedPlace() if storage_of(x).is_page_locked else _place(storage_of(x).device)


def device_at(place: Any) -> plugins.Device | None:
    """The engine's device for anything that `as_place` takes: None for the CPU."""
    if place is None:
        return plugins.current
    place = as_place(place)
    return None if place.is_cpu_place() else plugins.device(place._kind, place._index)


def pinned(x: Tensor) -> Tensor:
    """`x` on the host, in page-locked memory if there is an NVIDIA GPU to copy it to."""
    x = plugins.moved(x, None)
    lock = None if x.is_symbolic or plugins.cuda_problem() else getattr(plugins.device("gpu", 0), "pinned", None)
    if lock is None or storage_of(x).is_page_locked:
        return x
    out = ew.assign(x)
    storage = Storage(lock(storage_of(out).array))
    storage.is_page_locked = storage.pinned = True
    repoint(out, storage)
    return out


def placed(x: Tensor, place: Any = None, requires_grad: bool = False, pin_memory: bool = False) -> Tensor:
    """Finish a new tensor by the keywords that all creation functions take."""
    device = device_at(place)
    if pin_memory and device is None:
        raise RuntimeError("pin_memory=True prepares host memory for a GPU or XPU, and the device is the CPU")
    # A Program has no place until it is run.
    x = plugins.moved(x, None if pin_memory or hasattr(STATE.recorder, "program") else device)
    if pin_memory or isinstance(place, CUDAPinnedPlace):
        x = pinned(x)
    if requires_grad:
        x.stop_gradient = False
    return x
