"""Collectives as functions of tensors, and pairs of them as ops with a gradient."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paddle.autograd import PyLayer
from paddle.distributed.communication.group import Group
from paddle.distributed.transfer import outgoing
from yuloh.core.tensor import Tensor, alias
from yuloh.ops.movement import reshape

Exchange = Callable[[Tensor, Group, int], Tensor]  # the number is an axis, which not all of them need


def same(x: Tensor, group: Group, axis: int = 0) -> Tensor:
    return x


def summed(x: Tensor, group: Group, axis: int = 0, reduction: str = "sum") -> Tensor:
    return x if group.nranks == 1 else group.channel.all_reduce(outgoing(x), reduction).wait()


def _cut(x: Tensor, group: Group, axis: int) -> Tensor:
    """A view of equal parts along `axis`, one for each rank, as a stack."""
    axis %= x.ndim
    if x.dims[axis] % group.nranks:
        raise ValueError(f"axis {axis} of a tensor {x.spec} does not divide among {group.nranks} ranks")
    shape = (*x.dims[:axis], group.nranks, x.dims[axis] // group.nranks, *x.dims[axis + 1 :])
    return reshape(alias(x), shape=shape).moveaxis(axis, 0)


def _glued(stack: Tensor, axis: int) -> Tensor:
    """The rows of a stack, joined along their `axis`."""
    count, *shape = stack.dims
    axis %= len(shape)
    shape[axis] *= count
    return alias(reshape(stack.moveaxis(0, axis), shape=tuple(shape)))


def gathered(x: Tensor, group: Group, axis: int) -> Tensor:
    return x if group.nranks == 1 else _glued(group.channel.all_gather(outgoing(x)).wait(), axis)


def own_part(x: Tensor, group: Group, axis: int) -> Tensor:
    return x if group.nranks == 1 else outgoing(_cut(x, group, axis)[group.rank])


def summed_part(x: Tensor, group: Group, axis: int) -> Tensor:
    return x if group.nranks == 1 else group.channel.reduce_scatter(outgoing(_cut(x, group, axis)), "sum").wait()


def recut(x: Tensor, group: Group, old: int, new: int) -> Tensor:
    """This rank's part along the axis `new`, of a tensor that the ranks hold in parts along `old`."""
    stack = outgoing(_cut(x, group, new))
    counts = [x.spec.size // group.nranks] * group.nranks
    flat = group.channel.all_to_all(reshape(stack, shape=(x.spec.size,)), counts, counts).wait()
    return _glued(reshape(flat, shape=stack.dims), old)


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
