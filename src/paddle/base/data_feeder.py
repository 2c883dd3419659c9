"""The argument checks that packages borrow from Paddle."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle._lazy import lazy_attributes
from paddle.base.arguments import require_tensor
from yuloh.core.dtypes import as_dtype
from yuloh.core.tensor import Tensor

__getattr__ = lazy_attributes(__name__, {"paddle.fluid": "DataFeeder"})


def convert_dtype(dtype: Any) -> str:
    """The NumPy name of a data type, which for bfloat16 is uint16."""
    label = as_dtype(dtype).label
    return "uint16" if label == "bfloat16" else label


def check_type(input: Any, input_name: str, expected_type: Any, op_name: str, extra_message: str = "") -> None:
    if not isinstance(input, expected_type) and not (isinstance(input, Tensor) and "Value" in str(expected_type)):
        raise TypeError(f"{op_name}: {input_name} must be {expected_type}, not {type(input).__name__}. {extra_message}")


def check_dtype(
    input_dtype: Any, input_name: str, expected_dtype: Sequence[str], op_name: str, extra_message: str = ""
) -> None:
    if convert_dtype(input_dtype) not in expected_dtype:
        raise TypeError(f"{op_name}: {input_name} must be one of {expected_dtype}, not {input_dtype}. {extra_message}")


def check_variable_and_dtype(
    input: Any, input_name: str, expected_dtype: Sequence[str], op_name: str, extra_message: str = ""
) -> None:
    require_tensor(op_name, input_name, input)
    check_dtype(input.dtype, input_name, expected_dtype, op_name, extra_message)


def check_shape(
    shape: Any,
    op_name: str,
    expected_shape_type: Any = (list, tuple, Tensor),
    expected_element_type: Any = (int, Tensor),
    expected_tensor_dtype: Sequence[str] = ("int32", "int64"),
) -> None:
    """Raise TypeError unless `shape` is a list or tuple of sizes, or an integer tensor."""
    check_type(shape, "shape", expected_shape_type, op_name)
    for size in [shape] if isinstance(shape, Tensor) else shape:
        check_type(size, "each size", expected_element_type, op_name)
        if isinstance(size, Tensor):
            check_dtype(size.dtype, "each size", expected_tensor_dtype, op_name)
