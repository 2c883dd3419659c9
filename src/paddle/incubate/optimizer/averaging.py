"""Optimizers that average the weights which another one passes through."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from paddle.base.stages import home_of, program_recorder, stage
from paddle.nn.clip import Pairs
from paddle.optimizer.optimizer import Optimizer
from paddle.pir.core import default_main_program
from yuloh.core import dtypes, mutation
from yuloh.core.errors import ArgumentError
from yuloh.core.state import using
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew

_COUNTER = (0, [1], dtypes.int64)


def _write(*pairs: tuple[Tensor, Tensor]) -> None:
    for target, value in pairs:
        mutation.store(target, ew.to(value, target.dtype))


class _Follower(Optimizer):
    """Its update reads the parameters, and not their gradients."""

    def _follow(self, params: list[Tensor]) -> list[Any]:
        with using(grad_enabled=False, autocast=None), stage("optimize") as recorded:
            self._create_optimization_pass([(param, param) for param in params])
        return recorded


class LookAhead(_Follower):
    """Every `k` steps, goes back to `alpha` of the way that `inner_optimizer` has come (Zhang et al., 2019).

    >>> weight = paddle.create_parameter([1], "float32", is_bias=True)
    >>> optimizer = paddle.incubate.LookAhead(paddle.optimizer.SGD(1.0, [weight]), alpha=0.5, k=3)
    >>> weight.backward()
    >>> for _ in range(3):
    ...     optimizer.step()
    >>> weight.tolist()
    [-2.0]
    """

    _slow_str = "slow"

    def __init__(self, inner_optimizer: Optimizer, alpha: float = 0.5, k: int = 5, name: str | None = None) -> None:
        if inner_optimizer is None or not 0 <= alpha <= 1 or not isinstance(k, int) or k < 1:
            raise ArgumentError(f"LookAhead: needs an optimizer, alpha ({alpha}) in [0, 1] and a positive k ({k})")
        super().__init__(float(alpha), inner_optimizer._parameters() or None, name=name)
        self.inner_optimizer, self.alpha, self.k = inner_optimizer, alpha, k
        self._reads_norms = inner_optimizer._reads_norms

    def _state(self, param: Tensor) -> dict[str, Any]:
        return {"slow": 0.0, "lookahead_step": _COUNTER}

    def _update(self, param: Tensor, grad: Tensor, rate: Tensor, master: Tensor | None, *state: Tensor) -> None:
        master = self.inner_optimizer._master_weights.get(param.name)
        fast, step = ew.widened(param) if master is None else master, state[1].reshape([]) + 1
        slow, due = ew.where(ew.equal(step, 1), fast, state[0]), ew.equal(step % self.k, 0)
        slow = ew.where(due, slow + (fast - slow) * self.alpha, slow)
        fast = ew.where(due, slow, fast)
        _write((state[0], slow), (state[1], state[1] + 1), *[(x, fast) for x in (master, param) if x is not None])

    def state_dict(self) -> dict[str, Any]:
        """The slow weights, with the inner optimizer's state."""
        return super().state_dict() | self.inner_optimizer.state_dict()

    def set_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().set_state_dict(state_dict)
        self.inner_optimizer.set_state_dict(state_dict)

    def step(self) -> None:
        """A step of the inner optimizer, and perhaps one back."""
        self.inner_optimizer.step()
        self._follow([param for param in self._parameters() if param.grad is not None])

    def minimize(
        self, loss: Tensor, startup_program: Any = None, parameters: Any = None, no_grad_set: Any = None
    ) -> tuple[list[Any], Pairs]:
        """The inner optimizer's `minimize`, and perhaps a step back."""
        recorded, pairs = self.inner_optimizer.minimize(loss, startup_program, parameters, no_grad_set)
        with home_of(loss, startup_program):
            return recorded + self._follow([param for param, grad in pairs if grad is not None]), pairs


class ModelAverage(_Follower):
    """Averages the parameters over the latest `average_window_rate` of all steps, within the two bounds.

    In static mode, making it adds its step to the default program.
    """

    def __init__(
        self,
        average_window_rate: float,
        parameters: Any = None,
        min_average_window: int = 10000,
        max_average_window: int = 10000,
        name: str | None = None,
    ) -> None:
        super().__init__(0.0, parameters, name=name)
        self.average_window = average_window_rate
        self.min_average_window, self.max_average_window = min_average_window, max_average_window
        params = self._parameters() or default_main_program().all_parameters()
        self._averaged = [param for param in params if getattr(param, "do_model_average", None) is not False]
        self._program = getattr(program_recorder(), "program", None)
        self._saved_values: dict[str, np.ndarray] = {}
        if self._program is not None:
            self.step()

    def _state(self, param: Tensor) -> dict[str, Any]:
        counts = dict.fromkeys(("num_accumulates", "old_num_accumulates", "num_updates"), _COUNTER)
        return {"sum_1": 0.0, "sum_2": 0.0, "sum_3": 0.0, **counts}

    def _update(self, param: Tensor, grad: Tensor, rate: Tensor, master: Tensor | None, *state: Tensor) -> None:
        """The window's total is kept in two parts, so that a long one loses no precision. The third is the last's."""
        recent, earlier, last, count, last_count, updates = state
        recent, count, updates = recent + param, count + 1, updates + 1
        window = ew.minimum(ew.to(updates, dtypes.float64) * self.average_window, self.max_average_window).floor()
        full = ((count >= self.min_average_window) & (count >= window)).reshape([])
        carry = ew.equal(updates % 16384, 0).reshape([])
        values = (
            ew.where(full | carry, 0, recent),
            ew.where(full, 0, ew.where(carry, earlier + recent, earlier)),
            ew.where(full, recent + earlier, last),
            ew.where(full, 0, count),
            ew.where(full, count, last_count),
            updates,
        )
        _write(*zip(state, values))

    def step(self) -> None:
        """Add the parameters as they are now to the average."""
        self._follow(self._averaged)

    def minimize(
        self, loss: Tensor, startup_program: Any = None, parameters: Any = None, no_grad_set: Any = None
    ) -> Any:
        """In eager mode, `step`."""
        if self._program is None:
            self.step()

    def _assign(self, values: dict[str, np.ndarray]) -> None:
        if self._program is not None:
            return self._program.set_state_dict(values)
        for param in self._averaged:
            if param.name in values:
                param.set_value(values[param.name])

    @contextmanager
    def apply(self, executor: Any = None, need_restore: bool = True) -> Iterator[None]:
        """Put the averages in place of the parameters for a block."""
        stored, averages = {} if self._program is None else self._program.state_dict(), {}
        for param in self._averaged:
            if param.name in self._held:
                own, *state = (np.array(stored.get(x.name, x)) for x in (param, *self._held[param.name][1:]))
                if count := (state[3] + state[4]).item():
                    mean = (sum(state[:3]) / count).astype(param.dtype.numpy)
                    self._saved_values[param.name], averages[param.name] = own, mean.view(own.dtype)
        self._assign(averages)
        try:
            yield
        finally:
            if need_restore:
                self.restore(executor)

    def restore(self, executor: Any = None) -> None:
        """Give the parameters back the values that `apply` replaced."""
        self._assign(self._saved_values)
