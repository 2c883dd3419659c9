"""Data parallelism that also divides the optimizer's state, the gradients and the parameters among the ranks."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle.base.arguments import one_of
from paddle.distributed.communication.group import Group, resolve
from paddle.distributed.fleet.meta_parallel.sharding.group_sharded_optimizer_stage2 import GroupShardedOptimizerStage2
from paddle.distributed.fleet.meta_parallel.sharding.group_sharded_stage2 import GroupShardedStage2
from paddle.distributed.fleet.meta_parallel.sharding.group_sharded_stage3 import GroupShardedStage3
from paddle.distributed.fleet.meta_parallel.sharding.group_sharded_utils import GroupShardedScaler
from paddle.distributed.optimizers import innermost
from paddle.distributed.parallel import DataParallel, broadcast_tensors, sync_params_buffers
from paddle.distributed.transfer import host_copy
from paddle.framework.io import save_together
from paddle.nn import Layer
from yuloh.core.tensor import Tensor, from_array, storage_of
from yuloh.formats.checkpoints import convert_all

__all__ = ["group_sharded_parallel", "save_group_sharded_model"]


def _share_buffers(group: Group, model: Layer, inputs: Any) -> None:
    broadcast_tensors(model.buffers(), group, 0)


def group_sharded_parallel(
    model: Layer,
    optimizer: Any,
    level: str,
    scaler: Any = None,
    group: Group | None = None,
    offload: bool = False,
    sync_buffers: bool = False,
    buffer_max_size: int = 8388608,
    segment_size: int = 1048576,
    sync_comm: bool = False,
    dp_group: Group | None = None,
    exclude_layer: Sequence[str | int] | None = None,
) -> tuple[Layer, Any, Any]:
    """The model, optimizer and scaler to train with. `level` is "os", "os_g" or "p_g_os", for stages 1 to 3.

    In stage 3, the layers whose class name or `id` is in `exclude_layer` keep whole parameters.
    """
    one_of("group_sharded_parallel", "level", level, ("os", "os_g", "p_g_os"))
    if offload and any(storage_of(param).device is not None for param in model.parameters()):
        raise NotImplementedError("group_sharded_parallel: offload from a device is not supported")
    if sync_buffers:
        model.register_forward_pre_hook(functools.partial(_share_buffers, resolve(group)))
    if level == "p_g_os":
        excluded = [x for x in model.sublayers(True) if {type(x).__name__, id(x)} & set(exclude_layer or ())]
        model = GroupShardedStage3(model, optimizer, group, dp_group, [p for x in excluded for p in x.parameters()])
    else:
        if dp_group is not None:
            sync_params_buffers(model, dp_group, dp_group.ranks[0])
        optimizer = GroupShardedOptimizerStage2(None, optimizer, group, dp_group)
        if level == "os":
            model = DataParallel(model, None, buffer_max_size / (1 << 20), group=resolve(group))
        else:
            model = GroupShardedStage2(model, optimizer, buffer_max_size)
    return model, optimizer, None if scaler is None else GroupShardedScaler(scaler)


def _whole_state(optimizer: Any, group: Group) -> dict[str, Any]:
    inner = innermost(optimizer)
    slicings = {param.name: param._slicing for param in inner._parameters() if hasattr(param, "_slicing")}
    slicings |= {x.name: slicings[name] for name, x in inner._master_weights.items() if name in slicings}
    for kind, held in inner._accumulators.items():
        slicings |= {x.name: slicings[name] for name, x in held.items() if name in slicings and "pow_acc" not in kind}
    state = convert_all(
        inner.state_dict(),
        lambda x: isinstance(x, Tensor),
        lambda x: host_copy(slicings[x.name].whole(x) if x.name in slicings else x),
    )
    merged: dict[str, Any] = {}
    for part in [state] if slicings else group.process_group.all_gather_object(state):
        masters = merged.get("master_weights", {}) | part.get("master_weights", {})
        merged |= part | ({"master_weights": masters} if masters else {})
    return convert_all(merged, lambda x: isinstance(x, np.ndarray), from_array)


def save_group_sharded_model(model: Layer, output: str, optimizer: Any = None) -> None:
    """Write the whole `model.pdmodel` and `model.pdopt`, as one process would hold them. Every rank must call it."""
    group = model._group if isinstance(model, GroupShardedStage3) else model.group
    files = {} if optimizer is None else {"model.pdopt": _whole_state(optimizer, group)}
    files["model.pdmodel"] = model.state_dict()
    if resolve(None).rank == 0:
        save_together({os.path.join(output, name): state for name, state in files.items()})
    group.process_group.barrier().wait()
