"""Formulas of several steps on narrow floats, whose squares and sums overflow long before their results do."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from yuloh.core.state import STATE
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew

Formula = TypeVar("Formula", bound=Callable[..., Tensor])


def rounded_once(formula: Formula) -> Formula:
    """Where all the floats that `formula` gets are of one narrow type, compute in float32 and round the result.

    Under `auto_cast`, the result stays in float32.
    """

    def wide(value: Any) -> Any:
        return ew.widened(value) if isinstance(value, Tensor) else value

    @functools.wraps(formula)
    def call(*args: Any, **kwargs: Any) -> Tensor:
        if args and isinstance(args[0], Tensor) and not args[0].dtype.is_narrow:
            return formula(*args, **kwargs)
        types = {x.dtype for x in (*args, *kwargs.values()) if isinstance(x, Tensor) and x.dtype.is_inexact}
        if len(types) != 1 or not (dtype := types.pop()).is_narrow:
            return formula(*args, **kwargs)
        out = formula(*map(wide, args), **{key: wide(value) for key, value in kwargs.items()})
        return ew.to(out, dtype) if STATE.casting is None else out

    return call  # type: ignore[return-value]
