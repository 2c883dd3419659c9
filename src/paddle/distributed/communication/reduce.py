"""The ways to combine the ranks' values."""

from __future__ import annotations


class ReduceOp:
    """The `op` of a reducing call."""

    SUM, MAX, MIN, PROD, AVG = range(5)


def _get_reduce_op(reduce_op: int, func_name: str = "reduce") -> str:
    if reduce_op not in range(5):
        raise ValueError(f"{func_name}: op must be a member of ReduceOp, not {reduce_op!r}")
    return ("sum", "max", "min", "prod", "avg")[reduce_op]
