"""Sharding stage 3 on a mesh."""

from __future__ import annotations

from typing import Any

from paddle.distributed.auto_parallel.api import ShardingStage3
from paddle.distributed.auto_parallel.process_mesh import get_mesh
from paddle.nn import Layer


def fully_shard(
    module: Layer,
    *,
    mesh: Any = None,
    reshard_after_forward: bool | None = None,
    shard_placement_fn: Any = None,
    mp_policy: Any = None,
    offload_policy: Any = None,
    ignored_params: Any = None,
    enable_tensor_fusion_and_overlap: bool = True,
) -> Layer:
    """Cut the parameters of `module` and their gradients along the mesh's axis "dp", or its first, and return it.

    Give it batches that are on the mesh, as from `shard_dataloader`, and use `shard_optimizer`.
    """
    if any(option is not None for option in (shard_placement_fn, mp_policy, offload_policy)):
        raise NotImplementedError("fully_shard: shard_placement_fn, mp_policy and offload_policy are not supported")
    mesh = mesh or get_mesh()
    if mesh is None:
        raise ValueError(
            "fully_shard: pass a mesh; or where each rank loads its own batches, use group_sharded_parallel"
        )
    stage, ignored = ShardingStage3("dp" if "dp" in mesh.dim_names else 0, mesh), set(ignored_params or ())
    for param in module.parameters():
        if not param.stop_gradient and param not in ignored:
            stage._prepare(param)
    return module
