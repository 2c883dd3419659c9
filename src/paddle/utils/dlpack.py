"""Sharing memory with other libraries through DLPack."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from paddle.base.arguments import require_tensor
from paddle.base.places import placed
from yuloh.core import plugins
from yuloh.core.storage import Storage
from yuloh.core.tensor import Tensor, from_array, wrap
from yuloh.ops import elementwise as ew

_CUDA = 2


class _Capsule:
    """A bare capsule, behind the protocol that NumPy asks for."""

    def __init__(self, capsule: Any) -> None:
        self.capsule = capsule

    def __dlpack__(self, **options: Any) -> Any:
        return self.capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return _device_of(self.capsule)


def _device_of(capsule: Any) -> tuple[int, int]:
    """The kind and number of the device, which follow the address in a DLTensor."""
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    kind, index = (ctypes.c_int32 * 2).from_address(address + ctypes.sizeof(ctypes.c_void_p))
    return kind, index


def to_dlpack(x: Tensor) -> Any:
    """A capsule on the tensor's memory."""
    require_tensor("to_dlpack", "x", x)
    return x.detach().__dlpack__()


def from_dlpack(dlpack: Any, *, device: Any = None, copy: bool | None = None) -> Tensor:
    """A tensor on the memory of a capsule, or of an object with `__dlpack__`.

    >>> array = np.zeros(2)
    >>> paddle.from_dlpack(array).numpy()
    array([0., 0.])
    """
    if not hasattr(dlpack, "__dlpack__") and type(dlpack).__name__ != "PyCapsule":
        raise TypeError(
            f"from_dlpack: takes a DLPack capsule or an object with __dlpack__, not {type(dlpack).__name__}"
        )
    kind, index = dlpack.__dlpack_device__() if hasattr(dlpack, "__dlpack__") else _device_of(dlpack)
    if kind == _CUDA:
        gpu: Any = plugins.device("gpu", index)
        x = gpu.adopted(dlpack if hasattr(dlpack, "__dlpack__") else _Capsule(dlpack))
        return placed(ew.assign(x) if copy else x, device or f"gpu:{index}")
    array = np.from_dlpack(dlpack if hasattr(dlpack, "__dlpack__") else _Capsule(dlpack))
    if copy:
        return placed(from_array(array.copy()), device or "cpu")
    # NumPy marks what the older protocol lends as read-only, though the protocol does not.
    lent = {**array.__array_interface__, "data": (array.ctypes.data, False)}
    writable = array if array.flags.writeable or hasattr(dlpack, "__dlpack__") else np.asarray(_Lender(array, lent))
    storage = Storage(writable if writable.flags.writeable else array.copy())
    storage.pinned = True
    return placed(wrap(storage.view(storage.array), from_array(array).spec), device or "cpu")


class _Lender:
    def __init__(self, owner: np.ndarray, interface: dict[str, Any]) -> None:
        self.owner = owner
        self.__array_interface__ = interface
