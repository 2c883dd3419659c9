"""A tensor on a mesh as one on each of its slices, where the experts of a mixture lie, and back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle.autograd import PyLayer
from paddle.distributed.auto_parallel.layout import Placements, Spread, settled, spread
from paddle.distributed.auto_parallel.placement_type import Partial, Placement, Replicate, Shard
from paddle.distributed.auto_parallel.process_mesh import ProcessMesh
from paddle.distributed.auto_parallel.propagation import checked
from yuloh.collectives import job
from yuloh.core.spec import Spec, normalize_axis
from yuloh.core.tensor import Tensor, wrap
from yuloh.ops import elementwise as ew


def split_mesh(global_mesh: ProcessMesh, sub_mesh_dim: int) -> list[ProcessMesh]:
    """A mesh for each position along an axis, which has length 1 in them."""
    axis = normalize_axis("split_mesh", sub_mesh_dim, global_mesh.ndim)
    parts = np.split(global_mesh.mesh, global_mesh.shape[axis], axis)
    return [ProcessMesh(part, global_mesh.dim_names) for part in parts]


def _with(placements: Placements, axis: int, placement: Placement) -> Placements:
    return (*placements[:axis], placement, *placements[axis + 1 :])


def _copied(local: Tensor | None) -> Tensor | None:
    return None if local is None else ew.assign(local)


def _parts(x: Tensor, mesh: ProcessMesh, placements: Placements, axis: int) -> list[Tensor]:
    shape, cut = list(x.dims), placements[axis]
    if isinstance(cut, Shard):
        if cut in placements[:axis] or shape[cut.dim] % mesh.shape[axis]:
            raise ValueError(f"{x.spec} under {list(placements)} has no equal, whole parts along axis {axis} of {mesh}")
        shape[cut.dim] //= mesh.shape[axis]
    local, spec = _copied(spread(x, mesh).laid(mesh, placements)), Spec(tuple(shape), x.dtype)
    within, rank = _with(placements, axis, Replicate()), job.current().rank
    return [wrap(Spread(local if rank in part else None, spec, part, within), spec) for part in split_mesh(mesh, axis)]


def _whole(parts: Sequence[Tensor], mesh: ProcessMesh, placements: Placements, axis: int) -> Tensor:
    meshes, shape, cut = split_mesh(mesh, axis), list(parts[0].dims), placements[axis]
    if len(parts) != len(meshes) or any(x.spec != parts[0].spec for x in parts):
        raise ValueError(f"axis {axis} of {mesh} takes {len(meshes)} like tensors, not {[x.spec for x in parts]}")
    if isinstance(cut, Shard):
        shape[cut.dim] *= len(meshes)
    held = [spread(x, part).laid(part, _with(placements, axis, Replicate())) for x, part in zip(parts, meshes)]
    local, spec = next((x for x in held if x is not None), None), Spec(tuple(shape), parts[0].dtype)
    return wrap(Spread(_copied(local), spec, mesh, placements), spec)


class _Parted(PyLayer):
    @staticmethod
    def forward(ctx: Any, x: Tensor, mesh: ProcessMesh, placements: Placements, axis: int) -> Any:  # type: ignore[override]
        back = settled(placements)
        ctx.layout = mesh, _with(back, axis, Partial()) if placements[axis].is_replicated() else back, axis
        return tuple(_parts(x, mesh, placements, axis))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Tensor:  # type: ignore[override]
        return _whole(grads, *ctx.layout)


class _Joined(PyLayer):
    @staticmethod
    def forward(ctx: Any, mesh: ProcessMesh, placements: Placements, axis: int, *parts: Tensor) -> Tensor:  # type: ignore[override]
        ctx.layout = (mesh, settled(placements), axis)
        ctx.copies = len(parts) if placements[axis].is_replicated() else 1
        return _whole(parts, mesh, placements, axis)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:  # type: ignore[override]
        return tuple(_parts(grad if ctx.copies == 1 else grad / ctx.copies, *ctx.layout))


def moe_sub_mesh_tensors(
    dist_tensor: Tensor, global_mesh: Any = None, local_mesh_dim: Any = None, global_placements: Any = None
) -> list[Tensor]:
    """What each mesh of `split_mesh` holds of the tensor, when that is laid out by `global_placements`."""
    if global_mesh is None or local_mesh_dim is None or global_placements is None:
        raise ValueError("moe_sub_mesh_tensors: needs global_mesh, local_mesh_dim and global_placements")
    axis = normalize_axis("moe_sub_mesh_tensors", local_mesh_dim, global_mesh.ndim)
    return list(_Parted.apply(dist_tensor, global_mesh, checked(dist_tensor, global_mesh, global_placements), axis))


def moe_global_mesh_tensor(
    local_tensor_list: Sequence[Tensor], mesh: ProcessMesh, placements: Sequence[Placement], local_mesh_dim: int = -1
) -> Tensor:
    """Undo `moe_sub_mesh_tensors`."""
    axis = normalize_axis("moe_global_mesh_tensor", local_mesh_dim, mesh.ndim)
    return _Joined.apply(mesh, checked(local_tensor_list[0], mesh, placements), axis, *local_tensor_list)
