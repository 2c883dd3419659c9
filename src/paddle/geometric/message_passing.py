"""Combining the rows that meet at a node, or in a segment. Where none does, the result is 0."""

from __future__ import annotations

from typing import Any

import paddle
from paddle.base.arguments import Name, aliases, one_of, size_of
from yuloh.core.sizes import is_known, provably_unequal
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import graphs
from yuloh.ops.creation import iota
from yuloh.ops.lookup import checked_ids, take

_MESSAGES = {"add": ew.add, "sub": ew.subtract, "mul": ew.multiply, "div": ew.divide}


def _rows(name: str, x: Tensor, index: Tensor) -> Tensor:
    return take(x, checked_ids(index.flatten(), size=x.dims[0], ignored=None, name=name), axis=0)


def _combined(name: str, x: Tensor, sources: Tensor | None, targets: Tensor, size: Any, reduce_op: str) -> Tensor:
    """With no `sources`, each row of `x` has a target."""
    sources = iota(size=x.dims[0], dtype=targets.dtype) if sources is None else sources
    if provably_unequal(targets.dims[0], sources.dims[0]):
        raise ValueError(f"{name}: {targets.dims[0]} indices do not match {sources.dims[0]} rows")
    one_of(name, "reduce_op", reduce_op, ["sum", "mean", "max", "min"])
    return graphs.send_u_recv(x, sources, targets, out_size=(size,), reduce_op=reduce_op.upper())[0]


def _nodes(x: Tensor, out_size: Any) -> Any:
    size = 0 if out_size is None else size_of(out_size)
    if is_known(size):
        return size if size > 0 else x.dims[0]
    return size_of(ew.where(out_size > 0, out_size, x.dims[0])) if isinstance(out_size, Tensor) else size


def _message(name: str, x: Tensor, y: Tensor, message_op: str) -> Tensor:
    """The rows broadcast against each other, while their first axes stay lined up."""
    ndim = max(x.ndim, y.ndim, 2)
    x, y = (each.reshape([each.dims[0], *[1] * (ndim - each.ndim), *each.dims[1:]]) for each in (x, y))
    return _MESSAGES[one_of(name, "message_op", message_op, list(_MESSAGES))](x, y)


@aliases()
def send_u_recv(
    x: Tensor, src_index: Tensor, dst_index: Tensor, reduce_op: str = "sum", out_size: Any = None, name: Name = None
) -> Tensor:
    """Send each source's row of `x` to its destination. There are `out_size` of those, by default as many as in `x`.

    >>> x, src, dst = paddle.to_tensor([1.0, 2.0, 4.0]), paddle.to_tensor([0, 2, 1]), paddle.to_tensor([1, 1, 0])
    >>> paddle.geometric.send_u_recv(x, src, dst, "mean").tolist()
    [2.0, 2.5, 0.0]
    """
    return _combined("send_u_recv", x, src_index, dst_index, _nodes(x, out_size), reduce_op)


@aliases()
def send_ue_recv(
    x: Tensor,
    y: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    message_op: str = "add",
    reduce_op: str = "sum",
    out_size: Any = None,
    name: Name = None,
) -> Tensor:
    """`send_u_recv`, with each message first joined to its edge's row of `y`."""
    messages = _message("send_ue_recv", _rows("send_ue_recv", x, src_index), y, message_op)
    return _combined("send_ue_recv", messages, None, dst_index, _nodes(x, out_size), reduce_op)


@aliases()
def send_uv(
    x: Tensor, y: Tensor, src_index: Tensor, dst_index: Tensor, message_op: str = "add", name: Name = None
) -> Tensor:
    """For each edge, its source's row of `x` joined to its destination's row of `y`."""
    return _message("send_uv", _rows("send_uv", x, src_index), _rows("send_uv", y, dst_index), message_op)


def _segments(data: Tensor, segment_ids: Tensor, reduce_op: str) -> Tensor:
    last = paddle.concat([segment_ids.flatten(), paddle.full([1], -1, segment_ids.dtype)]).max()
    return _combined(f"segment_{reduce_op}", data, None, segment_ids, size_of(last + 1), reduce_op)


def segment_sum(data: Tensor, segment_ids: Tensor, name: Name = None) -> Tensor:
    """Row `i` is the sum of the rows whose id is `i`.

    >>> paddle.geometric.segment_sum(paddle.to_tensor([1, 2, 4]), paddle.to_tensor([0, 0, 2])).tolist()
    [3, 0, 4]
    """
    return _segments(data, segment_ids, "sum")


def segment_mean(data: Tensor, segment_ids: Tensor, name: Name = None) -> Tensor:
    """Row `i` is the mean of the rows whose id is `i`."""
    return _segments(data, segment_ids, "mean")


def segment_max(data: Tensor, segment_ids: Tensor, name: Name = None) -> Tensor:
    """Row `i` is the maximum of the rows whose id is `i`."""
    return _segments(data, segment_ids, "max")


def segment_min(data: Tensor, segment_ids: Tensor, name: Name = None) -> Tensor:
    """Row `i` is the minimum of the rows whose id is `i`."""
    return _segments(data, segment_ids, "min")
