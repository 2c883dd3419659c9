"""DLPack's capsules, plain and versioned, in every type that a tensor has."""

from __future__ import annotations

import ctypes
import weakref
from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.dtypes import DType

VERSION = (1, 1)  # the first with FP8
HOST_KINDS = (1, 3)  # of device: the CPU, and memory that CUDA has pinned

_CODES = {dtypes.bfloat16: 4, dtypes.float8_e4m3fn: 10, dtypes.float8_e5m2: 12}
_DTYPES = {
    (_CODES.get(dtype) or {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}[dtype.kind], dtype.itemsize * 8): dtype
    for dtype in dtypes.BY_LABEL.values()
}
_READ_ONLY = 1
_ADDRESS, _SIZES = ctypes.c_void_p, ctypes.POINTER(ctypes.c_int64)
_Deleter = ctypes.PYFUNCTYPE(None, _ADDRESS)
# A capsule points at its name, so these must live for good.
_USED = {b"dltensor": b"used_dltensor", b"dltensor_versioned": b"used_dltensor_versioned"}

_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer = ctypes.PYFUNCTYPE(_ADDRESS, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
_rename = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_SetName", ctypes.pythonapi))


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", _ADDRESS),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", _SIZES),
        ("strides", _SIZES),
        ("byte_offset", ctypes.c_uint64),
    )


class _Plain(ctypes.Structure):
    _fields_ = (("tensor", _Tensor), ("context", _ADDRESS), ("deleter", _ADDRESS))
    flags = 0


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", _ADDRESS),
        ("deleter", _ADDRESS),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


def _contents(capsule: Any) -> _Plain | _Versioned:
    if (name := _name(capsule)) not in _USED:
        raise ValueError(f"from_dlpack: a capsule of DLPack can be used only once, and this one is named {name!r}")
    if name == b"dltensor":
        return _Plain.from_address(_pointer(capsule, name))
    managed = _Versioned.from_address(_pointer(capsule, name))
    if managed.version[0] != VERSION[0]:
        raise BufferError(f"from_dlpack: the capsule has version {managed.version[0]}, and only {VERSION[0]} is known")
    return managed


def device_of(capsule: Any) -> tuple[int, int]:
    """Its kind and number."""
    kind, index = _contents(capsule).tensor.device
    return kind, index


def capsule_of(array: Any, dtype: DType, **options: Any) -> Any:
    """The array's library makes it. For a type that the library lacks, it lends the bits, which are then relabelled."""
    if isinstance(array, np.ndarray) and np.lib.NumpyVersion(np.__version__) < "2.1.0":
        options.pop("max_version", None)  # every taker must accept a plain capsule
    if dtype.is_native:
        return array.__dlpack__(**options)
    capsule = array.view(f"u{dtype.itemsize}").__dlpack__(**options)
    managed = _contents(capsule)
    managed.tensor.code = _CODES[dtype]
    if isinstance(managed, _Versioned):
        managed.version[:] = max(tuple(managed.version), VERSION)
    return capsule


class _Loan:
    """The memory of a capsule, as NumPy reads it. Its lender is told when the last array on it is gone."""

    def __init__(self, managed: _Plain | _Versioned, itemsize: int) -> None:
        tensor = managed.tensor
        self.__array_interface__ = {
            "shape": tuple(tensor.shape[: tensor.ndim]),
            "strides": tuple(step * itemsize for step in tensor.strides[: tensor.ndim]) if tensor.strides else None,
            "typestr": f"|V{itemsize}",
            # An empty tensor may have no address, which NumPy would refuse.
            "data": ((tensor.data or 64) + tensor.byte_offset, bool(managed.flags & _READ_ONLY)),
            "version": 3,
        }
        if managed.deleter:
            weakref.finalize(self, _Deleter(managed.deleter), ctypes.addressof(managed)).atexit = False


def array_on(capsule: Any) -> np.ndarray:
    """An array on the host's memory that a capsule lends, which uses the capsule up."""
    managed = _contents(capsule)
    tensor = managed.tensor
    if tensor.device[0] not in HOST_KINDS:
        raise BufferError(f"from_dlpack: the memory is on DLPack's kind of device {tensor.device[0]}, which is unknown")
    if (dtype := _DTYPES.get((tensor.code, tensor.bits))) is None or tensor.lanes != 1:
        raise BufferError(f"from_dlpack: no tensor holds DLPack's type {(tensor.code, tensor.bits, tensor.lanes)}")
    _rename(capsule, _USED[_name(capsule)])
    return np.asarray(_Loan(managed, dtype.itemsize)).view(dtype.numpy)
