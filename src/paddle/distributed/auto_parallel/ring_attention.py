"""Cutting a sequence so that, under a causal mask, each rank has equal work."""

from __future__ import annotations

import paddle
from paddle.distributed.auto_parallel.api import reshard
from paddle.distributed.auto_parallel.placement_type import Shard
from yuloh.core.tensor import Tensor


def shard_seq_load_balance(tensor: Tensor, seq_dim: int) -> Tensor:
    """Reorder a tensor on a mesh so that each rank along "sep" holds a run from the start and one from the end."""
    mesh, placements = tensor.process_mesh, tensor.placements
    count = mesh.get_dim_size("sep")
    runs = paddle.split(tensor, 2 * count, seq_dim)
    placements[mesh._axis("sep")] = Shard(seq_dim)
    ordered = paddle.concat([run for rank in range(count) for run in (runs[rank], runs[-1 - rank])], seq_dim)
    return reshard(ordered, mesh, placements)
