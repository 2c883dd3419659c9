"""Sharding stage 1: each parameter is updated by one rank, which alone holds its optimizer state."""

from __future__ import annotations

from typing import Any

from paddle.distributed.communication.group import Group
from paddle.distributed.optimizers import OptimizerWrapper, innermost, share_norm
from paddle.distributed.parallel import broadcast_tensors
from paddle.distributed.reducer import reduce_gradients
from yuloh.core.backward import clear_grad
from yuloh.core.tensor import Tensor


class OwnedOptimizer(OptimizerWrapper):
    """Steps this rank's parameters, whose gradients must be averaged by then, and fetches the others."""

    def __init__(self, optimizer: Any, group: Group) -> None:
        super().__init__(optimizer)
        inner = innermost(optimizer)
        self._group, self._sharding_rank, self._sharding_world_size = group, group.rank, group.nranks
        self._parameter_list: list[Tensor] = inner._parameters()
        self._rank2params: dict[int, list[Tensor]] = {rank: [] for rank in range(group.nranks)}
        loads = [0] * group.nranks
        for param in sorted(self._parameter_list, key=lambda param: -param._spec.size):
            owner = loads.index(min(loads))
            self._rank2params[owner].append(param)
            loads[owner] += 0 if param.stop_gradient else param._spec.size
        self._param2rank = {param.name: rank for rank, params in self._rank2params.items() for param in params}
        self._owned = set(self._rank2params[group.rank])
        inner._param_groups = [
            {**settings, "params": [param for param in settings["params"] if param in self._owned]}
            for settings in inner._groups()
        ]
        share_norm(inner, group)

    def _parameters(self) -> list[Tensor]:
        return self._parameter_list

    def _sharding_sync_parameters(self) -> None:
        for owner, params in self._rank2params.items():
            broadcast_tensors([param for param in params if not param.stop_gradient], self._group, owner)

    def step(self) -> None:
        self._inner_opt.step()
        self._sharding_sync_parameters()

    def clear_grad(self, set_to_zero: bool = True) -> None:
        self._inner_opt.clear_grad(set_to_zero)
        for param in self._parameter_list:
            clear_grad(param, set_to_zero and param in self._owned)
            if hasattr(param, "main_grad"):
                param.main_grad = None


class DygraphShardingOptimizer(OwnedOptimizer):
    """`OwnedOptimizer` on the sharding axis of a hybrid job."""

    def __init__(self, optimizer: Any, hcg: Any) -> None:
        super().__init__(optimizer, hcg.get_sharding_parallel_group())
        self._hcg = hcg

    def reduce_gradients(self, parameter_list: list[Tensor], hcg: Any) -> None:
        reduce_gradients(parameter_list, self._group)


class DygraphShardingOptimizerV2(DygraphShardingOptimizer):
    """Paddle's variant that cuts parameters in slices. Here they stay whole, with the same results."""
