"""The optimizer that `fleet.distributed_optimizer` returns."""

from __future__ import annotations

from typing import Any

from paddle.distributed.fleet.base.topology import ParallelMode
from paddle.distributed.fleet.meta_optimizers.dygraph_optimizer.dygraph_sharding_optimizer import (
    DygraphShardingOptimizer,
)
from paddle.distributed.fleet.utils.hybrid_parallel_util import fused_allreduce_gradients
from paddle.distributed.optimizers import OptimizerWrapper, share_norm
from yuloh.core.tensor import Tensor


class HybridParallelOptimizer(OptimizerWrapper):
    """Before each step, averages the gradients along the axes that hold copies of the model."""

    def __init__(self, optimizer: Any, hcg: Any, strategy: Any) -> None:
        self._hcg, self._strategy = hcg, strategy
        self._sharding_enable = hcg.get_sharding_parallel_world_size() > 1
        # With data parallelism alone, `DataParallel` has done it.
        self._dp_enable = hcg.get_parallel_mode() != ParallelMode.DATA_PARALLEL and hcg._dp_sep_comm_group.nranks > 1
        super().__init__(DygraphShardingOptimizer(optimizer, hcg) if self._sharding_enable else optimizer)
        share_norm(optimizer, hcg.get_check_parallel_group(sharding=True), self._counted)

    def _counted(self, param: Tensor) -> bool:
        """Of the ranks that hold the same values, one adds them to the norm."""
        is_expert = self._hcg._copies_of(param) is not self._hcg.get_sharding_parallel_group()
        is_first = is_expert or getattr(param, "is_distributed", False) or self._hcg.get_model_parallel_rank() == 0
        return is_first and getattr(param, "is_firstly_shared", True)

    def step(self) -> None:
        params = self._inner_opt._parameters()
        if self._sharding_enable:
            self._inner_opt.reduce_gradients(params, self._hcg)
        if self._dp_enable:
            fused_allreduce_gradients(params, self._hcg)
        self._inner_opt.step()

    def _step(self, parameters_list: list[Tensor]) -> None:
        """The step alone, for a trainer that has shared the gradients itself."""
        self._inner_opt.step()
