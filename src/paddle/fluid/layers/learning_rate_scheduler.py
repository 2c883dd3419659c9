"""Learning rates that a Program computes from its count of runs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from paddle.base.stages import stage
from paddle.nn.parameters import create_state
from paddle.utils import unique_name
from yuloh.core import dtypes, mutation
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew


def _decay_step_counter(begin: int = 0) -> Tensor:
    """`begin` in the first run of the program, and one more in each."""
    counter = create_state(unique_name.generate("@LR_DECAY_COUNTER@"), [1], begin - 1, "int64")
    with stage("optimize"):
        mutation.store(counter, counter + 1)
    return ew.to(counter, dtypes.float32)


def _periods(decay_steps: int, staircase: bool) -> Tensor:
    periods = _decay_step_counter() / decay_steps
    return ew.floor(periods) if staircase else periods


def exponential_decay(learning_rate: float, decay_steps: int, decay_rate: float, staircase: bool = False) -> Tensor:
    return learning_rate * decay_rate ** _periods(decay_steps, staircase)


def natural_exp_decay(learning_rate: float, decay_steps: int, decay_rate: float, staircase: bool = False) -> Tensor:
    return learning_rate * ew.exp(-decay_rate * _periods(decay_steps, staircase))


def inverse_time_decay(learning_rate: float, decay_steps: int, decay_rate: float, staircase: bool = False) -> Tensor:
    return learning_rate / (1 + decay_rate * _periods(decay_steps, staircase))


def polynomial_decay(
    learning_rate: float, decay_steps: int, end_learning_rate: float = 0.0001, power: float = 1.0, cycle: bool = False
) -> Tensor:
    periods = _periods(decay_steps, False)
    done = periods / ew.maximum(ew.ceil(periods), 1) if cycle else ew.minimum(periods, 1)
    return (learning_rate - end_learning_rate) * (1 - done) ** power + end_learning_rate


def piecewise_decay(boundaries: Sequence[int], values: Sequence[float]) -> Tensor:
    if len(values) != len(boundaries) + 1:
        raise ValueError(f"piecewise_decay: {len(boundaries)} boundaries need {len(boundaries) + 1} values")
    step = _decay_step_counter()
    rate = step * 0 + values[0]
    for boundary, value in zip(boundaries, values[1:]):
        rate = ew.where(step >= boundary, value, rate)
    return rate


def cosine_decay(learning_rate: float, step_each_epoch: int, epochs: int) -> Tensor:
    return learning_rate * 0.5 * (ew.cos(_periods(step_each_epoch, True) * (math.pi / epochs)) + 1)


def noam_decay(d_model: int, warmup_steps: int, learning_rate: float = 1.0) -> Tensor:
    step = _decay_step_counter(1)
    return learning_rate * d_model**-0.5 * ew.minimum(step**-0.5, step * warmup_steps**-1.5)


def linear_lr_warmup(learning_rate: Any, warmup_steps: int, start_lr: float, end_lr: float) -> Tensor:
    done = _periods(warmup_steps, False)
    return ew.where(done < 1, start_lr + (end_lr - start_lr) * done, learning_rate)
