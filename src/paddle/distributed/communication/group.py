"""Groups of ranks."""

from __future__ import annotations

import datetime
import functools
import itertools
from collections.abc import Sequence
from typing import Any

from yuloh.collectives import job
from yuloh.collectives.channel import Channel, has_nccl
from yuloh.collectives.communicator import Communicator, Pending, world
from yuloh.core import plugins
from yuloh.core.tensor import Tensor

_BACKENDS = (None, "mpi", "gloo", "nccl", "auto", "xccl", "bkcl")
_ids = itertools.count(1)
_groups: dict[int, Group] = {}
unfinished: dict[Pending, tuple[Tensor, ...]] = {}  # asynchronous calls, and the tensors that they will write


class Group:
    """Some of the job's ranks. `rank` is this process's position among them, or -1 if it is none of them."""

    def __init__(
        self,
        rank_in_group: int,
        id: int,
        ranks: Sequence[int],
        pg: Any = None,
        name: str | None = None,
        is_host_only: bool = False,
    ) -> None:
        self.rank, self.id, self.ranks, self.name = rank_in_group, id, list(ranks), name or f"_default_pg{id or ''}"
        self.nranks = self.world_size = len(self.ranks) if rank_in_group >= 0 else -1
        self.process_group: Communicator = pg or Communicator()
        self.channel = Channel(self.process_group, is_host_only)

    @property
    def backend(self) -> str:
        """What carries tensors that are on the current device."""
        return "NCCL" if has_nccl(plugins.current) and not self.channel.is_host_only else "MPI"

    def is_member(self) -> bool:
        return self.rank >= 0

    def get_group_rank(self, rank: int) -> int:
        return self.ranks.index(rank) if self.is_member() and rank in self.ranks else -1

    def get_global_rank(self, rank: int) -> int:
        return self.ranks[rank] if self.is_member() else -1

    def __deepcopy__(self, memo: Any) -> Group:
        return self

    def __repr__(self) -> str:
        return f"Group(rank={self.rank}, id={self.id}, ranks={self.ranks})"


def _get_global_group() -> Group:
    """All ranks. The first call connects them."""
    if 0 not in _groups:
        everyone = world()
        _groups[0] = Group(everyone.rank, 0, range(everyone.size), everyone)
    return _groups[0]


def resolve(group: Group | None) -> Group:
    return _get_global_group() if group is None else group


def is_available() -> bool:
    """True: one rank needs nothing, and several say what they lack."""
    return True


def is_initialized() -> bool:
    """Whether several ranks have connected."""
    return 0 in _groups and _groups[0].nranks > 1


def create_nccl_config(nccl_config: dict[str, Any] | None = None) -> dict[str, Any] | None:
    """Tuning for NCCL, which groups take as a hint."""
    return None if nccl_config is None else dict(nccl_config)


def new_group(
    ranks: Sequence[int] | None = None,
    backend: str | None = None,
    timeout: datetime.timedelta | None = None,
    nccl_comm_init_option: int = 0,
    nccl_config: Any = None,
) -> Group:
    """A group of `ranks`, in ascending order. Each of them must call this.

    With the `backend` "mpi" or "gloo", even a GPU's tensors go through the host.

    >>> paddle.distributed.new_group([0]).nranks
    1
    """
    everyone = _get_global_group()
    members = everyone.ranks if ranks is None else sorted(map(int, ranks))
    if not members or len(set(members) & set(everyone.ranks)) != len(members):
        raise ValueError(f"new_group: {members} must be distinct ranks of the job, which has {everyone.nranks}")
    if backend not in _BACKENDS:
        raise ValueError(f"new_group: there is no backend {backend!r}")
    number = next(_ids)
    if everyone.rank in members:
        joined = everyone.process_group.subset(members, job.timeout() if timeout is None else timeout.total_seconds())
        _groups[number] = Group(members.index(everyone.rank), number, members, joined, None, backend in ("mpi", "gloo"))
    else:
        _groups[number] = Group(-1, number, members)
    return _groups[number]


@functools.cache
def group_of(ranks: tuple[int, ...]) -> Group:
    """The one group of `ranks`, in that order, made when they first ask for it."""
    everyone = _get_global_group()
    joined = everyone.process_group.subset(ranks, job.timeout())
    return Group(ranks.index(everyone.rank), -1, ranks, joined)


def get_group(id: int = 0) -> Group | None:
    return _groups.get(id) if id else _get_global_group()


def get_backend(group: Group | None = None) -> str:
    return resolve(group).backend


def barrier(group: Group | None = None) -> None:
    """Return once every rank of the group has called this."""
    resolve(group).process_group.barrier().wait()


def wait(tensor: Tensor, group: Group | None = None, use_calc_stream: bool = True) -> None:
    """Finish the asynchronous calls that write to `tensor`."""
    for pending, targets in list(unfinished.items()):
        if any(target is tensor for target in targets):
            pending.wait()


def shutdown_process_group(group: Group | None = None) -> None:
    """Finish the calls in flight. NCCL keeps its buffers."""
    for pending in list(unfinished):
        pending.wait()


def restart_process_group(group: Group | None = None) -> None:
    """Meet again after `shutdown_process_group`."""
    barrier(group)


def destroy_process_group(group: Group | None = None) -> None:
    """Forget `group`, or by default all groups."""
    shutdown_process_group(group)
    if group is None:
        _groups.clear()
    else:
        _groups.pop(group.id, None)
