"""Sharing parameters, inputs and gradients along the axes of a hybrid job."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle.distributed.communication.group import Group, resolve
from paddle.distributed.parallel import sync_params_buffers
from paddle.distributed.reducer import reduce_gradients
from paddle.distributed.transfer import host_copy, overwrite, tensors_in
from yuloh.core.tensor import Tensor, from_array


def obtain_optimizer_parameters_list(optimizer: Any) -> list[Tensor]:
    return optimizer._parameters()


def unwrap_optimizer(optimizer: Any, optimizer_instances: Any = ()) -> Any:
    while isinstance(optimizer, optimizer_instances):
        optimizer = optimizer._inner_opt
    return optimizer


def fused_allreduce_gradients_with_group(
    parameter_list: Sequence[Tensor], group: Group | None, bucket_size: int = 128 << 20, scale: float | None = None
) -> None:
    """Average the gradients over `group`; or with `scale`, multiply their sums by it."""
    reduce_gradients(parameter_list, resolve(group), scale)


def fused_allreduce_gradients(parameter_list: Sequence[Tensor], hcg: Any) -> None:
    """Average the gradients over the data-parallel ranks, and add them over those that split the sequence."""
    if hcg is None:
        reduce_gradients(parameter_list, resolve(None))
    else:
        reduce_gradients(parameter_list, hcg._dp_sep_comm_group, 1 / hcg._dp_degree if hcg._sep_degree > 1 else None)


def broadcast_input_data(hcg: Any, *inputs: Any, **kwargs: Any) -> tuple[Any, Any]:
    """Give the ranks that split each layer the tensors of the first of them."""
    ranks = hcg.get_model_parallel_group().process_group
    tensors = tensors_in((inputs, kwargs)) if ranks.size > 1 else []
    for x, array in zip(tensors, ranks.broadcast_object(list(map(host_copy, tensors)), 0), strict=True):
        overwrite(x, from_array(array))
    return inputs, kwargs


def _broadcaster(attribute: str) -> Any:
    def broadcast(model: Any, hcg: Any, fuse_params: bool = True) -> None:
        group = getattr(hcg, attribute)
        sync_params_buffers(model, group, group.ranks[0], is_model_parallel=attribute == "_mp_comm_group")

    return broadcast


def broadcast_moe_sharding_parameters(model: Any, hcg: Any, fuse_params: bool = True) -> None:
    """Start the copies of each expert from the same values."""
    group = hcg.get_moe_sharding_parallel_group()
    sync_params_buffers(model, group, group.ranks[0], is_moe_sharding_parallel=True)


broadcast_mp_parameters = _broadcaster("_mp_comm_group")
broadcast_dp_parameters = _broadcaster("_dp_comm_group")
broadcast_sep_parameters = _broadcaster("_sep_comm_group")
broadcast_sharding_parameters = _broadcaster("_sharding_comm_group")
