"""Stepping along a first axis: in Python on real tensors, and as a loop of the graph in an export."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paddle.nn.layer.rnn import appended, stacked
from yuloh.core.dtypes import int64
from yuloh.core.sizes import is_known
from yuloh.core.tensor import Tensor
from yuloh.graph import control_flow
from yuloh.ops.creation import full

Tensors = list[Tensor]


def scan(step: Callable[[Tensors, Tensors], Any], inputs: Tensors, states: Tensors) -> Tensors:
    """The stacked outputs of `step`, which takes a slice of each input and the states, and gives states and outputs."""
    count, history = inputs[0].dims[0], list[Any]()
    if is_known(count):
        for slices in zip(*[x.unbind(0) for x in inputs], strict=True):
            states, outputs = step(list(slices), states)
            history = appended(history, outputs)
        return stacked(history)

    def advance(carried: Any) -> tuple[Tensor, Any]:
        done, states, history = carried
        states, outputs = step([x[done] for x in inputs], states)
        return done + 1 < count, (done + 1, list(states), appended(history, outputs))

    going, carried = advance((full(shape=(), value=0, dtype=int64), states, history))
    return stacked(control_flow.loop(going, advance, carried)[2])
