"""Finding the first op that gives NaN or infinity."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from yuloh.core.op import Op
from yuloh.core.state import Proceed, intercept
from yuloh.core.tensor import Tensor

_warns = False


def _check(op: Op, operands: Sequence[Any], attrs: dict[str, Any], proceed: Proceed) -> Any:
    returned = proceed(op, operands, attrs)
    for out in [returned] if isinstance(returned, Tensor) else returned:
        # A copy only passes on what it is given, or makes the infinities that masks are built from.
        if out.dtype.is_inexact and not op.view and not op.kind.copies:
            values = out._storage.array
            if not np.isfinite(values).all():
                message = (
                    f"FLAGS_check_nan_inf: {op.name} gave {np.isnan(values).sum()} NaN and {np.isinf(values).sum()} "
                    f"infinite elements in its result {out._spec}"
                )
                if not _warns:
                    raise RuntimeError(message)
                warnings.warn(message, RuntimeWarning, stacklevel=2)
    return returned


def watch(on: bool, warns: bool) -> None:
    """Check the results of every eager op from now on, or stop. A finding raises, unless it only `warns`."""
    global _warns
    _warns = warns
    intercept(_check, on)
