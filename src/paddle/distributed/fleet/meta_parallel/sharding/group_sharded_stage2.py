"""The model of sharding stage 2."""

from __future__ import annotations

from paddle.distributed.fleet.meta_optimizers.dygraph_optimizer.dygraph_sharding_optimizer import OwnedOptimizer
from paddle.distributed.parallel import DataParallel
from paddle.nn import Layer


class GroupShardedStage2(DataParallel):
    """`DataParallel` in which a rank drops each gradient that it does not own, as soon as that is averaged."""

    def __init__(self, layer: Layer, sharding_optimizer: OwnedOptimizer, buffer_max_size: int = 1 << 23) -> None:
        vars(self)["_owned"] = sharding_optimizer._owned
        super().__init__(layer, None, buffer_max_size / (1 << 20), group=sharding_optimizer._group)

    def _set_reduce_overlap(self, reduce_overlap: bool) -> None:
        """A hint. Reduction always overlaps the backward pass."""

    def no_sync(self) -> None:  # type: ignore[override]
        raise NotImplementedError("sharding stage 2 has no no_sync, as ranks keep no gradients but their own")
