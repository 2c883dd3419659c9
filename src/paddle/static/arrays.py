"""Lists of tensors: Python's own in eager mode, and in a graph ones whose length may depend on the data."""

from __future__ import annotations

from typing import Any

from paddle.base.arguments import require_tensor, size_of, tensor_list
from yuloh.core import dtypes
from yuloh.core.errors import DTypeError, OutOfRangeError
from yuloh.core.state import STATE
from yuloh.core.tensor import Tensor
from yuloh.graph.tensor_array import TensorArray, as_tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import movement
from yuloh.ops.creation import constant


def _require_array(name: str, array: Any) -> None:
    if not isinstance(array, (list, TensorArray)):
        raise DTypeError(f"{name}: needs an array from create_array, not {type(array).__name__}")


def create_array(dtype: Any, initialized_list: Any = None) -> Any:
    """An array that starts with the tensors of `initialized_list`."""
    items = initialized_list or []
    if not isinstance(items, (list, tuple)) or not all(isinstance(x, Tensor) for x in items):
        raise TypeError(f"create_array: initialized_list must be a list of tensors, not {initialized_list!r}")
    return list(items) if STATE.recorder is None else TensorArray(items)


def array_write(x: Tensor, i: Tensor, array: Any = None) -> Any:
    """Put `x` at position `i`, which may be just past the end, and return the array."""
    require_tensor("array_write", "x", x)
    array = create_array(x.dtype) if array is None else array
    _require_array("array_write", array)
    at = size_of(i)
    if isinstance(array, TensorArray) or at < len(array):
        array[at] = x
    elif at == len(array):
        array.append(x)
    else:
        raise OutOfRangeError(f"array_write: position {at} would leave a gap in an array of {len(array)} tensors")
    return array


def array_read(array: Any, i: Tensor) -> Tensor:
    """The tensor at position `i`."""
    _require_array("array_read", array)
    return array[size_of(i)]


def array_length(array: Any) -> Any:
    """How many tensors there are: an int in eager mode, and a 0-d tensor in a graph."""
    _require_array("array_length", array)
    return as_tensor(array.length) if isinstance(array, TensorArray) else len(array)


def tensor_array_to_tensor(
    input: Any, axis: int = 1, use_stack: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The tensors joined or stacked along `axis`, and the size that each had there."""
    _require_array("tensor_array_to_tensor", input)
    if isinstance(input, TensorArray):
        sizes = ew.to(input.shapes[:, axis % input.shapes.dims[1]], dtypes.int32)
        return input.stack(axis) if use_stack else input.concat(axis), sizes
    input = tensor_list("tensor_array_to_tensor", input)
    join = movement.stack if use_stack else movement.concat
    return join(*input, axis=axis % (input[0].ndim + use_stack)), constant([x.dims[axis] for x in input], dtypes.int32)
