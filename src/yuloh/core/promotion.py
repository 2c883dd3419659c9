"""Which data type an op computes in when its operands differ."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.sizes import Sym
from yuloh.core.spec import Spec

_RANK = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3}


class Promote(enum.Enum):
    NONE = enum.auto()  # operands are tensors, and stay as they are
    COMMON = enum.auto()  # tensors and numbers meet in one type
    FLOAT = enum.auto()  # the same, but integers become float32
    BRANCHES = enum.auto()  # as COMMON, after a first operand that is a condition


def promote_types(left: DType, right: DType) -> DType:
    """Paddle's table for floats and complex numbers, and PyTorch's for the pairs that Paddle refuses."""
    if left is right:
        return left
    low, high = sorted((left, right), key=lambda dtype: (_RANK[dtype.kind], dtype.itemsize))
    if high.is_complex:
        return dtypes.complex128 if low is dtypes.float64 else high
    if low.is_floating_point and low.itemsize == high.itemsize:
        return dtypes.float32
    if low.is_integer and high.is_integer:
        joined = np.promote_types(low.numpy, high.numpy)
        return dtypes.as_dtype(joined) if joined.kind != "f" else dtypes.int64
    return high


def number_dtype(value: Any) -> DType | None:
    """The type that a Python or NumPy number has on its own, or None if `value` is no number."""
    if isinstance(value, (bool, np.bool_)):
        return dtypes.bool_
    if isinstance(value, (int, np.integer, Sym)):
        return dtypes.int64
    if isinstance(value, (float, np.floating)):
        return dtypes.float32
    return dtypes.complex64 if isinstance(value, (complex, np.complexfloating)) else None


def result_dtype(operands: Sequence[Spec | DType]) -> DType:
    """The common type of tensors, given by spec, and numbers, given by `number_dtype`.

    A 0-d tensor yields to a larger one of its own kind, and a number to any tensor of its own kind.
    """
    sized = [x.dtype for x in operands if isinstance(x, Spec) and x.shape]
    scalar = [x.dtype for x in operands if isinstance(x, Spec) and not x.shape]
    numbers = [x for x in operands if isinstance(x, DType)]
    result, *weaker = [reduce(promote_types, group) for group in (sized, scalar, numbers) if group]
    for dtype in weaker:
        if _RANK[dtype.kind] > _RANK[result.kind]:
            result = dtypes.complex_dtype(result) if dtype.is_complex and result.is_floating_point else dtype
    return result


def operand_dtypes(rule: Promote, operands: Sequence[Spec | DType | None]) -> list[DType | None]:
    """The type to which `rule` converts each operand."""
    if rule is Promote.BRANCHES:
        return [dtypes.bool_, *operand_dtypes(Promote.COMMON, operands[1:])]
    common = result_dtype([x for x in operands if x is not None])
    if rule is Promote.FLOAT and not common.is_inexact:
        common = dtypes.float32
    return [None if x is None else common for x in operands]
