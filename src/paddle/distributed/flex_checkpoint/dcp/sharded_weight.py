"""A rank's piece of a tensor, with its place in the whole."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from paddle.distributed.communication.group import Group
from yuloh.core.tensor import Tensor, storage_of


@dataclass(eq=False)
class ShardedWeight:
    """The block of `local_shape` at `global_offset`; or if `is_flattened`, a range of that block's elements."""

    key: str
    local_tensor: Tensor
    local_shape: tuple[int, ...]
    global_shape: tuple[int, ...]
    global_offset: tuple[int, ...]
    is_flattened: bool = False
    flattened_range: slice | None = None


ShardedStateDict = dict[str, ShardedWeight]


def make_replicated_sharded_weight(key: str, tensor: Tensor) -> ShardedWeight:
    """The whole of `tensor`; or for one that is laid out on a mesh, this rank's block of it."""
    if tensor.is_dist():
        return ShardedWeight(key, *storage_of(tensor).block())  # type: ignore[attr-defined]
    return ShardedWeight(key, tensor, tensor.dims, tensor.dims, (0,) * tensor.ndim)


def shard_weight(key: str, weight: Tensor, axis: int, group: Group) -> ShardedWeight:
    """`weight` as this rank's part of a tensor that the group splits equally along `axis`."""
    if not 0 <= axis < weight.ndim:
        raise ValueError(f"shard_weight: {key} of shape {list(weight.dims)} has no axis {axis}")
    whole = tuple(size * group.nranks if at == axis else size for at, size in enumerate(weight.dims))
    offset = tuple(size * group.rank if at == axis else 0 for at, size in enumerate(weight.dims))
    return ShardedWeight(key, weight, weight.dims, whole, offset)


def _model_group(group: Group | None = None) -> Group:
    from paddle.distributed.fleet.base.topology import model_group  # fleet is built on this module

    return model_group(group)


def build_sharded_state_dict(
    state_dict: Mapping[str, Tensor], shard_rules: Mapping[str, int] | None = None, prefix: str = ""
) -> ShardedStateDict:
    """`shard_rules` gives the axis of each tensor that the model-parallel ranks split. The others are whole."""
    rules = shard_rules or {}
    return {
        prefix + key: shard_weight(prefix + key, x, rules[key], _model_group())
        if key in rules
        else make_replicated_sharded_weight(prefix + key, x)
        for key, x in state_dict.items()
    }


def create_sharded_weight_with_new_local(
    new_key: str, new_local_tensor: Tensor, reference_tensor: ShardedWeight
) -> ShardedWeight:
    return replace(reference_tensor, key=new_key, local_tensor=new_local_tensor)


def layer_shards(layer: Any, prefix: str) -> ShardedStateDict:
    """`Layer.sharded_state_dict`."""
    shards: ShardedStateDict = OrderedDict()
    for name, x in layer._state_dict_impl(include_sublayers=False, use_hook=False).items():
        if getattr(x, "is_distributed", False) and hasattr(x, "split_axis"):
            group = _model_group(getattr(layer, "model_parallel_group", None))
            shards[prefix + name] = shard_weight(prefix + name, x, x.split_axis, group)
        else:
            shards[prefix + name] = make_replicated_sharded_weight(prefix + name, x)
    for name, child in layer._sub_layers.items():
        if child is not None:
            shards.update(child.sharded_state_dict(structured_name_prefix=f"{prefix}{name}."))
    return shards


def optimizer_shards(optimizer: Any, model_shards: ShardedStateDict) -> ShardedStateDict:
    """`Optimizer.sharded_state_dict`: its tensors, made now if need be, under their parameters' keys."""
    params = [param for param in optimizer._parameters() if not param.stop_gradient]
    optimizer._create_accumulators(None, params)
    by_name = {shard.local_tensor.name: (key, shard) for key, shard in sorted(model_shards.items(), reverse=True)}
    shards = {}
    for param in params:
        key, reference = by_name[param.name]
        master = optimizer._master_weights.get(param.name)
        owner = param.name if master is None else master.name
        held = {f"{kind}_0": state[owner] for kind, state in optimizer._accumulators.items() if owner in state}
        for suffix, x in (held if master is None else held | {"w_0": master}).items():
            name = f"{key}.{suffix}"
            follows = x.dims == param.dims and "pow_acc" not in suffix and not x.is_dist()
            shards[name] = (
                create_sharded_weight_with_new_local(name, x, reference)
                if follows
                else make_replicated_sharded_weight(name, x)
            )
    return shards
