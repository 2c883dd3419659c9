"""The description of an input, for tracing and export."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from yuloh.core.dtypes import as_dtype
from yuloh.core.tensor import Tensor


class InputSpec:
    """A shape, in which None or -1 is a size that may vary, with a data type and a name.

    >>> paddle.static.InputSpec([None, 3], "int64", "ids")
    InputSpec(shape=(-1, 3), dtype=paddle.int64, name=ids, stop_gradient=False)
    """

    def __init__(
        self, shape: Sequence[int | None], dtype: Any = "float32", name: str | None = None, stop_gradient: bool = False
    ) -> None:
        self.shape = _checked(shape)
        self.dtype = as_dtype(dtype or "float32")
        self.name = name
        self.stop_gradient = stop_gradient

    @classmethod
    def from_tensor(cls, tensor: Tensor, name: str | None = None) -> InputSpec:
        if not isinstance(tensor, Tensor):
            raise ValueError(f"InputSpec.from_tensor takes a Tensor, not {type(tensor).__name__}")
        return cls([size if isinstance(size, int) else -1 for size in tensor.dims], tensor.dtype, name or tensor.name)

    @classmethod
    def from_numpy(cls, ndarray: np.ndarray, name: str | None = None) -> InputSpec:
        return cls(ndarray.shape, ndarray.dtype, name)

    def batch(self, batch_size: int | Sequence[int]) -> InputSpec:
        """Put a size in front of the shape, in place."""
        sizes = list(batch_size) if isinstance(batch_size, (list, tuple)) else [batch_size]
        if len(sizes) != 1:
            raise ValueError(f"batch_size must be one size, not {batch_size}")
        if not isinstance(sizes[0], int):
            raise TypeError(f"batch_size must be an int, not {type(sizes[0]).__name__}")
        self.shape = (sizes[0], *self.shape)
        return self

    def unbatch(self) -> InputSpec:
        """Drop the first size, in place."""
        if not self.shape:
            raise ValueError("a 0-d InputSpec has no batch size to drop")
        self.shape = self.shape[1:]
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, InputSpec) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((tuple(self.shape), self.dtype, self.stop_gradient))

    def __repr__(self) -> str:
        return (
            f"InputSpec(shape={self.shape}, dtype={self.dtype}, name={self.name}, stop_gradient={self.stop_gradient})"
        )


def _checked(shape: Any) -> tuple[int, ...]:
    if not isinstance(shape, (list, tuple)):
        raise TypeError(f"an InputSpec's shape must be a list or a tuple, not {type(shape).__name__}")
    try:
        return tuple(-1 if size is None else max(operator.index(size), -1) for size in shape)
    except TypeError:
        raise ValueError(f"an InputSpec's shape must hold ints and None, but is {shape}") from None
