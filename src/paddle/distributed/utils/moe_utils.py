"""Sending rows to the ranks that hold their experts, and back. Each is the other's gradient."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from paddle.autograd import PyLayer
from paddle.distributed.communication.group import Group, resolve
from paddle.distributed.transfer import joined
from yuloh.core.tensor import Tensor, alias, array_of, from_array, storage_of
from yuloh.ops.movement import reshape


def _counts(call: str, counts: Tensor, group: Group) -> np.ndarray:
    """A row for each rank, and a column for each of a rank's experts."""
    array = np.array(array_of(counts))
    if array.dtype.kind not in "iu" or not array.size or array.size % group.nranks or array.min() < 0:
        raise ValueError(f"{call}: {array.tolist()} must count the rows of each expert of {group.nranks} ranks")
    return array.reshape(group.nranks, -1)


def _regrouped(x: Tensor, counts: np.ndarray) -> Tensor:
    """Runs of rows, in the order of the transpose of their `counts`."""
    if 1 in counts.shape or not x.dims[0]:
        return x
    keys = np.arange(counts.size).reshape(counts.T.shape).T
    order = from_array(np.argsort(np.repeat(keys.ravel(), counts.ravel()), kind="stable"))
    storage_of(order).unplaced = True
    return x.index_select(order)


def _swapped(x: Tensor, sent: np.ndarray, received: np.ndarray, group: Group) -> Tensor:
    width = math.prod(x.dims[1:])
    flat = group.channel.all_to_all(joined([x]), *[(rows.sum(1) * width).tolist() for rows in (sent, received)]).wait()
    return alias(reshape(flat, shape=(int(received.sum()), *x.dims[1:])))


class _Routed(PyLayer):
    @staticmethod
    def forward(ctx: Any, x: Tensor, own: np.ndarray, arriving: np.ndarray, group: Group, back: bool) -> Tensor:  # type: ignore[override]
        ctx.reverse = own, arriving, group, not back
        if back:
            return _swapped(_regrouped(x, arriving.T), arriving, own, group)
        return _regrouped(_swapped(x, own, arriving, group), arriving)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:  # type: ignore[override]
        return _Routed.apply(grad, *ctx.reverse)


def _routed(call: str, x: Tensor, local_count: Tensor, global_count: Tensor, group: Any, back: bool) -> Any:
    if not (group := resolve(group)).is_member():
        return None
    own, arriving = (_counts(call, counts, group) for counts in (local_count, global_count))
    rows = int((arriving if back else own).sum())
    if own.shape != arriving.shape or x.dims[:1] != (rows,) or (own[group.rank] != arriving[group.rank]).any():
        raise ValueError(f"{call}: {x.spec} does not fit the counts {own.tolist()} and {arriving.tolist()}")
    return _Routed.apply(x, own, arriving, group, back)


def global_scatter(
    x: Tensor, local_count: Tensor, global_count: Tensor, group: Group | None = None, use_calc_stream: bool = True
) -> Tensor:
    """The rows that all ranks have for this one's experts, by expert and then by rank.

    `x` is sorted by expert, and `local_count` has its rows for each of the group's. `global_count[rank * experts + i]`
    is how many that rank has for this one's expert `i`.

    >>> counts = paddle.to_tensor([1, 2])
    >>> paddle.distributed.utils.global_scatter(paddle.ones([3, 4]), counts, counts).shape
    paddle.Size([3, 4])
    """
    return _routed("global_scatter", x, local_count, global_count, group, False)


def global_gather(
    x: Tensor, local_count: Tensor, global_count: Tensor, group: Group | None = None, use_calc_stream: bool = True
) -> Tensor:
    """Undo `global_scatter` with the same counts."""
    return _routed("global_gather", x, local_count, global_count, group, True)
