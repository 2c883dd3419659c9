"""Collective and point-to-point calls. `src` and `dst` are ranks of the job, and autograd sees none of the writes."""

from __future__ import annotations

import datetime
import functools
import inspect
import math
import time
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec

from paddle.distributed.communication.group import Group, resolve, unfinished
from paddle.distributed.communication.reduce import ReduceOp, _get_reduce_op
from paddle.distributed.transfer import device_of, joined, outgoing, overwrite, parted
from yuloh.collectives.communicator import Pending
from yuloh.core import plugins
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor, alias
from yuloh.ops.movement import reshape

Arguments = ParamSpec("Arguments")
Tensors = Tensor | list[Tensor]


class Task:
    """A call that has started. Its results are written when `wait` returns, or `is_completed` is true."""

    def __init__(self, pending: Pending, sync_op: bool, *targets: Tensor) -> None:
        self._pending, self._sync = pending.then(lambda _: unfinished.pop(pending, None)), sync_op
        unfinished[pending] = targets
        if sync_op or pending.done():
            pending.wait()

    def wait(self, timeout: Any = None) -> bool:
        """Raise `TimeoutError` after `timeout`, a timedelta or seconds. None and 0 leave only the group's limit."""
        seconds = timeout.total_seconds() if isinstance(timeout, datetime.timedelta) else timeout
        deadline = time.monotonic() + (seconds or 0)
        while seconds and not self._pending.done():
            if time.monotonic() > deadline:
                raise TimeoutError(f"Task.wait: the call is not over after {seconds:g} s; it goes on, so wait again")
            time.sleep(1e-4)
        self._pending.wait()
        return True

    def is_completed(self) -> bool:
        return self._pending.done() and self.wait()

    def is_sync(self) -> bool:
        return self._sync

    synchronize = cpu_wait = wait


def _for_members(call: Callable[Arguments, Any]) -> Callable[Arguments, Any]:
    """A rank outside the group has no part in the call, and gets None."""
    position = list(inspect.signature(call).parameters).index("group")

    @functools.wraps(call)
    def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Any:
        group: Any = args[position] if len(args) > position else kwargs.get("group")
        return call(*args, **kwargs) if resolve(group).is_member() else None

    return checked


def _position(call: str, group: Group | None, rank: int) -> int:
    ranks = resolve(group).ranks
    if rank not in ranks:
        raise ValueError(f"{call}: rank {rank} is not in the group, whose ranks are {ranks}")
    return ranks.index(rank)


def _stacked(call: str, tensors: Any, count: int, row: Tensor) -> Tensor:
    """For each rank a part like `row`, from a list or from equal parts of a tensor's first axis."""
    if isinstance(tensors, Tensor):
        if not tensors.ndim or tensors.dims[0] % count:
            raise ValueError(f"{call}: the first axis of {tensors.spec} does not divide among {count} ranks")
        parts = [Spec((tensors.dims[0] // count, *tensors.dims[1:]), tensors.dtype)]
        tensors = [tensors]
    elif tensors is None or len(tensors) != count:
        raise ValueError(f"{call}: needs a tensor for each of {count} ranks, not {len(tensors or ())}")
    else:
        parts = _specs(tensors)
    for part in parts:
        if part.size != row.spec.size or part.dtype is not row.dtype:
            raise ValueError(f"{call}: each rank's part is {part}, not {row.spec}")
    return reshape(plugins.moved(joined(tensors), device_of(row)), shape=(count, *row.dims))


def _specs(tensors: Sequence[Tensor]) -> list[Spec]:
    for x in tensors:
        device_of(x)  # which refuses all else
    return [x.spec for x in tensors]


def _fill(targets: Tensors, flat: Tensor, rows: Sequence[Tensor]) -> None:
    """Write parts like `rows`, one from each rank: joined in a tensor, over those of a list, or as its new items."""
    flat = reshape(flat, shape=(flat.spec.size,))
    if isinstance(targets, Tensor):
        whole = (len(rows) * (rows[0].dims or (1,))[0], *rows[0].dims[1:])
        overwrite(targets, alias(reshape(flat, shape=targets.dims if flat.spec.size == targets.spec.size else whole)))
    elif len(targets) == len(rows) and all(isinstance(x, Tensor) for x in targets) and len({*targets}) == len(rows):
        for target, part in zip(targets, parted(flat, rows)):
            overwrite(target, part if part.spec == target.spec else outgoing(part))
    else:
        targets[:] = map(outgoing, parted(flat, rows))


def _into(tensor: Tensor, pending: Pending, sync_op: bool) -> Task:
    return Task(pending.then(functools.partial(overwrite, tensor)), sync_op, tensor)


@_for_members
def all_reduce(tensor: Tensor, op: int = ReduceOp.SUM, group: Group | None = None, sync_op: bool = True) -> Task:
    """Replace `tensor` with the reduction of all ranks' tensors.

    >>> x = paddle.to_tensor([1, 2])
    >>> paddle.distributed.all_reduce(x, sync_op=False).wait(), x.tolist()
    (True, [1, 2])
    """
    reduction = _get_reduce_op(op, "all_reduce")
    return _into(tensor, resolve(group).channel.all_reduce(outgoing(tensor), reduction), sync_op)


@_for_members
def reduce(tensor: Tensor, dst: int, op: int = ReduceOp.SUM, group: Group | None = None, sync_op: bool = True) -> Task:
    """`all_reduce` that changes only the tensor of `dst`."""
    ranks, root = resolve(group).channel, _position("reduce", group, dst)
    pending = ranks.reduce(outgoing(tensor), _get_reduce_op(op), root)
    return _into(tensor, pending, sync_op) if ranks.rank == root else Task(pending, sync_op)


@_for_members
def broadcast(tensor: Tensor, src: int, group: Group | None = None, sync_op: bool = True) -> Task:
    """Overwrite `tensor` with that of `src`."""
    root = _position("broadcast", group, src)
    return _into(tensor, resolve(group).channel.broadcast(outgoing(tensor), root), sync_op)


@_for_members
def all_gather(tensor_list: Tensors, tensor: Tensor, group: Group | None = None, sync_op: bool = True) -> Task:
    """Fill `tensor_list` with each rank's `tensor`. They must have one shape."""
    ranks = resolve(group).channel
    pending, rows = ranks.all_gather(outgoing(tensor)), [alias(tensor)] * ranks.size
    targets = [tensor_list] if isinstance(tensor_list, Tensor) else tensor_list
    return Task(pending.then(lambda stack: _fill(tensor_list, stack, rows)), sync_op, tensor, *targets)


@_for_members
def gather(
    tensor: Tensor, gather_list: Any = None, dst: int = 0, group: Group | None = None, sync_op: bool = True
) -> Task:
    """`all_gather` that fills only the list of `dst`."""
    ranks, root = resolve(group).channel, _position("gather", group, dst)
    if ranks.rank == root and gather_list is None:
        raise ValueError(f"gather: rank {dst} needs a gather_list to fill")
    pending, rows = ranks.gather(outgoing(tensor), root), [alias(tensor)] * ranks.size
    return Task(pending.then(lambda stack: _fill(gather_list, stack, rows)) if ranks.rank == root else pending, sync_op)


@_for_members
def scatter(
    tensor: Tensor, tensor_list: Any = None, src: int = 0, group: Group | None = None, sync_op: bool = True
) -> Task:
    """Overwrite `tensor` with this rank's item of the `tensor_list` of `src`."""
    ranks, root = resolve(group).channel, _position("scatter", group, src)
    stack = _stacked("scatter", tensor_list, ranks.size, tensor) if ranks.rank == root else None
    return _into(tensor, ranks.scatter(stack, tensor.spec, device_of(tensor), root), sync_op)


@_for_members
def reduce_scatter(
    tensor: Tensor, tensor_list: Tensors, op: int = ReduceOp.SUM, group: Group | None = None, sync_op: bool = True
) -> Task:
    """Overwrite `tensor` with the reduction of this rank's item of every `tensor_list`."""
    ranks = resolve(group).channel
    stack = _stacked("reduce_scatter", tensor_list, ranks.size, tensor)
    return _into(tensor, ranks.reduce_scatter(stack, _get_reduce_op(op, "reduce_scatter")), sync_op)


@_for_members
def alltoall(out_tensor_list: Any, in_tensor_list: Any, group: Group | None = None, sync_op: bool = True) -> Task:
    """Send item `i` to rank `i`, and fill `out_tensor_list` with what each rank sent here."""
    if isinstance(in_tensor_list, Tensor):
        return alltoall_single(out_tensor_list, in_tensor_list, None, None, group, sync_op)
    ranks = resolve(group).channel
    if len(in_tensor_list) != ranks.size:
        raise ValueError(f"alltoall: needs a tensor for each of {ranks.size} ranks, not {len(in_tensor_list)}")
    expected = out_tensor_list if len(out_tensor_list) == ranks.size else [in_tensor_list[ranks.rank]] * ranks.size
    sent, received = ([spec.size for spec in _specs(tensors)] for tensors in (in_tensor_list, expected))
    pending = ranks.all_to_all(joined(in_tensor_list), sent, received)
    return Task(pending.then(lambda flat: _fill(out_tensor_list, flat, expected)), sync_op)


@_for_members
def alltoall_single(
    out_tensor: Tensor,
    in_tensor: Tensor,
    in_split_sizes: Sequence[int] | None = None,
    out_split_sizes: Sequence[int] | None = None,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """`alltoall` of runs of rows, which are equally long unless their sizes are given."""
    ranks = resolve(group).channel

    def counts(x: Tensor, sizes: Sequence[int] | None) -> list[int]:
        rows = list(map(int, sizes or [x.dims[0] // ranks.size] * ranks.size))
        if len(rows) != ranks.size or sum(rows) != x.dims[0] or min(rows) < 0 or x.dtype is not in_tensor.dtype:
            raise ValueError(f"alltoall_single: {x.spec} is not {rows} rows of {in_tensor.dtype.label}, one a rank")
        return [row * math.prod(x.dims[1:]) for row in rows]

    sent, received = counts(in_tensor, in_split_sizes), counts(out_tensor, out_split_sizes)
    pending = ranks.all_to_all(joined([in_tensor]), sent, received)
    return _into(out_tensor, pending.then(lambda flat: reshape(flat, shape=out_tensor.dims)), sync_op)


@_for_members
def send(tensor: Tensor, dst: int = 0, group: Group | None = None, sync_op: bool = True) -> Task:
    """Send `tensor` to `dst`. Messages between two ranks of a group arrive in order."""
    return Task(resolve(group).channel.send(outgoing(tensor), _position("send", group, dst)), sync_op)


@_for_members
def recv(tensor: Tensor, src: int | None = 0, group: Group | None = None, sync_op: bool = True) -> Task:
    """Overwrite `tensor` with the next one that `src` sends, or with None any rank."""
    peer = None if src is None else _position("recv", group, src)
    return _into(tensor, resolve(group).channel.receive(tensor.spec, device_of(tensor), peer), sync_op)


def isend(tensor: Tensor, dst: int, group: Group | None = None) -> Task:
    """`send` that does not wait."""
    return send(tensor, dst, group, False)


def irecv(tensor: Tensor, src: int | None = None, group: Group | None = None) -> Task:
    """`recv` that does not wait."""
    return recv(tensor, src, group, False)


@_for_members
def all_gather_object(object_list: list[Any], obj: Any, group: Group | None = None) -> None:
    """Add each rank's `obj` to `object_list`, or put them in place of its Nones. Objects travel as pickles."""
    found = resolve(group).process_group.all_gather_object(obj)
    object_list[:] = found if all(item is None for item in object_list) else object_list + found


@_for_members
def broadcast_object_list(object_list: list[Any], src: int, group: Group | None = None) -> None:
    """Replace the items of `object_list` with those that `src` has."""
    ranks, root = resolve(group).process_group, _position("broadcast_object_list", group, src)
    found = ranks.broadcast_object(object_list, root)
    if ranks.rank != root:
        object_list[:] = found


@_for_members
def scatter_object_list(
    out_object_list: list[Any], in_object_list: list[Any] | None = None, src: int = 0, group: Group | None = None
) -> None:
    """Leave in `out_object_list` this rank's item of the `in_object_list` of `src`."""
    ranks = resolve(group).process_group
    found = ranks.broadcast_object(in_object_list, _position("scatter_object_list", group, src))
    if len(found or ()) != ranks.size:
        raise ValueError(f"scatter_object_list: needs an object for each of {ranks.size} ranks, not {len(found or ())}")
    out_object_list[:] = [found[ranks.rank]]


def _peer(call: str, group: Group | None, rank: int | None, in_group: int | None) -> int:
    if rank is not None and in_group is not None:
        raise ValueError(f"{call}: name the other rank in the job or in the group, not both")
    return _position(call, group, rank or 0) if in_group is None else in_group


@_for_members
def send_object_list(
    object_list: list[Any], dst: int | None = None, group: Group | None = None, dst_in_group: int | None = None
) -> None:
    """`send` for objects."""
    resolve(group).process_group.send_object(object_list, _peer("send_object_list", group, dst, dst_in_group)).wait()


@_for_members
def recv_object_list(
    object_list: list[Any], src: int | None = None, group: Group | None = None, src_in_group: int | None = None
) -> None:
    """Replace the items of `object_list` with those that are sent."""
    object_list[:] = resolve(group).process_group.receive_object(_peer("recv_object_list", group, src, src_in_group))
