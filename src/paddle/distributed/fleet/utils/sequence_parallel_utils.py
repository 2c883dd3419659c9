"""Sequence parallelism: between split layers, each rank holds a run of the first axis."""

from __future__ import annotations

from typing import Any

from paddle.distributed.exchanges import Exchange, exchange, gathered, own_part, summed, summed_part
from paddle.distributed.fleet.base.topology import model_group
from paddle.distributed.fleet.layers.mpu.mp_layers import ColumnParallelLinear, RowParallelLinear
from paddle.nn import Layer
from yuloh.core.tensor import Tensor


def scatter(input: Tensor) -> Tensor:
    return own_part(input, model_group(), 0)


def all_gather(input: Tensor) -> Tensor:
    return gathered(input, model_group(), 0)


def reduce_scatter(input: Tensor) -> Tensor:
    return summed_part(input, model_group(), 0)


class _Op:
    pair: tuple[Exchange, Exchange]

    @classmethod
    def apply(cls, input: Tensor, axis: int = 0) -> Tensor:
        return exchange(input, *cls.pair, model_group(), axis)


class ScatterOp(_Op):
    pair = own_part, gathered


class GatherOp(_Op):
    pair = gathered, own_part


class AllGatherOp(_Op):
    pair = gathered, summed_part


class ReduceScatterOp(_Op):
    pair = summed_part, gathered


def mark_as_sequence_parallel_parameter(parameter: Tensor) -> None:
    """Say that each rank applies the parameter to its own run only, so that their gradients must be added."""
    parameter.sequence_parallel = True


def is_sequence_parallel_parameter(parameter: Tensor) -> bool:
    return getattr(parameter, "sequence_parallel", False)


def register_sequence_parallel_allreduce_hooks(
    model: Layer, accumulation_steps: int, fuse_sequence_parallel_allreduce: bool = False
) -> None:
    """Add up the ranks' gradients of the marked parameters, as each arrives."""
    group = model_group()
    for param in model.parameters():
        if is_sequence_parallel_parameter(param) and not param.stop_gradient and "_summed" not in vars(param):
            param._summed = param.register_hook(lambda grad: summed(grad, group))


class ColumnSequenceParallelLinear(ColumnParallelLinear):
    """Takes a run of the sequence, and gives some of the outputs for all of it."""

    def forward(self, x: Tensor) -> Tensor:
        if self.gather_output and self.is_mp:
            raise ValueError("ColumnSequenceParallelLinear needs gather_output=False")
        return self.linear(exchange(x, *AllGatherOp.pair, self.model_parallel_group, 0), self.weight, self.bias)


class RowSequenceParallelLinear(RowParallelLinear):
    """Takes some of the inputs for the whole sequence, and gives a run of it."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.is_mp and not self.input_is_parallel:
            raise ValueError("RowSequenceParallelLinear needs input_is_parallel=True")
        if self.is_mp and self.bias is not None:
            mark_as_sequence_parallel_parameter(self.bias)

    def forward(self, x: Tensor) -> Tensor:
        out = exchange(self.linear(x, self.weight), *ReduceScatterOp.pair, self.model_parallel_group, 0)
        return out if self.bias is None else out + self.bias
