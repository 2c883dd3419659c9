"""Tensors made from attributes alone, and the passage between sizes and tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from yuloh.core import dtypes, random
from yuloh.core.dtypes import DType
from yuloh.core.op import composite, primitive
from yuloh.core.sizes import Dim, Shape, Sym, maximum, provably_less
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor


def check_shape(name: str, shape: Shape) -> Shape:
    if any(provably_less(size, 0) for size in shape):
        raise ValueError(f"{name}: shape {list(shape)} has a negative size")
    return shape


@primitive()
def full(*, shape: Shape, value: Any, dtype: DType) -> Spec:
    return Spec(check_shape("full", shape), dtype)


@full.kernel
def _full_numpy(*, shape: Shape, value: Any, dtype: DType) -> np.ndarray:
    return np.full(shape, np.array(value).astype(dtype.numpy))


def filled(like: Tensor | Spec, value: Any) -> Tensor:
    """`value` in the shape and type of `like`."""
    spec = like if isinstance(like, Spec) else like._spec
    return full(shape=spec.shape, value=value, dtype=spec.dtype)


@primitive()
def iota(*, size: Dim, dtype: DType) -> Spec:
    """0, 1, ... below `size`."""
    return Spec((maximum(size, 0),), dtype)


@iota.kernel
def _iota_numpy(*, size: int, dtype: DType) -> np.ndarray:
    return np.arange(size)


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


@primitive(pure=False)
def random_key() -> Spec:
    """A new key from the default generator. A random op takes one as an operand; see `core.random.stream`."""
    return Spec((2,), dtypes.int64)


random_key.kernel(random.DEFAULT.next_key)
