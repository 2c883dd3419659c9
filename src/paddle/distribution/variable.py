"""Descriptions of what a transform takes and gives."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import paddle
from paddle.distribution import constraint as sets
from yuloh.core.tensor import Tensor


class Variable:
    """A random variable whose events have `event_rank` axes and lie in the set `constraint`."""

    def __init__(self, is_discrete: bool = False, event_rank: int = 0, constraint: Any = None) -> None:
        self.is_discrete, self.event_rank, self._constraint = is_discrete, event_rank, constraint

    def constraint(self, value: Tensor) -> Tensor:
        """Whether each event of `value` is possible."""
        return self._constraint.check(value)


class Real(Variable):
    def __init__(self, event_rank: int = 0) -> None:
        super().__init__(False, event_rank, sets.real)


class Positive(Variable):
    def __init__(self, event_rank: int = 0) -> None:
        super().__init__(False, event_rank, sets.positive)


class Independent(Variable):
    """`base`, with more axes counted as part of the event."""

    def __init__(self, base: Variable, reinterpreted_batch_rank: int) -> None:
        super().__init__(base.is_discrete, base.event_rank + reinterpreted_batch_rank)
        self._base, self._reinterpreted_batch_rank = base, reinterpreted_batch_rank

    def constraint(self, value: Tensor) -> Tensor:
        held, rank = self._base.constraint(value), self._reinterpreted_batch_rank
        if held.ndim < rank:
            raise ValueError(f"constraint: a value of shape {list(value.dims)} has too few axes for one event")
        return held.all(list(range(-rank, 0))) if rank else held


class Stack(Variable):
    """One variable for each position along `axis`."""

    def __init__(self, vars: Sequence[Variable], axis: int = 0) -> None:
        rank = max(each.event_rank for each in vars)
        super().__init__(any(each.is_discrete for each in vars), rank + (-rank <= axis < 0))
        self._vars, self._axis = vars, axis

    def constraint(self, value: Tensor) -> Tensor:
        parts = zip(self._vars, value.unbind(self._axis), strict=True)
        return paddle.stack([each.constraint(part) for each, part in parts], self._axis)


real = Real()
positive = Positive()
