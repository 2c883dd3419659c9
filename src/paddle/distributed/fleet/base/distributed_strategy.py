"""The settings of a hybrid job."""

from __future__ import annotations

import copy
from typing import Any

from paddle.distributed.out_of_scope import refusal


class Settings(dict[str, Any]):
    """Options, read by key or as attributes. One that only tunes Paddle's own engine reads as False until it is set."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self.get(name, False)

    __setattr__ = dict.__setitem__

    def merge(self, values: dict[str, Any]) -> None:
        for key, value in values.items():
            if isinstance(self.get(key), Settings) and isinstance(value, dict):
                self[key].merge(value)
            else:
                self[key] = value


# These would change what is computed, and are refused when they are on.
_UNSUPPORTED = "adaptive_localsgd asp auto dgc fp16_allreduce lamb lars localsgd qat semi_auto".split()
_HINTS = """
    amp auto_search cudnn_batchnorm_spatial_persistent cudnn_exhaustive_search elastic find_unused_parameters
    fuse_all_reduce_ops fuse_grad_merge heter_ccl_mode pipeline recompute sharding sync_nccl_allreduce tensor_parallel
    use_hierarchical_allreduce use_muon_sharding without_graph_optimization
""".split()
_DEFAULTS = {
    **dict.fromkeys([*_UNSUPPORTED, *_HINTS, "a_sync", "gradient_merge", "sync_batch_norm"], False),
    **{f"{name}_configs": Settings() for name in [*_UNSUPPORTED, "a_sync", "amp", "recompute", "sharding"]},
    "build_strategy": None,
    "conv_workspace_size_limit": 512,
    "fuse_grad_size_in_MB": 32,
    "fuse_grad_size_in_num": 8,
    "last_comm_group_size_MB": 1.0,
    "nccl_comm_num": 1,
    "sync_param_name": ["embedding", "layer_norm", ".b_"],
    "gradient_merge_configs": Settings(k_steps=1, avg=True),
    "gradient_scale_configs": Settings(scale_strategy="avg"),
    "pipeline_configs": Settings(micro_batch_size=1, accumulate_steps=1, schedule_mode="1F1B"),
    "tensor_parallel_configs": Settings(tensor_parallel_degree=1, tensor_init_seed=-1),
    "hybrid_configs": Settings(
        {f"{axis}_degree": 1 for axis in ("mp", "pp", "sharding", "sep", "ep", "cp", "moe_sharding")},
        dp_degree=-1,
        order=["dp", "pp", "sharding", "sep", "mp"],
        mp_configs=Settings(need_broadcast_data=True),
        pp_configs=Settings(),
        sharding_configs=Settings(accumulate_steps=1, comm_buffer_size_MB=256),
    ),
}


class DistributedStrategy:
    """`hybrid_configs` gives the degrees of parallelism, and `pipeline_configs` the micro-batches.

    A dict assigned to one of the `*_configs` is merged into it.

    >>> strategy = paddle.distributed.fleet.DistributedStrategy()
    >>> strategy.hybrid_configs = {"mp_degree": 2}
    >>> strategy.hybrid_configs["mp_degree"], strategy.hybrid_configs["pp_degree"]
    (2, 1)
    """

    def __init__(self) -> None:
        vars(self).update(copy.deepcopy(_DEFAULTS))

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"DistributedStrategy has no setting {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in _DEFAULTS:
            raise TypeError(f"DistributedStrategy has no setting {name!r}")
        for key in value if name == "hybrid_configs" else ():
            if key.endswith("_degree") and key not in self.hybrid_configs:
                raise ValueError(f"hybrid_configs has no {key!r}")
        if isinstance(_DEFAULTS[name], Settings):
            vars(self)[name].merge(value)
        else:
            vars(self)[name] = value

    @property
    def hybrid_parallel_order(self) -> list[str]:
        return self.hybrid_configs["order"]

    def _checked(self) -> DistributedStrategy:
        if self.a_sync:
            refusal("DistributedStrategy.a_sync")()
        chosen = [name for name in _UNSUPPORTED if getattr(self, name)]
        if self.gradient_scale_configs["scale_strategy"] != "avg":
            chosen.append("gradient_scale_configs")
        if chosen:
            raise NotImplementedError(f"DistributedStrategy.{chosen[0]} is not supported")
        return self

    def __repr__(self) -> str:
        changed = [f"{name}={value!r}" for name, value in vars(self).items() if value != _DEFAULTS[name]]
        return f"DistributedStrategy({', '.join(changed)})"
