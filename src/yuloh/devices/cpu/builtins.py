"""Machine code as a function of CPython's own, which costs a tenth of a call through ctypes."""

from __future__ import annotations

import ctypes
import functools
import importlib
from collections.abc import Callable
from typing import Any

from yuloh.compiler import jit

ADDRESS = ctypes.c_void_p
# Where CPython keeps the contents of bytes, and where NumPy's fields of an array begin.
BYTES_AT, FIELDS_AT = bytes.__basicsize__ - 1, object.__basicsize__
_FASTCALL = 0x80
_NEW_FROM_DESCR = 94  # the place of `PyArray_NewFromDescr` in NumPy's C API


def address_of(function: Any) -> int:
    return ctypes.cast(function, ADDRESS).value or 0


def immortal(value: Any) -> Any:
    """Daemon threads may still be in native code while the interpreter clears its modules."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
    return value


def _api(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


@functools.cache
def _definition(code: jit.Code) -> int:
    label = ctypes.create_string_buffer(b"kernel")
    definition = (ctypes.c_size_t * 4)(ctypes.addressof(label), code.address, _FASTCALL, 0)
    immortal((label, definition, code))
    return ctypes.addressof(definition)


def builtin(code: jit.Code) -> Callable[..., Any]:
    """`code` gets a null, the arguments and their count. It is never freed."""
    make = _api("PyCFunction_NewEx", ctypes.py_object, ADDRESS, ADDRESS, ADDRESS)
    return make(_definition(code), None, None)  # type: ignore[no-any-return]


@functools.cache
def new_array_address() -> int:
    """NumPy's C function that allocates an array of a given type, shape and strides."""
    capsule = importlib.import_module("numpy._core._multiarray_umath")._ARRAY_API
    table = _api("PyCapsule_GetPointer", ADDRESS, ctypes.py_object, ctypes.c_char_p)(capsule, None)
    return int(ctypes.cast(table, ctypes.POINTER(ADDRESS))[_NEW_FROM_DESCR])
