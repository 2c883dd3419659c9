"""Setting up a hybrid job, and wrapping its model and optimizer."""

from __future__ import annotations

from typing import Any

from paddle.distributed.communication.group import barrier
from paddle.distributed.fleet.base import topology
from paddle.distributed.fleet.base.distributed_strategy import DistributedStrategy
from paddle.distributed.fleet.base.topology import CommunicateTopology, EPHybridCommunicateGroup, HybridCommunicateGroup
from paddle.distributed.fleet.base.util_factory import UtilBase
from paddle.distributed.fleet.layers.mpu.random import model_parallel_random_seed
from paddle.distributed.fleet.meta_optimizers.dygraph_optimizer import HybridParallelOptimizer
from paddle.distributed.fleet.meta_optimizers.gradient_merge_optimizer import GradientMergeOptimizer
from paddle.distributed.fleet.meta_parallel import PipelineParallel, ShardingParallel, TensorParallel
from paddle.distributed.fleet.meta_parallel.sharding.group_sharded_utils import GroupShardedScaler
from paddle.distributed.out_of_scope import refusal
from paddle.distributed.parallel import DataParallel, ParallelEnv, get_rank, get_world_size, init_parallel_env
from paddle.nn import Layer, SyncBatchNorm
from yuloh.collectives import job
from yuloh.core.state import STATE

_AXES = {"dp": "data", "pp": "pipe", "sharding": "sharding", "sep": "sep", "mp": "model"}


def _topology(configs: dict[str, Any], size: int) -> CommunicateTopology:
    degrees = {axis: max(configs[f"{axis}_degree"], 1) for axis in _AXES}
    others = degrees["pp"] * degrees["sharding"] * degrees["sep"] * degrees["mp"]
    if configs["dp_degree"] < 1 or others == 1:
        degrees["dp"] = max(size // others, 1)
    if degrees["dp"] * others != size:
        raise ValueError(f"fleet.init: the degrees {degrees} must multiply to the number of ranks, {size}")
    order = [axis for axis in configs["order"] if axis in _AXES]
    order += [axis for axis in _AXES if axis not in order]
    return CommunicateTopology([_AXES[axis] for axis in order], [degrees[axis] for axis in order])


def _groups(configs: dict[str, Any], size: int) -> HybridCommunicateGroup:
    experts, copies, context = (max(configs[f"{axis}_degree"], 1) for axis in ("ep", "moe_sharding", "cp"))
    if experts == context == 1:  # so every rank holds all experts, however many copies that makes
        return HybridCommunicateGroup(_topology(configs, size))
    return EPHybridCommunicateGroup(_topology(configs, size), experts, copies, context)


class Fleet:
    """What `paddle.distributed.fleet`'s functions are methods of. `_hcg` exists once `init` has run."""

    util = UtilBase()
    _hcg: HybridCommunicateGroup

    def __init__(self) -> None:
        self._user_defined_strategy = DistributedStrategy()
        self._role_maker: Any = None

    def init(
        self,
        role_maker: Any = None,
        is_collective: bool = False,
        strategy: DistributedStrategy | None = None,
        log_level: Any = "INFO",
    ) -> Fleet:
        """Connect the ranks, and lay them out as `strategy.hybrid_configs` says.

        >>> from paddle.distributed import fleet
        >>> fleet.init(is_collective=True).get_hybrid_communicate_group().get_model_parallel_world_size()
        1
        """
        if not (is_collective or getattr(role_maker, "_is_collective", False)) and get_world_size() > 1:
            refusal("fleet.init without is_collective=True")()
        self._user_defined_strategy = strategy = (strategy or DistributedStrategy())._checked()
        self._role_maker = role_maker
        init_parallel_env()
        self._hcg = _groups(strategy.hybrid_configs, get_world_size())
        if self._hcg.get_model_parallel_world_size() > 1:
            seed = strategy.tensor_parallel_configs["tensor_init_seed"]
            model_parallel_random_seed(None if seed == -1 else seed)
        return self

    def get_hybrid_communicate_group(self) -> HybridCommunicateGroup:
        if topology._HYBRID_PARALLEL_GROUP is None:
            raise AttributeError("there are no parallel groups yet; call fleet.init(is_collective=True) first")
        return topology._HYBRID_PARALLEL_GROUP

    def get_hybrid_parallel_topology(self) -> CommunicateTopology:
        return self.get_hybrid_communicate_group().topology()

    def distributed_model(self, model: Layer) -> Layer:
        """`model`, wrapped for the job's kind of parallelism; in a job of one rank, itself."""
        strategy = self._user_defined_strategy
        if get_world_size() == 1:
            return model
        hcg = self.get_hybrid_communicate_group()
        if strategy.sync_batch_norm:
            model = SyncBatchNorm.convert_sync_batchnorm(model)
        if hcg.get_pipe_parallel_world_size() > 1:
            return PipelineParallel(model, hcg, strategy)
        if hcg.get_parallel_mode() == topology.ParallelMode.DATA_PARALLEL:
            return DataParallel(model, None, strategy.fuse_grad_size_in_MB, group=hcg.get_data_parallel_group())
        return (TensorParallel if hcg.get_model_parallel_world_size() > 1 else ShardingParallel)(model, hcg, strategy)

    def distributed_optimizer(self, optimizer: Any, strategy: DistributedStrategy | None = None) -> Any:
        """`optimizer`, made to share gradients with other ranks, and to merge them if the strategy says so."""
        if strategy is not None:
            self._user_defined_strategy = strategy._checked()
        strategy = self._user_defined_strategy
        if STATE.recorder is not None and (get_world_size() > 1 or strategy.gradient_merge):
            raise NotImplementedError("fleet shares and merges gradients in eager mode only, not in a static Program")
        if get_world_size() > 1:
            optimizer = HybridParallelOptimizer(optimizer, self.get_hybrid_communicate_group(), strategy)
        if strategy.gradient_merge:
            optimizer = GradientMergeOptimizer(optimizer, **strategy.gradient_merge_configs)
        return optimizer

    def distributed_scaler(self, scaler: Any) -> Any:
        """`scaler`, made to skip a step on every rank if a gradient overflows on any."""
        return GroupShardedScaler(scaler)

    def worker_index(self) -> int:
        return get_rank()

    def worker_num(self) -> int:
        return get_world_size()

    rank, nranks, world_size = worker_index, worker_num, worker_num

    def local_rank(self) -> int:
        return job.current().local_rank

    rank_in_node = local_rank

    def node_num(self) -> int:
        return -(-get_world_size() // job.current().local_size)

    def is_first_worker(self) -> bool:
        return get_rank() == 0

    def is_worker(self) -> bool:
        return True

    def is_server(self) -> bool:
        return False

    def worker_endpoints(self, to_string: bool = False) -> list[str] | str:
        endpoints = ParallelEnv().trainer_endpoints
        return ",".join(endpoints) if to_string else endpoints

    def barrier_worker(self) -> None:
        barrier()
