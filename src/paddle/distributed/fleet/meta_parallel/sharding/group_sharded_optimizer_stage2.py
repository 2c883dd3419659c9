"""The optimizer of sharding stages 1 and 2."""

from __future__ import annotations

from typing import Any

from paddle.distributed.communication.group import Group, resolve
from paddle.distributed.fleet.meta_optimizers.dygraph_optimizer.dygraph_sharding_optimizer import OwnedOptimizer
from paddle.distributed.reducer import reduce_gradients


class GroupShardedOptimizerStage2(OwnedOptimizer):
    """`OwnedOptimizer`, whose gradients are also averaged over `dp_group`."""

    _broadcast_overlap = False

    def __init__(self, params: Any, optim: Any, group: Group | None = None, dp_group: Group | None = None) -> None:
        super().__init__(optim, resolve(group))
        self._optim, self._dp_group = optim, dp_group

    def _set_broadcast_overlap(self, broadcast_overlap: bool, layers: Any = None, num_groups: Any = None) -> None:
        """A hint. Parameters are always fetched within `step`."""

    def step(self) -> None:
        if self._dp_group is not None:
            reduce_gradients(self._rank2params[self._sharding_rank], self._dp_group)
        super().step()
