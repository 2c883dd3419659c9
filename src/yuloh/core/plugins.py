"""Devices other than the host: the interface that a plug-in implements, finding one, and moving tensors to it."""

from __future__ import annotations

import abc
import functools
import importlib.util
import os
import pkgutil
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from yuloh.core import dtypes, tape
from yuloh.core.device_memory import Array, DeviceStorage
from yuloh.core.dtypes import DType
from yuloh.core.errors import NoDeviceError
from yuloh.core.registry import OPS
from yuloh.core.spec import Spec
from yuloh.core.state import STATE, set_defaults
from yuloh.core.storage import Storage
from yuloh.core.tensor import Tensor, wrap

if TYPE_CHECKING:
    from yuloh.core.op import Op

SETTING = "YULOH_DEVICES"
ENTRY_POINTS = "yuloh.devices"
# Whether a GPU may round the float32 operands of these to ten bits, and whether it must add in one order at every run.
ARITHMETIC = {"tf32_gemm": False, "tf32_conv": True, "repeatable": False}
_BUILT_IN = {"opencl": "yuloh.devices.opencl.device:OpenCLDevice", "cuda": "yuloh.devices.cuda.device:CUDADevice"}


class DeclinedError(Exception):
    """A device has no kernel for a composite that it was given whole."""


class Device(abc.ABC):
    """One device of a plug-in. Only memory is required: an op that `run` declines is computed on the host."""

    name = "device"  # of the hardware
    _plans = False  # whether it runs whole graphs, as a `GridDevice` does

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

    def multiplies(self, dtype: DType) -> bool:
        """Whether its hardware, or a library, multiplies matrices of this type."""
        return self.supports("gemm", dtype)

    def synchronize(self) -> None:  # noqa: B027
        """Wait for the work that `run` has queued."""

    def dtypes(self, name: str) -> list[DType]:
        """The types in which an op needs no kernel of the host. A view needs at most a copy."""
        name = "assign" if name in OPS and OPS[name].view else name
        return [dtype for dtype in dtypes.BY_LABEL.values() if self.supports(name, dtype)]

    def _flush(self) -> None:  # noqa: B027
        """Queue the eager ops that any thread has recorded."""

    def _address_of(self, array: Array) -> int:
        raise RuntimeError(f"the memory of {self.kind}:{self.index} has no address; use cpu() first")

    def _store_rows(self, table: Storage, ids: Storage, rows: Storage) -> bool:
        """Overwrite some rows of a matrix where it lies, or return False. All three are on this device."""
        return False

    def _by_library(
        self, op: Op, operands: Sequence[Any], attrs: dict[str, Any], results: Sequence[Spec]
    ) -> list[Tensor] | None:
        return None


current: Device | None  # where `paddle` puts new tensors
_devices: dict[tuple[str, int], Device] = {}


def __getattr__(name: str) -> Device | None:
    """As in Paddle, new tensors go to the first GPU if there is one. It is looked for on first need."""
    if name != "current":
        raise AttributeError(name)
    make_current(None if cuda_problem() else device("gpu", own_gpu()))
    return globals()["current"]  # type: ignore[no-any-return]


def own_gpu() -> int:
    """The number of the GPU that a launcher gave this process."""
    return int(os.environ.get("FLAGS_selected_gpus", "").partition(",")[0] or 0)  # noqa: SIM112


@functools.cache
def cuda_problem() -> str | None:
    """Why no NVIDIA GPU can be used, and what to do about it."""
    missing = [name for name in ("cupy", "nvmath") if importlib.util.find_spec(name) is None]
    if missing:
        return f"{' and '.join(missing)} must be installed for that; install yuloh with its `cuda` extra"
    return pkgutil.resolve_name("yuloh.devices.cuda.driver:problem")(own_gpu())  # type: ignore[no-any-return]


@functools.cache
def _registered() -> dict[str, str]:
    """Each kind of device, with its class as `module:name`."""
    from importlib.metadata import entry_points  # which is slow to import

    found = {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}
    known = _BUILT_IN | found
    if not cuda_problem():
        found.setdefault("gpu", _BUILT_IN["cuda"])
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
        if kind == "gpu" and kind not in _registered():
            raise NoDeviceError(f"there is no GPU to use: {cuda_problem()}. Or use the CPU")
        if kind not in _registered():
            raise NoDeviceError(
                f"there is no {kind!r} device: no plug-in is registered under that name. Use the CPU, or set "
                f"{SETTING}={kind}=opencl to run on OpenCL"
            )
        if not 0 <= index < count(kind):
            raise NoDeviceError(f"there is no {kind}:{index}; the plug-in has {count(kind)} devices, numbered from 0")
        _devices[kind, index] = pkgutil.resolve_name(_registered()[kind])(kind, index)
    if not STATE.has_devices:
        set_defaults(has_devices=True)
    return _devices[kind, index]


def opened() -> list[Device]:
    return list(_devices.values())


def make_current(chosen: Device | None) -> None:
    global current
    current = chosen
    set_defaults(device=chosen)


def _leave_gpu() -> None:
    """A forked child cannot use its parent's GPU, so a loader's workers make their tensors on the host."""
    if any(each._plans for each in opened()) or (cuda_problem.cache_info().currsize and not cuda_problem()):
        make_current(None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_gpu)


def storage_on(to: Device | None, x: Tensor) -> Storage:
    if x._storage.device is to:
        return x._storage
    if to is None:
        return Storage(np.array(x._storage.array, order="C"))
    storage = DeviceStorage.empty(to, x._spec)
    storage.fill(x._storage)
    return storage


class _Moved(tape.Node):
    name = "moved"
    source: Device | None

    def backward(self, grads: dict[int, Tensor], needs: tuple[bool, ...]) -> Sequence[Tensor | None]:
        return [moved(grads[0], self.source)]


def moved(x: Tensor, to: Device | None, keeps_free: bool = False) -> Tensor:
    """`x` on a device, or with None on the host: itself if it is there. A graph's values have no place.

    One that was free to join operands anywhere is tied to that place, unless it `keeps_free`.
    """
    storage = x._storage
    if storage.device is to or storage.symbolic:
        if storage.unplaced and not keeps_free:
            storage.unplaced = False
        return x
    out = wrap(storage_on(to, x), x._spec)
    if not x.stop_gradient and STATE.grad_enabled:
        node = _Moved([tape.edge_of(x)])
        node.source = storage.device
        tape.attach(out, (node, 0))
    return out
