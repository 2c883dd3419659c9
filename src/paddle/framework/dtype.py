"""Data types, their limits, and the type of new float tensors."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.dtypes import DType, as_dtype
from yuloh.core.errors import DTypeError

_default = dtypes.float32


def set_default_dtype(d: Any) -> None:
    """Choose the float type that tensors get when none is given."""
    global _default
    dtype = as_dtype(d)
    if not dtype.is_floating_point or dtype.itemsize < 2:
        raise DTypeError(f"set_default_dtype: takes float16, bfloat16, float32 or float64, not {dtype.label}")
    _default = dtype


def get_default_dtype() -> str:
    return _default.label


def dtype_or_default(dtype: Any = None) -> DType:
    return _default if dtype is None else as_dtype(dtype)


class iinfo:
    """The limits of an integer type."""

    def __init__(self, dtype: Any) -> None:
        dtype = as_dtype(dtype)
        if not dtype.is_integer:
            raise DTypeError(f"iinfo: takes an integer type, not {dtype.label}; use finfo for floats")
        limits = np.iinfo(dtype.numpy)
        self.min, self.max, self.bits, self.dtype = int(limits.min), int(limits.max), limits.bits, dtype.label

    def __repr__(self) -> str:
        return f"paddle.iinfo(min={self.min}, max={self.max}, bits={self.bits}, dtype={self.dtype})"


class finfo:
    """The limits of a float type, or of the parts of a complex one."""

    def __init__(self, dtype: Any = None, *, type: Any = None) -> None:
        dtype = dtypes.real_dtype(as_dtype(type if dtype is None else dtype))
        if not dtype.is_floating_point:
            raise DTypeError(f"finfo: takes a float or complex type, not {dtype.label}; use iinfo for integers")
        limits = (np if dtype.is_native else importlib.import_module("ml_dtypes")).finfo(dtype.numpy)
        self.min, self.max, self.eps = float(limits.min), float(limits.max), float(limits.eps)
        self.resolution = 10.0**-limits.precision
        self.smallest_normal = self.tiny = float(limits.tiny)
        self.bits, self.dtype = limits.bits, dtype.label

    def __repr__(self) -> str:
        names = ("min", "max", "eps", "resolution", "smallest_normal", "tiny")
        listed = ", ".join(f"{name}={getattr(self, name):g}" for name in names)
        return f"paddle.finfo({listed}, bits={self.bits}, dtype={self.dtype})"
