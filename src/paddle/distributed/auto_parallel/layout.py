"""The storage of a tensor on a mesh, and moving it from one layout to another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle.distributed.auto_parallel.placement_type import Partial, Placement, Replicate, Shard
from paddle.distributed.auto_parallel.process_mesh import ProcessMesh
from paddle.distributed.communication.group import group_of
from paddle.distributed.exchanges import gathered, recut, summed
from paddle.distributed.transfer import device_of, outgoing
from yuloh.collectives import job
from yuloh.core import mutation, plugins, tape
from yuloh.core.spec import Spec
from yuloh.core.state import using
from yuloh.core.storage import Storage
from yuloh.core.tensor import Tensor, alias, array_of, storage_of, wrap
from yuloh.ops import elementwise as ew
from yuloh.ops.movement import narrow, pad

Placements = tuple[Placement, ...]
_REDUCTIONS = ("sum", "max", "min", "prod", "avg", "max", "min")


def replicated(mesh: ProcessMesh) -> Placements:
    return (Replicate(),) * mesh.ndim


def settled(placements: Sequence[Placement]) -> Placements:
    return tuple(Replicate() if x.is_partial() else x for x in placements)


def _run(size: int, parts: int, index: int) -> slice:
    """Runs are equally long, and the last ones are cut short."""
    length = -(-size // parts)
    return slice(min(size, length * index), min(size, length * (index + 1)))


def _block(shape: Sequence[Any], mesh: ProcessMesh, placements: Sequence[Placement]) -> list[range]:
    """The indices along each axis that this rank holds."""
    block = list(map(range, shape))
    for placement, parts, index in zip(placements, mesh.shape, mesh._position() or ()):
        if isinstance(placement, Shard):
            block[placement.dim] = block[placement.dim][_run(len(block[placement.dim]), parts, index)]
    return block


class Spread(Storage):
    """This rank's part of a tensor, or None outside its mesh. Reading `array` gathers, so all its ranks must."""

    pinned = True
    is_row_major = True

    def __init__(self, local: Tensor | None, spec: Spec, mesh: ProcessMesh, placements: Placements) -> None:
        self.local, self.spec, self.mesh, self.placements = local, spec, mesh, placements

    @property
    def array(self) -> np.ndarray:  # type: ignore[override]
        whole = self.laid(self.mesh, replicated(self.mesh))
        if whole is None:
            raise ValueError(f"rank {job.current().rank} holds none of a tensor on {self.mesh}; reshard it first")
        array = array_of(whole).view()
        array.flags.writeable = False
        return array

    def copy(self) -> Storage:
        with using(grad_enabled=False):
            return Spread(None if self.local is None else ew.assign(self.local), self.spec, self.mesh, self.placements)

    def write(self, source: Storage) -> None:
        part = spread(wrap(source, self.spec), self.mesh).laid(self.mesh, self.placements)
        if self.local is not None and part is not None:
            mutation.store(self.local, part)

    def block(self) -> tuple[Any, ...]:
        """The local tensor, its shape, the whole shape and its offset."""
        whole = settled(self.placements)
        block = _block(self.spec.shape, self.mesh, whole)
        return self.laid(self.mesh, whole), tuple(map(len, block)), self.spec.shape, tuple(x.start for x in block)

    def laid(self, mesh: ProcessMesh, placements: Placements) -> Tensor | None:
        """This rank's part under another layout. All ranks of both meshes must ask for it."""
        if mesh != self.mesh:
            return Spread(self._carried(mesh), self.spec, mesh, replicated(mesh)).laid(mesh, placements)
        if self.local is None or placements == self.placements:
            return self.local
        pairs = list(zip(self.placements, placements))
        changed = [axis for axis, (old, new) in enumerate(pairs) if old != new]
        # Where two axes of the mesh cut the same axis of the tensor, the order of the cuts matters.
        cuts = [x for axis, pair in enumerate(pairs) for x in (pair if axis in changed else ()) if x.is_shard()]
        changed = [axis for axis, pair in enumerate(pairs) if axis in changed or pair[0] in cuts]
        local = self.local
        with using(grad_enabled=False, autocast=None):
            if len(changed) == 1 and self._divides(changed[0], placements[changed[0]]):
                old, new = (getattr(x, "dim") for x in pairs[changed[0]])  # noqa: B009
                return recut(local, mesh.get_group(changed[0]), old, new)
            for axis in reversed(changed):
                local = self._made_whole(local, axis)
            for axis in changed:
                local = _divided(local, mesh, axis, placements[axis])
        return local

    def _divides(self, axis: int, new: Placement) -> bool:
        """Whether an axis of the mesh cuts the tensor into equal parts, both now and as `new` says."""
        parts, cuts = self.mesh.shape[axis], (self.placements[axis], new)
        return parts > 1 and all(isinstance(x, Shard) and not self.spec.shape[x.dim] % parts for x in cuts)

    def _made_whole(self, local: Tensor, axis: int) -> Tensor:
        placement = self.placements[axis]
        if placement.is_replicated() or self.mesh.shape[axis] == 1:
            return local
        group = self.mesh.get_group(axis)
        if isinstance(placement, Partial):
            return summed(local, group, reduction=_REDUCTIONS[placement.reduce_type])
        assert isinstance(placement, Shard)
        size = len(_block(self.spec.shape, self.mesh, self.placements[:axis])[placement.dim])
        missing = -(-size // group.nranks) - local.dims[placement.dim]
        widths = tuple((0, missing * (dim == placement.dim)) for dim in range(local.ndim))
        whole = gathered(pad(local, paddings=widths, pad_value=0) if missing else local, group, placement.dim)
        return whole if whole.dims[placement.dim] == size else ew.assign(narrow(whole, placement.dim, 0, size))

    def _carried(self, mesh: ProcessMesh) -> Tensor | None:
        """The whole tensor, on the ranks of `mesh`."""
        whole, rank = self.laid(self.mesh, replicated(self.mesh)), job.current().rank
        ranks = (self.mesh.process_ids[0], *[x for x in mesh.process_ids if x not in self.mesh])
        if len(ranks) > 1 and rank in ranks:
            group = group_of(ranks)
            # A rank that joins puts the tensor on its current device, or on the host if the first rank has it there.
            is_on_host = group.process_group.broadcast_object(whole is not None and device_of(whole) is None, 0)
            if whole is None:
                device = None if is_on_host else plugins.current
                room = plugins.moved(tape.zeros(self.spec), device)
                whole = group.channel.broadcast(outgoing(room), 0).wait()
            else:
                group.channel.broadcast(outgoing(whole), 0).wait()
        return whole if rank in mesh else None


def _divided(whole: Tensor, mesh: ProcessMesh, axis: int, placement: Placement) -> Tensor:
    index = mesh.get_rank_by_dim_and_process_id(axis, job.current().rank)
    if isinstance(placement, Shard) and mesh.shape[axis] > 1:
        run = _run(whole.dims[placement.dim], mesh.shape[axis], index)
        return ew.assign(whole[(*[slice(None)] * placement.dim, run)])
    if isinstance(placement, Partial) and index and _REDUCTIONS[placement.reduce_type] in ("sum", "prod"):
        return whole.new_full(whole.dims, _REDUCTIONS[placement.reduce_type] == "prod")
    return whole


def spread(x: Tensor, mesh: ProcessMesh) -> Spread:
    """The storage of `x`. An ordinary tensor counts as the same on every rank of `mesh`."""
    if isinstance(held := storage_of(x), Spread):
        return held
    return Spread(alias(x) if job.current().rank in mesh else None, x.spec, mesh, replicated(mesh))
