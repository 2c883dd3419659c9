"""What ranks can do together with tensors: by NCCL where each has a GPU of its own, and else through the host."""

from __future__ import annotations

import socket
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from yuloh.collectives.communicator import Communicator, Pending
from yuloh.core import plugins
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor, array_of, from_array

if TYPE_CHECKING:
    from yuloh.collectives.nccl import Link


def has_nccl(device: Any) -> bool:
    """Whether it is the kind of device that NCCL serves."""
    return hasattr(device, "bus_id")


def _array(x: Tensor) -> np.ndarray:
    return np.require(array_of(x), requirements=["C", "W"])


def _room(spec: Spec) -> np.ndarray:
    return np.empty(spec.shape, spec.dtype.numpy)


def _placed(device: Any) -> Callable[[np.ndarray], Tensor]:
    return lambda array: plugins.moved(from_array(array), device)


def _nccl_id(ranks: Communicator, device: Any) -> bytes | None:
    """What the ranks need to meet in NCCL. It is None on all of them if any lacks NCCL, or two share a GPU."""
    from yuloh.collectives import nccl  # which loads the library

    own = nccl.unique_id() if ranks.rank == 0 else None
    found = ranks.all_gather_object(((socket.gethostname(), device.bus_id), nccl.is_available(), own))
    gpus, available, ids = zip(*found)
    if not all(available):
        warnings.warn(
            "NCCL is missing on a rank, so tensors go between GPUs through the host; yuloh's `cuda` extra installs it",
            stacklevel=2,
        )
    return ids[0] if all(available) and len(set(gpus)) == len(gpus) else None


class Channel:
    """The calls of a `Communicator`, on tensors that the call may keep and overwrite.

    The ranks must agree on whether a call's tensors are on GPUs. The first such call waits for them all.
    """

    def __init__(self, host: Communicator, is_host_only: bool = False) -> None:
        self.host, self.rank, self.size, self.is_host_only = host, host.rank, host.size, is_host_only
        self._links: dict[Any, Link | None] = {}  # by device
        self._pairs: dict[tuple[Any, int], tuple[Link | None, Link | None]] = {}  # by device and peer: there, and back

    def _may_link(self, device: Any) -> bool:
        return has_nccl(device) and not self.is_host_only and self.size > 1

    def _connected(self, ranks: Communicator, device: Any) -> Link | None:
        if (name := _nccl_id(ranks, device)) is None:
            return None
        from yuloh.collectives.nccl import Link

        return Link(device, name, ranks)

    def link(self, device: Any) -> Link | None:
        """NCCL's communicator for tensors on `device`, or None if they go through the host."""
        if self._may_link(device) and device not in self._links:
            self._links[device] = self._connected(self.host, device)
        return self._links.get(device)

    def _direct(self, x: Tensor, reduction: str | None = None) -> Link | None:
        """What takes the tensor as it is, if anything does."""
        if self.size == 1:
            return cast("Link", self.host)  # which only indexes
        link = self.link(x._storage.device)
        return link if link and (reduction is None or link.reduces(x.dtype, reduction)) else None

    def broadcast(self, x: Tensor, root: int) -> Pending:
        if direct := self._direct(x):
            return direct.broadcast(x, root)
        return self.host.broadcast(_array(x), root).then(_placed(x._storage.device))

    def all_reduce(self, x: Tensor, reduction: str) -> Pending:
        if direct := self._direct(x, reduction):
            return direct.all_reduce(x, reduction)
        return self.host.all_reduce(_array(x), reduction).then(_placed(x._storage.device))

    def reduce(self, x: Tensor, reduction: str, root: int) -> Pending:
        if direct := self._direct(x, reduction):
            return direct.reduce(x, reduction, root)
        return self.host.reduce(_array(x), reduction, root).then(_placed(x._storage.device))

    def reduce_scatter(self, stack: Tensor, reduction: str) -> Pending:
        if direct := self._direct(stack, reduction):
            return direct.reduce_scatter(stack, reduction)
        return self.host.reduce_scatter(_array(stack), reduction).then(_placed(stack._storage.device))

    def all_gather(self, x: Tensor) -> Pending:
        if direct := self._direct(x):
            return direct.all_gather(x)
        return self.host.all_gather(_array(x)).then(_placed(x._storage.device))

    def gather(self, x: Tensor, root: int) -> Pending:
        if direct := self._direct(x):
            return direct.gather(x, root)
        return self.host.gather(_array(x), root).then(_placed(x._storage.device))

    def scatter(self, stack: Tensor | None, row: Spec, device: Any, root: int) -> Pending:
        if link := self.link(device):
            return link.scatter(stack, row, root)
        return self.host.scatter(None if stack is None else _array(stack), _room(row), root).then(_placed(device))

    def all_to_all(self, flat: Tensor, sent: Sequence[int], received: Sequence[int]) -> Pending:
        if direct := self._direct(flat):
            return direct.all_to_all(flat, sent, received)
        return self.host.all_to_all(_array(flat), sent, received).then(_placed(flat._storage.device))

    def meet(self, peers: Iterable[tuple[Any, int]]) -> None:
        """Get ready to send and receive, on each of some devices with a peer. Each peer must do so too.

        Each direction gets its own link, so that a send never waits behind one that comes the other way. All ranks
        take their peers in ascending order, so no circle of them waits for each other.
        """
        for device, peer in sorted(peers, key=lambda pair: pair[1]):
            if self._may_link(device) and peer != self.rank and (device, peer) not in self._pairs:
                pair = self.host.subset(sorted([self.rank, peer]), self.host.timeout)
                links = [self._connected(pair, device) for _ in range(2)]
                for source, link in enumerate(filter(None, links)):
                    link.open(source)
                self._pairs[device, peer] = links[pair.rank], links[1 - pair.rank]

    def _pair(self, device: Any, peer: int) -> tuple[Link | None, Link | None]:
        self.meet([(device, peer)])
        return self._pairs.get((device, peer), (None, None))

    def send(self, x: Tensor, peer: int) -> Pending:
        if link := self._pair(x._storage.device, peer)[0]:
            return link.send(x, 1 - link.rank)
        return self.host.send(_array(x), peer)

    def receive(self, spec: Spec, device: Any, peer: int | None) -> Pending:
        if peer is None and self._may_link(device):
            raise ValueError("recv: a tensor on a GPU needs its `src`, as NCCL cannot receive from any rank")
        if peer is not None and (link := self._pair(device, peer)[1]):
            return link.receive(spec, 1 - link.rank)
        return self.host.receive(_room(spec), peer).then(_placed(device))
