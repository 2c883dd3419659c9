"""Sharding stage 1: each parameter is updated by one rank, which alone holds its optimizer state."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paddle.distributed.communication.group import Group
from paddle.distributed.optimizers import OptimizerWrapper, innermost, share_norm
from paddle.distributed.parallel import broadcast_tensors
from paddle.distributed.reducer import reduce_gradients
from yuloh.core.backward import clear_grad
from yuloh.core.tensor import Tensor


class OwnedOptimizer(OptimizerWrapper):
    """Steps this rank's parameters, whose gradients must be averaged by then, and fetches the others.

    `copies_of` gives the ranks that hold a parameter, if those are not all of `group`.
    """

    def __init__(self, optimizer: Any, group: Group, copies_of: Callable[[Tensor], Group] | None = None) -> None:
        super().__init__(optimizer)
        inner = innermost(optimizer)
        self._group, self._sharding_rank, self._sharding_world_size = group, group.rank, group.nranks
        self._parameter_list: list[Tensor] = inner._parameters()
        self._shares: dict[Group, list[list[Tensor]]] = {group: [[] for _ in group.ranks]}  # what each rank owns
        loads: dict[Group, list[int]] = {}
        for param in sorted(self._parameter_list, key=lambda param: -param.spec.size):
            copies = group if copies_of is None else copies_of(param)
            load = loads.setdefault(copies, [0] * copies.nranks)
            owner = load.index(min(load))
            self._shares.setdefault(copies, [[] for _ in load])[owner].append(param)
            load[owner] += 0 if param.stop_gradient else param.spec.size
        self._rank2params = dict(enumerate(self._shares[group]))
        self._param2rank = {
            x.name: rank for each in self._shares.values() for rank, own in enumerate(each) for x in own
        }
        self._owned = {param for copies, shares in self._shares.items() for param in shares[copies.rank]}
        inner._param_groups = [
            {**settings, "params": [param for param in settings["params"] if param in self._owned]}
            for settings in inner._groups()
        ]
        share_norm(inner, group)

    def _parameters(self) -> list[Tensor]:
        return self._parameter_list

    def _sharding_sync_parameters(self) -> None:
        for copies, shares in self._shares.items():
            for owner, params in enumerate(shares):
                broadcast_tensors([param for param in params if not param.stop_gradient], copies, owner)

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
        super().__init__(optimizer, hcg.get_sharding_parallel_group(), hcg._copies_of)
        self._hcg = hcg

    def reduce_gradients(self, parameter_list: list[Tensor], hcg: Any) -> None:
        for copies in self._shares:
            reduce_gradients([param for param in parameter_list if self._hcg._copies_of(param) is copies], copies)


class DygraphShardingOptimizerV2(DygraphShardingOptimizer):
    """Paddle's variant that cuts parameters in slices. Here they stay whole, with the same results."""
