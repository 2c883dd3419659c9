"""Starting several sends and receives at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from paddle.distributed.communication.calls import Task, irecv, isend
from paddle.distributed.communication.group import Group, resolve
from paddle.distributed.transfer import device_of
from yuloh.core.tensor import Tensor


@dataclass
class P2POp:
    """A call of `isend` or `irecv` to make later."""

    op: Callable[..., Task]
    tensor: Tensor
    peer: int
    group: Group | None = None

    def __post_init__(self) -> None:
        if self.op not in (isend, irecv):
            raise RuntimeError(f"P2POp: op must be paddle.distributed.isend or irecv, not {self.op!r}")


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> list[Task]:
    """Start every call, and return their tasks."""
    for group in dict.fromkeys(resolve(call.group) for call in p2p_op_list):
        calls = [call for call in p2p_op_list if resolve(call.group) is group and call.peer in group.ranks]
        group.channel.meet([(device_of(call.tensor), group.ranks.index(call.peer)) for call in calls])
    return [call.op(call.tensor, call.peer, call.group) for call in p2p_op_list]


def _coalescing_manager(group: Group | None = None, tasks: Any = None) -> AbstractContextManager[None]:
    """Calls need no brackets here: between ranks that have met, none blocks another."""
    return nullcontext()
