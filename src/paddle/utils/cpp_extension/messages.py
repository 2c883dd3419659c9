"""What passes between yuloh and a library of ops: a tree of values, as 64-bit words.

Each value is its kind, then its bits or its length, then its contents. `include/yuloh/messages.h` is the other end.
"""

from __future__ import annotations

import ctypes
import itertools
import math
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from yuloh.core.dtypes import BY_LABEL, DType, as_dtype

_NONE, _BOOL, _INTEGER, _REAL, _TYPE, _TEXT, _ERROR, _LIST, _TENSOR = range(9)
_DTYPES = {dtype.value: dtype for dtype in BY_LABEL.values()}


class Message:
    """A value as words, which ctypes can pass. Those point at arrays that live as long as this does."""

    def __init__(self, value: Any) -> None:
        self._arrays: list[np.ndarray] = []
        words = self._words(value)
        self._as_parameter_ = (ctypes.c_int64 * len(words))(*words)

    def _words(self, value: Any) -> list[int]:
        match value:
            case None:
                return [_NONE, 0]
            case int():
                return [_BOOL if isinstance(value, bool) else _INTEGER, value]
            case float():
                return [_REAL, *struct.unpack("q", struct.pack("d", value))]
            case DType():
                return [_TYPE, value.value]
            case str() | BaseException():
                text = str(value).encode(errors="backslashreplace")
                return [_TEXT if isinstance(value, str) else _ERROR, len(text), *text]
            case np.ndarray():
                self._arrays.append(array := np.require(value, requirements=["C", "A", "W"]))
                return [_TENSOR, array.ndim, *array.shape, as_dtype(array.dtype).value, array.ctypes.data]
        return [_LIST, len(value), *itertools.chain(*map(self._words, value))]


def read(address: int) -> Any:
    """The value whose words are there, with copies of its tensors. An error is returned as an `OSError`."""
    words = ctypes.cast(address, ctypes.POINTER(ctypes.c_int64))
    return _value(words[at] for at in itertools.count())


def _value(words: Iterator[int]) -> Any:
    kind, word = next(words), next(words)
    if kind == _LIST:
        return [_value(words) for _ in range(word)]
    if kind == _TENSOR:
        shape, dtype = list(itertools.islice(words, word)), _DTYPES[next(words)]
        memory = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(next(words))
        return np.ndarray(shape, dtype.numpy, memoryview(memory)).copy()
    if kind in (_TEXT, _ERROR):
        text = bytes(itertools.islice(words, word)).decode(errors="replace")
        return text if kind == _TEXT else OSError(text)
    if kind == _REAL:
        return struct.unpack("d", struct.pack("q", word))[0]
    return {_NONE: None, _BOOL: bool(word), _INTEGER: word, _TYPE: _DTYPES.get(word)}[kind]
