"""Tensors made from attributes alone, and the passage between sizes and tensors."""

from __future__ import annotations

import reprlib
from functools import partial
from typing import Any

import numpy as np

from yuloh.core import dtypes, random, variates
from yuloh.core.dtypes import DType
from yuloh.core.errors import DTypeError
from yuloh.core.kernels import quietly
from yuloh.core.kinds import SOURCE, Source
from yuloh.core.op import composite, primitive
from yuloh.core.registry import OPS
from yuloh.core.sizes import Dim, Shape, Sym, maximum, provably_less
from yuloh.core.spec import Spec
from yuloh.core.state import STATE
from yuloh.core.tensor import Tensor, from_array


def check_shape(name: str, shape: Shape) -> Shape:
    if any(isinstance(size, float) for size in shape):
        raise DTypeError(f"{name}: the sizes {list(shape)} must be integers")
    if any(provably_less(size, 0) for size in shape):
        raise ValueError(f"{name}: shape {list(shape)} has a negative size")
    return shape


@primitive(kind=Source(copies=True))
def full(*, shape: Shape, value: Any, dtype: DType) -> Spec:
    return Spec(check_shape("full", shape), dtype)


@full.kernel
def _full_numpy(*, shape: Shape, value: Any, dtype: DType) -> np.ndarray:
    number = np.array(value).astype(dtype.numpy).reshape(())  # a tensor of one element may stand for it
    return np.full(shape, number) if shape else number


def filled(like: Tensor | Spec, value: Any) -> Tensor:
    """`value` in the shape and type of `like`."""
    spec = like if isinstance(like, Spec) else like._spec
    return full(shape=spec.shape, value=value, dtype=spec.dtype)


@primitive(kind=SOURCE)
def iota(*, size: Dim, dtype: DType) -> Spec:
    """0, 1, ... below `size`."""
    return Spec(check_shape("arange", (maximum(size, 0),)), dtype)


@iota.kernel
def _iota_numpy(*, size: int, dtype: DType) -> np.ndarray:
    return np.arange(size, dtype=np.int64)


@primitive()
def from_sizes(*, sizes: Shape, shape: Shape) -> Spec:
    """An int64 tensor of `shape` that holds `sizes`, which may be symbolic. `mutation.read_sizes` is the way back."""
    return Spec(shape, dtypes.int64)


@from_sizes.kernel
def _from_sizes_numpy(*, sizes: Shape, shape: Shape) -> np.ndarray:
    return np.array(sizes, np.int64).reshape(shape)


@primitive()
def bind_sizes(x: Spec, *, symbols: tuple[Sym, ...]) -> list[Spec]:
    """In a graph, gives `symbols` the values of the elements of `x`."""
    return []


@composite(fuse=False)
def shape64(x: Tensor) -> Tensor:
    return from_sizes(sizes=x.dims, shape=(x.ndim,))


def _holds_symbols(data: Any) -> bool:
    if isinstance(data, (list, tuple)):
        return any(map(_holds_symbols, data))
    return isinstance(data, Sym) or (isinstance(data, Tensor) and data._storage.symbolic)


def _holds_int(data: Any) -> bool:
    return any(map(_holds_int, data)) if isinstance(data, (list, tuple, range)) else type(data) is int


def constant(data: Any, dtype: DType | None = None) -> Tensor:
    """A copy of a number, an array or nested lists, in NumPy's type unless `dtype` is given. Lists may hold tensors."""
    if STATE.recorder is not None and _holds_symbols(data):
        if isinstance(data, (list, tuple)):
            data = OPS["stack"](*[constant(item, dtype) for item in data], axis=0)
        tensor = from_sizes(sizes=(data,), shape=()) if isinstance(data, Sym) else data
    else:
        try:
            array = np.array(data, order="C")
        except ValueError as error:
            raise ValueError(f"a tensor's data must be nested lists of equal lengths: {error}") from None
        if array.dtype.kind in "OSU":
            raise DTypeError(f"a tensor holds numbers, so it cannot be made from {reprlib.repr(data)}")
        if array.dtype == np.int32 == np.int_ and _holds_int(data):  # NumPy 1 on Windows
            array = array.astype(np.int64)
        tensor = from_array(array)
    tensor = converted(tensor, dtype or tensor.dtype)
    tensor._storage.unplaced = True
    return tensor


def converted(x: Tensor, dtype: DType) -> Tensor:
    """A `constant` in `dtype`. Real data is converted at once, so that a graph holds only the result."""
    if x.dtype is dtype:
        return x
    if x._storage.symbolic:
        return OPS["cast"](x, dtype=dtype)  # type: ignore[no-any-return]
    return from_array(quietly().run(OPS["cast"].numpy, x._storage.array, dtype=dtype))


@primitive(pure=False)
def random_key(*, use: str, count: Dim) -> Spec:
    """A new key from the default generator, for a random op. The attributes are those of `core.variates.length`."""
    return Spec((2,), dtypes.int64)


random_key.kernel(lambda use, count: random.DEFAULT.next_key(partial(variates.length, use, count)))
