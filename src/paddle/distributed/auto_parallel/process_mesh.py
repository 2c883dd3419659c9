"""Ranks on a grid."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle.distributed.communication.group import Group, group_of
from yuloh.collectives import job

_ids: dict[tuple[Any, ...], int] = {}
_global: ProcessMesh | None = None


class ProcessMesh:
    """A grid of distinct ranks, with named axes.

    >>> paddle.distributed.ProcessMesh([[0, 1], [2, 3]], ["dp", "mp"]).get_mesh_with_dim("mp", 1).process_ids
    [1, 3]
    """

    def __init__(
        self, mesh: Any = None, dim_names: Sequence[str] | None = None, shape: Any = None, process_ids: Any = None
    ) -> None:
        self._mesh = np.atleast_1d(np.reshape(process_ids, shape) if mesh is None else np.array(mesh))
        self.shape, self.ndim, self.process_ids = list(self._mesh.shape), self._mesh.ndim, self._mesh.ravel().tolist()
        self._dim_names = [f"d{axis}" for axis in range(self.ndim)] if dim_names is None else list(dim_names)
        if self._mesh.dtype.kind not in "iu" or self._mesh.min() < 0 or len({*self.process_ids}) != self._mesh.size:
            raise ValueError(f"ProcessMesh: {self._mesh.tolist()} must hold distinct ranks")
        if len({*self._dim_names}) != self.ndim or len(self._dim_names) != self.ndim:
            raise ValueError(f"ProcessMesh: needs {self.ndim} distinct dim_names, not {dim_names}")
        self._key = tuple(self.shape), tuple(self.process_ids)
        _ids.setdefault(self._key, len(_ids))

    @property
    def mesh(self) -> np.ndarray:
        return self._mesh

    @property
    def dim_names(self) -> list[str]:
        return self._dim_names

    @property
    def unique_id(self) -> int:
        """A number that equal meshes share."""
        return _ids[self._key]

    def _axis(self, dim: int | str) -> int:
        if isinstance(dim, str) and dim not in self._dim_names:
            raise ValueError(f"the mesh has no axis {dim!r}, only {self._dim_names}")
        return self._dim_names.index(dim) if isinstance(dim, str) else dim

    def _position(self, rank: int | None = None) -> tuple[int, ...] | None:
        rank = job.current().rank if rank is None else rank
        if rank not in self.process_ids:
            return None
        return tuple(map(int, np.unravel_index(self.process_ids.index(rank), self.shape)))

    def get_dim_size(self, dim: int | str) -> int:
        return self.shape[self._axis(dim)]

    def get_rank_by_dim_and_process_id(self, dim: int | str, process_id: int) -> int:
        """A rank's position along an axis, or -1 if the mesh does not hold it."""
        position = self._position(process_id)
        return -1 if position is None else 0 if dim is None else position[self._axis(dim)]

    def get_mesh_with_dim(self, dim_name: str, index: Any = None) -> ProcessMesh:
        """The mesh with that axis first; or with `index`, the part of it at that position."""
        others = [name for name in self._dim_names if name != dim_name]
        moved = ProcessMesh(np.moveaxis(self._mesh, self._axis(dim_name), 0), [dim_name, *others])
        return moved if index is None else moved[index]

    def get_submesh_with_dim(self, dim_name: int | str) -> ProcessMesh | None:
        """The line along an axis that passes through this rank."""
        position, axis = self._position(), self._axis(dim_name)
        return None if position is None else self[(*position[:axis], slice(None), *position[axis + 1 :])]

    def get_group(self, dim_name: int | str | None = None) -> Group:
        """The group of `get_submesh_with_dim`, for which all its ranks must ask."""
        if dim_name is None and self.ndim > 1:
            raise ValueError(f"get_group: name one of the axes {self._dim_names}")
        line = self.get_submesh_with_dim(dim_name or 0)
        if line is None:
            raise ValueError(f"get_group: rank {job.current().rank} is not in {self}")
        return group_of(tuple(line.process_ids))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            return self.get_submesh_with_dim(index)
        given = index if isinstance(index, tuple) else (index,)
        kept = [x for axis, x in enumerate(self._dim_names) if axis >= len(given) or isinstance(given[axis], slice)]
        return ProcessMesh(self._mesh[index], kept or None)

    def __contains__(self, rank: int) -> bool:
        return rank in self.process_ids

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ProcessMesh) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return f"ProcessMesh({self._mesh.tolist()}, dim_names={self._dim_names})"


def set_mesh(mesh: ProcessMesh) -> None:
    """Choose the mesh that functions use when they are given none."""
    global _global
    _global = mesh


def get_mesh() -> Any:
    """The mesh of `set_mesh`, or None."""
    return _global


def create_mesh(mesh_dims: Sequence[tuple[str, int]]) -> ProcessMesh:
    """Make and choose a mesh of the first ranks, from its axes' names and sizes."""
    names, sizes = zip(*mesh_dims)
    set_mesh(ProcessMesh(np.arange(np.prod(sizes)).reshape(sizes), names))
    return get_mesh()
