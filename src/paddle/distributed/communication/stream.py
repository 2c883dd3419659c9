"""The calls under their other signatures. `use_calc_stream` is a hint: a GPU's calls have their own stream."""

from __future__ import annotations

from typing import Any

from paddle.distributed.communication import calls
from paddle.distributed.communication.calls import Task
from yuloh.core.tensor import Tensor

__all__ = (
    "all_gather all_reduce alltoall alltoall_single broadcast gather recv reduce reduce_scatter scatter send".split()
)


def all_gather(
    tensor_or_tensor_list: Any, tensor: Tensor, group: Any = None, sync_op: bool = True, use_calc_stream: bool = False
) -> Task:
    return calls.all_gather(tensor_or_tensor_list, tensor, group, sync_op)


def all_reduce(
    tensor: Tensor, op: int = 0, group: Any = None, sync_op: bool = True, use_calc_stream: bool = False
) -> Task:
    return calls.all_reduce(tensor, op, group, sync_op)


def alltoall(
    out_tensor_or_tensor_list: Any,
    in_tensor_or_tensor_list: Any,
    group: Any = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    return calls.alltoall(out_tensor_or_tensor_list, in_tensor_or_tensor_list, group, sync_op)


def alltoall_single(
    out_tensor: Tensor,
    in_tensor: Tensor,
    out_split_sizes: Any = None,
    in_split_sizes: Any = None,
    group: Any = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    return calls.alltoall_single(out_tensor, in_tensor, in_split_sizes, out_split_sizes, group, sync_op)


def broadcast(tensor: Tensor, src: int, group: Any = None, sync_op: bool = True, use_calc_stream: bool = False) -> Task:
    return calls.broadcast(tensor, src, group, sync_op)


def gather(
    tensor: Tensor,
    gather_list: Any = None,
    dst: int = 0,
    group: Any = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    return calls.gather(tensor, gather_list, dst, group, sync_op)


def recv(tensor: Tensor, src: int = 0, group: Any = None, sync_op: bool = True, use_calc_stream: bool = False) -> Task:
    return calls.recv(tensor, src, group, sync_op)


def reduce(
    tensor: Tensor, dst: int = 0, op: int = 0, group: Any = None, sync_op: bool = True, use_calc_stream: bool = False
) -> Task:
    return calls.reduce(tensor, dst, op, group, sync_op)


def reduce_scatter(
    tensor: Tensor,
    tensor_or_tensor_list: Any,
    op: int = 0,
    group: Any = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    return calls.reduce_scatter(tensor, tensor_or_tensor_list, op, group, sync_op)


def scatter(
    tensor: Tensor,
    tensor_or_tensor_list: Any = None,
    src: int = 0,
    group: Any = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    return calls.scatter(tensor, tensor_or_tensor_list, src, group, sync_op)


def send(tensor: Tensor, dst: int = 0, group: Any = None, sync_op: bool = True, use_calc_stream: bool = False) -> Task:
    return calls.send(tensor, dst, group, sync_op)
