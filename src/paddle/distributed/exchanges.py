"""Collectives as functions of tensors, and pairs of them as ops with a gradient."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from paddle.autograd import PyLayer
from paddle.distributed.communication.group import Group
from paddle.distributed.transfer import beside, outgoing
from yuloh.core.tensor import Tensor

Exchange = Callable[[Tensor, Group, int], Tensor]  # the number is an axis, which not all of them need


def same(x: Tensor, group: Group, axis: int = 0) -> Tensor:
    return x


def summed(x: Tensor, group: Group, axis: int = 0, reduction: str = "sum") -> Tensor:
    return x if group.nranks == 1 else beside(x, group.process_group.all_reduce(outgoing(x), reduction).wait())


def gathered(x: Tensor, group: Group, axis: int) -> Tensor:
    return (
        x if group.nranks == 1 else beside(x, np.concatenate(group.process_group.all_gather(outgoing(x)).wait(), axis))
    )


def _parts(x: Tensor, group: Group, axis: int) -> list[np.ndarray]:
    if x.dims[axis] % group.nranks:
        raise ValueError(f"axis {axis} of a tensor {x._spec} does not divide among {group.nranks} ranks")
    return np.split(outgoing(x), group.nranks, axis)


def own_part(x: Tensor, group: Group, axis: int) -> Tensor:
    return x if group.nranks == 1 else beside(x, _parts(x, group, axis)[group.rank].copy())


def summed_part(x: Tensor, group: Group, axis: int) -> Tensor:
    if group.nranks == 1:
        return x
    return beside(x, group.process_group.reduce_scatter(np.stack(_parts(x, group, axis)), "sum").wait())


class _Exchanged(PyLayer):
    @staticmethod
    def forward(ctx: Any, x: Tensor, there: Exchange, back: Exchange, group: Group, axis: int) -> Tensor:  # type: ignore[override]
        ctx.reverse = back, there, group, axis
        return there(x, group, axis)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:  # type: ignore[override]
        return exchange(grad, *ctx.reverse)


def exchange(x: Tensor, there: Exchange, back: Exchange, group: Group, axis: int = -1) -> Tensor:
    """`there(x)`, whose gradient goes through `back`."""
    return x if group.nranks == 1 else _Exchanged.apply(x, there, back, group, axis)
