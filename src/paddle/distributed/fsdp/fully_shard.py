"""Sharding stage 3, applied to a layer in place."""

from __future__ import annotations

import functools
from typing import Any

from paddle.distributed.fleet.meta_parallel.sharding.group_sharded_stage3 import GroupShardedStage3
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
    """Slice the parameters of `module` over the first axis of `mesh`, or else over all ranks, and return it."""
    if any(option is not None for option in (shard_placement_fn, mp_policy, offload_policy)):
        raise NotImplementedError("fully_shard: shard_placement_fn, mp_policy and offload_policy are not supported")
    group = None if mesh is None else mesh.get_group(mesh.dim_names[0])
    sharded = GroupShardedStage3(module, None, group, None, ignored_params or ())
    vars(module)["forward"] = functools.partial(sharded._gathering, module.forward)
    return module
