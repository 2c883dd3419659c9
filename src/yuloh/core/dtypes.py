"""Paddle's data types and their NumPy counterparts."""

from __future__ import annotations

import importlib
from functools import cached_property
from typing import Any

import numpy as np

from yuloh.core.errors import DTypeError


class DType:
    """One element type. There is one instance of each, so `is` compares them."""

    def __init__(self, label: str, kind: str, itemsize: int, code: int) -> None:
        self.label = label
        self.name = label.upper()
        self.kind = kind
        self.itemsize = itemsize
        self.value = code
        self.is_floating_point = kind == "f"
        self.is_complex = kind == "c"
        self.is_integer = kind in "iu"
        self.is_inexact = kind in "fc"
        self.is_narrow = kind == "f" and itemsize < 4
        self.is_native = not label.startswith(("bfloat", "float8"))
        BY_LABEL[label] = self
        setattr(DType, self.name, self)

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        """The dtype of the arrays that hold such elements."""
        if self.is_native:
            return np.dtype(self.label)
        return np.dtype(getattr(importlib.import_module("ml_dtypes"), self.label))  # type: ignore[no-any-return]

    @property
    def exchanged(self) -> np.dtype[Any]:
        """The dtype that `Tensor.numpy` and files use: integers holding the bits, for the types that NumPy lacks."""
        if self.is_native:
            return self.numpy
        return np.dtype(np.uint16 if self.itemsize == 2 else np.int8)

    def __int__(self) -> int:
        return self.value

    def __repr__(self) -> str:
        return f"paddle.{self.label}"

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.label,)


BY_LABEL: dict[str, DType] = {}

bool_ = DType("bool", "b", 1, 1)
uint8 = DType("uint8", "u", 1, 2)
int8 = DType("int8", "i", 1, 3)
int16 = DType("int16", "i", 2, 5)
uint32 = DType("uint32", "u", 4, 6)
int32 = DType("int32", "i", 4, 7)
uint64 = DType("uint64", "u", 8, 8)
int64 = DType("int64", "i", 8, 9)
float32 = DType("float32", "f", 4, 10)
float64 = DType("float64", "f", 8, 11)
complex64 = DType("complex64", "c", 8, 12)
complex128 = DType("complex128", "c", 16, 13)
float16 = DType("float16", "f", 2, 15)
bfloat16 = DType("bfloat16", "f", 2, 16)
float8_e4m3fn = DType("float8_e4m3fn", "f", 1, 17)
float8_e5m2 = DType("float8_e5m2", "f", 1, 18)

# Paddle spells bfloat16 as uint16 wherever it meets NumPy.
SPELLINGS: dict[Any, DType] = {**BY_LABEL, "uint16": bfloat16}


def as_dtype(value: Any) -> DType:
    """Accept a `DType`, a name, or anything that NumPy takes as a dtype."""
    if isinstance(value, DType):
        return value
    try:
        return SPELLINGS[value]
    except (KeyError, TypeError):
        pass
    try:
        found = SPELLINGS[np.dtype(value).name] if value is not None else None
    except (KeyError, TypeError):
        found = None
    if found is None:
        raise DTypeError(f"{value!r} is not a data type that a tensor can hold; use one of {', '.join(BY_LABEL)}")
    SPELLINGS[value] = found
    return found


def accumulation_dtype(dtype: DType) -> DType:
    """The type in which arithmetic on `dtype` is carried out."""
    return float32 if dtype.is_narrow else dtype


def real_dtype(dtype: DType) -> DType:
    """The type of the real part."""
    return {complex64: float32, complex128: float64}.get(dtype, dtype)


def complex_dtype(dtype: DType) -> DType:
    """The smallest complex type that holds `dtype`."""
    return complex128 if dtype in (float64, complex128) else complex64
