"""The optimizer of sharding stages 1 and 2."""

from __future__ import annotations

from typing import Any

from paddle.distributed.communication.group import Group, resolve
from paddle.distributed.fleet.meta_optimizers.dygraph_optimizer.dygraph_sharding_optimizer import OwnedOptimizer
from paddle.distributed.reducer import reduce_gradients


class GroupShardedOptimizerStage2(OwnedOptimizer):
    """`OwnedOptimizer`, whose gradients are also averaged over `dp_group`."""

    def __init__(self, params: Any, optim: Any, group: Group | None = None, dp_group: Group | None = None) -> None:
        super().__init__(optim, resolve(group))
        self._optim, self._dp_group = optim, dp_group

    def step(self) -> None:
        if self._dp_group is not None:
            reduce_gradients(self._rank2params[self._sharding_rank], self._dp_group)
        super().step()
